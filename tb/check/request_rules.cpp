// The requests that a NIC sends, judged by the send WQEs that it read.
#include <fmt/core.h>

#include <algorithm>

#include "tb/check/transmit_checker.h"

namespace belfry::check {
namespace {

using abi::WqeOpcode;
using roce::OpcodeInfo;
using tb::kLineBytes;

constexpr size_t kShortOobEnd = 32;
constexpr uint32_t kUseOwnQkey = 0x8000'0000;
constexpr size_t kMostReadsKept = 64;

// Its length is not that of a payload.
bool Fetches(WqeOpcode opcode) {
  return opcode == WqeOpcode::kRead || opcode == WqeOpcode::kFetchAdd ||
         opcode == WqeOpcode::kCompareSwap || opcode == WqeOpcode::kFlush;
}

// The RC opcode of one of a request's packets. Nothing if the request has none.
std::optional<unsigned> OperationOf(WqeOpcode opcode, bool first, bool last) {
  using namespace roce;  // NOLINT(google-build-using-namespace)
  const auto send = [&](roce::Opcode only, roce::Opcode at_end) {
    return last ? (first ? only : at_end) : (first ? kSendFirst : kSendMiddle);
  };
  const auto write = [&](roce::Opcode only, roce::Opcode at_end) {
    return last ? (first ? only : at_end) : (first ? kWriteFirst : kWriteMiddle);
  };
  switch (opcode) {
    case WqeOpcode::kUdSend:
    case WqeOpcode::kSend:
      return send(kSendOnly, kSendLast);
    case WqeOpcode::kUdSendImm:
    case WqeOpcode::kSendImm:
      return send(kSendOnlyImm, kSendLastImm);
    case WqeOpcode::kSendInv:
      return send(kSendOnlyInv, kSendLastInv);
    case WqeOpcode::kWrite:
      return write(kWriteOnly, kWriteLast);
    case WqeOpcode::kWriteImm:
      return write(kWriteOnlyImm, kWriteLastImm);
    case WqeOpcode::kRead:
      return kReadRequest;
    case WqeOpcode::kFetchAdd:
      return kFetchAdd;
    case WqeOpcode::kCompareSwap:
      return kCompareSwap;
    case WqeOpcode::kFlush:
      return kFlush;
    case WqeOpcode::kAtomicWrite:
      return kAtomicWrite;
    default:
      return std::nullopt;
  }
}

// Its SGEs, or its inline data in the ring.
MessageBuffer PayloadOf(const abi::SendWqe& wqe, const BeatLog& log, uint64_t position,
                        const Ring& ring) {
  const size_t start =
      wqe.oob_size() == abi::OobSize::kSize40 ? abi::SendWqe::kBytes : kShortOobEnd;
  if (!wqe.sgl_direct()) return {log, position + start, wqe.slots() - wqe.padding_slots()};
  const uint64_t address = log[position / kLineBytes].address + (position % kLineBytes);
  const uint64_t offset = (address + start - ring.address) % ring.bytes;
  const auto before_wrap = std::min<uint64_t>(wqe.inline_length(), ring.bytes - offset);
  return MessageBuffer({0, ring.address + offset, before_wrap},
                       {0, ring.address, wqe.inline_length() - before_wrap});
}

Route RouteOfDatagram(const abi::SendWqe& wqe) {
  return {wqe.datagram_mac(),        wqe.datagram_ip(),        wqe.ssn(),
          wqe.datagram_udp_source(), wqe.datagram_hop_limit(), wqe.datagram_traffic_class(),
          wqe.datagram_prefix(),     wqe.datagram_pcp()};
}

// Compares the extension headers of the packet that starts at that offset in the message.
bool MatchExtensions(const roce::PacketView& packet, const OpcodeInfo& info,
                     const abi::SendWqe& wqe, uint64_t offset, uint32_t qpn, uint32_t own_qkey,
                     Mismatch& mismatch) {
  const auto same = [&](OpcodeInfo::Header header, const char* name, uint64_t actual,
                        uint64_t expected) {
    return !info.has(header) || SameField(name, actual, expected, "its WQE", mismatch);
  };
  uint32_t immediate = wqe.send_immediate();
  if (info.kind == OpcodeInfo::kWrite) immediate = wqe.rdma_immediate();
  if (packet.datagram()) immediate = wqe.datagram_immediate();
  const uint32_t qkey = (wqe.datagram_qkey() & kUseOwnQkey) != 0 ? own_qkey : wqe.datagram_qkey();
  return same(OpcodeInfo::kXrcEth, "SRQ number", packet.srqn, wqe.ssn()) &&
         same(OpcodeInfo::kFeth, "placement type", packet.flush_placement, wqe.flush_placement()) &&
         same(OpcodeInfo::kFeth, "selectivity level", packet.flush_level,
              wqe.flush_selectivity()) &&
         same(OpcodeInfo::kReth, "address", packet.address, wqe.rdma_address() + offset) &&
         same(OpcodeInfo::kReth, "R_Key", packet.key, wqe.rdma_rkey()) &&
         same(OpcodeInfo::kReth, "DMA length", packet.length, wqe.rdma_length() - offset) &&
         same(OpcodeInfo::kAtomicEth, "address", packet.address, wqe.atomic_address()) &&
         same(OpcodeInfo::kAtomicEth, "R_Key", packet.key, wqe.atomic_rkey()) &&
         same(OpcodeInfo::kAtomicEth, "operand", packet.swap_add, wqe.atomic_swap_add()) &&
         same(OpcodeInfo::kAtomicEth, "compare value", packet.compare, wqe.atomic_compare()) &&
         same(OpcodeInfo::kImmediate, "immediate", packet.immediate, immediate) &&
         same(OpcodeInfo::kIeth, "key to invalidate", packet.immediate, wqe.invalidate_key()) &&
         same(OpcodeInfo::kDeth, "Q_Key", packet.qkey, qkey) &&
         same(OpcodeInfo::kDeth, "source QP", packet.source_qpn, qpn);
}

}  // namespace

// Software assigns the PSNs, so a WQE can be known without following its ring: any 32 bytes that
// were read from one may be its start.
std::optional<TransmitChecker::MatchedWqe> TransmitChecker::FindWqe(Mismatch& mismatch) {
  const BeatLog& log = nic_.send_wqes;
  const bool starts_wqe = info_.first && info_.kind != OpcodeInfo::kRead;
  MatchedWqe match;
  const auto starts_at = [&](uint64_t position) {
    const LoggedBeat& beat = log[position / kLineBytes];
    const auto wqe = LoadAt<abi::SendWqe>(log, position);
    if (!wqe || beat.tag == NicView::kNoQueue || wqe->slots() <= wqe->padding_slots() ||
        (starts_wqe ? wqe->psn() != packet_.psn : PsnBefore(packet_.psn, wqe->psn()))) {
      return false;
    }
    match = {.qp = static_cast<uint32_t>(beat.tag), .cycle = beat.cycle};
    const History<QpConfig>* configs = nic_.device.qp(match.qp);
    if (configs == nullptr || !configs->Any(beat.cycle, [&](const QpConfig& config) {
          match.config = config;
          return config.ring.Holds(beat.address) && MatchWqe(*wqe, position, match, mismatch);
        })) {
      return false;
    }
    next_wqe_ = position + (info_.last ? kWqeUnitBytes : 0);
    return true;
  };
  const auto found = log.Search(0, next_wqe_ / kLineBytes, [&](uint64_t index) {
    return starts_at(index * kLineBytes) || starts_at((index * kLineBytes) + kWqeUnitBytes);
  });
  return found ? std::optional(match) : std::nullopt;
}

bool TransmitChecker::MatchWqe(const abi::SendWqe& wqe, uint64_t position, MatchedWqe& match,
                               Mismatch& mismatch) {
  const QpConfig& config = match.config;
  const Route route = config.service == roce::kUd ? RouteOfDatagram(wqe) : config.route;
  if (route.ip != packet_.destination_ip || route.qpn != packet_.qpn) return false;

  const MessageBuffer buffer = PayloadOf(wqe, nic_.send_wqes, position, config.ring);
  const bool fetches = Fetches(wqe.opcode());
  const uint64_t length = fetches ? wqe.rdma_length() : buffer.length();
  const uint32_t packets = wqe.opcode() == WqeOpcode::kFlush ? 1 : config.PacketsIn(length);
  const uint32_t before = (packet_.psn - wqe.psn()) & roce::kPsnMask;
  const bool last = fetches || before + 1 == packets;
  const auto operation = OperationOf(wqe.opcode(), before == 0, last);
  if (before >= packets || !operation) return false;

  const uint64_t offset = uint64_t{before} * config.mtu;
  const bool may_solicit = last && !fetches && wqe.opcode() != WqeOpcode::kWrite &&
                           wqe.opcode() != WqeOpcode::kAtomicWrite;
  const bool needs_ack = config.reliable() && last && !fetches;
  const auto same = [&](const char* name, uint64_t actual, uint64_t expected) {
    return SameField(name, actual, expected, "its WQE", mismatch);
  };
  match.psns = fetches ? packets - before : 1;
  return same("opcode", packet_.opcode, config.service | *operation) &&
         same("payload length", packet_.payload.size(),
              fetches ? 0 : std::min<uint64_t>(config.mtu, length - offset)) &&
         same("solicited bit", packet_.solicited, wqe.solicited() && may_solicit) &&
         (!needs_ack || same("AckReq bit", packet_.ack_request, 1)) &&
         MatchRoute(route, mismatch) &&
         MatchExtensions(packet_, info_, wqe, offset, QpnOf(match.qp), config.qkey, mismatch) &&
         MatchPayload(buffer, offset,
                      {.pd = config.pd, .since = match.cycle, .direct = wqe.sgl_direct()},
                      mismatch);
}

void TransmitChecker::CheckSequence(const MatchedWqe& match) {
  RequesterState& requester = nic_.qps[match.qp].requester;
  PsnBounds& sent = requester.sent;
  if (!sent.known()) return;
  const bool is_new = packet_.psn == sent.limit();
  if (match.cycle < requester.started) {
    // The QP has been started again, and this packet may belong to either of its lives.
    if (is_new) sent.Extend(packet_.psn, match.psns);
    requester.may_repeat = true;
    return;
  }
  const bool reliable = packet_.reliable();
  if (!sent.MayHaveReached(packet_.psn)) {
    return Fail(fmt::format("skipped a PSN: the next is {:#x}", sent.limit()));
  }
  if (!is_new && !reliable && !requester.may_repeat) {
    return Fail("sent a packet again, which only RC may do");
  }
  sent.Extend(packet_.psn, match.psns);
  if (!reliable) sent.Confirm(sent.limit());
  if (!is_new) return;
  if (requester.drained && reliable) return Fail("began a request after its SQ drained event");
  if (!TakesReadSlot(info_)) return;

  if (requester.open_reads.size() >= match.config.max_rd_atomic) {
    return Fail(fmt::format("has more reads and atomics outstanding than max_rd_atomic, {}",
                            match.config.max_rd_atomic));
  }
  requester.open_reads.push_back({packet_.psn, match.psns});
  requester.reads.push_back({packet_.psn, match.psns});
  if (requester.reads.size() > kMostReadsKept) {
    requester.responses.RaiseFloor(requester.reads.front().end());
    requester.reads.pop_front();
  }
}

}  // namespace belfry::check
