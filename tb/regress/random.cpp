#include "tb/regress/random.h"

#include <fmt/core.h>

#include <algorithm>

#include "tb/regress/traffic_runner.h"

namespace belfry::workloads {
namespace {

using Kind = Option::Kind;
using FaultKind = FaultSpec::Kind;

constexpr uint32_t kPsnMask = 0xffffff;
constexpr uint32_t kLongestToSrq = 9000;    // every receive of an SRQ must fit the longest message
constexpr uint64_t kCyclesPerMessage = 80;  // roughly: it places the faults within the traffic

constexpr Option kOptions[] = {
    {"iters", Kind::kNumber, "messages in all", "300", 1, 10000},
    {"qps", Kind::kNumber, "connections; 0 lets the seed choose", "0", 0, kScenarioConnections},
    {"size", Kind::kNumber, "bytes in the longest message", "20000", 1, 1 << 17},
    {"odp", Kind::kFlag, "on-demand regions, whose pages are invalidated at random", "0", 0, 1},
    {"link-faults", Kind::kFlag, "links go down for a moment, and frames are dropped", "0", 0, 1},
};

// The status that a flaw must lead to.
ibv_wc_status StatusOf(const TrafficSpec& traffic) {
  switch (traffic.flaw) {
    case Flaw::kLocalKey:
      return IsLocal(traffic.opcode) ? IBV_WC_MW_BIND_ERR : IBV_WC_LOC_PROT_ERR;
    case Flaw::kShortReceive:
      return IBV_WC_REM_INV_REQ_ERR;
    case Flaw::kNoReceive:
      return IBV_WC_RNR_RETRY_EXC_ERR;
    case Flaw::kLocalBusError:
      return ReturnsData(traffic.opcode) ? IBV_WC_FATAL_ERR : IBV_WC_LOC_QP_OP_ERR;
    case Flaw::kRemoteBusError:
      return IBV_WC_REM_OP_ERR;
    default:
      return IBV_WC_REM_ACCESS_ERR;
  }
}

class Drawing {
 public:
  Drawing(const Settings& settings, unsigned hosts, bool perfect_wire)
      : random_(~settings.seed()),
        settings_(settings),
        hosts_(hosts),
        link_faults_(settings.Flag("link-faults")),
        perfect_wire_(perfect_wire && !link_faults_) {}

  Scenario Draw() {
    scenario_.random_pauses = true;
    scenario_.random_invalidation = settings_.Flag("odp");
    const uint64_t asked = settings_.Number("qps");
    const uint64_t connections = asked != 0 ? asked : random_.Pick({1U, 2U, 3U, 5U, 8U});
    for (uint64_t i = 0; i < connections; ++i) {
      DrawConnection((settings_.Number("iters") + i) / connections);
    }
    for (uint64_t i = link_faults_ ? random_.Between(1, 3) : 0; i > 0; --i) DrawLinkFault();
    for (unsigned i = random_.Pick({0U, 0U, 1U, 2U, 5U}); i > 0; --i) DrawDisturbance();
    return scenario_;
  }

 private:
  uint64_t Variant() { return random_.Next() >> 32; }
  uint64_t Moment() { return random_.Below(settings_.Number("iters") * kCyclesPerMessage); }
  unsigned Host() { return random_.Below(hosts_); }

  uint32_t Psn() {
    const uint64_t psn = random_.Next();
    if (random_.Percent(40)) return psn & kPsnMask;
    return (random_.Pick({0U, 0U, 0x800000U}) - psn % 40) & kPsnMask;
  }

  Path DrawPath() {
    const auto reads = random_.Pick<uint8_t>({1, 2, 5, 16, 16});
    // Seven retries must outlast a link's handshake.
    const uint8_t shortest_timeout = link_faults_ ? 10 : 5;
    return {.mtu = 256U << random_.Below(5),
            .send_psn = Psn(),
            .receive_psn = Psn(),
            .ack_timeout = random_.Pick<uint8_t>({shortest_timeout, 10, 14}),
            .min_rnr_timer = random_.Pick<uint8_t>({1, 1, 2, 12}),
            .max_rd_atomic = reads,
            .max_dest_rd_atomic = reads};
  }

  uint32_t Length(const ConnectionSpec& connection) {
    uint64_t longest = settings_.Number("size");
    if (connection.srq) longest = std::min<uint64_t>(longest, kLongestToSrq);
    if (connection.type == IBV_QPT_UD) longest = std::min<uint64_t>(longest, 4096);
    const uint64_t mtu = connection.path.mtu;
    const uint64_t kind = random_.Below(100);
    uint64_t length = random_.Between(0, longest);
    if (kind < 5) {
      length = 0;
    } else if (kind < 45) {
      length = random_.Between(1, 140);
    } else if (kind < 65) {
      length = mtu * random_.Between(1, 3);
      length += random_.Between(0, 8) - 4;
    } else if (kind < 94) {
      length = random_.Between(1, 2 * mtu);
    }
    return static_cast<uint32_t>(std::min(length, longest));
  }

