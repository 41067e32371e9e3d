// What the hosts of one switch must agree on: which addresses exist, and which IPv4 group carries
// each multicast GID. On InfiniBand a subnet administrator would hold both.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "sw/base/ip_address.h"

namespace belfry::driver {

class Context;

class Subnet {
 public:
  // Until this is called every address counts as reachable, because a bench may play any peer.
  void SetHosts(std::set<uint32_t> addresses) { hosts_ = std::move(addresses); }
  // An IPv6 address need not hold its host's MAC address, so each is made known.
  void AddIpv6Host(const IpAddress& ip, uint64_t mac) { ipv6_hosts_[ip] = mac; }
  [[nodiscard]] bool HasIpv6Host(const IpAddress& ip) const { return ipv6_hosts_.contains(ip); }
  // A guest that has a host's NIC gives it another address, and keeps its MAC address.
  void AddGuest(const IpAddress& ip, uint64_t mac) { guests_[ip] = mac; }
  void RemoveGuest(const IpAddress& ip) { guests_.erase(ip); }
  [[nodiscard]] bool HasGuest(const IpAddress& ip) const { return guests_.contains(ip); }
  // Of a group or a host. Nothing if the address is not reachable.
  [[nodiscard]] std::optional<uint64_t> FindMac(const IpAddress& ip) const;

  // The MAC addresses of Belfry's own devices, which repeat selectively without being asked.
  void AddOwnStation(uint64_t mac) { own_stations_.insert(mac); }
  [[nodiscard]] bool IsOwnStation(uint64_t mac) const;

  // The address that IPv4 frames for this GID carry. No two GIDs have the same one at a time:
  // ::ffff:a.b.c.d is a.b.c.d, and a multicast GID ffxx:: is given a group in 238.0.0.0/8.
  // Refuses any other GID with EINVAL, and a group that was given away with EADDRINUSE.
  uint32_t AddressOf(const ibv_gid& gid, const Context* user);
  // A group lasts until all its users have closed, because their queued WQEs hold its address.
  void Forget(const Context* user);

 private:
  struct Group {
    uint32_t address = 0;
    std::set<const Context*> users;
  };

  [[nodiscard]] uint32_t FreeGroupFor(const ibv_gid& gid) const;

  std::optional<std::set<uint32_t>> hosts_;
  std::map<IpAddress, uint64_t> ipv6_hosts_;
  std::map<IpAddress, uint64_t> guests_;
  std::set<uint64_t> own_stations_;
  std::map<IpAddress, Group> groups_;  // those in 238.0.0.0/8, by GID
  std::set<uint32_t> addresses_;       // of those
};

}  // namespace belfry::driver
