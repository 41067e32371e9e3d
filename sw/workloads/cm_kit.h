// Owning wrappers for rdma_cm, in the manner of kit.h. They need a cm::api::LocalDevices.
#pragma once

#include <rdma/rdma_cma.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "sw/cm/api/local.h"
#include "sw/workloads/kit.h"

namespace belfry::workloads {

// Shows rdma_cm every host's device.
cm::api::LocalDevices AllDevices(Cluster& cluster);

// A copy, already acknowledged. Its private data is in `data`.
struct CmEvent : rdma_cm_event {
  std::vector<uint8_t> data;
};

class CmChannel {
 public:
  explicit CmChannel(Cluster& cluster);

  [[nodiscard]] rdma_event_channel* get() const { return channel_.get(); }
  std::optional<CmEvent> Poll();
  // Throws Failure if the next event is another.
  CmEvent Await(rdma_cm_event_type type, int status = 0);

 private:
  Cluster& cluster_;
  std::unique_ptr<rdma_event_channel, void (*)(rdma_event_channel*)> channel_;
};

// Destroys the id's QP too.
using CmId = std::unique_ptr<rdma_cm_id, void (*)(rdma_cm_id*)>;

CmId Adopt(rdma_cm_id* id);
CmId MakeId(const CmChannel& channel, rdma_port_space space = RDMA_PS_TCP);

class SocketAddress {
 public:
  SocketAddress(uint32_t ip, uint16_t port);
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&address_); }

 private:
  sockaddr_in address_;
};

// The address of the device's port.
uint32_t AddressOf(ibv_context* context);

// Throws Failure, with errno, unless an rdma_* function returned 0.
void RequireCm(int result, std::string_view function);

}  // namespace belfry::workloads
