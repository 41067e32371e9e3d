#include "sw/driver/page_table.h"

namespace belfry::driver {
namespace {

constexpr uint64_t kEntries = hal::kPageSize / abi::PageTableEntry::kBytes;
constexpr abi::PageTableEntry kAbsent;

abi::PageTableEntry EntryFor(hal::BusAddress address, bool writable) {
  return abi::PageTableEntry()
      .set_page(address / hal::kPageSize)
      .set_readable(true)
      .set_writable(writable);
}

}  // namespace

PageTable::PageTable(hal::Host& host, uint64_t pages) : host_(host), levels_(1) {
  for (uint64_t last = (pages - 1) / kEntries; last != 0; last /= kEntries) levels_.emplace_back();
  levels_.back()[0].memory = host_.AllocateDma(hal::kPageSize, hal::Sharing::kPrivate);
}

size_t PageTable::tables() const {
  size_t count = 0;
  for (const auto& level : levels_) count += level.size();
  return count;
}

void PageTable::Store(Table& table, uint64_t index, const abi::PageTableEntry& entry) {
  std::byte* const slot = &table.memory->bytes()[index % kEntries * sizeof entry];
  if (abi::Load<abi::PageTableEntry>(slot) == kAbsent) ++table.used;
  if (entry == kAbsent) --table.used;
  abi::Store(slot, entry);
}

PageTable::Table& PageTable::Reach(unsigned level, uint64_t number) {
  if (const auto found = levels_.at(level).find(number); found != levels_[level].end()) {
    return found->second;
  }
  Table& parent = Reach(level + 1, number / kEntries);
  auto memory = host_.AllocateDma(hal::kPageSize, hal::Sharing::kPrivate);
  Table& table = levels_[level][number];
  table.memory = std::move(memory);
  Store(parent, number, EntryFor(table.memory->bus_address(), false));
  return table;
}

void PageTable::Set(uint64_t page, hal::BusAddress address, bool writable) {
  Store(Reach(0, page / kEntries), page, EntryFor(address, writable));
}

void PageTable::Clear(uint64_t page, std::vector<std::unique_ptr<hal::DmaBuffer>>& unlinked) {
  uint64_t index = page;
  for (auto& level : levels_) {
    const uint64_t number = index / kEntries;
    Table& table = level.at(number);
    Store(table, index, kAbsent);
    if (table.used != 0 || &level == &levels_.back()) return;
    unlinked.push_back(std::move(table.memory));
    level.erase(number);
    index = number;
  }
}

}  // namespace belfry::driver
