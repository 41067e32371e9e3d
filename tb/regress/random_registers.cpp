// The workload `random-registers`: what a correct driver never does to a NIC. It reads every reset
// value, writes every register, and gives commands and doorbells that lie just inside and just
// outside their limits. docs/registers.md says what must come of each.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "sw/abi/cqe.h"
#include "sw/abi/ids.h"
#include "sw/abi/page_fault.h"
#include "sw/base/random.h"
#include "sw/workloads/steps.h"
#include "tb/regress/bare_nic.h"
#include "tb/regress/random.h"

namespace belfry::regress {

using namespace workloads;  // NOLINT(google-build-using-namespace)

namespace {

namespace regs = nic_regs;
namespace bell = regs::doorbell;
namespace counters = regs::counters;
using regs::Opcode;
using regs::Result;

constexpr auto kFaultEq = static_cast<uint32_t>(abi::ReservedEq::kFault);
constexpr uint32_t kRqsOfQp = 4;
constexpr uint64_t kPatience = 5000;                 // cycles
constexpr uint64_t kUnusedRing = uint64_t{1} << 40;  // nothing here makes the NIC touch memory

constexpr Option kRandomRegistersOptions[] = {
    {"iters", Option::Kind::kNumber, "commands, and as many doorbells", "300", 1, 1'000'000}};

// One command, and the result that its worst field calls for.
struct Attempt {
  Opcode opcode = Opcode::kNop;
  uint32_t index = 0;
  std::vector<uint64_t> arguments = {};
  Result result = Result::kOk;
};

class RegisterTest {
 public:
  RegisterTest(Cluster& cluster, uint64_t seed)
      : cluster_(cluster),
        nic_(cluster),
        random_(seed),
        sizes_(nic_.Read(regs::sizes::kOffset)),
        limits_(nic_.Read(regs::limits::kOffset)) {}

  void CheckReset() {
    nic_.Expect("id", regs::id::kOffset, regs::id::kReset);
    nic_.Expect("status", regs::status::kOffset, 0);
    nic_.Expect("fault_config", regs::fault_config::kOffset, regs::fault_config::kReset);
    nic_.Expect("command_status", regs::command_status::kOffset, 0);
    nic_.Expect("reply", regs::reply::kOffset, 0);
    nic_.Expect("arp.control", regs::arp::control::kOffset, 0);
    nic_.Expect("arp.status", regs::arp::status::kOffset, 0);
    nic_.Expect("msix_pending", regs::msix_pending::kOffset, 0);
    nic_.Expect("msix_function", regs::msix_function::kOffset, 0);
    for (uint64_t vector = 0; vector < regs::msix::kCount; ++vector) {
      nic_.Expect("msix.control", regs::msix::control::kOffset + (vector * regs::msix::kStride),
                  regs::msix::control::kReset, regs::msix::control::kMasked.Mask());
    }
    const uint64_t time_to_clear = nic_.patience();
    nic_.set_patience(kPatience);
    nic_.Run(Opcode::kNop, 0, {}, Result::kNotReady);
    nic_.Ring(0, bell::cq::kOffset, 0);
    nic_.Count(counters::doorbells_malformed::kOffset);
    if (const auto complaint = nic_.AwaitCounters()) throw Failure(*complaint);
    nic_.set_patience(time_to_clear);
    nic_.Await("status.ready", regs::status::kOffset, regs::status::kReady, 1);
    nic_.set_patience(kPatience);
    CheckAllCounters();
    const uint64_t before = cluster_.cycle();
    const uint64_t cycles = nic_.Read(regs::cycles::kOffset);
    Verify(before <= cycles && cycles <= cluster_.cycle(), "the register cycles is not the time");
  }

  // Whole and by halves. A write elsewhere changes none of them.
  void CheckReadBack() {
    std::map<uint64_t, uint64_t> values;
    for (const auto& written : regs::kWritableRegisters) {
      nic_.Write(written.offset, values[written.offset] = random_.Next());
    }
    for (const auto& written : regs::kWritableRegisters) {
      const auto word = static_cast<uint32_t>(random_.Next());
      const uint64_t half = random_.Below(2);
      nic_.host().nic().Write32(written.offset + (4 * half), word);
      uint64_t& value = values[written.offset];
      value = (value & ~(uint64_t{UINT32_MAX} << (32 * half))) | uint64_t{word} << (32 * half);
    }
    for (const uint64_t hole : {0x30, 0x158, 0x298, 0x1800, 0x2100, 0x3018, 0x80000}) {
      nic_.Write(hole, random_.Next());
      nic_.Expect(fmt::format("at {:#x}", hole), hole, 0);
    }
    for (int round = 0; round < 2; ++round) {  // nor does a read
      for (const auto& written : regs::kWritableRegisters) {
        nic_.Expect(written.name, written.offset, values[written.offset] & written.mask);
      }
    }
    nic_.Write(regs::fault_config::kOffset, regs::fault_config::kReset);
  }

