#include "tb/analyze/profile.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <tuple>
#include <utility>

#include "sw/base/failure.h"
#include "tb/analyze/tracker.h"

namespace belfry::analyze {
namespace {

constexpr size_t kMaxSlices = 256;
constexpr uint32_t kManagementQp = 1;

struct Milestone {
  StepKind kind;
  const char* name;
};

// Of a long message, each is that of its last packet.
constexpr auto kMilestones = std::to_array<Milestone>({
    {StepKind::kDoorbell, "doorbell taken"},
    {StepKind::kWqeFetched, "WQE fetched"},
    {StepKind::kPayloadRead, "payload read"},
    {StepKind::kRequestSent, "request sent"},
    {StepKind::kRequestReceived, "request received"},
    {StepKind::kResponseSent, "response sent"},
    {StepKind::kResponseReceived, "response received"},
    {StepKind::kPayloadWritten, "payload written"},
    {StepKind::kAckTimeout, "resend timer ran out"},
    {StepKind::kAckReceived, "ACK received"},
    {StepKind::kCqe, "CQE written"},
    {StepKind::kPolled, "polled"},
});

// The steps in which a packet leaves one NIC and reaches another.
constexpr auto kFlights = std::to_array<std::pair<StepKind, StepKind>>({
    {StepKind::kRequestSent, StepKind::kRequestReceived},
    {StepKind::kResponseSent, StepKind::kResponseReceived},
    {StepKind::kAckSent, StepKind::kAckReceived},
});

bool IsCompletion(StepKind kind) { return kind == StepKind::kCqe || kind == StepKind::kPolled; }

// A set of cycles.
class Intervals {
 public:
  void Add(Interval added) {
    if (added.to <= added.from) return;
    auto next = ends_.upper_bound(added.from);
    if (next != ends_.begin() && std::prev(next)->second >= added.from) --next;
    for (; next != ends_.end() && next->first <= added.to; next = ends_.erase(next)) {
      added = {std::min(added.from, next->first), std::max(added.to, next->second)};
    }
    ends_.emplace(added.from, added.to);
  }
  void Add(const Intervals& others) {
    for (const auto& [from, to] : others.ends_) Add({from, to});
  }

  [[nodiscard]] uint64_t CyclesIn(Interval range) const {
    uint64_t cycles = 0;
    auto next = ends_.upper_bound(range.from);
    if (next != ends_.begin()) --next;
    for (; next != ends_.end() && next->first < range.to; ++next) {
      const uint64_t from = std::max(range.from, next->first);
      cycles += std::max(from, std::min(range.to, next->second)) - from;
    }
    return cycles;
  }

 private:
  std::map<uint64_t, uint64_t> ends_;  // by their starts
};

// Everything that the record's events tell. Connection management is no part of the traffic.
class RequestMeter final : public Listener {
 public:
  RequestMeter(Interval window, Profile& profile) : window_(window), profile_(profile) {}

  void OnStep(const Step& step, const Request* /*request*/) override {
    if (step.kind == StepKind::kAckTimeout) waits[Pause::kAckTimeout].Add(step.wait);
    if (step.kind == StepKind::kRnrWait) waits[Pause::kRnrWait].Add(step.wait);
    if (step.kind == StepKind::kFaultResolved) waits[Pause::kPageFault].Add(step.wait);
    NoteFlight(step);
    if (step.cycle < window_.from || step.cycle >= window_.to) return;
    profile_.packets += step.kind == StepKind::kRequestSent;
    profile_.packets_resent += step.mark == Mark::kRetransmission;
  }

  void OnRequest(const Request& request) override {
    const uint64_t posted = request.LastCycleOf(StepKind::kPosted);
    if (request.receive || request.qpn == kManagementQp || posted == 0) return;
    uint64_t done = request.outcome == Outcome::kFailed ? request.LastCycleOf(StepKind::kCqe) : 0;
    for (const Milestone& milestone : kMilestones) {
      if (!IsCompletion(milestone.kind)) done = std::max(done, request.LastCycleOf(milestone.kind));
    }
    traffic = {std::min(traffic.from, posted), std::max(traffic.to, done + 1)};
    if (request.outcome != Outcome::kSucceeded || done < window_.from || done >= window_.to) return;
    ++profile_.requests;
    profile_.bytes += request.bytes;
    AddLatencies(request, done);
  }

  void End() {
    for (auto& [operation, times] : times_) {
      LatencyProfile latency{.operation = std::string(operation), .total = std::move(times.total)};
      for (size_t index = 0; index < kMilestones.size(); ++index) {
        LatencyProfile::Row& row = times.rows[index];
        if (row.cycles.count() == 0) continue;
        row.name = kMilestones[index].name;
        (IsCompletion(kMilestones[index].kind) ? latency.completion : latency.steps)
            .push_back(std::move(row));
      }
      std::ranges::stable_sort(latency.steps, {}, [](const LatencyProfile::Row& row) {
        return row.since_posting.Percentile(50);
      });
      profile_.latencies.push_back(std::move(latency));
    }
  }

