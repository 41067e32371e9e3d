// The real librdmacm over the stand-in for /dev/infiniband/rdma_cm. Expected values are those of
// its manual pages and of Linux.
#include <arpa/inet.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <rdma/rdma_verbs.h>
#include <rdma/rsocket.h>
#include <sys/epoll.h>
#include <sys/wait.h>

#include <array>
#include <cstring>
#include <future>
#include <string>
#include <thread>
#include <utility>

#include "tests/support/catch.h"

namespace {

constexpr const char* kHost0 = "127.88.0.1";
constexpr const char* kHost1 = "127.88.0.2";
constexpr uint16_t kPort = 7471;

class Address {
 public:
  explicit Address(const char* text, uint16_t port = 0) {
    const addrinfo hints{.ai_flags = AI_NUMERICHOST};
    addrinfo* found = nullptr;
    REQUIRE(getaddrinfo(text, std::to_string(port).c_str(), &hints, &found) == 0);
    std::memcpy(&storage_, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
  }
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage_); }

 private:
  sockaddr_storage storage_{};
};

std::string TextOf(const sockaddr* address) {
  std::array<char, NI_MAXHOST> host{};
  REQUIRE(getnameinfo(address, sizeof(sockaddr_in6), host.data(), host.size(), nullptr, 0,
                      NI_NUMERICHOST) == 0);
  return host.data();
}

int ErrorOf(int result) { return result == -1 ? errno : 0; }

bool IsReadable(const rdma_event_channel* channel) {
  pollfd watched{.fd = channel->fd, .events = POLLIN};
  return poll(&watched, 1, 0) == 1;
}

rdma_event_channel* NewChannel() {
  rdma_event_channel* const channel = rdma_create_event_channel();
  REQUIRE(channel != nullptr);
  return channel;
}

// Without a channel the id is synchronous.
rdma_cm_id* NewId(rdma_event_channel* channel, rdma_port_space space = RDMA_PS_TCP) {
  rdma_cm_id* id = nullptr;
  REQUIRE(rdma_create_id(channel, &id, nullptr, space) == 0);
  return id;
}

rdma_cm_id* Listen(rdma_event_channel* channel, const char* address = kHost0) {
  rdma_cm_id* const id = NewId(channel);
  REQUIRE(rdma_bind_addr(id, Address(address, kPort).get()) == 0);
  REQUIRE(rdma_listen(id, 0) == 0);
  return id;
}

rdma_cm_event* Take(rdma_event_channel* channel, rdma_cm_event_type type) {
  rdma_cm_event* event = nullptr;
  REQUIRE(rdma_get_cm_event(channel, &event) == 0);
  REQUIRE(std::string(rdma_event_str(event->event)) == rdma_event_str(type));
  return event;
}

// Returns the event's id.
rdma_cm_id* Expect(rdma_event_channel* channel, rdma_cm_event_type type) {
  rdma_cm_event* const event = Take(channel, type);
  rdma_cm_id* const id = event->id;
  rdma_ack_cm_event(event);
  return id;
}

void CreateQp(rdma_cm_id* id, ibv_pd* pd = nullptr) {
  ibv_qp_init_attr init{.cap = {4, 4, 1, 1, 0}, .qp_type = id->qp_type};
  REQUIRE(rdma_create_qp(id, pd, &init) == 0);
}

void StartResolving(rdma_cm_id* id) {
  REQUIRE(rdma_resolve_addr(id, Address(kHost1).get(), Address(kHost0, kPort).get(), 1000) == 0);
}

// Resolved synchronously, and then moved to the channel.
rdma_cm_id* Resolved(rdma_event_channel* channel, const char* source = kHost1,
                     const char* destination = kHost0) {
  rdma_cm_id* const id = NewId(nullptr);
  REQUIRE(rdma_resolve_addr(id, Address(source).get(), Address(destination, kPort).get(), 1000) ==
          0);
  REQUIRE(rdma_resolve_route(id, 1000) == 0);
  if (channel == nullptr) return id;
  // The library waits in rdma_migrate_id for the event that it holds itself, in some releases.
  rdma_ack_cm_event(std::exchange(id->event, nullptr));
  REQUIRE(rdma_migrate_id(id, channel) == 0);
  return id;
}

rdma_cm_id* Connecting(rdma_event_channel* channel, const char* source = kHost1,
                       const char* destination = kHost0) {
  rdma_cm_id* const id = Resolved(channel, source, destination);
  CreateQp(id);
  REQUIRE(rdma_connect(id, nullptr) == 0);
  return id;
}

