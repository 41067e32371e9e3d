// The InfiniBand connection manager of one port: its messages, time-outs and states. It touches no
// QP. docs/connections.md lists where it departs from Linux.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <utility>

#include "sw/cm/mad_layer.h"

namespace belfry::cm {

using Bytes = std::span<const uint8_t>;

// What one side says of itself in a REQ, a REP or a SIDR_REP.
struct QpParameters {
  uint32_t qpn = 0;
  uint32_t psn = 0;  // the first that it expects
  uint32_t qkey = 0;
  uint32_t vendor = 0;  // these two are enhanced connection establishment
  uint32_t vendor_options = 0;
  uint8_t responder_resources = 0;
  uint8_t initiator_depth = 0;
  uint8_t rnr_retry_count = 0;
  bool flow_control = false;
  bool srq = false;
};

// What the active side chooses for both.
struct Path {
  uint64_t service = 0;
  uint32_t flow_label = 0;
  uint8_t mtu = 0;
  uint8_t traffic_class = 0;
  uint8_t hop_limit = kHopLimit;
  uint8_t lifetime = 0;  // of a packet, as a time code
  uint8_t retry_count = 0;
  bool reliable = true;
  bool xrc = false;  // the active side only sends requests, and the passive side only takes them
};

// Every REQ and REP that is received has an MRA armed, so those states need no twins.
enum class State {
  kIdle,
  kReqSent,
  kReqReceived,
  kRepSent,
  kRepReceived,
  kEstablished,
  kDreqSent,
  kDreqReceived,
  kTimewait,
  kSidrSent,
  kSidrReceived,
  kFinalReplySent,  // has sent a REJ or a SIDR_REP, and repeats it to a peer that missed it
};

enum class ConnectionEvent {
  kReply,
  kEstablished,
  kRejected,
  kUnreachable,
  kDisconnected,  // with no message if the peer never answered
  kTimewaitExit,
  kSidrReply,
};

struct Connection {
  State state = State::kIdle;
  uint32_t id = 0;
  uint32_t remote_id = 0;
  uint64_t remote_guid = 0;  // for SIDR, which has none, a digest of the peer's address
  MadAddress peer;
  Path path;
  QpParameters local;
  QpParameters remote;
  uint8_t ack_timeout = 0;
  // It may not call the manager.
  std::function<void(ConnectionEvent event, const Mad* message)> handler;

  // The rest is the manager's.
  uint64_t transaction = 0;
  Mad last_sent;
  Timer timer;
  hal::Duration timeout{};  // for an answer to a REQ, a REP or a DREQ
  hal::Duration wait{};     // the same, but longer after an MRA and shorter for the first DREQs
  bool mra_sent = false;
  bool xrc_target = false;
  bool disconnect_pending = false;  // asked for while the RTU was awaited
  unsigned max_retries = 0;
  unsigned retries_left = 0;
};

// Operations in the wrong state throw Refusal(EINVAL).
class Manager {
 public:
  enum class ListenResult { kQueued, kNoListener, kBacklogFull };
  // Is given each new REQ and SIDR_REQ. It sets the handler of a connection that it takes.
  using RequestHandler = std::function<ListenResult(Connection& connection, const Mad& request)>;

  Manager(MadLayer& layer, RequestHandler on_request);

  [[nodiscard]] size_t connections() const { return connections_.size(); }

  // A connection lives until Release.
  Connection& Connect(const IpAddress& ip, const Path& path, const QpParameters& parameters,
                      Bytes data);
  Connection& FindDatagramService(const IpAddress& ip, const Path& path, Bytes data);
  // A listener has appeared. A request that found none is held for kListenerGrace, and only then
  // rejected: perftest and qperf tell their peer to connect before they listen.
  void DeliverHeldRequests();
  void Accept(Connection& connection, const QpParameters& parameters, Bytes data);
  void Reject(Connection& connection, Reason reason, Bytes data);
  void SendRtu(Connection& connection);
  // Data has arrived, so the RTU need not be waited for. Throws EISCONN if it has come.
  void Establish(Connection& connection);
  // Sends a DREQ or a DREP, whichever is due, if either is.
  void Disconnect(Connection& connection);
  // Takes leave of the peer as the state requires. The manager finishes that by itself.
  void Release(Connection& connection);

