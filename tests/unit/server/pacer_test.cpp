#include "sw/server/pacer.h"

#include "tests/support/catch.h"

namespace belfry::server {
namespace {

using namespace std::chrono_literals;

TEST_CASE("idle time follows the wall clock") {
  Pacer pacer;
  CHECK(pacer.BeginIdle({}) == kNever);
  CHECK(pacer.EndIdle(3s, {}) == 3s);
  CHECK(pacer.BeginIdle({67ms, 67ms}) == 67ms);
  CHECK(pacer.EndIdle(20ms, {67ms, 67ms}) == 20ms);
  CHECK(pacer.EndIdle(500ms, {47ms, 47ms}) == 47ms);
  CHECK(pacer.BeginIdle({67ms, 67ms}) == 67ms);  // oversleeping buys no second time-out
}

TEST_CASE("an overdue timer holds doorbells until it has been skipped to") {
  Pacer pacer;
  pacer.Worked(60ms, 67ms);
  CHECK_FALSE(pacer.holding_doorbells());
  pacer.Worked(900ms, 67ms);
  CHECK(pacer.holding_doorbells());
  CHECK(pacer.BeginIdle({10ms, 67ms}) == 0ms);  // a heartbeat comes first
  CHECK(pacer.EndIdle(0ms, {10ms, 67ms}) == 10ms);
  CHECK(pacer.holding_doorbells());
  CHECK(pacer.BeginIdle({57ms, 57ms}) == 0ms);
  CHECK(pacer.EndIdle(0ms, {57ms, 57ms}) == 57ms);
  CHECK(pacer.BeginIdle({67ms, 67ms}) == 67ms);
  CHECK_FALSE(pacer.holding_doorbells());
}

TEST_CASE("holds that find nothing stuck become rare, and no hold lasts") {
  Pacer pacer;
  int holds = 0;
  for (int millisecond = 0; millisecond < 20'000; ++millisecond) {
    pacer.Worked(1ms, 67ms);
    if (!pacer.holding_doorbells()) continue;
    ++holds;
    // The deadline that healthy traffic has left behind, at which nothing expires.
    pacer.EndIdle(pacer.BeginIdle({67ms, 67ms}), {67ms, 67ms});
    pacer.BeginIdle({});
  }
  CHECK(holds <= 15);
  pacer.Worked(2s, 67ms);
  REQUIRE(pacer.holding_doorbells());
  pacer.Worked(6s, 67ms);
  CHECK_FALSE(pacer.holding_doorbells());
}

TEST_CASE(
    "a heartbeat is paid for with a hundred times as much sleep, and a client's work is not") {
  Pacer pacer;
  const Deadlines heartbeat{.any = 100ms};
  pacer.EndIdle(100ms, heartbeat);
  pacer.NoteClientWork();
  pacer.Worked(5ms, kNever);
  CHECK(pacer.BeginIdle(heartbeat) == 100ms);
  pacer.EndIdle(100ms, heartbeat);
  pacer.Worked(5ms, kNever);
  CHECK(pacer.BeginIdle(heartbeat) > 500ms);
  CHECK(pacer.BeginIdle({67ms, 67ms}) == 67ms);  // a QP's timer is never put off
}

}  // namespace
}  // namespace belfry::server