  void TryCommand() {
    constexpr auto kDraws =
        std::to_array({&RegisterTest::DrawQp, &RegisterTest::DrawQp, &RegisterTest::DrawQp,
                       &RegisterTest::DrawRq, &RegisterTest::DrawKey, &RegisterTest::DrawOwner,
                       &RegisterTest::DrawCq, &RegisterTest::DrawEq, &RegisterTest::DrawOther});
    attempt_ = {};
    may_err_ = random_.Percent(70);
    (this->*kDraws.at(random_.Below(kDraws.size())))();
    nic_.Run(attempt_.opcode, attempt_.index, attempt_.arguments, attempt_.result);
    if (attempt_.result == Result::kOk) Follow();
  }

  void TryDoorbell() {
    const uint64_t offset = random_.Pick(
        {bell::sq::kOffset, bell::rq::kOffset, bell::arm_psn::kOffset, bell::cq::kOffset,
         bell::cq_consumer::kOffset, bell::eq::kOffset, bell::kOffset + (8 * random_.Below(512))});
    const bool of_cq = offset == bell::cq::kOffset || offset == bell::cq_consumer::kOffset;
    const bool of_eq = offset == bell::eq::kOffset;
    const uint32_t table = of_cq ? cqs() : of_eq ? eqs() : qps() * kRqsOfQp;
    uint32_t id = of_cq || of_eq ? Favourite(table) : Favourite(qps()) * kRqsOfQp;
    if (!of_cq && !of_eq && random_.Percent(60)) {
      id += offset == bell::arm_psn::kOffset && random_.Percent(70) ? 1 : random_.Below(kRqsOfQp);
    }
    if (random_.Percent(15)) id = random_.Pick({table, id + table, id + (table << 3)});
    const uint64_t arm_kind = random_.Pick({1, 1, 1, 1, 0, 3});
    const uint64_t value =
        bell::sq::kId(id) | bell::arm_psn::kKind(arm_kind) | bell::sq::kProducer(random_.Next());

    const abi::RqKind kind = abi::Load<abi::QueueId>(&id).kind();
    bool formed = of_cq || of_eq;
    if (offset == bell::sq::kOffset) formed = kind == abi::RqKind::kReceive;
    if (offset == bell::rq::kOffset) formed = kind <= abi::RqKind::kShared;
    if (offset == bell::arm_psn::kOffset) formed = kind == abi::RqKind::kScatter && arm_kind == 1;
    uint32_t owner = of_cq ? owners_[{Opcode::kSetCqOwner, id}] : 0;
    if (!of_cq && !of_eq) {
      const bool shared = kind == abi::RqKind::kShared;
      owner = owners_[{shared ? Opcode::kSetSrqOwner : Opcode::kSetQpOwner, id / kRqsOfQp}];
    }
    const auto any_page = static_cast<uint32_t>(random_.Below(bell::kCount));
    const uint32_t page = random_.Pick({0U, owner, owner, owner ^ 1, any_page});
    if (random_.Percent(30)) {
      formed = RingInHalves(page, offset, value) && formed;
    } else {
      nic_.Ring(page, offset, value);
    }

    if (!formed || id >= table || page >= pages()) {
      nic_.Count(counters::doorbells_malformed::kOffset);
    } else if (page != 0 && page != owner) {
      nic_.Count(counters::doorbells_foreign::kOffset);
    } else {
      nic_.Count(counters::doorbells::kOffset);
      if (of_eq) nic_.Count(counters::eq_doorbells_ignored::kOffset);  // no EQ is left alive
    }
    // Several in a row first, as they are taken one a cycle.
    if (!random_.Percent(25)) return;
    if (const auto complaint = nic_.AwaitCounters()) throw Failure(*complaint);
  }

