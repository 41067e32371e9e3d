// The bench plays the requester and the reply server: each turn that comes back sends one packet.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "Vcongestion_control.h"
#include "rtl/dv/bench.h"
#include "rtl_types/congestion_pkg.h"
#include "rtl_types/nic_pkg.h"
#include "rtl_types/transmitter_pkg.h"
#include "rtl_types/transport_pkg.h"

namespace belfry::bench {
namespace {

constexpr uint64_t kTick = 64;
constexpr uint32_t kPacketBeats = 8;

sv::DcqcnSettings Usual() {
  return {.control = {.cnp_interval = 500, .cnp_priority = 6, .cnp_dscp = 48, .enable = true},
          .decrease = {.least_rate = 1024,
                       .first_alpha = 0xffff,
                       .alpha_shift = 3,
                       .alpha_period = 8,
                       .period = 12},
          .increase = {.burst = 64, .hyper = 1500, .additive = 300, .fast_steps = 2, .period = 20}};
}

// ConnectX's rules as the HPCC simulator has them, in real numbers and a tick at a time.
class Model {
 public:
  void Notify() {
    if (!limited_) *this = {};
    limited_ = notified_ = owes_cut_ = true;
  }

  void Tick() {
    if (!limited_) return;
    const sv::DcqcnSettings settings = Usual();
    const double gain = std::ldexp(1, -settings.decrease.alpha_shift);
    if (++since_alpha_ >= settings.decrease.alpha_period) {
      alpha_ = ((1 - gain) * alpha_) + (std::exchange(notified_, false) ? gain : 0);
      since_alpha_ = 0;
    }
    ++since_raise_;
    if (++since_cut_ >= settings.decrease.period && std::exchange(owes_cut_, false)) {
      if (steps_ != 0) target_ = rate_;
      rate_ = std::max(rate_ * (1 - (alpha_ / 2)), settings.decrease.least_rate / 65536.0);
      steps_ = since_cut_ = since_raise_ = 0;
    } else if (since_raise_ >= settings.increase.period) {
      const auto& increase = settings.increase;
      if (steps_ >= increase.fast_steps) {
        target_ += (steps_ == increase.fast_steps ? increase.additive : increase.hyper) / 65536.0;
      }
      target_ = std::min(target_, 1.0);
      rate_ = (rate_ + target_) / 2;
      limited_ = owes_cut_ || rate_ < 63.0 / 64;
      ++steps_;
      since_raise_ = 0;
    }
  }

  [[nodiscard]] double rate() const { return limited_ ? rate_ : 1; }

 private:
  bool limited_ = false, notified_ = false, owes_cut_ = false;
  double rate_ = 1, target_ = 1, alpha_ = 1;
  unsigned steps_ = 0, since_alpha_ = 0, since_cut_ = 1000, since_raise_ = 0;
};

struct Sender {
  uint32_t qp = 0;
  bool reads = false;
  auto operator<=>(const Sender&) const = default;  // NOLINT(modernize-use-nullptr)
};

class Bench : public Clocked<Vcongestion_control> {
 public:
  Bench() {
    Put(rtl().settings_i, Usual());
    Reset(sv::kClearCycles);
    Run(kTick - (now() % kTick));
  }

  void Arrive(uint32_t qp, bool cnp) {
    arrival_ = {.valid = true, .cnp = cnp, .marked = !cnp};
    arrival_.qp = qp;
    Step();
  }
  void ResetQp(uint32_t qp) {
    reset_ = qp;
    Step();
  }
  void Start(Sender sender) { wanting_.push_back(sender); }
  // In beats a cycle.
  double RateOf(Sender sender, uint64_t cycles) {
    const uint64_t before = beats[sender];
    Run(cycles);
    return static_cast<double>(beats[sender] - before) / static_cast<double>(cycles);
  }
  // Cuts stand for as long as the test runs.
  void Freeze() {
    sv::DcqcnSettings settings = Usual();
    settings.increase.period = settings.decrease.alpha_period = 4095;
    Put(rtl().settings_i, settings);
  }

