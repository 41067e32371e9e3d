#include "sw/cli/service.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "sw/cli/status.h"
#include "sw/workloads/workload.h"

namespace belfry::cli {
namespace {

class SimulatedMachine : public server::Machine {
 public:
  explicit SimulatedMachine(tb::System& system) : system_(system) {}

  [[nodiscard]] bool idle() const override { return system_.idle(); }
  [[nodiscard]] server::Deadlines deadlines() const override {
    return {.any = Until(system_.next_deadline()), .nic = Until(system_.nic_deadline())};
  }
  uint64_t Run(uint64_t cycles) override { return system_.Run(cycles); }
  void Skip(server::Duration duration) override {
    system_.SkipTo(system_.cycle() + workloads::CyclesOf(duration));
  }
  void Flush() override { system_.Flush(); }

 private:
  [[nodiscard]] server::Duration Until(uint64_t cycle) const {
    if (cycle == tb::kNever) return server::kNever;
    return server::Duration((cycle - std::min(cycle, system_.cycle())) * tb::kNanosecondsPerCycle);
  }

  tb::System& system_;
};

}  // namespace

Service::Service(const SimulationOptions& options, const std::string& name)
    : folder_(name),
      simulation_(options),
      machine_(std::make_unique<SimulatedMachine>(simulation_.system())) {
  if (!options.ethernet.empty()) cable_.emplace(simulation_.system(), options.ethernet);
}

bool Service::Start(bool for_guest) {
  return Guarded([&] {
    simulation_.Boot(!for_guest);
    OfferStatus(simulation_);
    if (cable_) simulation_.management().Start();
    // Only an application knows whether it is getting anywhere.
    simulation_.system().EnableWatchdog(false);
    std::vector<driver::Device*> devices;
    std::set<uint32_t> addresses;
    for (unsigned host = 0; host < hosts(); ++host) {
      devices.push_back(&simulation_.device(host));
      addresses.insert(devices.back()->address());
    }
    devices.front()->subnet().SetHosts(std::move(addresses));
    server_ = std::make_unique<server::Server>(folder_, *machine_, std::move(devices));
    guests_ = std::make_unique<GuestService>(simulation_, *server_, socket_path(), for_guest);
  });
}

bool Service::ServeUntil(std::span<const int> descriptors) {
  return Guarded([&] {
    std::vector<int> watched(descriptors.begin(), descriptors.end());
    if (cable_) watched.push_back(cable_->descriptor());
    server_->ServeUntil(watched);
    if (cable_) cable_->Receive();
  });
}

// The guests stay until the end, since reading the counters lets their NICs run on.
bool Service::Finish(bool quiet, const std::string& failure) {
  if (server_) {
    const uint64_t traffic_cycles = server_->traffic_cycles();
    server_.reset();
    if (!quiet && traffic_cycles != 0 && !simulation_.system().failure()) {
      PrintFigures(traffic_cycles);
    }
  }
  return simulation_.Finish(failure);
}

bool Service::Guarded(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const Failure& failure) {
    if (!failure.hardware_stopped()) throw;
    guests_.reset();
    server_.reset();
    return false;
  }
}

void Service::PrintFigures(uint64_t cycles) {
  const auto nanoseconds = static_cast<double>(cycles * tb::kNanosecondsPerCycle);
  fmt::print(stderr,
             "belfry: The program's own times and rates are wall-clock, and measure the "
             "simulator.\nbelfry: The hardware's, in simulated time: busy with requests for {} "
             "cycles ({:.1f} us)\n",
             cycles, nanoseconds / 1e3);
  for (unsigned host = 0; host < hosts(); ++host) {
    driver::Counters counters = simulation_.device(host).HardwareCounters();
    if (counters["tx_frames"] == 0) continue;
    const auto bits = static_cast<double>(8 * counters["tx_bytes"]);
    fmt::print(
        stderr,
        "belfry:   {} sent {} requests ({:.2f} M/s), {} frames ({} queued again) and {} frame "
        "bytes ({:.1f} Gb/s)\n",
        simulation_.device(host).name(), counters["send_wqes"],
        static_cast<double>(counters["send_wqes"]) * 1e3 / nanoseconds, counters["tx_frames"],
        counters["retransmitted_packets"], counters["tx_bytes"], bits / nanoseconds);
  }
}

}  // namespace belfry::cli
