// Generated from rtl/spec/layouts/vendor_error.rdl.inc by `make registers`. Do not edit.
// clang-format off
#pragma once

#include <cstdint>
#include <string_view>

#include "sw/abi/layout.h"

namespace belfry::abi {  // NOLINTBEGIN(bugprone-branch-clone)

enum class VendorError : uint32_t {
  kNone = 0x0,
  kRxInvalidRequest = 0x3,
  kRxPacketLength = 0x5,
  kRxRkeyInvalid = 0x43,
  kRxRkeyRights = 0x83,
  kRxRkeyRange = 0xc3,
  kRxMessageOverflow = 0x102,
  kRxMisbehavingClient = 0x108,
  kRxMalformedWqe = 0x109,
  kRxClientId = 0x10a,
  kRxGfid = 0x10b,
  kRxBusError = 0x10c,
  kRxReadLengthMismatch = 0x10f,
  kRxNoWqe = 0x111,
  kRxSgeInvalid = 0x143,
  kRxRingInvalid = 0x145,
  kRxInvalidRequestNak = 0x161,
  kRxRemoteAccessNak = 0x162,
  kRxRemoteOperationNak = 0x163,
  kRxRnrNak = 0x164,
  kRxSgeRights = 0x183,
  kRxRingRights = 0x185,
  kRxSgeRange = 0x1c3,
  kRxRingRange = 0x1c5,
  kTxRetryLimit = 0x1c6,
  kFlushed = 0x1c7,
  kTxCorruptedWqe = 0x201,
  kTxRingRights = 0x202,
  kTxRingRange = 0x203,
  kTxRingInvalid = 0x204,
  kTxWqeBusError = 0x205,
  kTxKeyRights = 0x206,
  kTxKeyRange = 0x207,
  kTxKeyInvalid = 0x208,
  kTxPayloadBusError = 0x209,
  kTxInvalidState = 0x20a,
  kTxMisbehavingClient = 0x20b,
  kTxMalformedSize = 0x210,
  kTxMalformedField = 0x211,
  kTxQpState = 0x212,
  kTxInvalidNpt = 0x213,
  kTxInvalidSgid = 0x214,
  kTxUnsupported = 0x215,
  kTxLengthError = 0x216,
  kTxMtuError = 0x217,
  kTxVfidMismatch = 0x218,
  kKeyOpAbsent = 0x220,
  kKeyOpBadIndex = 0x221,
  kKeyOpBadTag = 0x222,
  kKeyOpWrongDomain = 0x223,
  kKeyOpRights = 0x224,
  kKeyOpTableOverflow = 0x225,
  kKeyOpRange = 0x226,
  kKeyOpIllegal = 0x227,
  kRxBadResponse = 0x300,
  kPageFaultFailed = 0x301,
  kTxMessageTooLong = 0x302,
};

constexpr std::string_view Name(VendorError value) {
  switch (value) {
    case VendorError::kNone: return "none";
    case VendorError::kRxInvalidRequest: return "rx_invalid_request";
    case VendorError::kRxPacketLength: return "rx_packet_length";
    case VendorError::kRxRkeyInvalid: return "rx_rkey_invalid";
    case VendorError::kRxRkeyRights: return "rx_rkey_rights";
    case VendorError::kRxRkeyRange: return "rx_rkey_range";
    case VendorError::kRxMessageOverflow: return "rx_message_overflow";
    case VendorError::kRxMisbehavingClient: return "rx_misbehaving_client";
    case VendorError::kRxMalformedWqe: return "rx_malformed_wqe";
    case VendorError::kRxClientId: return "rx_client_id";
    case VendorError::kRxGfid: return "rx_gfid";
    case VendorError::kRxBusError: return "rx_bus_error";
    case VendorError::kRxReadLengthMismatch: return "rx_read_length_mismatch";
    case VendorError::kRxNoWqe: return "rx_no_wqe";
    case VendorError::kRxSgeInvalid: return "rx_sge_invalid";
    case VendorError::kRxRingInvalid: return "rx_ring_invalid";
    case VendorError::kRxInvalidRequestNak: return "rx_invalid_request_nak";
    case VendorError::kRxRemoteAccessNak: return "rx_remote_access_nak";
    case VendorError::kRxRemoteOperationNak: return "rx_remote_operation_nak";
    case VendorError::kRxRnrNak: return "rx_rnr_nak";
    case VendorError::kRxSgeRights: return "rx_sge_rights";
    case VendorError::kRxRingRights: return "rx_ring_rights";
    case VendorError::kRxSgeRange: return "rx_sge_range";
    case VendorError::kRxRingRange: return "rx_ring_range";
    case VendorError::kTxRetryLimit: return "tx_retry_limit";
    case VendorError::kFlushed: return "flushed";
    case VendorError::kTxCorruptedWqe: return "tx_corrupted_wqe";
    case VendorError::kTxRingRights: return "tx_ring_rights";
    case VendorError::kTxRingRange: return "tx_ring_range";
    case VendorError::kTxRingInvalid: return "tx_ring_invalid";
    case VendorError::kTxWqeBusError: return "tx_wqe_bus_error";
    case VendorError::kTxKeyRights: return "tx_key_rights";
    case VendorError::kTxKeyRange: return "tx_key_range";
    case VendorError::kTxKeyInvalid: return "tx_key_invalid";
    case VendorError::kTxPayloadBusError: return "tx_payload_bus_error";
    case VendorError::kTxInvalidState: return "tx_invalid_state";
    case VendorError::kTxMisbehavingClient: return "tx_misbehaving_client";
    case VendorError::kTxMalformedSize: return "tx_malformed_size";
    case VendorError::kTxMalformedField: return "tx_malformed_field";
    case VendorError::kTxQpState: return "tx_qp_state";
    case VendorError::kTxInvalidNpt: return "tx_invalid_npt";
    case VendorError::kTxInvalidSgid: return "tx_invalid_sgid";
    case VendorError::kTxUnsupported: return "tx_unsupported";
    case VendorError::kTxLengthError: return "tx_length_error";
    case VendorError::kTxMtuError: return "tx_mtu_error";
    case VendorError::kTxVfidMismatch: return "tx_vfid_mismatch";
    case VendorError::kKeyOpAbsent: return "key_op_absent";
    case VendorError::kKeyOpBadIndex: return "key_op_bad_index";
    case VendorError::kKeyOpBadTag: return "key_op_bad_tag";
    case VendorError::kKeyOpWrongDomain: return "key_op_wrong_domain";
    case VendorError::kKeyOpRights: return "key_op_rights";
    case VendorError::kKeyOpTableOverflow: return "key_op_table_overflow";
    case VendorError::kKeyOpRange: return "key_op_range";
    case VendorError::kKeyOpIllegal: return "key_op_illegal";
    case VendorError::kRxBadResponse: return "rx_bad_response";
    case VendorError::kPageFaultFailed: return "page_fault_failed";
    case VendorError::kTxMessageTooLong: return "tx_message_too_long";
  }
  return "unknown";
}

constexpr std::string_view Describe(VendorError value) {
  switch (value) {
    case VendorError::kNone: return "No error.";
    case VendorError::kRxInvalidRequest: return "Invalid incoming request. REM_INV_REQ_ERR.";
    case VendorError::kRxPacketLength: return "Bad packet length. LOC_LEN_ERR.";
    case VendorError::kRxRkeyInvalid: return "The incoming R_Key is not valid. REM_ACCESS_ERR; on a receive, LOC_ACCESS_ERR.";
    case VendorError::kRxRkeyRights: return "It lacks the right. Status as above.";
    case VendorError::kRxRkeyRange: return "The access leaves its region. Status as above.";
    case VendorError::kRxMessageOverflow: return "The message exceeds the receive buffer. LOC_LEN_ERR.";
    case VendorError::kRxMisbehavingClient: return "The provider reports this when the device has gone. FATAL_ERR.";
    case VendorError::kRxMalformedWqe: return "Bad receive WQE. LOC_QP_OP_ERR.";
    case VendorError::kRxClientId: return "MANA only: a queue of another engine. FATAL_ERR.";
    case VendorError::kRxGfid: return "MANA only: a queue of another function. LOC_ACCESS_ERR.";
    case VendorError::kRxBusError: return "Bus error on the receive side. FATAL_ERR.";
    case VendorError::kRxReadLengthMismatch: return "A read response has the wrong length. LOC_LEN_ERR.";
    case VendorError::kRxNoWqe: return "No WQE where one was required. FATAL_ERR.";
    case VendorError::kRxSgeInvalid: return "A scatter key is not valid. LOC_PROT_ERR.";
    case VendorError::kRxRingInvalid: return "MANA only: the receive ring's key is not valid. FATAL_ERR.";
    case VendorError::kRxInvalidRequestNak: return "The peer sent an invalid-request NAK. REM_INV_REQ_ERR, where MANA's provider gives REM_OP_ERR.";
    case VendorError::kRxRemoteAccessNak: return "The peer sent a remote-access NAK. REM_ACCESS_ERR.";
    case VendorError::kRxRemoteOperationNak: return "The peer sent a remote-operation NAK. REM_OP_ERR.";
    case VendorError::kRxRnrNak: return "RNR retries are used up. RNR_RETRY_EXC_ERR.";
    case VendorError::kRxSgeRights: return "A scatter key is not writable. LOC_PROT_ERR, where MANA's provider gives LOC_ACCESS_ERR.";
    case VendorError::kRxRingRights: return "MANA only: the receive ring's key lacks the right. FATAL_ERR.";
    case VendorError::kRxSgeRange: return "A scatter SGE leaves its region. LOC_PROT_ERR.";
    case VendorError::kRxRingRange: return "MANA only: the receive ring leaves its region. FATAL_ERR.";
    case VendorError::kTxRetryLimit: return "Transport retries are used up. RETRY_EXC_ERR.";
    case VendorError::kFlushed: return "The queue stopped for a cause on the other side, or by command. WR_FLUSH_ERR.";
    case VendorError::kTxCorruptedWqe: return "Bad WQE header. LOC_QP_OP_ERR.";
    case VendorError::kTxRingRights: return "MANA only: the send ring's key lacks the right. LOC_PROT_ERR.";
    case VendorError::kTxRingRange: return "MANA only: the send ring leaves its region. LOC_PROT_ERR.";
    case VendorError::kTxRingInvalid: return "MANA only: the send ring's key is not valid. LOC_PROT_ERR.";
    case VendorError::kTxWqeBusError: return "Bus error on the WQE. LOC_QP_OP_ERR.";
    case VendorError::kTxKeyRights: return "A gather key lacks the right. LOC_PROT_ERR.";
    case VendorError::kTxKeyRange: return "A gather SGE leaves its region. LOC_PROT_ERR.";
    case VendorError::kTxKeyInvalid: return "A gather key is not valid. LOC_PROT_ERR.";
    case VendorError::kTxPayloadBusError: return "Bus error on the payload. LOC_QP_OP_ERR.";
    case VendorError::kTxInvalidState: return "The queue is in the wrong state. LOC_QP_OP_ERR.";
    case VendorError::kTxMisbehavingClient: return "Software broke a rule of the ring. LOC_QP_OP_ERR.";
    case VendorError::kTxMalformedSize: return "Bad OOB size. LOC_QP_OP_ERR.";
    case VendorError::kTxMalformedField: return "Bad OOB field. LOC_QP_OP_ERR.";
    case VendorError::kTxQpState: return "MANA only: the QP is in the wrong state. FATAL_ERR.";
    case VendorError::kTxInvalidNpt: return "MANA only. FATAL_ERR.";
    case VendorError::kTxInvalidSgid: return "MANA only: bad source GID. FATAL_ERR.";
    case VendorError::kTxUnsupported: return "Unknown opcode. LOC_QP_OP_ERR.";
    case VendorError::kTxLengthError: return "Bad message length. LOC_QP_OP_ERR.";
    case VendorError::kTxMtuError: return "Bad MTU. LOC_QP_OP_ERR.";
    case VendorError::kTxVfidMismatch: return "MANA only: a QP of another function. FATAL_ERR.";
    case VendorError::kKeyOpAbsent: return "Bind or invalidate: the key is free. MW_BIND_ERR on a bind, otherwise LOC_PROT_ERR.";
    case VendorError::kKeyOpBadIndex: return "Its index is beyond the table. Status as above.";
    case VendorError::kKeyOpBadTag: return "Its tag is wrong. Status as above.";
    case VendorError::kKeyOpWrongDomain: return "It is of another protection domain. Status as above.";
    case VendorError::kKeyOpRights: return "The region lacks a right. Status as above.";
    case VendorError::kKeyOpTableOverflow: return "MANA only: the page table is too big. Status as above.";
    case VendorError::kKeyOpRange: return "The window leaves its region. Status as above.";
    case VendorError::kKeyOpIllegal: return "The key is of the wrong kind or in the wrong state. Status as above.";
    case VendorError::kRxBadResponse: return "Belfry's: a response of the wrong kind or size. BAD_RESP_ERR.";
    case VendorError::kPageFaultFailed: return "Belfry's: a page fault could not be resolved. LOC_PROT_ERR.";
    case VendorError::kTxMessageTooLong: return "Belfry's: a message above 2 GiB, or above the MTU on UD. LOC_LEN_ERR.";
  }
  return "";
}

}  // namespace belfry::abi
// NOLINTEND(bugprone-branch-clone)
