// An id's connection: what its program asks for, what the peer says, and what its QP must become.
#include <fmt/core.h>
#include <rdma/rdma_cma.h>

#include <algorithm>

#include "sw/abi/verbs_extensions.h"
#include "sw/cm/address.h"
#include "sw/cm/id_layer.h"
#include "sw/driver/refusal.h"

namespace belfry::cm {
namespace {

using driver::Require;
namespace ip = field::ip;

constexpr uint8_t kMaxRetryCount = 7;

Bytes BytesOf(const request::PrivateData& data) { return Bytes(data.bytes).first(data.size); }

// No length travels, so the receiver gets the whole field.
request::PrivateData DataIn(const Mad& mad, Field field) {
  request::PrivateData data{.size = static_cast<uint8_t>(field.bytes())};
  std::ranges::copy(mad.View(field), data.bytes.begin());
  return data;
}

request::Parameters PeerOf(const Connection& connection, const Mad& mad, Field data) {
  const QpParameters& peer = connection.remote;
  return {.qpn = peer.qpn,
          .qkey = peer.qkey,
          .vendor = peer.vendor,
          .vendor_options = peer.vendor_options,
          .responder_resources = peer.initiator_depth,
          .initiator_depth = peer.responder_resources,
          .flow_control = static_cast<uint8_t>(peer.flow_control),
          .retry_count = connection.path.retry_count,
          .rnr_retry_count = peer.rnr_retry_count,
          .srq = static_cast<uint8_t>(peer.srq),
          .data = DataIn(mad, data)};
}

bool KnowsPeer(const Connection* connection) {
  if (connection == nullptr) return false;
  const State state = connection->state;
  return state == State::kReqReceived || state == State::kRepSent || state == State::kRepReceived ||
         state == State::kEstablished;
}

struct ReadDepths {
  uint8_t incoming = 0;
  uint8_t outgoing = 0;
};

// The passive side has the last word, so its own REP counts once it has sent one.
ReadDepths DepthsOf(const Connection& connection, uint8_t most) {
  const QpParameters& local = connection.local;
  const QpParameters& remote = connection.remote;
  if (connection.last_sent.Get<Message>(field::kAttribute) == Message::kRep) {
    return {local.responder_resources, local.initiator_depth};
  }
  return {std::min(remote.initiator_depth, most), std::min(remote.responder_resources, most)};
}

ibv_qp_type PassiveTypeOf(const Path& path) {
  return path.xrc ? IBV_QPT_XRC_RECV : path.reliable ? IBV_QPT_RC : IBV_QPT_UC;
}

request::QpChange DatagramChange(uint32_t state) {
  request::QpChange change;
  if (state == IBV_QPS_INIT) {
    change.attributes.qkey = RDMA_UDP_QKEY;
    change.mask = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY;
  } else if (state == IBV_QPS_RTS) {
    change.mask = IBV_QP_SQ_PSN;
  }
  return change;
}

request::QpChange InitChange(const Connection* connection, uint8_t max_reads) {
  request::QpChange change{.mask = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS};
  if (!KnowsPeer(connection)) return change;
  change.attributes.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
  if (connection->path.reliable && DepthsOf(*connection, max_reads).incoming != 0) {
    change.attributes.qp_access_flags |= IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC |
                                         abi::kAccessFlushGlobal | abi::kAccessFlushPersistent;
  }
  return change;
}

request::QpChange RtrChange(const Connection& connection, uint32_t psn, uint8_t max_reads) {
  const Path& path = connection.path;
  request::QpChange change{.mask = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN};
  ibv_qp_attr& attributes = change.attributes;
  attributes.ah_attr =
      AddressVector(connection.peer.ip, path.hop_limit, path.traffic_class, path.flow_label);
  attributes.path_mtu = static_cast<ibv_mtu>(path.mtu);
  attributes.dest_qp_num = connection.remote.qpn;
  attributes.rq_psn = psn;
  if (path.reliable) {
    attributes.max_dest_rd_atomic = DepthsOf(connection, max_reads).incoming;
    change.mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  }
  return change;
}

request::QpChange RtsChange(const Connection& connection, uint8_t timeout, uint8_t max_reads) {
  request::QpChange change{.mask = IBV_QP_SQ_PSN};
  ibv_qp_attr& attributes = change.attributes;
  attributes.sq_psn = connection.remote.psn;
  if (connection.path.reliable) {
    attributes.timeout = timeout;
    attributes.retry_cnt = connection.path.retry_count;
    attributes.rnr_retry = connection.remote.rnr_retry_count;
    attributes.max_rd_atomic = DepthsOf(connection, max_reads).outgoing;
    change.mask |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
  }
  return change;
}

}  // namespace

request::QpChange IdLayer::Serve(Client& client, const request::QpAttributes& request) {
  const Id& id = Owned(client, request.id);
  const uint32_t state = request.state;
  Require(id.device != nullptr);
  Require(state == IBV_QPS_INIT || state == IBV_QPS_RTR || state == IBV_QPS_RTS);
  const uint8_t max_reads = id.device->port->info().max_reads;
  request::QpChange change;
  if (id.datagram()) {
    change = DatagramChange(state);
  } else if (state == IBV_QPS_INIT) {
    change = InitChange(id.connection, max_reads);
  } else {
    Require(KnowsPeer(id.connection));
    const Connection& connection = *id.connection;
    change =
        state == IBV_QPS_RTR
            ? RtrChange(connection, id.psn, max_reads)
            : RtsChange(connection, id.ack_timeout.value_or(connection.ack_timeout), max_reads);
  }
  change.attributes.qp_state = static_cast<ibv_qp_state>(state);
  change.attributes.port_num = uapi::kPort;
  change.mask |= IBV_QP_STATE;
  return change;
}

QpParameters IdLayer::LocalParameters(const Id& id, const request::Parameters& parameters) {
  const uint8_t max_reads = id.device->port->info().max_reads;
  Require(parameters.qpn <= field::req::kQpn.max());
  Require(id.datagram() ||
          (parameters.responder_resources <= max_reads && parameters.initiator_depth <= max_reads));
  return {.qpn = parameters.qpn,
          .psn = id.psn,
          .qkey = RDMA_UDP_QKEY,
          .vendor = parameters.vendor,
          .vendor_options = parameters.vendor_options,
          .responder_resources = parameters.responder_resources,
          .initiator_depth = parameters.initiator_depth,
          .rnr_retry_count = std::min(parameters.rnr_retry_count, kMaxRetryCount),
          .flow_control = parameters.flow_control != 0,
          .srq = parameters.srq != 0};
}

void IdLayer::Serve(Client& client, const request::Connect& request) {
  Id& id = Owned(client, request.id);
  Require(id.phase == Phase::kRouteResolved && id.qp_type != IBV_QPT_XRC_RECV);
  const request::Route& route = id.route;
  const request::Parameters& parameters = request.parameters;
  const Field room = id.datagram() ? field::sidr_req::kPrivateData : field::req::kPrivateData;
  Require(parameters.data.size <= ip::UserPart(room).bytes());
  // librdmacm calls every id of the TCP port space RC, whatever QP the program gives it.
  if (!id.datagram() && id.device->port->IsUcQp(parameters.qpn)) id.qp_type = IBV_QPT_UC;
  Mad draft;
  draft.Set(ip::Within(room, ip::kIpVersion), IpVersionOf(route.destination.ip))
      .Set(ip::Within(room, ip::kSourcePort), route.source.port)
      .Set(ip::Within(room, ip::kSource), route.source.ip.low)
      .Set(ip::Within(room, ip::kDestination), route.destination.ip.low)
      .Put(ip::UserPart(room), BytesOf(parameters.data));
  if (route.destination.ip.ipv6()) {
    draft.Put(ip::Within(room, ip::kIpv6Source), route.source.ip.bytes())
        .Put(ip::Within(room, ip::kIpv6Destination), route.destination.ip.bytes());
  }
  const Path path{.service = ServiceOf(id.port_space, route.destination.port),
                  .flow_label = route.flow_label,
                  .mtu = route.mtu,
                  .traffic_class = route.traffic_class,
                  .lifetime = route.lifetime,
                  .retry_count = std::min(parameters.retry_count, kMaxRetryCount),
                  .reliable = id.qp_type == IBV_QPT_RC || id.qp_type == IBV_QPT_XRC_SEND,
                  .xrc = id.qp_type == IBV_QPT_XRC_SEND};
  Manager& manager = *id.device->manager;
  if (id.datagram()) {
    AdoptConnection(id, manager.FindDatagramService(route.destination.ip, path, draft.View(room)));
    Trace(id, "cm_send_sidr_req");
  } else {
    AdoptConnection(id, manager.Connect(route.destination.ip, path, LocalParameters(id, parameters),
                                        draft.View(room)));
    Trace(id, "cm_send_req", fmt::format("qp_num={}", parameters.qpn));
  }
}

IdLayer::Id& IdLayer::Connecting(const Client& client, uint32_t handle) {
  Id& id = Owned(client, handle);
  Require(id.connection != nullptr);
  return id;
}

void IdLayer::Serve(Client& client, const request::Accept& request) {
  Id& id = Connecting(client, request.id);
  const request::Parameters& parameters = request.parameters;
  Require(request.cookie != 0);
  id.device->manager->Accept(*id.connection, LocalParameters(id, parameters),
                             BytesOf(parameters.data));
  id.cookie = request.cookie;
  Trace(id, id.datagram() ? "cm_send_sidr_rep" : "cm_send_rep",
        fmt::format("qp_num={}", parameters.qpn));
}

void IdLayer::Serve(Client& client, const request::Reject& request) {
  const Id& id = Connecting(client, request.id);
  const auto reason = static_cast<Reason>(request.reason);
  Require(reason == Reason::kConsumer || reason == Reason::kVendorOption);
  id.device->manager->Reject(*id.connection, reason, BytesOf(request.data));
  Trace(id, id.datagram() ? "cm_send_sidr_rep" : "cm_send_rej");
}

void IdLayer::Serve(Client& client, const request::Establish& request) {
  const Id& id = Connecting(client, request.id);
  id.device->manager->SendRtu(*id.connection);
  Trace(id, "cm_send_rtu");
}

void IdLayer::Serve(Client& client, const request::Notify& request) {
  const Id& id = Connecting(client, request.id);
  id.device->manager->Establish(*id.connection);
}

void IdLayer::Serve(Client& client, const request::Disconnect& request) {
  const Id& id = Connecting(client, request.id);
  Require(!id.datagram());
  const State before = id.connection->state;
  Trace(id, "cm_disconnect");
  id.device->manager->Disconnect(*id.connection);
  if (before == State::kEstablished) Trace(id, "cm_sent_dreq");
  if (before == State::kDreqReceived) Trace(id, "cm_sent_drep");
}

void IdLayer::AdoptConnection(Id& id, Connection& connection) {
  id.phase = Phase::kConnecting;
  id.connection = &connection;
  connection.handler = [this, &id](ConnectionEvent event, const Mad* message) {
    OnConnectionEvent(id, event, message);
  };
}

// Over IPv4, a listener on :: that is for IPv6 alone gives way to one that shares its port.
IdLayer::Id* IdLayer::FindListener(uint64_t guid, uint64_t service, bool datagram, bool over_ipv6) {
  Id* found = nullptr;
  for (auto [entry, end] = bindings_.equal_range(service); entry != end; ++entry) {
    Id& id = *entry->second;
    const IpAddress& bound = id.route.source.ip;
    const bool of_family =
        bound.unspecified() ? !over_ipv6 || id.route.ipv6 != 0 : bound.ipv6() == over_ipv6;
    const bool matches = id.phase == Phase::kListening && of_family && IsBoundTo(id, guid) &&
                         (id.datagram() == datagram || id.port_space == RDMA_PS_IB);
    if (matches && (found == nullptr || found->ipv6_only())) found = &id;
  }
  return found;
}

Manager::ListenResult IdLayer::OnRequest(Device& device, Connection& connection,
                                         const Mad& request) {
  const bool datagram = connection.state == State::kSidrReceived;
  const Field room = datagram ? field::sidr_req::kPrivateData : field::req::kPrivateData;
  const auto read = [&](Field part) { return request.Get<uint32_t>(ip::Within(room, part)); };
  Id* const found = FindListener(device.port->info().guid, connection.path.service, datagram,
                                 connection.peer.ip.ipv6());
  if (found == nullptr || read(ip::kVersion) != 0 ||
      read(ip::kIpVersion) != IpVersionOf(connection.peer.ip)) {
    return Manager::ListenResult::kNoListener;
  }
  Id& listener = *found;
  if ((listener.qp_type == IBV_QPT_XRC_RECV) != connection.path.xrc)
    return Manager::ListenResult::kNoListener;
  if (listener.events.size() >= listener.backlog) return Manager::ListenResult::kBacklogFull;

  const Path& path = connection.path;
  Id& id =
      NewId(*listener.client, 0, listener.port_space, datagram ? IBV_QPT_UD : PassiveTypeOf(path));
  id.ack_timeout = listener.ack_timeout;
  id.route = {.source = listener.route.source,
              .destination = {connection.peer.ip, read(ip::kSourcePort)},
              .flow_label = path.flow_label,
              .mtu = path.mtu,
              .traffic_class = path.traffic_class,
              .lifetime = path.lifetime,
              .ipv6 = listener.route.ipv6};
  Attach(id, device, connection.peer.ip);
  AdoptConnection(id, connection);
  Trace(id, "cm_req_handler",
        fmt::format("message={} listener={}", datagram ? "SIDR_REQ" : "REQ", listener.handle));
  if (!datagram) Trace(id, "cm_send_mra");
  Report(listener, {.id = id.handle,
                    .type = RDMA_CM_EVENT_CONNECT_REQUEST,
                    .peer = PeerOf(connection, request, ip::UserPart(room))});
  return Manager::ListenResult::kQueued;
}

void IdLayer::OnConnectionEvent(Id& id, ConnectionEvent event, const Mad* message) {
  const Connection& connection = *id.connection;
  switch (event) {
    case ConnectionEvent::kReply:
      Trace(id, "cm_send_mra");
      return Report(id, {.type = RDMA_CM_EVENT_CONNECT_RESPONSE,
                         .peer = PeerOf(connection, *message, field::rep::kPrivateData)});
    case ConnectionEvent::kEstablished:
      return Report(id, {.type = RDMA_CM_EVENT_ESTABLISHED});
    case ConnectionEvent::kRejected:
      return Report(id, {.type = RDMA_CM_EVENT_REJECTED,
                         .status = message->Get<int32_t>(field::rej::kReason),
                         .peer = {.data = DataIn(*message, field::rej::kPrivateData)}});
    case ConnectionEvent::kUnreachable:
      return Report(id, {.type = RDMA_CM_EVENT_UNREACHABLE, .status = -ETIMEDOUT});
    case ConnectionEvent::kDisconnected:
      return Report(
          id, {.type = RDMA_CM_EVENT_DISCONNECTED, .status = message != nullptr ? 0 : -ETIMEDOUT});
    case ConnectionEvent::kTimewaitExit:
      return Report(id, {.type = RDMA_CM_EVENT_TIMEWAIT_EXIT});
    case ConnectionEvent::kSidrReply: {
      const auto status = message->Get<int32_t>(field::sidr_rep::kStatus);
      return Report(id,
                    {.type = status == 0 ? RDMA_CM_EVENT_ESTABLISHED : RDMA_CM_EVENT_UNREACHABLE,
                     .status = status,
                     .datagram_ip = status == 0 ? connection.peer.ip : IpAddress{},
                     .peer = PeerOf(connection, *message, field::sidr_rep::kPrivateData)});
    }
  }
}

}  // namespace belfry::cm
