#include "sw/driver/region.h"

#include <algorithm>

#include "sw/driver/refusal.h"

namespace belfry::driver {
namespace {

constexpr uint32_t kKnownAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                                  IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC |
                                  IBV_ACCESS_MW_BIND | IBV_ACCESS_ZERO_BASED |
                                  IBV_ACCESS_ON_DEMAND | IBV_ACCESS_HUGETLB;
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
  Require((shape.address ^ shape.iova) % hal::kPageSize == 0);
  return shape;
}

}  // namespace

uint64_t BestPageSize(uint64_t address, uint64_t iova, uint64_t length, uint64_t max_page_size) {
  uint64_t size = hal::kPageSize;
  while (size < max_page_size && ((address ^ iova) & size) == 0 &&
         iova / size != (iova + length - 1) / size) {
    size *= 2;
  }
  return size;
}

// The pages that a process had in a range at registration, wherever it has moved them since. A
// large page on the bus reaches past the region, and DMA there gets a bus error.
class PinnedPages : public hal::AddressSpace {
 public:
  PinnedPages(std::shared_ptr<Process> process, uint64_t begin, uint64_t end)
      : process_(std::move(process)), runs_{{begin, {begin, end - begin}}} {}

  bool Read(uint64_t address, std::span<std::byte> into) override {
    return ForEachPart(address, into,
                       [&](uint64_t at, auto part) { return process_->Read(at, part); });
  }
  bool Write(uint64_t address, std::span<const std::byte> from) override {
    return ForEachPart(address, from,
                       [&](uint64_t at, auto part) { return process_->Write(at, part); });
  }

  void FollowMove(uint64_t from, uint64_t length, uint64_t to) {
    const uint64_t end = SaturatedEnd(from, length);
    std::map<uint64_t, Run> runs;
    for (const auto& [origin, run] : runs_) {
      const uint64_t run_end = run.address + run.length;
      const uint64_t first = std::clamp(from, run.address, run_end);
      const uint64_t last = std::clamp(end, run.address, run_end);
      if (first > run.address) runs[origin] = {run.address, first - run.address};
      if (last > first) runs[origin + first - run.address] = {to + first - from, last - first};
      if (run_end > last) runs[origin + last - run.address] = {last, run_end - last};
    }
    runs_ = std::move(runs);
  }

 private:
  struct Run {
    uint64_t address = 0;  // now
    uint64_t length = 0;
  };

  template <typename Byte, typename Access>
  bool ForEachPart(uint64_t address, std::span<Byte> bytes, Access access) {
    while (!bytes.empty()) {
      const auto after = runs_.upper_bound(address);
      if (after == runs_.begin()) return false;
      const auto& [origin, run] = *std::prev(after);
      const uint64_t offset = address - origin;
      if (offset >= run.length) return false;
      const size_t size = std::min<uint64_t>(bytes.size(), run.length - offset);
      if (!access(run.address + offset, bytes.first(size))) return false;
      bytes = bytes.subspan(size);
      address += size;
    }
    return true;
  }

  std::shared_ptr<Process> process_;
  std::map<uint64_t, Run> runs_;  // by address at registration
};

Region::Region(hal::Host& host, std::shared_ptr<Process> process, const uapi::RegisterMr& request,
               uint64_t max_page_size, const Region* previous)
    : host_(host), process_(std::move(process)), shape_(Checked(request)) {
  if (on_demand()) {
    if ((shape_.access & IBV_ACCESS_HUGETLB) != 0) page_size_ = kHugePageSize;
    Require((shape_.address ^ shape_.iova) % page_size_ == 0);
    table_.emplace(host_, pages());
    return;
  }
  page_size_ = BestPageSize(shape_.address, shape_.iova, shape_.length, max_page_size);
  if (previous != nullptr) pinned_ = previous->pinned_;
  if (!pinned_ || (writable() && !previous->writable())) CheckProtection();
  Require(pages() <= kMaxRegionPages, ENOMEM);
  Pin();
}

Region::~Region() = default;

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

bool Region::WritableAt(uint64_t iova) const {
  const auto page = present_.find(AlignDown(shape_.address + (iova - shape_.iova), page_size_));
  return page != present_.end() && page->second.writable;
}

// DMA goes through a file that ignores page protection, so this is the only check.
void Region::CheckProtection() const {
  const uint64_t end = shape_.address + shape_.length;
  uint64_t covered = shape_.address;
  for (const MappedRange& range : process_->Mappings(shape_.address, end)) {
    Require(range.begin == covered && (range.writable || !writable()), EFAULT);
    covered = range.end;
  }
  Require(covered == end, EFAULT);
}

void Region::Pin() {
  if (!pinned_) {
    pinned_ =
        std::make_shared<PinnedPages>(process_, AlignDown(shape_.address, hal::kPageSize),
                                      AlignUp(shape_.address + shape_.length, hal::kPageSize));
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

void Region::FollowMove(uint64_t from, uint64_t length, uint64_t to) {
  if (pinned_) pinned_->FollowMove(from, length, to);
}

Region::Entered Region::Enter(uint64_t iova, uint64_t length, Rights rights, Withdrawn& withdrawn,
                              bool resident_only) {
  Entered entered;
  if (length == 0) return entered;
  const uint64_t address = shape_.address + (iova - shape_.iova);
  const uint64_t end = AlignUp(address + length, page_size_);
  uint64_t covered = AlignDown(address, page_size_);
  for (const MappedRange& range : process_->Mappings(covered, end, page_size_ == kHugePageSize)) {
    const bool may_write = writable() && range.writable && rights != Rights::kReadOnly;
    if (rights == Rights::kWritable && !may_write) continue;
    entered.complete = entered.complete && range.begin == covered;
    covered = range.end;
    std::vector<bool> resident;
    if (resident_only) {
      resident = process_->Resident(range.begin, (range.end - range.begin) / hal::kPageSize);
    }
    for (uint64_t page = range.begin; page < range.end; page += page_size_) {
      if (resident_only && !resident[(page - range.begin) / hal::kPageSize]) continue;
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
  const auto found = present_.find(address);
  if (found != present_.end() && (found->second.writable || !writable)) return false;
  auto mapping = host_.MapDma({.space = process_,
                               .address = address,
                               .pages = 1,
                               .page_size = page_size_,
                               .writable = writable});
  table_->Set((address - base()) / page_size_, mapping->PageAddress(0), writable);
  Page& page = present_[address];
  if (page.mapping) withdrawn.pages.push_back(std::move(page.mapping));
  page = {std::move(mapping), writable};
  return true;
}

void Region::Withdraw(uint64_t address, uint64_t length, Withdrawn& withdrawn) {
  if (!table_ || length == 0) return;
  const uint64_t end = SaturatedEnd(address, length);
  auto page = present_.lower_bound(AlignDown(address, page_size_));
  while (page != present_.end() && page->first < end) {
    table_->Clear((page->first - base()) / page_size_, withdrawn.tables);
    withdrawn.pages.push_back(std::move(page->second.mapping));
    page = present_.erase(page);
  }
}

}  // namespace belfry::driver
