// `belfry profile`: what limited a run. The stages are measured in a replay, so the run itself pays
// nothing; the latencies come from the record's events.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tb/analyze/request.h"
#include "tb/record/replay.h"

namespace belfry::analyze {

// What a stage does in one cycle. tb/core/stage_probe.sv says what each means.
enum class Activity : uint8_t { kBusy, kWaiting, kBlocked, kStarved, kIdle };
inline constexpr std::array kActivityNames = {"busy", "waiting", "blocked", "starved", "idle"};
using ActivityCycles = std::array<uint64_t, kActivityNames.size()>;

struct StageProfile {
  unsigned host = 0;
  size_t position = 0;  // along the NIC's pipeline
  std::string name;
  ActivityCycles cycles{};
  std::map<std::string, uint64_t> reasons;  // such as "waits for translation misses"
  std::vector<ActivityCycles> slices;

  [[nodiscard]] uint64_t of(Activity activity) const {
    return cycles.at(static_cast<size_t>(activity));
  }
  // The cycles in which it could have taken no more work, through no fault of a later stage.
  [[nodiscard]] uint64_t occupied() const { return of(Activity::kBusy) + of(Activity::kWaiting); }
};

// Counts each distinct value, so its size does not grow with the run.
class Distribution {
 public:
  void Add(uint64_t value);
  [[nodiscard]] uint64_t count() const { return count_; }
  [[nodiscard]] uint64_t sum() const { return sum_; }
  // The least value that this many percent do not exceed.
  [[nodiscard]] uint64_t Percentile(double percent) const;

 private:
  std::map<uint64_t, uint64_t> counts_;
  uint64_t count_ = 0;
  uint64_t sum_ = 0;
};

// Of the requests of one operation that succeeded.
struct LatencyProfile {
  struct Row {
    std::string name;  // of the step that ends the time
    Distribution cycles;
    Distribution since_posting;  // its median orders the rows
  };

  std::string operation;
  std::vector<Row> steps;       // until the request is done
  Distribution total;           // of those
  std::vector<Row> completion;  // of the signalled ones
};

// Why the hardware had nothing to do.
enum class Pause : uint8_t { kAckTimeout, kRnrWait, kPageFault, kWire, kSoftware };

struct Profile {
  Interval window;
  uint64_t requests = 0;
  uint64_t bytes = 0;
  uint64_t packets = 0;  // of requests
  uint64_t packets_resent = 0;
  uint64_t working = 0;  // cycles in which any NIC or the switch had work
  std::map<Pause, uint64_t> paused;
  std::vector<StageProfile> stages;
  std::vector<uint64_t> slice_starts;  // each slice has as many working cycles
  std::vector<LatencyProfile> latencies;
};

struct ProfileRequest {
  // By default, from the first request's posting to the last one's end.
  std::optional<uint64_t> from;
  std::optional<uint64_t> to;
  tb::Progress progress;
};

// Throws InputError.
Profile MeasureProfile(tb::ChunkReader& record, const ProfileRequest& request);

}  // namespace belfry::analyze
