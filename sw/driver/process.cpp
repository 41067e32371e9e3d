#include "sw/driver/process.h"

#include <sys/epoll.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "sw/driver/mapping_watch.h"
#include "sw/driver/memory_files.h"
#include "sw/driver/pin_table.h"
#include "sw/driver/refusal.h"

namespace belfry::driver {
namespace {

// A large page on the bus reaches past its region, and DMA there must get a bus error.
class OwnPages final : public hal::AddressSpace {
 public:
  OwnPages(std::shared_ptr<Process> self, uapi::PageRange range)
      : self_(std::move(self)), range_(range) {}

  bool Read(uint64_t address, std::span<std::byte> into) override {
    return Holds(address) && self_->Read(address, into);
  }
  bool Write(uint64_t address, std::span<const std::byte> from) override {
    return Holds(address) && self_->Write(address, from);
  }

 private:
  [[nodiscard]] bool Holds(uint64_t address) const {
    return address >= range_.begin && address < range_.end;
  }

  std::shared_ptr<Process> self_;
  uapi::PageRange range_;
};

void CheckRange(uapi::PageRange range) {
  Require(range.begin < range.end && (range.begin | range.end) % hal::kPageSize == 0);
}

}  // namespace

class Process::NotifierRegistration final : public hal::Registration {
 public:
  NotifierRegistration(std::shared_ptr<Process> process, Notifier notifier)
      : process_(std::move(process)),
        entry_(process_->notifiers_.insert(process_->notifiers_.end(), std::move(notifier))) {}
  NotifierRegistration(const NotifierRegistration&) = delete;
  NotifierRegistration& operator=(const NotifierRegistration&) = delete;
  ~NotifierRegistration() override {
    process_->notifiers_.erase(entry_);
    if (process_->notifiers_.empty()) process_->used_pages_.clear();
  }

