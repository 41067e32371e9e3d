// Reset values, the PCI header, and the registers that all hosts share. Offsets and values are
// literal here, so that a wrong description cannot agree with itself.
#include "rtl/ntb/dv/fixtures.h"

namespace belfry::bench {
namespace {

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

TEST_CASE("the description has the registers that the other literal tests do not reach") {
  CHECK(std::vector<uint64_t>{bar::kOffset, msicap::kOffset, msicap::kEnable.Mask(),
                              msiaddr::kOffset, msiuaddr::kOffset, msidata::kOffset} ==
        std::vector<uint64_t>{0x10, 0xd0, 0x10000, 0xd4, 0xd8, 0xdc});
  CHECK(gas::gdbellsts::kOffset == 0x3ec3c);
  CHECK(gas::godbellmsk::kOffset == 0x3ed00);
  CHECK(gas::gidbellmsk::kOffset == 0x3ed80);
  const std::vector<uint64_t> described = {bridge::control::kOffset,
                                           bridge::control::kFlood.Mask(),
                                           bridge::mac_low::kOffset,
                                           bridge::mac_high::kOffset,
                                           bridge::aperture_low::kOffset,
                                           bridge::aperture_high::kOffset,
                                           bridge::route::kOffset,
                                           bridge::route::kStride,
                                           bridge::route::mac_high::kKnown.Mask(),
                                           bridge::route::mac_high::kUp.Mask(),
                                           bridge::route::window_low::kOffset,
                                           bridge::route::dropped::kOffset,
                                           bridge::refused::kOffset,
                                           bridge::last_refusal::kOffset,
                                           bridge::refused_writes::kOffset,
                                           bridge::refused_reads::kOffset,
                                           ntctl::kIdprotdis.Mask(),
                                           pcicmdsts::kIntxDisable.Mask()};
  CHECK(described == std::vector<uint64_t>{0x04, 0x10000, 0x08, 0x0c, 0x10, 0x14, 0x100, 0x20,
                                           0x10000, 0x20000, 0x108, 0x110, 0x200, 0x240, 0x400,
                                           0x500, 1, 0x400});
}

TEST_CASE("the function is a PCI bridge of class Other, whose capabilities lead to MSI") {
  SwitchBench bench;
  CHECK(bench.R(0, 0x08) >> 8 == 0x068000);
  const uint32_t express = bench.R(0, bench.R(0, 0x34));
  CHECK((express & 0xff) == 0x10);
  CHECK((bench.R(0, express >> 8 & 0xff) & 0xffff) == 0x05);  // and the list ends
}

}  // namespace
}  // namespace belfry::bench
