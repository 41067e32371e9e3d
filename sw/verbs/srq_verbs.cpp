// The verbs of shared receive queues.
#include <infiniband/verbs.h>

#include <algorithm>
#include <bit>
#include <memory>

#include "sw/verbs/queue_pair.h"

namespace belfry::verbs {
namespace {

ibv_srq* CreateSrq(ibv_pd* pd, ibv_srq_init_attr& init) {
  ibv_srq_attr& limits = init.attr;
  if (limits.max_wr == 0 || limits.max_wr > uapi::kMaxQueueDepth ||
      limits.max_sge > uapi::kMaxSge) {
    return NoObject(EINVAL);
  }
  const ReceiveQueue::Config config{
      .depth = limits.max_wr, .max_sges = std::max(limits.max_sge, 1U), .shared = true};
  Context& context = Context::Of(pd->context);
  auto srq = std::make_unique<SharedReceiveQueue>();
  const uapi::CreateSrq request{
      .cookie = std::bit_cast<uint64_t>(srq.get()),
      .pd = pd->handle,
      .shape = {config.depth, SharedReceiveWqeBytes(config.max_sges)},
  };
  uapi::CreateSrq::Reply made;
  if (const int error = context.driver().Call(request, made)) return NoObject(error);
  limits.max_sge = config.max_sges;
  srq->context = pd->context;
  srq->srq_context = init.srq_context;
  srq->pd = pd;
  srq->handle = made.srq;
  return context.Adopt(uapi::DestroySrq{.srq = made.srq}, [&] {
    srq->queue = std::make_unique<ReceiveQueue>(config, context.doorbells(),
                                                context.Map(made.ring, made.srq));
    return std::move(srq);
  });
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
}

extern "C" {

ibv_srq* ibv_create_srq(ibv_pd* pd, ibv_srq_init_attr* srq_init_attr) {
  return CatchingNoMemory([&] { return CreateSrq(pd, *srq_init_attr); });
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
  const uapi::EventsTaken taken = shared.taken.value_or(uapi::EventsTaken{});
  context.AwaitAcknowledgements(*srq, srq->events_completed, taken.async);
  context.Free(&shared);
  return 0;
}

}  // extern "C"
}  // namespace belfry::verbs
