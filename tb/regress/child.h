// Runs a program to its end, and reads what a run of belfry says about itself.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace belfry::regress {

inline constexpr const char* kOverTheTimeLimit = "over the time limit";

struct Ending {
  int status = 0;   // as wait gives it
  std::string log;  // standard output and error
  double seconds = 0;
  bool interrupted = false;  // by a signal to this process, which the child then gets as SIGTERM

  [[nodiscard]] bool passed() const { return status == 0; }
  [[nodiscard]] bool refused() const;  // wrong usage, bad input, or a file that it could not write
  [[nodiscard]] bool stopped() const;  // by Ctrl-C or the like
  // One line, without the cycle.
  [[nodiscard]] std::string Cause() const;
  [[nodiscard]] std::optional<uint64_t> FailingCycle() const;
  // Where a recorded run says to look, which in a hang is long before the watchdog fires.
  [[nodiscard]] std::optional<uint64_t> SuspectCycle() const;
  // Empty unless a recorded run could link one to its failure.
  [[nodiscard]] std::string LikelyCause() const;
  [[nodiscard]] std::string LikelyBlock() const;
};

// A time limit of 0 seconds is none.
Ending RunProgram(const std::string& program, std::vector<std::string> arguments,
                  unsigned time_limit);
Ending RunBelfry(const std::vector<std::string>& arguments, unsigned time_limit);
// A path in a form that cannot pass for an option, or for a workload's name.
std::string AsOperand(const std::string& path);
// As a person would type it.
std::string BelfryCommand(const std::vector<std::string>& arguments);

// The cause without its numbers, which failures of one kind then share.
std::string KindOf(const std::string& cause);

}  // namespace belfry::regress