 private:
  std::shared_ptr<Process> process_;
  std::list<Notifier>::iterator entry_;
};

std::shared_ptr<Process> Process::Self() {
  // Shared, so that a context costs no descriptors. The child of a fork needs its own.
  thread_local std::weak_ptr<Process> known;
  auto self = known.lock();
  if (!self || self->files_->pid() != getpid()) {
    known = self = std::shared_ptr<Process>(new Process(ProcessFiles::Self()));
  }
  return self;
}

bool Process::Read(uint64_t address, std::span<std::byte> into) {
  if (remote()) {
    used_pages_.insert(address & ~(hal::kPageSize - 1));
    return files_->Read(address, into);
  }
  std::memcpy(into.data(), std::bit_cast<const void*>(address), into.size());
  return true;
}

bool Process::Write(uint64_t address, std::span<const std::byte> from) {
  if (remote()) {
    used_pages_.insert(address & ~(hal::kPageSize - 1));
    return files_->Write(address, from);
  }
  std::memcpy(std::bit_cast<void*>(address), from.data(), from.size());
  return true;
}

std::vector<Mapping> Process::Usable(uint64_t begin, uint64_t end, bool huge) const {
  using Detail = ProcessFiles::Detail;
  std::vector<Mapping> usable;
  for (Mapping mapping : files_->Mappings(begin, end, huge ? Detail::kFlags : Detail::kRanges)) {
    if (!mapping.readable || (huge && !mapping.huge)) continue;
    mapping.offset += std::max(mapping.begin, begin) - mapping.begin;
    mapping.begin = std::max(mapping.begin, begin);
    mapping.end = std::min(mapping.end, end);
    if (!mapping.anonymous()) mapping.end = EndOfFile(mapping);
    if (mapping.begin < mapping.end) usable.push_back(mapping);
  }
  return usable;
}

// The file may have no name, so its size shows only in which pages can be read. The last is tried
// first, and is usually the only one.
uint64_t Process::EndOfFile(const Mapping& mapping) const {
  uint64_t good = mapping.begin / hal::kPageSize;                      // pages before this exist
  uint64_t bad = (mapping.end + hal::kPageSize - 1) / hal::kPageSize;  // none from this one on
  for (uint64_t page = bad - 1; good < bad; page = good + (bad - good) / 2) {
    std::byte byte{};
    if (files_->ForceRead(page * hal::kPageSize, {&byte, 1})) {
      good = page + 1;
    } else {
      bad = page;
    }
  }
  return std::min(good * hal::kPageSize, mapping.end);
}

void Process::AttachPinRing(const uapi::AttachPinRing& request) {
  Require(remote(), EOPNOTSUPP);
  pins_ = std::make_shared<PinTable>(files_->pid(), request.descriptor);
}

uapi::Handle Process::ReservePinSlots(const uapi::ReservePinSlots& request) {
  CheckRange(request.pages);
  Require(request.pages.end - request.pages.begin <= uapi::kPinSlots * uapi::kPinSlotBytes);
  Require(pins_ && pins_->inode() == request.ring_inode, ENOENT);
  CancelReservation();
  PinTable::Reservation reservation = pins_->Reserve(request.pages.begin, request.pages.end);
  Require(reservation.pages != nullptr, ENOENT);
  reserved_ = {request.pages, std::move(reservation.pages)};
  return {reservation.first_slot};
}

uapi::PageRange Process::FindUnmarked(const uapi::FindUnmarked& request) {
  Require(remote(), EOPNOTSUPP);
  CheckRange(request.pages);
  const MarkWatch::Range found = marks_->FindUnmarked(request.pages.begin, request.pages.end);
  return {found.begin, found.end};
}

std::shared_ptr<hal::AddressSpace> Process::Hold(uapi::PageRange range,
                                                 uapi::Preparation preparation) {
  if (!remote()) return std::make_shared<OwnPages>(shared_from_this(), range);
  std::shared_ptr<hal::AddressSpace> pages;
  switch (preparation) {
    case uapi::Preparation::kPinned:
      if (reserved_.range == range) pages = std::exchange(reserved_, {}).pages;
      Require(pages != nullptr);
      return pages;
    case uapi::Preparation::kNone:
      if (userfault_) pages = userfault_->Watch(range.begin, range.end);
      Require(pages != nullptr, uapi::kNeedsMarks);
      return pages;
    case uapi::Preparation::kMarked:
      pages = marks_->Watch(range.begin, range.end);
      Require(pages != nullptr, EFAULT);
      return pages;
  }
  throw Refusal(EINVAL);
}

std::unique_ptr<hal::Registration> Process::AddNotifier(Notifier notifier) {
  return std::make_unique<NotifierRegistration>(shared_from_this(), std::move(notifier));
}

// Each call looks at a bounded share of the pages, in turn. Noticing late costs only a page fault
// that hardware would have taken: the data is right in any case.
std::vector<uint64_t> Process::TakeEvicted() {
  constexpr size_t kWindowPages = 512;
  constexpr unsigned kWindows = 4;
  std::vector<uint64_t> evicted;
  auto page = used_pages_.lower_bound(next_scanned_);
  for (unsigned window = 0; window < kWindows && page != used_pages_.end(); ++window) {
    const uint64_t first = *page;
    const auto end = used_pages_.lower_bound(first + kWindowPages * hal::kPageSize);
    const auto states = files_->Pages(first, (*std::prev(end) - first) / hal::kPageSize + 1);
    while (page != end) {
      if (states[(*page - first) / hal::kPageSize].resident) {
        ++page;
      } else {
        evicted.push_back(*page);
        page = used_pages_.erase(page);
      }
    }
  }
  next_scanned_ = page == used_pages_.end() ? 0 : *page;
  return evicted;
}

// ---- ProcessTable -------------------------------------------------------------------------------

ProcessTable::ProcessTable() : events_(epoll_create1(EPOLL_CLOEXEC)) {
  if (!events_.valid()) throw Refusal(errno, "cannot watch clients' mappings");
}

std::shared_ptr<Process> ProcessTable::Adopt(pid_t pid, std::span<Descriptor> files) {
  const auto opened = ProcessFiles::Adopt(pid, files);
  if (!opened) return nullptr;
  std::erase_if(processes_, [](const auto& process) { return process.expired(); });
  for (const auto& known : processes_) {
    if (auto process = known.lock(); process->files_->SameProcess(*opened)) return process;
  }

  std::shared_ptr<Process> process(new Process(opened));
  process->marks_ = std::make_shared<MarkWatch>(opened);
  if (files.size() > uapi::kUserfault) {
    auto watch = UserfaultWatch::Adopt(opened, std::move(files[uapi::kUserfault]));
    epoll_event wanted{.events = EPOLLIN};
    if (watch && epoll_ctl(events_.get(), EPOLL_CTL_ADD, watch->descriptor(), &wanted) == 0) {
      process->userfault_ = std::move(watch);
    }
  }
  processes_.push_back(process);
  return process;
}

void ProcessTable::ReadEvents() {
  for (const auto& known : processes_) {
    const auto process = known.lock();
    if (process && process->userfault_) process->userfault_->ReadEvents();
  }
}

void ProcessTable::NotifyMappings() {
  for (const auto& known : processes_) {
    const auto process = known.lock();
    if (!process || process->notifiers_.empty()) continue;
    const std::vector<Mapping> mappings = process->files_->Mappings(0, UINT64_MAX);
    const std::vector<uint64_t> evicted = process->TakeEvicted();
    for (const Process::Notifier& notifier : process->notifiers_) notifier(mappings, evicted);
  }
}

}  // namespace belfry::driver
