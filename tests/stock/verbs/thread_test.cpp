// Many threads on shared objects. Build with BELFRY_SANITIZE=thread to look for races as well.
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <functional>
#include <future>
#include <numeric>
#include <thread>
#include <vector>

#include "tests/stock/verbs/endpoint.h"
#include "tests/support/catch.h"

namespace belfry::preload::test {
namespace {

constexpr size_t kThreads = 3;
constexpr size_t kEach = 150;
constexpr size_t kTotal = kThreads * kEach;

class Threads {
 public:
  void Start(size_t count, const std::function<void(size_t)>& body) {
    for (size_t i = 0; i < count; ++i) running_.push_back(std::async(std::launch::async, body, i));
  }
  // Rethrows a thread's failure.
  void Join() {
    for (auto& thread : running_) thread.get();
  }

 private:
  std::vector<std::future<void>> running_;
};

// Counts how often each request completed.
class Tally {
 public:
  // Takes what is there; false if that was nothing.
  bool Poll(ibv_cq* cq) {
    std::array<ibv_wc, 4> completions{};
    const int count = ibv_poll_cq(cq, completions.size(), completions.data());
    Expect(count >= 0, "ibv_poll_cq");
    for (int i = 0; i < count; ++i) {
      ++seen_.at(completions.at(i).wr_id);
      if (completions.at(i).status != IBV_WC_SUCCESS) ++failed_;
      ++total_;
    }
    return count != 0;
  }
  void PollAll(ibv_cq* cq) {
    while (!done()) Poll(cq);
  }

  [[nodiscard]] bool done() const { return total_ >= kTotal; }
  [[nodiscard]] size_t total() const { return total_; }
  [[nodiscard]] size_t failed() const { return failed_; }
  [[nodiscard]] bool each_once() const {
    return std::all_of(seen_.begin(), seen_.end(), [](const auto& count) { return count == 1; });
  }

 private:
  std::array<std::atomic<int>, kTotal> seen_{};
  std::atomic<size_t> total_ = 0;
  std::atomic<size_t> failed_ = 0;
};

// Posts this thread's share, waiting whenever the queue is full.
void PostShare(size_t thread, const std::function<int(uint64_t)>& post) {
  for (uint64_t id = thread * kEach; id < (thread + 1) * kEach; ++id) {
    int error = 0;
    while ((error = post(id)) == ENOMEM) std::this_thread::yield();
    Expect(error == 0, "posting");
  }
}

TEST_CASE("threads share a QP and a CQ, which is resized, while others make and destroy objects") {
  const Device near(0);
  const Device far(1);
  ibv_cq* cq = near.MakeCq();
  ibv_qp* qp = near.MakeQp(cq);
  Connect(qp, far.MakeQp(far.MakeCq()));
  uint64_t counter = 0;
  std::vector<uint64_t> results(kTotal);
  const ibv_sge target = SgeOf(far.Register(&counter, 8), &counter, 8);
  const ibv_mr* region = near.Register(results.data(), 8 * kTotal);

  Tally tally;
  Threads threads;
  threads.Start(kThreads, [&](size_t thread) {
    PostShare(thread, [&](uint64_t id) {
      return Post(qp, id, IBV_WR_ATOMIC_FETCH_AND_ADD, SgeOf(region, &results[id], 8), target);
    });
  });
  threads.Start(2, [&](size_t) { tally.PollAll(cq); });
  threads.Start(2, [&](size_t thread) {
    for (int round = 0; round < 10; ++round) {
      char* page = MapPages(1);
      ibv_mr* passing = near.Register(page, kPage, thread == 0 ? 0 : IBV_ACCESS_ON_DEMAND);
      ibv_qp* idle = near.MakeQp(cq);
      Expect(munmap(page, kPage) == 0, "munmap");
      Expect(ibv_resize_cq(cq, 100 << round % 3) == 0, "ibv_resize_cq");
      Expect(ibv_destroy_qp(idle) == 0 && ibv_dereg_mr(passing) == 0, "destroying");
    }
  });
  threads.Join();

  CHECK(tally.each_once());
  CHECK(tally.failed() == 0);
  CHECK(counter == kTotal);
  std::sort(results.begin(), results.end());
  std::vector<uint64_t> expected(kTotal);
  std::iota(expected.begin(), expected.end(), 0);
  CHECK(results == expected);
}

TEST_CASE("threads share an SRQ, and one that sleeps on the channel misses no completion") {
  const Device near(0);
  const Device far(1);
  ibv_srq_init_attr init{.attr = {.max_wr = 32, .max_sge = 1}};
  ibv_srq* srq = ibv_create_srq(far.pd, &init);
  ibv_comp_channel* channel = ibv_create_comp_channel(far.context);
  ibv_cq* send_cq = near.MakeCq();
  ibv_cq* receive_cq = far.MakeCq(channel);
  std::array<ibv_qp*, kThreads> senders{};
  std::array<ibv_qp*, kThreads> receivers{};
  for (size_t i = 0; i < kThreads; ++i) {
    Connect(senders.at(i) = near.MakeQp(send_cq), receivers.at(i) = far.MakeQp(receive_cq, srq));
  }

  Tally sent;
  Tally received;
  Threads threads;
  threads.Start(kThreads, [&](size_t thread) {
    PostShare(thread, [&](uint64_t id) { return PostReceive(receivers.at(thread), id); });
  });
  threads.Start(kThreads, [&](size_t thread) {
    PostShare(thread, [&](uint64_t id) { return Post(senders.at(thread), id, IBV_WR_SEND); });
  });
  threads.Start(1, [&](size_t) { sent.PollAll(send_cq); });
  threads.Start(1, [&](size_t) {
    while (!received.done()) {
      Expect(ibv_req_notify_cq(receive_cq, 0) == 0, "ibv_req_notify_cq");
      if (!received.Poll(receive_cq)) TakeEvent(channel);
    }
  });
  threads.Join();

  CHECK(sent.each_once());
  CHECK(received.each_once());
  CHECK(sent.failed() + received.failed() == 0);
}

TEST_CASE("each request completes once when its QP fails under posting threads") {
  const Device device;
  ibv_cq* cq = device.MakeCq();
  ibv_qp* qp = device.MakeQp(cq);
  Connect(qp, device.MakeQp(device.MakeCq()));

  Tally tally;
  Threads threads;
  threads.Start(kThreads, [&](size_t thread) {
    PostShare(thread, [&](uint64_t id) { return Post(qp, id, IBV_WR_RDMA_WRITE); });
  });
  while (tally.total() < kEach) tally.Poll(cq);
  MoveTo(qp, IBV_QPS_ERR);
  threads.Start(2, [&](size_t) { tally.PollAll(cq); });
  threads.Join();

  CHECK(tally.each_once());
  CHECK(tally.failed() > 0);
  CHECK(tally.failed() <= kTotal - kEach);
}

}  // namespace
}  // namespace belfry::preload::test
