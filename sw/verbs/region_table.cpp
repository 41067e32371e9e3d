#include "sw/verbs/region_table.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

namespace belfry::verbs {
namespace {

constexpr uint64_t kPageMask = 4095;
constexpr uint64_t kTop = ~kPageMask;

// The usual TLS model allocates on first use, which a hook inside an allocator must not.
[[gnu::tls_model("initial-exec")]] constinit thread_local bool lock_held = false;

}  // namespace

PageRange PageRange::Covering(uint64_t address, uint64_t length) {
  const uint64_t start = address & kTop;
  if (length == 0) return {start, start};
  if (address >= kTop || length > kTop - address) return {start, kTop};
  return {start, (address + length + kPageMask) & kTop};
}

PageRange PageRange::Within(PageRange other) const {
  return {std::max(start, other.start), std::min(end, other.end)};
}

RegionTable::Lock::Lock(RegionTable& table) : table_(table) {
  lock_held = true;
  table_.mutex_.lock();
}

RegionTable::Lock::~Lock() {
  empty_.store(table_.regions_.empty(), std::memory_order_release);
  table_.mutex_.unlock();
  lock_held = false;
}

bool RegionTable::Lock::HeldByThisThread() { return lock_held; }

std::vector<uapi::Connection*> RegionTable::Lock::DriversAt(PageRange range) const {
  std::vector<uapi::Connection*> drivers;
  const auto overlaps = [&](const Piece& piece) { return !piece.pages.Within(range).empty(); };
  for (const auto& [key, region] : table_.regions_) {
    if (std::any_of(region.pieces.begin(), region.pieces.end(), overlaps) &&
        std::find(drivers.begin(), drivers.end(), region.driver) == drivers.end()) {
      drivers.push_back(region.driver);
    }
  }
  return drivers;
}

std::vector<PageRange> RegionTable::Lock::PinnedAt(PageRange range) const {
  std::vector<PageRange> parts;
  for (const auto& [key, region] : table_.regions_) {
    if (region.on_demand) continue;
    for (const Piece& piece : region.pieces) {
      if (const PageRange part = piece.pages.Within(range); !part.empty()) parts.push_back(part);
    }
  }
  std::sort(parts.begin(), parts.end(), [](PageRange a, PageRange b) { return a.start < b.start; });
  std::vector<PageRange> merged;
  for (const PageRange part : parts) {
    if (merged.empty() || part.start > merged.back().end) {
      merged.push_back(part);
    } else {
      merged.back().end = std::max(merged.back().end, part.end);
    }
  }
  return merged;
}

void RegionTable::Lock::MovePinned(PageRange from, uint64_t to,
                                   const std::shared_ptr<void>& keeper) {
  for (auto& [key, region] : table_.regions_) {
    if (region.on_demand) continue;
    for (size_t i = 0, count = region.pieces.size(); i < count; ++i) {
      const Piece old = region.pieces[i];
      const PageRange moved = old.pages.Within(from);
      if (moved.empty()) continue;
      const uint64_t start = to + (moved.start - from.start);
      region.pieces[i] = {{start, start + moved.size()}, keeper};
      for (const PageRange rest :
           {PageRange{old.pages.start, moved.start}, PageRange{moved.end, old.pages.end}}) {
        if (!rest.empty()) region.pieces.push_back({rest, old.keeper});
      }
    }
  }
}

// The child of a fork has no regions: they stay with the parent's pages.
RegionTable::RegionTable() {
  pthread_atfork(
      [] {
        lock_held = true;
        Get().mutex_.lock();
      },
      [] {
        Get().mutex_.unlock();
        lock_held = false;
      },
      [] {
        Get().regions_.clear();
        empty_ = true;
        Get().mutex_.unlock();
        lock_held = false;
      });
}

RegionTable& RegionTable::Get() {
  static auto* const table = new RegionTable;
  return *table;
}

void RegionTable::Add(const void* key, uapi::Connection& driver, uint64_t address, uint64_t length,
                      bool on_demand) {
  Region region{&driver, on_demand, {{PageRange::Covering(address, length), nullptr}}};
  const Lock lock(*this);
  regions_.insert_or_assign(key, std::move(region));
}

void RegionTable::Remove(const void* key) {
  const Lock lock(*this);
  regions_.erase(key);
}

RegionTable::Regions RegionTable::RemoveAll(const uapi::Connection& driver) {
  const Lock lock(*this);
  Regions removed;
  for (auto next = regions_.begin(); next != regions_.end();) {
    const auto entry = next++;
    if (entry->second.driver == &driver) removed.insert(regions_.extract(entry));
  }
  return removed;
}

}  // namespace belfry::verbs
