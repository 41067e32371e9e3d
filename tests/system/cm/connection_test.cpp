// Ids and their connections, with every message crossing the RTL.
#include <array>
#include <deque>
#include <optional>

#include "tests/system/cm/bench.h"

namespace belfry::cm {
namespace {

using namespace std::chrono_literals;
using driver::HostIp;
using workloads::CmChannel;
using workloads::CmEvent;
using workloads::CmId;

constexpr uint16_t kPort = 7471;
constexpr request::Parameters kDefaults{
    .responder_resources = 1, .initiator_depth = 1, .retry_count = 7, .rnr_retry_count = 7};

ibv_qp_attr Query(const std::optional<CmId>& id) {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr init{};
  REQUIRE(ibv_query_qp(id->qp(), &attributes, IBV_QP_STATE, &init) == 0);
  return attributes;
}

// The server is on host 0, and the client on host 1.
struct Ends : Booted {
  explicit Ends(rdma_port_space space = RDMA_PS_TCP)
      : qp_type(space == RDMA_PS_UDP ? IBV_QPT_UD : IBV_QPT_RC),
        listener(at_server, space),
        client(std::in_place, at_client, space) {
    listener.Listen({0, kPort});
  }

  template <typename Request>
  int ErrorOf(const Request& request) {
    return program.driver().Call(request);
  }
  void Drop(Message message, int times = 1) {
    to_drop = times;
    simulation.system().hooks().filter_frame = [this, message](unsigned /*host*/,
                                                               tb::Frame& frame) {
      if (to_drop == 0 || Message{AttributeIn(frame)} != message) return true;
      --to_drop;
      return false;
    };
  }
  void CreateQp(CmId& id) {
    ibv_cq* const cq = cqs.emplace_back(id.node()).get();
    id.CreateQp(id.node().pd(),
                {.send_cq = cq, .recv_cq = cq, .cap = {4, 4, 1, 1, 0}, .qp_type = qp_type});
  }
  void Resolve(uint16_t port = kPort, uint32_t source = HostIp(1)) {
    client->ResolveAddress({source, 0}, {HostIp(0), port});
    at_client.Await(RDMA_CM_EVENT_ADDR_RESOLVED);
    client->ResolveRoute();
    at_client.Await(RDMA_CM_EVENT_ROUTE_RESOLVED);
    CreateQp(*client);
  }
  CmEvent Request(const request::Parameters& parameters = kDefaults) {
    Resolve();
    client->Connect(parameters);
    const CmEvent event = at_server.Await(RDMA_CM_EVENT_CONNECT_REQUEST);
    CreateQp(server.emplace(program, event));
    return event;
  }
  void Accept(const request::Parameters& parameters = kDefaults) {
    server->Accept(parameters);
    at_client.Await(RDMA_CM_EVENT_CONNECT_RESPONSE);
    client->Establish();
    at_server.Await(RDMA_CM_EVENT_ESTABLISHED);
  }
  void ExpectNothingLeft() {
    CHECK(to_drop == 0);
    CHECK(!at_server.Poll());
    CHECK(!at_client.Poll());
    server.reset();
    client.reset();
    simulation.RunUntil([&] { return simulation.management().connections() == 0; });
    CHECK(simulation.management().ids() == 1);
  }

