// For workloads that are a list of short scenes, each of which becomes one named check.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "sw/workloads/kit.h"
#include "sw/workloads/workload.h"

namespace belfry::workloads {

// The scene returns the check's detail. A Failure fails this check alone.
void RunStep(Outcome& outcome, std::string name, const std::function<std::string()>& scene);

// These throw Failure.
void Verify(bool condition, std::string_view complaint);
void VerifyData(ConstBytes bytes, const Pattern& pattern);
ibv_wc AwaitSuccess(Cq& cq, uint64_t id, ibv_wc_opcode opcode);
ibv_wc AwaitStatus(Cq& cq, uint64_t id, ibv_wc_status status);
void AwaitEvent(Node& node, ibv_event_type type);

}  // namespace belfry::workloads
