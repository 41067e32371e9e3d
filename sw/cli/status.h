// What `belfry status` shows under each device: its address, its links and its QPs.
#pragma once

#include <string>

#include "sw/cli/simulation.h"

namespace belfry::cli {

// In the simulator, once it has booted.
void OfferStatus(Simulation& simulation);
// In another process. Returns 0 or an errno value.
int PrintStatus(const std::string& socket_path, unsigned host);

}  // namespace belfry::cli
