// A built-in workload: its options, its entry point and what it reports.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sw/base/failure.h"
#include "sw/workloads/cluster.h"

namespace belfry::workloads {

// Decimal or hexadecimal, or a size such as "64K" or "1.5 MiB".
std::optional<uint64_t> ParseNumber(std::string_view text);
// "0", or a number with ns, us, ms or s.
std::optional<hal::Duration> ParseTime(std::string_view text);

struct Option {
  enum class Kind { kFlag, kNumber, kChoice };

  std::string_view name;  // without the dashes
  Kind kind = Kind::kNumber;
  std::string_view help;
  std::string_view fallback = {};  // the value when it is not given
  uint64_t min = 0;
  uint64_t max = UINT64_MAX;
  std::string_view choices = {};  // "send|write"
};

// The values of a workload's options.
class Settings {
 public:
  explicit Settings(std::span<const Option> options, uint64_t seed = 1);

  // Throws InputError for an unknown name or a bad value. A flag takes 1, 0, true or false.
  Settings& Set(std::string_view name, std::string_view value);

  [[nodiscard]] uint64_t seed() const { return seed_; }
  [[nodiscard]] uint64_t Number(std::string_view name) const;
  [[nodiscard]] bool Flag(std::string_view name) const { return Number(name) != 0; }
  [[nodiscard]] const std::string& Text(std::string_view name) const;

 private:
  std::span<const Option> options_;
  uint64_t seed_;
  std::map<std::string, std::string, std::less<>> values_;
};

struct Check {
  std::string name;
  bool passed = false;
  std::string detail;
};

struct Figure {
  std::string key;    // in report.json, such as "bytes_per_cycle"
  std::string label;  // in the closing table
  double value = 0;
  std::string unit;
};

// It is filled as the workload goes, so it is still of use after an exception.
struct Outcome {
  std::vector<Check> checks;
  std::vector<Figure> figures;
  std::map<std::string, std::vector<double>> series;  // over time, for report.json only

  // Records a check and returns `passed`.
  bool Expect(std::string name, bool passed, std::string detail = {});
  void Measure(std::string key, std::string label, double value, std::string unit = {});
  // A workload that checked nothing has not passed.
  [[nodiscard]] bool passed() const;
  [[nodiscard]] double figure(std::string_view key) const;
};

// For a workload that times its traffic.
inline constexpr Option kWithin = {"within", Option::Kind::kNumber,
                                   "fail if the traffic takes more cycles; 0 is no limit", "0"};
void ExpectWithin(const Settings& settings, uint64_t cycles, Outcome& outcome);

// How far the hosts are started before a workload runs.
enum class Boot {
  kBare,    // out of reset, with no driver: the workload drives the hardware through the HAL
  kLinked,  // every driver loaded and every port ACTIVE
};

struct Workload {
  std::string_view name;
  std::string_view description;
  std::span<const Option> options;
  void (*run)(Cluster& cluster, const Settings& settings, Outcome& outcome) = nullptr;
  Boot boot = Boot::kLinked;
};

// Runs it, and turns a Failure into a failed check, unless the hardware has stopped.
void RunWorkload(const Workload& workload, Cluster& cluster, const Settings& settings,
                 Outcome& outcome);

}  // namespace belfry::workloads
