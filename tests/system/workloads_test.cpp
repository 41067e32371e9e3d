// The built-in workloads as tests: their checks, the speed targets in cycles, and repeatability.
#include <algorithm>
#include <cerrno>
#include <cmath>
#include <deque>
#include <functional>
#include <set>
#include <string>

#include "sw/workloads/stream.h"
#include "tb/regress/registry.h"
#include "tests/system/rig.h"

namespace belfry::test {
namespace {

using driver::OdpScheme;

tb::Options Lossy(uint64_t seed) {
  return {.seed = seed, .loss = 0.02, .corrupt = 0.01, .duplicate = 0.01, .reorder = 0.01};
}

TEST_CASE("tour and errors pass, and tour is short enough to trace") {
  cli::Simulation simulation;
  CHECK(RunNamed(simulation, "tour").passed());
  CHECK(simulation.system().evaluated_cycles() < 50000);
  Passes({.system = {.memory_jitter = 100, .back_pressure = 0.2}}, "errors");
}

TEST_CASE("paging passes in both schemes") {
  Passes({.odp_scheme = GENERATE(OdpScheme::kMemory, OdpScheme::kTransport)}, "paging");
}

TEST_CASE("reads that fault at both ends recover with no time-out") {
  const std::string size = GENERATE("65536", "20000");
  const std::string qps = GENERATE("2", "4");
  CAPTURE(size, qps);
  Passes({}, "bandwidth",
         {{"op", "read"},
          {"odp", "1"},
          {"qps", qps},
          {"size", size},
          {"iters", "24"},
          {"ack-timeout", "0"}});
}

TEST_CASE("a write of 16 MiB to a cold region takes at most one fault for 16 pages") {
  CHECK(Passes({}, "paging", {{"size", "16M"}}).figure("cold_write_faults") <= 4096.0 / 16);
}

void CheckFigure(const std::string& measure, double measured) {
  const double stated = ReadmeFigure(measure);
  CAPTURE(measure, stated, measured);
  CHECK(std::abs(measured - stated) <= 0.03 * stated);
}

TEST_CASE("large messages move at the README's rate") {
  const auto [op, qps] = GENERATE(std::pair("write", "1"), std::pair("write", "256"),
                                  std::pair("send", "1"), std::pair("read", "1"));
  CAPTURE(op, qps);
  const double rate =
      Passes({}, "bandwidth", {{"op", op}, {"size", "64K"}, {"qps", qps}, {"iters", "200"}})
          .figure("bytes_per_cycle");
  CheckFigure("64 KiB writes, sends or reads", rate);
  if (qps == std::string("1")) CHECK(rate >= 61.5);
}

TEST_CASE("small writes take the README's cycles") {
  const auto cycles = [](const char* qps, const char* messages) {
    return Passes({}, "bandwidth", {{"size", "64"}, {"iters", messages}, {"qps", qps}})
        .figure("cycles_per_message");
  };
  CheckFigure("64-byte writes on one QP", cycles("1", "20000"));
  CheckFigure("64-byte writes on 1,000 QPs", cycles("1000", "100000"));
  CheckFigure(
      "64-byte writes to random places in 256 MiB",
      Passes({}, "bandwidth", {{"size", "64"}, {"iters", "20000"}, {"qps", "16"}, {"span", "256M"}})
          .figure("cycles_per_message"));
}

TEST_CASE("a small send takes six cycles at most, and a write reaches its memory in 80") {
  CHECK(Passes({}, "bandwidth", {{"op", "send"}, {"size", "64"}, {"iters", "5000"}})
            .figure("cycles_per_message") <= 6);
  CHECK(Passes({.system = {.memory_latency = 0}}, "latency", {{"op", "write"}, {"size", "64"}})
            .figure("latency_cycles") <= 80);
}

TEST_CASE("a victim keeps its share beside each kind of disturber") {
  const Outcome outcome = Passes({}, "isolation");
  CHECK(outcome.checks.size() == 2 * 7);
  // These send next to nothing, so the victim has the whole link.
  for (const std::string victim : {"small", "large"}) {
    for (const char* disturber : {"regions", "qps", "faults"}) {
      CHECK(outcome.figure(victim + "_beside_" + disturber) >= 80);
    }
  }
}

TEST_CASE("every operation streams both ways, in loopback, and with no bytes") {
  const std::string op = GENERATE("send", "write", "read", "atomic");
  CAPTURE(op);
  Passes({}, "bandwidth",
         {{"op", op}, {"size", "777"}, {"iters", "900"}, {"qps", "3"}, {"bidirectional", "1"}});
  Passes({}, "latency", {{"op", op}, {"size", "0"}, {"iters", "3"}, {"loopback", "1"}});
}

TEST_CASE("a span sends each message to a place of its own, all over its regions") {
  const std::string op = GENERATE("send", "write", "read", "atomic");
  CAPTURE(op);
  Passes({}, "bandwidth",
         {{"op", op},
          {"size", "100"},
          {"iters", "500"},
          {"qps", "3"},
          {"span", "3000"},
          {"regions", "3"}});
  if (op != "write") return;

  Rig rig;
  REQUIRE(RunNamed(rig.simulation, "bandwidth",
                   {{"size", "64"}, {"iters", "512"}, {"span", "1M"}, {"regions", "4"}})
              .passed());
  std::set<uint32_t> keys;
  std::set<uint64_t> addresses;
  std::set<uint64_t> pages;
  for (const Packet& packet : rig.sent[0]) {
    keys.insert(packet.key);
    addresses.insert(packet.address);
    pages.insert(packet.address / kPage);
  }
  CHECK(keys.size() == 4);
  CHECK(addresses.size() == 512);
  CHECK(pages.size() > 200);  // 512 random draws from 256 pages meet 221 on average

  CHECK_THROWS_WITH(RunNamed(rig.simulation, "bandwidth", {{"span", "1000"}}),
                    ContainsSubstring("no room"));
  CHECK_THROWS_WITH(RunNamed(rig.simulation, "bandwidth", {{"regions", "2"}}),
                    ContainsSubstring("needs --span"));
  CHECK_THROWS_WITH(RunNamed(rig.simulation, "bandwidth", {{"span", "1G"}, {"regions", "5000"}}),
                    ContainsSubstring("too many"));
}

TEST_CASE("streams survive a bad wire, and the counters show how") {
  const std::string op = GENERATE("send", "write", "read");
  tb::Options options = Lossy(1);
  options.go_back_n = GENERATE(false, true);
  CAPTURE(op, options.go_back_n);
  cli::Simulation simulation({.system = options});
  CHECK(RunNamed(simulation, "bandwidth",
                 {{"op", op}, {"size", "16384"}, {"iters", "40"}, {"qps", "8"}, {"mtu", "1024"}})
            .passed());
  if (options.go_back_n) {
    CHECK(simulation.Counter(0, "retransmitted_packets") > 0);
    CHECK(simulation.Counter(0, op == "read" ? "implied_naks" : "sequence_naks_received") > 0);
  }
  CHECK((simulation.Counter(op == "read" ? 1 : 0, "gap_reports_received") == 0) ==
        options.go_back_n);
  CHECK(simulation.Counter(op == "read" ? 0 : 1, "rx_bad_icrc") > 0);
}

TEST_CASE("random traffic matches its model, under loss and invalidation too") {
  const uint64_t seed = GENERATE(1, 2);
  CAPTURE(seed);
  Passes({.system = {.hosts = 3, .seed = seed, .memory_jitter = 100}}, "random");
  Passes({.system = Lossy(seed + 10)}, "random");
  const OdpScheme scheme = seed == 1 ? OdpScheme::kMemory : OdpScheme::kTransport;
  CHECK(Passes({.system = Lossy(seed + 20), .odp_scheme = scheme}, "random", {{"odp", "1"}})
            .figure("page_faults") > 0);
}

TEST_CASE("the workloads notice a wrong byte that the ICRC does not") {
  const std::string name = GENERATE("tour", "bandwidth", "latency", "paging", "random");
  CAPTURE(name);
  cli::Simulation simulation;
  simulation.system().hooks().filter_frame = [](unsigned, Data& frame) {
    if (frame.size() > 130) frame[frame.size() - 9] ^= 1;
    Seal(frame);
    return true;
  };
  const Outcome outcome = name == "latency" ? RunNamed(simulation, name, {{"size", "100"}})
                                            : RunNamed(simulation, name);
  CHECK(!outcome.passed());
}

TEST_CASE("a dead wire ends in RETRY_EXC_ERR after retry_cnt + 1 attempts, and says so") {
  Rig rig({.system = {.loss = 1}});
  const Outcome outcome = RunNamed(rig.simulation, "bandwidth",
                                   {{"size", "64"}, {"iters", "20"}, {"retry-count", "5"}});
  REQUIRE(!outcome.passed());
  CHECK_THAT(outcome.checks.at(0).detail, ContainsSubstring("RETRY_EXC_ERR"));
  CHECK_THAT(outcome.checks.at(0).detail, ContainsSubstring("6 attempts"));
  CHECK_THAT(outcome.checks.at(0).detail, ContainsSubstring("19 later requests were flushed"));
  const auto early = static_cast<int64_t>(rig.first.Counter("early_resends"));
  CHECK(std::ranges::count(rig.sent[0], Path{}.send_psn, &Packet::psn) == 6 + early);
}

// Every frame with its cycle, then the cycle of the end.
std::vector<std::pair<uint64_t, Data>> Capture(const SimulationOptions& options) {
  cli::Simulation simulation(options);
  std::vector<std::pair<uint64_t, Data>> frames;
  simulation.system().hooks().on_frame = [&](unsigned, std::span<const uint8_t> frame) {
    frames.emplace_back(simulation.cycle(), Data(frame.begin(), frame.end()));
  };
  CHECK(RunNamed(simulation, "bandwidth",
                 {{"op", "send"},
                  {"size", "700"},
                  {"iters", "60"},
                  {"qps", "20"},
                  {"ack-timeout", "2"},
                  {"odp", "1"}})
            .passed());
  CHECK((simulation.Counter(0, "ack_timeouts") > 0 && simulation.Counter(1, "rnr_naks_sent") > 0));
  frames.emplace_back(simulation.cycle(), Data());
  return frames;
}

TEST_CASE(
    "a seed gives the same frames in the same cycles, skipped or not, from any power-on state") {
  SimulationOptions options = {.system = {.seed = 3, .memory_jitter = 20, .loss = 0.1}};
  const auto reference = Capture(options);
  options.system.random_state = true;
  CHECK((Capture(options) == reference));
  options.system.skip_idle = false;
  CHECK((Capture(options) == reference));
}

// The cycles that 15 QPs take for their writes, once `disturb` has set a sixteenth going.
uint64_t CyclesBeside(const std::function<void(Rig&, Pair&)>& disturb) {
  Rig rig;
  Pair pair(rig.first, rig.second, {}, {}, 1 << 20, kOnDemandAccess);
  Stream stream(rig.first, rig.second, {.size = 16384, .messages = 150, .qps = 15});
  disturb(rig, pair);
  rig.Settle();
  RunStream(rig.simulation, stream);
  REQUIRE((!stream.error() && !pair.a.send_cq.Poll()));
  return stream.cycles();
}

TEST_CASE("a QP stuck in RNR retries or on a fault costs 15 others under 5%") {
  const uint64_t alone = CyclesBeside([](Rig&, Pair&) {});
  for (const ibv_wr_opcode opcode : {IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ}) {
    CAPTURE(opcode);
    const uint64_t disturbed = CyclesBeside([&](Rig& rig, Pair& pair) {
      // The send finds no receive, the write faults at the responder and the read at the requester.
      Qp& held = opcode == IBV_WR_RDMA_READ ? pair.a.qp : pair.b.qp;
      rig.simulation.device(held.node().host()).HoldFaults(held.number(), true);
      for (int i = 0; i < 8; ++i) {
        pair.a.qp.Post({0, opcode, {pair.a.buffer.Sge(0, 65536)}, pair.b.buffer.At(0)});
      }
      rig.simulation.RunFor(20000);
    });
    CAPTURE(alone, disturbed);
    CHECK(alone * 100 > disturbed * 95);
  }
}

TEST_CASE("1000 QPs carry traffic at once, and the device works on past its limit") {
  Rig rig({.system = {.memory_latency = 20}});
  Stream stream(rig.first, rig.second,
                {.operation = Operation::kSend, .size = 100, .messages = 4000, .qps = 1000});
  Cq cq(rig.first);
  ibv_qp_init_attr shape = {
      .send_cq = cq.get(), .recv_cq = cq.get(), .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};
  std::deque<Owned<ibv_qp>> rest;
  while (ibv_qp* const qp = ibv_create_qp(rig.first.pd(), &shape))
    rest.emplace_back(qp, ibv_destroy_qp);
  CHECK(errno == ENOMEM);
  CHECK(static_cast<int>(1000 + rest.size()) == rig.first.limits().max_qp);
  RunStream(rig.simulation, stream);
  CHECK((!stream.error() && stream.checked_messages() == 4000));
}

TEST_CASE("a wrong option or workload is a usage error that names it") {
  Settings settings(FindWorkload("bandwidth").options);
  CHECK(settings.Set("size", "64KiB").Number("size") == 65536);
  CHECK(settings.Set("size", "0x80000000").Number("size") == 1U << 31);
  for (const char* value : {"", "-1", "3G", "1.5", "12 ", "99999999999999999999", "16777216TiB"}) {
    CHECK_THROWS_WITH(settings.Set("size", value), ContainsSubstring("--size must be a number"));
  }
  for (const char* value : {"", "wri", "send|write"}) {
    CHECK_THROWS_WITH(settings.Set("op", value), ContainsSubstring("send|write|read|atomic"));
  }
  CHECK_THROWS_AS(settings.Set("colour", "1"), InputError);
  CHECK_THROWS_WITH(FindWorkload("bandwith"), ContainsSubstring("bandwidth"));
}

}  // namespace
}  // namespace belfry::test
