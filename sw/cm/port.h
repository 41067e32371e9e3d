// What management needs of a device. nic_port.h gives the real one.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "sw/base/ip_address.h"
#include "sw/cm/fields.h"
#include "sw/hal/hal.h"

namespace belfry::cm {

inline constexpr uint8_t kHopLimit = 64;

struct MadAddress {
  IpAddress ip;
  uint32_t qpn = kManagementQpn;
  uint8_t traffic_class = 0;
};

using MadHandler = std::function<void(const Mad& mad, const MadAddress& from)>;
using Timer = std::unique_ptr<hal::Registration>;

struct PortInfo {
  std::string name;
  uint64_t guid = 0;
  IpAddress ip;  // IPv4
  uint16_t pkey = 0;
  uint8_t mtu = 0;  // ibv_mtu
  uint8_t max_reads = 0;
  uint8_t ack_delay = 0;
  std::optional<IpAddress> ipv6;

  [[nodiscard]] bool Has(const IpAddress& address) const {
    return address == ip || address == ipv6;
  }
  // The port's own address of the peer's family, if it has one.
  [[nodiscard]] IpAddress AddressFor(const IpAddress& peer) const {
    return peer.ipv6() ? ipv6.value_or(ip) : ip;
  }
};

class Port {
 public:
  virtual ~Port() = default;

  [[nodiscard]] virtual PortInfo info() const = 0;
  virtual std::map<std::string, uint64_t> ReadCounters() = 0;
  // For an address beyond the switch: 0, EHOSTUNREACH, or EINPROGRESS to ask again later.
  virtual int FindNeighbour(const IpAddress& ip) = 0;
  [[nodiscard]] virtual bool IsUcQp(uint32_t qpn) const = 0;

  // A datagram: it may be lost. The handler never runs inside Send.
  virtual void Send(const Mad& mad, const MadAddress& to) = 0;
  virtual void OnReceive(MadHandler handler) = 0;

  // As in hal::Host.
  virtual Timer StartTimer(hal::Duration delay, hal::Handler handler) = 0;
  [[nodiscard]] virtual hal::Duration Now() const = 0;
  [[nodiscard]] virtual bool tracing() const = 0;
  virtual void Trace(std::string_view event, std::string_view fields) = 0;
};

}  // namespace belfry::cm
