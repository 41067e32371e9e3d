// How a simulated system is built, how it misbehaves, and what it writes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace belfry::tb {

inline constexpr unsigned kMaxHosts = 6;
inline constexpr uint64_t kNanosecondsPerCycle = 4;
inline constexpr uint64_t kNever = UINT64_MAX;

enum class Fabric : uint8_t { kNtb, kEthernet };

struct Options {
  unsigned hosts = 2;
  uint64_t seed = 1;
  bool random_state = false;  // flip-flops and RAMs power up random, not zero
  bool skip_idle = true;      // false evaluates every model in every cycle
  uint64_t threads = 1;       // for the models; 0 takes one a host, as far as there are processors

  unsigned memory_latency = 125;  // cycles from a read's address to its first data
  unsigned memory_jitter = 0;     // up to this many more, so that AXI ids overtake each other
  double back_pressure = 0;       // chance that a host channel stalls in a cycle

  // Chances for each RoCE frame.
  double loss = 0;
  double corrupt = 0;
  double duplicate = 0;
  double reorder = 0;

  // What carries the frames. The four after it are for Ethernet only: see docs/network.md.
  Fabric fabric = Fabric::kNtb;
  std::optional<uint64_t> link_delay = {};     // cycles, one way from NIC to NIC
  std::optional<uint64_t> switch_buffer = {};  // bytes, for each egress port
  bool ecn = true;
  bool pfc = false;

  // How the drivers set up their NICs.
  bool go_back_n = false;  // in place of resending only what was lost
  bool ipv6 = false;
  uint16_t vlan = 0;  // 0: no tag

  // A run fails after this many evaluated cycles, or this much simulated time, with no progress.
  uint64_t watchdog_cycles = 1'000'000;
  uint64_t watchdog_seconds = 60;

  std::string out;  // a folder for the record and the files below; empty writes nothing
  bool record = true;
  uint64_t checkpoint_interval = 200'000;  // evaluated cycles
  bool waves = false;
  bool pcap = false;

  bool checks = true;  // of the wire, the rings and each payload byte: see docs/checks.md

  bool operator==(const Options&) const = default;

  [[nodiscard]] bool ethernet() const { return fabric == Fabric::kEthernet; }
  [[nodiscard]] uint64_t LinkDelay() const { return link_delay.value_or(250); }
  [[nodiscard]] uint64_t SwitchBuffer() const { return switch_buffer.value_or(512 << 10); }
};

}  // namespace belfry::tb
