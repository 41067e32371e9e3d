#include "tb/guest/nic_function.h"

#include <endian.h>
#include <fmt/core.h>
#include <linux/pci_regs.h>

#include <chrono>

#include "sw/driver/nic_regs.h"
#include "tb/guest/fault.h"

namespace belfry::tb {
namespace {

namespace regs = nic_regs;
using namespace std::chrono_literals;

// The vendor's number is one that PCI-SIG has given to nobody.
constexpr uint32_t kIds = 0x0001'be1f;
constexpr uint32_t kEthernetClass = 0x0200'0000;
constexpr uint32_t kBarBytes = 2 << 20;
constexpr uint32_t kExpress = 0x40;
constexpr uint32_t kMsix = 0x80;
constexpr uint32_t kBoardCapability = 0x90;
constexpr uint32_t kBoardCapabilityBytes = 12;
constexpr uint64_t kOnEthernet = uint64_t{1} << 48;
constexpr uint64_t kUsesPfc = uint64_t{2} << 48;
constexpr uint32_t kExpressVersion = 2;
constexpr hal::Duration kResetTimeout = 100ms;  // as PCIe allows
constexpr hal::Duration kResetPoll = 2us;

constexpr uint32_t Capability(uint32_t id, uint32_t next, uint32_t flags) {
  return id | next << 8 | flags << 16;
}

constexpr uint32_t MaskOf(unsigned size) { return UINT32_MAX >> (32 - (8 * size)); }

void CheckAccess(const char* what, uint64_t offset, unsigned size) {
  if ((size == 4 || size == 8) && offset % size == 0) return;
  throw GuestFault(
      fmt::format("the guest {} {} bytes at {:#x} in the NIC's BAR, which takes only aligned "
                  "accesses of 4 or 8",
                  what, size, offset));
}

}  // namespace

NicFunction::NicFunction(hal::Host& host, uint64_t mac, const Options& options)
    : host_(host),
      board_(htobe64(mac << 16) | (options.ethernet() ? kOnEthernet : 0) |
             (options.ethernet() && options.pfc ? kUsesPfc : 0)) {
  ResetConfig();
}

void NicFunction::ResetConfig() {
  const auto set = [&](uint32_t offset, uint32_t value, uint32_t writable = 0) {
    config_.at(offset / 4) = {value, writable};
  };
  set(PCI_VENDOR_ID, kIds);
  set(PCI_COMMAND, PCI_STATUS_CAP_LIST << 16,
      PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER | PCI_COMMAND_INTX_DISABLE);
  set(PCI_CLASS_REVISION, kEthernetClass | regs::id::kMajor.Get(regs::id::kReset));
  set(PCI_BASE_ADDRESS_0, 0, ~(kBarBytes - 1));
  set(PCI_SUBSYSTEM_VENDOR_ID, kIds);
  set(PCI_CAPABILITY_LIST, kExpress);

  set(kExpress, Capability(PCI_CAP_ID_EXP, kMsix, kExpressVersion));
  set(kExpress + PCI_EXP_DEVCAP, PCI_EXP_DEVCAP_FLR);
  set(kExpress + PCI_EXP_DEVCTL, 0, PCI_EXP_DEVCTL_BCR_FLR - 1);

  set(kMsix, Capability(PCI_CAP_ID_MSIX, kBoardCapability, regs::msix::kCount - 1),
      Capability(0, 0, PCI_MSIX_FLAGS_ENABLE | PCI_MSIX_FLAGS_MASKALL));
  set(kMsix + PCI_MSIX_TABLE, regs::msix::kOffset);
  set(kMsix + PCI_MSIX_PBA, regs::msix_pending::kOffset);

  set(kBoardCapability, Capability(PCI_CAP_ID_VNDR, 0, kBoardCapabilityBytes));
  set(kBoardCapability + 4, static_cast<uint32_t>(board_));
  set(kBoardCapability + 8, static_cast<uint32_t>(board_ >> 32));
}

uint32_t NicFunction::ReadConfig(uint32_t offset, unsigned size) {
  return ValueAt(offset) >> (8 * (offset % 4)) & MaskOf(size);
}

void NicFunction::WriteConfig(uint32_t offset, unsigned size, uint32_t value) {
  const uint32_t shift = 8 * (offset % 4);
  const uint32_t lanes = MaskOf(size) << shift;
  const uint32_t written = value << shift & lanes;
  Word& word = config_.at(offset / 4);
  word.value = (word.value & ~(lanes & word.writable)) | (written & word.writable);
  const uint32_t place = offset - (offset % 4);
  if (place == kMsix) PassOnFunctionMask();
  if (place == kExpress + PCI_EXP_DEVCTL && (written & PCI_EXP_DEVCTL_BCR_FLR) != 0) Reset();
}

void NicFunction::PassOnFunctionMask() {
  const uint32_t flags = ValueAt(kMsix) >> 16 & (PCI_MSIX_FLAGS_ENABLE | PCI_MSIX_FLAGS_MASKALL);
  host_.nic().Write64(regs::msix_function::kOffset,
                      regs::msix_function::kMasked(flags != PCI_MSIX_FLAGS_ENABLE));
}

bool NicFunction::bus_master() const { return (ValueAt(PCI_COMMAND) & PCI_COMMAND_MASTER) != 0; }

bool NicFunction::Decodes(uint64_t address) const {
  return (ValueAt(PCI_COMMAND) & PCI_COMMAND_MEMORY) != 0 &&
         address - ValueAt(PCI_BASE_ADDRESS_0) < kBarBytes;
}

uint64_t NicFunction::ReadMemory(uint64_t address, unsigned size) {
  if (!Decodes(address)) return UINT64_MAX;
  const uint64_t offset = address % kBarBytes;
  CheckAccess("read", offset, size);
  return size == 4 ? host_.nic().Read32(offset) : host_.nic().Read64(offset);
}

void NicFunction::WriteMemory(uint64_t address, unsigned size, uint64_t value) {
  if (!Decodes(address)) return;
  const uint64_t offset = address % kBarBytes;
  CheckAccess("wrote", offset, size);
  if (size == 4) return host_.nic().Write32(offset, static_cast<uint32_t>(value));
  host_.nic().Write64(offset, value);
}

// The bursts that have begun still need bus mastering, so the configuration is reset last.
void NicFunction::Reset() {
  host_.nic().Write64(regs::function_reset::kOffset, regs::function_reset::kStart(1));
  const hal::Duration deadline = host_.Now() + kResetTimeout;
  while (regs::status::kReady.Get(host_.nic().Read64(regs::status::kOffset)) == 0) {
    if (host_.Now() > deadline) throw GuestFault("the NIC did not finish its reset");
    host_.Delay(kResetPoll);
  }
  ResetConfig();
  PassOnFunctionMask();
}

}  // namespace belfry::tb
