// One of the switch's NT functions. The RTL is the whole function, so every access is one packet.
#pragma once

#include <cstdint>

#include "tb/guest/pci_function.h"
#include "tb/host/host.h"

namespace belfry::tb {

class NtFunction final : public PciFunction {
 public:
  explicit NtFunction(Host& host) : host_(host) {}

  uint32_t ReadConfig(uint32_t offset, unsigned size) override;
  void WriteConfig(uint32_t offset, unsigned size, uint32_t value) override;
  uint64_t ReadMemory(uint64_t address, unsigned size) override;
  void WriteMemory(uint64_t address, unsigned size, uint64_t value) override;
  void Reset() override;

  // The IRQ that the guest's firmware says the pin is wired to.
  [[nodiscard]] unsigned interrupt_line() const { return interrupt_line_; }

 private:
  uint64_t Read(PacketKind kind, uint64_t address, unsigned size);
  void Write(PacketKind kind, uint64_t address, unsigned size, uint64_t value);

  Host& host_;
  uint8_t interrupt_line_ = 0;
};

}  // namespace belfry::tb
