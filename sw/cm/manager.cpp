// What a connection's owner can do, and the timers.
#include "sw/cm/manager.h"

#include "sw/driver/refusal.h"

namespace belfry::cm {
namespace {

using driver::Require;

constexpr uint16_t kPermissiveLid = 0xffff;
constexpr uint8_t kRate100Gbps = 16;
// Our QP is in ERR once a DREQ is due, and repeats no ACK. If the peer lacks one, it must hear of
// the disconnect before its retries run out, which is before a whole CM time-out has passed.
constexpr int kFirstDreqWaitDivisor = 16;

}  // namespace

Manager::Manager(MadLayer& layer, RequestHandler on_request)
    : port_(layer.port()),
      on_request_(std::move(on_request)),
      last_id_(static_cast<uint32_t>(port_.info().guid) << 24),
      agent_(layer, kConnectionClass,
             [this](const Mad& mad, const MadAddress& from) { Receive(mad, from); }) {}

Connection& Manager::Create(const MadAddress& peer) {
  do {
    ++last_id_;
  } while (last_id_ == 0 || connections_.contains(last_id_));
  Connection& connection = connections_[last_id_];
  connection.id = last_id_;
  connection.peer = peer;
  connection.transaction = agent_.Transaction(last_id_);
  connection.timeout = DurationOf(kResponseTimeout);
  connection.max_retries = kMaxRetries;
  return connection;
}

Mad Manager::NewMessage(const Connection& connection, Message message) {
  Mad mad = MakeMad(kConnectionClass, Method::kSend, message);
  mad.Set(field::kTransaction, connection.transaction);
  if (message == Message::kSidrRep) return mad.Set(field::kLocalId, connection.remote_id);
  return mad.Set(field::kLocalId, connection.id).Set(field::kRemoteId, connection.remote_id);
}

Connection& Manager::Connect(const IpAddress& ip, const Path& path, const QpParameters& parameters,
                             Bytes data) {
  namespace req = field::req;
  Require(data.size() <= req::kPrivateData.bytes());
  const PortInfo port = port_.info();
  Connection& connection = Create({.ip = ip, .traffic_class = path.traffic_class});
  connection.path = path;
  connection.local = parameters;
  connection.ack_timeout = AckTimeoutOf(path.lifetime, port.ack_delay);
  connection.timeout += 2 * DurationOf(path.lifetime);
  Mad mad = NewMessage(connection, Message::kReq);
  mad.Set(field::kModifier, parameters.vendor_options)
      .Set(req::kVendor, parameters.vendor)
      .Set(req::kService, path.service)
      .Set(req::kGuid, port.guid)
      .Set(req::kQpn, parameters.qpn)
      .Set(req::kResponderResources, parameters.responder_resources)
      .Set(req::kInitiatorDepth, parameters.initiator_depth)
      .Set(req::kRemoteTimeout, kResponseTimeout)
      .Set(req::kTransport, path.reliable ? Transport::kRc : Transport::kUc)
      .Set(req::kFlowControl, parameters.flow_control)
      .Set(req::kPsn, parameters.psn)
      .Set(req::kLocalTimeout, kResponseTimeout)
      .Set(req::kRetryCount, path.retry_count)
      .Set(req::kPkey, port.pkey)
      .Set(req::kMtu, path.mtu)
      .Set(req::kRnrRetryCount, parameters.rnr_retry_count)
      .Set(req::kMaxRetries, kMaxRetries)
      .Set(req::kSrq, parameters.srq)
      .Set(req::kLocalLid, kPermissiveLid)
      .Set(req::kRemoteLid, kPermissiveLid)
      .Set(req::kLocalGidPrefix, port.AddressFor(ip).upper_half())
      .Set(req::kLocalGidRest, port.AddressFor(ip).lower_half())
      .Set(req::kRemoteGidPrefix, ip.upper_half())
      .Set(req::kRemoteGidRest, ip.lower_half())
      .Set(req::kFlowLabel, path.flow_label)
      .Set(req::kPacketRate, kRate100Gbps)
      .Set(req::kTrafficClass, path.traffic_class)
      .Set(req::kHopLimit, path.hop_limit)
      .Set(req::kAckTimeout, connection.ack_timeout)
      .Put(req::kPrivateData, data);
  if (path.xrc) {
    mad.Set(req::kTransport, Transport::kExtended)
        .Set(req::kExtendedTransport, ExtendedTransport::kXrc);
    for (const Field unused :
         {req::kResponderResources, req::kRetryCount, req::kRnrRetryCount, req::kSrq}) {
      mad.Set(unused, 0);
    }
  }
  SendWithRetries(connection, mad, State::kReqSent);
  return connection;
}

Connection& Manager::FindDatagramService(const IpAddress& ip, const Path& path, Bytes data) {
  Require(data.size() <= field::sidr_req::kPrivateData.bytes());
  Connection& connection = Create({.ip = ip, .traffic_class = path.traffic_class});
  connection.path = path;
  SendWithRetries(connection,
                  NewMessage(connection, Message::kSidrReq)
                      .Set(field::sidr_req::kPkey, port_.info().pkey)
                      .Set(field::sidr_req::kService, path.service)
                      .Put(field::sidr_req::kPrivateData, data),
                  State::kSidrSent);
  return connection;
}

void Manager::Accept(Connection& connection, const QpParameters& parameters, Bytes data) {
  namespace rep = field::rep;
  namespace sidr = field::sidr_rep;
  if (connection.state == State::kSidrReceived) {
    Require(data.size() <= sidr::kPrivateData.bytes());
    connection.local = parameters;
    return SendFinalReply(connection, NewMessage(connection, Message::kSidrRep)
                                          .Set(sidr::kQpn, parameters.qpn)
                                          .Set(sidr::kService, connection.path.service)
                                          .Set(sidr::kQkey, parameters.qkey)
                                          .Put(sidr::kPrivateData, data));
  }
  Require(connection.state == State::kReqReceived && data.size() <= rep::kPrivateData.bytes());
  const PortInfo port = port_.info();
  connection.local = parameters;
  Mad mad = NewMessage(connection, Message::kRep);
  mad.Set(field::kModifier, parameters.vendor_options)
      .Set(rep::kVendorHigh, parameters.vendor >> 16)
      .Set(rep::kVendorMiddle, parameters.vendor >> 8)
      .Set(rep::kVendorLow, parameters.vendor)
      .Set(rep::kQpn, parameters.qpn)
      .Set(rep::kPsn, parameters.psn)
      .Set(rep::kResponderResources, parameters.responder_resources)
      .Set(rep::kInitiatorDepth, parameters.initiator_depth)
      .Set(rep::kAckDelay, port.ack_delay)
      .Set(rep::kFlowControl, parameters.flow_control)
      .Set(rep::kRnrRetryCount, parameters.rnr_retry_count)
      .Set(rep::kSrq, parameters.srq)
      .Set(rep::kGuid, port.guid)
      .Put(rep::kPrivateData, data);
  if (connection.xrc_target) {
    mad.Set(rep::kXrcQpn, parameters.qpn).Set(rep::kSrq, true);
    for (const Field unused : {rep::kQpn, rep::kInitiatorDepth, rep::kFlowControl}) {
      mad.Set(unused, 0);
    }
  }
  SendWithRetries(connection, mad, State::kRepSent);
}

void Manager::Reject(Connection& connection, Reason reason, Bytes data) {
  namespace rej = field::rej;
  namespace sidr = field::sidr_rep;
  const State state = connection.state;
  if (state == State::kSidrReceived) {
    Require(data.size() <= sidr::kPrivateData.bytes());
    return SendFinalReply(connection, NewMessage(connection, Message::kSidrRep)
                                          .Set(sidr::kStatus, SidrStatus::kRejected)
                                          .Set(sidr::kService, connection.path.service)
                                          .Put(sidr::kPrivateData, data));
  }
  Require(state == State::kReqSent || state == State::kReqReceived || state == State::kRepSent ||
          state == State::kRepReceived);
  Require(data.size() <= rej::kPrivateData.bytes());
  const Subject subject = state == State::kReqReceived   ? Subject::kReq
                          : state == State::kRepReceived ? Subject::kRep
                                                         : Subject::kOther;
  Mad mad = NewMessage(connection, Message::kRej);
  mad.Set(rej::kSubject, subject).Set(rej::kReason, reason).Put(rej::kPrivateData, data);
  if (reason == Reason::kTimeout) {
    mad.Set(rej::kInfoLength, rej::kInfoGuid.bytes()).Set(rej::kInfoGuid, port_.info().guid);
  }
  SendFinalReply(connection, mad);
}

void Manager::SendRtu(Connection& connection) {
  Require(connection.state == State::kRepReceived);
  Send(connection, NewMessage(connection, Message::kRtu), State::kEstablished);
}

void Manager::Establish(Connection& connection) {
  Require(connection.state != State::kEstablished, EISCONN);
  Require(connection.state == State::kRepSent);
  connection.timer.reset();
  connection.state = State::kEstablished;
  Report(connection, ConnectionEvent::kEstablished);
  if (connection.disconnect_pending) SendDreq(connection);
}

void Manager::Disconnect(Connection& connection) {
  if (connection.state == State::kEstablished) {
    SendDreq(connection);
  } else if (connection.state == State::kRepSent) {
    connection.disconnect_pending = true;
  } else if (connection.state == State::kDreqReceived) {
    agent_.Send(NewMessage(connection, Message::kDrep), connection.peer);
    EnterTimewait(connection);
  }
}

void Manager::SendDreq(Connection& connection) {
  connection.transaction = agent_.Transaction(connection.id);
  SendWithRetries(
      connection,
      NewMessage(connection, Message::kDreq).Set(field::dreq::kRemoteQpn, connection.remote.qpn),
      State::kDreqSent);
}

void Manager::Release(Connection& connection) {
  connection.handler = nullptr;
  switch (connection.state) {
    case State::kReqSent:
      return Reject(connection, Reason::kTimeout, {});
    case State::kReqReceived:
    case State::kRepSent:
    case State::kRepReceived:
    case State::kSidrReceived:
      return Reject(connection, Reason::kConsumer, {});
    case State::kEstablished:
      // Other processes may still use the QP.
      return connection.xrc_target ? EnterIdle(connection) : Disconnect(connection);
    case State::kDreqReceived:
      return Disconnect(connection);
    case State::kIdle:
    case State::kSidrSent:
      return EnterIdle(connection);
    case State::kDreqSent:
    case State::kTimewait:
    case State::kFinalReplySent:
      return;
  }
}

void Manager::Send(Connection& connection, const Mad& mad, State next) {
  connection.state = next;
  connection.last_sent = mad;
  agent_.Send(mad, connection.peer);
}

void Manager::SendWithRetries(Connection& connection, const Mad& mad, State next) {
  connection.wait = connection.timeout / (next == State::kDreqSent ? kFirstDreqWaitDivisor : 1);
  connection.retries_left = connection.max_retries;
  Send(connection, mad, next);
  StartResponseTimer(connection);
}

void Manager::StartResponseTimer(Connection& connection) {
  connection.timer = port_.StartTimer(connection.wait, [this, &connection] { Retry(connection); });
}

void Manager::Retry(Connection& connection) {
  if (connection.retries_left != 0) {
    --connection.retries_left;
    if (connection.state == State::kDreqSent) {
      connection.wait = std::min(2 * connection.wait, connection.timeout);
    }
    agent_.Send(connection.last_sent, connection.peer);
    StartResponseTimer(connection);
  } else if (connection.state == State::kDreqSent) {
    Report(connection, ConnectionEvent::kDisconnected);
    EnterTimewait(connection);
  } else {
    Report(connection, ConnectionEvent::kUnreachable);
    EnterIdle(connection);
  }
}

// The answer is kept for long enough to meet the peer's next retry, which an MRA has put off.
void Manager::SendFinalReply(Connection& connection, const Mad& mad) {
  Send(connection, mad, State::kFinalReplySent);
  const hal::Duration delay = connection.mra_sent ? DurationOf(kServiceTimeout) : hal::Duration{};
  StartIdleTimer(connection, State::kFinalReplySent, delay + 3 * DurationOf(kResponseTimeout));
}

void Manager::EnterTimewait(Connection& connection) {
  StartIdleTimer(connection, State::kTimewait, DurationOf(connection.ack_timeout));
}

void Manager::StartIdleTimer(Connection& connection, State state, hal::Duration duration) {
  connection.state = state;
  held_requests_.erase(connection.id);
  RemoveFromIndex(by_remote_qp_, {connection.remote_guid, connection.remote.qpn}, connection.id);
  connection.timer = port_.StartTimer(duration, [this, &connection] {
    if (connection.state == State::kTimewait) Report(connection, ConnectionEvent::kTimewaitExit);
    EnterIdle(connection);
  });
}

void Manager::EnterIdle(Connection& connection) {
  connection.state = State::kIdle;
  connection.timer.reset();
  held_requests_.erase(connection.id);
  RemoveFromIndex(by_remote_id_, {connection.remote_guid, connection.remote_id}, connection.id);
  RemoveFromIndex(by_remote_qp_, {connection.remote_guid, connection.remote.qpn}, connection.id);
  if (!connection.handler) connections_.erase(uint32_t{connection.id});
}

void Manager::RemoveFromIndex(std::map<RemoteKey, uint32_t>& index, const RemoteKey& key,
                              uint32_t id) {
  const auto found = index.find(key);
  if (found != index.end() && found->second == id) index.erase(found);
}

void Manager::Report(const Connection& connection, ConnectionEvent event, const Mad* message) {
  if (connection.handler) connection.handler(event, message);
}

}  // namespace belfry::cm
