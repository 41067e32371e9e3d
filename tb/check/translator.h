// Where a key and an I/O address lead: the keys as software set them, and the page tables as the
// NIC read them.
#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "sw/abi/page_table.h"
#include "sw/abi/wqe.h"
#include "sw/hal/hal.h"
#include "tb/check/fast_keys.h"
#include "tb/check/history.h"
#include "tb/core/pins.h"

namespace belfry::check {

// A range of I/O addresses.
struct Segment {
  uint32_t key = 0;
  uint64_t address = 0;
  uint64_t length = 0;
  uint64_t in_page = 0;  // of a piece: where it starts in its page on the bus
};

// What a key is used for.
struct KeyUse {
  static constexpr unsigned kLocalRead = 0;

  unsigned right = kLocalRead;  // one of ibv_access_flags
  uint32_t pd = 0;
  uint64_t since = 0;   // a cycle before the NIC can have looked the key up
  bool direct = false;  // there is no key, and the address is on the bus
  uint64_t at = 0;      // the cycle of the DMA, where that is in question
};

struct MemoryRegion {
  bool valid = false;  // not so for a free key, a window's or a fast one
  bool fast = false;   // its registrations give what follows, but for the PD and the table
  uint32_t tag = 0;
  uint32_t pd = 0;
  unsigned access = 0;
  uint64_t start = 0;
  uint64_t length = 0;
  unsigned levels = 0;
  unsigned page_shift = 0;  // log2 of the 4 KiB pages in one of its own
  uint64_t root_page = 0;
  uint64_t first = 0;  // the I/O address at which its first page begins
};

class Translator {
 public:
  History<MemoryRegion>& region(uint32_t index) { return keys_[index].region; }
  void BeginRegion(uint32_t index, const MemoryRegion& region);
  // The ports do not show whether or when a bind succeeds, so each one that is read counts.
  void OnBindRead(const abi::SendWqe& wqe);
  FastKeys& fast_keys() { return fast_keys_; }
  void OnTableRead(uint64_t bus_address, const tb::Line& line, uint64_t cycle);

  // Where a segment starts in its page. That is not in its I/O address if its region is zero-based.
  [[nodiscard]] uint64_t OffsetInPage(const KeyUse& use, const Segment& segment) const;
  // Whether the key allows this use of `piece`, and maps its start to that bus address. The piece
  // lies within a 4 KiB page.
  bool Maps(const KeyUse& use, const Segment& piece, uint64_t bus_address);

 private:
  struct Binding {
    uint32_t key = 0;
    uint32_t region_key = 0;
    unsigned access = 0;
    uint64_t start = 0;
    uint64_t length = 0;
    bool operator==(const Binding&) const = default;
  };
  struct Key {
    History<MemoryRegion> region;
    std::vector<Binding> bindings;
    bool bindings_forgotten = false;
  };

  // A TLB may still hold what another has since read anew, so each entry's last two values count.
  struct Entry {
    std::array<abi::PageTableEntry, 2> values;
    uint64_t forgotten_until = 0;  // the cycle in which a third was pushed out
  };
  using TableLine = std::array<Entry, tb::kLineBytes / abi::PageTableEntry::kBytes>;

  bool RegionMaps(const KeyUse& use, const Segment& piece, uint64_t bus_page, bool check_right);
  bool FastKeyMaps(const KeyUse& use, const Segment& piece, uint64_t bus_page);
  bool Reaches(const KeyUse& use, const MemoryRegion& region, const Segment& piece,
               uint64_t bus_page);
  bool Walk(const KeyUse& use, const MemoryRegion& region, uint64_t table_page, unsigned level,
            uint64_t page, uint64_t bus_page);
  TableLine* FindLine(uint64_t bus_address);

  std::unordered_map<uint32_t, Key> keys_;
  FastKeys fast_keys_;
  // When the young lines are too many they become the old ones. A line in use becomes young again.
  std::unordered_map<uint64_t, TableLine> young_lines_;
  std::unordered_map<uint64_t, TableLine> old_lines_;
  bool lines_forgotten_ = false;
  bool all_aligned_ = true;  // no region's pages begin inside a page of I/O addresses
};

}  // namespace belfry::check
