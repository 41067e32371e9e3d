// Turns a failed RTL assertion into an exception, thrown from the model's eval().
#pragma once

#include <stdexcept>

namespace belfry::tb {

// what() is "assertion PATH.NAME failed (FILE:LINE)".
class RtlAssertion : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Stands in for printf inside Verilator's runtime.
int RtlPrintf(const char* format, ...) __attribute__((format(printf, 1, 2)));

}  // namespace belfry::tb
