#include "sw/verbs/wqe.h"

#include <endian.h>

#include <algorithm>
#include <cstring>

#include "sw/verbs/gdma.h"

namespace belfry::verbs {
namespace {

constexpr uint32_t kSgeBytes = 16;
constexpr uint32_t kReceiveHeaderBytes = 16;
constexpr uint32_t kShortHeaderBytes = 32;
constexpr uint32_t kLongHeaderBytes = 48;

// Word 1 of a WQE.
constexpr uint32_t kReceiveSizeCode = 2 << 8;
constexpr uint32_t kShortSizeCode = 6 << 8;
constexpr uint32_t kLongSizeCode = 7 << 8;
constexpr uint32_t kCheckSn = 1U << 30;
constexpr uint32_t kSglDirect = 1U << 31;

// Word 2 of a send WQE.
constexpr uint32_t kFence = 1 << 5;
constexpr uint32_t kSignaled = 1 << 6;
constexpr uint32_t kSolicited = 1 << 7;
constexpr uint32_t kUdSend = 0;
constexpr uint32_t kUdSendImm = 1;

constexpr uint32_t kWindowRights = 0x1F;
constexpr uint32_t kWindowType2 = 1 << 8;

constexpr ibv_sge kDummySge{.addr = 1, .length = 0, .lkey = 0};

using enum Operation::Kind;

// Indexed by ibv_wr_opcode.
// clang-format off
constexpr std::array<Operation, 10> kOperations{{
    //           completion         long   receive UC     UD
    {5,  kPush,  IBV_WC_RDMA_WRITE, false, false,  true,  false},  // write
    {6,  kPush,  IBV_WC_RDMA_WRITE, true,  true,   true,  false},  // write with immediate
    {2,  kPush,  IBV_WC_SEND,       false, true,   true,  true},   // send
    {3,  kPush,  IBV_WC_SEND,       false, true,   true,  true},   // send with immediate
    {7,  kFetch, IBV_WC_RDMA_READ,  false, false,  false, false},
    {31, kFetch, IBV_WC_COMP_SWAP,  true,  false,  false, false},
    {30, kFetch, IBV_WC_FETCH_ADD,  true,  false,  false, false},
    {12, kLocal, IBV_WC_LOCAL_INV,  false, false,  true,  false},
    {29, kLocal, IBV_WC_BIND_MW,    true,  false,  true,  false},
    {4,  kPush,  IBV_WC_SEND,       false, true,   false, false},  // send with invalidate
}};
// clang-format on

}  // namespace

const Operation* FindOperation(ibv_wr_opcode opcode, ibv_qp_type service) {
  if (static_cast<size_t>(opcode) >= kOperations.size()) return nullptr;
  const Operation& operation = kOperations[opcode];
  if (service == IBV_QPT_UC && !operation.on_uc) return nullptr;
  if (service == IBV_QPT_UD && !operation.on_ud) return nullptr;
  return &operation;
}

uint32_t SendWqeBytes(uint32_t sges, uint32_t inline_bytes) {
  return RoundUp(kLongHeaderBytes + std::max(std::max(sges, 1U) * kSgeBytes, inline_bytes),
                 kUnitBytes);
}

uint32_t ReceiveWqeBytes(uint32_t sges) {
  return RoundUp(kReceiveHeaderBytes + std::max(sges, 1U) * kSgeBytes, kUnitBytes);
}

uint32_t InlineCapacity(uint32_t send_wqe_bytes) { return send_wqe_bytes - kLongHeaderBytes; }

std::span<const std::byte> WqeEncoder::Send(const ibv_send_wr& request, const Operation& operation,
                                            const SendContext& context) {
  const bool datagram = context.service == IBV_QPT_UD;
  const bool long_header = datagram || operation.long_header;
  const uint32_t header = long_header ? kLongHeaderBytes : kShortHeaderBytes;
  std::memset(bytes(), 0, kLongHeaderBytes);

  words_[1] = (long_header ? kLongSizeCode : kShortSizeCode) | context.mtu << 16;
  words_[2] = context.psn << 8 | (context.signaled ? kSignaled : 0);
  if ((request.send_flags & IBV_SEND_FENCE) != 0) words_[2] |= kFence;
  if ((request.send_flags & IBV_SEND_SOLICITED) != 0) words_[2] |= kSolicited;
  if (datagram) {
    PutDatagram(request);
  } else {
    if (operation.takes_receive) words_[1] |= kCheckSn;
    words_[2] |= operation.opcode;
    words_[3] = context.ssn & kSequenceMask;
    PutOperands(request, context.length);
  }

  std::span<const ibv_sge> list;
  if (operation.kind == kPush) list = SgesOf(request.sg_list, request.num_sge);
  uint32_t end = 0;
  if (list.empty() || (request.send_flags & IBV_SEND_INLINE) == 0) {
    end = PutSges(header, list, 1);
  } else if (context.length == 0) {
    end = PutSges(header, {}, 1);
  } else {
    words_[0] = context.length << 6;
    words_[1] |= kSglDirect;
    end = PutInline(header, list);
  }
  const uint32_t slots = (RoundUp(end, kUnitBytes) - header) / kSgeBytes;
  words_[0] |= slots - RoundUp(end - header, kSgeBytes) / kSgeBytes;
  words_[1] |= slots;
  return Finish(end);
}

std::span<const std::byte> WqeEncoder::Receive(std::span<const ibv_sge> list, uint32_t min_sges) {
  std::memset(bytes(), 0, kReceiveHeaderBytes);
  const uint32_t end = PutSges(kReceiveHeaderBytes, list, min_sges);
  words_[1] = kReceiveSizeCode | (end - kReceiveHeaderBytes) / kSgeBytes;
  return Finish(end);
}

std::span<const std::byte> WqeEncoder::Scatter(std::span<const ibv_sge> list, uint32_t psn) {
  const auto wqe = Receive(list, 1);
  words_[1] |= kCheckSn;
  words_[2] = psn & kSequenceMask;
  return wqe;
}

void WqeEncoder::PutOperands(const ibv_send_wr& request, uint32_t length) {
  switch (request.opcode) {
    case IBV_WR_SEND_WITH_IMM:
      words_[4] = be32toh(request.imm_data);
      break;
    case IBV_WR_SEND_WITH_INV:
    case IBV_WR_LOCAL_INV:
      words_[4] = request.invalidate_rkey;
      break;
    case IBV_WR_RDMA_WRITE_WITH_IMM:
      words_[8] = be32toh(request.imm_data);
      [[fallthrough]];
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_READ:
      PutAddress(request.wr.rdma.remote_addr);
      words_[6] = request.wr.rdma.rkey;
      words_[7] = length;
      break;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
    case IBV_WR_ATOMIC_FETCH_AND_ADD: {
      const auto& atomic = request.wr.atomic;
      const bool swap = request.opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
      PutAddress(atomic.remote_addr);
      words_[6] = atomic.rkey;
      words_[7] = length;
      Put64(8, swap ? atomic.swap : atomic.compare_add);
      Put64(10, swap ? atomic.compare_add : 0);
      break;
    }
    case IBV_WR_BIND_MW:
      PutBind(request);
      break;
    default:
      break;
  }
}

void WqeEncoder::PutDatagram(const ibv_send_wr& request) {
  const bool immediate = request.opcode == IBV_WR_SEND_WITH_IMM;
  const uapi::Path& path = static_cast<const AddressHandle*>(request.wr.ud.ah)->path;
  words_[2] |= immediate ? kUdSendImm : kUdSend;
  words_[3] = request.wr.ud.remote_qpn & kSequenceMask;
  words_[4] = request.wr.ud.remote_qkey;
  words_[5] = immediate ? be32toh(request.imm_data) : 0;
  words_[8] = path.ip;
  Put64(9, uint64_t{path.udp_source} << 48 | path.mac);
  words_[11] = uint32_t{path.traffic_class} << 8 | path.hop_limit;
}

void WqeEncoder::PutBind(const ibv_send_wr& request) {
  const ibv_mw& window = *request.bind_mw.mw;
  const ibv_mw_bind_info& bind = request.bind_mw.bind_info;
  PutAddress(bind.addr);
  words_[6] = window.rkey;
  words_[7] = request.bind_mw.rkey;
  Put64(8, bind.length);
  words_[10] = bind.mr != nullptr ? bind.mr->lkey : 0;
  words_[11] =
      (bind.mw_access_flags & kWindowRights) | (window.type == IBV_MW_TYPE_2 ? kWindowType2 : 0);
}

// The one field whose high half comes first.
void WqeEncoder::PutAddress(uint64_t address) { Put64(4, std::rotl(address, 32)); }

void WqeEncoder::Put64(size_t word, uint64_t value) {
  std::memcpy(&words_[word], &value, sizeof(value));
}

uint32_t WqeEncoder::PutSges(uint32_t offset, std::span<const ibv_sge> list, uint32_t min_sges) {
  for (size_t i = 0; i < std::max<size_t>(list.size(), min_sges); ++i, offset += kSgeBytes) {
    const ibv_sge& sge = i < list.size() ? list[i] : kDummySge;
    const size_t word = offset / 4;
    Put64(word, sge.addr);
    words_[word + 2] = sge.lkey;
    words_[word + 3] = sge.length;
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
