// `belfry regress`: runs each test in a process of its own, here or through Slurm.
#pragma once

#include "tb/regress/request.h"

namespace belfry::regress {

// Prints its progress, writes the reports, and returns the exit status. Throws InputError.
int RunRegression(const Request& request);

}  // namespace belfry::regress
