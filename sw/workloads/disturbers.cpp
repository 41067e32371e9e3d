#include "sw/workloads/disturbers.h"

#include <array>
#include <deque>
#include <optional>

#include "sw/workloads/steps.h"
#include "sw/workloads/stream.h"

namespace belfry::workloads {
namespace {

using hal::kPageSize;
constexpr uint32_t kSmall = 64;

// Registers and frees a region on each host in turn.
class Regions : public Disturber {
 public:
  Regions(Node& requester, Node& responder, uint64_t /*seed*/) : nodes_{&requester, &responder} {}

  void Pump() override { const Buffer region(*nodes_.at(rounds_++ % 2), 16 * kPageSize); }
  [[nodiscard]] uint64_t rounds() const override { return rounds_; }

 private:
  std::array<Node*, 2> nodes_;
  uint64_t rounds_ = 0;
};

// Makes a QP, connects it and destroys it, on each host in turn.
class Qps : public Disturber {
 public:
  Qps(Node& requester, Node& responder, uint64_t /*seed*/)
      : nodes_{&requester, &responder}, cqs_{Cq(requester), Cq(responder)} {}

  void Pump() override {
    const size_t host = rounds_ % 2;
    if (!qp_) {
      qp_.emplace(*nodes_.at(host), cqs_.at(host), cqs_.at(host));
    } else if (!connected_) {
      qp_->Connect(nodes_.at(1 - host)->gid(), qp_->number(), {});
      connected_ = true;
    } else {
      qp_.reset();
      connected_ = false;
      ++rounds_;
    }
  }
  [[nodiscard]] uint64_t rounds() const override { return rounds_; }

 private:
  std::array<Node*, 2> nodes_;
  std::array<Cq, 2> cqs_;
  std::optional<Qp> qp_;
  bool connected_ = false;
  uint64_t rounds_ = 0;
};

// A stream that never ends.
class Flood : public Disturber {
 public:
  Flood(Node& requester, Node& responder, StreamSpec spec)
      : stream_(requester, responder, Endless(spec)) {}

  void Pump() override {
    stream_.Pump();
    if (stream_.error()) throw Failure(stream_.DescribeError());
  }
  [[nodiscard]] uint64_t rounds() const override { return stream_.checked_messages(); }

 private:
  static StreamSpec Endless(StreamSpec spec) {
    spec.messages = uint64_t{1} << 48;
    return spec;
  }

  Stream stream_;
};

// QPs whose sends never find a receive, and try again after the shortest wait.
class RnrStorm : public Disturber {
 public:
  RnrStorm(Node& requester, Node& responder, uint64_t /*seed*/) : requester_(requester) {
    while (pairs_.size() < kQps) pairs_.emplace_back(requester, responder);
    naks_before_ = requester.Counter("rnr_naks_received");
    for (Pair& pair : pairs_) {
      for (int i = 0; i < kSends; ++i) pair.a.qp.Post({.sges = {pair.a.buffer.Sge(0, kSmall)}});
    }
  }

  void Pump() override {
    Pair& pair = pairs_[turn_++ % kQps];
    Verify(!pair.a.send_cq.Poll(), "a send that has no receive ended");
  }
  [[nodiscard]] uint64_t rounds() const override {
    return requester_.Counter("rnr_naks_received") - naks_before_;
  }

 private:
  static constexpr size_t kQps = 24;
  static constexpr int kSends = 16;

  Node& requester_;
  std::deque<Pair> pairs_;
  uint64_t naks_before_ = 0;
  size_t turn_ = 0;
};

// A write with a wrong key takes both ends to ERR and flushes their queues. They are then reset
// and connected again.
class Failures : public Disturber {
 public:
  Failures(Node& requester, Node& responder, uint64_t /*seed*/) : pair_(requester, responder) {}

