// Runs the RTL again from a record, with no driver and no program.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sw/base/failure.h"
#include "tb/core/event.h"
#include "tb/core/hardware.h"
#include "tb/options.h"
#include "tb/record/chunk_file.h"
#include "tb/record/port_difference.h"

namespace belfry::tb {

// Called in each evaluated cycle. It may throw; the files are then still closed.
using Progress = std::function<void(uint64_t cycle, uint64_t evaluated)>;

// Looks inside the hardware while it is replayed.
class ReplayObserver {
 public:
  virtual ~ReplayObserver() = default;
  virtual void OnStart(Hardware& /*hardware*/) {}
  // After the edge that ends each cycle of the window, up to a difference.
  virtual void OnCycle(uint64_t /*cycle*/, const Hardware& /*hardware*/) {}
  virtual void OnEnd(const Hardware& /*hardware*/) {}
};

struct ReplayRequest {
  uint64_t from = 0;
  uint64_t to = kNever;                // the last cycle
  std::string waves;                   // files to write for those cycles, if not empty
  std::vector<WaveScope> wave_scopes;  // none means every signal
  std::string capture;
  std::function<void()> before_files = [] {};  // with waves, only if any cycle is in the window
  Progress progress;
  ReplayObserver* observer = nullptr;
  bool ungated = false;  // every block of every model gets every edge
};

struct ReplayResult {
  bool same_rtl = true;  // as made the record; checkpoints are of no use otherwise
  uint64_t started = 0;  // 0, or a checkpoint's cycle
  uint64_t ended = 0;    // one past the last cycle
  uint64_t evaluated = 0;
  uint64_t in_window = 0;              // of those evaluated
  std::optional<Failure> difference;   // the first output that is not as recorded
  std::optional<PortDifference> port;  // the same, in full
  std::optional<Failure> assertion;

  // Why it ended early, if it did.
  [[nodiscard]] const std::optional<Failure>& stop() const {
    return difference ? difference : assertion;
  }
};

// Throws InputError if the record was made with other sizes than this program's.
void CheckConfiguration(const ChunkReader& record);

// Stops at an assertion, or shortly after a difference. Throws InputError.
ReplayResult Replay(ChunkReader& record, const ReplayRequest& request);

// The cycles that lie `before` and `after` evaluated cycles away from `cycle`, within the record.
std::pair<uint64_t, uint64_t> WindowAround(ChunkReader& record, uint64_t cycle, uint64_t before,
                                           uint64_t after);

// Visits the events in order, until `visit` returns false.
void ReadEvents(ChunkReader& record, const std::function<bool(const Event&)>& visit);

}  // namespace belfry::tb
