// The environment that `belfry run` gives to MPI, UCX and libfabric.
#pragma once

namespace belfry::cli {

// All hosts are processes of one machine, so this software would use shared memory or TCP and pass
// the RTL by. This steers it to the devices, through those variables that are not set already.
void SetMiddlewareDefaults();

}  // namespace belfry::cli
