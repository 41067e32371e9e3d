// A port on which two runs differ in one cycle.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "tb/core/pins.h"

namespace belfry::tb {

// Follows one host's pins, to know where a beat lies in its frame or burst.
class BeatTracker {
 public:
  struct Frame {
    uint64_t bytes = 0;         // that have gone before the present beat
    std::vector<uint8_t> head;  // the first of those, enough for any headers
  };

  // Call at the end of each cycle.
  void Advance(const Pins& pins);

  // `bit` is out::kTx or out::kRx.
  [[nodiscard]] const Frame& frame(uint32_t bit) const { return bit == out::kTx ? tx_ : rx_; }
  // The write beat on offer, as a burst with that beat's address, if the NIC has given one.
  [[nodiscard]] std::optional<Burst> WriteBeat(const Pins& pins) const;

 private:
  Frame tx_;
  Frame rx_;
  std::deque<Burst> bursts_;   // whose address is taken, and not yet all their data
  uint64_t bursts_ahead_ = 0;  // whose data is taken, and not yet their address
  uint64_t beats_ = 0;
};

struct PortDifference {
  struct Side {
    Pins pins;
    bool has_values = true;  // a record of format 1 has none of its outputs'
  };

  uint64_t cycle = 0;
  unsigned host = 0;
  Port port;  // of kInputPorts or kOutputPorts, or a flag with no payload
  bool input = false;
  Side first;   // the record, in a replay
  Side second;  // the present RTL
  BeatTracker beats;

  [[nodiscard]] bool IsSet(const Side& side) const {
    return ((input ? side.pins.in.bits : side.pins.out.bits) & port.bit) != 0;
  }
};

}  // namespace belfry::tb
