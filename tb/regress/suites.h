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
  std::string file = {};  // of a scenario
};

// The built-in suites, then one for each scenario file; a folder stands for the files in it. `only`
// has names, or their beginnings. Throws InputError.
std::vector<Suite> ChooseSuites(const std::vector<std::string>& scenarios,
                                const std::vector<std::string>& only);

}  // namespace belfry::regress
