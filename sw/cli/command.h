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

inline constexpr int kPassed = 0;
inline constexpr int kFailed = 1;
inline constexpr int kBadUsage = 2;

// The variables must outlive the parse: keep them in something that the action owns.
class Command {
 public:
  // The action returns the exit status. An InputError from it gives one line and status 2,
  // and other exceptions one line and status 1.
  using Action = std::function<int()>;

  struct Parse {
    Action action;
    std::vector<std::string> after_dashes;  // until Rest takes them
  };

  Command(CLI::App& app, Parse& parse) : app_(&app), parse_(&parse) {}

  Command Subcommand(const std::string& name, const std::string& help);
  void OnRun(Action action);

  // A name is "--option", or a word in capitals for a positional argument. An option with no help
  // is not listed.
  void OnFlag(const std::string& name, const std::string& help,
              const std::function<void()>& handler);
  void Flag(const std::string& name, bool& value, const std::string& help);
  void Text(const std::string& name, std::string& value, const std::string& help);
  void Number(const std::string& name, uint64_t& value, const std::string& help, uint64_t min = 0,
              uint64_t max = UINT64_MAX);
  // The parser may throw InputError.
  void Custom(const std::string& name, const std::string& value_name, const std::string& help,
              const std::function<void(const std::string&)>& parser);
  // The same, with a call for each time that the option is given. Of the others, the last counts.
  void Repeated(const std::string& name, const std::string& value_name, const std::string& help,
                const std::function<void(const std::string&)>& parser);
  // Everything after "--".
  void Rest(const std::string& name, std::vector<std::string>& values, const std::string& help);
  // --hosts, --seed, --loss, --out and the others that describe a simulation.
  void SimulationFlags(SimulationOptions& options);
  // From inside the action: gives the option this value, unless the command line has.
  void Default(const std::string& name, const std::string& value) const;
  void Footer(const std::string& text);

 private:
  CLI::App* app_;
  Parse* parse_;
};

// What SimulationFlags gives for a command line that has none of them.
SimulationOptions WithoutFlags();

// Parses the arguments, runs the chosen action, and returns the exit status.
int Main(int argc, char** argv, const std::function<void(Command&)>& declare);

// Each adds its subcommands to `belfry`; main.cpp calls them.
void AddSimCommand(Command& belfry);
void AddDebugCommands(Command& belfry);
void AddRegressCommand(Command& belfry);

}  // namespace belfry::cli
