// Windows: translation, limits, and every reason to refuse an access.
#include "rtl/ntb/dv/fixtures.h"

namespace belfry::bench {
namespace {

TEST_CASE_METHOD(Bridged, "a frame is checked and translated like any other write") {
  SECTION("it needs its window") {
    W(0, lutoffset::kOffset, LutEntry(1));
    W(0, lutudata::kOffset, 0);
    Send(0, 1, 1000);
    Settle();
    CHECK(Refused(0, Refusal::kInactiveWindow) == 1);
    CHECK(RefusedWrites(0, 8 + 1) == 1);
  }
  SECTION("it needs a mapping entry") {
    BridgeW(0, bridge::control::kOffset, 0x4242);
    Send(0, 1, 1000);
    Settle();
    CHECK(Refused(0, Refusal::kNoMapping) == 1);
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
  constexpr std::array<uint32_t, 2> kSetups = {DirectSetup(20, 1),
                                               DirectSetup(20, 2) & ~window::setup::kEn.Mask()};
  W(0, OfBar(window::setup::kOffset, 1), kSetups[0]);
  W(0, OfBar(window::limit::kOffset, 1), 0xffffffff);
  BridgeW(0, bridge::route::window_low::kOffset, kBar1);
  BridgeW(0, bridge::route::window_high::kOffset, 0);
  W(0, OfBar(window::ltbase::kOffset, 1), 1 << 16);
  W(0, OfBar(window::utbase::kOffset, 1), kAperture >> 32);
  for (size_t i = 0; i < 200; ++i) {
    Send(0, 1, 60);
    Post(0, OfBar(window::setup::kOffset, 1), kSetups[i % 2]);
  }
  Settle();
  const size_t arrived = hosts[1].nic_rx.frames.size();
  CHECK(arrived > 50);
  CHECK(arrived < 150);
  CHECK(Refused(0, Refusal::kNoWindow) == 200 - arrived);
  CHECK(hosts[2].memory.bytes_touched() == 0);
}

TEST_CASE("BARs show the sizes and types that BARSETUP gives them") {
  SwitchBench bench;
  const std::array<uint32_t, 6> shapes = {0xfffff000, 0xfff00000, 0xffe0000c,
                                          0xffffffff, 0xfff0000c, 0xffffffff};
  const auto bar_at = [](uint32_t index) { return bar::kOffset + bar::kStride * index; };
  for (uint32_t index = 0; index < 6; ++index) {
    bench.W(0, bar_at(index), 0xffffffff);
    CHECK(bench.R(0, bar_at(index)) == shapes[index]);
  }
  bench.W(0, OfBar(window::setup::kOffset, 4), WideSetup(34));
  CHECK(bench.R(0, bar_at(4)) == 4);
  CHECK(bench.R(0, bar_at(5)) == 0xfffffffc);
  bench.W(0, OfBar(window::setup::kOffset, 4), 0);
  CHECK(bench.R(0, bar_at(4)) == 0);
  CHECK(bench.R(0, bar_at(5)) == 0);
}

TEST_CASE_METHOD(Windows, "any length crosses at any alignment, and touches nothing else") {
  for (size_t size = 1; size <= 64; ++size) {
    const uint64_t offset = Below(0x1000 - 64);
    hosts[4].memory = {};
    Passes((size % 2 == 0 ? kBar1 : kBar2 + 3 * kSlot) + offset, size, kBase + offset);
    CHECK(hosts[4].memory.bytes_touched() == size);
  }
}

TEST_CASE_METHOD(Windows, "a limit is exact to the byte, with its low ten bits as ones") {
  Passes(kBar1 + 0xfc0, 64, kBase + 0xfc0);
  Refuses(kBar1 + 0xfc1, 64, Refusal::kOutOfRange, 1);
  Refuses(kBar1 + 0x1000, 1, Refusal::kOutOfRange, 1);
  W(1, OfBar(window::limit::kOffset, 1), kBar1 + 0x1000);
  Passes(kBar1 + 0x13ff, 1, kBase + 0x13ff);
  Refuses(kBar1 + 0x1400, 1, Refusal::kOutOfRange, 1);
  W(1, OfBar(window::limit::kOffset, 1), 0xffffffff);
  Refuses(kBar1 + 0xfffff, 2, Refusal::kOutOfRange, 1);  // past the BAR
  W(1, OfBar(window::limit::kOffset, 1), 0);
  Refuses(kBar1, 4, Refusal::kInactiveWindow, 1);

  W(1, OfBar(window::limit::kOffset, 2), static_cast<uint32_t>(kBar2) + 3 * kSlot + 0x3ff);
  W(1, OfBar(window::limit::kOffset, 3), kBar2 >> 32);
  Passes(kBar2 + 3 * kSlot + 0x3fc, 4, kBase + 0x3fc);
  Refuses(kBar2 + 3 * kSlot + 0x400, 4, Refusal::kOutOfRange, 8 + 3);
}

TEST_CASE_METHOD(Windows, "a lookup table has 24 or 12 separate windows") {
  Refuses(kBar2 + 4 * kSlot - 1, 2, Refusal::kOutOfRange, 8 + 3);
  Refuses(kBar2 + 4 * kSlot, 4, Refusal::kInactiveWindow, 8 + 4);
  Refuses(kBar2 + 24 * kSlot, 4, Refusal::kOutOfRange, 2);

  W(1, OfBar(window::setup::kOffset, 4), WideSetup(16, Translation::kLut12));
  W(1, OfBar(window::limit::kOffset, 4), 0xffffffff);
  W(1, OfBar(window::limit::kOffset, 5), 0xffffffff);
  Refuses(kBar4 + 0x3000, 4, Refusal::kInactiveWindow, 32 + 3);  // not BAR 2's entry 3
  for (uint32_t entry = 0; entry < 12; ++entry) SetLut(1, entry, kBase + 0x100000 * entry, 4, 4);
  for (uint64_t entry = 0; entry < 12; ++entry) {
    Passes(kBar4 + 0x1000 * entry + 0xff0, 16, kBase + 0x100000 * entry + 0xff0);
  }
  Refuses(kBar4 + 0xc000, 4, Refusal::kOutOfRange, 4);
  W(1, lutoffset::kOffset, LutEntry(3));
  CHECK(R(1, lutldata::kOffset) == static_cast<uint32_t>(kBase));
  CHECK(R(1, lutmdata::kOffset) == kBase >> 32);
  CHECK(R(1, lutudata::kOffset) == LutTarget(4));
}

TEST_CASE_METHOD(Windows, "a lookup entry that does not exist reads as zero, and keeps nothing") {
  const auto exists = [](uint32_t bar, uint32_t entry) {
    return (bar == 2 || bar == 4) && entry < 24;
  };
  const auto word = [](uint32_t bar, uint32_t entry) { return 0x10000 * bar + 0x100 * entry + 4; };
  for (const bool writing : {true, false}) {
    for (uint32_t bar = 0; bar < 8; ++bar) {
      for (const uint32_t entry : {0, 23, 24, 31}) {
        W(1, lutoffset::kOffset, lutoffset::kBar(bar) | lutoffset::kEntry(entry));
        for (const uint64_t offset : {lutldata::kOffset, lutmdata::kOffset}) {
          if (writing) W(1, offset, word(bar, entry));
          CHECK(R(1, offset) == (exists(bar, entry) ? word(bar, entry) : 0));
        }
      }
    }
  }
}

TEST_CASE_METHOD(Windows, "crossing needs a mapping entry for the requester and its partition") {
  const uint32_t id = hosts[1].id;
  const uint32_t invalid = MappingEntry(id, 1) & ~ntmtbldata::kValid.Mask();
  Passes(kBar1, 4, kBase);
  for (const uint32_t wrong : {0U, invalid, MappingEntry(id, 2), MappingEntry(id + 1, 1)}) {
    W(1, ntmtbldata::kOffset, wrong);
    Refuses(kBar1, 4, Refusal::kNoMapping, 1);
  }
  W(1, ntctl::kOffset, ntctl::kCpen(1) | ntctl::kIdprotdis(1));
  Passes(kBar1, 4, kBase);
  W(1, ntctl::kOffset, ntctl::kCpen(1));
  W(1, ntmtbldata::kOffset, 0);
  for (uint32_t entry = 6; entry < 64; ++entry) {
    W(3, ntmtbladdr::kOffset, entry);
    W(3, ntmtbldata::kOffset, MappingEntry(id, 1));
    Passes(kBar1, 4, kBase);
    W(3, ntmtbldata::kOffset, 0);
  }
  W(1, ntmtbldata::kOffset, MappingEntry(id, 1));
  Passes(kBar1, 4, kBase);
  ++hosts[1].id;
  Refuses(kBar1, 4, Refusal::kNoMapping, 1);
}

TEST_CASE_METHOD(Windows, "an entry that changes during a search counts from then on") {
  const uint32_t entry = MappingEntry(hosts[1].id, 1);
  const bool added = GENERATE(false, true);
  W(3, ntmtbladdr::kOffset, 1);
  for (unsigned delay = 0; delay < 80; ++delay) {
    CAPTURE(added, delay);
    W(3, ntmtbldata::kOffset, added ? 0 : entry);
    Post(1, Kind::kMemoryWrite, kBar1, BytesOf(delay));
    Run(delay);
    W(3, ntmtbldata::kOffset, added ? entry : 0);
    REQUIRE(Read(1, kBar1, 4).has_value() == added);
  }
}

TEST_CASE_METHOD(Windows, "each other refusal is counted with its reason") {
  Refuses(kBar1 + 0x100000, 4, Refusal::kNoWindow, 7);
  Refuses(kBar1 + (1ULL << 32), 4, Refusal::kNoWindow, 7);
  Refuses(kBar1, 0, Refusal::kMalformed, 7);
  Refuses(kBar1, 65, Refusal::kMalformed, 7);
  Refuses(kBar0 + outdbellset::kOffset + 1, 4, Refusal::kMalformed, 7);
  Refuses(kBar0 + outdbellset::kOffset, 8, Refusal::kMalformed, 7);
  CHECK(R(4, indbellsts::kOffset) == 0);
  for (const uint32_t target : {1U, 6U, 12U}) {
    SetLut(1, 9, kBase, target);
    Refuses(kBar2 + 9 * kSlot, 4, Refusal::kBadTarget, 8 + 9);
  }
  for (const unsigned host : {1U, 4U}) {
    SetLink(host, false);
    Refuses(kBar1, 4, Refusal::kLinkDown, 1);
    SetLink(host, true);
  }
  W(4, pcicmdsts::kOffset, pcicmdsts::kMemory(1));
  Refuses(kBar1, 4, Refusal::kNoBusMaster, 1);
  W(4, pcicmdsts::kOffset, kMemoryAndBusMaster);
  W(1, pcicmdsts::kOffset, pcicmdsts::kBme(1));
  Refuses(kBar1, 4, Refusal::kNoWindow, 7);
  W(1, pcicmdsts::kOffset, kMemoryAndBusMaster);
  Passes(kBar1, 4, kBase);

  W(1, ntctl::kOffset, 0);
  Write(1, kBar1, BytesOf(5));
  CHECK(hosts[4].memory.Read(kBase, 4) == BytesOf(5));
  CHECK(Read(1, kBar1, 4) == std::nullopt);
  CHECK(Refused(1, Refusal::kNoCompletion) == 1);
}

}  // namespace
}  // namespace belfry::bench
