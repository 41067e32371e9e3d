#include "Vcqe_writer.h"
#include "rtl/nic/cqe_writer/dv/cq_bench.h"
#include "sw/abi/cqe.h"

namespace belfry::bench {
namespace {

constexpr uint64_t kRing = 0x12'3456'7000;  // aligned to a page and no more
constexpr uint64_t kOtherRing = 0xabc'd000;

class Bench : public CqBench<Vcqe_writer> {
 public:
  struct Seen : sv::CqNotice {
    size_t cqes_in_memory;
  };

  explicit Bench(unsigned seed = 1) : CqBench(seed) { Reset(sv::kClearCycles); }

  void Complete(unsigned cq, uint32_t first, uint32_t count) {
    for (uint32_t i = 0; i < count; ++i) completions.push_back({.cq = cq, .words = {first + i}});
  }

  [[nodiscard]] size_t Count(sv::Notice kind) const {
    size_t count = 0;
    for (const Seen& seen : notices) count += seen.kind == kind ? 1 : 0;
    return count;
  }

  [[nodiscard]] abi::Cqe CqeAt(uint64_t ring, uint64_t slot) const {
    return abi::Load<abi::Cqe>(
        memory.Read(ring + abi::Cqe::kBytes * slot, abi::Cqe::kBytes).data());
  }

  std::vector<Seen> notices;
  double notice_readiness = 1;
  uint64_t dropped = 0;

 private:
  void Drive() override {
    CqBench::Drive();
    rtl().notice_ready_i = Chance(notice_readiness);
  }

  void Sample() override {
    CqBench::Sample();
    dropped += Get<sv::CqStats>(rtl().stats_o).dropped ? 1 : 0;
    if (!rtl().notice_valid_o || !rtl().notice_ready_i) return;
    const auto notice = Get<sv::CqNotice>(rtl().notice_o);
    notices.push_back({notice, cqes.landed.size()});
    if (notice.kind == sv::kNoticeCommand || notice.kind == sv::kNoticeRefusal) EndCommand();
  }

