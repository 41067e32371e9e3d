// A second machine beside one that is replayed with every clock gate open. It keeps its gates and
// gets the same inputs, so Hardware::ResetRegisters must be the same in both, in every cycle. A
// register without a reset value may differ: it holds data that is read only after it was loaded.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "tb/core/hardware.h"
#include "tb/record/replay.h"

namespace belfry::check {

class Twin final : public tb::ReplayObserver {
 public:
  explicit Twin(const tb::Options& options) : twin_(options) {}

  void OnStart(tb::Hardware& hardware) override;
  // Throws a Failure that names the first register which differs.
  void OnCycle(uint64_t cycle, const tb::Hardware& hardware) override;

 private:
  // Registers that are neighbours in memory, and are compared at once.
  struct Run {
    std::span<const std::byte> bytes;
    const std::byte* of_twin = nullptr;
  };

  tb::Hardware twin_;
  std::vector<tb::Register> registers_;
  std::vector<tb::Register> of_twin_;
  std::vector<Run> runs_;
};

}  // namespace belfry::check
