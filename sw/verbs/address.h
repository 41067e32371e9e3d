// RoCE addresses.
#pragma once

#include <infiniband/verbs.h>

namespace belfry::verbs {

// False for an address without a GRH. That is the commonest mistake with stock programs and EINVAL
// does not name it, so the first one is explained on standard error.
bool RequireGrh(const ibv_ah_attr& address);

}  // namespace belfry::verbs
