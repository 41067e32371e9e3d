// The Ethernet fabric: a store-and-forward switch, and the link from each of its ports to a NIC.
// It moves whole frames, at the times at which their beats would. docs/network.md has its rules.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sw/base/random.h"
#include "tb/core/environment.h"
#include "tb/net/frames.h"

namespace belfry::tb {

class EthernetSwitch {
 public:
  explicit EthernetSwitch(Environment& environment);

  // The last beat of this frame has just left the host's NIC.
  void Send(unsigned host, WireFrame frame);
  // A frame for the host, from a station beyond the switch.
  void SendFromOutside(unsigned host, Frame frame);
  // The next frame whose first beat has reached the host's NIC.
  std::optional<WireFrame> Receive(unsigned host);
  // The switch also learns addresses from the frames that it sees.
  void AddStation(uint64_t mac, unsigned host) { stations_[mac] = host; }

  void Tick() {
    if (environment_.cycle >= due_) Work();
  }
  // The next cycle in which a frame moves, or kNever if the network is empty.
  [[nodiscard]] uint64_t due() const { return due_; }

  // Of the port that leads to this host.
  [[nodiscard]] std::map<std::string, uint64_t> Counters(unsigned host) const;

 private:
  static constexpr unsigned kOutside = kMaxHosts;

  struct InFlight {
    uint64_t due = 0;
    WireFrame frame;
  };

  struct Queue {
    std::deque<WireFrame> frames;
    uint64_t bytes = 0;
  };

  struct Port {
    std::deque<InFlight> from_nic;
    std::deque<InFlight> to_nic;
    Queue data;
    Queue notices;  // CNPs, which go first and are never paused
    uint64_t busy_until = 0;
    uint64_t paused_until = 0;  // by the NIC

    uint32_t full_ports = 0;     // those for whose sake the NIC must pause
    bool nic_paused = false;     // as it was last told
    uint64_t pause_renewal = 0;  // when to tell it again

    uint64_t bytes_in = 0;
    uint64_t peak_bytes = 0;
    uint64_t drops = 0;
    uint64_t marks = 0;
    uint64_t pauses = 0;

    [[nodiscard]] uint64_t PauseDue() const {
      if ((full_ports != 0) != nic_paused) return 0;
      return nic_paused ? pause_renewal : kNever;
    }
    [[nodiscard]] uint64_t SendDue() const;
  };

  void Work();
  void Forward(unsigned from, WireFrame frame);
  void Enqueue(unsigned from, unsigned to, WireFrame frame);
  WireFrame Dequeue(unsigned to);
  [[nodiscard]] double MarkingChance(uint64_t queued_bytes) const;
  void FindDue();

  Environment& environment_;
  Random random_;
  uint64_t uplink_delay_;
  uint64_t downlink_delay_;
  uint64_t buffer_;
  uint64_t capacity_;  // of a data queue: with PFC, at least the headroom that pausing needs
  std::vector<Port> ports_;
  std::map<uint64_t, unsigned> stations_;
  uint64_t due_ = kNever;
};

}  // namespace belfry::tb
