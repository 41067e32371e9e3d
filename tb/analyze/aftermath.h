// What follows a run that wrote to a folder: its triggered waves, its views and advice.
#pragma once

#include <string>

#include "tb/options.h"

namespace belfry::analyze {

// Throws InputError if the trigger is unknown or does not go with the options.
void CheckTrigger(const std::string& trigger, const tb::Options& options);

// Call once the files are closed. It speaks on standard error.
void FollowUp(const tb::Options& options, const std::string& trigger, bool failed);

// How this program was started, for commands that it suggests.
std::string ProgramName();

}  // namespace belfry::analyze
