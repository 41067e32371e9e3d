// The user-space provider, for programs that link it: built-in workloads and tests.
//
// It defines the functions of <infiniband/verbs.h> itself, so do not link libibverbs as well. Only
// finding and opening a device differ: use OpenContext, then ibv_close_device as usual.
//
// Posting and polling never advance the simulation. To wait for an event in the simulator's own
// thread, set O_NONBLOCK on the channel's `fd` or the context's `async_fd` and step the simulation
// while ibv_get_cq_event or ibv_get_async_event fails with EAGAIN.
#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace belfry::driver {
class Connection;
}

namespace belfry::verbs {

// Returns null and sets errno on failure.
ibv_context* OpenContext(std::unique_ptr<driver::Connection> connection);

// Tells the device that these addresses were unmapped, replaced or protected, so that on-demand
// regions drop their pages there. Returns 0 or an errno value.
int InvalidateRange(ibv_context* context, const void* address, size_t length);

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

void RingDoorbell(ibv_context* context, uint32_t offset, uint64_t value);

}  // namespace belfry::verbs
