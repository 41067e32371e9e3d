// The verbs of queue pairs.
#include <infiniband/verbs.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <optional>

#include "sw/verbs/address.h"
#include "sw/verbs/domains.h"
#include "sw/verbs/provider.h"
#include "sw/verbs/queue_pair.h"

namespace belfry::verbs {
namespace {

// Programs fill a small CQ, whose size is rounded up too, from one QP.
constexpr uint32_t kMinSendDepth = 64;

int CheckInit(const ibv_pd& pd, const ibv_qp_init_attr& init) {
  const bool receives =
      init.qp_type == IBV_QPT_RC || init.qp_type == IBV_QPT_UC || init.qp_type == IBV_QPT_UD;
  if (!receives && init.qp_type != IBV_QPT_XRC_SEND)
    return init.qp_type == IBV_QPT_XRC_RECV ? EINVAL : EOPNOTSUPP;
  for (ibv_cq* cq : {init.send_cq, receives ? init.recv_cq : init.send_cq}) {
    if (cq == nullptr || CompletionQueue::Of(cq).context != pd.context) return EINVAL;
  }
  const ibv_qp_cap& cap = init.cap;
  if (cap.max_send_wr > uapi::kMaxQueueDepth || cap.max_send_sge > uapi::kMaxSge ||
      cap.max_inline_data > uapi::kMaxInline) {
    return EINVAL;
  }
  if (!receives) return 0;
  if (init.srq != nullptr) return init.srq->context == pd.context ? 0 : EINVAL;
  return cap.max_recv_wr > uapi::kMaxQueueDepth || cap.max_recv_sge > uapi::kMaxSge ? EINVAL : 0;
}

ibv_qp_cap Grant(const ibv_qp_init_attr& init) {
  const ibv_qp_cap& asked = init.cap;
  const bool own_receives = init.srq == nullptr && init.qp_type != IBV_QPT_XRC_SEND;
  return {
      .max_send_wr = std::max(asked.max_send_wr, kMinSendDepth),
      .max_recv_wr = own_receives ? std::max(asked.max_recv_wr, 1U) : 0,
      .max_send_sge = std::max(asked.max_send_sge, 1U),
      .max_recv_sge = own_receives ? std::max(asked.max_recv_sge, 1U) : 0,
      .max_inline_data = InlineCapacity(SendWqeBytes(asked.max_send_sge, asked.max_inline_data)),
  };
}

uapi::CreateQp DescribeQp(const ibv_pd& pd, const ibv_qp_init_attr& init, const QueuePair* qp) {
  const ibv_qp_cap& cap = init.cap;
  return {
      .cookie = std::bit_cast<uint64_t>(qp),
      .pd = pd.handle,
      .type = init.qp_type,
      .send_cq = CompletionQueue::Of(init.send_cq).handle,
      .receive_cq = init.recv_cq != nullptr ? CompletionQueue::Of(init.recv_cq).handle : 0,
      .srq = init.srq != nullptr ? init.srq->handle : 0,
      .send = {cap.max_send_wr, SendWqeBytes(cap.max_send_sge, cap.max_inline_data)},
      .receive = {cap.max_recv_wr, ReceiveWqeBytes(cap.max_recv_sge)},
      .scatter_wqe_bytes = ReceiveWqeBytes(cap.max_send_sge),
  };
}

// On success `cap` receives the limits that were granted.
ibv_qp* CreateQp(ibv_pd* pd, ibv_qp_init_attr init, ibv_qp_cap& cap, bool extended,
                 bool management = false) {
  if (const int error = CheckInit(*pd, init)) return NoObject(error);
  if (init.qp_type == IBV_QPT_XRC_SEND) {
    init.recv_cq = nullptr;
    init.srq = nullptr;
  }
  init.cap = Grant(init);
  Context& context = Context::Of(pd->context);
  auto qp = std::make_unique<QueuePair>(context);
  if (extended) qp->builder = std::make_unique<RequestBuilder>(*qp, init.cap);

  const std::scoped_lock lock(context.qp_lifetime_mutex());
  uapi::CreateQp::Reply made;
  uapi::CreateQp request = DescribeQp(*pd, init, qp.get());
  request.management = management ? 1 : 0;
  if (const int error = context.driver().Call(request, made)) return NoObject(error);
  QueuePair* kept = context.Adopt(uapi::DestroyQp{.qpn = made.qpn}, [&] {
    qp->Install(init, pd, made);
    return std::move(qp);
  });
  if (kept == nullptr) return nullptr;
  if (IsParentDomain(pd)) context.SetUses(kept, {pd});
  kept->JoinCqs();
  cap = init.cap;
  return &kept->qp_base;
}

// Makes an XRC target, or opens the one with that number.
ibv_qp* OpenTarget(ibv_context* device, ibv_xrcd* xrcd, void* user_context,
                   std::optional<uint32_t> qpn) {
  if (xrcd == nullptr || xrcd->context != device) return NoObject(EINVAL);
  Context& context = Context::Of(device);
  auto qp = std::make_unique<QueuePair>(context);
  const auto cookie = std::bit_cast<uint64_t>(qp.get());
  const uint32_t domain = XrcDomain::Of(xrcd).handle;
  uapi::CreateQp::Reply made{.qpn = qpn.value_or(0)};
  const int error =
      qpn ? context.driver().Call(uapi::OpenQp{cookie, *qpn, domain})
          : context.driver().Call(
                uapi::CreateQp{.cookie = cookie, .type = IBV_QPT_XRC_RECV, .xrcd = domain}, made);
  if (error != 0) return NoObject(error);
  qp->InstallTarget(user_context, made.qpn);
  if (qpn) qp->qp_base.state = IBV_QPS_UNKNOWN;
  QueuePair* kept = context.Adopt(uapi::DestroyQp{.qpn = made.qpn, .cookie = cookie},
                                  [&] { return std::move(qp); });
  return kept != nullptr ? &kept->qp_base : nullptr;
}

ibv_qp* OpenQp(ibv_context* context, ibv_qp_open_attr* open) {
  constexpr uint32_t kNeeded = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE;
  if (open->comp_mask >= IBV_QP_OPEN_ATTR_RESERVED) return NoObject(EOPNOTSUPP);
  if ((open->comp_mask & kNeeded) != kNeeded || open->qp_type != IBV_QPT_XRC_RECV)
    return NoObject(EINVAL);
  void* const user_context =
      (open->comp_mask & IBV_QP_OPEN_ATTR_CONTEXT) != 0 ? open->qp_context : nullptr;
  return CatchingNoMemory(
      [&] { return OpenTarget(context, open->xrcd, user_context, open->qp_num); });
}

int PostSend(ibv_qp* qp, ibv_send_wr* list, ibv_send_wr** bad) {
  return CatchingNoMemory([&] {
    return Report(QueuePair::Of(qp).PostSend(list, bad, SendQueue::Batch::kUpToFirstBad));
  });
}

int PostReceive(ibv_qp* qp, ibv_recv_wr* list, ibv_recv_wr** bad) {
  return CatchingNoMemory([&] { return Report(QueuePair::Of(qp).PostReceive(list, bad)); });
}

int BindWindow(ibv_qp* qp, ibv_mw* window, ibv_mw_bind* bind) {
  ibv_send_wr request{};
  request.wr_id = bind->wr_id;
  request.opcode = IBV_WR_BIND_MW;
  request.send_flags = bind->send_flags;
  request.bind_mw = {window, ibv_inc_rkey(window->rkey), bind->bind_info};
  ibv_send_wr* bad = nullptr;
  const int error = PostSend(qp, &request, &bad);
  if (error == 0) window->rkey = request.bind_mw.rkey;
  return error;
}

}  // namespace

ibv_qp* CreateExtendedQp(ibv_context* context, ibv_qp_init_attr_ex* init) {
  constexpr uint32_t kKnown = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_XRCD |
                              IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  const auto has = [&](uint32_t field) { return (init->comp_mask & field) != 0; };
  const bool extended = has(IBV_QP_INIT_ATTR_SEND_OPS_FLAGS);
  if (has(~kKnown) || (has(IBV_QP_INIT_ATTR_CREATE_FLAGS) && init->create_flags != 0) ||
      (extended && !RequestBuilder::Supports(init->send_ops_flags, init->qp_type))) {
    return NoObject(EOPNOTSUPP);
  }
  if (init->qp_type == IBV_QPT_XRC_RECV) {
    ibv_xrcd* const xrcd = has(IBV_QP_INIT_ATTR_XRCD) ? init->xrcd : nullptr;
    ibv_qp* const qp =
        CatchingNoMemory([&] { return OpenTarget(context, xrcd, init->qp_context, std::nullopt); });
    if (qp == nullptr) return nullptr;
    init->cap = {};
    if (has(IBV_QP_INIT_ATTR_PD)) qp->pd = init->pd;  // librdmacm takes its id's PD from here
    return qp;
  }
  if (!has(IBV_QP_INIT_ATTR_PD) || init->pd == nullptr || init->pd->context != context) {
    return NoObject(EINVAL);
  }
  const ibv_qp_init_attr basic{init->qp_context, init->send_cq, init->recv_cq,   init->srq,
                               init->cap,        init->qp_type, init->sq_sig_all};
  return CatchingNoMemory([&] { return CreateQp(init->pd, basic, init->cap, extended); });
}

void InstallQpOperations(verbs_context& operations) {
  operations.context.ops.post_send = PostSend;
  operations.context.ops.post_recv = PostReceive;
  operations.context.ops.bind_mw = BindWindow;
  operations.create_qp_ex = CreateExtendedQp;
  operations.open_qp = OpenQp;
}

ibv_qp* CreateManagementQp(ibv_pd* pd, ibv_qp_init_attr init) {
  return CatchingNoMemory([&] { return CreateQp(pd, init, init.cap, false, true); });
}

RawRing SendRing(ibv_qp* qp) { return QueuePair::Of(qp).send_queue().ring(); }
RawRing ScatterRing(ibv_qp* qp) { return QueuePair::Of(qp).send_queue().scatter_ring(); }
RawRing ReceiveRing(ibv_qp* qp) { return QueuePair::Of(qp).receive_queue().ring(); }

extern "C" {

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  return CatchingNoMemory([&] { return CreateQp(pd, *qp_init_attr, qp_init_attr->cap, false); });
}

ibv_qp_ex* ibv_qp_to_qp_ex(ibv_qp* qp) {
  QueuePair& pair = QueuePair::Of(qp);
  return pair.builder ? &pair : nullptr;
}

int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
  if ((attr_mask & IBV_QP_AV) != 0 && !RequireGrh(attr->ah_attr)) return Report(EINVAL);
  return CatchingNoMemory(
      [&] { return Report(QueuePair::Of(qp).Modify(*attr, static_cast<uint32_t>(attr_mask))); });
}

