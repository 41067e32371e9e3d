// What tb/core/nic_probe.sv reports: the payloads of EventKind::kProbe.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace belfry::tb {

enum class Probe : uint8_t { kWqe, kRequester, kTxRefusal, kRxRefusal, kFault, kDrop, kProblem };

// The requester has begun a send WQE, or has refused it with `vendor`.
struct WqeProbe {
  uint64_t qpn, position, opcode, signaled, psn, packets, length, remote_address, rkey, end, vendor;
};

// A requester's state, or what it waits for, has changed; or its ACK timer has run out.
struct RequesterProbe {
  enum Wait : uint64_t { kNothing, kRead, kAcks, kRnr, kDrained, kToFail };
  uint64_t qpn, state, waiting, timed_out, unacked, deadline;
};

// An MMU has refused an access. The fields from `kind` on are those of the key's table entry.
struct RefusalProbe {
  enum Status : uint64_t { kKey = 1, kRights, kRange };
  enum Purpose : uint64_t { kLocalRead = 1, kLocalWrite, kRemoteRead, kRemoteWrite, kRemoteAtomic };
  enum Kind : uint64_t { kFree, kRegion, kWindow1, kWindow2 };
  uint64_t qpn, status, purpose, key, address, span, pd;
  uint64_t kind, tag, key_pd, start, length, bound, window_qpn;
};

struct FaultProbe {
  enum Side : uint64_t { kGather, kResponse, kIncoming, kReadData };
  uint64_t qpn, side, key, address, length, wqe;
};

struct DropProbe {
  uint64_t reasons;  // a bit for each of kDropReasons
};

// A packet was not executed.
struct ProblemProbe {
  enum Problem : uint64_t { kIgnored = 1, kDuplicate, kAhead, kKey = 11, kRights, kRange, kFault };
  uint64_t qpn, problem, psn, response;
};

inline constexpr size_t kProbeWords = 14;
inline constexpr std::array kProbeSizes = {
    sizeof(WqeProbe),   sizeof(RequesterProbe), sizeof(RefusalProbe), sizeof(RefusalProbe),
    sizeof(FaultProbe), sizeof(DropProbe),      sizeof(ProblemProbe)};

inline constexpr auto kDropReasons = std::to_array<std::string_view>({
    "a header field is wrong",
    "it is shorter than its headers say",
    "it is for another address",
    "its ICRC is wrong",
    "its QP does not exist, is not ready to receive, or has another service or peer",
    "its P_Key is wrong",
    "its Q_Key is wrong",
});

inline constexpr auto kProblems = std::to_array<std::string_view>({
    "",
    "nothing was waiting for it",
    "it is a duplicate",
    "an earlier packet is missing",
    "its opcode does not follow from the packet before",
    "the QP does not permit this operation",
    "max_dest_rd_atomic is exceeded, or an atomic is misaligned",
    "its length is wrong",
    "no receive is posted",
    "the receive WQE is malformed",
    "the message is longer than the receive buffer",
    "a key is not valid",
    "a key lacks the right",
    "it reaches outside a region",
    "a page is not present",
    "its memory gave a bus error",
    "the key cannot be invalidated",
});

// The channels between blocks, by their bit in `stalled`.
inline constexpr auto kInnerChannels = std::to_array<std::string_view>({
    "u_doorbell.sq_valid_o, from the doorbell block to the requester",
    "u_doorbell.cq_valid_o, from the doorbell block to the CQE writer",
    "u_doorbell.eq_valid_o, from the doorbell block to the EQ generator",
    "u_transport.completion_valid_o, from the transport to the CQE writer",
    "u_cqe_writer.notice_valid_o, from the CQE writer to the EQ generator",
    "u_transport.event_valid_o, from the transport to the EQ generator",
    "u_transport.fault_valid_o, from the transport to the fault queue",
    "u_faults.event_valid_o, from the fault queue to the EQ generator",
    "u_dma.read_valid_i, from the transport to the DMA port",
    "u_dma.write_valid_i[0], from the payload writer to the DMA port",
    "u_dma.write_valid_i[1], from the CQE writer to the DMA port",
    "u_dma.write_valid_i[2], from the EQ generator to the DMA port",
    "u_dma.write_valid_i[3], from MSI-X to the DMA port",
    "u_transport.command_valid_i, from the command interface to the transport",
    "u_transport.request_valid, from the requester to the transmitter",
    "u_transport.reply_valid, from the reply server to the transmitter",
    "u_transport.ack_event_valid, from the receiver to the requester",
    "u_transport.response_valid, from the receiver to the reply server",
    "u_transport.u_requester.chunk_valid, from WQE fetch to the executor",
    "u_transport.u_transmitter.translate_valid, from gather to the MMU",
    "u_transport.u_transmitter.payload_valid, from gather to the framer",
    "u_transport.u_transmitter.beat_valid, from the framer to the ICRC",
    "u_transport.u_receiver.frame_valid, from the parser to admission",
    "u_transport.u_receiver.waiting_valid, from admission to the receive engine",
    "u_transport.u_receiver.translate_valid, from the placer to the MMU",
    "u_transport.u_receiver.copy_valid, from the placer to the payload writer",
});

}  // namespace belfry::tb
