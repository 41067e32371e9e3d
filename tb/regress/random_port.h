// The steps of `random-queues` that raise port events: changes of the port, and frames that pass
// through the mailbox for ARP and neighbour discovery.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "sw/base/random.h"
#include "tb/check/event_model.h"
#include "tb/regress/bare_nic.h"

namespace belfry::regress {

class PortTest {
 public:
  // `settle` waits until the NIC has done all that the model has.
  PortTest(BareNic& nic, check::EventModel& model, Random& random, std::function<void()> settle)
      : nic_(nic), model_(model), random_(random), settle_(std::move(settle)) {}

  [[nodiscard]] bool up() const { return port_.up; }
  // Gives the port its IPv6 address, which it then keeps.
  void Start();
  void Change();
  void SendToMailbox();

 private:
  struct Port {
    uint64_t mac = 0;
    uint32_t ip = 0;
    uint64_t ipv6_low = 0;
    uint16_t pkey = UINT16_MAX;
    bool up = false;
  };
  using Frame = std::vector<uint8_t>;

  void Set(bool reregister, bool quiet);
  void Raise(abi::PortEvent event);
  Frame Draw(size_t size, uint16_t ether_type);
  Frame DrawArp(bool for_us);
  Frame DrawDiscovery(bool for_us);
  void LoopBack(Frame frame);
  void ExpectHeld(Frame frame);

  BareNic& nic_;
  check::EventModel& model_;
  Random& random_;
  std::function<void()> settle_;
  Port port_;
  std::optional<Frame> held_;
};

}  // namespace belfry::regress
