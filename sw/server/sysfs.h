// What Linux would show of the devices under /sys and /dev.
#pragma once

#include <span>
#include <string>

#include "sw/driver/device.h"

namespace belfry::server {

// Writes a root folder `all`, which shows every device, and `0`, `1` and so on, which show one
// host's. The preload library leads a program's paths into one of them. Throws InputError.
void WriteKernelFiles(const std::string& folder, std::span<driver::Device* const> devices);

}  // namespace belfry::server
