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
  const Bus::Target target = interrupt ? Bus::Target{} : bus_.Find(access.address);
  if (!interrupt && (!target.mapped() || (write && !target.writable))) {
    Refuse(access, bytes.size(), write,
           target.mapped() ? "which is mapped read-only" : bus_.DescribeHole(access.address));
    return false;
  }

  const Hooks& hooks = environment_.hooks;
  const Dma dma{host_, access.address, target.address, bytes, write, access.relaxed, access.id};
  bool done = !(access.from_nic && hooks.bus_error && hooks.bus_error(dma));
  if (done && interrupt) {
    uint32_t data = 0;
    std::memcpy(&data, bytes.data(), sizeof(data));
    scheduler_.Deliver(host_, data, counters_);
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

void HostMemory::CheckStillMapped(const Access& access, size_t size) {
  if (bus_.Find(access.address).mapped()) return;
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
