// The two ways in which a run can go wrong.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace belfry {

// Plus the signal's number, as a shell reports a program that a signal ended.
inline constexpr int kKilledStatus = 128;

// A check failed, or the run is stuck: exit status 1.
class Failure : public std::runtime_error {
 public:
  // Software found it, and the hardware can go on.
  using std::runtime_error::runtime_error;
  // The hardware has stopped. what() begins with the cycle.
  Failure(uint64_t cycle, const std::string& cause)
      : std::runtime_error("cycle " + std::to_string(cycle) + ": " + cause),
        cycle_(cycle),
        hardware_stopped_(true) {}

  [[nodiscard]] bool hardware_stopped() const { return hardware_stopped_; }
  // When the hardware stopped.
  [[nodiscard]] uint64_t cycle() const { return cycle_; }

 private:
  uint64_t cycle_ = 0;
  bool hardware_stopped_ = false;
};

// Wrong usage, bad input, or a file that cannot be read or written: exit status 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace belfry
