// The accesses of Linux's ntb_hw_idt, replayed as raw offsets and values through BAR 0.
#include <cstring>

#include "rtl/ntb/dv/switch_bench.h"

namespace belfry::bench {
namespace {

constexpr std::array<uint32_t, kHosts> kFunction = {0x01000, 0x05000, 0x09000,
                                                    0x0d000, 0x11000, 0x19000};
constexpr std::array<uint32_t, kHosts> kPortStatus = {0x3e204, 0x3e244, 0x3e284,
                                                      0x3e2c4, 0x3e304, 0x3e384};

class LinuxDriver {
 public:
  LinuxDriver(SwitchBench& bench, unsigned host) : bench_(bench), host_(host) { Probe(); }

  uint32_t R(uint32_t offset) {
    uint32_t word = 0;
    std::memcpy(&word, bench_.Read(host_, kBar0 + offset, 4).value().data(), 4);
    return word;
  }
  void W(uint32_t offset, uint32_t value) { bench_.Write(host_, kBar0 + offset, BytesOf(value)); }
  uint32_t GR(uint32_t address) {
    W(0xff8, address);
    return R(0xffc);
  }
  void GW(uint32_t address, uint32_t value) {
    W(0xff8, address);
    W(0xffc, value);
  }

  void LinkEnable() {
    W(0x400, 2);
    const uint32_t id = R(0x4dc);
    CHECK(id == bench_.hosts[host_].id);
    SetMapping(1 + (id << 1) + (x << 17));
  }

  void LinkDisable() {
    W(0x400, 0);
    SetMapping(0);
  }

  uint32_t LinkTest() {
    if ((R(0x004) & 4) == 0 || (R(0x400) & 2) == 0 || !Mapped(x)) return 0;
    uint32_t result = 0;
    for (size_t i = 0; i < peers.size(); ++i) {
      const Peer& peer = peers[i];
      if ((GR(kPortStatus[peer.index]) & 0x10) != 0 &&
          (GR(kFunction[peer.index] + 0x004) & 4) != 0 &&
          (GR(kFunction[peer.index] + 0x400) & 2) != 0 && Mapped(peer.partition)) {
        result |= 1U << i;
      }
    }
    return result;
  }

  // Runs the handler if an MSI has come, and returns the status that it read.
  uint32_t Interrupt() {
    std::vector<uint32_t>& msis = bench_.hosts[host_].msis;
    if (msis.empty()) return 0;
    CHECK(msis.back() == 0x40 + host_);
    msis.clear();
    const uint32_t status = R(0x404);
    if ((status & 8) != 0) {
      event_classes = GR(0x3ec00);
      ClearEvents();
      W(0x404, 8);
    }
    return status;
  }

  void Send(uint32_t message, uint32_t partition, uint32_t word) {
    GW(0x3ee00 + 0x20 * message + 4 * x, message + (partition << 4));
    W(0x430 + 4 * message, word);
  }

  void SetDirect(uint32_t bar, uint64_t bus, uint32_t partition, uint64_t base, uint64_t size) {
    const uint32_t at = 0x470 + 0x10 * bar;
    const uint32_t setup = R(at);
    W(at, (setup & ~0xe000U) | partition << 13);
    W(at + 8, static_cast<uint32_t>(base));
    W(at + 12, static_cast<uint32_t>(base >> 32));
    W(at + 4, static_cast<uint32_t>(bus + size));
    if ((setup & 6) == 4) W(at + 0x14, static_cast<uint32_t>((bus + size) >> 32));
  }

  void ClearDirect(uint32_t bar) {
    const uint32_t setup = R(0x470 + 0x10 * bar);
    W(0x474 + 0x10 * bar, 0);
    if ((setup & 6) == 4) W(0x484 + 0x10 * bar, 0);
  }

  void SetLut(uint32_t entry, uint64_t base, uint32_t upper) {
    W(0x4e0, entry + (2 << 8));
    W(0x4e4, static_cast<uint32_t>(base));
    W(0x4e8, static_cast<uint32_t>(base >> 32));
    W(0x4ec, upper);
  }

  void Remove() {
    W(0x408, R(0x408) | 0x0b);
    LinkDisable();
    bench_.W(host_, 0x004, 2);
  }

  struct Peer {
    unsigned index;
    uint32_t partition;
  };
  uint32_t x = 0;
  std::vector<Peer> peers;
  uint32_t event_classes = 0;

 private:
  void Probe() {
    REQUIRE(bench_.R(host_, 0x000) == 0x8091111d);
    REQUIRE(bench_.R(host_, 0x008) >> 16 == 0x0680);
    REQUIRE(bench_.R(host_, 0x470) == 0x800004c0);
    bench_.Enumerate(host_);

    REQUIRE(R(0x04c) >> 24 == kPorts[host_]);
    x = GR(kPortStatus[host_]) >> 10 & 7;
    uint32_t parts = ~(1U << x);
    uint32_t ports = ~(1U << kPorts[host_]);
    for (unsigned other = 0; other < kHosts; ++other) {
      if (other == host_) continue;
      const uint32_t status = GR(kPortStatus[other]);
      const uint32_t partition = status >> 10 & 7;
      CHECK((status >> 6 & 15) == 3);
      CHECK((GR(0x3e104 + 0x20 * partition) >> 5 & 3) == 1);
      CHECK((parts >> partition & 1) == 1);  // a partition of its own
      peers.push_back({other, partition});
      parts &= ~(1U << partition);
      ports &= ~(1U << kPorts[other]);
    }
    ClearEvents();
    GW(0x3ec08, parts);
    GW(0x3ec10, ports);
    GW(0x3ec18, ports);
    GW(0x3ec34, parts);
    GW(0x3ec04, 0xffffffdc);
    CHECK(CountWindows(host_) == 26);
    for (const Peer& peer : peers) CHECK(CountWindows(peer.index) == 26);
    GW(0x3f1d4, 0);
    CHECK(R(0x408) == 0xbb);
    W(0x408, 0xbb & ~0x0b);
  }

