#include "sw/driver/subnet.h"

#include <algorithm>
#include <functional>
#include <string_view>

#include "sw/abi/gid.h"
#include "sw/driver/refusal.h"

namespace belfry::driver {
namespace {

// IANA reserves 238.0.0.0/8, so programs seldom name a group in it themselves.
constexpr uint32_t kAssignedGroups = 0xee000000;
constexpr uint32_t kGroupMask = 0x00ffffff;
constexpr size_t kMaxGroups = 65536;

}  // namespace

std::optional<uint64_t> Subnet::FindMac(const IpAddress& ip) const {
  if (const auto host = ipv6_hosts_.find(ip); host != ipv6_hosts_.end()) return host->second;
  if (HasGuest(ip)) return guests_.at(ip);
  if (ip.multicast() || !hosts_ || (!ip.ipv6() && hosts_->contains(ip.low))) return MacOf(ip);
  return std::nullopt;
}

// A guest has a driver of its own, which may not know of it.
bool Subnet::IsOwnStation(uint64_t mac) const {
  return own_stations_.contains(mac) &&
         std::ranges::none_of(guests_, [&](const auto& guest) { return guest.second == mac; });
}

uint32_t Subnet::AddressOf(const ibv_gid& gid, const Context* user) {
  const IpAddress ip = abi::IpOf(gid);
  Require(!ip.ipv6() || ip.multicast());
  if (!ip.ipv6() && (ip.low & ~kGroupMask) != kAssignedGroups) return ip.low;
  auto group = groups_.find(ip);
  if (group == groups_.end()) {
    Require(groups_.size() < kMaxGroups, ENOMEM);
    const uint32_t address = ip.ipv6() ? FreeGroupFor(gid) : ip.low;
    Require(addresses_.insert(address).second, EADDRINUSE);
    group = groups_.emplace(ip, Group{address, {}}).first;
  }
  group->second.users.insert(user);
  return group->second.address;
}

void Subnet::Forget(const Context* user) {
  for (auto group = groups_.begin(); group != groups_.end();) {
    auto& [address, users] = group->second;
    users.erase(user);
    if (users.empty()) addresses_.erase(address);
    group = users.empty() ? groups_.erase(group) : std::next(group);
  }
}

// By hash, so that the group does not depend on which program came first.
uint32_t Subnet::FreeGroupFor(const ibv_gid& gid) const {
  size_t offset = std::hash<std::string_view>{}({reinterpret_cast<const char*>(&gid), sizeof gid});
  while (addresses_.contains(kAssignedGroups | (offset & kGroupMask))) ++offset;
  return kAssignedGroups | (offset & kGroupMask);
}

}  // namespace belfry::driver
