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
    const uint32_t address = (outbound ? gas::godbellmsk::kOffset : gas::gidbellmsk::kOffset) +
                             gas::godbellmsk::kStride * n;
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
        Post(host, outdbellset::kOffset, bits);
        for (unsigned bit = 0; bit < 32; ++bit) {
          if ((may_not_ring[bit] >> host & 1) == 0) rung |= bits & 1U << bit;
        }
      } else if (Chance(0.7)) {
        Post(host, indbellsts::kOffset, ~bits);
        pending[host] &= bits;
      } else {
        mask[host] = static_cast<uint32_t>(Below(1ULL << 32));
        Post(host, indbellmsk::kOffset, mask[host]);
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
      REQUIRE(R(host, indbellsts::kOffset) == pending[host]);
      REQUIRE(R(host, ntintsts::kOffset) == (is ? kDoorbellSource : 0));
      REQUIRE(TakeMsis(host) == (is && !was ? 1 : 0));
      anywhere |= pending[host];
    }
    REQUIRE(GR(0, gas::gdbellsts::kOffset) == anywhere);
  }
}

TEST_CASE_METHOD(Listening, "a set beats a clear of a doorbell") {
  W(0, outdbellset::kOffset, 3);
  Post(0, outdbellset::kOffset, 1);
  W(1, indbellsts::kOffset, 3);
  CHECK(R(1, indbellsts::kOffset) == 1);
}

}  // namespace
}  // namespace belfry::bench