  bool Idle() override { return rtl().idle_o != 0; }
};

TEST_CASE("CQEs have GDMA's bytes and owners over nine laps") {
  const unsigned log_entries = GENERATE(6U, 8U);
  const uint32_t entries = 1U << log_entries;
  Bench bench(log_entries);
  bench.write_readiness = bench.notice_readiness = 0.7;
  bench.Expect({.op = sv::kCqCreate, .cq = 2047, .ring = kRing, .log_entries = log_entries});
  for (const uint32_t owner : {1, 2, 3, 4, 5, 6, 7, 0, 1}) {
    for (uint32_t slot = 0; slot < entries; ++slot) {
      // A SEND_IMM: length, PSN, immediate, WQE position.
      bench.completions.push_back({.cq = 2047,
                                   .queue = 0xffc,
                                   .words = {slot, 0x100, 0xcafef00d, owner},
                                   .kind = sv::kCqeSendImm});
    }
    bench.Settle();
    for (uint32_t slot = 0; slot < entries; ++slot) {
      REQUIRE(bench.CqeAt(kRing, slot).words == abi::Cqe()
                                                    .set_kind(abi::CqeType::kSendImm)
                                                    .set_receive_length(slot)
                                                    .set_receive_source(0x100)
                                                    .set_receive_immediate(0xcafef00d)
                                                    .set_receive_position(owner)
                                                    .set_queue_id(0xffc)
                                                    .set_owner(owner)
                                                    .words);
    }
  }
  CHECK(bench.memory.bytes_touched() == 64 * entries);
}

TEST_CASE("An error CQE carries its vendor code, side and timestamp, and counts as solicited") {
  constexpr uint32_t kTopVendorBit = (abi::Cqe::kVendorError.max() + 1) / 2;
  Bench bench;
  bench.Expect({.op = sv::kCqCreate, .cq = 5, .ring = kRing, .timestamps = true});
  const uint64_t before = kTimeBase + bench.now();
  bench.completions.push_back({.cq = 5,
                               .is_sq = true,
                               .queue = 0x10,
                               .words = {1, 2, 3, 4, 5, 1, 7},
                               .vendor = sv::kVendorTxRetryLimit | kTopVendorBit,
                               .kind = sv::kCqeError});
  bench.Settle();
  CHECK(bench.CqeAt(kRing, 0).words == abi::Cqe()
                                           .set_kind(abi::CqeType::kError)
                                           .set_vendor_error(static_cast<abi::VendorError>(
                                               sv::kVendorTxRetryLimit | kTopVendorBit))
                                           .set_error_msn(1)
                                           .set_error_psn(2)
                                           .set_error_responder_msn(3)
                                           .set_error_responder_psn(4)
                                           .set_error_qpn(5)
                                           .set_error_has_wqe(true)
                                           .set_error_position(7)
                                           .set_timestamp(before + 3)
                                           .set_queue_id(0x10)
                                           .set_is_sq(true)
                                           .set_owner(1)
                                           .words);
  CHECK(bench.notices.back().solicited);
}

TEST_CASE("The writer takes a CQE every three cycles at 125 cycles of latency") {
  Bench bench;
  bench.Expect({.op = sv::kCqCreate, .cq = 1, .ring = kRing, .log_entries = 10});
  bench.Complete(1, 0, 1000);
  CHECK(bench.RunUntil([&] { return bench.cqes.landed.size() == 1000; }) <= 3 * 1000 + 130);
}

TEST_CASE("A flood of doorbells does not starve CQEs") {
  Bench bench;
  bench.Expect({.op = sv::kCqCreate, .cq = 1, .ring = kRing});
  bench.doorbells.assign(10000, {.cq = 2});
  bench.Complete(1, 0, 10);
  CHECK(bench.RunUntil([&] { return bench.cqes.landed.size() == 10; }) < 300);
}

TEST_CASE("Interleaved CQs keep their own order, and no notice precedes its CQE") {
  Bench bench(GENERATE(range(1U, 4U)));
  bench.write_readiness = 0.8;
  bench.notice_readiness = 0.3;
  std::array<uint32_t, 3> counts{};
  for (unsigned cq = 0; cq < counts.size(); ++cq) {
    bench.Expect(
        {.op = sv::kCqCreate, .cq = cq, .ring = kRing + 0x10000ULL * cq, .log_entries = 10});
  }
  bench.notices.clear();
  for (int i = 0; i < 900; ++i) {
    const auto cq = static_cast<unsigned>(bench.Below(3));
    bench.Complete(cq, counts[cq]++, 1);
  }
  bench.Settle();
  for (unsigned cq = 0; cq < counts.size(); ++cq) {
    for (uint32_t i = 0; i < counts[cq]; ++i) {
      REQUIRE(bench.CqeAt(kRing + 0x10000ULL * cq, i).receive_length() == i);
    }
  }
  REQUIRE(bench.notices.size() == 900);
  for (size_t i = 0; i < 900; ++i) REQUIRE(bench.notices[i].cqes_in_memory > i);
}

TEST_CASE("An arm reports entries from its index on, up to four laps") {
  Bench bench;
  bench.Expect({.op = sv::kCqCreate, .cq = 5, .ring = kRing});
  bench.Complete(5, 0, 460);  // the producer wraps to 12
  bench.Settle();
  for (const auto& [index, unread] :
       std::map<uint32_t, uint64_t>{{12, 0}, {11, 1}, {511, 13}, {268, 256}, {267, 0}, {13, 0}}) {
    bench.doorbells.push_back({.cq = 5, .arm = true, .index = index});
    bench.Settle();
    CHECK(bench.notices.back().kind == sv::kNoticeArm);
    CHECK(bench.notices.back().unread == unread);
  }
}

TEST_CASE("With detection on, a full CQ fails once and is never overwritten") {
  Bench bench;
  bench.Expect({.op = sv::kCqCreate, .cq = 9, .ring = kRing, .detect_overrun = true});
  for (uint32_t lap = 1; lap <= 9; ++lap) {
    bench.doorbells.push_back({.cq = 9, .index = 64 * lap % 512});
    bench.Complete(9, 64 * lap, 64);
    bench.Settle();
  }
  CHECK(bench.Count(sv::kNoticeOverrun) == 0);
  bench.Complete(9, 0, 3);
  bench.Settle();
  bench.doorbells.push_back({.cq = 9, .index = 128});
  bench.Complete(9, 0, 1);
  bench.Settle();
  CHECK(bench.Count(sv::kNoticeOverrun) == 1);
  CHECK(bench.dropped == 4);
  CHECK(bench.cqes.landed.size() == 9 * 64);
  CHECK(bench.Execute({.op = sv::kCqQuery, .cq = 9}).failed);
  CHECK(bench.Execute({.op = sv::kCqResize, .cq = 9}).result == Result::kQueueFailed);
}

TEST_CASE("A bus error stops that CQ alone, until it is created again") {
  Bench bench;
  bench.Expect({.op = sv::kCqCreate, .cq = 1, .ring = kRing});
  bench.Expect({.op = sv::kCqCreate, .cq = 2, .ring = kOtherRing});
  bench.cqes.broken_page = kRing / 4096;
  bench.Complete(1, 0, 1);
  bench.Settle();
  bench.cqes.broken_page = 0;
  bench.Complete(1, 1, 1);
  bench.Complete(2, 7, 1);
  bench.Settle();
  CHECK(bench.Count(sv::kNoticeBusError) == 1);
  REQUIRE(bench.cqes.landed.size() == 1);
  CHECK(bench.cqes.landed[0].address == kOtherRing);

  bench.Expect({.op = sv::kCqDestroy, .cq = 1});
  bench.Expect({.op = sv::kCqCreate, .cq = 1, .ring = kRing});
  bench.Complete(1, 42, 1);
  bench.Settle();
  CHECK(bench.CqeAt(kRing, 0).kind() == abi::CqeType::kSend);
  CHECK(bench.CqeAt(kRing, 0).receive_length() == 42);
}

TEST_CASE("Resizing under traffic loses and reorders nothing") {
  Bench bench;
  bench.Expect({.op = sv::kCqCreate, .cq = 3, .ring = kRing, .detect_overrun = true});
  bench.Complete(3, 0, 10);
  bench.Settle();
  CqCommand resize{.op = sv::kCqResize,
                   .cq = 3,
                   .ring = kOtherRing,
                   .log_entries = 8,
                   .consumer = 64 + 4,
                   .limit = 5};
  CHECK(bench.Execute(resize).result == Result::kTooSmall);
  resize.consumer = 64 + 11;
  CHECK(bench.Execute(resize).result == Result::kBadArgument);

  bench.Complete(3, 10, 250);
  bench.Run(60);
  resize.consumer = 64 + 4;
  resize.limit = 256;
  const CqReply reply = bench.Execute(resize);
  REQUIRE(reply.result == Result::kOk);
  REQUIRE(reply.count > 20);
  for (uint32_t i = 0; i < reply.count; ++i) {
    REQUIRE(bench.CqeAt(kRing, 4 + i).receive_length() == 4 + i);
  }
  bench.Settle();
  for (uint32_t slot = 0; slot < 256; ++slot) {
    const abi::Cqe cqe = bench.CqeAt(kOtherRing, slot);
    REQUIRE(cqe.receive_length() == (slot < reply.count ? 0 : 4 + slot));
    REQUIRE(cqe.owner() == (slot < reply.count ? 0 : 1));
  }
  CHECK(bench.Execute({.op = sv::kCqQuery, .cq = 3}).count == 512);
  CHECK(bench.dropped == 0);
}

TEST_CASE("Destroy waits for CQEs on their way, and later ones are dropped") {
  Bench bench;
  CHECK(bench.Execute({.op = sv::kCqDestroy, .cq = 3}).result == Result::kNotFound);
  bench.Expect({.op = sv::kCqCreate, .cq = 3, .ring = kRing});
  CHECK(bench.Execute({.op = sv::kCqCreate, .cq = 3, .ring = kOtherRing}).result == Result::kBusy);
  bench.Complete(3, 0, 60);
  bench.Run(30);
  bench.Expect({.op = sv::kCqDestroy, .cq = 3});
  const size_t written = bench.cqes.landed.size();
  bench.Settle();
  CHECK(written == 11);
  CHECK(bench.cqes.landed.size() == written);
  CHECK(bench.cqes.landed[0].address == kRing);
  CHECK(bench.dropped == 60 - written);
}

}  // namespace
}  // namespace belfry::bench
