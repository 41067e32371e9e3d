#include "tb/analyze/transaction_log.h"

#include <utility>

namespace belfry::analyze {
namespace {

constexpr size_t kMaxPacketSteps = 60;
constexpr size_t kMaxSteps = 200;
constexpr size_t kMaxViolations = 8;

}  // namespace

void TransactionLog::AddStep(Step step, Request* request) {
  if (step.cycle == 0) step.cycle = cycle_;
  listener_.OnStep(step, request);
  if (request == nullptr) return;
  request->last_cycle.at(static_cast<size_t>(step.kind)) = step.cycle;
  // A request that is retried for ever keeps its beginning and its end.
  if (request->steps.size() == kMaxSteps) {
    request->steps.erase(request->steps.end() - kMaxPacketSteps);
    ++request->steps_omitted;
  }
  request->steps.push_back(std::move(step));
}

void TransactionLog::AddStep(Step step, const Requests& requests) {
  if (requests.empty()) return AddStep(std::move(step));
  for (const RequestPointer& request : requests) AddStep(step, request.get());
}

void TransactionLog::AddPacketStep(Step step, Request* request) {
  if (request == nullptr || request->steps.size() < kMaxPacketSteps || step.mark == Mark::kNak) {
    return AddStep(std::move(step), request);
  }
  step.cycle = cycle_;
  listener_.OnStep(step, request);
  request->last_cycle.at(static_cast<size_t>(step.kind)) = step.cycle;
  ++request->steps_omitted;
}

void TransactionLog::AddViolation(uint64_t cycle, Block block, std::string text) {
  if (end_state_.violations.size() < kMaxViolations)
    end_state_.violations.push_back({cycle, block, std::move(text)});
}

}  // namespace belfry::analyze
