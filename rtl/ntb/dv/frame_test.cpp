// The frame bridge and the crossbar: routing, rate, fairness and faults.
#include <map>

#include "rtl/ntb/dv/switch_bench.h"

namespace belfry::bench {
namespace {

constexpr uint64_t kAperture = 0x7700'0000'0000;
constexpr uint8_t kGroup = 0xff;
constexpr uint8_t kStranger = 0x77;
constexpr size_t kFullFrame = 4096 + 58;  // 65 beats

uint32_t RouteOf(unsigned from, unsigned to) { return to < from ? to : to - 1; }

// Host n's NIC has the address 02:00:00:00:00:n, and a route to each of the others.
struct Bridged : SwitchBench {
  Bridged() {
    OpenAll();
    for (unsigned host = 0; host < kHosts; ++host) {
      BridgeW(host, 0x04, hosts[host].id);
      BridgeW(host, 0x08, 2);
      BridgeW(host, 0x0c, host << 8);
      BridgeW(host, 0x10, (host << 16) + 1);
      BridgeW(host, 0x14, kAperture >> 32);
      for (unsigned peer = 0; peer < kHosts; ++peer) {
        if (peer == host) continue;
        const uint32_t at = 0x100 + 0x20 * RouteOf(host, peer);
        SetLut(host, peer, kAperture + (peer << 16), peer);
        BridgeW(host, at, 2);
        BridgeW(host, at + 8, static_cast<uint32_t>(kBar2 + kSlot * peer));
        BridgeW(host, at + 12, kBar2 >> 32);
        SetRoute(host, peer, true);
      }
    }
    // The first frame waits for a search of the mapping table.
    for (unsigned host = 0; host < kHosts; ++host) Send(host, (host + 1) % kHosts, 64);
    Settle();
    for (Host& host : hosts) host.nic_rx.frames.clear();
  }

  void SetRoute(unsigned from, unsigned to, bool up) {
    BridgeW(from, 0x104 + 0x20 * RouteOf(from, to), (to << 8) + (up ? 0x30000 : 0x10000));
  }

  // Byte 6 names the sender.
  Bytes Send(unsigned from, unsigned to, size_t size) {
    Bytes frame = RandomBytes(size);
    const auto last = static_cast<uint8_t>(to);
    std::ranges::copy(to == kGroup ? Bytes{1, 0, 0x5e, 0, 0, 1} : Bytes{2, 0, 0, 0, 0, last},
                      frame.begin());
    frame[6] = static_cast<uint8_t>(from);
    hosts[from].nic_tx.waiting.push_back(frame);
    return frame;
  }

  static std::vector<Bytes> Contents(const FrameSink& sink) {
    std::vector<Bytes> all;
    for (const Frame& frame : sink.frames) all.push_back(frame.bytes);
    return all;
  }

