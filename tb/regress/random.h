// The workloads that draw what they do from the seed, and hold the hardware against a model.
#pragma once

#include "sw/workloads/scenario.h"

namespace belfry::regress {

// It draws a scenario with traffic of every kind, and runs it.
extern const workloads::Workload kRandom;
// These have no driver, and do what none would.
extern const workloads::Workload kRandomRegisters;
extern const workloads::Workload kRandomQueues;
extern const workloads::Workload kRandomNtb;

// What the workload `random` runs with these settings.
workloads::Scenario DrawScenario(const workloads::Settings& settings, unsigned hosts,
                                 bool perfect_wire);

}  // namespace belfry::regress