  std::map<Sender, uint64_t> beats;
  std::vector<std::pair<uint64_t, uint32_t>> cnps;
  bool cnps_leave = true;
  uint64_t time_ahead = 0;  // only while no QP is limited

 private:
  void Drive() override {
    Vcongestion_control& top = rtl();
    top.time_i = now() + time_ahead;
    Put(top.arrival_i, std::exchange(arrival_, {}));
    top.reset_valid_i = reset_.has_value();
    top.reset_qp_i = std::exchange(reset_, std::nullopt).value_or(0);
    top.cnp_done_i = top.cnp_valid_o && cnps_leave;
    top.charge_i = top.request_turn_i = top.read_turn_i = 0;
    if (!top.rst_ni) return;
    if (now() >= wire_free_ && !granted_.empty()) {
      const Sender sender = granted_.front();
      granted_.pop_front();
      sv::Charge charge{.valid = true, .request = !sender.reads, .beats = kPacketBeats};
      charge.qp = sender.qp;
      Put(top.charge_i, charge);
      beats[sender] += kPacketBeats;
      wire_free_ = now() + kPacketBeats;
      wanting_.push_back(sender);
    } else if (!wanting_.empty()) {
      const Sender sender = wanting_.front();
      wanting_.pop_front();
      sv::Turn turn{.valid = true, .bulk = sender.qp % 2 != 0};
      turn.qp = sender.qp;
      Put(sender.reads ? top.read_turn_i : top.request_turn_i, turn);
      if (!top.pacing_o) granted_.push_back(sender);
    }
  }

  void Sample() override {
    const Vcongestion_control& top = rtl();
    if (const auto turn = Get<sv::Turn>(top.request_turn_o); turn.valid) {
      REQUIRE(turn.bulk == (turn.qp % 2 != 0));
      granted_.push_back({turn.qp, false});
    }
    if (const auto turn = Get<sv::Turn>(top.read_turn_o); turn.valid)
      granted_.push_back({turn.qp, true});
    if (top.cnp_done_i) {
      const auto cnp = Get<sv::Cnp>(top.cnp_o);
      CHECK((cnp.traffic_class == 0xc2 && cnp.pcp == 6));
      cnps.emplace_back(now(), cnp.qp);
    }
  }

  bool Idle() override {
    const Vcongestion_control& top = rtl();
    return top.idle_o && now() < top.deadline_o && top.arrival_i == 0 && !top.reset_valid_i &&
           top.charge_i == 0 && top.request_turn_i == 0 && top.read_turn_i == 0;
  }

