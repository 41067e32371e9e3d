// What the connection manager does with each message. One that fits no state is dropped.
#include <infiniband/verbs.h>

#include "sw/cm/manager.h"

namespace belfry::cm {
namespace {

constexpr size_t kMaxHeldRequests = 1024;

QpParameters ParametersOfReq(const Mad& mad) {
  namespace req = field::req;
  return {.qpn = mad.Get<uint32_t>(req::kQpn),
          .psn = mad.Get<uint32_t>(req::kPsn),
          .qkey = mad.Get<uint32_t>(req::kQkey),
          .vendor = mad.Get<uint32_t>(req::kVendor),
          .vendor_options = mad.Get<uint32_t>(field::kModifier),
          .responder_resources = mad.Get<uint8_t>(req::kResponderResources),
          .initiator_depth = mad.Get<uint8_t>(req::kInitiatorDepth),
          .rnr_retry_count = mad.Get<uint8_t>(req::kRnrRetryCount),
          .flow_control = mad.Get<bool>(req::kFlowControl),
          .srq = mad.Get<bool>(req::kSrq)};
}

QpParameters ParametersOfRep(const Mad& mad, const Path& path) {
  namespace rep = field::rep;
  return {.qpn = mad.Get<uint32_t>(path.xrc ? rep::kXrcQpn : rep::kQpn),
          .psn = mad.Get<uint32_t>(rep::kPsn),
          .vendor = mad.Get<uint32_t>(rep::kVendorHigh) << 16 |
                    mad.Get<uint32_t>(rep::kVendorMiddle) << 8 | mad.Get<uint32_t>(rep::kVendorLow),
          .vendor_options = mad.Get<uint32_t>(field::kModifier),
          .responder_resources = mad.Get<uint8_t>(rep::kResponderResources),
          .initiator_depth = mad.Get<uint8_t>(rep::kInitiatorDepth),
          .rnr_retry_count = mad.Get<uint8_t>(rep::kRnrRetryCount),
          .flow_control = mad.Get<bool>(rep::kFlowControl),
          .srq = mad.Get<bool>(rep::kSrq)};
}

bool AsksForXrc(const Mad& mad) {
  return mad.Get<Transport>(field::req::kTransport) == Transport::kExtended &&
         mad.Get<ExtendedTransport>(field::req::kExtendedTransport) == ExtendedTransport::kXrc;
}

Path PathOfReq(const Mad& mad) {
  namespace req = field::req;
  const auto ack_timeout = mad.Get<uint8_t>(req::kAckTimeout);
  return {.service = mad.Get(req::kService),
          .flow_label = mad.Get<uint32_t>(req::kFlowLabel),
          .mtu = mad.Get<uint8_t>(req::kMtu),
          .traffic_class = mad.Get<uint8_t>(req::kTrafficClass),
          .hop_limit = mad.Get<uint8_t>(req::kHopLimit),
          .lifetime = static_cast<uint8_t>(std::max(ack_timeout - 1, 0)),
          .retry_count = mad.Get<uint8_t>(req::kRetryCount),
          .reliable = mad.Get<Transport>(req::kTransport) != Transport::kUc,
          .xrc = AsksForXrc(mad)};
}

std::optional<Reason> ReasonToReject(const Mad& mad, const IpAddress& sender,
                                     const PortInfo& port) {
  namespace req = field::req;
  if (mad.Get<Transport>(req::kTransport) > Transport::kUc && !AsksForXrc(mad))
    return Reason::kInvalidTransport;
  const auto gid = [&](Field prefix, Field rest) {
    return IpAddress::FromHalves(mad.Get(prefix), mad.Get(rest));
  };
  if (gid(req::kLocalGidPrefix, req::kLocalGidRest) != sender ||
      gid(req::kRemoteGidPrefix, req::kRemoteGidRest) != port.AddressFor(sender)) {
    return Reason::kInvalidGid;
  }
  const uint64_t mtu = mad.Get(req::kMtu);
  if (mtu < IBV_MTU_256 || mtu > port.mtu) return Reason::kInvalidMtu;
  return std::nullopt;
}

// For a message that has no connection to speak for it.
Mad ReplyTo(const Mad& mad, Message message) {
  return MakeMad(kConnectionClass, Method::kSend, message)
      .Set(field::kTransaction, mad.Get(field::kTransaction));
}

}  // namespace

void Manager::Receive(const Mad& mad, const MadAddress& from) {
  if (mad.Get<Method>(field::kMethod) != Method::kSend) return;
  switch (mad.Get<Message>(field::kAttribute)) {
    case Message::kReq:
      return OnReq(mad, from);
    case Message::kMra:
      return OnMra(mad, from);
    case Message::kRej:
      return OnRej(mad, from);
    case Message::kRep:
      return OnRep(mad, from);
    case Message::kRtu:
      return OnRtu(mad, from);
    case Message::kDreq:
      return OnDreq(mad, from);
    case Message::kDrep:
      return OnDrep(mad, from);
    case Message::kSidrReq:
      return OnSidrReq(mad, from);
    case Message::kSidrRep:
      return OnSidrRep(mad, from);
  }
}

Connection* Manager::FindByLocalId(const Mad& mad, const MadAddress& from, bool match_remote_id) {
  const auto found = connections_.find(mad.Get<uint32_t>(field::kRemoteId));
  if (found == connections_.end() || found->second.peer.ip != from.ip) return nullptr;
  if (match_remote_id && found->second.remote_id != mad.Get(field::kLocalId)) return nullptr;
  return &found->second;
}

Connection* Manager::FindByRemoteId(const RemoteKey& key, const MadAddress& from) {
  const auto found = by_remote_id_.find(key);
  if (found == by_remote_id_.end()) return nullptr;
  Connection& connection = connections_.at(found->second);
  return connection.peer.ip == from.ip ? &connection : nullptr;
}

// A peer that offers a QP again has lost its old connection, so that one is ended.
bool Manager::ClaimRemoteQp(const Connection& connection) {
  const auto [holder, claimed] =
      by_remote_qp_.try_emplace({connection.remote_guid, connection.remote.qpn}, connection.id);
  if (claimed) return true;
  Connection& stale = connections_.at(holder->second);
  if (stale.state == State::kEstablished) SendDreq(stale);
  return false;
}

void Manager::SendRej(const Mad& mad, const MadAddress& from, Subject subject, Reason reason) {
  agent_.Send(ReplyTo(mad, Message::kRej)
                  .Set(field::kLocalId, subject == Subject::kRep ? mad.Get(field::kRemoteId) : 0)
                  .Set(field::kRemoteId, mad.Get(field::kLocalId))
                  .Set(field::rej::kSubject, subject)
                  .Set(field::rej::kReason, reason),
              from);
}

void Manager::SendMra(Connection& connection, Subject subject) {
  connection.mra_sent = true;
  agent_.Send(NewMessage(connection, Message::kMra)
                  .Set(field::mra::kSubject, subject)
                  .Set(field::mra::kServiceTimeout, kServiceTimeout),
              connection.peer);
}

void Manager::OnNewRequest(Connection& connection, const Mad& request) {
  connection.remote_id = request.Get<uint32_t>(field::kLocalId);
  connection.transaction = request.Get(field::kTransaction);
  by_remote_id_.try_emplace({connection.remote_guid, connection.remote_id}, connection.id);
  connection.timer = port_.StartTimer(
      kListenerGrace, [this, &connection, request] { DeliverRequest(connection, request, false); });
  DeliverRequest(connection, request, held_requests_.size() < kMaxHeldRequests);
}

void Manager::DeliverHeldRequests() {
  for (const auto& [id, request] : std::exchange(held_requests_, {})) {
    DeliverRequest(connections_.at(id), request, true);
  }
}

// A listener whose backlog is full says nothing, so that the peer tries again.
void Manager::DeliverRequest(Connection& connection, const Mad& request, bool may_hold) {
  const ListenResult result = on_request_(connection, request);
  if (result == ListenResult::kQueued) {
    held_requests_.erase(connection.id);
    connection.timer.reset();
    return;
  }
  if (result == ListenResult::kNoListener && may_hold) {
    held_requests_[connection.id] = request;
    return;
  }
  if (result == ListenResult::kNoListener && connection.state == State::kReqReceived) {
    SendRej(request, connection.peer, Subject::kReq, Reason::kInvalidServiceId);
  } else if (result == ListenResult::kNoListener) {
    agent_.Send(NewMessage(connection, Message::kSidrRep)
                    .Set(field::sidr_rep::kStatus, SidrStatus::kUnsupported)
                    .Set(field::sidr_rep::kService, connection.path.service),
                connection.peer);
  }
  EnterIdle(connection);
}

void Manager::OnReq(const Mad& mad, const MadAddress& from) {
  namespace req = field::req;
  const uint64_t guid = mad.Get(req::kGuid);
  if (Connection* const known = FindByRemoteId({guid, mad.Get<uint32_t>(field::kLocalId)}, from)) {
    if (held_requests_.contains(known->id)) return;
    if (known->state == State::kReqReceived) SendMra(*known, Subject::kReq);
    if (known->state == State::kFinalReplySent) agent_.Send(known->last_sent, from);
    if (known->state == State::kTimewait) SendRej(mad, from, Subject::kReq, Reason::kStale);
    return;
  }
  if (const auto reason = ReasonToReject(mad, from.ip, port_.info())) {
    return SendRej(mad, from, Subject::kReq, *reason);
  }
  Connection& connection = Create(from);
  connection.state = State::kReqReceived;
  connection.remote_guid = guid;
  connection.remote = ParametersOfReq(mad);
  connection.path = PathOfReq(mad);
  connection.xrc_target = connection.path.xrc;
  connection.ack_timeout = mad.Get<uint8_t>(req::kAckTimeout);
  connection.timeout = DurationOf(mad.Get<unsigned>(req::kLocalTimeout));
  connection.max_retries = mad.Get<unsigned>(req::kMaxRetries);
  if (ClaimRemoteQp(connection)) return OnNewRequest(connection, mad);
  SendRej(mad, from, Subject::kReq, Reason::kStale);
  EnterIdle(connection);
}

void Manager::OnRep(const Mad& mad, const MadAddress& from) {
  Connection* const connection = FindByLocalId(mad, from, false);
  if (connection == nullptr) return SendRej(mad, from, Subject::kRep, Reason::kInvalidCommId);
  if (connection->state == State::kFinalReplySent) return agent_.Send(connection->last_sent, from);
  if (connection->state != State::kReqSent) {
    if (connection->remote_id != mad.Get(field::kLocalId)) return;
    if (connection->state == State::kRepReceived) SendMra(*connection, Subject::kRep);
    if (connection->state == State::kEstablished) {
      agent_.Send(NewMessage(*connection, Message::kRtu), from);
    }
    return;
  }
  connection->remote_guid = mad.Get(field::rep::kGuid);
  connection->remote = ParametersOfRep(mad, connection->path);
  if (!ClaimRemoteQp(*connection)) return SendRej(mad, from, Subject::kRep, Reason::kStale);
  connection->remote_id = mad.Get<uint32_t>(field::kLocalId);
  connection->ack_timeout =
      AckTimeoutOf(connection->path.lifetime, mad.Get<uint8_t>(field::rep::kAckDelay));
  connection->timer.reset();
  connection->state = State::kRepReceived;
  Report(*connection, ConnectionEvent::kReply, &mad);
}

void Manager::OnRtu(const Mad& mad, const MadAddress& from) {
  Connection* const connection = FindByLocalId(mad, from, true);
  if (connection != nullptr && connection->state == State::kRepSent) Establish(*connection);
}

void Manager::OnMra(const Mad& mad, const MadAddress& from) {
  const auto subject = mad.Get<Subject>(field::mra::kSubject);
  Connection* const connection = FindByLocalId(mad, from, subject != Subject::kReq);
  if (connection == nullptr || connection->wait != connection->timeout) return;
  if ((subject == Subject::kReq && connection->state == State::kReqSent) ||
      (subject == Subject::kRep && connection->state == State::kRepSent)) {
    connection->wait = DurationOf(mad.Get<unsigned>(field::mra::kServiceTimeout)) +
                       DurationOf(connection->ack_timeout);
    StartResponseTimer(*connection);
  }
}

void Manager::OnRej(const Mad& mad, const MadAddress& from) {
  const auto reason = mad.Get<Reason>(field::rej::kReason);
  // A peer that gives up on its REQ has not learnt our id.
  Connection* connection =
      reason == Reason::kTimeout
          ? FindByRemoteId({mad.Get(field::rej::kInfoGuid), mad.Get<uint32_t>(field::kLocalId)},
                           from)
          : nullptr;
  if (connection == nullptr) connection = FindByLocalId(mad, from, true);
  if (connection == nullptr) {
    connection = FindByLocalId(mad, from, false);
    if (connection == nullptr || connection->state != State::kReqSent) return;
  }
  switch (connection->state) {
    case State::kReqSent:
    case State::kReqReceived:
    case State::kRepSent:
      Report(*connection, ConnectionEvent::kRejected, &mad);
      return reason == Reason::kStale ? EnterTimewait(*connection) : EnterIdle(*connection);
    case State::kRepReceived:
    case State::kEstablished:
    case State::kDreqSent:
      Report(*connection, ConnectionEvent::kRejected, &mad);
      return EnterTimewait(*connection);
    default:
      return;
  }
}

void Manager::OnDreq(const Mad& mad, const MadAddress& from) {
  Connection* const connection = FindByLocalId(mad, from, true);
  const State state = connection != nullptr ? connection->state : State::kIdle;
  if (state == State::kIdle || state == State::kTimewait || state == State::kFinalReplySent) {
    return agent_.Send(ReplyTo(mad, Message::kDrep)
                           .Set(field::kLocalId, mad.Get(field::kRemoteId))
                           .Set(field::kRemoteId, mad.Get(field::kLocalId)),
                       from);
  }
  if (state != State::kEstablished && state != State::kRepSent && state != State::kDreqSent) return;
  if (mad.Get(field::dreq::kRemoteQpn) != connection->local.qpn) return;
  connection->timer.reset();
  connection->transaction = mad.Get(field::kTransaction);
  connection->state = State::kDreqReceived;
  Report(*connection, ConnectionEvent::kDisconnected, &mad);
  // The DREQs have crossed: our owner has disconnected already, and need not do so again.
  if (state == State::kDreqSent || connection->disconnect_pending) Disconnect(*connection);
}

void Manager::OnDrep(const Mad& mad, const MadAddress& from) {
  Connection* const connection = FindByLocalId(mad, from, true);
  if (connection == nullptr || connection->state != State::kDreqSent) return;
  Report(*connection, ConnectionEvent::kDisconnected, &mad);
  EnterTimewait(*connection);
}

void Manager::OnSidrReq(const Mad& mad, const MadAddress& from) {
  const uint64_t guid = from.ip.upper_half() ^ from.ip.lower_half();
  if (const Connection* known = FindByRemoteId({guid, mad.Get<uint32_t>(field::kLocalId)}, from)) {
    if (known->state == State::kFinalReplySent) agent_.Send(known->last_sent, from);
    return;
  }
  Connection& connection = Create(from);
  connection.state = State::kSidrReceived;
  connection.remote_guid = guid;
  connection.path = {.service = mad.Get(field::sidr_req::kService),
                     .mtu = port_.info().mtu,
                     .traffic_class = from.traffic_class};
  OnNewRequest(connection, mad);
}

void Manager::OnSidrRep(const Mad& mad, const MadAddress& from) {
  const auto found = connections_.find(mad.Get<uint32_t>(field::kLocalId));
  if (found == connections_.end()) return;
  Connection& connection = found->second;
  if (connection.state != State::kSidrSent || connection.peer.ip != from.ip) return;
  connection.remote = {.qpn = mad.Get<uint32_t>(field::sidr_rep::kQpn),
                       .qkey = mad.Get<uint32_t>(field::sidr_rep::kQkey)};
  Report(connection, ConnectionEvent::kSidrReply, &mad);
  EnterIdle(connection);
}

}  // namespace belfry::cm
