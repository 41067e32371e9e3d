// A booted simulation behind sockets, for verbs programs and for guests.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "sw/cli/ethernet.h"
#include "sw/cli/guest_service.h"
#include "sw/cli/simulation.h"
#include "sw/server/server.h"

namespace belfry::cli {

class Service {
 public:
  // An empty name is one that nobody else will look for.
  Service(const SimulationOptions& options, const std::string& name);

  [[nodiscard]] std::string socket_path() const { return folder_.socket_path(); }
  [[nodiscard]] unsigned hosts() const { return simulation_.hosts(); }
  Simulation& simulation() { return simulation_; }

  // These two return false once a hardware check has failed, and have then dropped the clients.
  // `for_guest`: the link faults count from the start of a guest's command.
  bool Start(bool for_guest = false);
  bool ServeUntil(std::span<const int> descriptors);

  // Returns whether the run passed. `failure` is as Simulation::Finish takes it.
  bool Finish(bool quiet, const std::string& failure = {});

 private:
  bool Guarded(const std::function<void()>& work);
  void PrintFigures(uint64_t cycles);

  server::Folder folder_;
  Simulation simulation_;
  std::unique_ptr<server::Machine> machine_;
  std::optional<EthernetCable> cable_;
  std::unique_ptr<server::Server> server_;
  std::unique_ptr<GuestService> guests_;
};

}  // namespace belfry::cli
