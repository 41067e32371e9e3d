// receive_drain beside a model of the receiver's queues, whose items say whether they were inside
// when the hold began.
#include <algorithm>
#include <array>
#include <deque>

#include "Vreceive_drain.h"
#include "rtl/dv/bench.h"
#include "rtl_types/receiver_pkg.h"

namespace belfry::bench {
namespace {

class Bench : public Clocked<Vreceive_drain> {
 public:
  Bench() { Reset(0); }

  // Other packets go on entering. A stop of the held QP may come at any moment.
  void Drain() {
    holding_ = true;
    marks_ = true;
    Step();
    RunUntil([&] { return drained_; }, 20'000);
    for (const Queue& queue : queues_) REQUIRE(std::ranges::count(queue, true) == 0);
  }

  void Release() {
    holding_ = drained_ = false;
    Step();
  }

  std::array<double, 6> chances{};  // of a packet's entering, and then of leaving each queue
  bool stops = false;

 private:
  using Queue = std::deque<bool>;  // true for an item that the command must wait for
  enum Place : uint8_t { kEngine, kRetirer, kReport, kFirstOutput, kSecondOutput, kPlaces };
  static constexpr std::array<size_t, kPlaces> kDepths = {8, 8, 1, 2, 2};

  [[nodiscard]] bool HasRoom(size_t place) const {
    return queues_.at(place).size() < kDepths.at(place);
  }

  void Drive() override {
    auto& top = rtl();
    for (size_t place = 0; place < kPlaces; ++place) {
      leaves_.at(place) = !queues_.at(place).empty() && Chance(chances.at(place + 1));
    }
    output_ = kReport + Below(3);
    // A packet is executed for two cycles at least.
    leaves_[kEngine] &=
        HasRoom(kRetirer) && queues_[kEngine].size() > (top.packet_enters_i ? 1 : 0);
    leaves_[kRetirer] &= HasRoom(output_);
    stop_enters_ = stopping_ && HasRoom(kRetirer) && Chance(0.3);
    leaves_[kEngine] &= !stop_enters_;
    top.hold_i = holding_;
    top.packet_enters_i = HasRoom(kEngine) && Chance(chances[0]);
    top.packet_leaves_i = leaves_[kEngine];
    top.interrupting_i = stopping_;
    top.retire_enters_i = leaves_[kEngine] || stop_enters_;
    top.retire_leaves_i = leaves_[kRetirer];
    top.reporting_i = !queues_[kReport].empty();
    top.output_valid_i =
        (queues_[kFirstOutput].empty() ? 0 : 1) | (queues_[kSecondOutput].empty() ? 0 : 2);
    top.output_done_i = (leaves_[kFirstOutput] ? 1 : 0) | (leaves_[kSecondOutput] ? 2 : 0);
  }

  void Sample() override {
    auto& top = rtl();
    drained_ = holding_ && !top.busy_o;
    if (top.packet_enters_i) queues_[kEngine].push_back(false);
    if (std::exchange(marks_, false)) {
      for (Queue& queue : queues_) std::ranges::fill(queue, true);
    }
    REQUIRE(!(drained_ && stopping_));
    if (stop_enters_) queues_[kRetirer].push_back(true);
    stopping_ = stopping_ ? !stop_enters_ : holding_ && Chance(0.1) && std::exchange(stops, false);
    for (size_t place = kPlaces; place-- > 0;) {
      if (!leaves_.at(place)) continue;
      Queue& queue = queues_.at(place);
      if (place <= kRetirer) queues_.at(place == kEngine ? +kRetirer : output_).push_back(queue[0]);
      queue.pop_front();
    }
  }

  std::array<Queue, kPlaces> queues_;
  std::array<bool, kPlaces> leaves_{};
  size_t output_ = kReport;
  bool holding_ = false;
  bool marks_ = false;
  bool drained_ = false;
  bool stopping_ = false;
  bool stop_enters_ = false;
};

TEST_CASE_METHOD(Bench, "A command waits for all that was inside, whichever queue is slow") {
  for (int round = 0; round < 1500; ++round) {
    for (double& chance : chances) chance = std::array{0.03, 0.5, 1.0}[Below(3)];
    Run(Below(40));
    stops = Chance(0.3);
    Drain();
    Release();
    REQUIRE(rtl().idle_o);
  }
}

TEST_CASE_METHOD(Bench, "A command holds the QP, the receive queue or the slot that it changes") {
  const auto held = [&](sv::TransportOp op, uint32_t index) {
    Put(rtl().command_i, sv::TransportCommand{.op = op, .index = index});
    Drain();
    sv::Target target = Get<sv::Target>(rtl().target_o);
    Release();
    if (!target.by_qp) target.qp = 0;
    if (!target.by_rq) target.rq = 0;
    if (!target.by_slot) target.slot = 0;
    return target;
  };
  CHECK(held(sv::kOpSetQp, 5) == sv::Target{.by_qp = true, .qp = 5});
  CHECK(held(sv::kOpResume, 6) == sv::Target{.by_qp = true, .qp = 6});
  CHECK(held(sv::kOpSetRq, 4 * 7) == sv::Target{.by_rq = true, .rq = 4 * 7});
  CHECK(held(sv::kOpSetRq, 4 * 7 + 1) ==
        sv::Target{.by_qp = true, .qp = 7, .by_rq = true, .rq = 4 * 7 + 1});
  CHECK(held(sv::kOpSetMulticast, 5) == sv::Target{.by_slot = true, .slot = 5});
  CHECK(held(sv::kOpSetKey, 5) == sv::Target{});
}

}  // namespace
}  // namespace belfry::bench
