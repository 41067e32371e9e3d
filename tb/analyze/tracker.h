// Rebuilds requests from a record's raw events. It keeps only what is unfinished, so a record of
// any length can be read.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tb/analyze/request.h"
#include "tb/record/chunk_file.h"

namespace belfry::analyze {

class Listener {
 public:
  virtual ~Listener() = default;
  // Every step as it happens, with the request that it is part of, if any.
  virtual void OnStep(const Step& /*step*/, const Request* /*request*/) {}
  // Every request once nothing more can happen to it.
  virtual void OnRequest(const Request& /*request*/) {}
  [[nodiscard]] virtual bool done() const { return false; }
};

struct EndState {
  std::optional<Finding> failure;
  bool failure_is_exact = false;      // a check of the hardware caught it in the cycle it happened
  std::vector<Finding> violations;    // broken rules of queues and interrupts, the first few
  std::vector<std::string> refusals;  // by the switch, of the hosts' accesses and frames
  std::vector<Finding> stalls;        // stuck channels, and what else holds work up at the end
};

// Before the cycle `from` it follows only the commands, which is quick, but leaves earlier requests
// unknown and the end state meaningless. Throws InputError.
EndState TrackRequests(tb::ChunkReader& record, Listener& listener, uint64_t from = 0);

}  // namespace belfry::analyze
