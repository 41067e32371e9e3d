// The workload `random-queues`: drives a NIC's CQs, EQs and interrupts without a driver, and holds
// every entry, interrupt and counter against check::EventModel. Empty datagrams make the CQEs.
//
// The model has no time. So things are left to overlap only while they concern different EQs.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <tuple>

#include "sw/abi/wqe.h"
#include "sw/base/random.h"
#include "sw/workloads/steps.h"
#include "tb/check/event_model.h"
#include "tb/regress/bare_nic.h"
#include "tb/regress/no_memory.h"
#include "tb/regress/random.h"
#include "tb/regress/random_port.h"

namespace belfry::regress {

using namespace workloads;  // NOLINT(google-build-using-namespace)

namespace {

namespace regs = nic_regs;
namespace bell = regs::doorbell;
namespace counters = regs::counters;
using abi::EventType;
using check::EventModel;
using regs::FatalCause;
using regs::Opcode;
using regs::Result;

constexpr uint32_t kAsyncEq = EventModel::kAsyncEq;
constexpr uint32_t kFirstCompletionEq = 2;
constexpr size_t kCompletionEqs = 3;
constexpr size_t kCqs = 6;
constexpr uint64_t kSendRingLogUnits = 7;  // the longest burst leaves no room for more
constexpr uint64_t kSendRingBytes = 32 << kSendRingLogUnits;
constexpr uint64_t kWqeBytes = abi::SendWqe::kBytes + abi::WqeSge::kBytes;
constexpr uint64_t kEmptyDatagramBytes = 66;
constexpr uint64_t kNobody = 0x02'00'00'00'00'99;  // a MAC address beyond the switch
constexpr uint64_t kLongestBurst = 3000;           // cycles, besides the round trips to memory
// Moderation periods are multiples of this, and are left to end well before one has passed. So they
// end in the order of their lengths, and then of their starts.
constexpr uint64_t kPeriodUnit = 1 << 15;

constexpr Option kRandomQueuesOptions[] = {
    {"iters", Option::Kind::kNumber, "doorbells and commands", "1000", 1, 1'000'000}};

// A CQ, and the QP that feeds it.
struct Lane {
  uint32_t cq = 0;
  uint32_t eq = 0;
  uint32_t qp = 0;
  uint32_t page = 0;
  std::unique_ptr<hal::DmaBuffer> cq_ring = {};
  std::unique_ptr<hal::DmaBuffer> send_ring = {};
  uint32_t position = 0;
  uint32_t psn = 0;
};

class QueueTest {
 public:
  QueueTest(Cluster& cluster, uint64_t seed)
      : cluster_(cluster),
        nic_(cluster),
        random_(seed),
        model_([this](uint64_t counter) { nic_.Count(counter); }),
        port_(nic_, model_, random_, [this] { Settle(); }),
        no_memory_(MapNoMemory(nic_.host(), kCqs + 2)) {}

  void Start() {
    nic_.Await("status.ready", regs::status::kOffset, regs::status::kReady, 1);
    nic_.Ignore(counters::send_wqes::kOffset);
    port_.Start();
    // With no EQ yet, these events must be dropped.
    for (int times = 0; times < 3; ++times) ChangePort();
    Settle();
    const uint64_t sizes = nic_.Read(regs::sizes::kOffset);
    const uint64_t limits = nic_.Read(regs::limits::kOffset);
    eqs_ = Distinct(kCompletionEqs, kFirstCompletionEq, regs::limits::kEqs.Get(limits));
    eqs_.push_back(kAsyncEq);
    const auto vectors = Distinct(eqs_.size(), 0, regs::limits::kVectors.Get(limits));
    for (size_t n = 0; n < eqs_.size(); ++n) {
      const uint32_t vector = model_.eqs()[eqs_[n]].vector = vectors[n];
      interrupts_[vector] = nic_.host().RequestInterrupt([this, vector] { ++heard_[vector]; });
      nic_.Write(regs::msix::address::kOffset + (vector * regs::msix::kStride),
                 interrupts_[vector]->address());
      MaskVector(vector, false);
      CreateEq(eqs_[n], false);
    }
    const uint64_t start = cluster_.cycle();
    TestEq(kAsyncEq);
    Settle();
    nic_.set_patience(kLongestBurst + (10 * (cluster_.cycle() - start)));
    const auto cqs = Distinct(kCqs, 0, regs::sizes::kCqs.Get(sizes));
    const auto qps = Distinct(kCqs, 1, regs::sizes::kQps.Get(sizes));
    for (size_t n = 0; n < kCqs; ++n) {
      const auto page =
          static_cast<uint32_t>(random_.Below(regs::sizes::kDoorbellPages.Get(sizes)));
      Lane& lane = lanes_.emplace_back(Lane{cqs[n], eqs_[n % eqs_.size()], qps[n], page});
      lane.send_ring = nic_.host().AllocateDma(kSendRingBytes, hal::Sharing::kPrivate);
      nic_.Run(Opcode::kSetCqOwner, lane.cq, {page});
      nic_.Run(Opcode::kSetQpOwner, lane.qp, {page});
      CreateCq(lane);
      StartQp(lane);
    }
  }

