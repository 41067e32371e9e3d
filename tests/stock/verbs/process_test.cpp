// The provider as part of a process: fork and exec, limits, and verbs that it lacks.
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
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

// The child fails by throwing.
int StatusOfChild(const std::function<void()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    try {
      body();
    } catch (const std::exception& failure) {
      std::fprintf(stderr, "in the child: %s\n", failure.what());
      _exit(1);
    }
    _exit(0);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  return status;
}

TEST_CASE_METHOD(Loop, "a child uses inherited queues and channels") {
  CHECK(StatusOfChild([&] {
          Expect(ibv_req_notify_cq(receive_cq, 0) == 0, "ibv_req_notify_cq");
          Ping();
          Expect(TakeEvent(channel) == receive_cq && Await(receive_cq).wr_id == 1, "receiving");
        }) == 0);
}

TEST_CASE_METHOD(Link, "a child registers its own pages, and so does its child") {
  char* page = MapPages(1);
  page[0] = 'p';
  const auto holds = [&](char own) {
    page[0] = own;
    ibv_cq* cq = requester.MakeCq();
    ibv_qp* qp = requester.MakeQp(cq);
    Connect(qp, target.MakeQp(target.MakeCq()));
    Expect(Post(qp, 1, IBV_WR_RDMA_WRITE, SgeOf(requester.Register(page, 1), page, 1),
                SgeOf(target.Register(page, 2), page + 1, 1)) == 0,
           "posting");
    Expect(Await(cq).status == IBV_WC_SUCCESS && page[1] == own, "copying within the child");
  };
  CHECK(StatusOfChild([&] {
          holds('c');
          Expect(StatusOfChild([&] { holds('g'); }) == 0, "the grandchild");
          holds('d');
        }) == 0);
  CHECK(Read(target.Register(page, 2), page, 2) == std::string("p\0", 2));
}

TEST_CASE_METHOD(Loop, "a child's exit or close leaves the parent's objects alive") {
  const bool uses = GENERATE(false, true);
  const bool closes = GENERATE(false, true);
  CHECK(StatusOfChild([&] {
          if (uses) Expect(ibv_alloc_pd(context) != nullptr, "ibv_alloc_pd");
          if (closes) ibv_close_device(context);
        }) == 0);
  REQUIRE(ibv_req_notify_cq(receive_cq, 0) == 0);
  Ping();
  CHECK(TakeEvent(channel) == receive_cq);
}

// Far more doorbells than the simulator takes in one turn. They ask for nothing.
void RingBacklog(const Loop& loop) {
  for (int i = 0; i < 4000; ++i) Expect(ibv_req_notify_cq(loop.receive_cq, 1) == 0, "arming");
}

TEST_CASE_METHOD(Loop, "what a child posts just before it exits is carried out") {
  char* page = MapPages(1);
  const ibv_mr* region = Register(page, kPage);
  page[0] = 'a';
  CHECK(StatusOfChild([&] {
          RingBacklog(*this);
          Post(sender, 1, IBV_WR_RDMA_WRITE, SgeOf(region, page, 1), SgeOf(region, page + 1, 1));
        }) == 0);
  // The first may be answered in the same turn as the child's end is seen.
  for (int query = 0; query < 3; ++query) LetHardwareRun();
  CHECK(page[1] == 'a');
}

TEST_CASE_METHOD(Loop, "what a parent posts before a fork goes ahead of the child's requests") {
  RingBacklog(*this);
  REQUIRE(Post(sender, 1, IBV_WR_RDMA_WRITE) == 0);
  CHECK(StatusOfChild([&] {
          LetHardwareRun();
          ibv_wc wc{};
          Expect(ibv_poll_cq(send_cq, 1, &wc) == 1, "finding the parent's write done");
        }) == 0);
}

