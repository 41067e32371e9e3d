#pragma once

#include "tb/record/output_folder.h"
#include "tb/regress/request.h"

namespace belfry::regress {

// Runs the request's unfinished tests as one job array, and waits for it. The nodes must see this
// program, the scenarios and the folder under the same paths. Throws InputError.
void RunThroughSlurm(const Request& request, tb::OutputFolder& folder);

}  // namespace belfry::regress
