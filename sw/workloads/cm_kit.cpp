#include "sw/workloads/cm_kit.h"

#include <endian.h>
#include <fmt/core.h>

#include "sw/cm/event_names.h"
#include "sw/verbs/context.h"
#include "sw/workloads/workload.h"

namespace belfry::workloads {
namespace {

namespace request = cm::request;

constexpr uint64_t kCookie = 1;  // callers know an event's id by its handle

}  // namespace

CmClient::CmClient(Cluster& cluster) : cluster_(cluster) {
  for (unsigned host = 0; host < cluster.hosts(); ++host) {
    const uint64_t guid = be64toh(nodes_.emplace_back(cluster, host).limits().node_guid);
    hosts_[guid] = host;
    Call("using a device", request::UseDevice{.guid = guid});
  }
}

uapi::Connection& CmClient::driver() const {
  return verbs::Context::Of(nodes_.front().context()).driver();
}

CmChannel::CmChannel(CmClient& client)
    : client_(client), channel_(client.driver().OpenChannel(uapi::ChannelKind::kCompletion)) {
  if (!channel_) ThrowErrno("rdma_create_event_channel");
}

std::optional<CmEvent> CmChannel::Poll() {
  uapi::Event posted;
  if (channel_->Take(posted) != 0) return std::nullopt;
  return client_.Call(
      "rdma_get_cm_event",
      request::TakeEvent{.id = static_cast<uint32_t>(posted.cookie), .channel = handle()});
}

CmEvent CmChannel::Await() {
  std::optional<CmEvent> event;
  client_.cluster().RunUntil([&] { return (event = Poll()).has_value(); });
  return event.value();  // NOLINT(bugprone-unchecked-optional-access)
}

CmEvent CmChannel::Await(rdma_cm_event_type type, int status) {
  const CmEvent event = Await();
  if (event.type != type || event.status != status) {
    throw Failure(fmt::format("expected {} with status {}, but got {} with status {}",
                              cm::EventName(type), status, cm::EventName(event.type),
                              event.status));
  }
  return event;
}

CmId::CmId(const CmChannel& channel, rdma_port_space space) : client_(channel.client()) {
  const request::CreateId create{.cookie = kCookie,
                                 .channel = channel.handle(),
                                 .port_space = space,
                                 .qp_type = space == RDMA_PS_UDP ? IBV_QPT_UD : IBV_QPT_RC};
  handle_ = client_.Call("rdma_create_id", create).handle;
}

CmId::CmId(CmClient& client, const CmEvent& request) : client_(client), handle_(request.id) {}

CmId::~CmId() {
  qp_.reset();
  client_.driver().Call(request::DestroyId{.id = handle_});
}

request::Route CmId::route() const {
  return client_.Call("querying a route", request::QueryRoute{.id = handle_});
}

void CmId::Listen(request::Endpoint address) {
  client_.Call("rdma_bind_addr",
               request::Bind{.id = handle_, .source = address, .ipv6 = address.ip.ipv6()});
  client_.Call("rdma_listen", request::Listen{.id = handle_});
}

void CmId::ResolveAddress(request::Endpoint source, request::Endpoint destination) {
  client_.Call("rdma_resolve_addr", request::ResolveAddress{.id = handle_,
                                                            .source = source,
                                                            .destination = destination,
                                                            .ipv6 = destination.ip.ipv6()});
}

void CmId::ResolveRoute() {
  client_.Call("rdma_resolve_route", request::ResolveRoute{.id = handle_});
}

void CmId::CreateQp(ibv_pd* pd, ibv_qp_init_attr init) {
  qp_ = Own(ibv_create_qp(pd, &init), ibv_destroy_qp, "ibv_create_qp");
  ModifyQp(ChangeTo(IBV_QPS_INIT));
  if (init.qp_type != IBV_QPT_UD) return;
  ModifyQp(ChangeTo(IBV_QPS_RTR));
  ModifyQp(ChangeTo(IBV_QPS_RTS));
}

void CmId::Connect(request::Parameters parameters) {
  parameters.qpn = qp_->qp_num;
  client_.Call("rdma_connect", request::Connect{.id = handle_, .parameters = parameters});
}

// INIT comes again here and in Establish, because only now is it known what the peer may do.
void CmId::Accept(request::Parameters parameters) {
  parameters.qpn = qp_->qp_num;
  if (qp_->qp_type != IBV_QPT_UD) {
    for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
      request::QpChange change = ChangeTo(state);
      change.attributes.max_dest_rd_atomic = parameters.responder_resources;
      change.attributes.max_rd_atomic = parameters.initiator_depth;
      ModifyQp(change);
    }
  }
  client_.Call("rdma_accept",
               request::Accept{.cookie = kCookie, .id = handle_, .parameters = parameters});
}

void CmId::Establish() {
  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS})
    ModifyQp(ChangeTo(state));
  client_.Call("rdma_establish", request::Establish{.id = handle_});
}

void CmId::Disconnect() {
  if (qp_) ModifyQp({.attributes = {.qp_state = IBV_QPS_ERR}, .mask = IBV_QP_STATE});
  client_.Call("rdma_disconnect", request::Disconnect{.id = handle_});
}

request::QpChange CmId::ChangeTo(ibv_qp_state state) const {
  return client_.Call("rdma_init_qp_attr", request::QpAttributes{.id = handle_, .state = state});
}

void CmId::ModifyQp(request::QpChange change) {
  Require(ibv_modify_qp(qp(), &change.attributes, static_cast<int>(change.mask)), "ibv_modify_qp");
}

}  // namespace belfry::workloads
