// The far end of one of QEMU's x-pci-proxy-dev: a Unix stream socket, on which QEMU sends each
// access to a PCI function and waits for the answer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "tb/guest/pci_function.h"
#include "tb/guest/ram.h"

namespace belfry::tb {

class Proxy {
 public:
  // Every proxy is sent the map of the RAM. Only one of a guest's need be given `ram`.
  Proxy(int socket, PciFunction& function, GuestRam* ram)
      : socket_(socket), function_(function), ram_(ram) {}
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;
  ~Proxy() { CloseFiles(files_.size()); }

  [[nodiscard]] int socket() const { return socket_; }
  // Serves what has arrived, and does not wait. False once QEMU has gone. Throws GuestFault.
  bool Serve();

 private:
  bool Receive();
  // Returns the answer, if the command has one.
  std::optional<uint64_t> Execute(uint32_t command, std::span<const std::byte> payload);
  uint64_t AccessConfig(bool write, std::span<const std::byte> payload);
  uint64_t AccessMemory(bool write, std::span<const std::byte> payload);
  void MapRam(std::span<const std::byte> payload);
  void CloseFiles(size_t count);

  int socket_;
  PciFunction& function_;
  GuestRam* ram_;
  std::vector<std::byte> received_;
  std::deque<int> files_;  // that came with those bytes
};

}  // namespace belfry::tb