TEST_CASE("closing a device waits for its end, though there has been a fork") {
  for (int round = 0; round < 10; ++round) {
    auto loop = std::make_unique<Loop>();
    const int waited_on = dup(loop->context->async_fd);
    REQUIRE(StatusOfChild([] {}) == 0);
    RingBacklog(*loop);
    loop.reset();
    pollfd state{waited_on, POLLIN, 0};
    CHECK((poll(&state, 1, 0) == 1 && state.revents == POLLHUP));
    close(waited_on);
  }
}

// The parent's waiter shares the channel with the child, and so gets the child's event.
TEST_CASE("an event that comes after a parent has closed the device names a sound CQ") {
  auto loop = std::make_unique<Loop>();
  ibv_comp_channel* const channel = loop->channel;
  ibv_cq* const expected = loop->receive_cq;
  expected->cq_context = &loop;
  std::array<int, 2> closed{};
  REQUIRE(pipe(closed.data()) == 0);
  const pid_t child = fork();
  if (child == 0) {
    alarm(kPatience / 1000);
    Readable(closed[0], kPatience);
    ibv_req_notify_cq(expected, 0);
    loop->Ping();
    loop->LetHardwareRun();
    pause();  // its end would take the event back
  }
  mallopt(M_PERTURB, 0xa5);  // NOLINT(concurrency-mt-unsafe): spoils what is freed
  loop.reset();
  REQUIRE(write(closed[1], "", 1) == 1);
  ibv_cq* cq = nullptr;
  void* cq_context = nullptr;
  const int result = ibv_get_cq_event(channel, &cq, &cq_context);
  kill(child, SIGKILL);
  REQUIRE(waitpid(child, nullptr, 0) == child);
  REQUIRE(result == 0);
  CHECK((cq == expected && cq_context == &loop));
  ibv_ack_cq_events(cq, 1);
}

TEST_CASE("a CQ whose event was read outlasts its device") {
  auto loop = std::make_unique<Loop>();
  REQUIRE(ibv_req_notify_cq(loop->receive_cq, 0) == 0);
  loop->Ping();
  ibv_cq* cq = nullptr;
  void* cq_context = nullptr;
  REQUIRE(ibv_get_cq_event(loop->channel, &cq, &cq_context) == 0);
  mallopt(M_PERTURB, 0xa5);  // NOLINT(concurrency-mt-unsafe): spoils what is freed
  loop.reset();
  ibv_ack_cq_events(cq, 1);
  CHECK(ibv_req_notify_cq(cq, 0) == EIO);
}

int CountRings() {
  std::ifstream maps("/proc/self/maps");
  int count = 0;
  for (std::string line; std::getline(maps, line);) count += line.find("memfd:") != line.npos;
  return count;
}

TEST_CASE("closing a device frees what the program has left, also after a fork") {
  const int before = CountRings();
  {
    const Loop loop;
    REQUIRE(CountRings() > before);
    if (GENERATE(false, true)) REQUIRE(StatusOfChild([] {}) == 0);
  }
  CHECK(CountRings() == before);
}

TEST_CASE("closing a device frees it after an event of the port", "[.flapping]") {
  const int before = CountRings();
  {
    const Loop loop;
    ibv_async_event event{};
    REQUIRE(Readable(loop.context->async_fd, kPatience));
    REQUIRE(ibv_get_async_event(loop.context, &event) == 0);
    CHECK(event.element.port_num == 1);
    ibv_ack_async_event(&event);
  }
  CHECK(CountRings() == before);
}

