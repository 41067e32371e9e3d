#include "tb/regress/random.h"

#include <fmt/core.h>

#include <algorithm>

#include "sw/abi/roce.h"
#include "tb/regress/traffic_runner.h"

namespace belfry::regress {

using namespace workloads;  // NOLINT(google-build-using-namespace)

namespace {

using roce::kPsnMask;
using Kind = Option::Kind;
using FaultKind = FaultSpec::Kind;

constexpr uint32_t kLongestToSrq = 9000;    // every receive of an SRQ must fit the longest message
constexpr uint64_t kCyclesPerMessage = 80;  // roughly: it places the faults within the traffic

constexpr Option kRandomOptions[] = {
    {"iters", Kind::kNumber, "messages of every kind, besides small ones that wrap the rings",
     "300", 1, 10000},
    {"qps", Kind::kNumber, "connections; 0 lets the seed choose", "0", 0, kScenarioConnections},
    {"size", Kind::kNumber, "bytes in the longest message", "20000", 1, 1 << 17},
    {"odp", Kind::kFlag, "on-demand regions, whose pages are invalidated at random", "0", 0, 1},
    {"xrc", Kind::kFlag, "every connection is XRC", "0", 0, 1},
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
    scenario_.srq_depth = ReceiveDepth();
    const uint64_t asked = settings_.Number("qps");
    const uint64_t connections = asked != 0 ? asked : random_.Pick({1U, 2U, 3U, 5U, 8U});
    for (uint64_t i = 0; i < connections; ++i) {
      DrawConnection((settings_.Number("iters") + i) / connections);
    }
    DrawLaps();
    for (uint64_t i = link_faults_ ? random_.Between(1, 3) : 0; i > 0; --i) DrawLinkFault();
    for (unsigned i = random_.Pick({0U, 0U, 1U, 2U, 5U}); i > 0; --i) DrawDisturbance();
    return scenario_;
  }

 private:
  uint64_t Variant() { return random_.Next() >> 32; }
  uint64_t Moment() { return random_.Below(settings_.Number("iters") * kCyclesPerMessage); }
  uint32_t ReceiveDepth() { return random_.Pick({0U, 1U, 4U, 16U, 16U}); }
  unsigned Host() { return random_.Below(hosts_); }

  uint32_t Psn() {
    const uint64_t psn = random_.Next();
    if (random_.Percent(40)) return psn & kPsnMask;
    return (random_.Pick({0U, 0U, 0x800000U}) - psn % 40) & kPsnMask;
  }

  Path DrawPath() {
    const auto reads = random_.Pick<uint8_t>({1, 2, 3, 16, 16});  // 16: the NIC's most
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
    if (type == IBV_QPT_RC && random_.Percent(8))
      return random_.Pick({IBV_WR_ATOMIC_WRITE, abi::kWrFlush});
    if (type == IBV_QPT_RC && random_.Percent(25)) return IBV_WR_RDMA_READ;
    if (type == IBV_QPT_RC && random_.Percent(20)) {
      return random_.Pick({IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_ATOMIC_CMP_AND_SWP});
    }
    return random_.Pick({IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE,
                         IBV_WR_RDMA_WRITE_WITH_IMM});
  }

  Window SomeWindow() {
    return random_.Pick({Window::kType1, Window::kType2, Window::kFast, Window::kFast});
  }

  Flaw WindowFlaw() {
    return random_.Pick({Flaw::kWindowRange, Flaw::kWindowRights, Flaw::kWindowRevoked});
  }

