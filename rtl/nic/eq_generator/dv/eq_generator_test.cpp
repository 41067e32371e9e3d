#include "rtl/nic/eq_generator/dv/eq_bench.h"

namespace belfry::bench {
namespace {

using Eqes = std::vector<EqBench::Eqe>;

constexpr uint32_t kCompletion = sv::kEventCompletion;
constexpr uint32_t kTest = sv::kEventTest;
constexpr uint32_t kQpFatal = sv::kEventQpFatal;
constexpr uint32_t kCqError = sv::kEventCqError;
constexpr uint32_t kDeviceFatal = sv::kEventDeviceFatal;
constexpr unsigned kEq = 2;
constexpr unsigned kCq = 5;
const Eqes kOneEvent{{kCompletion, kCq}};

struct OneCq : EqBench {
  explicit OneCq(unsigned seed = 1) : EqBench(seed) {
    CreateEq(kEq, 4);
    CreateCq(kCq, kEq);
  }

  void Complete(unsigned count, bool solicited = false) {
    completions.insert(completions.end(), count, {.cq = kCq, .solicited = solicited});
    Settle();
  }
};

TEST_CASE_METHOD(EqBench, "EQEs have GDMA's bytes and owners over nine laps") {
  CreateEq(0, 8);
  CreateCq(0x7ff, 0);
  completions.push_back({.cq = 0x7ff});
  Settle();
  const auto written = [&](uint64_t slot) {
    return abi::Load<abi::Eqe>(
               memory.Read(EqRing(0) + abi::Eqe::kBytes * slot, abi::Eqe::kBytes).data())
        .words;
  };
  for (const uint32_t owner : {1, 2, 3, 4, 5, 6, 7, 0, 1}) {
    const auto eqe = [&](abi::EventType kind, uint32_t resource) {
      return abi::Eqe().set_kind(kind).set_resource(resource).set_owner(owner).words;
    };
    Arm(0x7ff, 64);
    Settle();
    for (unsigned slot = 1; slot < 255; ++slot) events.push_back({kQpFatal, 4 * slot});
    Expect({.op = sv::kCqTestEq, .eq = 0});
    Settle();
    REQUIRE(written(0) == eqe(abi::EventType::kCompletion, 0x7ff));
    for (uint32_t slot = 1; slot < 255; ++slot) {
      REQUIRE(written(slot) == eqe(abi::EventType::kQpFatal, 4 * slot));
    }
    REQUIRE(written(255) == eqe(abi::EventType::kTest, 0));
    REQUIRE(Drain(0).size() == 256);
  }
  CHECK(eqes.landed.size() == 9 * 256);
}

TEST_CASE_METHOD(EqBench, "The fault EQ has mlx5's frame and owners over nine laps") {
  Put(rtl().fault_i,
      sv::FaultEvent{.subtype = sv::kFaultMemory, .data = {0x0102, 0, 0, 0, 0, 0, 0x80000000}});
  faults = 9 * 4;
  Run(100);
  CHECK(faults == 9 * 4);  // held, not dropped, while the EQ does not exist
  CreateEq(1, 2);
  for (uint32_t lap = 0; lap < 9; ++lap) {
    Run(500);
    Bytes expected(64);
    expected[1] = 0x0c;
    expected[3] = 2;
    expected[32] = 0x80;
    expected[58] = 1;
    expected[59] = 2;
    expected[63] = lap % 2;
    REQUIRE(eqes.landed.size() == 4 * (lap + 1));
    for (uint64_t slot = 0; slot < 4; ++slot) {
      REQUIRE(memory.Read(EqRing(1) + 64 * slot, 64) == expected);
    }
    eq_doorbells.push_back({1, true, 4 * (lap + 2) % 32});
  }
  CHECK(messages.landed.size() == 9);
}

TEST_CASE_METHOD(OneCq, "One arm gives one event, after its CQE, and then the interrupt") {
  Complete(1);
  CHECK(Drain(kEq).empty());
  Arm(kCq, 65);
  Arm(kCq, 65);
  CHECK(Drain(kEq).empty());
  Complete(3);
  CHECK(Drain(kEq) == kOneEvent);
  CHECK(eqes.landed[0].issued > cqes.landed[1].landed);
  REQUIRE(messages.landed.size() == 1);
  CHECK(messages.landed[0].issued > eqes.landed[0].landed);
  CHECK(messages.landed[0].address == MessageAddress(13));
  CHECK(messages.landed[0].bytes == Bytes{13, 0, 0, 0});

  Arm(kCq, 65);  // a repeat, with entries unread
  CHECK(Drain(kEq) == kOneEvent);
  Arm(kCq, 69);  // ahead of the producer, as MANA's provider arms for the second time
  CHECK(Drain(kEq).empty());
  Complete(1);
  CHECK(Drain(kEq) == kOneEvent);
}

TEST_CASE_METHOD(OneCq, "A solicited-only arm waits for a solicited entry or an error") {
  Complete(1, true);
  Complete(2);
  Arm(kCq, 65, true);
  Complete(1);
  CHECK(Drain(kEq).empty());
  Complete(1, true);
  CHECK(Drain(kEq) == kOneEvent);

  Complete(2);
  Arm(kCq, 68, true);  // the solicited entry is the oldest unread one
  CHECK(Drain(kEq) == kOneEvent);

  Arm(kCq, 71, true);
  completions.push_back({.cq = kCq, .kind = sv::kCqeError});
  CHECK(Drain(kEq) == kOneEvent);

  Arm(kCq, 72);  // the wider arm wins, in either order
  Arm(kCq, 72, true);
  Complete(1);
  CHECK(Drain(kEq) == kOneEvent);
  Arm(kCq, 73, true);
  Arm(kCq, 73);
  Complete(1);
  CHECK(Drain(kEq) == kOneEvent);
}

TEST_CASE("No order of arm, poll and CQE loses a wake-up") {
  const unsigned seed = GENERATE(range(1U, 9U));
  const bool solicited_only = seed % 2 == 0;
  OneCq bench(seed);
  bench.write_readiness = 0.6;
  bench.cqes.latency = bench.eqes.latency = seed % 4 < 2 ? 1 : 20;
  if (seed > 4) bench.Expect({.op = sv::kCqModify, .cq = kCq, .count = 3, .period = 40});
  std::vector<bool> wanted;
  size_t consumed = 0;
  const auto produce = [&](bool solicited) {
    bench.completions.push_back({.cq = kCq, .solicited = solicited});
    wanted.push_back(solicited || !solicited_only);
  };
  for (int round = 0; round < 300; ++round) {
    for (uint64_t i = bench.Below(4); i > 0; --i) produce(bench.Chance(0.3));
    bench.Run(bench.Below(30));
    consumed += bench.Below(bench.cqes.landed.size() - consumed + 1);
    bench.Arm(kCq, static_cast<uint32_t>(64 + consumed), solicited_only);
    bench.Run(bench.Below(5));
    if (bench.Chance(0.5)) produce(bench.Chance(0.3));
    bench.Run(150);
    if (std::find(wanted.begin() + static_cast<long>(consumed), wanted.end(), true) ==
        wanted.end()) {
      REQUIRE(bench.Drain(kEq).empty());
      produce(true);
      bench.Run(150);
    }
    REQUIRE(bench.Drain(kEq) == kOneEvent);
  }
}

TEST_CASE_METHOD(OneCq, "Moderation holds an event until the count or the period") {
  Expect({.op = sv::kCqModify, .cq = kCq, .count = 4, .period = 10000});
  Arm(kCq, 64);
  Complete(3);
  CHECK(Drain(kEq).empty());
  Complete(1);
  CHECK(Drain(kEq) == kOneEvent);

  Run(3000);  // the first timer is still listed, and must not end the second early
  Arm(kCq, 68);
  Complete(1);
  Run(5000);
  Complete(1);
  RunUntil([&] { return eqes.landed.size() == 2; });
  CHECK(eqes.landed[1].issued - cqes.landed[4].landed >= 10000);
  CHECK(eqes.landed[1].issued - cqes.landed[4].landed <= 10025);
  CHECK(Drain(kEq) == kOneEvent);
  CHECK(rtl().deadline_o == ~uint64_t{0});

  Arm(kCq, 66);  // unread entries count
  CHECK(Drain(kEq) == kOneEvent);
  Arm(kCq, 69);
  CHECK(Drain(kEq).empty());
  Expect({.op = sv::kCqModify, .cq = kCq});
  CHECK(Drain(kEq) == kOneEvent);
}

TEST_CASE_METHOD(EqBench, "Many timers end in their own order, and not for a destroyed CQ") {
  CreateEq(kEq, 8);
  Eqes expected;
  for (unsigned cq = 0; cq < 40; ++cq) {
    CreateCq(cq, kEq);
    Expect({.op = sv::kCqModify, .cq = cq, .period = 9000 - 200 * cq});
    Arm(cq, 64);
    if (cq != 7) expected.insert(expected.begin(), {kCompletion, cq});
  }
  for (unsigned cq = 0; cq < 40; ++cq) completions.push_back({.cq = cq});
  Settle();
  Expect({.op = sv::kCqDestroy, .cq = 7});
  CreateCq(7, kEq);
  Run(9200);
  CHECK(Drain(kEq) == expected);
}

TEST_CASE_METHOD(EqBench, "A full EQ keeps its events in order, and delays nothing else") {
  write_readiness = 0.7;
  CreateEq(0, 2);
  CreateEq(kEq, 2);
  CreateEq(3, 2);
  Eqes completed;
  Eqes asynchronous;
  for (unsigned cq = 0; cq <= 100; ++cq) {
    CreateCq(cq, cq < 100 ? kEq : 3);
    Arm(cq, 64);
  }
  for (unsigned cq = 0; cq <= 100; ++cq) {
    completions.push_back({.cq = cq});
    events.push_back({kQpFatal, 4 * cq});
    if (cq < 100) completed.push_back({kCompletion, cq});
    asynchronous.push_back({kQpFatal, 4 * cq});
  }
  Settle();
  for (int i = 0; i < 10000; ++i) Arm(50, 64);  // its waiting event stands for these
  Settle();
  Expect({.op = sv::kCqTestEq, .eq = kEq});
  completed.push_back({kTest, 0});
  CHECK(cqes.landed.size() == 101);
  CHECK(Drain(3) == Eqes{{kCompletion, 100}});
  CHECK(Drain(kEq) == completed);
  CHECK(Drain(0) == asynchronous);
  Arm(50, 64);
  CHECK(Drain(kEq) == Eqes{{kCompletion, 50}});
}

TEST_CASE_METHOD(EqBench, "A doorbell that is ignored makes no room in a full EQ") {
  CreateEq(0, 2);
  Eqes expected;
  for (unsigned qp = 1; qp <= 6; ++qp) {
    events.push_back({kQpFatal, 4 * qp});
    expected.push_back({kQpFatal, 4 * qp});
  }
  Settle();
  eq_doorbells.push_back({0, false, 3});  // the consumer stands at 4, and cannot go back
  Settle();
  CHECK((ignored_doorbells == 1 && eqes.landed.size() == 4));
  CHECK(Drain(0) == expected);
}

TEST_CASE("Events keep their order while small EQs fill and drain at random") {
  EqBench bench(GENERATE(range(1U, 4U)));
  bench.eqes.latency = 5;
  bench.CreateEq(0, 2);
  Eqes expected;
  Eqes found;
  while (found.size() < 2000) {
    if (expected.size() < 2000 && bench.Chance(bench.now() % 4000 < 1000 ? 0.2 : 0.01)) {
      expected.push_back({kQpFatal, static_cast<uint32_t>(expected.size())});
      bench.events.push_back({kQpFatal, expected.back().resource});
    }
    if (bench.Chance(0.1)) {
      for (const auto& eqe : bench.Poll(0)) found.push_back(eqe);
      bench.Release(0);
    }
    bench.Step();
    if (bench.now() > 1000000) FAIL("events were lost");
  }
  CHECK(found == expected);
}

TEST_CASE_METHOD(EqBench, "A long backlog asks to refuse commands, and dies with its EQ") {
  CreateEq(0, 2);
  events.insert(events.end(), 3000, {kQpFatal, 4});
  Settle();
  CHECK_FALSE(rtl().backlog_almost_full_o);
  events.insert(events.end(), 9000, {kQpFatal, 4});
  Settle();
  CHECK(rtl().backlog_almost_full_o);
  CommandEq(false, 0);
  CreateEq(0, 2);
  Settle();
  CHECK(eqes.landed.size() == 4);
  CHECK(dropped == 12000 - 4);
  CHECK_FALSE(rtl().backlog_almost_full_o);
}

TEST_CASE_METHOD(EqBench, "A backlog that is almost full still holds all that needs no command") {
  CreateEq(0, 2);
  uint64_t raised = 0;
  for (; !rtl().backlog_almost_full_o; ++raised) {
    events.push_back({kQpFatal, 4});
    Settle();
  }
  // A completion and an error for each CQ; four events for each QP, and one for each SRQ.
  const uint64_t unprompted = 2 * sv::kNumCqs + 5 * sv::kNumQps;
  events.insert(events.end(), unprompted, {kQpFatal, 4});
  Settle();
  CommandEq(false, 0);
  Settle();
  CHECK(eqes.landed.size() + dropped == raised + unprompted);
}

TEST_CASE_METHOD(OneCq, "The test EQE follows earlier CQEs and their events") {
  Arm(kCq, 64);
  completions.insert(completions.end(), 20, {.cq = kCq});
  RunUntil([&] { return completions.empty(); });
  Expect({.op = sv::kCqTestEq, .eq = kEq});
  CHECK(Drain(kEq) == Eqes{{kCompletion, kCq}, {kTest, 0}});
  CHECK(eqes.landed[1].issued > cqes.landed[19].landed);
}

TEST_CASE_METHOD(EqBench, "An EQ interrupts once per arm, and again if entries are left") {
  CreateEq(0, 4);
  events = {{kQpFatal, 4}, {kQpFatal, 8}, {kQpFatal, 12}};
  Settle();
  CHECK(messages.landed.size() == 1);
  for (const auto& [doorbell, interrupts] :
       std::vector<std::pair<sv::EqDoorbell, size_t>>{{{0, false, 17}, 1},
                                                      {{0, true, 18}, 2},
                                                      {{0, true, 20}, 2},  // ahead of the producer
                                                      {{0, true, 17}, 2},  // backwards
                                                      {{9, true, 16}, 2},
                                                      {{0, true, 19}, 2}}) {
    eq_doorbells.push_back(doorbell);
    Settle();
    CHECK(messages.landed.size() == interrupts);
  }
  CHECK(ignored_doorbells == 3);
  events.push_back({kQpFatal, 16});
  Settle();
  CHECK(messages.landed.size() == 3);
}

TEST_CASE_METHOD(EqBench, "A masked vector stays pending, and fires once when unmasked") {
  constexpr uint32_t kControl = msix::control::kOffset + 15 * msix::kStride;
  CHECK((ReadRegister(kControl) & ~msix::control::kData.Mask()) == msix::control::kMasked(true));
  CreateEq(0, 4);
  CommandEq(true, 2, 4, 15);  // shares the vector
  const bool whole_function = GENERATE(false, true);
  const auto mask = [&](uint64_t on) {
    whole_function
        ? WriteRegister(nic_regs::msix_function::kOffset, nic_regs::msix_function::kMasked(on))
        : WriteRegister(kControl, msix::control::kMasked(on), 0xf0);
  };
  mask(1);
  Expect({.op = sv::kCqTestEq, .eq = 0});
  Expect({.op = sv::kCqTestEq, .eq = 2});
  Settle();
  CHECK(messages.landed.empty());
  CHECK(ReadRegister(nic_regs::msix_pending::kOffset) == 0x8000);
  mask(0);
  Settle();
  REQUIRE(messages.landed.size() == 1);
  CHECK(messages.landed[0].bytes == Bytes{15, 0, 0, 0});
  CHECK(ReadRegister(nic_regs::msix_pending::kOffset) == 0);
  CHECK(ReadRegister(msix::address::kOffset + 15 * msix::kStride) == MessageAddress(15));
}

TEST_CASE_METHOD(OneCq, "An overrun and a bus error each raise one CQ error on EQ 0") {
  CreateEq(0, 4);
  Expect({.op = sv::kCqCreate, .cq = 6, .ring = CqRing(6), .eq = kEq, .detect_overrun = true});
  completions.insert(completions.end(), 70, {.cq = 6});
  cqes.broken_page = CqRing(kCq) / 4096;
  Complete(10);
  CHECK(Drain(0) == Eqes{{kCqError, 6, 1}, {kCqError, kCq, 2}});
  CHECK(rtl().fatal_o == 0);
}

TEST_CASE_METHOD(OneCq, "A bus error on an EQE or an interrupt is fatal, once") {
  CreateEq(0, 4);
  const uint32_t cause = GENERATE(1U, 2U);
  if (cause == 1) eqes.broken_page = EqRing(kEq) / 4096;
  if (cause == 2) messages.broken_page = MessageAddress(0) / 4096;
  Expect({.op = sv::kCqTestEq, .eq = kEq});
  Expect({.op = sv::kCqTestEq, .eq = kEq});
  CHECK(Drain(0) == Eqes{{kDeviceFatal, 0, cause}});
  CHECK(rtl().fatal_o == cause);
}

TEST_CASE_METHOD(OneCq, "A fatal event waits its turn among other events") {
  CreateEq(0, 8);
  eqes.broken_page = EqRing(kEq) / 4096;
  Expect({.op = sv::kCqTestEq, .eq = kEq});
  Run(GENERATE(range(0, 4)));
  events.assign(200, {sv::kEventQpFatal, 4});
  const Eqes found = Drain(0);
  CHECK(found.size() == 201);
  CHECK(std::ranges::count(found, Eqe{kDeviceFatal, 0, 1}) == 1);
}

TEST_CASE_METHOD(OneCq, "Destroying an EQ waits for its EQE and its interrupt") {
  Expect({.op = sv::kCqTestEq, .eq = kEq});
  Run(10);
  CommandEq(false, kEq);
  CHECK(eqes.landed.size() == 1);
  CHECK(messages.landed.size() == 1);
}

}  // namespace
}  // namespace belfry::bench
