// The functions that make, address and connect ids.
#include <algorithm>
#include <cstring>

#include "sw/cm/address.h"
#include "sw/cm/api/library.h"
#include "sw/cm/fields.h"

namespace belfry::cm::api {
namespace {

constexpr uint8_t kMostRetries = 7;

request::PrivateData DataOf(const void* bytes, uint8_t size) {
  request::PrivateData data{.size = bytes != nullptr ? size : uint8_t{0}};
  if (bytes != nullptr) std::memcpy(data.bytes.data(), bytes, size);
  return data;
}

// RDMA_MAX_RESP_RES and RDMA_MAX_INIT_DEPTH leave the depths as the id has them.
request::Parameters ParametersOf(const Id& id, const rdma_conn_param* given) {
  const rdma_conn_param fallback{.responder_resources = RDMA_MAX_RESP_RES,
                                 .initiator_depth = RDMA_MAX_INIT_DEPTH,
                                 .retry_count = kMostRetries,
                                 .rnr_retry_count = kMostRetries};
  const rdma_conn_param& wanted = given != nullptr ? *given : fallback;
  const auto depth = [&](uint8_t asked, uint8_t otherwise) {
    if (asked == RDMA_MAX_RESP_RES) return otherwise;
    Require(id.qp_type == IBV_QPT_UD || asked <= id.device->max_reads);
    return asked;
  };
  return {.qpn = id.qp != nullptr ? id.qp->qp_num : wanted.qp_num,
          .vendor = id.local_ece.vendor_id,
          .vendor_options = id.local_ece.options,
          .responder_resources = depth(wanted.responder_resources, id.responder_resources),
          .initiator_depth = depth(wanted.initiator_depth, id.initiator_depth),
          .flow_control = wanted.flow_control,
          .retry_count = wanted.retry_count,
          .rnr_retry_count = wanted.rnr_retry_count,
          .srq = id.qp != nullptr ? static_cast<uint8_t>(id.qp->srq != nullptr) : wanted.srq,
          .data = DataOf(wanted.private_data, wanted.private_data_len)};
}

int Reject(rdma_cm_id* public_id, Reason reason, const void* data, uint8_t size) {
  return Guarded([&] {
    const Id& id = Id::Of(public_id);
    id.library->Call(request::Reject{
        .id = id.handle, .reason = static_cast<uint32_t>(reason), .data = DataOf(data, size)});
  });
}

void Join(Id& id, const sockaddr* address, const Group& group) {
  const uint32_t ip = EndpointOf(address).ip;
  {
    const std::scoped_lock lock(id.library->mutex());
    Require(!id.groups.contains(ip), EADDRINUSE);
    id.library->Call(request::Join{.id = id.handle, .group = ip});
    id.groups[ip] = group;
  }
  id.library->Complete(id);
}

}  // namespace

extern "C" {

ibv_context** rdma_get_devices(int* num_devices) {
  if (num_devices != nullptr) *num_devices = 0;
  return Guarded([&] {
    const std::vector<Device>& devices = TheLibrary().devices();
    auto* const list = new ibv_context* [devices.size() + 1] {};
    std::ranges::transform(devices, list, &Device::context);
    if (num_devices != nullptr) *num_devices = static_cast<int>(devices.size());
    return list;
  });
}

void rdma_free_devices(ibv_context** list) { delete[] list; }

int rdma_create_id(rdma_event_channel* channel, rdma_cm_id** id, void* context,
                   rdma_port_space ps) {
  const ibv_qp_type type = ps == RDMA_PS_UDP || ps == RDMA_PS_IPOIB ? IBV_QPT_UD : IBV_QPT_RC;
  return Guarded([&] { *id = &TheLibrary().CreateId(channel, context, ps, type); });
}

int rdma_destroy_id(rdma_cm_id* id) {
  return Guarded([&] { Id::Of(id).library->DestroyId(Id::Of(id)); });
}

int rdma_migrate_id(rdma_cm_id* id, rdma_event_channel* channel) {
  return Guarded([&] { Id::Of(id).library->Migrate(Id::Of(id), channel); });
}

int rdma_set_option(rdma_cm_id* id, int level, int optname, void* optval, size_t optlen) {
  return Guarded([&] {
    const bool is_byte = optname == RDMA_OPTION_ID_TOS || optname == RDMA_OPTION_ID_ACK_TIMEOUT;
    const bool is_int = optname == RDMA_OPTION_ID_REUSEADDR || optname == RDMA_OPTION_ID_AFONLY;
    Require(level == RDMA_OPTION_ID && (is_byte || is_int), ENOSYS);
    Require(optval != nullptr && optlen == (is_byte ? sizeof(uint8_t) : sizeof(int)));
    const Id& ours = Id::Of(id);
    ours.library->Call(request::SetOption{
        .id = ours.handle,
        .option = static_cast<uint32_t>(optname),
        .value = is_byte ? *static_cast<uint8_t*>(optval) : *static_cast<uint32_t*>(optval)});
  });
}

int rdma_bind_addr(rdma_cm_id* id, sockaddr* addr) {
  return Guarded([&] {
    Id& ours = Id::Of(id);
    Require(addr != nullptr && addr->sa_family != AF_UNSPEC);
    ours.library->SetRoute(
        ours, ours.library->Call(request::Bind{.id = ours.handle, .source = EndpointOf(addr)}));
  });
}

int rdma_listen(rdma_cm_id* id, int backlog) {
  return Guarded([&] {
    Id& ours = Id::Of(id);
    ours.library->SetRoute(
        ours, ours.library->Call(request::Listen{.id = ours.handle, .backlog = backlog}));
    NoteListening();
  });
}

int rdma_resolve_addr(rdma_cm_id* id, sockaddr* src_addr, sockaddr* dst_addr, int /*timeout_ms*/) {
  return Guarded([&] {
    Id& ours = Id::Of(id);
    Require(dst_addr != nullptr && dst_addr->sa_family != AF_UNSPEC);
    ours.library->Call(request::ResolveAddress{
        .id = ours.handle, .source = EndpointOf(src_addr), .destination = EndpointOf(dst_addr)});
    ours.library->Complete(ours);
  });
}

int rdma_resolve_route(rdma_cm_id* id, int /*timeout_ms*/) {
  return Guarded([&] {
    Id& ours = Id::Of(id);
    if (id->channel != nullptr && !ours.library->Find(id->channel)->routed.exchange(true)) {
      LetPeerListen();
    }
    ours.library->Call(request::ResolveRoute{.id = ours.handle});
    ours.library->Complete(ours);
  });
}

__be16 rdma_get_src_port(rdma_cm_id* id) { return id->route.addr.src_sin.sin_port; }
__be16 rdma_get_dst_port(rdma_cm_id* id) { return id->route.addr.dst_sin.sin_port; }

int rdma_connect(rdma_cm_id* id, rdma_conn_param* conn_param) {
  return Guarded([&] {
    Id& ours = Id::Of(id);
    Require(ours.device != nullptr);
    ours.responder_resources = ours.initiator_depth = ours.device->max_reads;
    ours.library->Call(
        request::Connect{.id = ours.handle, .parameters = ParametersOf(ours, conn_param)});
    ours.library->Complete(ours);
  });
}

int rdma_establish(rdma_cm_id* id) {
  return Guarded([&] {
    Require(id->qp == nullptr);
    Id::Of(id).library->Call(request::Establish{.id = Id::Of(id).handle});
  });
}

int rdma_accept(rdma_cm_id* id, rdma_conn_param* conn_param) {
  return Guarded([&] {
    Id& ours = Id::Of(id);
    Require(ours.device != nullptr);
    const request::Accept accept{.id = ours.handle, .parameters = ParametersOf(ours, conn_param)};
    if (ours.qp_type == IBV_QPT_UD) {
      ours.library->Call(accept);
      return;
    }
    Require(accept.parameters.data.size <= field::rep::kPrivateData.bytes());
    StartQp(ours, accept.parameters.responder_resources, accept.parameters.initiator_depth);
    if (const int error = ours.library->driver().Call(accept)) {
      FailQp(ours);
      throw Refusal(error);
    }
    ours.library->Complete(ours);
  });
}

int rdma_reject(rdma_cm_id* id, const void* private_data, uint8_t private_data_len) {
  return Reject(id, Reason::kConsumer, private_data, private_data_len);
}

int rdma_reject_ece(rdma_cm_id* id, const void* private_data, uint8_t private_data_len) {
  return Reject(id, Reason::kVendorOption, private_data, private_data_len);
}

int rdma_notify(rdma_cm_id* id, ibv_event_type event) {
  return Guarded([&] {
    Require(event == IBV_EVENT_COMM_EST);
    Id::Of(id).library->Call(request::Notify{.id = Id::Of(id).handle});
  });
}

int rdma_disconnect(rdma_cm_id* id) {
  return Guarded([&] {
    Id& ours = Id::Of(id);
    FailQp(ours);
    if (ours.library->Call(request::Disconnect{.id = ours.handle}).sent != 0) {
      ours.library->Complete(ours);
    }
  });
}

int rdma_set_local_ece(rdma_cm_id* id, ibv_ece* ece) {
  return Guarded([&] {
    Require(id != nullptr && id->qp == nullptr && ece != nullptr && ece->vendor_id != 0 &&
            ece->comp_mask == 0);
    Id::Of(id).local_ece = *ece;
  });
}

int rdma_get_remote_ece(rdma_cm_id* id, ibv_ece* ece) {
  return Guarded([&] {
    Require(id != nullptr && id->qp == nullptr && ece != nullptr);
    *ece = Id::Of(id).remote_ece;
  });
}

int rdma_join_multicast(rdma_cm_id* id, sockaddr* addr, void* context) {
  return Guarded([&] { Join(Id::Of(id), addr, {.context = context}); });
}

int rdma_join_multicast_ex(rdma_cm_id* id, rdma_cm_join_mc_attr_ex* mc_join_attr, void* context) {
  return Guarded([&] {
    const uint32_t mask = mc_join_attr->comp_mask;
    const uint32_t flags =
        (mask & RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS) != 0 ? mc_join_attr->join_flags : 0;
    Require(mask < RDMA_CM_JOIN_MC_ATTR_RESERVED, EOPNOTSUPP);
    Require((mask & RDMA_CM_JOIN_MC_ATTR_ADDRESS) != 0 && flags < RDMA_MC_JOIN_FLAG_RESERVED);
    Join(Id::Of(id), mc_join_attr->addr,
         {.context = context, .send_only = flags == RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER});
  });
}

int rdma_leave_multicast(rdma_cm_id* id, sockaddr* addr) {
  return Guarded([&] {
    Id& ours = Id::Of(id);
    const uint32_t ip = EndpointOf(addr).ip;
    const std::scoped_lock lock(ours.library->mutex(), ours.qp_mutex);
    const auto group = ours.groups.extract(ip);
    Require(!group.empty(), EADDRNOTAVAIL);
    const ibv_gid gid = GidOf(ip);
    if (group.mapped().attached) Check(ibv_detach_mcast(ours.qp, &gid, 0));
    ours.library->Call(request::Leave{.id = ours.handle, .group = ip});
  });
}

}  // extern "C"
}  // namespace belfry::cm::api
