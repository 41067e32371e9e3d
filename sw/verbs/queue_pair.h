// A queue pair: its two queues, and how they follow the QP's state.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <memory>
#include <optional>

#include "sw/verbs/completion_queue.h"
#include "sw/verbs/context.h"
#include "sw/verbs/mutex.h"
#include "sw/verbs/receive_queue.h"
#include "sw/verbs/request_builder.h"
#include "sw/verbs/send_queue.h"

namespace belfry::verbs {

struct SharedReceiveQueue : ibv_srq {
  static SharedReceiveQueue& Of(ibv_srq* srq) { return static_cast<SharedReceiveQueue&>(*srq); }

  std::unique_ptr<ReceiveQueue> queue;
  CompletionQueue* xrc_cq = nullptr;
  std::optional<uapi::EventsTaken> taken;  // once the driver has destroyed it
};

// An XRC initiator has no receive queue, and a target has no queue at all. Thread-safe.
class QueuePair : public QpHeader {
 public:
  explicit QueuePair(Context& owner) : QpHeader{}, owner_(owner) {}

  static QueuePair& Of(ibv_qp_ex* qp) { return static_cast<QueuePair&>(*qp); }
  static QueuePair& Of(ibv_qp* qp) { return Of(reinterpret_cast<ibv_qp_ex*>(qp)); }

  // Gives it its queues, before any other use. `init` holds the limits that were granted.
  void Install(const ibv_qp_init_attr& init, ibv_pd* pd, const uapi::CreateQp::Reply& made);
  void InstallTarget(void* user_context, uint32_t qpn);
  void JoinCqs();

  int PostSend(ibv_send_wr* list, ibv_send_wr** bad, SendQueue::Batch batch);
  int PostReceive(ibv_recv_wr* list, ibv_recv_wr** bad);
  int Modify(const ibv_qp_attr& attributes, uint32_t mask);
  int Query(ibv_qp_attr& attributes, ibv_qp_init_attr& init);
  // Afterwards only the memory is left to free.
  int Destroy();
  void UseArmByPsn();

  // For a CQ, which holds its lock.
  void Handle(const abi::Cqe& cqe, CompletionSink& sink);
  void Fail(abi::VendorError vendor_error, const CompletionQueue& cq, CompletionSink& sink);
  [[nodiscard]] uint32_t CertainCompletions(const CompletionQueue& cq) const;

  [[nodiscard]] const SendQueue& send_queue() const { return *send_; }
  [[nodiscard]] const ReceiveQueue& receive_queue() const { return *receive_; }

  std::unique_ptr<RequestBuilder> builder;  // of an extended QP

 private:
  [[nodiscard]] CompletionQueue& send_cq() const { return CompletionQueue::Of(qp_base.send_cq); }
  [[nodiscard]] CompletionQueue& receive_cq() const { return CompletionQueue::Of(qp_base.recv_cq); }

  template <typename Visit>
  void ForEachCq(Visit visit) const {
    if (send_) visit(send_cq());
    if (receive_ != nullptr) visit(receive_cq());
  }

  // These need the control lock.
  void Follow(const ibv_qp_attr& attributes, uint32_t mask, const uapi::ModifyQp::Reply& change);
  void ReleaseSharedWqe();
  void EmptyQueues();

  Context& owner_;
  ibv_qp_init_attr init_{};
  std::unique_ptr<SendQueue> send_;
  std::unique_ptr<ReceiveQueue> own_receive_;
  ReceiveQueue* receive_ = nullptr;

  Mutex control_mutex_;  // comes before the CQs' locks
  uint32_t mtu_ = 4096;
  std::optional<uapi::EventsTaken> taken_;  // once the driver has destroyed it
  bool arm_by_psn_ = false;
  bool has_received_ = false;  // it has been in RTR since its last reset
};

}  // namespace belfry::verbs
