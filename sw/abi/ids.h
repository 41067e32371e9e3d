// Generated from rtl/spec/layouts/ids.rdl.inc by `make registers`. Do not edit.
// clang-format off
#pragma once

#include <cstdint>
#include <string_view>

#include "sw/abi/layout.h"

namespace belfry::abi {  // NOLINTBEGIN(bugprone-branch-clone)

enum class Reader : uint8_t {
  kSendWqe = 0x0,
  kPayload = 0x1,
  kTxTable = 0x2,
  kPrefetch = 0x3,
  kReceiveWqe = 0x4,
  kRxTable = 0x5,
  kAtomic = 0x6,
  kAheadTable = 0x7,
  kAheadAtomic = 0x8,
};

constexpr std::string_view Name(Reader value) {
  switch (value) {
    case Reader::kSendWqe: return "send_wqe";
    case Reader::kPayload: return "payload";
    case Reader::kTxTable: return "tx_table";
    case Reader::kPrefetch: return "prefetch";
    case Reader::kReceiveWqe: return "receive_wqe";
    case Reader::kRxTable: return "rx_table";
    case Reader::kAtomic: return "atomic";
    case Reader::kAheadTable: return "ahead_table";
    case Reader::kAheadAtomic: return "ahead_atomic";
  }
  return "unknown";
}

constexpr std::string_view Describe(Reader value) {
  switch (value) {
    case Reader::kSendWqe: return "Send WQEs.";
    case Reader::kPayload: return "Payload to send.";
    case Reader::kTxTable: return "The transmitter's page tables.";
    case Reader::kPrefetch: return "Receive WQEs, fetched ahead.";
    case Reader::kReceiveWqe: return "A receive WQE that was not fetched ahead.";
    case Reader::kRxTable: return "The receiver's page tables.";
    case Reader::kAtomic: return "An atomic's word.";
    case Reader::kAheadTable: return "The lookahead's page tables.";
    case Reader::kAheadAtomic: return "An atomic's word, read ahead.";
  }
  return "";
}

enum class Writer : uint8_t {
  kPayload = 0x0,
  kCqe = 0x1,
  kEqe = 0x2,
  kMsix = 0x3,
};

constexpr std::string_view Name(Writer value) {
  switch (value) {
    case Writer::kPayload: return "payload";
    case Writer::kCqe: return "cqe";
    case Writer::kEqe: return "eqe";
    case Writer::kMsix: return "msix";
  }
  return "unknown";
}

constexpr std::string_view Describe(Writer value) {
  switch (value) {
    case Writer::kPayload: return "Payload, and the result of an atomic.";
    case Writer::kCqe: return "CQEs.";
    case Writer::kEqe: return "EQEs.";
    case Writer::kMsix: return "MSI-X messages.";
  }
  return "";
}

enum class ReservedEq : uint8_t {
  kAsync = 0x0,
  kFault = 0x1,
};

constexpr std::string_view Name(ReservedEq value) {
  switch (value) {
    case ReservedEq::kAsync: return "async";
    case ReservedEq::kFault: return "fault";
  }
  return "unknown";
}

constexpr std::string_view Describe(ReservedEq value) {
  switch (value) {
    case ReservedEq::kAsync: return "Takes asynchronous events.";
    case ReservedEq::kFault: return "Takes page faults.";
  }
  return "";
}

enum class Channel : uint8_t {
  kSqDoorbell = 0x0,
  kCqDoorbell = 0x1,
  kEqDoorbell = 0x2,
  kCompletion = 0x3,
  kNotice = 0x4,
  kAsyncEvent = 0x5,
  kFault = 0x6,
  kFaultEvent = 0x7,
  kDmaRead = 0x8,
  kPayloadWrite = 0x9,
  kCqeWrite = 0xa,
  kEqeWrite = 0xb,
  kMsixWrite = 0xc,
  kCommand = 0xd,
  kRequest = 0xe,
  kReply = 0xf,
  kAckEvent = 0x10,
  kResponse = 0x11,
  kWqe = 0x12,
  kTxTranslation = 0x13,
  kPayload = 0x14,
  kBeat = 0x15,
  kFrame = 0x16,
  kAdmitted = 0x17,
  kRxTranslation = 0x18,
  kCopy = 0x19,
};

constexpr std::string_view Name(Channel value) {
  switch (value) {
    case Channel::kSqDoorbell: return "sq_doorbell";
    case Channel::kCqDoorbell: return "cq_doorbell";
    case Channel::kEqDoorbell: return "eq_doorbell";
    case Channel::kCompletion: return "completion";
    case Channel::kNotice: return "notice";
    case Channel::kAsyncEvent: return "async_event";
    case Channel::kFault: return "fault";
    case Channel::kFaultEvent: return "fault_event";
    case Channel::kDmaRead: return "dma_read";
    case Channel::kPayloadWrite: return "payload_write";
    case Channel::kCqeWrite: return "cqe_write";
    case Channel::kEqeWrite: return "eqe_write";
    case Channel::kMsixWrite: return "msix_write";
    case Channel::kCommand: return "command";
    case Channel::kRequest: return "request";
    case Channel::kReply: return "reply";
    case Channel::kAckEvent: return "ack_event";
    case Channel::kResponse: return "response";
    case Channel::kWqe: return "wqe";
    case Channel::kTxTranslation: return "tx_translation";
    case Channel::kPayload: return "payload";
    case Channel::kBeat: return "beat";
    case Channel::kFrame: return "frame";
    case Channel::kAdmitted: return "admitted";
    case Channel::kRxTranslation: return "rx_translation";
    case Channel::kCopy: return "copy";
  }
  return "unknown";
}

constexpr std::string_view Describe(Channel value) {
  switch (value) {
    case Channel::kSqDoorbell: return "u_doorbell.sq_valid_o, from the doorbell block to the requester";
    case Channel::kCqDoorbell: return "u_doorbell.cq_valid_o, from the doorbell block to the CQE writer";
    case Channel::kEqDoorbell: return "u_doorbell.eq_valid_o, from the doorbell block to the EQ generator";
    case Channel::kCompletion: return "u_transport.completion_valid_o, from the transport to the CQE writer";
    case Channel::kNotice: return "u_cqe_writer.notice_valid_o, from the CQE writer to the EQ generator";
    case Channel::kAsyncEvent: return "u_transport.event_valid_o, from the transport to the EQ generator";
    case Channel::kFault: return "u_transport.fault_valid_o, from the transport to the fault queue";
    case Channel::kFaultEvent: return "u_faults.event_valid_o, from the fault queue to the EQ generator";
    case Channel::kDmaRead: return "u_dma.read_valid_i, from the transport to the DMA port";
    case Channel::kPayloadWrite: return "u_dma.write_valid_i[0], from the payload writer to the DMA port";
    case Channel::kCqeWrite: return "u_dma.write_valid_i[1], from the CQE writer to the DMA port";
    case Channel::kEqeWrite: return "u_dma.write_valid_i[2], from the EQ generator to the DMA port";
    case Channel::kMsixWrite: return "u_dma.write_valid_i[3], from MSI-X to the DMA port";
    case Channel::kCommand: return "u_transport.command_valid_i, from the command interface to the transport";
    case Channel::kRequest: return "u_transport.request_valid, from the requester to the transmitter";
    case Channel::kReply: return "u_transport.reply_valid, from the reply server to the transmitter";
    case Channel::kAckEvent: return "u_transport.ack_event_valid, from the receiver to the requester";
    case Channel::kResponse: return "u_transport.response_valid, from the receiver to the reply server";
    case Channel::kWqe: return "u_transport.u_requester.chunk_valid, from WQE fetch to the executor";
    case Channel::kTxTranslation: return "u_transport.u_transmitter.translate_valid, from gather to the MMU";
    case Channel::kPayload: return "u_transport.u_transmitter.payload_valid, from gather to the framer";
    case Channel::kBeat: return "u_transport.u_transmitter.beat_valid, from the framer to the ICRC";
    case Channel::kFrame: return "u_transport.u_receiver.frame_valid, from the parser to admission";
    case Channel::kAdmitted: return "u_transport.u_receiver.waiting_valid, from admission to the receive engine";
    case Channel::kRxTranslation: return "u_transport.u_receiver.translate_valid, from the placer to the MMU";
    case Channel::kCopy: return "u_transport.u_receiver.copy_valid, from the placer to the payload writer";
  }
  return "";
}

}  // namespace belfry::abi
// NOLINTEND(bugprone-branch-clone)
