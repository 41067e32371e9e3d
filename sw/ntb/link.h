// One host's links to the other hosts on the switch: the handshake, the heartbeat and the frame
// bridge's routes. It is the NT function's only client while it exists.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "sw/hal/hal.h"
#include "sw/ntb/bridge.h"

namespace belfry::ntb {

// The numbers travel in the ping word.
enum class LinkState : uint16_t {
  kEnabled = 2,  // waits for the hardware link
  kStart = 3,    // exchanges window addresses, and waits for the peer's first ping
  kVersionSent = 4,
  kVersionChosen = 5,
  kHello = 6,   // has sent its MAC address and receive aperture
  kRouted = 7,  // ready for the peer's frames
  kUp = 8,
};

std::string_view Name(LinkState state);

struct PeerStatus {
  unsigned host = 0;  // its partition
  unsigned port = 0;
  LinkState state = LinkState::kEnabled;
  LinkState peer_state = LinkState::kEnabled;  // as last heard
  uint64_t pings_sent = 0;
  uint64_t pings_heard = 0;
  unsigned ping_misses = 0;  // polls in a row that heard nothing
  uint64_t timeouts = 0;
  uint64_t times_up = 0;
  uint64_t frames_dropped = 0;  // for this peer, while the link was down
};

struct LinkOptions {
  MacAddress mac{};  // the NIC's
  // False repeats a well-known mistake: pinging through windows that nobody has programmed.
  bool program_windows = true;
  bool ethernet = false;  // the NIC's Ethernet side is connected
};

class Link {
 public:
  // Probes the NT function and sets up the bridge, so that the NIC can talk to itself.
  // Throws std::runtime_error if the function is not as expected.
  Link(hal::Host& host, const LinkOptions& options);
  ~Link();

  // Each handler is told when up() has changed: from an interrupt, a timer, Stop or SetSilent.
  void OnChange(std::function<void(bool up)> handler);

  // Enables the link. The handshake then runs from interrupts, whenever each peer appears.
  void Start();
  // Disables the link and tells the peers.
  void Stop();
  // A silent host neither pings nor answers, as if it had hung. Its hardware link stays up.
  void SetSilent(bool silent);

  [[nodiscard]] bool up() const { return peers_up() != 0; }
  [[nodiscard]] unsigned peers_up() const;
  // Every other port of the switch, whether or not a host is there. Reads registers.
  [[nodiscard]] std::vector<PeerStatus> Peers();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace belfry::ntb