  void GiveFavouritesAway() {
    for (const Opcode opcode : {Opcode::kSetQpOwner, Opcode::kSetSrqOwner, Opcode::kSetCqOwner}) {
      const uint32_t index = Favourite(opcode == Opcode::kSetCqOwner ? cqs() : qps());
      const auto page = static_cast<uint32_t>(random_.Below(pages()));
      nic_.Run(opcode, index, {page});
      owners_[{opcode, index}] = page;
    }
  }

  void CheckAllCounters() {
    if (const auto complaint = nic_.AwaitAllCounters()) throw Failure(*complaint);
  }

 private:
  [[nodiscard]] uint32_t qps() const { return regs::sizes::kQps.Get(sizes_); }
  [[nodiscard]] uint32_t cqs() const { return regs::sizes::kCqs.Get(sizes_); }
  [[nodiscard]] uint32_t keys() const { return regs::sizes::kKeys.Get(sizes_); }
  [[nodiscard]] uint32_t pages() const { return regs::sizes::kDoorbellPages.Get(sizes_); }
  [[nodiscard]] uint32_t eqs() const { return regs::limits::kEqs.Get(limits_); }

  // Returns whether the halves make a pair. Time and other pages' writes may come between them, but
  // no write to their own page. A low half serves once.
  bool RingInHalves(uint32_t page, uint64_t offset, uint64_t value) {
    const auto write = [&](uint64_t to_page, uint64_t place, uint64_t word) {
      nic_.host().nic().Write32(place + (to_page * bell::kStride), static_cast<uint32_t>(word));
      if (random_.Percent(50)) cluster_.RunFor(random_.Below(12));
    };
    const bool same_doorbell = random_.Percent(80);
    const bool parted = random_.Percent(15);
    write(page, same_doorbell ? offset : offset ^ 8, value);
    if (random_.Percent(50)) write(page ^ 1, offset, ~value);
    if (parted) {
      nic_.Ring(page, bell::sq::kOffset + 8, value);  // which is no doorbell
      nic_.Count(counters::doorbells_malformed::kOffset);
    }
    write(page, offset + 4, value >> 32);
    if (random_.Percent(25)) {
      write(page, offset + 4, value >> 32);
      nic_.Count(counters::doorbells_malformed::kOffset);
    }
    return same_doorbell && !parted;
  }

  // Few, so that commands and doorbells meet.
  uint32_t Favourite(uint32_t table) { return random_.Pick({0U, 2U, 3U, table - 1}); }

  // A value at an end of its range, or just past one. At most one field of a command is wrong.
  uint64_t Within(uint64_t low, uint64_t high, Result otherwise = Result::kBadArgument) {
    if (!Errs(otherwise)) return random_.Pick({low, high, random_.Between(low, high)});
    return low != 0 && random_.Percent(50) ? low - 1 : high + 1;
  }
  bool Errs(Result result) {
    if (!may_err_ || attempt_.result != Result::kOk) return false;
    if (!random_.Percent(attempt_.opcode == Opcode::kSetQp ? 10 : 30)) return false;
    attempt_.result = result;
    return true;
  }
  void Start(Opcode opcode, uint64_t table) {
    attempt_.opcode = opcode;
    attempt_.index = Within(0, table - 1, Result::kBadIndex);
  }
  void Otherwise(Result result) {
    if (attempt_.result == Result::kOk) attempt_.result = result;
  }

  [[nodiscard]] uint32_t prefixes() const { return 1U << regs::limits::kLogPrefixes.Get(limits_); }

