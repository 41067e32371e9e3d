// The requests of rdma_cm and of the diagnostic commands, in the manner of sw/driver/uapi.h. Those
// about ids follow Linux's <rdma/rdma_user_cm.h>. Addresses and ports are in host order.
//
// An event shows on its id's channel, with the id's handle as the cookie; TakeEvent then fetches
// it. Destroying a channel destroys its ids.
#pragma once

#include <array>
#include <cstdint>

#include "sw/base/ip_address.h"
#include "sw/cm/mad.h"
#include "sw/driver/uapi.h"

namespace belfry::cm::request {

// clang-format off
enum class Operation : uint32_t {
  kUseDevice, kCreateId, kDestroyId, kMigrateId, kSetOption, kBind, kListen,
  kResolveAddress, kResolveRoute, kQueryRoute, kQpAttributes,
  kConnect, kAccept, kReject, kEstablish, kNotify, kDisconnect,
  kJoin, kLeave, kTakeEvent, kSendMad, kReceiveMad,
  kEnd,
};
// clang-format on

constexpr uapi::Kind KindOf(Operation operation) {
  return uapi::Kind{static_cast<uint32_t>(uapi::Kind::kFirstExtension) +
                    static_cast<uint32_t>(operation)};
}

struct Endpoint {
  IpAddress ip;  // 0.0.0.0 for any, of either family
  uint32_t port = 0;
};

struct Route {
  uint64_t guid = 0;  // 0 until the id has a device
  Endpoint source;
  Endpoint destination;
  uint32_t flow_label = 0;
  uint16_t pkey = 0;
  uint8_t mtu = 0;  // 0 until the route is resolved
  uint8_t traffic_class = 0;
  uint8_t lifetime = 0;
  uint8_t ipv6 = 0;  // the program gave its addresses as AF_INET6, and expects them back so
};

struct PrivateData {
  uint8_t size = 0;
  std::array<uint8_t, UINT8_MAX> bytes{};
};

struct Parameters {
  uint32_t qpn = 0;
  uint32_t qkey = 0;
  uint32_t vendor = 0;
  uint32_t vendor_options = 0;
  uint8_t responder_resources = 0;
  uint8_t initiator_depth = 0;
  uint8_t flow_control = 0;
  uint8_t retry_count = 0;
  uint8_t rnr_retry_count = 0;
  uint8_t srq = 0;
  PrivateData data;
};

struct Event {
  uint64_t cookie = 0;  // of the id; of the listener in a connect request; of the join in its event
  uint32_t id = 0;      // the new one, in a connect request
  uint32_t qp_type = 0;
  uint32_t type = 0;
  int32_t status = 0;
  IpAddress datagram_ip;  // where datagrams go: the service that was found, or the group
  Route route;
  Parameters peer;  // its two read depths already crossed
};

// How many events TakeEvent has given for an id or a membership. The program waits until it has
// acknowledged as many.
struct EventCount {
  uint32_t reported = 0;
};

template <Operation kOperation, typename ReplyType = uapi::Empty>
struct Request {
  static constexpr uapi::Kind kKind = KindOf(kOperation);
  using Reply = ReplyType;
};

// The caller names each device that it sees, once, before anything else.
struct UseDevice : Request<Operation::kUseDevice> {
  uint64_t guid = 0;
};

struct CreateId : Request<Operation::kCreateId, uapi::Handle> {
  uint64_t cookie = 0;  // not 0
  uint32_t channel = 0;
  uint32_t port_space = 0;
  uint32_t qp_type = 0;
};

struct DestroyId : Request<Operation::kDestroyId, EventCount> {
  uint32_t id = 0;
};

// Queued events move with the id.
struct MigrateId : Request<Operation::kMigrateId, EventCount> {
  uint32_t id = 0;
  uint32_t channel = 0;
};

struct SetOption : Request<Operation::kSetOption> {
  uint32_t id = 0;
  uint32_t option = 0;  // RDMA_OPTION_ID_*
  uint32_t value = 0;
};

struct Bind : Request<Operation::kBind> {
  uint32_t id = 0;
  Endpoint source;
  uint32_t ipv6 = 0;
};

struct Listen : Request<Operation::kListen> {
  uint32_t id = 0;
  int32_t backlog = 0;
};

struct ResolveAddress : Request<Operation::kResolveAddress> {
  uint32_t id = 0;
  Endpoint source;  // ignored once the id is bound
  Endpoint destination;
  uint32_t ipv6 = 0;
};

struct ResolveRoute : Request<Operation::kResolveRoute> {
  uint32_t id = 0;
};

struct QueryRoute : Request<Operation::kQueryRoute, Route> {
  uint32_t id = 0;
};

struct QpChange {
  ibv_qp_attr attributes{};
  uint32_t mask = 0;
};

struct QpAttributes : Request<Operation::kQpAttributes, QpChange> {
  uint32_t id = 0;
  uint32_t state = 0;
};

struct Connect : Request<Operation::kConnect> {
  uint32_t id = 0;
  Parameters parameters;
};

// A new id has no events until this gives it a cookie.
struct Accept : Request<Operation::kAccept> {
  uint64_t cookie = 0;
  uint32_t id = 0;
  Parameters parameters;
};

struct Reject : Request<Operation::kReject> {
  uint32_t id = 0;
  uint32_t reason = 0;
  PrivateData data;
};

struct Establish : Request<Operation::kEstablish> {
  uint32_t id = 0;
};

struct Notify : Request<Operation::kNotify> {
  uint32_t id = 0;
};

struct Disconnect : Request<Operation::kDisconnect> {
  uint32_t id = 0;
};

// RoCE has nobody to ask, so a join only yields the event that describes the group.
struct Join : Request<Operation::kJoin, uapi::Handle> {
  uint64_t cookie = 0;
  uint32_t id = 0;
  IpAddress group;
};

// Discards that event, if it is still queued.
struct Leave : Request<Operation::kLeave, EventCount> {
  uint32_t membership = 0;  // the handle that Join gave
};

// EAGAIN if the id has no event on that channel any more.
struct TakeEvent : Request<Operation::kTakeEvent, Event> {
  uint32_t id = 0;
  uint32_t channel = 0;
};

// Sends a Get or a Set from the context's own device, in place of any that is open. The channel
// shows cookie 0 once ReceiveMad has the outcome.
struct SendMad : Request<Operation::kSendMad> {
  uint32_t channel = 0;
  IpAddress ip;
  uint32_t timeout_ms = 0;
  Mad mad;
};

struct MadResponse {
  Mad mad;
  uint64_t nanoseconds = 0;  // of simulated time
};

struct ReceiveMad : Request<Operation::kReceiveMad, MadResponse> {};  // ETIMEDOUT if no answer came

}  // namespace belfry::cm::request
