// The workload `random`: draws a scenario with traffic of every kind, and runs it.
#pragma once

#include "sw/workloads/scenario.h"

namespace belfry::workloads {

extern const Workload kRandom;

// What the workload `random` runs with these settings.
Scenario DrawScenario(const Settings& settings, unsigned hosts, bool perfect_wire);

}  // namespace belfry::workloads