  ibv_qp_type qp_type;
  workloads::CmClient program{simulation};
  CmChannel at_server{program};
  CmChannel at_client{program};
  std::deque<workloads::Cq> cqs;
  CmId listener;
  std::optional<CmId> client;
  std::optional<CmId> server;
  int to_drop = 0;
};

TEST_CASE_METHOD(Ends, "any one message of a connect or a disconnect may be lost") {
  const Message lost =
      GENERATE(Message::kReq, Message::kRep, Message::kRtu, Message::kDreq, Message::kDrep);
  const bool client_leaves = GENERATE(true, false);
  CAPTURE(lost, client_leaves);
  Drop(lost);
  Request();
  Accept();
  CHECK(Query(client).dest_qp_num == server->qp()->qp_num);
  CHECK(Query(server).qp_state == IBV_QPS_RTS);

  (client_leaves ? client : server)->Disconnect();
  (client_leaves ? at_server : at_client).Await(RDMA_CM_EVENT_DISCONNECTED);
  CHECK(Query(client_leaves ? server : client).qp_state == IBV_QPS_RTS);
  (client_leaves ? server : client)->Disconnect();
  (client_leaves ? at_client : at_server).Await(RDMA_CM_EVENT_DISCONNECTED);
  at_client.Await(RDMA_CM_EVENT_TIMEWAIT_EXIT);
  at_server.Await(RDMA_CM_EVENT_TIMEWAIT_EXIT);
  ExpectNothingLeft();
}

TEST_CASE_METHOD(Ends,
                 "a peer that lacks an ACK hears of a disconnect before its retries run out") {
  Request();
  Accept();
  Drop(Message::kDreq, 3);
  client->Disconnect();
  ibv_send_wr unacknowledged{.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED};
  ibv_send_wr* bad = nullptr;
  REQUIRE(ibv_post_send(server->qp(), &unacknowledged, &bad) == 0);
  at_server.Await(RDMA_CM_EVENT_DISCONNECTED);
  CHECK(Query(server).qp_state == IBV_QPS_RTS);
  CHECK(to_drop == 0);
}

TEST_CASE_METHOD(Ends, "a lost MRA or REJ is sent again, and the request is reported once") {
  Drop(GENERATE(Message::kMra, Message::kRej));
  Request();
  Wait(10s);
  REQUIRE(ErrorOf(request::Reject{.id = server->handle(), .reason = 28, .data = {2, {'n', 'o'}}}) ==
          0);
  simulation.system().EnableWatchdog(false);  // after an MRA the client waits for over a minute
  CHECK(at_client.Await(RDMA_CM_EVENT_REJECTED, 28).peer.data.bytes.at(1) == 'o');
  ExpectNothingLeft();
}

TEST_CASE_METHOD(Ends, "a listener may come a little late, but a port that has none rejects") {
  Resolve(kPort + 1);
  client->Connect(kDefaults);
  Wait(900ms);
  CHECK(!at_client.Poll());
  SECTION("late") {
    CmId late(at_server);
    late.Listen({0, kPort + 1});
    CreateQp(server.emplace(program, at_server.Await(RDMA_CM_EVENT_CONNECT_REQUEST)));
    Accept();
  }
  SECTION("none") {
    Wait(101ms);
    const std::optional<CmEvent> event = at_client.Poll();
    CHECK((event && event->type == RDMA_CM_EVENT_REJECTED && event->status == 8));
  }
}

struct DatagramEnds : Ends {
  DatagramEnds() : Ends(RDMA_PS_UDP) {}
};

TEST_CASE_METHOD(DatagramEnds, "a datagram service is found although a message is lost") {
  Drop(GENERATE(Message::kSidrReq, Message::kSidrRep));
  CHECK(Request().peer.data.size == 180);
  server->Accept({});
  const CmEvent found = at_client.Await(RDMA_CM_EVENT_ESTABLISHED);
  CHECK(found.peer.qpn == server->qp()->qp_num);
  CHECK(found.peer.qkey == 0x01234567);
  CHECK(found.datagram_ip == HostIp(0));
  ExpectNothingLeft();
}

TEST_CASE_METHOD(DatagramEnds, "a datagram service that is absent is unreachable") {
  Resolve(kPort + 1);
  client->Connect({});
  at_client.Await(RDMA_CM_EVENT_UNREACHABLE, 1);
}

TEST_CASE_METHOD(Ends, "a disconnect that is never answered ends with a time-out") {
  Request();
  Accept();
  Drop(Message::kDreq, 16);
  client->Disconnect();
  simulation.system().EnableWatchdog(false);
  at_client.Await(RDMA_CM_EVENT_DISCONNECTED, -ETIMEDOUT);
  CHECK(to_drop == 0);
}

TEST_CASE_METHOD(Ends, "crossing disconnects give each side one event") {
  Request();
  Accept();
  Drop(Message::kDreq);
  client->Disconnect();
  server->Disconnect();
  for (CmChannel* channel : {&at_client, &at_server}) {
    channel->Await(RDMA_CM_EVENT_DISCONNECTED);
    channel->Await(RDMA_CM_EVENT_TIMEWAIT_EXIT);
  }
  ExpectNothingLeft();
}

TEST_CASE_METHOD(Ends, "a peer hears of an id that is destroyed, even if the first DREQ is lost") {
  Request();
  Accept();
  Drop(Message::kDreq);
  client.reset();
  at_server.Await(RDMA_CM_EVENT_DISCONNECTED);
  ExpectNothingLeft();
}

TEST_CASE_METHOD(Ends, "both QPs take the parameters and options that were agreed") {
  REQUIRE(ErrorOf(request::SetOption{
              .id = client->handle(), .option = RDMA_OPTION_ID_TOS, .value = 0x68}) == 0);
  REQUIRE(ErrorOf(request::SetOption{
              .id = client->handle(), .option = RDMA_OPTION_ID_ACK_TIMEOUT, .value = 12}) == 0);
  const CmEvent request = Request(
      {.responder_resources = 5, .initiator_depth = 9, .retry_count = 3, .rnr_retry_count = 2});
  CHECK(request.peer.responder_resources == 9);
  CHECK(request.peer.initiator_depth == 5);
  Accept({.responder_resources = 8, .initiator_depth = 4, .rnr_retry_count = 6});
  const ibv_qp_attr active = Query(client);
  const ibv_qp_attr passive = Query(server);
  const auto agreed = [](const ibv_qp_attr& qp) {
    return std::array<int, 6>{qp.max_rd_atomic, qp.max_dest_rd_atomic,
                              qp.retry_cnt,     qp.rnr_retry,
                              qp.timeout,       qp.ah_attr.grh.traffic_class};
  };
  CHECK(agreed(active) == std::array{8, 4, 3, 6, 12, 0x68});
  CHECK(agreed(passive) == std::array{4, 8, 3, 2, 12, 0x68});
  CHECK(active.sq_psn == passive.rq_psn);
  CHECK(active.rq_psn == passive.sq_psn);
}

TEST_CASE_METHOD(Ends, "an id of the TCP port space connects UC QPs too") {
  qp_type = IBV_QPT_UC;
  CHECK(Request().qp_type == IBV_QPT_UC);
  Accept();
  CHECK(Query(client).qp_state == IBV_QPS_RTS);
}

TEST_CASE_METHOD(Ends, "the address that is bound picks the device, and holds the port there") {
  std::deque<CmId> ids;
  const auto bind = [&](uint32_t ip, uint16_t port) {
    return ErrorOf(request::Bind{.id = ids.emplace_back(at_client).handle(), .source = {ip, port}});
  };
  for (const unsigned host : {0, 1}) {
    CHECK(bind(HostIp(host), 99) == 0);
    CHECK(ids.back().node().host() == host);
  }
  CHECK(bind(INADDR_LOOPBACK, 0) == 0);
  CHECK(ids.back().node().host() == 0);
  CHECK(bind(0, 99) == EADDRINUSE);
  CHECK(bind(HostIp(1), kPort) == EADDRINUSE);
  CHECK(bind(HostIp(2), 99) == EADDRNOTAVAIL);

  client->ResolveAddress({}, {HostIp(4), 1});
  at_client.Await(RDMA_CM_EVENT_ADDR_ERROR, -EHOSTUNREACH);
}

TEST_CASE_METHOD(Ends, "a request that is wrong fails, and the id can go on") {
  CHECK(ErrorOf(request::Connect{.id = client->handle()}) == EINVAL);
  CHECK(ErrorOf(request::ResolveRoute{.id = client->handle()}) == EINVAL);
  CHECK(ErrorOf(request::Disconnect{.id = client->handle()}) == EINVAL);
  CHECK(ErrorOf(request::SetOption{.id = client->handle(), .option = 77}) == ENOSYS);
  Request();
  const uint32_t id = server->handle();
  CHECK(ErrorOf(request::Accept{.cookie = 1, .id = id, .parameters = {.data = {197}}}) == EINVAL);
  CHECK(ErrorOf(request::Accept{
            .cookie = 1, .id = id, .parameters = {.responder_resources = 200}}) == EINVAL);
  CHECK(ErrorOf(request::Reject{.id = id, .reason = 28, .data = {149}}) == EINVAL);
  const workloads::CmClient other(simulation);
  CHECK(other.driver().Call(request::DestroyId{.id = id}) == EINVAL);
  Accept();
}

TEST_CASE_METHOD(Ends, "stopping one device tells its ids, and leaves the other working") {
  Request();
  Accept();
  simulation.management().Stop(simulation.device(1));
  at_client.Await(RDMA_CM_EVENT_DEVICE_REMOVAL);
  CHECK(ErrorOf(request::Disconnect{.id = client->handle()}) == EINVAL);
  client.emplace(at_client);
  Resolve(kPort, 0);
  client->Connect(kDefaults);
  const CmId again(program, at_server.Await(RDMA_CM_EVENT_CONNECT_REQUEST));
  CHECK(again.node().host() == 0);
  CHECK(client->node().host() == 0);
}

}  // namespace
}  // namespace belfry::cm
