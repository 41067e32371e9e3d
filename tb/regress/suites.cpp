#include "tb/regress/suites.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <sstream>

#include "tb/regress/scenario_file.h"

namespace belfry::regress {
namespace {

using workloads::Scenario;
using workloads::Setting;

std::vector<std::string> ArgumentsOf(const Scenario& scenario) {
  std::vector<std::string> arguments = {"sim", scenario.workload};
  for (const auto* settings : {&scenario.options, &scenario.system}) {
    for (const Setting& setting : *settings) {
      arguments.push_back("--" + setting.name);
      if (setting.value != "true") arguments.push_back(setting.value);
    }
  }
  return arguments;
}

Suite BuiltIn(const std::string& name, const std::function<Scenario(Random&)>& draw) {
  return {name, false, [=](uint64_t seed) {
            Random random(Random::Mix(seed) + name.size());
            Scenario scenario = draw(random);
            scenario.system.push_back({"seed", std::to_string(seed)});
            return Test{name, seed, scenario, ArgumentsOf(scenario)};
          }};
}

// Short runs, each on another kind of host, find more than long ones.
Scenario RandomTraffic(Random& random, bool always_paging) {
  Scenario scenario = {.system = {{"random-state", "true"}},
                       .workload = "random",
                       .options = {{"iters", random.Pick({"30", "60", "100"})},
                                   {"size", random.Pick({"600", "5000", "20000"})}}};
  // An empty choice leaves the default.
  const auto maybe = [&](const char* name, std::initializer_list<const char*> values) {
    if (const std::string value = random.Pick(values); !value.empty())
      scenario.system.push_back({name, value});
  };
  maybe("hosts", {"", "", "", "", "", "", "", "3", "3", "6"});
  maybe("memory-latency", {"0", "0", "20", "20", "", "", "400"});
  maybe("memory-jitter", {"", "30", "30", "200"});
  maybe("eq-entries", {"", "4", "4", "16"});
  maybe("back-pressure", {"", "", "0.1", "0.5"});
  if (always_paging || random.Percent(50)) {
    maybe("loss", {"0.005", "0.02", "0.04"});
    for (const char* fault : {"corrupt", "duplicate", "reorder"})
      maybe(fault, {"", "0.01", "0.01"});
  }
  if (always_paging || random.Percent(25)) {
    scenario.options.push_back({"odp", "true"});
    maybe("odp-scheme", {"", "transport"});
  }
  if (!always_paging && random.Percent(25)) scenario.options.push_back({"link-faults", "true"});
  return scenario;
}

Scenario UngatedTraffic(Random& random) {
  Scenario scenario = RandomTraffic(random, false);
  scenario.system.push_back({"check-gates", "true"});
  return scenario;
}

Suite LossyStream(const std::string& operation) {
  return BuiltIn("lossy-" + operation, [=](Random&) {
    return Scenario{
        .system = {{"loss", "0.02"},
                   {"corrupt", "0.01"},
                   {"duplicate", "0.01"},
                   {"reorder", "0.01"}},
        .workload = "bandwidth",
        .options = {
            {"op", operation}, {"size", "16384"}, {"iters", "500"}, {"qps", "8"}, {"mtu", "1024"}}};
  });
}

Suite FromFile(const std::filesystem::path& path) {
  const Scenario file = workloads::LoadScenario(path);
  const auto own_seed = std::ranges::find(file.system, "seed", &Setting::name);
  const auto fixed =
      own_seed == file.system.end() ? std::nullopt : workloads::ParseNumber(own_seed->value);
  const std::string name = path.stem();
  const std::string word = path.string().starts_with('-') || !path.has_parent_path()
                               ? "./" + path.string()
                               : path.string();
  return {name, fixed.has_value(), [=](uint64_t seed) {
            Test test = {name, fixed.value_or(seed), file, {"sim", word}};
            if (fixed) return test;
            test.scenario.system.push_back({"seed", std::to_string(seed)});
            test.arguments.insert(test.arguments.end(), {"--seed", std::to_string(seed)});
            return test;
          }};
}

std::set<std::filesystem::path> ScenarioFiles(const std::filesystem::path& path) {
  std::error_code error;
  if (!is_directory(path, error)) return {path};
  std::set<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
    // Editors and archivers leave hidden files with the same ending.
    const bool hidden = entry.path().filename().string().starts_with('.');
    if (entry.path().extension() == ".toml" && !hidden) files.insert(entry.path());
  }
  if (files.empty()) {
    throw InputError(
        fmt::format("{}: {}", path.string(), error ? error.message() : "it holds no .toml file"));
  }
  return files;
}

}  // namespace

std::string Test::name() const { return fmt::format("{}-{}", suite, seed); }

std::vector<Suite> ChooseSuites(const std::string& scenarios, const std::string& only) {
  std::vector<Suite> all = {
      BuiltIn("random", [](Random& random) { return RandomTraffic(random, false); }),
      BuiltIn("invalidation", [](Random& random) { return RandomTraffic(random, true); }),
      BuiltIn("ungated", UngatedTraffic),
      LossyStream("send"),
      LossyStream("write"),
      LossyStream("read")};
  for (const auto& path :
       scenarios.empty() ? std::set<std::filesystem::path>{} : ScenarioFiles(scenarios)) {
    if (std::ranges::count(all, path.stem().string(), &Suite::name) != 0) {
      throw InputError(fmt::format("{}: a built-in suite has that name", path.string()));
    }
    all.push_back(FromFile(path));
  }
  if (only.empty()) return all;

  std::set<std::string> chosen;
  std::istringstream list(only);
  for (std::string word; std::getline(list, word, ',');) {
    const bool exact = std::ranges::count(all, word, &Suite::name) != 0;
    std::string known;
    bool found = false;
    for (const Suite& suite : all) {
      known += (known.empty() ? "" : ", ") + suite.name;
      if (exact ? suite.name != word : !suite.name.starts_with(word)) continue;
      chosen.insert(suite.name);
      found = true;
    }
    if (!found) throw InputError(fmt::format("no suite '{}'; choose from {}", word, known));
  }
  std::erase_if(all, [&](const Suite& suite) { return !chosen.contains(suite.name); });
  return all;
}

}  // namespace belfry::regress
