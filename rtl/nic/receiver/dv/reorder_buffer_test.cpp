// reorder_buffer between a wire that loses packets and an engine that takes only the next one. The
// model keeps each stream's early packets in a set.
#include <deque>
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "Vreorder_buffer.h"
#include "rtl/dv/bench.h"
#include "rtl_types/nic_pkg.h"
#include "rtl_types/receiver_pkg.h"
#include "rtl_types/roce_pkg.h"
#include "rtl_types/transport_pkg.h"

namespace belfry::bench {
namespace {

constexpr uint32_t kPsnMask = 0xffffff;
constexpr uint32_t kFirstPsn = 0xffffc0;  // it soon wraps
constexpr uint32_t kPointers = 2 * sv::kRxBufferBeats;
constexpr unsigned kQps = 4;

// A QP, and a count of packets from its first.
using Packet = std::pair<uint32_t, uint32_t>;
using Gap = std::tuple<uint32_t, uint32_t, uint32_t>;  // and how many are missing

class Bench : public Clocked<Vreorder_buffer> {
 public:
  Bench() { Restart(); }

  void Restart() {
    Reset(sv::kClearCycles);
    stored_ = freed_ = 0;
    for (uint32_t qp = 1; qp <= kQps; ++qp) Start(qp);
  }

  void Start(uint32_t qp) {
    Put(rtl().command_i, sv::TransportCommand{.op = sv::kOpSetQp,
                                              .index = qp,
                                              .qp = {.mtu = 5, .selective_repeat = true},
                                              .start_receive = true,
                                              .receive_psn = kFirstPsn});
    configure_ = true;
    Run(2);
    RunUntil([&] { return rtl().configuring_o == 0; });
    streams_[qp] = {};
  }

  void Send(Packet packet, uint32_t beats = 2) {
    wire_.push_back({packet, beats});
    const auto [qp, n] = packet;
    Stream& stream = streams_[qp];
    if (n > stream.end) expected_gaps.emplace_back(qp, stream.end, n - stream.end);
    stream.end = std::max(stream.end, n + 1);
    for (stream.arrived.insert(n); stream.arrived.contains(stream.next); ++stream.next) {
      expected.emplace_back(qp, stream.next);
    }
  }

  uint64_t Settle() {
    const uint64_t cycles = RunUntil([&] { return wire_.empty(); });
    Step();
    RunUntil([&] { return rtl().idle_o != 0; });
    return cycles;
  }

  [[nodiscard]] uint64_t unfreed() const { return stored_ - freed_; }

  std::vector<Packet> executed, expected, too_early;
  std::vector<Gap> gaps, expected_gaps;
  double readiness = 1;
  uint64_t full_cycles = 0;
  bool holds_another_qp = false;

 private:
  struct Stream {
    std::set<uint32_t> arrived;
    uint32_t next = 0;
    uint32_t end = 0;
    uint32_t executed = 0;
  };
  struct Frame {
    Packet packet;
    uint32_t beats;
  };

  static uint32_t CountOf(uint32_t psn) { return (psn - kFirstPsn) & kPsnMask; }

  void Drive() override {
    auto& top = rtl();
    top.time_i = now();
    top.configure_i = std::exchange(configure_, false);
    Put(top.target_i, sv::Target{.by_qp = holds_another_qp, .qp = 9});
    top.refusal_i = top.issued_write_i = top.read_ready_i = 0;
    top.out_ready_i = Chance(readiness);
    const bool full = !wire_.empty() && unfreed() + wire_.front().beats > sv::kRxBufferBeats;
    full_cycles += full;
    top.frame_valid_i = !wire_.empty() && !full;
    top.in_valid_i = admitted_;
    if (!top.frame_valid_i) return;
    const auto [qp, n] = wire_.front().packet;
    Put(top.bth_i, sv::Bth{.operation = sv::kWriteOnly, .qpn = 4 * qp});
    Put(top.in_i,
        sv::RxPacket{
            .qp = qp,
            .operation = sv::kWriteOnly,
            .traits = {.write = true, .first = true, .last = true},
            .psn = (kFirstPsn + n) & kPsnMask,
            .length = static_cast<uint32_t>(stored_ % kPointers),  // where it lies
            .free_to = static_cast<uint32_t>((stored_ + wire_.front().beats) % kPointers)});
  }