  sv::Congestion arrival_;
  std::optional<uint32_t> reset_;
  std::deque<Sender> wanting_, granted_;
  uint64_t wire_free_ = 0;
};

bool Near(double measured, double expected, double tolerance = 0.01) {
  UNSCOPED_INFO("measured " << measured << ", expected " << expected);
  return std::abs(measured - expected) <= tolerance;
}

TEST_CASE_METHOD(Bench, "Congested packets draw one CNP for each QP and interval") {
  const uint64_t start = now();
  // The block keeps 24 bits of the time, which may wrap within the interval.
  time_ahead = GENERATE(0, 1) * ((1 << 24) - 100 - start);
  for (int i = 0; i < 600; ++i) Arrive(i % 2 == 0 ? 5 : 9, false);
  Run(10);
  const std::vector<std::pair<uint64_t, uint32_t>> expected = {
      {start + 2, 5}, {start + 3, 9}, {start + 502, 5}, {start + 503, 9}};
  CHECK(cnps == expected);
  CHECK(!rtl().pacing_o);
}

TEST_CASE_METHOD(Bench, "A QP whose CNP found no room gets one for its next packet") {
  cnps_leave = false;
  for (uint32_t qp = 0; qp < 40; ++qp) Arrive(qp, false);
  cnps_leave = true;
  Run(50);
  for (uint32_t qp = 0; qp < 40; ++qp) Arrive(qp, false);
  Run(10);
  CHECK(cnps.size() == 40);
}

TEST_CASE_METHOD(Bench, "Each CNP halves a rate, down to the least, and a reset restores it") {
  const Sender sender{7, GENERATE(false, true)};
  Freeze();
  Start(sender);
  CHECK(Near(RateOf(sender, 2000), 1));
  for (const double rate : {0.5, 0.25, 0.125, 1.0 / 16, 1.0 / 32, 1.0 / 64, 1.0 / 64}) {
    Arrive(sender.qp, true);
    Run(1000);
    CHECK(Near(RateOf(sender, 100 * kTick), rate, 0.003 + (rate / 100)));
    if (sender.reads) CHECK_FALSE(Get<sv::Target>(rtl().over_rate_o).held);
  }
  ResetQp(sender.qp);
  Run(3 * kTick);
  CHECK(Near(RateOf(sender, 2000), 1));
  CHECK((!rtl().pacing_o && rtl().deadline_o == UINT64_MAX));
}

TEST_CASE_METHOD(Bench, "A QP's reset is not lost in a flood of CNPs") {
  const Sender sender{7};
  Freeze();
  Start(sender);
  Arrive(sender.qp, true);
  for (int i = GENERATE(range(100, 104)); i > 0; --i) Arrive(8, true);
  ResetQp(sender.qp);
  for (int i = 0; i < 100; ++i) Arrive(8, true);
  Run(1000);
  CHECK(Near(RateOf(sender, 2000), 1));
}

TEST_CASE_METHOD(Bench, "Under random CNPs a QP sends what the model's rate allows") {
  const Sender sender{3};
  Start(sender);
  Model model;
  for (const double chance : {0.01, 0.1, 0.003, 0.03, 0.0}) {
    const uint64_t before = beats[sender];
    double allowed = 0;
    for (int tick = 0; tick < 1000; ++tick) {
      model.Tick();
      allowed += model.rate() * kTick;
      Run(kTick / 2);
      if (Chance(chance)) {
        Arrive(sender.qp, true);
        model.Notify();
      }
      Run(kTick - (now() % kTick));
    }
    CHECK(Near(static_cast<double>(beats[sender] - before), allowed, 100 + (allowed / 100)));
  }
  CHECK(!rtl().pacing_o);
}

TEST_CASE_METHOD(Bench, "A QP's requests and read responses share its rate") {
  Freeze();
  Start({4, false});
  Start({4, true});
  Arrive(4, true);
  Run(500);
  const uint64_t before = beats[{4, true}];
  const double requests = RateOf({4, false}, 10000);
  CHECK(Near(requests + (static_cast<double>(beats[{4, true}] - before) / 10000), 0.5));
  CHECK(Near(requests, 0.25, 0.05));
}

TEST_CASE_METHOD(Bench, "QPs that are held back leave the rest of the wire to another") {
  Freeze();
  constexpr uint32_t kHeld = 16;
  for (uint32_t qp = 1; qp <= kHeld; ++qp) Start({qp, qp % 3 == 0});
  for (int cut = 0; cut < 6; ++cut) {
    for (uint32_t qp = 1; qp <= kHeld; ++qp) Arrive(qp, true);
    Run(1500);
  }
  Run(10000);
  Start({100});
  const uint64_t before = beats[{1}];
  CHECK(Near(RateOf({100}, 20000), 1 - (kHeld / 64.0), 0.02));
  CHECK(Near(static_cast<double>(beats[{1}] - before) / 20000, 1.0 / 64, 0.002));
}

TEST_CASE_METHOD(Bench, "With every QP limited no turn is lost, and switching off frees them all") {
  Freeze();
  for (uint32_t qp = 0; qp < sv::kNumQps; ++qp) {
    Arrive(qp, true);
    Start({qp, qp % 2 == 0});
    Run(15);
  }
  sv::DcqcnSettings settings = Usual();
  settings.control.enable = false;
  Put(rtl().settings_i, settings);
  RunUntil([&] { return !rtl().pacing_o; });
  beats.clear();
  Run(uint64_t{2} * sv::kNumQps * kPacketBeats);
  CHECK(beats.size() == sv::kNumQps);
}

}  // namespace
}  // namespace belfry::bench
