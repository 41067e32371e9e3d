// What happens to a request between its WQE and its CQE: packets, waits, refusals and faults.
#include <fmt/core.h>

#include <algorithm>

#include "tb/analyze/describe.h"
#include "tb/analyze/qp_model.h"
#include "tb/record/payload_monitor.h"

namespace belfry::analyze {
namespace {

constexpr auto kFrameFaults = std::to_array<std::string_view>(
    {"lost", "corrupted", "duplicated", "held back", "dropped by the test", "dropped by the switch",
     "marked as congested", "delayed", "lost on a link that is down"});
// By abi::WaitReason.
constexpr auto kWaits = std::to_array<std::string_view>(
    {"", "for an earlier read", "for acknowledgements", "after an RNR NAK", "in SQD",
     "for earlier requests, before it fails"});
// By abi::FaultSide.
constexpr auto kFaultSides =
    std::to_array<std::string_view>({"gathering from", "storing a response at",
                                     "serving a request at", "reading for a response at"});

constexpr uint64_t kEarlyResend = 2;   // in a probe's timed_out
constexpr size_t kDatagramsKept = 64;  // more than the receiver holds at once

StepKind KindOf(const roce::PacketView& packet, bool sent) {
  using enum StepKind;
  if (packet.acknowledge()) return sent ? kAckSent : kAckReceived;
  if (packet.response()) return sent ? kResponseSent : kResponseReceived;
  return sent ? kRequestSent : kRequestReceived;
}

template <typename Table>
std::string_view Lookup(const Table& table, uint64_t index) {
  return index < table.size() ? table[index] : "";
}

}  // namespace

QpModel::Qp* QpModel::RequesterOf(const roce::PacketView& packet) {
  if (packet.response() || (packet.gap_report() && packet.syndrome == roce::kRequestsMissing)) {
    return Find(packet.destination(), packet.qpn);
  }
  if (packet.datagram()) return Find(packet.source(), packet.source_qpn);
  const auto found = connections_.find({packet.source(), packet.destination(), packet.qpn});
  return found == connections_.end() ? nullptr : Find(packet.source(), found->second);
}

QpModel::Send* QpModel::SendWith(Qp* qp, uint32_t psn) {
  if (qp == nullptr) return nullptr;
  const auto send = std::ranges::partition_point(
      qp->sends, [&](const Send& one) { return roce::PsnDistance(one.end_psn(), psn) <= 0; });
  return send != qp->sends.end() && roce::PsnDistance(psn, send->psn()) >= 0 ? &*send : nullptr;
}

Request* QpModel::Oldest(Qp* qp) {
  return qp != nullptr && qp->acknowledged < qp->sends.size()
             ? qp->sends[qp->acknowledged].request.get()
             : nullptr;
}

// A response that arrived has turned out not to count.
void QpModel::Unacknowledge(Qp& qp, uint32_t psn) {
  qp.answered_to.reset();
  while (qp.acknowledged > 0 &&
         roce::PsnDistance(qp.sends[qp.acknowledged - 1].end_psn(), psn) > 0) {
    Send& send = qp.sends[--qp.acknowledged];
    send.acknowledged = false;
    if (roce::PsnDistance(send.psn(), psn) > 0) send.responses_taken = 0;
  }
  if (Send* send = SendWith(&qp, psn)) {
    send->responses_taken =
        std::min<uint64_t>(send->responses_taken, roce::PsnDistance(psn, send->psn()));
  }
}

void QpModel::OnFrame(const tb::Event& event) {
  const bool fault = event.kind == tb::EventKind::kFrameFault;
  const bool sent = event.kind == tb::EventKind::kFrameSent;
  const std::string_view verb =
      fault ? Lookup(kFrameFaults, event.b) : (sent ? "sent" : "received");
  Step step{.host = event.host,
            .block = fault ? Block::kWire : (sent ? Block::kTransmitter : Block::kReceiver)};
  const std::optional<roce::PacketView> packet = roce::Parse(event.bytes, event.a);
  const bool received = !fault && !sent;
  if (const auto pause = tb::PauseFrame::Parse(event.bytes)) {
    step.name = fmt::format("PFC frame {}", verb);
    return OnPause(*pause, received, std::move(step));
  }
  if (packet && packet->cnp()) {
    step.name = fmt::format("CNP {}", verb);
    return OnCnp(*packet, received, std::move(step));
  }
  if (!packet) {
    step.name = fmt::format("frame {}", verb);
    step.detail = Count(event.a, "byte") + ", not RoCEv2";
    return log_.AddStep(std::move(step));
  }
  Qp* qp = RequesterOf(*packet);
  Send* send = SendWith(qp, packet->psn);
  step.name = fmt::format("{} {}", packet->Name(), verb);
  step.detail = DetailOf(*packet);
  if (received && packet->ecn() == roce::kCongested) step.detail += ", congested";
  step.qpn = packet->qpn;
  step.psn = packet->psn;
  if (packet->gap_report()) {
    if (!fault) step.mark = Mark::kNak;
    return log_.AddStep(std::move(step), send != nullptr ? send->request.get() : nullptr);
  }
  if (!fault) step.kind = KindOf(*packet, sent);
  if (sent) return OnSent(*packet, qp, send, std::move(step));
  if (!fault) return OnReceived(*packet, qp, send, std::move(step));

  const auto kind = tb::FrameFault(event.b);
  if (send != nullptr && kind != tb::FrameFault::kDuplicated &&
      kind != tb::FrameFault::kReordered && kind != tb::FrameFault::kMarked &&
      kind != tb::FrameFault::kDelayed) {
    ++(packet->response() ? send->responses_lost : send->packets_lost);
  }
  log_.AddStep(std::move(step), send != nullptr ? send->request.get() : nullptr);
}

void QpModel::OnPause(const tb::PauseFrame& pause, bool received, Step step) {
  HostState& host = hosts_.at(step.host);
  if (received) host.last_ack_qp = nullptr;
  for (size_t priority = 0; priority < pause.times.size(); ++priority) {
    const std::optional<uint16_t> time = pause.times[priority];
    if (!time) continue;
    step.detail += fmt::format("{}priority {}: {}", step.detail.empty() ? "" : ", ", priority,
                               *time == 0 ? "resume" : "pause for " + Count(*time, "cycle"));
    if (received) host.pause = {log_.cycle(), log_.cycle() + *time};
  }
  log_.AddStep(std::move(step));
}

void QpModel::OnCnp(const roce::PacketView& packet, bool received, Step step) {
  Qp* slowed = Find(packet.destination(), packet.qpn);
  step.qpn = packet.qpn;
  step.detail = slowed == nullptr
                    ? fmt::format("for QP {}", packet.qpn)
                    : fmt::format("host {}'s QP {} is to slow down", slowed->host, packet.qpn);
  if (received) hosts_.at(step.host).last_ack_qp = nullptr;
  if (received && slowed != nullptr) {
    ++slowed->cnps;
    slowed->last_cnp = log_.cycle();
  }
  log_.AddStep(std::move(step));
}

void QpModel::OnSent(const roce::PacketView& packet, Qp* qp, Send* send, Step step) {
  if (packet.nak()) step.mark = Mark::kNak;
  if (qp != nullptr && !packet.response()) {
    if (qp->unsent_psn && roce::PsnDistance(packet.psn, *qp->unsent_psn) < 0) {
      step.name += " again";
      step.mark = Mark::kRetransmission;
    } else {
      const bool read = packet.operation() == roce::kReadRequest && send != nullptr;
      qp->unsent_psn = read ? send->end_psn() : packet.psn + 1;
    }
    if (send != nullptr) {
      ++send->packets_sent;
      send->last_sent = log_.cycle();
    }
  }
  log_.AddPacketStep(std::move(step), send != nullptr ? send->request.get() : nullptr);
}

void QpModel::OnReceived(const roce::PacketView& packet, Qp* qp, Send* send, Step step) {
  if (Qp* receiver = packet.datagram() ? Find(packet.destination(), packet.qpn) : nullptr) {
    receiver->datagrams.emplace_front(packet.psn, qp);
    if (receiver->datagrams.size() > kDatagramsKept) receiver->datagrams.pop_back();
  }
  if (Qp* target =
          packet.xrc() && !packet.response() ? Find(packet.destination(), packet.qpn) : nullptr)
    target->rq = packet.srqn;
  if (send != nullptr && !packet.response()) ++send->packets_arrived;
  if (send != nullptr && packet.rnr_nak()) ++send->rnr_naks;
  if (send != nullptr && packet.response()) send->not_ready = packet.rnr_nak();
  if (packet.nak()) step.mark = Mark::kNak;
  // A response also acknowledges every request before it, but for reads and atomics.
  Requests covered;
  HostState& host = hosts_.at(step.host);
  host.last_ack_qp = packet.response() ? qp : nullptr;
  host.last_ack_psn = packet.psn + 1;
  if (send != nullptr && packet.response() && !packet.acknowledge()) {
    const int32_t ahead = roce::PsnDistance(packet.psn, send->psn() + send->responses_taken);
    if (ahead == 0) host.last_ack_psn = packet.psn;
    if (ahead == 0 || (ahead > 0 && qp->selective_repeat)) {
      send->responses_kept.insert(send->responses_taken + ahead);
    }
    while (send->responses_kept.erase(send->responses_taken) != 0) ++send->responses_taken;
  }
  uint32_t answered_to = packet.psn + (packet.nak() ? 0 : 1);
  if (send != nullptr && packet.response() && qp->selective_repeat) {
    // The NIC has kept the responses that came before their turn.
    if (qp->answered_to && roce::PsnDistance(*qp->answered_to, answered_to) > 0) {
      answered_to = *qp->answered_to;
    }
    qp->answered_to = answered_to;
  }
  for (; qp != nullptr && packet.response() && qp->acknowledged < qp->sends.size();
       ++qp->acknowledged) {
    Send& earlier = qp->sends[qp->acknowledged];
    const bool fetches = IsReadOrAtomic(earlier.wqe);
    if (roce::PsnDistance(earlier.end_psn(), answered_to) > 0 ||
        (fetches && ((&earlier != send && !qp->selective_repeat) ||
                     earlier.responses_taken < earlier.wqe.packets))) {
      break;
    }
    if (covered.empty() && !fetches) host.last_ack_psn = earlier.psn();
    earlier.acknowledged = true;
    covered.push_back(earlier.request);
  }
  if (covered.empty()) {
    return log_.AddPacketStep(std::move(step), send != nullptr ? send->request.get() : nullptr);
  }
  if (send != nullptr && covered.back() != send->request) covered.push_back(send->request);
  log_.AddStep(std::move(step), covered);
}

void QpModel::OnPayloadDma(const tb::Event& event) {
  const bool write = event.kind == tb::EventKind::kPayloadWrite;
  const auto packet = Load<tb::PacketId>(event.bytes);
  Qp& local = QpOf(event.host, packet.qpn);
  // A requester reads for its requests and writes for its responses.
  Qp* requester = write == (packet.response != 0) ? &local : PeerOf(local);
  const auto datagram =
      std::ranges::find(local.datagrams, packet.psn, &std::pair<uint32_t, Qp*>::first);
  if (write && datagram != local.datagrams.end()) requester = datagram->second;
  const Send* send = SendWith(requester, packet.psn);
  log_.AddPacketStep({.host = event.host,
                      .block = write ? Block::kReceiver : Block::kTransmitter,
                      .name = write ? "payload written" : "payload read",
                      .detail = fmt::format("PSN {:#x}, {} at bus address {:#x}", packet.psn,
                                            Count(event.b, "byte"), event.a),
                      .qpn = local.qpn,
                      .psn = packet.psn,
                      .kind = write ? StepKind::kPayloadWritten : StepKind::kPayloadRead},
                     send != nullptr ? send->request.get() : nullptr);
}

void QpModel::OnProbe(const tb::Event& event) {
  const auto probe = abi::Probe(event.a);
  switch (probe) {
    case abi::Probe::kWqe:
      return OnWqe(event.host, Load<abi::WqeProbe>(event.bytes));
    case abi::Probe::kRequester:
      return OnRequester(event.host, Load<abi::RequesterProbe>(event.bytes));
    case abi::Probe::kTxRefusal:
    case abi::Probe::kRxRefusal:
      return OnRefusal(event.host, Load<abi::RefusalProbe>(event.bytes),
                       probe == abi::Probe::kRxRefusal);
    case abi::Probe::kFault:
      return OnFault(event.host, Load<abi::FaultProbe>(event.bytes));
    case abi::Probe::kProblem:
      return OnProblem(event.host, Load<abi::ProblemProbe>(event.bytes));
    case abi::Probe::kDrop: {
      const std::string why(DropText(Load<abi::DropProbe>(event.bytes)));
      HostState& host = hosts_.at(event.host);
      host.drop = {log_.cycle(), why};
      if (host.last_ack_qp != nullptr) Unacknowledge(*host.last_ack_qp, host.last_ack_psn);
      return log_.AddStep(
          {.host = event.host, .block = Block::kReceiver, .name = "frame dropped", .detail = why});
    }
  }
}

void QpModel::OnRequester(unsigned host, const abi::RequesterProbe& probe) {
  Qp& qp = QpOf(host, probe.qpn);
  const uint64_t waited = std::exchange(qp.requester, probe).waiting;
  qp.state = nic_regs::QpState(probe.state);
  Send* send = SendWith(&qp, probe.unacked);
  Step step{.host = host, .block = Block::kRequester, .qpn = qp.qpn, .psn = probe.unacked};
  if (probe.timed_out != 0) {
    const bool early = probe.timed_out == kEarlyResend;
    if (send != nullptr && !early) ++send->timeouts;
    step.name = early ? "early resend" : "ACK timeout";
    step.kind = StepKind::kAckTimeout;
    if (send != nullptr && send->packets_sent != 0) step.wait = {send->last_sent, log_.cycle()};
    step.detail = fmt::format("PSN {:#x} is unacknowledged", probe.unacked);
  } else if (probe.waiting != waited && abi::WaitReason(probe.waiting) != abi::WaitReason::kNone) {
    step.name = "QP waits";
    step.detail = Lookup(kWaits, probe.waiting);
    if (abi::WaitReason(probe.waiting) == abi::WaitReason::kRnr) {
      step.detail += fmt::format(", until cycle {}", probe.deadline);
      step.kind = StepKind::kRnrWait;
      step.wait = {log_.cycle(), probe.deadline};
    }
  } else {
    return;
  }
  log_.AddStep(std::move(step), send != nullptr ? send->request.get() : nullptr);
}

void QpModel::OnRefusal(unsigned host, const abi::RefusalProbe& refusal, bool receiving) {
  Qp& qp = QpOf(host, refusal.qpn);
  const bool remote = IsRemote(refusal);
  const std::string why = WhyRefused(refusal);
  const std::string whole = fmt::format("{} was refused: {}", AccessOf(refusal), why);
  // The first is the cause: the pipeline may go on to refuse what follows. A local write is for
  // either side's sake, and the CQE will say whose.
  if (!remote && !qp.local_refusal) qp.local_refusal = {log_.cycle(), whole};
  if ((remote || receiving) && !(qp.reliable && qp.refusal)) {
    qp.refusal = {log_.cycle(), remote ? why : whole};
  }
  log_.AddStep({.host = host,
                .block = Block::kMmu,
                .name = "access refused",
                .detail = fmt::format("{}: {}", AccessOf(refusal), why),
                .qpn = qp.qpn},
               Oldest(remote ? PeerOf(qp) : (receiving ? nullptr : &qp)));
}

void QpModel::OnFault(unsigned host, const abi::FaultProbe& fault) {
  Qp& qp = QpOf(host, fault.qpn);
  const std::string what =
      fmt::format("{} {:#x}+{} with key {:#x}", Lookup(kFaultSides, fault.side), fault.address,
                  fault.length, fault.key);
  qp.fault = {log_.cycle(), what};
  qp.fault_open = true;
  const auto side = abi::FaultSide(fault.side);
  Request* request = Oldest(side >= abi::FaultSide::kIncoming ? PeerOf(qp) : &qp);
  if (side == abi::FaultSide::kGather) {
    const auto send =
        std::ranges::find(qp.sends, fault.wqe, [](const Send& one) { return one.wqe.position; });
    if (send != qp.sends.end()) request = send->request.get();
  }
  log_.AddStep({.host = host,
                .block = Block::kMmu,
                .name = "page fault",
                .detail = what,
                .mark = Mark::kPageFault,
                .qpn = qp.qpn},
               request);
}

void QpModel::OnFaultResolved(unsigned host, uint32_t qpn, bool failed, Step step) {
  step.kind = StepKind::kFaultResolved;
  step.wait = {log_.cycle(), log_.cycle()};
  const auto close = [&](Qp& qp) {
    if (std::exchange(qp.fault_open, false) && qp.fault) {
      step.wait.from = std::min(step.wait.from, qp.fault->cycle);
    }
  };
  if (qpn == 0) {
    for (auto& [key, qp] : qps_) {
      if (key.first == host) close(qp);
    }
    return log_.AddStep(std::move(step));
  }
  Qp& qp = QpOf(host, qpn);
  close(qp);
  if (failed) qp.failed_fault = qp.fault;
  Request* own = Oldest(&qp);
  log_.AddStep(std::move(step), own != nullptr ? own : Oldest(PeerOf(qp)));
}

void QpModel::OnProblem(unsigned host, const abi::ProblemProbe& problem) {
  Qp& qp = QpOf(host, problem.qpn);
  const std::string why(ProblemText(abi::Problem(problem.problem)));
  // The others are in the normal course of retransmission.
  const bool refused = abi::Problem(problem.problem) > abi::Problem::kAhead;
  if (problem.response == 0 && refused) {
    qp.problem = {log_.cycle(), why};
  }
  if (problem.response != 0 && refused) {
    Unacknowledge(qp, problem.psn);
  }
  const Send* send = SendWith(problem.response != 0 ? &qp : PeerOf(qp), problem.psn);
  log_.AddPacketStep({.host = host,
                      .block = Block::kReceiver,
                      .name = "packet not executed",
                      .detail = fmt::format("PSN {:#x}: {}", problem.psn, why),
                      .qpn = qp.qpn,
                      .psn = problem.psn},
                     send != nullptr ? send->request.get() : nullptr);
}

void QpModel::OnLink(unsigned host, bool up) {
  if (!up) hosts_.at(host).link_down = {log_.cycle(), fmt::format("host {}'s link", host)};
  if (up) hosts_.at(host).link_down.reset();
}

}  // namespace belfry::analyze
