#include "sw/driver/subnet.h"

#include <endian.h>

#include <bit>
#include <functional>
#include <string_view>

#include "sw/driver/refusal.h"

namespace belfry::driver {
namespace {

// IANA reserves 238.0.0.0/8, so programs seldom name a group in it themselves.
constexpr uint32_t kAssignedGroups = 0xee000000;
constexpr uint32_t kGroupMask = 0x00ffffff;
constexpr size_t kMaxGroups = 65536;

}  // namespace

uint32_t Subnet::AddressOf(const ibv_gid& gid) {
  const auto bytes = std::bit_cast<GidBytes>(gid);
  if (gid.raw[0] == 0xff) {
    // By hash, so that the group does not depend on which program came first.
    size_t offset =
        std::hash<std::string_view>{}({reinterpret_cast<const char*>(&gid), sizeof gid});
    while (!Reserve(kAssignedGroups | (offset & kGroupMask), bytes)) ++offset;
    return kAssignedGroups | (offset & kGroupMask);
  }
  const uint64_t low = be64toh(gid.global.interface_id);
  const auto ip = static_cast<uint32_t>(low);
  Require(gid.global.subnet_prefix == 0 && low >> 32 == 0xffff);
  Require((ip & ~kGroupMask) != kAssignedGroups || Reserve(ip, bytes), EADDRINUSE);
  return ip;
}

bool Subnet::Reserve(uint32_t group, const GidBytes& gid) {
  Require(groups_.size() < kMaxGroups || groups_.contains(group), ENOMEM);
  return groups_.try_emplace(group, gid).first->second == gid;
}

}  // namespace belfry::driver