int ibv_query_qp(ibv_qp* qp, ibv_qp_attr* attr, int /*attr_mask*/, ibv_qp_init_attr* init_attr) {
  return Report(QueuePair::Of(qp).Query(*attr, *init_attr));
}

int ibv_query_ece(ibv_qp* qp, ibv_ece* ece) {
  uapi::NegotiateEce::Reply reply;
  const int error =
      Context::Of(qp->context).driver().Call(uapi::NegotiateEce{.qpn = qp->qp_num}, reply);
  if (error == 0) *ece = {.vendor_id = uapi::kVendorId, .options = reply.options};
  return Report(error);
}

// librdmacm goes on after EOPNOTSUPP, so another vendor's peer still gets a plain connection.
int ibv_set_ece(ibv_qp* qp, ibv_ece* ece) {
  if (ece->comp_mask != 0) return Report(EINVAL);
  if (ece->vendor_id != uapi::kVendorId) return Report(EOPNOTSUPP);
  const uapi::NegotiateEce request{.qpn = qp->qp_num, .set = 1, .options = ece->options};
  uapi::NegotiateEce::Reply reply;
  const int error = Context::Of(qp->context).driver().Call(request, reply);
  if (error == 0) ece->options = reply.options;
  return Report(error);
}

// The NIC promises only that a message's last byte lands last.
int ibv_query_qp_data_in_order(ibv_qp* /*qp*/, ibv_wr_opcode /*op*/, uint32_t /*flags*/) {
  return 0;
}

int ibv_destroy_qp(ibv_qp* qp) {
  return CatchingNoMemory([&] {
    QueuePair& pair = QueuePair::Of(qp);
    if (const int error = pair.Destroy()) return Report(error);
    Context::Of(qp->context).Free(&pair);
    return 0;
  });
}

int ibv_attach_mcast(ibv_qp* qp, const ibv_gid* gid, uint16_t /*lid*/) {
  const uapi::AttachMulticast request{.qpn = qp->qp_num, .group = *gid};
  return Report(Context::Of(qp->context).driver().Call(request));
}

int ibv_detach_mcast(ibv_qp* qp, const ibv_gid* gid, uint16_t /*lid*/) {
  const uapi::DetachMulticast request{.qpn = qp->qp_num, .group = *gid};
  uapi::Empty ignored;
  return Report(Context::Of(qp->context).Destroy(request, ignored));
}

}  // extern "C"
}  // namespace belfry::verbs