  void Pump() override {
    auto& [a, b] = pair_;
    if (unfinished_ == 0) return Provoke();
    if (const auto completion = a.send_cq.Poll()) {
      const ibv_wc_status expected =
          completion->wr_id == 0 ? IBV_WC_REM_ACCESS_ERR : IBV_WC_WR_FLUSH_ERR;
      Verify(completion->status == expected, Describe(*completion));
    } else if (const auto receive = b.receive_cq.Poll()) {
      Verify(receive->status == IBV_WC_WR_FLUSH_ERR, Describe(*receive));
    } else {
      return;
    }
    if (--unfinished_ != 0) return;
    AwaitEvent(b.qp.node(), IBV_EVENT_QP_ACCESS_ERR);
    a.qp.MoveTo(IBV_QPS_RESET);
    b.qp.MoveTo(IBV_QPS_RESET);
    // Packets of the last round may still be on their way, so the PSNs move on.
    Connect(a.qp, b.qp, {.send_psn = static_cast<uint32_t>(++rounds_ % 4096 * 4096)});
  }
  [[nodiscard]] uint64_t rounds() const override { return rounds_; }

 private:
  static constexpr uint64_t kRequests = 32;

  void Provoke() {
    auto& [a, b] = pair_;
    Remote wrong = b.buffer.At(0);
    wrong.key ^= 1;
    for (uint64_t id = 0; id < kRequests; ++id) b.qp.PostReceive(id, {b.buffer.Sge(0, kSmall)});
    for (uint64_t id = 0; id < kRequests; ++id) {
      a.qp.Post({id, IBV_WR_RDMA_WRITE, {a.buffer.Sge(0, kSmall)}, wrong});
    }
    unfinished_ = 2 * kRequests;
  }

  Pair pair_;
  uint64_t unfinished_ = 0;
  uint64_t rounds_ = 0;
};

// Writes and reads whose pages are absent at both ends.
class PageFaults : public Disturber {
 public:
  PageFaults(Node& requester, Node& responder, uint64_t seed) : random_(seed) {
    while (lanes_.size() < kQps) lanes_.emplace_back(requester, responder);
  }

  void Pump() override {
    const size_t index = turn_++ % kQps;
    Lane& lane = lanes_[index];
    auto& [a, b] = lane.pair;
    const bool reads = index % 2 != 0;
    const Bytes source = (reads ? b : a).buffer.bytes(0, kSmall);
    if (lane.data) {
      const auto completion = a.send_cq.Poll();
      if (!completion) return;
      Verify(completion->status == IBV_WC_SUCCESS, Describe(*completion));
      VerifyData((reads ? a : b).buffer.bytes(0, kSmall), *lane.data);
      ++rounds_;
    }
    lane.data.emplace(random_.Next()).Fill(source);
    a.qp.node().Evict(a.buffer.bytes());
    b.qp.node().Evict(b.buffer.bytes());
    a.qp.Post({.opcode = reads ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
               .sges = {a.buffer.Sge(0, kSmall)},
               .remote = b.buffer.At(0)});
  }
  [[nodiscard]] uint64_t rounds() const override { return rounds_; }

 private:
  static constexpr size_t kQps = 4;

  struct Lane {
    Lane(Node& requester, Node& responder)
        : pair(requester, responder, {}, {}, kPageSize, kOnDemandAccess) {}

    Pair pair;
    std::optional<Pattern> data;  // of the request that is under way
  };

  Random random_;
  std::deque<Lane> lanes_;
  size_t turn_ = 0;
  uint64_t rounds_ = 0;
};

template <typename T>
std::unique_ptr<Disturber> Start(Node& requester, Node& responder, uint64_t seed) {
  return std::make_unique<T>(requester, responder, seed);
}

template <Operation kOperation, uint64_t kSpan>
std::unique_ptr<Disturber> StartFlood(Node& requester, Node& responder, uint64_t seed) {
  return std::make_unique<Flood>(
      requester, responder,
      StreamSpec{.operation = kOperation, .size = kSmall, .seed = seed, .span = kSpan});
}

constexpr DisturberKind kKinds[] = {
    {"regions", "regions", Start<Regions>},
    {"qps", "QPs", Start<Qps>},
    {"atomics", "atomics", StartFlood<Operation::kAtomic, 0>},
    {"rnr", "RNR NAKs", Start<RnrStorm>},
    {"failures", "failures", Start<Failures>},
    {"faults", "faulting requests", Start<PageFaults>},
    {"misses", "scattered writes", StartFlood<Operation::kWrite, uint64_t{256} << 20>},
};

}  // namespace

std::span<const DisturberKind> DisturberKinds() { return kKinds; }

}  // namespace belfry::workloads