TEST_CASE_METHOD(Loop, "a child finds no lock held by its parent's other threads") {
  ibv_cq_init_attr_ex shape{.cqe = 16};
  ibv_cq_ex* const batched = ibv_create_cq_ex(context, &shape);
  ibv_qp* const writer = MakeQp(ibv_cq_ex_to_cq(batched));
  Connect(writer, MakeQp(send_cq));
  REQUIRE(Post(writer, 1, IBV_WR_RDMA_WRITE) == 0);
  ibv_poll_cq_attr none{};
  std::thread([&] {  // it never ends its batch
    while (ibv_start_poll(batched, &none) == ENOENT) {
    }
  })
      .join();

  char* page = MapPages(1);
  const auto work = [&] {
    ibv_wc wc{};
    Expect(ibv_destroy_qp(MakeQp(receive_cq)) == 0 && ibv_dereg_mr(Register(page, kPage)) == 0 &&
               ibv_poll_cq(receive_cq, 1, &wc) == 0,
           "working");
  };
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) work();
  });
  for (int round = 0; round < 10; ++round) {
    REQUIRE(StatusOfChild([&] {
              alarm(kPatience / 1000);
              work();
              Expect(ibv_start_poll(batched, &none) == ENOENT, "polling");
            }) == 0);
  }
}

TEST_CASE_METHOD(Loop, "a child's destroy reaches the parent's object") {
  CHECK(StatusOfChild([&] { Expect(ibv_destroy_qp(sender) == 0, "ibv_destroy_qp"); }) == 0);
  ibv_qp_attr attributes{};
  ibv_qp_init_attr init{};
  CHECK(ibv_query_qp(sender, &attributes, IBV_QP_STATE, &init) == EINVAL);
  CHECK(ibv_query_qp(receiver, &attributes, IBV_QP_STATE, &init) == 0);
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

TEST_CASE("a child that has closed every descriptor finds its contexts dead, and harms no file") {
  const Device device;
  CHECK(StatusOfChild([&] {
          closefrom(STDERR_FILENO + 1);
          std::array<int, 32> ends{};
          for (size_t i = 0; i < ends.size(); i += 2) {
            Expect(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, &ends.at(i)) == 0, "socketpair");
          }
          Expect(ibv_alloc_pd(device.context) == nullptr && errno == EIO, "refusing");
          for (const int end : ends) Expect(!Readable(end, 0), "leaving the new sockets alone");
        }) == 0);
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

#ifndef __SANITIZE_ADDRESS__  // UBSan, which comes with it, needs descriptors to check types
TEST_CASE_METHOD(Loop, "a verb that lacks a descriptor gives EMFILE, and works once it has one") {
  ibv_qp_init_attr init{nullptr, send_cq, send_cq, nullptr, {1, 1, 1, 1, 0}, IBV_QPT_RC, 0};
  ibv_srq_init_attr shared{.attr = {.max_wr = 1}};
  const std::array<std::function<void*()>, 6> verbs{
      [&] { return ibv_resize_cq(send_cq, 1000) == 0 ? send_cq : nullptr; },
      [&] { return ibv_create_cq(context, 1, nullptr, nullptr, 0); },
      [&] { return ibv_create_qp(pd, &init); },
      [&] { return ibv_create_srq(pd, &shared); },
      [&] { return ibv_create_comp_channel(context); },
      [&] { return ibv_open_device(context->device); }};
  rlimit limit{};
  REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0);
  const rlimit low{128, limit.rlim_max};
  REQUIRE(setrlimit(RLIMIT_NOFILE, &low) == 0);
  std::vector<int> fillers;
  for (const auto& verb : verbs) {
    INFO("verb " << &verb - verbs.data());
    for (int filler = 0; (filler = dup(STDERR_FILENO)) >= 0;) fillers.push_back(filler);
    REQUIRE(verb() == nullptr);
    do {
      REQUIRE(errno == EMFILE);
      close(fillers.back());
      fillers.pop_back();
    } while (verb() == nullptr);
  }
  for (const int filler : fillers) close(filler);
  setrlimit(RLIMIT_NOFILE, &limit);
  Ping();
}
#endif

