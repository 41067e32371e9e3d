// All that a driver sees of its machine: registers, DMA memory, interrupts and timers.
//
// One thread runs everything. Time passes inside a register read, Delay and a full write queue,
// but handlers run only from the machine's top-level loop, never inside a call made here.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

namespace belfry::hal {

using Duration = std::chrono::nanoseconds;
using BusAddress = uint64_t;
using Handler = std::function<void()>;

inline constexpr size_t kPageSize = 4096;

// A BAR or a configuration space. Writes are posted and stay in order; a read waits for them.
class Registers {
 public:
  virtual ~Registers() = default;
  virtual uint32_t Read32(uint64_t offset) = 0;
  virtual uint64_t Read64(uint64_t offset) = 0;
  virtual void Write32(uint64_t offset, uint32_t value) = 0;
  virtual void Write64(uint64_t offset, uint64_t value) = 0;
};

// Zeroed, page-aligned memory that is contiguous on the bus, until it is destroyed.
class DmaBuffer {
 public:
  virtual ~DmaBuffer() = default;
  [[nodiscard]] virtual std::span<std::byte> bytes() const = 0;
  [[nodiscard]] virtual BusAddress bus_address() const = 0;
  // A descriptor by which another process can map a shareable buffer. The caller closes it; it
  // can be taken once, so that a thousand queues do not hold a thousand descriptors.
  [[nodiscard]] virtual int TakeDescriptor() = 0;
};

// An application's memory. An access lies within one 4 KiB page, and whoever sees the last byte of
// a write sees them all. False means that the process or the pages have gone: a bus error.
class AddressSpace {
 public:
  virtual ~AddressSpace() = default;
  virtual bool Read(uint64_t address, std::span<std::byte> into) = 0;
  virtual bool Write(uint64_t address, std::span<const std::byte> from) = 0;
};

// Pages of an address space on the bus, until it is destroyed. Each page of the size asked for is
// contiguous and aligned on the bus; neighbours need not be.
class DmaMapping {
 public:
  virtual ~DmaMapping() = default;
  [[nodiscard]] virtual BusAddress PageAddress(size_t page) const = 0;
};

struct MapRequest {
  std::shared_ptr<AddressSpace> space;
  uint64_t address = 0;  // aligned to page_size
  size_t pages = 0;
  size_t page_size = kPageSize;
  bool writable = false;
};

// Destroying it cancels the timer or frees the interrupt, from inside its handler too.
class Registration {
 public:
  virtual ~Registration() = default;
};

// The write that a device makes to raise an interrupt.
class Interrupt : public Registration {
 public:
  [[nodiscard]] virtual BusAddress address() const = 0;
  [[nodiscard]] virtual uint32_t data() const = 0;
};

// A BAR of the NT function that leads to another host's memory.
class Window {
 public:
  virtual ~Window() = default;
  virtual void Write(uint64_t offset, std::span<const std::byte> from) = 0;
  // False for Unsupported Request, with all ones as the data.
  virtual bool Read(uint64_t offset, std::span<std::byte> into) = 0;
  [[nodiscard]] virtual BusAddress bus_address() const = 0;
};

enum class Sharing { kPrivate, kShareable };

class Host {
 public:
  virtual ~Host() = default;

  virtual Registers& nic() = 0;
  // The NT function's 4 KiB, which is both its configuration space and its BAR 0.
  virtual Registers& ntb() = 0;
  virtual Window& ntb_window(unsigned bar) = 0;
  // The frame bridge between the NIC and the NT function.
  virtual Registers& bridge() = 0;

  // Both throw std::bad_alloc when memory or bus addresses run out.
  virtual std::unique_ptr<DmaBuffer> AllocateDma(size_t size, Sharing sharing) = 0;
  virtual std::unique_ptr<DmaMapping> MapDma(const MapRequest& request) = 0;

  virtual std::unique_ptr<Interrupt> RequestInterrupt(Handler handler) = 0;
  // The NT function's INTx line: the handler runs while it is asserted.
  virtual std::unique_ptr<Registration> RequestNtbIntx(Handler handler) = 0;
  virtual std::unique_ptr<Registration> StartTimer(Duration delay, Handler handler) = 0;
  [[nodiscard]] virtual Duration Now() const = 0;
  virtual void Delay(Duration duration) = 0;

  // Adds a driver event to the run's record. `fields` is "key=value key=value"; build it only
  // while tracing() holds.
  [[nodiscard]] virtual bool tracing() const = 0;
  virtual void Trace(std::string_view event, std::string_view fields) = 0;
};

}  // namespace belfry::hal
