// sq_completions against a model that keeps a plain queue of PSNs for each QP.
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "Vsq_completions.h"
#include "rtl/dv/bench.h"
#include "rtl_types/nic_pkg.h"
#include "rtl_types/requester_pkg.h"
#include "sw/abi/cqe.h"

namespace belfry::bench {
namespace {

constexpr uint32_t kPsnMask = 0xffffff;
constexpr size_t kReserved = 7;
constexpr size_t kShared = size_t{8} * sv::kNumQps;

struct Written {
  uint32_t qp;
  bool error;
  uint32_t psn;
  bool operator==(const Written&) const = default;
};

class Bench : public Clocked<Vsq_completions> {
 public:
  Bench() { Reset(sv::kClearCycles); }

  // Begins a signalled request, behind `packets` - 1 other packets. False if there is no room.
  bool Push(uint32_t qp, uint32_t packets = 1) {
    select_ = qp;
    Step();
    Step();
    if (!room_) return false;
    Model& model = qps_[qp];
    model.sent += packets;
    model.listed.push_back(model.sent - 1);
    push_ = (model.sent - 1) & kPsnMask;
    Step();
    return true;
  }

  // A request without a PSN has taken effect, and sq_control has heard of it.
  bool PushLocal(uint32_t qp) {
    local_ = true;
    const bool pushed = Push(qp, 0);
    local_ = false;
    if (pushed) Acknowledge(qp, 0, false, true);
    return pushed;
  }

  size_t Fill(uint32_t qp) {
    size_t count = 0;
    while (Push(qp)) ++count;
    return count;
  }

  // Acknowledges that many more packets, and then perhaps fails the QP.
  void Acknowledge(uint32_t qp, uint64_t packets, bool fail = false, bool listed = false) {
    Model& model = qps_[qp];
    sv::SqResult result{};
    result.qp = qp;
    result.acked = packets != 0 || listed;
    result.acked_from = model.acked & kPsnMask;
    model.acked += packets;
    result.psn = model.acked & kPsnMask;
    for (; !model.listed.empty() && model.listed.front() < model.acked; model.listed.pop_front()) {
      expected.push_back({qp, false, static_cast<uint32_t>(model.listed.front() & kPsnMask)});
    }
    if (fail) {
      result.discard = true;
      result.cqe = sv::kCqeError;
      expected.push_back({qp, true, static_cast<uint32_t>(result.psn)});
      model.listed.clear();
      model.sent = model.acked;
    }
    results_.push_back(result);
    if (fail) Finish();  // a QP starts again only after a command, which waits for this
  }

  void Finish() {
    RunUntil([&] { return results_.empty(); });
    Step();
    RunUntil([&] { return rtl().busy_o == 0; });
  }

  uint64_t Outstanding(uint32_t qp) { return qps_[qp].sent - qps_[qp].acked; }

  std::vector<Written> written, expected;
  double readiness = 1;

 private:
  // PSNs are counted in 64 bits here.
  struct Model {
    uint64_t sent = 0xffff00;
    uint64_t acked = 0xffff00;
    std::deque<uint64_t> listed;
  };

  void Drive() override {
    auto& top = rtl();
    top.select_i = select_.has_value();
    top.select_qp_i = std::exchange(select_, {}).value_or(0);
    top.push_i = push_.has_value();
    top.push_local_i = local_;
    top.push_psn_i = std::exchange(push_, {}).value_or(0);
    top.result_valid_i = !results_.empty();
    if (!results_.empty()) Put(top.result_i, results_.front());
    top.outputs_room_i = Chance(readiness);
  }

  void Sample() override {
    auto& top = rtl();
    room_ = top.room_o != 0;
    if (top.result_valid_i && top.result_ready_o) results_.pop_front();
    if (!top.completion_valid_o) return;
    if (!top.outputs_room_i) FAIL("a CQE with no room");
    const auto completion = Get<sv::Completion>(top.completion_o);
    abi::Cqe cqe;
    std::ranges::copy(completion.words, cqe.words.begin() + 1);
    const bool error = completion.kind == sv::kCqeError;
    written.push_back({static_cast<uint32_t>(completion.queue_id / 4), error,
                       error ? cqe.error_psn() : cqe.armed_psn()});
  }

  std::map<uint32_t, Model> qps_;
  std::deque<sv::SqResult> results_;
  std::optional<uint32_t> select_, push_;
  bool room_ = false;
  bool local_ = false;
};

TEST_CASE_METHOD(Bench,
                 "Each request completes once, in the order of the ACKs, unless its QP fails") {
  readiness = GENERATE(1.0, 0.3);
  const std::vector<uint32_t> qps = {0, 1, 2, 77, sv::kNumQps - 1};
  for (int step = 0; step < 20000; ++step) {
    const uint32_t qp = qps[Below(qps.size())];
    if (Chance(0.8)) {
      // Now and then the longest message, behind others that are unacknowledged.
      const bool longest = Outstanding(qp) < 1 << 22 && Chance(0.01);
      Push(qp, longest ? 1 << 23 : 1 + Below(3));
      if (longest) Acknowledge(qp, Below(Outstanding(qp) - (1 << 23) + 1));
    } else {
      Acknowledge(qp, Below(Outstanding(qp) + 1), Chance(0.02));
    }
    if (Outstanding(qp) > 1 << 23 && Chance(0.5)) Finish();
  }
  Finish();
  CHECK(expected.size() > 10000);
  CHECK(written == expected);
}

TEST_CASE_METHOD(Bench, "A QP takes half of what is free, keeps its reserve, and gives all back") {
  for (int round = 0; round < 2; ++round) {
    size_t free = kShared;
    size_t total = 0;
    for (uint32_t qp = 0; qp < sv::kNumQps; ++qp) {
      size_t share = kReserved;
      for (; share < free; ++share) --free;
      const size_t count = Fill(qp);
      if (count != share) FAIL("QP " << qp << " got " << count << " entries, not " << share);
      total += count;
    }
    CHECK(total == kShared + kReserved * sv::kNumQps - kReserved);
    for (uint32_t qp = 0; qp < sv::kNumQps; ++qp) {
      Acknowledge(qp, Outstanding(qp) / (qp % 2 + 1), qp % 2 != 0);
    }
    Finish();
    CHECK(written == expected);
  }
}

TEST_CASE_METHOD(Bench, "A request without a PSN completes as soon as those before it have") {
  PushLocal(1);
  Finish();
  CHECK(written.size() == 1);
  for (int round = 0; round < 300; ++round) {
    if (Chance(0.5)) Push(1, 1 + Below(3));
    if (Chance(0.5)) PushLocal(1);
    Finish();
    if (Chance(0.4)) Acknowledge(1, Below(Outstanding(1) + 1), Chance(0.05));
    Finish();
    REQUIRE(written == expected);
  }
}

TEST_CASE_METHOD(Bench, "An ACK takes three cycles, and one more for each CQE") {
  for (uint32_t qp = 0; qp < 100; ++qp) {
    for (int i = 0; i < 3; ++i) Push(qp);
  }
  for (uint32_t qp = 0; qp < 100; ++qp) Acknowledge(qp, 2);
  CHECK(RunUntil([&] { return written.size() == 200; }) == 100 * (3 + 2) + 1);  // and a register
}

}  // namespace
}  // namespace belfry::bench
