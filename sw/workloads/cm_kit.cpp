#include "sw/workloads/cm_kit.h"

#include <fmt/core.h>

#include "sw/cm/address.h"
#include "sw/workloads/workload.h"

namespace belfry::workloads {

cm::api::LocalDevices AllDevices(Cluster& cluster) {
  std::vector<ibv_context*> contexts;
  for (unsigned host = 0; host < cluster.hosts(); ++host) {
    contexts.push_back(
        Own(cluster.OpenDevice(host), ibv_close_device, "ibv_open_device").release());
  }
  return cm::api::LocalDevices(contexts);
}

CmChannel::CmChannel(Cluster& cluster)
    : cluster_(cluster), channel_(rdma_create_event_channel(), rdma_destroy_event_channel) {
  if (!channel_) ThrowErrno("rdma_create_event_channel");
}

std::optional<CmEvent> CmChannel::Poll() {
  rdma_cm_event* event = nullptr;
  if (rdma_get_cm_event(get(), &event) != 0) {
    if (errno == EAGAIN) return std::nullopt;
    ThrowErrno("rdma_get_cm_event");
  }
  const auto* const data = static_cast<const uint8_t*>(event->param.conn.private_data);
  CmEvent copy{*event, {data, data + event->param.conn.private_data_len}};
  RequireCm(rdma_ack_cm_event(event), "rdma_ack_cm_event");
  return copy;
}

CmEvent CmChannel::Await(rdma_cm_event_type type, int status) {
  std::optional<CmEvent> event;
  cluster_.RunUntil([&] { return (event = Poll()).has_value(); });
  const CmEvent& got = event.value();  // NOLINT(bugprone-unchecked-optional-access)
  if (got.event != type || got.status != status) {
    throw Failure(fmt::format("expected {} with status {}, but got {} with status {}",
                              rdma_event_str(type), status, rdma_event_str(got.event), got.status));
  }
  return got;
}

CmId Adopt(rdma_cm_id* id) { return {id, rdma_destroy_ep}; }

CmId MakeId(const CmChannel& channel, rdma_port_space space) {
  rdma_cm_id* id = nullptr;
  RequireCm(rdma_create_id(channel.get(), &id, nullptr, space), "rdma_create_id");
  return Adopt(id);
}

SocketAddress::SocketAddress(uint32_t ip, uint16_t port)
    : address_{.sin_family = AF_INET, .sin_port = htobe16(port), .sin_addr = {htobe32(ip)}} {}

uint32_t AddressOf(ibv_context* context) {
  ibv_gid gid{};
  RequireCm(ibv_query_gid(context, 1, 0, &gid), "ibv_query_gid");
  return cm::IpOf(gid);
}

void RequireCm(int result, std::string_view function) {
  if (result != 0) ThrowErrno(function);
}

}  // namespace belfry::workloads
