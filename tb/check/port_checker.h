// The rules of valid and ready on one host's ports, and the shape of its frames.
#pragma once

#include <array>
#include <cstdint>

#include "tb/core/environment.h"
#include "tb/core/pins.h"

namespace belfry::tb {

class PortChecker {
 public:
  PortChecker(Environment& environment, unsigned host) : environment_(environment), host_(host) {}

  // Call with the cycle's inputs set.
  void Check(const Pins& pins);
  // Adds an event for each channel that is now waiting for its ready.
  void NoteStuck() const;

 private:
  void CheckHeld(const Pins& pins, uint32_t stalled);
  void CheckBeat(const Beat& beat, uint32_t bit);

  Environment& environment_;
  unsigned host_;
  uint32_t stalled_outputs_ = 0;
  uint32_t stalled_inputs_ = 0;
  Outputs held_;
  std::array<uint64_t, kOutputPorts.size()> output_since_{};
  std::array<uint64_t, kInputPorts.size()> input_since_{};
};

}  // namespace belfry::tb
