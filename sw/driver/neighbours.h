// ARP, for a NIC whose Ethernet side leads somewhere. Hosts on the switch need none: see MacOf.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>

#include "sw/hal/hal.h"

namespace belfry::driver {

class Neighbours {
 public:
  // Enables the NIC's ARP mailbox. `own_ip` must outlive this.
  Neighbours(hal::Host& host, const uint32_t& own_ip);

  // 0 with the address, EHOSTUNREACH, or EINPROGRESS while the search that it starts goes on.
  int Find(uint32_t ip, uint64_t& mac);
  // The mailbox holds a frame.
  void Receive();

 private:
  struct Entry {
    uint64_t mac = 0;
    int error = 0;
    unsigned tries = 0;
    std::unique_ptr<hal::Registration> timer;
  };
  struct Packet {
    uint16_t operation = 0;
    uint64_t mac = 0;  // the other side's
    uint32_t ip = 0;
  };

  void Search(uint32_t ip);
  void SendWaiting();

  hal::Host& host_;
  const uint32_t& own_ip_;
  std::map<uint32_t, Entry> entries_;
  std::deque<Packet> waiting_;
  std::unique_ptr<hal::Registration> send_timer_;
};

}  // namespace belfry::driver
