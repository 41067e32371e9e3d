#include "sw/verbs/completion_queue.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>

#include "sw/verbs/queue_pair.h"
#include "sw/verbs/vendor_error.h"

namespace belfry::verbs {
namespace {

constexpr uint32_t kLapMask = abi::Cqe::kOwner.max();

// Works for QPNs and for the ids of a QP's own queues.
uint32_t TableIndex(uint32_t id) { return QueueIdOf(id).index(); }

abi::Cqe& SlotOf(const Ring& ring, uint32_t index) {
  return reinterpret_cast<abi::Cqe*>(
      ring.raw.bytes.data())[index & (ring.size() / sizeof(abi::Cqe) - 1)];
}

}  // namespace

void CompletionQueue::Install(const uapi::CqRing& ring) {
  UseRing(owner_.Map(ring.ring, handle), ring);
}

void CompletionQueue::UseRing(Ring ring, const uapi::CqRing& shape) {
  ring_ = std::move(ring);
  consumer_ = reported_ = entries_ = ring_.size() / sizeof(abi::Cqe);
  report_interval_ = shape.report_interval;
  traced_ = shape.trace_polls != 0;
  ring_used_ = false;
  cqe = static_cast<int>(shape.capacity);
}

// ---- Polling ------------------------------------------------------------------------------------

int CompletionQueue::Poll(std::span<ibv_wc> into, uint64_t& timestamp) {
  std::unique_lock lock(mutex_);
  const int count = Take(into, timestamp);
  if (count != 0 || into.empty()) return count;
  if (owner_.driver().dead()) {
    for (const auto& [index, qp] : qps_) qp->Fail(kDeviceLost, *this, sink_);
    return sink_.ready.empty() ? -EIO : Take(into, timestamp);
  }
  lock.unlock();
  if (owner_.may_wait()) owner_.driver().Idle();
  return 0;
}

int CompletionQueue::Take(std::span<ibv_wc> into, uint64_t& timestamp) {
  size_t count = 0;
  while (count < into.size()) {
    if (sink_.ready.empty()) {
      const Slot slot = DecodeNext();
      if (slot == Slot::kDecoded) continue;
      if (slot == Slot::kOverwritten && count == 0) return -EOVERFLOW;
      break;
    }
    const Completion& completion = sink_.ready.front();
    into[count++] = completion.wc;
    timestamp = completion.timestamp;
    completion.FreeSlots();
    sink_.ready.pop_front();
    if (announced_ != 0) --announced_;
    if (announced_next_ != 0) --announced_next_;
  }
  return static_cast<int>(count);
}

CompletionQueue::Slot CompletionQueue::DecodeNext() {
  abi::Cqe& slot = SlotOf(ring_, consumer_);
  // The NIC writes the owner last, so this load orders the rest of the CQE and the payload.
  constexpr size_t kOwnerWord = abi::Cqe::kOwner.word();
  abi::Cqe entry;
  entry.words[kOwnerWord] = std::atomic_ref(slot.words[kOwnerWord]).load(std::memory_order_acquire);
  const uint32_t lap = consumer_ >> std::countr_zero(entries_);
  if (entry.owner() == ((lap - 1) & kLapMask)) return Slot::kEmpty;
  if (entry.owner() != (lap & kLapMask)) return Slot::kOverwritten;

  entry = slot;
  ++consumer_;
  ring_used_ = true;
  if (traced_) owner_.doorbells().TracePoll(handle, DoorbellIndex(consumer_));
  if (consumer_ - reported_ + 1 >= report_interval_) {
    reported_ = consumer_;
    owner_.doorbells().ReportConsumer(handle, DoorbellIndex(consumer_));
  }
  // This CQE has raised the event. One that was solicited cannot be told from one that was not.
  if (arming_ == Arming::kAny || entry.kind() == abi::CqeType::kError) arming_ = Arming::kNone;
  Dispatch(entry);
  return Slot::kDecoded;
}

void CompletionQueue::DecodeAll() {
  uint32_t count = 0;
  while (count < entries_ && DecodeNext() == Slot::kDecoded) ++count;
}

void CompletionQueue::Dispatch(const abi::Cqe& entry) {
  const bool shared = !entry.is_sq() && QueueIdOf(entry.queue_id()).kind() == abi::RqKind::kShared;
  sink_.timestamp = entry.timestamp();
  if (const auto srq = shared ? xrc_srqs_.find(entry.queue_id()) : xrc_srqs_.end();
      srq != xrc_srqs_.end()) {
    return srq->second->Handle(entry, entry.receive_qpn(), sink_);
  }
  const auto found = qps_.find(TableIndex(shared ? entry.receive_qpn() : entry.queue_id()));
  if (found != qps_.end()) found->second->Handle(entry, sink_);
}

// ---- Events -------------------------------------------------------------------------------------

int CompletionQueue::Notify(bool solicited_only) {
  const std::scoped_lock lock(mutex_);
  if (owner_.driver().dead()) return EIO;
  // A completion that is not yet polled raises the event at once, unless an event has announced it:
  // programs re-arm before they poll, and ib_send_lat fails on an event too many.
  while (sink_.ready.size() < announced_ && DecodeNext() == Slot::kDecoded) {
  }
  announced_ = std::min(announced_, sink_.ready.size());
  announced_next_ = announced_ + 1;
  const auto wakes = [&](const Completion& done) {
    return !solicited_only || done.wc.status != IBV_WC_SUCCESS;
  };
  if (std::any_of(sink_.ready.begin() + static_cast<ptrdiff_t>(announced_), sink_.ready.end(),
                  wakes)) {
    RaiseEvent();
    return 0;
  }
  if (arming_ != Arming::kAny) arming_ = solicited_only ? Arming::kSolicited : Arming::kAny;
  owner_.doorbells().ArmCq(handle, DoorbellIndex(consumer_), arming_ == Arming::kSolicited);
  return 0;
}

void CompletionQueue::NoteEventTaken() {
  const std::scoped_lock lock(mutex_);
  announced_ = announced_next_;
}

// Arming an entry that exists raises the event at once, and leaves the NIC disarmed too.
void CompletionQueue::RaiseEvent() {
  arming_ = Arming::kNone;
  if (ring_used_) {
    owner_.doorbells().ArmCq(handle, DoorbellIndex(consumer_ - 1), false);
  } else {
    owner_.driver().Call(uapi::SignalCq{.cq = handle});
  }
}

// ---- Control ------------------------------------------------------------------------------------

int CompletionQueue::Resize(uint32_t entries) {
  const std::scoped_lock lock(mutex_);
  DecodeAll();
  size_t needed = sink_.ready.size();
  for (const auto& [index, qp] : qps_) needed += qp->CertainCompletions(*this);
  if (needed > entries) return EINVAL;

  uapi::CqRing shape;
  const uapi::PrepareCqRing prepare{.cq = handle, .entries = entries};
  if (const int error = owner_.driver().Call(prepare, shape)) return error;
  Ring fresh = owner_.Map(shape.ring, handle);
  uapi::ResizeCq::Reply moved;
  const uapi::ResizeCq move{.cq = handle, .consumer = consumer_};
  if (const int error = owner_.driver().Call(move, moved)) return error;
  for (uint32_t i = 0; i < moved.unread; ++i) {
    SlotOf(fresh, i) = abi::Cqe(SlotOf(ring_, consumer_ + i)).set_owner(1);
  }
  UseRing(std::move(fresh), shape);
  return 0;
}

void CompletionQueue::Attach(QueuePair& qp) {
  const std::scoped_lock lock(mutex_);
  qps_[TableIndex(qp.qp_base.qp_num)] = &qp;
}

void CompletionQueue::Detach(const QueuePair& qp) {
  const std::scoped_lock lock(mutex_);
  qps_.erase(TableIndex(qp.qp_base.qp_num));
}

bool CompletionQueue::in_use() {
  const std::scoped_lock lock(mutex_);
  return !qps_.empty() || !xrc_srqs_.empty();
}

template <typename Predicate>
void CompletionQueue::DiscardIf(Predicate is_unwanted) {
  DecodeAll();
  for (const Completion& completion : sink_.ready) {
    if (is_unwanted(completion)) completion.FreeSlots();
  }
  if (std::erase_if(sink_.ready, is_unwanted) != 0) announced_ = announced_next_ = 0;
}

void CompletionQueue::Discard(const QueuePair& qp) {
  const std::scoped_lock lock(mutex_);
  // An XRC SRQ's completion may name a target that had this number before.
  DiscardIf([&](const Completion& done) {
    return done.wc.qp_num == qp.qp_base.qp_num &&
           std::ranges::none_of(xrc_srqs_, [&](const auto& srq) { return srq.second->Made(done); });
  });
}

void CompletionQueue::Attach(ReceiveQueue& srq) {
  const std::scoped_lock lock(mutex_);
  xrc_srqs_[srq.ring().id] = &srq;
}

void CompletionQueue::Detach(const ReceiveQueue& srq) {
  const std::scoped_lock lock(mutex_);
  DiscardIf([&](const Completion& done) { return srq.Made(done); });
  std::erase_if(xrc_srqs_, [&](const auto& entry) { return entry.second == &srq; });
}

}  // namespace belfry::verbs
