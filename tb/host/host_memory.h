// What happens when a device's read or write reaches the host.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "tb/core/environment.h"
#include "tb/host/bus.h"
#include "tb/host/function_owner.h"
#include "tb/host/scheduler.h"

namespace belfry::tb {

class HostMemory {
 public:
  struct Access {
    uint64_t address = 0;
    bool from_nic = true;  // otherwise from the switch
    unsigned id = 0;
    bool relaxed = false;
  };

  HostMemory(Environment& environment, unsigned host, Scheduler& scheduler, HostCounters& counters)
      : environment_(environment),
        host_(host),
        scheduler_(scheduler),
        counters_(counters),
        bus_(environment, host) {}

  Bus& bus() { return bus_; }
  // Null while the function is this host's own.
  FunctionOwner*& owner(Function function) { return owners_[static_cast<size_t>(function)]; }

  // Both return false for a bus error, and fail the run if the device had no right to ask.
  bool Read(const Access& access, std::span<std::byte> into);
  bool Write(const Access& access, std::span<const std::byte> from);
  // Fails the run if a read's pages were unmapped while it was on its way.
  void CheckStillMapped(const Access& access, size_t size);

 private:
  bool Transfer(const Access& access, std::span<const std::byte> bytes, std::byte* read_into);
  FunctionOwner* OwnerOf(const Access& access) {
    return owner(access.from_nic ? Function::kNic : Function::kNtb);
  }
  // Fails the run, and returns nothing, if the device has no right to the access.
  std::optional<Bus::Target> Find(const Access& access, size_t size, bool write);
  void Interrupt(const Access& access, std::span<const std::byte> message);
  void Refuse(const Access& access, size_t size, bool write, std::string_view reason);

  Environment& environment_;
  unsigned host_;
  Scheduler& scheduler_;
  HostCounters& counters_;
  Bus bus_;
  std::array<FunctionOwner*, 2> owners_{};
};

}  // namespace belfry::tb
