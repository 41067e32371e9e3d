// What a memory region puts on the bus: its page size, page table and DMA mappings.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "sw/driver/device.h"
#include "sw/driver/page_table.h"
#include "sw/driver/process.h"
#include "sw/driver/uapi.h"
#include "sw/hal/hal.h"

namespace belfry::driver {

inline constexpr uint64_t kAddressSpaceBytes = uint64_t{1} << 48;
inline constexpr uint64_t kMaxRegionPages = uint64_t{1} << 22;  // pinned, or entered on demand

// The largest page size at which host and I/O addresses agree, but no larger than the smallest
// that holds the whole region.
uint64_t BestPageSize(uint64_t address, uint64_t iova, uint64_t length, uint64_t max_page_size);

// What was taken from a page table. It must outlive the NIC's confirmation of an invalidation.
struct Withdrawn {
  std::vector<std::unique_ptr<hal::DmaMapping>> pages;
  std::vector<std::unique_ptr<hal::DmaBuffer>> tables;
};

class Region {
 public:
  // How Enter treats pages.
  enum class Rights {
    kReadOnly,
    kBest,  // writable where the region and the process allow it
    kWritable,
  };

  struct Entered {
    uint64_t changed = 0;  // pages that were absent, or have become writable
    bool complete = true;  // every page of the range now has the rights asked for
  };

  // Checks the request, and throws Refusal. A pinned region keeps the pages of `previous`, which
  // must cover the same range.
  Region(hal::Host& host, std::shared_ptr<Process> process, const uapi::RegisterMr& request,
         const DeviceOptions& options, const Region* previous = nullptr);
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;

  // As requested, but that an implicit region's length is that of the address space.
  [[nodiscard]] const uapi::RegisterMr& shape() const { return shape_; }
  [[nodiscard]] bool on_demand() const { return (shape_.access & IBV_ACCESS_ON_DEMAND) != 0; }
  [[nodiscard]] bool writable() const { return (shape_.access & IBV_ACCESS_LOCAL_WRITE) != 0; }
  // No two of its pages are the same memory.
  [[nodiscard]] bool distinct() const { return distinct_; }
  [[nodiscard]] bool Contains(uint64_t iova, uint64_t length) const;
  [[nodiscard]] uint64_t page_size() const { return page_size_; }
  // The I/O address, modulo 2^64, of the first byte of the table's first page.
  [[nodiscard]] uint64_t first_page() const { return shape_.iova - (shape_.address - base()); }
  [[nodiscard]] unsigned levels() const { return table_ ? table_->levels() : 0; }
  [[nodiscard]] hal::BusAddress root() const;
  [[nodiscard]] size_t tables() const { return table_ ? table_->tables() : 0; }
  [[nodiscard]] size_t pages_on_demand() const { return present_.size(); }
  // Every page of this range of I/O addresses is entered as writable.
  [[nodiscard]] bool EnteredWritable(uint64_t iova, uint64_t length) const;

  // Enters the pages of an on-demand region that the process has there. The range is of I/O
  // addresses, and inside the region.
  Entered Enter(uint64_t iova, uint64_t length, Rights rights, Withdrawn& withdrawn,
                bool resident_only = false);
  // Takes host addresses, anywhere.
  void Withdraw(uint64_t address, uint64_t length, Withdrawn& withdrawn);
  // From now on, an on-demand region withdraws the pages that its process unmaps, protects or
  // discards.
  void FollowMappings(std::function<void(Withdrawn&)> confirm);
  [[nodiscard]] const Process& process() const { return *process_; }

 private:
  [[nodiscard]] uint64_t base() const { return shape_.address & ~(page_size_ - 1); }
  [[nodiscard]] uint64_t pages() const;
  void ChoosePageSize(const DeviceOptions& options);
  void CheckProtection(std::span<const Mapping> usable) const;
  void Pin();
  bool EnterPage(uint64_t address, bool writable, Withdrawn& withdrawn);
  void WithdrawStale(std::span<const Mapping> mappings, Withdrawn& withdrawn);
  void WithdrawPage(uint64_t address, Withdrawn& withdrawn);

  hal::Host& host_;
  std::shared_ptr<Process> process_;
  uapi::RegisterMr shape_;
  uint64_t page_size_ = hal::kPageSize;
  bool distinct_ = false;
  std::optional<PageTable> table_;  // a pinned region of one page needs none
  std::shared_ptr<hal::AddressSpace> pinned_;
  std::unique_ptr<hal::DmaMapping> pinned_mapping_;
  std::map<uint64_t, std::unique_ptr<hal::DmaMapping>> present_;  // by host address
  std::set<uint64_t> writable_;  // those of them that the NIC may write
  std::unique_ptr<hal::Registration> notifier_;
};

}  // namespace belfry::driver