  Interval traffic = {tb::kNever, 0};
  std::map<Pause, Intervals> waits;

 private:
  using Packet = std::tuple<StepKind, uint32_t, uint32_t>;  // its kind, destination QP and PSN

  struct Times {
    std::array<LatencyProfile::Row, kMilestones.size()> rows;
    Distribution total;
  };

  void NoteFlight(const Step& step) {
    for (const auto& [sent, received] : kFlights) {
      const Packet packet = {sent, step.qpn, step.psn.value_or(0)};
      if (step.kind == sent) sent_at_[packet] = step.cycle;
      if (step.kind != received) continue;
      if (const auto flight = sent_at_.extract(packet)) {
        waits[Pause::kWire].Add({flight.mapped(), step.cycle});
      }
    }
  }

  // The order of the steps depends on the operation, so each is timed from whichever came before.
  void AddLatencies(const Request& request, uint64_t done) {
    Times& latency = times_[request.operation];
    std::vector<std::pair<uint64_t, size_t>> reached;
    for (size_t index = 0; index < kMilestones.size(); ++index) {
      const StepKind kind = kMilestones[index].kind;
      const uint64_t cycle = request.LastCycleOf(kind);
      if (cycle != 0 && (request.signaled || !IsCompletion(kind)))
        reached.emplace_back(cycle, index);
    }
    std::ranges::sort(reached);
    const uint64_t posted = request.LastCycleOf(StepKind::kPosted);
    uint64_t before = posted;
    for (const auto& [cycle, index] : reached) {
      latency.rows[index].cycles.Add(cycle - std::exchange(before, cycle));
      latency.rows[index].since_posting.Add(cycle - posted);
    }
    latency.total.Add(done - posted);
  }

  Interval window_;
  Profile& profile_;
  std::map<std::string_view, Times> times_;  // by operation
  std::map<Packet, uint64_t> sent_at_;
};

Activity ActivityOf(std::string_view text) {
  if (text.empty()) return Activity::kIdle;
  if (text.starts_with("waits")) return Activity::kWaiting;
  if (text.starts_with("blocked")) return Activity::kBlocked;
  return text.starts_with("starved") ? Activity::kStarved : Activity::kBusy;
}

// Reads tb/core/stage_probe.sv in each cycle of a replay.
class StageMeter final : public tb::ReplayObserver {
 public:
  StageMeter(Profile& profile, std::map<Pause, Intervals> waits)
      : profile_(profile), waits_(std::move(waits)), next_cycle_(profile.window.from) {
    // Each set takes in those before it, so a cycle with two reasons counts for the first.
    Intervals earlier;
    for (auto& [pause, intervals] : waits_) {
      intervals.Add(earlier);
      earlier = intervals;
    }
  }

  void OnStart(tb::Hardware& hardware) override {
    for (unsigned host = 0; host < hardware.pins().size(); ++host) {
      const auto find = [&](const std::string& name) {
        return hardware.Find(host, "u_stage_probe." + name).data;
      };
      *static_cast<uint8_t*>(find("enabled")) = 1;
      probes_.push_back({static_cast<const uint32_t*>(find("stages")),
                         static_cast<const std::string*>(find("names")),
                         static_cast<const std::string*>(find("activities"))});
    }
  }

  void OnCycle(uint64_t cycle, const tb::Hardware& hardware) override {
    constexpr uint32_t kWork = tb::out::kNicBusy | tb::out::kSwitchBusy | tb::out::kValids;
    const auto has_work = [](const tb::Pins& pins) { return (pins.out.bits & kWork) != 0; };
    if (std::ranges::none_of(hardware.pins(), has_work)) return;
    AddPause({std::exchange(next_cycle_, cycle + 1), cycle});
    if (profile_.working % slice_cycles_ == 0) StartSlice(cycle);
    for (unsigned host = 0; host < probes_.size(); ++host) {
      Probe& probe = probes_[host];
      if (!probe.first_stage && *probe.count != 0) AddStages(host);
      for (size_t index = 0; probe.first_stage && index < *probe.count; ++index) {
        StageProfile& stage = profile_.stages[*probe.first_stage + index];
        const std::string& text = probe.activities[index];
        const Activity activity = hardware.clocked(host) ? ActivityOf(text) : Activity::kIdle;
        ++stage.cycles.at(static_cast<size_t>(activity));
        ++stage.slices.back().at(static_cast<size_t>(activity));
        if (activity != Activity::kIdle && activity != Activity::kBusy) ++stage.reasons[text];
      }
    }
    ++profile_.working;
  }

