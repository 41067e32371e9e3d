// The ports of one host's NIC and of its side of the switch, as plain data. No output depends on
// an input of the same cycle, so a cycle's transfers are known before its clock edge.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace belfry::tb {

inline constexpr size_t kLineBytes = 64;
using Line = std::array<uint8_t, kLineBytes>;

// Payloads have no padding, so that their bytes can be stored, compared and hashed.
struct Beat {
  Line data{};  // in outputs, zero where `keep` is clear
  uint64_t keep = 0;
  uint64_t last = 0;
};

struct Burst {
  uint64_t address = 0;
  uint16_t beats = 0;
  uint16_t id = 0;
  uint8_t size = 0;
  uint8_t kind = 0;
  uint16_t relaxed = 0;
};

struct MmioWrite {
  uint64_t data = 0;
  uint32_t offset = 0;
  uint32_t strobe = 0;

  [[nodiscard]] bool has_low_half() const { return (strobe & 0x0f) == 0x0f; }
};

struct MmioReply {
  uint64_t data = 0;
  uint64_t response = 0;
};

struct Response {
  uint8_t id = 0;
  uint8_t error = 0;
};

struct ReadBeat {
  Line data{};
  Response response;
  uint16_t last = 0;
};

enum class PacketKind : uint16_t {
  kMemoryWrite,
  kMemoryRead,
  kConfigWrite,
  kConfigRead,
  kBridgeWrite,
  kBridgeRead,
  kCompletion,
  kUnsupported,
};

struct Packet {
  uint64_t address = 0;
  PacketKind kind = PacketKind::kMemoryWrite;
  uint16_t id = 0;
  uint32_t length = 0;
  Line data{};
};

// Bits of Inputs::bits.
namespace in {
inline constexpr uint32_t kMmioAddress = 1U << 0;
inline constexpr uint32_t kMmioData = 1U << 1;
inline constexpr uint32_t kMmioRead = 1U << 2;
inline constexpr uint32_t kReadData = 1U << 3;
inline constexpr uint32_t kWriteResponse = 1U << 4;
inline constexpr uint32_t kPacket = 1U << 5;
inline constexpr uint32_t kToSwitch = 1U << 6;
inline constexpr uint32_t kToNic = 1U << 7;
inline constexpr uint32_t kEthernet = 1U << 8;
inline constexpr uint32_t kValids = (1U << 9) - 1;
// Readies are active low, so that a quiet host has no bit set.
inline constexpr uint32_t kStallWriteAddress = 1U << 16;
inline constexpr uint32_t kStallWriteData = 1U << 17;
inline constexpr uint32_t kStallReadAddress = 1U << 18;
inline constexpr uint32_t kStallPacket = 1U << 19;
inline constexpr uint32_t kStallTx = 1U << 20;  // with kCutTx
// The NIC and the switch are wired to each other unless the harness steps between them.
inline constexpr uint32_t kCutTx = 1U << 24;
inline constexpr uint32_t kCutRx = 1U << 25;
inline constexpr uint32_t kLinkDown = 1U << 26;
inline constexpr uint32_t kBadFrame = 1U << 27;  // the MAC's mark, with the last beat of kToNic
}  // namespace in