  void DrawQp() {
    using namespace regs::set_qp;  // NOLINT(google-build-using-namespace)
    Start(Opcode::kSetQp, qps());
    const uint64_t reads = regs::limits::kReads.Get(limits_);
    const uint64_t state = Errs(Result::kBadArgument) ? 7 : 1;
    const uint64_t service = Errs(Result::kBadArgument) ? 2 : random_.Pick({0, 1, 3});
    uint64_t word = control::kSetState(1) | control::kState(state) | control::kService(service);
    word |= control::kMtu(Within(1, 5));
    word |= control::kMaxWqeUnits(Within(2, 16));
    word |= control::kMaxRdAtomic(Within(0, reads));
    word |= control::kMaxDestRdAtomic(Within(0, reads));
    // The largest table fills the field, which then cannot name a queue past its end.
    const bool has_room = queues::kRq(qps() * kRqsOfQp) != 0;
    uint64_t rq = (has_room ? Within(0, qps() - 1) : random_.Below(qps())) * kRqsOfQp;
    rq += Errs(Result::kBadArgument) ? random_.Pick({1, 3}) : random_.Pick({0, 2});
    if (service == 0 && rq % kRqsOfQp == 0) {
      word |= control::kXrc(Within(0, 2)) | control::kCqePerRequest(1);
    } else if (Errs(Result::kBadArgument)) {
      word |= control::kXrc(random_.Between(1, 2));
    }
    uint64_t names = queues::kRq(rq);
    names |= queues::kSendCq(Within(0, cqs() - 1));
    names |= queues::kRecvCq(Within(0, cqs() - 1));
    const uint64_t ring = kUnusedRing | ring::kLogUnits(Within(7, 24));
    const bool ipv6 = random_.Percent(30);
    const uint64_t prefix = ipv6 ? Within(1, prefixes() - 1) : random_.Next();
    attempt_.arguments = {
        word, names, ring, 0, 0, 0, send::kIpv6(ipv6), extension::kPrefix(prefix)};
  }

  void DrawRq() {
    Start(random_.Pick({Opcode::kSetRq, Opcode::kSetRq, Opcode::kSetRqLimit}), qps());
    attempt_.index *= kRqsOfQp;
    attempt_.index += Errs(Result::kBadIndex) ? 3 : random_.Below(3);
    attempt_.arguments = {0};
    if (attempt_.opcode == Opcode::kSetRqLimit) return;
    attempt_.arguments = {kUnusedRing | regs::set_rq::ring::kLogUnits(Within(7, 24)),
                          regs::set_rq::control::kWqeUnits(Within(1, 8))};
    if (attempt_.index % kRqsOfQp == 2 ? random_.Percent(50) : Errs(Result::kBadArgument)) {
      attempt_.arguments[1] |=
          regs::set_rq::control::kXrc(1) | regs::set_rq::control::kCq(Within(0, cqs() - 1));
    }
  }

  void DrawKey() {
    namespace control = regs::set_key::control;
    Start(random_.Pick({Opcode::kSetKey, Opcode::kSetKey, Opcode::kFreeKey, Opcode::kInvalidate}),
          keys());
    if (attempt_.opcode != Opcode::kSetKey) return;
    uint64_t word = control::kKind(Errs(Result::kBadArgument) ? 0 : random_.Pick({1, 1, 2, 3}));
    if (regs::KeyKind(control::kKind.Get(word)) == regs::KeyKind::kRegion) {
      const bool fast = random_.Percent(30);
      word |= control::kFast(fast) | control::kLevels(Within(fast ? 1 : 0, 5));
      word |= control::kOnDemand(fast ? Errs(Result::kBadArgument) : random_.Percent(50));
      word |= control::kPageShift(Within(0, 9));
    }
    attempt_.arguments = {word};
    if (keys_.contains(attempt_.index)) Otherwise(Result::kBusy);
  }

  void DrawOwner() {
    const Opcode opcode =
        random_.Pick({Opcode::kSetQpOwner, Opcode::kSetSrqOwner, Opcode::kSetCqOwner});
    Start(opcode, opcode == Opcode::kSetCqOwner ? cqs() : qps());
    attempt_.arguments = {Within(0, pages() - 1)};
  }

  // There is no EQ, and so no CQ.
  void DrawCq() {
    Start(random_.Pick({Opcode::kCreateCq, Opcode::kCreateCq, Opcode::kResizeCq, Opcode::kResizeCq,
                        Opcode::kDestroyCq, Opcode::kModifyCq, Opcode::kQueryCq}),
          cqs());
    if (attempt_.opcode == Opcode::kCreateCq) {
      attempt_.arguments = {kUnusedRing | Within(6, 22), Within(kFaultEq + 1, eqs() - 1)};
    } else if (attempt_.opcode == Opcode::kResizeCq) {
      const uint64_t log_entries = Within(6, 22);
      attempt_.arguments = {kUnusedRing | log_entries,
                            regs::resize_cq::control::kLimit(Within(0, 1U << log_entries))};
    }
    Otherwise(Result::kNotFound);
  }

