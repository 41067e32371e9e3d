#include "tb/regress/traffic_runner.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <iterator>
#include <map>
#include <set>
#include <span>
#include <stdexcept>
#include <tuple>
#include <utility>
#include <vector>

#include "sw/abi/roce.h"
#include "sw/workloads/scenario.h"
#include "sw/workloads/steps.h"
#include "tb/check/traffic_model.h"

namespace belfry::regress {

using namespace workloads;  // NOLINT(google-build-using-namespace)

namespace {

using check::ReceiveQueueModel;
using check::ShadowedBuffer;
using check::TrafficEnd;
using check::TrafficHost;
using FaultKind = FaultSpec::Kind;

constexpr uint64_t kQuietCycles = 5000;  // in which anything that should not come would come
constexpr uint64_t kLongestQuiet = CyclesOf(std::chrono::seconds(10));

bool LosesFrames(const FaultSpec& fault) {
  return fault.kind == FaultKind::kLinkDown || fault.kind == FaultKind::kDrop ||
         fault.kind == FaultKind::kDelay;
}

class TrafficRun {
 public:
  TrafficRun(const Scenario& scenario, Cluster& cluster, uint64_t seed)
      : scenario_(scenario),
        cluster_(cluster),
        random_(seed),
        plan_(PlanTraffic(scenario, cluster.hosts(), seed)),
        links_down_(cluster.hosts()),
        ports_down_(cluster.hosts()) {
    for (const FaultSpec& fault : scenario.faults) Schedule(fault);
    for (unsigned i = 0; i < cluster.hosts(); ++i) AddHost(i);
    for (const ConnectionPlan& connection : plan_.connections) AddConnection(connection);
    for (ReceiveQueueModel* rq : rqs_) {
      while (!rq->plan.late && rq->can_post()) rq->PostNext();
    }
    for (TrafficHost& host : hosts_) {
      for (ShadowedBuffer& memory : host.memories) {
        if (memory.on_demand() && scenario.random_invalidation) paged_.push_back(&memory);
      }
      AwaitDoorbells(host.node.host());
    }
    PlantBusErrors();
    start_ = cluster.cycle();
  }
  ~TrafficRun() {
    cluster_.ChooseFates({});
    cluster_.FailDma({});
  }
  TrafficRun(const TrafficRun&) = delete;
  TrafficRun& operator=(const TrafficRun&) = delete;

  void Run() {
    while (true) {
      for (TrafficHost& host : hosts_) Poll(host);
      while (!timed_.empty() && timed_.begin()->first <= now()) {
        timed_.extract(timed_.begin()).mapped()();
        cluster_.NoteProgress();
      }
      if (timed_.empty() && draining_.empty() && std::ranges::all_of(ends_, &TrafficEnd::done))
        break;
      if (now() >= next_post_) PostSome();
      if (now() >= next_eviction_) Evict();
      const uint64_t wake =
          std::min({next_post_, next_eviction_, timed_.empty() ? kForever : timed_.begin()->first});
      if (wake == kForever) {
        cluster_.Step(kForever);
      } else if (now() < wake) {
        // Time that the scenario asks for is not the watchdog's business.
        if (wake - now() > kLongestQuiet) cluster_.NoteProgress();
        cluster_.Step(start_ + std::min(wake, now() + kLongestQuiet));
      }
    }
    cluster_.RunFor(kQuietCycles);
    for (TrafficHost& host : hosts_) {
      host.waits_for_events = false;
      Poll(host);
    }
  }

  void CheckEventsAndStates() {
    for (TrafficHost& host : hosts_) PollEvents(host);
    for (TrafficEnd& end : ends_) end.Finish();
  }

  // Returns how many bytes it compared.
  uint64_t CheckMemory() {
    uint64_t bytes = 0;
    for (const TrafficHost& host : hosts_) {
      for (const ShadowedBuffer& memory : host.memories) {
        if (const auto complaint = memory.FindWrongByte()) throw Failure(*complaint);
        bytes += memory.size();
      }
      const uint64_t sum = LoadWord(host.counter.bytes());
      Verify(sum == host.counter_additions,
             fmt::format("{} additions on host {} came to {}", host.counter_additions,
                         host.node.host(), sum));
    }
    return bytes;
  }

  [[nodiscard]] uint64_t completions() const { return completions_; }
  [[nodiscard]] uint64_t evictions() const { return evictions_; }

