// MSI and INTx.
#include "rtl/ntb/dv/fixtures.h"

namespace belfry::bench {
namespace {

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

// Some offset makes the two meet. Whichever it is, the handler must hear of the second event.
TEST_CASE_METHOD(Listening, "a set beats a clear of SEVENT, and interrupts again") {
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

}  // namespace
}  // namespace belfry::bench
