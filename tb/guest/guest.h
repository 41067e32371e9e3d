// The simulator's side of one QEMU guest: its PCI functions, its RAM and its interrupts.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tb/guest/proxy.h"
#include "tb/guest/qemu.h"
#include "tb/guest/ram.h"
#include "tb/host/function_owner.h"
#include "tb/system.h"

namespace belfry::tb {

class Guest {
 public:
  // Takes that function from each of the hosts in `sockets`, which stay the caller's. No driver
  // may be using them. QEMU resets them as it starts.
  Guest(System& system, Function function, const GuestSockets& sockets,
        const std::function<uint64_t(unsigned host)>& mac_of);
  // Gives the functions back. Unless the run has ended, call Reset first.
  ~Guest();
  Guest(const Guest&) = delete;
  Guest& operator=(const Guest&) = delete;

  [[nodiscard]] std::vector<int> sockets() const;
  // For one of those that is readable. False once QEMU has closed it. Throws GuestFault.
  bool Serve(int socket);
  // Ends all DMA, as when the guest's power goes.
  void Reset();

 private:
  class Slot;
  class Ecam;

  void Tell(const std::string& qtest_commands);
  bool ReadQtest();

  int qtest_;
  int monitor_;
  std::string unsent_;         // to qtest
  unsigned answers_to_start_;  // of qtest, until the machine may run
  GuestRam ram_;
  std::vector<std::unique_ptr<Slot>> slots_;
  std::unique_ptr<Ecam> ecam_;
  std::deque<Proxy> proxies_;
};

}  // namespace belfry::tb
