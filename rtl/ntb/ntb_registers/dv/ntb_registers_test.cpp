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

TEST_CASE_METHOD(Listening, "configuration accesses of 1 and 2 bytes touch only their own") {
  CHECK(Ask(0, Kind::kConfigRead, 0x00, 2) == Bytes{0x1d, 0x11});
  CHECK(Ask(0, Kind::kConfigRead, 0x02, 2) == Bytes{0x91, 0x80});
  CHECK(Ask(0, Kind::kConfigRead, 0x0b, 1) == Bytes{0x06});
  CHECK(Ask(0, Kind::kConfigRead, 0x42e, 1) == Bytes{0xff});

  W(0, 0xd8, 0x44332211);
  Post(0, Kind::kConfigWrite, 0xd9, {0xaa});
  CHECK(R(0, 0xd8) == 0x4433aa11);
  Post(0, Kind::kConfigWrite, 0xda, {0xbb, 0xcc});
  Post(0, Kind::kConfigWrite, 0xd8, {0xdd});
  CHECK(R(0, 0xd8) == 0xccbbaadd);
  Post(0, Kind::kConfigWrite, 0xd0, {0, 0});  // beside MSI's enable bit
  CHECK((R(0, 0xd0) & 0x10000) != 0);
  Post(0, Kind::kConfigWrite, 0xd2, {0, 0});
  CHECK((R(0, 0xd0) & 0x10000) == 0);
  CHECK(Refused(0, Refusal::kMalformed) == 0);

  W(1, 0x420, 0x0101);
  Post(0, Kind::kConfigWrite, 0x428, {0x01});
  Post(0, Kind::kConfigWrite, 0xd9, {0, 0});
  Post(0, Kind::kConfigWrite, 0xd8, {0, 0, 0});
  CHECK(Ask(0, Kind::kMemoryRead, kBar0, 2) == std::nullopt);
  CHECK(Ask(0, Kind::kBridgeRead, 0, 1) == std::nullopt);
  CHECK(Refused(0, Refusal::kMalformed) == 5);
  CHECK(R(0, 0x428) == 0x0101);
  CHECK(R(0, 0xd8) == 0xccbbaadd);
}

TEST_CASE("the function has the pin INTA, and keeps its line") {
  SwitchBench bench;
  CHECK(bench.R(0, 0x3c) == 0x100);
  bench.Post(0, Kind::kConfigWrite, 0x3c, {11});
  bench.Post(0, Kind::kConfigWrite, 0x3d, {4});
  CHECK(bench.R(0, 0x3c) == 0x10b);
}

// Less NTMTBLDATA and GASADATA, which lead to what all hosts share.
std::vector<uint32_t> RegistersOf(SwitchBench& bench, unsigned host) {
  std::vector<uint32_t> words;
  for (uint32_t offset = 0; offset < 0xffc; offset += 4) {
    if (offset != 0x4d8) words.push_back(bench.R(host, offset));
  }
  const uint32_t selected = bench.R(host, 0x4e0);
  for (uint32_t entry = 0; entry < 48; ++entry) {
    bench.W(host, 0x4e0, LutEntry(entry % 24, entry < 24 ? 2 : 4));
    for (const uint32_t offset : {0x4e4U, 0x4e8U, 0x4ecU}) words.push_back(bench.R(host, offset));
  }
  bench.W(host, 0x4e0, selected);
  return words;
}

TEST_CASE("a function's reset leaves it as at power-up, and the others alone") {
  const auto at_power_up = [] {
    SwitchBench fresh;
    return RegistersOf(fresh, 1);
  }();
  Windows bench;
  CHECK((bench.R(1, 0x44) >> 28 & 1) == 1);
  bench.SetLut(1, 23, kBase, 4, 4);
  bench.SetLut(2, 5, kBase, 4);
  for (const uint32_t offset : {0x408U, 0x42cU, 0x464U}) bench.W(1, offset, 0);
  for (const uint32_t offset : {0x3cU, 0x40cU}) bench.W(1, offset, 0x55);
  bench.GW(4, 0x3ee00 + 4 * 4, 0x12);
  bench.W(4, 0x430, 0xfeed);
  bench.W(4, 0x420, 0xff);
  bench.Write(1, kBar1, {});
  const auto neighbour = RegistersOf(bench, 2);
  bench.W(1, 0x428, 0xff);

  // A ring raises an MSI around the cycle of the reset, which must not go to address 0.
  bench.Post(4, 0x420, 1);
  bench.Run(GENERATE(0U, 1U, 2U, 3U, 4U, 5U));
  bench.Post(1, Kind::kConfigWrite, 0x48, {0x00, 0x80});
  bench.Run(20);
  // Another host's access waits for the end.
  bench.GW(0, 0x5000 + 0x40c, 7);
  CHECK(bench.R(1, 0x40c) == 7);
  bench.W(1, 0x40c, 0);
  CHECK(bench.hosts[1].memory.bytes_touched() == 0);

  CHECK(RegistersOf(bench, 1) == at_power_up);
  CHECK(RegistersOf(bench, 2) == neighbour);
  CHECK(bench.Refused(1, Refusal::kMalformed) == 1);
  bench.W(0, 0x4d0, 4);
  CHECK(bench.R(0, 0x4d8) == MappingEntry(bench.hosts[4].id, 4));
}

}  // namespace
}  // namespace belfry::bench