  void Sample() override {
    auto& top = rtl();
    admitted_ = top.frame_valid_i && !top.in_ready_o;
    if (top.in_ready_o) {
      stored_ += wire_.front().beats;
      wire_.pop_front();
    }
    if (top.gap_found_o) {
      const auto gap = Get<sv::Gap>(top.gap_o);
      gaps.emplace_back(gap.qp, CountOf(gap.psn), gap.count);
    }
    if (!top.out_valid_o || !top.out_ready_i) return;
    const auto packet = Get<sv::RxPacket>(top.out_o);
    if (!packet.refused) {
      if ((packet.length - freed_) % kPointers >= unfreed()) FAIL("its frame has been freed");
      const uint32_t n = CountOf(packet.psn);
      uint32_t& next = streams_.at(packet.qp).executed;
      if (n > next) too_early.emplace_back(packet.qp, n);
      if (n == next) executed.emplace_back(packet.qp, next++);
    }
    freed_ += (packet.free_to - freed_) % kPointers;
    if (freed_ > stored_) FAIL("more is freed than has come");
  }

  std::map<uint32_t, Stream> streams_;
  std::deque<Frame> wire_;
  uint64_t stored_ = 0;
  uint64_t freed_ = 0;
  bool configure_ = false;
  bool admitted_ = false;
};

TEST_CASE_METHOD(Bench, "Late and repeated packets leave in order, and each gap is found once") {
  readiness = GENERATE(1.0, 0.3);
  std::multimap<unsigned, Packet> late;  // by when they come
  std::map<uint32_t, uint32_t> sent;
  for (unsigned step = 0; step < 8000 || !late.empty(); ++step) {
    while (const auto due = late.extract(step)) Send(due.mapped(), 1 + Below(66));
    if (step >= 8000) continue;
    const auto qp = static_cast<uint32_t>(1 + Below(kQps));
    const Packet packet{qp, sent[qp]++};
    const bool lost = Chance(0.15);
    if (lost || Chance(0.05)) late.emplace(step + 1 + Below(40), packet);
    if (!lost) Send(packet, 1 + Below(66));
  }
  Settle();
  CHECK(executed.size() == 8000);
  CHECK(executed == expected);
  CHECK(gaps == expected_gaps);
  CHECK(too_early.empty());
  CHECK(unfreed() == 0);
}

TEST_CASE_METHOD(Bench, "A packet in its turn takes two cycles, as admission does") {
  for (uint32_t n = 0; n < 100; ++n) Send({1 + n % 2, n / 2});
  CHECK(Settle() == 200);
}

TEST_CASE_METHOD(Bench, "A gap that stays is given up before the buffer or the table is full") {
  const uint32_t beats = GENERATE(1, 66);
  for (uint32_t n = 1; n < 1000; ++n) Send({1, n}, beats);
  Settle();
  CHECK(full_cycles == 0);
  CHECK(unfreed() == 0);
  CHECK(executed.empty());
  CHECK(too_early.at(0) == Packet{1, 1});  // for the engine's NAK
}

TEST_CASE_METHOD(Bench, "The table does not overflow while a command holds another QP") {
  holds_another_qp = true;
  for (uint32_t n = 1; n < 1000; ++n) Send({1, n});
  Run(10'000);
  CHECK(too_early.at(0) == Packet{1, 513});  // the first that found no room
  holds_another_qp = false;
  Settle();
  CHECK(unfreed() == 0);
  CHECK(executed.empty());
}

TEST_CASE_METHOD(Bench, "A packet goes with age, and does not outlive its QP") {
  Send({1, 1});
  Send({2, 1});
  Settle();
  Start(2);
  Send({2, 0});
  Settle();
  const uint64_t waited = RunUntil([&] { return unfreed() == 0; });
  CHECK((waited > 24'000 && waited < 32'800));
  CHECK(too_early == std::vector<Packet>{{1, 1}});
  CHECK(executed == std::vector<Packet>{{2, 0}});
}

TEST_CASE_METHOD(Bench, "Packets that were kept before a reset are not found after it") {
  // The old packet 2 lies in a slot that is in use again, in the first free one, or beyond.
  const uint32_t before = GENERATE(0, 1, 2, 3);
  for (uint32_t n = 0; n < before; ++n) Send({1, 5 + n});
  Send({1, 2});
  Settle();
  Restart();
  Send({1, 1});
  Send({1, 9});  // a second gap, so that it goes on looking
  Send({1, 0});
  Settle();
  CHECK(executed == expected);
}

}  // namespace
}  // namespace belfry::bench
