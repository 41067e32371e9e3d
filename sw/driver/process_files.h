// Another process's memory and mappings, through the /proc files that it opened for us.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "sw/base/descriptor.h"
#include "sw/hal/hal.h"

namespace belfry::driver {

inline constexpr uint64_t kHugePageSize = uint64_t{2} << 20;

// One line of /proc/PID/maps.
struct Mapping {
  uint64_t begin = 0;
  uint64_t end = 0;
  bool readable = false;
  bool writable = false;
  bool shared = false;
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t offset = 0;  // in the file, of `begin`
  // These need Detail::kFlags.
  bool huge = false;           // hugetlb pages of 2 MiB
  bool random_access = false;  // MADV_RANDOM
  uint64_t huge_bytes = 0;     // in huge pages of any kind

  [[nodiscard]] bool anonymous() const { return device == 0 && inode == 0; }
};

// The mappings, which are in order, that overlap [begin, end).
std::span<const Mapping> Overlapping(std::span<const Mapping> mappings, uint64_t begin,
                                     uint64_t end);

// Whether the counts of the mappings that overlap [begin, end) show it to be all huge pages. They
// do not say where a mapping's huge pages are, so it must have as many as it can hold.
bool CountedHuge(std::span<const Mapping> mappings, uint64_t begin, uint64_t end);

struct PageState {
  bool resident = false;
  bool swapped = false;
};

// Changes when a process takes a page fault, or the size of its address space changes.
struct MemoryActivity {
  uint64_t faults = 0;
  uint64_t mapped_bytes = 0;
  uint64_t resident_pages = 0;
  bool operator==(const MemoryActivity&) const = default;
};

struct Scheduling {
  hal::Duration ran{};
  hal::Duration waited{};  // for a processor; a wait counts only once it has ended
  bool runnable = false;
};

// The sizes of the copies that make up one DMA write, in order; some may be 0. A program may be
// polling the last word or the last byte, and Linux copies the bytes of one call in any order.
// Last 2, 4 or 8 bytes that are aligned go in one copy, since they may be a flag or an atomic's
// word.
std::array<size_t, 3> OrderedParts(uint64_t address, size_t size);

class ProcessFiles {
 public:
  // kFlags reads smaps, which walks the page tables: it takes milliseconds in a large process.
  enum class Detail { kRanges, kFlags };

  static std::shared_ptr<ProcessFiles> Self();
  // Takes the descriptors of memory_files.h. Null if they are something else.
  static std::shared_ptr<ProcessFiles> Adopt(pid_t pid, std::span<Descriptor> files);

  [[nodiscard]] pid_t pid() const { return pid_; }
  // False once the process has ended or called exec.
  [[nodiscard]] bool Alive() const;
  [[nodiscard]] bool SameProcess(const ProcessFiles& other) const;

  [[nodiscard]] bool MayTrace() const;

  // These fail where the process's own access would.
  bool Read(uint64_t address, std::span<std::byte> into);
  bool Write(uint64_t address, std::span<const std::byte> from);
  // These ignore the pages' protection, as DMA to pinned pages does.
  [[nodiscard]] bool ForceRead(uint64_t address, std::span<std::byte> into) const;
  [[nodiscard]] bool ForceWrite(uint64_t address, std::span<const std::byte> from) const;

  // Those that overlap [begin, end), whole and in order.
  [[nodiscard]] std::vector<Mapping> Mappings(uint64_t begin, uint64_t end,
                                              Detail detail = Detail::kRanges) const;
  // For each 4 KiB page from `begin`.
  [[nodiscard]] std::vector<PageState> Pages(uint64_t begin, size_t count) const;
  // Whether each of these 4 KiB pages is part of a hugetlb page or a transparent huge page.
  [[nodiscard]] bool HugePagesBack(uint64_t begin, uint64_t end) const;
  [[nodiscard]] MemoryActivity Activity() const;
  [[nodiscard]] Scheduling FirstThread() const;

 private:
  ProcessFiles(pid_t pid, std::span<Descriptor> files);

  // Runs process_vm_readv or process_vm_writev. Nothing if the system does not allow it.
  template <typename Copy>
  std::optional<ssize_t> CopyAsTracer(Copy copy);
  [[nodiscard]] pid_t AnotherThread() const;
  [[nodiscard]] bool Permits(uint64_t address, size_t size, bool write) const;
  bool Reopen(Descriptor& file, const char* name) const;

  pid_t pid_;
  pid_t thread_;  // the first, until that ends
  Descriptor folder_;
  Descriptor memory_;
  mutable Descriptor maps_;  // see Reopen
  mutable Descriptor smaps_;
  Descriptor pagemap_;
  Descriptor stat_;
  bool may_trace_ = true;  // process_vm_readv and process_vm_writev are allowed
};

}  // namespace belfry::driver
