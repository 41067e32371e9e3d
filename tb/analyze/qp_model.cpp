// Commands, doorbells and completions. qp_traffic.cpp follows what happens in between.
#include "tb/analyze/qp_model.h"

#include <fmt/core.h>

#include <algorithm>

#include "sw/abi/completion_status.h"
#include "tb/analyze/describe.h"

namespace belfry::analyze {
namespace {

namespace regs = nic_regs;
using abi::RqKind;
using abi::VendorError;
using regs::QpState;

// Ring positions run freely.
constexpr bool Reaches(uint32_t position, uint32_t other) {
  return static_cast<int32_t>(position - other) >= 0;
}

}  // namespace

QpModel::Qp& QpModel::QpOf(unsigned host, uint32_t qpn) {
  return qps_.try_emplace({host, qpn}, Qp{.host = host, .qpn = qpn}).first->second;
}

QpModel::Qp* QpModel::Find(const IpAddress& ip, uint32_t qpn) {
  const auto host = std::ranges::find_if(hosts_, [&](const HostState& it) { return it.Has(ip); });
  const auto qp = qps_.find({host - hosts_.begin(), qpn});
  return qp == qps_.end() ? nullptr : &qp->second;
}

void QpModel::OnCommand(unsigned host, unsigned opcode, uint32_t index,
                        const QueueModel::Arguments& arguments) {
  if (regs::Opcode(opcode) == regs::Opcode::kSetQp) SetQp(host, index, arguments);
  if (regs::Opcode(opcode) == regs::Opcode::kSetRq) receive_queues_.erase({host, index});
  if (regs::Opcode(opcode) == regs::Opcode::kSetPort) {
    namespace control = regs::set_port::control;
    HostState& state = hosts_.at(host);
    state.ip = static_cast<uint32_t>(control::kIp.Get(arguments[1]));
    state.ipv6.reset();
    if (control::kIpv6.Get(arguments[1]) != 0) {
      state.ipv6 = IpAddress::FromHalves(arguments[2], arguments[3]);
    }
  }
  if (regs::Opcode(opcode) == regs::Opcode::kSetPrefix) {
    hosts_.at(host).prefixes[index] = IpAddress::FromHalves(arguments[1], arguments[2]).prefix;
  }
}

void QpModel::SetQp(unsigned host, uint32_t index, const QueueModel::Arguments& arguments) {
  namespace control = regs::set_qp::control;
  namespace route = regs::set_qp::route;
  Qp& qp = QpOf(host, QpnOfIndex(index));
  const auto state = QpState(control::kState.Get(arguments[0]));
  const bool moves = control::kSetState.Get(arguments[0]) != 0;
  if (moves && (state == QpState::kReset || state == QpState::kErr) && !qp.stopped) {
    // A program that gives up waiting tears its QPs down, which must not hide what it waited for.
    Cause stopped{log_.cycle(), state == QpState::kErr ? "software moved the QP to ERR"
                                                       : "software reset or destroyed the QP"};
    const auto waiting =
        std::ranges::find_if(qp.sends, [&](auto& send) { return !IsDone(qp, send); });
    if (waiting != qp.sends.end() && qp.reliable) {
      const Send& oldest = *waiting;
      stopped.cycle = oldest.request->steps.back().cycle;
      stopped.text += fmt::format(" while request {} waited for {}", oldest.request->number,
                                  WaitOf(qp, &oldest));
    }
    qp.stopped = std::move(stopped);
  }
  if (moves && state == QpState::kReset) {
    RetireAll(qp, false);
    qp = {.host = host, .qpn = qp.qpn};
    return;
  }
  if (moves) qp.state = state;
  if (control::kStartSend.Get(arguments[0]) != 0) {
    qp.unsent_psn.reset();
    qp.local_refusal.reset();
    qp.stopped.reset();
  }
  qp.reliable = regs::Service(control::kService.Get(arguments[0])) == regs::Service::kRc;
  qp.cqe_per_request = control::kCqePerRequest.Get(arguments[0]) != 0;
  qp.selective_repeat = control::kSelectiveRepeat.Get(arguments[0]) != 0;
  qp.ack_timeout = control::kAckTimeout.Get(arguments[0]);
  qp.rq = regs::set_qp::queues::kRq.Get(arguments[1]);
  HostState& own = hosts_.at(host);
  qp.peer_ip = static_cast<uint32_t>(route::kIp.Get(arguments[4]));
  if (regs::set_qp::send::kIpv6.Get(arguments[6]) != 0) {
    qp.peer_ip.prefix = own.prefixes[regs::set_qp::extension::kPrefix.Get(arguments[7])];
  }
  qp.peer_qpn = route::kQpn.Get(arguments[4]);
  connections_[{qp.peer_ip.ipv6() ? own.ipv6.value_or(own.ip) : own.ip, qp.peer_ip, qp.peer_qpn}] =
      qp.qpn;
}

void QpModel::OnDoorbell(unsigned host, uint64_t offset, uint64_t value, uint64_t posted) {
  namespace doorbell = regs::doorbell;
  const auto id = static_cast<uint32_t>(doorbell::sq::kId.Get(value));
  const Doorbell rung{posted, log_.cycle(),
                      static_cast<uint32_t>(doorbell::sq::kProducer.Get(value)),
                      static_cast<unsigned>(doorbell::rq::kWqes.Get(value))};

  if (offset == doorbell::rq::kOffset && KindOfQueue(id) != RqKind::kScatter) {
    receive_queues_[{host, id}].doorbells.push_back(rung);
  }
  const auto qp = qps_.find({host, QpnOfQueue(id)});
  if (offset == doorbell::sq::kOffset && qp != qps_.end()) qp->second.doorbells.push_back(rung);
}

void QpModel::AddDoorbellSteps(Request& request, const Doorbell& doorbell) {
  Step step{doorbell.posted, request.host, Block::kSoftware, "posted"};
  step.qpn = request.qpn;
  step.kind = StepKind::kPosted;
  log_.AddStep(step, &request);
  step.cycle = doorbell.rung;
  step.block = Block::kDoorbell;
  step.name = "doorbell";
  step.kind = StepKind::kDoorbell;
  step.detail =
      fmt::format("{} producer at byte {}", request.receive ? "RQ" : "SQ", doorbell.producer);
  log_.AddStep(step, &request);
}

void QpModel::OnWqe(unsigned host, const abi::WqeProbe& wqe) {
  Qp& qp = QpOf(host, wqe.qpn);
  // A WQE that is refused may be looked at again, or may have been begun.
  if (!qp.sends.empty() && Reaches(qp.sends.back().wqe.position, wqe.position)) return;
  Send& send = qp.sends.emplace_back(Send{.wqe = wqe});
  send.request = std::make_shared<Request>(Request{.host = host,
                                                   .qpn = qp.qpn,
                                                   .number = ++qp.begun,
                                                   .title = TitleOf(wqe),
                                                   .operation = OperationOf(wqe),
                                                   .bytes = wqe.length,
                                                   .signaled = wqe.signaled != 0});
  if (wqe.vendor != 0) send.wqe.packets = 1;

  const auto drop_until = [&](uint32_t position) {
    while (!qp.doorbells.empty() && Reaches(position, qp.doorbells.front().producer)) {
      qp.doorbells.pop_front();
    }
  };
  drop_until(wqe.position);
  if (!qp.doorbells.empty()) AddDoorbellSteps(*send.request, qp.doorbells.front());
  drop_until(wqe.end_position);
  std::string detail = fmt::format("at byte {}, PSN {:#x}", wqe.position, wqe.psn);
  detail += wqe.vendor != 0
                ? fmt::format(", refused because {}", VendorMeaning(VendorError(wqe.vendor)))
                : fmt::format(", {}, {}signalled", Count(wqe.packets, "packet"),
                              wqe.signaled != 0 ? "" : "un");
  log_.AddStep({.host = host,
                .block = Block::kRequester,
                .name = "WQE fetched",
                .detail = std::move(detail),
                .qpn = qp.qpn,
                .psn = send.psn(),
                .kind = StepKind::kWqeFetched},
               send.request.get());
}

Requests QpModel::Complete(unsigned host, const abi::Cqe& cqe) {
  if (!IsForSends(cqe)) return CompleteReceives(host, cqe);
  return CompleteSends(QpOf(host, QpnOfQueue(cqe.queue_id())), cqe);
}

Requests QpModel::CompleteSends(Qp& qp, const abi::Cqe& cqe) {
  const bool local = cqe.kind() == abi::CqeType::kLocalRequest;
  const uint32_t next_psn = PsnOf(cqe) + (local || IsError(cqe) ? 0 : 1);
  Requests done;
  const auto retire = [&](Outcome outcome) {
    done.push_back(qp.sends.front().request);
    done.back()->outcome = outcome;
    qp.sends.pop_front();
    qp.acknowledged -= std::min<size_t>(qp.acknowledged, 1);
  };
  while (!qp.sends.empty() && roce::PsnDistance(qp.sends.front().end_psn(), next_psn) <= 0) {
    const Send& oldest = qp.sends.front();
    if (qp.cqe_per_request && cqe.kind() == abi::CqeType::kArmed) {
      // Requests for fast keys take no PSN, so several such CQEs can have the same.
      const bool signaled = oldest.wqe.signaled != 0;
      retire(Outcome::kSucceeded);
      if (signaled) break;
    } else if (!oldest.local()) {
      retire(Outcome::kSucceeded);
    } else if (qp.cqe_per_request && oldest.wqe.signaled == 0) {
      // It takes no PSN and has no CQE, so only what follows it shows that it is done.
      const bool shown = IsError(cqe)
                             ? Reaches(cqe.error_position(), oldest.wqe.end_position) ||
                                   (IsForFastKey(oldest.wqe) && IsPacketError(cqe.vendor_error()))
                             : local;
      if (!shown && oldest.psn() == (next_psn & roce::kPsnMask)) break;
      retire(Outcome::kSucceeded);
    } else {
      if (local) retire(Outcome::kSucceeded);
      break;
    }
  }
  if (!IsError(cqe)) return done;

  if (cqe.vendor_error() != VendorError::kFlushed) {
    if (qp.sends.empty()) qp.sends.push_back({.request = Unfetched(qp)});
    const Send& send = qp.sends.front();
    const Cause cause = WhySendFailed(qp, send, cqe.vendor_error());
    const auto opcode = abi::WqeOpcode(send.wqe.opcode);
    const bool bind = opcode == abi::WqeOpcode::kBind || opcode == abi::WqeOpcode::kFastRegister;
    send.request->reason = fmt::format("{} ({})", cause.text, StatusName(cqe.vendor_error(), bind));
    send.request->reason_cycle = cause.cycle;
    send.request->status = StatusOf(cqe.vendor_error(), bind);
    qp.stopped = {log_.cycle(), fmt::format("request {} failed", send.request->number)};
    retire(Outcome::kFailed);
  }
  while (!qp.doorbells.empty()) qp.sends.push_back({.request = Unfetched(qp)});
  while (!qp.sends.empty()) {
    retire(Outcome::kFlushed);
    const Cause cause = WhyReceiveFailed(qp, VendorError::kFlushed);
    done.back()->reason = cause.text;
    done.back()->reason_cycle = cause.cycle;
  }
  return done;
}

// Stands for the WQEs behind the oldest doorbell.
RequestPointer QpModel::Unfetched(Qp& qp) {
  auto request = std::make_shared<Request>(Request{
      .host = qp.host, .qpn = qp.qpn, .number = ++qp.begun, .title = "work that was not begun"});
  if (qp.doorbells.empty()) return request;
  AddDoorbellSteps(*request, qp.doorbells.front());
  qp.doorbells.pop_front();
  return request;
}

RequestPointer QpModel::NextReceive(Qp& qp, std::optional<uint32_t> position) {
  ReceiveQueue& queue = receive_queues_[{qp.host, qp.rq}];
  auto request = std::make_shared<Request>(Request{.host = qp.host,
                                                   .qpn = qp.qpn,
                                                   .number = ++queue.completed,
                                                   .receive = true,
                                                   .title = "receive"});
  // An SRQ's receives complete in any order.
  const auto doorbell = std::ranges::find_if(queue.doorbells, [&](const Doorbell& one) {
    return !position || !Reaches(*position, one.producer);
  });
  if (doorbell == queue.doorbells.end()) return request;
  AddDoorbellSteps(*request, *doorbell);
  if (doorbell->wqes-- <= 1) queue.doorbells.erase(doorbell);
  return request;
}

Requests QpModel::CompleteReceives(unsigned host, const abi::Cqe& cqe) {
  const bool shared = KindOfQueue(cqe.queue_id()) == RqKind::kShared;
  const uint32_t taker = IsError(cqe) ? cqe.error_qpn() : cqe.receive_qpn();
  Qp& qp = QpOf(host, shared ? taker : QpnOfQueue(cqe.queue_id()));
  if (shared) qp.rq = cqe.queue_id();  // an XRC target has no SRQ of its own
  if (!IsError(cqe)) {
    const RequestPointer request = NextReceive(qp, cqe.receive_position());
    request->title = "receive of " + Count(cqe.receive_length(), "byte");
    request->bytes = cqe.receive_length();
    request->outcome = Outcome::kSucceeded;
    return {request};
  }

  Requests done;
  const auto fail = [&](std::optional<uint32_t> position, abi::VendorError vendor) {
    const Cause cause = WhyReceiveFailed(qp, vendor);
    Request& request = *done.emplace_back(NextReceive(qp, position));
    request.outcome = vendor == VendorError::kFlushed ? Outcome::kFlushed : Outcome::kFailed;
    request.reason = cause.text;
    request.reason_cycle = cause.cycle;
    if (vendor == VendorError::kFlushed) return;
    request.status = StatusOf(vendor, false);
    request.reason += fmt::format(" ({})", StatusName(vendor, false));
    qp.stopped = {log_.cycle(), fmt::format("receive {} failed", request.number)};
  };
  if (cqe.error_has_wqe()) {
    fail(cqe.error_position(), cqe.vendor_error());
  } else if (cqe.vendor_error() != VendorError::kFlushed) {
    fail(std::nullopt, cqe.vendor_error());
  }
  while (KindOfQueue(qp.rq) != RqKind::kShared &&
         !receive_queues_[{host, qp.rq}].doorbells.empty()) {
    fail(std::nullopt, VendorError::kFlushed);
  }
  return done;
}

// A local request that fails has an error CQE at once.
bool QpModel::IsDone(const Qp& qp, const Send& send) {
  return qp.reliable && !send.local() ? send.acknowledged : send.packets_sent >= send.wqe.packets;
}

void QpModel::RetireAll(Qp& qp, bool at_end) {
  const auto close = [&](Request& request, const Send* send) {
    const bool sent = send != nullptr && IsDone(qp, *send);
    if (!request.steps.empty()) request.reason_cycle = request.steps.back().cycle;
    if (sent && send->wqe.signaled == 0) {
      request.outcome = Outcome::kSucceeded;
    } else if (qp.state == QpState::kErr || qp.state == QpState::kSqe || !at_end) {
      request.outcome = Outcome::kFlushed;
      request.reason = WhyReceiveFailed(qp, VendorError::kFlushed).text;
    } else {
      request.reason = request.receive ? "a message to arrive" : WaitOf(qp, send);
    }
    log_.Retire(request);
  };
  for (const Send& send : qp.sends) close(*send.request, &send);
  while (!qp.doorbells.empty()) close(*Unfetched(qp), nullptr);
  while (qp.state != QpState::kReset && (at_end || KindOfQueue(qp.rq) == RqKind::kReceive) &&
         !receive_queues_[{qp.host, qp.rq}].doorbells.empty()) {
    close(*NextReceive(qp, std::nullopt), nullptr);
  }
}

void QpModel::End() {
  for (auto& [key, qp] : qps_) RetireAll(qp, true);
}

}  // namespace belfry::analyze
