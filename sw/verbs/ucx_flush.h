// UCX 1.22 ends a fence with a read of 8 bytes at address 0, whose data it drops. It reads through
// a key that only mlx5 devices have, and on other devices through its mark for "no such key".
#pragma once

#include <infiniband/verbs.h>

namespace belfry::verbs {

// It takes a lock of the loader, so it is not for the path that posts.
bool UcxIsLoaded();
// Whether this is that read. A read of no bytes gives the same order, and needs no key.
bool IsUcxFlush(const ibv_send_wr& request);

}  // namespace belfry::verbs
