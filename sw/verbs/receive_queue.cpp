#include "sw/verbs/receive_queue.h"

#include <endian.h>

#include <bit>
#include <cerrno>
#include <utility>

#include "sw/verbs/vendor_error.h"

namespace belfry::verbs {
namespace {

// RoCE has no service level. As on mlx5, a datagram's says what its GRH holds, and UCX relies on
// it.
constexpr uint8_t kRoceV2Ipv6 = 1;
constexpr uint8_t kRoceV2Ipv4 = 2;

void Describe(const abi::Cqe& cqe, ibv_wc& wc) {
  const abi::CqeType type = cqe.kind();
  wc.byte_len = cqe.receive_length();
  if (type == abi::CqeType::kWriteImm) wc.opcode = IBV_WC_RECV_RDMA_WITH_IMM;
  if (type == abi::CqeType::kDatagram || type == abi::CqeType::kDatagramImm) {
    wc.wc_flags |= IBV_WC_GRH;
    wc.src_qp = cqe.receive_source();
    wc.sl = cqe.receive_ipv6() ? kRoceV2Ipv6 : kRoceV2Ipv4;
  }
  if (type == abi::CqeType::kDatagramImm || type == abi::CqeType::kSendImm ||
      type == abi::CqeType::kWriteImm) {
    wc.wc_flags |= IBV_WC_WITH_IMM;
    wc.imm_data = htobe32(cqe.receive_immediate());
  } else if (type == abi::CqeType::kSendInv) {
    wc.wc_flags |= IBV_WC_WITH_INV;
    wc.invalidated_rkey = cqe.receive_immediate();
  }
}

}  // namespace

ReceiveQueue::ReceiveQueue(const Config& config, Doorbells doorbells, Ring ring)
    : config_(config),
      doorbells_(doorbells),
      slot_bytes_(SharedReceiveWqeBytes(config.max_sges)),
      ring_(std::move(ring)),
      phase_(config.shared ? Phase::kRunning : Phase::kReset),
      shadow_(config.pd, Resource::kReceiveRequests,
              config.shared ? ring_.size() / slot_bytes_ : std::bit_ceil(config.depth)) {}

PostResult ReceiveQueue::Post(ibv_recv_wr* list, ibv_recv_wr** bad) {
  const std::scoped_lock lock(mutex_);
  int error = 0;
  for (ibv_recv_wr* request = list; request != nullptr; request = request->next) {
    error = Check(*request);
    if (error != 0) {
      *bad = request;
      break;
    }
    Append(request->wr_id, SgesOf(request->sg_list, request->num_sge));
    slots_in_use_.fetch_add(1, std::memory_order_relaxed);
  }
  Announce();
  return {.error = error, .needs_flush = phase_ == Phase::kFailed && oldest_ != posted_};
}

int ReceiveQueue::Check(const ibv_recv_wr& request) const {
  if (phase_ == Phase::kReset) return EINVAL;
  if (static_cast<uint32_t>(request.num_sge) > config_.max_sges) return EINVAL;
  return slots_in_use_.load(std::memory_order_relaxed) < config_.depth ? 0 : ENOMEM;
}

void ReceiveQueue::Append(uint64_t wr_id, std::span<const ibv_sge> list) {
  At(posted_++) = {.wr_id = wr_id, .position = ring_.position(), .pending = true};
  if (phase_ != Phase::kRunning) return;
  if (config_.shared) {
    uint32_t gap = 0;
    for (; At(posted_).pending; ++posted_) gap += slot_bytes_;
    ring_.Append(encoder_.SharedReceive(list, slot_bytes_, gap));
    ring_.Skip(gap);
  } else {
    ring_.Append(encoder_.Receive(list));
  }
  if (++unannounced_ == Doorbells::kMaxReceiveCount) Announce();
}

void ReceiveQueue::Announce() {
  if (unannounced_ == 0) return;
  doorbells_.Receive(ring_.id(), std::exchange(unannounced_, 0), ring_.position());
}

void ReceiveQueue::Handle(const abi::Cqe& cqe, uint32_t qpn, CompletionSink& sink) {
  const std::scoped_lock lock(mutex_);
  if (phase_ != Phase::kRunning) return;
  if (cqe.kind() == abi::CqeType::kError) {
    HandleError(cqe, qpn, sink);
  } else if (cqe.kind() >= abi::CqeType::kDatagram && cqe.kind() <= abi::CqeType::kWriteImm) {
    if (const auto index = Find(cqe.receive_position())) {
      Describe(cqe, Complete(*index, abi::VendorError::kNone, qpn, sink));
    }
  }
}

void ReceiveQueue::HandleError(const abi::Cqe& cqe, uint32_t qpn, CompletionSink& sink) {
  const abi::VendorError code = cqe.vendor_error();
  if (!config_.shared) {
    // A fault that concerned no receive is reported by an event instead.
    FailAll(cqe.error_has_wqe() || code == abi::VendorError::kFlushed ? code : kFlushedBySoftware,
            qpn, sink);
  } else if (cqe.error_has_wqe()) {
    if (const auto index = Find(cqe.error_position())) Complete(*index, code, qpn, sink);
  }
}

std::optional<uint32_t> ReceiveQueue::Find(uint32_t position) {
  const uint32_t index = config_.shared ? position / slot_bytes_ : oldest_;
  if (!At(index).pending || At(index).position != position) return std::nullopt;
  return index;
}

ibv_wc& ReceiveQueue::Complete(uint32_t index, abi::VendorError vendor_error, uint32_t qpn,
                               CompletionSink& sink) {
  ibv_wc& wc = sink.Add(slots_in_use_, 1).wc;
  wc.wr_id = At(index).wr_id;
  wc.vendor_err = static_cast<uint32_t>(vendor_error);
  wc.status = StatusOfVendorError(wc.vendor_err, IBV_WC_RECV);
  wc.opcode = IBV_WC_RECV;
  wc.qp_num = qpn;
  At(index).pending = false;
  if (!config_.shared) ++oldest_;
  return wc;
}

void ReceiveQueue::FailAll(abi::VendorError vendor_error, uint32_t qpn, CompletionSink& sink) {
  phase_ = Phase::kFailed;
  if (oldest_ != posted_) Complete(oldest_, vendor_error, qpn, sink);
  while (oldest_ != posted_) Complete(oldest_, kFlushedBySoftware, qpn, sink);
}

void ReceiveQueue::Fail(abi::VendorError vendor_error, uint32_t qpn, CompletionSink& sink) {
  const std::scoped_lock lock(mutex_);
  if (!config_.shared && phase_ != Phase::kReset) FailAll(vendor_error, qpn, sink);
}

void ReceiveQueue::Flush(uint32_t qpn, CompletionSink& sink) {
  const std::scoped_lock lock(mutex_);
  if (phase_ == Phase::kFailed) FailAll(kFlushedBySoftware, qpn, sink);
}

void ReceiveQueue::Open() {
  const std::scoped_lock lock(mutex_);
  if (phase_ == Phase::kReset) phase_ = Phase::kRunning;
}

void ReceiveQueue::Reset() {
  if (config_.shared) return;
  const std::scoped_lock lock(mutex_);
  slots_in_use_.fetch_sub(posted_ - oldest_, std::memory_order_relaxed);
  phase_ = Phase::kReset;
  for (; oldest_ != posted_; ++oldest_) At(oldest_).pending = false;
  oldest_ = posted_ = 0;
  ring_.Rewind();
}

}  // namespace belfry::verbs