  void Step() {
    const uint64_t draw = random_.Below(100);
    Lane& lane = lanes_[random_.Below(lanes_.size())];
    const uint32_t eq = eqs_[random_.Below(eqs_.size())];
    if (draw < 72) {
      Claim(lane.eq);
      StepCq(lane);
    } else if (draw < 93) {
      Claim(eq);
      StepEq(eq);
    } else if (draw < 96) {
      ChangePort();
    } else if (draw < 98) {
      Claim(kAsyncEq);
      port_.SendToMailbox();
    } else {
      MaskFunction(true);
    }
    if (model_.function_masked() && random_.Percent(15)) MaskFunction(false);
    const auto holds_long = [&](const auto& cq) {
      return cq.second.held != 0 && cluster_.cycle() > cq.second.holding_since + (kPeriodUnit / 4);
    };
    if (std::ranges::any_of(model_.cqs(), holds_long)) LetPeriodsEnd();
  }

  // A reset ends only if the NIC has kept count of all its DMA.
  void ResetUnderTraffic() {
    Settle();
    for (Lane& lane : lanes_) {
      for (uint64_t n = random_.Below(64); n > 0; --n, ++lane.psn) {
        Post(lane, abi::WqeOpcode::kUdSend);
      }
      RingSq(lane);
    }
    cluster_.RunFor(random_.Below(nic_.patience() / 8));
    nic_.Write(regs::function_reset::kOffset, regs::function_reset::kStart(1));
    nic_.set_patience(BareNic::kLongestPatience);
    nic_.Await("status.ready", regs::status::kOffset, regs::status::kReady, 1);
    nic_.Expect("status.fatal", regs::status::kOffset, 0, regs::status::kFatal.Mask());
  }

  // Only the first fatal error counts.
  void EndFatally() {
    LetPeriodsEnd();
    const uint32_t eq = eqs_.front();
    const FatalCause cause =
        random_.Pick({FatalCause::kEqeWrite, FatalCause::kInterruptWrite, FatalCause::kDeclared});
    MaskFunction(false);
    for (const uint32_t fresh : {kAsyncEq, eq}) {
      MaskVector(model_.eqs()[fresh].vector, false);
      Settle();
      DestroyEq(fresh);
      CreateEq(fresh, fresh == eq && cause == FatalCause::kEqeWrite);
    }
    if (cause == FatalCause::kInterruptWrite) {
      const uint32_t vector = model_.eqs()[eq].vector;
      nic_.Write(regs::msix::address::kOffset + (vector * regs::msix::kStride),
                 no_memory_->PageAddress(kCqs + 1));
      model_.vectors()[vector].broken = true;
    }
    TestEq(eq);
    for (int times = 0; times < 2; ++times) {
      Settle();
      nic_.Run(Opcode::kDeclareFatal, 0);
      model_.DeclareFatal(FatalCause::kDeclared);
    }
    Settle();
    if (const auto complaint = nic_.AwaitAllCounters()) throw Failure(*complaint);
  }

 private:
  // From [low, end), and often at its ends.
  std::vector<uint32_t> Distinct(size_t count, uint32_t low, uint32_t end) {
    std::vector<uint32_t> numbers;
    while (numbers.size() < count) {
      const auto any = static_cast<uint32_t>(random_.Between(low, end - 1));
      const uint32_t number = random_.Pick({low, end - 1, any, any});
      if (std::ranges::count(numbers, number) == 0) numbers.push_back(number);
    }
    return numbers;
  }

