// What a workload sees of the machines that it runs on. The command-line program implements it.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "sw/hal/hal.h"

struct ibv_context;

namespace belfry::ntb {
class Link;
struct LinkOptions;
}  // namespace belfry::ntb

namespace belfry::workloads {

inline constexpr uint64_t kNanosecondsPerCycle = 4;
inline constexpr uint64_t kForever = UINT64_MAX;

constexpr uint64_t CyclesOf(hal::Duration duration) {
  return static_cast<uint64_t>(duration.count()) / kNanosecondsPerCycle;
}

// What happens to a frame on its way.
struct FrameFate {
  bool drop = false;
  bool mark = false;   // as congested
  uint64_t delay = 0;  // cycles
};

class Cluster {
 public:
  virtual ~Cluster() = default;

  [[nodiscard]] virtual unsigned hosts() const = 0;
  virtual hal::Host& host(unsigned index) = 0;
  // A new verbs context on the host's device, which the caller closes with ibv_close_device.
  virtual ibv_context* OpenDevice(unsigned host) = 0;
  // A counter of the host's harness, NIC or driver, by its name in report.json.
  virtual uint64_t Counter(unsigned host, std::string_view name) = 0;

  virtual ntb::Link& link(unsigned host) = 0;
  // Starts the link layer alone on a host that has no driver. The MAC address is filled in.
  virtual void StartLink(unsigned host, ntb::LinkOptions options) = 0;
  // The physical link between a host and its switch port.
  virtual void SetLinkUp(unsigned host, bool up) = 0;

  // False if the wire may lose, corrupt, duplicate or reorder frames.
  [[nodiscard]] virtual bool perfect_wire() const = 0;
  // Whether Ethernet carries the frames, and not the NTB.
  [[nodiscard]] virtual bool on_ethernet() const = 0;
  // A perfect wire that drops nothing for want of room either: the NTB, or a short link with PFC.
  [[nodiscard]] virtual bool lossless() const = 0;

  // Asked for each RoCE frame, which is dropped on false. An empty filter passes all.
  virtual void FilterFrames(std::function<bool(unsigned sender)> filter) = 0;
  // The same, with more to choose from.
  virtual void ChooseFates(
      std::function<FrameFate(unsigned sender, std::span<const uint8_t> frame)> choose) = 0;
  // Asked for each DMA to an application's memory, which gets a bus error on true.
  virtual void FailDma(std::function<bool(uintptr_t address, size_t size)> fails) = 0;

  // Simulated time in cycles, skipped ones included.
  [[nodiscard]] virtual uint64_t cycle() const = 0;
  // Evaluates one cycle, or skips idle time but not past the cycle `limit`, then runs the handlers
  // that are due. Throws when a hardware check fails or the watchdog fires.
  virtual void Step(uint64_t limit) = 0;
  // Tells the watchdog that the workload has moved on.
  virtual void NoteProgress() = 0;

  // False if `timeout` cycles passed first.
  template <typename Predicate>
  bool RunUntil(Predicate done, uint64_t timeout = kForever) {
    const uint64_t limit = timeout == kForever ? kForever : cycle() + timeout;
    while (!done()) {
      if (cycle() >= limit) return false;
      Step(limit);
    }
    NoteProgress();
    return true;
  }

  void RunFor(uint64_t cycles) {
    RunUntil([] { return false; }, cycles);
    NoteProgress();
  }
};

}  // namespace belfry::workloads
