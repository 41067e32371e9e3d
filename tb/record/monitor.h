// Watches one NIC, and adds what it does to the record as events.
#pragma once

#include <array>
#include <cstdint>
#include <deque>

#include "tb/core/environment.h"
#include "tb/core/hardware.h"
#include "tb/core/pins.h"
#include "tb/record/payload_monitor.h"
#include "tb/record/probes.h"

namespace belfry::tb {

class Monitor {
 public:
  Monitor(const Environment& environment, unsigned host, Hardware& hardware);

  // Call with the cycle's inputs set.
  void Watch(const Pins& pins);
  // Call after an edge of this NIC's clock.
  void ReadProbes();
  // Adds an event for each channel inside the NIC that is now waiting for its ready.
  void NoteStuck() const;

 private:
  struct PartialFrame {
    std::array<uint8_t, 2 * kLineBytes> head{};
    uint64_t size = 0;
    uint64_t started = 0;
  };

  void WatchFrame(const Beat& beat, PartialFrame& frame, EventKind kind);
  void WatchWrites(const Pins& pins, uint32_t taken);

  const Environment& environment_;
  unsigned host_;
  PartialFrame sent_;
  PartialFrame received_;
  std::deque<Burst> write_addresses_;
  std::deque<Beat> last_beats_;
  bool intx_ = false;
  PayloadMonitor payload_;

  const uint8_t& fired_;
  const uint8_t* words_;
  const uint32_t& stalled_;
  uint32_t stalled_before_ = 0;
  std::array<uint64_t, 32> stalled_since_{};  // by bit of `stalled`
};

}  // namespace belfry::tb
