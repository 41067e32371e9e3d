// `belfry inspect`: what the NIC's RAMs hold for one object at one cycle.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tb/record/replay.h"

namespace belfry::analyze {

struct InspectRequest {
  enum class Object : uint8_t { kQp, kCq, kEq, kKey };

  uint64_t cycle = 0;  // the state is that at its start, as in the waves
  unsigned host = 0;
  Object object = Object::kQp;
  uint32_t id = 0;  // a QPN, the number of a CQ or an EQ, or a key
  tb::Progress progress;
};

// Whole lines. Throws InputError, or Failure if the replay departs from the record before then.
std::string Inspect(tb::ChunkReader& record, const InspectRequest& request);

// The RAMs that inspect.cpp names, and the NIC lacks.
std::vector<std::string> StaleTables(const tb::Hardware& hardware);
// The NIC's RAMs that inspect.cpp neither shows nor lists as belonging to no object.
std::vector<std::string> UnlistedRams(const tb::Hardware& hardware);

}  // namespace belfry::analyze
