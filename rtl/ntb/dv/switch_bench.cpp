#include "rtl/ntb/dv/switch_bench.h"

#include <bit>
#include <cstring>

namespace belfry::bench {
namespace {

void SetBit(uint8_t& bits, unsigned index, bool value) {
  bits = static_cast<uint8_t>((bits & 0x3f & ~(1U << index)) | unsigned{value} << index);
}

bool Bit(unsigned bits, unsigned index) { return (bits >> index & 1) != 0; }

Bytes Take(const VlWide<16>& data, size_t size) {
  Bytes bytes(size);
  std::memcpy(bytes.data(), data.data(), size);
  return bytes;
}

uint32_t WordOf(const Bytes& bytes) {
  uint32_t word = 0;
  REQUIRE(bytes.size() == sizeof word);
  std::memcpy(&word, bytes.data(), sizeof word);
  return word;
}

void Offer(const FrameSource& source, unsigned host, uint8_t& valid, VlWide<16>& data,
           uint64_t& keep, uint8_t& last) {
  SetBit(valid, host, !source.waiting.empty());
  if (source.waiting.empty()) return;
  const size_t left = source.waiting.front().size() - source.offset;
  const size_t size = std::min<size_t>(left, 64);
  std::memcpy(data.data(), &source.waiting.front()[source.offset], size);
  keep = ~uint64_t{0} >> (64 - size);
  SetBit(last, host, left == size);
}

void Advance(FrameSource& source, uint64_t now) {
  if (source.offset == 0) source.first_cycle = now;
  source.offset += 64;
  if (source.offset < source.waiting.front().size()) return;
  source.waiting.pop_front();
  source.offset = 0;
}

void Collect(FrameSink& sink, const VlWide<16>& data, uint64_t keep, bool last, uint64_t now) {
  Frame& frame = sink.partial;
  if (frame.bytes.empty()) frame.first_cycle = now;
  frame.last_cycle = now;
  const Bytes bytes = Take(data, static_cast<size_t>(std::popcount(keep)));
  frame.bytes.insert(frame.bytes.end(), bytes.begin(), bytes.end());
  if (last) sink.frames.push_back(std::exchange(frame, {}));
}

}  // namespace

Bytes BytesOf(uint32_t word) {
  Bytes bytes(sizeof word);
  std::memcpy(bytes.data(), &word, sizeof word);
  return bytes;
}

SwitchBench::SwitchBench(unsigned seed) : Clocked(seed) {
  for (unsigned host = 0; host < kHosts; ++host) {
    hosts[host].id = static_cast<uint16_t>(0x1108 + 0x100 * host);
  }
  Reset(0);
  Settle();
}

Bytes SwitchBench::RandomBytes(size_t size) {
  Bytes bytes(size);
  for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(Below(256));
  return bytes;
}

void SwitchBench::Drive() {
  Vbelfry_switch& m = rtl();
  for (unsigned h = 0; h < kHosts; ++h) {
    const Host& host = hosts[h];
    SetBit(m.link_up_i, h, host.link_up);
    SetBit(m.host_out_ready_i, h, !Chance(host.stall));
    SetBit(m.nic_rx_tready_i, h, !Chance(host.nic_rx.stall));
    SetBit(m.eth_tx_tready_i, h, !Chance(host.eth_tx.stall));
    Offer(host.nic_tx, h, m.nic_tx_tvalid_i, m.nic_tx_tdata_i[h], m.nic_tx_tkeep_i[h],
          m.nic_tx_tlast_i);
    Offer(host.eth_rx, h, m.eth_rx_tvalid_i, m.eth_rx_tdata_i[h], m.eth_rx_tkeep_i[h],
          m.eth_rx_tlast_i);
    SetBit(m.host_in_valid_i, h, !host.outgoing.empty());
    if (host.outgoing.empty()) continue;
    const Packet& packet = host.outgoing.front();
    m.host_in_kind_i[h] = static_cast<uint8_t>(packet.kind);
    m.host_in_id_i[h] = packet.id;
    m.host_in_address_i[h] = packet.address;
    m.host_in_length_i[h] = static_cast<uint8_t>(packet.data.size());
    std::copy_n(packet.data.begin(), std::min<size_t>(packet.data.size(), 64),
                reinterpret_cast<uint8_t*>(m.host_in_data_i[h].data()));
  }
}

void SwitchBench::Sample() {
  const Vbelfry_switch& m = rtl();
  for (unsigned h = 0; h < kHosts; ++h) {
    Host& host = hosts[h];
    if (Bit(m.host_in_valid_i & m.host_in_ready_o, h)) host.outgoing.pop_front();
    if (Bit(m.host_out_valid_o & m.host_out_ready_i, h)) Receive(h);
    if (Bit(m.nic_tx_tvalid_i & m.nic_tx_tready_o, h)) Advance(host.nic_tx, now());
    if (Bit(m.eth_rx_tvalid_i & m.eth_rx_tready_o, h)) Advance(host.eth_rx, now());
    if (Bit(m.nic_rx_tvalid_o & m.nic_rx_tready_i, h)) {
      Collect(host.nic_rx, m.nic_rx_tdata_o[h], m.nic_rx_tkeep_o[h], Bit(m.nic_rx_tlast_o, h),
              now());
    }
    if (Bit(m.eth_tx_tvalid_o & m.eth_tx_tready_i, h)) {
      Collect(host.eth_tx, m.eth_tx_tdata_o[h], m.eth_tx_tkeep_o[h], Bit(m.eth_tx_tlast_o, h),
              now());
    }
  }
}

bool SwitchBench::Idle() {
  const Vbelfry_switch& m = rtl();
  return std::exchange(links_seen_, m.link_up_i) == m.link_up_i && m.idle_o != 0 &&
         (m.host_in_valid_i | m.nic_tx_tvalid_i | m.eth_rx_tvalid_i) == 0;
}

void SwitchBench::Receive(unsigned h) {
  const Vbelfry_switch& m = rtl();
  Host& host = hosts[h];
  Packet packet{.kind = static_cast<Kind>(m.host_out_kind_o[h]),
                .address = m.host_out_address_o[h],
                .data = Take(m.host_out_data_o[h], m.host_out_length_o[h]),
                .id = m.host_out_id_o[h]};
  if (packet.kind == Kind::kMemoryRead) {
    packet.kind = host.refuses_reads ? Kind::kUnsupported : Kind::kCompletion;
    packet.data = host.memory.Read(packet.address, host.refuses_reads ? 0 : packet.data.size());
    host.outgoing.push_back(packet);
  } else if (packet.kind != Kind::kMemoryWrite) {
    if (packet.id != host.id || host.answer) FAIL("an answer to nothing, on host " << h);
    host.answer = packet;
  } else if (packet.address == kMsiAddress) {
    host.msis.push_back(WordOf(packet.data));
    host.bytes_before_msi = host.memory.bytes_touched();
  } else {
    for (const uint8_t byte : packet.data) host.memory.Write(packet.address++, byte);
  }
}

void SwitchBench::Settle() {
  Step();
  RunUntil([&] {
    return rtl().idle_o != 0 && std::ranges::all_of(hosts, [](const Host& host) {
             return host.outgoing.empty() && host.nic_tx.waiting.empty() &&
                    host.eth_rx.waiting.empty();
           });
  });
}

void SwitchBench::SetLink(unsigned host, bool up) {
  hosts[host].link_up = up;
  Settle();
}

void SwitchBench::Post(unsigned host, Kind kind, uint64_t address, Bytes data) {
  hosts[host].outgoing.push_back({kind, address, std::move(data), hosts[host].id});
}

void SwitchBench::Post(unsigned host, uint32_t offset, uint32_t value) {
  Post(host, Kind::kConfigWrite, offset, BytesOf(value));
}

std::optional<Bytes> SwitchBench::Ask(unsigned host, Kind kind, uint64_t address, size_t size) {
  Post(host, kind, address, Bytes(size));
  RunUntil([&] { return hosts[host].answer.has_value(); });
  const Packet answer = *std::exchange(hosts[host].answer, {});
  if (answer.kind == Kind::kUnsupported) return std::nullopt;
  return answer.data;
}

uint32_t SwitchBench::AskWord(unsigned host, Kind kind, uint64_t address) {
  return WordOf(Ask(host, kind, address, 4).value());
}

uint32_t SwitchBench::R(unsigned host, uint32_t offset) {
  return AskWord(host, Kind::kConfigRead, offset);
}

void SwitchBench::W(unsigned host, uint32_t offset, uint32_t value) {
  Post(host, offset, value);
  Settle();
}

uint32_t SwitchBench::GR(unsigned host, uint32_t address) {
  Post(host, gasaaddr::kOffset, address);
  return R(host, gasadata::kOffset);
}

void SwitchBench::GW(unsigned host, uint32_t address, uint32_t value) {
  Post(host, gasaaddr::kOffset, address);
  W(host, gasadata::kOffset, value);
}

uint32_t SwitchBench::BridgeR(unsigned host, uint32_t offset) {
  return AskWord(host, Kind::kBridgeRead, offset);
}

void SwitchBench::BridgeW(unsigned host, uint32_t offset, uint32_t value) {
  Post(host, Kind::kBridgeWrite, offset, BytesOf(value));
  Settle();
}

void SwitchBench::Write(unsigned host, uint64_t address, const Bytes& data) {
  Post(host, Kind::kMemoryWrite, address, data);
  Settle();
}

std::optional<Bytes> SwitchBench::Read(unsigned host, uint64_t address, size_t size) {
  return Ask(host, Kind::kMemoryRead, address, size);
}

void SwitchBench::Enumerate(unsigned host) {
  uint32_t offset = bar::kOffset;
  for (const uint64_t half : {kBar0, kBar1, kBar2, kBar2 >> 32, kBar4, kBar4 >> 32}) {
    Post(host, offset, static_cast<uint32_t>(half));
    offset += bar::kStride;
  }
  Post(host, msiaddr::kOffset, static_cast<uint32_t>(kMsiAddress));
  Post(host, msiuaddr::kOffset, kMsiAddress >> 32);
  Post(host, msidata::kOffset, 0x40 + host);
  Post(host, msicap::kOffset, msicap::kEnable(1));
  W(host, pcicmdsts::kOffset, kMemoryAndBusMaster);
}

void SwitchBench::OpenAll() {
  for (unsigned host = 0; host < kHosts; ++host) {
    Enumerate(host);
    Post(host, ntctl::kOffset, ntctl::kCpen(1));
    Post(host, ntmtbladdr::kOffset, host);
    W(host, ntmtbldata::kOffset, MappingEntry(hosts[host].id, host));
  }
}

void SwitchBench::SetLut(unsigned host, uint32_t entry, uint64_t base, uint32_t target,
                         uint32_t bar) {
  Post(host, lutoffset::kOffset, LutEntry(entry, bar));
  Post(host, lutldata::kOffset, static_cast<uint32_t>(base));
  Post(host, lutmdata::kOffset, static_cast<uint32_t>(base >> 32));
  W(host, lutudata::kOffset, LutTarget(target));
}

}  // namespace belfry::bench