  TrafficSpec DrawMessage(const ConnectionSpec& connection, bool may_fail, unsigned signal_percent,
                          unsigned window_percent) {
    TrafficSpec traffic = {.connection = scenario_.connections.size(),
                           .opcode = Opcode(connection.type, window_percent),
                           .size = Length(connection),
                           .flags = 0,
                           .variant = Variant()};
    if (IsOneWord(traffic.opcode)) traffic.size = sizeof(uint64_t);
    traffic.shared_word =
        traffic.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD && !may_fail && random_.Percent(50);
    if (IsLocal(traffic.opcode)) traffic.size = 0;
    const bool pushes = IsSend(traffic.opcode) || IsWrite(traffic.opcode);
    if ((IsWrite(traffic.opcode) || ReturnsData(traffic.opcode)) && !traffic.shared_word &&
        random_.Percent(window_percent)) {
      traffic.window = SomeWindow();
      if (connection.xrc && traffic.window == Window::kType2) traffic.window = Window::kType1;
    }
    if (traffic.opcode == IBV_WR_SEND_WITH_INV) {
      if (random_.Percent(50) || connection.xrc) traffic.window = Window::kFast;
    } else if (connection.type != IBV_QPT_UD && traffic.size != 0 &&
               traffic.opcode != abi::kWrFlush && traffic.window == Window::kNone) {
      traffic.fast_lkey = random_.Percent(window_percent / 2);
    }
    const bool fits = pushes && traffic.size <= kScenarioInlineBytes;
    if (random_.Percent(signal_percent)) traffic.flags |= IBV_SEND_SIGNALED;
    if (fits && random_.Percent(30)) traffic.flags |= IBV_SEND_INLINE;
    if (TakesReceive(traffic.opcode) && random_.Percent(20)) traffic.flags |= IBV_SEND_SOLICITED;
    if (connection.type == IBV_QPT_RC && random_.Percent(3)) traffic.flags |= IBV_SEND_FENCE;
    const bool may_be_dropped =
        connection.type == IBV_QPT_UD ||
        (connection.type == IBV_QPT_UC && traffic.opcode == IBV_WR_RDMA_WRITE);
    if (may_be_dropped && !may_fail && traffic.size != 0 && random_.Percent(10)) {
      traffic.flaw = traffic.window == Window::kNone ? Flaw::kRemoteKey : WindowFlaw();
    }
    return traffic;
  }

  void DrawConnection(uint64_t messages) {
    ConnectionSpec connection = {.name = fmt::format("q{}", scenario_.connections.size()),
                                 .hosts = {Host(), Host()},
                                 .path = DrawPath(),
                                 .depth = random_.Pick({1U, 4U, 4U, 16U, 16U, 64U, 200U}),
                                 .odp = settings_.Flag("odp") && random_.Percent(85),
                                 .implicit = random_.Percent(30),
                                 .variant = Variant()};
    auto& [first, second] = connection.hosts;
    if (first == second && random_.Percent(60)) second = (first + 1) % hosts_;
    connection.xrc = settings_.Flag("xrc") || random_.Percent(8);
    if (!connection.xrc && random_.Percent(30))
      connection.type = random_.Pick({IBV_QPT_UC, IBV_QPT_UD});
    const bool reliable = connection.type == IBV_QPT_RC;
    const bool fails = messages != 0 && !connection.xrc && random_.Percent(30);
    connection.srq =
        connection.xrc || (connection.type != IBV_QPT_UC && !fails && random_.Percent(30));
    if (!connection.srq) connection.receive_depth = ReceiveDepth();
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
    if (fails && !reliable) {
      AddUnreliableFlaw(connection, scenario_.traffic[start + random_.Below(messages)]);
    } else if (fails && random_.Percent(80)) {
      AddFlaw(connection, scenario_.traffic[start + random_.Below(messages)],
              reverse_percent != 0 || window_percent != 0);
    } else if (fails) {
      scenario_.faults.push_back({.kind = FaultKind::kQpError,
                                  .at = Moment(),
                                  .connection = scenario_.connections.size()});
      connection.expect = {IBV_WC_SUCCESS, IBV_WC_WR_FLUSH_ERR, IBV_WC_RETRY_EXC_ERR};
    }
    scenario_.connections.push_back(connection);
  }