  // Returns the first argument of a command that takes a ring.
  uint64_t NewRing(std::unique_ptr<hal::DmaBuffer>& buffer, uint32_t entries, size_t entry_bytes) {
    buffer = nic_.host().AllocateDma(entries * entry_bytes, hal::Sharing::kPrivate);
    return buffer->bus_address() | std::countr_zero(entries);
  }
  uint64_t BrokenRing(size_t page, uint32_t entries) {
    return no_memory_->PageAddress(page) | std::countr_zero(entries);
  }

  void Ring(uint32_t owner, uint64_t offset, uint64_t value) {
    nic_.Ring(random_.Pick({owner, owner, 0U}), offset, value);
    nic_.Count(counters::doorbells::kOffset);
  }

  // ---- CQs ----

  void StepCq(Lane& lane) {
    EventModel::Cq& cq = model_.cqs()[lane.cq];
    const uint64_t draw = random_.Below(100);
    if (random_.Percent(!cq.ring.live() || cq.failed ? 25 : 4)) return RenewCq(lane);
    if (cq.failed && random_.Percent(30)) QueryCq(lane);
    if (draw < 5) return ResizeCq(lane);
    if (draw < 14) return ModifyCq(lane);
    if (draw < 44) return Send(lane);
    if (draw < 50) return SendMalformed(lane);
    if (draw < 55) return QueryCq(lane);
    if (draw < 67) return ReportConsumer(lane);
    Arm(lane, random_.Percent(35));
  }

  void CreateCq(Lane& lane) {
    namespace control = regs::create_cq::control;
    const bool broken = random_.Percent(12);
    const uint32_t entries = broken ? 64 : random_.Pick({64, 64, 128});
    const EventModel::Cq cq = {.ring = {entries, broken},
                               .eq = lane.eq,
                               .detect_overrun = random_.Percent(50),
                               .timestamps = random_.Percent(50)};
    const uint64_t ring = NewRing(lane.cq_ring, entries, abi::Cqe::kBytes);
    const bool has_eq = model_.eqs()[lane.eq].ring.live();
    nic_.Run(Opcode::kCreateCq, lane.cq,
             {broken ? BrokenRing(&lane - lanes_.data(), entries) : ring,
              control::kEq(cq.eq) | control::kDetectOverrun(cq.detect_overrun) |
                  control::kTimestamps(cq.timestamps)},
             has_eq ? Result::kOk : Result::kNotFound);
    if (!has_eq) return;
    model_.cqs()[lane.cq] = cq;
    if (random_.Percent(30)) nic_.Run(Opcode::kCreateCq, lane.cq, {}, Result::kBusy);
  }

  void RenewCq(Lane& lane) {
    if (model_.cqs()[lane.cq].ring.live()) {
      nic_.Run(Opcode::kDestroyCq, lane.cq);
      model_.cqs()[lane.cq] = {};
      if (random_.Percent(40)) return;
    }
    CreateCq(lane);
  }

  Result IfLive(const Lane& lane) {
    return model_.cqs()[lane.cq].ring.live() ? Result::kOk : Result::kNotFound;
  }

  void ResizeCq(Lane& lane) {
    namespace control = regs::resize_cq::control;
    EventModel::Cq& cq = model_.cqs()[lane.cq];
    const uint32_t entries = random_.Pick({64, 128});
    if (!cq.ring.live()) return QueryCq(lane);
    const uint64_t size = cq.ring.slots.size();
    const uint64_t unread =
        std::min(cq.ring.producer - size, random_.Pick<uint64_t>({0, 5, 64, 65}));
    const uint64_t limit = std::min<uint64_t>(entries, random_.Pick({unread, unread, unread - 1}));
    Result result = Result::kOk;
    if (unread > limit) result = Result::kTooSmall;
    if (unread > size) result = Result::kBadArgument;
    if (cq.failed) result = Result::kQueueFailed;
    std::unique_ptr<hal::DmaBuffer> buffer;
    nic_.Run(Opcode::kResizeCq, lane.cq,
             {NewRing(buffer, entries, abi::Cqe::kBytes),
              control::kConsumer(cq.ring.Wrap(cq.ring.producer - unread)) | control::kLimit(limit)},
             result);
    if (result != Result::kOk) return;
    nic_.Expect("reply", regs::reply::kOffset, regs::cq_reply::word::kCount(unread));
    lane.cq_ring = std::move(buffer);
    cq.ring = {entries, false};
    cq.ring.producer += unread;
  }

