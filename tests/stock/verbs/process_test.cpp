// The library as part of a process: descriptors, fork and exec, and verbs that it lacks.
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "tests/stock/verbs/endpoint.h"
#include "tests/support/catch.h"

namespace belfry::preload::test {
namespace {

constexpr int kPatience = 30'000;  // milliseconds

void MakeNonBlocking(int descriptor) {
  REQUIRE(fcntl(descriptor, F_SETFL, fcntl(descriptor, F_GETFL) | O_NONBLOCK) == 0);
}

template <typename Body>
int StatusOfChild(Body body) {
  const pid_t child = fork();
  if (child == 0) _exit(body());
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  return status;
}

struct Loop : Device {
  Loop() { Connect(sender, receiver); }
  void Ping() const {
    REQUIRE(PostReceive(receiver, 1) == 0);
    REQUIRE(Post(sender, 2, IBV_WR_SEND) == 0);
    REQUIRE(Await(send_cq).status == IBV_WC_SUCCESS);
  }

  ibv_comp_channel* channel = ibv_create_comp_channel(context);
  ibv_cq* send_cq = MakeCq();
  ibv_cq* receive_cq = MakeCq(channel);
  ibv_qp* sender = MakeQp(send_cq);
  ibv_qp* receiver = MakeQp(receive_cq);
};

TEST_CASE_METHOD(Loop, "a completion channel works with epoll and O_NONBLOCK") {
  MakeNonBlocking(channel->fd);
  const int watcher = epoll_create1(EPOLL_CLOEXEC);
  epoll_event ready{.events = EPOLLIN | EPOLLET};
  REQUIRE(epoll_ctl(watcher, EPOLL_CTL_ADD, channel->fd, &ready) == 0);
  ibv_cq* cq = nullptr;
  void* cq_context = nullptr;
  for (int round = 0; round < 3; ++round) {
    CHECK((ibv_get_cq_event(channel, &cq, &cq_context) == -1 && errno == EAGAIN));
    REQUIRE(ibv_req_notify_cq(receive_cq, 0) == 0);
    CHECK_FALSE(Readable(channel->fd, 0));
    Ping();
    REQUIRE(epoll_wait(watcher, &ready, 1, kPatience) == 1);
    REQUIRE(ibv_get_cq_event(channel, &cq, &cq_context) == 0);
    ibv_ack_cq_events(cq, 1);
    CHECK(Await(cq).wr_id == 1);
  }
  close(watcher);
}

TEST_CASE_METHOD(Loop, "arming raises an event for unpolled completions, but not twice for one") {
  const auto arm_raises_event = [&](int milliseconds = kPatience) {
    REQUIRE(ibv_req_notify_cq(receive_cq, 0) == 0);
    if (!Readable(channel->fd, milliseconds)) return false;
    ibv_cq* cq = nullptr;
    void* cq_context = nullptr;
    REQUIRE(ibv_get_cq_event(channel, &cq, &cq_context) == 0);
    ibv_ack_cq_events(cq, 1);
    return true;
  };
  Ping();
  Ping();
  CHECK(arm_raises_event());
  CHECK(arm_raises_event());  // the event stood for the first only
  Await(receive_cq);
  CHECK(arm_raises_event());
  CHECK_FALSE(arm_raises_event(300));
  Ping();
  CHECK(Readable(channel->fd, kPatience));
}

TEST_CASE_METHOD(Loop, "a request posted in ERR wakes a waiter") {
  MoveTo(receiver, IBV_QPS_ERR);
  REQUIRE(PostReceive(receiver, 1) == 0);
  REQUIRE(Await(receive_cq).status == IBV_WC_WR_FLUSH_ERR);
  REQUIRE(ibv_req_notify_cq(receive_cq, 1) == 0);
  REQUIRE(Post(receiver, 2, IBV_WR_SEND) == 0);
  CHECK(Readable(channel->fd, kPatience));
  CHECK(Await(receive_cq).wr_id == 2);

  CHECK(ibv_destroy_comp_channel(channel) == EBUSY);
  REQUIRE(ibv_destroy_qp(receiver) == 0);
  REQUIRE(ibv_destroy_cq(receive_cq) == 0);
  CHECK_FALSE(Readable(channel->fd, 0));  // the event went with its CQ
  CHECK(ibv_destroy_comp_channel(channel) == 0);
}

TEST_CASE_METHOD(Device, "moving idle QPs to ERR does not overrun their CQ") {
  ibv_comp_channel* channel = ibv_create_comp_channel(context);
  ibv_cq* cq = ibv_create_cq(context, 16, nullptr, channel, 0);
  ibv_qp* qp = nullptr;
  for (int i = 0; i < 100; ++i) {
    qp = MakeQp(cq);
    Connect(qp, MakeQp(cq));
    if (i == 99) REQUIRE(PostReceive(qp, 7) == 0);
    MoveTo(qp, IBV_QPS_ERR);
  }
  REQUIRE(ibv_req_notify_cq(cq, 1) == 0);
  REQUIRE_FALSE(Readable(context->async_fd, 100));
  CHECK(Readable(channel->fd, kPatience));
  CHECK(Await(cq).wr_id == 7);
}

TEST_CASE_METHOD(Loop, "the asynchronous descriptor works with poll and O_NONBLOCK") {
  MakeNonBlocking(context->async_fd);
  ibv_async_event event{};
  CHECK((ibv_get_async_event(context, &event) == -1 && errno == EAGAIN));
  REQUIRE(Post(sender, 1, IBV_WR_RDMA_READ, SgeOf(Register(&event, 8), &event, 8), {8, 8, 0}) == 0);
  REQUIRE(Readable(context->async_fd, kPatience));
  REQUIRE(ibv_get_async_event(context, &event) == 0);
  CHECK(event.event_type == IBV_EVENT_QP_ACCESS_ERR);
  CHECK(event.element.qp == receiver);
  ibv_ack_async_event(&event);
  CHECK(ibv_destroy_qp(receiver) == 0);
}

TEST_CASE_METHOD(Loop, "a child cannot harm its parent's queues, and can open its own") {
  CHECK(StatusOfChild([&] {
          const bool refused = Post(sender, 9, IBV_WR_SEND) == EIO;
          ibv_destroy_qp(sender);
          ibv_close_device(context);
          Link own;
          char* page = MapPages(1);
          const bool works = own.Write(own.target.Register(page, 2), page, "ok") == IBV_WC_SUCCESS;
          return refused && works && page[0] == 'o' ? 0 : 1;
        }) == 0);
  Ping();
  CHECK(Await(receive_cq).status == IBV_WC_SUCCESS);
}

TEST_CASE_METHOD(Link, "a region stays with the parent's pages after a fork") {
  char* page = MapPages(1);
  page[0] = 'a';
  const ibv_mr* region = target.Register(page, kPage);
  std::array<int, 2> written{};
  REQUIRE(pipe(written.data()) == 0);
  const pid_t child = fork();
  if (child == 0) _exit(Readable(written[0], kPatience) && page[0] == 'a' ? 0 : 1);
  CHECK(Write(region, page, "b") == IBV_WC_SUCCESS);
  CHECK(page[0] == 'b');
  REQUIRE(write(written[1], "", 1) == 1);
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
}

TEST_CASE("no descriptor of the library survives exec") {
  const auto count_inheritable = [] {
    int count = 0;
    for (int descriptor = 0; descriptor < 1024; ++descriptor) {
      if (fcntl(descriptor, F_GETFD) == 0) ++count;
    }
    return count;
  };
  const int before = count_inheritable();
  const Loop loop;
  CHECK(count_inheritable() == before);
}

TEST_CASE_METHOD(Loop, "what is not supported says so") {
  const auto refused = [](const void* object) { return object == nullptr && errno == EOPNOTSUPP; };
  ibv_xrcd_init_attr xrc{};
  ibv_wq_init_attr wq{};
  ibv_flow_attr flow{};
  ibv_alloc_dm_attr memory{};
  ibv_td_init_attr thread{};
  ibv_parent_domain_init_attr parent{};
  ibv_counters_init_attr counters{};
  ibv_qp_init_attr raw{nullptr, send_cq, send_cq, nullptr, {1, 1, 1, 1, 0}, IBV_QPT_RAW_PACKET, 0};
  ibv_ece ece{};
  CHECK(refused(ibv_open_xrcd(context, &xrc)));
  CHECK(refused(ibv_create_wq(context, &wq)));
  CHECK(refused(ibv_create_flow(sender, &flow)));
  CHECK(refused(ibv_alloc_dm(context, &memory)));
  CHECK(refused(ibv_alloc_td(context, &thread)));
  CHECK(refused(ibv_alloc_parent_domain(context, &parent)));
  CHECK(refused(ibv_create_counters(context, &counters)));
  CHECK(refused(ibv_alloc_null_mr(pd)));
  CHECK(refused(ibv_create_qp(pd, &raw)));
  CHECK(refused(ibv_import_device(context->cmd_fd)));
  CHECK(refused(ibv_import_pd(context, pd->handle)));
  CHECK(refused(ibv_import_mr(pd, 1)));
  CHECK(refused(ibv_reg_dmabuf_mr(pd, 0, 1, 0, 0, 0)));
  CHECK(ibv_query_ece(sender, &ece) == EOPNOTSUPP);
  CHECK(ibv_qp_to_qp_ex(sender) == nullptr);
  Ping();
}

}  // namespace
}  // namespace belfry::preload::test
