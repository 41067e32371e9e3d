// What the hosts of one switch must agree on: which addresses exist, and which IPv4 group carries
// each multicast GID. On InfiniBand a subnet administrator would hold both.
#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>

namespace belfry::driver {

constexpr bool IsMulticast(uint32_t ip) { return ip >> 28 == 0xe; }

class Subnet {
 public:
  // Until this is called every address counts as reachable, because a bench may play any peer.
  void SetHosts(std::set<uint32_t> addresses) { hosts_ = std::move(addresses); }
  [[nodiscard]] bool HasHost(uint32_t ip) const { return !hosts_ || hosts_->contains(ip); }

  // The IPv4 address that frames for this GID carry. No two GIDs get the same one:
  // ::ffff:a.b.c.d is a.b.c.d, and a multicast GID ffxx:: is given a group in 238.0.0.0/8.
  // Refuses any other GID with EINVAL, and a group that was given away with EADDRINUSE.
  uint32_t AddressOf(const ibv_gid& gid);

 private:
  using GidBytes = std::array<uint8_t, sizeof(ibv_gid)>;

  bool Reserve(uint32_t group, const GidBytes& gid);

  std::optional<std::set<uint32_t>> hosts_;
  // Of 238.0.0.0/8. An entry stays, because queued WQEs hold copies of its address.
  std::map<uint32_t, GidBytes> groups_;
};

}  // namespace belfry::driver
