// The frames by which neighbours learn each other's MAC address: ARP for IPv4 (RFC 826), and
// neighbour solicitations and advertisements for IPv6 (RFC 4861).
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "sw/base/ip_address.h"
#include "sw/driver/port.h"

namespace belfry::driver {

// Between the port and one neighbour, in either direction.
struct NeighbourMessage {
  bool request = false;
  // These two are the neighbour's. A request that the port sends has no MAC address yet, and one
  // from a host that is only testing whether an address is free has no IP address.
  uint64_t mac = 0;
  IpAddress ip;
};

// Nothing unless it is sound, on the port's VLAN, and an answer or a request for the port's
// address. `frame` may go on past the frame's end.
std::optional<NeighbourMessage> ParseNeighbourFrame(std::span<const uint8_t> frame,
                                                    const Port& port);
std::vector<uint8_t> BuildNeighbourFrame(const NeighbourMessage& message, const Port& port);

}  // namespace belfry::driver
