// Runs a program to its end, and reads what a run of belfry says about itself.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace belfry::regress {

struct Ending {
  int status = 0;   // as wait gives it
  std::string log;  // standard output and error
  double seconds = 0;
  bool interrupted = false;  // by a signal to this process, which the child then gets as SIGTERM

  [[nodiscard]] bool passed() const { return status == 0; }
  [[nodiscard]] bool timed_out() const;
  // One line, without the cycle.
  [[nodiscard]] std::string Cause() const;
  [[nodiscard]] std::optional<uint64_t> FailingCycle() const;
  // Where a recorded run says to look, which in a hang is long before the watchdog fires.
  [[nodiscard]] std::optional<uint64_t> SuspectCycle() const;
};

// A time limit of 0 seconds is none.
Ending RunProgram(const std::string& program, std::vector<std::string> arguments,
                  unsigned time_limit);
Ending RunBelfry(const std::vector<std::string>& arguments, unsigned time_limit);
// As a person would type it.
std::string BelfryCommand(const std::vector<std::string>& arguments);

// The cause without its numbers, which failures of one kind then share.
std::string KindOf(const std::string& cause);

}  // namespace belfry::regress
