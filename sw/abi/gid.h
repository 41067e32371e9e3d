// A GID is an IP address by another name.
#pragma once

#include <infiniband/verbs.h>

#include <bit>
#include <cstdint>

#include "sw/base/ip_address.h"

namespace belfry::abi {

// A port's GID table. The second entry is empty unless the port has an IPv6 address.
inline constexpr uint8_t kIpv4Gid = 0;
inline constexpr uint8_t kIpv6Gid = 1;

inline ibv_gid GidOf(const IpAddress& ip) { return std::bit_cast<ibv_gid>(ip.bytes()); }
inline IpAddress IpOf(const ibv_gid& gid) { return IpAddress::FromBytes(gid.raw); }
constexpr uint8_t GidIndexFor(const IpAddress& peer) { return peer.ipv6() ? kIpv6Gid : kIpv4Gid; }

}  // namespace belfry::abi
