// The rules of valid and ready on one host's ports, and the shape of its frames.
#pragma once

#include <array>
#include <cstdint>

#include "tb/core/environment.h"
#include "tb/core/pins.h"

namespace belfry::check {

class PortChecker {
 public:
  PortChecker(tb::Environment& environment, unsigned host)
      : environment_(environment), host_(host) {}

  // Call with the cycle's inputs set.
  void Check(const tb::Pins& pins);
  // Adds an event for each channel that is now waiting for its ready.
  void NoteStuck() const;

 private:
  void CheckHeld(const tb::Pins& pins, uint32_t stalled);
  void CheckBeat(const tb::Beat& beat, uint32_t bit);

  tb::Environment& environment_;
  unsigned host_;
  uint32_t stalled_outputs_ = 0;
  uint32_t stalled_inputs_ = 0;
  tb::Outputs held_;
  std::array<uint64_t, tb::kOutputPorts.size()> output_since_{};
  std::array<uint64_t, tb::kInputPorts.size()> input_since_{};
};

}  // namespace belfry::check
