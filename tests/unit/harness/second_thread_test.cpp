#include "tb/core/second_thread.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <stdexcept>

#include "tb/core/crew.h"
#include "tests/support/catch.h"

namespace belfry::tb {
namespace {

void Nothing() {}

TEST_CASE("a second thread's job runs exactly once a call, and is over when the call is") {
  int jobs = 0;
  int own = 0;
  SecondThread thread([&](uint32_t step) { jobs += static_cast<int>(step); });
  for (int call = 1; call <= 100000; ++call) {
    thread.RunBeside(
        1, [&] { ++own; }, Nothing);
    if (jobs != call || own != call) FAIL("call " << call << ": " << jobs << " and " << own);
  }
  CHECK(jobs == 100000);
}

TEST_CASE("what a second thread's job throws reaches the caller, once") {
  std::atomic<bool> begun = false;
  SecondThread thread([&](uint32_t) {
    if (!begun.exchange(true)) throw std::runtime_error("from the job");
  });
  // The wait leaves the job to the other thread, unless that has missed its waking.
  const auto wait = [&] {
    for (int turn = 0; turn < 100000 && !begun; ++turn) std::this_thread::yield();
  };
  CHECK_THROWS_WITH(thread.RunBeside(0, wait, Nothing), "from the job");
  CHECK_NOTHROW(thread.RunBeside(0, wait, Nothing));
}

TEST_CASE("a second thread's job runs even if the caller's own work throws") {
  int jobs = 0;
  SecondThread thread([&](uint32_t) { ++jobs; });
  for (int call = 1; call <= 1000; ++call) {
    CHECK_THROWS_WITH(thread.RunBeside(
                          0, [] { throw std::runtime_error("own"); }, Nothing),
                      "own");
    REQUIRE(jobs == call);
  }
}

TEST_CASE("the caller does a second thread's jobs while that is on an errand") {
  int jobs = 0;
  SecondThread thread([&](uint32_t) { ++jobs; });
  for (int round = 1; round <= 100; ++round) {
    std::promise<void> release;
    auto errand = thread.Send([released = release.get_future().share()] {
      released.wait();
      throw std::runtime_error("from the errand");
    });
    thread.RunBeside(0, Nothing, Nothing);
    CHECK(jobs == round);
    release.set_value();
    CHECK_THROWS_WITH(errand.get(), "from the errand");
  }
}

TEST_CASE("a second thread keeps off its caller's processor") {
  cpu_set_t allowed;
  REQUIRE(sched_getaffinity(0, sizeof(allowed), &allowed) == 0);
  SecondThread thread([](uint32_t) {});
  thread.RunBeside(0, Nothing, Nothing);
  int its_processors = 0;
  thread.Send([&] { its_processors = static_cast<int>(Processors()); }).get();
  CHECK(its_processors == std::max(CPU_COUNT(&allowed) - 1, 1));
}

TEST_CASE(
    "the balance finds the quickest share and follows it, and a lost processor misleads none") {
  using std::chrono::nanoseconds;
  Balance balance;
  for (const unsigned quickest : {2U, 0U, 7U, 1U}) {
    constexpr unsigned kRound = Balance::kShares * Balance::kSpellsPerLateTrial;
    unsigned on_quickest = 0;
    for (unsigned spell = 0; spell < 4 * kRound; ++spell) {
      const bool right = balance.share() == quickest;
      on_quickest += spell >= 2 * kRound && right ? 1 : 0;
      const bool interrupted = spell >= 2 * kRound && spell % 5 == 0;
      balance.Ended(nanoseconds(interrupted ? 9000 : right ? 1000 : 1100));
    }
    CHECK(on_quickest == 2 * Balance::kShares * (Balance::kSpellsPerLateTrial - 1));
  }
}

TEST_CASE("a crew of any size clocks each model that has work, once") {
  constexpr unsigned kHosts = 5;
  std::array<int, 32> clocked{};
  Crew crew(
      kHosts, GENERATE(0, 1, 2, 3, 6),
      [&](uint32_t models) {
        for (size_t bit = 0; bit < clocked.size(); ++bit) {
          if (models >> bit & 1) ++clocked.at(bit);
        }
      },
      [](uint32_t) {});
  constexpr int kRounds = 1000;  // enough for work to move
  for (uint32_t run = 0; run < kRounds << kHosts; ++run) {
    const uint32_t nics = run % (1U << kHosts);
    for (const uint32_t ntb : {0U, Crew::kSwitch}) crew.Run(nics | ntb | Crew::kWatchers);
  }
  std::array<int, 32> expected = {32, 32, 32, 32, 32};
  expected.at(std::countr_zero(Crew::kSwitch)) = 32;
  expected.at(std::countr_zero(Crew::kWatchers)) = 64;
  for (int& count : expected) count *= kRounds;
  CHECK(clocked == expected);
}

}  // namespace
}  // namespace belfry::tb
