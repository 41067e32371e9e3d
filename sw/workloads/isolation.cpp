// The workload `isolation`: a victim's rate beside each kind of disturber.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "sw/workloads/disturbers.h"
#include "sw/workloads/rdma_workloads.h"
#include "sw/workloads/steps.h"
#include "sw/workloads/stream.h"

namespace belfry::workloads {
namespace {

constexpr double kShareToKeep = 0.8;
constexpr double kMostYielded = 0.5;
constexpr double kBeatBytes = 64;
// A verb that runs commands blocks this one thread, so the victim needs work to last that long.
constexpr uint32_t kVictimDepth = 4096;

constexpr Option kIsolationOptions[] = {
    {.name = "disturber",
     .kind = Option::Kind::kChoice,
     .help = "what runs beside the victim",
     .fallback = "all",
     .choices = "all|regions|qps|atomics|rnr|failures|faults|misses"},
    {"cycles", Option::Kind::kNumber, "about how long each victim runs when alone", "40000", 10000,
     uint64_t{1} << 32},
};

struct Victim {
  std::string_view name;
  std::string_view key;
  uint64_t size;
  uint64_t nominal_cycles;  // for one message
};

constexpr Victim kVictims[] = {{"64 B", "small", 64, 4}, {"64 KiB", "large", 65536, 1024}};

// What host 0 sent.
struct Sent {
  double frames = 0;
  double bytes = 0;

  static Sent By(const Node& node) {
    return {static_cast<double>(node.Counter("tx_frames")),
            static_cast<double>(node.Counter("tx_bytes"))};
  }
  Sent operator-(const Sent& other) const { return {frames - other.frames, bytes - other.bytes}; }
  // Each sender's frames are of nearly one size.
  [[nodiscard]] double BeatsPerFrame() const {
    return frames > 0 ? std::ceil(bytes / frames / kBeatBytes) : 0;
  }
};

struct Trial {
  double cycles = 0;
  double frames = 0;  // from host 0, while the victim ran
  Sent sent;          // also a little before and after, since reading counters takes time
  uint64_t rounds = 0;
};

class FrameCount {
 public:
  explicit FrameCount(Cluster& cluster) : cluster_(cluster) {
    cluster.FilterFrames([this](unsigned sender) {
      frames_ += sender == 0 ? 1 : 0;
      return true;
    });
  }
  ~FrameCount() { cluster_.FilterFrames({}); }
  FrameCount(const FrameCount&) = delete;
  FrameCount& operator=(const FrameCount&) = delete;

  [[nodiscard]] double frames() const { return static_cast<double>(frames_); }

 private:
  Cluster& cluster_;
  uint64_t frames_ = 0;
};

// The disturbers are other users, with contexts of their own.
Trial RunTrial(Cluster& cluster, const StreamSpec& spec, const DisturberKind* kind) {
  Node requester(cluster, 0);
  Node responder(cluster, 1);
  Node other_requester(cluster, 0);
  Node other_responder(cluster, 1);
  Stream victim(requester, responder, spec);
  const Sent before = Sent::By(requester);
  const auto disturber =
      kind != nullptr ? kind->start(other_requester, other_responder, spec.seed) : nullptr;
  const FrameCount count(cluster);
  cluster.RunUntil([&] {
    if (disturber && !victim.done()) disturber->Pump();
    // Second, because the victim may finish while the disturber waits for a command.
    victim.Refill();
    return victim.done();
  });
  if (victim.error()) throw Failure(victim.DescribeError());
  return {.cycles = static_cast<double>(victim.cycles()),
          .frames = count.frames(),
          .sent = Sent::By(requester) - before,
          .rounds = disturber ? disturber->rounds() : 0};
}

double DisturbersShareOfBeats(const Trial& alone, const Trial& beside) {
  const double victims = alone.frames * alone.sent.BeatsPerFrame();
  const double disturbers =
      std::max(0.0, beside.frames - alone.frames) * (beside.sent - alone.sent).BeatsPerFrame();
  return disturbers / (victims + disturbers);
}

void RunIsolation(Cluster& cluster, const Settings& settings, Outcome& outcome) {
  if (!cluster.perfect_wire()) throw InputError("isolation takes no wire faults");
  const std::string& wanted = settings.Text("disturber");
  for (const Victim& victim : kVictims) {
    const StreamSpec spec = {.size = victim.size,
                             .messages = settings.Number("cycles") / victim.nominal_cycles,
                             .depth = kVictimDepth,
                             .seed = settings.seed()};
    const Trial alone = RunTrial(cluster, spec, nullptr);
    outcome.Measure(fmt::format("{}_cycles_per_message", victim.key),
                    fmt::format("{} writes alone", victim.name),
                    alone.cycles / static_cast<double>(spec.messages), "cycles/message");
    for (const DisturberKind& kind : DisturberKinds()) {
      if (wanted != "all" && wanted != kind.name) continue;
      const std::string name = fmt::format("{} beside {}", victim.name, kind.name);
      RunStep(outcome, name, [&] {
        const Trial beside = RunTrial(cluster, spec, &kind);
        const double kept = alone.cycles / beside.cycles;
        const double share = DisturbersShareOfBeats(alone, beside);
        const double target = kShareToKeep * (1 - std::min(share, kMostYielded));
        outcome.Measure(fmt::format("{}_beside_{}", victim.key, kind.name), name, 100 * kept,
                        "% of its rate");
        std::string detail =
            fmt::format("keeps {:.0f}%, needs {:.0f}%; {} {} took {:.0f}% of the beats", 100 * kept,
                        100 * target, beside.rounds, kind.unit, 100 * share);
        Verify(beside.rounds != 0, "the disturber was starved: " + detail);
        Verify(kept >= target, detail);
        return detail;
      });
    }
  }
}

}  // namespace

const Workload kIsolation = {"isolation", "a victim's rate beside each kind of disturber",
                             kIsolationOptions, RunIsolation};

}  // namespace belfry::workloads