  ibv_wr_opcode Opcode(ibv_qp_type type, unsigned window_percent) {
    if (type == IBV_QPT_UD) return random_.Pick({IBV_WR_SEND, IBV_WR_SEND_WITH_IMM});
    if (random_.Percent(window_percent / 3)) {
      return type == IBV_QPT_RC && random_.Percent(50) ? IBV_WR_SEND_WITH_INV : IBV_WR_BIND_MW;
    }
    if (type == IBV_QPT_RC && random_.Percent(25)) return IBV_WR_RDMA_READ;
    if (type == IBV_QPT_RC && random_.Percent(20)) {
      return random_.Pick({IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_ATOMIC_CMP_AND_SWP});
    }
    return random_.Pick({IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE,
                         IBV_WR_RDMA_WRITE_WITH_IMM});
  }

  Window SomeWindow() { return random_.Pick({Window::kType1, Window::kType2}); }

  TrafficSpec DrawMessage(const ConnectionSpec& connection, bool may_fail, unsigned signal_percent,
                          unsigned window_percent) {
    TrafficSpec traffic = {.connection = scenario_.connections.size(),
                           .opcode = Opcode(connection.type, window_percent),
                           .size = Length(connection),
                           .flags = 0,
                           .variant = Variant()};
    if (IsAtomic(traffic.opcode)) traffic.size = sizeof(uint64_t);
    traffic.shared_word =
        traffic.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD && !may_fail && random_.Percent(50);
    if (IsLocal(traffic.opcode)) traffic.size = 0;
    const bool pushes = IsSend(traffic.opcode) || IsWrite(traffic.opcode);
    if (connection.type == IBV_QPT_RC && (IsWrite(traffic.opcode) || ReturnsData(traffic.opcode)) &&
        !traffic.shared_word && random_.Percent(window_percent)) {
      traffic.window = SomeWindow();
    }
    const bool fits = pushes && traffic.size <= kScenarioInlineBytes;
    if (random_.Percent(signal_percent)) traffic.flags |= IBV_SEND_SIGNALED;
    if (fits && random_.Percent(30)) traffic.flags |= IBV_SEND_INLINE;
    if (TakesReceive(traffic.opcode) && random_.Percent(20)) traffic.flags |= IBV_SEND_SOLICITED;
    if (connection.type == IBV_QPT_RC && random_.Percent(3)) traffic.flags |= IBV_SEND_FENCE;
    return traffic;
  }

  void DrawConnection(uint64_t messages) {
    ConnectionSpec connection = {.name = fmt::format("q{}", scenario_.connections.size()),
                                 .hosts = {Host(), Host()},
                                 .path = DrawPath(),
                                 .depth = random_.Pick({1U, 4U, 16U, 64U, 200U}),
                                 .odp = settings_.Flag("odp") && random_.Percent(85),
                                 .variant = Variant()};
    auto& [first, second] = connection.hosts;
    if (first == second && random_.Percent(60)) second = (first + 1) % hosts_;
    if (random_.Percent(30)) connection.type = random_.Pick({IBV_QPT_UC, IBV_QPT_UD});
    const bool reliable = connection.type == IBV_QPT_RC;
    const bool fails = reliable && messages != 0 && random_.Percent(30);
    connection.srq = reliable && !fails && random_.Percent(30);
    connection.late_receives = reliable && random_.Percent(25);
    connection.multicast = connection.type == IBV_QPT_UD && random_.Percent(40) &&
                           std::ranges::count_if(scenario_.connections,
                                                 &ConnectionSpec::multicast) < kScenarioMulticasts;

    const size_t start = scenario_.traffic.size();
    const unsigned reverse_percent = random_.Pick({0U, 0U, 30U, 50U});
    const unsigned signal_percent = random_.Pick({0U, 20U, 100U});
    const unsigned window_percent = random_.Pick({0U, 0U, 15U, 45U});
    for (uint64_t i = 0; i < messages; ++i) {
      scenario_.traffic.push_back(DrawMessage(connection, fails, signal_percent, window_percent));
      scenario_.traffic.back().reverse = random_.Percent(reverse_percent);
    }
    if (fails && random_.Percent(80)) {
      Spoil(connection, scenario_.traffic[start + random_.Below(messages)],
            reverse_percent != 0 || window_percent != 0);
    } else if (fails) {
      scenario_.faults.push_back({.kind = FaultKind::kQpError,
                                  .at = Moment(),
                                  .connection = scenario_.connections.size()});
      connection.expect = {IBV_WC_SUCCESS, IBV_WC_WR_FLUSH_ERR, IBV_WC_RETRY_EXC_ERR};
    }
    scenario_.connections.push_back(connection);
  }

