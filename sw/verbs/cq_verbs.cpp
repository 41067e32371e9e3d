// The verbs of completion queues and completion channels.
#include <infiniband/verbs.h>

#include <bit>
#include <memory>

#include "sw/verbs/completion_queue.h"
#include "sw/verbs/context.h"
#include "sw/verbs/mutex.h"
#include "sw/verbs/provider.h"

namespace belfry::verbs {
namespace {

constexpr uint64_t kSupportedFields =
    uint64_t{IBV_WC_STANDARD_FLAGS} | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP;
constexpr uint32_t kSupportedFlags =
    IBV_CREATE_CQ_ATTR_SINGLE_THREADED | IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN;

// The channel of a program that links the provider. Under libibverbs, channels are that library's.
struct CompletionChannel : ibv_comp_channel {
  std::unique_ptr<uapi::Channel> events;
  Mutex mutex;  // guards refcnt
};

void CountUser(ibv_comp_channel* channel, int change) {
  if (channel == nullptr) return;
  const std::scoped_lock lock(static_cast<CompletionChannel*>(channel)->mutex);
  channel->refcnt += change;
}

int PollInto(CompletionQueue& cq, std::span<ibv_wc> into, uint64_t& timestamp) {
  try {
    return cq.Poll(into, timestamp);
  } catch (const std::bad_alloc&) {
    return -ENOMEM;
  }
}

int PollCq(ibv_cq* cq, int count, ibv_wc* into) {
  if (count < 0) return -EINVAL;
  uint64_t ignored = 0;
  return PollInto(CompletionQueue::Of(cq), {into, static_cast<size_t>(count)}, ignored);
}

int NextPoll(ibv_cq_ex* cq) {
  CompletionQueue& queue = CompletionQueue::Of(cq);
  const int count = PollInto(queue, {&queue.current, 1}, queue.current_timestamp);
  if (count <= 0) return count == 0 ? ENOENT : -count;
  cq->wr_id = queue.current.wr_id;
  cq->status = queue.current.status;
  return 0;
}

int StartPoll(ibv_cq_ex* cq, ibv_poll_cq_attr* attributes) {
  if (attributes != nullptr && attributes->comp_mask != 0) return EINVAL;
  std::unique_lock lock(CompletionQueue::Of(cq).batch_mutex);
  const int error = NextPoll(cq);
  if (error == 0) lock.release();
  return error;
}

const ibv_wc& Current(ibv_cq_ex* cq) { return CompletionQueue::Of(cq).current; }

void InstallPolling(ibv_cq_ex& to) {
  to.start_poll = StartPoll;
  to.next_poll = NextPoll;
  to.end_poll = [](ibv_cq_ex* cq) { CompletionQueue::Of(cq).batch_mutex.unlock(); };
  to.read_opcode = [](ibv_cq_ex* cq) { return Current(cq).opcode; };
  to.read_vendor_err = [](ibv_cq_ex* cq) { return Current(cq).vendor_err; };
  to.read_byte_len = [](ibv_cq_ex* cq) { return Current(cq).byte_len; };
  to.read_imm_data = [](ibv_cq_ex* cq) { return Current(cq).imm_data; };
  to.read_qp_num = [](ibv_cq_ex* cq) { return Current(cq).qp_num; };
  to.read_src_qp = [](ibv_cq_ex* cq) { return Current(cq).src_qp; };
  to.read_wc_flags = [](ibv_cq_ex* cq) { return Current(cq).wc_flags; };
  to.read_sl = [](ibv_cq_ex* cq) { return Current(cq).sl; };
  to.read_completion_ts = [](ibv_cq_ex* cq) { return CompletionQueue::Of(cq).current_timestamp; };
  // RoCE has none of these, and the rest cannot be asked for.
  to.read_slid = [](ibv_cq_ex*) { return uint32_t{0}; };
  to.read_dlid_path_bits = [](ibv_cq_ex*) { return uint8_t{0}; };
  to.read_cvlan = [](ibv_cq_ex*) { return uint16_t{0}; };
  to.read_flow_tag = [](ibv_cq_ex*) { return uint32_t{0}; };
  to.read_tm_info = [](ibv_cq_ex*, ibv_wc_tm_info* info) { *info = {}; };
  to.read_completion_wallclock_ns = [](ibv_cq_ex*) { return uint64_t{0}; };
}

CompletionQueue* MakeCq(Context& context, const ibv_cq_init_attr_ex& init, uint32_t flags,
                        uint32_t channel) {
  auto cq = std::make_unique<CompletionQueue>(context);
  const uapi::CreateCq request{
      .cookie = std::bit_cast<uint64_t>(cq.get()),
      .entries = init.cqe,
      .channel = channel,
      .vector = init.comp_vector,
      .timestamps = (init.wc_flags & IBV_WC_EX_WITH_COMPLETION_TIMESTAMP) != 0 ? 1U : 0U,
      .ignore_overrun = (flags & IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN) != 0 ? 1U : 0U,
  };
  uapi::CreateCq::Reply reply;
  if (const int error = context.driver().Call(request, reply)) return NoObject(error);
  cq->context = &context.context;
  cq->channel = init.channel;
  cq->cq_context = init.cq_context;
  cq->handle = reply.cq;
  InstallPolling(*cq);
  return context.Adopt(uapi::DestroyCq{.cq = reply.cq}, [&] {
    cq->Install(reply.entries);
    return std::move(cq);
  });
}

ibv_cq_ex* CreateCountedCq(ibv_context* context, ibv_cq_init_attr_ex* init) {
  const auto* channel = static_cast<const CompletionChannel*>(init->channel);
  ibv_cq_ex* cq = CreateCq(context, *init, channel != nullptr ? channel->events->handle() : 0);
  if (cq != nullptr) CountUser(init->channel, 1);
  return cq;
}

int ModifyCq(ibv_cq* cq, ibv_modify_cq_attr* attributes) {
  if (attributes->attr_mask != IBV_CQ_ATTR_MODERATE) return Report(EINVAL);
  const CompletionQueue& queue = CompletionQueue::Of(cq);
  const uapi::ModifyCq request{.cq = queue.handle,
                               .count = attributes->moderate.cq_count,
                               .period_us = attributes->moderate.cq_period};
  return Report(Context::Of(queue.context).driver().Call(request));
}

}  // namespace

ibv_cq_ex* CreateCq(ibv_context* context, const ibv_cq_init_attr_ex& init, uint32_t channel) {
  const uint32_t flags = (init.comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS) != 0 ? init.flags : 0;
  if ((init.comp_mask & ~uint32_t{IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD}) != 0 ||
      (init.wc_flags & ~kSupportedFields) != 0 || (flags & ~kSupportedFlags) != 0) {
    return NoObject(EOPNOTSUPP);
  }
  if (init.channel != nullptr && init.channel->context != context) return NoObject(EINVAL);
  const bool has_parent = (init.comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) != 0;
  if (has_parent &&
      (!IsParentDomain(init.parent_domain) || init.parent_domain->context != context)) {
    return NoObject(EINVAL);
  }
  Context& owner = Context::Of(context);
  CompletionQueue* const cq = CatchingNoMemory([&] { return MakeCq(owner, init, flags, channel); });
  if (cq != nullptr && has_parent) owner.SetUses(cq, {init.parent_domain});
  return cq;
}

int DestroyCq(ibv_cq* cq) {
  CompletionQueue& queue = CompletionQueue::Of(cq);
  Context& owner = Context::Of(queue.context);
  if (queue.in_use()) return Report(EBUSY);
  if (const int error = owner.DestroyOnce(uapi::DestroyCq{.cq = queue.handle}, queue.taken)) {
    return Report(error);
  }
  const uapi::EventsTaken taken = queue.taken.value_or(uapi::EventsTaken{});
  owner.AwaitAcknowledgements(*cq, cq->comp_events_completed, taken.completion);
  owner.AwaitAcknowledgements(*cq, cq->async_events_completed, taken.async);
  owner.Free(&queue);
  return 0;
}

void NoteCqEvent(ibv_cq* cq) { CompletionQueue::Of(cq).NoteEventTaken(); }

void InstallCqOperations(verbs_context& operations) {
  operations.context.ops.poll_cq = PollCq;
  operations.context.ops.req_notify_cq = [](ibv_cq* cq, int solicited_only) {
    return Report(CompletionQueue::Of(cq).Notify(solicited_only != 0));
  };
  operations.create_cq_ex = CreateCountedCq;
  operations.modify_cq = ModifyCq;
}

RawRing CompletionRing(ibv_cq* cq) { return CompletionQueue::Of(cq).ring(); }

// With C linkage these are the functions that <infiniband/verbs.h> declares.
extern "C" {

ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  return CatchingNoMemory([&]() -> ibv_comp_channel* {
    Context& owner = Context::Of(context);
    auto channel = std::make_unique<CompletionChannel>();
    channel->events = owner.driver().OpenChannel(uapi::ChannelKind::kCompletion);
    if (!channel->events) return nullptr;
    channel->context = context;
    channel->fd = channel->events->descriptor();
    return owner.Keep(std::move(channel));
  });
}

int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
  auto* ours = static_cast<CompletionChannel*>(channel);
  if (const std::scoped_lock lock(ours->mutex); ours->refcnt != 0) return Report(EBUSY);
  Context::Of(channel->context).Free(ours);
  return 0;
}

