// Cuts a failing scenario down to what the failure needs.
#pragma once

#include <functional>

#include "sw/workloads/scenario.h"

namespace belfry::regress {

// Whether the scenario fails in the same way. Answering false to all ends the search soon.
using StillFails = std::function<bool(const workloads::Scenario&)>;

// The result fails in the same way, and should pass once the cause is gone.
workloads::Scenario Shrink(workloads::Scenario scenario, const StillFails& still_fails);

}  // namespace belfry::regress
