// The completion status of each vendor error code.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

#include "sw/abi/vendor_error.h"

namespace belfry::verbs {

// The provider's own uses. The first is for a simulator that has gone; no CQE can hold the second.
inline constexpr abi::VendorError kDeviceLost = abi::VendorError::kRxMisbehavingClient;
inline constexpr abi::VendorError kFlushedBySoftware{0xFFF};

// `request` is the kind of work request that takes the error.
ibv_wc_status StatusOfVendorError(uint32_t vendor_error, ibv_wc_opcode request);

}  // namespace belfry::verbs
