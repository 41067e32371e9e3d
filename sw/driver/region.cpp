#include "sw/driver/region.h"

#include <algorithm>
#include <utility>

#include "sw/abi/verbs_extensions.h"
#include "sw/driver/refusal.h"

namespace belfry::driver {
namespace {

constexpr uint32_t kKnownAccess =
    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
    IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND | IBV_ACCESS_ZERO_BASED | IBV_ACCESS_ON_DEMAND |
    IBV_ACCESS_HUGETLB | abi::kAccessFlushGlobal;
constexpr uint32_t kOptionalAccess = 0x3ff00000;  // a device ignores those that it does not know

constexpr uint64_t AlignDown(uint64_t value, uint64_t size) { return value & ~(size - 1); }
constexpr uint64_t AlignUp(uint64_t value, uint64_t size) {
  return AlignDown(value + size - 1, size);
}

uint64_t SaturatedEnd(uint64_t address, uint64_t length) {
  return length > UINT64_MAX - address ? UINT64_MAX : address + length;
}

uapi::RegisterMr Checked(uapi::RegisterMr shape) {
  const auto has = [&](uint32_t flags) { return (shape.access & flags) != 0; };
  Require(!has(abi::kAccessFlushPersistent), EOPNOTSUPP);  // no memory here is persistent
  Require(!has(~(kKnownAccess | kOptionalAccess)));
  Require(!has(IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC) || has(IBV_ACCESS_LOCAL_WRITE));
  if (has(IBV_ACCESS_ZERO_BASED)) shape.iova = 0;
  if (shape.address == 0 && shape.length == UINT64_MAX) {
    Require(has(IBV_ACCESS_ON_DEMAND) && !has(IBV_ACCESS_HUGETLB) && shape.iova == 0);
    shape.length = kAddressSpaceBytes;
  }
  Require(shape.length != 0 && shape.length <= kAddressSpaceBytes);
  Require(shape.length <= UINT64_MAX - shape.iova);
  Require(shape.address <= kAddressSpaceBytes - shape.length, EFAULT);
  const bool huge = has(IBV_ACCESS_ON_DEMAND) && has(IBV_ACCESS_HUGETLB);
  Require(has(IBV_ACCESS_ZERO_BASED) ||
          (shape.address ^ shape.iova) % (huge ? kHugePageSize : hal::kPageSize) == 0);
  return shape;
}

}  // namespace

uint64_t BestPageSize(uint64_t address, uint64_t iova, uint64_t length, uint64_t max_page_size) {
  uint64_t size = hal::kPageSize;
  while (size < max_page_size && (address ^ iova) % (2 * size) == 0 &&
         iova / size != (iova + length - 1) / size) {
    size *= 2;
  }
  return size;
}

Region::Region(hal::Host& host, std::shared_ptr<Process> process, const uapi::RegisterMr& request,
               const DeviceOptions& options, const Region* previous)
    : host_(host), process_(std::move(process)), shape_(Checked(request)) {
  if (on_demand()) {
    if ((shape_.access & IBV_ACCESS_HUGETLB) != 0) page_size_ = kHugePageSize;
    table_.emplace(host_, pages());
    return;
  }
  if (previous != nullptr) pinned_ = previous->pinned_;
  if (!pinned_ || (writable() && !previous->writable())) {
    const auto usable = process_->Usable(shape_.address, shape_.address + shape_.length);
    CheckProtection(usable);
    // A private page is copied when it is written. Even one shared mapping may have a page twice,
    // if it is a device's.
    distinct_ = std::ranges::none_of(usable, &Mapping::shared);
  }
  if (pinned_) distinct_ = previous->distinct_;  // the mappings may be of other pages by now
  ChoosePageSize(options);
  Pin();
}

// Only a huge page is contiguous on a real bus. Larger pages elsewhere would hide the TLB's misses.
void Region::ChoosePageSize(const DeviceOptions& options) {
  const uint64_t largest =
      BestPageSize(shape_.address, shape_.iova, shape_.length, options.max_page_size);
  const auto range = uapi::PageRange::Covering(shape_.address, shape_.length);
  // What backs the simulator's own memory is the machine's whim, and a seed must give one run.
  if (options.huge_pages || (largest > hal::kPageSize && process_->remote() &&
                             process_->files().HugePagesBack(range.begin, range.end))) {
    page_size_ = largest;
  }
  while (pages() > kMaxRegionPages) {
    Require(page_size_ < largest, ENOMEM);
    page_size_ *= 2;
  }
}

uint64_t Region::pages() const {
  return (AlignUp(shape_.address + shape_.length, page_size_) - base()) / page_size_;
}

hal::BusAddress Region::root() const {
  return table_ ? table_->root() : pinned_mapping_->PageAddress(0);
}

bool Region::Contains(uint64_t iova, uint64_t length) const {
  const uint64_t offset = iova - shape_.iova;
  return iova >= shape_.iova && offset <= shape_.length && length <= shape_.length - offset;
}

bool Region::EnteredWritable(uint64_t iova, uint64_t length) const {
  const uint64_t address = shape_.address + (iova - shape_.iova);
  for (uint64_t page = AlignDown(address, page_size_); page < address + length;
       page += page_size_) {
    if (!writable_.contains(page)) return false;
  }
  return true;
}

// A pinned region keeps its access whatever becomes of the protection, so this is the only check.
void Region::CheckProtection(std::span<const Mapping> usable) const {
  const uint64_t end = shape_.address + shape_.length;
  uint64_t covered = shape_.address;
  for (const Mapping& range : usable) {
    Require(range.begin == covered && (range.writable || !writable()), EFAULT);
    covered = range.end;
  }
  Require(covered == end, EFAULT);
}

void Region::Pin() {
  if (!pinned_) {
    pinned_ = process_->Hold(uapi::PageRange::Covering(shape_.address, shape_.length),
                             shape_.preparation);
  }
  const uint64_t count = pages();
  pinned_mapping_ = host_.MapDma({.space = pinned_,
                                  .address = base(),
                                  .pages = count,
                                  .page_size = page_size_,
                                  .writable = writable()});
  if (count == 1) return;
  table_.emplace(host_, count);
  for (uint64_t page = 0; page < count; ++page) {
    table_->Set(page, pinned_mapping_->PageAddress(page), writable());
  }
}

Region::Entered Region::Enter(uint64_t iova, uint64_t length, Rights rights, Withdrawn& withdrawn,
                              bool resident_only) {
  Entered entered;
  if (length == 0) return entered;
  const uint64_t address = shape_.address + (iova - shape_.iova);
  const uint64_t end = AlignUp(address + length, page_size_);
  uint64_t covered = AlignDown(address, page_size_);
  for (const Mapping& range : process_->Usable(covered, end, page_size_ == kHugePageSize)) {
    const bool may_write = writable() && range.writable && rights != Rights::kReadOnly;
    if (rights == Rights::kWritable && !may_write) continue;
    entered.complete = entered.complete && range.begin == covered;
    covered = range.end;
    std::vector<PageState> states;
    if (resident_only) {
      states = process_->files().Pages(range.begin, (range.end - range.begin) / hal::kPageSize);
    }
    for (uint64_t page = range.begin; page < range.end; page += page_size_) {
      if (resident_only && !states[(page - range.begin) / hal::kPageSize].resident) continue;
      if (present_.size() == kMaxRegionPages && !present_.contains(page)) {
        return {entered.changed, false};
      }
      if (EnterPage(page, may_write, withdrawn)) ++entered.changed;
    }
  }
  entered.complete = entered.complete && covered == end;
  return entered;
}

bool Region::EnterPage(uint64_t address, bool writable, Withdrawn& withdrawn) {
  if (writable ? writable_.contains(address) : present_.contains(address)) return false;
  auto mapping = host_.MapDma({.space = process_,
                               .address = address,
                               .pages = 1,
                               .page_size = page_size_,
                               .writable = writable});
  table_->Set((address - base()) / page_size_, mapping->PageAddress(0), writable);
  if (auto old = std::exchange(present_[address], std::move(mapping))) {
    withdrawn.pages.push_back(std::move(old));
  }
  if (writable) writable_.insert(address);
  return true;
}

void Region::WithdrawPage(uint64_t address, Withdrawn& withdrawn) {
  table_->Clear((address - base()) / page_size_, withdrawn.tables);
  withdrawn.pages.push_back(std::move(present_.extract(address).mapped()));
  writable_.erase(address);
}

void Region::Withdraw(uint64_t address, uint64_t length, Withdrawn& withdrawn) {
  if (length == 0) return;
  const uint64_t end = SaturatedEnd(address, length);
  auto page = present_.lower_bound(AlignDown(address, page_size_));
  while (page != present_.end() && page->first < end) WithdrawPage((page++)->first, withdrawn);
}

void Region::FollowMappings(std::function<void(Withdrawn&)> confirm) {
  if (!on_demand()) return;
  notifier_ = process_->AddNotifier(
      [this, confirm = std::move(confirm)](std::span<const Mapping> mappings,
                                           std::span<const uint64_t> evicted) {
        Withdrawn withdrawn;
        for (const uint64_t page : evicted) Withdraw(page, hal::kPageSize, withdrawn);
        WithdrawStale(mappings, withdrawn);
        confirm(withdrawn);
      });
}

// Takes time by the mapping, and not by the page.
void Region::WithdrawStale(std::span<const Mapping> mappings, Withdrawn& withdrawn) {
  if (present_.empty()) return;
  uint64_t checked = present_.begin()->first;
  for (const Mapping& mapping :
       Overlapping(mappings, checked, present_.rbegin()->first + page_size_)) {
    if (!mapping.readable) continue;
    if (mapping.begin > checked) Withdraw(checked, mapping.begin - checked, withdrawn);
    checked = mapping.end;
    if (mapping.writable) continue;
    auto page = writable_.lower_bound(AlignDown(mapping.begin, page_size_));
    while (page != writable_.end() && *page < mapping.end) WithdrawPage(*page++, withdrawn);
  }
  Withdraw(checked, UINT64_MAX, withdrawn);
}

}  // namespace belfry::driver