  void ModifyCq(const Lane& lane) {
    namespace moderation = regs::modify_cq::moderation;
    EventModel::Cq& cq = model_.cqs()[lane.cq];
    cq.count = random_.Pick({0, 1, 2, 3, 4, 9});
    cq.period = kPeriodUnit * random_.Pick({0, 1, 1, 2});
    nic_.Run(Opcode::kModifyCq, lane.cq,
             {moderation::kCount(cq.count) | moderation::kPeriod(cq.period)}, IfLive(lane));
    model_.Release(lane.cq);
  }

  void QueryCq(const Lane& lane) {
    namespace word = regs::cq_reply::word;
    const EventModel::Cq& cq = model_.cqs()[lane.cq];
    nic_.Run(Opcode::kQueryCq, lane.cq, {}, IfLive(lane));
    if (!cq.ring.live()) return;
    nic_.Expect("reply", word::kOffset,
                word::kCount(cq.ring.Wrap(cq.ring.producer)) | word::kFailed(cq.failed));
  }

  // Many in a row must not starve the other CQs' completions.
  void ReportConsumer(const Lane& lane) {
    auto& ring = model_.cqs()[lane.cq].ring;
    if (!ring.live()) return;
    ring.consumer = random_.Pick({ring.producer, random_.Between(ring.consumer, ring.producer)});
    for (int times = random_.Pick({1, 1, 40}); times > 0; --times) {
      Ring(lane.page, bell::cq_consumer::kOffset,
           bell::cq_consumer::kId(lane.cq) | bell::cq_consumer::kIndex(ring.Wrap(ring.consumer)));
    }
  }

  void RingArm(const Lane& lane, uint64_t index, bool solicited_only, bool arm) {
    const auto& ring = model_.cqs()[lane.cq].ring;
    Ring(lane.page, bell::cq::kOffset,
         bell::cq::kId(lane.cq) | bell::cq::kIndex(ring.live() ? ring.Wrap(index) : 0) |
             bell::cq::kSolicitedOnly(solicited_only) | bell::cq::kArm(arm));
  }

  // An index that is over four laps behind the producer counts as ahead of it.
  void Arm(const Lane& lane, bool solicited_only) {
    const auto& ring = model_.cqs()[lane.cq].ring;
    const uint64_t four_laps = 4 * ring.slots.size();
    uint64_t behind = std::min<uint64_t>(ring.unread(), random_.Pick({0, 0, 1, 3, 60}));
    if (random_.Percent(12)) behind = random_.Pick({four_laps, four_laps + 1, 2 * four_laps - 2});
    const bool arm = random_.Percent(93);
    if (arm) model_.Arm(lane.cq, behind > four_laps ? 0 : behind, solicited_only, cluster_.cycle());
    RingArm(lane, ring.producer - behind, solicited_only, arm);
  }

  // Each CQ is watched from just before its period ends, so an early event shows too.
  void LetPeriodsEnd() {
    Settle();
    std::vector<std::tuple<uint64_t, uint64_t, uint32_t>> timers;
    for (const auto& [id, cq] : model_.cqs()) {
      if (cq.held != 0) timers.emplace_back(cq.period, cq.holding_since, id);
    }
    std::ranges::sort(timers);
    const uint64_t latest_start = cluster_.cycle();
    for (auto timer = timers.begin(); timer != timers.end();) {
      const auto [period, earliest_start, first] = *timer;
      if (cluster_.cycle() > earliest_start + period) {
        throw InputError("random-queues needs a faster memory, to tell its timers apart");
      }
      cluster_.RunFor(earliest_start + period - cluster_.cycle());
      CompareRings();
      for (; timer != timers.end() && std::get<0>(*timer) == period; ++timer) {
        model_.Release(std::get<2>(*timer));
      }
      cluster_.RunFor(latest_start + period - cluster_.cycle());
      Settle();
    }
  }

