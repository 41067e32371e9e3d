// The streams between one NIC and its switch. To the NTB they are plain wires, until a fault or a
// test needs whole frames: then the harness steps in between, at a frame boundary. On Ethernet it
// always does.
#pragma once

#include <cstdint>
#include <map>
#include <span>

#include "sw/base/random.h"
#include "tb/core/environment.h"
#include "tb/core/pins.h"
#include "tb/net/ethernet_switch.h"
#include "tb/net/frames.h"

namespace belfry::tb {

class Wire {
 public:
  Wire(Environment& environment, unsigned host, HostCounters& counters);

  // In place of the NTB. Call it before the first cycle.
  void PlugInto(EthernetSwitch& ethernet) { ethernet_ = &ethernet; }

  void Tick(Pins& pins);
  [[nodiscard]] bool idle() const {
    return to_switch_.empty() && held_.bytes.empty() && to_nic_.empty() && from_ethernet_.empty();
  }
  // When a delayed frame goes on, or kNever. It leaves the wire idle meanwhile.
  [[nodiscard]] uint64_t due() const { return delayed_.empty() ? kNever : delayed_.begin()->first; }

  void InjectToNic(std::span<const uint8_t> frame);
  void InjectFromEthernet(std::span<const uint8_t> frame);

 private:
  void Transmit(Pins& pins);
  void Receive(Pins& pins);
  void ApplyHooks(Frame frame);
  void Disturb(WireFrame disturbed);
  void Forward(WireFrame frame);
  void Emit(WireFrame frame);
  void Note(FrameFault fault, const Frame& frame);

  Environment& environment_;
  unsigned host_;
  HostCounters& counters_;
  Random random_;
  bool faulty_;
  EthernetSwitch* ethernet_ = nullptr;
  bool link_down_ = false;

  bool tx_cut_ = false;
  bool tx_waiting_ = false;  // a beat was offered and not taken, so it must stay
  Frame arriving_;
  FrameQueue to_switch_;
  std::multimap<uint64_t, Frame> delayed_;
  WireFrame held_;
  uint64_t held_until_ = 0;
  uint64_t held_for_frames_ = 0;

  bool rx_cut_ = false;
  bool rx_waiting_ = false;
  FrameQueue to_nic_;

  FrameQueue from_ethernet_;
  Frame to_ethernet_;
};

}  // namespace belfry::tb
