// What a guest's processor can do to a PCI function.
#pragma once

#include <cstdint>

namespace belfry::tb {

// An access that nothing claims reads as all ones. The calls may throw GuestFault.
class PciFunction {
 public:
  static constexpr uint32_t kConfigBytes = 4096;

  virtual ~PciFunction() = default;

  // Of 1, 2 or 4 bytes, aligned.
  virtual uint32_t ReadConfig(uint32_t offset, unsigned size) = 0;
  virtual void WriteConfig(uint32_t offset, unsigned size, uint32_t value) = 0;
  // Of 1 to 8 bytes, at a bus address.
  virtual uint64_t ReadMemory(uint64_t address, unsigned size) = 0;
  virtual void WriteMemory(uint64_t address, unsigned size, uint64_t value) = 0;
  // Returns once the function is as at power-up, and has nothing on its way to memory.
  virtual void Reset() = 0;

  static constexpr bool IsConfigAccess(uint64_t offset, uint64_t size) {
    return (size == 1 || size == 2 || size == 4) && offset % size == 0 && offset < kConfigBytes;
  }
};

}  // namespace belfry::tb