// The child returns whether all went well.
template <typename Work>
pid_t InChild(Work work) {
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child != 0) return child;
  try {
    _exit(work() ? 0 : 1);
  } catch (...) {
    _exit(1);
  }
}

int StatusOf(pid_t child) {
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  return status;
}

// Each case is a process of its own, whose exit frees everything.
struct Channels {
  rdma_event_channel* at_server = NewChannel();
  rdma_event_channel* at_client = NewChannel();
};

TEST_CASE_METHOD(Channels, "a connection's parameters and private data reach the other side") {
  rdma_cm_id* const listener = Listen(at_server);
  rdma_cm_id* const client = Resolved(at_client);
  CHECK(std::string(client->verbs->device->name) == "belfry1");
  CHECK(client->route.path_rec->mtu == IBV_MTU_4096);
  CreateQp(client);
  rdma_conn_param asked{"hello", 6, 5, 9, 1, 3, 2};
  REQUIRE(rdma_connect(client, &asked) == 0);

  rdma_cm_event* event = Take(at_server, RDMA_CM_EVENT_CONNECT_REQUEST);
  rdma_cm_id* const server = event->id;
  const rdma_conn_param& heard = event->param.conn;
  CHECK(event->listen_id == listener);
  CHECK(std::string(static_cast<const char*>(heard.private_data)) == "hello");
  CHECK(std::array<int, 6>{heard.private_data_len, heard.responder_resources, heard.initiator_depth,
                           heard.flow_control, heard.retry_count,
                           heard.rnr_retry_count} == std::array{56, 9, 5, 1, 3, 2});
  CHECK(heard.qp_num == client->qp->qp_num);
  CHECK(TextOf(rdma_get_peer_addr(server)) == kHost1);
  CHECK(rdma_get_dst_port(server) == rdma_get_src_port(client));
  rdma_ack_cm_event(event);

  CreateQp(server);
  rdma_conn_param granted{"welcome", 8, 8, 4};
  REQUIRE(rdma_accept(server, &granted) == 0);
  event = Take(at_client, RDMA_CM_EVENT_ESTABLISHED);
  CHECK(std::string(static_cast<const char*>(event->param.conn.private_data)) == "welcome");
  rdma_ack_cm_event(event);
  CHECK(Expect(at_server, RDMA_CM_EVENT_ESTABLISHED) == server);

  REQUIRE(rdma_disconnect(client) == 0);
  Expect(at_server, RDMA_CM_EVENT_DISCONNECTED);
  for (rdma_cm_id* const id : {listener, server, client}) rdma_destroy_ep(id);
}

TEST_CASE_METHOD(Channels, "a connection repeats selectively if the REQ and the REP agree") {
  const uint32_t offered = GENERATE(0U, 1U);
  rdma_cm_id* const listener = Listen(at_server);
  rdma_cm_id* const client = Resolved(at_client);
  ibv_cq* const cq = ibv_create_cq(client->verbs, 4, nullptr, nullptr, 0);
  ibv_qp_init_attr init{
      .send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};
  ibv_qp* const qp = ibv_create_qp(client->pd, &init);
  REQUIRE(qp != nullptr);
  ibv_ece ece{};
  REQUIRE(ibv_query_ece(qp, &ece) == 0);
  CHECK((ece.vendor_id == 0x02be1f && ece.options == 1));
  ece.options = offered;
  REQUIRE(rdma_set_local_ece(client, &ece) == 0);
  rdma_conn_param external{.qp_num = qp->qp_num};
  REQUIRE(rdma_connect(client, &external) == 0);

  rdma_cm_id* const server = Expect(at_server, RDMA_CM_EVENT_CONNECT_REQUEST);
  CreateQp(server);
  REQUIRE(rdma_accept(server, nullptr) == 0);
  REQUIRE(ibv_query_ece(server->qp, &ece) == 0);
  CHECK(ece.options == offered);
  Expect(at_client, RDMA_CM_EVENT_CONNECT_RESPONSE);
  REQUIRE(rdma_get_remote_ece(client, &ece) == 0);
  CHECK((ece.vendor_id == 0x02be1f && ece.options == offered));
  for (rdma_cm_id* const id : {listener, server, client}) rdma_destroy_ep(id);
}

