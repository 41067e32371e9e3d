// Queue pairs. The NIC knows a QP, and takes its doorbells, only from INIT until RESET.
#include <algorithm>

#include "sw/abi/cqe.h"
#include "sw/abi/roce.h"
#include "sw/abi/verbs_extensions.h"
#include "sw/driver/qp_rules.h"
#include "sw/driver/state.h"

namespace belfry::driver {
namespace {

namespace regs = nic_regs;
namespace set_qp = regs::set_qp;
namespace control = set_qp::control;
namespace reply_word = regs::qp_reply::word;

constexpr uint32_t kMinSendWqeBytes = 2 * kUnitBytes;
constexpr uint64_t kSendRingFactor = 3;  // see docs/queues.md

// The receive queue's id is the send queue's too.
uint32_t QueueId(const Qp& qp, abi::RqKind kind = abi::RqKind::kReceive) {
  return abi::QueueId().set_index(qp.index).set_kind(kind).words[0];
}

ibv_qp_attr ResetAttributes() {
  ibv_qp_attr attributes{};
  attributes.path_mtu = IBV_MTU_4096;
  attributes.port_num = uapi::kPort;
  return attributes;
}

regs::Service ServiceOf(uint32_t type) {
  if (type == IBV_QPT_UD) return regs::Service::kUd;
  return type == IBV_QPT_UC ? regs::Service::kUc : regs::Service::kRc;
}

regs::XrcRole XrcRoleOf(uint32_t type) {
  if (type == IBV_QPT_XRC_SEND) return regs::XrcRole::kInitiator;
  return type == IBV_QPT_XRC_RECV ? regs::XrcRole::kTarget : regs::XrcRole::kNone;
}

// A side that an XRC QP lacks has an empty ring, and so never writes to its CQ.
uint64_t QueuesWord(const Qp& qp) {
  namespace queues = set_qp::queues;
  return queues::kPd(qp.xrc_target() ? qp.xrc_domain().id : qp.pd->id) |
         queues::kRq(qp.srq ? qp.srq->rq_id() : QueueId(qp)) |
         queues::kSendCq(qp.send_cq ? qp.send_cq->id : 0) |
         queues::kRecvCq(qp.receive_cq ? qp.receive_cq->id : 0);
}

// The NIC numbers its states as verbs does.
ibv_qp_state StateOf(uint64_t reply) {
  return static_cast<ibv_qp_state>(reply_word::kState.Get(reply));
}

uint64_t MoveTo(uint32_t state) { return control::kSetState(1) | control::kState(state); }

bool OffersSelectiveRepeat(const DeviceState& device, const Qp& qp) {
  return !device.options.go_back_n && ServiceOf(qp.shape.type) == regs::Service::kRc;
}

// `actions` are bits of the control word. Returns the QP's state afterwards.
ibv_qp_state WriteQp(DeviceState& device, const Qp& qp, const ibv_qp_attr& attributes,
                     const uapi::Path& path, uint64_t actions, uint32_t send_position = 0) {
  const uint32_t send_wqe_bytes = std::max(qp.shape.send.wqe_bytes, kMinSendWqeBytes);
  if (path.prefix != 0) {
    device.nic.registers().Write64(set_qp::extension::kOffset,
                                   set_qp::extension::kPrefix(path.prefix));
  }
  device.nic.Run(
      regs::Opcode::kSetQp, qp.index,
      {actions | control::kCqePerRequest(!qp.arm_by_psn) |
           control::kSelectiveRepeat(qp.selective_repeat.value_or(false)) |
           control::kService(ServiceOf(qp.shape.type)) | control::kMtu(attributes.path_mtu) |
           control::kXrc(XrcRoleOf(qp.shape.type)) | control::kAccess(attributes.qp_access_flags) |
           control::kFlushGlobal((attributes.qp_access_flags & abi::kAccessFlushGlobal) != 0) |
           control::kFlushPersistent((attributes.qp_access_flags & abi::kAccessFlushPersistent) !=
                                     0) |
           control::kMaxWqeUnits(send_wqe_bytes / kUnitBytes) |
           control::kAckTimeout(attributes.timeout) | control::kRetryCount(attributes.retry_cnt) |
           control::kRnrRetry(attributes.rnr_retry) |
           control::kMinRnrTimer(attributes.min_rnr_timer) |
           control::kMaxRdAtomic(attributes.max_rd_atomic) |
           control::kMaxDestRdAtomic(attributes.max_dest_rd_atomic),
       QueuesWord(qp), WorkRingWord(qp.send_ring ? *qp.send_ring : *device.parking_ring),
       set_qp::peer::kMac(path.mac) | set_qp::peer::kUdpSource(path.udp_source),
       set_qp::route::kIp(path.ip) | set_qp::route::kQpn(attributes.dest_qp_num) |
           set_qp::route::kHopLimit(path.hop_limit),
       set_qp::receive::kQkey(attributes.qkey) | set_qp::receive::kReceivePsn(attributes.rq_psn) |
           set_qp::receive::kTrafficClass(path.traffic_class),
       set_qp::send::kPsn(attributes.sq_psn) | set_qp::send::kPosition(send_position) |
           set_qp::send::kIpv6(path.prefix != 0) | set_qp::send::kPcp(path.pcp)});
  return StateOf(device.nic.Reply());
}

// Learns what the NIC has done by itself.
ibv_qp_attr Refresh(DeviceState& device, Qp& qp) {
  const ibv_qp_state known = qp.attributes.qp_state;
  if (known == IBV_QPS_RESET || known == IBV_QPS_INIT || known == IBV_QPS_ERR) return qp.attributes;
  device.nic.Run(regs::Opcode::kQueryQp, qp.index);
  const uint64_t reply = device.nic.Reply();
  qp.attributes.qp_state = StateOf(reply);
  ibv_qp_attr attributes = qp.attributes;
  attributes.sq_draining = reply_word::kDraining.Get(reply);
  if (qp.shape.type != IBV_QPT_UD) attributes.rq_psn = reply_word::kReceivePsn.Get(reply);
  if (known != IBV_QPS_RTR) attributes.sq_psn = reply_word::kSendPsn.Get(reply);
  return attributes;
}

void AttachQueues(DeviceState& device, const Qp& qp) {
  if (qp.xrc_target()) return SetReceiveQueue(device, QueueId(qp), nullptr);
  SetReceiveQueue(device, QueueId(qp), qp.receive_ring.get(), qp.pd->id,
                  qp.shape.receive.wqe_bytes);
  SetReceiveQueue(device, QueueId(qp, abi::RqKind::kScatter), qp.scatter_ring.get(), qp.pd->id,
                  qp.shape.scatter_wqe_bytes);
  device.nic.Run(regs::Opcode::kSetQpOwner, qp.index, {qp.owner->doorbell_page()});
}

void Reset(DeviceState& device, Qp& qp) {
  if (qp.attributes.qp_state == IBV_QPS_RESET) return;
  // In mid-message it holds a WQE of some SRQ, which only the way through ERR gives back.
  if (qp.xrc_target()) FailQp(device, qp, /*notify=*/false);
  device.nic.Run(regs::Opcode::kSetQpOwner, qp.index, {0});
  WriteQp(device, qp, qp.attributes, qp.path, MoveTo(IBV_QPS_RESET));
  if (qp.receive_ring) SetReceiveQueue(device, QueueId(qp), nullptr);
  if (qp.scatter_ring) SetReceiveQueue(device, QueueId(qp, abi::RqKind::kScatter), nullptr);
  qp.attributes = ResetAttributes();
  qp.path = {};
  qp.selective_repeat.reset();
}

void Advance(Context& context, Qp& qp, const uapi::ModifyQp& request, uint32_t to) {
  DeviceState& device = context.device();
  const ibv_qp_state from = qp.attributes.qp_state;
  ibv_qp_attr attributes =
      MergeAttributes(qp.attributes, request.attributes,
                      request.mask & ~IgnoredAttributes(qp.shape.type), device.nic.limits().reads);
  // Both ends of a connection get the same flow.
  const uint32_t flow = qp.qpn() * attributes.dest_qp_num;
  const uapi::Path path =
      (request.mask & IBV_QP_AV) != 0 ? ResolvePath(context, attributes.ah_attr, flow) : qp.path;

  // A move to ERR ends only once the QP's CQEs are in memory, even if the NIC got there first.
  uint64_t actions = from != to || to == IBV_QPS_ERR ? MoveTo(to) : 0;
  uint32_t send_position = 0;
  if (from == IBV_QPS_RESET) {
    qp.arm_by_psn = request.arm_by_psn != 0 && XrcRoleOf(qp.shape.type) == regs::XrcRole::kNone;
    AttachQueues(device, qp);
  } else if (to == IBV_QPS_RTR) {
    actions |= control::kStartReceive(1);
    qp.selective_repeat = qp.selective_repeat.value_or(
        OffersSelectiveRepeat(device, qp) && device.options.subnet->IsOwnStation(path.mac));
  } else if (to == IBV_QPS_RTS && from == IBV_QPS_RTR) {
    actions |= control::kStartSend(1);
  } else if (to == IBV_QPS_RTS && from == IBV_QPS_SQE) {
    actions |= control::kStartSend(1);
    attributes.sq_psn = request.resume_psn & roce::kPsnMask;
    send_position = request.resume_position;
  } else if (to == IBV_QPS_SQD && (request.mask & IBV_QP_EN_SQD_ASYNC_NOTIFY) != 0) {
    actions |= control::kNotify(attributes.en_sqd_async_notify != 0);
  }
  attributes.qp_state = WriteQp(device, qp, attributes, path, actions, send_position);
  // The error CQE that began SQE must be in memory, or it would fail the requests that follow.
  if (from == IBV_QPS_SQE) device.nic.Run(regs::Opcode::kNop, 0);
  qp.attributes = attributes;
  qp.path = path;
}

uint32_t IndexFor(Context& context, const uapi::CreateQp& request) {
  DeviceState& device = context.device();
  if (request.management == 0) return device.qps.NextNumber();
  Require(context.privilege() == Privilege::kInternal, EPERM);
  Require(request.type == IBV_QPT_UD);
  Require(device.qps.Find(0) == nullptr, EBUSY);
  return 0;
}

void AddSendSide(Context& context, Qp& qp) {
  const uapi::CreateQp& request = qp.shape;
  qp.send_cq = Use(context.device().cqs.Owned(context, request.send_cq));
  CheckShape(request.send, uapi::kMaxSendWqeBytes);
  const uint64_t depth = request.send.depth;
  qp.send_ring = context.AllocateRing(kSendRingFactor * depth *
                                      std::max(request.send.wqe_bytes, kMinSendWqeBytes));
  if (ServiceOf(request.type) != regs::Service::kRc) return;
  CheckShape({request.send.depth, request.scatter_wqe_bytes}, uapi::kMaxReceiveWqeBytes);
  qp.scatter_ring = context.AllocateRing(depth * request.scatter_wqe_bytes);
}

void AddReceiveSide(Context& context, Qp& qp) {
  const uapi::CreateQp& request = qp.shape;
  qp.receive_cq = Use(context.device().cqs.Owned(context, request.receive_cq));
  if (request.srq != 0) {
    qp.srq = Use(context.device().srqs.Owned(context, QueueIndex(request.srq)));
    Require(qp.srq->rq_id() == request.srq && !qp.srq->xrcd);
  } else {
    CheckShape(request.receive, uapi::kMaxReceiveWqeBytes);
    qp.receive_ring =
        context.AllocateRing(uint64_t{request.receive.depth} * request.receive.wqe_bytes);
  }
}

}  // namespace

Qp& OwnedQp(Context& context, uint32_t qpn) {
  Qp* const qp = context.device().qps.Find(QueueIndex(qpn));
  const auto is_its = [&](const Opener& opener) { return opener.xrcd->owner == &context; };
  Require(qp != nullptr && qp->qpn() == qpn &&
          (qp->owner == &context || std::ranges::any_of(qp->openers, is_its)));
  return *qp;
}

ibv_qp_attr AttributesOf(DeviceState& device, Qp& qp) {
  ibv_qp_attr attributes = Refresh(device, qp);
  attributes.cur_qp_state = attributes.qp_state;
  return attributes;
}

void FailQp(DeviceState& device, Qp& qp, bool notify) {
  const ibv_qp_state state = qp.attributes.qp_state;
  if (state == IBV_QPS_RESET || state == IBV_QPS_ERR) return;
  qp.attributes.qp_state =
      WriteQp(device, qp, qp.attributes, qp.path, MoveTo(IBV_QPS_ERR) | control::kNotify(notify));
}

uapi::CreateQp::Reply Serve(Context& context, const uapi::CreateQp& request) {
  DeviceState& device = context.device();
  Require(request.type == IBV_QPT_RC || request.type == IBV_QPT_UC || request.type == IBV_QPT_UD ||
              XrcRoleOf(request.type) != regs::XrcRole::kNone,
          EOPNOTSUPP);
  Qp qp;
  qp.shape = request;
  qp.attributes = ResetAttributes();
  if (qp.xrc_target()) {
    qp.openers.push_back({Use(device.xrcds.Owned(context, request.xrcd)), {request.cookie, {}}});
  } else {
    qp.owner = &context;
    qp.events.cookie = request.cookie;
    qp.pd = Use(device.pds.Owned(context, request.pd));
    AddSendSide(context, qp);
    if (request.type != IBV_QPT_XRC_SEND) AddReceiveSide(context, qp);
  }

  const uint32_t index = qp.index = IndexFor(context, request);
  ForgetStaleEvents(device, device.stale_qps, index);
  const Qp& added = device.qps.Add(index, std::move(qp));
  device.Trace("create_qp", "qpn={} service={} pd={} send_cq={} recv_cq={} srq={}", added.qpn(),
               Name(ServiceOf(request.type)), request.pd, request.send_cq, request.receive_cq,
               request.srq);
  return {.qpn = added.qpn(),
          .queue_id = QueueId(added),
          .send = context.OfferRing(added.send_ring),
          .receive = context.OfferRing(added.receive_ring),
          .scatter = context.OfferRing(added.scatter_ring)};
}

uapi::ModifyQp::Reply Serve(Context& context, const uapi::ModifyQp& request) {
  DeviceState& device = context.device();
  Qp& qp = OwnedQp(context, request.qpn);
  const uint32_t from = Refresh(device, qp).qp_state;
  const uint32_t to =
      (request.mask & IBV_QP_STATE) != 0 ? RawValue(request.attributes.qp_state) : from;
  Require((request.mask & IBV_QP_CUR_STATE) == 0 ||
          RawValue(request.attributes.cur_qp_state) == from);
  Require(IsLegalModify(qp.shape.type, qp.index == 0, from, to, request.mask));
  for (const Cq* cq : {qp.send_cq.get(), qp.receive_cq.get()}) {
    Require(cq == nullptr || !cq->failed || to == IBV_QPS_RESET || to == IBV_QPS_ERR);
  }
  if (to == IBV_QPS_RESET) {
    Reset(device, qp);
  } else {
    Advance(context, qp, request, to);
  }
  const ibv_qp_attr& now = qp.attributes;
  device.Trace("modify_qp",
               "qpn={} state={} peer_ip={} peer_qpn={} mtu={} access={:#x} timeout={} "
               "retry_cnt={} rnr_retry={} sq_psn={} rq_psn={}",
               qp.qpn(), Name(static_cast<regs::QpState>(now.qp_state)), PeerOf(device, qp).Text(),
               now.dest_qp_num, 128 << now.path_mtu, now.qp_access_flags, now.timeout,
               now.retry_cnt, now.rnr_retry, now.sq_psn, now.rq_psn);
  return {.previous_state = from, .state = now.qp_state};
}

ibv_qp_attr Serve(Context& context, const uapi::QueryQp& request) {
  return AttributesOf(context.device(), OwnedQp(context, request.qpn));
}

uapi::NegotiateEce::Reply Serve(Context& context, const uapi::NegotiateEce& request) {
  Qp& qp = OwnedQp(context, request.qpn);
  const bool offers = OffersSelectiveRepeat(context.device(), qp);
  if (request.set != 0) {
    Require(qp.attributes.qp_state == IBV_QPS_RESET || qp.attributes.qp_state == IBV_QPS_INIT);
    qp.selective_repeat = offers && (request.options & uapi::kEceSelectiveRepeat) != 0;
  }
  return {qp.selective_repeat.value_or(offers) ? uapi::kEceSelectiveRepeat : 0};
}

uapi::EventsTaken Serve(Context& context, const uapi::DestroyQp& request) {
  DeviceState& device = context.device();
  Qp& qp = OwnedQp(context, request.qpn);
  const uint32_t index = qp.index;
  const auto is_member = [&](const MulticastSlot& slot) {
    return slot.group != 0 && slot.qp_index == index;
  };
  Require(std::ranges::none_of(device.multicast, is_member), EBUSY);
  const auto opener = std::ranges::find_if(qp.openers, [&](const Opener& one) {
    return one.xrcd->owner == &context && one.events.cookie == request.cookie;
  });
  Require(!qp.xrc_target() || opener != qp.openers.end());
  const bool last = qp.openers.size() <= 1;
  if (last) Reset(device, qp);
  const EventSource& events = qp.xrc_target() ? opener->events : qp.events;
  context.DiscardEvents(events);
  const uapi::EventsTaken taken = events.taken;
  if (!last) {
    qp.openers.erase(opener);
    return taken;
  }
  device.Trace("destroy_qp", "qpn={}", request.qpn);
  device.stale_qps.insert(index);
  device.qps.Remove(index);
  return taken;
}

}  // namespace belfry::driver
