// The switch's workloads on the whole system, and what the report says of the links.
#include <chrono>
#include <fstream>
#include <nlohmann/json.hpp>

#include "sw/cli/simulation.h"
#include "sw/workloads/kit.h"
#include "sw/workloads/workload.h"
#include "tb/regress/registry.h"
#include "tests/support/program.h"

namespace belfry {
namespace {

using namespace std::chrono_literals;
using cli::LinkFault;
using workloads::CyclesOf;
using Arguments = std::initializer_list<std::pair<const char*, const char*>>;

cli::SimulationOptions WithHosts(unsigned hosts) {
  cli::SimulationOptions options;
  options.system.hosts = hosts;
  options.system.random_state = true;
  return options;
}

workloads::Outcome Run(cli::Simulation& simulation, const char* name, Arguments arguments = {}) {
  const workloads::Workload& workload = workloads::FindWorkload(name);
  workloads::Settings settings(workload.options);
  for (const auto& [option, value] : arguments) settings.Set(option, value);
  if (workload.boot == workloads::Boot::kLinked && !simulation.booted()) simulation.Boot();
  workloads::Outcome outcome;
  workloads::RunWorkload(workload, simulation, settings, outcome);
  for (const workloads::Check& check : outcome.checks) {
    INFO(name << ": " << check.name << ": " << check.detail);
    CHECK(check.passed);
  }
  REQUIRE(outcome.passed());
  return outcome;
}

TEST_CASE("the switch's workloads pass with two hosts and with six") {
  const char* name = GENERATE(as<const char*>{}, "ntb-selftest", "ntb-pingpong", "ntb-perf",
                              "link-flap", "all-to-all");
  const unsigned hosts = GENERATE(2U, 6U);
  CAPTURE(hosts);
  cli::Simulation simulation(WithHosts(hosts));
  Run(simulation, name);
}

TEST_CASE("the selftest passes on INTx, with a host that stalls and is late") {
  cli::SimulationOptions options = WithHosts(3);
  options.system.back_pressure = 0.3;
  options.system.memory_jitter = 200;
  cli::Simulation simulation(options);
  Run(simulation, "ntb-selftest", {{"interrupt", "intx"}});
}

TEST_CASE("in an incast the senders share the port equally, and fill it") {
  const unsigned hosts = GENERATE(2U, 6U);
  cli::Simulation simulation(WithHosts(hosts));
  const workloads::Outcome outcome = Run(simulation, "incast");
  const double total = outcome.figure("bytes_per_cycle");
  CHECK(total > 55);
  for (unsigned host = 1; host < hosts; ++host) {
    const double share = outcome.figure("host" + std::to_string(host) + "_bytes_per_cycle");
    CHECK(std::abs(share * (hosts - 1) / total - 1) < 0.1);
    CHECK(simulation.Counter(host, "retransmitted_packets") == 0);
  }
}

TEST_CASE("the report names the port, the window and the count of refused writes") {
  cli::SimulationOptions options = WithHosts(2);
  const Scratch folder;
  options.system.out = folder.path;
  cli::Simulation simulation(options);
  Run(simulation, "ntb-inactive-window", {{"seconds", "5"}});
  CHECK(simulation.Finish());
  const auto host = nlohmann::json::parse(std::ifstream(folder / "report.json"))["hosts"][1];

  const auto& link = host["links"][0];
  const unsigned pings = link["pings_sent"];
  CHECK(link["state"] == "start");
  CHECK(link["pings_heard"] == 0);
  CHECK(pings >= 50);
  CHECK(host["refused"]["by_reason"] == nlohmann::json{{"inactive_window", pings}});
  REQUIRE(host["refused"]["by_window"].size() == 1);
  CHECK(host["refused"]["by_window"][0] ==
        nlohmann::json{{"port", 2}, {"window", "BAR 2 entry 0"}, {"writes", pings}, {"reads", 0}});
}

TEST_CASE("a hundred flaps lose no message and leak no object") {
  cli::Simulation simulation(WithHosts(2));
  Run(simulation, "link-flap", {{"flaps", "1"}, {"outage-ms", "0"}});
  const auto objects = simulation.device(1).ObjectCounts();

  Run(simulation, "link-flap", {{"flaps", "100"}, {"outage-ms", "0"}});
  for (const unsigned host : {0U, 1U}) {
    CHECK(simulation.device(host).ObjectCounts() == objects);
    const ntb::PeerStatus peer = simulation.link(host).Peers()[0];
    CHECK(peer.times_up == 102);
    CHECK(peer.frames_dropped > 0);
    CHECK(ntb::ReadRefusals(simulation.host(host)).Count("inactive_window") == 0);
  }
}

TEST_CASE("link faults come at their times, and the verbs port follows") {
  cli::SimulationOptions options = WithHosts(2);
  options.link_faults = {ParseLinkFault(LinkFault::Kind::kLinkDown, "1@1s+0.5s"),
                         ParseLinkFault(LinkFault::Kind::kLinkDown, "1@1200ms+800000us"),
                         ParseLinkFault(LinkFault::Kind::kSilence, "1@3s+4s"),
                         ParseLinkFault(LinkFault::Kind::kLinkDown, "0@8s")};
  cli::Simulation simulation(options);
  simulation.Boot();
  const uint64_t start = simulation.cycle();
  workloads::Node node(simulation, 0);
  const auto next = [&](ibv_event_type type, hal::Duration earliest, hal::Duration slack) {
    CHECK(node.AwaitEvent().event_type == type);
    CHECK(simulation.cycle() - start >= CyclesOf(earliest));
    CHECK(simulation.cycle() - start <= CyclesOf(earliest + slack));
  };
  next(IBV_EVENT_PORT_ERR, 1s, 1ms);
  next(IBV_EVENT_PORT_ACTIVE, 2s, 1ms);
  next(IBV_EVENT_PORT_ERR, 3s + 2300ms, 340ms);
  next(IBV_EVENT_PORT_ACTIVE, 7s, 1ms);
  next(IBV_EVENT_PORT_ERR, 8s, 1ms);
  simulation.RunFor(CyclesOf(30s));
  CHECK_FALSE(node.PollEvent());
}

TEST_CASE("a badly written link fault is refused") {
  const char* text = GENERATE(as<const char*>{}, "", "1", "1@", "@1s", "1@5", "1@-1s", "1@1s+",
                              "1@1h", "x@1s", "-1@1s", "1@nans", "1@infs", "1@1s+2s+3s", "1@1s ");
  CAPTURE(text);
  CHECK_THROWS_WITH(ParseLinkFault(LinkFault::Kind::kSilence, text),
                    ContainsSubstring("--silence takes HOST@START"));
}

TEST_CASE("a link fault must name a host that exists") {
  cli::SimulationOptions options = WithHosts(2);
  options.link_faults = {ParseLinkFault(LinkFault::Kind::kLinkDown, "2@0")};
  CHECK_THROWS_AS(cli::Simulation(options), InputError);
}

}  // namespace
}  // namespace belfry