 private:
  // What is left of a fault that chooses frames.
  struct Choice {
    const FaultSpec* fault = nullptr;
    uint64_t skip = 0;
    uint64_t count = 0;
  };

  [[nodiscard]] uint64_t now() const { return cluster_.cycle() - start_; }
  [[nodiscard]] bool lossy() const {
    return !cluster_.lossless() || std::ranges::any_of(scenario_.faults, LosesFrames);
  }

  // A CQ is no larger than its queues need, so that it wraps.
  [[nodiscard]] int MostCompletions(unsigned host) const {
    constexpr size_t kErrorCqes = 2;
    size_t most = 0;
    for (const ReceivePlan& shared : plan_.srqs[host]) most += shared.depth();
    for (const ConnectionPlan& connection : plan_.connections) {
      for (size_t side = 0; side < 2; ++side) {
        if (connection.spec.hosts.at(side) != host) continue;
        const EndPlan& end = connection.ends.at(side);
        most += std::min<size_t>(connection.spec.depth, end.messages.size()) + end.rq.depth() +
                kErrorCqes;
      }
    }
    return static_cast<int>(most);
  }

  // A register read follows the doorbells before it, which a packet could overtake.
  void AwaitDoorbells(unsigned host) { static_cast<void>(cluster_.host(host).nic().Read64(0)); }

  void AddHost(unsigned index) {
    TrafficHost& host = hosts_.emplace_back(cluster_, index, MostCompletions(index));
    Random random(random_.Next());
    host.waits_for_events = random.Percent(40);
    if (host.waits_for_events) host.cq.Arm();
    for (size_t srq = 0; srq < kSrqsOfHost; ++srq) {
      const auto uses_it = [&](const ConnectionSpec& spec) {
        return spec.srq && SrqOf(spec) == srq;
      };
      if (std::ranges::none_of(scenario_.connections, uses_it)) continue;
      const ReceivePlan& shared = plan_.srqs[index][srq];
      if (srq == kXrcSrq) host.xrc_domain = host.node.OpenXrcDomain();
      Srq& queue = srq == kXrcSrq
                       ? host.srqs[srq].emplace(host.node, *host.xrc_domain, host.cq,
                                                shared.depth(), kScenarioSges)
                       : host.srqs[srq].emplace(host.node, shared.depth(), kScenarioSges);
      const unsigned access = shared.on_demand ? kOnDemandAccess : kFullAccess;
      ShadowedBuffer& memory =
          host.NewMemory("an SRQ's buffer", shared.bytes, access, false, random);
      rqs_.push_back(
          &host.srq_models[srq].emplace(ReceiveQueueModel{shared, memory, index, nullptr, &queue}));
    }
  }

  void AddConnection(const ConnectionPlan& connection) {
    Random random(connection.seed);
    for (size_t side = 0; side < 2; ++side) {
      const unsigned host = connection.spec.hosts.at(side);
      TrafficEnd& end = ends_.emplace_back(hosts_[host], connection, side, lossy(), random);
      by_number_[{host, end.qp().number()}] = by_number_[{host, end.responder().number()}] = &end;
      if (!connection.spec.srq) rqs_.push_back(&end.rq());
    }
    TrafficEnd& first = ends_[ends_.size() - 2];
    first.ConnectTo(ends_.back());
    ends_.back().ConnectTo(first);
  }

  void PlantBusErrors() {
    std::set<uintptr_t> addresses;
    for (const TrafficEnd& end : ends_) {
      if (const auto address = end.BadAddress()) addresses.insert(*address);
    }
    if (addresses.empty()) return;
    cluster_.FailDma([addresses](uintptr_t start, size_t size) {
      return addresses.lower_bound(start) != addresses.lower_bound(start + size);
    });
  }

  void Schedule(const FaultSpec& fault) {
    if (fault.host >= cluster_.hosts()) {
      throw InputError(fmt::format("{}: a fault needs host {}, but there are {} hosts",
                                   scenario_.origin, fault.host, cluster_.hosts()));
    }
    timed_.emplace(fault.at, [this, &fault] { Apply(fault); });
    if (fault.kind == FaultKind::kLinkDown && fault.duration) {
      timed_.emplace(fault.at + *fault.duration, [this, &fault] { ChangeLink(fault.host, -1); });
    }
    if (!fault.chooses_frames()) return;
    cluster_.ChooseFates(
        [this](unsigned sender, std::span<const uint8_t> frame) { return FateOf(sender, frame); });
  }

