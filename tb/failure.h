#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace belfry::tb {

// A hardware check failed, or the run is stuck: exit status 1. what() begins with the cycle.
class Failure : public std::runtime_error {
 public:
  Failure(uint64_t cycle, const std::string& cause)
      : std::runtime_error("cycle " + std::to_string(cycle) + ": " + cause), cycle_(cycle) {}
  [[nodiscard]] uint64_t cycle() const { return cycle_; }

 private:
  uint64_t cycle_;
};

// A file or folder cannot be used: exit status 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace belfry::tb
