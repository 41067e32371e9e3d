// What tb/core/nic_probe.sv reports: the payloads of EventKind::kProbe.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "sw/abi/probes.h"

namespace belfry::tb {

inline constexpr size_t kProbeWords = 14;
// By abi::Probe.
inline constexpr std::array kProbeSizes = {sizeof(abi::WqeProbe),     sizeof(abi::RequesterProbe),
                                           sizeof(abi::RefusalProbe), sizeof(abi::RefusalProbe),
                                           sizeof(abi::FaultProbe),   sizeof(abi::DropProbe),
                                           sizeof(abi::ProblemProbe)};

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
