#include "sw/verbs/wqe.h"

#include <endian.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>

#include "sw/abi/verbs_extensions.h"
#include "sw/verbs/gdma.h"

namespace belfry::verbs {
namespace {

using abi::OobSize;
using abi::WqeOpcode;

constexpr uint32_t kSgeBytes = abi::WqeSge::kBytes;
constexpr uint32_t kReceiveHeaderBytes = abi::ReceiveWqe::kBytes;
constexpr uint32_t kLongHeaderBytes = abi::SendWqe::kBytes;
constexpr uint32_t kShortHeaderBytes = kLongHeaderBytes - kSgeBytes;

constexpr ibv_sge kDummySge{.addr = 1, .length = 0, .lkey = 0};

using enum Operation::Kind;

// clang-format off
// Indexed by ibv_wr_opcode.
constexpr std::array<std::optional<Operation>, 16> kOperations{{
    //                                    completion         long   receive UC     UD
    {{WqeOpcode::kWrite,          kPush,  IBV_WC_RDMA_WRITE, false, false,  true,  false}},
    {{WqeOpcode::kWriteImm,       kPush,  IBV_WC_RDMA_WRITE, true,  true,   true,  false}},
    {{WqeOpcode::kSend,           kPush,  IBV_WC_SEND,       false, true,   true,  true}},
    {{WqeOpcode::kSendImm,        kPush,  IBV_WC_SEND,       false, true,   true,  true}},
    {{WqeOpcode::kRead,           kFetch, IBV_WC_RDMA_READ,  false, false,  false, false}},
    {{WqeOpcode::kCompareSwap,    kFetch, IBV_WC_COMP_SWAP,  true,  false,  false, false}},
    {{WqeOpcode::kFetchAdd,       kFetch, IBV_WC_FETCH_ADD,  true,  false,  false, false}},
    {{WqeOpcode::kInvalidate,     kLocal, IBV_WC_LOCAL_INV,  false, false,  true,  false}},
    {{WqeOpcode::kBind,           kLocal, IBV_WC_BIND_MW,    true,  false,  true,  false}},
    {{WqeOpcode::kSendInv,        kPush,  IBV_WC_SEND,       false, true,   false, false}},
    std::nullopt,  // IBV_WR_TSO
    std::nullopt,  // IBV_WR_DRIVER1
    {{WqeOpcode::kFastRegister,   kLocal, IBV_WC_BIND_MW,    true,  false,  true,  false}},
    {{WqeOpcode::kFastInvalidate, kLocal, IBV_WC_LOCAL_INV,  false, false,  true,  false}},
    {{WqeOpcode::kFlush,          kFlush, abi::kWcFlush,     true,  false,  false, false}},
    {{WqeOpcode::kAtomicWrite, kAtomicWrite, IBV_WC_ATOMIC_WRITE, false, false, false, false}},
}};
// clang-format on

void SetRegistration(abi::SendWqe& wqe, const ibv_send_wr& request) {
  const ibv_mw_bind_info& bind = request.bind_mw.bind_info;
  const auto host_address = std::bit_cast<uint64_t>(bind.mr->addr);
  wqe.set_registration_address(bind.addr)
      .set_registration_length(bind.length)
      .set_registration_key(request.bind_mw.rkey)
      .set_registration_access(bind.mw_access_flags)
      .set_registration_first(bind.addr - host_address +
                              uapi::PageRange::Covering(host_address, 1).begin);
}

void SetBind(abi::SendWqe& wqe, const ibv_send_wr& request) {
  const ibv_mw& window = *request.bind_mw.mw;
  const ibv_mw_bind_info& bind = request.bind_mw.bind_info;
  wqe.set_window_address(bind.addr)
      .set_window_length(bind.length)
      .set_window_key(window.rkey)
      .set_window_new_key(request.bind_mw.rkey)
      .set_window_region_key(bind.mr != nullptr ? bind.mr->lkey : 0)
      .set_window_access(bind.mw_access_flags)
      .set_window_type2(window.type == IBV_MW_TYPE_2);
}

void SetOperands(abi::SendWqe& wqe, const ibv_send_wr& request, uint32_t length) {
  switch (wqe.opcode()) {
    case WqeOpcode::kSendImm:
      wqe.set_send_immediate(be32toh(request.imm_data));
      break;
    case WqeOpcode::kSendInv:
    case WqeOpcode::kInvalidate:
    case WqeOpcode::kFastInvalidate:
      wqe.set_invalidate_key(request.invalidate_rkey);
      break;
    case WqeOpcode::kWriteImm:
      wqe.set_rdma_immediate(be32toh(request.imm_data));
      [[fallthrough]];
    case WqeOpcode::kWrite:
    case WqeOpcode::kAtomicWrite:
    case WqeOpcode::kRead:
      wqe.set_rdma_address(request.wr.rdma.remote_addr)
          .set_rdma_rkey(request.wr.rdma.rkey)
          .set_rdma_length(length);
      break;
    case WqeOpcode::kFlush:
      wqe.set_rdma_address(request.wr.rdma.remote_addr)
          .set_rdma_rkey(request.wr.rdma.rkey)
          .set_rdma_length(length)
          .set_flush_placement(FlushOf(request).placement)
          .set_flush_selectivity(FlushOf(request).level);
      break;
    case WqeOpcode::kCompareSwap:
    case WqeOpcode::kFetchAdd: {
      const auto& atomic = request.wr.atomic;
      const bool swap = request.opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
      wqe.set_atomic_address(atomic.remote_addr)
          .set_atomic_rkey(atomic.rkey)
          .set_atomic_length(length)
          .set_atomic_swap_add(swap ? atomic.swap : atomic.compare_add)
          .set_atomic_compare(swap ? atomic.compare_add : 0);
      break;
    }
    case WqeOpcode::kBind:
      SetBind(wqe, request);
      break;
    case WqeOpcode::kFastRegister:
      SetRegistration(wqe, request);
      break;
    default:
      break;
  }
}

void SetDatagram(abi::SendWqe& wqe, const ibv_send_wr& request) {
  const bool immediate = request.opcode == IBV_WR_SEND_WITH_IMM;
  const uapi::Path& path = static_cast<const AddressHandle*>(request.wr.ud.ah)->path;
  wqe.set_opcode(immediate ? WqeOpcode::kUdSendImm : WqeOpcode::kUdSend)
      .set_ssn(request.wr.ud.remote_qpn)
      .set_datagram_qkey(request.wr.ud.remote_qkey)
      .set_datagram_immediate(immediate ? be32toh(request.imm_data) : 0)
      .set_datagram_ip(path.ip)
      .set_datagram_prefix(path.prefix)
      .set_datagram_pcp(path.pcp)
      .set_datagram_mac(path.mac)
      .set_datagram_udp_source(path.udp_source)
      .set_datagram_hop_limit(path.hop_limit)
      .set_datagram_traffic_class(path.traffic_class);
}

}  // namespace

const Operation* FindOperation(ibv_wr_opcode opcode, ibv_qp_type service) {
  if (static_cast<size_t>(opcode) >= kOperations.size()) return nullptr;
  const std::optional<Operation>& operation = kOperations[opcode];
  if (!operation || (service == IBV_QPT_UC && !operation->on_uc) ||
      (service == IBV_QPT_UD && !operation->on_ud)) {
    return nullptr;
  }
  return &*operation;
}

uint32_t SendWqeBytes(uint32_t sges, uint32_t inline_bytes) {
  return RoundUp(kLongHeaderBytes + std::max(std::max(sges, 1U) * kSgeBytes, inline_bytes),
                 kUnitBytes);
}

uint32_t ReceiveWqeBytes(uint32_t sges) {
  return RoundUp(kReceiveHeaderBytes + std::max(sges, 1U) * kSgeBytes, kUnitBytes);
}

uint32_t SharedReceiveWqeBytes(uint32_t sges) { return std::bit_ceil(ReceiveWqeBytes(sges)); }

uint32_t InlineCapacity(uint32_t send_wqe_bytes) { return send_wqe_bytes - kLongHeaderBytes; }

std::span<const std::byte> WqeEncoder::Send(const ibv_send_wr& request, const Operation& operation,
                                            const SendContext& context) {
  const bool datagram = context.service == IBV_QPT_UD;
  const bool long_header = datagram || operation.long_header;
  const uint32_t header = long_header ? kLongHeaderBytes : kShortHeaderBytes;

  abi::SendWqe wqe;
  wqe.set_oob_size(long_header ? OobSize::kSize40 : OobSize::kSize24)
      .set_data_unit(context.mtu)
      .set_psn(context.psn)
      .set_signaled(context.signaled)
      .set_fence((request.send_flags & IBV_SEND_FENCE) != 0)
      .set_solicited((request.send_flags & IBV_SEND_SOLICITED) != 0);
  if (datagram) {
    SetDatagram(wqe, request);
  } else {
    const bool names_srq = context.service == IBV_QPT_XRC_SEND && operation.kind != kLocal;
    wqe.set_opcode(operation.opcode)
        .set_check_sn(operation.takes_receive)
        .set_ssn(names_srq ? request.qp_type.xrc.remote_srqn : context.ssn);
    SetOperands(wqe, request, context.length);
  }

  std::span<const ibv_sge> list;
  if (operation.has_payload()) list = SgesOf(request.sg_list, request.num_sge);
  uint32_t end = 0;
  if (list.empty() || (request.send_flags & IBV_SEND_INLINE) == 0) {
    end = PutSges(header, list, 1);
  } else if (context.length == 0) {
    end = PutSges(header, {}, 1);
  } else {
    wqe.set_sgl_direct(true).set_inline_length(context.length);
    end = PutInline(header, list);
  }
  const uint32_t slots = (RoundUp(end, kUnitBytes) - header) / kSgeBytes;
  wqe.set_slots(slots).set_padding_slots(slots - RoundUp(end - header, kSgeBytes) / kSgeBytes);
  std::memcpy(bytes(), wqe.words.data(), header);
  return Finish(end);
}

std::span<const std::byte> WqeEncoder::Receive(std::span<const ibv_sge> list) {
  return PutReceive({}, list, 1);
}

std::span<const std::byte> WqeEncoder::SharedReceive(std::span<const ibv_sge> list, uint32_t bytes,
                                                     uint32_t gap) {
  // In a receive WQE, inline_length is the gap.
  return PutReceive(abi::ReceiveWqe().set_inline_length(gap / kUnitBytes), list,
                    (bytes - kReceiveHeaderBytes) / kSgeBytes);
}

std::span<const std::byte> WqeEncoder::Scatter(std::span<const ibv_sge> list, uint32_t psn) {
  return PutReceive(abi::ReceiveWqe().set_check_sn(true).set_psn(psn), list, 1);
}

std::span<const std::byte> WqeEncoder::PutReceive(abi::ReceiveWqe wqe,
                                                  std::span<const ibv_sge> list,
                                                  uint32_t min_sges) {
  const uint32_t end = PutSges(kReceiveHeaderBytes, list, min_sges);
  wqe.set_oob_size(OobSize::kSize8).set_slots((end - kReceiveHeaderBytes) / kSgeBytes);
  abi::Store(bytes(), wqe);
  return Finish(end);
}

uint32_t WqeEncoder::PutSges(uint32_t offset, std::span<const ibv_sge> list, uint32_t min_sges) {
  for (size_t i = 0; i < std::max<size_t>(list.size(), min_sges); ++i, offset += kSgeBytes) {
    const ibv_sge& sge = i < list.size() ? list[i] : kDummySge;
    abi::Store(bytes() + offset,
               abi::WqeSge().set_address(sge.addr).set_key(sge.lkey).set_length(sge.length));
  }
  return offset;
}

uint32_t WqeEncoder::PutInline(uint32_t offset, std::span<const ibv_sge> list) {
  for (const ibv_sge& sge : list) {
    if (sge.length == 0) continue;
    std::memcpy(bytes() + offset, std::bit_cast<const void*>(sge.addr), sge.length);
    offset += sge.length;
  }
  return offset;
}

std::span<const std::byte> WqeEncoder::Finish(uint32_t end) {
  const uint32_t size = RoundUp(end, kUnitBytes);
  std::memset(bytes() + end, 0, size - end);
  return {bytes(), size};
}

}  // namespace belfry::verbs
