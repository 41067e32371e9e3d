// A host's two PCI functions usually serve the host's own memory and interrupt handlers. Either can
// be given to a guest, and then serves the guest's. Its ports, and all that watches them, stay.
#pragma once

#include <cstddef>
#include <cstdint>

namespace belfry::tb {

enum class Function : uint8_t { kNic, kNtb };

class FunctionOwner {
 public:
  virtual ~FunctionOwner() = default;

  // False gives every access of the function a bus error.
  [[nodiscard]] virtual bool bus_master() const = 0;
  // Null if the range is not RAM.
  virtual std::byte* Find(uint64_t address, size_t size) = 0;
  virtual void OnMessage(uint64_t address, uint32_t data) = 0;
  // The level of the interrupt pin, in every evaluated cycle.
  virtual void OnIntx(bool asserted) = 0;
};

}  // namespace belfry::tb
