// MSI and INTx.
#include "rtl/ntb/dv/fixtures.h"

namespace belfry::bench {
namespace {

TEST_CASE_METHOD(Listening, "an event interrupts while a doorbell, or another event, is pending") {
  OpenEvents();
  W(1, indbellmsk::kOffset, 0);
  W(0, outdbellset::kOffset, 1);
  CHECK(TakeMsis(1) == 1);
  W(0, outdbellset::kOffset, 2);
  CHECK(TakeMsis(1) == 0);
  W(0, ntgsignal::kOffset, 1);
  CHECK(TakeMsis(1) == 1);
  CHECK(R(1, ntintsts::kOffset) == (kDoorbellSource | kEventSource));
  W(1, ntintsts::kOffset, kEventSource);
  W(2, ntgsignal::kOffset, 1);
  CHECK(TakeMsis(1) == 1);
  CHECK(GR(1, gas::segsigsts::kOffset) == 5);
}

TEST_CASE_METHOD(Listening, "NTINTMSK holds each source back from MSI and from INTx") {
  const uint32_t bit = GENERATE(kMessageSource, kDoorbellSource, kEventSource);
  const bool msi = GENERATE(false, true);
  OpenEvents();
  Route(0, 0, 1, 0);
  W(1, msicap::kOffset, msicap::kEnable(msi));
  W(1, indbellmsk::kOffset, 0);
  W(1, msgstsmsk::kOffset, 0);
  W(1, ntintmsk::kOffset, bit);
  W(0,
    bit == kMessageSource ? outmsg::kOffset
                          : (bit == kDoorbellSource ? outdbellset::kOffset : ntgsignal::kOffset),
    1);
  CHECK(R(1, ntintsts::kOffset) == bit);
  CHECK(TakeMsis(1) == 0);
  CHECK_FALSE(intx(1));

  W(1, ntintmsk::kOffset, ~bit);
  CHECK(TakeMsis(1) == (msi ? 1 : 0));
  CHECK(intx(1) == !msi);
  W(1, pcicmdsts::kOffset, kMemoryAndBusMaster | pcicmdsts::kIntxDisable(1));
  CHECK_FALSE(intx(1));
}

TEST_CASE_METHOD(Listening, "an MSI waits for BME, and is forgotten if its cause goes first") {
  W(1, indbellmsk::kOffset, 0);
  for (const bool withdrawn : {true, false}) {
    W(1, pcicmdsts::kOffset, pcicmdsts::kMemory(1));
    W(0, outdbellset::kOffset, 1);
    CHECK(TakeMsis(1) == 0);
    if (withdrawn) W(1, indbellsts::kOffset, 1);
    W(1, pcicmdsts::kOffset, kMemoryAndBusMaster);
    CHECK(TakeMsis(1) == (withdrawn ? 0 : 1));
  }
}

// Some offset makes the two meet. Whichever it is, the handler must hear of the second event.
TEST_CASE_METHOD(Listening, "a set beats a clear of SEVENT, and interrupts again") {
  OpenEvents();
  unsigned survived = 0;
  for (unsigned delay = 0; delay < 12; ++delay) {
    W(0, ntgsignal::kOffset, 1);
    TakeMsis(1);
    for (unsigned cycle = 0; cycle < 12; ++cycle) {
      if (cycle == delay) hosts[2].link_up = !hosts[2].link_up;
      if (cycle == 5) Post(1, ntintsts::kOffset, kEventSource);
      Step();
    }
    Settle();
    const bool latched = R(1, ntintsts::kOffset) == kEventSource;
    CHECK(TakeMsis(1) == (latched ? 1 : 0));
    survived += latched ? 1 : 0;
  }
  CHECK(survived == 7);  // the event needs two cycles to the latch, and so does the clear
}

}  // namespace
}  // namespace belfry::bench
