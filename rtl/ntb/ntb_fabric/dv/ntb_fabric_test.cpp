// The crossbar and the ports: rate, fairness, ordering and faults.
#include "rtl/ntb/dv/fixtures.h"

namespace belfry::bench {
namespace {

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
  CHECK(R(4, pciid::kOffset) == pciid::kReset);
  hosts[5].nic_rx.stall = 0;
  Settle();
  CHECK(hosts[5].nic_rx.frames.size() == 5);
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
  CHECK(Refused(0, Refusal::kLinkDown) == (to == kGroup && victim == 0 ? 29 : 5));
  CHECK(hosts[0].nic_rx.frames.size() == (to == kGroup ? 6 : 0));

  SetLink(victim, true);
  const Bytes next = Send(0, 1, 100);
  Settle();
  CHECK(hosts[1].nic_rx.frames.back().bytes == next);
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

TEST_CASE_METHOD(Windows, "a doorbell never overtakes the writes before it") {
  W(4, ntintmsk::kOffset, 0);
  W(4, indbellmsk::kOffset, 0);
  hosts[4].stall = 0.95;
  for (size_t writes = 1; writes < 10; ++writes) {
    hosts[4].memory = {};
    for (size_t i = 0; i < writes; ++i)
      Post(1, Kind::kMemoryWrite, kBar1 + 64 * i, RandomBytes(64));
    W(1, outdbellset::kOffset, 1);
    CHECK(hosts[4].msis.size() == writes);
    CHECK(hosts[4].bytes_before_msi == 64 * writes);
    W(4, indbellsts::kOffset, 1);
  }
}

TEST_CASE_METHOD(Windows, "a read is answered even if a link drops under it") {
  hosts[4].stall = 1;
  Post(1, Kind::kMemoryRead, kBar1, Bytes(8));
  Run(200);
  hosts[4].link_up = false;
  hosts[4].stall = 0;
  Settle();
  CHECK(hosts[1].answer.has_value());
}

TEST_CASE_METHOD(Windows,
                 "a host's Unsupported Request reaches the reader, though it has no data") {
  Passes(kBar1, 4, kBase);
  hosts[4].refuses_reads = true;
  CHECK(Read(1, kBar1, 4) == std::nullopt);
  CHECK(BridgeR(1, bridge::last_refusal::kOffset) == 0);
  CHECK(BridgeR(4, bridge::last_refusal::kOffset) == 0);
}

}  // namespace
}  // namespace belfry::bench
