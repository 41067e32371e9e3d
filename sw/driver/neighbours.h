// ARP and IPv6's neighbour discovery, for a NIC whose Ethernet side leads somewhere. Hosts on the
// switch need neither: see Subnet.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>

#include "sw/base/ip_address.h"
#include "sw/driver/neighbour_frames.h"
#include "sw/driver/port.h"
#include "sw/hal/hal.h"

namespace belfry::driver {

class Neighbours {
 public:
  // Enables the NIC's ARP mailbox. `port` must outlive this.
  Neighbours(hal::Host& host, const Port& port);

  // 0 with the address, EHOSTUNREACH, or EINPROGRESS while the search that it starts goes on.
  int Find(const IpAddress& ip, uint64_t& mac);
  // The mailbox holds a frame.
  void Receive();

 private:
  struct Entry {
    uint64_t mac = 0;
    int error = 0;
    unsigned tries = 0;
    std::unique_ptr<hal::Registration> timer;
  };

  void Search(IpAddress ip);
  void SendWaiting();

  hal::Host& host_;
  const Port& port_;
  std::map<IpAddress, Entry> entries_;
  std::deque<NeighbourMessage> waiting_;
  std::unique_ptr<hal::Registration> send_timer_;
};

}  // namespace belfry::driver
