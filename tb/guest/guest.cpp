#include "tb/guest/guest.h"

#include <fmt/core.h>
#include <linux/pci_regs.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <optional>
#include <string_view>

#include "tb/guest/fault.h"
#include "tb/guest/nic_function.h"
#include "tb/guest/nt_function.h"
#include "tb/host/host.h"

namespace belfry::tb {
namespace {

constexpr unsigned kIoApicInputs = 24;

// Through the configuration ports, as firmware would.
std::string PlaceEcam() {
  constexpr uint32_t kSelect = 0x8000'0000 | kEcamSlot << 11;
  return fmt::format("outl 0xcf8 {:#x}\noutl 0xcfc {:#x}\noutl 0xcf8 {:#x}\noutw 0xcfc {:#x}\n",
                     kSelect | PCI_BASE_ADDRESS_0, kEcamAddress, kSelect | PCI_COMMAND,
                     PCI_COMMAND_MEMORY);
}

}  // namespace

// One function, and where its DMA and interrupts go.
class Guest::Slot final : public FunctionOwner {
 public:
  Slot(Guest& guest, System& system, unsigned host, Function function, uint64_t mac)
      : guest_(guest),
        host_(dynamic_cast<Host&>(system.host(host))),
        number_(kFirstSlot + host),
        function_(function) {
    if (function == Function::kNic) {
      nic_.emplace(host_, mac, system.options());
    } else {
      nt_.emplace(host_);
    }
    host_.Assign(function_, this);
  }
  Slot(const Slot&) = delete;
  Slot& operator=(const Slot&) = delete;
  ~Slot() override { host_.Assign(function_, nullptr); }

  [[nodiscard]] unsigned number() const { return number_; }
  PciFunction& function() { return nic_ ? static_cast<PciFunction&>(*nic_) : nt_.value(); }

  // The switch obeys its own bit.
  [[nodiscard]] bool bus_master() const override { return !nic_ || nic_->bus_master(); }
  std::byte* Find(uint64_t address, size_t size) override {
    return guest_.ram_.Find(address, size);
  }
  void OnMessage(uint64_t address, uint32_t data) override {
    guest_.Tell(fmt::format("writel {:#x} {:#x}\n", address, data));
  }
  void OnIntx(bool asserted) override {
    if (!nt_ || nt_->interrupt_line() >= kIoApicInputs || asserted == intx_) return;
    intx_ = asserted;
    guest_.Tell(fmt::format("set_irq_in /machine/i440fx/ioapic unnamed-gpio-in {} {:d}\n",
                            nt_->interrupt_line(), asserted));
  }

 private:
  Guest& guest_;
  Host& host_;
  unsigned number_;
  Function function_;
  std::optional<NicFunction> nic_;
  std::optional<NtFunction> nt_;
  bool intx_ = false;
};

// A function that firmware and Linux pass by, since it has no vendor. Its BAR is bus 0's window.
class Guest::Ecam final : public PciFunction {
 public:
  explicit Ecam(Guest& guest) : guest_(guest) {}

  uint32_t ReadConfig(uint32_t offset, unsigned /*size*/) override {
    if (offset == PCI_BASE_ADDRESS_0) return ~(kEcamBytes - 1);
    return offset < PCI_COMMAND ? UINT32_MAX : 0;
  }
  void WriteConfig(uint32_t /*offset*/, unsigned /*size*/, uint32_t /*value*/) override {}
  uint64_t ReadMemory(uint64_t address, unsigned size) override {
    PciFunction* const target = TargetOf(address, size);
    return target != nullptr ? target->ReadConfig(address % kConfigBytes, size) : UINT64_MAX;
  }
  void WriteMemory(uint64_t address, unsigned size, uint64_t value) override {
    if (PciFunction* const target = TargetOf(address, size)) {
      target->WriteConfig(address % kConfigBytes, size, static_cast<uint32_t>(value));
    }
  }
  void Reset() override {}

 private:
  [[nodiscard]] PciFunction* TargetOf(uint64_t address, unsigned size) const {
    constexpr uint64_t kFunctionsOfSlot = 8;
    if (!IsConfigAccess(address % kConfigBytes, size)) return nullptr;
    for (const auto& slot : guest_.slots_) {
      if (address % kEcamBytes / kConfigBytes == slot->number() * kFunctionsOfSlot) {
        return &slot->function();
      }
    }
    return nullptr;
  }

  Guest& guest_;
};

Guest::Guest(System& system, Function function, const GuestSockets& sockets,
             const std::function<uint64_t(unsigned host)>& mac_of)
    : qtest_(sockets.qtest),
      monitor_(sockets.monitor),
      answers_to_start_(std::ranges::count(PlaceEcam(), '\n')),
      ecam_(std::make_unique<Ecam>(*this)) {
  proxies_.emplace_back(sockets.ecam, *ecam_, &ram_);
  for (const auto& [host, socket] : sockets.functions) {
    slots_.push_back(std::make_unique<Slot>(*this, system, host, function, mac_of(host)));
    proxies_.emplace_back(socket, slots_.back()->function(), nullptr);
  }
  Tell(PlaceEcam());
}

Guest::~Guest() = default;

std::vector<int> Guest::sockets() const {
  std::vector<int> all{qtest_};
  for (const Proxy& proxy : proxies_) all.push_back(proxy.socket());
  return all;
}

bool Guest::Serve(int socket) {
  const auto proxy = std::ranges::find(proxies_, socket, &Proxy::socket);
  return proxy != proxies_.end() ? proxy->Serve() : ReadQtest();
}

void Guest::Reset() {
  for (const auto& slot : slots_) slot->function().Reset();
}

// A command may call back into a proxy, so this waits neither for room nor for the answer.
void Guest::Tell(const std::string& qtest_commands) {
  unsent_ += qtest_commands;
  if (unsent_.empty()) return;
  const ssize_t sent = send(qtest_, unsent_.data(), unsent_.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  if (sent > 0) unsent_.erase(0, static_cast<size_t>(sent));
  if (sent < 0 && errno == EPIPE) unsent_.clear();
}

bool Guest::ReadQtest() {
  std::array<char, 1024> buffer{};
  const ssize_t got = recv(qtest_, buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (got <= 0) return got < 0 && (errno == EAGAIN || errno == EINTR);
  const std::string_view answers(buffer.data(), static_cast<size_t>(got));
  if (answers.find_first_not_of("OK\n") != std::string_view::npos) {
    throw GuestFault(fmt::format("QEMU's qtest socket answered: {}", answers));
  }
  for (const char letter : answers) {
    if (letter != '\n' || answers_to_start_ == 0 || --answers_to_start_ != 0) continue;
    constexpr std::string_view kStart = "cont\n";
    send(monitor_, kStart.data(), kStart.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  }
  Tell("");
  return true;
}

}  // namespace belfry::tb
