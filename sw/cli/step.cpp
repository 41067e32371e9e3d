// The part of Simulation that runs in every cycle. It alone is worth the time to optimise it.
#include "sw/cli/simulation.h"
#include "sw/cli/terminal.h"

namespace belfry::cli {

void Simulation::Step(uint64_t limit) {
  system_.Step(limit);
  if (terminal_) terminal_->Attend(system_.cycle(), system_.evaluated_cycles());
}

}  // namespace belfry::cli
