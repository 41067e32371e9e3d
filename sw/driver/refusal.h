#pragma once

#include <cerrno>
#include <string>
#include <system_error>

namespace belfry::driver {

// Unwinds a request. Context::Call turns it into the errno value that the caller gets.
class Refusal : public std::system_error {
 public:
  explicit Refusal(int error) : std::system_error(error, std::generic_category()) {}
  Refusal(int error, const std::string& what)
      : std::system_error(error, std::generic_category(), what) {}
};

inline void Require(bool condition, int error = EINVAL) {
  if (!condition) throw Refusal(error);
}

}  // namespace belfry::driver
