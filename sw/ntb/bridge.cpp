#include "sw/ntb/bridge.h"

#include <fmt/core.h>

#include <stdexcept>

#include "sw/ntb/ntb_regs.h"

namespace belfry::ntb {
namespace {

namespace regs = ntb_regs::bridge;

uint32_t Low(uint64_t value) { return static_cast<uint32_t>(value); }
uint32_t High(uint64_t value) { return static_cast<uint32_t>(value >> 32); }

uint64_t Packed(const MacAddress& mac) {
  uint64_t packed = 0;
  for (size_t i = 0; i < mac.size(); ++i) packed |= uint64_t{mac[i]} << (8 * i);
  return packed;
}

uint64_t OfRoute(uint64_t offset, unsigned peer) { return offset + regs::route::kStride * peer; }

Refusals::Window WindowOfCounter(unsigned index) {
  constexpr unsigned kBars = 6;
  constexpr unsigned kFirstOfBar2 = 8;
  constexpr unsigned kFirstOfBar4 = 32;
  if (index >= kFirstOfBar4) return {.bar = 4, .entry = index - kFirstOfBar4};
  if (index >= kFirstOfBar2) return {.bar = 2, .entry = index - kFirstOfBar2};
  if (index < kBars) return {.bar = index, .entry = {}};
  return {};
}

}  // namespace

Bridge::Bridge(hal::Host& host, const MacAddress& mac, bool flood) : registers_(host.bridge()) {
  const uint32_t id = registers_.Read32(regs::id::kOffset);
  if (((id ^ regs::id::kReset) & ~regs::id::kMinor.Mask()) != 0) {
    throw std::runtime_error(fmt::format("unknown frame bridge: its id is {:#010x}", id));
  }
  reservation_ = host.AllocateDma(2 * kApertureSize, hal::Sharing::kPrivate);
  aperture_ = (reservation_->bus_address() + kApertureSize - 1) & ~uint64_t{kApertureSize - 1};

  // The bridge writes on the host's behalf, so one mapping entry covers both.
  registers_.Write32(regs::control::kOffset, host.ntb().Read32(ntb_regs::reqidcap::kOffset) |
                                                 Low(regs::control::kFlood(flood)));
  registers_.Write32(regs::mac_low::kOffset, Low(Packed(mac)));
  registers_.Write32(regs::mac_high::kOffset, High(Packed(mac)));
  registers_.Write32(regs::aperture_high::kOffset, High(aperture_));
  registers_.Write32(regs::aperture_low::kOffset, Low(aperture_ | regs::aperture_low::kEnable(1)));
  for (unsigned peer = 0; peer < regs::route::kCount; ++peer) {
    registers_.Write32(OfRoute(regs::route::mac_high::kOffset, peer), 0);
  }
}

void Bridge::OpenRoute(unsigned peer, const MacAddress& mac, hal::BusAddress window) {
  namespace route = regs::route;
  registers_.Write32(OfRoute(route::window_low::kOffset, peer), Low(window));
  registers_.Write32(OfRoute(route::window_high::kOffset, peer), High(window));
  registers_.Write32(OfRoute(route::mac_low::kOffset, peer), Low(Packed(mac)));
  registers_.Write32(OfRoute(route::mac_high::kOffset, peer),
                     High(Packed(mac)) | Low(route::mac_high::kKnown(1) | route::mac_high::kUp(1)));
}

void Bridge::CloseRoute(unsigned peer) {
  const uint64_t offset = OfRoute(regs::route::mac_high::kOffset, peer);
  registers_.Write32(offset, Low(registers_.Read32(offset) & ~regs::route::mac_high::kUp.Mask()));
}

uint32_t Bridge::FramesDropped(unsigned peer) {
  return registers_.Read32(OfRoute(regs::route::dropped::kOffset, peer));
}

std::string Refusals::Window::name() const {
  if (!bar) return "no window";
  return entry ? fmt::format("BAR {} entry {}", *bar, *entry) : fmt::format("BAR {}", *bar);
}

uint32_t Refusals::Count(std::string_view reason) const {
  for (const Reason& counted : reasons) {
    if (counted.name == reason) return counted.count;
  }
  return 0;
}

Refusals ReadRefusals(hal::Host& host) {
  hal::Registers& bridge = host.bridge();
  Refusals refusals;
  refusals.port =
      Low(ntb_regs::pcielcap::kPort.Get(host.ntb().Read32(ntb_regs::pcielcap::kOffset)));
  if (bridge.Read32(regs::last_refusal::kOffset) == 0) return refusals;

  for (unsigned reason = 0; reason < regs::refused::kCount; ++reason) {
    if (const uint32_t count =
            bridge.Read32(regs::refused::kOffset + regs::refused::kStride * reason)) {
      refusals.reasons.push_back({Name(static_cast<ntb_regs::Refusal>(reason)), count});
    }
  }
  for (unsigned index = 0; index < regs::refused_writes::kCount; ++index) {
    Refusals::Window window = WindowOfCounter(index);
    const uint64_t step = regs::refused_writes::kStride * index;
    window.writes = bridge.Read32(regs::refused_writes::kOffset + step);
    window.reads = bridge.Read32(regs::refused_reads::kOffset + step);
    if (window.writes != 0 || window.reads != 0) refusals.windows.push_back(window);
  }
  return refusals;
}

}  // namespace belfry::ntb
