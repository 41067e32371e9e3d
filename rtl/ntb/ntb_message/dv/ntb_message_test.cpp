// Message registers, and their routes.
#include "rtl/ntb/dv/fixtures.h"

namespace belfry::bench {
namespace {

TEST_CASE_METHOD(Listening, "a message goes where its route says, and its masks hold") {
  const uint32_t message = GENERATE(range(0U, 4U));
  const uint32_t slot = 3 - message;
  Route(5, message, 2, slot);
  CHECK(GR(0, RouteAddress(5, message)) == RouteTo(2, slot));
  W(2, msgstsmsk::kOffset, msgstsmsk::kFull(1U << slot));
  W(5, msgstsmsk::kOffset, msgstsmsk::kFailed(1U << message));
  Post(5, OfSlot(outmsg::kOffset, message), 0x11);
  Post(5, OfSlot(outmsg::kOffset, message), 0x22);
  CHECK(R(5, msgsts::kOffset) == msgsts::kFailed(1U << message));  // straight after the send
  CHECK(R(2, OfSlot(inmsg::kOffset, slot)) == 0x11);
  CHECK(R(2, OfSlot(inmsgsrc::kOffset, slot)) == 5);
  CHECK(R(2, msgsts::kOffset) == msgsts::kFull(1U << slot));  // reading did not free it
  for (const unsigned host : {2U, 5U}) {
    CHECK(TakeMsis(host) == 0);
    W(host, msgstsmsk::kOffset, 0);
    CHECK(TakeMsis(host) == 1);
    W(host, ntintsts::kOffset, 0xff);
    CHECK(R(host, ntintsts::kOffset) == kMessageSource);
    W(host, msgsts::kOffset, msgsts::kFailed.Mask() | msgsts::kFull.Mask());
    CHECK(R(host, ntintsts::kOffset) == 0);
  }
  Route(5, message, 6, 0);
  W(5, OfSlot(outmsg::kOffset, message), 0x33);
  CHECK(R(5, msgsts::kOffset) == msgsts::kFailed(1U << message));
}

TEST_CASE_METHOD(Listening, "of senders in one cycle, one wins each register and the rest fail") {
  for (unsigned host = 1; host < kHosts; ++host) Route(host, 0, 0, host == 5 ? 3 : 1);
  for (unsigned host = 1; host < kHosts; ++host) Post(host, outmsg::kOffset, 0x100 + host);
  Settle();
  const uint32_t winner = R(0, OfSlot(inmsgsrc::kOffset, 1));
  CHECK(R(0, msgsts::kOffset) == msgsts::kFull(0b1010));
  CHECK(R(0, OfSlot(inmsg::kOffset, 1)) == 0x100 + winner);
  CHECK(R(0, OfSlot(inmsg::kOffset, 3)) == 0x105);
  for (unsigned host = 1; host < kHosts; ++host) {
    CHECK(R(host, msgsts::kOffset) == msgsts::kFailed(host != winner && host != 5));
  }
}

TEST_CASE_METHOD(Listening, "any set of ports can send in one cycle") {
  const unsigned senders = GENERATE(range(1U, 1U << kHosts));
  const auto next = [](unsigned host) { return (host + 1) % kHosts; };
  for (unsigned host = 0; host < kHosts; ++host) Route(host, 0, next(host), 0);
  for (unsigned host = 0; host < kHosts; ++host) {
    if (senders >> host & 1) Post(host, outmsg::kOffset, 0x100 + host);
  }
  Settle();
  for (unsigned host = 0; host < kHosts; ++host) {
    CHECK(R(next(host), inmsg::kOffset) == (senders >> host & 1 ? 0x100 + host : 0));
  }
}

TEST_CASE_METHOD(Listening, "a set beats a clear of a message register") {
  Route(0, 0, 1, 0);
  Post(0, outmsg::kOffset, 7);
  W(1, msgsts::kOffset, msgsts::kFull(1));
  CHECK(R(1, msgsts::kOffset) == msgsts::kFull(1));
  CHECK(R(1, inmsg::kOffset) == 7);
}

}  // namespace
}  // namespace belfry::bench
