#include "tb/guest/qemu.h"

#include <fmt/core.h>

#include <cstring>
#include <initializer_list>
#include <string_view>

#include "sw/base/failure.h"

namespace belfry::tb {
namespace {

// Any fault ends the run. A long copy through a window must not keep other tasks waiting. The HPET
// is slower than the TSC, but a busy machine cannot spoil its calibration. Programs start sooner at
// fixed addresses, where QEMU has translated them before.
constexpr std::string_view kKernelOptions =
    "console=ttyS0 loglevel=5 panic=-1 oops=panic sysctl.kernel.hung_task_panic=1 preempt=full "
    "tsc=unstable clocksource=hpet no_timer_check mitigations=off norandmaps cryptomgr.notests";

std::string Share(std::string_view tag, std::string_view path, std::string_view more) {
  std::string escaped;
  for (const char letter : path) escaped.append(letter == ',' ? 2 : 1, letter);
  return fmt::format("local,path={},mount_tag={},security_model=none,multidevs=remap{}", escaped,
                     tag, more);
}

}  // namespace

std::string McfgTable() {
  constexpr size_t kBytes = 24;
  constexpr size_t kAddressAt = 8;  // then segment 0, and buses 0 to 0
  std::string table(kBytes, '\0');
  std::memcpy(&table[kAddressAt], &kEcamAddress, sizeof kEcamAddress);
  return table;
}

std::vector<std::string> QemuArguments(const QemuMachine& machine) {
  std::vector<std::string> words;
  const auto add = [&](std::initializer_list<std::string> more) {
    words.insert(words.end(), more);
  };
  const auto add_socket = [&](std::string_view name, int socket) {
    add({"-chardev", fmt::format("socket,id={},fd={}", name, socket)});
  };
  const auto add_proxy = [&](unsigned slot, int socket) {
    add({"-device", fmt::format("x-pci-proxy-dev,id=slot{0},addr={0:x},fd={1}", slot, socket)});
  };

  // Two processors that both use a proxy deadlock QEMU. It waits until the ECAM window is placed.
  add({"-accel", "tcg", "-cpu", "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt", "-smp", "1", "-S"});
  add({"-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"});
  add({"-machine", "pc,memory-backend=ram", "-m", fmt::format("{}M", machine.memory_mib), "-object",
       fmt::format("memory-backend-memfd,id=ram,size={}M,share=on", machine.memory_mib)});
  add({"-kernel", machine.kernel, "-initrd", fmt::format("/dev/fd/{}", machine.initrd), "-append",
       fmt::format("{} memmap={:#x}${:#x}", kKernelOptions, kEcamBytes, kEcamAddress)});
  add({"-acpitable", fmt::format("sig=MCFG,data=/dev/fd/{}", machine.mcfg)});

  add_socket("qtest", machine.simulator.qtest);
  add({"-object", "qtest,id=qtest,chardev=qtest,log=/dev/null"});
  add_socket("monitor", machine.simulator.monitor);
  add({"-mon", "monitor"});
  add_proxy(kEcamSlot, machine.simulator.ecam);
  for (const auto& [host, socket] : machine.simulator.functions)
    add_proxy(kFirstSlot + host, socket);

  add_socket("console", machine.console);
  add_socket("control", machine.control);
  add({"-serial", "chardev:console", "-serial", "chardev:control", "-device", "virtio-serial-pci"});
  unsigned port = 0;
  for (const int socket : {machine.input, machine.output, machine.error}) {
    add_socket(fmt::format("port{}", ++port), socket);
    add({"-device", fmt::format("virtserialport,chardev=port{0},nr={0}", port)});
  }
  add({"-virtfs", Share("root", "/", ",readonly=on"), "-virtfs",
       Share("work", machine.folder, "")});
  return words;
}

void CheckQemuVersion(const std::string& text) {
  constexpr std::string_view kBefore = "version ";
  const size_t found = text.find(kBefore);
  const size_t start = found + kBefore.size();
  const std::string version = found == std::string::npos
                                  ? "of an unknown version"
                                  : text.substr(start, text.find_first_of(" \n", start) - start);
  if (version.starts_with("7.")) return;
  throw InputError(fmt::format(
      "QEMU {} cannot be used: a guest needs the x-pci-proxy-dev of QEMU 7, since later "
      "ones crash without KVM. Put Debian 12's qemu-system-x86_64 first in PATH",
      version));
}

}  // namespace belfry::tb
