#include "sw/cli/command.h"
#include "sw/cli/run_command.h"

int main(int argc, char** argv) {
  namespace cli = belfry::cli;
  return cli::Main(argc, argv, [](cli::Command& belfry) {
    cli::AddSimCommand(belfry);
    cli::AddRunCommands(belfry);
    cli::AddGuestCommand(belfry);
    cli::AddDebugCommands(belfry);
    cli::AddMadCommands(belfry);
    cli::AddRegressCommand(belfry);
  });
}
