#include "sw/verbs/send_queue.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <limits>
#include <utility>

#include "sw/abi/completion_status.h"
#include "sw/abi/verbs_extensions.h"
#include "sw/verbs/ucx_flush.h"
#include "sw/verbs/vendor_error.h"

namespace belfry::verbs {
namespace {

constexpr uint64_t kMaxMessageBytes = uint64_t{1} << 31;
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

int CheckFlush(const ibv_send_wr& request) {
  const Flush flush = FlushOf(request);
  const bool fits =
      flush.level == abi::kFlushRegion ||
      (flush.level == abi::kFlushRange && flush.length <= std::numeric_limits<uint32_t>::max());
  return fits && flush.placement != 0 &&
                 flush.placement <= (abi::kFlushGlobal | abi::kFlushPersistent)
             ? 0
             : EINVAL;
}

uint64_t MessageLength(const ibv_send_wr& request, const Operation& operation) {
  if (operation.kind == Operation::Kind::kLocal) return 0;
  if (request.opcode == abi::kWrFlush) return FlushOf(request).length;
  return IsAtomic(request) ? kAtomicBytes : ListLength(request);
}

int CheckRegistration(const ibv_mw_bind_info& bind) {
  return bind.mr == nullptr || bind.length > bind.mr->length ? EINVAL : 0;
}

}  // namespace

SendQueue::SendQueue(const Config& config, Doorbells doorbells, Ring ring, Ring scatter_ring)
    : config_(config),
      doorbells_(doorbells),
      beside_ucx_(UcxIsLoaded()),
      ring_(std::move(ring)),
      scatter_ring_(std::move(scatter_ring)),
      shadow_(config.pd, Resource::kSendRequests, std::bit_ceil(config.depth)) {}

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
  for (const ibv_send_wr* request = list; request != end; request = request->next) {
    if (beside_ucx_ && IsUcxFlush(*request)) {
      ibv_send_wr empty = *request;
      empty.num_sge = 0;
      Append(empty);
    } else {
      Append(*request);
    }
  }
  if (phase_ == Phase::kRunning) {
    if (unannounced_scatter_lists_ != 0) AnnounceScatterLists();
    doorbells_.Send(ring_.id(), ring_.position());
  }
  return {.error = error, .needs_flush = phase_ == Phase::kFailed};
}

int SendQueue::Check(const ibv_send_wr& request, uint32_t queued_before) const {
  if (phase_ == Phase::kReset || phase_ == Phase::kNotReady) return EINVAL;
  if (slots_in_use_.load(std::memory_order_relaxed) + queued_before >= config_.depth) return ENOMEM;
  const Operation* operation = FindOperation(request.opcode, config_.service);
  if (operation == nullptr) return EINVAL;
  if (operation->kind == Operation::Kind::kLocal) {
    if (request.opcode == abi::kWrFastRegister) return CheckRegistration(request.bind_mw.bind_info);
    return request.opcode == IBV_WR_BIND_MW ? CheckBind(request) : 0;
  }
  if (config_.service == IBV_QPT_XRC_SEND && request.qp_type.xrc.remote_srqn > kSequenceMask)
    return EINVAL;
  if (request.opcode == abi::kWrFlush) return CheckFlush(request);
  if (static_cast<uint32_t>(request.num_sge) > config_.max_sges) return EINVAL;
  if (config_.service == IBV_QPT_UD && request.wr.ud.ah == nullptr) return EINVAL;
  if (IsAtomic(request) && ListLength(request) < kAtomicBytes) return EINVAL;
  if (request.opcode == IBV_WR_ATOMIC_WRITE && ListLength(request) != kAtomicBytes) return EINVAL;
  if (operation->has_payload() && (request.send_flags & IBV_SEND_INLINE) != 0 &&
      ListLength(request) > config_.max_inline) {
    return EINVAL;
  }
  return 0;
}

void SendQueue::Append(const ibv_send_wr& request) {
  const Operation& operation = *FindOperation(request.opcode, config_.service);
  const bool local = operation.kind == Operation::Kind::kLocal;
  const uint64_t length = MessageLength(request, operation);
  const SendContext context{
      .service = config_.service,
      .mtu = mtu_,
      .psn = static_cast<uint32_t>(next_psn_),
      .ssn = posted_ + 1,
      .length =
          static_cast<uint32_t>(std::min<uint64_t>(length, std::numeric_limits<uint32_t>::max())),
      .signaled = config_.signal_all || (request.send_flags & IBV_SEND_SIGNALED) != 0,
  };

  const uint64_t psn = next_psn_;
  const uint32_t position = ring_.position();
  if (phase_ == Phase::kRunning) {
    if (operation.is_answered()) {
      const bool fetches = operation.kind == Operation::Kind::kFetch;
      scatter_ring_.Append(
          encoder_.Scatter(SgesOf(request.sg_list, fetches ? request.num_sge : 0), context.psn));
      if (++unannounced_scatter_lists_ == Doorbells::kMaxReceiveCount) AnnounceScatterLists();
    }
    ring_.Append(encoder_.Send(request, operation, context));
    // The NIC refuses an oversized message at its first PSN.
    const bool one_packet = length <= mtu_ || length > kMaxMessageBytes ||
                            config_.service == IBV_QPT_UD || request.opcode == abi::kWrFlush;
    if (!local) next_psn_ += one_packet ? 1 : (length + mtu_ - 1) / mtu_;
  }
  At(posted_++) = {
      .wr_id = request.wr_id,
      .psn = psn,
      .end_psn = next_psn_,
      .position = position,
      .length = context.length,
      .opcode = operation.completion,
      .signaled = context.signaled,
      .local = local,
      .fast = request.opcode == abi::kWrFastRegister || request.opcode == abi::kWrFastInvalidate,
  };
}

