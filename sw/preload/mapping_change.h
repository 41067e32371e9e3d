// Keeps the device in step with one system call that changes the process's mappings.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "sw/verbs/region_table.h"

namespace belfry::preload {

using verbs::PageRange;

// The system calls themselves. Addresses are numbers, and failure is kFailed with errno set.
namespace kernel {
inline constexpr uint64_t kFailed = ~uint64_t{0};
uint64_t Map(uint64_t address, size_t length, int protection, int flags, int fd, int64_t offset);
uint64_t Remap(uint64_t address, size_t length, size_t new_length, int flags, uint64_t to);
int Unmap(uint64_t address, size_t length);
}  // namespace kernel

// Describe the change, make the call, then Commit if it succeeded. The device stands still from the
// first description that concerns a region until the destructor, which keeps errno.
class MappingChange {
 public:
  // False when no region can be concerned, or when the call comes from this library's own work.
  static bool Needed();

  MappingChange() : table_(verbs::RegionTable::Get()) {}
  ~MappingChange();
  MappingChange(const MappingChange&) = delete;
  MappingChange& operator=(const MappingChange&) = delete;

  // The pages stay mapped, but on-demand regions must look at them again.
  void Alter(PageRange range);
  // The pages go. Those of pinned regions are moved aside, where the device keeps them.
  void Remove(PageRange range);
  // The pages may move, and pinned regions with them: see Commit.
  void Relocate(PageRange range);

  void Commit(uint64_t relocated_to = 0);

 private:
  struct Step {
    PageRange pages;
    std::vector<uapi::Connection*> drivers;
    std::shared_ptr<void> aside;  // maps pinned pages that were moved out of the way
    uint64_t moved_to = 0;
    bool relocating = false;
  };

  Step* Begin(PageRange range);

  verbs::RegionTable::Lock table_;
  std::vector<Step> steps_;
  bool committed_ = false;
};

}  // namespace belfry::preload