ibv_cq* ibv_create_cq(ibv_context* context, int cqe, void* cq_context, ibv_comp_channel* channel,
                      int comp_vector) {
  ibv_cq_init_attr_ex init{};
  init.cqe = static_cast<uint32_t>(cqe);
  init.cq_context = cq_context;
  init.channel = channel;
  init.comp_vector = static_cast<uint32_t>(comp_vector);
  return ibv_cq_ex_to_cq(CreateCountedCq(context, &init));
}

int ibv_resize_cq(ibv_cq* cq, int cqe) {
  if (cqe < 1) return Report(EINVAL);
  return CatchingNoMemory(
      [&] { return Report(CompletionQueue::Of(cq).Resize(static_cast<uint32_t>(cqe))); });
}

int ibv_destroy_cq(ibv_cq* cq) {
  ibv_comp_channel* const channel = cq->channel;
  const int error = DestroyCq(cq);
  if (error == 0) CountUser(channel, -1);
  return error;
}

int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** cq, void** cq_context) {
  uapi::Event event;
  uapi::Channel& events = *static_cast<CompletionChannel*>(channel)->events;
  if (Report(Context::Of(channel->context).NextEvent(events, event)) != 0) return -1;
  *cq = std::bit_cast<ibv_cq*>(event.cookie);
  *cq_context = (*cq)->cq_context;
  NoteCqEvent(*cq);
  return 0;
}

void ibv_ack_cq_events(ibv_cq* cq, unsigned int nevents) {
  Acknowledge(*cq, cq->comp_events_completed, nevents);
}

}  // extern "C"
}  // namespace belfry::verbs
