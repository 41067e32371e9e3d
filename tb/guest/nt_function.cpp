#include "tb/guest/nt_function.h"

#include <span>

#include "sw/ntb/ntb_regs.h"

namespace belfry::tb {

uint64_t NtFunction::Read(PacketKind kind, uint64_t address, unsigned size) {
  uint64_t value = 0;
  host_.ReadFromSwitch(kind, address, std::as_writable_bytes(std::span(&value, 1)).first(size));
  return value;
}

void NtFunction::Write(PacketKind kind, uint64_t address, unsigned size, uint64_t value) {
  host_.WriteToSwitch(kind, address, std::as_bytes(std::span(&value, 1)).first(size));
}

uint32_t NtFunction::ReadConfig(uint32_t offset, unsigned size) {
  return static_cast<uint32_t>(Read(PacketKind::kConfigRead, offset, size));
}

void NtFunction::WriteConfig(uint32_t offset, unsigned size, uint32_t value) {
  if (offset == ntb_regs::pciint::kOffset) interrupt_line_ = static_cast<uint8_t>(value);
  Write(PacketKind::kConfigWrite, offset, size, value);
}

uint64_t NtFunction::ReadMemory(uint64_t address, unsigned size) {
  return Read(PacketKind::kMemoryRead, address, size);
}

void NtFunction::WriteMemory(uint64_t address, unsigned size, uint64_t value) {
  Write(PacketKind::kMemoryWrite, address, size, value);
}

// The read waits for the reset, and its answer follows all that was on its way to this host.
void NtFunction::Reset() {
  host_.ntb().Write32(ntb_regs::pciedctl::kOffset, ntb_regs::pciedctl::kFlr(1));
  host_.ntb().Read32(ntb_regs::pciid::kOffset);
}

}  // namespace belfry::tb
