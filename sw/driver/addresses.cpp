// Paths, address handles and multicast groups.
#include <algorithm>

#include "sw/driver/state.h"

namespace belfry::driver {
namespace {

constexpr uint8_t kDefaultHopLimit = 64;

uint32_t GroupOf(const DeviceState& device, const ibv_gid& gid) {
  const uint32_t group = device.options.subnet->AddressOf(gid);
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
  Subnet& subnet = *device.options.subnet;
  const uint32_t ip = subnet.AddressOf(route.dgid);
  const uint32_t label = (route.flow_label != 0 ? route.flow_label : flow) & kFlowLabelMask;
  uint64_t mac = MacOf(ip);
  if (IsOnEthernet(device, ip)) {
    const int error = device.neighbours->Find(ip, mac);
    Require(error == 0, error);
  } else {
    Require(IsMulticast(ip) || subnet.HasHost(ip), EHOSTUNREACH);
  }
  return {.mac = mac,
          .ip = ip,
          .udp_source = static_cast<uint16_t>(0xc000 + ((label & 0x3fff) ^ (label >> 14))),
          .hop_limit = route.hop_limit != 0 ? route.hop_limit : kDefaultHopLimit,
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
  const uint32_t group = GroupOf(device, request.group);
  if (FindSlot(device, group, qp.index) != device.multicast.end()) return;
  const auto slot = FindSlot(device, 0, 0);
  Require(slot != device.multicast.end(), ENOMEM);
  WriteSlot(device, slot, {group, qp.index});
}

void Serve(Context& context, const uapi::DetachMulticast& request) {
  DeviceState& device = context.device();
  const auto slot =
      FindSlot(device, GroupOf(device, request.group), OwnedQp(context, request.qpn).index);
  Require(slot != device.multicast.end());
  WriteSlot(device, slot, {});
}

void LeaveAllGroups(DeviceState& device, const Qp& qp) {
  for (auto slot = device.multicast.begin(); slot != device.multicast.end(); ++slot) {
    if (slot->group != 0 && slot->qp_index == qp.index) WriteSlot(device, slot, {});
  }
}

}  // namespace belfry::driver
