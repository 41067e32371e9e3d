// The harness's Ethernet switch, alone. The times follow from one beat a cycle on each link.
#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "sw/abi/roce.h"
#include "tb/net/ethernet_switch.h"
#include "tb/net/pause_frame.h"
#include "tests/support/catch.h"

namespace belfry::tb {
namespace {

constexpr uint32_t kFirstIp = 0x7f580001;
constexpr uint64_t kFrameBytes = 4154;  // a Middle packet of 4 KiB
constexpr uint64_t kFrameBeats = 65;

Frame FrameOf(unsigned from, unsigned to, uint32_t psn, uint8_t traffic_class = 0) {
  return roce::BuildFrame({.opcode = roce::kWriteMiddle,
                           .psn = psn,
                           .payload = std::vector<uint8_t>(4096),
                           .source_ip = kFirstIp + from,
                           .destination_ip = kFirstIp + to,
                           .traffic_class = traffic_class});
}

struct Arrival {
  uint64_t cycle = 0;
  Frame frame;
};

struct Network {
  explicit Network(Options options) : environment{.options = OnEthernet(std::move(options))} {
    for (unsigned host = 0; host < arrivals.size(); ++host) {
      fabric.AddStation(roce::DestinationMac(FrameOf(0, host, 0)), host);
    }
  }
  static Options OnEthernet(Options options) {
    options.hosts = 3;
    options.fabric = Fabric::kEthernet;
    return options;
  }

  void Run(uint64_t cycles) {
    for (; cycles != 0; --cycles) {
      ++environment.cycle;
      fabric.Tick();
      for (unsigned host = 0; host < arrivals.size(); ++host) {
        auto frame = fabric.Receive(host);
        if (!frame) continue;
        if (const auto pause = PauseFrame::Parse(frame->bytes)) {
          paused_until[host] = environment.cycle + pause->times[0].value_or(0);
        }
        arrivals[host].push_back({environment.cycle, std::move(frame->bytes)});
      }
    }
  }

  // Hosts 1 and 2 send to host 0 at line rate, but for the pauses that they are asked for.
  void Incast(uint32_t frames, uint8_t traffic_class = 0) {
    std::vector<uint32_t> sent(3);
    while (sent[1] < frames || sent[2] < frames) {
      for (const unsigned host : {1U, 2U}) {
        if (sent[host] == frames || environment.cycle < paused_until[host]) continue;
        fabric.Send(host, {FrameOf(host, 0, sent[host]++, traffic_class)});
      }
      Run(kFrameBeats);
    }
    while (fabric.due() != kNever) Run(1);
  }

  uint64_t Counter(unsigned host, const char* name) const { return fabric.Counters(host).at(name); }

  Environment environment;
  EthernetSwitch fabric{environment};
  std::vector<std::vector<Arrival>> arrivals{3};
  std::vector<uint64_t> paused_until = {0, 0, 0};
};

TEST_CASE("a PFC frame has the published layout") {
  PauseFrame pause{.source_mac = 0x0200'7f58'0001};
  pause.times[3] = 0x1234;
  Frame expected = {0x01, 0x80, 0xc2, 0, 0, 1, 2, 0, 0x7f, 0x58, 0, 1,    0x88,
                    0x08, 1,    1,    0, 8, 0, 0, 0, 0,    0,    0, 0x12, 0x34};
  expected.resize(60);
  CHECK(pause.Build() == expected);
  CHECK(PauseFrame::Parse(expected).value_or(PauseFrame{}).times == pause.times);
  CHECK(!PauseFrame::Parse(FrameOf(0, 1, 0)));
}

TEST_CASE("a frame takes the link's delay, and a port sends one beat a cycle") {
  Network network({.link_delay = 501});
  network.Incast(10);
  REQUIRE(network.arrivals[0].size() == 20);
  for (size_t i = 0; i < 20; ++i) CHECK(network.arrivals[0][i].cycle == 501 + (i * kFrameBeats));
  CHECK(network.arrivals[1].empty());
}

TEST_CASE("a full queue drops what arrives, and counts it") {
  Network network({.switch_buffer = 10 * kFrameBytes});
  network.Incast(100);
  // One frame leaves in each of the 100 rounds, and nine are then left.
  CHECK(network.arrivals[0].size() == 109);
  CHECK(network.Counter(0, "switch_drops") == 91);
  CHECK(network.Counter(0, "switch_queue_peak") == 10 * kFrameBytes);
  CHECK(network.Counter(0, "switch_marks") == 0);
}

TEST_CASE("a long queue marks the frames that are ECN-capable, and leaves them sound") {
  const bool ecn = GENERATE(true, false);
  Network network({.ecn = ecn});
  network.Incast(100, GENERATE(0x01, 0x6a));
  uint64_t marked = 0;
  for (const Arrival& arrival : network.arrivals[0]) {
    CHECK(roce::FindDefect(arrival.frame) == nullptr);
    marked += (arrival.frame[roce::kIpAt + 1] & 3) == 3 ? 1 : 0;
  }
  CHECK(marked == network.Counter(0, "switch_marks"));
  // The queue grows to 100 frames, and is above 64 KiB while 169 leave, and above 48 KiB for 177.
  CHECK((ecn ? marked >= 169 && marked <= 177 : marked == 0));
}

TEST_CASE("with PFC nothing is dropped, whatever the buffer and the delay") {
  const uint64_t buffer = GENERATE(8 << 10, 512 << 10);
  const uint64_t delay = GENERATE(0, 500, 5000);
  Network network({.link_delay = delay, .switch_buffer = buffer, .pfc = true});
  network.Incast(400);
  CHECK(network.arrivals[0].size() == 800);
  CHECK(network.Counter(1, "switch_pauses") > 0);
  CHECK(network.paused_until[1] <= network.environment.cycle);
}

TEST_CASE("the switch obeys a pause, and never forwards one") {
  Network network({.link_delay = 100, .pfc = true});
  PauseFrame pause;
  pause.times[0] = 1000;
  network.fabric.Send(0, {pause.Build()});
  network.Run(1);
  network.fabric.Send(1, {FrameOf(1, 0, 0)});
  network.Run(2000);
  REQUIRE(network.arrivals[0].size() == 1);
  CHECK(network.arrivals[0][0].cycle == 50 + 1000 + 50);
  CHECK((network.arrivals[1].empty() && network.arrivals[2].empty()));
}

TEST_CASE("an unknown address is flooded until it is learned") {
  Network network({});
  network.fabric.Send(0, {FrameOf(0, 9, 0)});
  network.fabric.Send(2, {FrameOf(2, 2, 0)});
  network.Run(1000);
  CHECK((network.arrivals[0].empty() && network.arrivals[1].size() == 1));
  CHECK(network.arrivals[2].size() == 2);
  network.fabric.Send(2, {FrameOf(9, 0, 0)});
  network.Run(1000);
  network.fabric.Send(0, {FrameOf(0, 9, 1)});
  network.Run(1000);
  CHECK((network.arrivals[1].size() == 1 && network.arrivals[2].size() == 3));
}

}  // namespace
}  // namespace belfry::tb