  // It replaces an earlier fault of its kind on the same frames.
  void StartChoosing(const FaultSpec& fault) {
    const auto frames = [](const FaultSpec& of) {
      return std::tie(of.kind, of.host, of.of_qp, of.connection, of.reverse, of.psn);
    };
    std::erase_if(choices_, [&](const Choice& old) { return frames(*old.fault) == frames(fault); });
    choices_.push_back({&fault, fault.skip, fault.count});
  }

  bool Chooses(const FaultSpec& fault, unsigned sender, std::span<const uint8_t> frame) {
    if (!fault.of_qp) return sender == fault.host;
    const Qp& own = EndOf(fault).qp();
    TrafficEnd& peer = ends_.at(2 * fault.connection + (fault.reverse ? 0 : 1));
    const auto packet = roce::Parse(frame);
    if (!packet || sender != own.node().host() || packet->psn != fault.psn.value_or(packet->psn)) {
      return false;
    }
    if (packet->datagram()) return packet->source_qpn == own.number();
    const ibv_gid gid = peer.qp().node().gid();
    return packet->qpn == (packet->response() ? peer.qp() : peer.responder()).number() &&
           packet->destination_ip == roce::BigEndian(gid.raw, 12, 4);
  }

  FrameFate FateOf(unsigned sender, std::span<const uint8_t> frame) {
    FrameFate fate;
    for (Choice& choice : choices_) {
      const FaultSpec& fault = *choice.fault;
      if (choice.count == 0 || !Chooses(fault, sender, frame)) continue;
      const bool passes = choice.skip != 0;
      --(passes ? choice.skip : choice.count);
      if (passes) continue;
      fate.drop |= fault.kind == FaultKind::kDrop;
      fate.mark |= fault.kind == FaultKind::kMark;
      fate.delay += fault.duration.value_or(0);
    }
    return fate;
  }

  void Apply(const FaultSpec& fault) {
    switch (fault.kind) {
      case FaultKind::kLinkDown:
        return ChangeLink(fault.host, 1);
      case FaultKind::kDrop:
      case FaultKind::kMark:
      case FaultKind::kDelay:
        return StartChoosing(fault);
      case FaultKind::kInvalidate:
        for (ShadowedBuffer& memory : hosts_[fault.host].memories) memory.EvictAll();
        return;
      case FaultKind::kQpError:
        return EndOf(fault).qp().MoveTo(IBV_QPS_ERR);
      case FaultKind::kDrain:
        return Drain(EndOf(fault).qp(), fault.duration.value_or(0));
      case FaultKind::kPrefetch:
        for (ShadowedBuffer& memory : hosts_[fault.host].memories) memory.Prefetch();
        return;
      case FaultKind::kCommands:
        return RunCommands(hosts_[fault.host]);
      case FaultKind::kResizeCq:
        return ResizeCq(hosts_[fault.host]);
      case FaultKind::kModerateCq:
        return ModerateCq(hosts_[fault.host], fault.count, fault.duration.value_or(0));
    }
  }

  void Drain(Qp& qp, uint64_t pause) {
    if (!draining_.emplace(&qp, pause).second) return;
    ibv_qp_attr attributes = {.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1};
    Require(ibv_modify_qp(qp.get(), &attributes, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY),
            "ibv_modify_qp to SQD");
  }

  void OnDrained(Qp& qp) {
    const auto found = draining_.find(&qp);
    Verify(found != draining_.end() && found->second,
           fmt::format("QP {} of host {} says that it has drained, unasked", qp.number(),
                       qp.node().host()));
    timed_.emplace(now() + std::exchange(found->second, std::nullopt).value_or(0), [this, &qp] {
      qp.MoveTo(IBV_QPS_RTS);
      draining_.erase(&qp);
    });
  }

  // Most of these commands empty the NIC's pipelines, under the traffic.
  static void RunCommands(TrafficHost& host) {
    Endpoint temporary(host.node, {}, hal::kPageSize);
    temporary.qp.Connect(host.node.gid(), temporary.qp.number(), {});
    temporary.qp.MoveTo(IBV_QPS_ERR);
  }

  void ResizeCq(TrafficHost& host) {
    const int least = MostCompletions(host.node.host());
    const int entries = least + static_cast<int>(random_.Below(random_.Pick({50U, 1000U})));
    Require(ibv_resize_cq(host.cq.get(), entries), "ibv_resize_cq");
  }

