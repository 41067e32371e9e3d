// A booted simulation with rdma_cm on every device.
#pragma once

#include <chrono>
#include <span>

#include "sw/abi/roce.h"
#include "sw/cli/simulation.h"
#include "sw/cm/fields.h"
#include "sw/workloads/cm_kit.h"
#include "tests/support/catch.h"

namespace belfry::cm {

struct Booted {
  explicit Booted(const cli::SimulationOptions& options = {}) : simulation(options) {
    simulation.Boot();
  }
  void Wait(hal::Duration duration) { simulation.RunFor(workloads::CyclesOf(duration)); }

  cli::Simulation simulation;
};

// Zero unless the frame is a MAD.
inline uint16_t AttributeIn(std::span<const uint8_t> frame) {
  constexpr size_t kAttributeAt = 16;
  const auto packet = roce::Parse(frame);
  return packet && packet->qpn == 1 ? roce::BigEndian(packet->payload, kAttributeAt, 2) : 0;
}

}  // namespace belfry::cm
