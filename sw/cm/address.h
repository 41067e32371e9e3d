// IP addresses as verbs and the CM's messages want them.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

#include "sw/abi/gid.h"
#include "sw/base/ip_address.h"

namespace belfry::cm {

inline ibv_ah_attr AddressVector(const IpAddress& ip, uint8_t hop_limit, uint8_t traffic_class,
                                 uint32_t flow_label = 0) {
  ibv_ah_attr vector{};
  vector.is_global = 1;
  vector.port_num = 1;
  vector.grh = {abi::GidOf(ip), flow_label, abi::GidIndexFor(ip), hop_limit, traffic_class};
  return vector;
}

constexpr unsigned IpVersionOf(const IpAddress& ip) { return ip.ipv6() ? 6 : 4; }

}  // namespace belfry::cm
