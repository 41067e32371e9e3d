// The switch, set up for each kind of test.
#pragma once

#include "rtl/ntb/dv/switch_bench.h"

namespace belfry::bench {

// Every host has MSI, and all three sources open in NTINTMSK.
struct Listening : SwitchBench {
  Listening() {
    for (unsigned host = 0; host < kHosts; ++host) {
      Enumerate(host);
      W(host, ntintmsk::kOffset, 0);
    }
  }

  size_t TakeMsis(unsigned host) { return std::exchange(hosts[host].msis, {}).size(); }

  void OpenEvents() {
    for (const uint32_t mask :
         {gas::semsk::kOffset, gas::sepmsk::kOffset, gas::selinkupmsk::kOffset,
          gas::selinkdnmsk::kOffset, gas::segsigmsk::kOffset})
      GW(0, mask, 0);
  }

  static uint32_t RouteAddress(unsigned from, uint32_t message) {
    return gas::swpmsgctl::kOffset + gas::swpmsgctl::kStride * message +
           gas::swpmsgctl::route::kStride * from;
  }
  static uint32_t RouteTo(uint32_t to, uint32_t slot) {
    return gas::swpmsgctl::route::kPartition(to) | gas::swpmsgctl::route::kSlot(slot);
  }
  void Route(unsigned from, uint32_t message, uint32_t to, uint32_t slot) {
    GW(from, RouteAddress(from, message), RouteTo(to, slot));
  }
};

inline constexpr uint64_t kBase = 0x12'3456'789c;

// Host 1's BAR 1 leads to 4 KiB of host 4, and so does entry 3 of its lookup table.
struct Windows : SwitchBench {
  Windows() {
    OpenAll();
    W(1, OfBar(window::setup::kOffset, 1), DirectSetup(20, 4));
    W(1, OfBar(window::limit::kOffset, 1), kBar1 + 0xfff);
    W(1, OfBar(window::ltbase::kOffset, 1), static_cast<uint32_t>(kBase));
    W(1, OfBar(window::utbase::kOffset, 1), kBase >> 32);
    SetLut(1, 3, kBase, 4);
  }

  void Passes(uint64_t address, size_t size, uint64_t lands_at) {
    const Bytes data = RandomBytes(size);
    Write(1, address, data);
    CHECK(hosts[4].memory.Read(lands_at, size) == data);
    CHECK(Read(1, address, size) == data);
  }

  // A write and a read are both refused, and counted for that reason and window.
  void Refuses(uint64_t address, size_t size, Refusal reason, uint32_t window) {
    CAPTURE(address, size, reason, window);
    const auto counts = [&] {
      return std::array{Refused(1, reason), RefusedWrites(1, window), RefusedReads(1, window)};
    };
    const auto before = counts();
    for (Host& host : hosts) host.memory = {};
    Write(1, address, RandomBytes(size));
    CHECK(Read(1, address, size) == std::nullopt);
    CHECK(counts() == std::array{before[0] + 2, before[1] + 1, before[2] + 1});
    CHECK(BridgeR(1, bridge::last_refusal::kOffset) == static_cast<uint32_t>(reason));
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
      BridgeW(host, bridge::control::kOffset, hosts[host].id);
      BridgeW(host, bridge::mac_low::kOffset, 2);
      BridgeW(host, bridge::mac_high::kOffset, host << 8);
      BridgeW(host, bridge::aperture_low::kOffset,
              bridge::aperture_low::kAddress(host) | bridge::aperture_low::kEnable(1));
      BridgeW(host, bridge::aperture_high::kOffset, kAperture >> 32);
      for (unsigned peer = 0; peer < kHosts; ++peer) {
        if (peer == host) continue;
        const uint32_t route = RouteOf(host, peer);
        SetLut(host, peer, kAperture + (peer << 16), peer);
        BridgeW(host, OfRoute(bridge::route::mac_low::kOffset, route), 2);
        BridgeW(host, OfRoute(bridge::route::window_low::kOffset, route),
                static_cast<uint32_t>(kBar2 + kSlot * peer));
        BridgeW(host, OfRoute(bridge::route::window_high::kOffset, route), kBar2 >> 32);
        SetRoute(host, peer, true);
      }
    }
    // The first frame waits for a search of the mapping table.
    for (unsigned host = 0; host < kHosts; ++host) Send(host, (host + 1) % kHosts, 64);
    Settle();
    for (Host& host : hosts) host.nic_rx.frames.clear();
  }

  void SetRoute(unsigned from, unsigned to, bool up) {
    namespace high = bridge::route::mac_high;
    BridgeW(from, OfRoute(high::kOffset, RouteOf(from, to)),
            high::kMac(to << 8) | high::kKnown(1) | high::kUp(up));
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
