// Ties simulated time to the wall clock, which is the one that applications live by.
//
// Idle time passes at the wall clock's rate. Busy time passes thousands of times slower, so one
// busy QP would put off another's time-out for minutes. The pacer therefore counts the wall time
// that a NIC's timer has waited. Once the timer is overdue it has new doorbells held back, so that
// the hardware drains and the wait can be skipped. A NIC's deadline is only a lower bound, which
// healthy traffic leaves standing too; the hold then ends with no timer left.
#pragma once

#include <chrono>

namespace belfry::server {

using Duration = std::chrono::nanoseconds;
inline constexpr Duration kNever = Duration::max();

// Simulated time from now until each, or kNever.
struct Deadlines {
  Duration any = kNever;
  Duration nic = kNever;
};

class Pacer {
 public:
  [[nodiscard]] bool holding_doorbells() const { return holding_; }

  // The hardware has been evaluated for this much wall time.
  void Worked(Duration wall, Duration nic_deadline);
  // A client has asked for something.
  void NoteClientWork() { unprompted_ = false; }

  // The hardware is idle. Returns how long to sleep, unless a client calls.
  Duration BeginIdle(Deadlines deadlines);
  // Returns how much simulated time to skip after sleeping for `wall`.
  Duration EndIdle(Duration wall, Deadlines deadlines);

 private:
  static constexpr Duration kMinPatience = std::chrono::milliseconds(250);

  bool holding_ = false;
  Duration held_for_{};
  Duration timer_wait_{};
  // A timer must wait this long for a hold. It grows while holds find that nothing was stuck.
  Duration patience_ = kMinPatience;
  // Work that no client asked for, such as the link's heartbeat, is paid for with sleep.
  bool unprompted_ = false;
  Duration rest_{};
};

}  // namespace belfry::server
