// Whole systems on Ethernet.
#include <cstdint>
#include <string>

#include "sw/driver/nic_regs.h"
#include "sw/workloads/stream.h"
#include "tb/net/pause_frame.h"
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

TEST_CASE("4 KiB writes fill a link of 2 us") {
  cli::Simulation simulation({.system = {.fabric = kEthernet, .link_delay = 500}});
  const Outcome outcome = RunNamed(simulation, "bandwidth", {{"size", "4096"}, {"iters", "2000"}});
  CHECK((outcome.passed() && simulation.Counter(1, "cnps_sent") == 0));
  CHECK(outcome.figure("bytes_per_cycle") >= 58);
}

TEST_CASE("a NIC that cannot keep up pauses the switch, or drops whole frames and counts them") {
  const bool pfc = GENERATE(true, false);
  cli::Simulation simulation({.system = {.fabric = kEthernet, .link_delay = 500, .pfc = pfc}});
  simulation.Boot();
  simulation.host(0).nic().Write64(nic_regs::dcqcn::control::kOffset, 0);
  Node first(simulation, 0);
  Node second(simulation, 1);
  // Small sends are made faster than they can be received.
  Stream stream(first, second,
                {.operation = Operation::kSend, .size = 64, .messages = 12000, .qps = 32});
  RunStream(simulation, stream);
  CHECK(!stream.error());
  CHECK((second.Counter("pauses_sent") != 0) == pfc);
  CHECK((second.Counter("rx_overflows") != 0) == !pfc);
  CHECK(second.Counter("rx_truncated") + second.Counter("rx_bad_icrc") == 0);
  CHECK(second.Counter("rx_ecn_marked") == 0);  // without DCQCN no switch may mark the frames
  if (pfc) CHECK(first.Counter("retransmitted_packets") == 0);
}

TEST_CASE("a damaged frame is caught by the MAC's mark, or by its ICRC") {
  cli::Simulation simulation({.system = {.corrupt = 0.05, .fabric = kEthernet}});
  CHECK(RunNamed(simulation, "bandwidth", {{"size", "256"}, {"iters", "500"}}).passed());
  simulation.RunFor(2000);
  const auto count = [&](const char* name) { return simulation.Counter(1, name); };
  CHECK((count("rx_bad_frames") > 0 && count("rx_bad_icrc") > 0));
  CHECK(count("rx_bad_frames") + count("rx_bad_icrc") + count("rx_truncated") ==
        simulation.Counter(0, "frames_corrupted"));
}

TEST_CASE("a NIC sends nothing during a pause") {
  Rig rig({.system = {.fabric = kEthernet}});
  Pair pair(rig.first, rig.second);
  tb::PauseFrame pause;
  pause.times[0] = 5000;
  rig.simulation.system().InjectFrame(0, pause.Build());
  const uint64_t start = rig.cycle();
  pair.a.qp.Post({.opcode = IBV_WR_RDMA_WRITE,
                  .sges = {pair.a.buffer.Sge(0, 64)},
                  .remote = pair.b.buffer.At(0)});
  pair.a.send_cq.Await();
  CHECK(rig.sent[0].at(0).cycle - start == 5000 + 5);
  CHECK(rig.first.Counter("rx_malformed") == 0);
}

TEST_CASE("Ethernet's options are refused on the NTB") {
  CHECK_THROWS_WITH(tb::System({.link_delay = 250}), "--link-delay needs --fabric ethernet");
  CHECK_THROWS_WITH(tb::System({.pfc = true}), "--pfc needs --fabric ethernet");
}

}  // namespace
}  // namespace belfry::test
