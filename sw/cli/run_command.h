#pragma once

#include "sw/cli/command.h"

namespace belfry::cli {

// Adds `belfry run` and `belfry up`.
void AddRunCommands(Command& belfry);

}  // namespace belfry::cli
