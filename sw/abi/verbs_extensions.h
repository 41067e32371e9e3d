// What <infiniband/verbs.h> lacks in the oldest rdma-core that Belfry builds with, or in any.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

namespace belfry::abi {

// Belfry's, in gaps of ibv_wr_opcode. The first is posted like a bind with no window: bind_info
// holds the region, its I/O address, its length and its rights, and rkey its new key. It completes
// as IBV_WC_BIND_MW. The second is posted and completes like IBV_WR_LOCAL_INV.
inline constexpr auto kWrFastRegister = static_cast<ibv_wr_opcode>(12);
inline constexpr auto kWrFastInvalidate = static_cast<ibv_wr_opcode>(13);

inline constexpr auto kWrFlush = static_cast<ibv_wr_opcode>(14);
inline constexpr auto kWcFlush = static_cast<ibv_wc_opcode>(8);
inline constexpr uint64_t kQpExWithFlush = 1 << 11;

inline constexpr unsigned kAccessFlushGlobal = 1 << 8;
inline constexpr unsigned kAccessFlushPersistent = 1 << 9;

// A flush's placement types, and its levels.
inline constexpr uint8_t kFlushGlobal = 1;
inline constexpr uint8_t kFlushPersistent = 2;
inline constexpr uint8_t kFlushRange = 0;
inline constexpr uint8_t kFlushRegion = 1;

inline constexpr uint32_t kOdpSupportFlush = 1 << 6;
inline constexpr uint32_t kOdpSupportAtomicWrite = 1 << 7;

// Of device_cap_flags_ex, as Linux numbers them.
inline constexpr uint64_t kDeviceFlushGlobal = uint64_t{1} << 38;
inline constexpr uint64_t kDeviceAtomicWrite = uint64_t{1} << 40;

}  // namespace belfry::abi
