// The NIC as a PCI function. This is the part that an FPGA's PCIe core plays: the configuration
// space, the BAR's decoder, and the passing on of MSI-X's function mask and of a reset.
#pragma once

#include <array>
#include <cstdint>

#include "sw/hal/hal.h"
#include "tb/guest/pci_function.h"
#include "tb/options.h"

namespace belfry::tb {

class NicFunction final : public PciFunction {
 public:
  // `mac` has its first byte on the wire in bits 47:40.
  NicFunction(hal::Host& host, uint64_t mac, const Options& options);

  uint32_t ReadConfig(uint32_t offset, unsigned size) override;
  void WriteConfig(uint32_t offset, unsigned size, uint32_t value) override;
  uint64_t ReadMemory(uint64_t address, unsigned size) override;
  void WriteMemory(uint64_t address, unsigned size, uint64_t value) override;
  void Reset() override;

  [[nodiscard]] bool bus_master() const;

 private:
  struct Word {
    uint32_t value = 0;
    uint32_t writable = 0;
  };

  void ResetConfig();
  void PassOnFunctionMask();
  [[nodiscard]] uint32_t ValueAt(uint32_t offset) const { return config_.at(offset / 4).value; }
  [[nodiscard]] bool Decodes(uint64_t address) const;

  hal::Host& host_;
  uint64_t board_;  // what the vendor's capability says of it
  std::array<Word, kConfigBytes / 4> config_{};
};

}  // namespace belfry::tb