TEST_CASE_METHOD(Channels, "options and ECE values reach the other side") {
  Listen(at_server);
  rdma_cm_id* const client = NewId(nullptr);
  uint8_t tos = 0x68;
  int wrong_size = 0;
  ibv_ece ece{.vendor_id = 0x123456, .options = 77};
  CHECK(ErrorOf(rdma_set_option(client, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &wrong_size, 4)) ==
        EINVAL);
  CHECK(ErrorOf(rdma_set_option(client, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, &tos, 1)) == ENOSYS);
  REQUIRE(rdma_set_option(client, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, 1) == 0);
  StartResolving(client);
  REQUIRE(rdma_resolve_route(client, 1000) == 0);
  REQUIRE(rdma_set_local_ece(client, &ece) == 0);
  rdma_conn_param external{.qp_num = 0x700};
  auto connected = std::async([&] { return ErrorOf(rdma_connect(client, &external)); });

  rdma_cm_id* const server = Expect(at_server, RDMA_CM_EVENT_CONNECT_REQUEST);
  CHECK(server->route.path_rec->traffic_class == tos);
  ece = {};
  CHECK(rdma_get_remote_ece(server, &ece) == 0);
  CHECK((ece.vendor_id == 0x123456 && ece.options == 77));
  CHECK(rdma_reject(server, nullptr, 0) == 0);
  CHECK(connected.get() == ECONNREFUSED);
  CHECK(client->event->status == 28);
}

TEST_CASE_METHOD(Channels, "a port with no listener rejects") {
  Connecting(at_client);
  rdma_cm_event* const rejected = Take(at_client, RDMA_CM_EVENT_REJECTED);
  CHECK(rejected->status == 8);
  rdma_ack_cm_event(rejected);
}

TEST_CASE("with no PD, a QP goes into its id's") {
  rdma_cm_id* const id = Resolved(nullptr);
  ibv_pd* const pd = ibv_alloc_pd(id->verbs);
  CreateQp(id, pd);
  rdma_destroy_qp(id);
  CreateQp(id);
  CHECK(id->qp->pd == pd);
}

// ---- Addresses ----------------------------------------------------------------------------------

TEST_CASE_METHOD(Channels, "the IPv6 forms of IPv4 addresses connect, and come back as IPv6") {
  const auto [bound, source, destination, peer] =
      GENERATE(table<const char*, const char*, const char*, const char*>(
          {{"::", "::ffff:127.88.0.2", "::ffff:127.88.0.1", "::ffff:127.88.0.2"},
           {"::", kHost1, kHost0, "::ffff:127.88.0.2"},
           {"::1", "::", "::1", "::ffff:127.88.0.1"},
           {"0.0.0.0", "::ffff:127.88.0.2", "::ffff:127.88.0.1", kHost1}}));
  CAPTURE(bound, source, destination);
  const rdma_addrinfo hints{.ai_flags = RAI_PASSIVE | RAI_NUMERICHOST,
                            .ai_port_space = RDMA_PS_TCP};
  rdma_addrinfo* info = nullptr;
  REQUIRE(rdma_getaddrinfo(bound, "7471", &hints, &info) == 0);
  CHECK(TextOf(info->ai_src_addr) == bound);
  rdma_freeaddrinfo(info);

  rdma_cm_id* const listener = Listen(at_server, bound);
  rdma_cm_id* const client = Connecting(at_client, source, destination);
  CHECK(rdma_get_local_addr(client)->sa_family == Address(source).get()->sa_family);
  CHECK(rdma_get_local_addr(listener)->sa_family == Address(bound).get()->sa_family);
  CHECK(TextOf(rdma_get_peer_addr(Expect(at_server, RDMA_CM_EVENT_CONNECT_REQUEST))) == peer);
  rdma_destroy_id(listener);
}

TEST_CASE_METHOD(Channels, "IPv6 and IPv4 share a port only if the IPv6 id is for IPv6 alone") {
  int only = GENERATE(0, 1);
  rdma_cm_id* const ipv6 = NewId(at_server);
  rdma_cm_id* const ipv4 = NewId(at_server);
  REQUIRE(rdma_set_option(ipv6, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &only, sizeof only) == 0);
  REQUIRE(rdma_bind_addr(ipv6, Address("::", kPort).get()) == 0);
  REQUIRE(rdma_listen(ipv6, 0) == 0);
  CHECK(ErrorOf(rdma_bind_addr(ipv4, Address("2001:db8::1").get())) == EAFNOSUPPORT);
  REQUIRE(ErrorOf(rdma_bind_addr(ipv4, Address("0.0.0.0", kPort).get())) ==
          (only != 0 ? 0 : EADDRINUSE));
  if (only != 0) REQUIRE(rdma_listen(ipv4, 0) == 0);
  Connecting(at_client);
  rdma_cm_event* const event = Take(at_server, RDMA_CM_EVENT_CONNECT_REQUEST);
  CHECK(event->listen_id == (only != 0 ? ipv4 : ipv6));
  rdma_ack_cm_event(event);
  rdma_destroy_id(ipv6);
}

