// What follows a run: its triggered waves, its views, and its likely cause if it failed.
#pragma once

#include <string>

#include "tb/options.h"

namespace belfry::analyze {

// Throws InputError if the trigger is unknown or does not go with the options.
void CheckTrigger(const std::string& trigger, const tb::Options& options);

// Call once the files are closed. It prints on standard error, and throws InputError.
void PostRun(const tb::Options& options, const std::string& trigger, bool failed);

// For a program that failed in a recorded run that passed: prints the error or the wait with which
// its traffic ended, if there is one.
void ExplainProgramFailure(const tb::Options& options);

}  // namespace belfry::analyze
