#include "sw/verbs/send_queue.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <limits>
#include <utility>

#include "sw/verbs/vendor_error.h"

namespace belfry::verbs {
namespace {

constexpr uint64_t kMaxMessageBytes = uint64_t{1} << 31;
constexpr uint64_t kMaxPsnsInFlight = uint64_t{1} << 23;  // beyond it, PSNs do not compare
constexpr uint32_t kAtomicBytes = 8;

bool IsAtomic(const ibv_send_wr& request) {
  return request.opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
         request.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

uint64_t ListLength(const ibv_send_wr& request) {
  uint64_t length = 0;
  for (const ibv_sge& sge : SgesOf(request.sg_list, request.num_sge)) length += sge.length;
  return length;
}

int CheckBind(const ibv_send_wr& request) {
  const ibv_mw_bind_info& bind = request.bind_mw.bind_info;
  if (request.bind_mw.mw == nullptr || (bind.mr == nullptr && bind.length != 0)) return EINVAL;
  return (bind.mw_access_flags & IBV_ACCESS_ZERO_BASED) != 0 ? EOPNOTSUPP : 0;
}

}  // namespace

SendQueue::SendQueue(const Config& config, Doorbells doorbells, Ring ring, Ring scatter_ring)
    : config_(config),
      doorbells_(doorbells),
      ring_(std::move(ring)),
      scatter_ring_(std::move(scatter_ring)),
      shadow_(std::bit_ceil(config.depth)) {}

// ---- Posting ------------------------------------------------------------------------------------

PostResult SendQueue::Post(ibv_send_wr* list, ibv_send_wr** bad, Batch batch) {
  const std::scoped_lock lock(mutex_);
  int error = 0;
  uint32_t count = 0;
  ibv_send_wr* end = list;
  while (end != nullptr) {
    error = Check(*end, count);
    if (error != 0) break;
    end = end->next;
    ++count;
  }
  if (error != 0) *bad = end;
  if (count == 0 || (error != 0 && batch == Batch::kAllOrNothing)) return {.error = error};

  slots_in_use_.fetch_add(count, std::memory_order_relaxed);
  for (const ibv_send_wr* request = list; request != end; request = request->next) Append(*request);
  Submit();
  return {.error = error, .needs_flush = phase_ == Phase::kFailed};
}

int SendQueue::Check(const ibv_send_wr& request, uint32_t queued_before) const {
  if (phase_ == Phase::kReset || phase_ == Phase::kNotReady) return EINVAL;
  if (slots_in_use_.load(std::memory_order_relaxed) + queued_before >= config_.depth) return ENOMEM;
  const Operation* operation = FindOperation(request.opcode, config_.service);
  if (operation == nullptr) return EINVAL;
  if (operation->kind == Operation::Kind::kLocal) {
    return request.opcode == IBV_WR_BIND_MW ? CheckBind(request) : 0;
  }
  if (static_cast<uint32_t>(request.num_sge) > config_.max_sges) return EINVAL;
  if (config_.service == IBV_QPT_UD && request.wr.ud.ah == nullptr) return EINVAL;
  if (IsAtomic(request) && ListLength(request) < kAtomicBytes) return EINVAL;
  if (operation->kind == Operation::Kind::kPush && (request.send_flags & IBV_SEND_INLINE) != 0 &&
      ListLength(request) > config_.max_inline) {
    return EINVAL;
  }
  return 0;
}

void SendQueue::Append(const ibv_send_wr& request) {
  const Operation& operation = *FindOperation(request.opcode, config_.service);
  const bool local = operation.kind == Operation::Kind::kLocal;
  uint64_t length = 0;
  if (!local) length = IsAtomic(request) ? kAtomicBytes : ListLength(request);
  const SendContext context{
      .service = config_.service,
      .mtu = mtu_,
      .psn = static_cast<uint32_t>(next_psn_),
      .ssn = posted_ + 1,
      .length =
          static_cast<uint32_t>(std::min<uint64_t>(length, std::numeric_limits<uint32_t>::max())),
      .signaled = config_.signal_all || (request.send_flags & IBV_SEND_SIGNALED) != 0,
  };

  if (phase_ == Phase::kRunning) {
    if (operation.kind == Operation::Kind::kFetch) {
      scatter_ring_.Append(encoder_.Scatter(SgesOf(request.sg_list, request.num_sge), context.psn));
      if (++unannounced_scatter_lists_ == Doorbells::kMaxReceiveCount) AnnounceScatterLists();
    }
    ring_.Append(encoder_.Send(request, operation, context));
    // The NIC refuses an oversized message at its first PSN.
    const bool one_packet =
        length <= mtu_ || length > kMaxMessageBytes || config_.service == IBV_QPT_UD;
    if (!local) next_psn_ += one_packet ? 1 : (length + mtu_ - 1) / mtu_;
  }
  At(posted_++) = {
      .wr_id = request.wr_id,
      .end_psn = next_psn_,
      .end_position = ring_.position(),
      .length = context.length,
      .opcode = operation.completion,
      .signaled = context.signaled,
      .local = local,
  };
}

void SendQueue::AnnounceScatterLists() {
  doorbells_.Receive(scatter_ring_.id(), std::exchange(unannounced_scatter_lists_, 0),
                     scatter_ring_.position());
}

// Gives the NIC as many of the posted requests as can be told apart by PSN.
void SendQueue::Submit() {
  if (phase_ != Phase::kRunning) return;
  const bool reliable = config_.service == IBV_QPT_RC;
  const uint32_t before = submitted_;
  for (; submitted_ != posted_; ++submitted_) {
    const Request& request = At(submitted_);
    if (reliable && request.end_psn - unacknowledged_psn_ > kMaxPsnsInFlight) break;
    submitted_psn_ = request.end_psn;
    if (request.signaled && !request.local) ++signaled_in_flight_;
  }
  if (unannounced_scatter_lists_ != 0) AnnounceScatterLists();
  // Armed first, or a thread that is preempted here could see the peer's answer before this CQE.
  if (reliable && !armed_) Arm();
  if (submitted_ != before) doorbells_.Send(ring_.id(), At(submitted_ - 1).end_position);
}

// Asks for a CQE only when something waits for it, so that CQEs do not outnumber completions.
void SendQueue::Arm() {
  uint64_t end_psn = submitted_psn_;
  if (signaled_in_flight_ != 0) {
    uint32_t index = oldest_;
    while (!At(index).signaled || At(index).local) ++index;
    end_psn = At(index).end_psn;
  } else if (submitted_ == posted_) {
    return;
  }
  armed_ = true;
  doorbells_.ArmByPsn(scatter_ring_.id(), static_cast<uint32_t>(end_psn - 1));
}

// ---- Completing ---------------------------------------------------------------------------------

void SendQueue::Handle(const abi::Cqe& cqe, CompletionSink& sink) {
  const std::scoped_lock lock(mutex_);
  if (phase_ == Phase::kReset || phase_ == Phase::kFailed) return;
  switch (cqe.kind()) {
    case abi::CqeType::kArmed:
      armed_ = false;
      if (cqe.armed_syndrome() >> 5 == 0) RetireBefore(cqe.armed_psn() + 1, sink);
      break;
    case abi::CqeType::kDatagram:
      RetireDatagram(cqe.sent_psn(), sink);
      break;
    case abi::CqeType::kLocalRequest: {
      const uint32_t older = (cqe.local_request_ssn() - 1 - oldest_) & kSequenceMask;
      if (older < submitted_ - oldest_) RetireThrough(oldest_ + older, sink);
      break;
    }
    case abi::CqeType::kError:
      RetireBefore(cqe.error_psn(), sink);
      FailAll(cqe.vendor_error(), sink);
      break;
    default:
      break;
  }
  Submit();
}

void SendQueue::RetireBefore(uint32_t psn, CompletionSink& sink) {
  const uint64_t limit = unacknowledged_psn_ + ((psn - unacknowledged_psn_) & kSequenceMask);
  if (limit > submitted_psn_) return;  // stale, or never posted
  // A local request has no PSN: only the acknowledgement of a later one shows that it has run.
  while (oldest_ != submitted_ && At(oldest_).end_psn + (At(oldest_).local ? 1 : 0) <= limit) {
    RetireThrough(oldest_, sink);
  }
  unacknowledged_psn_ = limit;
}

void SendQueue::RetireDatagram(uint32_t last_psn, CompletionSink& sink) {
  for (uint32_t index = oldest_; index != submitted_; ++index) {
    const Request& request = At(index);
    if (request.signaled && !request.local && ((request.end_psn - 1) & kSequenceMask) == last_psn) {
      RetireThrough(index, sink);
      return;
    }
  }
}

void SendQueue::RetireThrough(uint32_t index, CompletionSink& sink) {
  unacknowledged_psn_ = std::max(unacknowledged_psn_, At(index).end_psn);
  while (oldest_ != index + 1) {
    const Request& request = At(oldest_);
    if (request.signaled) {
      if (!request.local) --signaled_in_flight_;
      CompleteOldest(abi::VendorError::kNone, sink);
    } else {
      ++retired_silently_;
      ++oldest_;
    }
  }
}

void SendQueue::CompleteOldest(abi::VendorError vendor_error, CompletionSink& sink) {
  const Request& request = At(oldest_++);
  ibv_wc& wc = sink.Add(slots_in_use_, std::exchange(retired_silently_, 0) + 1).wc;
  wc.wr_id = request.wr_id;
  wc.vendor_err = static_cast<uint32_t>(vendor_error);
  wc.status = StatusOfVendorError(wc.vendor_err, request.opcode);
  wc.opcode = request.opcode;
  wc.byte_len = request.length;
  wc.qp_num = config_.qpn;
}

void SendQueue::FailAll(abi::VendorError vendor_error, CompletionSink& sink) {
  phase_ = Phase::kFailed;
  if (oldest_ != posted_) CompleteOldest(vendor_error, sink);
  while (oldest_ != posted_) CompleteOldest(kFlushedBySoftware, sink);
  // Applications post a marker to learn that a failed queue is empty, so there must be room for it.
  slots_in_use_.fetch_sub(std::exchange(retired_silently_, 0), std::memory_order_relaxed);
  submitted_ = posted_;
  signaled_in_flight_ = 0;
}

void SendQueue::Fail(abi::VendorError vendor_error, CompletionSink& sink) {
  const std::scoped_lock lock(mutex_);
  if (phase_ != Phase::kReset) FailAll(vendor_error, sink);
}

void SendQueue::Flush(CompletionSink& sink) {
  const std::scoped_lock lock(mutex_);
  if (phase_ == Phase::kFailed) FailAll(kFlushedBySoftware, sink);
}

// ---- State --------------------------------------------------------------------------------------

void SendQueue::Open() {
  const std::scoped_lock lock(mutex_);
  if (phase_ == Phase::kReset) phase_ = Phase::kNotReady;
}

void SendQueue::Start(uint32_t psn, uint32_t mtu) {
  const std::scoped_lock lock(mutex_);
  if (phase_ != Phase::kNotReady) return;
  phase_ = Phase::kRunning;
  mtu_ = mtu;
  unacknowledged_psn_ = submitted_psn_ = next_psn_ = psn & kSequenceMask;
}

void SendQueue::ExpectError() {
  const std::scoped_lock lock(mutex_);
  if (phase_ != Phase::kFailed) phase_ = Phase::kAwaitingError;
}

void SendQueue::Resume(CompletionSink& sink) {
  const std::scoped_lock lock(mutex_);
  FailAll(kFlushedBySoftware, sink);  // what another thread has just posted has no WQE
  phase_ = Phase::kRunning;
  unacknowledged_psn_ = submitted_psn_ = next_psn_;
}

void SendQueue::Reset() {
  const std::scoped_lock lock(mutex_);
  slots_in_use_.fetch_sub(posted_ - oldest_ + retired_silently_, std::memory_order_relaxed);
  phase_ = Phase::kReset;
  oldest_ = submitted_ = posted_ = retired_silently_ = signaled_in_flight_ = 0;
  armed_ = false;
  ring_.Rewind();
  scatter_ring_.Rewind();
}

bool SendQueue::failed() const {
  const std::scoped_lock lock(mutex_);
  return phase_ == Phase::kFailed;
}

SendQueue::Cursor SendQueue::next() const {
  const std::scoped_lock lock(mutex_);
  return {.position = ring_.position(), .psn = static_cast<uint32_t>(next_psn_) & kSequenceMask};
}

}  // namespace belfry::verbs
