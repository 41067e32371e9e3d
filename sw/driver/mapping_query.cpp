#include "sw/driver/mapping_query.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace belfry::driver {
namespace {

// PROCMAP_QUERY is newer than the headers of some supported systems.
struct Query {
  uint64_t size = sizeof(Query);
  uint64_t flags = 0;
  uint64_t address = 0;
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t rights = 0;
  uint64_t page_size = 0;
  uint64_t offset = 0;
  uint64_t inode = 0;
  uint32_t major = 0;
  uint32_t minor = 0;
  std::array<uint64_t, 3> name_and_build_id{};
};
constexpr auto kProcmapQuery = _IOWR('f', 17, Query);
constexpr uint64_t kReadable = 0x1;
constexpr uint64_t kWritable = 0x2;
constexpr uint64_t kShared = 0x8;
constexpr uint64_t kCoveringOrNext = 0x10;

}  // namespace

std::optional<std::vector<Mapping>> QueryMappings(const Descriptor& maps, uint64_t begin,
                                                  uint64_t end) {
  std::vector<Mapping> found;
  for (uint64_t address = begin; address < end; address = found.back().end) {
    Query query{.flags = kCoveringOrNext, .address = address};
    if (ioctl(maps.get(), kProcmapQuery, &query) != 0) {
      if (errno == ENOENT) break;
      return std::nullopt;
    }
    if (query.begin >= end) break;
    AppendMapping(found, {.begin = query.begin,
                          .end = query.end,
                          .readable = (query.rights & (kReadable | kWritable)) != 0,
                          .writable = (query.rights & kWritable) != 0,
                          .shared = (query.rights & kShared) != 0,
                          .device = uint64_t{query.major} << 32 | query.minor,
                          .inode = query.inode,
                          .offset = query.offset});
  }
  return found;
}

void AppendMapping(std::vector<Mapping>& list, const Mapping& next) {
  while (!list.empty() && list.back().begin >= next.begin) list.pop_back();
  if (!list.empty()) list.back().end = std::min(list.back().end, next.begin);
  list.push_back(next);
}

}  // namespace belfry::driver
