// Keeps the device in step with one system call that changes the process's mappings.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "sw/verbs/region_table.h"

namespace belfry::preload {

using verbs::PageRange;

inline constexpr uint64_t kFailed = ~uint64_t{0};  // as a system call's result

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
