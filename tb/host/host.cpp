#include "tb/host/host.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>

namespace belfry::tb {
namespace {

constexpr uint64_t kBusTimeout = 100'000;
constexpr uint64_t kNicBarBytes = 2 << 20;
constexpr unsigned kBars = 6;
constexpr uint64_t kFirstBar = 0x10;
// Time for a handler's posted writes to lower the line, before it runs again.
constexpr uint64_t kIntxHoldOff = 64;

}  // namespace

template <typename Condition>
bool Host::Await(Condition done, std::string_view what, uint64_t address) {
  const uint64_t limit = environment_.cycle + kBusTimeout;
  while (!environment_.failure && !done()) {
    if (environment_.cycle >= limit) {
      environment_.Fail(fmt::format("host {} has waited {} cycles to {} {:#x}", index_, kBusTimeout,
                                    what, address));
    } else {
      advance_(limit);
    }
  }
  return !environment_.failure;
}

class Host::NicRegisters final : public hal::Registers {
 public:
  explicit NicRegisters(Host& host) : host_(host) {}

  uint32_t Read32(uint64_t offset) override {
    return static_cast<uint32_t>(Read(offset, 4) >> (8 * (offset & 4)));
  }
  uint64_t Read64(uint64_t offset) override { return Read(offset, 8); }
  void Write32(uint64_t offset, uint32_t value) override { Write(offset, value, 4); }
  void Write64(uint64_t offset, uint64_t value) override { Write(offset, value, 8); }

 private:
  void Check(uint64_t offset, unsigned size) const {
    if (offset < kNicBarBytes && offset % size == 0) return;
    host_.environment_.Fail(fmt::format(
        "host {}'s software made a {}-byte access at {:#x}, unaligned or past the NIC's BAR",
        host_.index_, size, offset));
  }

  uint64_t Read(uint64_t offset, unsigned size) {
    Check(offset, size);
    MmioMaster& mmio = host_.mmio_;
    mmio.StartRead(static_cast<uint32_t>(offset));
    const bool done = host_.Await([&] { return mmio.idle(); }, "read the NIC's register", offset);
    return done ? mmio.read_data() : UINT64_MAX;
  }

  void Write(uint64_t offset, uint64_t value, unsigned size) {
    Check(offset, size);
    const Environment& environment = host_.environment_;
    if (environment.hooks.on_mmio_write)
      environment.hooks.on_mmio_write(host_.index_, offset, value);
    environment.Note(host_.index_, EventKind::kMmioPosted, offset, value);
    MmioMaster& mmio = host_.mmio_;
    if (!host_.Await([&] { return !mmio.full(); }, "write the NIC's register", offset)) return;
    const unsigned lane = offset % 8;
    mmio.Post({value << (8 * lane), static_cast<uint32_t>(offset), ((1U << size) - 1) << lane});
  }

  Host& host_;
};

class Host::SwitchRegisters final : public hal::Registers {
 public:
  SwitchRegisters(Host& host, PacketKind write, PacketKind read)
      : host_(host), write_(write), read_(read) {}

  uint32_t Read32(uint64_t offset) override {
    uint32_t value = 0;
    host_.ReadFromSwitch(read_, offset, std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }
  uint64_t Read64(uint64_t offset) override {
    const uint64_t low = Read32(offset);
    return low | (uint64_t{Read32(offset + 4)} << 32);
  }
  void Write32(uint64_t offset, uint32_t value) override {
    if (write_ == PacketKind::kConfigWrite) ++host_.config_writes_;
    host_.WriteToSwitch(write_, offset, std::as_bytes(std::span(&value, 1)));
  }
  void Write64(uint64_t offset, uint64_t value) override {
    Write32(offset, static_cast<uint32_t>(value));
    Write32(offset + 4, static_cast<uint32_t>(value >> 32));
  }

 private:
  Host& host_;
  PacketKind write_;
  PacketKind read_;
};

class Host::BarWindow final : public hal::Window {
 public:
  BarWindow(Host& host, unsigned bar) : host_(host), register_(kFirstBar + (uint64_t{4} * bar)) {}

  void Write(uint64_t offset, std::span<const std::byte> from) override {
    host_.WriteToSwitch(PacketKind::kMemoryWrite, bus_address() + offset, from);
  }
  bool Read(uint64_t offset, std::span<std::byte> into) override {
    return host_.ReadFromSwitch(PacketKind::kMemoryRead, bus_address() + offset, into);
  }
  // The driver assigns the BARs, so ask the hardware again after it may have.
  [[nodiscard]] hal::BusAddress bus_address() const override {
    if (read_after_ != host_.config_writes_) {
      constexpr uint32_t kWide = 4;
      const uint32_t low = host_.ntb().Read32(register_);
      const uint64_t high = (low & kWide) ? host_.ntb().Read32(register_ + 4) : 0;
      address_ = (high << 32) | (low & ~0xfU);
      read_after_ = host_.config_writes_;
    }
    return address_;
  }

