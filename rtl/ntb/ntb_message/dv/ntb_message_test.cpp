// Message registers, and their routes.
#include "rtl/ntb/dv/fixtures.h"

namespace belfry::bench {
namespace {

TEST_CASE_METHOD(Listening, "a message goes where its route says, and its masks hold") {
  const uint32_t message = GENERATE(range(0U, 4U));
  const uint32_t slot = 3 - message;
  Route(5, message, 2, slot);
  CHECK(GR(0, 0x3ee00 + 0x20 * message + 4 * 5) == slot + 0x20);
  W(2, 0x464, 0x10000U << slot);
  W(5, 0x464, 1U << message);
  Post(5, 0x430 + 4 * message, 0x11);
  Post(5, 0x430 + 4 * message, 0x22);
  CHECK(R(5, 0x460) == 1U << message);  // straight after the send
  CHECK(R(2, 0x440 + 4 * slot) == 0x11);
  CHECK(R(2, 0x450 + 4 * slot) == 5);
  CHECK(R(2, 0x460) == 0x10000U << slot);  // reading did not free it
  for (const unsigned host : {2U, 5U}) {
    CHECK(TakeMsis(host) == 0);
    W(host, 0x464, 0);
    CHECK(TakeMsis(host) == 1);
    W(host, 0x404, 0xff);
    CHECK(R(host, 0x404) == 1);
    W(host, 0x460, 0x000f000f);
    CHECK(R(host, 0x404) == 0);
  }
  Route(5, message, 6, 0);
  W(5, 0x430 + 4 * message, 0x33);
  CHECK(R(5, 0x460) == 1U << message);
}

TEST_CASE_METHOD(Listening, "of senders in one cycle, one wins each register and the rest fail") {
  for (unsigned host = 1; host < kHosts; ++host) Route(host, 0, 0, host == 5 ? 3 : 1);
  for (unsigned host = 1; host < kHosts; ++host) Post(host, 0x430, 0x100 + host);
  Settle();
  const uint32_t winner = R(0, 0x454);
  CHECK(R(0, 0x460) == 0xa0000);
  CHECK(R(0, 0x444) == 0x100 + winner);
  CHECK(R(0, 0x44c) == 0x105);
  for (unsigned host = 1; host < kHosts; ++host) {
    CHECK(R(host, 0x460) == (host == winner || host == 5 ? 0 : 1));
  }
}

TEST_CASE_METHOD(Listening, "a set beats a clear of a message register") {
  Route(0, 0, 1, 0);
  Post(0, 0x430, 7);
  W(1, 0x460, 0x10000);
  CHECK(R(1, 0x460) == 0x10000);
  CHECK(R(1, 0x440) == 7);
}

}  // namespace
}  // namespace belfry::bench