TEST_CASE_METHOD(Link, "the read that ends UCX's fence needs no key, but only beside UCX") {
  const auto read = [&](uint32_t key, uint64_t address, uint32_t length) {
    char* page = MapPages(1);
    ibv_cq* cq = requester.MakeCq();
    ibv_qp* qp = requester.MakeQp(cq);
    Connect(qp, target.MakeQp(target.MakeCq()));
    Expect(Post(qp, 1, IBV_WR_RDMA_READ, SgeOf(requester.Register(page, length), page, length),
                {.addr = address, .length = length, .lkey = key}) == 0,
           "posting");
    return Await(cq).status;
  };
  CHECK(read(0xff, 0, 8) == IBV_WC_REM_ACCESS_ERR);
  REQUIRE(dlopen("libuct.so.0", RTLD_LAZY) != nullptr);
  CHECK(read(0xff, 0, 8) == IBV_WC_SUCCESS);
  CHECK(read(0xfe, 0, 8) == IBV_WC_REM_ACCESS_ERR);
  CHECK(read(0xff, 8, 8) == IBV_WC_REM_ACCESS_ERR);
  CHECK(read(0xff, 0, 16) == IBV_WC_REM_ACCESS_ERR);
}

// Hidden, because it needs a newer rdma-core than the distribution's: see BELFRY_RDMA_PREFIX.
TEST_CASE_METHOD(Link, "ibv_reg_mr_ex registers memory by its address", "[.newer]") {
  struct Attributes {  // ibv_mr_init_attr
    size_t length;
    int access;
    uint64_t comp_mask;
    uint64_t iova;
    void* addr;
    std::array<uint64_t, 8> rest;
  };
  constexpr uint64_t kIova = 1;
  constexpr uint64_t kAddress = 2;
  constexpr uint64_t kDmaBuf = 4 | 8;
  const auto reg_mr_ex =
      reinterpret_cast<ibv_mr* (*)(ibv_pd*, Attributes*)>(dlsym(RTLD_DEFAULT, "ibv_reg_mr_ex"));
  REQUIRE(reg_mr_ex != nullptr);
  char* pages = MapPages(2);
  Attributes attributes{kPage, kWritable, kAddress, 0, pages, {}};
  const ibv_mr* region = reg_mr_ex(target.pd, &attributes);
  REQUIRE(region != nullptr);
  CHECK(Write(region, pages, "a") == IBV_WC_SUCCESS);

  attributes.comp_mask |= kIova;
  attributes.iova = reinterpret_cast<uintptr_t>(pages + kPage);
  REQUIRE((region = reg_mr_ex(target.pd, &attributes)) != nullptr);
  CHECK(Write(region, pages + kPage + 1, "b") == IBV_WC_SUCCESS);
  CHECK(std::string(pages) == "ab");

  attributes.comp_mask = kIova | kDmaBuf;
  CHECK((reg_mr_ex(target.pd, &attributes) == nullptr && errno == EOPNOTSUPP));
}

TEST_CASE_METHOD(Loop, "what is not supported says so") {
  const auto refused = [](const void* object) { return object == nullptr && errno == EOPNOTSUPP; };
  ibv_wq_init_attr wq{};
  ibv_flow_attr flow{};
  ibv_alloc_dm_attr memory{};
  ibv_counters_init_attr counters{};
  ibv_qp_init_attr raw{nullptr, send_cq, send_cq, nullptr, {1, 1, 1, 1, 0}, IBV_QPT_RAW_PACKET, 0};
  CHECK(refused(ibv_create_wq(context, &wq)));
  CHECK(refused(ibv_create_flow(sender, &flow)));
  CHECK(refused(ibv_alloc_dm(context, &memory)));
  CHECK(refused(ibv_create_counters(context, &counters)));
  CHECK(refused(ibv_alloc_null_mr(pd)));
  CHECK(refused(ibv_create_qp(pd, &raw)));
  CHECK(ibv_import_device(context->cmd_fd) == nullptr);
  CHECK(refused(ibv_import_pd(context, pd->handle)));
  CHECK(refused(ibv_import_mr(pd, 1)));
  CHECK(refused(ibv_reg_dmabuf_mr(pd, 0, 1, 0, 0, 0)));
  CHECK(ibv_qp_to_qp_ex(sender) == nullptr);
  Ping();
}

}  // namespace
}  // namespace belfry::preload::test
