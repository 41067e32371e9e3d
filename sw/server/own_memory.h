// What a client gives the simulator so that the NIC can reach its memory.
#pragma once

#include <span>

#include "sw/base/descriptor.h"

namespace belfry::client {

// Fills the first descriptors, for driver::ProcessTable::Adopt. False, with errno set, on failure.
// It must be no cancellation point.
bool OpenOwnMemory(std::span<Descriptor> into);

}  // namespace belfry::client
