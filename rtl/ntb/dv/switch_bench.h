// The whole switch with six simple hosts and NICs. Tests on it use raw offsets and values from
// IDT's register map, and nothing from the driver or the generated header.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "Vbelfry_switch.h"
#include "rtl/dv/bench.h"

namespace belfry::bench {

inline constexpr unsigned kHosts = 6;
inline constexpr std::array<uint32_t, kHosts> kPorts = {0, 2, 4, 6, 8, 12};

// Where Enumerate puts things, on every host.
inline constexpr uint64_t kBar0 = 0x9000'0000;
inline constexpr uint64_t kBar1 = 0x9010'0000;
inline constexpr uint64_t kBar2 = 0x40'0020'0000;
inline constexpr uint64_t kBar4 = 0x50'0010'0000;
inline constexpr uint64_t kSlot = 0x1'0000;
inline constexpr uint64_t kMsiAddress = 0x1'fee0'0000;

// The bridge's refusal counters.
enum Reason : uint32_t {
  kMalformed = 1,
  kLinkDown,
  kNoWindow,
  kInactiveWindow,
  kOutOfRange,
  kNoMapping,
  kBadTarget,
  kNoBusMaster,
  kNoCompletion,
};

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
  uint32_t Refused(unsigned host, Reason reason) { return BridgeR(host, 0x200 + 4 * reason); }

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
