// The rdma_* functions, with every message crossing the RTL.
#include <rdma/rdma_verbs.h>

#include <array>
#include <vector>

#include "tests/system/cm/bench.h"

namespace belfry::cm {
namespace {

using namespace std::chrono_literals;
using driver::HostIp;
using workloads::Adopt;
using workloads::CmChannel;
using workloads::CmEvent;
using workloads::CmId;
using workloads::MakeId;
using workloads::SocketAddress;

constexpr uint16_t kPort = 7471;

ibv_qp_attr Query(const CmId& id) {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr init{};
  REQUIRE(ibv_query_qp(id->qp, &attributes, IBV_QP_STATE, &init) == 0);
  return attributes;
}

void GiveQp(const CmId& id) {
  ibv_qp_init_attr init{.cap = {4, 4, 1, 1, 0}, .qp_type = id->qp_type};
  REQUIRE(rdma_create_qp(id.get(), nullptr, &init) == 0);
}

int ErrorOf(int result) { return result == -1 ? errno : 0; }

// The server is on host 0, and the client on host 1.
struct Ends : Booted {
  explicit Ends(rdma_port_space space = RDMA_PS_TCP)
      : listener(MakeId(at_server, space)), client(MakeId(at_client, space)) {
    REQUIRE(rdma_bind_addr(listener.get(), SocketAddress(0, kPort).get()) == 0);
    REQUIRE(rdma_listen(listener.get(), 0) == 0);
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
  void Resolve(uint16_t port = kPort) {
    REQUIRE(rdma_resolve_addr(client.get(), SocketAddress(HostIp(1), 0).get(),
                              SocketAddress(HostIp(0), port).get(), 0) == 0);
    at_client.Await(RDMA_CM_EVENT_ADDR_RESOLVED);
    REQUIRE(rdma_resolve_route(client.get(), 0) == 0);
    at_client.Await(RDMA_CM_EVENT_ROUTE_RESOLVED);
    GiveQp(client);
  }
  CmEvent Request(rdma_conn_param* parameters = nullptr) {
    Resolve();
    REQUIRE(rdma_connect(client.get(), parameters) == 0);
    CmEvent event = at_server.Await(RDMA_CM_EVENT_CONNECT_REQUEST);
    server = Adopt(event.id);
    GiveQp(server);
    return event;
  }
  void Accept(rdma_conn_param* parameters = nullptr) {
    REQUIRE(rdma_accept(server.get(), parameters) == 0);
    at_client.Await(RDMA_CM_EVENT_ESTABLISHED);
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

  api::LocalDevices devices = workloads::AllDevices(simulation);
  CmChannel at_server{simulation};
  CmChannel at_client{simulation};
  CmId listener;
  CmId client;
  CmId server = Adopt(nullptr);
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
  CHECK(Query(client).dest_qp_num == server->qp->qp_num);
  CHECK(Query(server).qp_state == IBV_QPS_RTS);

  REQUIRE(rdma_disconnect((client_leaves ? client : server).get()) == 0);
  (client_leaves ? at_server : at_client).Await(RDMA_CM_EVENT_DISCONNECTED);
  CHECK(Query(client_leaves ? server : client).qp_state == IBV_QPS_RTS);
  REQUIRE(rdma_disconnect((client_leaves ? server : client).get()) == 0);
  (client_leaves ? at_client : at_server).Await(RDMA_CM_EVENT_DISCONNECTED);
  CHECK(Query(client).qp_state == IBV_QPS_ERR);
  CHECK(Query(server).qp_state == IBV_QPS_ERR);
  at_client.Await(RDMA_CM_EVENT_TIMEWAIT_EXIT);
  at_server.Await(RDMA_CM_EVENT_TIMEWAIT_EXIT);
  ExpectNothingLeft();
}

TEST_CASE_METHOD(Ends, "a lost MRA or REJ is sent again, and the request is reported once") {
  Drop(GENERATE(Message::kMra, Message::kRej));
  Request();
  Wait(10s);
  REQUIRE(rdma_reject(server.get(), "no", 2) == 0);
  simulation.system().EnableWatchdog(false);  // after an MRA the client waits for over a minute
  CHECK(at_client.Await(RDMA_CM_EVENT_REJECTED, 28).data.at(1) == 'o');
  CHECK(Query(client).qp_state == IBV_QPS_ERR);
  ExpectNothingLeft();
}

struct DatagramEnds : Ends {
  DatagramEnds() : Ends(RDMA_PS_UDP) {}
};

TEST_CASE_METHOD(DatagramEnds, "a datagram service is found although a message is lost") {
  Drop(GENERATE(Message::kSidrReq, Message::kSidrRep));
  CHECK(Request().data.size() == 180);
  REQUIRE(rdma_accept(server.get(), nullptr) == 0);
  const rdma_ud_param found = at_client.Await(RDMA_CM_EVENT_ESTABLISHED).param.ud;
  CHECK(found.qp_num == server->qp->qp_num);
  CHECK(found.qkey == 0x01234567);
  CHECK(found.ah_attr.grh.dgid.raw[15] == 1);
  ExpectNothingLeft();
}

TEST_CASE_METHOD(DatagramEnds, "a datagram service that is absent is unreachable") {
  Resolve(kPort + 1);
  REQUIRE(rdma_connect(client.get(), nullptr) == 0);
  at_client.Await(RDMA_CM_EVENT_UNREACHABLE, 1);
}

TEST_CASE_METHOD(Ends, "a disconnect that is never answered still takes the QP to ERR") {
  Request();
  Accept();
  Drop(Message::kDreq, 16);
  REQUIRE(rdma_disconnect(client.get()) == 0);
  CHECK(Query(client).qp_state == IBV_QPS_ERR);
  simulation.system().EnableWatchdog(false);
  at_client.Await(RDMA_CM_EVENT_DISCONNECTED, -ETIMEDOUT);
  CHECK(to_drop == 0);
}

TEST_CASE_METHOD(Ends, "crossing disconnects give each side one event") {
  Request();
  Accept();
  Drop(Message::kDreq);
  REQUIRE(rdma_disconnect(client.get()) == 0);
  REQUIRE(rdma_disconnect(server.get()) == 0);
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

TEST_CASE_METHOD(Ends,
                 "connect and accept return at once, and a QP changes when its event is taken") {
  Request();
  REQUIRE(rdma_accept(server.get(), nullptr) == 0);
  Wait(100us);
  CHECK(Query(client).qp_state == IBV_QPS_INIT);
  CHECK(!at_server.Poll());
  at_client.Await(RDMA_CM_EVENT_ESTABLISHED);
  CHECK(Query(client).qp_state == IBV_QPS_RTS);
}

TEST_CASE_METHOD(Ends, "both QPs take the terms and options that were agreed") {
  uint8_t tos = 0x68;
  uint8_t timeout = 12;
  REQUIRE(rdma_set_option(client.get(), RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, 1) == 0);
  REQUIRE(rdma_set_option(client.get(), RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1) ==
          0);
  rdma_conn_param asked{
      .responder_resources = 5, .initiator_depth = 9, .retry_count = 3, .rnr_retry_count = 2};
  const CmEvent request = Request(&asked);
  CHECK(request.param.conn.responder_resources == 9);
  CHECK(request.param.conn.initiator_depth == 5);
  rdma_conn_param granted{.responder_resources = 8, .initiator_depth = 4, .rnr_retry_count = 6};
  Accept(&granted);
  const ibv_qp_attr active = Query(client);
  const ibv_qp_attr passive = Query(server);
  const auto terms = [](const ibv_qp_attr& qp) {
    return std::array<int, 6>{qp.max_rd_atomic, qp.max_dest_rd_atomic,
                              qp.retry_cnt,     qp.rnr_retry,
                              qp.timeout,       qp.ah_attr.grh.traffic_class};
  };
  CHECK(terms(active) == std::array{8, 4, 3, 6, 12, 0x68});
  CHECK(terms(passive) == std::array{4, 8, 3, 2, 12, 0x68});
  CHECK(active.sq_psn == passive.rq_psn);
  CHECK(active.rq_psn == passive.sq_psn);
}

TEST_CASE_METHOD(Ends, "the address that is bound picks the device, and holds the port there") {
  ibv_context** const all = rdma_get_devices(nullptr);
  CHECK(all[2] == nullptr);
  std::vector<CmId> ids;
  const auto bind = [&](uint32_t ip, uint16_t port) {
    return ErrorOf(
        rdma_bind_addr(ids.emplace_back(MakeId(at_client)).get(), SocketAddress(ip, port).get()));
  };
  for (const unsigned host : {0, 1}) {
    CHECK(bind(HostIp(host), 99) == 0);
    CHECK(ids.back()->verbs == all[host]);
  }
  CHECK(bind(INADDR_LOOPBACK, 0) == 0);
  CHECK(ids.back()->verbs == all[0]);
  CHECK(bind(0, 99) == EADDRINUSE);
  CHECK(bind(HostIp(1), kPort) == EADDRINUSE);
  CHECK(bind(HostIp(2), 99) == EADDRNOTAVAIL);
  rdma_free_devices(all);

  REQUIRE(rdma_resolve_addr(client.get(), nullptr, SocketAddress(HostIp(4), 1).get(), 0) == 0);
  at_client.Await(RDMA_CM_EVENT_ADDR_ERROR, -EHOSTUNREACH);
}

TEST_CASE_METHOD(Ends, "a call that is wrong fails, and the id can go on") {
  CHECK(ErrorOf(rdma_connect(client.get(), nullptr)) == EINVAL);
  CHECK(ErrorOf(rdma_resolve_route(client.get(), 0)) == EINVAL);
  CHECK(ErrorOf(rdma_disconnect(client.get())) == EINVAL);
  CHECK(ErrorOf(rdma_set_option(client.get(), RDMA_OPTION_ID, 77, nullptr, 0)) == ENOSYS);
  Request();
  const std::array<uint8_t, 197> data{};
  rdma_conn_param too_long{.private_data = data.data(), .private_data_len = data.size()};
  rdma_conn_param too_deep{.responder_resources = 200};
  CHECK(ErrorOf(rdma_accept(server.get(), &too_long)) == EINVAL);
  CHECK(ErrorOf(rdma_accept(server.get(), &too_deep)) == EINVAL);
  CHECK(ErrorOf(rdma_reject(server.get(), data.data(), 149)) == EINVAL);
  Accept();
}

TEST_CASE_METHOD(Ends, "a QP gets the inline data that it asks for, or nothing is left of it") {
  REQUIRE(rdma_bind_addr(client.get(), SocketAddress(HostIp(1), 0).get()) == 0);
  const driver::Counters before = simulation.device(1).ObjectCounts();
  ibv_qp_init_attr init{.cap = {4, 4, 1, 1, 100000}, .qp_type = IBV_QPT_RC};
  CHECK(ErrorOf(rdma_create_qp(client.get(), nullptr, &init)) == EINVAL);
  CHECK(simulation.device(1).ObjectCounts() == before);
  init.cap.max_inline_data = 300;
  REQUIRE(rdma_create_qp(client.get(), nullptr, &init) == 0);
  CHECK(init.cap.max_inline_data >= 300);
  CHECK(Query(client).cap.max_inline_data == init.cap.max_inline_data);
}

TEST_CASE_METHOD(Ends, "an id takes its queued events to another channel, or becomes synchronous") {
  REQUIRE(rdma_resolve_addr(client.get(), nullptr, SocketAddress(HostIp(0), kPort + 1).get(), 0) ==
          0);
  REQUIRE(rdma_migrate_id(client.get(), at_server.get()) == 0);
  CHECK(!at_client.Poll());
  CHECK(at_server.Await(RDMA_CM_EVENT_ADDR_RESOLVED).id == client.get());
  REQUIRE(rdma_migrate_id(client.get(), nullptr) == 0);
  REQUIRE(rdma_resolve_route(client.get(), 0) == 0);
  CHECK(client->route.path_rec->mtu == IBV_MTU_4096);
  GiveQp(client);
  CHECK(ErrorOf(rdma_connect(client.get(), nullptr)) == ECONNREFUSED);
  CHECK(rdma_disconnect(client.get()) == 0);  // and waits for nothing
}

TEST_CASE_METHOD(Ends, "stopping one device tells its ids, and leaves the other working") {
  Request();
  Accept();
  simulation.management().Stop(simulation.device(1));
  at_client.Await(RDMA_CM_EVENT_DEVICE_REMOVAL);
  CHECK(ErrorOf(rdma_disconnect(client.get())) == EINVAL);
  client = MakeId(at_client);
  REQUIRE(rdma_resolve_addr(client.get(), nullptr, SocketAddress(HostIp(0), kPort).get(), 0) == 0);
  at_client.Await(RDMA_CM_EVENT_ADDR_RESOLVED);
  REQUIRE(rdma_resolve_route(client.get(), 0) == 0);
  at_client.Await(RDMA_CM_EVENT_ROUTE_RESOLVED);
  GiveQp(client);
  REQUIRE(rdma_connect(client.get(), nullptr) == 0);
  const CmId again = Adopt(at_server.Await(RDMA_CM_EVENT_CONNECT_REQUEST).id);
  CHECK(again->verbs == client->verbs);
}

}  // namespace
}  // namespace belfry::cm
