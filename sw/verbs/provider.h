// The user-space provider, for programs that link it: built-in workloads and tests.
//
// It defines the functions of <infiniband/verbs.h> itself. Only finding and opening a device
// differ: use OpenContext, then ibv_close_device as usual.
//
// Inside the simulator nothing here waits. Posting and polling never advance the simulation, and
// ibv_get_cq_event and ibv_get_async_event fail with EAGAIN until there is an event. The exception
// is a send posted to a QP in RTR, which first asks the NIC whether the QP has failed.
#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "sw/driver/connection.h"

namespace belfry::verbs {

// Returns null and sets errno on failure. `device` becomes ibv_context::device.
ibv_context* OpenContext(std::unique_ptr<uapi::Connection> connection,
                         ibv_device* device = nullptr);

// Tells the device that these addresses were unmapped, replaced or protected, so that on-demand
// regions drop their pages there. Returns 0 or an errno value.
int InvalidateRange(ibv_context* context, const void* address, size_t length);

// Makes QP1, which only the driver's internal clients may.
ibv_qp* CreateManagementQp(ibv_pd* pd, ibv_qp_init_attr init);

// ibv_send_wr has no place for what a flush needs besides wr.rdma, so it lies where a bind's does.
struct Flush {
  uint64_t length = 0;
  unsigned placement = 0;
  unsigned level = 0;
};
inline void SetFlush(ibv_send_wr& request, const Flush& flush) {
  request.bind_mw = {nullptr, flush.level, {nullptr, 0, flush.length, flush.placement}};
}
inline Flush FlushOf(const ibv_send_wr& request) {
  const ibv_mw_bind_info& fields = request.bind_mw.bind_info;
  return {fields.length, fields.mw_access_flags, request.bind_mw.rkey};
}

// Fast registration, as kernel verbs have it: see docs/queues.md. ibv_dereg_mr frees the region.
ibv_mr* AllocFastRegion(ibv_pd* pd);
// Gives a region that is not registered these bytes, or none. Returns 0 or an errno value.
int MapFastRegion(ibv_mr* region, std::span<std::byte> bytes);

// The rest gives hardware tests a way around the provider. docs/queues.md has the formats.

struct RawRing {
  std::span<std::byte> bytes;  // empty if the queue does not exist
  uint64_t bus_address = 0;
  uint32_t id = 0;  // as doorbells and CQEs name it
};

RawRing SendRing(ibv_qp* qp);
RawRing ReceiveRing(ibv_qp* qp);
RawRing ScatterRing(ibv_qp* qp);
RawRing CompletionRing(ibv_cq* cq);

// Call it in RESET. The QP then follows MANA's rules for CQEs, and the caller arms it by PSN.
void UseArmByPsn(ibv_qp* qp);

void RingDoorbell(ibv_context* context, uint32_t offset, uint64_t value);

}  // namespace belfry::verbs
