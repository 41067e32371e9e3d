// The verbs of shared receive queues.
#include <infiniband/verbs.h>

#include <algorithm>
#include <bit>
#include <memory>

#include "sw/verbs/domains.h"
#include "sw/verbs/queue_pair.h"

namespace belfry::verbs {
namespace {

// With a domain and a CQ, it is for XRC.
ibv_srq* CreateSrq(ibv_pd* pd, void* user_context, ibv_srq_attr& limits, ibv_xrcd* xrcd = nullptr,
                   CompletionQueue* cq = nullptr) {
  if (limits.max_wr == 0 || limits.max_wr > uapi::kMaxQueueDepth ||
      limits.max_sge > uapi::kMaxSge) {
    return NoObject(EINVAL);
  }
  const ReceiveQueue::Config config{
      .depth = limits.max_wr, .max_sges = std::max(limits.max_sge, 1U), .shared = true, .pd = pd};
  Context& context = Context::Of(pd->context);
  auto srq = std::make_unique<SharedReceiveQueue>();
  const uapi::CreateSrq request{
      .cookie = std::bit_cast<uint64_t>(srq.get()),
      .pd = pd->handle,
      .shape = {config.depth, SharedReceiveWqeBytes(config.max_sges)},
      .xrcd = xrcd != nullptr ? XrcDomain::Of(xrcd).handle : 0,
      .cq = cq != nullptr ? cq->handle : 0,
  };
  uapi::CreateSrq::Reply made;
  if (const int error = context.driver().Call(request, made)) return NoObject(error);
  limits.max_sge = config.max_sges;
  srq->context = pd->context;
  srq->srq_context = user_context;
  srq->pd = pd;
  srq->handle = made.srq;
  srq->xrc_cq = cq;
  SharedReceiveQueue* const kept = context.Adopt(uapi::DestroySrq{.srq = made.srq}, [&] {
    srq->queue = std::make_unique<ReceiveQueue>(config, context.doorbells(),
                                                context.Map(made.ring, made.srq));
    return std::move(srq);
  });
  if (kept != nullptr && cq != nullptr) cq->Attach(*kept->queue);
  return kept;
}

ibv_srq* CreateExtendedSrq(ibv_context* context, ibv_srq_init_attr_ex* init) {
  constexpr uint32_t kKnown =
      IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
  const auto has = [&](uint32_t field) { return (init->comp_mask & field) != 0; };
  const ibv_srq_type type = has(IBV_SRQ_INIT_ATTR_TYPE) ? init->srq_type : IBV_SRQT_BASIC;
  if (has(~kKnown) || (type != IBV_SRQT_BASIC && type != IBV_SRQT_XRC)) return NoObject(EOPNOTSUPP);
  if (!has(IBV_SRQ_INIT_ATTR_PD) || init->pd == nullptr || init->pd->context != context)
    return NoObject(EINVAL);
  if (type == IBV_SRQT_BASIC) {
    return CatchingNoMemory([&] { return CreateSrq(init->pd, init->srq_context, init->attr); });
  }
  if (init->comp_mask != kKnown || init->xrcd == nullptr || init->xrcd->context != context ||
      init->cq == nullptr || init->cq->context != context) {
    return NoObject(EINVAL);
  }
  return CatchingNoMemory([&] {
    return CreateSrq(init->pd, init->srq_context, init->attr, init->xrcd,
                     &CompletionQueue::Of(init->cq));
  });
}

int GetSrqNumber(ibv_srq* srq, uint32_t* number) {
  if (SharedReceiveQueue::Of(srq).xrc_cq == nullptr) return Report(EOPNOTSUPP);
  *number = srq->handle;
  return 0;
}

int PostSharedReceive(ibv_srq* srq, ibv_recv_wr* list, ibv_recv_wr** bad) {
  if (Context::Of(srq->context).driver().dead()) {
    *bad = list;
    return Report(EIO);
  }
  return CatchingNoMemory(
      [&] { return Report(SharedReceiveQueue::Of(srq).queue->Post(list, bad).error); });
}

}  // namespace

void InstallSrqOperations(verbs_context& operations) {
  operations.context.ops.post_srq_recv = PostSharedReceive;
  operations.create_srq_ex = CreateExtendedSrq;
  operations.get_srq_num = GetSrqNumber;
}

extern "C" {

ibv_srq* ibv_create_srq(ibv_pd* pd, ibv_srq_init_attr* srq_init_attr) {
  return CatchingNoMemory(
      [&] { return CreateSrq(pd, srq_init_attr->srq_context, srq_init_attr->attr); });
}

int ibv_modify_srq(ibv_srq* srq, ibv_srq_attr* srq_attr, int srq_attr_mask) {
  if ((srq_attr_mask & IBV_SRQ_MAX_WR) != 0) return Report(EOPNOTSUPP);
  if (srq_attr_mask == 0) return 0;
  if (srq_attr_mask != IBV_SRQ_LIMIT ||
      srq_attr->srq_limit > SharedReceiveQueue::Of(srq).queue->config().depth) {
    return Report(EINVAL);
  }
  const uapi::ModifySrq request{.srq = srq->handle, .limit = srq_attr->srq_limit};
  return Report(Context::Of(srq->context).driver().Call(request));
}

int ibv_query_srq(ibv_srq* srq, ibv_srq_attr* srq_attr) {
  uapi::QuerySrq::Reply reply;
  const uapi::QuerySrq request{.srq = srq->handle};
  if (const int error = Context::Of(srq->context).driver().Call(request, reply)) {
    return Report(error);
  }
  const ReceiveQueue::Config& config = SharedReceiveQueue::Of(srq).queue->config();
  *srq_attr = {.max_wr = config.depth, .max_sge = config.max_sges, .srq_limit = reply.limit};
  return 0;
}

int ibv_destroy_srq(ibv_srq* srq) {
  SharedReceiveQueue& shared = SharedReceiveQueue::Of(srq);
  Context& context = Context::Of(srq->context);
  if (const int error = context.DestroyOnce(uapi::DestroySrq{.srq = srq->handle}, shared.taken)) {
    return Report(error);
  }
  const int error = CatchingNoMemory([&] {
    if (shared.xrc_cq != nullptr) shared.xrc_cq->Detach(*shared.queue);
    shared.xrc_cq = nullptr;
    return 0;
  });
  if (error != 0) return error;
  const uapi::EventsTaken taken = shared.taken.value_or(uapi::EventsTaken{});
  context.AwaitAcknowledgements(*srq, srq->events_completed, taken.async);
  context.Free(&shared);
  return 0;
}

}  // extern "C"
}  // namespace belfry::verbs
