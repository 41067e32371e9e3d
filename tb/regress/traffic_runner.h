// Runs a scenario's traffic and faults.
#pragma once

#include <cstdint>

#include "sw/workloads/scenario.h"

namespace belfry::workloads {

// Throws InputError if the scenario needs more than the NICs have.
void CheckRoom(const Scenario& scenario, Cluster& cluster);
// Runs its traffic against the model.
void RunTraffic(const Scenario& scenario, Cluster& cluster, uint64_t seed, Outcome& outcome);
void CheckCounters(const Scenario& scenario, Cluster& cluster, Outcome& outcome);

}  // namespace belfry::workloads
