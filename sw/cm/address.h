// IPv4 addresses as numbers, and their other forms.
#pragma once

#include <endian.h>
#include <infiniband/verbs.h>

#include <cstdint>
#include <string>

namespace belfry::cm {

inline ibv_gid GidOf(uint32_t ip) {
  ibv_gid gid{};
  gid.global.interface_id = htobe64(uint64_t{0xffff} << 32 | ip);
  return gid;
}

inline uint32_t IpOf(const ibv_gid& gid) {
  return static_cast<uint32_t>(be64toh(gid.global.interface_id));
}

inline ibv_ah_attr AddressVector(uint32_t ip, uint8_t hop_limit, uint8_t traffic_class,
                                 uint32_t flow_label = 0) {
  ibv_ah_attr vector{};
  vector.is_global = 1;
  vector.port_num = 1;
  vector.grh = {GidOf(ip), flow_label, 0, hop_limit, traffic_class};
  return vector;
}

inline std::string Dotted(uint32_t ip) {
  std::string text = std::to_string(ip >> 24);
  for (const int shift : {16, 8, 0}) text.append(".").append(std::to_string(ip >> shift & 0xff));
  return text;
}

}  // namespace belfry::cm
