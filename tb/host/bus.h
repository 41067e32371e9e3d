// A host's bus addresses, as an IOMMU would give them: scattered, and never used twice, so that a
// wrong or stale translation meets a hole.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "sw/base/random.h"
#include "sw/hal/hal.h"
#include "tb/core/environment.h"

namespace belfry::tb {

class Bus {
 public:
  // Where an access lands. It holds until a buffer or mapping is destroyed.
  struct Target {
    std::byte* memory = nullptr;  // in a DMA buffer, or else
    hal::AddressSpace* space = nullptr;
    uint64_t address = 0;
    bool writable = false;

    [[nodiscard]] bool mapped() const { return memory != nullptr || space != nullptr; }
    // False is a bus error.
    [[nodiscard]] bool Read(std::span<std::byte> into) const;
    // Another process that sees the last byte sees them all.
    [[nodiscard]] bool Write(std::span<const std::byte> from) const;
  };

  Bus(const Environment& environment, unsigned host);

  std::unique_ptr<hal::DmaBuffer> Allocate(size_t size, hal::Sharing sharing);
  std::unique_ptr<hal::DmaMapping> Map(const hal::MapRequest& request);

  // The target holds to the end of the address's 4 KiB page.
  [[nodiscard]] Target Find(uint64_t address) const;
  // Why Find found nothing, as the end of a sentence.
  [[nodiscard]] std::string DescribeHole(uint64_t address) const;
  // Rises whenever something is unmapped.
  [[nodiscard]] uint64_t generation() const { return generation_; }

 private:
  class Buffer;
  class Mapping;

  // Page p of a mapping is at slot (p * stride + shift) mod slots, so it needs no table.
  struct Region {
    uint64_t size = 0;
    std::byte* memory = nullptr;
    hal::MapRequest request;
    uint64_t slots = 0;
    uint64_t stride = 0;
    uint64_t inverse_stride = 0;
    uint64_t shift = 0;
  };
  struct Released {
    uint64_t base;
    uint64_t size;
    uint64_t cycle;
  };

  uint64_t Claim(uint64_t size);
  void Release(uint64_t base);

  const Environment& environment_;
  unsigned host_;
  Random random_;
  std::array<uint64_t, 16> arena_used_{};
  std::map<uint64_t, Region> regions_;
  std::deque<Released> released_;
  uint64_t generation_ = 0;
};

}  // namespace belfry::tb
