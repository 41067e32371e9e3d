// The machine that QEMU gives a guest. Packaged QEMU has no way to reach a simulator's functions
// but its x-pci-proxy-dev, which lacks interrupts (without KVM) and the configuration space from
// offset 256 up. So interrupts go in by the qtest socket, and one more proxy plays the ECAM window.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace belfry::tb {

inline constexpr unsigned kFirstSlot = 8;  // of host 0; the others follow
inline constexpr unsigned kEcamSlot = 16;
inline constexpr uint32_t kEcamAddress = 0xb000'0000;
inline constexpr uint32_t kEcamBytes = 1 << 20;  // bus 0

// One end of each socket between QEMU and the simulator.
struct GuestSockets {
  struct OfHost {
    unsigned host = 0;
    int socket = -1;
  };

  int ecam = -1;
  int qtest = -1;
  int monitor = -1;
  std::vector<OfHost> functions;
};

// QEMU inherits every descriptor here.
struct QemuMachine {
  std::string kernel;
  int initrd = -1;
  int mcfg = -1;  // a file that holds McfgTable()
  uint64_t memory_mib = 0;
  std::string folder;  // shared for writing
  GuestSockets simulator;
  int console = -1;
  int control = -1;  // the second serial port
  int input = -1;
  int output = -1;
  int error = -1;
};

// The body of the ACPI table that announces the ECAM window.
std::string McfgTable();
std::vector<std::string> QemuArguments(const QemuMachine& machine);
// Takes what `qemu-system-x86_64 --version` prints. Throws InputError if that QEMU is unusable.
void CheckQemuVersion(const std::string& text);

}  // namespace belfry::tb
