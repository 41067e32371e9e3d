// Where the models of QPs, queues and the switch put the steps and violations that they find.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "tb/analyze/decode.h"
#include "tb/analyze/text.h"
#include "tb/analyze/tracker.h"

namespace belfry::analyze {

using RequestPointer = std::shared_ptr<Request>;
using Requests = std::vector<RequestPointer>;

class TransactionLog {
 public:
  TransactionLog(Listener& listener, uint64_t hang_cycles)
      : listener_(listener), hang_cycles_(hang_cycles) {}

  [[nodiscard]] uint64_t cycle() const { return cycle_; }
  void set_cycle(uint64_t cycle) { cycle_ = cycle; }
  // Healthy hardware responds within this many cycles.
  [[nodiscard]] uint64_t hang_cycles() const { return hang_cycles_; }

  // A step of no request, of one, or of several. It happens now, unless it has a cycle.
  void AddStep(Step step, Request* request = nullptr);
  void AddStep(Step step, const Requests& requests);
  // A step that a long message has thousands of.
  void AddPacketStep(Step step, Request* request);
  void Retire(const Request& request) { listener_.OnRequest(request); }

  void AddViolation(uint64_t cycle, Block block, std::string text);
  EndState& end_state() { return end_state_; }

 private:
  Listener& listener_;
  uint64_t hang_cycles_;
  uint64_t cycle_ = 0;
  EndState end_state_;
};

}  // namespace belfry::analyze