 private:
  Host& host_;
  uint64_t register_;
  mutable uint64_t address_ = 0;
  mutable uint64_t read_after_ = kNever;
};

class Host::IntxRegistration final : public hal::Registration {
 public:
  explicit IntxRegistration(Host& host) : host_(host) {}
  IntxRegistration(const IntxRegistration&) = delete;
  IntxRegistration& operator=(const IntxRegistration&) = delete;
  ~IntxRegistration() override { host_.intx_handler_ = nullptr; }

 private:
  Host& host_;
};

Host::Host(Environment& environment, unsigned index, Scheduler& scheduler, Advance advance)
    : environment_(environment),
      index_(index),
      scheduler_(scheduler),
      advance_(std::move(advance)),
      memory_(environment, index, scheduler, counters_),
      axi_(environment, index, memory_, counters_),
      mmio_(environment, index),
      port_(environment, index, memory_),
      wire_(environment, index, counters_),
      nic_(std::make_unique<NicRegisters>(*this)),
      ntb_(std::make_unique<SwitchRegisters>(*this, PacketKind::kConfigWrite,
                                             PacketKind::kConfigRead)),
      bridge_(std::make_unique<SwitchRegisters>(*this, PacketKind::kBridgeWrite,
                                                PacketKind::kBridgeRead)) {
  for (unsigned bar = 0; bar < kBars; ++bar) {
    windows_.push_back(std::make_unique<BarWindow>(*this, bar));
  }
}

Host::~Host() = default;

void Host::Tick(Pins& pins) {
  pins.in.bits = 0;
  axi_.Tick(pins);
  mmio_.Tick(pins);
  port_.Tick(pins);
  if (FunctionOwner* const guest = memory_.owner(Function::kNtb)) {
    guest->OnIntx((pins.out.bits & out::kIntx) != 0);
  }
  wire_.Tick(pins);
}

void Host::WriteToSwitch(PacketKind kind, uint64_t address, std::span<const std::byte> from) {
  while (!from.empty() && Await([&] { return !port_.full(); }, "write the switch at", address)) {
    const size_t size = std::min(from.size(), kLineBytes - (address % kLineBytes));
    Packet packet{.address = address, .kind = kind, .length = static_cast<uint32_t>(size)};
    std::memcpy(packet.data.data(), from.data(), size);
    port_.Send(packet);
    from = from.subspan(size);
    address += size;
  }
}

bool Host::ReadFromSwitch(PacketKind kind, uint64_t address, std::span<std::byte> into) {
  for (size_t done = 0; done < into.size();) {
    const uint64_t next = address + done;
    const size_t size = std::min(into.size() - done, kLineBytes - (next % kLineBytes));
    port_.Send({.address = next, .kind = kind, .length = static_cast<uint32_t>(size)});
    if (!Await([&] { return !port_.reading(); }, "read the switch at", next) ||
        port_.completion().kind != PacketKind::kCompletion) {
      std::fill(into.begin(), into.end(), std::byte{0xff});
      return false;
    }
    std::memcpy(&into[done], port_.completion().data.data(), size);
    done += size;
  }
  return true;
}

std::unique_ptr<hal::DmaBuffer> Host::AllocateDma(size_t size, hal::Sharing sharing) {
  return memory_.bus().Allocate(size, sharing);
}

std::unique_ptr<hal::DmaMapping> Host::MapDma(const hal::MapRequest& request) {
  return memory_.bus().Map(request);
}

std::unique_ptr<hal::Interrupt> Host::RequestInterrupt(hal::Handler handler) {
  return scheduler_.RequestInterrupt(index_, std::move(handler));
}

std::unique_ptr<hal::Registration> Host::RequestNtbIntx(hal::Handler handler) {
  if (intx_handler_) throw std::logic_error("the NT function's INTx already has a handler");
  intx_handler_ = std::move(handler);
  return std::make_unique<IntxRegistration>(*this);
}

void Host::RunIntxHandler() {
  ++counters_.interrupts;
  const hal::Handler handler = intx_handler_;  // it may free itself
  handler();
  intx_quiet_until_ = environment_.cycle + kIntxHoldOff;
}

uint64_t Host::CycleAfter(hal::Duration delay) const {
  const auto nanoseconds = static_cast<uint64_t>(std::max(delay, hal::Duration::zero()).count());
  return environment_.cycle + ((nanoseconds + kNanosecondsPerCycle - 1) / kNanosecondsPerCycle);
}

std::unique_ptr<hal::Registration> Host::StartTimer(hal::Duration delay, hal::Handler handler) {
  return scheduler_.StartTimer(CycleAfter(delay), std::move(handler));
}

hal::Duration Host::Now() const { return hal::Duration(environment_.cycle * kNanosecondsPerCycle); }

void Host::Delay(hal::Duration duration) {
  const uint64_t end = CycleAfter(duration);
  while (environment_.cycle < end && !environment_.failure) advance_(end);
  // Time goes on without the hardware, so that a driver's own time-outs end.
  environment_.cycle = std::max(environment_.cycle, end);
}

void Host::Trace(std::string_view event, std::string_view fields) {
  if (!tracing()) return;
  environment_.Note(index_, EventKind::kText, 0, 0, BytesOf(fmt::format("{} {}", event, fields)));
}

}  // namespace belfry::tb
