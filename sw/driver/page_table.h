// A key's radix table in host memory. Tables exist only on the way to an entry that is set.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "sw/abi/page_table.h"
#include "sw/hal/hal.h"

namespace belfry::driver {

class PageTable {
 public:
  // Has the fewest levels, one at least, that index `pages` entries.
  PageTable(hal::Host& host, uint64_t pages);

  [[nodiscard]] unsigned levels() const { return static_cast<unsigned>(levels_.size()); }
  [[nodiscard]] hal::BusAddress root() const { return levels_.back().at(0).memory->bus_address(); }
  [[nodiscard]] size_t tables() const;

  void Set(uint64_t page, hal::BusAddress address, bool writable);
  // Clears an entry that is set. Tables that this empties go to `unlinked`: the NIC may read them
  // until it has confirmed an invalidation.
  void Clear(uint64_t page, std::vector<std::unique_ptr<hal::DmaBuffer>>& unlinked);

 private:
  struct Table {
    std::unique_ptr<hal::DmaBuffer> memory;
    unsigned used = 0;
  };

  Table& Reach(unsigned level, uint64_t number);
  static void Store(Table& table, uint64_t index, const abi::PageTableEntry& entry);

  hal::Host& host_;
  // Leaves first. Table n of a level is entry n of the level above.
  std::vector<std::unordered_map<uint64_t, Table>> levels_;
};

}  // namespace belfry::driver
