#include "Vdoorbell.h"
#include "rtl/dv/bench.h"
#include "rtl_types/host_pkg.h"
#include "sw/abi/cqe.h"
#include "sw/driver/nic_regs.h"

namespace belfry::bench {
namespace {

namespace doorbell = nic_regs::doorbell;
using abi::RqKind;

// Within a page.
constexpr uint64_t kSqAt = doorbell::sq::kOffset - doorbell::kOffset;
constexpr uint64_t kRqAt = doorbell::rq::kOffset - doorbell::kOffset;
constexpr uint64_t kArmPsnAt = doorbell::arm_psn::kOffset - doorbell::kOffset;
constexpr uint64_t kCqAt = doorbell::cq::kOffset - doorbell::kOffset;
constexpr uint64_t kConsumerAt = doorbell::cq_consumer::kOffset - doorbell::kOffset;
constexpr uint64_t kEqAt = doorbell::eq::kOffset - doorbell::kOffset;

uint32_t QueueId(uint32_t index, RqKind kind) {
  return abi::QueueId().set_index(index).set_kind(kind).words[0];
}

uint64_t Sq(uint32_t qp, uint64_t producer = 0, RqKind kind = RqKind::kReceive) {
  return doorbell::sq::kId(QueueId(qp, kind)) | doorbell::sq::kProducer(producer);
}

uint64_t Rq(uint32_t index, RqKind kind, uint64_t producer = 0) {
  return doorbell::rq::kId(QueueId(index, kind)) | doorbell::rq::kProducer(producer);
}

uint64_t ArmPsn(uint32_t qp, RqKind queue = RqKind::kScatter, unsigned kind = 1) {
  return doorbell::arm_psn::kId(QueueId(qp, queue)) | doorbell::arm_psn::kKind(kind);
}

uint64_t ArmCq(uint32_t cq) { return doorbell::cq::kId(cq) | doorbell::cq::kArm(true); }

uint64_t Consumer(uint32_t cq, uint64_t index = 0) {
  return doorbell::cq_consumer::kId(cq) | doorbell::cq_consumer::kIndex(index);
}

uint64_t Eq(uint32_t eq, uint64_t index = 0) {
  return doorbell::eq::kId(eq) | doorbell::eq::kIndex(index);
}

enum Block : uint8_t { kSq, kArmPsn, kRq, kArmCq, kArmSolicited, kConsumer, kEq, kArmEq };

struct Delivery {
  Block block;
  uint64_t queue;
  uint64_t value;
  bool operator==(const Delivery&) const = default;
};
using Deliveries = std::vector<Delivery>;

class Bench : public Clocked<Vdoorbell> {
 public:
  Bench() {
    rtl().tables_ready_i = 1;
    Reset(sv::kClearCycles);
  }

  void Ring(uint64_t page, uint64_t offset, uint64_t value, uint8_t strobe = 0xff) {
    writes_.push_back({doorbell::kStride * page + offset, value, strobe});
  }

  void SetOwner(sv::OwnerKind kind, uint32_t index, uint32_t page) {
    Put(rtl().owner_i, sv::Owner{.kind = kind, .qp = index, .cq = index, .page = page});
    setting_owner_ = true;
    Step();
  }

  Deliveries Finish() {
    RunUntil([&] { return writes_.empty() && rtl().idle_o; });
    return std::exchange(deliveries_, {});
  }

  double readiness = 1;
  uint64_t delivered = 0;
  uint64_t malformed = 0;
  uint64_t foreign = 0;

 private:
  struct Write {
    uint64_t address;
    uint64_t value;
    uint8_t strobe;
  };

  void Drive() override {
    auto& top = rtl();
    top.write_valid_i = !writes_.empty();
    if (!writes_.empty()) {
      top.write_address_i = static_cast<uint32_t>(writes_.front().address / 8);
      top.write_data_i = writes_.front().value;
      top.write_strobe_i = writes_.front().strobe;
    }
    top.owner_valid_i = std::exchange(setting_owner_, false);
    top.sq_ready_i = Chance(readiness);
    top.cq_ready_i = Chance(readiness);
    top.eq_ready_i = Chance(readiness);
  }

