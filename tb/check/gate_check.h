// --check-gates: the simulator stops the clocks of idle blocks, and an FPGA does not. This replays
// a run with every clock running, and requires the same outputs and registers in every cycle. With
// --random-state, the registers must also be the same from another power-on state.
#pragma once

#include <optional>

#include "sw/base/failure.h"
#include "tb/options.h"
#include "tb/record/temporary_folder.h"

namespace belfry::check {

class GateCheck {
 public:
  // A run that has no folder is recorded in a temporary one.
  explicit GateCheck(const tb::Options& options);

  // What the system must be built with.
  [[nodiscard]] const tb::Options& options() const { return options_; }
  // Once the record is closed.
  [[nodiscard]] std::optional<Failure> Run() const;

 private:
  tb::Options options_;
  std::optional<tb::TemporaryFolder> temporary_;
};

}  // namespace belfry::check
