#include "tb/core/second_thread.h"

#include <atomic>
#include <stdexcept>

#include "tests/support/catch.h"

namespace belfry::tb {
namespace {

TEST_CASE("a second thread's job runs exactly once a call, and is over when the call is") {
  int jobs = 0;
  int own = 0;
  SecondThread thread([&] { ++jobs; });
  for (int call = 1; call <= 100000; ++call) {
    thread.RunBeside([&] { ++own; });
    if (jobs != call || own != call) FAIL("call " << call << ": " << jobs << " and " << own);
  }
  CHECK(jobs == 100000);
}

TEST_CASE("what a second thread's job throws reaches the caller, once") {
  std::atomic<bool> begun = false;
  SecondThread thread([&] {
    if (!begun.exchange(true)) throw std::runtime_error("from the job");
  });
  // The wait leaves the job to the other thread, unless that has missed its waking.
  const auto wait = [&] {
    for (int turn = 0; turn < 100000 && !begun; ++turn) std::this_thread::yield();
  };
  CHECK_THROWS_WITH(thread.RunBeside(wait), "from the job");
  CHECK_NOTHROW(thread.RunBeside(wait));
}

}  // namespace
}  // namespace belfry::tb
