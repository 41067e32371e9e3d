// /dev/infiniband/rdma_cm, which takes the commands of <rdma/rdma_user_cm.h>.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <span>

namespace belfry::preload {

// As open and write. Both may throw std::bad_alloc, and a thread can be cancelled while it waits.
int OpenRdmaCm();
ssize_t WriteRdmaCm(int descriptor, std::span<const std::byte> command);

}  // namespace belfry::preload
