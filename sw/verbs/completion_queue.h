// A completion queue: the CQE ring, and the completions decoded from it but not yet polled.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <span>

#include "sw/verbs/completion.h"
#include "sw/verbs/context.h"
#include "sw/verbs/gdma.h"
#include "sw/verbs/mutex.h"

namespace belfry::verbs {

class QueuePair;
class ReceiveQueue;

// Thread-safe. No thread holds the locks of two CQs.
class CompletionQueue : public ibv_cq_ex {
 public:
  explicit CompletionQueue(Context& owner) : ibv_cq_ex{}, owner_(owner) {}

  static CompletionQueue& Of(ibv_cq_ex* cq) { return static_cast<CompletionQueue&>(*cq); }
  static CompletionQueue& Of(ibv_cq* cq) { return Of(reinterpret_cast<ibv_cq_ex*>(cq)); }

  // Gives it its first ring, before any other use.
  void Install(const uapi::CqRing& ring);

  // Returns the count, or a negated errno value. `timestamp` is that of the last completion.
  int Poll(std::span<ibv_wc> into, uint64_t& timestamp);
  int Notify(bool solicited_only);
  void NoteEventTaken();
  int Resize(uint32_t entries);

  void Attach(QueuePair& qp);
  void Detach(const QueuePair& qp);
  // An XRC SRQ, whose completions are dropped when it leaves.
  void Attach(ReceiveQueue& srq);
  void Detach(const ReceiveQueue& srq);
  // Drops the completions of a QP that will get no more CQEs.
  void Discard(const QueuePair& qp);
  // Lets a failed queue flush its requests, and wakes a waiter as a CQE would.
  template <typename Flush>
  void Collect(Flush flush) {
    const std::scoped_lock lock(mutex_);
    DecodeAll();
    const size_t before = sink_.ready.size();
    flush(sink_);
    if (sink_.ready.size() != before && arming_ != Arming::kNone) RaiseEvent();
  }

  [[nodiscard]] bool in_use();
  [[nodiscard]] RawRing ring() const { return ring_.raw; }

  // Held from ibv_start_poll to ibv_end_poll. It is not the CQ's lock, so that a program can post
  // meanwhile.
  BatchMutex batch_mutex;
  ibv_wc current{};
  uint64_t current_timestamp = 0;
  std::optional<uapi::EventsTaken> taken;  // once the driver has destroyed it

 private:
  enum class Arming { kNone, kSolicited, kAny };
  enum class Slot { kEmpty, kDecoded, kOverwritten };

  // The rest need the lock.
  Slot DecodeNext();
  void DecodeAll();
  void Dispatch(const abi::Cqe& entry);
  template <typename Predicate>
  void DiscardIf(Predicate is_unwanted);
  void RaiseEvent();
  void UseRing(Ring ring, const uapi::CqRing& shape);
  int Take(std::span<ibv_wc> into, uint64_t& timestamp);
  [[nodiscard]] uint32_t DoorbellIndex(uint32_t index) const { return index & (8 * entries_ - 1); }

  Context& owner_;
  Mutex mutex_;
  Ring ring_;
  uint32_t entries_ = 0;
  uint32_t consumer_ = 0;
  uint32_t reported_ = 0;
  uint32_t report_interval_ = 0;
  bool traced_ = false;
  bool ring_used_ = false;
  Arming arming_ = Arming::kNone;
  // Each event announces one completion. These count from the oldest that is not yet polled.
  size_t announced_ = 0;       // by the events that the program has taken
  size_t announced_next_ = 0;  // once it has taken the event of its last arm too
  CompletionSink sink_;
  std::map<uint32_t, QueuePair*> qps_;          // by table index
  std::map<uint32_t, ReceiveQueue*> xrc_srqs_;  // by RQ id
};

}  // namespace belfry::verbs
