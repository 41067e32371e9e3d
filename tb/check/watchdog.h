// Ends a run that has stopped getting anywhere.
#pragma once

#include <cstdint>

#include "tb/core/environment.h"

namespace belfry::check {

class Watchdog {
 public:
  explicit Watchdog(tb::Environment& environment) : environment_(environment) {}

  void set_enabled(bool enabled) {
    enabled_ = enabled;
    environment_.progressed = true;
  }

  // Before each step. A `bounded` wait ends by itself, so heartbeats do not count against it.
  void BeforeBusyStep(bool bounded);
  void BeforeIdleStep(uint64_t until, bool bounded, bool nic_timer_runs);

 private:
  void Refresh();

  tb::Environment& environment_;
  bool enabled_ = true;
  uint64_t progress_cycle_ = 0;
  uint64_t busy_cycles_ = 0;
  uint64_t busy_in_a_row_ = 0;
};

}  // namespace belfry::check
