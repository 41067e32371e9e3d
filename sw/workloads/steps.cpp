#include "sw/workloads/steps.h"

#include <fmt/core.h>

#include <utility>

namespace belfry::workloads {

void RunStep(Outcome& outcome, std::string name, const std::function<std::string()>& scene) {
  // Entered as failed, so that a hang or a hardware check names the scene that it ended.
  const size_t index = outcome.checks.size();
  outcome.Expect(std::move(name), false, "did not finish");
  std::string detail;
  try {
    detail = scene();
    outcome.checks[index].passed = true;
  } catch (const Failure& failure) {
    if (failure.hardware_stopped()) throw;
    detail = failure.what();
  }
  outcome.checks[index].detail = std::move(detail);
}

void Verify(bool condition, std::string_view complaint) {
  if (!condition) throw Failure(std::string(complaint));
}

void VerifyData(ConstBytes bytes, const Pattern& pattern) {
  if (const auto offset = pattern.Mismatch(bytes)) {
    throw Failure(fmt::format("byte {} of {} is {:#04x}, not {:#04x}", *offset, bytes.size(),
                              bytes[*offset], pattern.At(*offset)));
  }
}

ibv_wc AwaitStatus(Cq& cq, uint64_t id, ibv_wc_status status) {
  const ibv_wc completion = cq.Await();
  if (completion.wr_id != id || completion.status != status) {
    throw Failure(fmt::format("expected {} for wr_id {}, got {}", StatusName(status), id,
                              Describe(completion)));
  }
  return completion;
}

ibv_wc AwaitSuccess(Cq& cq, uint64_t id, ibv_wc_opcode opcode) {
  const ibv_wc completion = AwaitStatus(cq, id, IBV_WC_SUCCESS);
  if (completion.opcode != opcode) {
    throw Failure(
        fmt::format("expected opcode {}, got {}", static_cast<int>(opcode), Describe(completion)));
  }
  return completion;
}

void AwaitEvent(Node& node, ibv_event_type type) {
  if (const ibv_event_type found = node.AwaitEvent().event_type; found != type) {
    throw Failure(fmt::format("expected the event '{}' on host {}, got '{}'",
                              ibv_event_type_str(type), node.host(), ibv_event_type_str(found)));
  }
}

}  // namespace belfry::workloads
