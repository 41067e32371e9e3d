// The port of a NIC, as the driver has set it.
#pragma once

#include <cstdint>
#include <optional>

#include "sw/base/ip_address.h"

namespace belfry::driver {

struct Port {
  uint32_t ip = 0;
  uint16_t pkey = 0xffff;
  bool active = false;
  std::optional<IpAddress> ipv6;
  uint16_t vlan = 0;  // 0: frames have no tag

  [[nodiscard]] uint64_t mac() const { return MacOf(ip); }
};

}  // namespace belfry::driver
