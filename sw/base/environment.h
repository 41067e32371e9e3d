#pragma once

#include <cstdlib>
#include <string>

namespace belfry {

inline std::string Variable(const char* name, const char* fallback = "") {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value == nullptr ? fallback : value;
}

}  // namespace belfry
