// A booted simulation, and a context that speaks to the driver with no provider in between.
#pragma once

#include <memory>
#include <optional>

#include "sw/cli/simulation.h"
#include "sw/driver/local_connection.h"
#include "sw/workloads/kit.h"
#include "tests/support/catch.h"

namespace belfry::driver {

struct Bench {
  explicit Bench(const cli::SimulationOptions& options = {}) : simulation(options) {
    simulation.Boot();
  }

  std::unique_ptr<uapi::Connection> Connect(Privilege privilege = Privilege::kApplication) {
    return ConnectLocally(
        simulation.device(0), [this] { simulation.Step(tb::kNever); }, privilege);
  }
  uint64_t Objects(const std::string& kind, unsigned host = 0) {
    return simulation.device(host).ObjectCounts().at(kind);
  }
  uint64_t Count(const std::string& name, unsigned host = 0) {
    return simulation.device(host).DriverCounters().at(name);
  }

  cli::Simulation simulation;
};

template <typename Request>
typename Request::Reply Must(uapi::Connection& connection, const Request& request) {
  typename Request::Reply reply{};
  REQUIRE(connection.Call(request, reply) == 0);
  return reply;
}

}  // namespace belfry::driver
