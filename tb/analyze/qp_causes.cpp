// Why a request failed, and what an unfinished one waits for.
#include <fmt/core.h>

#include <algorithm>

#include "tb/analyze/describe.h"
#include "tb/analyze/qp_model.h"

namespace belfry::analyze {
namespace {

using abi::VendorError;
using abi::WaitReason;

bool IsKeyError(VendorError vendor) {
  using enum VendorError;
  constexpr std::array kErrors = {kRxRkeyInvalid, kRxRkeyRights, kRxRkeyRange,
                                  kRxSgeInvalid,  kRxSgeRights,  kRxSgeRange,
                                  kTxKeyInvalid,  kTxKeyRights,  kTxKeyRange};
  return std::ranges::find(kErrors, vendor) != kErrors.end();
}

bool IsFatalNak(VendorError vendor) {
  return vendor == VendorError::kRxInvalidRequestNak || vendor == VendorError::kRxRemoteAccessNak ||
         vendor == VendorError::kRxRemoteOperationNak;
}

// Such a problem earns an RNR NAK, and may have passed long ago.
bool OnlyDelays(std::string_view problem) {
  return problem == ProblemText(abi::Problem::kNoWqe) ||
         problem == ProblemText(abi::Problem::kFault);
}

}  // namespace

QpModel::Cause QpModel::WhySendFailed(Qp& qp, const Send& send, abi::VendorError vendor) {
  const uint64_t now = log_.cycle();
  const Qp* peer = PeerOf(qp);
  const auto refused = [&](const Cause& fact, const std::string& why) {
    return Cause{fact.cycle, fmt::format("refused by host {} at cycle {}, because {}", peer->host,
                                         fact.cycle, why)};
  };
  const auto failed = [](uint64_t cycle, std::string_view why) {
    return Cause{cycle, fmt::format("failed at cycle {}, because {}", cycle, why)};
  };
  const auto unresolved = [](const Cause& fault) {
    return fmt::format("the driver could not resolve the page fault on {}", fault.text);
  };

  if (peer != nullptr && IsFatalNak(vendor)) {
    if (peer->refusal) return refused(*peer->refusal, peer->refusal->text);
    const bool has_problem = peer->problem && !OnlyDelays(peer->problem->text);
    if (peer->failed_fault && !has_problem) {
      return refused(*peer->failed_fault, unresolved(*peer->failed_fault));
    }
    if (IsAtomic(send.wqe) && send.wqe.remote_address % 8 != 0) {
      return refused(peer->problem.value_or(Cause{now}), "the address is not aligned to 8 bytes");
    }
    if (has_problem) return refused(*peer->problem, peer->problem->text);
    // The payload's DMA fails after the packet has been accepted, so no probe has seen it.
    if (vendor == VendorError::kRxRemoteOperationNak)
      return refused(Cause{now}, std::string(VendorMeaning(VendorError::kRxBusError)));
  }
  if (vendor == VendorError::kRxRnrNak) {
    return failed(now, fmt::format("rnr_retry is used up after {}: {}",
                                   Count(send.rnr_naks, "RNR NAK"), WhyNotReady(qp)));
  }
  if (vendor == VendorError::kTxRetryLimit) {
    return failed(now, fmt::format("retry_cnt is used up after {}: {}",
                                   Count(send.timeouts, "ACK timeout"), WhyUnanswered(qp, send)));
  }
  if (vendor == VendorError::kPageFaultFailed && qp.fault)
    return failed(qp.fault->cycle, unresolved(*qp.fault));
  if (IsKeyError(vendor) && qp.local_refusal) {
    return failed(qp.local_refusal->cycle, qp.local_refusal->text);
  }
  return failed(now, VendorMeaning(vendor));
}

QpModel::Cause QpModel::WhyReceiveFailed(const Qp& qp, abi::VendorError vendor) const {
  Cause cause{log_.cycle(), std::string(VendorMeaning(vendor))};
  if (vendor == VendorError::kFlushed) {
    const std::optional<Cause>& peers_fault = qp.refusal ? qp.refusal : qp.problem;
    if (qp.stopped) return *qp.stopped;
    if (!peers_fault) return cause;
    return {peers_fault->cycle, "the QP entered ERR on refusing a request: " + peers_fault->text};
  }
  if (IsKeyError(vendor) && qp.refusal) cause = *qp.refusal;
  if (vendor == VendorError::kPageFaultFailed && qp.fault) cause.text += ", on " + qp.fault->text;
  return {cause.cycle, fmt::format("failed at cycle {}, because {}", cause.cycle, cause.text)};
}

std::string QpModel::WhyNotReady(const Qp& qp) {
  const Qp* peer = PeerOf(qp);
  if (peer == nullptr || !peer->problem) return "the responder was not ready";
  if (peer->fault_open && peer->fault) {
    return fmt::format("host {} has a page fault open since cycle {}, on {}", peer->host,
                       peer->fault->cycle, peer->fault->text);
  }
  return fmt::format("on host {}'s QP {}, {}", peer->host, peer->qpn, peer->problem->text);
}

std::string QpModel::WhyUnanswered(Qp& qp, const Send& send) {
  const auto host =
      std::ranges::find_if(hosts_, [&](const HostState& it) { return it.Has(qp.peer_ip); });
  if (host == hosts_.end()) {
    return fmt::format("no host on the switch has the address {}", qp.peer_ip.Text());
  }
  const auto index = static_cast<unsigned>(host - hosts_.begin());
  std::string text = fmt::format("of {} sent, {} reached host {}",
                                 Count(send.packets_sent, "packet"), send.packets_arrived, index);
  if (send.packets_lost != 0)
    text += fmt::format(", and the wire lost or damaged {}", send.packets_lost);
  if (send.responses_lost != 0) text += "; the wire lost " + Count(send.responses_lost, "response");
  for (const auto& link : {hosts_.at(qp.host).link_down, host->link_down}) {
    if (link) text += fmt::format("; {} is down since cycle {}", link->text, link->cycle);
  }
  if (send.packets_arrived == 0) return text;

  const Qp* peer = PeerOf(qp);
  const auto state = peer == nullptr ? nic_regs::QpState::kReset : peer->state;
  if (state == nic_regs::QpState::kReset) {
    text += fmt::format(", where QP {} does not exist or is in RESET", qp.peer_qpn);
  } else if (state == nic_regs::QpState::kInit || state == nic_regs::QpState::kErr) {
    text += fmt::format(", where QP {} is in {}", qp.peer_qpn,
                        state == nic_regs::QpState::kInit ? "INIT" : "ERR");
  } else if (host->drop && host->drop->cycle >= send.last_sent) {
    text += fmt::format("; host {} dropped a frame at cycle {} because {}", index,
                        host->drop->cycle, host->drop->text);
  }
  return text;
}

// A clause to append, or nothing.
std::string QpModel::WhatHoldsBack(const Qp& qp) const {
  const Interval& pause = hosts_.at(qp.host).pause;
  if (pause.to > log_.cycle()) {
    return fmt::format("; a PFC frame of cycle {} pauses host {} until cycle {}", pause.from,
                       qp.host, pause.to);
  }
  if (qp.cnps == 0) return "";
  return fmt::format("; {} told the QP to slow down, the last at cycle {}", Count(qp.cnps, "CNP"),
                     qp.last_cnp);
}

std::string QpModel::WaitOf(Qp& qp, const Send* send) {
  if (send != nullptr && IsDone(qp, *send)) {
    if (!qp.reliable || send->local()) return "its CQE";
    return qp.cqe_per_request ? "its CQE: it is acknowledged"
                              : "its CQE: it is acknowledged, and software must arm its PSN";
  }
  if (qp.fault_open && qp.fault) {
    return fmt::format("the driver to resolve the page fault of cycle {}, on {}", qp.fault->cycle,
                       qp.fault->text);
  }
  if (WaitReason(qp.requester.waiting) == WaitReason::kRnr) {
    return fmt::format("a retry at cycle {} after an RNR NAK: {}", qp.requester.deadline,
                       WhyNotReady(qp));
  }
  if (send != nullptr && send->not_ready) {
    return fmt::format("an answer, after {}: {}", Count(send->rnr_naks, "RNR NAK"),
                       WhyNotReady(qp));
  }
  if (send != nullptr && send->packets_sent != 0 && qp.reliable) {
    return fmt::format("an acknowledgement{}: {}",
                       qp.ack_timeout == 0 ? ", with the ACK timeout off" : "",
                       WhyUnanswered(qp, *send));
  }
  if (send != nullptr) return "the transmitter to send its packets" + WhatHoldsBack(qp);
  switch (WaitReason(qp.requester.waiting)) {
    case WaitReason::kRead:
      return "an earlier read or atomic, because of a fence or max_rd_atomic";
    case WaitReason::kAcks:
    case WaitReason::kToFail:
      return "earlier requests to be acknowledged";
    default:
      return qp.state == nic_regs::QpState::kSqd
                 ? "the QP to leave SQD"
                 : "the requester to fetch its WQE" + WhatHoldsBack(qp);
  }
}

}  // namespace belfry::analyze