  static void ModerateCq(TrafficHost& host, uint32_t count, uint64_t cycles) {
    ibv_modify_cq_attr attributes = {IBV_CQ_ATTR_MODERATE,
                                     {static_cast<uint16_t>(count),
                                      static_cast<uint16_t>(cycles * kNanosecondsPerCycle / 1000)}};
    Require(ibv_modify_cq(host.cq.get(), &attributes), "ibv_modify_cq");
  }

  // Outages may overlap.
  void ChangeLink(unsigned host, int outages) {
    links_down_[host] += outages;
    cluster_.SetLinkUp(host, links_down_[host] == 0);
  }

  TrafficEnd& EndOf(const FaultSpec& fault) {
    return ends_.at(2 * fault.connection + (fault.reverse ? 1 : 0));
  }

  TrafficEnd& EndOf(const TrafficHost& host, uint32_t qpn) {
    const auto found = by_number_.find({host.node.host(), qpn});
    if (found == by_number_.end()) {
      throw Failure(fmt::format("host {} reports QP {}, which it has not", host.node.host(), qpn));
    }
    return *found->second;
  }

  void PollEvents(TrafficHost& host) {
    while (const auto event = host.node.PollEvent()) {
      const ibv_event_type type = event->event_type;
      if (type == IBV_EVENT_QP_ACCESS_ERR || type == IBV_EVENT_QP_FATAL) {
        EndOf(host, event->element.qp->qp_num).OnErrorEvent(type);
      } else if (type == IBV_EVENT_SQ_DRAINED) {
        OnDrained(EndOf(host, event->element.qp->qp_num).qp());
      } else {
        auto down = ports_down_[host.node.host()];
        Verify(
            lossy() && type == (down ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR),
            fmt::format("host {} got the event '{}'", host.node.host(), ibv_event_type_str(type)));
        down.flip();
      }
    }
  }

  // A host that waits for events polls only after one, so a lost wake-up stops the run.
  void Poll(TrafficHost& host) {
    if (!draining_.empty()) PollEvents(host);
    if (host.waits_for_events) {
      if (!host.cq.PollEvent()) return;
      host.cq.Arm();
    }
    while (const auto completion = host.cq.Poll()) {
      EndOf(host, completion->qp_num).OnCompletion(*completion);
      ++completions_;
      if (waiting_) next_post_ = std::min(next_post_, now() + Pause());
      NoteActivity();
    }
  }

  uint64_t Pause() {
    if (!scenario_.random_pauses) return 1;
    return 1 + random_.Below(random_.Pick({1U, 1U, 1U, 10U, 10U, 100U, 100U, 1000U}));
  }

  void PostSome() {
    std::vector<TrafficEnd*> ends;
    std::vector<ReceiveQueueModel*> rqs;
    next_post_ = kForever;
    for (TrafficEnd& end : ends_) {
      if (end.next_post() <= now()) ends.push_back(&end);
      next_post_ = std::min(next_post_, end.next_post());
    }
    std::ranges::copy_if(rqs_, std::back_inserter(rqs), &ReceiveQueueModel::can_post);
    // Without pauses, a late receive waits for an RNR NAK's worth of time.
    if (!scenario_.random_pauses && now() < kQuietCycles &&
        std::erase_if(rqs, [](const ReceiveQueueModel* rq) { return rq->plan.late; }) != 0) {
      next_post_ = std::min(next_post_, kQuietCycles);
    }
    waiting_ = ends.empty() && rqs.empty();
    if (waiting_) return;

    const size_t choice = random_.Below(ends.size() + rqs.size());
    for (int burst = random_.Pick({1, 1, 2, 5, 20}); burst > 0; --burst) {
      if (choice < ends.size()) {
        if (ends[choice]->next_post() <= now()) ends[choice]->PostNext();
      } else if (ReceiveQueueModel& rq = *rqs[choice - ends.size()]; rq.can_post()) {
        rq.PostNext();
      }
    }
    if (choice >= ends.size() && !rqs[choice - ends.size()]->plan.late) {
      AwaitDoorbells(rqs[choice - ends.size()]->host);
    }
    next_post_ = now() + Pause();
    NoteActivity();
  }

  // Evictions follow the traffic and not the clock, which would fill every long time-out with them.
  void NoteActivity() {
    cluster_.NoteProgress();
    if (!paged_.empty() && next_eviction_ == kForever)
      next_eviction_ = now() + random_.Between(1, 800);
  }

