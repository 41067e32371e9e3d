#include "sw/verbs/request_builder.h"

#include <bit>
#include <cstring>
#include <memory>

#include "sw/abi/verbs_extensions.h"
#include "sw/verbs/queue_pair.h"

namespace belfry::verbs {
namespace {

RequestBuilder& BuilderOf(ibv_qp_ex* qp) { return *QueuePair::Of(qp).builder; }

ibv_send_wr& AddRdma(ibv_qp_ex* qp, ibv_wr_opcode opcode, uint32_t rkey, uint64_t address) {
  ibv_send_wr& request = BuilderOf(qp).Add(opcode);
  request.wr.rdma = {address, rkey};
  return request;
}

void InstallRequests(ibv_qp_ex& to) {
  to.wr_send = [](ibv_qp_ex* qp) { BuilderOf(qp).Add(IBV_WR_SEND); };
  to.wr_send_imm = [](ibv_qp_ex* qp, __be32 immediate) {
    BuilderOf(qp).Add(IBV_WR_SEND_WITH_IMM).imm_data = immediate;
  };
  to.wr_send_inv = [](ibv_qp_ex* qp, uint32_t key) {
    BuilderOf(qp).Add(IBV_WR_SEND_WITH_INV).invalidate_rkey = key;
  };
  to.wr_rdma_read = [](ibv_qp_ex* qp, uint32_t rkey, uint64_t address) {
    AddRdma(qp, IBV_WR_RDMA_READ, rkey, address);
  };
  to.wr_rdma_write = [](ibv_qp_ex* qp, uint32_t rkey, uint64_t address) {
    AddRdma(qp, IBV_WR_RDMA_WRITE, rkey, address);
  };
  to.wr_rdma_write_imm = [](ibv_qp_ex* qp, uint32_t rkey, uint64_t address, __be32 immediate) {
    AddRdma(qp, IBV_WR_RDMA_WRITE_WITH_IMM, rkey, address).imm_data = immediate;
  };
  to.wr_atomic_cmp_swp = [](ibv_qp_ex* qp, uint32_t rkey, uint64_t address, uint64_t compare,
                            uint64_t swap) {
    BuilderOf(qp).Add(IBV_WR_ATOMIC_CMP_AND_SWP).wr.atomic = {address, compare, swap, rkey};
  };
  to.wr_atomic_fetch_add = [](ibv_qp_ex* qp, uint32_t rkey, uint64_t address, uint64_t add) {
    BuilderOf(qp).Add(IBV_WR_ATOMIC_FETCH_AND_ADD).wr.atomic = {address, add, 0, rkey};
  };
  to.wr_bind_mw = [](ibv_qp_ex* qp, ibv_mw* window, uint32_t rkey, const ibv_mw_bind_info* bind) {
    BuilderOf(qp).Add(IBV_WR_BIND_MW).bind_mw = {window, rkey, *bind};
  };
  to.wr_local_inv = [](ibv_qp_ex* qp, uint32_t key) {
    BuilderOf(qp).Add(IBV_WR_LOCAL_INV).invalidate_rkey = key;
  };
  to.wr_send_tso = [](ibv_qp_ex* qp, void*, uint16_t, uint16_t) {
    BuilderOf(qp).Refuse(EOPNOTSUPP);
  };
  to.wr_atomic_write = [](ibv_qp_ex* qp, uint32_t rkey, uint64_t address, const void* word) {
    AddRdma(qp, IBV_WR_ATOMIC_WRITE, rkey, address);
    const ibv_data_buf buffer{const_cast<void*>(word), sizeof(uint64_t)};  // NOLINT(*-const-cast)
    BuilderOf(qp).SetInline({&buffer, 1});
  };
}

void AddFlush(ibv_qp_ex* qp, uint32_t rkey, uint64_t address, size_t length, uint8_t placement,
              uint8_t level) {
  SetFlush(AddRdma(qp, abi::kWrFlush, rkey, address), {length, placement, level});
}

// Since rdma-core 45, wr_flush follows wr_atomic_write. An older library has a word of its own
// there, which is set later.
void InstallFlush(QpHeader& qp) {
  const auto operation = &AddFlush;
  auto* const after =
      reinterpret_cast<std::byte*>(&qp) + offsetof(ibv_qp_ex, wr_atomic_write) + sizeof(void*);
  std::memcpy(after, &operation, sizeof operation);
}

void InstallSetters(ibv_qp_ex& to) {
  to.wr_set_ud_addr = [](ibv_qp_ex* qp, ibv_ah* address, uint32_t qpn, uint32_t qkey) {
    if (qp->qp_base.qp_type != IBV_QPT_UD) BuilderOf(qp).Refuse(EINVAL);
    BuilderOf(qp).Latest().wr.ud = {address, qpn, qkey};
  };
  to.wr_set_xrc_srqn = [](ibv_qp_ex* qp, uint32_t srqn) {
    if (qp->qp_base.qp_type != IBV_QPT_XRC_SEND) BuilderOf(qp).Refuse(EINVAL);
    BuilderOf(qp).Latest().qp_type.xrc.remote_srqn = srqn;
  };
  to.wr_set_sge = [](ibv_qp_ex* qp, uint32_t lkey, uint64_t address, uint32_t length) {
    const ibv_sge sge{address, length, lkey};
    BuilderOf(qp).SetList({&sge, 1});
  };
  to.wr_set_sge_list = [](ibv_qp_ex* qp, size_t count, const ibv_sge* list) {
    BuilderOf(qp).SetList({list, count});
  };
  to.wr_set_inline_data = [](ibv_qp_ex* qp, void* address, size_t length) {
    const ibv_data_buf buffer{address, length};
    BuilderOf(qp).SetInline({&buffer, 1});
  };
  to.wr_set_inline_data_list = [](ibv_qp_ex* qp, size_t count, const ibv_data_buf* buffers) {
    BuilderOf(qp).SetInline({buffers, count});
  };
}

}  // namespace

bool RequestBuilder::Supports(uint64_t operations, ibv_qp_type service) {
  constexpr uint64_t kReliableOnly = abi::kQpExWithFlush | IBV_QP_EX_WITH_ATOMIC_WRITE;
  if (FindOperation(abi::kWrFlush, service) != nullptr) operations &= ~kReliableOnly;
  // Of the others, a flag's bit number is its ibv_wr_opcode.
  if (operations >= uint64_t{IBV_QP_EX_WITH_TSO}) return false;
  for (; operations != 0; operations &= operations - 1) {
    const auto opcode = static_cast<ibv_wr_opcode>(std::countr_zero(operations));
    if (FindOperation(opcode, service) == nullptr) return false;
  }
  return true;
}

RequestBuilder::RequestBuilder(QueuePair& qp, const ibv_qp_cap& limits) : qp_(qp), limits_(limits) {
  qp.wr_start = [](ibv_qp_ex* of) { BuilderOf(of).Start(); };
  qp.wr_complete = [](ibv_qp_ex* of) { return Report(BuilderOf(of).Complete()); };
  qp.wr_abort = [](ibv_qp_ex* of) { BuilderOf(of).Abort(); };
  InstallRequests(qp);
  InstallFlush(qp);
  InstallSetters(qp);
}

void RequestBuilder::Start() {
  // The parent's thread may have been half-way through growing them.
  if (mutex_.lock() == BatchMutex::Found::kAbandoned) std::construct_at(&drafts_);
  count_ = 0;
  error_ = 0;
}

int RequestBuilder::Complete() {
  const std::unique_lock lock(mutex_, std::adopt_lock);
  if (error_ != 0 || count_ == 0) return error_;
  for (size_t i = 0; i < count_; ++i) {
    Draft& draft = drafts_[i];
    draft.request.sg_list = draft.list.data();
    draft.request.num_sge = static_cast<int>(draft.list.size());
    draft.request.next = i + 1 < count_ ? &drafts_[i + 1].request : nullptr;
  }
  ibv_send_wr* bad = nullptr;
  return CatchingNoMemory(
      [&] { return qp_.PostSend(&drafts_[0].request, &bad, SendQueue::Batch::kAllOrNothing); });
}

void RequestBuilder::Abort() { mutex_.unlock(); }

ibv_send_wr& RequestBuilder::Add(ibv_wr_opcode opcode) {
  if (count_ == limits_.max_send_wr) Refuse(ENOMEM);
  if (error_ == 0 && count_ == drafts_.size()) {
    error_ = CatchingNoMemory([&] {
      Draft draft;
      draft.list.reserve(limits_.max_send_sge);
      draft.data.reserve(limits_.max_inline_data);
      drafts_.push_back(std::move(draft));
      return 0;
    });
  }
  if (error_ != 0) return discarded_;
  Draft& draft = drafts_[count_++];
  draft.list.clear();
  draft.request = {};
  draft.request.wr_id = qp_.wr_id;
  draft.request.opcode = opcode;
  draft.request.send_flags = qp_.wr_flags & ~unsigned{IBV_SEND_INLINE};
  return draft.request;
}

ibv_send_wr& RequestBuilder::Latest() {
  if (count_ == 0) Refuse(EINVAL);
  return error_ == 0 ? drafts_[count_ - 1].request : discarded_;
}

void RequestBuilder::SetList(std::span<const ibv_sge> list) {
  if (count_ == 0 || list.size() > limits_.max_send_sge) Refuse(EINVAL);
  if (error_ == 0) drafts_[count_ - 1].list.assign(list.begin(), list.end());
}

void RequestBuilder::SetInline(std::span<const ibv_data_buf> buffers) {
  const Operation* operation = FindOperation(Latest().opcode, qp_.qp_base.qp_type);
  if (operation == nullptr || !operation->has_payload()) Refuse(EINVAL);
  if (error_ != 0) return;
  Draft& draft = drafts_[count_ - 1];
  draft.data.clear();
  for (const ibv_data_buf& buffer : buffers) {
    if (buffer.length > limits_.max_inline_data - draft.data.size()) {
      Refuse(EINVAL);
      return;
    }
    const auto* bytes = static_cast<const std::byte*>(buffer.addr);
    draft.data.insert(draft.data.end(), bytes, bytes + buffer.length);
  }
  draft.request.send_flags |= IBV_SEND_INLINE;
  draft.list.assign(1, {.addr = std::bit_cast<uint64_t>(draft.data.data()),
                        .length = static_cast<uint32_t>(draft.data.size()),
                        .lkey = 0});
}

void RequestBuilder::Refuse(int error) {
  if (error_ == 0) error_ = error;
}

}  // namespace belfry::verbs
