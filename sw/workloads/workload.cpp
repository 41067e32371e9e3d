#include "sw/workloads/workload.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

namespace belfry::workloads {
namespace {

std::optional<uint64_t> ParseNumber(std::string_view text) {
  static constexpr std::pair<std::string_view, unsigned> kSuffixes[] = {
      {"", 0},     {"k", 10}, {"K", 10},   {"KiB", 10}, {"M", 20},
      {"MiB", 20}, {"G", 30}, {"GiB", 30}, {"TiB", 40}};
  int base = 10;
  if (text.starts_with("0x")) {
    text.remove_prefix(2);
    base = 16;
  }
  uint64_t value = 0;
  const char* const end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, value, base);
  if (error != std::errc()) return std::nullopt;
  for (const auto& [suffix, shift] : kSuffixes) {
    if (std::string_view(rest, end) == suffix && value <= UINT64_MAX >> shift) {
      return value << shift;
    }
  }
  return std::nullopt;
}

bool IsChoice(std::string_view choices, std::string_view value) {
  return value.find('|') == std::string_view::npos &&
         fmt::format("|{}|", choices).find(fmt::format("|{}|", value)) != std::string::npos;
}

}  // namespace

Settings::Settings(std::span<const Option> options, uint64_t seed)
    : options_(options), seed_(seed) {
  for (const Option& option : options) {
    values_.emplace(option.name, option.fallback.empty() ? "0" : option.fallback);
  }
}

Settings& Settings::Set(std::string_view name, std::string_view value) {
  const auto option = std::ranges::find(options_, name, &Option::name);
  if (option == options_.end()) {
    throw UsageError(fmt::format("this workload has no option --{}", name));
  }
  if (option->kind == Option::Kind::kChoice) {
    if (!IsChoice(option->choices, value)) {
      throw UsageError(fmt::format("--{} must be {}, not '{}'", name, option->choices, value));
    }
  } else if (const auto number = ParseNumber(value);
             !number || *number < option->min || *number > option->max) {
    throw UsageError(fmt::format("--{} must be a number from {} to {}, not '{}'", name, option->min,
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

const Workload& FindWorkload(std::string_view name) {
  std::string known;
  for (const Workload* workload : AllWorkloads()) {
    if (workload->name == name) return *workload;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", workload->name);
  }
  throw UsageError(fmt::format("unknown workload '{}'; choose from {}", name, known));
}

void RunWorkload(const Workload& workload, Cluster& cluster, const Settings& settings,
                 Outcome& outcome) {
  try {
    workload.run(cluster, settings, outcome);
  } catch (const Failure& failure) {
    outcome.Expect(fmt::format("{} runs to its end", workload.name), false, failure.what());
  }
}

}  // namespace belfry::workloads
