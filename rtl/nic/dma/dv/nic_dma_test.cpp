#include "Vnic_dma.h"
#include "rtl/dv/bench.h"
#include "rtl_types/nic_pkg.h"

namespace belfry::bench {
namespace {

constexpr unsigned kReaders = 7;
constexpr unsigned kWriters = 4;

struct Burst {
  uint64_t line;
  uint32_t beats;
  bool relaxed = false;
  bool operator==(const Burst&) const = default;
};
using Bursts = std::deque<Burst>;

// Each beat's data and strobe hold the number of its line.
class Bench : public Clocked<Vnic_dma> {
 public:
  Bench() {
    rtl().bvalid_i = rtl().rvalid_i = rtl().stop_i = 0;
    Reset(0);
  }

  uint64_t Finish() {
    const uint64_t start = now();
    Step();
    RunUntil(
        [&] { return rtl().idle_o && reads == decltype(reads){} && writes == decltype(writes){}; });
    return now() - start;
  }

  std::array<Bursts, kReaders> reads, seen_reads;
  std::array<Bursts, kWriters> writes, seen_writes;
  std::vector<uint64_t> read_order, write_order;
  std::vector<std::pair<uint64_t, bool>> announced_beats, sent_beats;  // line, last
  double eagerness = 1;

 private:
  void Drive() override {
    auto& top = rtl();
    top.read_valid_i = top.write_valid_i = 0;
    for (unsigned id = 0; id < kReaders; ++id) {
      if (reads[id].empty()) continue;
      top.read_valid_i |= 1U << id;
      const Burst& burst = reads[id].front();
      Put(top.read_i, sv::DmaRead{.line = burst.line, .last_beat = burst.beats - 1}, id);
    }
    for (unsigned id = 0; id < kWriters; ++id) {
      offered_[id] = !writes[id].empty() && (offered_[id] || Chance(eagerness));
      if (!offered_[id]) continue;
      const Burst& burst = writes[id].front();
      const uint64_t line = burst.line + beat_[id];
      top.write_valid_i |= 1U << id;
      sv::DmaWrite beat{.line = burst.line,
                        .last_beat = burst.beats - 1,
                        .relaxed = burst.relaxed,
                        .strobe = line};
      beat.data.back() = static_cast<uint32_t>(line);
      Put(top.write_i[id], beat);
    }
    top.arready_i = Chance(eagerness);
    top.awready_i = Chance(eagerness);
    top.wready_i = Chance(eagerness);
  }

  void Sample() override {
    auto& top = rtl();
    for (unsigned id = 0; id < kReaders; ++id) {
      if ((top.read_valid_i & top.read_ready_o & 1U << id) != 0) reads[id].pop_front();
    }
    for (unsigned id = 0; id < kWriters; ++id) {
      if ((top.write_valid_i & top.write_ready_o & 1U << id) == 0) continue;
      offered_[id] = false;
      if (++beat_[id] < writes[id].front().beats) continue;
      beat_[id] = 0;
      writes[id].pop_front();
    }
    if (top.arvalid_o && top.arready_i) {
      seen_reads.at(top.arid_o).push_back({top.araddr_o / 64, top.arlen_o + 1U});
      read_order.push_back(top.arid_o);
    }
    if (top.awvalid_o && top.awready_i) {
      seen_writes.at(top.awid_o)
          .push_back({top.awaddr_o / 64, top.awlen_o + 1U, top.awuser_o != 0});
      write_order.push_back(top.awid_o);
      for (unsigned beat = 0; beat <= top.awlen_o; ++beat) {
        announced_beats.emplace_back(top.awaddr_o / 64 + beat, beat == top.awlen_o);
      }
    }
    if (top.wvalid_o && top.wready_i) {
      if (top.wdata_o[15] != static_cast<uint32_t>(top.wstrb_o))
        FAIL("a beat has another's strobes");
      sent_beats.emplace_back(top.wstrb_o, top.wlast_o != 0);
    }
  }

  std::array<uint64_t, kWriters> beat_{};
  std::array<bool, kWriters> offered_{};
};

TEST_CASE("Bursts reach the bus whole and in each client's order") {
  const double eagerness = GENERATE(1.0, 0.7, 0.2);
  Bench bench;
  bench.eagerness = eagerness;
  uint64_t beats = 0;
  for (int i = 0; i < 500; ++i) {
    const Burst burst{64 * bench.Below(1ULL << 52),
                      bench.Chance(0.7) ? 1 : 1 + static_cast<uint32_t>(bench.Below(64))};
    bench.reads[bench.Below(kReaders)].push_back(burst);
    bench.writes[bench.Below(kWriters)].push_back({burst.line, burst.beats, bench.Chance(0.5)});
    beats += burst.beats;
  }
  const auto reads = bench.reads;
  const auto writes = bench.writes;
  const uint64_t cycles = bench.Finish();
  CHECK(bench.seen_reads == reads);
  CHECK(bench.seen_writes == writes);
  CHECK(bench.sent_beats == bench.announced_beats);
  if (eagerness == 1.0) CHECK(cycles <= beats + 2);
}

TEST_CASE_METHOD(Bench, "Readers take turns, one a cycle") {
  for (Bursts& bursts : reads) bursts.assign(10, {0, 64});
  CHECK(Finish() <= 73);
  REQUIRE(read_order.size() == size_t{10} * kReaders);
  for (size_t i = 1; i < read_order.size(); ++i) {
    REQUIRE(read_order[i] == (read_order[i - 1] + 1) % kReaders);
  }
}

TEST_CASE_METHOD(Bench, "Entries wait for a payload burst to end, then all go before the next") {
  writes[0].assign(2, {0, 64});
  Run(10);
  writes[1].assign(3, {64, 1});
  writes[3].assign(1, {65, 1});
  Finish();
  CHECK(write_order == std::vector<uint64_t>{0, 3, 1, 1, 1, 0});
}

TEST_CASE_METHOD(Bench, "Responses reach the client of their id a cycle later") {
  auto& top = rtl();
  for (uint8_t id = 0; id < kReaders; ++id) {
    top.rvalid_i = top.bvalid_i = 1;
    top.rid_i = id;
    top.bid_i = id % kWriters;
    top.rerror_i = id % 2;
    top.berror_i = id % 3 == 0;
    top.rdata_i[15] = 0xabc0 + id;
    Step();
    CHECK(top.read_data_valid_o == 1U << id);
    CHECK(Get<sv::DmaData>(top.read_data_o).error == (id % 2 == 1));
    CHECK(Get<sv::DmaData>(top.read_data_o).data.back() == 0xabc0U + id);
    CHECK(top.write_done_o == 1U << id % kWriters);
    CHECK(top.write_error_o == (id % 3 == 0));
    CHECK_FALSE(top.idle_o);
  }
  top.rvalid_i = top.bvalid_i = 0;
  Step();
  CHECK((top.read_data_valid_o | top.write_done_o | top.write_error_o) == 0);
}

}  // namespace
}  // namespace belfry::bench
