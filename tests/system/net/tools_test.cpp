// What the tools make of CNPs and PFC frames.
#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>

#include "tb/net/pause_frame.h"
#include "tests/system/analyze/recording.h"

namespace belfry {
namespace {

TEST_CASE("a congested run is logged, profiled, replayed, and decoded by tshark") {
  const Scratch scratch;
  Expect(0, {"sim", "incast", "--hosts", "4", "--iters", "24", "--fabric", "ethernet", "--pfc",
             "--switch-buffer", "128K", "--pcap", "--check-gates", "--out", scratch.path});
  const auto report = nlohmann::json::parse(ContentsOf(scratch / "report.json"));
  const auto total = [&](const char* counter) {
    uint64_t sum = 0;
    for (const auto& host : report["hosts"])
      sum += host["hardware_counters"][counter].get<uint64_t>();
    return sum;
  };
  REQUIRE((total("cnps_sent") > 0 && total("pauses_received") > 0));

  const std::string log = Expect(0, {"log", scratch.path});
  CHECK(LinesWith(log, "CNP sent") == total("cnps_sent"));
  CHECK(LinesWith(log, "pause for 65535 cycles") ==
        total("pauses_received") + total("pauses_sent"));
  CHECK(LinesWith(log, ", congested") > 0);
  CHECK(LinesWith(log, "not RoCEv2") == 0);
  const std::string profile = Expect(0, {"profile", scratch.path});
  CHECK_THAT(profile, ContainsSubstring("rate limiter") && ContainsSubstring("PFC pause"));
  CHECK_THAT(Expect(0, {"replay", scratch.path}), !ContainsSubstring("differ"));

  const auto frames = [&](const std::string& filter) {
    return LinesWith(Program({"tshark", "-n", "-r", scratch / "wire.pcap", "-Y", filter, "-T",
                              "fields", "-e", "eth.src"})
                         .Expect(0),
                     "02:00:");
  };
  CHECK(frames("infiniband.bth.opcode == 129 && ip.dsfield.dscp == 48") == total("cnps_sent"));
  CHECK(frames("_ws.malformed || _ws.expert.severity >= warning") == 0);
}

TEST_CASE("tshark decodes the PFC frames that a NIC sends") {
  const Scratch scratch;
  Expect(0, {"sim", "bandwidth", "--op", "send", "--size", "64", "--iters", "12000", "--qps", "32",
             "--fabric", "ethernet", "--pfc", "--pcap", "--no-record", "--out", scratch.path});
  const auto report = nlohmann::json::parse(ContentsOf(scratch / "report.json"));
  const auto pauses = report["hosts"][1]["hardware_counters"]["pauses_sent"].get<uint64_t>();
  const std::string times = Program({"tshark", "-n", "-r", scratch / "wire.pcap", "-Y",
                                     "macc.cbfc.enbv.c0 == 1 && !_ws.expert", "-T", "fields", "-e",
                                     "macc.cbfc.pause_time.c0"})
                                .Expect(0);
  CHECK((pauses > 0 && LinesWith(times, "65535") == pauses));
}

TEST_CASE("explain names the pause that a request waits for") {
  Recording run({.fabric = tb::Fabric::kEthernet});
  tb::PauseFrame pause;
  pause.times[0] = 50000;
  run.simulation.system().InjectFrame(0, pause.Build());
  run.Write(64);
  run.simulation.RunFor(3000);
  CHECK_THAT(run.Explanation(), ContainsSubstring("pauses host 0 until cycle"));
}

}  // namespace
}  // namespace belfry