  // ---- Completions ----

  void StartQp(Lane& lane) {
    using namespace regs::set_qp;  // NOLINT(google-build-using-namespace)
    lane.position = static_cast<uint32_t>(0 - (kWqeBytes * random_.Below(200)));  // soon wraps
    lane.psn = send::kPsn.Get(random_.Next());
    nic_.Run(Opcode::kSetQp, lane.qp,
             {control::kSetState(1) | control::kState(regs::QpState::kReset)});
    nic_.Run(
        Opcode::kSetQp, lane.qp,
        {control::kSetState(1) | control::kState(regs::QpState::kRts) | control::kStartSend(1) |
             control::kCqePerRequest(1) | control::kService(regs::Service::kUd) | control::kMtu(5) |
             control::kMaxWqeUnits(2),
         queues::kRq(4 * lane.qp) | queues::kSendCq(lane.cq) | queues::kRecvCq(lane.cq),
         lane.send_ring->bus_address() | ring::kLogUnits(kSendRingLogUnits), 0, 0, 0,
         send::kPsn(lane.psn) | send::kPosition(lane.position / 32)});
  }

  // Returns the start of its CQE.
  abi::Cqe Post(Lane& lane, abi::WqeOpcode opcode) {
    abi::SendWqe wqe;
    wqe.set_slots(1).set_oob_size(abi::OobSize::kSize40).set_data_unit(4096).set_opcode(opcode);
    wqe.set_signaled(true).set_psn(lane.psn).set_ssn(4).set_datagram_mac(kNobody);
    wqe.set_datagram_ip(1).set_datagram_hop_limit(1);
    std::byte* const place = &lane.send_ring->bytes()[lane.position % kSendRingBytes];
    abi::Store(place, wqe);
    abi::Store(place + abi::SendWqe::kBytes, abi::WqeSge().set_address(1));
    lane.position += kWqeBytes;
    return abi::Cqe().set_queue_id(4 * lane.qp).set_is_sq(true);
  }

  void RingSq(const Lane& lane) {
    Ring(lane.page, bell::sq::kOffset,
         bell::sq::kId(4 * lane.qp) | bell::sq::kProducer(lane.position));
  }

  // A CQ that fails says so on EQ 0.
  void ClaimIfItFails(const Lane& lane, uint64_t completions) {
    const EventModel::Cq& cq = model_.cqs()[lane.cq];
    const bool overruns =
        cq.detect_overrun && cq.ring.unread() + completions > cq.ring.slots.size();
    if (lane.eq == kAsyncEq || !(overruns || cq.ring.broken)) return;
    Claim(kAsyncEq);
    claimed_.insert(lane.eq);
  }

  void Send(Lane& lane) {
    const EventModel::Cq& cq = model_.cqs()[lane.cq];
    // How many more CQEs leave before a bus error is known depends on the timing.
    const uint64_t count = cq.ring.broken ? 1 : random_.Pick({1, 1, 1, 2, 2, 3, 8, 30, 63});
    ClaimIfItFails(lane, count);
    // Whether this arm comes before, among or after the CQEs, there is one event.
    const bool race = cq.arming == EventModel::Cq::Arming::kNone && cq.period == 0 &&
                      !cq.detect_overrun && !cq.ring.broken && random_.Percent(40);
    const uint64_t index = cq.ring.producer;
    if (race) model_.Arm(lane.cq, 0, false, cluster_.cycle());
    for (uint64_t n = 0; n < count; ++n, ++lane.psn) {
      const uint32_t position = lane.position;
      abi::Cqe cqe = Post(lane, abi::WqeOpcode::kUdSend);
      cqe.set_kind(abi::CqeType::kDatagram).set_sent_position(position).set_sent_psn(lane.psn);
      model_.Complete(lane.cq, cqe, cluster_.cycle());
    }
    nic_.Count(counters::tx_frames::kOffset, count);
    nic_.Count(counters::tx_bytes::kOffset, count * kEmptyDatagramBytes);
    RingSq(lane);
    if (!race) return;
    cluster_.RunFor(random_.Below(random_.Pick({30, 300})));
    RingArm(lane, index, false, true);
  }

