// The frame bridge: latency, routing and long frames.
#include <map>

#include "rtl/ntb/dv/fixtures.h"

namespace belfry::bench {
namespace {

TEST_CASE_METHOD(Bridged, "a frame cuts through in ten cycles, and one more from a new sender") {
  const unsigned to = GENERATE(0U, 3U);
  for (const unsigned cycles : {11U, 10U}) {
    const Bytes frame = Send(0, to, kFullFrame);
    Settle();
    REQUIRE(Contents(hosts[to].nic_rx) == std::vector<Bytes>{frame});
    CHECK(hosts[to].nic_rx.frames[0].first_cycle - hosts[0].nic_tx.first_cycle == cycles);
    hosts[to].nic_rx.frames.clear();
  }
}

TEST_CASE_METHOD(Bridged, "random frames and host writes arrive whole and in order") {
  const bool flood = GENERATE(false, true);
  std::array<std::map<unsigned, std::vector<Bytes>>, kHosts> expected;  // by receiver, then sender
  std::array<std::vector<Bytes>, kHosts> leaving;
  std::array<Bytes, kHosts> written;
  SetRoute(2, 3, false);
  for (unsigned host = 0; host < kHosts; ++host) {
    BridgeW(host, bridge::control::kOffset,
            bridge::control::kRequester(hosts[host].id) | bridge::control::kFlood(flood));
    SetLut(host, 20, 0x1000, (host + 1) % kHosts);
  }
  uint32_t dropped = 0;
  for (unsigned from = 0; from < kHosts; ++from) {
    hosts[from].stall = hosts[from].nic_rx.stall = hosts[from].eth_tx.stall = 0.1 * from;
    for (int i = 0; i < 60; ++i) {
      const unsigned to = std::array<unsigned, 8>{0, 1, 2, 3, 4, 5, kGroup, kStranger}[Below(8)];
      const Bytes frame = Send(from, to, 14 + Below(Chance(0.2) ? 4200 : 200));
      for (unsigned host = 0; host < kHosts; ++host) {
        if ((to == host || to == kGroup) && (from != 2 || host != 3)) {
          expected[host][from].push_back(frame);
        }
      }
      if (to == kStranger || (to == kGroup && flood)) leaving[from].push_back(frame);
      if (from == 2 && to == 3) ++dropped;

      Bytes incoming = RandomBytes(14 + Below(300));
      incoming[6] = kStranger;
      hosts[from].eth_rx.waiting.push_back(incoming);
      expected[from][kStranger].push_back(incoming);
      const Bytes data = RandomBytes(1 + Below(64));
      Post(from, Kind::kMemoryWrite, kBar2 + 20 * kSlot + written[from].size(), data);
      written[from].insert(written[from].end(), data.begin(), data.end());
    }
  }
  Settle();

  for (unsigned host = 0; host < kHosts; ++host) {
    CAPTURE(host);
    std::map<unsigned, std::vector<Bytes>> received;
    for (const Bytes& frame : Contents(hosts[host].nic_rx)) received[frame[6]].push_back(frame);
    CHECK((received == expected[host]));
    CHECK((Contents(hosts[host].eth_tx) == leaving[host]));
    CHECK((hosts[(host + 1) % kHosts].memory.Read(0x1000, written[host].size()) == written[host]));
    CHECK(BridgeR(host, bridge::last_refusal::kOffset) == 0);
  }
  CHECK(BridgeR(2, OfRoute(bridge::route::dropped::kOffset, RouteOf(2, 3))) == dropped);
}

TEST_CASE_METHOD(Bridged, "a frame of more than 8 KiB is cut short, and the next is whole") {
  Bytes giant = Send(0, GENERATE(1U, unsigned{kGroup}), 20000);
  const Bytes next = Send(0, 1, 100);
  Settle();
  giant.resize(8192);
  CHECK((Contents(hosts[1].nic_rx) == std::vector{giant, next}));
}

}  // namespace
}  // namespace belfry::bench
