// Doorbells, and their masks.
#include "rtl/ntb/dv/fixtures.h"

namespace belfry::bench {
namespace {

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

TEST_CASE_METHOD(Listening, "a set beats a clear of a doorbell") {
  W(0, 0x420, 3);
  Post(0, 0x420, 1);
  W(1, 0x428, 3);
  CHECK(R(1, 0x428) == 1);
}

}  // namespace
}  // namespace belfry::bench
