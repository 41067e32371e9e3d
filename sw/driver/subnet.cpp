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

uint32_t Subnet::AddressOf(const ibv_gid& gid) {
  const IpAddress ip = abi::IpOf(gid);
  if (ip.ipv6()) {
    Require(ip.multicast());
    // By hash, so that the group does not depend on which program came first.
    size_t offset =
        std::hash<std::string_view>{}({reinterpret_cast<const char*>(&gid), sizeof gid});
    while (!Reserve(kAssignedGroups | (offset & kGroupMask), ip)) ++offset;
    return kAssignedGroups | (offset & kGroupMask);
  }
  Require((ip.low & ~kGroupMask) != kAssignedGroups || Reserve(ip.low, ip), EADDRINUSE);
  return ip.low;
}

bool Subnet::Reserve(uint32_t group, const IpAddress& gid) {
  Require(groups_.size() < kMaxGroups || groups_.contains(group), ENOMEM);
  return groups_.try_emplace(group, gid).first->second == gid;
}

}  // namespace belfry::driver
