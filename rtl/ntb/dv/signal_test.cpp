// Doorbells, messages, switch events and the interrupts that they raise.
#include "rtl/ntb/dv/switch_bench.h"

namespace belfry::bench {
namespace {

// Every host has MSI, and all three sources open in NTINTMSK.
struct Listening : SwitchBench {
  Listening() {
    for (unsigned host = 0; host < kHosts; ++host) {
      Enumerate(host);
      W(host, 0x408, 0);
    }
  }

  size_t TakeMsis(unsigned host) { return std::exchange(hosts[host].msis, {}).size(); }

  void OpenEvents() {
    for (const uint32_t mask : {0x3ec04U, 0x3ec08U, 0x3ec10U, 0x3ec18U, 0x3ec34U}) GW(0, mask, 0);
  }

  void Route(unsigned from, uint32_t message, uint32_t to, uint32_t slot) {
    GW(from, 0x3ee00 + 0x20 * message + 4 * from, slot + (to << 4));
  }
};

TEST_CASE("registers have their reset values, from any power-on state") {
  SwitchBench bench(GENERATE(1U, 2U));
  for (unsigned host = 0; host < kHosts; ++host) {
    for (const uint32_t offset : {0x400U, 0x404U, 0x40cU, 0x428U, 0x44cU, 0x45cU, 0x460U, 0x484U,
                                  0x4d0U, 0x4d4U, 0x4d8U, 0x4e0U, 0xff8U, 0x800U}) {
      CAPTURE(host, offset);
      CHECK(bench.R(host, offset) == 0);
    }
    CHECK(bench.R(host, 0x408) == 0xbb);
    CHECK(bench.R(host, 0x42c) == 0xffffffff);
    CHECK(bench.R(host, 0x464) == 0x000f000f);
    CHECK(bench.GR(host, 0x3e204 + 0x20 * kPorts[host]) == 0xd0 + (host << 10));
  }
  for (const uint32_t address : {0x3ec00U, 0x3ec0cU, 0x3ec14U, 0x3ec30U, 0x3ec3cU, 0x3ed00U,
                                 0x3edfcU, 0x3ee7cU, 0x3e224U, 0x3e1c4U, 0x03000U}) {
    CAPTURE(address);
    CHECK(bench.GR(0, address) == 0);
  }
  CHECK(bench.GR(0, 0x3ec04) == 0x3f);
  CHECK(bench.GR(0, 0x3ec08) == 0xff);
}

TEST_CASE_METHOD(Listening, "six hosts use GASA and the mapping table at once") {
  for (uint32_t host = 0; host < kHosts; ++host) {
    Post(host, 0xff8, 0x1000 + 0x2000 * kPorts[(host + 1) % kHosts] + 0x40c);
    Post(host, 0x4d0, 10 + host);
    Post(host, 0xffc, 0x100 + host);
    Post(host, 0x4d8, 0x200 + host);
  }
  Settle();
  for (uint32_t host = 0; host < kHosts; ++host) {
    CHECK(R((host + 1) % kHosts, 0x40c) == 0x100 + host);
    CHECK(GR(0, 0x1000 + 0x2000 * kPorts[host] + 0x4d8) == 0x200 + host);
  }
  W(0, 0x4d0, 64 + 11);  // past the table, not an alias of entry 11
  W(0, 0x4d8, 7);
  CHECK(R(0, 0x4d8) == 0);
  CHECK(R(1, 0x4d8) == 0x201);
}

TEST_CASE_METHOD(Listening, "random doorbell traffic follows the equation, through every mask") {
  std::array<uint32_t, kHosts> pending{};
  std::array<uint32_t, kHosts> mask{};
  std::array<uint32_t, 32> may_not_ring{};
  std::array<uint32_t, 32> may_not_hear{};
  mask.fill(0xffffffff);
  const auto sparse = [&] { return static_cast<uint32_t>(1ULL << Below(33) | 1ULL << Below(33)); };

  for (int round = 0; round < 600; ++round) {
    const auto n = static_cast<uint32_t>(Below(32));
    const bool outbound = Chance(0.5);
    uint32_t& global = (outbound ? may_not_ring : may_not_hear)[n];
    const uint32_t address = (outbound ? 0x3ed00 : 0x3ed80) + 4 * n;
    REQUIRE(GR(1, address) == global);
    global = static_cast<uint32_t>(Below(256) & Below(256));
    GW(2, address, global);

    // All six hosts act in the same cycle.
    const auto before = pending;
    const auto mask_before = mask;
    uint32_t rung = 0;
    for (unsigned host = 0; host < kHosts; ++host) {
      const uint32_t bits = sparse();
      if (Chance(0.25)) {
        Post(host, 0x420, bits);
        for (unsigned bit = 0; bit < 32; ++bit) {
          if ((may_not_ring[bit] >> host & 1) == 0) rung |= bits & 1U << bit;
        }
      } else if (Chance(0.7)) {
        Post(host, 0x428, ~bits);
        pending[host] &= bits;
      } else {
        mask[host] = static_cast<uint32_t>(Below(1ULL << 32));
        Post(host, 0x42c, mask[host]);
      }
    }
    Settle();

    uint32_t anywhere = 0;
    for (unsigned host = 0; host < kHosts; ++host) {
      for (unsigned bit = 0; bit < 32; ++bit) {
        if ((may_not_hear[bit] >> host & 1) == 0) pending[host] |= rung & 1U << bit;
      }
      const bool was = (before[host] & ~mask_before[host]) != 0;
      const bool is = (pending[host] & ~mask[host]) != 0;
      CAPTURE(round, host);
      REQUIRE(R(host, 0x428) == pending[host]);
      REQUIRE(R(host, 0x404) == (is ? 2 : 0));
      REQUIRE(TakeMsis(host) == (is && !was ? 1 : 0));
      anywhere |= pending[host];
    }
    REQUIRE(GR(0, 0x3ec3c) == anywhere);
  }
}

TEST_CASE_METHOD(Listening, "a set beats a clear in the same cycle") {
  SECTION("doorbell") {
    W(0, 0x420, 3);
    Post(0, 0x420, 1);
    W(1, 0x428, 3);
    CHECK(R(1, 0x428) == 1);
  }
  SECTION("message") {
    Route(0, 0, 1, 0);
    Post(0, 0x430, 7);
    W(1, 0x460, 0x10000);
    CHECK(R(1, 0x460) == 0x10000);
    CHECK(R(1, 0x440) == 7);
  }
  // Some offset makes the two meet. Whichever it is, the handler must hear of the second event.
  SECTION("SEVENT") {
    OpenEvents();
    unsigned survived = 0;
    for (unsigned delay = 0; delay < 12; ++delay) {
      W(0, 0x410, 1);
      TakeMsis(1);
      for (unsigned cycle = 0; cycle < 12; ++cycle) {
        if (cycle == delay) hosts[2].link_up = !hosts[2].link_up;
        if (cycle == 5) Post(1, 0x404, 8);
        Step();
      }
      Settle();
      const bool latched = R(1, 0x404) == 8;
      CHECK(TakeMsis(1) == (latched ? 1 : 0));
      survived += latched ? 1 : 0;
    }
    CHECK(survived == 7);  // the event needs two cycles to the latch, and so does the clear
  }
  SECTION("link status") {
    W(0, 0xff8, 0x3ec14);
    Post(0, 0xffc, 0xffffffff);
    Run(5);
    SetLink(5, false);
    CHECK(R(0, 0xffc) == 0x1000);
    SetLink(5, true);
    Post(0, 0xffc, 0xffffffff);  // a cycle later, the clear wins
    Run(4);
    SetLink(5, false);
    CHECK(R(0, 0xffc) == 0);
  }
}

TEST_CASE_METHOD(Listening, "a message goes where its route says, and its masks hold") {
  const uint32_t message = GENERATE(range(0U, 4U));
  const uint32_t slot = 3 - message;
  Route(5, message, 2, slot);
  CHECK(GR(0, 0x3ee00 + 0x20 * message + 4 * 5) == slot + 0x20);
  W(2, 0x464, 0x10000U << slot);
  W(5, 0x464, 1U << message);
  Post(5, 0x430 + 4 * message, 0x11);
  Post(5, 0x430 + 4 * message, 0x22);
  CHECK(R(5, 0x460) == 1U << message);  // straight after the send
  CHECK(R(2, 0x440 + 4 * slot) == 0x11);
  CHECK(R(2, 0x450 + 4 * slot) == 5);
  CHECK(R(2, 0x460) == 0x10000U << slot);  // reading did not free it
  for (const unsigned host : {2U, 5U}) {
    CHECK(TakeMsis(host) == 0);
    W(host, 0x464, 0);
    CHECK(TakeMsis(host) == 1);
    W(host, 0x404, 0xff);
    CHECK(R(host, 0x404) == 1);
    W(host, 0x460, 0x000f000f);
    CHECK(R(host, 0x404) == 0);
  }
  Route(5, message, 6, 0);
  W(5, 0x430 + 4 * message, 0x33);
  CHECK(R(5, 0x460) == 1U << message);
}

TEST_CASE_METHOD(Listening, "of senders in one cycle, one wins each register and the rest fail") {
  for (unsigned host = 1; host < kHosts; ++host) Route(host, 0, 0, host == 5 ? 3 : 1);
  for (unsigned host = 1; host < kHosts; ++host) Post(host, 0x430, 0x100 + host);
  Settle();
  const uint32_t winner = R(0, 0x454);
  CHECK(R(0, 0x460) == 0xa0000);
  CHECK(R(0, 0x444) == 0x100 + winner);
  CHECK(R(0, 0x44c) == 0x105);
  for (unsigned host = 1; host < kHosts; ++host) {
    CHECK(R(host, 0x460) == (host == winner || host == 5 ? 0 : 1));
  }
}

TEST_CASE_METHOD(Listening, "each mask stops a switch event, and lifting it delivers the event") {
  struct Source {
    uint32_t status, mask, bit, event_class;
  };
  const Source source =
      GENERATE(Source{0x3ec0c, 0x3ec10, 1 << 12, 1}, Source{0x3ec14, 0x3ec18, 1 << 12, 2},
               Source{0x3ec30, 0x3ec34, 1 << 5, 0x20});
  const unsigned stage = GENERATE(range(0U, 4U));
  CAPTURE(source.event_class, stage);
  if (source.event_class == 1) {
    SetLink(5, false);
    GW(0, 0x3ec14, 0xffffffff);
  }
  OpenEvents();
  const auto block = [&](bool on) {
    if (stage == 0) GW(0, source.mask, on ? source.bit : ~source.bit);
    if (stage == 1) GW(0, 0x3ec04, on ? source.event_class : ~source.event_class);
    if (stage == 2) GW(0, 0x3ec08, on ? 1U << 3 : 0);
    if (stage == 3) W(3, 0x408, on ? 8 : ~8U);
  };

  block(true);
  if (source.event_class == 0x20) {
    W(5, 0x410, 1);
  } else {
    SetLink(5, source.event_class == 1);
  }
  CHECK(GR(0, source.status) == source.bit);
  CHECK(GR(0, 0x3ec00) == (stage == 0 ? 0 : source.event_class));
  CHECK(R(3, 0x404) == (stage == 3 ? 8 : 0));
  CHECK(TakeMsis(3) == 0);
  CHECK(TakeMsis(4) == (stage >= 2 ? 1 : 0));

  block(false);
  CHECK(TakeMsis(3) == 1);
  GW(4, source.status, source.bit);  // another host's handler
  CHECK(GR(0, 0x3ec00) == 0);
  CHECK(R(3, 0x404) == 8);
  W(3, 0x404, 8);
  CHECK(R(3, 0x404) == 0);
  CHECK(R(4, 0x404) == 8);
}

TEST_CASE_METHOD(Listening, "an event interrupts while a doorbell, or another event, is pending") {
  OpenEvents();
  W(1, 0x42c, 0);
  W(0, 0x420, 1);
  CHECK(TakeMsis(1) == 1);
  W(0, 0x420, 2);
  CHECK(TakeMsis(1) == 0);
  W(0, 0x410, 1);
  CHECK(TakeMsis(1) == 1);
  CHECK(R(1, 0x404) == 0xa);
  W(1, 0x404, 8);
  W(2, 0x410, 1);
  CHECK(TakeMsis(1) == 1);
  CHECK(GR(1, 0x3ec30) == 5);
}

TEST_CASE_METHOD(Listening, "NTINTMSK holds each source back from MSI and from INTx") {
  const uint32_t bit = GENERATE(1U, 2U, 8U);
  const bool msi = GENERATE(false, true);
  OpenEvents();
  Route(0, 0, 1, 0);
  W(1, 0x0d0, msi ? 0x10000 : 0);
  W(1, 0x42c, 0);
  W(1, 0x464, 0);
  W(1, 0x408, bit);
  W(0, bit == 1 ? 0x430 : (bit == 2 ? 0x420 : 0x410), 1);
  CHECK(R(1, 0x404) == bit);
  CHECK(TakeMsis(1) == 0);
  CHECK_FALSE(intx(1));

  W(1, 0x408, ~bit);
  CHECK(TakeMsis(1) == (msi ? 1 : 0));
  CHECK(intx(1) == !msi);
  W(1, 0x004, 0x406);
  CHECK_FALSE(intx(1));
}

TEST_CASE_METHOD(Listening, "an MSI waits for BME, and is forgotten if its cause goes first") {
  W(1, 0x42c, 0);
  for (const bool withdrawn : {true, false}) {
    W(1, 0x004, 2);
    W(0, 0x420, 1);
    CHECK(TakeMsis(1) == 0);
    if (withdrawn) W(1, 0x428, 1);
    W(1, 0x004, 6);
    CHECK(TakeMsis(1) == (withdrawn ? 0 : 1));
  }
}

}  // namespace
}  // namespace belfry::bench
