// The page table of a fast key, and the pages that it holds at present.
#pragma once

#include <cstdint>
#include <memory>

#include "sw/driver/page_table.h"
#include "sw/driver/process.h"
#include "sw/driver/uapi.h"
#include "sw/hal/hal.h"

namespace belfry::driver {

class FastPages {
 public:
  explicit FastPages(hal::Host& host) : host_(host), table_(host, uapi::kMaxFastKeyPages) {}

  [[nodiscard]] const PageTable& table() const { return table_; }
  // Throws Refusal, and then keeps the pages that it had.
  void Map(Process& process, uapi::PageRange range);

 private:
  hal::Host& host_;
  PageTable table_;
  uint64_t pages_ = 0;
  std::unique_ptr<hal::DmaMapping> mapping_;
};

}  // namespace belfry::driver
