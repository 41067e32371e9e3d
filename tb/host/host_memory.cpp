#include "tb/host/host_memory.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace belfry::tb {

bool HostMemory::Read(const Access& access, std::span<std::byte> into) {
  return Transfer(access, into, into.data());
}

bool HostMemory::Write(const Access& access, std::span<const std::byte> from) {
  return Transfer(access, from, nullptr);
}

bool HostMemory::Transfer(const Access& access, std::span<const std::byte> bytes,
                          std::byte* read_into) {
  // Only the switch's packets may cross a page.
  if (const size_t room = hal::kPageSize - (access.address % hal::kPageSize); bytes.size() > room) {
    Access next = access;
    next.address += room;
    return Transfer(access, bytes.first(room), read_into) &&
           Transfer(next, bytes.subspan(room), read_into != nullptr ? read_into + room : nullptr);
  }

  const bool write = read_into == nullptr;
  const bool interrupt =
      write && bytes.size() == sizeof(uint32_t) && Scheduler::IsInterruptAddress(access.address);
  const FunctionOwner* const guest = OwnerOf(access);
  const bool allowed = guest == nullptr || guest->bus_master();
  const auto found = interrupt || !allowed ? Bus::Target{} : Find(access, bytes.size(), write);
  if (!found) return false;
  const Bus::Target& target = *found;

  const Hooks& hooks = environment_.hooks;
  const Dma dma{host_, access.address, target.address, bytes, write, access.relaxed, access.id};
  bool done = allowed && !(access.from_nic && hooks.bus_error && hooks.bus_error(dma));
  if (done && interrupt) {
    Interrupt(access, bytes);
  } else if (done) {
    done = write ? target.Write(bytes) : target.Read({read_into, bytes.size()});
  }
  if (!done) {
    ++counters_.bus_errors;
    environment_.Note(host_, EventKind::kBusError, access.address, write);
    if (!write) std::fill_n(read_into, bytes.size(), std::byte{0xff});
    return false;
  }
  // A long message is progress. Reads are not: a requester can retransmit for ever.
  if (write && target.space != nullptr) environment_.progressed = true;
  if (access.from_nic && hooks.on_dma) hooks.on_dma(dma);
  return true;
}

std::optional<Bus::Target> HostMemory::Find(const Access& access, size_t size, bool write) {
  if (FunctionOwner* const guest = OwnerOf(access)) {
    std::byte* const memory = guest->Find(access.address, size);
    if (memory != nullptr) return Bus::Target{.memory = memory, .writable = true};
    Refuse(access, size, write, "which is outside the guest's RAM");
    return std::nullopt;
  }
  const Bus::Target target = bus_.Find(access.address);
  if (target.mapped() && (!write || target.writable)) return target;
  Refuse(access, size, write,
         target.mapped() ? "which is mapped read-only" : bus_.DescribeHole(access.address));
  return std::nullopt;
}

void HostMemory::Interrupt(const Access& access, std::span<const std::byte> message) {
  uint32_t data = 0;
  std::memcpy(&data, message.data(), sizeof(data));
  FunctionOwner* const guest = OwnerOf(access);
  if (guest == nullptr) return scheduler_.Deliver(host_, data, counters_);
  ++counters_.interrupts;
  if (environment_.hooks.on_interrupt) environment_.hooks.on_interrupt(host_, data);
  guest->OnMessage(access.address, data);
}

void HostMemory::CheckStillMapped(const Access& access, size_t size) {
  if (OwnerOf(access) != nullptr || bus_.Find(access.address).mapped()) return;
  Refuse(access, size, false, bus_.DescribeHole(access.address) + ", before the data returned");
}

void HostMemory::Refuse(const Access& access, size_t size, bool write, std::string_view reason) {
  const std::string device = access.from_nic
                                 ? fmt::format("host {}'s NIC (AXI id {})", host_, access.id)
                                 : fmt::format("the switch, on host {},", host_);
  environment_.Fail(fmt::format("{} {} {} bytes at bus address {:#x}, {}", device,
                                write ? "wrote" : "read", size, access.address, reason));
}

}  // namespace belfry::tb
