#include "tb/check/watchdog.h"

#include <fmt/core.h>

namespace belfry::check {

using namespace tb;  // NOLINT(google-build-using-namespace)

namespace {

constexpr uint64_t kCyclesPerSecond = 1'000'000'000 / tb::kNanosecondsPerCycle;

}  // namespace

void Watchdog::Refresh() {
  if (!environment_.progressed) return;
  environment_.progressed = false;
  progress_cycle_ = environment_.cycle;
  busy_cycles_ = busy_in_a_row_ = 0;
}

void Watchdog::BeforeBusyStep(bool bounded) {
  Refresh();
  ++busy_in_a_row_;
  if (!bounded) ++busy_cycles_;
  const uint64_t limit = environment_.options.watchdog_cycles;
  if (enabled_ && (busy_cycles_ > limit || busy_in_a_row_ > limit)) {
    environment_.Fail(fmt::format("stuck: {} busy cycles have brought no progress since cycle {}",
                                  limit, progress_cycle_));
  }
}

void Watchdog::BeforeIdleStep(uint64_t until, bool bounded, bool nic_timer_runs) {
  Refresh();
  busy_in_a_row_ = 0;
  if (until == kNever) {
    environment_.Fail("stuck: software waits, but the hardware is idle and no timer is running");
    return;
  }
  const uint64_t seconds = environment_.options.watchdog_seconds;
  if (enabled_ && !bounded && !nic_timer_runs &&
      (environment_.cycle - progress_cycle_) / kCyclesPerSecond >= seconds) {
    environment_.Fail(fmt::format(
        "stuck: the hardware is idle, and {} simulated seconds have brought no progress since "
        "cycle {}",
        seconds, progress_cycle_));
  }
}

}  // namespace belfry::check