  void Sample() override {
    auto& top = rtl();
    if (top.write_valid_i && top.write_ready_o) writes_.pop_front();
    if (top.rq_valid_o) {
      const auto rq = Get<sv::RqDoorbell>(top.rq_o);
      deliveries_.push_back({kRq, rq.rq, rq.producer});
    }
    if (top.sq_valid_o && top.sq_ready_i) {
      const auto sq = Get<sv::SqDoorbell>(top.sq_o);
      deliveries_.push_back({sq.arm ? kArmPsn : kSq, sq.qp, sq.value});
    }
    if (top.cq_valid_o && top.cq_ready_i) {
      const auto cq = Get<sv::CqDoorbell>(top.cq_o);
      const Block arm = cq.solicited_only ? kArmSolicited : kArmCq;
      deliveries_.push_back({cq.arm ? arm : kConsumer, cq.cq, cq.index});
    }
    if (top.eq_valid_o && top.eq_ready_i) {
      const auto eq = Get<sv::EqDoorbell>(top.eq_o);
      deliveries_.push_back({eq.arm ? kArmEq : kEq, eq.eq, eq.consumer});
    }
    const auto stats = Get<sv::DoorbellStats>(top.stats_o);
    delivered += stats.delivered ? 1 : 0;
    malformed += stats.malformed ? 1 : 0;
    foreign += stats.foreign ? 1 : 0;
  }

  bool Idle() override { return rtl().idle_o && !rtl().write_valid_i && !rtl().owner_valid_i; }