 private:
  using RemoteKey = std::pair<uint64_t, uint32_t>;  // a GUID, and an id or a QPN

  Connection& Create(const MadAddress& peer);
  [[nodiscard]] static Mad NewMessage(const Connection& connection, Message message);
  void Send(Connection& connection, const Mad& mad, State next);
  void SendWithRetries(Connection& connection, const Mad& mad, State next);
  void StartResponseTimer(Connection& connection);
  void Retry(Connection& connection);
  void SendDreq(Connection& connection);
  void SendFinalReply(Connection& connection, const Mad& mad);
  // Waits out the packets that are still on their way, then goes idle.
  void StartIdleTimer(Connection& connection, State state, hal::Duration duration);
  void EnterTimewait(Connection& connection);
  // The connection is gone afterwards if it was released.
  void EnterIdle(Connection& connection);
  static void RemoveFromIndex(std::map<RemoteKey, uint32_t>& index, const RemoteKey& key,
                              uint32_t id);
  static void Report(const Connection& connection, ConnectionEvent event,
                     const Mad* message = nullptr);

  // manager_receive.cpp
  void Receive(const Mad& mad, const MadAddress& from);
  Connection* FindByLocalId(const Mad& mad, const MadAddress& from, bool match_remote_id);
  Connection* FindByRemoteId(const RemoteKey& key, const MadAddress& from);
  bool ClaimRemoteQp(const Connection& connection);
  void SendRej(const Mad& mad, const MadAddress& from, Subject subject, Reason reason);
  void SendMra(Connection& connection, Subject subject);
  void OnNewRequest(Connection& connection, const Mad& request);
  void DeliverRequest(Connection& connection, const Mad& request, bool may_hold);
  void OnReq(const Mad& mad, const MadAddress& from);
  void OnRep(const Mad& mad, const MadAddress& from);
  void OnRtu(const Mad& mad, const MadAddress& from);
  void OnMra(const Mad& mad, const MadAddress& from);
  void OnRej(const Mad& mad, const MadAddress& from);
  void OnDreq(const Mad& mad, const MadAddress& from);
  void OnDrep(const Mad& mad, const MadAddress& from);
  void OnSidrReq(const Mad& mad, const MadAddress& from);
  void OnSidrRep(const Mad& mad, const MadAddress& from);

  Port& port_;
  RequestHandler on_request_;
  uint32_t last_id_;
  std::map<uint32_t, Connection> connections_;
  std::map<RemoteKey, uint32_t> by_remote_id_;
  std::map<RemoteKey, uint32_t> by_remote_qp_;
  std::map<uint32_t, Mad> held_requests_;  // by connection
  MadAgent agent_;
};

// A time code n means 4.096 us * 2^n.
constexpr hal::Duration DurationOf(unsigned code) { return hal::Duration(int64_t{4096} << code); }

// The code for a round trip and the responder's delay together.
constexpr uint8_t AckTimeoutOf(uint8_t lifetime, uint8_t ack_delay) {
  const int larger = std::max(lifetime + 1, int{ack_delay});
  const int smaller = std::min(lifetime + 1, int{ack_delay});
  return static_cast<uint8_t>(std::min(larger + (larger - smaller <= 1 ? 1 : 0), 31));
}

inline constexpr hal::Duration kListenerGrace = std::chrono::seconds(1);
// Linux's, as time codes and a count.
inline constexpr uint8_t kResponseTimeout = 20;
inline constexpr uint8_t kServiceTimeout = 24;
inline constexpr uint8_t kMaxRetries = 15;

}  // namespace belfry::cm
