// What software has told one NIC, learnt from the commands at its register port.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <unordered_map>

#include "sw/abi/roce.h"
#include "sw/base/ip_address.h"
#include "sw/driver/nic_regs.h"
#include "tb/check/history.h"
#include "tb/check/translator.h"
#include "tb/core/pins.h"

namespace belfry::check {

// Table index 0 is the management QP.
constexpr uint32_t QpnOf(uint32_t index) { return index == 0 ? 1 : 4 * index; }
constexpr uint32_t QpIndexOf(uint32_t qpn) { return qpn / 4; }

struct Ring {
  uint64_t address = 0;
  uint64_t bytes = 0;

  [[nodiscard]] bool Holds(uint64_t bus_address) const { return bus_address - address < bytes; }
};

// Where a QP's packets go, or a datagram.
struct Route {
  uint64_t mac = 0;
  uint32_t ip = 0;
  uint32_t qpn = 0;
  uint32_t udp_source = 0;
  uint32_t hop_limit = 0;
  uint32_t traffic_class = 0;
  uint32_t prefix = 0;  // 0 for IPv4, else the entry of the prefix table that goes above `ip`
  uint32_t pcp = 0;
};

struct PortConfig {
  IpAddress ip;
  std::optional<IpAddress> ipv6;
  uint32_t vlan = 0;
};

struct QpConfig {
  bool in_reset = false;    // then the rest means nothing
  unsigned service = 0;     // as in an opcode
  bool xrc_target = false;  // then `pd` is its XRC domain
  uint32_t mtu = 0;
  uint32_t pd = 0;
  uint32_t rq = 0;
  uint32_t send_cq = 0;
  uint32_t receive_cq = 0;
  uint32_t qkey = 0;
  uint32_t max_rd_atomic = 0;
  bool selective_repeat = false;
  Ring ring;
  Route route;

  [[nodiscard]] bool reliable() const { return service == roce::kRc || service == roce::kXrc; }
  [[nodiscard]] uint32_t PacketsIn(uint64_t bytes) const {
    return bytes == 0 ? 1 : static_cast<uint32_t>((bytes + mtu - 1) / mtu);
  }
};

struct RqConfig {
  uint32_t pd = 0;
  Ring ring;
  bool xrc = false;
  uint32_t domain = 0;
  uint32_t cq = 0;
};

struct Command {
  nic_regs::Opcode opcode = nic_regs::Opcode::kNop;
  uint32_t index = 0;
  std::array<uint64_t, nic_regs::argument::kCount> arguments{};

  // The argument at that offset of the register map.
  [[nodiscard]] uint64_t At(uint64_t offset) const {
    return arguments[(offset - nic_regs::argument::kOffset) / nic_regs::argument::kStride];
  }
};

// Finds the queue whose ring holds a bus address.
class RingMap {
 public:
  // As History's. A command may yet be refused, so until its end the other rings come first.
  void Begin(uint32_t id, const Ring& ring) { pending_ = {id, ring}; }
  void Undo() { pending_.reset(); }
  void Commit();

  [[nodiscard]] std::optional<uint32_t> Find(uint64_t bus_address) const;

 private:
  struct Entry {
    uint32_t id = 0;
    Ring ring;
  };

  std::map<uint64_t, Entry> by_address_;
  std::unordered_map<uint32_t, uint64_t> addresses_;
  std::optional<Entry> pending_;
};

class DeviceState {
 public:
  // Returns the command that this write starts, if any. Unless the NIC is `busy`, none runs.
  const Command* OnRegisterWrite(const tb::MmioWrite& write, bool busy);
  struct Ending {
    Command command;
    bool refused = false;
  };
  // Returns the command that this read finds ended, if any.
  std::optional<Ending> OnRegisterRead(uint64_t cycle, uint32_t offset, uint64_t data);

  // False once software has written a command without waiting for the last. The ports do not show
  // which of the two the NIC carried out.
  [[nodiscard]] bool known() const { return known_; }
  // Empty until software has set it.
  [[nodiscard]] const History<PortConfig>& port() const { return port_; }
  [[nodiscard]] uint32_t ip() const { return port_.newest() ? port_.newest()->ip.low : 0; }
  [[nodiscard]] bool HasAddress(const IpAddress& ip) const {
    return port_.newest() && (port_.newest()->ip == ip || port_.newest()->ipv6 == ip);
  }
  // Whether the route has led to that address since that cycle.
  [[nodiscard]] bool Leads(const Route& route, const IpAddress& to, uint64_t since) const;

  // What some QP was before this cycle may have been forgotten.
  [[nodiscard]] uint64_t qps_forgotten_until() const { return qps_forgotten_until_; }

  // Null if software has never set it.
  [[nodiscard]] const History<QpConfig>* qp(uint32_t index) const;
  [[nodiscard]] const History<RqConfig>* rq(uint32_t id) const;
  // The QP as a request that came in that cycle finds it. An XRC target takes its RQ, CQ and PD
  // from the SRQ that the request names, and is nothing if that is not of its domain.
  [[nodiscard]] std::optional<QpConfig> ResponderFor(const QpConfig& config, uint32_t srqn,
                                                     uint64_t cycle) const;
  [[nodiscard]] const RingMap& send_rings() const { return send_rings_; }
  [[nodiscard]] const RingMap& receive_rings() const { return receive_rings_; }
  Translator& translator() { return translator_; }

  // Calls visit(index, config) for each RC or UC QP that has sent to this peer since that cycle.
  template <typename Visit>
  void ForEachQpTo(uint32_t ip, uint32_t qpn, uint64_t since, Visit visit) const {
    for (auto at = peers_.lower_bound({ip, qpn, 0});
         at != peers_.end() && std::get<0>(*at) == ip && std::get<1>(*at) == qpn; ++at) {
      const uint32_t index = std::get<2>(*at);
      qps_.at(index).Any(since, [&](const QpConfig& config) {
        if (!config.in_reset && config.route.ip == ip && config.route.qpn == qpn) {
          visit(index, config);
        }
        return false;
      });
    }
  }

 private:
  void Begin(const Command& command);
  void End(const Command& command, uint64_t cycle, bool refused);
  void IndexPeers(uint32_t index, bool add);

  Command written_;
  bool running_ = false;
  bool known_ = true;
  History<PortConfig> port_;
  std::unordered_map<uint32_t, History<IpAddress::Prefix>> prefixes_;
  uint64_t qps_forgotten_until_ = 0;
  std::unordered_map<uint32_t, History<QpConfig>> qps_;
  std::unordered_map<uint32_t, History<RqConfig>> rqs_;
  std::set<std::tuple<uint32_t, uint32_t, uint32_t>> peers_;  // IP, QPN there, index here
  RingMap send_rings_;
  RingMap receive_rings_;
  Translator translator_;
};

}  // namespace belfry::check
