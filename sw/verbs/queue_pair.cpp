#include "sw/verbs/queue_pair.h"

#include <bit>

namespace belfry::verbs {

void QueuePair::Install(const ibv_qp_init_attr& init, ibv_pd* pd,
                        const uapi::CreateQp::Reply& made) {
  init_ = init;
  qp_base.context = pd->context;
  qp_base.qp_context = init.qp_context;
  qp_base.pd = pd;
  qp_base.send_cq = init.send_cq;
  qp_base.recv_cq = init.recv_cq;
  qp_base.srq = init.srq;
  qp_base.handle = qp_base.qp_num = made.qpn;
  qp_base.state = IBV_QPS_RESET;
  qp_base.qp_type = init.qp_type;

  const SendQueue::Config config{
      .service = init.qp_type,
      .qpn = made.qpn,
      .depth = init.cap.max_send_wr,
      .max_sges = init.cap.max_send_sge,
      .max_inline = init.cap.max_inline_data,
      .signal_all = init.sq_sig_all != 0,
      .pd = pd,
  };
  Ring send_ring = owner_.Map(made.send, made.queue_id);
  Ring scatter_ring = owner_.Map(made.scatter, RqId(made.queue_id, abi::RqKind::kScatter));
  send_ = std::make_unique<SendQueue>(config, owner_.doorbells(), std::move(send_ring),
                                      std::move(scatter_ring));
  if (init.srq != nullptr) {
    receive_ = SharedReceiveQueue::Of(init.srq).queue.get();
  } else if (init.qp_type != IBV_QPT_XRC_SEND) {
    own_receive_ =
        std::make_unique<ReceiveQueue>(ReceiveQueue::Config{.depth = init.cap.max_recv_wr,
                                                            .max_sges = init.cap.max_recv_sge,
                                                            .shared = false,
                                                            .pd = pd},
                                       owner_.doorbells(), owner_.Map(made.receive, made.queue_id));
    receive_ = own_receive_.get();
  }
}

void QueuePair::InstallTarget(void* user_context, uint32_t qpn) {
  init_ = {.qp_context = user_context, .qp_type = IBV_QPT_XRC_RECV};
  qp_base.context = &owner_.context;
  qp_base.qp_context = user_context;
  qp_base.handle = qp_base.qp_num = qpn;
  qp_base.state = IBV_QPS_RESET;
  qp_base.qp_type = IBV_QPT_XRC_RECV;
}

void QueuePair::JoinCqs() {
  ForEachCq([this](CompletionQueue& cq) { cq.Attach(*this); });
}

// ---- Work ---------------------------------------------------------------------------------------

int QueuePair::PostSend(ibv_send_wr* list, ibv_send_wr** bad, SendQueue::Batch batch) {
  if (!send_ || owner_.driver().dead()) {
    *bad = list;
    return send_ ? EIO : EINVAL;
  }
  PostResult result = send_->Post(list, bad, batch);
  if (result.error == EINVAL && send_->awaits_start()) {
    // It may have failed in RTR, which no CQE tells, and then it must take requests to flush them.
    ibv_qp_attr attributes;
    ibv_qp_init_attr init;
    if (Query(attributes, init) == 0) result = send_->Post(list, bad, batch);
  }
  if (result.needs_flush) send_cq().Collect([&](CompletionSink& sink) { send_->Flush(sink); });
  return result.error;
}

int QueuePair::PostReceive(ibv_recv_wr* list, ibv_recv_wr** bad) {
  if (!own_receive_ || owner_.driver().dead()) {
    *bad = list;
    return own_receive_ ? EIO : EINVAL;
  }
  const PostResult result = receive_->Post(list, bad);
  if (result.needs_flush) {
    receive_cq().Collect([&](CompletionSink& sink) { receive_->Flush(qp_base.qp_num, sink); });
  }
  return result.error;
}

void QueuePair::Handle(const abi::Cqe& cqe, CompletionSink& sink) {
  if (cqe.is_sq() || QueueIdOf(cqe.queue_id()).kind() == abi::RqKind::kScatter) {
    send_->Handle(cqe, sink);
  } else if (receive_ != nullptr) {
    receive_->Handle(cqe, qp_base.qp_num, sink);
  }
}

void QueuePair::Fail(abi::VendorError vendor_error, const CompletionQueue& cq,
                     CompletionSink& sink) {
  if (&cq == &send_cq()) send_->Fail(vendor_error, sink);
  if (receive_ != nullptr && &cq == &receive_cq())
    receive_->Fail(vendor_error, qp_base.qp_num, sink);
}

uint32_t QueuePair::CertainCompletions(const CompletionQueue& cq) const {
  return &cq == &send_cq() ? send_->certain_completions() : 0;
}

// ---- State --------------------------------------------------------------------------------------

int QueuePair::Modify(const ibv_qp_attr& attributes, uint32_t mask) {
  const std::scoped_lock lock(control_mutex_);
  if (mask == IBV_QP_STATE && attributes.qp_state == IBV_QPS_RESET) ReleaseSharedWqe();
  const SendQueue::Cursor next = send_ ? send_->next() : SendQueue::Cursor{};
  const uapi::ModifyQp request{
      .qpn = qp_base.qp_num,
      .mask = mask,
      .attributes = attributes,
      .resume_position = next.position / kUnitBytes,
      .resume_psn = next.psn,
      .arm_by_psn = arm_by_psn_ ? 1U : 0U,
  };
  uapi::ModifyQp::Reply change;
  if (const int error = owner_.driver().Call(request, change)) return error;
  qp_base.state = static_cast<ibv_qp_state>(change.state);
  if (!send_) return 0;
  Follow(attributes, mask, change);
  if ((mask & IBV_QP_STATE) != 0 && attributes.qp_state == IBV_QPS_ERR) {
    send_cq().Collect([&](CompletionSink& /*sink*/) { send_->FreeFinished(next.position); });
  }
  return 0;
}

void QueuePair::Follow(const ibv_qp_attr& attributes, uint32_t mask,
                       const uapi::ModifyQp::Reply& change) {
  if ((mask & IBV_QP_PATH_MTU) != 0) mtu_ = 128U << attributes.path_mtu;
  switch (qp_base.state) {
    case IBV_QPS_RESET:
      EmptyQueues();
      break;
    case IBV_QPS_INIT:
      send_->Open();
      if (receive_ != nullptr) receive_->Open();
      break;
    case IBV_QPS_RTR:
      has_received_ = true;
      break;
    case IBV_QPS_RTS:
      if (change.previous_state == IBV_QPS_RTR) send_->Start(attributes.sq_psn, mtu_);
      if (change.previous_state == IBV_QPS_SQE) {
        send_cq().Collect([&](CompletionSink& sink) { send_->Resume(sink); });
      }
      break;
    case IBV_QPS_ERR:
      send_->AcceptForFlush();
      break;
    default:
      break;
  }
}

// A QP that stops in mid-message holds a WQE of its SRQ, and only its error CQE says which.
void QueuePair::ReleaseSharedWqe() {
  if (qp_base.srq == nullptr || !has_received_ || qp_base.qp_type == IBV_QPT_UD) return;
  uapi::ModifyQp request{.qpn = qp_base.qp_num, .mask = IBV_QP_STATE};
  request.attributes.qp_state = IBV_QPS_ERR;
  owner_.driver().Call(request);  // it ends once that CQE is in memory
}

// The queues are reset first, so that they ignore the CQEs that are still to be read.
void QueuePair::EmptyQueues() {
  if (send_) send_->Reset();
  if (receive_ != nullptr) receive_->Reset();
  ForEachCq([this](CompletionQueue& cq) { cq.Discard(*this); });
  has_received_ = false;
}

int QueuePair::Query(ibv_qp_attr& attributes, ibv_qp_init_attr& init) {
  const std::scoped_lock lock(control_mutex_);
  if (const int error = owner_.driver().Call(uapi::QueryQp{.qpn = qp_base.qp_num}, attributes)) {
    return error;
  }
  qp_base.state = attributes.qp_state;
  if (send_ && qp_base.state == IBV_QPS_ERR) send_->AcceptForFlush();
  attributes.cap = init_.cap;
  init = init_;
  return 0;
}

int QueuePair::Destroy() {
  if (!taken_) {
    const std::scoped_lock lifetime(owner_.qp_lifetime_mutex());
    const std::scoped_lock control(control_mutex_);
    ReleaseSharedWqe();
    const uapi::DestroyQp request{.qpn = qp_base.qp_num, .cookie = std::bit_cast<uint64_t>(this)};
    if (const int error = owner_.DestroyOnce(request, taken_)) return error;
    EmptyQueues();
    ForEachCq([this](CompletionQueue& cq) { cq.Detach(*this); });
  }
  const uapi::EventsTaken taken = taken_.value_or(uapi::EventsTaken{});
  owner_.AwaitAcknowledgements(qp_base, qp_base.events_completed, taken.async);
  return 0;
}

void QueuePair::UseArmByPsn() {
  const std::scoped_lock lock(control_mutex_);
  arm_by_psn_ = true;
}

void UseArmByPsn(ibv_qp* qp) { QueuePair::Of(qp).UseArmByPsn(); }

}  // namespace belfry::verbs
