// rdma_getaddrinfo, and the synchronous endpoints that are made from its results.
#include <netdb.h>
#include <rdma/rdma_verbs.h>

#include <cstring>

#include "sw/cm/api/library.h"

namespace belfry::cm::api {
namespace {

struct AddressInfo : rdma_addrinfo {
  sockaddr_in source;
  sockaddr_in destination;
};

void Fill(sockaddr_in& storage, sockaddr*& address, socklen_t& size, const sockaddr* from) {
  const request::Endpoint endpoint = EndpointOf(from);
  storage = {.sin_family = AF_INET,
             .sin_port = htobe16(static_cast<uint16_t>(endpoint.port)),
             .sin_addr = {htobe32(endpoint.ip)}};
  address = reinterpret_cast<sockaddr*>(&storage);
  size = sizeof storage;
}

// Each of the port space and the QP type follows from the other.
void ChooseService(rdma_addrinfo& info, const rdma_addrinfo& hints) {
  const bool datagram = hints.ai_qp_type == IBV_QPT_UD || hints.ai_port_space == RDMA_PS_UDP ||
                        hints.ai_port_space == RDMA_PS_IPOIB;
  info.ai_qp_type = datagram ? IBV_QPT_UD : IBV_QPT_RC;
  info.ai_port_space = datagram ? RDMA_PS_UDP : RDMA_PS_TCP;
  if (hints.ai_qp_type != 0) info.ai_qp_type = hints.ai_qp_type;
  if (hints.ai_port_space != 0) info.ai_port_space = hints.ai_port_space;
}

// Returns 0 or an EAI_* value.
int LookUp(const char* node, const char* service, AddressInfo& info) {
  const bool passive = (info.ai_flags & RAI_PASSIVE) != 0;
  const bool numeric = (info.ai_flags & RAI_NUMERICHOST) != 0;
  const addrinfo hints{.ai_flags = (passive ? AI_PASSIVE : 0) | (numeric ? AI_NUMERICHOST : 0),
                       .ai_family = AF_INET,
                       .ai_socktype = info.ai_qp_type == IBV_QPT_UD ? SOCK_DGRAM : SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(node, service, &hints, &found)) return error;
  if (passive) {
    Fill(info.source, info.ai_src_addr, info.ai_src_len, found->ai_addr);
  } else {
    Fill(info.destination, info.ai_dst_addr, info.ai_dst_len, found->ai_addr);
  }
  freeaddrinfo(found);
  return 0;
}

void Open(Id& id, const rdma_addrinfo& info, ibv_pd* pd, ibv_qp_init_attr* init) {
  if (init != nullptr) init->qp_type = id.qp_type;
  if ((info.ai_flags & RAI_PASSIVE) != 0) {
    Check(rdma_bind_addr(&id, info.ai_src_addr));
    if (pd != nullptr) id.pd = pd;
    if (init != nullptr) id.endpoint_qp = *init;
    return;
  }
  Check(rdma_resolve_addr(&id, info.ai_src_addr, info.ai_dst_addr, 0));
  Check(rdma_resolve_route(&id, 0));
  if (init != nullptr) Check(rdma_create_qp(&id, pd, init));
}

}  // namespace

extern "C" {

int rdma_getaddrinfo(const char* node, const char* service, const rdma_addrinfo* hints,
                     rdma_addrinfo** res) {
  int lookup_error = 0;
  const int result = Guarded([&] {
    const bool named = node != nullptr || service != nullptr;
    Require(named || hints != nullptr);
    const rdma_addrinfo wishes = hints != nullptr ? *hints : rdma_addrinfo{};
    Require(wishes.ai_family != AF_IB, EAFNOSUPPORT);
    auto info = std::make_unique<AddressInfo>();
    info->ai_flags = wishes.ai_flags;
    info->ai_family = AF_INET;
    ChooseService(*info, wishes);
    if (wishes.ai_src_len != 0) {
      Fill(info->source, info->ai_src_addr, info->ai_src_len, wishes.ai_src_addr);
    }
    if (wishes.ai_dst_len != 0) {
      Fill(info->destination, info->ai_dst_addr, info->ai_dst_len, wishes.ai_dst_addr);
    }
    if (named) lookup_error = LookUp(node, service, *info);
    if (lookup_error == 0) *res = info.release();
  });
  return lookup_error != 0 ? lookup_error : result;
}

void rdma_freeaddrinfo(rdma_addrinfo* res) {
  while (res != nullptr) delete static_cast<AddressInfo*>(std::exchange(res, res->ai_next));
}

int rdma_create_ep(rdma_cm_id** id, rdma_addrinfo* res, ibv_pd* pd,
                   ibv_qp_init_attr* qp_init_attr) {
  return Guarded([&] {
    Id& made = TheLibrary().CreateId(nullptr, nullptr, rdma_port_space(res->ai_port_space),
                                     ibv_qp_type(res->ai_qp_type));
    try {
      Open(made, *res, pd, qp_init_attr);
    } catch (const Refusal&) {
      rdma_destroy_ep(&made);
      throw;
    }
    *id = &made;
  });
}

void rdma_destroy_ep(rdma_cm_id* id) {
  rdma_destroy_qp(id);
  rdma_destroy_srq(id);
  rdma_destroy_id(id);
}

int rdma_get_request(rdma_cm_id* listen, rdma_cm_id** id) {
  return Guarded([&] {
    Id& listener = Id::Of(listen);
    Library& library = *listener.library;
    Require(listener.synchronous);
    library.Complete(listener);
    Require(listener.event->event == RDMA_CM_EVENT_CONNECT_REQUEST);
    Id& made = Id::Of(listener.event->id);
    try {
      library.Migrate(made, nullptr);
      if (auto init = listener.endpoint_qp) Check(rdma_create_qp(&made, listener.pd, &*init));
    } catch (const Refusal&) {
      rdma_destroy_ep(&made);
      throw;
    }
    // The new id keeps the request, so that the listener can go first.
    const std::scoped_lock lock(library.mutex());
    made.event = std::exchange(listener.event, nullptr);
    static_cast<Event*>(made.event)->debtor = &made;
    --listener.unacknowledged;
    ++made.unacknowledged;
    *id = &made;
  });
}

}  // extern "C"
}  // namespace belfry::cm::api
