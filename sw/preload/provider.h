// sw/verbs as a provider of the real libibverbs, and the node /dev/infiniband/uverbsN. Only a
// program that uses RDMA comes here, so these may allocate, lock and throw std::bad_alloc.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <span>

namespace belfry::preload {

// Registers the provider. Says why on standard error if the process will find no device, and
// returns -1 with errno set if the simulator is the cause.
int OfferDevices();
// The process has asked for RDMA netlink, so it holds rdma-core's code in some form.
void NoteRdmaCore() noexcept;

// As open and write.
int OpenDeviceNode();
ssize_t WriteDeviceNode(int node, std::span<const std::byte> command);

}  // namespace belfry::preload
