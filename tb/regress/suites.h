// What the regression runs: each suite makes one test of each seed.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "sw/workloads/scenario.h"

namespace belfry::regress {

struct Test {
  std::string suite;
  uint64_t seed = 0;
  workloads::Scenario scenario;        // with the seed among its system settings
  std::vector<std::string> arguments;  // of the belfry command that runs it

  // It also names the test's files.
  [[nodiscard]] std::string name() const;
};

struct Suite {
  std::string name;
  bool has_own_seed = false;  // then it runs once
  std::function<Test(uint64_t seed)> make;
};

// The built-in suites, then one for each scenario file at `scenarios`, a file or a folder. `only`
// is a list of names, or of their beginnings. Throws InputError.
std::vector<Suite> ChooseSuites(const std::string& scenarios, const std::string& only);

}  // namespace belfry::regress