void SendQueue::AnnounceScatterLists() {
  doorbells_.Receive(scatter_ring_.id(), std::exchange(unannounced_scatter_lists_, 0),
                     scatter_ring_.position());
}

// ---- Completing ---------------------------------------------------------------------------------

void SendQueue::Handle(const abi::Cqe& cqe, CompletionSink& sink) {
  const std::scoped_lock lock(mutex_);
  if (phase_ == Phase::kReset || phase_ == Phase::kFailed) return;
  switch (cqe.kind()) {
    case abi::CqeType::kArmed:
      RetireSignaled(cqe.armed_psn(), sink);
      break;
    case abi::CqeType::kDatagram:
      RetireSignaled(cqe.sent_psn(), sink);
      break;
    case abi::CqeType::kLocalRequest: {
      const uint32_t older = (cqe.local_request_ssn() - 1 - oldest_) & kSequenceMask;
      if (older < posted_ - oldest_) RetireThrough(oldest_ + older, sink);
      break;
    }
    case abi::CqeType::kError:
      RetireSucceeded(cqe, sink);
      FailAll(cqe.vendor_error(), sink);
      break;
    default:
      break;
  }
}

bool SendQueue::IsBefore(const Request& request, uint32_t position) const {
  return ring_.position() - request.position > ring_.position() - position;
}

// Unsignalled requests can go right round the PSN space, and local ones take no PSN. So the CQE's
// ring position comes first, and its PSN counts from there.
void SendQueue::RetireSucceeded(const abi::Cqe& error, CompletionSink& sink) {
  while (oldest_ != posted_ && IsBefore(At(oldest_), error.error_position())) {
    RetireThrough(oldest_, sink);
  }
  if (oldest_ == posted_) return;
  const uint64_t limit = At(oldest_).psn + ((error.error_psn() - At(oldest_).psn) & kSequenceMask);
  if (limit > next_psn_) return;  // it was never posted
  const auto succeeded = [&](const Request& request) {
    if (!request.local) return request.end_psn <= limit;
    return request.psn < limit ||
           (request.fast && request.psn == limit && abi::IsPacketError(error.vendor_error()));
  };
  while (oldest_ != posted_ && succeeded(At(oldest_))) RetireThrough(oldest_, sink);
}

void SendQueue::RetireSignaled(uint32_t last_psn, CompletionSink& sink) {
  for (uint32_t index = oldest_; index != posted_; ++index) {
    const Request& request = At(index);
    if (request.signaled && (!request.local || request.fast) &&
        ((request.end_psn - 1) & kSequenceMask) == last_psn) {
      RetireThrough(index, sink);
      return;
    }
  }
}

void SendQueue::RetireThrough(uint32_t index, CompletionSink& sink) {
  while (oldest_ != index + 1) {
    if (At(oldest_).signaled) {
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
  FreeSilentSlots();
}

// Applications post a marker to learn that a failed queue is empty, so there must be room for it.
void SendQueue::FreeSilentSlots() {
  slots_in_use_.fetch_sub(std::exchange(retired_silently_, 0), std::memory_order_relaxed);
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
  next_psn_ = psn & kSequenceMask;
}

// A QP that failed before it could send takes requests too.
void SendQueue::AcceptForFlush() {
  const std::scoped_lock lock(mutex_);
  if (phase_ == Phase::kNotReady) phase_ = Phase::kRunning;
}

void SendQueue::FreeFinished(uint32_t position) {
  const std::scoped_lock lock(mutex_);
  for (; oldest_ != posted_ && IsBefore(At(oldest_), position) && !At(oldest_).signaled;
       ++oldest_) {
    ++retired_silently_;
  }
  FreeSilentSlots();
}

void SendQueue::Resume(CompletionSink& sink) {
  const std::scoped_lock lock(mutex_);
  FailAll(kFlushedBySoftware, sink);  // what another thread has just posted has no WQE
  phase_ = Phase::kRunning;
}

void SendQueue::Reset() {
  const std::scoped_lock lock(mutex_);
  slots_in_use_.fetch_sub(posted_ - oldest_ + retired_silently_, std::memory_order_relaxed);
  phase_ = Phase::kReset;
  oldest_ = posted_ = retired_silently_ = 0;
  next_psn_ = 0;
  ring_.Rewind();
  scatter_ring_.Rewind();
}

bool SendQueue::awaits_start() const {
  const std::scoped_lock lock(mutex_);
  return phase_ == Phase::kNotReady;
}

uint32_t SendQueue::certain_completions() const {
  if (config_.service != IBV_QPT_UC && config_.service != IBV_QPT_UD) return 0;
  const std::scoped_lock lock(mutex_);
  uint32_t count = 0;
  for (uint32_t index = oldest_; index != posted_; ++index) {
    if (shadow_[index & (shadow_.size() - 1)].signaled) ++count;
  }
  return count;
}

SendQueue::Cursor SendQueue::next() const {
  const std::scoped_lock lock(mutex_);
  return {.position = ring_.position(), .psn = static_cast<uint32_t>(next_psn_) & kSequenceMask};
}

}  // namespace belfry::verbs
