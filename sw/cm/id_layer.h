// rdma_cm's ids: addresses, ports, listeners and events, over the connection manager of each port.
// One layer serves every device, because a program may see several and listen on all at once.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sw/cm/manager.h"
#include "sw/cm/uapi.h"

namespace belfry::cm {

// One program. Requests that it gets wrong throw driver::Refusal.
class Client {
 public:
  virtual ~Client() = default;
  [[nodiscard]] virtual bool HasChannel(uint32_t channel) const = 0;
  // The channel shows one more event of the id; it shows none of them any more.
  virtual void PostEvent(uint32_t channel, uint32_t id) = 0;
  virtual void DiscardEvents(uint32_t id) = 0;

  std::vector<uint64_t> devices;  // the GUIDs of those that it sees
};

class IdLayer {
 public:
  // The layer must stay until RemovePort, or until this is destroyed.
  void AddPort(MadLayer& mads);
  // The port's ids get DEVICE_REMOVAL, and can then only be destroyed.
  void RemovePort(uint64_t guid);
  void RemoveClient(Client& client);
  void RemoveChannel(Client& client, uint32_t channel);

  [[nodiscard]] size_t ids() const { return ids_.size(); }
  [[nodiscard]] size_t connections() const;
  [[nodiscard]] std::vector<uint32_t> ListeningPorts(uint64_t guid) const;

  void Serve(Client& client, const request::UseDevice& request);
  uapi::Handle Serve(Client& client, const request::CreateId& request);
  request::EventCount Serve(Client& client, const request::DestroyId& request);
  request::EventCount Serve(Client& client, const request::MigrateId& request);
  void Serve(Client& client, const request::SetOption& request);
  void Serve(Client& client, const request::Bind& request);
  void Serve(Client& client, const request::Listen& request);
  void Serve(Client& client, const request::ResolveAddress& request);
  void Serve(Client& client, const request::ResolveRoute& request);
  request::Route Serve(Client& client, const request::QueryRoute& request);
  uapi::Handle Serve(Client& client, const request::Join& request);
  request::EventCount Serve(Client& client, const request::Leave& request);
  request::Event Serve(Client& client, const request::TakeEvent& request);

  // id_connections.cpp
  request::QpChange Serve(Client& client, const request::QpAttributes& request);
  void Serve(Client& client, const request::Connect& request);
  void Serve(Client& client, const request::Accept& request);
  void Serve(Client& client, const request::Reject& request);
  void Serve(Client& client, const request::Establish& request);
  void Serve(Client& client, const request::Notify& request);
  void Serve(Client& client, const request::Disconnect& request);

 private:
  struct Device {
    Port* port = nullptr;
    std::unique_ptr<Manager> manager;
  };

  enum class Phase {
    kIdle,
    kBound,
    kListening,
    kResolving,
    kAddressResolved,
    kRouteResolved,
    kConnecting,  // and all that follows: the connection's own state says more
    kRemoved,
  };

  struct QueuedEvent {
    request::Event event;
    uint32_t membership = 0;  // in a join's event
    hal::Duration queued_at{};
  };

  struct Id {
    uint32_t handle = 0;
    uint64_t cookie = 0;  // 0 from a connect request until it is accepted
    Client* client = nullptr;
    uint32_t channel = 0;  // 0 until its connect request is taken
    uint32_t port_space = 0;
    uint32_t qp_type = 0;
    Phase phase = Phase::kIdle;
    Device* device = nullptr;  // null while it is bound to all of its client's, or to none
    request::Route route;
    Connection* connection = nullptr;
    std::deque<QueuedEvent> events;
    uint32_t events_reported = 0;
    Timer resolution;
    std::optional<uint8_t> ack_timeout;
    bool reuse_address = false;
    bool family_only = false;
    size_t backlog = 0;
    uint32_t psn = 0;

    [[nodiscard]] bool datagram() const { return qp_type == IBV_QPT_UD; }
    [[nodiscard]] bool ipv6_only() const {
      return route.ipv6 != 0 && (family_only || route.source.ip.ipv6());
    }
  };

  struct Membership {
    Id* id = nullptr;
    uint32_t events_reported = 0;
  };

  static uint64_t ServiceOf(uint32_t port_space, uint32_t port) {
    return uint64_t{port_space} << 16 | port;
  }

  Id& Owned(const Client& client, uint32_t handle);
  Id& NewId(Client& client, uint32_t channel, uint32_t port_space, uint32_t qp_type);
  void Destroy(Id& id);
  void DestroyIds(const std::function<bool(const Id&)>& selected);
  Device* DeviceOf(uint64_t guid);
  Device* FirstDevice(const Client& client);
  Device* DeviceAt(const Client& client, const IpAddress& ip);
  // Refuses an IPv6 address if the client's devices have none.
  void RequireFamily(const Client& client, const IpAddress& ip);
  [[nodiscard]] static bool IsBoundTo(const Id& id, uint64_t guid);
  [[nodiscard]] bool PortIsFree(const Id& id, uint32_t port, bool sharing) const;
  void BindTo(Id& id, request::Endpoint source, bool ipv6);
  // The id takes the device's address of the same family as `like`.
  void Attach(Id& id, Device& device, const IpAddress& like);
  void ResolveNeighbour(Id& id);
  void Report(Id& id, request::Event event, uint32_t membership = 0);
  static void RepostEvents(Id& id);
  Port* TracePort(const Id& id);
  void Trace(const Id& id, std::string_view event, const std::string& more = {});

  // id_connections.cpp
  Id& Connecting(const Client& client, uint32_t handle);
  Id* FindListener(uint64_t guid, uint64_t service, bool datagram, bool over_ipv6);
  Manager::ListenResult OnRequest(Device& device, Connection& connection, const Mad& request);
  void AdoptConnection(Id& id, Connection& connection);
  void OnConnectionEvent(Id& id, ConnectionEvent event, const Mad* message);
  static QpParameters LocalParameters(const Id& id, const request::Parameters& parameters);

  std::map<uint64_t, Device> devices_;
  std::map<uint32_t, Id> ids_;
  std::multimap<uint64_t, Id*> bindings_;  // by service id
  std::map<uint32_t, Membership> memberships_;
  uint32_t last_handle_ = 0;
  uint32_t last_membership_ = 0;
  uint32_t ports_given_ = 0;
};

}  // namespace belfry::cm
