// The extension headers of a tx_packet_t, by their byte offsets on the wire.
#pragma once

#include <array>
#include <cstdint>

#include "rtl/dv/ports.h"

namespace belfry::bench {

using Extension = std::array<uint32_t, 7>;  // its first byte is the top one

inline uint64_t FieldOf(const Extension& extension, unsigned offset, unsigned size) {
  uint64_t value = 0;
  for (unsigned at = offset; at < offset + size; ++at) {
    value = value << 8 | ByteOf(extension, sizeof extension - 1 - at);
  }
  return value;
}

}  // namespace belfry::bench
