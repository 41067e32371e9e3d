// The fast regions of one end of a connection, used as a kernel's storage driver would: each is
// mapped, registered, invalidated and unmapped, and then serves other memory. A DMA that outlives
// the invalidation thus finds its pages gone.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "tb/check/shadowed_buffer.h"

namespace belfry::check {

class FastRegions {
 public:
  // How the bytes of a buffer are named through one registration.
  struct View {
    uint32_t key = 0;
    uint64_t origin = 0;  // the I/O address, modulo 2^64, that the buffer's start would have

    [[nodiscard]] Remote At(size_t offset) const { return {origin + offset, key}; }
  };

  explicit FastRegions(Node& node) : node_(node) {}

  // Maps the message's binding, and makes `request` its registration, at an address from its seed.
  View Register(const ShadowedBuffer& memory, const Message& message, Request& request);
  void OnInvalidated(uint32_t key);

 private:
  Node& node_;
  std::map<uint32_t, Owned<ibv_mr>> registered_;
  std::vector<Owned<ibv_mr>> spare_;
};

}  // namespace belfry::check
