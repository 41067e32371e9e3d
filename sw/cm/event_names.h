#pragma once

#include <array>
#include <cstdint>

namespace belfry::cm {

// Of an rdma_cm_event_type, without its prefix.
inline const char* EventName(uint32_t type) {
  static constexpr std::array kNames{
      "ADDR_RESOLVED",   "ADDR_ERROR",       "ROUTE_RESOLVED", "ROUTE_ERROR",
      "CONNECT_REQUEST", "CONNECT_RESPONSE", "CONNECT_ERROR",  "UNREACHABLE",
      "REJECTED",        "ESTABLISHED",      "DISCONNECTED",   "DEVICE_REMOVAL",
      "MULTICAST_JOIN",  "MULTICAST_ERROR",  "ADDR_CHANGE",    "TIMEWAIT_EXIT"};
  return type < kNames.size() ? kNames.at(type) : "UNKNOWN";
}

}  // namespace belfry::cm
