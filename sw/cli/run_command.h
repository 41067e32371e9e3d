#pragma once

#include "sw/cli/command.h"

namespace belfry::cli {

// Adds `belfry run`, `belfry up` and `belfry status`.
void AddRunCommands(Command& belfry);
// Adds `belfry ping` and `belfry counters`.
void AddMadCommands(Command& belfry);
// Adds `belfry guest`.
void AddGuestCommand(Command& belfry);

inline constexpr const char* kDefaultName = "default";  // of a `belfry up`

// The socket of the `belfry up` of that name; with no name, of the `belfry run` that started this
// process, if one did. Throws InputError if it is not running or lacks the host.
std::string FindSimulator(const std::string& name, uint64_t host);

}  // namespace belfry::cli
