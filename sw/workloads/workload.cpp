#include "sw/workloads/workload.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>
#include <utility>

namespace belfry::workloads {
namespace {

struct Unit {
  std::string_view name;
  double scale;
};

// A space may stand before the unit, whose case does not matter.
std::optional<double> ParseQuantity(std::string_view text, std::span<const Unit> units) {
  double value = 0;
  const auto [rest, error] =
      std::from_chars(text.begin(), text.end(), value, std::chars_format::fixed);
  std::string unit(rest, text.end());
  if (unit.size() > 1 && unit.starts_with(' ')) unit.erase(0, 1);
  for (char& letter : unit)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const auto found = std::ranges::find(units, unit, &Unit::name);
  if (error != std::errc() || found == units.end()) return std::nullopt;
  value *= found->scale;
  return value >= 0 && value <= 0x1p53 ? std::optional(value) : std::nullopt;
}

bool IsChoice(std::string_view choices, std::string_view value) {
  return value.find('|') == std::string_view::npos &&
         fmt::format("|{}|", choices).find(fmt::format("|{}|", value)) != std::string::npos;
}

}  // namespace

std::optional<uint64_t> ParseNumber(std::string_view text) {
  // KB and MB are left out: they mean 1000 to some and 1024 to others.
  static constexpr Unit kUnits[] = {{"b", 1},        {"k", 0x1p10},   {"kib", 0x1p10},
                                    {"m", 0x1p20},   {"mib", 0x1p20}, {"g", 0x1p30},
                                    {"gib", 0x1p30}, {"tib", 0x1p40}};
  const bool hexadecimal = text.starts_with("0x");
  uint64_t number = 0;
  const auto [rest, error] = std::from_chars(text.begin() + (hexadecimal ? 2 : 0), text.end(),
                                             number, hexadecimal ? 16 : 10);
  if (error == std::errc() && rest == text.end()) return number;
  const auto bytes = ParseQuantity(text, kUnits);
  if (!bytes || *bytes != std::floor(*bytes)) return std::nullopt;
  return static_cast<uint64_t>(*bytes);
}

std::optional<hal::Duration> ParseTime(std::string_view text) {
  static constexpr Unit kUnits[] = {{"ns", 1},        {"us", 1e3}, {"\u00b5s", 1e3},
                                    {"\u03bcs", 1e3}, {"ms", 1e6}, {"s", 1e9}};
  if (text == "0") return hal::Duration(0);
  const auto nanoseconds = ParseQuantity(text, kUnits);
  return nanoseconds ? std::optional(hal::Duration(std::llround(*nanoseconds))) : std::nullopt;
}

Settings::Settings(std::span<const Option> options, uint64_t seed)
    : options_(options), seed_(seed) {
  for (const Option& option : options) {
    values_.emplace(option.name, option.fallback.empty() ? "0" : option.fallback);
  }
}

Settings& Settings::Set(std::string_view name, std::string_view value) {
  const auto option = std::ranges::find(options_, name, &Option::name);
  if (option == options_.end()) {
    throw InputError(fmt::format("this workload has no option --{}", name));
  }
  if (option->kind == Option::Kind::kFlag && (value == "true" || value == "false")) {
    value = value == "true" ? "1" : "0";
  }
  if (option->kind == Option::Kind::kChoice) {
    if (!IsChoice(option->choices, value)) {
      throw InputError(fmt::format("--{} must be {}, not '{}'", name, option->choices, value));
    }
  } else if (const auto number = ParseNumber(value);
             !number || *number < option->min || *number > option->max) {
    throw InputError(fmt::format("--{} must be a number from {} to {}, not '{}'", name, option->min,
                                 option->max, value));
  }
  values_.insert_or_assign(std::string(name), std::string(value));
  return *this;
}

const std::string& Settings::Text(std::string_view name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) throw std::logic_error(fmt::format("no option --{}", name));
  return found->second;
}

uint64_t Settings::Number(std::string_view name) const {
  const auto number = ParseNumber(Text(name));
  if (!number) throw std::logic_error(fmt::format("--{} is not a number", name));
  return *number;
}

bool Outcome::Expect(std::string name, bool passed, std::string detail) {
  checks.push_back({std::move(name), passed, std::move(detail)});
  return passed;
}

void Outcome::Measure(std::string key, std::string label, double value, std::string unit) {
  figures.push_back({std::move(key), std::move(label), value, std::move(unit)});
}

bool Outcome::passed() const {
  return !checks.empty() && std::ranges::all_of(checks, &Check::passed);
}

double Outcome::figure(std::string_view key) const {
  const auto found = std::ranges::find(figures, key, &Figure::key);
  if (found == figures.end()) throw std::logic_error(fmt::format("no figure {}", key));
  return found->value;
}

void ExpectWithin(const Settings& settings, uint64_t cycles, Outcome& outcome) {
  const uint64_t limit = settings.Number(kWithin.name);
  if (limit == 0) return;
  outcome.Expect("the traffic ends in time", cycles <= limit,
                 fmt::format("it took {} cycles, and --within allows {}", cycles, limit));
}

void RunWorkload(const Workload& workload, Cluster& cluster, const Settings& settings,
                 Outcome& outcome) {
  try {
    workload.run(cluster, settings, outcome);
  } catch (const Failure& failure) {
    if (failure.hardware_stopped()) throw;
    outcome.Expect(fmt::format("{} runs to its end", workload.name), false, failure.what());
  }
}

}  // namespace belfry::workloads
