// The whole switch with six simple hosts and NICs. Tests on it name registers and fields by the
// generated header, except those in ntb_registers/dv, which hold that header to IDT's register map.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "Vbelfry_switch.h"
#include "rtl/dv/bench.h"
#include "sw/ntb/ntb_regs.h"

namespace belfry::bench {

using namespace ntb_regs;  // NOLINT(google-build-using-namespace): the registers are their language

inline constexpr unsigned kHosts = 6;
inline constexpr std::array<uint32_t, kHosts> kPorts = {0, 2, 4, 6, 8, 12};

// Where Enumerate puts things, on every host.
inline constexpr uint64_t kBar0 = 0x9000'0000;
inline constexpr uint64_t kBar1 = 0x9010'0000;
inline constexpr uint64_t kBar2 = 0x40'0020'0000;
inline constexpr uint64_t kBar4 = 0x50'0010'0000;
inline constexpr uint64_t kSlot = 0x1'0000;
inline constexpr uint64_t kMsiAddress = 0x1'fee0'0000;

inline constexpr uint32_t kMemoryAndBusMaster = pcicmdsts::kMemory.Mask() | pcicmdsts::kBme.Mask();
inline constexpr uint32_t kMessageSource = ntintsts::kMsg.Mask();
inline constexpr uint32_t kDoorbellSource = ntintsts::kDbell.Mask();
inline constexpr uint32_t kEventSource = ntintsts::kSevent.Mask();

// A register of a BAR's window, of a message slot, and of one of the bridge's routes.
constexpr uint32_t OfBar(uint32_t offset, uint32_t bar) { return offset + window::kStride * bar; }
constexpr uint32_t OfSlot(uint32_t offset, uint32_t slot) {
  return offset + outmsg::kStride * slot;
}
constexpr uint32_t OfRoute(uint32_t offset, uint32_t route) {
  return offset + bridge::route::kStride * route;
}

constexpr uint32_t MappingEntry(uint32_t requester, uint32_t partition) {
  return ntmtbldata::kValid(1) | ntmtbldata::kRequester(requester) |
         ntmtbldata::kPartition(partition);
}
constexpr uint32_t LutEntry(uint32_t entry, uint32_t bar = 2) {
  return lutoffset::kEntry(entry) | lutoffset::kBar(bar);
}
constexpr uint32_t LutTarget(uint32_t partition) {
  return lutudata::kValid(1) | lutudata::kPartition(partition);
}
// An enabled BAR of 2^log_size bytes: 32 bits wide and direct, or 64 bits wide.
constexpr uint32_t DirectSetup(uint32_t log_size, uint32_t partition) {
  return window::setup::kEn(1) | window::setup::kSize(log_size) | window::setup::kTpart(partition);
}
constexpr uint32_t WideSetup(uint32_t log_size, Translation translation = Translation::kDirect) {
  constexpr uint32_t k64Bits = 2;
  return DirectSetup(log_size, 0) | window::setup::kKind(k64Bits) |
         window::setup::kAtran(translation);
}

enum class Kind : uint8_t {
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
  Kind kind = Kind::kMemoryWrite;
  uint64_t address = 0;
  Bytes data;  // of a read, only the size counts
  uint16_t id = 0;
};

struct Frame {
  Bytes bytes;
  uint64_t first_cycle = 0;
  uint64_t last_cycle = 0;
};

struct FrameSource {
  std::deque<Bytes> waiting;
  size_t offset = 0;
  uint64_t first_cycle = 0;  // of the latest frame
};

struct FrameSink {
  double stall = 0;  // chance in each cycle
  std::vector<Frame> frames;
  Frame partial;
};

struct Host {
  uint16_t id = 0;
  bool link_up = true;
  bool refuses_reads = false;
  double stall = 0;
  Memory memory;
  std::vector<uint32_t> msis;
  size_t bytes_before_msi = 0;  // in memory, when the latest one came
  std::deque<Packet> outgoing;
  std::optional<Packet> answer;
  FrameSource nic_tx, eth_rx;
  FrameSink nic_rx, eth_tx;
};

Bytes BytesOf(uint32_t word);

class SwitchBench : public Clocked<Vbelfry_switch> {
 public:
  explicit SwitchBench(unsigned seed = 1);

  Bytes RandomBytes(size_t size);
  void Settle();
  void SetLink(unsigned host, bool up);
  [[nodiscard]] bool intx(unsigned host) { return (rtl().intx_o >> host & 1) != 0; }

  // Posts from different hosts reach the switch in the same cycle.
  void Post(unsigned host, Kind kind, uint64_t address, Bytes data);
  void Post(unsigned host, uint32_t offset, uint32_t value);
  // Empty for Unsupported Request.
  std::optional<Bytes> Ask(unsigned host, Kind kind, uint64_t address, size_t size);

  // Configuration space, the global space and the bridge. These writes wait until all is quiet.
  uint32_t R(unsigned host, uint32_t offset);
  void W(unsigned host, uint32_t offset, uint32_t value);
  uint32_t GR(unsigned host, uint32_t address);
  void GW(unsigned host, uint32_t address, uint32_t value);
  uint32_t BridgeR(unsigned host, uint32_t offset);
  void BridgeW(unsigned host, uint32_t offset, uint32_t value);
  uint32_t Refused(unsigned host, Refusal reason) {
    return BridgeR(
        host, bridge::refused::kOffset + bridge::refused::kStride * static_cast<uint32_t>(reason));
  }
  uint32_t RefusedWrites(unsigned host, uint32_t window) {
    return BridgeR(host,
                   bridge::refused_writes::kOffset + bridge::refused_writes::kStride * window);
  }
  uint32_t RefusedReads(unsigned host, uint32_t window) {
    return BridgeR(host, bridge::refused_reads::kOffset + bridge::refused_reads::kStride * window);
  }

  void Write(unsigned host, uint64_t address, const Bytes& data);
  std::optional<Bytes> Read(unsigned host, uint64_t address, size_t size);

  // BARs, memory decoding, BME and MSI.
  void Enumerate(unsigned host);
  // Also CPEN and the mapping entry, for every host.
  void OpenAll();
  void SetLut(unsigned host, uint32_t entry, uint64_t base, uint32_t target, uint32_t bar = 2);

  std::array<Host, kHosts> hosts;

 private:
  void Drive() override;
  void Sample() override;
  bool Idle() override;
  void Receive(unsigned host);
  uint32_t AskWord(unsigned host, Kind kind, uint64_t address);

  uint8_t links_seen_ = 0;
};

}  // namespace belfry::bench
