// The MAD layer and the connection manager on a fake port. The peer is Linux, as captured; the
// expected values are those that tshark shows.
#include <fstream>
#include <iterator>
#include <vector>

#include "sw/driver/refusal.h"
#include "tests/support/catch.h"
#include "tests/unit/cm/fake_port.h"

namespace belfry::cm {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t kClientIp = 0xc0000201;
constexpr uint32_t kServerIp = 0xc0000202;
constexpr uint32_t kRpingPort = 0x1c06;
constexpr uint32_t kClientId = 0xe7213670;
constexpr uint32_t kQpn = 0x1d;

std::vector<Mad> Captured(const std::string& name) {
  constexpr size_t kMadFrame = 322;
  constexpr size_t kMadAt = 62;
  std::ifstream file("tests/data/rxe/" + name, std::ios::binary);
  const std::vector<uint8_t> bytes{std::istreambuf_iterator<char>(file), {}};
  std::vector<Mad> mads;
  for (size_t at = 24; at + 16 <= bytes.size();) {
    const size_t length = bytes[at + 8] | bytes[at + 9] << 8;
    if (length == kMadFrame)
      std::copy_n(&bytes[at + 16 + kMadAt], Mad::kBytes, mads.emplace_back().bytes.begin());
    at += 16 + length;
  }
  return mads;
}

struct Host : FakeHost {
  Host(uint32_t ip, uint32_t peer_ip) : FakeHost(ip), peer{peer_ip} {}

  void Receive(const Mad& mad) { port.receive(mad, peer); }
  Mad Sent() {
    REQUIRE(port.sent.size() == 1);
    return std::exchange(port.sent, {}).front();
  }
  Mad Sent(Message message) {
    const Mad mad = Sent();
    REQUIRE(mad.Get<Message>(field::kAttribute) == message);
    return mad;
  }
  request::Event Expect(rdma_cm_event_type type, int status = 0) {
    const request::Event event = Poll().value();
    REQUIRE(event.type == type);
    REQUIRE(event.status == status);
    return event;
  }
  ibv_qp_attr Attributes(uint32_t id, ibv_qp_state state) {
    return Call(request::QpAttributes{.id = id, .state = state}).attributes;
  }

  MadAddress peer;
  const std::vector<Mad> rping = Captured("cm-rping.pcap");  // REQ, REP, RTU, DREQ, DREP
};

struct Server : Host {
  Server() : Host(kServerIp, kClientIp) {}

  uint32_t TakeRequest() {
    Receive(rping.at(0));
    return Expect(RDMA_CM_EVENT_CONNECT_REQUEST).id;
  }
  uint32_t Accept() {
    const uint32_t id = TakeRequest();
    Call(request::Accept{
        .cookie = kCookie,
        .id = id,
        .parameters = {.qpn = kQpn, .responder_resources = 1, .initiator_depth = 1}});
    reply = Sent(Message::kRep);
    return id;
  }
  // A captured message, as it would be for our id.
  Mad Later(size_t index) {
    return Mad(rping.at(index)).Set(field::kRemoteId, reply.Get(field::kLocalId));
  }

  uint32_t listener = Listen(kRpingPort);
  Mad reply;
};

struct ActiveSide : Host {
  ActiveSide()
      : Host(kClientIp, kServerIp),
        id(Connect({kServerIp, kRpingPort}, kQpn)),
        request(Sent(Message::kReq)) {}

  [[nodiscard]] Mad ForUs(Mad mad) const {
    return mad.Set(field::kRemoteId, request.Get(field::kLocalId));
  }

