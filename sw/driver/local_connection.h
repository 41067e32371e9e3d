// A context for code that runs inside the simulator: workloads, tests and the driver's own clients.
#pragma once

#include <functional>
#include <memory>

#include "sw/driver/connection.h"
#include "sw/driver/device.h"

namespace belfry::driver {

// `run` lets the machine, with its handlers, go on a little; Idle and Channel::Wait call it, and it
// ends a hang by throwing. The NIC reaches this process's memory by plain copies, so pinned memory
// must outlive its region. Throws std::system_error when the device has no context left.
std::unique_ptr<uapi::Connection> ConnectLocally(Device& device, std::function<void()> run,
                                                 Privilege privilege = Privilege::kApplication);

}  // namespace belfry::driver
