// Completion channels and asynchronous events, and threads that wait for them.
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <fstream>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "tests/stock/verbs/endpoint.h"
#include "tests/support/catch.h"

namespace belfry::preload::test {
namespace {

void MakeNonBlocking(int descriptor) {
  REQUIRE(fcntl(descriptor, F_SETFL, fcntl(descriptor, F_GETFL) | O_NONBLOCK) == 0);
}

// A thread that has gone to sleep in a system call, or has ended, by the end of the constructor.
class Waiter {
 public:
  Waiter(int system_call, const std::function<int()>& body)
      : thread_([this, body] {
          id_ = gettid();
          result_ = body();
          returned_ = true;
        }) {
    for (int call = -1; call != system_call && !returned_; std::this_thread::yield()) {
      std::ifstream state("/proc/self/task/" + std::to_string(id_) + "/syscall");
      if (!(state >> call)) call = -1;
    }
  }

  [[nodiscard]] bool returned() const { return returned_; }
  void Cancel() { pthread_cancel(thread_.native_handle()); }
  int Join() {
    thread_.join();
    return result_;
  }

 private:
  std::atomic<pid_t> id_ = 0;
  std::atomic<bool> returned_ = false;
  int result_ = 0;
  std::thread thread_;
};

// Gives a new CQ one event on the channel, which is there on return. Nothing else uses the CQ.
ibv_cq* CqWithEvent(const Loop& loop) {
  ibv_cq* cq = loop.MakeCq(loop.channel);
  ibv_qp* qp = loop.MakeQp(cq);
  ibv_qp* peer = loop.MakeQp(loop.send_cq);
  Connect(qp, peer);
  REQUIRE(ibv_req_notify_cq(cq, 0) == 0);
  REQUIRE(Post(qp, 1, IBV_WR_RDMA_WRITE) == 0);
  REQUIRE(Await(cq).status == IBV_WC_SUCCESS);
  loop.LetHardwareRun();
  REQUIRE((ibv_destroy_qp(qp) == 0 && ibv_destroy_qp(peer) == 0));
  return cq;
}

// A read with no key, for which a new QP gets IBV_EVENT_QP_ACCESS_ERR.
ibv_qp* QpWithEvent(const Loop& loop) {
  static uint64_t word = 0;
  ibv_qp* qp = loop.MakeQp(loop.MakeCq());
  ibv_qp* peer = loop.MakeQp(loop.MakeCq());
  Connect(qp, peer);
  REQUIRE(Post(peer, 1, IBV_WR_RDMA_READ, SgeOf(loop.Register(&word, 8), &word, 8), {8, 8, 0}) ==
          0);
  REQUIRE(Await(peer->send_cq).status == IBV_WC_REM_ACCESS_ERR);
  return qp;
}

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
  const auto arm_raises_event = [&] {
    REQUIRE(ibv_req_notify_cq(receive_cq, 0) == 0);
    LetHardwareRun();
    return Readable(channel->fd, 0) && TakeEvent(channel) == receive_cq;
  };
  Ping();
  Ping();
  CHECK(arm_raises_event());
  CHECK(arm_raises_event());  // the event stood for the first only
  Await(receive_cq);
  CHECK_FALSE(arm_raises_event());  // the second is still there, but has been announced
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

TEST_CASE_METHOD(Loop, "moving idle QPs to ERR does not overrun their CQ") {
  ibv_cq* cq = ibv_create_cq(context, 16, nullptr, channel, 0);
  ibv_qp* qp = nullptr;
  for (int i = 0; i < 100; ++i) {
    qp = MakeQp(cq);
    Connect(qp, MakeQp(cq));
    if (i == 99) REQUIRE(PostReceive(qp, 7) == 0);
    MoveTo(qp, IBV_QPS_ERR);
  }
  REQUIRE(ibv_req_notify_cq(cq, 1) == 0);
  LetHardwareRun();
  REQUIRE_FALSE(Readable(context->async_fd, 0));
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

TEST_CASE_METHOD(Loop, "each event wakes edge-triggered epoll, though older ones are unread") {
  const bool asynchronous = GENERATE(false, true);
  const int watcher = epoll_create1(EPOLL_CLOEXEC);
  epoll_event ready{.events = EPOLLIN | EPOLLET};
  REQUIRE(epoll_ctl(watcher, EPOLL_CTL_ADD, asynchronous ? context->async_fd : channel->fd,
                    &ready) == 0);
  for (int round = 0; round < 3; ++round) {
    if (asynchronous) {
      QpWithEvent(*this);
    } else {
      CqWithEvent(*this);
    }
    CHECK(epoll_wait(watcher, &ready, 1, kPatience) == 1);
  }
  close(watcher);
}

TEST_CASE_METHOD(Loop, "destroying a CQ takes back its unread event, and no other") {
  MakeNonBlocking(channel->fd);
  const std::vector cqs{CqWithEvent(*this), CqWithEvent(*this), CqWithEvent(*this),
                        CqWithEvent(*this)};
  CHECK(TakeEvent(channel) == cqs[0]);
  REQUIRE(ibv_destroy_cq(cqs[2]) == 0);
  REQUIRE(ibv_destroy_cq(cqs[0]) == 0);
  CHECK(TakeEvent(channel) == cqs[1]);
  CHECK(TakeEvent(channel) == cqs[3]);
  CHECK_FALSE(Readable(channel->fd, 0));
}

TEST_CASE_METHOD(Loop, "a channel holds more events than fit in a page") {
  constexpr int kEvents = 600;
  Ping();
  for (int event = 0; event < kEvents; ++event) {
    REQUIRE(ibv_req_notify_cq(receive_cq, 0) == 0);  // a completion waits, so each raises one
    LetHardwareRun();
  }
  MakeNonBlocking(channel->fd);
  for (int event = 0; event < kEvents; ++event) REQUIRE(TakeEvent(channel) == receive_cq);
  CHECK_FALSE(Readable(channel->fd, 0));
}

TEST_CASE_METHOD(Loop, "a channel loses no event, however many are unread") {
  constexpr int kEvents = 66'000;
  MoveTo(receiver, IBV_QPS_ERR);
  REQUIRE(PostReceive(receiver, 1) == 0);  // it is flushed, and so each arm raises an event
  LetHardwareRun();
  for (int event = 0; event < kEvents; ++event) ibv_req_notify_cq(receive_cq, 0);
  LetHardwareRun();
  int taken = 0;
  while (Readable(channel->fd, 0) && TakeEvent(channel) == receive_cq) ++taken;
  CHECK(taken == kEvents);
}

TEST_CASE_METHOD(Loop, "a destroy that is cancelled in its wait can be finished later") {
  ibv_cq* cq = CqWithEvent(*this);
  void* cq_context = nullptr;
  REQUIRE(ibv_get_cq_event(channel, &cq, &cq_context) == 0);
  ibv_qp* qp = QpWithEvent(*this);
  ibv_async_event event{};
  REQUIRE(ibv_get_async_event(context, &event) == 0);
  const std::array<std::function<int()>, 2> destroys{[&] { return ibv_destroy_cq(cq); },
                                                     [&] { return ibv_destroy_qp(qp); }};
  for (const auto& destroy : destroys) {
    Waiter destroyer(SYS_futex, destroy);
    destroyer.Cancel();
    destroyer.Join();
  }
  for (pthread_mutex_t* mutex : {&cq->mutex, &qp->mutex}) {
    REQUIRE(pthread_mutex_trylock(mutex) == 0);
    pthread_mutex_unlock(mutex);
  }
  ibv_ack_cq_events(cq, 1);
  ibv_ack_async_event(&event);
  for (const auto& destroy : destroys) CHECK(destroy() == 0);
}

TEST_CASE_METHOD(Loop, "destroying a CQ waits until its events are acknowledged") {
  ibv_cq* cq = CqWithEvent(*this);
  void* cq_context = nullptr;
  REQUIRE(ibv_get_cq_event(channel, &cq, &cq_context) == 0);
  Waiter destroyer(SYS_futex, [&] { return ibv_destroy_cq(cq); });
  CHECK_FALSE(destroyer.returned());
  ibv_ack_cq_events(cq, 1);
  CHECK(destroyer.Join() == 0);
}

TEST_CASE_METHOD(Loop, "destroying a QP waits until its events are acknowledged") {
  ibv_qp* qp = QpWithEvent(*this);
  ibv_async_event event{};
  REQUIRE(ibv_get_async_event(context, &event) == 0);
  Waiter destroyer(SYS_futex, [&] { return ibv_destroy_qp(qp); });
  CHECK_FALSE(destroyer.returned());
  ibv_ack_async_event(&event);
  CHECK(destroyer.Join() == 0);
}

#ifndef __SANITIZE_THREAD__  // to which closing a descriptor under its reader is a race
TEST_CASE("waiters outlive their channel and their device, and then fail") {
  auto device = std::make_unique<Device>();
  ibv_context* context = device->context;
  ibv_comp_channel* channel = ibv_create_comp_channel(context);
  ibv_cq* cq = device->MakeCq(channel);
  Waiter completion(SYS_read, [&] {
    ibv_cq* which = nullptr;
    void* cq_context = nullptr;
    return ibv_get_cq_event(channel, &which, &cq_context);
  });
  Waiter asynchronous(SYS_read, [&] {
    ibv_async_event event{};
    return ibv_get_async_event(context, &event);
  });
  CHECK(ibv_destroy_cq(cq) == 0);
  CHECK(ibv_destroy_comp_channel(channel) == 0);
  device.reset();
  const Device next;  // which takes the same descriptor numbers
  CHECK(completion.Join() == -1);
  CHECK(asynchronous.Join() == -1);
  CHECK_FALSE(Readable(next.context->async_fd, 0));
}
#endif

TEST_CASE("once a device is closed, no event can reach a thread that waited on it") {
  auto device = std::make_unique<Device>();
  const int waited_on = dup(device->context->async_fd);
  device.reset();
  pollfd state{waited_on, POLLIN, 0};
  CHECK((poll(&state, 1, 0) == 1 && state.revents == POLLHUP));
  close(waited_on);
}

TEST_CASE_METHOD(Loop, "a thread can be cancelled while it waits for an event") {
  Waiter waiter(SYS_read, [&] { return TakeEvent(channel) != nullptr ? 1 : 2; });
  waiter.Cancel();
  CHECK(waiter.Join() == 0);
  REQUIRE(ibv_req_notify_cq(receive_cq, 0) == 0);
  Ping();
  CHECK(TakeEvent(channel) == receive_cq);
}

// Those that libibverbs answers by itself, from files, are the same as with any device.
TEST_CASE_METHOD(Loop, "the provider's verbs are no cancellation points") {
  char* page = MapPages(1);
  ibv_ah_attr address{.is_global = 1, .port_num = 1};
  REQUIRE(ibv_query_gid(context, 1, 0, &address.grh.dgid) == 0);
  bool finished = false;
  std::thread([&] {
    pthread_cancel(pthread_self());
    ibv_wc wc{};
    for (int poll = 0; poll < 100; ++poll) ibv_poll_cq(receive_cq, 1, &wc);
    ibv_req_notify_cq(receive_cq, 0);
    Ping();
    ibv_cq* cq = MakeCq(channel);
    ibv_qp* qp = MakeQp(cq);
    MoveTo(receiver, IBV_QPS_ERR);
    ibv_ah_attr no_grh{.port_num = 1};
    finished = ibv_resize_cq(cq, 8) == 0 && ibv_destroy_qp(qp) == 0 && ibv_destroy_cq(cq) == 0 &&
               ibv_dereg_mr(Register(page, kPage)) == 0 && ibv_create_ah(pd, &no_grh) == nullptr &&
               ibv_destroy_ah(ibv_create_ah(pd, &address)) == 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
  }).join();
  CHECK(finished);
}

TEST_CASE_METHOD(Loop, "a channel follows its descriptor through dup and a raw close") {
  const int number = channel->fd;
  channel->fd = dup(number);
  REQUIRE(syscall(SYS_close, number) == 0);
  std::array<int, 2> other{};
  REQUIRE(pipe(other.data()) == 0);
  REQUIRE(other[0] == number);
  ibv_cq* cq = CqWithEvent(*this);
  CHECK(TakeEvent(channel) == cq);

  // The pipe that has taken its number is an ordinary one.
  std::array<char, 16> bytes{};
  CHECK((write(other[0], bytes.data(), bytes.size()) == -1 && errno == EBADF));
  close(other[1]);
  CHECK(read(other[0], bytes.data(), bytes.size()) == 0);
  close(other[0]);
}

}  // namespace
}  // namespace belfry::preload::test
