// The streams between one NIC and the switch. They are plain wires, until a fault or a test needs
// whole frames: then the harness steps in between, at a frame boundary.
#pragma once

#include <cstdint>
#include <span>

#include "sw/base/random.h"
#include "tb/core/environment.h"
#include "tb/core/pins.h"
#include "tb/net/frames.h"

namespace belfry::tb {

class Wire {
 public:
  Wire(Environment& environment, unsigned host, HostCounters& counters);

  void Tick(Pins& pins);
  [[nodiscard]] bool idle() const {
    return to_switch_.empty() && held_.empty() && to_nic_.empty() && from_ethernet_.empty();
  }

  void InjectToNic(std::span<const uint8_t> frame) { to_nic_.Push({frame.begin(), frame.end()}); }
  void InjectFromEthernet(std::span<const uint8_t> frame) {
    from_ethernet_.Push({frame.begin(), frame.end()});
  }

 private:
  void Transmit(Pins& pins);
  void Receive(Pins& pins);
  void Disturb(Frame frame);
  void Forward(Frame frame);
  void Note(FrameFault fault, const Frame& frame);

  Environment& environment_;
  unsigned host_;
  HostCounters& counters_;
  Random random_;
  bool faulty_;

  bool tx_cut_ = false;
  bool tx_waiting_ = false;  // a beat was offered and not taken, so it must stay
  Frame arriving_;
  FrameQueue to_switch_;
  Frame held_;
  uint64_t held_until_ = 0;
  uint64_t held_for_frames_ = 0;

  bool rx_cut_ = false;
  bool rx_waiting_ = false;
  FrameQueue to_nic_;

  FrameQueue from_ethernet_;
  Frame to_ethernet_;
};

}  // namespace belfry::tb
