// The host's end of its link to the switch: its own requests, and those that reach its memory.
#pragma once

#include <cstdint>
#include <deque>

#include "sw/base/random.h"
#include "tb/core/environment.h"
#include "tb/core/pins.h"
#include "tb/host/host_memory.h"

namespace belfry::tb {

class SwitchPort {
 public:
  SwitchPort(Environment& environment, unsigned host, HostMemory& memory);

  void Tick(Pins& pins);
  [[nodiscard]] bool idle() const {
    return outgoing_.empty() && arrived_.empty() && !reading_ && !link_changed_;
  }

  [[nodiscard]] bool full() const { return outgoing_.size() >= kDepth; }
  // Gives it this host's requester id.
  void Send(Packet request);
  [[nodiscard]] bool reading() const { return reading_; }
  [[nodiscard]] const Packet& completion() const { return completion_; }

  void set_requester_id(uint16_t id) { requester_id_ = id; }
  void SetLinkUp(bool up);

 private:
  struct Arrival {
    uint64_t due;
    Packet packet;
  };
  static constexpr size_t kDepth = 64;

  void Receive(const Packet& packet);
  void Serve(const Packet& packet);
  void Note(EventKind kind, const Packet& packet);

  Environment& environment_;
  unsigned host_;
  HostMemory& memory_;
  Random random_;
  uint16_t requester_id_;
  bool link_up_ = true;
  bool link_changed_ = false;
  bool reading_ = false;
  Packet completion_;
  std::deque<Packet> outgoing_;
  std::deque<Arrival> arrived_;  // in order: an interrupt must not pass its data
};

}  // namespace belfry::tb
