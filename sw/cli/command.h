// What the subcommands of `belfry` share. CLI11 is slow to compile, so they declare their options
// through this small front.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "sw/cli/simulation.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace belfry::cli {

// The variables must outlive the parse: keep them in something that the action owns.
class Command {
 public:
  // The action returns the exit status. workloads::UsageError and tb::InputError from it give one
  // line and status 2, and other exceptions one line and status 1.
  using Action = std::function<int()>;

  Command(CLI::App& app, Action& chosen) : app_(&app), chosen_(&chosen) {}

  Command Subcommand(const std::string& name, const std::string& help);
  void OnRun(Action action);

  // A name is "--option", or a word in capitals for a positional argument.
  void Flag(const std::string& name, bool& value, const std::string& help);
  void Text(const std::string& name, std::string& value, const std::string& help);
  void Number(const std::string& name, uint64_t& value, const std::string& help, uint64_t min = 0,
              uint64_t max = UINT64_MAX);
  // The parser may throw UsageError.
  void Custom(const std::string& name, const std::string& value_name, const std::string& help,
              const std::function<void(const std::string&)>& parser);
  // All remaining positional arguments, and everything after "--".
  void Rest(const std::string& name, std::vector<std::string>& values, const std::string& help);
  // --hosts, --seed, --loss, --out and the others that describe a simulation.
  void SimulationFlags(SimulationOptions& options);
  void Footer(const std::string& text);

 private:
  CLI::App* app_;
  Action* chosen_;
};

// Each adds its subcommands to `belfry`; main.cpp calls them.
void AddSimCommand(Command& belfry);
void AddDebugCommands(Command& belfry);

}  // namespace belfry::cli
