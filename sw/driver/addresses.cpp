// Paths, address handles and multicast groups.
#include <endian.h>

#include <algorithm>
#include <optional>

#include "sw/driver/state.h"

namespace belfry::driver {
namespace {

constexpr bool IsMulticast(uint32_t ip) { return ip >> 28 == 0xe; }

// Frames are IPv4. A multicast GID that holds no IPv4 group gets one in 239.0.0.0/8.
std::optional<uint32_t> IpOf(const ibv_gid& gid) {
  const uint64_t low = be64toh(gid.global.interface_id);
  const auto ip = static_cast<uint32_t>(low);
  if (gid.raw[0] == 0xff) return IsMulticast(ip) ? ip : 0xef000000 | (ip & 0xffffff);
  if (gid.global.subnet_prefix == 0 && low >> 32 == 0xffff) return ip;
  return std::nullopt;
}

uint32_t GroupOf(const ibv_gid& gid) {
  const uint32_t group = IpOf(gid).value_or(0);
  Require(IsMulticast(group));
  return group;
}

using SlotIterator = std::vector<MulticastSlot>::iterator;

SlotIterator FindSlot(DeviceState& device, uint32_t group, uint32_t qp_index) {
  return std::ranges::find_if(device.multicast, [&](const MulticastSlot& slot) {
    return slot.group == group && slot.qp_index == qp_index;
  });
}

void WriteSlot(DeviceState& device, SlotIterator slot, MulticastSlot value) {
  namespace fields = nic_regs::set_multicast::slot;
  *slot = {};
  device.nic.Run(nic_regs::Opcode::kSetMulticast,
                 static_cast<uint32_t>(slot - device.multicast.begin()),
                 {fields::kGroupIp(value.group) | fields::kMember(value.qp_index)});
  *slot = value;
}

}  // namespace

bool IsOnEthernet(const DeviceState& device, uint32_t ip) {
  constexpr uint32_t kLoopbackNetwork = 127;
  return device.neighbours && ip >> 24 != kLoopbackNetwork && ip != device.port.ip &&
         !IsMulticast(ip);
}

uapi::Path ResolvePath(DeviceState& device, const ibv_ah_attr& attributes, uint32_t flow) {
  constexpr uint32_t kFlowLabelMask = 0xfffff;
  const ibv_global_route& route = attributes.grh;
  Require(attributes.is_global != 0 && attributes.port_num == uapi::kPort && route.sgid_index == 0);
  const std::optional<uint32_t> ip = IpOf(route.dgid);
  if (!ip) throw Refusal(EINVAL);
  const uint32_t label = (route.flow_label != 0 ? route.flow_label : flow) & kFlowLabelMask;
  uint64_t mac = MacOf(*ip);
  if (IsOnEthernet(device, *ip)) {
    const int error = device.neighbours->Find(*ip, mac);
    Require(error == 0, error);
  }
  return {.mac = mac,
          .ip = *ip,
          .udp_source = static_cast<uint16_t>(0xc000 + ((label & 0x3fff) ^ (label >> 14))),
          .hop_limit = route.hop_limit,
          .traffic_class = route.traffic_class};
}

uapi::CreateAh::Reply Serve(Context& context, const uapi::CreateAh& request) {
  DeviceState& device = context.device();
  Pd& pd = device.pds.Owned(context, request.pd);
  const uapi::Path path = ResolvePath(device, request.attributes, 0);
  const uint32_t id = device.ahs.NextNumber();
  device.ahs.Add(id, {&context, id, Use(pd)});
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
  const uint32_t group = GroupOf(request.group);
  if (FindSlot(device, group, qp.index) != device.multicast.end()) return;
  const auto slot = FindSlot(device, 0, 0);
  Require(slot != device.multicast.end(), ENOMEM);
  WriteSlot(device, slot, {group, qp.index});
}

void Serve(Context& context, const uapi::DetachMulticast& request) {
  DeviceState& device = context.device();
  const auto slot = FindSlot(device, GroupOf(request.group), OwnedQp(context, request.qpn).index);
  Require(slot != device.multicast.end());
  WriteSlot(device, slot, {});
}

void LeaveAllGroups(DeviceState& device, const Qp& qp) {
  for (auto slot = device.multicast.begin(); slot != device.multicast.end(); ++slot) {
    if (slot->group != 0 && slot->qp_index == qp.index) WriteSlot(device, slot, {});
  }
}

}  // namespace belfry::driver