  std::deque<Write> writes_;
  Deliveries deliveries_;
  bool setting_owner_ = false;
};

// Literal on purpose: these are the writes of MANA's software.
TEST_CASE_METHOD(Bench, "Doorbells have GDMA's offsets and bits") {
  Ring(0, 0x000, 0xffffffe0'00000ffc);
  Ring(0, 0x400, 0x00000040'02000010);
  Ring(0, 0x408, 0x00000100'01000011);
  Ring(0, 0x800, 0x80000040'00000005);
  Ring(0, 0x800, 0x81ffffff'010007ff);
  Ring(0, 0x800, 0x00000040'00000005);  // MANA's progress report asks for nothing
  Ring(0, 0x808, 0x00000041'00000005);
  Ring(0, 0xff8, 0x80000800'0000000f);
  Ring(0, 0xff8, 0x00000801'00000002);
  CHECK(Finish() == Deliveries{{kSq, 1023, 0x7ffffff},
                               {kRq, 0x10, 2},
                               {kArmPsn, 4, 0x100},
                               {kArmCq, 5, 64},
                               {kArmSolicited, 2047, 0x1ffffff},
                               {kConsumer, 5, 65},
                               {kArmEq, 15, 0x800},
                               {kEq, 2, 0x801}});
  CHECK(delivered == 9);
}

TEST_CASE_METHOD(Bench, "Positions run freely over nine laps and past 2^32, one a cycle") {
  Deliveries expected;
  for (uint64_t bytes = 0xffffc000; bytes < 0xffffc000 + 9 * 4096ULL; bytes += 64) {
    Ring(0, kRqAt, Rq(2, RqKind::kScatter, bytes) | doorbell::rq::kWqes(1));
    Ring(0, kSqAt, Sq(2, bytes));
    expected.push_back({kRq, 9, bytes / 32 % (1 << 27)});
    expected.push_back({kSq, 2, bytes / 32 % (1 << 27)});
  }
  const uint64_t start = now();
  CHECK(Finish() == expected);
  CHECK(now() - start == expected.size() + 2);
}

TEST_CASE_METHOD(Bench, "Only the owner and page 0 ring a queue") {
  SetOwner(sv::kOwnerOfQp, 4, 7);
  SetOwner(sv::kOwnerOfSrq, 4, 8);
  SetOwner(sv::kOwnerOfCq, 4, 255);
  struct Case {
    uint64_t offset;
    uint64_t value;
    uint64_t owner;
  };
  for (const Case& write : std::vector<Case>{{kSqAt, Sq(4), 7},
                                             {kRqAt, Rq(4, RqKind::kReceive), 7},
                                             {kRqAt, Rq(4, RqKind::kScatter), 7},
                                             {kArmPsnAt, ArmPsn(4), 7},
                                             {kRqAt, Rq(4, RqKind::kShared), 8},
                                             {kCqAt, ArmCq(4), 255},
                                             {kConsumerAt, Consumer(4), 255},
                                             {kSqAt, Sq(5), 0},
                                             {kEqAt, Eq(4), 0}}) {
    for (const uint64_t page : {0, 1, 7, 8, 255}) {
      CAPTURE(write.offset, write.value, page);
      const uint64_t refused = foreign;
      Ring(page, write.offset, write.value);
      CHECK(Finish().size() == (page == 0 || page == write.owner ? 1 : 0));
      CHECK(foreign - refused == (page == 0 || page == write.owner ? 0 : 1));
    }
  }
  SetOwner(sv::kOwnerOfQp, 4, 0);
  Ring(7, kSqAt, Sq(4));
  CHECK(Finish().empty());
}

TEST_CASE_METHOD(Bench, "Malformed doorbells are dropped and counted") {
  Ring(0, kSqAt, Sq(sv::kNumQps));             // beyond the table
  Ring(0, kSqAt, Sq(4, 0, RqKind::kScatter));  // there is no responder SQ
  Ring(0, kRqAt, Rq(sv::kNumQps, RqKind::kReceive));
  Ring(0, kRqAt, Rq(4, RqKind{3}));
  Ring(0, kArmPsnAt, ArmPsn(4, RqKind::kReceive));  // not a requester RQ
  Ring(0, kArmPsnAt, ArmPsn(4, RqKind::kScatter, 2));
  Ring(0, kArmPsnAt, ArmPsn(sv::kNumQps));
  Ring(0, kCqAt, ArmCq(sv::kNumCqs));
  Ring(0, kConsumerAt, Consumer(sv::kNumCqs));
  Ring(0, kEqAt, Eq(sv::kNumEqs));
  Ring(0, kSqAt + 8, Sq(4));
  Ring(0, kSqAt, Sq(4), 0x0f);
  CHECK(Finish().empty());
  rtl().tables_ready_i = 0;
  Ring(0, kSqAt, Sq(4));
  CHECK(Finish().empty());
  CHECK(malformed == 13);
  CHECK(delivered + foreign == 0);
}

TEST_CASE_METHOD(Bench, "Back-pressure loses no doorbell and keeps each block's order") {
  readiness = 0.2;
  SetOwner(sv::kOwnerOfQp, 1, 3);
  std::map<Block, Deliveries> expected;
  for (uint64_t i = 0; i < 3000; ++i) {
    const Block block = std::array{kSq, kRq, kConsumer, kEq}[Below(4)];
    const uint64_t page = std::array{0, 0, 3, 4}[Below(4)];
    const bool work = block == kSq || block == kRq;
    if (block == kSq) Ring(page, kSqAt, Sq(1, 32 * i));
    if (block == kRq) Ring(page, kRqAt, Rq(1, RqKind::kReceive, 32 * i));
    if (block == kConsumer) Ring(page, kConsumerAt, Consumer(4, i));
    if (block == kEq) Ring(page, kEqAt, Eq(4, i));
    if (page == 0 || (work && page == 3))
      expected[block].push_back({block, block == kSq ? 1U : 4U, i});
  }
  std::map<Block, Deliveries> found;
  for (const Delivery& delivery : Finish()) found[delivery.block].push_back(delivery);
  CHECK(found == expected);
}

TEST_CASE_METHOD(Bench, "The block is not idle while any one doorbell waits for its taker") {
  readiness = 0;
  Ring(0, GENERATE(kSqAt, kConsumerAt, kEqAt), 4);
  Run(10);
  CHECK_FALSE(rtl().idle_o);
  readiness = 1;
  CHECK(Finish().size() == 1);
}

TEST_CASE_METHOD(Bench, "One cycle of reset drops a doorbell on its way") {
  Ring(0, GENERATE(kSqAt, kRqAt, kConsumerAt, kEqAt), 4);
  Step();
  rtl().rst_ni = 0;
  Step();
  rtl().rst_ni = 1;
  CHECK(Finish().empty());
  CHECK(delivered == 0);
}

}  // namespace
}  // namespace belfry::bench
