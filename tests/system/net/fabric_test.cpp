// Whole systems on Ethernet.
#include <cstdint>
#include <string>

#include "sw/workloads/stream.h"
#include "tests/system/rig.h"

namespace belfry::test {
namespace {

constexpr tb::Fabric kEthernet = tb::Fabric::kEthernet;

TEST_CASE("the directed workloads pass on Ethernet") {
  const std::string workload = GENERATE("tour", "errors");
  Passes({.system = {.fabric = kEthernet, .pfc = GENERATE(false, true)}}, workload);
}

struct RoundTrip {
  uint64_t cycles = 0;
  uint64_t evaluated = 0;
};

RoundTrip TimeAWrite(const tb::Options& options) {
  cli::Simulation simulation({.system = options});
  simulation.Boot();
  Node first(simulation, 0);
  Node second(simulation, 1);
  Stream stream(first, second, {.size = 64, .messages = 1});
  const uint64_t before = simulation.system().evaluated_cycles();
  RunStream(simulation, stream);
  return {stream.cycles(), simulation.system().evaluated_cycles() - before};
}

TEST_CASE("the link's delay counts once each way, and is skipped") {
  const RoundTrip near = TimeAWrite({.fabric = kEthernet, .link_delay = 500});
  const RoundTrip far = TimeAWrite({.fabric = kEthernet, .link_delay = 2500});
  CHECK(far.cycles == near.cycles + 4000);
  CHECK(far.evaluated == near.evaluated);
  CHECK(TimeAWrite({.skip_idle = false, .fabric = kEthernet, .link_delay = 500}).cycles ==
        near.cycles);
}

TEST_CASE("Ethernet's options are refused on the NTB") {
  CHECK_THROWS_WITH(tb::System({.link_delay = 250}), "--link-delay needs --fabric ethernet");
  CHECK_THROWS_WITH(tb::System({.pfc = true}), "--pfc needs --fabric ethernet");
}

}  // namespace
}  // namespace belfry::test
