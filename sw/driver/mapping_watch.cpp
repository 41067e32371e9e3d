#include "sw/driver/mapping_watch.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/userfaultfd.h>
#include <sched.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <map>
#include <utility>

namespace belfry::driver {
namespace {

// Linux 6.7's UFFD_FEATURE_WP_ASYNC, which admits every kind of mapping.
constexpr uint64_t kAnyMapping = 1 << 15;
// So that a frozen client cannot stop the simulator for good.
constexpr auto kLongestChange = std::chrono::seconds(1);

bool IsMarked(const Mapping& mapping) { return mapping.shared || mapping.random_access; }

bool Continues(const Mapping& now, const Mapping& then) {
  return IsMarked(now) && now.shared == then.shared && now.device == then.device &&
         now.inode == then.inode &&
         (then.anonymous() || now.offset - now.begin == then.offset - then.begin);
}

}  // namespace

// One region's pages.
class MappingWatch::Pages final : public hal::AddressSpace {
 public:
  using Ranges = std::map<uint64_t, uint64_t>;  // the end of each, by its beginning

  Pages(std::shared_ptr<MappingWatch> watch, uint64_t begin, uint64_t end,
        std::vector<Mapping> mappings = {})
      : watch_(std::move(watch)), kept_{{begin, end}}, mappings_(std::move(mappings)) {
    watch_->regions_.insert(this);
  }
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() override {
    watch_->Released(*this);
    watch_->regions_.erase(this);
  }

  bool Read(uint64_t address, std::span<std::byte> into) override {
    return StillKeeps(address) && watch_->files().ForceRead(address, into);
  }
  bool Write(uint64_t address, std::span<const std::byte> from) override {
    return StillKeeps(address) && watch_->files().ForceWrite(address, from);
  }

  [[nodiscard]] const Ranges& kept() const { return kept_; }
  // As they were at registration, if the watch needs them.
  [[nodiscard]] const std::vector<Mapping>& mappings() const { return mappings_; }

  void Lose(uint64_t begin, uint64_t end) {
    if (begin >= end) return;
    auto range = kept_.upper_bound(begin);
    if (range != kept_.begin() && std::prev(range)->second > begin) --range;
    while (range != kept_.end() && range->first < end) {
      const auto [first, last] = *range;
      range = kept_.erase(range);
      if (first < begin) kept_.emplace(first, begin);
      if (last > end) kept_.emplace(end, last);
    }
  }

 private:
  [[nodiscard]] bool Keeps(uint64_t address) const {
    const auto after = kept_.upper_bound(address);
    return after != kept_.begin() && address < std::prev(after)->second;
  }
  bool StillKeeps(uint64_t address) {
    if (Keeps(address) && !watch_->Update(address & ~(hal::kPageSize - 1))) return false;
    if (Keeps(address)) return true;
    watch_->ExplainFailure(address);
    return false;
  }

