#include "sw/cm/api/library.h"

#include <algorithm>
#include <cstring>

#include "sw/cm/address.h"
#include "sw/cm/port.h"
#include "sw/verbs/context.h"

namespace belfry::cm::api {
namespace {

void Store(sockaddr_in& address, const request::Endpoint& endpoint) {
  address = {.sin_family = AF_INET,
             .sin_port = htobe16(static_cast<uint16_t>(endpoint.port)),
             .sin_addr = {htobe32(endpoint.ip)}};
}

}  // namespace

Library::Library(const std::vector<ibv_context*>& contexts) {
  for (ibv_context* const context : contexts) devices_.push_back({context});
  try {
    Require(!devices_.empty(), ENODEV);
    for (Device& device : devices_) {
      ibv_device_attr limits{};
      Check(ibv_query_device(device.context, &limits));
      device.pd = Made(ibv_alloc_pd(device.context));
      device.max_reads = static_cast<uint8_t>(limits.max_qp_rd_atom);
      Call(request::UseDevice{.guid = be64toh(limits.node_guid)});
    }
  } catch (const Refusal&) {
    Close();
    throw;
  }
}

Library::~Library() { Close(); }

void Library::Close() {
  for (const auto& [handle, id] : ids_) delete static_cast<Event*>(id->event);
  ids_.clear();
  channels_.clear();
  for (const Device& device : devices_) ibv_close_device(device.context);
}

uapi::Connection& Library::driver() const {
  return verbs::Context::Of(devices_.front().context).driver();
}

std::shared_ptr<Channel> Library::OpenChannel() const {
  auto channel = std::make_shared<Channel>();
  channel->events = driver().OpenChannel(uapi::ChannelKind::kCompletion);
  channel->fd = Made(channel->events.get())->descriptor();
  return channel;
}

rdma_event_channel* Library::Publish(std::shared_ptr<Channel> channel) {
  const std::scoped_lock lock(mutex_);
  Channel* const published = channel.get();
  channels_[published] = std::move(channel);
  return published;
}

void Library::Retract(const rdma_event_channel* channel) {
  const std::scoped_lock lock(mutex_);
  channels_.erase(channel);
}

std::shared_ptr<Channel> Library::Find(const rdma_event_channel* channel) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = channels_.find(channel); found != channels_.end()) return found->second;
  for (const auto& [handle, id] : ids_) {
    if (id->channel == channel) return id->queue;
  }
  throw Refusal(EBADF);
}

Id& Library::CreateId(const rdma_event_channel* channel, void* context, rdma_port_space space,
                      ibv_qp_type type) {
  std::shared_ptr<Channel> queue = channel != nullptr ? Find(channel) : OpenChannel();
  const uapi::Handle made = Call(
      request::CreateId{.channel = queue->events->handle(), .port_space = space, .qp_type = type});
  const std::scoped_lock lock(mutex_);
  Id& id = Adopt(made.handle, std::move(queue), context, space, type);
  id.synchronous = channel == nullptr;
  return id;
}

Id& Library::Adopt(uint32_t handle, std::shared_ptr<Channel> queue, void* context,
                   rdma_port_space space, ibv_qp_type type) {
  Id& id = *(ids_[handle] = std::make_unique<Id>());
  id.library = this;
  id.handle = handle;
  id.channel = queue.get();
  id.queue = std::move(queue);
  id.context = context;
  id.ps = space;
  id.qp_type = type;
  return id;
}

// Events are fetched under the same lock, so none for this id is reported once it is taken.
void Library::DestroyId(Id& id) {
  DropHeldEvent(id);
  std::unique_lock lock(mutex_);
  driver().Call(request::DestroyId{.id = id.handle});
  const auto doomed = ids_.extract(id.handle);
  if (may_wait()) acknowledged_.wait(lock, [&] { return id.unacknowledged == 0; });
}

void Library::Migrate(Id& id, const rdma_event_channel* channel) {
  Require(channel != nullptr || !id.synchronous);
  std::shared_ptr<Channel> queue = channel != nullptr ? Find(channel) : OpenChannel();
  DropHeldEvent(id);
  const std::scoped_lock lock(mutex_);
  Call(request::MigrateId{.id = id.handle, .channel = queue->events->handle()});
  id.channel = queue.get();
  id.queue = std::move(queue);
  id.synchronous = channel == nullptr;
}

void Library::SetRoute(Id& id, const request::Route& route) {
  rdma_addr& addresses = id.route.addr;
  Store(addresses.src_sin, route.source);
  if (route.destination.ip != 0) Store(addresses.dst_sin, route.destination);
  if (route.device == request::kNoDevice) return;
  id.device = &devices_.at(route.device);
  id.verbs = id.device->context;
  if (id.pd == nullptr) id.pd = id.device->pd;
  id.port_num = uapi::kPort;
  rdma_ib_addr& gids = addresses.addr.ibaddr;
  gids = {GidOf(route.source.ip),
          route.destination.ip != 0 ? GidOf(route.destination.ip) : ibv_gid{}, htobe16(route.pkey)};
  if (route.mtu == 0) return;
  constexpr uint8_t kExactly = 2;
  id.path = {.dgid = gids.dgid,
             .sgid = gids.sgid,
             .flow_label = htobe32(route.flow_label),
             .hop_limit = kHopLimit,
             .traffic_class = route.traffic_class,
             .reversible = 1,
             .numb_path = 1,
             .pkey = gids.pkey,
             .mtu_selector = kExactly,
             .mtu = route.mtu,
             .rate_selector = kExactly,
             .rate = IBV_RATE_100_GBPS,
             .packet_life_time_selector = kExactly,
             .packet_life_time = route.lifetime};
  id.route.path_rec = &id.path;
  id.route.num_paths = 1;
}

request::Endpoint EndpointOf(const sockaddr* address) {
  if (address == nullptr || address->sa_family == AF_UNSPEC) return {};
  if (address->sa_family == AF_INET) {
    sockaddr_in four{};
    std::memcpy(&four, address, sizeof four);
    return {be32toh(four.sin_addr.s_addr), be16toh(four.sin_port)};
  }
  Require(address->sa_family == AF_INET6, EAFNOSUPPORT);
  sockaddr_in6 six{};
  std::memcpy(&six, address, sizeof six);
  const uint32_t port = be16toh(six.sin6_port);
  if (IN6_IS_ADDR_UNSPECIFIED(&six.sin6_addr)) return {0, port};
  if (IN6_IS_ADDR_LOOPBACK(&six.sin6_addr)) return {INADDR_LOOPBACK, port};
  Require(IN6_IS_ADDR_V4MAPPED(&six.sin6_addr), EAFNOSUPPORT);
  return {be32toh(six.sin6_addr.s6_addr32[3]), port};
}

}  // namespace belfry::cm::api
