#pragma once

#include "sw/cli/command.h"

namespace belfry::cli {

// Adds `belfry run`, `belfry up` and `belfry status`.
void AddRunCommands(Command& belfry);

}  // namespace belfry::cli
