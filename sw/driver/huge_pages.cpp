// Whether huge pages back a range of another process's memory, as Linux reports it.
#include <sys/ioctl.h>

#include <algorithm>
#include <bit>
#include <optional>

#include "sw/driver/process_files.h"

namespace belfry::driver {
namespace {

// PAGEMAP_SCAN is from Linux 6.7, which is newer than the headers of some supported systems.
struct ScanRequest {
  uint64_t size = sizeof(ScanRequest);
  uint64_t flags = 0;
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t walk_end = 0;
  uint64_t runs = 0;
  uint64_t run_count = 0;
  uint64_t max_pages = 0;
  uint64_t inverted = 0;
  uint64_t required = 0;
  uint64_t any_of = 0;
  uint64_t returned = 0;
};
struct PageRun {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t categories = 0;
};
constexpr auto kPagemapScan = _IOWR('f', 16, ScanRequest);
constexpr uint64_t kPageIsHuge = 1 << 6;

// Nothing if the kernel cannot tell.
std::optional<bool> ScanFindsHuge(const Descriptor& pagemap, uint64_t begin, uint64_t end) {
  PageRun first;
  ScanRequest request{.start = begin,
                      .end = end,
                      .runs = std::bit_cast<uintptr_t>(&first),
                      .run_count = 1,
                      .required = kPageIsHuge,
                      .returned = kPageIsHuge};
  if (ioctl(pagemap.get(), kPagemapScan, &request) < 0) return std::nullopt;
  return first.start == begin && first.end == end;
}

uint64_t FirstWholePage(const Mapping& mapping) {
  return (mapping.begin + kHugePageSize - 1) / kHugePageSize * kHugePageSize;
}
uint64_t EndOfWholePages(const Mapping& mapping) {
  return mapping.end / kHugePageSize * kHugePageSize;
}

// A huge page lies within one mapping, so this holds for any range that huge pages back.
bool WholePagesCover(std::span<const Mapping> mappings, uint64_t begin, uint64_t end) {
  for (const Mapping& mapping : mappings) {
    if (FirstWholePage(mapping) > begin) return false;
    begin = EndOfWholePages(mapping);
  }
  return begin >= end;
}

}  // namespace

bool CountedHuge(std::span<const Mapping> mappings, uint64_t begin, uint64_t end) {
  return WholePagesCover(mappings, begin, end) &&
         std::ranges::all_of(mappings, [](const Mapping& mapping) {
           return FirstWholePage(mapping) + mapping.huge_bytes >= EndOfWholePages(mapping);
         });
}

bool ProcessFiles::HugePagesBack(uint64_t begin, uint64_t end) const {
  const std::optional<bool> scanned = ScanFindsHuge(pagemap_, begin, end);
  if (scanned.value_or(false)) return true;
  // The counts are slow to read. After a scan they can only add hugetlb pages that are untouched.
  const std::vector<Mapping> mappings = Mappings(begin, end);
  if (!WholePagesCover(mappings, begin, end) ||
      (scanned.has_value() && std::ranges::any_of(mappings, &Mapping::anonymous))) {
    return false;
  }
  return CountedHuge(Mappings(begin, end, Detail::kFlags), begin, end);
}

}  // namespace belfry::driver