  // An error CQE counts as solicited.
  void SendMalformed(Lane& lane) {
    ClaimIfItFails(lane, 1);
    abi::Cqe cqe = Post(lane, abi::WqeOpcode::kWrite);
    cqe.set_kind(abi::CqeType::kError).set_vendor_error(abi::VendorError::kTxUnsupported);
    model_.Complete(lane.cq, cqe, cluster_.cycle());
    nic_.Count(counters::requester_errors::kOffset);
    RingSq(lane);
    Settle();
    StartQp(lane);
  }

  // ---- EQs and interrupts ----

  void StepEq(uint32_t id) {
    const EventModel::Eq& eq = model_.eqs()[id];
    const uint64_t draw = random_.Below(100);
    if (!eq.ring.live() && draw < 60) return CreateEq(id, false);
    if (draw < 5) return DestroyEq(id);
    if (draw < 20) return MaskVector(eq.vector, random_.Percent(35));
    if (draw < 50) {
      for (int times = random_.Pick({1, 1, 5}); times > 0; --times) TestEq(id);
      return;
    }
    const auto& ring = eq.ring;
    uint64_t index = random_.Pick({ring.producer, random_.Between(ring.consumer, ring.producer)});
    if (random_.Percent(12)) index = random_.Pick({ring.producer + 1, ring.consumer - 1});
    const bool arm = random_.Percent(75);
    Ring(0, bell::eq::kOffset,
         bell::eq::kId(id) | bell::eq::kIndex(ring.live() ? ring.Wrap(index) : 0) |
             bell::eq::kArm(arm));
    model_.RingEq(id, index, arm);
  }

  void CreateEq(uint32_t id, bool broken) {
    EventModel::Eq& eq = model_.eqs()[id];
    const uint32_t entries = random_.Pick({4, 4, 4, 8});
    const uint64_t ring = NewRing(eq_rings_[id], entries, abi::Eqe::kBytes);
    nic_.Run(Opcode::kCreateEq, id, {broken ? BrokenRing(kCqs, entries) : ring, eq.vector});
    eq = {.ring = {entries, broken}, .vector = eq.vector};
  }

  void DestroyEq(uint32_t id) {
    const bool live = model_.eqs()[id].ring.live();
    nic_.Run(Opcode::kDestroyEq, id, {}, live ? Result::kOk : Result::kNotFound);
    model_.DestroyEq(id);
    eq_rings_.erase(id);
  }

  void TestEq(uint32_t id) {
    const bool live = model_.eqs()[id].ring.live();
    nic_.Run(Opcode::kTestEq, id, {}, live ? Result::kOk : Result::kNotFound);
    if (live) model_.Raise(id, EventType::kTest);
  }

  void MaskVector(uint32_t vector, bool masked) {
    namespace control = regs::msix::control;
    nic_.Write(control::kOffset + (vector * regs::msix::kStride),
               control::kData(interrupts_[vector]->data()) | control::kMasked(masked));
    model_.MaskVector(vector, masked);
  }

  void MaskFunction(bool masked) {
    Settle();
    nic_.Write(regs::msix_function::kOffset, regs::msix_function::kMasked(masked));
    model_.MaskFunction(masked);
    Settle();
  }

  void ChangePort() {
    Settle();
    port_.Change();
    claimed_.insert(kAsyncEq);
  }

  // ---- Comparing ----

  void Claim(uint32_t eq) {
    if (claimed_.contains(eq)) Settle();
    claimed_.insert(eq);
  }

  // Waits for all that the model has done.
  void Settle() {
    claimed_.clear();
    const auto complaint = random_.Percent(4) ? nic_.AwaitAllCounters() : nic_.AwaitCounters();
    if (complaint) throw Failure(*complaint);
    nic_.Run(Opcode::kNop, 0);  // after it, arms that raise nothing have acted too
    CompareRings();
    uint64_t pending = 0;
    for (const auto& entry : model_.vectors()) {
      const uint64_t& heard = heard_[entry.first];
      const uint64_t sent = entry.second.messages;
      cluster_.RunUntil([&] { return heard >= sent; }, nic_.patience());
      if (heard != sent) {
        throw Failure(
            fmt::format("vector {} has interrupted {} times, not {}", entry.first, heard, sent));
      }
      pending |= static_cast<uint64_t>(entry.second.pending) << entry.first;
    }
    const regs::Field all = {0, 64};
    nic_.Await("msix_pending", regs::msix_pending::kOffset, all, pending);
    nic_.Expect("status", regs::status::kOffset,
                regs::status::kReady(1) | regs::status::kPortUp(port_.up()) |
                    regs::status::kFatal(model_.fatal()));
  }

