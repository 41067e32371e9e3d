// Paths, address handles and multicast groups.
#include <algorithm>
#include <optional>
#include <vector>

#include "sw/abi/gid.h"
#include "sw/driver/state.h"

namespace belfry::driver {
namespace {

constexpr uint8_t kDefaultHopLimit = 64;

uint32_t GroupOf(Context& context, const ibv_gid& gid) {
  const uint32_t group = context.device().options.subnet->AddressOf(gid, &context);
  Require(IpAddress(group).multicast());
  return group;
}

using SlotIterator = std::vector<MulticastSlot>::iterator;

SlotIterator FindSlot(DeviceState& device, uint32_t group, uint32_t qp_index) {
  return std::ranges::find_if(device.multicast, [&](const MulticastSlot& slot) {
    return slot.group == group && slot.qp_index == qp_index;
  });
}

void WriteSlot(DeviceState& device, SlotIterator slot, MulticastSlot value,
               const std::optional<IpAddress>& ipv6 = std::nullopt) {
  namespace fields = nic_regs::set_multicast::slot;
  const auto index = static_cast<uint32_t>(slot - device.multicast.begin());
  const uint64_t word = fields::kGroupIp(value.group) | fields::kMember(value.qp_index);
  *slot = {};
  if (ipv6) {
    device.nic.Run(nic_regs::Opcode::kSetMulticast, index,
                   {word | fields::kIpv6(1), ipv6->upper_half(), ipv6->lower_half()});
  } else {
    device.nic.Run(nic_regs::Opcode::kSetMulticast, index, {word});
  }
  *slot = value;
}

// Entries go round in turn, so that one outlasts its last user for as long as it can.
uint16_t UnusedPrefix(DeviceState& device) {
  const uint32_t entries = device.nic.limits().prefixes;
  if (device.prefixes.size() < entries) return device.prefixes.size();
  std::vector<bool> used(entries);
  for (const auto& [id, ah] : device.ahs) used[ah.prefix] = true;
  for (const auto& [index, qp] : device.qps) used[qp.path.prefix] = true;
  for (uint32_t step = 1; step <= entries; ++step) {
    const uint16_t entry = (device.last_prefix + step) % entries;
    if (entry != 0 && !used[entry]) return entry;
  }
  throw Refusal(ENOMEM, "the NIC's table of IPv6 prefixes is full");
}

uint16_t PrefixEntryFor(DeviceState& device, const IpAddress& ip) {
  std::vector<IpAddress::Prefix>& prefixes = device.prefixes;
  const auto known = std::ranges::find(prefixes, ip.prefix);
  if (known != prefixes.end()) return known - prefixes.begin();
  const uint16_t entry = UnusedPrefix(device);
  device.nic.Run(nic_regs::Opcode::kSetPrefix, entry, {0, ip.upper_half(), ip.lower_half()});
  if (entry == prefixes.size()) prefixes.emplace_back();
  prefixes[entry] = ip.prefix;
  device.last_prefix = entry;
  return entry;
}

// The source GID chooses between IPv4 and IPv6.
IpAddress DestinationOf(Context& context, const ibv_global_route& route) {
  const DeviceState& device = context.device();
  if (route.sgid_index == abi::kIpv4Gid) {
    return device.options.subnet->AddressOf(route.dgid, &context);
  }
  const IpAddress ip = abi::IpOf(route.dgid);
  Require(route.sgid_index == abi::kIpv6Gid && device.port.ipv6 && ip.ipv6() && !ip.unspecified());
  return ip;
}

}  // namespace

bool IsOnEthernet(const DeviceState& device, const IpAddress& ip) {
  if (!device.neighbours || ip.multicast() || device.options.subnet->HasGuest(ip)) return false;
  if (ip.ipv6()) return device.port.ipv6 && !device.options.subnet->HasIpv6Host(ip);
  return !ip.loopback() && ip.low != device.port.ip;
}

IpAddress PeerOf(const DeviceState& device, const Qp& qp) {
  return {device.prefixes.at(qp.path.prefix), qp.path.ip};
}

uapi::Path ResolvePath(Context& context, const ibv_ah_attr& attributes, uint32_t flow) {
  constexpr uint32_t kFlowLabelMask = 0xfffff;
  constexpr uint8_t kPriorities = 8;
  DeviceState& device = context.device();
  const ibv_global_route& route = attributes.grh;
  Require(attributes.is_global != 0 && attributes.port_num == uapi::kPort);
  const IpAddress ip = DestinationOf(context, route);
  const uint32_t label = (route.flow_label != 0 ? route.flow_label : flow) & kFlowLabelMask;
  uint64_t mac = 0;
  if (IsOnEthernet(device, ip)) {
    const int error = device.neighbours->Find(ip, mac);
    Require(error == 0, error);
  } else {
    const std::optional<uint64_t> found = device.options.subnet->FindMac(ip);
    if (!found) throw Refusal(EHOSTUNREACH);
    mac = *found;
  }
  return {.mac = mac,
          .ip = ip.low,
          .udp_source = static_cast<uint16_t>(0xc000 + ((label & 0x3fff) ^ (label >> 14))),
          .hop_limit = route.hop_limit != 0 ? route.hop_limit : kDefaultHopLimit,
          .traffic_class = route.traffic_class,
          .prefix = PrefixEntryFor(device, ip),
          .pcp = static_cast<uint8_t>(attributes.sl % kPriorities)};
}

uapi::CreateAh::Reply Serve(Context& context, const uapi::CreateAh& request) {
  DeviceState& device = context.device();
  Pd& pd = device.pds.Owned(context, request.pd);
  const uapi::Path path = ResolvePath(context, request.attributes, 0);
  const uint32_t id = device.ahs.NextNumber();
  device.ahs.Add(id, {&context, id, Use(pd), path.prefix});
  return {id, path};
}

void Serve(Context& context, const uapi::DestroyAh& request) {
  context.device().ahs.Owned(context, request.ah);
  context.device().ahs.Remove(request.ah);
}

void Serve(Context& context, const uapi::AttachMulticast& request) {
  DeviceState& device = context.device();
  const Qp& qp = OwnedQp(context, request.qpn);
  Require(qp.shape.type == IBV_QPT_UD);
  const uint32_t group = GroupOf(context, request.group);
  if (FindSlot(device, group, qp.index) != device.multicast.end()) return;
  const auto slot = FindSlot(device, 0, 0);
  Require(slot != device.multicast.end(), ENOMEM);
  // The sender's GID decides whether an ffxx:: group travels over IPv4 or over IPv6.
  const IpAddress gid = abi::IpOf(request.group);
  const bool over_ipv6 = device.port.ipv6 && gid.ipv6();
  WriteSlot(device, slot, {group, qp.index}, over_ipv6 ? std::optional(gid) : std::nullopt);
}

void Serve(Context& context, const uapi::DetachMulticast& request) {
  DeviceState& device = context.device();
  const auto slot =
      FindSlot(device, GroupOf(context, request.group), OwnedQp(context, request.qpn).index);
  Require(slot != device.multicast.end());
  WriteSlot(device, slot, {});
}

void LeaveAllGroups(DeviceState& device, const Qp& qp) {
  for (auto slot = device.multicast.begin(); slot != device.multicast.end(); ++slot) {
    if (slot->group != 0 && slot->qp_index == qp.index) WriteSlot(device, slot, {});
  }
}

}  // namespace belfry::driver
