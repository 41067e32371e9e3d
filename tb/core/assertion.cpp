#include "tb/core/assertion.h"

#include <verilated.h>

#include <array>
#include <cstdarg>
#include <cstdio>
#include <string>
#include <string_view>
#include <utility>

namespace belfry::tb {
namespace {

// Verilator names the assertion only in the message that it prints before it stops.
std::string& FailedName() {
  thread_local std::string name;
  return name;
}

}  // namespace

int RtlPrintf(const char* format, ...) {
  std::array<char, 1024> buffer{};
  va_list arguments;
  va_start(arguments, format);
  const int length = std::vsnprintf(buffer.data(), buffer.size(), format, arguments);
  va_end(arguments);

  constexpr std::string_view kLead = "Assertion failed in ";
  const std::string_view text = buffer.data();
  if (const size_t lead = text.find(kLead); lead != std::string_view::npos) {
    const std::string_view rest = text.substr(lead + kLead.size());
    FailedName() = rest.substr(0, rest.find_first_of(":\n"));
  } else {
    std::fputs(buffer.data(), stderr);
  }
  return length;
}

}  // namespace belfry::tb

// NOLINTBEGIN(readability-identifier-naming): Verilator's names
void vl_stop(const char* filename, int linenum, const char* /*hier*/) {
  throw belfry::tb::RtlAssertion("assertion " + std::exchange(belfry::tb::FailedName(), "") +
                                 " failed (" + filename + ":" + std::to_string(linenum) + ")");
}

void vl_fatal(const char* filename, int linenum, const char* /*hier*/, const char* msg) {
  const bool located = filename != nullptr && *filename != '\0';
  throw belfry::tb::RtlAssertion(
      msg + (located ? std::string(" (") + filename + ":" + std::to_string(linenum) + ")" : ""));
}
// NOLINTEND(readability-identifier-naming)
