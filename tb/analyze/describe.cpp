#include "tb/analyze/describe.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "sw/abi/completion_status.h"
#include "sw/abi/page_table.h"
#include "sw/driver/nic_regs.h"
#include "sw/workloads/kit.h"
#include "tb/analyze/decode.h"
#include "tb/analyze/text.h"

namespace belfry::analyze {
namespace {

using abi::AccessPurpose;
using abi::CqeType;
using abi::EventType;
using abi::RefusalProbe;
using abi::VendorError;
using abi::WqeOpcode;
using nic_regs::KeyKind;

template <typename Code>
using Entry = std::pair<Code, std::string_view>;

// Each completes "the request failed, because".
constexpr auto kVendorErrors = std::to_array<Entry<VendorError>>({
    {VendorError::kRxInvalidRequest, "the incoming request was invalid"},
    {VendorError::kRxPacketLength, "a packet had the wrong length"},
    {VendorError::kRxRkeyInvalid, "the incoming rkey is not valid"},
    {VendorError::kRxRkeyRights, "the incoming rkey lacks the right"},
    {VendorError::kRxRkeyRange, "the incoming request reaches outside its region"},
    {VendorError::kRxMessageOverflow, "the message is longer than the receive buffer"},
    {VendorError::kRxMalformedWqe, "the receive WQE is malformed"},
    {VendorError::kRxBusError, "its memory gave a bus error"},
    {VendorError::kRxReadLengthMismatch, "a read response had the wrong length"},
    {VendorError::kRxNoWqe, "no scatter list was posted for the response"},
    {VendorError::kRxSgeInvalid, "a scatter lkey is not valid"},
    {VendorError::kRxInvalidRequestNak, "the responder found the request invalid"},
    {VendorError::kRxRemoteAccessNak, "the responder refused the access"},
    {VendorError::kRxRemoteOperationNak, "the responder could not carry it out"},
    {VendorError::kRxRnrNak, "its RNR retries are used up"},
    {VendorError::kRxSgeRights, "a scatter lkey is not writable"},
    {VendorError::kRxSgeRange, "a scatter entry reaches outside its region"},
    {VendorError::kTxRetryLimit, "its retries are used up"},
    {VendorError::kFlushed, "the QP entered ERR"},
    {VendorError::kTxCorruptedWqe, "its WQE's header is corrupt"},
    {VendorError::kTxWqeBusError, "reading its WQE gave a bus error"},
    {VendorError::kTxKeyRights, "a gather lkey lacks the right"},
    {VendorError::kTxKeyRange, "a gather entry reaches outside its region"},
    {VendorError::kTxKeyInvalid, "a gather lkey is not valid"},
    {VendorError::kTxPayloadBusError, "reading its payload gave a bus error"},
    {VendorError::kTxInvalidState, "its doorbell was rung before the QP reached RTS"},
    {VendorError::kTxMisbehavingClient, "a doorbell's position lies outside the ring"},
    {VendorError::kTxMalformedSize, "its WQE has the wrong size for its opcode"},
    {VendorError::kTxMalformedField, "a field of its WQE is wrong, such as the PSN"},
    {VendorError::kTxUnsupported, "the QP does not support its opcode"},
    {VendorError::kTxLengthError, "the lengths in its WQE disagree"},
    {VendorError::kTxMtuError, "the MTU in its WQE is not the QP's"},
    {VendorError::kKeyOpAbsent, "the key does not exist"},
    {VendorError::kKeyOpBadIndex, "the key's index is wrong"},
    {VendorError::kKeyOpBadTag, "the key's tag is wrong"},
    {VendorError::kKeyOpWrongDomain, "the key belongs to another protection domain"},
    {VendorError::kKeyOpRights, "the region does not grant those rights"},
    {VendorError::kKeyOpRange, "the window reaches outside its region"},
    {VendorError::kKeyOpIllegal, "the key is of the wrong kind, or in the wrong state"},
    {VendorError::kRxBadResponse, "the response was of the wrong kind or size"},
    {VendorError::kPageFaultFailed, "a page fault could not be resolved"},
    {VendorError::kTxMessageTooLong, "the message is too long"},
});

constexpr std::string_view kUnknownProblem = "of an unknown problem";

constexpr auto kCqeTypes = std::to_array<Entry<CqeType>>({
    {CqeType::kDatagram, "datagram"},
    {CqeType::kDatagramImm, "datagram with immediate"},
    {CqeType::kSend, "send"},
    {CqeType::kSendImm, "send with immediate"},
    {CqeType::kSendInv, "send with invalidate"},
    {CqeType::kWriteImm, "write with immediate"},
    {CqeType::kArmed, "armed completion"},
    {CqeType::kLocalRequest, "local request"},
    {CqeType::kError, "error"},
});

constexpr auto kEvents = std::to_array<Entry<EventType>>({
    {EventType::kCompletion, "completion"},
    {EventType::kTest, "test"},
    {EventType::kQpFatal, "QP fatal"},
    {EventType::kEstablished, "communication established"},
    {EventType::kSqDrained, "SQ drained"},
    {EventType::kCqError, "CQ error"},
    {EventType::kDeviceFatal, "device fatal"},
    {EventType::kPortChange, "port change"},
    {EventType::kRequestError, "QP request error"},
    {EventType::kAccessError, "QP access error"},
    {EventType::kLastWqe, "last WQE reached"},
    {EventType::kSrqLimit, "SRQ limit"},
});

constexpr auto kOpcodes = std::to_array<Entry<WqeOpcode>>({
    {WqeOpcode::kUdSend, "UD send"},
    {WqeOpcode::kUdSendImm, "UD send with immediate"},
    {WqeOpcode::kSend, "send"},
    {WqeOpcode::kSendImm, "send with immediate"},
    {WqeOpcode::kSendInv, "send with invalidate"},
    {WqeOpcode::kWrite, "write to"},
    {WqeOpcode::kWriteImm, "write with immediate to"},
    {WqeOpcode::kRead, "read from"},
    {WqeOpcode::kInvalidate, "local invalidate"},
    {WqeOpcode::kFastInvalidate, "fast invalidate"},
    {WqeOpcode::kFastRegister, "fast registration"},
    {WqeOpcode::kBind, "bind of a window"},
    {WqeOpcode::kFlush, "flush at"},
    {WqeOpcode::kAtomicWrite, "atomic write to"},
    {WqeOpcode::kFetchAdd, "fetch-and-add at"},
    {WqeOpcode::kCompareSwap, "compare-and-swap at"},
});

constexpr auto kRights = std::to_array<Entry<AccessPurpose>>({
    {AccessPurpose::kLocalWrite, "IBV_ACCESS_LOCAL_WRITE"},
    {AccessPurpose::kRemoteRead, "IBV_ACCESS_REMOTE_READ"},
    {AccessPurpose::kRemoteWrite, "IBV_ACCESS_REMOTE_WRITE"},
    {AccessPurpose::kRemoteAtomic, "IBV_ACCESS_REMOTE_ATOMIC"},
    {AccessPurpose::kRemoteAtomicWrite, "IBV_ACCESS_REMOTE_WRITE"},
    {AccessPurpose::kRemoteFlush, "IBV_ACCESS_FLUSH_GLOBAL"},
    {AccessPurpose::kRemoteRegionFlush, "IBV_ACCESS_FLUSH_GLOBAL"},
});

template <typename Code, size_t kSize>
std::string_view Find(const std::array<Entry<Code>, kSize>& table, Code code,
                      std::string_view otherwise) {
  const auto found = std::ranges::find(table, code, &Entry<Code>::first);
  return found == table.end() ? otherwise : found->second;
}

std::string WhyKeyIsBad(const RefusalProbe& refusal) {
  const bool window = KeyKind(refusal.kind) >= KeyKind::kWindow1;
  if (KeyKind(refusal.kind) == KeyKind::kFree) return "no region or window has that key";
  auto key = Unpack<abi::MemoryKey>(refusal.key);
  if (key.tag() != refusal.tag) {
    return fmt::format("that key is stale or mistyped: its table entry now holds key {:#x}",
                       key.set_tag(refusal.tag).words[0]);
  }
  if (window && !IsRemote(refusal)) return "a window's key is not an lkey";
  if (window && refusal.bound == 0) return "the window is not bound";
  if (KeyKind(refusal.kind) == KeyKind::kWindow2 && refusal.window_qpn != refusal.qpn) {
    return fmt::format("the window is bound to QP {}", refusal.window_qpn);
  }
  if (!window && refusal.key_pd == refusal.pd) return "the fast key is not registered";
  return fmt::format("the key is in protection domain {} and the queue in {}", refusal.key_pd,
                     refusal.pd);
}

}  // namespace

std::string TitleOf(const abi::WqeProbe& wqe) {
  const auto opcode = WqeOpcode(wqe.opcode);
  const std::string_view name = Find(kOpcodes, opcode, "");
  if (name.empty()) return fmt::format("WQE with opcode {}", wqe.opcode);
  if (opcode == WqeOpcode::kInvalidate || opcode == WqeOpcode::kFastInvalidate) {
    // The probe reports every WQE's operands as those of an RDMA operation.
    return fmt::format("{} of key {:#x}", name,
                       abi::SendWqe().set_rdma_address(wqe.remote_address).invalidate_key());
  }
  if (opcode == WqeOpcode::kBind) return fmt::format("{} with key {:#x}", name, wqe.rkey);
  if (opcode == WqeOpcode::kFastRegister) {
    return fmt::format("{} of key {:#x} at {:#x}", name, wqe.rkey, wqe.remote_address);
  }
  if (opcode == WqeOpcode::kFlush) {
    return fmt::format("{} {:#x} with rkey {:#x}", name, wqe.remote_address, wqe.rkey);
  }
  if (opcode < WqeOpcode::kWrite) return fmt::format("{} of {}", name, Count(wqe.length, "byte"));
  return fmt::format("{} {:#x}+{} with rkey {:#x}", name, wqe.remote_address, wqe.length, wqe.rkey);
}

std::string_view OperationOf(const abi::WqeProbe& wqe) {
  const auto opcode = WqeOpcode(wqe.opcode);
  if (opcode < WqeOpcode::kWrite) return "send";
  if (opcode < WqeOpcode::kRead) return "write";
  if (opcode == WqeOpcode::kRead) return "read";
  if (opcode == WqeOpcode::kFlush) return "flush";
  if (opcode == WqeOpcode::kAtomicWrite) return "atomic write";
  return IsAtomic(wqe) ? "atomic" : "key operation";
}

std::string WhyRefused(const RefusalProbe& refusal) {
  const std::string_view kind = KeyKind(refusal.kind) == KeyKind::kRegion ? "region" : "window";
  if (abi::TranslationStatus(refusal.status) == abi::TranslationStatus::kBadKey)
    return WhyKeyIsBad(refusal);
  if (abi::TranslationStatus(refusal.status) == abi::TranslationStatus::kBadRights) {
    return fmt::format("the {} lacks {}", kind,
                       Find(kRights, AccessPurpose(refusal.purpose), "the right"));
  }
  const std::string bounds = fmt::format("(it is {:#x}+{})", refusal.start, refusal.length);
  if (refusal.address < refusal.start) {
    return fmt::format("the {} starts {} later {}", kind,
                       Count(refusal.start - refusal.address, "byte"), bounds);
  }
  const uint64_t excess = refusal.address - refusal.start + refusal.span - refusal.length;
  return fmt::format("the {} ends {} earlier {}", kind, Count(excess, "byte"), bounds);
}

std::string AccessOf(const RefusalProbe& refusal) {
  const bool flush = AccessPurpose(refusal.purpose) >= AccessPurpose::kRemoteFlush;
  const bool read = AccessPurpose(refusal.purpose) == AccessPurpose::kLocalRead ||
                    AccessPurpose(refusal.purpose) == AccessPurpose::kRemoteRead;
  return fmt::format("{} {:#x}+{} with {}key {:#x}",
                     flush ? "flushing" : (read ? "reading" : "writing"), refusal.address,
                     refusal.span, IsRemote(refusal) ? 'r' : 'l', refusal.key);
}

std::string_view ProblemText(abi::Problem problem) {
  return Describe(problem).empty() ? kUnknownProblem : Describe(problem);
}

std::string_view DropText(const abi::DropProbe& drop) {
  const std::string_view text = Describe(abi::DropReason(std::countr_zero(drop.reasons)));
  return text.empty() ? kUnknownProblem : text;
}

std::string_view VendorMeaning(VendorError vendor) {
  return Find(kVendorErrors, vendor, "of an unknown error");
}

ibv_wc_status StatusOf(VendorError vendor, bool bind) {
  return abi::CompletionStatusOf(vendor, bind ? IBV_WC_BIND_MW : IBV_WC_SEND);
}

std::string_view StatusName(VendorError vendor, bool bind) {
  return workloads::StatusName(StatusOf(vendor, bind));
}

std::string_view CqeTypeName(CqeType type) { return Find(kCqeTypes, type, Name(type)); }
std::string_view EventName(EventType type) { return Find(kEvents, type, Name(type)); }

std::string DetailOf(const roce::PacketView& packet) {
  if (packet.gap_report()) {
    const bool requests = packet.syndrome == roce::kRequestsMissing;
    return fmt::format("PSN {:#x}, {} missing, to QP {}", packet.psn,
                       Count(packet.msn, requests ? "request" : "response"), packet.qpn);
  }
  return fmt::format(
      "PSN {:#x}{}, to QP {}{}{}{}{}{}", packet.psn,
      packet.payload_bytes == 0 ? "" : ", " + Count(packet.payload_bytes, "byte"), packet.qpn,
      packet.xrc() && !packet.response() ? fmt::format(" and SRQ {}", packet.srqn) : "",
      packet.ipv6 ? " at " + packet.destination().Text() : "",
      packet.vlan == 0 ? "" : fmt::format(" on VLAN {}", packet.vlan),
      packet.solicited ? ", solicited" : "", packet.ack_request ? ", asks for an ACK" : "");
}

std::string DetailOf(const abi::FaultEqe& eqe) {
  switch (eqe.subtype()) {
    case abi::FaultSubtype::kWqe:
      return fmt::format("page fault in a WQE of queue {}, token {:#x}, {} committed",
                         eqe.wqe_queue(), eqe.wqe_token(),
                         Count(eqe.wqe_bytes_committed(), "byte"));
    case abi::FaultSubtype::kRdma:
      return fmt::format("page fault in RDMA to {:#x}+{} with key {:#x}, token {:#x}",
                         eqe.rdma_address(), eqe.rdma_length(), eqe.rdma_key(), eqe.rdma_token());
    default:
      return fmt::format("page fault on {} at {:#x} with key {:#x}, token {:#x}",
                         Count(eqe.memory_pages(), "page"), eqe.memory_address(), eqe.memory_key(),
                         eqe.memory_token());
  }
}

}  // namespace belfry::analyze
