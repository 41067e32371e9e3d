// Where a test can watch the system, or interfere with it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace belfry::tb {

using Frame = std::vector<uint8_t>;  // Ethernet, without FCS

// A read burst, or a run of enabled bytes in a write burst.
struct Dma {
  unsigned host = 0;
  uint64_t address = 0;              // on the bus
  uint64_t application_address = 0;  // of memory from MapDma; otherwise 0
  std::span<const std::byte> bytes;  // of a read, not yet filled when bus_error is asked
  bool write = false;
  bool relaxed = false;
  unsigned id = 0;
};

// What happens to a frame on its way.
struct FrameFate {
  bool drop = false;
  bool mark = false;   // as congested, if it is ECN-capable
  uint64_t delay = 0;  // cycles, in which later frames pass it
};

// Each may be set or cleared between steps.
struct Hooks {
  // Sees each frame as its NIC emitted it, ahead of the seeded faults. It may change the frame, and
  // drops it by returning false. While it is set, frames are stored whole, which delays them.
  std::function<bool(unsigned sender, Frame& frame)> filter_frame;
  // The same, after filter_frame. Neither sees PFC frames.
  std::function<FrameFate(unsigned sender, std::span<const uint8_t> frame)> choose_fate;
  // Sees every frame that a NIC emits, and delays nothing.
  std::function<void(unsigned sender, std::span<const uint8_t> frame)> on_frame;
  // Takes the frames that leave by a NIC's Ethernet side.
  std::function<void(unsigned sender, std::span<const uint8_t> frame)> on_ethernet_frame;
  // Called as a NIC's access takes effect.
  std::function<void(const Dma& dma)> on_dma;
  // True answers the access with a bus error, and leaves memory alone.
  std::function<bool(const Dma& dma)> bus_error;
  // Called as software posts a write to the NIC's registers or doorbells.
  std::function<void(unsigned host, uint64_t offset, uint64_t value)> on_mmio_write;
  // Called as an MSI or MSI-X write lands.
  std::function<void(unsigned host, uint32_t data)> on_interrupt;
};

}  // namespace belfry::tb
