// Generated from rtl/spec/layouts/cqe.rdl.inc by `make registers`. Do not edit.
// clang-format off
#pragma once

#include <cstdint>
#include <string_view>

#include "sw/abi/layout.h"
#include "sw/abi/vendor_error.h"

namespace belfry::abi {  // NOLINTBEGIN(bugprone-branch-clone)

enum class CqeType : uint8_t {
  kNop = 0x0,
  kDatagram = 0x1,
  kDatagramImm = 0x2,
  kSend = 0x3,
  kSendImm = 0x4,
  kSendInv = 0x5,
  kWriteImm = 0x6,
  kArmed = 0x7,
  kLocalRequest = 0x8,
  kError = 0x22,
};

constexpr std::string_view Name(CqeType value) {
  switch (value) {
    case CqeType::kNop: return "nop";
    case CqeType::kDatagram: return "datagram";
    case CqeType::kDatagramImm: return "datagram_imm";
    case CqeType::kSend: return "send";
    case CqeType::kSendImm: return "send_imm";
    case CqeType::kSendInv: return "send_inv";
    case CqeType::kWriteImm: return "write_imm";
    case CqeType::kArmed: return "armed";
    case CqeType::kLocalRequest: return "local_request";
    case CqeType::kError: return "error";
  }
  return "unknown";
}

constexpr std::string_view Describe(CqeType value) {
  switch (value) {
    case CqeType::kNop: return "Never written.";
    case CqeType::kDatagram: return "A UD receive. Details: receive. With is_sq, a signalled UD or UC request. Details: sent.";
    case CqeType::kDatagramImm: return "A UD receive with an immediate. Details: receive.";
    case CqeType::kSend: return "An RC or UC receive. Details: receive.";
    case CqeType::kSendImm: return "The same, with an immediate.";
    case CqeType::kSendInv: return "The same, and a key was invalidated.";
    case CqeType::kWriteImm: return "A write with immediate used up a receive. Details: receive.";
    case CqeType::kArmed: return "A signalled RC request, or the armed PSN, is acknowledged. Details: armed.";
    case CqeType::kLocalRequest: return "A bind or a local invalidate is done. Details: local_request.";
    case CqeType::kError: return "A side of the QP has stopped. Details: error.";
  }
  return "";
}

enum class RqKind : uint8_t {
  kReceive = 0x0,
  kScatter = 0x1,
  kShared = 0x2,
};

constexpr std::string_view Name(RqKind value) {
  switch (value) {
    case RqKind::kReceive: return "receive";
    case RqKind::kScatter: return "scatter";
    case RqKind::kShared: return "shared";
  }
  return "unknown";
}

constexpr std::string_view Describe(RqKind value) {
  switch (value) {
    case RqKind::kReceive: return "A QP's receive queue, whose id is its QPN. SQ ids also end in 0.";
    case RqKind::kScatter: return "A QP's scatter lists of reads and atomics.";
    case RqKind::kShared: return "A shared receive queue.";
  }
  return "";
}

// The number by which doorbells and CQEs name a work queue.
struct QueueId : Layout<4, std::endian::little> {
  static constexpr Bits kKind{0, 2};
  [[nodiscard]] constexpr RqKind kind() const { return Get<RqKind, kKind>(); }
  constexpr QueueId& set_kind(RqKind value) { Set<kKind>(static_cast<uint64_t>(value)); return *this; }
  // The table index of the QP, or of the SRQ.
  static constexpr Bits kIndex{2, 22};
  [[nodiscard]] constexpr uint32_t index() const { return Get<uint32_t, kIndex>(); }
  constexpr QueueId& set_index(uint32_t value) { Set<kIndex>(static_cast<uint64_t>(value)); return *this; }
};
static_assert(sizeof(QueueId) == 4);

// The NIC writes a CQE in one piece. Software reads its owner first.
struct Cqe : Layout<64, std::endian::little> {
  static constexpr Bits kKind{0, 8};
  [[nodiscard]] constexpr CqeType kind() const { return Get<CqeType, kKind>(); }
  constexpr Cqe& set_kind(CqeType value) { Set<kKind>(static_cast<uint64_t>(value)); return *this; }
  // Of an error CQE.
  static constexpr Bits kVendorError{8, 10};
  [[nodiscard]] constexpr VendorError vendor_error() const { return Get<VendorError, kVendorError>(); }
  constexpr Cqe& set_vendor_error(VendorError value) { Set<kVendorError>(static_cast<uint64_t>(value)); return *this; }
  // Of the message, in bytes. On UD it includes the 40-byte GRH.
  static constexpr Bits kReceiveLength{32, 32};
  [[nodiscard]] constexpr uint32_t receive_length() const { return Get<uint32_t, kReceiveLength>(); }
  constexpr Cqe& set_receive_length(uint32_t value) { Set<kReceiveLength>(static_cast<uint64_t>(value)); return *this; }
  // On UD, the sender's QPN. Otherwise the last packet's PSN.
  static constexpr Bits kReceiveSource{64, 24};
  [[nodiscard]] constexpr uint32_t receive_source() const { return Get<uint32_t, kReceiveSource>(); }
  constexpr Cqe& set_receive_source(uint32_t value) { Set<kReceiveSource>(static_cast<uint64_t>(value)); return *this; }
  // Belfry's, on UD: the GRH is an IPv6 header.
  static constexpr Bits kReceiveIpv6{88, 1};
  [[nodiscard]] constexpr bool receive_ipv6() const { return Get<bool, kReceiveIpv6>(); }
  constexpr Cqe& set_receive_ipv6(bool value) { Set<kReceiveIpv6>(static_cast<uint64_t>(value)); return *this; }
  // The immediate, or the key that was invalidated.
  static constexpr Bits kReceiveImmediate{96, 32};
  [[nodiscard]] constexpr uint32_t receive_immediate() const { return Get<uint32_t, kReceiveImmediate>(); }
  constexpr Cqe& set_receive_immediate(uint32_t value) { Set<kReceiveImmediate>(static_cast<uint64_t>(value)); return *this; }
  // The WQE's free-running position, in bytes.
  static constexpr Bits kReceivePosition{128, 32};
  [[nodiscard]] constexpr uint32_t receive_position() const { return Get<uint32_t, kReceivePosition>(); }
  constexpr Cqe& set_receive_position(uint32_t value) { Set<kReceivePosition>(static_cast<uint64_t>(value)); return *this; }
  // Belfry's: on an SRQ, the QP that took the WQE.
  static constexpr Bits kReceiveQpn{160, 24};
  [[nodiscard]] constexpr uint32_t receive_qpn() const { return Get<uint32_t, kReceiveQpn>(); }
  constexpr Cqe& set_receive_qpn(uint32_t value) { Set<kReceiveQpn>(static_cast<uint64_t>(value)); return *this; }
  // The WQE's free-running position, in bytes.
  static constexpr Bits kSentPosition{32, 32};
  [[nodiscard]] constexpr uint32_t sent_position() const { return Get<uint32_t, kSentPosition>(); }
  constexpr Cqe& set_sent_position(uint32_t value) { Set<kSentPosition>(static_cast<uint64_t>(value)); return *this; }
  // Belfry's: the request's last PSN.
  static constexpr Bits kSentPsn{64, 24};
  [[nodiscard]] constexpr uint32_t sent_psn() const { return Get<uint32_t, kSentPsn>(); }
  constexpr Cqe& set_sent_psn(uint32_t value) { Set<kSentPsn>(static_cast<uint64_t>(value)); return *this; }
  // From the last acknowledgement.
  static constexpr Bits kArmedMsn{32, 24};
  [[nodiscard]] constexpr uint32_t armed_msn() const { return Get<uint32_t, kArmedMsn>(); }
  constexpr Cqe& set_armed_msn(uint32_t value) { Set<kArmedMsn>(static_cast<uint64_t>(value)); return *this; }
  // An AETH syndrome, always that of an ACK.
  static constexpr Bits kArmedSyndrome{56, 8};
  [[nodiscard]] constexpr uint32_t armed_syndrome() const { return Get<uint32_t, kArmedSyndrome>(); }
  constexpr Cqe& set_armed_syndrome(uint32_t value) { Set<kArmedSyndrome>(static_cast<uint64_t>(value)); return *this; }
  // The request's last PSN. After an arm: the highest PSN acknowledged.
  static constexpr Bits kArmedPsn{64, 24};
  [[nodiscard]] constexpr uint32_t armed_psn() const { return Get<uint32_t, kArmedPsn>(); }
  constexpr Cqe& set_armed_psn(uint32_t value) { Set<kArmedPsn>(static_cast<uint64_t>(value)); return *this; }
  // The next PSN.
  static constexpr Bits kLocalRequestPsn{32, 24};
  [[nodiscard]] constexpr uint32_t local_request_psn() const { return Get<uint32_t, kLocalRequestPsn>(); }
  constexpr Cqe& set_local_request_psn(uint32_t value) { Set<kLocalRequestPsn>(static_cast<uint64_t>(value)); return *this; }
  // The request's SSN.
  static constexpr Bits kLocalRequestSsn{64, 24};
  [[nodiscard]] constexpr uint32_t local_request_ssn() const { return Get<uint32_t, kLocalRequestSsn>(); }
  constexpr Cqe& set_local_request_ssn(uint32_t value) { Set<kLocalRequestSsn>(static_cast<uint64_t>(value)); return *this; }
  // Send side: from the last acknowledgement.
  static constexpr Bits kErrorMsn{32, 24};
  [[nodiscard]] constexpr uint32_t error_msn() const { return Get<uint32_t, kErrorMsn>(); }
  constexpr Cqe& set_error_msn(uint32_t value) { Set<kErrorMsn>(static_cast<uint64_t>(value)); return *this; }
  // Send side: its AETH syndrome.
  static constexpr Bits kErrorSyndrome{56, 8};
  [[nodiscard]] constexpr uint32_t error_syndrome() const { return Get<uint32_t, kErrorSyndrome>(); }
  constexpr Cqe& set_error_syndrome(uint32_t value) { Set<kErrorSyndrome>(static_cast<uint64_t>(value)); return *this; }
  // Send side: requests that end before this PSN succeeded, and the oldest other one takes the
  // error.
  static constexpr Bits kErrorPsn{64, 24};
  [[nodiscard]] constexpr uint32_t error_psn() const { return Get<uint32_t, kErrorPsn>(); }
  constexpr Cqe& set_error_psn(uint32_t value) { Set<kErrorPsn>(static_cast<uint64_t>(value)); return *this; }
  // Receive side: the responder's MSN.
  static constexpr Bits kErrorResponderMsn{96, 24};
  [[nodiscard]] constexpr uint32_t error_responder_msn() const { return Get<uint32_t, kErrorResponderMsn>(); }
  constexpr Cqe& set_error_responder_msn(uint32_t value) { Set<kErrorResponderMsn>(static_cast<uint64_t>(value)); return *this; }
  // Receive side: the responder's PSN.
  static constexpr Bits kErrorResponderPsn{128, 24};
  [[nodiscard]] constexpr uint32_t error_responder_psn() const { return Get<uint32_t, kErrorResponderPsn>(); }
  constexpr Cqe& set_error_responder_psn(uint32_t value) { Set<kErrorResponderPsn>(static_cast<uint64_t>(value)); return *this; }
  // Belfry's, receive side: on an SRQ, the QP.
  static constexpr Bits kErrorQpn{160, 24};
  [[nodiscard]] constexpr uint32_t error_qpn() const { return Get<uint32_t, kErrorQpn>(); }
  constexpr Cqe& set_error_qpn(uint32_t value) { Set<kErrorQpn>(static_cast<uint64_t>(value)); return *this; }
  // Belfry's, receive side: a WQE was in use, and takes the error.
  static constexpr Bits kErrorHasWqe{192, 1};
  [[nodiscard]] constexpr bool error_has_wqe() const { return Get<bool, kErrorHasWqe>(); }
  constexpr Cqe& set_error_has_wqe(bool value) { Set<kErrorHasWqe>(static_cast<uint64_t>(value)); return *this; }
  // Belfry's: that WQE's free-running position, in bytes. Send side, with cqe_per_request: every
  // WQE before this position succeeded.
  static constexpr Bits kErrorPosition{224, 32};
  [[nodiscard]] constexpr uint32_t error_position() const { return Get<uint32_t, kErrorPosition>(); }
  constexpr Cqe& set_error_position(uint32_t value) { Set<kErrorPosition>(static_cast<uint64_t>(value)); return *this; }
  // The cycle count, high half first, if the CQ has timestamps.
  static constexpr Bits kTimestampHigh{384, 32};
  [[nodiscard]] constexpr uint32_t timestamp_high() const { return Get<uint32_t, kTimestampHigh>(); }
  constexpr Cqe& set_timestamp_high(uint32_t value) { Set<kTimestampHigh>(static_cast<uint64_t>(value)); return *this; }
  static constexpr Bits kTimestampLow{416, 32};
  [[nodiscard]] constexpr uint32_t timestamp_low() const { return Get<uint32_t, kTimestampLow>(); }
  constexpr Cqe& set_timestamp_low(uint32_t value) { Set<kTimestampLow>(static_cast<uint64_t>(value)); return *this; }
  [[nodiscard]] constexpr uint64_t timestamp() const { return uint64_t{timestamp_high()} << 32 | timestamp_low(); }
  constexpr Cqe& set_timestamp(uint64_t value) { return set_timestamp_high(static_cast<uint32_t>(value >> 32)).set_timestamp_low(static_cast<uint32_t>(value)); }
  // The work queue that it speaks of.
  static constexpr Bits kQueueId{480, 24};
  [[nodiscard]] constexpr uint32_t queue_id() const { return Get<uint32_t, kQueueId>(); }
  constexpr Cqe& set_queue_id(uint32_t value) { Set<kQueueId>(static_cast<uint64_t>(value)); return *this; }
  // That is an SQ id, not an RQ id.
  static constexpr Bits kIsSq{504, 1};
  [[nodiscard]] constexpr bool is_sq() const { return Get<bool, kIsSq>(); }
  constexpr Cqe& set_is_sq(bool value) { Set<kIsSq>(static_cast<uint64_t>(value)); return *this; }
  // The ring's lap, modulo 8. The first is 1.
  static constexpr Bits kOwner{509, 3};
  [[nodiscard]] constexpr uint32_t owner() const { return Get<uint32_t, kOwner>(); }
  constexpr Cqe& set_owner(uint32_t value) { Set<kOwner>(static_cast<uint64_t>(value)); return *this; }
};
static_assert(sizeof(Cqe) == 64);

}  // namespace belfry::abi
// NOLINTEND(bugprone-branch-clone)
