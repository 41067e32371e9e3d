// The driver of one NIC: the part that a kernel would hold.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "sw/base/ip_address.h"
#include "sw/driver/subnet.h"
#include "sw/driver/uapi.h"
#include "sw/hal/hal.h"

namespace belfry::driver {

class Context;
class Process;
struct DeviceState;

enum class OdpScheme { kMemory, kTransport };
enum class Privilege { kApplication, kInternal };

struct DeviceOptions {
  unsigned host = 0;  // gives the name belfryN and the address 127.88.0.(N + 1)
  OdpScheme odp_scheme = OdpScheme::kMemory;
  size_t max_page_size = size_t{2} << 20;  // of pinned regions: a power of two from 4 KiB
  uint32_t address = 0;                    // in place of the host's usual one
  bool ethernet = false;                   // addresses beyond the switch are looked for there
  std::shared_ptr<Subnet> subnet = std::make_shared<Subnet>();  // one for all hosts of a switch
  uint32_t eq_entries = 0;  // a power of two from 4, to test full EQs; 0: so many that none fills
  bool huge_pages = false;  // all memory counts as huge pages, whatever backs it
  bool go_back_n = false;   // no QP offers selective repeat
  std::optional<IpAddress> ipv6;  // a second address, which is GID 1
  uint16_t vlan = 0;              // of all the port's frames; 0: they have no tag
  bool mac = false;  // the NIC's frames go to an Ethernet MAC, and not to the NTB. Turns DCQCN on
  bool pfc = false;  // with `mac`: the NIC pauses its peer, and does not drop
};

constexpr uint32_t HostIp(unsigned host) { return 0x7f580001 + host; }
// A unique local address that ends in the host's IPv4 one: fd88::7f58:1 for 127.88.0.1.
constexpr IpAddress HostIpv6(uint32_t ipv4) { return {{0xfd88'0000, 0, 0}, ipv4}; }

using Counters = std::map<std::string, uint64_t>;

struct QpSummary {
  uint32_t qpn = 0;
  uint32_t type = 0;
  uint32_t state = 0;
  IpAddress peer_ip;  // unspecified if it has no peer
  uint32_t peer_qpn = 0;
};

class Device {
 public:
  // Brings the NIC up, with its port down. Throws std::runtime_error if the NIC does not answer.
  Device(hal::Host& host, const DeviceOptions& options);
  // Contexts that are still open lose their objects, and their calls then give EIO.
  ~Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  [[nodiscard]] std::string name() const;
  [[nodiscard]] uint64_t guid() const;  // host order

  // Throws std::system_error when no doorbell page is left.
  std::unique_ptr<Context> Open(std::shared_ptr<Process> process, Privilege privilege);

  // Lets go of the NIC, so that a guest's driver can have it. It must have no context. Until Load,
  // which needs the NIC as at power-up, Open gives EBUSY.
  void Unload();
  void Load();
  [[nodiscard]] bool loaded() const;
  // An application has it open.
  [[nodiscard]] bool in_use() const;

  // The link layer's report. Clients hear of each change through the NIC's event queue.
  void SetPortActive(bool active);
  [[nodiscard]] bool port_active() const;
  [[nodiscard]] uint32_t address() const;
  [[nodiscard]] std::optional<IpAddress> ipv6_address() const;
  [[nodiscard]] uint16_t vlan() const;
  [[nodiscard]] uint16_t pkey() const;
  [[nodiscard]] Subnet& subnet() const;
  void SetAddress(uint32_t ip);
  void SetPkey(uint16_t pkey);
  void RequestReregistration();
  // Has the NIC report a fatal error: clients get DEVICE_FATAL, and every QP goes to ERR.
  void InjectFatalError();

  // For an address on the Ethernet side: 0, EHOSTUNREACH, or EINPROGRESS while it is looked for.
  int FindNeighbour(const IpAddress& ip);

  // While held, the page faults of this QP stay unanswered.
  void HoldFaults(uint32_t qpn, bool held);

  // For CqPoller. The handler replaces the CQ's channel, and may run inside a request.
  void OnCompletion(uint32_t cq, hal::Handler handler);

  // For tests of the EQE formats. EQ 0 takes asynchronous events, 1 faults, the rest completions.
  [[nodiscard]] const hal::DmaBuffer& EventRing(uint32_t eq) const;

  // Serves one kind of request from uapi::Kind::kFirstExtension up.
  using Service =
      std::function<int(Context&, std::span<const std::byte> request, std::span<std::byte> reply)>;
  void AddService(uapi::Kind kind, Service service);

  // Reads the NIC's registers, so time passes.
  [[nodiscard]] Counters HardwareCounters();
  // Interrupts, events, page faults and invalidations so far.
  [[nodiscard]] Counters DriverCounters() const;
  // The QP with the next higher number, of any context. Asks the NIC, so time passes.
  std::optional<QpSummary> QpAfter(uint32_t qpn);
  // Of a QP of any context. Takes no time.
  [[nodiscard]] std::optional<ibv_qp_type> QpType(uint32_t qpn) const;
  // Objects alive now, by kind.
  [[nodiscard]] Counters ObjectCounts() const;

 private:
  std::unique_ptr<DeviceState> state_;
};

}  // namespace belfry::driver
