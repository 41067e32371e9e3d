// `belfry sim`: runs a built-in workload and prints its summary.
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "sw/cli/command.h"
#include "sw/workloads/scenario.h"
#include "sw/workloads/traffic_plan.h"
#include "sw/workloads/workload.h"
#include "tb/analyze/post_run.h"
#include "tb/analyze/text.h"
#include "tb/core/configuration.h"
#include "tb/record/output_folder.h"
#include "tb/regress/registry.h"
#include "tb/regress/scenario_file.h"
#include "tb/regress/traffic_runner.h"

namespace belfry::cli {
namespace {

using workloads::Option;
using workloads::Outcome;
using workloads::Workload;

struct Request {
  std::string workload;
  bool list = false;
  bool dry_run = false;
  SimulationOptions simulation;
  std::vector<std::pair<std::string, std::string>> settings;
};

std::string Catalogue() {
  std::string text = "Workloads, and their own options:";
  for (const Workload* workload : workloads::AllWorkloads()) {
    text += fmt::format("\n  {:<27} {}", workload->name, workload->description);
    for (const Option& option : workload->options) {
      const bool flag = option.kind == Option::Kind::kFlag;
      const std::string_view value = option.kind == Option::Kind::kNumber ? "N" : option.choices;
      text += fmt::format(
          "\n    {:<25}   {}{}", fmt::format("--{} {}", option.name, value), option.help,
          flag || option.fallback.empty() ? "" : fmt::format(" (default {})", option.fallback));
    }
  }
  return text;
}

void Report(const Workload& workload, const workloads::Settings& settings, const Outcome& outcome,
            nlohmann::json& report) {
  report["workload"] = workload.name;
  report["settings"] = nlohmann::json::object();
  for (const Option& option : workload.options) {
    report["settings"][std::string(option.name)] = settings.Text(option.name);
  }
  report["checks"] = nlohmann::json::array();
  for (const workloads::Check& check : outcome.checks) {
    nlohmann::json& entry = report["checks"].emplace_back();
    entry["name"] = check.name;
    entry["passed"] = check.passed;
    entry["detail"] = check.detail;
  }
  report["figures"] = nlohmann::json::object();
  for (const workloads::Figure& figure : outcome.figures) {
    report["figures"][figure.key] = figure.value;
  }
  if (!outcome.series.empty()) report["series"] = outcome.series;
}

void PrintOutcome(const Workload& workload, const Outcome& outcome, Simulation& simulation) {
  const tb::Options& options = simulation.options().system;
  size_t width = 12;
  for (const auto& check : outcome.checks) width = std::max(width, check.name.size());
  for (const auto& figure : outcome.figures) width = std::max(width, figure.label.size());
  const auto row = [&](std::string_view mark, std::string_view name, std::string_view value) {
    std::string line = fmt::format("  {:<4}  {:<{}}  {}", mark, name, width, value);
    line.erase(line.find_last_not_of(' ') + 1);
    fmt::print("{}\n", line);
  };

  fmt::print("{}: {} hosts, seed {}, memory latency {} cycles{}\n", workload.name, options.hosts,
             options.seed, options.memory_latency, tb::ConfigurationSuffix());
  for (const auto& check : outcome.checks) {
    row(check.passed ? "ok" : "FAIL", check.name, check.detail);
  }
  for (const auto& figure : outcome.figures) {
    const bool whole = figure.value == static_cast<double>(static_cast<int64_t>(figure.value));
    row("", figure.label, fmt::format("{:.{}f} {}", figure.value, whole ? 0 : 2, figure.unit));
  }
  const uint64_t cycles = simulation.cycle();
  row("", "cycles",
      fmt::format("{} ({:.3f} ms at 250 MHz), {} of them evaluated", cycles,
                  static_cast<double>(cycles * tb::kNanosecondsPerCycle) / 1e6,
                  simulation.system().evaluated_cycles()));
  if (options.waves) row("", "waves", "gtkwave " + analyze::ShellWord(options.out + "/waves.gtkw"));
  if (options.pcap) row("", "capture", options.out + "/wire.pcap");
  if (!options.out.empty()) row("", "report", options.out + "/report.json");
  std::fflush(stdout);
}

std::string FirstFailure(const Outcome& outcome) {
  for (const workloads::Check& check : outcome.checks) {
    if (!check.passed) return check.name + (check.detail.empty() ? "" : ": " + check.detail);
  }
  return outcome.passed() ? "" : "the workload checked nothing";
}

// A workload's name stands for a scenario that holds nothing else. The command line overrides a
// file.
workloads::Scenario ScenarioOf(const Request& request, const Command& command) {
  if (request.workload.find_first_of("./") == std::string::npos)
    return {.workload = request.workload};
  workloads::Scenario scenario = regress::LoadScenario(request.workload);
  for (const workloads::Setting& setting : scenario.system) {
    try {
      command.Default("--" + setting.name, setting.value);
    } catch (const InputError& error) {
      throw InputError(regress::ComplaintAt(scenario, setting, error.what()));
    }
  }
  return scenario;
}

// Meets the mistakes that reading a file does not show. The caller has checked the options.
int DryRun(const workloads::Scenario& scenario, const Workload& workload,
           SimulationOptions options) {
  analyze::CheckTrigger(options.waves_on, options.system);
  if (!options.system.out.empty()) {
    options.system.out = options.waves_on = "";
    options.system.waves = options.system.pcap = false;
  }
  Simulation simulation(options);
  PlanTraffic(scenario, simulation.hosts(), simulation.options().system.seed);
  if (scenario.counters.empty() && scenario.connections.empty()) return kPassed;
  if (workload.boot == workloads::Boot::kLinked) simulation.Boot();
  if (!scenario.connections.empty()) regress::CheckRoom(scenario, simulation);
  Outcome ignored;
  regress::CheckCounters(scenario, simulation, ignored);
  return kPassed;
}

int Simulate(const workloads::Scenario& scenario, const Workload& workload,
             const workloads::Settings& settings, const SimulationOptions& options) {
  Simulation simulation(options);
  Outcome outcome;
  std::string failure;
  int failed_status = kFailed;
  try {
    simulation.AttendTerminal();
    if (workload.boot == workloads::Boot::kLinked) {
      simulation.Boot();
    } else {
      simulation.ScheduleLinkFaults();
    }
    if (scenario.workload.empty()) {
      regress::RunTraffic(scenario, simulation, settings.seed(), outcome);
    } else {
      RunWorkload(workload, simulation, settings, outcome);
    }
    if (outcome.passed()) regress::CheckCounters(scenario, simulation, outcome);
    failure = FirstFailure(outcome);
  } catch (const InputError&) {
    throw;
  } catch (const Interrupted& interrupted) {
    failure = interrupted.what();
    failed_status = interrupted.exit_status();
  } catch (const std::exception& error) {
    failure = error.what();
  }
  simulation.LeaveTerminal();
  Report(workload, settings, outcome, simulation.report());
  PrintOutcome(workload, outcome, simulation);
  const bool passed = simulation.Finish(failure);
  fmt::print("{}\n", passed ? "PASSED" : "FAILED");
  return passed ? kPassed : failed_status;
}

int Run(const Request& request, const Command& command) {
  if (request.list) {
    fmt::print("{}\n", Catalogue());
    return kPassed;
  }
  if (request.workload.empty()) {
    throw InputError("name a workload; 'belfry sim --list' shows them");
  }
  const workloads::Scenario scenario = ScenarioOf(request, command);
  const bool own_traffic = scenario.workload.empty();
  const Workload workload =
      own_traffic ? Workload{.name = request.workload} : workloads::FindWorkload(scenario.workload);
  workloads::Settings settings(workload.options, request.simulation.system.seed);
  for (const workloads::Setting& option : scenario.options) settings.Set(option.name, option.value);
  for (const auto& [name, value] : request.settings) settings.Set(name, value);

  if (request.dry_run) return DryRun(scenario, workload, request.simulation);
  return tb::UndoIfRefused(request.simulation.system.out, [&] {
    return Simulate(scenario, workload, settings, request.simulation);
  });
}

}  // namespace

void AddSimCommand(Command& belfry) {
  const auto request = std::make_shared<Request>();
  Command sim = belfry.Subcommand("sim", "Run a built-in workload or a scenario file");
  sim.Text("WORKLOAD", request->workload, "Its name, or the file");
  sim.Flag("--list", request->list, "Show the workloads");
  sim.Flag("--dry-run", request->dry_run, "Only look for mistakes in the file and the options");
  sim.SimulationFlags(request->simulation);

  // The workload that is chosen refuses those that are not its own.
  std::set<std::string_view> declared;
  for (const Workload* workload : workloads::AllWorkloads()) {
    for (const Option& option : workload->options) {
      if (!declared.insert(option.name).second) continue;
      const std::string name(option.name);
      const auto set = [request, name](const std::string& value) {
        request->settings.emplace_back(name, value);
      };
      if (option.kind == Option::Kind::kFlag) {
        sim.OnFlag("--" + name, "", [set] { set("1"); });
      } else {
        sim.Custom("--" + name, "VALUE", "", set);
      }
    }
  }
  sim.Footer(Catalogue());
  sim.OnRun([request, sim] { return Run(*request, sim); });
}

}  // namespace belfry::cli
