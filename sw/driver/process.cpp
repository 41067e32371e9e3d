#include "sw/driver/process.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

namespace belfry::driver {
namespace {

bool IsInProc(const Descriptor& file) {
  struct statfs system {};
  return fstatfs(file.get(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

// Calls `visit` with each line until it returns false.
template <typename Visitor>
void ForEachLine(const Descriptor& file, Visitor visit) {
  std::string text;
  std::array<char, hal::kPageSize> chunk{};
  for (ssize_t got = 0; (got = read(file.get(), chunk.data(), chunk.size())) > 0;) {
    text.append(chunk.data(), static_cast<size_t>(got));
    size_t start = 0;
    for (size_t end = 0; (end = text.find('\n', start)) != std::string::npos; start = end + 1) {
      if (!visit(std::string_view(text).substr(start, end - start))) return;
    }
    text.erase(0, start);
  }
}

struct MapsLine {
  MappedRange range;
  bool readable = false;
};

// "7f3a1000-7f3a3000 rw-p ..."
std::optional<MapsLine> ParseMapsLine(std::string_view line) {
  MapsLine parsed;
  const char* const stop = line.data() + line.size();
  const auto begin = std::from_chars(line.data(), stop, parsed.range.begin, 16);
  if (begin.ec != std::errc() || begin.ptr == stop || *begin.ptr != '-') return std::nullopt;
  const auto end = std::from_chars(begin.ptr + 1, stop, parsed.range.end, 16);
  if (end.ec != std::errc() || stop - end.ptr < 3) return std::nullopt;
  parsed.range.writable = end.ptr[2] == 'w';
  parsed.readable = end.ptr[1] == 'r' || parsed.range.writable;
  return parsed;
}

}  // namespace

std::shared_ptr<Process> Process::Self() {
  return std::shared_ptr<Process>(
      new Process(Descriptor(open("/proc/self", O_PATH | O_DIRECTORY | O_CLOEXEC)), Descriptor()));
}

std::shared_ptr<Process> Process::Adopt(Descriptor folder, Descriptor memory) {
  // Reading anything else, a pipe say, could stop the simulator for ever.
  if (!IsInProc(folder) || !IsInProc(memory)) return nullptr;
  return std::shared_ptr<Process>(new Process(std::move(folder), std::move(memory)));
}

Descriptor Process::Open(const char* name) const {
  return Descriptor(openat(folder_.get(), name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW));
}

// NOLINTBEGIN(performance-no-int-to-ptr)
bool Process::Read(uint64_t address, std::span<std::byte> into) {
  if (!remote()) {
    std::memcpy(into.data(), reinterpret_cast<const void*>(address), into.size());
    return true;
  }
  return pread(memory_.get(), into.data(), into.size(), static_cast<off_t>(address)) ==
         std::ssize(into);
}

bool Process::Write(uint64_t address, std::span<const std::byte> from) {
  if (!remote()) {
    std::memcpy(reinterpret_cast<void*>(address), from.data(), from.size());
    return true;
  }
  // The client runs meanwhile and may be polling a message's last byte, while Linux copies in any
  // order. So the last word of a write goes by itself.
  const size_t head = from.size() > sizeof(uint64_t) ? from.size() - sizeof(uint64_t) : 0;
  const auto put = [&](size_t offset, size_t size) {
    return size == 0 || pwrite(memory_.get(), &from[offset], size,
                               static_cast<off_t>(address + offset)) == static_cast<ssize_t>(size);
  };
  return put(0, head) && put(head, from.size() - head);
}
// NOLINTEND(performance-no-int-to-ptr)

std::vector<MappedRange> Process::Mappings(uint64_t begin, uint64_t end, bool huge) const {
  std::vector<MappedRange> found;
  std::optional<MappedRange> candidate;
  ForEachLine(Open(huge ? "smaps" : "maps"), [&](std::string_view line) {
    if (const auto parsed = ParseMapsLine(line)) {
      const MappedRange& range = parsed->range;
      if (range.begin >= end) return false;
      candidate.reset();
      if (parsed->readable && range.end > begin) {
        candidate = {std::max(range.begin, begin), std::min(range.end, end), range.writable};
      }
    }
    if (candidate &&
        (!huge || (line.starts_with("KernelPageSize:") && line.ends_with(" 2048 kB")))) {
      found.push_back(*candidate);
      candidate.reset();
    }
    return true;
  });
  return found;
}

std::vector<bool> Process::Resident(uint64_t begin, size_t pages) const {
  constexpr unsigned kPresentBit = 63;
  std::vector<uint64_t> entries(pages);
  std::vector<bool> resident(pages);
  const auto offset = static_cast<off_t>(begin / hal::kPageSize * sizeof(uint64_t));
  if (pread(Open("pagemap").get(), entries.data(), pages * sizeof(uint64_t), offset) > 0) {
    for (size_t page = 0; page < pages; ++page) resident[page] = entries[page] >> kPresentBit != 0;
  }
  return resident;
}

Scheduling Process::FirstThread() const {
  hal::Duration::rep ran = 0;
  hal::Duration::rep waited = 0;
  bool runnable = false;
  ForEachLine(Open("schedstat"), [&](std::string_view line) {  // "ran waited slices"
    std::from_chars(line.data(), line.data() + line.size(), ran);
    line.remove_prefix(line.find(' ') + 1);
    std::from_chars(line.data(), line.data() + line.size(), waited);
    return false;
  });
  ForEachLine(Open("stat"), [&](std::string_view line) {  // "pid (name) state ..."
    runnable = line.substr(line.rfind(')') + 1).starts_with(" R");
    return false;
  });
  return {hal::Duration(ran), hal::Duration(waited), runnable};
}

}  // namespace belfry::driver
