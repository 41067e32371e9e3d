// The workload `random`: seeded traffic of every kind at once, at random moments.
#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <map>
#include <utility>
#include <vector>

#include "sw/workloads/rdma_workloads.h"
#include "sw/workloads/steps.h"
#include "sw/workloads/traffic_model.h"

namespace belfry::workloads {
namespace {

using Kind = Option::Kind;

constexpr uint64_t kQuietCycles = 5000;  // in which anything that should not come would come

constexpr Option kOptions[] = {
    {"iters", Kind::kNumber, "messages in all", "300", 1, 10000},
    {"qps", Kind::kNumber, "connections; 0 lets the seed choose", "0", 0, 400},
    {"size", Kind::kNumber, "bytes in the longest message", "20000", 1, 1 << 17},
    {"rc-only", Kind::kFlag, "only RC send, write and read, with no SRQ or inline data", "0", 0, 1},
    {"odp", Kind::kFlag, "on-demand regions, whose pages are invalidated at random", "0", 0, 1},
};

class RandomTraffic {
 public:
  RandomTraffic(Cluster& cluster, const Settings& settings)
      : cluster_(cluster), random_(settings.seed()), paging_(settings.Flag("odp")) {
    const uint64_t asked = settings.Number("qps");
    const PlanLimits limits = {
        .hosts = cluster.hosts(),
        .connections = asked != 0 ? asked : random_.Pick({1U, 2U, 4U, 7U, 12U}),
        .messages = settings.Number("iters"),
        .longest = static_cast<uint32_t>(settings.Number("size")),
        .rc_only = settings.Flag("rc-only"),
        .perfect_wire = cluster.perfect_wire()};
    plan_ = PlanTraffic(random_, limits);
    for (unsigned i = 0; i < cluster.hosts(); ++i) {
      AddHost(i, static_cast<int>(2 * limits.messages + 8 * limits.connections));
    }
    for (const ConnectionPlan& connection : plan_.connections) AddConnection(connection);
    for (Inbox* inbox : inboxes_) {
      while (!inbox->plan.late && inbox->can_post()) inbox->PostNext();
    }
    for (TrafficHost& host : hosts_) {
      for (ShadowedBuffer& memory : host.memories) {
        if (memory.on_demand()) paged_.push_back(&memory);
        if (memory.on_demand() && random_.Percent(70)) memory.EvictAll();
      }
      static_cast<void>(host.node.Counter("doorbells"));  // a read waits for the receives above
    }
  }

  void Run() {
    while (true) {
      for (TrafficHost& host : hosts_) Poll(host);
      if (std::ranges::all_of(ends_, &TrafficEnd::done)) break;
      if (cluster_.cycle() >= next_post_) PostSome();
      if (cluster_.cycle() >= next_eviction_) Evict();
      const uint64_t wake = std::min(next_post_, next_eviction_);
      if (cluster_.cycle() < wake) cluster_.Step(wake);
    }
    cluster_.RunFor(kQuietCycles);
    for (TrafficHost& host : hosts_) {
      host.waits_for_events = false;
      Poll(host);
    }
  }

  void CheckEvents() {
    for (TrafficHost& host : hosts_) {
      auto owed = std::ranges::count_if(ends_, [&](const TrafficEnd& end) {
        return end.host() == host.node.host() && end.refuses_access();
      });
      while (const auto event = host.node.PollEvent()) {
        Verify(event->event_type == IBV_EVENT_QP_ACCESS_ERR && owed-- > 0 &&
                   EndOf(host, event->element.qp->qp_num).refuses_access(),
               fmt::format("host {} got the event '{}'", host.node.host(),
                           ibv_event_type_str(event->event_type)));
      }
      Verify(owed == 0, fmt::format("host {} missed an access error event", host.node.host()));
    }
    for (TrafficEnd& end : ends_) end.Finish();
  }

  // Returns how many bytes it compared.
  uint64_t CheckMemory() {
    uint64_t bytes = 0;
    for (const TrafficHost& host : hosts_) {
      for (const ShadowedBuffer& memory : host.memories) {
        memory.CheckAll();
        bytes += memory.buffer().bytes().size();
      }
      const uint64_t sum = LoadWord(host.counter.bytes());
      Verify(sum == host.counter_additions,
             fmt::format("{} additions on host {} came to {}", host.counter_additions,
                         host.node.host(), sum));
    }
    return bytes;
  }

  [[nodiscard]] size_t connections() const { return plan_.connections.size(); }
  [[nodiscard]] uint64_t completions() const { return completions_; }
  [[nodiscard]] uint64_t evictions() const { return evictions_; }

 private:
  void AddHost(unsigned index, int completions) {
    TrafficHost& host = hosts_.emplace_back(cluster_, index, completions);
    host.waits_for_events = random_.Percent(40);
    if (host.waits_for_events) host.cq.Arm();
    const ReceivePlan& shared = plan_.shared_inboxes[index];
    Srq& srq =
        host.srq.emplace(host.node, static_cast<uint32_t>(shared.receives.size() + 1), kPlanSges);
    ShadowedBuffer& memory = host.NewMemory("the SRQ's buffer", shared.bytes,
                                            paging_ ? kOnDemandAccess : kFullAccess, random_);
    inboxes_.push_back(&host.shared_inbox.emplace(Inbox{shared, memory, nullptr, &srq}));
  }

