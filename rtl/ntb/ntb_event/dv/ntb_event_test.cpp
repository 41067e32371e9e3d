// Switch events, and their masks.
#include "rtl/ntb/dv/fixtures.h"

namespace belfry::bench {
namespace {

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

TEST_CASE_METHOD(Listening, "a set beats a clear of a link event") {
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

}  // namespace
}  // namespace belfry::bench
