#include "sw/preload/rdma_cm_formats.h"

#include <algorithm>
#include <cstring>

#include "sw/cm/address.h"
#include "sw/cm/port.h"
#include "sw/driver/refusal.h"

namespace belfry::preload {
namespace {

namespace request = cm::request;
using driver::Require;

constexpr uint8_t kExactly = 2;  // a path record's selector

void PutGid(const IpAddress& ip, void* bytes) {
  std::ranges::copy(ip.bytes(), static_cast<uint8_t*>(bytes));
}

sockaddr_in6 SocketAddressOf(const request::Endpoint& endpoint, bool ipv6) {
  const uint16_t port = htobe16(static_cast<uint16_t>(endpoint.port));
  sockaddr_in6 address{};
  if (ipv6 || endpoint.ip.ipv6()) {
    address = {.sin6_family = AF_INET6, .sin6_port = port};
    if (!endpoint.ip.unspecified()) PutGid(endpoint.ip, &address.sin6_addr);
  } else {
    const sockaddr_in ipv4{
        .sin_family = AF_INET, .sin_port = port, .sin_addr = {htobe32(endpoint.ip.low)}};
    std::memcpy(&address, &ipv4, sizeof ipv4);
  }
  return address;
}

ib_uverbs_ah_attr AddressResponse(const ibv_ah_attr& address) {
  ib_uverbs_ah_attr response{.grh = {.flow_label = address.grh.flow_label,
                                     .sgid_index = address.grh.sgid_index,
                                     .hop_limit = address.grh.hop_limit,
                                     .traffic_class = address.grh.traffic_class},
                             .is_global = address.is_global,
                             .port_num = address.port_num};
  std::ranges::copy(address.grh.dgid.raw, response.grh.dgid);
  return response;
}

rdma_ucm_conn_param ConnectionResponse(const request::Parameters& peer) {
  rdma_ucm_conn_param response{.qp_num = peer.qpn,
                               .private_data_len = peer.data.size,
                               .srq = peer.srq,
                               .responder_resources = peer.responder_resources,
                               .initiator_depth = peer.initiator_depth,
                               .flow_control = peer.flow_control,
                               .retry_count = peer.retry_count,
                               .rnr_retry_count = peer.rnr_retry_count};
  std::ranges::copy(peer.data.bytes, response.private_data);
  return response;
}

rdma_ucm_ud_param DatagramResponse(const request::Event& event) {
  const request::Parameters& peer = event.peer;
  rdma_ucm_ud_param response{
      .qp_num = peer.qpn, .qkey = peer.qkey, .private_data_len = peer.data.size};
  std::ranges::copy(peer.data.bytes, response.private_data);
  if (!event.datagram_ip.unspecified()) {
    response.ah_attr = AddressResponse(cm::AddressVector(
        event.datagram_ip, cm::kHopLimit, event.route.traffic_class, event.route.flow_label));
  }
  return response;
}

}  // namespace

request::Endpoint EndpointOf(const sockaddr_in6& address) {
  const uint32_t port = be16toh(address.sin6_port);
  if (address.sin6_family == AF_INET) {
    sockaddr_in ipv4{};
    std::memcpy(&ipv4, &address, sizeof ipv4);
    return {be32toh(ipv4.sin_addr.s_addr), port};
  }
  Require(address.sin6_family == AF_INET6, EAFNOSUPPORT);
  if (IN6_IS_ADDR_UNSPECIFIED(&address.sin6_addr)) return {INADDR_ANY, port};
  if (IN6_IS_ADDR_LOOPBACK(&address.sin6_addr)) return {INADDR_LOOPBACK, port};
  return {IpAddress::FromBytes(address.sin6_addr.s6_addr), port};
}

request::PrivateData PrivateDataOf(const uint8_t* bytes, uint8_t size) {
  request::PrivateData data{.size = size};
  std::copy_n(bytes, size, data.bytes.begin());
  return data;
}

request::Parameters ParametersOf(const rdma_ucm_conn_param& given, const rdma_ucm_ece& ece) {
  return {.qpn = given.qp_num,
          .vendor = ece.vendor_id,
          .vendor_options = ece.attr_mod,
          .responder_resources = given.responder_resources,
          .initiator_depth = given.initiator_depth,
          .flow_control = given.flow_control,
          .retry_count = given.retry_count,
          .rnr_retry_count = given.rnr_retry_count,
          .srq = given.srq,
          .data = PrivateDataOf(given.private_data, given.private_data_len)};
}

rdma_ucm_query_route_resp RouteResponse(const request::Route& route) {
  const bool ipv6 = route.ipv6 != 0;
  // Without an index, the library finds the device by its GUID.
  rdma_ucm_query_route_resp response{.node_guid = htobe64(route.guid),
                                     .src_addr = SocketAddressOf(route.source, ipv6),
                                     .ibdev_index = UINT32_MAX};
  if (route.guid == 0) return response;
  response.port_num = uapi::kPort;
  ib_user_path_rec& path = response.ib_route[0];
  if (route.mtu != 0) {
    response.num_paths = 1;
    path = {.flow_label = htobe32(route.flow_label),
            .reversible = 1,
            .mtu = route.mtu,
            .hop_limit = cm::kHopLimit,
            .traffic_class = route.traffic_class,
            .numb_path = 1,
            .mtu_selector = kExactly,
            .rate_selector = kExactly,
            .rate = IBV_RATE_100_GBPS,
            .packet_life_time_selector = kExactly,
            .packet_life_time = route.lifetime};
  }
  path.pkey = htobe16(route.pkey);
  PutGid(route.source.ip, path.sgid);
  if (!route.destination.ip.unspecified()) {
    response.dst_addr = SocketAddressOf(route.destination, ipv6);
    PutGid(route.destination.ip, path.dgid);
  }
  return response;
}

ib_uverbs_qp_attr QpResponse(const request::QpChange& change) {
  const ibv_qp_attr& qp = change.attributes;
  return {.qp_attr_mask = change.mask,
          .qp_state = qp.qp_state,
          .path_mtu = qp.path_mtu,
          .qkey = qp.qkey,
          .rq_psn = qp.rq_psn,
          .sq_psn = qp.sq_psn,
          .dest_qp_num = qp.dest_qp_num,
          .qp_access_flags = qp.qp_access_flags,
          .ah_attr = AddressResponse(qp.ah_attr),
          .max_rd_atomic = qp.max_rd_atomic,
          .max_dest_rd_atomic = qp.max_dest_rd_atomic,
          .min_rnr_timer = qp.min_rnr_timer,
          .port_num = qp.port_num,
          .timeout = qp.timeout,
          .retry_cnt = qp.retry_cnt,
          .rnr_retry = qp.rnr_retry};
}

rdma_ucm_event_resp EventResponse(const request::Event& event) {
  rdma_ucm_event_resp response{.uid = event.cookie,
                               .id = event.id,
                               .event = event.type,
                               .status = static_cast<uint32_t>(event.status),
                               .ece = {event.peer.vendor, event.peer.vendor_options}};
  if (event.qp_type == IBV_QPT_UD) {
    response.param.ud = DatagramResponse(event);
  } else {
    response.param.conn = ConnectionResponse(event.peer);
  }
  return response;
}

}  // namespace belfry::preload
