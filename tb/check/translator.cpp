#include "tb/check/translator.h"

#include <algorithm>
#include <utility>

namespace belfry::check {
namespace {

constexpr unsigned kIndexBits = 9;  // of each level of a page table
constexpr size_t kMostYoungLines = 16384;
constexpr size_t kMostBindings = 256;
constexpr unsigned kRemoteRights =
    IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;

abi::MemoryKey FieldsOf(uint32_t key) { return abi::Load<abi::MemoryKey>(&key); }

bool Contains(uint64_t start, uint64_t length, const Segment& piece) {
  return piece.address >= start && piece.length <= length &&
         piece.address - start <= length - piece.length;
}

}  // namespace

void Translator::BeginRegion(uint32_t index, const MemoryRegion& region) {
  // The registrations of a key that is freed count until its index is used again.
  const MemoryRegion* const old = keys_[index].region.newest();
  if (old == nullptr || !old->fast) fast_keys_.Renew(index, region.fast);
  keys_[index].region.Begin(region);
  if (region.valid && region.first % hal::kPageSize != 0) all_aligned_ = false;
}

void Translator::OnBindRead(const abi::SendWqe& wqe) {
  const auto found = keys_.find(FieldsOf(wqe.window_new_key()).index());
  if (found == keys_.end()) return;
  Key& key = found->second;
  const Binding binding{wqe.window_new_key(), wqe.window_region_key(), wqe.window_access(),
                        wqe.window_address(), wqe.window_length()};
  std::erase(key.bindings, binding);
  key.bindings.push_back(binding);
  if (key.bindings.size() <= kMostBindings) return;
  key.bindings.erase(key.bindings.begin());
  key.bindings_forgotten = true;
}

void Translator::OnTableRead(uint64_t bus_address, const tb::Line& line, uint64_t cycle) {
  if (young_lines_.size() >= kMostYoungLines) {
    lines_forgotten_ = lines_forgotten_ || !old_lines_.empty();
    old_lines_ = std::exchange(young_lines_, {});
  }
  TableLine* entries = FindLine(bus_address);
  if (entries == nullptr) entries = &young_lines_[bus_address];
  for (size_t index = 0; index < entries->size(); ++index) {
    const auto value = abi::Load<abi::PageTableEntry>(&line[index * abi::PageTableEntry::kBytes]);
    Entry& entry = (*entries)[index];
    if ((!value.readable() && !value.writable()) || value == entry.values[0]) continue;
    if (entry.values[1] != abi::PageTableEntry()) entry.forgotten_until = cycle;
    entry.values = {value, entry.values[0]};
  }
}

Translator::TableLine* Translator::FindLine(uint64_t bus_address) {
  if (const auto found = young_lines_.find(bus_address); found != young_lines_.end()) {
    return &found->second;
  }
  auto old = old_lines_.extract(bus_address);
  return old ? &young_lines_.insert(std::move(old)).position->second : nullptr;
}

uint64_t Translator::OffsetInPage(const KeyUse& use, const Segment& segment) const {
  if (const auto* fast = use.direct ? nullptr : fast_keys_.Find(segment.key, segment.address)) {
    return (segment.address - fast->first) % hal::kPageSize;
  }
  uint64_t first = 0;
  const auto is_region = [&](uint32_t key) {
    const auto found = keys_.find(FieldsOf(key).index());
    return found != keys_.end() &&
           found->second.region.Any(use.since, [&](const MemoryRegion& region) {
             const bool named = region.valid && region.tag == FieldsOf(key).tag();
             if (named) first = region.first;
             return named;
           });
  };
  if (!all_aligned_ && !use.direct && !is_region(segment.key)) {
    if (const auto window = keys_.find(FieldsOf(segment.key).index()); window != keys_.end()) {
      const std::vector<Binding>& bindings = window->second.bindings;
      const auto newest =
          std::find_if(bindings.rbegin(), bindings.rend(),
                       [&](const Binding& binding) { return binding.key == segment.key; });
      if (newest != bindings.rend()) is_region(newest->region_key);
    }
  }
  return (segment.address - first) % hal::kPageSize;
}

bool Translator::Maps(const KeyUse& use, const Segment& piece, uint64_t bus_address) {
  if (use.direct) return piece.address == bus_address;
  if (bus_address % hal::kPageSize != piece.in_page) return false;
  const uint64_t bus_page = bus_address / hal::kPageSize;
  if (RegionMaps(use, piece, bus_page, true) || FastKeyMaps(use, piece, bus_page)) return true;

  const auto found = keys_.find(FieldsOf(piece.key).index());
  if ((use.right & kRemoteRights) == 0 || found == keys_.end()) return false;
  const Key& window = found->second;
  bool bound = false;
  for (size_t index = window.bindings.size(); index-- > 0;) {
    const Binding& binding = window.bindings[index];
    if (binding.key != piece.key) continue;
    bound = true;
    if ((binding.access & use.right) != 0 && Contains(binding.start, binding.length, piece) &&
        RegionMaps(use, {binding.region_key, piece.address, piece.length}, bus_page, false)) {
      return true;
    }
  }
  return !bound && window.bindings_forgotten;
}

bool Translator::RegionMaps(const KeyUse& use, const Segment& piece, uint64_t bus_page,
                            bool check_right) {
  const auto found = keys_.find(FieldsOf(piece.key).index());
  if (found == keys_.end()) return false;
  const History<MemoryRegion>& regions = found->second.region;
  return regions.forgotten_until() > use.since ||
         regions.Any(use.since, [&](const MemoryRegion& region) {
           return region.valid && region.tag == FieldsOf(piece.key).tag() &&
                  (!check_right || (region.access & use.right) == use.right) &&
                  Reaches(use, region, piece, bus_page);
         });
}

bool Translator::FastKeyMaps(const KeyUse& use, const Segment& piece, uint64_t bus_page) {
  return fast_keys_.Any(piece.key, use.at, [&](const FastKeys::Registration& registration) {
    return (registration.access & use.right) == use.right &&
           region(FieldsOf(piece.key).index()).Any(use.since, [&](MemoryRegion registered) {
             registered.start = registration.start;
             registered.length = registration.length;
             registered.first = registration.first;
             return registered.fast && Reaches(use, registered, piece, bus_page);
           });
  });
}

bool Translator::Reaches(const KeyUse& use, const MemoryRegion& region, const Segment& piece,
                         uint64_t bus_page) {
  if (region.pd != use.pd || !Contains(region.start, region.length, piece)) return false;
  const uint64_t page = (piece.address - region.first) / hal::kPageSize;
  return region.levels == 0
             ? region.root_page + page == bus_page
             : Walk(use, region, region.root_page, region.levels - 1, page, bus_page);
}

bool Translator::Walk(const KeyUse& use, const MemoryRegion& region, uint64_t table_page,
                      unsigned level, uint64_t page, uint64_t bus_page) {
  const uint64_t index = (page >> region.page_shift >> (kIndexBits * level)) % (1U << kIndexBits);
  const uint64_t address = (table_page * hal::kPageSize) + (index * abi::PageTableEntry::kBytes);
  const TableLine* line = FindLine(address - (address % tb::kLineBytes));
  if (line == nullptr) return lines_forgotten_;
  const Entry& known = (*line)[index % line->size()];
  if (known.forgotten_until > use.since) return true;
  const bool write = use.right != KeyUse::kLocalRead && use.right != IBV_ACCESS_REMOTE_READ;
  return std::ranges::any_of(known.values, [&](const abi::PageTableEntry& entry) {
    if (level != 0) {
      return entry.readable() && Walk(use, region, entry.page(), level - 1, page, bus_page);
    }
    return (write ? entry.writable() : entry.readable()) &&
           (entry.page() | page % (uint64_t{1} << region.page_shift)) == bus_page;
  });
}

}  // namespace belfry::check