TEST_CASE("a GID that no host has is refused") {
  rdma_cm_id* const id = Resolved(nullptr);
  ibv_ah_attr path{.grh = {.dgid = id->route.path_rec->dgid}, .is_global = 1, .port_num = 1};
  CHECK(ibv_create_ah(id->pd, &path) != nullptr);
  path.grh.dgid.raw[15] = 3;
  CHECK((ibv_create_ah(id->pd, &path) == nullptr ? errno : 0) == EHOSTUNREACH);
}

TEST_CASE_METHOD(Channels, "ids join a multicast group, exchange a datagram, and leave") {
  Address group("239.1.2.3");
  std::array<rdma_cm_id*, 2> ids{};
  rdma_ud_param joined{};
  for (size_t host = 0; host < ids.size(); ++host) {
    rdma_cm_id*& id = ids.at(host) = NewId(at_client, RDMA_PS_UDP);
    REQUIRE(rdma_bind_addr(id, Address(host == 0 ? kHost0 : kHost1).get()) == 0);
    CreateQp(id);
    REQUIRE(rdma_join_multicast(id, group.get(), &id) == 0);
    rdma_cm_event* const event = Take(at_client, RDMA_CM_EVENT_MULTICAST_JOIN);
    joined = event->param.ud;
    CHECK(joined.private_data == &id);
    rdma_ack_cm_event(event);
  }
  std::array<char, 64> sent{"to all"};
  std::array<char, sizeof(ibv_grh) + sizeof sent> received{};
  REQUIRE(rdma_post_recv(ids[1], nullptr, received.data(), received.size(),
                         rdma_reg_msgs(ids[1], received.data(), received.size())) == 0);
  REQUIRE(rdma_post_ud_send(ids[0], nullptr, sent.data(), sent.size(),
                            rdma_reg_msgs(ids[0], sent.data(), sent.size()), 0,
                            ibv_create_ah(ids[0]->pd, &joined.ah_attr), joined.qp_num) == 0);
  ibv_wc done{};
  REQUIRE(rdma_get_recv_comp(ids[1], &done) == 1);
  CHECK(std::string(&received[sizeof(ibv_grh)]) == "to all");

  // Leaving takes back an event that nobody has read.
  REQUIRE(rdma_leave_multicast(ids[0], group.get()) == 0);
  REQUIRE(rdma_join_multicast(ids[0], group.get(), nullptr) == 0);
  REQUIRE(rdma_leave_multicast(ids[0], group.get()) == 0);
  CHECK(!IsReadable(at_client));
  rdma_destroy_ep(ids[0]);
}

// ---- Channels -----------------------------------------------------------------------------------

TEST_CASE_METHOD(Channels, "a channel is readable exactly while it has an event") {
  REQUIRE(fcntl(at_client->fd, F_SETFL, O_NONBLOCK) == 0);
  rdma_cm_event* event = nullptr;
  CHECK(ErrorOf(rdma_get_cm_event(at_client, &event)) == EAGAIN);
  rdma_cm_id* const id = NewId(at_client);
  StartResolving(id);
  CHECK(IsReadable(at_client));
  REQUIRE(rdma_migrate_id(id, at_server) == 0);
  CHECK(!IsReadable(at_client));
  CHECK(IsReadable(at_server));
  REQUIRE(rdma_destroy_id(id) == 0);
  CHECK(!IsReadable(at_server));
}

TEST_CASE_METHOD(Channels, "each event wakes edge-triggered epoll, also behind an unread one") {
  const int epoll = epoll_create1(0);
  epoll_event watched{.events = EPOLLIN | EPOLLET};
  REQUIRE(epoll_ctl(epoll, EPOLL_CTL_ADD, at_client->fd, &watched) == 0);
  for (int events = 0; events < 3; ++events) {
    StartResolving(NewId(at_client));
    CHECK(epoll_wait(epoll, &watched, 1, 0) == 1);
    CHECK(epoll_wait(epoll, &watched, 1, 0) == 0);
  }
}