  unsigned CountWindows(unsigned index) {
    unsigned windows = 0;
    for (uint32_t bar = 0; bar < 6; ++bar) {
      const uint32_t setup = GR(kFunction[index] + 0x470 + 0x10 * bar);
      if (setup >> 31 == 0) continue;
      if ((setup & 0x400) == 0) windows += std::array{1U, 12U, 24U}.at(setup >> 11 & 3);
      if ((setup & 6) == 4) ++bar;
    }
    return windows;
  }

  void ClearEvents() {
    for (const uint32_t address : {0x3ec0cU, 0x3ec14U, 0x3ec30U}) GW(address, 0xffffffff);
  }

  bool Mapped(uint32_t partition) {
    W(0x4d0, partition);
    return (R(0x4d8) & 1) != 0;
  }

  void SetMapping(uint32_t entry) {
    W(0x4d0, x);
    W(0x4d8, entry);
    W(0x410, 1);
    GW(0x3ec30, 1U << x);
  }

  SwitchBench& bench_;
  unsigned host_;
};

TEST_CASE("Linux's sequences work between any two ports") {
  const unsigned first = GENERATE(range(0U, kHosts));
  const unsigned second = (first + GENERATE(1U, 3U)) % kHosts;
  CAPTURE(first, second);
  SwitchBench bench(first + 1);
  LinuxDriver a(bench, first);
  LinuxDriver b(bench, second);
  const uint32_t b_seen_by_a = 1U << (second < first ? second : second - 1);
  const uint32_t a_seen_by_b = 1U << (first < second ? first : first - 1);

  // Link: the signal reaches its sender too, and outlives the sender's clear.
  CHECK((a.R(0x050) >> 16 & 0x3ff) == 0x42);
  a.LinkEnable();
  CHECK(a.Interrupt() == 8);
  CHECK(b.Interrupt() == 8);
  CHECK(a.LinkTest() == 0);
  b.LinkEnable();
  CHECK(a.Interrupt() == 8);
  CHECK(b.Interrupt() == 8);
  CHECK(a.LinkTest() == b_seen_by_a);
  CHECK(b.LinkTest() == a_seen_by_b);
  bench.SetLink(second, false);
  CHECK(a.Interrupt() == 8);
  CHECK(a.event_classes == 2);
  CHECK(a.LinkTest() == 0);
  bench.SetLink(second, true);
  CHECK(a.Interrupt() == 8);
  CHECK(a.event_classes == 1);
  CHECK(b.Interrupt() == 8);
  CHECK(a.LinkTest() == b_seen_by_a);

  // Doorbells
  b.W(0x42c, b.R(0x42c) & ~0x10U);
  a.W(0x420, 0x80000001);
  CHECK(b.Interrupt() == 0);
  a.W(0x420, 0x10);
  CHECK(b.Interrupt() == 2);
  CHECK(b.R(0x428) == 0x80000011);
  b.W(0x428, 0x11);
  CHECK(b.R(0x428) == 0x80000000);
  CHECK(b.R(0x404) == 0);

  // Messages
  b.W(0x464, b.R(0x464) & ~0xf0000U);
  for (uint32_t m = 0; m < 4; ++m) {
    a.Send(m, b.x, 0xc0de0000 + m);
    CHECK(a.R(0x460) == 0);
    a.Send(m, b.x, 0xdead);
    CHECK(a.R(0x460) == 1U << m);
    a.W(0x460, 1U << m);
    CHECK(b.Interrupt() == 1);
    CHECK(b.R(0x450 + 4 * m) == a.x);
    CHECK(b.R(0x440 + 4 * m) == 0xc0de0000 + m);
    CHECK(b.R(0x460) == 0x10000U << m);
    b.W(0x460, 0x10000U << m);
  }

  // Windows
  const auto reaches = [&](uint64_t from, uint64_t to) {
    const Bytes data = bench.RandomBytes(64);
    bench.Write(first, from, data);
    const bool written = bench.hosts[second].memory.Read(to, 64) == data;
    CHECK(bench.Read(first, from, 64) == (written ? std::optional(data) : std::nullopt));
    return written;
  };
  constexpr uint64_t kBase = 0x7'ffff'fffc;  // the sum carries into the upper half
  for (const auto& [bar, bus] : {std::pair{1U, kBar1}, std::pair{4U, kBar4}}) {
    CHECK_FALSE(reaches(bus + 0x123, kBase + 0x123));
    a.SetDirect(bar, bus, b.x, kBase, 0x10000);
    CHECK(reaches(bus + 0x123, kBase + 0x123));
    a.ClearDirect(bar);
    CHECK_FALSE(reaches(bus + 0x123, kBase + 0x123));
  }
  for (const uint32_t entry : {0U, 13U, 23U}) {
    a.SetLut(entry, kBase, 0x80000000 + b.x);
    CHECK(reaches(kBar2 + kSlot * entry + 0xffc0, kBase + 0xffc0));
    a.SetLut(entry, 0, 0);
    CHECK_FALSE(reaches(kBar2 + kSlot * entry + 0xffc0, kBase + 0xffc0));
  }

  b.Remove();
  CHECK(a.Interrupt() == 8);
  CHECK(b.Interrupt() == 0);
  CHECK(a.LinkTest() == 0);
}

}  // namespace
}  // namespace belfry::bench
