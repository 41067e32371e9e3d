#include "sw/driver/process_files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/vfs.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "sw/driver/mapping_query.h"
#include "sw/driver/memory_files.h"

namespace belfry::driver {
namespace {

bool IsInProc(const Descriptor& file) {
  struct statfs system {};
  return fstatfs(file.get(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

// Reads address 0 through a thread. EFAULT means that other addresses can be read.
int Probe(pid_t thread) {
  char byte = 0;
  const iovec local{&byte, 1};
  const iovec remote{nullptr, 1};
  return process_vm_readv(thread, &local, 1, &remote, 1, 0) < 0 ? errno : EFAULT;
}

// Calls `visit` with each line until it returns false. False if nothing could be read.
template <typename Visitor>
bool ForEachLine(const Descriptor& file, Visitor visit) {
  std::string text;
  std::array<char, hal::kPageSize> chunk;  // NOLINT(*-member-init)
  off_t offset = 0;
  for (ssize_t got = 0; (got = pread(file.get(), chunk.data(), chunk.size(), offset)) > 0;) {
    offset += got;
    text.append(chunk.data(), static_cast<size_t>(got));
    size_t start = 0;
    for (size_t end = 0; (end = text.find('\n', start)) != std::string::npos; start = end + 1) {
      if (!visit(std::string_view(text).substr(start, end - start))) return true;
    }
    text.erase(0, start);
  }
  return offset != 0;
}

// Takes a number and the character after it from the front of `text`.
bool Take(std::string_view& text, uint64_t& number, char separator, int base = 10) {
  const char* const stop = text.data() + text.size();
  const auto [next, error] = std::from_chars(text.data(), stop, number, base);
  if (error != std::errc() || (next != stop && *next != separator)) return false;
  text = {next == stop ? stop : next + 1, stop};
  return true;
}

// "7f3a1000-7f3a3000 rw-p 00002000 fe:01 1234 /name"
std::optional<Mapping> ParseMapping(std::string_view line) {
  constexpr size_t kRightsBytes = 5;
  Mapping mapping;
  if (!Take(line, mapping.begin, '-', 16) || !Take(line, mapping.end, ' ', 16) ||
      line.size() < kRightsBytes) {
    return std::nullopt;
  }
  mapping.writable = line[1] == 'w';
  mapping.readable = line[0] == 'r' || mapping.writable;
  mapping.shared = line[3] == 's';
  line.remove_prefix(kRightsBytes);
  uint64_t major = 0;
  if (!Take(line, mapping.offset, ' ', 16) || !Take(line, major, ':', 16) ||
      !Take(line, mapping.device, ' ', 16) || !Take(line, mapping.inode, ' ')) {
    return std::nullopt;
  }
  mapping.device |= major << 32;
  return mapping;
}

// "AnonHugePages:      4096 kB"
uint64_t BytesIn(std::string_view line) {
  line.remove_prefix(std::min(line.find_first_of("0123456789"), line.size()));
  uint64_t kibibytes = 0;
  Take(line, kibibytes, ' ');
  return kibibytes * 1024;
}

// The fields of /proc/PID/stat, by their numbers in proc(5).
class Stat {
 public:
  explicit Stat(const Descriptor& file) {
    const ssize_t got = pread(file.get(), buffer_.data(), buffer_.size(), 0);
    text_ = {buffer_.data(), static_cast<size_t>(std::max<ssize_t>(got, 0))};
    text_.remove_prefix(text_.rfind(')') + 1);  // field 2 is a name, which may hold anything
  }
  Stat(const Stat&) = delete;
  Stat& operator=(const Stat&) = delete;

  [[nodiscard]] std::string_view From(unsigned field) const {
    std::string_view rest = text_;
    for (unsigned at = 2; at < field; ++at) rest.remove_prefix(rest.find(' ') + 1);
    return rest;
  }
  [[nodiscard]] uint64_t Number(unsigned field) const {
    std::string_view rest = From(field);
    uint64_t number = 0;
    Take(rest, number, ' ');
    return number;
  }

 private:
  std::array<char, 1024> buffer_{};
  std::string_view text_;
};

}  // namespace

std::span<const Mapping> Overlapping(std::span<const Mapping> mappings, uint64_t begin,
                                     uint64_t end) {
  const auto first = std::partition_point(mappings.begin(), mappings.end(),
                                          [&](const Mapping& m) { return m.end <= begin; });
  return {first, std::partition_point(first, mappings.end(),
                                      [&](const Mapping& m) { return m.begin < end; })};
}

std::array<size_t, 3> OrderedParts(uint64_t address, size_t size) {
  const size_t word = std::min(size, sizeof(uint64_t));
  size_t last = std::bit_floor(word);
  while (last > 1 && (address + size) % last != 0) last /= 2;
  return {size - word, word - last, last};
}

ProcessFiles::ProcessFiles(pid_t pid, std::span<Descriptor> files)
    : pid_(pid),
      thread_(pid),
      folder_(std::move(files[uapi::kProcFolder])),
      memory_(std::move(files[uapi::kProcMem])),
      maps_(std::move(files[uapi::kProcMaps])),
      smaps_(std::move(files[uapi::kProcSmaps])),
      pagemap_(std::move(files[uapi::kProcPagemap])),
      stat_(std::move(files[uapi::kProcStat])) {}

std::shared_ptr<ProcessFiles> ProcessFiles::Self() {
  std::array<Descriptor, uapi::kProcFiles> files;
  if (!uapi::OpenProcFiles(files)) {
    throw std::system_error(errno, std::generic_category(), "cannot open /proc/self");
  }
  return std::shared_ptr<ProcessFiles>(new ProcessFiles(getpid(), files));
}

std::shared_ptr<ProcessFiles> ProcessFiles::Adopt(pid_t pid, std::span<Descriptor> files) {
  // Reading anything else, a pipe say, could stop the simulator for ever.
  if (files.size() < uapi::kProcFiles ||
      !std::all_of(files.begin(), files.begin() + uapi::kProcFiles, IsInProc)) {
    return nullptr;
  }
  return std::shared_ptr<ProcessFiles>(new ProcessFiles(pid, files));
}

// `mem` is at its end once the address space has gone; until then, address 0 gives an error.
bool ProcessFiles::Alive() const {
  char byte = 0;
  return pread(memory_.get(), &byte, 1, 0) != 0;
}

bool ProcessFiles::SameProcess(const ProcessFiles& other) const {
  struct stat ours {};
  struct stat theirs {};
  return fstat(folder_.get(), &ours) == 0 && fstat(other.folder_.get(), &theirs) == 0 &&
         ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino && Alive() && other.Alive();
}

bool ProcessFiles::MayTrace() const { return Probe(pid_) == EFAULT; }

// The two calls check the protection and copy in one step. They go by the id of a thread, which
// outlives the address space, and which another process may get once the thread has ended.
template <typename Copy>
std::optional<ssize_t> ProcessFiles::CopyAsTracer(Copy copy) {
  while (may_trace_) {
    if (!Alive()) return -1;
    const ssize_t copied = thread_ == pid_ || tgkill(pid_, thread_, 0) == 0 ? copy(thread_) : -1;
    if (copied >= 0 || errno == EFAULT) return copied;
    may_trace_ = errno == ESRCH && (thread_ = AnotherThread()) != 0;
  }
  return std::nullopt;
}

// One that still has the address space, or 0.
pid_t ProcessFiles::AnotherThread() const {
  std::error_code error;
  std::filesystem::directory_iterator thread("/proc/" + std::to_string(pid_) + "/task", error);
  for (; !error && thread != end(thread); thread.increment(error)) {
    const pid_t id = std::stoi(thread->path().filename());
    if (Probe(id) != ESRCH) return id;
  }
  return 0;
}

bool ProcessFiles::Read(uint64_t address, std::span<std::byte> into) {
  const iovec local{into.data(), into.size()};
  const iovec remote{std::bit_cast<void*>(address), into.size()};
  const auto copied = CopyAsTracer(
      [&](pid_t thread) { return process_vm_readv(thread, &local, 1, &remote, 1, 0); });
  if (copied) return copied == std::ssize(into);
  return Permits(address, into.size(), false) && ForceRead(address, into);
}

bool ProcessFiles::Write(uint64_t address, std::span<const std::byte> from) {
  // The local side's boundaries divide the copy, and the page is looked up only once.
  std::array<iovec, 3> local{};
  auto* next = const_cast<std::byte*>(from.data());  // NOLINT(*-const-cast)
  std::ranges::transform(OrderedParts(address, from.size()), local.begin(), [&](size_t size) {
    return iovec{std::exchange(next, next + size), size};
  });
  const iovec remote{std::bit_cast<void*>(address), from.size()};
  const auto copied = CopyAsTracer([&](pid_t thread) {
    return process_vm_writev(thread, local.data(), local.size(), &remote, 1, 0);
  });
  if (copied) return copied == std::ssize(from);
  return Permits(address, from.size(), true) && ForceWrite(address, from);
}

bool ProcessFiles::Permits(uint64_t address, size_t size, bool write) const {
  return std::ranges::all_of(Mappings(address, address + size), [&](const Mapping& mapping) {
    return write ? mapping.writable : mapping.readable;
  });
}

bool ProcessFiles::ForceRead(uint64_t address, std::span<std::byte> into) const {
  return pread(memory_.get(), into.data(), into.size(), static_cast<off_t>(address)) ==
         std::ssize(into);
}

bool ProcessFiles::ForceWrite(uint64_t address, std::span<const std::byte> from) const {
  size_t done = 0;
  for (const size_t size : OrderedParts(address, from.size())) {
    if (size != 0 && pwrite(memory_.get(), &from[done], size, static_cast<off_t>(address + done)) !=
                         static_cast<ssize_t>(size)) {
      return false;
    }
    done += size;
  }
  return true;
}

std::vector<Mapping> ProcessFiles::Mappings(uint64_t begin, uint64_t end, Detail detail) const {
  if (detail == Detail::kRanges) {
    if (auto answer = QueryMappings(maps_, begin, end)) return std::move(*answer);
  }
  std::vector<Mapping> found;
  const auto visit = [&](std::string_view line) {
    if (const auto mapping = ParseMapping(line)) {
      if (mapping->begin >= end) return false;
      if (mapping->end > begin) AppendMapping(found, *mapping);
    } else if (!found.empty() && line.starts_with("KernelPageSize:")) {
      found.back().huge = line.ends_with(" 2048 kB");
      if (BytesIn(line) >= kHugePageSize) {
        found.back().huge_bytes = found.back().end - found.back().begin;
      }
    } else if (!found.empty() &&
               (line.starts_with("AnonHugePages:") || line.starts_with("ShmemPmdMapped:") ||
                line.starts_with("FilePmdMapped:"))) {
      found.back().huge_bytes += BytesIn(line);
    } else if (!found.empty() && line.starts_with("VmFlags:")) {
      found.back().random_access = line.find(" rr") != std::string_view::npos;
    }
    return true;
  };
  Descriptor& file = detail == Detail::kFlags ? smaps_ : maps_;
  if (!ForEachLine(file, visit) && Reopen(file, detail == Detail::kFlags ? "smaps" : "maps")) {
    ForEachLine(file, visit);
  }
  return found;
}

// A list of mappings that was opened through a thread ends with that thread. Any other's will do.
bool ProcessFiles::Reopen(Descriptor& file, const char* name) const {
  if (!Alive()) return false;
  std::error_code error;
  std::filesystem::directory_iterator thread(
      "/proc/self/fd/" + std::to_string(folder_.get()) + "/task", error);
  for (; !error && thread != end(thread); thread.increment(error)) {
    Descriptor other(open((thread->path() / name).c_str(), O_RDONLY | O_CLOEXEC));
    if (ForEachLine(other, [](std::string_view /*line*/) { return false; })) {
      file = std::move(other);
      return true;
    }
  }
  return false;
}

std::vector<PageState> ProcessFiles::Pages(uint64_t begin, size_t count) const {
  constexpr uint64_t kResident = uint64_t{1} << 63;
  constexpr uint64_t kSwapped = uint64_t{1} << 62;
  std::vector<uint64_t> entries(count);
  std::vector<PageState> pages(count);
  const auto offset = static_cast<off_t>(begin / hal::kPageSize * sizeof(uint64_t));
  if (pread(pagemap_.get(), entries.data(), count * sizeof(uint64_t), offset) > 0) {
    std::ranges::transform(entries, pages.begin(), [](uint64_t entry) {
      return PageState{(entry & kResident) != 0, (entry & kSwapped) != 0};
    });
  }
  return pages;
}

MemoryActivity ProcessFiles::Activity() const {
  const Stat stat(stat_);
  return {.faults = stat.Number(10) + stat.Number(12),
          .mapped_bytes = stat.Number(23),
          .resident_pages = stat.Number(24)};
}

Scheduling ProcessFiles::FirstThread() const {
  uint64_t ran = 0;
  uint64_t waited = 0;
  const Descriptor times(openat(folder_.get(), "schedstat", O_RDONLY | O_CLOEXEC | O_NOFOLLOW));
  ForEachLine(times, [&](std::string_view line) {  // "ran waited slices"
    if (Take(line, ran, ' ')) Take(line, waited, ' ');
    return false;
  });
  return {hal::Duration(ran), hal::Duration(waited), Stat(stat_).From(3).starts_with('R')};
}

}  // namespace belfry::driver
