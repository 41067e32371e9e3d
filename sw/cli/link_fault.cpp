#include "sw/cli/link_fault.h"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "sw/workloads/workload.h"

namespace belfry::cli {
namespace {

constexpr double kLongestNanoseconds = 1e18;

std::optional<hal::Duration> ParseTime(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, double>, 4> kUnits = {
      {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}}};
  double value = 0;
  const auto [unit, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc()) return std::nullopt;
  if (text == "0") return hal::Duration(0);
  for (const auto& [name, scale] : kUnits) {
    if (name == std::string_view(unit, text.end()) && value >= 0 &&
        value * scale <= kLongestNanoseconds) {
      return hal::Duration(std::llround(value * scale));
    }
  }
  return std::nullopt;
}

}  // namespace

LinkFault ParseLinkFault(LinkFault::Kind kind, std::string_view text) {
  LinkFault fault{.kind = kind};
  const auto [at, error] = std::from_chars(text.begin(), text.end(), fault.host);
  const std::string_view rest(at, text.end());
  if (error == std::errc() && rest.starts_with('@')) {
    const size_t plus = rest.find('+');
    const auto start = ParseTime(rest.substr(0, plus).substr(1));
    if (plus != std::string_view::npos) fault.duration = ParseTime(rest.substr(plus + 1));
    if (start && (plus == std::string_view::npos || fault.duration)) {
      fault.start = *start;
      return fault;
    }
  }
  throw workloads::UsageError(fmt::format(
      "{} takes HOST@START or HOST@START+DURATION, with times in ns, us, ms or s, such as "
      "1@20us+100ms; not '{}'",
      fault.option(), text));
}

}  // namespace belfry::cli
