#include "tb/regress/suites.h"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <iterator>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "tb/core/configuration.h"
#include "tb/regress/child.h"
#include "tb/regress/scenario_file.h"

namespace belfry::regress {
namespace {

namespace fs = std::filesystem;
using workloads::Scenario;
using workloads::Setting;

// Busy cycles. Triage runs a hang three more times, so it pays to call it one soon.
constexpr const char* kWatchdog = "100000";
// DCQCN is busy for up to 700,000 cycles as it raises a rate again, perhaps while a QP waits in
// vain.
constexpr const char* kEthernetWatchdog = "1000000";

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

Suite BuiltIn(const std::string& name,
              const std::function<Scenario(Random&, uint64_t seed)>& draw) {
  return {name, false, [=](uint64_t seed) {
            Random random(Random::Mix(seed) + name.size());
            Scenario scenario = draw(random, seed);
            if (std::ranges::count(scenario.system, "fabric", &Setting::name) != 0) {
              std::ranges::find(scenario.system, "watchdog", &Setting::name)->value =
                  kEthernetWatchdog;
            }
            scenario.system.push_back({"seed", std::to_string(seed)});
            return Test{name, seed, scenario, ArgumentsOf(scenario)};
          }};
}

Suite BuiltIn(const std::string& name, const std::function<Scenario(Random&)>& draw) {
  return BuiltIn(name, [=](Random& random, uint64_t /*seed*/) { return draw(random); });
}

// An empty choice leaves the default.
void Maybe(std::vector<Setting>& settings, Random& random, const char* name,
           std::initializer_list<const char*> values) {
  if (const std::string value = random.Pick(values); !value.empty()) {
    settings.push_back({name, value});
  }
}

void DrawHosts(Scenario& scenario, Random& random, std::initializer_list<unsigned> counts) {
  const unsigned hosts = std::min(random.Pick(counts), tb::SwitchPorts());
  if (hosts != 2) scenario.system.push_back({"hosts", std::to_string(hosts)});
}

// A built-in workload from a random power-on state, on some kind of host.
Scenario OnAnyHost(Random& random, const std::string& workload) {
  Scenario scenario = {.system = {{"random-state", "true"}, {"watchdog", kWatchdog}},
                       .workload = workload};
  Maybe(scenario.system, random, "memory-latency", {"0", "20", "20", ""});
  Maybe(scenario.system, random, "memory-jitter", {"", "30"});
  Maybe(scenario.system, random, "back-pressure", {"", "0.1", "0.5"});
  return scenario;
}

// The replay with open gates takes several times as long as the run.
void CheckGatesIf(Scenario& scenario, bool chosen) {
  if (chosen) scenario.system.push_back({"check-gates", "true"});
}

Suite OfRegisters(const std::string& name) {
  return BuiltIn(name, [=](Random& random, uint64_t seed) {
    Scenario scenario = OnAnyHost(random, name);
    CheckGatesIf(scenario, seed % 3 == 0);
    if (name == "random-ntb") DrawHosts(scenario, random, {2, 3, 6});
    return scenario;
  });
}

Scenario NtbSelftest(Random& random) {
  Scenario scenario = OnAnyHost(random, "ntb-selftest");
  DrawHosts(scenario, random, {2, 3});
  Maybe(scenario.options, random, "interrupt", {"", "intx"});
  return scenario;
}

Suite Directed(const std::string& workload) {
  return BuiltIn("directed-" + workload, [=](Random& random, uint64_t seed) {
    Scenario scenario = OnAnyHost(random, workload);
    CheckGatesIf(scenario, seed % 5 == 1);
    Maybe(scenario.system, random, "odp-scheme", {"", "transport"});
    return scenario;
  });
}

// Short runs, each on another kind of host, find more than long ones.
Scenario RandomTraffic(Random& random, bool always_paging) {
  Scenario scenario = {.system = {{"random-state", "true"}, {"watchdog", kWatchdog}},
                       .workload = "random",
                       .options = {{"iters", random.Pick({"30", "60", "100"})},
                                   {"size", random.Pick({"600", "5000", "20000"})}}};
  const auto maybe = [&](const char* name, std::initializer_list<const char*> values) {
    Maybe(scenario.system, random, name, values);
  };
  DrawHosts(scenario, random, {2, 2, 2, 2, 2, 2, 2, 3, 3, 6});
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
  maybe("huge-pages", {"", "", "true"});
  return scenario;
}

Scenario XrcTraffic(Random& random, uint64_t seed) {
  Scenario scenario = RandomTraffic(random, false);
  scenario.options.push_back({"xrc", "true"});
  Maybe(scenario.system, random, "fabric", {"", "", "ethernet"});
  CheckGatesIf(scenario, seed % 5 == 2);
  return scenario;
}

Scenario UngatedTraffic(Random& random) {
  Scenario scenario = RandomTraffic(random, false);
  CheckGatesIf(scenario, true);
  return scenario;
}

// Small buffers, so that the little traffic of a short run meets marks, pauses and drops.
Scenario EthernetTraffic(Random& random, uint64_t seed, const char* recovery) {
  Scenario scenario = RandomTraffic(random, false);
  scenario.system.push_back({"fabric", "ethernet"});
  scenario.system.push_back({"recovery", recovery});
  Maybe(scenario.system, random, "link-delay", {"0", "100ns", "", "2us"});
  Maybe(scenario.system, random, "switch-buffer", {"32768", "65536", ""});
  Maybe(scenario.system, random, "pfc", {"", "true"});
  Maybe(scenario.system, random, "no-ecn", {"", "", "", "true"});
  CheckGatesIf(scenario, seed % 5 == 2);
  return scenario;
}

Suite OnEthernet(const char* recovery) {
  return BuiltIn(fmt::format("ethernet-{}", recovery), [=](Random& random, uint64_t seed) {
    return EthernetTraffic(random, seed, recovery);
  });
}

// The other of the two settings, the fabric and open clock gates come by turns.
Suite WithAddresses(const std::string& name) {
  return BuiltIn(name, [=](Random& random, uint64_t seed) {
    Scenario scenario = RandomTraffic(random, false);
    if (name == "ipv6" || seed % 3 == 0) scenario.system.push_back({"ipv6", "true"});
    if (name == "vlan" || seed % 3 == 0) {
      scenario.system.push_back({"vlan", random.Pick({"1", "100", "4094"})});
    }
    if (seed % 4 == 0) scenario.system.push_back({"fabric", "ethernet"});
    CheckGatesIf(scenario, seed % 5 == 2);
    return scenario;
  });
}

Suite LossyStream(const std::string& operation) {
  return BuiltIn("lossy-" + operation, [=](Random&) {
    return Scenario{
        .system = {{"loss", "0.02"},
                   {"corrupt", "0.01"},
                   {"duplicate", "0.01"},
                   {"reorder", "0.01"},
                   {"watchdog", kWatchdog}},
        .workload = "bandwidth",
        .options = {
            {"op", operation}, {"size", "16384"}, {"iters", "500"}, {"qps", "8"}, {"mtu", "1024"}}};
  });
}

// Three hosts write to one whose memory cannot keep up, so every queue of its receiver fills.
Scenario Crowded(Random& random, uint64_t seed) {
  constexpr std::array<std::pair<const char*, const char*>, 3> kSizesAndCounts = {
      {{"60", "1000"}, {"1000", "300"}, {"20000", "16"}}};
  const auto [size, messages] = kSizesAndCounts.at(seed % kSizesAndCounts.size());
  Scenario scenario = {.system = {{"random-state", "true"},
                                  {"watchdog", kWatchdog},
                                  {"memory-latency", seed % 3 == 0 ? "2000" : "200"},
                                  {"back-pressure", random.Pick({"0.6", "0.7", "0.8"})}},
                       .workload = "incast",
                       .options = {{"size", size}, {"iters", messages}}};
  DrawHosts(scenario, random, {4});
  return scenario;
}

// The cycles that scattered messages take on the present RTL, at two latencies of memory.
struct Rate {
  const char* operation;
  const char* size;
  const char* messages;
  uint64_t cycles_at_125;
  uint64_t cycles_at_250;
};

Suite Timed(const std::string& name, const std::vector<Rate>& rates) {
  return BuiltIn("rate-" + name, [=](Random&, uint64_t seed) {
    const Rate& rate = rates[seed % rates.size()];
    const bool slow = seed % 2 == 0;
    const uint64_t usual = slow ? rate.cycles_at_250 : rate.cycles_at_125;
    return Scenario{.system = {{"memory-latency", slow ? "250" : "125"}, {"watchdog", kWatchdog}},
                    .workload = "bandwidth",
                    .options = {{"op", rate.operation},
                                {"size", rate.size},
                                {"iters", rate.messages},
                                {"qps", "16"},
                                {"span", "64M"},
                                {"within", std::to_string(usual + (usual / 10))}}};
  });
}

// Two senders overfill the switch's buffer, so their rates must fall and then rise again.
Scenario Incast(Random& /*random*/, uint64_t seed) {
  const bool pfc = seed % 2 == 1;
  Scenario scenario{
      .system = {{"hosts", "3"},
                 {"fabric", "ethernet"},
                 {"switch-buffer", "256K"},
                 {"watchdog", kWatchdog}},
      .workload = "incast",
      .options = {{"size", "4096"}, {"iters", "1000"}, {"within", pfc ? "170000" : "200000"}}};
  if (pfc) scenario.system.push_back({"pfc", "true"});
  return scenario;
}

Scenario Isolation(Random& /*random*/) {
  return {.system = {{"watchdog", kWatchdog}},
          .workload = "isolation",
          .options = {{"cycles", "10000"}}};
}

// Their limits are for the default sizes.
std::vector<Suite> SpeedSuites() {
  if (tb::ConfigurationIndex() != 0) return {};
  return {Timed("write", {{"write", "64", "4096", 17'400, 18'800}}),
          Timed("send", {{"send", "64", "4096", 21'600, 22'500}}),
          Timed("read", {{"read", "64", "4096", 30'100, 33'400}}),
          Timed("atomic", {{"atomic", "8", "4096", 31'100, 37'700}}),
          Timed("large", {{"write", "4096", "512", 35'500, 36'300},
                          {"send", "4096", "512", 35'100, 36'100},
                          {"read", "4096", "512", 35'100, 36'200}}),
          BuiltIn("incast", Incast),
          BuiltIn("isolation", Isolation)};
}

Suite FromFile(const fs::path& path, const std::string& name) {
  const Scenario file = LoadScenario(path);
  const auto own_seed = std::ranges::find(file.system, "seed", &Setting::name);
  const auto fixed =
      own_seed == file.system.end() ? std::nullopt : workloads::ParseNumber(own_seed->value);
  const std::string word = AsOperand(path);
  return {name, fixed.has_value(),
          [=](uint64_t seed) {
            Test test = {name, fixed.value_or(seed), file, {"sim", word}};
            if (fixed) return test;
            test.scenario.system.push_back({"seed", std::to_string(seed)});
            test.arguments.insert(test.arguments.end(), {"--seed", std::to_string(seed)});
            return test;
          },
          path};
}

// What is left out is named, so that no test is skipped unnoticed.
std::set<fs::path> ScenarioFiles(const fs::path& path) {
  std::error_code error;
  if (!is_directory(path, error)) return {path};
  std::set<fs::path> files;
  std::set<std::string> others;
  for (const auto& entry : fs::directory_iterator(path, error)) {
    const fs::path name = entry.path().filename();
    // Editors and archivers leave hidden files with the same ending.
    if (name.string().starts_with('.')) continue;
    if (strcasecmp(name.extension().c_str(), ".toml") == 0) {
      files.insert(entry.path());
    } else {
      others.insert(name);
    }
  }
  if (files.empty()) {
    throw InputError(
        fmt::format("{}: {}", path.string(), error ? error.message() : "it holds no .toml file"));
  }
  if (!others.empty()) {
    fmt::print("Left out of {}, as they are not .toml files: {}\n", path.string(),
               fmt::join(others, ", "));
  }
  return files;
}

// A suite's name goes into lines, reports and file names, so it is one line of valid UTF-8.
std::string Printable(const std::string& name) {
  using nlohmann::json;
  std::string text = json::parse(json(name).dump(-1, ' ', false, json::error_handler_t::replace));
  std::ranges::replace_if(
      text, [](unsigned char letter) { return letter < ' '; }, '_');
  return text;
}

// Files of one name, such as several shrunk.toml, also get their folders' names.
void AddScenarioSuites(const std::vector<std::string>& scenarios, std::vector<Suite>& suites) {
  std::vector<fs::path> files;
  std::set<fs::path> seen;
  std::map<fs::path, size_t> stems;
  for (const std::string& path : scenarios) {
    for (const fs::path& file : ScenarioFiles(path)) {
      if (!seen.insert(fs::weakly_canonical(file)).second) continue;
      files.push_back(file);
      ++stems[file.stem()];
    }
  }
  for (const fs::path& file : files) {
    const std::string folder = fs::absolute(file).lexically_normal().parent_path().filename();
    const std::string name =
        Printable(file.stem().string() + (stems[file.stem()] > 1 ? "." + folder : ""));
    if (const auto same = std::ranges::find(suites, name, &Suite::name); same != suites.end()) {
      throw InputError(fmt::format("{}: {} has that name", file.string(),
                                   same->file.empty() ? "a built-in suite" : same->file));
    }
    suites.push_back(FromFile(file, name));
  }
}

}  // namespace

std::string Test::name() const { return fmt::format("{}-{}", suite, seed); }

std::vector<Suite> ChooseSuites(const std::vector<std::string>& scenarios,
                                const std::vector<std::string>& only) {
  // Those that name a fault most closely come first.
  std::vector<Suite> all = {
      OfRegisters("random-registers"),
      OfRegisters("random-queues"),
      OfRegisters("random-ntb"),
      BuiltIn("directed-ntb", NtbSelftest),
      Directed("tour"),
      Directed("errors"),
      Directed("paging"),
      BuiltIn("random", [](Random& random) { return RandomTraffic(random, false); }),
      BuiltIn("invalidation", [](Random& random) { return RandomTraffic(random, true); }),
      BuiltIn("ungated", UngatedTraffic),
      BuiltIn("xrc", XrcTraffic),
      OnEthernet("selective"),
      OnEthernet("go-back-n"),
      WithAddresses("ipv6"),
      WithAddresses("vlan"),
      LossyStream("send"),
      LossyStream("write"),
      LossyStream("read"),
      BuiltIn("crowded", Crowded)};
  std::ranges::move(SpeedSuites(), std::back_inserter(all));
  AddScenarioSuites(scenarios, all);
  if (only.empty()) return all;

  std::set<std::string> chosen;
  for (const std::string& word : only) {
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
