// What happens to a request between its WQE and its CQE: packets, waits, refusals and faults.
#include <fmt/core.h>

#include <algorithm>

#include "tb/analyze/describe.h"
#include "tb/analyze/qp_model.h"

namespace belfry::analyze {
namespace {

constexpr auto kFrameFaults = std::to_array<std::string_view>(
    {"lost", "corrupted", "duplicated", "held back", "dropped by the test"});
constexpr auto kWaits = std::to_array<std::string_view>(
    {"", "for an earlier read", "for acknowledgements", "after an RNR NAK", "in SQD",
     "for earlier requests, before it fails"});
constexpr auto kFaultSides =
    std::to_array<std::string_view>({"gathering from", "storing a response at",
                                     "serving a request at", "reading for a response at"});

template <typename Table>
std::string_view Lookup(const Table& table, uint64_t index) {
  return index < table.size() ? table[index] : "";
}

}  // namespace

QpModel::Qp* QpModel::RequesterOf(const Packet& packet) {
  if (packet.response()) return Find(packet.destination_ip, packet.qpn);
  if (packet.datagram()) return Find(packet.source_ip, packet.source_qpn);
  const auto found = connections_.find({packet.source_ip, packet.destination_ip, packet.qpn});
  return found == connections_.end() ? nullptr : Find(packet.source_ip, found->second);
}

QpModel::Send* QpModel::SendWith(Qp* qp, uint32_t psn) {
  if (qp == nullptr) return nullptr;
  const auto send = std::ranges::partition_point(
      qp->sends, [&](const Send& one) { return PsnDistance(one.end_psn(), psn) <= 0; });
  return send != qp->sends.end() && PsnDistance(psn, send->psn()) >= 0 ? &*send : nullptr;
}

Request* QpModel::Oldest(Qp* qp) {
  return qp != nullptr && qp->acknowledged < qp->sends.size()
             ? qp->sends[qp->acknowledged].request.get()
             : nullptr;
}

// A response that arrived has turned out not to count.
void QpModel::Unacknowledge(Qp& qp, uint32_t psn) {
  while (qp.acknowledged > 0 && PsnDistance(qp.sends[qp.acknowledged - 1].end_psn(), psn) > 0) {
    Send& send = qp.sends[--qp.acknowledged];
    send.acknowledged = false;
    if (PsnDistance(send.psn(), psn) > 0) send.responses_taken = 0;
  }
  if (Send* send = SendWith(&qp, psn)) {
    send->responses_taken =
        std::min<uint64_t>(send->responses_taken, PsnDistance(psn, send->psn()));
  }
}

void QpModel::OnFrame(const tb::Event& event) {
  const bool fault = event.kind == tb::EventKind::kFrameFault;
  const bool sent = event.kind == tb::EventKind::kFrameSent;
  const std::string_view verb =
      fault ? Lookup(kFrameFaults, event.b) : (sent ? "sent" : "received");
  Step step{.host = event.host,
            .block = fault ? Block::kWire : (sent ? Block::kTransmitter : Block::kReceiver)};
  const std::optional<Packet> packet = Packet::Parse(event.bytes, event.a);
  if (!packet) {
    step.name = fmt::format("frame {}", verb);
    step.detail = Count(event.a, "byte") + ", not RoCEv2";
    return log_.AddStep(std::move(step));
  }
  Qp* qp = RequesterOf(*packet);
  Send* send = SendWith(qp, packet->psn);
  step.name = fmt::format("{} {}", packet->Name(), verb);
  step.detail = packet->Detail();
  step.qpn = packet->qpn;
  step.psn = packet->psn;
  if (sent) return OnSent(*packet, qp, send, std::move(step));
  if (!fault) return OnReceived(*packet, qp, send, std::move(step));

  const auto kind = tb::FrameFault(event.b);
  if (send != nullptr && kind != tb::FrameFault::kDuplicated &&
      kind != tb::FrameFault::kReordered) {
    ++(packet->response() ? send->responses_lost : send->packets_lost);
  }
  log_.AddStep(std::move(step), send != nullptr ? send->request.get() : nullptr);
}

void QpModel::OnSent(const Packet& packet, Qp* qp, Send* send, Step step) {
  if (packet.nak()) step.mark = Mark::kNak;
  if (qp != nullptr && !packet.response()) {
    constexpr uint8_t kReadRequest = 0x0c;
    if (qp->unsent_psn && PsnDistance(packet.psn, *qp->unsent_psn) < 0) {
      step.name += " again";
      step.mark = Mark::kRetransmission;
    } else {
      const bool read = packet.opcode == kReadRequest && send != nullptr;
      qp->unsent_psn = read ? send->end_psn() : packet.psn + 1;
    }
    if (send != nullptr) {
      ++send->packets_sent;
      send->last_sent = log_.cycle();
    }
  }
  log_.AddPacketStep(std::move(step), send != nullptr ? send->request.get() : nullptr);
}

void QpModel::OnReceived(const Packet& packet, Qp* qp, Send* send, Step step) {
  if (send != nullptr && !packet.response()) ++send->packets_arrived;
  if (send != nullptr && packet.rnr_nak()) ++send->rnr_naks;
  if (send != nullptr && packet.response()) send->not_ready = packet.rnr_nak();
  if (packet.nak()) step.mark = Mark::kNak;
  // A response also acknowledges every request before it, but for reads and atomics.
  Requests covered;
  HostState& host = hosts_.at(step.host);
  host.last_ack_qp = packet.response() ? qp : nullptr;
  host.last_ack_psn = packet.psn + 1;
  if (send != nullptr && packet.response() && !packet.acknowledge() &&
      PsnDistance(packet.psn, send->psn() + send->responses_taken) == 0) {
    ++send->responses_taken;
    host.last_ack_psn = packet.psn;
  }
  for (; qp != nullptr && packet.response() && qp->acknowledged < qp->sends.size();
       ++qp->acknowledged) {
    Send& earlier = qp->sends[qp->acknowledged];
    const bool fetches = earlier.wqe.opcode == 7 || earlier.wqe.opcode >= 30;
    if (PsnDistance(earlier.end_psn(), packet.psn + (packet.nak() ? 0 : 1)) > 0 ||
        (fetches && (&earlier != send || earlier.responses_taken < earlier.wqe.packets))) {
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

void QpModel::OnProbe(const tb::Event& event) {
  const auto probe = tb::Probe(event.a);
  switch (probe) {
    case tb::Probe::kWqe:
      return OnWqe(event.host, Load<tb::WqeProbe>(event.bytes));
    case tb::Probe::kRequester:
      return OnRequester(event.host, Load<tb::RequesterProbe>(event.bytes));
    case tb::Probe::kTxRefusal:
    case tb::Probe::kRxRefusal:
      return OnRefusal(event.host, Load<tb::RefusalProbe>(event.bytes),
                       probe == tb::Probe::kRxRefusal);
    case tb::Probe::kFault:
      return OnFault(event.host, Load<tb::FaultProbe>(event.bytes));
    case tb::Probe::kProblem:
      return OnProblem(event.host, Load<tb::ProblemProbe>(event.bytes));
    case tb::Probe::kDrop: {
      const std::string why(DropText(Load<tb::DropProbe>(event.bytes).reasons));
      HostState& host = hosts_.at(event.host);
      host.drop = {log_.cycle(), why};
      if (host.last_ack_qp != nullptr) Unacknowledge(*host.last_ack_qp, host.last_ack_psn);
      return log_.AddStep(
          {.host = event.host, .block = Block::kReceiver, .name = "frame dropped", .detail = why});
    }
  }
}

void QpModel::OnRequester(unsigned host, const tb::RequesterProbe& probe) {
  Qp& qp = QpOf(host, probe.qpn);
  const uint64_t waited = std::exchange(qp.requester, probe).waiting;
  qp.state = nic_regs::QpState(probe.state);
  Send* send = SendWith(&qp, probe.unacked);
  Step step{.host = host, .block = Block::kRequester, .qpn = qp.qpn, .psn = probe.unacked};
  if (probe.timed_out != 0) {
    if (send != nullptr) ++send->timeouts;
    step.name = "ACK timeout";
    step.detail = fmt::format("PSN {:#x} is unacknowledged", probe.unacked);
  } else if (probe.waiting != waited && probe.waiting != tb::RequesterProbe::kNothing) {
    step.name = "QP waits";
    step.detail = Lookup(kWaits, probe.waiting);
    if (probe.waiting == tb::RequesterProbe::kRnr) {
      step.detail += fmt::format(", until cycle {}", probe.deadline);
    }
  } else {
    return;
  }
  log_.AddStep(std::move(step), send != nullptr ? send->request.get() : nullptr);
}

void QpModel::OnRefusal(unsigned host, const tb::RefusalProbe& refusal, bool receiving) {
  Qp& qp = QpOf(host, refusal.qpn);
  const bool remote = refusal.purpose >= tb::RefusalProbe::kRemoteRead;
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

void QpModel::OnFault(unsigned host, const tb::FaultProbe& fault) {
  Qp& qp = QpOf(host, fault.qpn);
  const std::string what =
      fmt::format("{} {:#x}+{} with key {:#x}", Lookup(kFaultSides, fault.side), fault.address,
                  fault.length, fault.key);
  qp.fault = {log_.cycle(), what};
  qp.fault_open = true;
  Request* request = Oldest(fault.side >= tb::FaultProbe::kIncoming ? PeerOf(qp) : &qp);
  if (fault.side == tb::FaultProbe::kGather) {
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
  if (qpn == 0) {
    for (auto& [key, qp] : qps_) qp.fault_open &= key.first != host;
    return log_.AddStep(std::move(step));
  }
  Qp& qp = QpOf(host, qpn);
  qp.fault_open = false;
  if (failed) qp.failed_fault = qp.fault;
  Request* own = Oldest(&qp);
  log_.AddStep(std::move(step), own != nullptr ? own : Oldest(PeerOf(qp)));
}

void QpModel::OnProblem(unsigned host, const tb::ProblemProbe& problem) {
  Qp& qp = QpOf(host, problem.qpn);
  const std::string why(ProblemText(problem.problem));
  if (problem.response == 0 && problem.problem > tb::ProblemProbe::kAhead) {
    qp.problem = {log_.cycle(), why};
  }
  if (problem.response != 0 && problem.problem > tb::ProblemProbe::kAhead) {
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
