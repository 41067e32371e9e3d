// Where this process's memory regions have their pages, so that the device can be told before a
// mapping changes.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "sw/driver/connection.h"

namespace belfry::verbs {

// Whole pages.
struct PageRange {
  // Saturates at the top of the address space.
  static PageRange Covering(uint64_t address, uint64_t length);

  [[nodiscard]] uint64_t size() const { return end - start; }
  [[nodiscard]] bool empty() const { return start >= end; }
  [[nodiscard]] PageRange Within(PageRange other) const;

  uint64_t start = 0;
  uint64_t end = 0;
};

class RegionTable {
 public:
  struct Piece {
    PageRange pages;
    std::shared_ptr<void> keeper;  // of pages that the program no longer maps
  };
  struct Region {
    uapi::Connection* driver = nullptr;
    bool on_demand = false;
    std::vector<Piece> pieces;
  };
  using Regions = std::map<const void*, Region>;

  // Gives access to the table. An allocator may map memory while this thread holds it.
  class Lock {
   public:
    explicit Lock(RegionTable& table);
    ~Lock();
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;

    static bool HeldByThisThread();

    // The contexts that have a region's pages in the range.
    [[nodiscard]] std::vector<uapi::Connection*> DriversAt(PageRange range) const;
    // The parts of the range that are pinned: sorted, and with gaps between them.
    [[nodiscard]] std::vector<PageRange> PinnedAt(PageRange range) const;
    void MovePinned(PageRange from, uint64_t to, const std::shared_ptr<void>& keeper);

   private:
    RegionTable& table_;
  };

  // Never destroyed, because mappings change until the process ends.
  static RegionTable& Get();
  // Needs neither the lock nor an initialised library.
  static bool IsEmpty() { return empty_.load(std::memory_order_acquire); }

  void Add(const void* key, uapi::Connection& driver, uint64_t address, uint64_t length,
           bool on_demand);
  void Remove(const void* key);
  [[nodiscard]] Regions RemoveAll(const uapi::Connection& driver);

 private:
  RegionTable();

  static inline constinit std::atomic<bool> empty_ = true;
  std::mutex mutex_;
  Regions regions_;
};

}  // namespace belfry::verbs
