// Switch events, and their masks.
#include "rtl/ntb/dv/fixtures.h"

namespace belfry::bench {
namespace {

constexpr uint32_t kUpClass = gas::sests::kLinkup.Mask();
constexpr uint32_t kDownClass = gas::sests::kLinkdn.Mask();
constexpr uint32_t kSignalClass = gas::sests::kGsignal.Mask();
constexpr uint32_t kLastPort = 1U << kPorts[5];

TEST_CASE_METHOD(Listening, "each mask stops a switch event, and lifting it delivers the event") {
  struct Source {
    uint32_t status, mask, bit, event_class;
  };
  const Source source =
      GENERATE(Source{gas::selinkupsts::kOffset, gas::selinkupmsk::kOffset, kLastPort, kUpClass},
               Source{gas::selinkdnsts::kOffset, gas::selinkdnmsk::kOffset, kLastPort, kDownClass},
               Source{gas::segsigsts::kOffset, gas::segsigmsk::kOffset, 1 << 5, kSignalClass});
  const unsigned stage = GENERATE(range(0U, 4U));
  CAPTURE(source.event_class, stage);
  if (source.event_class == kUpClass) {
    SetLink(5, false);
    GW(0, gas::selinkdnsts::kOffset, 0xffffffff);
  }
  OpenEvents();
  const auto block = [&](bool on) {
    if (stage == 0) GW(0, source.mask, on ? source.bit : ~source.bit);
    if (stage == 1) GW(0, gas::semsk::kOffset, on ? source.event_class : ~source.event_class);
    if (stage == 2) GW(0, gas::sepmsk::kOffset, on ? 1U << 3 : 0);
    if (stage == 3) W(3, ntintmsk::kOffset, on ? kEventSource : ~kEventSource);
  };

  block(true);
  if (source.event_class == kSignalClass) {
    W(5, ntgsignal::kOffset, 1);
  } else {
    SetLink(5, source.event_class == kUpClass);
  }
  CHECK(GR(0, source.status) == source.bit);
  CHECK(GR(0, gas::sests::kOffset) == (stage == 0 ? 0 : source.event_class));
  CHECK(R(3, ntintsts::kOffset) == (stage == 3 ? kEventSource : 0));
  CHECK(TakeMsis(3) == 0);
  CHECK(TakeMsis(4) == (stage >= 2 ? 1 : 0));

  block(false);
  CHECK(TakeMsis(3) == 1);
  GW(4, source.status, source.bit);  // another host's handler
  CHECK(GR(0, gas::sests::kOffset) == 0);
  CHECK(R(3, ntintsts::kOffset) == kEventSource);
  W(3, ntintsts::kOffset, kEventSource);
  CHECK(R(3, ntintsts::kOffset) == 0);
  CHECK(R(4, ntintsts::kOffset) == kEventSource);
}

TEST_CASE_METHOD(Listening, "a set beats a clear of a link event") {
  W(0, gasaaddr::kOffset, gas::selinkdnsts::kOffset);
  Post(0, gasadata::kOffset, 0xffffffff);
  Run(5);
  SetLink(5, false);
  CHECK(R(0, gasadata::kOffset) == kLastPort);
  SetLink(5, true);
  Post(0, gasadata::kOffset, 0xffffffff);  // a cycle later, the clear wins
  Run(4);
  SetLink(5, false);
  CHECK(R(0, gasadata::kOffset) == 0);
}

}  // namespace
}  // namespace belfry::bench
