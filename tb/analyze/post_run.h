// What follows a run that wrote to a folder: its triggered waves, its views and advice.
#pragma once

#include <string>

#include "tb/options.h"

namespace belfry::analyze {

// Throws InputError if the trigger is unknown or does not go with the options.
void CheckTrigger(const std::string& trigger, const tb::Options& options);

// Call once the files are closed. It prints on standard error.
void PostRun(const tb::Options& options, const std::string& trigger, bool failed);

}  // namespace belfry::analyze
