// An id's life up to its connection: binding, listening and resolving, and its events.
#include "sw/cm/id_layer.h"

#include <fmt/core.h>
#include <rdma/rdma_cma.h>

#include <algorithm>

#include "sw/cm/event_names.h"
#include "sw/driver/refusal.h"

namespace belfry::cm {
namespace {

using driver::Refusal;
using driver::Require;
using namespace std::chrono_literals;

constexpr size_t kMaxIds = 65536;
constexpr size_t kMaxDevices = 64;
constexpr size_t kMaxBacklog = 1024;
constexpr size_t kMaxMemberships = 65536;
constexpr uint32_t kFirstEphemeralPort = 32768;
constexpr uint32_t kEphemeralPorts = 28232;
constexpr uint8_t kPacketLifetime = 16;
constexpr uint8_t kMaxTimeCode = 31;
constexpr uint32_t kMulticastQpn = 0xffffff;
constexpr hal::Duration kNeighbourPoll = 5ms;

std::string TextOf(const request::Endpoint& endpoint) {
  const std::string ip = endpoint.ip.Text();
  return fmt::format("{}:{}", endpoint.ip.ipv6() ? "[" + ip + "]" : ip, endpoint.port);
}

}  // namespace

// ---- Devices and clients ------------------------------------------------------------------------

void IdLayer::AddPort(MadLayer& mads) {
  const PortInfo info = mads.port().info();
  Device& device = devices_[info.guid];
  device.port = &mads.port();
  device.manager =
      std::make_unique<Manager>(mads, [this, &device](Connection& connection, const Mad& request) {
        return OnRequest(device, connection, request);
      });
  if (device.port->tracing()) device.port->Trace("cm_add_one", "device=" + info.name);
}

void IdLayer::RemovePort(uint64_t guid) {
  Device* const device = DeviceOf(guid);
  if (device == nullptr) return;
  for (auto& [handle, id] : ids_) {
    if (id.device != device) continue;
    Report(id, {.type = RDMA_CM_EVENT_DEVICE_REMOVAL});
    id.phase = Phase::kRemoved;
    id.device = nullptr;
    id.connection = nullptr;
    id.resolution.reset();
  }
  if (device->port->tracing()) {
    device->port->Trace("cm_remove_one", "device=" + device->port->info().name);
  }
  devices_.erase(guid);
}

void IdLayer::RemoveClient(Client& client) {
  DestroyIds([&](const Id& id) { return id.client == &client; });
}

void IdLayer::RemoveChannel(Client& client, uint32_t channel) {
  DestroyIds([&](const Id& id) { return id.client == &client && id.channel == channel; });
}

// A listener takes other ids with it, so no iterator outlives a Destroy.
void IdLayer::DestroyIds(const std::function<bool(const Id&)>& selected) {
  for (auto next = ids_.begin(); next != ids_.end();) {
    const uint32_t handle = next->first;
    if (selected(next->second)) Destroy(next->second);
    next = ids_.upper_bound(handle);
  }
}

size_t IdLayer::connections() const {
  size_t count = 0;
  for (const auto& [guid, device] : devices_) count += device.manager->connections();
  return count;
}

std::vector<uint32_t> IdLayer::ListeningPorts(uint64_t guid) const {
  std::vector<uint32_t> ports;
  for (const auto& [service, id] : bindings_) {
    if (id->phase == Phase::kListening && IsBoundTo(*id, guid))
      ports.push_back(id->route.source.port);
  }
  return ports;
}

void IdLayer::Serve(Client& client, const request::UseDevice& request) {
  Require(DeviceOf(request.guid) != nullptr, ENODEV);
  Require(client.devices.size() < kMaxDevices, ENOMEM);
  client.devices.push_back(request.guid);
}

IdLayer::Device* IdLayer::DeviceOf(uint64_t guid) {
  const auto found = devices_.find(guid);
  return found == devices_.end() ? nullptr : &found->second;
}

IdLayer::Device* IdLayer::FirstDevice(const Client& client) {
  for (const uint64_t guid : client.devices) {
    if (Device* const device = DeviceOf(guid)) return device;
  }
  return nullptr;
}

IdLayer::Device* IdLayer::DeviceAt(const Client& client, const IpAddress& ip) {
  if (ip == INADDR_LOOPBACK) return FirstDevice(client);
  for (const uint64_t guid : client.devices) {
    Device* const device = DeviceOf(guid);
    if (device != nullptr && device->port->info().Has(ip)) return device;
  }
  return nullptr;
}

void IdLayer::RequireFamily(const Client& client, const IpAddress& ip) {
  const Device* const first = FirstDevice(client);
  Require(!ip.ipv6() || (first != nullptr && first->port->info().ipv6), EAFNOSUPPORT);
}

// ---- Ids ----------------------------------------------------------------------------------------

IdLayer::Id& IdLayer::Owned(const Client& client, uint32_t handle) {
  const auto found = ids_.find(handle);
  Require(found != ids_.end() && found->second.client == &client);
  return found->second;
}

IdLayer::Id& IdLayer::NewId(Client& client, uint32_t channel, uint32_t port_space,
                            uint32_t qp_type) {
  constexpr uint32_t kScatter = 2654435761;  // so that no two connections start at near PSNs
  do {
    ++last_handle_;
  } while (last_handle_ == 0 || ids_.contains(last_handle_));
  Id& id = ids_[last_handle_];
  id.handle = last_handle_;
  id.client = &client;
  id.channel = channel;
  id.port_space = port_space;
  id.qp_type = qp_type;
  id.psn = last_handle_ * kScatter >> 8;
  return id;
}

uapi::Handle IdLayer::Serve(Client& client, const request::CreateId& request) {
  const uint32_t space = request.port_space;
  Require(space == RDMA_PS_TCP || space == RDMA_PS_UDP || space == RDMA_PS_IB ||
          space == RDMA_PS_IPOIB);
  Require(request.qp_type == IBV_QPT_RC || request.qp_type == IBV_QPT_UC ||
              request.qp_type == IBV_QPT_UD || request.qp_type == IBV_QPT_XRC_SEND ||
              request.qp_type == IBV_QPT_XRC_RECV,
          EOPNOTSUPP);
  Require(client.HasChannel(request.channel) && request.cookie != 0);
  Require(ids_.size() < kMaxIds, ENOMEM);
  Id& id = NewId(client, request.channel, space, request.qp_type);
  id.cookie = request.cookie;
  Trace(id, "cm_id_create");
  return {id.handle};
}

request::EventCount IdLayer::Serve(Client& client, const request::DestroyId& request) {
  Id& id = Owned(client, request.id);
  const request::EventCount count{id.events_reported};
  Destroy(id);
  return count;
}

void IdLayer::Destroy(Id& id) {
  Trace(id, "cm_id_destroy");
  const auto [first, last] = bindings_.equal_range(ServiceOf(id.port_space, id.route.source.port));
  const auto binding = std::find_if(first, last, [&](auto& entry) { return entry.second == &id; });
  if (binding != last) bindings_.erase(binding);
  id.client->DiscardEvents(id.handle);
  for (const QueuedEvent& queued : id.events) {
    const auto unseen = ids_.find(queued.event.id);
    if (queued.event.id != id.handle && unseen != ids_.end()) Destroy(unseen->second);
  }
  std::erase_if(memberships_, [&](const auto& entry) { return entry.second.id == &id; });
  if (id.connection != nullptr) id.device->manager->Release(*id.connection);
  ids_.erase(uint32_t{id.handle});
}

request::EventCount IdLayer::Serve(Client& client, const request::MigrateId& request) {
  Id& id = Owned(client, request.id);
  Require(client.HasChannel(request.channel));
  id.channel = request.channel;
  RepostEvents(id);
  return {id.events_reported};
}

void IdLayer::Serve(Client& client, const request::SetOption& request) {
  Id& id = Owned(client, request.id);
  switch (request.option) {
    case RDMA_OPTION_ID_TOS:
      id.route.traffic_class = static_cast<uint8_t>(request.value);
      return;
    case RDMA_OPTION_ID_REUSEADDR:
      Require(id.phase == Phase::kIdle || (request.value != 0 && id.phase != Phase::kListening));
      id.reuse_address = request.value != 0;
      return;
    case RDMA_OPTION_ID_AFONLY:
      Require(id.phase == Phase::kIdle || id.phase == Phase::kBound);
      id.family_only = request.value != 0;
      return;
    case RDMA_OPTION_ID_ACK_TIMEOUT:
      Require(!id.datagram() && request.value <= kMaxTimeCode);
      id.ack_timeout = request.value;
      return;
    default:
      throw Refusal(ENOSYS);
  }
}

// ---- Addresses ----------------------------------------------------------------------------------

bool IdLayer::IsBoundTo(const Id& id, uint64_t guid) {
  if (id.phase == Phase::kRemoved) return false;
  if (id.device != nullptr) return id.device->port->info().guid == guid;
  return std::ranges::count(id.client->devices, guid) != 0;
}

bool IdLayer::PortIsFree(const Id& id, uint32_t port, bool sharing) const {
  const auto [first, last] = bindings_.equal_range(ServiceOf(id.port_space, port));
  return std::none_of(first, last, [&](const auto& entry) {
    const Id& other = *entry.second;
    if (&other == &id || (sharing && other.reuse_address)) return false;
    if (id.route.ipv6 != other.route.ipv6 && (id.ipv6_only() || other.ipv6_only())) return false;
    return std::ranges::any_of(id.client->devices, [&](uint64_t guid) {
      return IsBoundTo(id, guid) && IsBoundTo(other, guid);
    });
  });
}

void IdLayer::BindTo(Id& id, request::Endpoint source, bool ipv6) {
  Require(id.phase == Phase::kIdle && source.port <= UINT16_MAX);
  RequireFamily(*id.client, source.ip);
  Device* const device = source.ip.unspecified() ? nullptr : DeviceAt(*id.client, source.ip);
  Require(source.ip.unspecified() || device != nullptr, EADDRNOTAVAIL);
  Id wanted;
  wanted.client = id.client;
  wanted.port_space = id.port_space;
  wanted.device = device;
  wanted.family_only = id.family_only;
  wanted.route.source = source;
  wanted.route.ipv6 = ipv6 ? 1 : 0;
  Require(source.port == 0 || PortIsFree(wanted, source.port, id.reuse_address), EADDRINUSE);
  for (uint32_t tried = 0; source.port == 0; ++tried) {
    Require(tried < kEphemeralPorts, EADDRNOTAVAIL);
    const uint32_t port = kFirstEphemeralPort + ports_given_++ % kEphemeralPorts;
    if (PortIsFree(wanted, port, false)) source.port = port;
  }
  bindings_.emplace(ServiceOf(id.port_space, source.port), &id);
  id.route.source.port = source.port;
  id.route.ipv6 = wanted.route.ipv6;
  id.phase = Phase::kBound;
  if (device != nullptr) Attach(id, *device, source.ip);
}

void IdLayer::Attach(Id& id, Device& device, const IpAddress& like) {
  const PortInfo info = device.port->info();
  id.device = &device;
  id.route.guid = info.guid;
  id.route.source.ip = info.AddressFor(like);
  id.route.pkey = info.pkey;
  Trace(id, "cm_id_attach", "device=" + info.name);
}

void IdLayer::Serve(Client& client, const request::Bind& request) {
  BindTo(Owned(client, request.id), request.source, request.ipv6 != 0);
}

void IdLayer::Serve(Client& client, const request::Listen& request) {
  Id& id = Owned(client, request.id);
  if (id.phase == Phase::kIdle) BindTo(id, {}, false);
  Require(id.phase == Phase::kBound || id.phase == Phase::kListening);
  Require(PortIsFree(id, id.route.source.port, false), EADDRINUSE);
  id.reuse_address = false;
  id.phase = Phase::kListening;
  id.backlog = request.backlog > 0 ? std::min<size_t>(request.backlog, kMaxBacklog) : kMaxBacklog;
  for (const auto& [guid, device] : devices_) device.manager->DeliverHeldRequests();
}

void IdLayer::Serve(Client& client, const request::ResolveAddress& request) {
  Id& id = Owned(client, request.id);
  request::Endpoint destination = request.destination;
  Require(destination.port <= UINT16_MAX);
  Device* const first = FirstDevice(client);
  if (first == nullptr) throw Refusal(ENODEV);
  RequireFamily(client, destination.ip);
  if (id.phase == Phase::kIdle) BindTo(id, request.source, request.ipv6 != 0);
  Require(id.phase == Phase::kBound);
  if (destination.ip.unspecified() || destination.ip == INADDR_LOOPBACK) {
    destination.ip = first->port->info().AddressFor(id.route.source.ip);
  }
  if (id.device == nullptr) {
    Device* const own = DeviceAt(client, destination.ip);
    Attach(id, own != nullptr ? *own : *first, destination.ip);
  }
  Require(id.route.source.ip.ipv6() == destination.ip.ipv6());
  id.route.destination = destination;
  id.phase = Phase::kResolving;
  ResolveNeighbour(id);
}

void IdLayer::ResolveNeighbour(Id& id) {
  const IpAddress& ip = id.route.destination.ip;
  const bool on_switch = std::ranges::any_of(
      devices_, [&](const auto& entry) { return entry.second.port->info().Has(ip); });
  const int error = on_switch || ip.multicast() ? 0 : id.device->port->FindNeighbour(ip);
  if (error == EINPROGRESS) {
    id.resolution =
        id.device->port->StartTimer(kNeighbourPoll, [this, &id] { ResolveNeighbour(id); });
    return;
  }
  id.phase = error == 0 ? Phase::kAddressResolved : Phase::kBound;
  Report(id, {.type = error == 0 ? RDMA_CM_EVENT_ADDR_RESOLVED : RDMA_CM_EVENT_ADDR_ERROR,
              .status = -error});
}

void IdLayer::Serve(Client& client, const request::ResolveRoute& request) {
  constexpr uint32_t kFlowLabelMask = 0xfffff;
  Id& id = Owned(client, request.id);
  Require(id.phase == Phase::kAddressResolved);
  request::Route& route = id.route;
  route.mtu = id.device->port->info().mtu;
  route.lifetime = id.ack_timeout.value_or(0) != 0 ? *id.ack_timeout - 1 : kPacketLifetime;
  route.flow_label = (route.source.port * 31 + route.destination.port) & kFlowLabelMask;
  id.phase = Phase::kRouteResolved;
  Report(id, {.type = RDMA_CM_EVENT_ROUTE_RESOLVED});
}

request::Route IdLayer::Serve(Client& client, const request::QueryRoute& request) {
  return Owned(client, request.id).route;
}

// ---- Multicast ----------------------------------------------------------------------------------

uapi::Handle IdLayer::Serve(Client& client, const request::Join& request) {
  Id& id = Owned(client, request.id);
  Require(id.datagram() && id.device != nullptr && request.group.multicast());
  RequireFamily(client, request.group);
  Require(id.phase == Phase::kBound || id.phase == Phase::kAddressResolved);
  Require(memberships_.size() < kMaxMemberships, ENOMEM);
  do {
    ++last_membership_;
  } while (last_membership_ == 0 || memberships_.contains(last_membership_));
  memberships_[last_membership_] = {&id};
  Report(id,
         {.cookie = request.cookie,
          .type = RDMA_CM_EVENT_MULTICAST_JOIN,
          .datagram_ip = request.group,
          .peer = {.qpn = kMulticastQpn, .qkey = RDMA_UDP_QKEY}},
         last_membership_);
  return {last_membership_};
}

request::EventCount IdLayer::Serve(Client& client, const request::Leave& request) {
  const auto found = memberships_.find(request.membership);
  Require(found != memberships_.end() && found->second.id->client == &client);
  const Membership left = found->second;
  memberships_.erase(found);
  const auto is_join = [&](const auto& queued) { return queued.membership == request.membership; };
  if (std::erase_if(left.id->events, is_join) != 0) RepostEvents(*left.id);
  return {left.events_reported};
}

// ---- Events -------------------------------------------------------------------------------------

// A connect request names its new id, and waits in the listener's queue.
void IdLayer::Report(Id& id, request::Event event, uint32_t membership) {
  if (event.id == 0) event.id = id.handle;
  if (membership == 0) event.cookie = id.cookie;
  const Id& subject = ids_.at(event.id);
  event.route = subject.route;
  event.qp_type = subject.qp_type;
  Trace(
      subject, "cm_event_handler",
      fmt::format("event={} number={} status={}", EventName(event.type), event.type, event.status));
  // As on Linux, a request that fails before it is accepted only makes the accept fail.
  if (id.cookie == 0) return;
  const Port* const port = TracePort(subject);
  id.events.push_back({event, membership, port != nullptr ? port->Now() : hal::Duration{}});
  id.client->PostEvent(id.channel, id.handle);
}

void IdLayer::RepostEvents(Id& id) {
  id.client->DiscardEvents(id.handle);
  for (size_t i = 0; i < id.events.size(); ++i) id.client->PostEvent(id.channel, id.handle);
}

request::Event IdLayer::Serve(Client& client, const request::TakeEvent& request) {
  const auto found = ids_.find(request.id);
  Require(found != ids_.end() && found->second.client == &client, EAGAIN);
  Id& id = found->second;
  Require(id.channel == request.channel && !id.events.empty(), EAGAIN);
  const QueuedEvent queued = id.events.front();
  id.events.pop_front();
  Id& subject = Owned(client, queued.event.id);
  subject.channel = id.channel;
  ++id.events_reported;
  if (queued.membership != 0) ++memberships_.at(queued.membership).events_reported;
  if (const Port* const port = TracePort(subject); port != nullptr && port->tracing()) {
    Trace(subject, "cm_event_done",
          fmt::format("event={} waited_ns={}", EventName(queued.event.type),
                      (port->Now() - queued.queued_at).count()));
  }
  return queued.event;
}

Port* IdLayer::TracePort(const Id& id) {
  const Device* const device = id.device != nullptr ? id.device : FirstDevice(*id.client);
  return device != nullptr ? device->port : nullptr;
}

void IdLayer::Trace(const Id& id, std::string_view event, const std::string& more) {
  Port* const port = TracePort(id);
  if (port == nullptr || !port->tracing()) return;
  const request::Route& route = id.route;
  port->Trace(event, fmt::format("cm.id={} src={} dst={} tos={}{}{}", id.handle,
                                 TextOf(route.source), TextOf(route.destination),
                                 route.traffic_class, more.empty() ? "" : " ", more));
}

}  // namespace belfry::cm
