// The frame bridge's registers: its routes, and the port's counts of what the switch refused.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sw/hal/hal.h"

namespace belfry::ntb {

using MacAddress = std::array<uint8_t, 6>;

class Bridge {
 public:
  static constexpr size_t kApertureSize = 64 * 1024;

  // Throws std::runtime_error if the bridge is absent, or too new.
  // With `flood`, broadcast and multicast frames also leave by the Ethernet side.
  Bridge(hal::Host& host, const MacAddress& mac, bool flood = false);

  // Where peers write their frames.
  [[nodiscard]] hal::BusAddress aperture() const { return aperture_; }

  void OpenRoute(unsigned peer, const MacAddress& mac, hal::BusAddress window);
  // The address stays known, so its frames are dropped and do not stray to the Ethernet side.
  void CloseRoute(unsigned peer);
  uint32_t FramesDropped(unsigned peer);

 private:
  hal::Registers& registers_;
  std::unique_ptr<hal::DmaBuffer> reservation_;  // keeps the aperture's addresses from other uses
  hal::BusAddress aperture_ = 0;
};

struct Refusals {
  struct Reason {
    std::string_view name;
    uint32_t count = 0;
  };
  struct Window {
    std::optional<unsigned> bar;    // none: the access was in no window
    std::optional<unsigned> entry;  // in the BAR's lookup table
    uint32_t writes = 0;
    uint32_t reads = 0;

    [[nodiscard]] std::string name() const;
  };

  unsigned port = 0;
  std::vector<Reason> reasons;  // both leave out zeros
  std::vector<Window> windows;

  [[nodiscard]] uint32_t Count(std::string_view reason) const;
};

// The accesses from this host that the switch has refused since reset. It needs no driver.
Refusals ReadRefusals(hal::Host& host);

}  // namespace belfry::ntb
