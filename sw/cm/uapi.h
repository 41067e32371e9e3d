// What the rdma_* library and the diagnostic commands ask of management, in the manner of
// sw/driver/uapi.h. Addresses and ports are in host order.
//
// An event shows on a completion channel of the caller's, with its id as the cookie; TakeEvent then
// fetches it.
#pragma once

#include <array>
#include <cstdint>

#include "sw/cm/mad.h"
#include "sw/driver/uapi.h"

namespace belfry::cm::request {

// clang-format off
enum class Operation : uint32_t {
  kUseDevice, kCreateId, kDestroyId, kMigrateId, kSetOption, kBind, kListen,
  kResolveAddress, kResolveRoute, kQpAttributes, kNoteQp,
  kConnect, kAccept, kReject, kEstablish, kNotify, kDisconnect,
  kJoin, kLeave, kTakeEvent, kAskMad, kTakeMad,
  kEnd,
};
// clang-format on

constexpr uapi::Kind KindOf(Operation operation) {
  return uapi::Kind{static_cast<uint32_t>(uapi::Kind::kFirstExtension) +
                    static_cast<uint32_t>(operation)};
}

inline constexpr uint32_t kNoDevice = UINT32_MAX;

struct Endpoint {
  uint32_t ip = 0;  // 0 for any
  uint32_t port = 0;
};

struct Route {
  uint32_t device = kNoDevice;  // counts the caller's UseDevice requests
  Endpoint source;
  Endpoint destination;
  uint32_t flow_label = 0;
  uint16_t pkey = 0;
  uint8_t mtu = 0;  // 0 until the route is resolved
  uint8_t traffic_class = 0;
  uint8_t lifetime = 0;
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
  uint32_t id = 0;  // the new one, in a connect request
  uint32_t qp_type = 0;
  uint32_t type = 0;
  int32_t status = 0;
  uint32_t datagram_ip = 0;  // where datagrams go: the service that was found, or the group
  Route route;
  Parameters peer;  // its two read depths already crossed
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
  uint32_t channel = 0;
  uint32_t port_space = 0;
  uint32_t qp_type = 0;
};

struct DestroyId : Request<Operation::kDestroyId> {
  uint32_t id = 0;
};

// Queued events move with the id.
struct MigrateId : Request<Operation::kMigrateId> {
  uint32_t id = 0;
  uint32_t channel = 0;
};

struct SetOption : Request<Operation::kSetOption> {
  uint32_t id = 0;
  uint32_t option = 0;  // RDMA_OPTION_ID_*
  uint32_t value = 0;
};

struct Bind : Request<Operation::kBind, Route> {
  uint32_t id = 0;
  Endpoint source;
};

struct Listen : Request<Operation::kListen, Route> {
  uint32_t id = 0;
  int32_t backlog = 0;
};

struct ResolveAddress : Request<Operation::kResolveAddress> {
  uint32_t id = 0;
  Endpoint source;  // ignored once the id is bound
  Endpoint destination;
};

struct ResolveRoute : Request<Operation::kResolveRoute> {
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

// The id has gained a QP of its own, or with QPN 0 has lost it.
struct NoteQp : Request<Operation::kNoteQp> {
  uint32_t id = 0;
  uint32_t qpn = 0;
  uint32_t qp_type = 0;
  uint32_t pd = 0;
  uint32_t send_depth = 0;
  uint32_t receive_depth = 0;
};

struct Connect : Request<Operation::kConnect> {
  uint32_t id = 0;
  Parameters parameters;
};

struct Accept : Request<Operation::kAccept> {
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

struct Disconnecting {
  uint32_t sent = 0;  // a DREQ or a DREP, so there is an event to wait for
};

struct Disconnect : Request<Operation::kDisconnect, Disconnecting> {
  uint32_t id = 0;
};

// RoCE has nobody to ask, so a join only yields the event that describes the group.
struct Join : Request<Operation::kJoin> {
  uint32_t id = 0;
  uint32_t group = 0;
};

// Withdraws that event, if it is still queued.
struct Leave : Request<Operation::kLeave> {
  uint32_t id = 0;
  uint32_t group = 0;
};

// EAGAIN if the id has no event on that channel any more.
struct TakeEvent : Request<Operation::kTakeEvent, Event> {
  uint32_t id = 0;
  uint32_t channel = 0;
};

// Sends a Get or a Set from the context's own device, in place of any that is open. The channel
// shows cookie 0 once TakeMad has the outcome.
struct AskMad : Request<Operation::kAskMad> {
  uint32_t channel = 0;
  uint32_t ip = 0;
  uint32_t timeout_ms = 0;
  Mad mad;
};

struct MadAnswer {
  Mad mad;
  uint64_t nanoseconds = 0;  // of simulated time
};

struct TakeMad : Request<Operation::kTakeMad, MadAnswer> {};  // ETIMEDOUT if no answer came

}  // namespace belfry::cm::request
