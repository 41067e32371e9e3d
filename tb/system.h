// The simulated machine: two to six hosts, each with a NIC, around the switch.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "sw/base/failure.h"
#include "sw/hal/hal.h"
#include "tb/hooks.h"
#include "tb/options.h"

namespace belfry::tb {

using belfry::Failure;
using belfry::InputError;

// Everything made through a host must be destroyed before the system.
//
// Only Step, Run and SkipTo throw Failure, and they do so again at every later call. The HAL never
// does, so that a driver can unwind: the hardware has then stopped, and registers read all ones.
class System {
 public:
  // Resets the hardware. Throws InputError if options.out cannot be written.
  explicit System(const Options& options);
  ~System();
  System(const System&) = delete;
  System& operator=(const System&) = delete;

  [[nodiscard]] const Options& options() const;
  [[nodiscard]] unsigned hosts() const { return options().hosts; }
  hal::Host& host(unsigned index);

  // Simulated time, and the part of it that was not skipped.
  [[nodiscard]] uint64_t cycle() const;
  [[nodiscard]] uint64_t evaluated_cycles() const;

  // Evaluates one cycle, or skips idle time but not past `limit`; then runs the handlers now due.
  void Step(uint64_t limit = kNever);
  // Evaluates up to `cycles` cycles, running handlers, and stops once idle. Returns how many.
  uint64_t Run(uint64_t cycles);
  // If idle, moves time to `cycle` or the next deadline, whichever is first, and runs handlers.
  void SkipTo(uint64_t cycle);

  // False if `timeout` cycles passed first.
  template <typename Predicate>
  bool RunUntil(Predicate done, uint64_t timeout = kNever) {
    const uint64_t limit = timeout == kNever ? kNever : cycle() + timeout;
    while (!done() && cycle() < limit) Step(limit);
    NoteProgress();
    return done();
  }
  void RunFor(uint64_t cycles) {
    RunUntil([] { return false; }, cycles);
  }

  // Nothing will happen before next_deadline(), unless software acts.
  [[nodiscard]] bool idle() const;
  // The earliest timer of any NIC or driver, or kNever.
  [[nodiscard]] uint64_t next_deadline() const;
  // The earliest timer of any NIC, busy or not.
  [[nodiscard]] uint64_t nic_deadline() const;

  // The watchdog counts from the last call. DMA of application memory is progress too, for a while.
  void NoteProgress();
  void EnableWatchdog(bool enabled);

  Hooks& hooks();
  // The physical link between a host and its switch port.
  void SetLinkUp(unsigned host, bool up);
  // Gives a NIC a frame of one byte or more, between those from the switch.
  void InjectFrame(unsigned host, std::span<const uint8_t> frame);
  // Gives the switch a frame from a NIC's Ethernet side.
  void InjectEthernetFrame(unsigned host, std::span<const uint8_t> frame);
  // Tells the Ethernet switch, if there is one, where an address is. It floods those it has not
  // seen.
  void AddStation(uint64_t mac, unsigned host);
  // Replaces options.back_pressure. With 1, the hosts take nothing.
  void SetBackPressure(double chance);
  // The PCI requester id of the host's packets to the switch.
  void SetRequesterId(unsigned host, uint16_t id);

  // Fails the run from outside, as a checker would: now, or as of an earlier cycle.
  void Fail(const std::string& cause, uint64_t cycle = kNever);
  [[nodiscard]] const std::optional<Failure>& failure() const;
  // Frames sent, lost, corrupted, duplicated and reordered; DMA bursts, bus errors and interrupts;
  // on Ethernet, the drops, marks, pauses and queue of the switch's port to this host.
  [[nodiscard]] std::map<std::string, uint64_t> Counters(unsigned host) const;
  // Makes the files complete up to now, so that they survive a kill.
  void Flush();
  // Closes the files; later cycles are not recorded. The destructor calls it.
  void Close();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace belfry::tb
