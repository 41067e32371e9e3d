// Timers and interrupts. Their handlers run only from RunDue.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <utility>

#include "sw/hal/hal.h"
#include "tb/core/environment.h"

namespace belfry::tb {

class Scheduler {
 public:
  explicit Scheduler(Environment& environment) : environment_(environment) {}

  std::unique_ptr<hal::Registration> StartTimer(uint64_t cycle, hal::Handler handler);
  std::unique_ptr<hal::Interrupt> RequestInterrupt(unsigned host, hal::Handler handler);

  static bool IsInterruptAddress(uint64_t address) { return address >> 20 == kMsiBase >> 20; }
  // A device has written a message. One that nobody waits for is counted and dropped.
  void Deliver(unsigned host, uint32_t data, HostCounters& counters);

  [[nodiscard]] uint64_t next_due() const { return raised_.empty() ? next_timer() : 0; }
  // Runs what is due at the time of the call.
  void RunDue();

 private:
  class Timer;
  class Vector;
  using TimerKey = std::pair<uint64_t, uint64_t>;   // cycle, and order of starting
  using VectorKey = std::pair<unsigned, uint32_t>;  // host, data

  static constexpr uint64_t kMsiBase = 0xfee00000;

  [[nodiscard]] uint64_t next_timer() const {
    return timers_.empty() ? kNever : timers_.begin()->first.first;
  }

  Environment& environment_;
  std::map<TimerKey, hal::Handler> timers_;
  uint64_t timers_started_ = 0;
  std::map<VectorKey, hal::Handler> vectors_;
  uint16_t last_data_ = 0;
  std::deque<VectorKey> raised_;
};

}  // namespace belfry::tb