  std::shared_ptr<MappingWatch> watch_;
  Ranges kept_;
  std::vector<Mapping> mappings_;
};

void MappingWatch::Lose(uint64_t begin, uint64_t end) {
  for (Pages* pages : regions_) pages->Lose(begin, end);
}

// Hardware would have carried the request out, so the completion's status would mislead.
void MappingWatch::ExplainFailure(uint64_t address) {
  if (std::exchange(explained_, true)) return;
  fmt::print(stderr,
             "belfry: a request fails because process {} has unmapped or discarded registered "
             "memory at {:#x}, which could not be pinned (see `ulimit -l` and docs/memory.md)\n",
             files_->pid(), address);
}

// ---- UserfaultWatch -----------------------------------------------------------------------------

std::shared_ptr<UserfaultWatch> UserfaultWatch::Adopt(std::shared_ptr<ProcessFiles> files,
                                                      Descriptor userfault) {
  const auto enable = [&](uint64_t more) {
    uffdio_api api{.api = UFFD_API,
                   .features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE |
                               UFFD_FEATURE_EVENT_REMAP | more};
    return ioctl(userfault.get(), UFFDIO_API, &api) == 0;
  };
  if (!(enable(kAnyMapping) || enable(0)) || fcntl(userfault.get(), F_SETFL, O_NONBLOCK) != 0) {
    return nullptr;
  }
  return std::shared_ptr<UserfaultWatch>(
      new UserfaultWatch(std::move(files), std::move(userfault)));
}

std::shared_ptr<hal::AddressSpace> UserfaultWatch::Watch(uint64_t begin, uint64_t end) {
  // Older regions must hear of their losses first, or these mappings would pass for theirs.
  for (const Mapping& mapping : files().Mappings(begin, end)) {
    if (!Check(mapping.begin, mapping.end)) return nullptr;
  }
  // This mode traps only the pages that are then protected, and we protect none.
  uffdio_register request{.range = {begin, end - begin}, .mode = UFFDIO_REGISTER_MODE_WP};
  if (ioctl(userfault_.get(), UFFDIO_REGISTER, &request) != 0) return nullptr;
  return std::make_shared<Pages>(shared_from_this(), begin, end);
}

void UserfaultWatch::ReadEvents() {
  for (uffd_msg message{}; read(userfault_.get(), &message, sizeof message) == sizeof message;) {
    if (message.event == UFFD_EVENT_REMAP) {
      const auto& moved = message.arg.remap;
      Lose(moved.from, moved.from + moved.len);
      Lose(moved.to, moved.to + moved.len);
      Unregister(moved.to, moved.to + moved.len);
    } else if (message.event == UFFD_EVENT_UNMAP || message.event == UFFD_EVENT_REMOVE) {
      const auto& removed = message.arg.remove;
      Lose(removed.start, removed.end);
      if (message.event == UFFD_EVENT_REMOVE) Unregister(removed.start, removed.end);
    }
  }
}

// Waits for changes that are under way; false if they do not end. Then takes the range, which lies
// in one mapping, from every region unless that mapping is still the userfaultfd's: Linux sends no
// report for shmdt, shmat or remap_file_pages.
//
// The request can at most map a page of shared memory, as an access would. It gives EAGAIN from
// before a change begins until its thread has been let go. The report itself comes later, when the
// addresses may be in new use already.
bool UserfaultWatch::Check(uint64_t begin, uint64_t end) {
  const auto ask = [&] {
    uffdio_continue request{.range = {begin, hal::kPageSize},
                            .mode = UFFDIO_CONTINUE_MODE_DONTWAKE};
    return ioctl(userfault_.get(), UFFDIO_CONTINUE, &request) == 0 ? 0 : errno;
  };
  const auto deadline = std::chrono::steady_clock::now() + kLongestChange;
  int answer = ask();
  for (; answer == EAGAIN && std::chrono::steady_clock::now() < deadline; answer = ask()) {
    ReadEvents();
    sched_yield();
  }
  if (answer == ENOENT) Lose(begin, end);
  return answer != EAGAIN;
}

bool UserfaultWatch::Update(uint64_t page) { return Check(page, page + hal::kPageSize); }

// Gives back what no other region needs, so that the mappings can merge again.
void UserfaultWatch::Released(Pages& pages) {
  ReadEvents();
  for (const Pages* other : regions()) {
    if (other == &pages) continue;
    for (const auto& [begin, end] : other->kept()) pages.Lose(begin, end);
  }
  for (const auto& [begin, end] : pages.kept()) Unregister(begin, end);
}

void UserfaultWatch::Unregister(uint64_t begin, uint64_t end) const {
  uffdio_range range{begin, end - begin};
  ioctl(userfault_.get(), UFFDIO_UNREGISTER, &range);
}

// ---- MarkWatch ----------------------------------------------------------------------------------

// Old regions are compared first: the new mark would make a replaced mapping look like theirs.
MarkWatch::Range MarkWatch::FindUnmarked(uint64_t begin, uint64_t end) {
  const std::vector<Mapping> mappings = Compare();
  for (const Mapping& mapping : Overlapping(mappings, begin, end)) {
    if (!IsMarked(mapping)) return {mapping.begin, mapping.end};
  }
  return {};
}

std::shared_ptr<hal::AddressSpace> MarkWatch::Watch(uint64_t begin, uint64_t end) {
  std::vector<Mapping> mappings = files().Mappings(begin, end, ProcessFiles::Detail::kFlags);
  if (!std::ranges::all_of(mappings, IsMarked)) return nullptr;
  return std::make_shared<Pages>(shared_from_this(), begin, end, std::move(mappings));
}

// The marks are too slow to read for each access. But a page of a new mapping is absent until the
// process faults it in or moves it there, and either shows in its activity.
bool MarkWatch::Update(uint64_t page) {
  const PageState state = files().Pages(page, 1).front();
  const bool absent = !state.resident && !state.swapped;
  const bool activity_shows = compared_at_.mapped_bytes != 0;  // not after the first thread ends
  if (!absent && activity_shows && files().Activity() == compared_at_) return true;
  const std::vector<Mapping> mappings = Compare();
  // A file's page may only have been evicted. An anonymous one has been discarded.
  for (const Mapping& mapping : Overlapping(mappings, page, page + 1)) {
    if (absent && mapping.anonymous()) Lose(page, page + hal::kPageSize);
  }
  return true;
}

// Takes from each region what is no longer mapped as it was. Returns the mappings as they are.
std::vector<Mapping> MarkWatch::Compare() {
  compared_at_ = files().Activity();
  std::vector<Mapping> mappings = files().Mappings(0, UINT64_MAX, ProcessFiles::Detail::kFlags);
  for (Pages* pages : regions()) {
    for (const Mapping& then : pages->mappings()) {
      uint64_t checked = then.begin;
      for (const Mapping& now : Overlapping(mappings, then.begin, then.end)) {
        if (!Continues(now, then)) continue;
        pages->Lose(checked, now.begin);
        checked = now.end;
      }
      pages->Lose(checked, then.end);
    }
  }
  return mappings;
}

}  // namespace belfry::driver
