// The switch, set up for each kind of test.
#pragma once

#include "rtl/ntb/dv/switch_bench.h"

namespace belfry::bench {

// Every host has MSI, and all three sources open in NTINTMSK.
struct Listening : SwitchBench {
  Listening() {
    for (unsigned host = 0; host < kHosts; ++host) {
      Enumerate(host);
      W(host, 0x408, 0);
    }
  }

  size_t TakeMsis(unsigned host) { return std::exchange(hosts[host].msis, {}).size(); }

  void OpenEvents() {
    for (const uint32_t mask : {0x3ec04U, 0x3ec08U, 0x3ec10U, 0x3ec18U, 0x3ec34U}) GW(0, mask, 0);
  }

  void Route(unsigned from, uint32_t message, uint32_t to, uint32_t slot) {
    GW(from, 0x3ee00 + 0x20 * message + 4 * from, slot + (to << 4));
  }
};

inline constexpr uint64_t kBase = 0x12'3456'789c;

// Host 1's BAR 1 leads to 4 KiB of host 4, and so does entry 3 of its lookup table.
struct Windows : SwitchBench {
  Windows() {
    OpenAll();
    W(1, 0x480, 0x80000140 | 4 << 13);
    W(1, 0x484, kBar1 + 0xfff);
    W(1, 0x488, static_cast<uint32_t>(kBase));
    W(1, 0x48c, kBase >> 32);
    SetLut(1, 3, kBase, 4);
  }

  void Passes(uint64_t address, size_t size, uint64_t lands_at) {
    const Bytes data = RandomBytes(size);
    Write(1, address, data);
    CHECK(hosts[4].memory.Read(lands_at, size) == data);
    CHECK(Read(1, address, size) == data);
  }

  // A write and a read are both refused, and counted for that reason and window.
  void Refuses(uint64_t address, size_t size, Reason reason, uint32_t window) {
    CAPTURE(address, size, reason, window);
    const auto counts = [&] {
      return std::array{Refused(1, reason), BridgeR(1, 0x400 + 4 * window),
                        BridgeR(1, 0x500 + 4 * window)};
    };
    const auto before = counts();
    for (Host& host : hosts) host.memory = {};
    Write(1, address, RandomBytes(size));
    CHECK(Read(1, address, size) == std::nullopt);
    CHECK(counts() == std::array{before[0] + 2, before[1] + 1, before[2] + 1});
    CHECK(BridgeR(1, 0x240) == reason);
    for (const Host& host : hosts) CHECK(host.memory.bytes_touched() == 0);
  }
};

inline constexpr uint64_t kAperture = 0x7700'0000'0000;
inline constexpr uint8_t kGroup = 0xff;
inline constexpr uint8_t kStranger = 0x77;
inline constexpr size_t kFullFrame = 4096 + 58;  // 65 beats

inline uint32_t RouteOf(unsigned from, unsigned to) { return to < from ? to : to - 1; }

// Host n's NIC has the address 02:00:00:00:00:n, and a route to each of the others.
struct Bridged : SwitchBench {
  Bridged() {
    OpenAll();
    for (unsigned host = 0; host < kHosts; ++host) {
      BridgeW(host, 0x04, hosts[host].id);
      BridgeW(host, 0x08, 2);
      BridgeW(host, 0x0c, host << 8);
      BridgeW(host, 0x10, (host << 16) + 1);
      BridgeW(host, 0x14, kAperture >> 32);
      for (unsigned peer = 0; peer < kHosts; ++peer) {
        if (peer == host) continue;
        const uint32_t at = 0x100 + 0x20 * RouteOf(host, peer);
        SetLut(host, peer, kAperture + (peer << 16), peer);
        BridgeW(host, at, 2);
        BridgeW(host, at + 8, static_cast<uint32_t>(kBar2 + kSlot * peer));
        BridgeW(host, at + 12, kBar2 >> 32);
        SetRoute(host, peer, true);
      }
    }
    // The first frame waits for a search of the mapping table.
    for (unsigned host = 0; host < kHosts; ++host) Send(host, (host + 1) % kHosts, 64);
    Settle();
    for (Host& host : hosts) host.nic_rx.frames.clear();
  }

  void SetRoute(unsigned from, unsigned to, bool up) {
    BridgeW(from, 0x104 + 0x20 * RouteOf(from, to), (to << 8) + (up ? 0x30000 : 0x10000));
  }

  // Byte 6 names the sender.
  Bytes Send(unsigned from, unsigned to, size_t size) {
    Bytes frame = RandomBytes(size);
    const auto last = static_cast<uint8_t>(to);
    std::ranges::copy(to == kGroup ? Bytes{1, 0, 0x5e, 0, 0, 1} : Bytes{2, 0, 0, 0, 0, last},
                      frame.begin());
    frame[6] = static_cast<uint8_t>(from);
    hosts[from].nic_tx.waiting.push_back(frame);
    return frame;
  }

  static std::vector<Bytes> Contents(const FrameSink& sink) {
    std::vector<Bytes> all;
    for (const Frame& frame : sink.frames) all.push_back(frame.bytes);
    return all;
  }

  uint64_t Span(unsigned host) {
    const std::vector<Frame>& frames = hosts[host].nic_rx.frames;
    return frames.back().last_cycle - frames.front().first_cycle + 1;
  }
};

}  // namespace belfry::bench
