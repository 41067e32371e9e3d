#include "sw/driver/page_table.h"

#include <cstring>

namespace belfry::driver {
namespace {

constexpr uint64_t kEntries = hal::kPageSize / sizeof(uint64_t);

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

void PageTable::Store(Table& table, uint64_t index, uint64_t entry) {
  std::byte* const slot = &table.memory->bytes()[index % kEntries * sizeof entry];
  uint64_t old = 0;
  std::memcpy(&old, slot, sizeof old);
  std::memcpy(slot, &entry, sizeof entry);
  if (old == 0) ++table.used;
  if (entry == 0) --table.used;
}

PageTable::Table& PageTable::Reach(unsigned level, uint64_t number) {
  if (const auto found = levels_.at(level).find(number); found != levels_[level].end()) {
    return found->second;
  }
  Table& parent = Reach(level + 1, number / kEntries);
  auto memory = host_.AllocateDma(hal::kPageSize, hal::Sharing::kPrivate);
  Table& table = levels_[level][number];
  table.memory = std::move(memory);
  Store(parent, number, table.memory->bus_address() | kReadable);
  return table;
}

void PageTable::Set(uint64_t page, uint64_t entry) {
  Store(Reach(0, page / kEntries), page, entry);
}

void PageTable::Clear(uint64_t page, std::vector<std::unique_ptr<hal::DmaBuffer>>& unlinked) {
  uint64_t index = page;
  for (auto& level : levels_) {
    const uint64_t number = index / kEntries;
    Table& table = level.at(number);
    Store(table, index, 0);
    if (table.used != 0 || &level == &levels_.back()) return;
    unlinked.push_back(std::move(table.memory));
    level.erase(number);
    index = number;
  }
}

}  // namespace belfry::driver
