// MANA's vendor error codes, with Belfry's additions, and the completion status of each.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

namespace belfry::verbs {

inline constexpr uint32_t kVendorDeviceLost = 0x108;  // the simulator has gone
inline constexpr uint32_t kVendorQueueStopped = 0x1C7;
inline constexpr uint32_t kVendorFlushed = 0xFFF;  // made by software only

// `request` is the kind of work request that takes the error.
ibv_wc_status StatusOfVendorError(uint32_t code, ibv_wc_opcode request);

}  // namespace belfry::verbs
