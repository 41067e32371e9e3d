// The scenes of `errors` in which a bind or an invalidation breaks a rule.
#pragma once

#include "sw/workloads/kit.h"
#include "sw/workloads/workload.h"

namespace belfry::workloads {

void RunKeyErrors(Node& first, Node& second, Outcome& outcome);

}  // namespace belfry::workloads