// Bits of Outputs::bits.
namespace out {
inline constexpr uint32_t kMmioWritten = 1U << 0;
inline constexpr uint32_t kMmioReply = 1U << 1;
inline constexpr uint32_t kWriteAddress = 1U << 2;
inline constexpr uint32_t kWriteData = 1U << 3;
inline constexpr uint32_t kReadAddress = 1U << 4;
inline constexpr uint32_t kTx = 1U << 5;
inline constexpr uint32_t kMmioAddressReady = 1U << 6;
inline constexpr uint32_t kMmioDataReady = 1U << 7;
inline constexpr uint32_t kMmioReadReady = 1U << 8;
inline constexpr uint32_t kReadDataReady = 1U << 9;
inline constexpr uint32_t kWriteResponseReady = 1U << 10;
inline constexpr uint32_t kRxReady = 1U << 11;
inline constexpr uint32_t kNicBusy = 1U << 12;
inline constexpr uint32_t kDeadlineMoved = 1U << 13;
inline constexpr uint32_t kNicValids = (1U << 6) - 1;
inline constexpr uint32_t kFromNic = (1U << 16) - 1;

inline constexpr uint32_t kRx = 1U << 16;
inline constexpr uint32_t kPacket = 1U << 17;
inline constexpr uint32_t kEthernet = 1U << 18;
inline constexpr uint32_t kTxReady = 1U << 19;
inline constexpr uint32_t kPacketReady = 1U << 20;
inline constexpr uint32_t kEthernetReady = 1U << 21;
inline constexpr uint32_t kIntx = 1U << 22;
inline constexpr uint32_t kSwitchBusy = 1U << 23;
inline constexpr uint32_t kSwitchValids = kRx | kPacket | kEthernet;
inline constexpr uint32_t kValids = kNicValids | kSwitchValids;

// The NIC has sent, or received, part of a frame.
inline constexpr uint32_t kTxInFrame = 1U << 28;
inline constexpr uint32_t kRxInFrame = 1U << 29;
}  // namespace out

// A payload means something only while its valid bit is set.
struct Inputs {
  uint32_t bits = 0;
  uint32_t mmio_read = 0;
  MmioWrite mmio_write;
  Packet packet;
  Beat to_switch;
  Beat to_nic;
  Beat ethernet;
  ReadBeat read_data;
  Response write_response;
};

struct Outputs {
  uint32_t bits = 0;
  uint64_t deadline = UINT64_MAX;
  uint64_t mmio_written = 0;
  MmioReply mmio_reply;
  Burst write_address;
  Beat write_data;
  Burst read_address;
  Beat tx;
  Beat rx;
  Packet packet;
  Beat ethernet;
};

struct Pins {
  Inputs in;
  Outputs out;

  // The outputs whose valid meets no ready in this cycle.
  [[nodiscard]] uint32_t StalledOutputs() const {
    const bool tx = (in.bits & in::kCutTx) ? in.bits & in::kStallTx : !(out.bits & out::kTxReady);
    const bool rx = (in.bits & in::kCutRx) || !(out.bits & out::kRxReady);
    return out.bits & ((in.bits & in::kStallWriteAddress ? out::kWriteAddress : 0) |
                       (in.bits & in::kStallWriteData ? out::kWriteData : 0) |
                       (in.bits & in::kStallReadAddress ? out::kReadAddress : 0) |
                       (in.bits & in::kStallPacket ? out::kPacket : 0) | (tx ? out::kTx : 0) |
                       (rx ? out::kRx : 0));
  }
  // The outputs that are transferred in this cycle.
  [[nodiscard]] uint32_t TakenOutputs() const {
    return out.bits & out::kValids & ~StalledOutputs();
  }
  [[nodiscard]] uint32_t TakenInputs() const {
    return in.bits & ((out.bits & out::kMmioAddressReady ? in::kMmioAddress : 0) |
                      (out.bits & out::kMmioDataReady ? in::kMmioData : 0) |
                      (out.bits & out::kMmioReadReady ? in::kMmioRead : 0) |
                      (out.bits & out::kReadDataReady ? in::kReadData : 0) |
                      (out.bits & out::kWriteResponseReady ? in::kWriteResponse : 0) |
                      (out.bits & out::kPacketReady ? in::kPacket : 0) |
                      (out.bits & out::kTxReady ? in::kToSwitch : 0) |
                      (out.bits & out::kRxReady ? in::kToNic : 0) |
                      (out.bits & out::kEthernetReady ? in::kEthernet : 0));
  }

  // The beat offered to the NIC, or to the switch; null if there is none.
  [[nodiscard]] const Beat* ToNic() const {
    if (in.bits & in::kCutRx) return in.bits & in::kToNic ? &in.to_nic : nullptr;
    return out.bits & out::kRx ? &out.rx : nullptr;
  }
  [[nodiscard]] const Beat* ToSwitch() const {
    if (in.bits & in::kCutTx) return in.bits & in::kToSwitch ? &in.to_switch : nullptr;
    return out.bits & out::kTx ? &out.tx : nullptr;
  }
  // The beat that the NIC sends, or receives, in this cycle.
  [[nodiscard]] const Beat* Sent() const { return TakenOutputs() & out::kTx ? &out.tx : nullptr; }
  [[nodiscard]] const Beat* Received() const {
    return out.bits & out::kRxReady ? ToNic() : nullptr;
  }
};