  void AddFlaw(ConnectionSpec& connection, TrafficSpec& traffic, bool both_ways) {
    const Flaw window_flaw = WindowFlaw();
    traffic.flaw =
        random_.Pick({Flaw::kLocalKey, Flaw::kRemoteKey, Flaw::kShortReceive, Flaw::kNoReceive,
                      window_flaw, Flaw::kLocalBusError, Flaw::kRemoteBusError});
    // Any other RNR NAK would use up the same retries.
    if (traffic.flaw == Flaw::kNoReceive && (connection.odp || !perfect_wire_)) {
      traffic.flaw = Flaw::kRemoteKey;
    }
    traffic.flags &= ~IBV_SEND_INLINE;
    traffic.opcode = OpcodeFor(traffic.flaw);
    traffic.size = IsOneWord(traffic.opcode) ? sizeof(uint64_t) : std::max(traffic.size, 1U);
    if (IsLocal(traffic.opcode)) traffic.size = 0;
    traffic.window = IsWindowFlaw(traffic.flaw) ? SomeWindow() : Window::kNone;
    traffic.fast_lkey = traffic.fast_lkey && traffic.size != 0 && traffic.window == Window::kNone &&
                        traffic.opcode != IBV_WR_SEND_WITH_INV && traffic.opcode != abi::kWrFlush;
    connection.expect = {StatusOf(traffic)};
    if (traffic.flaw == Flaw::kNoReceive) {
      connection.late_receives = false;
      connection.receive_depth = 0;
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

  // The send queue stops, and the QP goes on receiving.
  void AddUnreliableFlaw(ConnectionSpec& connection, TrafficSpec& traffic) {
    traffic.flaw = Flaw::kLocalKey;
    traffic.flags &= ~IBV_SEND_INLINE;
    traffic.window = Window::kNone;
    if (!IsLocal(traffic.opcode)) {
      traffic.flaw = random_.Pick({Flaw::kLocalKey, Flaw::kLocalBusError});
      traffic.size = std::max(traffic.size, 1U);
    }
    connection.expect = {StatusOf(traffic)};
  }

  // Many small messages go first on one connection, so that the rest finds its rings in a later
  // lap. A CQ has at least 128 slots, and its owner bits wrap after eight laps.
  void DrawLaps() {
    const uint32_t count = random_.Pick({0U, 200U, 200U, 300U, 600U, 1200U});
    auto& connections = scenario_.connections;
    const bool srq_is_late = std::ranges::any_of(
        connections, [](const ConnectionSpec& spec) { return spec.srq && spec.late_receives; });
    const auto connection = std::ranges::find_if(connections, [&](const ConnectionSpec& spec) {
      return !spec.may_fail() && !spec.late_receives && !(spec.srq && srq_is_late);
    });
    if (count == 0 || connection == connections.end()) return;
    // Shallow enough for small rings, and deep enough to be quick.
    connection->depth = 16;
    (connection->srq ? scenario_.srq_depth : connection->receive_depth) = 16;
    // Long WQEs go round a ring soonest.
    TrafficSpec sends = {.connection = static_cast<size_t>(connection - connections.begin()),
                         .size = static_cast<uint32_t>(random_.Between(200, kScenarioInlineBytes)),
                         .count = count,
                         .sges = kScenarioSges,
                         .variant = Variant()};
    if (connection->type == IBV_QPT_RC) {
      TrafficSpec reads = sends;
      reads.opcode = IBV_WR_RDMA_READ;
      reads.count = count / 3;
      sends.count -= reads.count;
      scenario_.traffic.insert(scenario_.traffic.begin(), reads);
    }
    if (random_.Percent(50)) sends.flags |= IBV_SEND_INLINE;
    scenario_.traffic.insert(scenario_.traffic.begin(), sends);
  }

  ibv_wr_opcode OpcodeFor(Flaw flaw) {
    const ibv_wr_opcode atomic =
        random_.Pick({IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_ATOMIC_CMP_AND_SWP});
    const ibv_wr_opcode remote =
        random_.Pick({IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_RDMA_READ,
                      atomic, atomic, IBV_WR_ATOMIC_WRITE});
    if (flaw == Flaw::kRemoteKey && random_.Percent(15)) return abi::kWrFlush;
    if (flaw == Flaw::kRemoteKey || IsWindowFlaw(flaw)) return remote;
    if (flaw == Flaw::kLocalKey && random_.Percent(15)) return IBV_WR_BIND_MW;
    if ((flaw == Flaw::kLocalKey || IsBusError(flaw)) && random_.Percent(70)) return remote;
    return random_.Pick({IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_SEND_WITH_INV});
  }

  // What an application may do at any moment, and that must change no outcome.
  void DrawDisturbance() {
    FaultSpec fault = {
        .kind = random_.Pick({FaultKind::kDrain, FaultKind::kDrain, FaultKind::kCommands,
                              FaultKind::kResizeCq, FaultKind::kModerateCq, FaultKind::kPrefetch,
                              FaultKind::kMark}),
        .at = Moment()};
    if (fault.kind == FaultKind::kDrain) {
      fault.connection = random_.Below(scenario_.connections.size());
      if (scenario_.connections[fault.connection].may_fail()) return;
      fault.reverse = random_.Percent(30);
      fault.duration = random_.Below(2000);
    } else {
      fault.host = Host();
    }
    if (fault.kind == FaultKind::kMark) fault.count = random_.Between(1, 50);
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
      if (random_.Percent(30)) {
        fault.kind = FaultKind::kDelay;
        fault.duration = random_.Between(1, 3000);
      }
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
  RunTraffic(DrawScenario(settings, cluster.hosts(), cluster.lossless()), cluster, settings.seed(),
             outcome);
}

}  // namespace

Scenario DrawScenario(const Settings& settings, unsigned hosts, bool perfect_wire) {
  return Drawing(settings, hosts, perfect_wire).Draw();
}

const Workload kRandom = {"random", "seeded traffic of every kind, checked against a model",
                          kRandomOptions, RunRandom};

}  // namespace belfry::regress
