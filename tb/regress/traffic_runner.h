// Runs a scenario's traffic and faults.
#pragma once

#include <cstdint>

#include "sw/workloads/scenario.h"

namespace belfry::regress {

// Throws InputError if the scenario needs more than the NICs have.
void CheckRoom(const workloads::Scenario& scenario, workloads::Cluster& cluster);
// Runs its traffic against the model.
void RunTraffic(const workloads::Scenario& scenario, workloads::Cluster& cluster, uint64_t seed,
                workloads::Outcome& outcome);
void CheckCounters(const workloads::Scenario& scenario, workloads::Cluster& cluster,
                   workloads::Outcome& outcome);

}  // namespace belfry::regress