  void DrawEq() {
    Start(random_.Pick({Opcode::kCreateEq, Opcode::kCreateEq, Opcode::kDestroyEq, Opcode::kTestEq}),
          eqs());
    if (attempt_.opcode == Opcode::kCreateEq) {
      attempt_.arguments = {kUnusedRing | Within(2, 20),
                            Within(0, regs::limits::kVectors.Get(limits_) - 1)};
    } else if (attempt_.opcode == Opcode::kTestEq && attempt_.index == kFaultEq) {
      Otherwise(Result::kBadIndex);
    } else {
      Otherwise(Result::kNotFound);
    }
  }

  void DrawOther() {
    attempt_.opcode =
        random_.Pick({Opcode::kQueryQp, Opcode::kSetMulticast, Opcode::kSetMulticast,
                      Opcode::kSetPrefix, Opcode::kPageFaultResume, static_cast<Opcode>(0xff)});
    if (attempt_.opcode == Opcode::kQueryQp) {
      Start(attempt_.opcode, qps());
    } else if (attempt_.opcode == Opcode::kSetMulticast) {
      Start(attempt_.opcode, regs::limits::kMulticastSlots.Get(limits_));
      attempt_.arguments = {regs::set_multicast::slot::kMember(Within(0, qps() - 1))};
    } else if (attempt_.opcode == Opcode::kSetPrefix) {
      attempt_.index = Within(1, prefixes() - 1, Result::kBadIndex);
    } else if (attempt_.opcode == Opcode::kPageFaultResume) {
      abi::FaultResume resume;
      if (!Errs(Result::kBadArgument)) resume.set_opcode(abi::Mlx5Opcode::kPageFaultResume);
      attempt_.arguments.resize(2);
      abi::Store(attempt_.arguments.data(), resume);
    } else {
      attempt_.result = Result::kBadOpcode;
    }
  }

  // Notes what a command has made, or takes it away again.
  void Follow() {
    namespace control = regs::set_qp::control;
    namespace reply = regs::qp_reply::word;
    const auto& [opcode, index, arguments, result] = attempt_;
    if (opcode == Opcode::kSetQp) {
      nic_.Run(Opcode::kQueryQp, index);
      nic_.Expect("reply", reply::kOffset, reply::kState(regs::QpState::kInit),
                  reply::kState.Mask());
      nic_.Run(opcode, index, {control::kSetState(1) | control::kState(regs::QpState::kReset)});
    } else if (opcode == Opcode::kCreateEq) {
      nic_.Run(opcode, index, {}, Result::kBusy);
      nic_.Run(Opcode::kDestroyEq, index);
    } else if (opcode == Opcode::kSetKey) {
      keys_.insert(index);
    } else if (opcode == Opcode::kFreeKey) {
      keys_.erase(index);
    } else if (opcode == Opcode::kPageFaultResume) {
      nic_.Expect("reply", reply::kOffset, regs::resume_reply::word::kStale(1));
      nic_.Count(counters::stale_resumes::kOffset);
    } else if (opcode >= Opcode::kSetQpOwner && opcode <= Opcode::kSetCqOwner) {
      owners_[{opcode, index}] = arguments[0];
    }
  }

  Cluster& cluster_;
  BareNic nic_;
  Random random_;
  uint64_t sizes_;
  uint64_t limits_;
  Attempt attempt_;
  bool may_err_ = false;
  std::set<uint32_t> keys_;
  std::map<std::pair<Opcode, uint32_t>, uint32_t> owners_;  // by the command that sets each
};

void RunRandomRegisters(Cluster& cluster, const Settings& settings, Outcome& outcome) {
  RegisterTest test(cluster, settings.seed());
  const uint64_t iters = settings.Number("iters");
  const auto step = [&](const char* name, const std::function<void()>& scene) {
    if (!outcome.checks.empty() && !outcome.passed()) return;
    RunStep(outcome, name, [&] {
      scene();
      test.CheckAllCounters();
      return "";
    });
  };
  step("reset values", [&] { test.CheckReset(); });
  step("registers read back", [&] { test.CheckReadBack(); });
  step("commands at their limits", [&] {
    for (uint64_t n = 0; n < iters; ++n) test.TryCommand();
  });
  step("doorbells and their owners", [&] {
    for (uint64_t n = 0; n < iters; ++n) {
      if (n % 25 == 0) test.GiveFavouritesAway();
      test.TryDoorbell();
    }
  });
}

}  // namespace

const Workload kRandomRegisters = {
    "random-registers", "a NIC's reset values, and commands and doorbells at their limits",
    kRandomRegistersOptions, RunRandomRegisters, Boot::kBare};

}  // namespace belfry::regress