  // The model has the earliest timestamp, and leaves the details of an error open.
  void Blur(abi::Cqe& found, const abi::Cqe& expected) const {
    if (expected.timestamp() != 0 && found.timestamp() >= expected.timestamp() &&
        found.timestamp() <= cluster_.cycle()) {
      found.set_timestamp(expected.timestamp());
    }
    if (expected.kind() != abi::CqeType::kError) return;
    found.set_error_msn(0).set_error_syndrome(0).set_error_psn(0).set_error_position(0);
  }
  void Blur(abi::Eqe& /*found*/, const abi::Eqe& /*expected*/) const {}

  template <typename Entry>
  void Compare(const char* kind, uint32_t id, const EventModel::Ring<Entry>& ring,
               const hal::DmaBuffer& memory) const {
    const std::byte* const bytes = memory.bytes().data();
    if (std::memcmp(bytes, ring.slots.data(), ring.slots.size() * Entry::kBytes) == 0) return;
    for (size_t slot = 0; slot < ring.slots.size(); ++slot) {
      const Entry& expected = ring.slots[slot];
      auto found = abi::Load<Entry>(bytes + (slot * Entry::kBytes));
      Blur(found, expected);
      if (found == expected) continue;
      const auto [wrong, right] = std::ranges::mismatch(found.words, expected.words);
      throw Failure(fmt::format("slot {} of {} {} has {:#010x} at byte {}, not {:#010x}", slot,
                                kind, id, *wrong, 4 * (wrong - found.words.begin()), *right));
    }
  }

  void CompareRings() {
    for (const Lane& lane : lanes_) {
      const auto& ring = model_.cqs()[lane.cq].ring;
      if (ring.live()) Compare("CQ", lane.cq, ring, *lane.cq_ring);
    }
    for (const auto& [id, eq] : model_.eqs()) {
      if (eq.ring.live()) Compare("EQ", id, eq.ring, *eq_rings_[id]);
    }
  }

  Cluster& cluster_;
  BareNic nic_;
  Random random_;
  EventModel model_;
  PortTest port_;
  std::unique_ptr<hal::DmaMapping> no_memory_;  // a page for each CQ, an EQ and a vector
  std::vector<uint32_t> eqs_;
  std::map<uint32_t, std::unique_ptr<hal::DmaBuffer>> eq_rings_;
  std::map<uint32_t, uint64_t> heard_;  // by vector
  std::map<uint32_t, std::unique_ptr<hal::Interrupt>> interrupts_;
  std::vector<Lane> lanes_;
  std::set<uint32_t> claimed_;  // the EQs for which something may be under way
};

void RunRandomQueues(Cluster& cluster, const Settings& settings, Outcome& outcome) {
  QueueTest first(cluster, settings.seed());
  QueueTest after_reset(cluster, ~settings.seed());
  const auto play = [](QueueTest& test, uint64_t steps) {
    test.Start();
    for (uint64_t n = 0; n < steps; ++n) test.Step();
  };
  RunStep(outcome, "queues", [&] {
    play(first, settings.Number("iters"));
    first.ResetUnderTraffic();
    play(after_reset, settings.Number("iters") / 8);
    after_reset.EndFatally();
    after_reset.ResetUnderTraffic();
    return "entries, interrupts and counters are as in the model";
  });
  // A write that met freed memory would be reported in place of the failure.
  if (!outcome.passed()) cluster.RunFor(kLongestBurst);
}

}  // namespace

const Workload kRandomQueues = {"random-queues",
                                "a NIC's CQs, EQs and interrupts, checked against a model",
                                kRandomQueuesOptions, RunRandomQueues, Boot::kBare};

}  // namespace belfry::regress
