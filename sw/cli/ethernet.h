// Joins a NIC's Ethernet side to QEMU's `-netdev stream`: a Unix stream socket on which each frame
// follows its length, as four big-endian bytes.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "sw/base/descriptor.h"
#include "sw/base/ip_address.h"
#include "tb/system.h"

namespace belfry::cli {

inline constexpr unsigned kEthernetHost = 0;

class EthernetCable {
 public:
  // Throws InputError if nobody listens at `path`.
  EthernetCable(tb::System& system, const std::string& path);
  ~EthernetCable();
  EthernetCable(const EthernetCable&) = delete;
  EthernetCable& operator=(const EthernetCable&) = delete;

  // Readable when Receive has work; -1 once the other end has gone.
  [[nodiscard]] int descriptor() const { return socket_.get(); }
  void Receive();

 private:
  void Send(std::span<const uint8_t> frame);
  void SendUnsent();
  void Unplug(const char* cause);

  tb::System& system_;
  Descriptor socket_;
  std::vector<uint8_t> arrived_;
  std::vector<uint8_t> unsent_;
};

// Reads a unicast address for `option`. Throws InputError.
IpAddress ParseAddress(const std::string& option, const std::string& text);

}  // namespace belfry::cli
