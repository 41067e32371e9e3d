// Between the kernel's structures of <rdma/rdma_user_cm.h> and those of sw/cm/uapi.h.
#pragma once

// This comes first, so that the kernel's headers leave the socket addresses to it.
#include <netinet/in.h>
// clang-format off
#include <rdma/rdma_user_cm.h>
// clang-format on

#include <cstdint>

#include "sw/cm/uapi.h"

namespace belfry::preload {

// The kernel's commands hold either family in a sockaddr_in6. Here :: and ::1 become their IPv4
// forms. Any other family throws Refusal(EAFNOSUPPORT).
cm::request::Endpoint EndpointOf(const sockaddr_in6& address);
inline uint32_t IsIpv6(const sockaddr_in6& address) {
  return address.sin6_family == AF_INET6 ? 1 : 0;
}

cm::request::PrivateData PrivateDataOf(const uint8_t* bytes, uint8_t size);
cm::request::Parameters ParametersOf(const rdma_ucm_conn_param& given, const rdma_ucm_ece& ece);

rdma_ucm_query_route_resp RouteResponse(const cm::request::Route& route);
ib_uverbs_qp_attr QpResponse(const cm::request::QpChange& change);
rdma_ucm_event_resp EventResponse(const cm::request::Event& event);

}  // namespace belfry::preload