  // Call once the window's end is known.
  void End() {
    AddPause({next_cycle_, profile_.window.to});
    std::ranges::stable_sort(profile_.stages, {}, &StageProfile::host);
  }

 private:
  struct Probe {
    const uint32_t* count;
    const std::string* names;
    const std::string* activities;
    std::optional<size_t> first_stage;  // in the profile
  };

  // A probe names its stages at its NIC's first edge. They were idle until then.
  void AddStages(unsigned host) {
    constexpr auto kIdle = static_cast<size_t>(Activity::kIdle);
    Probe& probe = probes_[host];
    probe.first_stage = profile_.stages.size();
    for (const std::string& name : std::span(probe.names, *probe.count)) {
      StageProfile stage{host, profile_.stages.size() - *probe.first_stage, name};
      stage.cycles[kIdle] = profile_.working;
      stage.slices.resize(profile_.slice_starts.size());
      for (ActivityCycles& slice : stage.slices) slice[kIdle] = slice_cycles_;
      stage.slices.back()[kIdle] = profile_.working % slice_cycles_;
      profile_.stages.push_back(std::move(stage));
    }
  }

  void AddPause(Interval idle) {
    if (idle.to <= idle.from) return;
    uint64_t explained = 0;
    for (const auto& [pause, intervals] : waits_) {
      const uint64_t cycles = intervals.CyclesIn(idle);
      profile_.paused[pause] += cycles - std::exchange(explained, cycles);
    }
    profile_.paused[Pause::kSoftware] += idle.to - idle.from - explained;
  }

  // The run's length is not known, so neighbouring slices are joined whenever there are too many.
  void StartSlice(uint64_t cycle) {
    std::vector<uint64_t>& starts = profile_.slice_starts;
    if (starts.size() == kMaxSlices) {
      slice_cycles_ *= 2;
      for (size_t index = 0; index < kMaxSlices / 2; ++index) {
        starts[index] = starts[2 * index];
        for (StageProfile& stage : profile_.stages) {
          std::ranges::transform(stage.slices[2 * index], stage.slices[(2 * index) + 1],
                                 stage.slices[index].begin(), std::plus());
        }
      }
      starts.resize(kMaxSlices / 2);
      for (StageProfile& stage : profile_.stages) stage.slices.resize(kMaxSlices / 2);
    }
    starts.push_back(cycle);
    for (StageProfile& stage : profile_.stages) stage.slices.emplace_back();
  }

  Profile& profile_;
  std::map<Pause, Intervals> waits_;
  std::vector<Probe> probes_;
  uint64_t next_cycle_;
  uint64_t slice_cycles_ = 1;
};

}  // namespace

void Distribution::Add(uint64_t value) {
  ++counts_[value];
  ++count_;
  sum_ += value;
}

uint64_t Distribution::Percentile(double percent) const {
  const auto wanted = static_cast<uint64_t>(std::ceil(static_cast<double>(count_) * percent / 100));
  uint64_t seen = 0;
  for (const auto& [value, count] : counts_) {
    seen += count;
    if (seen >= wanted) return value;
  }
  return 0;
}

Profile MeasureProfile(tb::ChunkReader& record, const ProfileRequest& request) {
  if (request.from.value_or(0) > request.to.value_or(tb::kNever)) {
    throw InputError("--to is before --from");
  }
  Profile profile;
  const Interval asked = {request.from.value_or(0), request.to ? *request.to + 1 : tb::kNever};
  RequestMeter requests(asked, profile);
  TrackRequests(record, requests);
  requests.End();

  const Interval traffic =
      requests.traffic.to != 0 ? requests.traffic : Interval{0, record.end_cycle()};
  profile.window = {request.from.value_or(traffic.from),
                    std::min(request.to ? asked.to : traffic.to, record.end_cycle())};
  if (profile.window.to <= profile.window.from) {
    throw InputError(fmt::format("there is nothing in those cycles: the traffic is in {} to {}",
                                 traffic.from, traffic.to - 1));
  }

  StageMeter stages(profile, std::move(requests.waits));
  const tb::ReplayResult result = tb::Replay(record, {.from = profile.window.from,
                                                      .to = profile.window.to - 1,
                                                      .progress = request.progress,
                                                      .observer = &stages});
  if (result.difference) {
    throw InputError(fmt::format(
        "the RTL has changed, and no longer does what the record says ({}); run it again with "
        "this belfry, and profile the new record",
        result.difference->what()));
  }
  if (result.assertion) profile.window.to = std::max(profile.window.from + 1, result.ended);
  stages.End();
  return profile;
}

}  // namespace belfry::analyze