  uint32_t id;
  Mad request;
};

TEST_CASE_METHOD(Server, "the server's side of Linux's rping") {
  REQUIRE(rping.size() == 5);
  Receive(rping[0]);
  const request::Event event = Expect(RDMA_CM_EVENT_CONNECT_REQUEST);
  CHECK(event.route.destination.ip == kClientIp);
  CHECK(event.route.destination.port == 0x9848);
  CHECK(event.peer.qpn == kQpn);
  CHECK(event.peer.responder_resources == 1);
  CHECK(event.peer.initiator_depth == 1);
  CHECK(event.peer.data.size == 56);
  const ibv_qp_attr rtr = Attributes(event.id, IBV_QPS_RTR);
  CHECK(rtr.path_mtu == IBV_MTU_1024);
  CHECK(rtr.dest_qp_num == kQpn);
  // tshark 4.0 shows only 0x28c. The whole label gives the UDP source port that Linux then uses.
  CHECK(rtr.ah_attr.grh.flow_label == 0x28cbe);
  CHECK(rtr.ah_attr.grh.hop_limit == 0x40);
  const ibv_qp_attr rts = Attributes(event.id, IBV_QPS_RTS);
  CHECK(rts.sq_psn == 0x62e7a6);
  CHECK(rts.timeout == 0x13);
  CHECK(rts.retry_cnt == 7);
  CHECK(rts.rnr_retry == 7);

  Call(request::Accept{.cookie = kCookie, .id = event.id, .parameters = {.qpn = kQpn}});
  reply = Sent(Message::kRep);
  CHECK(reply.Get(field::kTransaction) == 0x2703621e7);
  CHECK(reply.Get(field::kRemoteId) == kClientId);
  CHECK(reply.Get(field::rep::kPsn) == rtr.rq_psn);
  Receive(Later(2));
  Expect(RDMA_CM_EVENT_ESTABLISHED);
  Receive(Later(3));
  Expect(RDMA_CM_EVENT_DISCONNECTED);
  Call(request::Disconnect{.id = event.id});
  CHECK(Sent(Message::kDrep).bytes ==
        Mad(rping[4]).Set(field::kLocalId, reply.Get(field::kLocalId)).bytes);
  port.Advance(3s);
  Expect(RDMA_CM_EVENT_TIMEWAIT_EXIT);
  Call(request::DestroyId{.id = event.id});
  CHECK(ids.connections() == 0);
}

TEST_CASE_METHOD(ActiveSide, "the client's side of Linux's rping") {
  Receive(ForUs(rping.at(1)));
  CHECK(Expect(RDMA_CM_EVENT_CONNECT_RESPONSE).peer.qpn == kQpn);
  const ibv_qp_attr rts = Attributes(id, IBV_QPS_RTS);
  CHECK(rts.sq_psn == 0xfefc03);
  CHECK(rts.max_rd_atomic == 1);
  CHECK(rts.timeout == 17);  // lifetime 16 and ACK delay 15
  Call(request::Establish{.id = id});
  CHECK(Sent(Message::kRtu).Get(field::kRemoteId) == 0xe4213670);
  Call(request::Disconnect{.id = id});
  Call(request::Disconnect{.id = id});
  CHECK(Sent(Message::kDreq).Get(field::dreq::kRemoteQpn) == kQpn);
  Receive(ForUs(rping.at(4)));
  Expect(RDMA_CM_EVENT_DISCONNECTED);
}

TEST_CASE_METHOD(ActiveSide, "Linux's rejection is understood, and ours is the same") {
  const std::vector<Mad> captured = Captured("cm-reject.pcap");
  Receive(ForUs(captured.at(1)));
  CHECK(Expect(RDMA_CM_EVENT_REJECTED, 8).peer.data.size == 148);
  Host no_listener(kServerIp, kClientIp);
  no_listener.Receive(captured.at(0));
  no_listener.port.Advance(1s);
  CHECK(no_listener.Sent().bytes == captured.at(1).bytes);
  CHECK(no_listener.ids.connections() == 0);
}

TEST_CASE_METHOD(ActiveSide, "a REQ is sent 16 times, and then the peer is unreachable") {
  constexpr auto kTimeout = 4096ns * ((1 << 20) + 2 * (1 << 16));
  port.Advance(16 * kTimeout - 1ns);
  CHECK(port.sent.size() == 15);
  CHECK(port.sent.back().bytes == request.bytes);
  CHECK(!Poll());
  port.Advance(1ns);
  Expect(RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
}

TEST_CASE("a slow server answers a repeated REQ with an MRA, which makes the client wait") {
  Server server;
  ActiveSide client;
  server.Receive(client.request);
  server.Expect(RDMA_CM_EVENT_CONNECT_REQUEST);
  CHECK(server.port.sent.empty());
  client.port.Advance(5s);
  server.Receive(client.Sent(Message::kReq));
  CHECK(!server.Poll());
  client.Receive(server.Sent(Message::kMra));
  client.port.Advance(68s);
  CHECK(client.port.sent.empty());
  client.port.Advance(2s);
  client.Sent(Message::kReq);
}

TEST_CASE("a client that gives up is heard, although it never learnt the server's id") {
  Server server;
  ActiveSide client;
  server.Receive(client.request);
  const request::Accept accept{.cookie = 1, .id = server.Expect(RDMA_CM_EVENT_CONNECT_REQUEST).id};
  const bool accepted = GENERATE(true, false);
  if (accepted) server.Call(accept);
  client.Call(request::DestroyId{.id = client.id});
  server.Receive(client.Sent(Message::kRej));
  if (accepted) server.Expect(RDMA_CM_EVENT_REJECTED, 4);
  CHECK(!server.Poll());
  CHECK_THROWS_AS(server.Call(accept), driver::Refusal);
}

TEST_CASE("a request that comes just before its listener waits for it") {
  const rdma_port_space space = GENERATE(RDMA_PS_TCP, RDMA_PS_UDP);
  Host server(kServerIp, kClientIp);
  Host client(kClientIp, kServerIp);
  client.Connect({kServerIp, kRpingPort}, kQpn, space);
  const Mad request = client.Sent();
  server.Receive(request);
  server.Receive(request);
  server.Listen(kRpingPort + 1, space);
  server.port.Advance(999ms);
  CHECK(!server.Poll());
  server.Listen(kRpingPort, space);
  server.Expect(RDMA_CM_EVENT_CONNECT_REQUEST);
  server.port.Advance(100s);
  CHECK(!server.Poll());
  CHECK(server.port.sent.empty());
}

TEST_CASE("a held request whose client gives up is never reported") {
  Host server(kServerIp, kClientIp);
  ActiveSide client;
  server.Receive(client.request);
  client.Call(request::DestroyId{.id = client.id});
  server.Receive(client.Sent(Message::kRej));
  server.Listen(kRpingPort);
  CHECK(!server.Poll());
  CHECK(server.ids.connections() + server.port.timers() == 0);
}

TEST_CASE("past 1,024 held requests, one is rejected at once") {
  Host server(kServerIp, kClientIp);
  for (uint32_t id = 1; id <= 1025; ++id) {
    server.Receive(Mad(server.rping.at(0)).Set(field::kLocalId, id).Set(field::req::kQpn, id));
  }
  CHECK(server.Sent(Message::kRej).Get(field::kRemoteId) == 1025);
}

TEST_CASE_METHOD(Server, "a connect request counts as an event of its listener") {
  const uint32_t id = Accept();
  Receive(Later(2));
  Expect(RDMA_CM_EVENT_ESTABLISHED);
  Receive(Later(3));  // its event is never taken
  CHECK(Call(request::DestroyId{.id = id}).reported == 1);
  CHECK(Call(request::DestroyId{.id = listener}).reported == 1);
}

TEST_CASE_METHOD(Server, "data may stand in for the RTU") {
  const uint32_t id = Accept();
  Call(request::Notify{.id = id});
  Expect(RDMA_CM_EVENT_ESTABLISHED);
  Receive(Later(2));
  port.Advance(100s);
  CHECK(!Poll());
  CHECK(port.sent.empty());
}

TEST_CASE_METHOD(Server, "a disconnect that comes before the RTU is not forgotten") {
  Call(request::Disconnect{.id = Accept()});
  CHECK(port.sent.empty());
  Receive(Later(2));
  Expect(RDMA_CM_EVENT_ESTABLISHED);
  Sent(Message::kDreq);
  Receive(Later(4).Set(field::kLocalId, kClientId));
  Expect(RDMA_CM_EVENT_DISCONNECTED);
}

TEST_CASE_METHOD(Server, "a QP that is offered again ends its old connection") {
  Accept();
  Receive(Later(2));
  Expect(RDMA_CM_EVENT_ESTABLISHED);
  Receive(Mad(rping[0]).Set(field::kLocalId, 5));
  REQUIRE(port.sent.size() == 2);
  CHECK(port.sent[0].Get<Message>(field::kAttribute) == Message::kDreq);
  CHECK(port.sent[1].Get(field::rej::kReason) == 10);
  CHECK(!Poll());
}

TEST_CASE_METHOD(Server, "a DREQ counts only from the peer, and for our QP") {
  Accept();
  Receive(Later(3).Set(field::dreq::kRemoteQpn, kQpn + 1));
  port.receive(Later(3), {kClientIp + 7});
  CHECK(!Poll());
  Receive(Later(3));
  Receive(Later(3));
  Expect(RDMA_CM_EVENT_DISCONNECTED);
  CHECK(!Poll());
}

TEST_CASE_METHOD(Server, "a REQ that cannot be served is rejected with its reason") {
  const auto [part, value, reason] =
      GENERATE(table<Field, uint64_t, uint64_t>({{field::req::kTransport, 3, 9},
                                                 {field::req::kRemoteGidRest, 0xffffc0000209, 12},
                                                 {field::req::kMtu, 6, 26},
                                                 {field::req::kService, 0x01111c06, 8}}));
  Receive(Mad(rping.at(0)).Set(part, value));
  port.Advance(1s);
  CHECK(Sent(Message::kRej).Get(field::rej::kReason) == reason);
  CHECK(!Poll());
}

TEST_CASE("XRC is an extended transport, whose target gives its QP in another field") {
  Host client(kClientIp, kServerIp);
  Host server(kServerIp, kClientIp);
  client.connected_type = IBV_QPT_XRC_SEND;
  const uint32_t initiator = client.Connect({kServerIp, kRpingPort}, kQpn);
  const Mad request = client.Sent(Message::kReq);
  CHECK(request.Get(field::req::kTransport) == 3);
  CHECK(request.Get(field::req::kExtendedTransport) == 1);
  SECTION("a listener for RC does not take it") {
    server.Listen(kRpingPort);
    server.Receive(request);
    server.port.Advance(1s);
    CHECK(server.Sent(Message::kRej).Get<Reason>(field::rej::kReason) == Reason::kInvalidServiceId);
  }
  SECTION("a listener for XRC does") {
    server.connected_type = IBV_QPT_XRC_RECV;
    server.Listen(kRpingPort);
    server.Receive(request);
    const request::Event event = server.Expect(RDMA_CM_EVENT_CONNECT_REQUEST);
    CHECK(event.qp_type == IBV_QPT_XRC_RECV);
    server.Call(
        request::Accept{.cookie = Host::kCookie, .id = event.id, .parameters = {.qpn = 0x44}});
    const Mad reply = server.Sent(Message::kRep);
    CHECK(reply.Get(field::rep::kQpn) == 0);
    client.Receive(reply);
    CHECK(client.Expect(RDMA_CM_EVENT_CONNECT_RESPONSE).peer.srq == 1);
    CHECK(client.Attributes(initiator, IBV_QPS_RTR).dest_qp_num == 0x44);
    CHECK(client.Attributes(initiator, IBV_QPS_RTS).retry_cnt == 7);
    client.Call(request::Establish{.id = initiator});
    server.Receive(client.Sent(Message::kRtu));
    server.Expect(RDMA_CM_EVENT_ESTABLISHED);
    server.Call(request::DestroyId{.id = event.id});
    CHECK(server.port.sent.empty());
  }
}

TEST_CASE_METHOD(Server, "destroying a listener rejects its requests, and reports none") {
  Receive(rping.at(0));
  Call(request::DestroyId{.id = listener});
  CHECK(Sent(Message::kRej).Get(field::rej::kReason) == 28);
  CHECK(!Poll());
  CHECK(ids.ids() == 0);
  port.Advance(20s);
  CHECK(ids.connections() == 0);
}

TEST_CASE_METHOD(Server, "a full backlog stays silent, and takes the REQ when it comes again") {
  Call(request::Listen{.id = listener, .backlog = 1});
  const Mad second = Mad(rping.at(0)).Set(field::kLocalId, 5).Set(field::req::kQpn, 6);
  Receive(rping.at(0));
  Receive(second);
  CHECK(Expect(RDMA_CM_EVENT_CONNECT_REQUEST).peer.qpn == kQpn);
  CHECK(!Poll());
  CHECK(port.sent.empty());
  Receive(second);
  CHECK(Expect(RDMA_CM_EVENT_CONNECT_REQUEST).peer.qpn == 6);
}

TEST_CASE_METHOD(Server, "an id may be destroyed while its address is being resolved") {
  port.neighbour_error = EINPROGRESS;
  for (const uint32_t ip : {kClientIp, kServerIp, uint32_t{INADDR_LOOPBACK}}) {
    const uint32_t id = NewId();
    Call(request::ResolveAddress{.id = id, .destination = {ip, 1}});
    port.Advance(1s);
    Call(request::DestroyId{.id = id});
  }
  CHECK(!Poll());
  CHECK(port.timers() == 0);
  CHECK(ids.ids() == 1);
}

// ---- The MAD layer ------------------------------------------------------------------------------

TEST_CASE_METHOD(Server, "a vendor MAD goes to the agent of its class and OUI") {
  constexpr MadClass kOurs{kStatisticsClass.number, 1, 0x123456};
  const Mad get = MakeMad(kOurs, Method::kGet, 1).Set(field::kTransaction, 77);
  int heard = 0;
  std::optional<MadAgent> agent;
  agent.emplace(mads, kOurs, [&](const Mad& /*mad*/, const MadAddress& /*from*/) {
    agent.reset();
    ++heard;
  });
  CHECK_THROWS_AS(MadAgent(mads, kOurs, nullptr), driver::Refusal);
  CHECK_THROWS_AS(MadAgent(mads, kStatisticsClass, nullptr), driver::Refusal);
  Receive(MakeMad(kStatisticsClass, Method::kGet, 1));
  CHECK(TextIn(Sent(), field::statistics::Name(0)) == "rx_bad_icrc");
  Receive(get);
  CHECK(port.sent.empty());
  Receive(get);
  CHECK(heard == 1);
  const Mad refusal = Sent();
  CHECK(refusal.Get(field::kMethod) == 0x81);
  CHECK(refusal.Get(field::kStatus) == 0x0c);
  CHECK(refusal.Get(field::kTransaction) == 77);
}

TEST_CASE_METHOD(Server, "a request gets its response once, or times out, or ends with its agent") {
  std::vector<bool> outcomes;
  std::optional<MadAgent> agent(mads);
  const auto ask = [&] {
    agent->SendRequest(MakeMad(kPingClass, Method::kGet, 0), peer, 1s,
                       [&](const Mad* response) { outcomes.push_back(response != nullptr); });
    return ResponseTo(Sent());
  };
  const Mad first = ask();
  const Mad second = ask();
  Receive(second);
  Receive(second);
  port.Advance(1s);
  Receive(first);
  const Mad third = ask();
  agent.reset();
  Receive(third);
  CHECK(outcomes == std::vector{true, false});
  CHECK(mads.unclaimed() == 3);
  CHECK(port.timers() == 0);
}

TEST_CASE_METHOD(Server,
                 "port counters count words, stop at their maximum, and clear by selection") {
  port.counters["tx_bytes"] = uint64_t{1} << 40;
  port.counters["rx_frames"] = 9;
  port.counters["rx_multicast"] = 2;
  port.counters["rx_bad_icrc"] = 3;
  const auto ask = [&](Method method, uint16_t attribute, uint16_t select = 0, uint8_t number = 1) {
    Receive(MakeMad(kPerformanceClass, method, attribute)
                .Set(field::kPortSelect, number)
                .Set(field::kCounterSelect, select));
    return Sent();
  };
  CHECK(ask(Method::kGet, 0x12).Get(field::counters::kXmitData) == UINT32_MAX);
  CHECK(ask(Method::kGet, 0x1d).Get(field::extended::kXmitData) == uint64_t{1} << 38);
  CHECK(ask(Method::kGet, 0x1d).Get(field::extended::kUnicastRcv) == 7);
  ask(Method::kSet, 0x12, 1 << 15);
  ++port.counters["rx_frames"];
  CHECK(ask(Method::kGet, 0x12).Get(field::counters::kRcvPackets) == 1);
  CHECK(ask(Method::kGet, 0x12).Get(field::counters::kRcvErrors) == 3);
  CHECK(ask(Method::kGet, 0x12, 0, 2).Get(field::kStatus) == 0x1c);
  CHECK(ask(Method::kGet, 0x55).Get(field::kStatus) == 0x0c);
  CHECK(ask(Method::kGet, 0x01).Get(field::class_info::kCapabilities) == 0x0300);
}

}  // namespace
}  // namespace belfry::cm
