// Copies between Pins and the ports of the verilated models. Only hardware.cpp includes it.
#pragma once

#include <array>
#include <cstring>

#include "Vbelfry_nic.h"
#include "Vbelfry_switch.h"
#include "tb/core/pins.h"

namespace belfry::tb {

template <typename Wide>
void PutLine(Wide& port, const Line& line) {
  std::memcpy(port.data(), line.data(), kLineBytes);
}

// Each bit of the index, widened to a byte.
inline constexpr auto kByteMasks = [] {
  std::array<uint64_t, 256> masks{};
  for (unsigned bits = 0; bits < masks.size(); ++bits) {
    for (unsigned i = 0; i < 8; ++i) masks[bits] |= (bits >> i & 1) * (uint64_t{0xff} << 8 * i);
  }
  return masks;
}();

template <typename Wide>
void GetLine(Line& line, const Wide& port, uint64_t keep) {
  std::memcpy(line.data(), port.data(), kLineBytes);
  if (keep == ~uint64_t{0}) return;
  for (size_t at = 0; at < kLineBytes; at += sizeof(uint64_t), keep >>= 8) {
    uint64_t word = 0;
    std::memcpy(&word, &line[at], sizeof(word));
    word &= kByteMasks[keep & 0xff];
    std::memcpy(&line[at], &word, sizeof(word));
  }
}

template <typename Wide>
void GetBeat(Beat& beat, const Wide& data, uint64_t keep, bool last) {
  GetLine(beat.data, data, keep);
  beat.keep = keep;
  beat.last = last;
}

inline void PutBit(CData& port, unsigned index, bool value) {
  port = static_cast<CData>((port & ~(1U << index)) | (unsigned{value} << index));
}

constexpr uint32_t BitIf(unsigned condition, uint32_t bit) { return (condition & 1) ? bit : 0; }

inline void DriveNic(Vbelfry_nic& nic, const Pins& pins, uint64_t cycle) {
  constexpr uint8_t kSlaveError = 2;
  const Inputs& from = pins.in;
  nic.time_i = cycle;
  nic.s_axil_awvalid_i = (from.bits & in::kMmioAddress) != 0;
  nic.s_axil_wvalid_i = (from.bits & in::kMmioData) != 0;
  nic.s_axil_arvalid_i = (from.bits & in::kMmioRead) != 0;
  nic.s_axil_bready_i = 1;
  nic.s_axil_rready_i = 1;
  if (from.bits & (in::kMmioAddress | in::kMmioData)) {
    nic.s_axil_awaddr_i = from.mmio_write.offset & 0x1fffff;
    nic.s_axil_wdata_i = from.mmio_write.data;
    nic.s_axil_wstrb_i = static_cast<CData>(from.mmio_write.strobe);
  }
  if (from.bits & in::kMmioRead) nic.s_axil_araddr_i = from.mmio_read & 0x1fffff;

  nic.m_axi_awready_i = (from.bits & in::kStallWriteAddress) == 0;
  nic.m_axi_wready_i = (from.bits & in::kStallWriteData) == 0;
  nic.m_axi_arready_i = (from.bits & in::kStallReadAddress) == 0;
  nic.m_axi_bvalid_i = (from.bits & in::kWriteResponse) != 0;
  if (from.bits & in::kWriteResponse) {
    nic.m_axi_bid_i = from.write_response.id & 0xf;
    nic.m_axi_bresp_i = from.write_response.error ? kSlaveError : 0;
  }
  nic.m_axi_rvalid_i = (from.bits & in::kReadData) != 0;
  if (from.bits & in::kReadData) {
    nic.m_axi_rid_i = from.read_data.response.id & 0xf;
    nic.m_axi_rresp_i = from.read_data.response.error ? kSlaveError : 0;
    nic.m_axi_rlast_i = from.read_data.last & 1;
    PutLine(nic.m_axi_rdata_i, from.read_data.data);
  }

  nic.tx_tready_i = (from.bits & in::kCutTx) ? (from.bits & in::kStallTx) == 0
                                             : (pins.out.bits & out::kTxReady) != 0;
  const Beat* beat = pins.ToNic();
  nic.rx_tvalid_i = beat != nullptr;
  nic.rx_tuser_i = (from.bits & in::kBadFrame) != 0;
  if (beat != nullptr) {
    PutLine(nic.rx_tdata_i, beat->data);
    nic.rx_tkeep_i = beat->keep;
    nic.rx_tlast_i = beat->last & 1;
  }
}

inline void SampleNic(const Vbelfry_nic& nic, Outputs& to) {
  to.bits =
      BitIf(nic.s_axil_bvalid_o, out::kMmioWritten) | BitIf(nic.s_axil_rvalid_o, out::kMmioReply) |
      BitIf(nic.m_axi_awvalid_o, out::kWriteAddress) | BitIf(nic.m_axi_wvalid_o, out::kWriteData) |
      BitIf(nic.m_axi_arvalid_o, out::kReadAddress) | BitIf(nic.tx_tvalid_o, out::kTx) |
      BitIf(nic.s_axil_awready_o, out::kMmioAddressReady) |
      BitIf(nic.s_axil_wready_o, out::kMmioDataReady) |
      BitIf(nic.s_axil_arready_o, out::kMmioReadReady) |
      BitIf(nic.m_axi_rready_o, out::kReadDataReady) |
      BitIf(nic.m_axi_bready_o, out::kWriteResponseReady) | BitIf(nic.rx_tready_o, out::kRxReady) |
      BitIf(nic.idle_o ^ 1U, out::kNicBusy);
  to.deadline = nic.deadline_o;
  if (nic.s_axil_bvalid_o) to.mmio_written = nic.s_axil_bresp_o;
  if (nic.s_axil_rvalid_o) to.mmio_reply = {nic.s_axil_rdata_o, nic.s_axil_rresp_o};
  if (nic.m_axi_awvalid_o) {
    to.write_address = {nic.m_axi_awaddr_o,  static_cast<uint16_t>(nic.m_axi_awlen_o + 1),
                        nic.m_axi_awid_o,    nic.m_axi_awsize_o,
                        nic.m_axi_awburst_o, nic.m_axi_awuser_o};
  }
  if (nic.m_axi_wvalid_o) {
    GetBeat(to.write_data, nic.m_axi_wdata_o, nic.m_axi_wstrb_o, nic.m_axi_wlast_o);
  }
  if (nic.m_axi_arvalid_o) {
    to.read_address = {nic.m_axi_araddr_o, static_cast<uint16_t>(nic.m_axi_arlen_o + 1),
                       nic.m_axi_arid_o, nic.m_axi_arsize_o, nic.m_axi_arburst_o};
  }
  if (nic.tx_tvalid_o) GetBeat(to.tx, nic.tx_tdata_o, nic.tx_tkeep_o, nic.tx_tlast_o);
}

inline void DriveSwitch(Vbelfry_switch& ntb, unsigned host, const Pins& pins) {
  const Inputs& from = pins.in;
  PutBit(ntb.link_up_i, host, (from.bits & in::kLinkDown) == 0);
  PutBit(ntb.host_out_ready_i, host, (from.bits & in::kStallPacket) == 0);
  PutBit(ntb.host_in_valid_i, host, (from.bits & in::kPacket) != 0);
  if (from.bits & in::kPacket) {
    ntb.host_in_kind_i[host] = static_cast<CData>(from.packet.kind) & 7;
    ntb.host_in_id_i[host] = from.packet.id;
    ntb.host_in_address_i[host] = from.packet.address;
    ntb.host_in_length_i[host] = from.packet.length & 0x7f;
    PutLine(ntb.host_in_data_i[host], from.packet.data);
  }
  const Beat* beat = pins.ToSwitch();
  PutBit(ntb.nic_tx_tvalid_i, host, beat != nullptr);
  if (beat != nullptr) {
    PutLine(ntb.nic_tx_tdata_i[host], beat->data);
    ntb.nic_tx_tkeep_i[host] = beat->keep;
    PutBit(ntb.nic_tx_tlast_i, host, beat->last != 0);
  }
  PutBit(ntb.nic_rx_tready_i, host, !(from.bits & in::kCutRx) && (pins.out.bits & out::kRxReady));
  PutBit(ntb.eth_tx_tready_i, host, true);
  PutBit(ntb.eth_rx_tvalid_i, host, (from.bits & in::kEthernet) != 0);
  if (from.bits & in::kEthernet) {
    PutLine(ntb.eth_rx_tdata_i[host], from.ethernet.data);
    ntb.eth_rx_tkeep_i[host] = from.ethernet.keep;
    PutBit(ntb.eth_rx_tlast_i, host, from.ethernet.last != 0);
  }
}

inline void SampleSwitch(const Vbelfry_switch& ntb, unsigned host, Outputs& to) {
  to.bits = BitIf(ntb.nic_rx_tvalid_o >> host, out::kRx) |
            BitIf(ntb.host_out_valid_o >> host, out::kPacket) |
            BitIf(ntb.eth_tx_tvalid_o >> host, out::kEthernet) |
            BitIf(ntb.nic_tx_tready_o >> host, out::kTxReady) |
            BitIf(ntb.host_in_ready_o >> host, out::kPacketReady) |
            BitIf(ntb.eth_rx_tready_o >> host, out::kEthernetReady) |
            BitIf(ntb.intx_o >> host, out::kIntx) | BitIf(ntb.idle_o ^ 1U, out::kSwitchBusy);
  if (to.bits & out::kRx) {
    GetBeat(to.rx, ntb.nic_rx_tdata_o[host], ntb.nic_rx_tkeep_o[host],
            (ntb.nic_rx_tlast_o >> host) & 1);
  }
  if (to.bits & out::kEthernet) {
    GetBeat(to.ethernet, ntb.eth_tx_tdata_o[host], ntb.eth_tx_tkeep_o[host],
            (ntb.eth_tx_tlast_o >> host) & 1);
  }
  if (to.bits & out::kPacket) {
    Packet& packet = to.packet;
    packet.address = ntb.host_out_address_o[host];
    packet.kind = static_cast<PacketKind>(ntb.host_out_kind_o[host]);
    packet.id = ntb.host_out_id_o[host];
    packet.length = ntb.host_out_length_o[host];
    const bool data =
        packet.kind == PacketKind::kMemoryWrite || packet.kind == PacketKind::kCompletion;
    GetLine(packet.data, ntb.host_out_data_o[host], data ? KeepOf(packet.length) : 0);
  }
}

// These two copy a model's share of the outputs from where it was sampled.
inline void TakeFromNic(const Outputs& from, Outputs& to) {
  to.bits = (to.bits & ~out::kFromNic) | from.bits |
            BitIf(from.deadline != to.deadline, out::kDeadlineMoved);
  to.deadline = from.deadline;
  if (from.bits & out::kMmioWritten) to.mmio_written = from.mmio_written;
  if (from.bits & out::kMmioReply) to.mmio_reply = from.mmio_reply;
  if (from.bits & out::kWriteAddress) to.write_address = from.write_address;
  if (from.bits & out::kWriteData) to.write_data = from.write_data;
  if (from.bits & out::kReadAddress) to.read_address = from.read_address;
  if (from.bits & out::kTx) to.tx = from.tx;
}

inline void TakeFromSwitch(const Outputs& from, Outputs& to) {
  to.bits = (to.bits & (out::kFromNic | out::kTxInFrame | out::kRxInFrame)) | from.bits;
  if (from.bits & out::kRx) to.rx = from.rx;
  if (from.bits & out::kEthernet) to.ethernet = from.ethernet;
  if (from.bits & out::kPacket) to.packet = from.packet;
}

}  // namespace belfry::tb
