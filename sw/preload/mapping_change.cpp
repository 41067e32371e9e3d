#include "sw/preload/mapping_change.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>
#include <cerrno>

namespace belfry::preload {
namespace {

// The system calls themselves, which no hook sees.
namespace kernel {

uint64_t Reserve(uint64_t address, size_t length, int flags) {
  flags |= MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  return static_cast<uint64_t>(
      syscall(SYS_mmap, address, length, PROT_NONE, flags, -1, int64_t{0}));
}

uint64_t Remap(uint64_t address, size_t length, size_t new_length, int flags, uint64_t to) {
  return static_cast<uint64_t>(syscall(SYS_mremap, address, length, new_length, flags, to));
}

int Unmap(uint64_t address, size_t length) {
  return static_cast<int>(syscall(SYS_munmap, address, length));
}

}  // namespace kernel

constexpr uint64_t kPageSize = 4096;

// Leaves the source mapped, or another thread could be given its addresses before the program's
// own call has replaced or released them.
bool MoveOneMapping(PageRange from, uint64_t to) {
  const auto move = [&](int flags) {
    return kernel::Remap(from.start, from.size(), from.size(),
                         MREMAP_MAYMOVE | MREMAP_FIXED | flags, to) != kFailed;
  };
  if (move(MREMAP_DONTUNMAP)) return true;
  if (errno != EINVAL || !move(0)) return false;
  kernel::Reserve(from.start, from.size(), MAP_FIXED_NOREPLACE);
  return true;
}

// mremap takes one mapping at a time, so a range that spans several is halved until each part fits.
void MovePages(PageRange from, uint64_t to) {  // NOLINT(misc-no-recursion)
  if (MoveOneMapping(from, to) || from.size() == kPageSize) return;
  const uint64_t half = from.size() / kPageSize / 2 * kPageSize;
  MovePages({from.start, from.start + half}, to);
  MovePages({from.start + half, from.end}, to + half);
}

}  // namespace

bool MappingChange::Needed() {
  return !verbs::RegionTable::IsEmpty() && !verbs::RegionTable::Lock::HeldByThisThread();
}

MappingChange::Step* MappingChange::Begin(PageRange range) {
  std::vector<uapi::Connection*> drivers = table_.DriversAt(range);
  if (drivers.empty()) return nullptr;
  Step& step = steps_.emplace_back();
  step.pages = range;
  step.drivers = std::move(drivers);
  for (uapi::Connection* driver : step.drivers) {
    driver->Call(uapi::BeginMappingChange{.address = range.start, .length = range.size()});
  }
  return &step;
}

void MappingChange::Alter(PageRange range) { Begin(range); }

void MappingChange::Relocate(PageRange range) {
  if (Step* step = Begin(range)) step->relocating = true;
}

void MappingChange::Remove(PageRange range) {
  if (Begin(range) == nullptr) return;
  for (const PageRange pinned : table_.PinnedAt(range)) {
    const uint64_t size = pinned.size();
    const uint64_t place = kernel::Reserve(0, size, 0);
    if (place == kFailed) throw std::bad_alloc();
    std::shared_ptr<void> aside(std::bit_cast<void*>(place),
                                [place, size](void*) { kernel::Unmap(place, size); });
    Step* step = Begin(pinned);
    step->aside = std::move(aside);
    step->moved_to = place;
    MovePages(pinned, place);
  }
}

void MappingChange::Commit(uint64_t relocated_to) {
  committed_ = true;
  for (Step& step : steps_) {
    if (step.relocating && relocated_to != step.pages.start) step.moved_to = relocated_to;
    if (step.moved_to != 0) table_.MovePinned(step.pages, step.moved_to, step.aside);
  }
}

MappingChange::~MappingChange() {
  const int error = errno;
  if (!committed_) {
    for (Step& step : steps_) {
      if (step.aside)
        MovePages({step.moved_to, step.moved_to + step.pages.size()}, step.pages.start);
      step.moved_to = 0;
    }
  }
  // In order: a relocation may land where other pinned pages were until they were moved aside.
  for (const Step& step : steps_) {
    for (uapi::Connection* driver : step.drivers) {
      driver->Call(uapi::EndMappingChange{
          .address = step.pages.start, .length = step.pages.size(), .moved_to = step.moved_to});
    }
  }
  steps_.clear();
  errno = error;
}

}  // namespace belfry::preload
