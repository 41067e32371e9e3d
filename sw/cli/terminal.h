// The person at the terminal during a long run: a line of progress, and Ctrl-C.
#pragma once

#include <chrono>
#include <csignal>
#include <cstdint>
#include <stdexcept>

#include "sw/base/failure.h"

namespace belfry::cli {

class Interrupted : public std::runtime_error {
 public:
  explicit Interrupted(int signal)
      : std::runtime_error(signal == SIGINT ? "interrupted" : "terminated"), signal_(signal) {}
  [[nodiscard]] int exit_status() const { return kKilledStatus + signal_; }

 private:
  int signal_;
};

// From now on, a closed pipe ends the program only once its files are whole, and a file that
// outgrows its limit gives an error in place of a signal.
void GuardOutputStreams();
// Throws InputError if some of the standard output was lost.
void FlushStandardOutput();

// Catches SIGINT, SIGTERM and SIGHUP while it exists; a second one has its usual effect.
class Terminal {
 public:
  Terminal();
  ~Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;

  // Cheap enough to call in every cycle. Throws Interrupted.
  void Attend(uint64_t cycle, uint64_t evaluated) {
    if (++calls_ % 64 == 0) Look(cycle, evaluated);
  }

 private:
  using Clock = std::chrono::steady_clock;

  void Look(uint64_t cycle, uint64_t evaluated);

  bool is_terminal_;
  bool shown_ = false;
  uint64_t calls_ = 0;
  Clock::time_point last_time_ = Clock::now();
  uint64_t last_evaluated_ = 0;
};

}  // namespace belfry::cli
