#include "sw/driver/fast_pages.h"

#include <utility>
#include <vector>

#include "sw/driver/refusal.h"

namespace belfry::driver {

void FastPages::Map(Process& process, uapi::PageRange range) {
  const uint64_t pages = (range.end - range.begin) / hal::kPageSize;
  Require(range.begin <= range.end && (range.begin | range.end) % hal::kPageSize == 0 &&
          pages <= uapi::kMaxFastKeyPages);
  std::unique_ptr<hal::DmaMapping> mapping;
  if (pages != 0) {
    mapping = host_.MapDma({.space = process.Hold(range, uapi::Preparation::kNone),
                            .address = range.begin,
                            .pages = pages,
                            .writable = true});
  }
  for (uint64_t page = 0; page < pages; ++page) table_.Set(page, mapping->PageAddress(page), true);
  std::vector<std::unique_ptr<hal::DmaBuffer>> unlinked;  // none, as there is one level
  for (uint64_t page = pages; page < pages_; ++page) table_.Clear(page, unlinked);
  pages_ = pages;
  mapping_ = std::move(mapping);
}

}  // namespace belfry::driver