  void AddConnection(const ConnectionPlan& connection) {
    for (size_t side = 0; side < 2; ++side) {
      const EndPlan& plan = connection.ends.at(side);
      TrafficEnd& end = ends_.emplace_back(hosts_[plan.host], connection, side, paging_, random_);
      by_number_[{plan.host, end.qpn()}] = &end;
      if (!plan.uses_srq) inboxes_.push_back(&end.inbox());
    }
    TrafficEnd& first = ends_[ends_.size() - 2];
    first.ConnectTo(ends_.back());
    ends_.back().ConnectTo(first);
  }

  TrafficEnd& EndOf(const TrafficHost& host, uint32_t qpn) {
    const auto found = by_number_.find({host.node.host(), qpn});
    if (found == by_number_.end()) {
      throw Failure(fmt::format("host {} reports QP {}, which it has not", host.node.host(), qpn));
    }
    return *found->second;
  }

  // A host that waits for events polls only after one, so a lost wake-up stops the run.
  void Poll(TrafficHost& host) {
    if (host.waits_for_events) {
      if (!host.cq.PollEvent()) return;
      host.cq.Arm();
    }
    while (const auto completion = host.cq.Poll()) {
      EndOf(host, completion->qp_num).OnCompletion(*completion);
      ++completions_;
      if (next_post_ == kForever) next_post_ = cluster_.cycle() + Pause();
      NoteActivity();
    }
  }

  uint64_t Pause() {
    return 1 + random_.Below(random_.Pick({1U, 1U, 1U, 10U, 10U, 100U, 100U, 1000U}));
  }

  void PostSome() {
    std::vector<TrafficEnd*> ends;
    std::vector<Inbox*> inboxes;
    for (TrafficEnd& end : ends_) {
      if (end.can_post()) ends.push_back(&end);
    }
    std::ranges::copy_if(inboxes_, std::back_inserter(inboxes), &Inbox::can_post);
    if (ends.empty() && inboxes.empty()) {
      next_post_ = kForever;
      return;
    }
    const size_t choice = random_.Below(ends.size() + inboxes.size());
    const auto post_burst = [this](auto& queue) {
      for (int n = random_.Pick({1, 1, 2, 5, 20}); n > 0 && queue.can_post(); --n) queue.PostNext();
    };
    if (choice < ends.size()) {
      post_burst(*ends[choice]);
    } else {
      post_burst(*inboxes[choice - ends.size()]);
    }
    next_post_ = cluster_.cycle() + Pause();
    NoteActivity();
  }

  // Evictions follow the traffic and not the clock, which would fill every long time-out with them.
  void NoteActivity() {
    cluster_.NoteProgress();
    if (!paged_.empty() && next_eviction_ == kForever) {
      next_eviction_ = cluster_.cycle() + random_.Between(1, 800);
    }
  }

  void Evict() {
    paged_[random_.Below(paged_.size())]->EvictSomePages(random_);
    ++evictions_;
    next_eviction_ = random_.Percent(50) ? cluster_.cycle() + random_.Between(1, 800) : kForever;
  }

  Cluster& cluster_;
  Random random_;
  bool paging_;
  TrafficPlan plan_;
  std::deque<TrafficHost> hosts_;
  std::deque<TrafficEnd> ends_;
  std::map<std::pair<unsigned, uint32_t>, TrafficEnd*> by_number_;
  std::vector<Inbox*> inboxes_;
  std::vector<ShadowedBuffer*> paged_;
  uint64_t next_post_ = 0;
  uint64_t next_eviction_ = kForever;
  uint64_t completions_ = 0;
  uint64_t evictions_ = 0;
};

void RunRandom(Cluster& cluster, const Settings& settings, Outcome& outcome) {
  RandomTraffic traffic(cluster, settings);
  RunStep(outcome, "completions match the model", [&] {
    traffic.Run();
    return fmt::format("{} on {} connections", traffic.completions(), traffic.connections());
  });
  if (!outcome.passed()) return;
  RunStep(outcome, "events and QP states match the model", [&] {
    traffic.CheckEvents();
    return "";
  });
  RunStep(outcome, "memory matches the model",
          [&] { return fmt::format("{} bytes", traffic.CheckMemory()); });

  const auto total = [&](std::string_view counter) {
    uint64_t sum = 0;
    for (unsigned host = 0; host < cluster.hosts(); ++host) sum += cluster.Counter(host, counter);
    return static_cast<double>(sum);
  };
  outcome.Measure("frames", "frames sent", total("tx_frames"));
  outcome.Measure("retransmitted_packets", "packets sent again", total("retransmitted_packets"));
  if (!settings.Flag("odp")) return;
  outcome.Measure("page_faults", "page faults", total("page_faults"));
  outcome.Measure("invalidations", "invalidations", static_cast<double>(traffic.evictions()));
}

}  // namespace

const Workload kRandom = {"random", "seeded traffic of every kind, checked against a model",
                          kOptions, RunRandom};

}  // namespace belfry::workloads