  void Evict() {
    paged_[random_.Below(paged_.size())]->EvictSomePages(random_);
    ++evictions_;
    next_eviction_ = random_.Percent(50) ? now() + random_.Between(1, 800) : kForever;
  }

  const Scenario& scenario_;
  Cluster& cluster_;
  Random random_;
  TrafficPlan plan_;
  std::deque<TrafficHost> hosts_;
  std::deque<TrafficEnd> ends_;
  std::map<std::pair<unsigned, uint32_t>, TrafficEnd*> by_number_;
  std::vector<ReceiveQueueModel*> rqs_;
  std::vector<ShadowedBuffer*> paged_;
  std::multimap<uint64_t, std::function<void()>> timed_;
  std::vector<int> links_down_;
  std::vector<bool> ports_down_;
  std::vector<Choice> choices_;
  std::map<const Qp*, std::optional<uint64_t>> draining_;  // the pause, until it has begun
  uint64_t start_ = 0;
  uint64_t next_post_ = 0;
  bool waiting_ = false;  // nothing could be posted at the last try
  uint64_t next_eviction_ = kForever;
  uint64_t completions_ = 0;
  uint64_t evictions_ = 0;
};

}  // namespace

void CheckRoom(const Scenario& scenario, Cluster& cluster) {
  const ibv_device_attr limits = Node(cluster, 0).limits();
  const auto check = [&](const std::string& what, int64_t needed, int most) {
    if (needed <= most) return;
    throw InputError(fmt::format("{} needs {} {}, and the NIC has room for {}",
                                 scenario.origin.empty() ? "the traffic" : scenario.origin, needed,
                                 what, most));
  };
  std::vector<int64_t> qps(cluster.hosts());
  for (const ConnectionSpec& connection : scenario.connections) {
    for (const unsigned host : connection.hosts) ++qps.at(host);
    // The default stands for as many as the NIC allows.
    if (connection.path.max_rd_atomic == Path{}.max_rd_atomic) continue;
    check("reads at a time on " + connection.name, connection.path.max_rd_atomic,
          limits.max_qp_init_rd_atom);
  }
  const auto busiest = std::ranges::max_element(qps);
  check(fmt::format("QPs on host {}", busiest - qps.begin()), *busiest, limits.max_qp);
}

void RunTraffic(const Scenario& scenario, Cluster& cluster, uint64_t seed, Outcome& outcome) {
  CheckRoom(scenario, cluster);
  TrafficRun run(scenario, cluster, seed);
  RunStep(outcome, "completions", [&] {
    run.Run();
    return fmt::format("{} completions on {} connections", run.completions(),
                       scenario.connections.size());
  });
  if (!outcome.passed()) return;
  RunStep(outcome, "outcomes, events and QP states", [&] {
    run.CheckEventsAndStates();
    return "";
  });
  if (!outcome.passed()) return;
  RunStep(outcome, "memory", [&] { return fmt::format("{} bytes", run.CheckMemory()); });

  const auto total = [&](std::string_view counter) {
    uint64_t sum = 0;
    for (unsigned host = 0; host < cluster.hosts(); ++host) sum += cluster.Counter(host, counter);
    return static_cast<double>(sum);
  };
  outcome.Measure("retransmitted_packets", "packets queued again", total("retransmitted_packets"));
  if (std::ranges::none_of(scenario.connections, &ConnectionSpec::odp)) return;
  outcome.Measure("page_faults", "page faults", total("page_faults"));
  outcome.Measure("invalidations", "random invalidations", static_cast<double>(run.evictions()));
}

void CheckCounters(const Scenario& scenario, Cluster& cluster, Outcome& outcome) {
  for (const CounterSpec& counter : scenario.counters) {
    uint64_t value = 0;
    try {
      value = cluster.Counter(counter.host, counter.name);
    } catch (const std::logic_error&) {
      throw InputError(fmt::format("{}:{}: host {} has no counter '{}'", scenario.origin,
                                   counter.line, counter.host, counter.name));
    }
    const std::string wanted = counter.max == UINT64_MAX
                                   ? fmt::format("{} or more", counter.min)
                                   : fmt::format("{} to {}", counter.min, counter.max);
    outcome.Expect(fmt::format("{} of host {}", counter.name, counter.host),
                   value >= counter.min && value <= counter.max,
                   fmt::format("{}; expected {}", value, wanted));
  }
}

}  // namespace belfry::regress