  void Spoil(ConnectionSpec& connection, TrafficSpec& traffic, bool both_ways) {
    const Flaw window_flaw =
        random_.Pick({Flaw::kWindowRange, Flaw::kWindowRights, Flaw::kWindowRevoked});
    traffic.flaw =
        random_.Pick({Flaw::kLocalKey, Flaw::kRemoteKey, Flaw::kShortReceive, Flaw::kNoReceive,
                      window_flaw, Flaw::kLocalBusError, Flaw::kRemoteBusError});
    // Any other RNR NAK would use up the same retries.
    if (traffic.flaw == Flaw::kNoReceive && (connection.odp || !perfect_wire_)) {
      traffic.flaw = Flaw::kRemoteKey;
    }
    traffic.flags &= ~IBV_SEND_INLINE;
    traffic.opcode = OpcodeFor(traffic.flaw);
    traffic.size = IsAtomic(traffic.opcode) ? sizeof(uint64_t) : std::max(traffic.size, 1U);
    if (IsLocal(traffic.opcode)) traffic.size = 0;
    traffic.window = IsWindowFlaw(traffic.flaw) ? SomeWindow() : Window::kNone;
    connection.expect = {StatusOf(traffic)};
    if (traffic.flaw == Flaw::kNoReceive) {
      connection.late_receives = false;
      connection.path.rnr_retry = random_.Below(4);
    }
    // The other direction is cut short too. A QP in ERR does not repeat a NAK that was lost, nor
    // read data that a page fault made the requester drop.
    const bool by_nak = traffic.flaw != Flaw::kLocalKey && traffic.flaw != Flaw::kLocalBusError;
    if (both_ways || (by_nak && (!perfect_wire_ || connection.odp))) {
      connection.expect.push_back(IBV_WC_RETRY_EXC_ERR);
      connection.expect.push_back(IBV_WC_WR_FLUSH_ERR);
    }
  }

  ibv_wr_opcode OpcodeFor(Flaw flaw) {
    const ibv_wr_opcode atomic =
        random_.Pick({IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_ATOMIC_CMP_AND_SWP});
    const ibv_wr_opcode remote = random_.Pick({IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, atomic});
    if (flaw == Flaw::kRemoteKey || IsWindowFlaw(flaw)) return remote;
    if (flaw == Flaw::kLocalKey && random_.Percent(15)) return IBV_WR_BIND_MW;
    if ((flaw == Flaw::kLocalKey || IsBusError(flaw)) && random_.Percent(70)) return remote;
    return random_.Pick({IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_SEND_WITH_INV});
  }

  // What an application may do at any moment, and that must change no outcome.
  void DrawDisturbance() {
    FaultSpec fault = {
        .kind = random_.Pick({FaultKind::kDrain, FaultKind::kDrain, FaultKind::kCommands,
                              FaultKind::kResizeCq, FaultKind::kModerateCq, FaultKind::kPrefetch}),
        .at = Moment()};
    if (fault.kind == FaultKind::kDrain) {
      fault.connection = random_.Below(scenario_.connections.size());
      if (scenario_.connections[fault.connection].may_fail()) return;
      fault.reverse = random_.Percent(30);
      fault.duration = random_.Below(2000);
    } else {
      fault.host = Host();
    }
    if (fault.kind == FaultKind::kModerateCq) {
      fault.count = random_.Between(1, 20);
      fault.duration = CyclesOf(std::chrono::microseconds(random_.Between(1, 20)));
    }
    scenario_.faults.push_back(fault);
  }

  void DrawLinkFault() {
    FaultSpec fault = {.at = Moment(), .host = Host()};
    if (random_.Percent(60)) {
      fault.duration = random_.Between(1, random_.Pick({20U, 2000U, 200000U}));
    } else {
      fault.kind = FaultKind::kDrop;
      fault.count = random_.Between(1, 2);  // three of them may not use up seven retries
    }
    scenario_.faults.push_back(fault);
  }

  Random random_;
  const Settings& settings_;
  unsigned hosts_;
  bool link_faults_;
  bool perfect_wire_;
  Scenario scenario_;
};

void RunRandom(Cluster& cluster, const Settings& settings, Outcome& outcome) {
  RunTraffic(DrawScenario(settings, cluster.hosts(), cluster.perfect_wire()), cluster,
             settings.seed(), outcome);
}

}  // namespace

Scenario DrawScenario(const Settings& settings, unsigned hosts, bool perfect_wire) {
  return Drawing(settings, hosts, perfect_wire).Draw();
}

const Workload kRandom = {"random", "seeded traffic of every kind, checked against a model",
                          kOptions, RunRandom};

}  // namespace belfry::workloads