  uint64_t Span(unsigned host) {
    const std::vector<Frame>& frames = hosts[host].nic_rx.frames;
    return frames.back().last_cycle - frames.front().first_cycle + 1;
  }
};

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

TEST_CASE_METHOD(Bridged, "all six ports carry a beat in every cycle, with no gap between frames") {
  const size_t size = GENERATE(size_t{60}, size_t{122}, kFullFrame);
  for (int i = 0; i < 20; ++i) {
    for (unsigned host = 0; host < kHosts; ++host) Send(host, (host + 1) % kHosts, size);
  }
  Settle();
  for (unsigned host = 0; host < kHosts; ++host) CHECK(Span(host) == 20 * ((size + 63) / 64));
}

TEST_CASE_METHOD(Bridged, "five senders to one port take turns by whole frames, at full rate") {
  for (int i = 0; i < 10; ++i) {
    for (unsigned host = 1; host < kHosts; ++host) Send(host, 0, 640);
  }
  Settle();
  const std::vector<Frame>& frames = hosts[0].nic_rx.frames;
  REQUIRE(frames.size() == 50);
  CHECK(Span(0) == 500);
  for (size_t i = 1; i < frames.size(); ++i) {
    CHECK(frames[i].bytes[6] == frames[i - 1].bytes[6] % 5 + 1);
  }
}

TEST_CASE_METHOD(Bridged, "a stalled port delays only those who send to it") {
  hosts[5].nic_rx.stall = 1;
  for (int i = 0; i < 5; ++i) {
    Send(4, 5, kFullFrame);
    Send(5, 4, kFullFrame);
    Send(0, 1, kFullFrame);
  }
  Run(5 * 65 + 11);
  CHECK(hosts[1].nic_rx.frames.size() == 5);
  CHECK(hosts[4].nic_rx.frames.size() == 5);
  CHECK(R(4, 0x000) == 0x8091111d);
  hosts[5].nic_rx.stall = 0;
  Settle();
  CHECK(hosts[5].nic_rx.frames.size() == 5);
}

TEST_CASE_METHOD(Bridged, "random frames and host writes arrive whole and in order") {
  const bool flood = GENERATE(false, true);
  std::array<std::map<unsigned, std::vector<Bytes>>, kHosts> expected;  // by receiver, then sender
  std::array<std::vector<Bytes>, kHosts> leaving;
  std::array<Bytes, kHosts> written;
  SetRoute(2, 3, false);
  for (unsigned host = 0; host < kHosts; ++host) {
    BridgeW(host, 0x04, hosts[host].id + (flood ? 0x10000U : 0));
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
    CHECK(BridgeR(host, 0x240) == 0);
  }
  CHECK(BridgeR(2, 0x110 + 0x20 * RouteOf(2, 3)) == dropped);
}

TEST_CASE_METHOD(Bridged, "a link that drops in mid-frame loses whole frames, and stalls nothing") {
  const unsigned victim = GENERATE(0U, 1U);
  const unsigned to = GENERATE(1U, unsigned{kGroup});
  std::vector<Bytes> sent;
  sent.reserve(6);
  for (int i = 0; i < 6; ++i) sent.push_back(Send(0, to, kFullFrame));
  Run(30);
  SetLink(victim, false);
  CHECK((Contents(hosts[1].nic_rx) == std::vector<Bytes>{sent[0]}));
  CHECK(Refused(0, kLinkDown) == (to == kGroup && victim == 0 ? 29 : 5));
  CHECK(hosts[0].nic_rx.frames.size() == (to == kGroup ? 6 : 0));

  SetLink(victim, true);
  const Bytes next = Send(0, 1, 100);
  Settle();
  CHECK(hosts[1].nic_rx.frames.back().bytes == next);
}

TEST_CASE_METHOD(Bridged, "a frame is checked and translated like any other write") {
  SECTION("it needs its window") {
    W(0, 0x4e0, 0x201);
    W(0, 0x4ec, 0);
    Send(0, 1, 1000);
    Settle();
    CHECK(Refused(0, kInactiveWindow) == 1);
    CHECK(BridgeR(0, 0x400 + 4 * (8 + 1)) == 1);
  }
  SECTION("it needs a mapping entry") {
    BridgeW(0, 0x04, 0x4242);
    Send(0, 1, 1000);
    Settle();
    CHECK(Refused(0, kNoMapping) == 1);
  }
  SECTION("outside the aperture it lands in memory") {
    SetLut(0, 1, 0x5004, 1);
    const Bytes frame = Send(0, 1, 1000);
    Settle();
    CHECK(hosts[1].memory.Read(0x5004, 1000) == frame);
    CHECK(hosts[1].memory.bytes_touched() == 1000);
  }
  CHECK(hosts[1].nic_rx.frames.empty());
}

TEST_CASE_METHOD(Bridged, "a frame sees its BAR as it was before a write or after, never a mix") {
  // Open to host 1, or disabled and naming host 2. A mix of the two would reach host 2.
  constexpr std::array<uint32_t, 2> kSetups = {0x80000140 | 1 << 13, 0x140 | 2 << 13};
  W(0, 0x480, kSetups[0]);
  W(0, 0x484, 0xffffffff);
  BridgeW(0, 0x108, kBar1);
  BridgeW(0, 0x10c, 0);
  W(0, 0x488, 1 << 16);
  W(0, 0x48c, kAperture >> 32);
  for (size_t i = 0; i < 200; ++i) {
    Send(0, 1, 60);
    Post(0, 0x480, kSetups[i % 2]);
  }
  Settle();
  const size_t arrived = hosts[1].nic_rx.frames.size();
  CHECK(arrived > 50);
  CHECK(arrived < 150);
  CHECK(Refused(0, kNoWindow) == 200 - arrived);
  CHECK(hosts[2].memory.bytes_touched() == 0);
}

TEST_CASE_METHOD(Bridged, "a frame of more than 8 KiB is cut short, and the next is whole") {
  Bytes giant = Send(0, GENERATE(1U, unsigned{kGroup}), 20000);
  const Bytes next = Send(0, 1, 100);
  Settle();
  giant.resize(8192);
  CHECK((Contents(hosts[1].nic_rx) == std::vector{giant, next}));
}

TEST_CASE_METHOD(Bridged, "a reset discards every frame that waits in the switch") {
  hosts[0].nic_rx.stall = hosts[1].eth_tx.stall = 1;
  for (int i = 0; i < 4; ++i) {
    Send(0, 0, 60);
    Send(1, kStranger, 60);
    Send(2, 0, 60);
  }
  Run(30);
  hosts[0].eth_rx.waiting.push_back(RandomBytes(60));
  Run(30);
  rtl().rst_ni = 0;
  Step();
  rtl().rst_ni = 1;
  hosts[0].nic_rx.stall = hosts[1].eth_tx.stall = 0;
  Settle();
  CHECK(hosts[0].nic_rx.frames.empty());
  CHECK(hosts[1].eth_tx.frames.empty());
}

}  // namespace
}  // namespace belfry::bench