// One bit of Inputs or Outputs, and the payload that goes with it.
struct Port {
  uint32_t bit = 0;
  std::string_view name;  // in the RTL
  size_t offset = 0;
  size_t size = 0;
};

inline constexpr std::array kInputPorts = {
    Port{in::kMmioAddress, "s_axil_aw", offsetof(Inputs, mmio_write), sizeof(MmioWrite)},
    Port{in::kMmioData, "s_axil_w", offsetof(Inputs, mmio_write), sizeof(MmioWrite)},
    Port{in::kMmioRead, "s_axil_ar", offsetof(Inputs, mmio_read), sizeof(uint32_t)},
    Port{in::kReadData, "m_axi_r", offsetof(Inputs, read_data), sizeof(ReadBeat)},
    Port{in::kWriteResponse, "m_axi_b", offsetof(Inputs, write_response), sizeof(Response)},
    Port{in::kPacket, "host_in", offsetof(Inputs, packet), sizeof(Packet)},
    Port{in::kToSwitch, "nic_tx", offsetof(Inputs, to_switch), sizeof(Beat)},
    Port{in::kToNic, "rx", offsetof(Inputs, to_nic), sizeof(Beat)},
    Port{in::kEthernet, "eth_rx", offsetof(Inputs, ethernet), sizeof(Beat)},
};

inline constexpr std::array kOutputPorts = {
    Port{out::kMmioWritten, "s_axil_b", offsetof(Outputs, mmio_written), sizeof(uint64_t)},
    Port{out::kMmioReply, "s_axil_r", offsetof(Outputs, mmio_reply), sizeof(MmioReply)},
    Port{out::kWriteAddress, "m_axi_aw", offsetof(Outputs, write_address), sizeof(Burst)},
    Port{out::kWriteData, "m_axi_w", offsetof(Outputs, write_data), sizeof(Beat)},
    Port{out::kReadAddress, "m_axi_ar", offsetof(Outputs, read_address), sizeof(Burst)},
    Port{out::kTx, "tx", offsetof(Outputs, tx), sizeof(Beat)},
    Port{out::kRx, "nic_rx", offsetof(Outputs, rx), sizeof(Beat)},
    Port{out::kPacket, "host_out", offsetof(Outputs, packet), sizeof(Packet)},
    Port{out::kEthernet, "eth_tx", offsetof(Outputs, ethernet), sizeof(Beat)},
    Port{out::kDeadlineMoved, "deadline_o", offsetof(Outputs, deadline), sizeof(uint64_t)},
};

inline constexpr std::array kOutputFlags = {
    Port{out::kMmioAddressReady, "s_axil_awready_o"},
    Port{out::kMmioDataReady, "s_axil_wready_o"},
    Port{out::kMmioReadReady, "s_axil_arready_o"},
    Port{out::kReadDataReady, "m_axi_rready_o"},
    Port{out::kWriteResponseReady, "m_axi_bready_o"},
    Port{out::kRxReady, "rx_tready_o"},
    Port{out::kTxReady, "nic_tx_tready_o"},
    Port{out::kPacketReady, "host_in_ready_o"},
    Port{out::kEthernetReady, "eth_rx_tready_o"},
    Port{out::kIntx, "intx_o"},
    Port{out::kNicBusy, "idle_o"},
    Port{out::kSwitchBusy, "idle_o"},
};

template <typename Side>
const uint8_t* PayloadOf(const Side& side, const Port& port) {
  return reinterpret_cast<const uint8_t*>(&side) + port.offset;
}

constexpr uint64_t KeepOf(size_t bytes) {
  return bytes >= kLineBytes ? UINT64_MAX : (uint64_t{1} << bytes) - 1;
}

}  // namespace belfry::tb