TEST_CASE_METHOD(Channels,
                 "migrating or destroying an id waits until its events are acknowledged") {
  const bool migrate = GENERATE(true, false);
  rdma_cm_id* const id = NewId(at_client);
  StartResolving(id);
  rdma_cm_event* const held = Take(at_client, RDMA_CM_EVENT_ADDR_RESOLVED);
  REQUIRE(rdma_resolve_route(id, 1000) == 0);
  auto done =
      std::async([&] { return migrate ? rdma_migrate_id(id, at_server) : rdma_destroy_id(id); });
  // The unread event leaves the channel once the simulator has served the call.
  while (IsReadable(at_client)) std::this_thread::yield();
  CHECK(done.wait_for(std::chrono::milliseconds(100)) == std::future_status::timeout);
  rdma_ack_cm_event(held);
  CHECK(done.get() == 0);
  if (migrate) CHECK(Expect(at_server, RDMA_CM_EVENT_ROUTE_RESOLVED) == id);
}

TEST_CASE_METHOD(Channels, "a thread that waits for an event can be cancelled") {
  pthread_t waiter{};
  const auto wait = [](void* channel) -> void* {
    rdma_cm_event* event = nullptr;
    rdma_get_cm_event(static_cast<rdma_event_channel*>(channel), &event);
    return nullptr;
  };
  REQUIRE(pthread_create(&waiter, nullptr, wait, at_client) == 0);
  REQUIRE(pthread_cancel(waiter) == 0);
  void* result = nullptr;
  REQUIRE(pthread_join(waiter, &result) == 0);
  CHECK(result == PTHREAD_CANCELED);
  StartResolving(NewId(at_client));
  Expect(at_client, RDMA_CM_EVENT_ADDR_RESOLVED);
}

TEST_CASE_METHOD(Channels, "closing a channel destroys its ids") {
  Listen(at_server);
  rdma_destroy_event_channel(at_server);
  Listen(at_client);
}

TEST_CASE_METHOD(Channels, "a child's ids end with it, and its parent's do not") {
  Listen(at_server);
  CHECK(StatusOf(InChild([&] {
          rdma_destroy_event_channel(at_server);
          return Listen(NewChannel(), kHost1) != nullptr;
        })) == 0);
  Listen(at_server, kHost1);
  Connecting(at_client);
  Expect(at_server, RDMA_CM_EVENT_CONNECT_REQUEST);
}

TEST_CASE("a daemon that has closed every descriptor can make new channels") {
  const bool forks_first = GENERATE(false, true);
  if (forks_first) rdma_destroy_event_channel(NewChannel());
  CHECK(StatusOf(InChild([&] {
          if (!forks_first) NewChannel();
          closefrom(STDERR_FILENO + 1);
          for (int i = 0; i < 16; ++i) open("/dev/null", O_RDWR);  // the numbers are in new use
          return Listen(NewChannel()) != nullptr;
        })) == 0);
}

TEST_CASE_METHOD(Channels, "a child accepts on a listener that it inherits") {
  rdma_cm_id* const listener = Listen(nullptr);
  const pid_t child = InChild([&] {
    rdma_cm_id* server = nullptr;
    if (rdma_get_request(listener, &server) != 0) return false;
    CreateQp(server);
    return rdma_accept(server, nullptr) == 0;
  });
  Connecting(at_client);
  Expect(at_client, RDMA_CM_EVENT_ESTABLISHED);
  CHECK(StatusOf(child) == 0);
  Expect(at_client, RDMA_CM_EVENT_DISCONNECTED);
}

TEST_CASE("rsockets exchange a message") {
  const int listener = rsocket(AF_INET, SOCK_STREAM, 0);
  const int client = rsocket(AF_INET, SOCK_STREAM, 0);
  REQUIRE(rbind(listener, Address(kHost0, kPort).get(), sizeof(sockaddr_in)) == 0);
  REQUIRE(rbind(client, Address(kHost1).get(), sizeof(sockaddr_in)) == 0);
  REQUIRE(rlisten(listener, 1) == 0);
  auto server = std::async([&] { return raccept(listener, nullptr, nullptr); });
  REQUIRE(rconnect(client, Address(kHost0, kPort).get(), sizeof(sockaddr_in)) == 0);
  const std::string sent(20000, 'r');
  std::string received(sent.size(), 0);
  REQUIRE(rsend(client, sent.data(), sent.size(), 0) == std::ssize(sent));
  REQUIRE(rrecv(server.get(), received.data(), received.size(), MSG_WAITALL) == std::ssize(sent));
  CHECK(received == sent);
}

}  // namespace
