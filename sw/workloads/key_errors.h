// The scenes of `errors` in which a bind or an invalidation breaks a rule.
#pragma once

#include "sw/workloads/kit.h"
#include "sw/workloads/workload.h"

namespace belfry::workloads {

// XORed into a key, it leaves the index and spoils the tag.
inline constexpr uint32_t kWrongTag = 0x55;

void RunKeyErrors(Node& first, Node& second, Outcome& outcome);

}  // namespace belfry::workloads
