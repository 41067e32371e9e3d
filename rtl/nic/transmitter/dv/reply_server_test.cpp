// The reply server against a model that keeps, for each QP, a plain queue of the read responses
// that are due and the last ACK. The bench also plays the framer, which discards packets of an old
// epoch.
#include <optional>

#include "Vreply_server.h"
#include "rtl/dv/bench.h"
#include "rtl/nic/transmitter/dv/extension.h"
#include "rtl_types/transmitter_pkg.h"
#include "sw/abi/roce.h"

namespace belfry::bench {
namespace {

using roce::kPsnMask;

constexpr uint32_t kMtu = 256;
constexpr uint32_t kKey = 0x1200;

struct Reply {
  uint32_t psn = 0;
  bool atomic = false;
  bool first = true;
  bool last = true;
  uint64_t address = 0;  // or an atomic's result
  uint32_t length = 0;
};

struct Qp {
  uint32_t next_psn = 0xffffc0;
  std::deque<Reply> due;
  std::optional<uint32_t> ack;
  uint32_t epoch = 0;
  uint32_t answered = 0;  // packets
  bool faulted = false;
};

class Bench : public Clocked<Vreply_server> {
 public:
  Bench() { Reset(sv::kClearCycles); }

  void Create(uint32_t index) {
    qps[index] = {};
    Command({.op = sv::kOpSetQp, .index = index, .qp = {.mtu = 1}});
  }

  // Takes command_sequencer's steps, and runs `while_held` once the QP's packets have left.
  void Command(const sv::TransportCommand& command, const std::function<void()>& while_held = {}) {
    Put(rtl().command_i, command);
    hold_ = true;
    Step();
    RunUntil([&] {
      return !rtl().reading_o && !rtl().acking_o &&
             std::ranges::none_of(
                 framer_, [&](const auto& item) { return item.packet.qp == command.index; });
    });
    drained_ = command.index;
    if (while_held) while_held();
    configure_ = command.op == sv::kOpSetQp;
    Step();
    commanding_ = true;
    RunUntil([&] { return !commanding_; });
    drained_.reset();
    hold_ = false;
    Step();
  }

  void Acknowledge(uint32_t index) {
    Qp& qp = qps.at(index);
    qp.ack = qp.next_psn++ & kPsnMask;
    responses_.push_back(
        {index, {.kind = sv::kRespondAck, .psn = *qp.ack, .syndrome = roce::kAck}});
  }

  sv::PendingResponse Read(uint32_t index, uint32_t length, bool atomic = false) {
    Qp& qp = qps.at(index);
    const sv::PendingResponse read{.kind = sv::kRespondRead,
                                   .psn = qp.next_psn & kPsnMask,
                                   .atomic = atomic,
                                   .va = Below(1ULL << 60),
                                   .key = kKey,
                                   .length = length};
    qp.next_psn += Expect(index, read);
    qp.ack.reset();
    return read;
  }

  // Hands over a read or a replay, whose packets are then due. Returns how many those are.
  uint32_t Expect(uint32_t index, const sv::PendingResponse& read) {
    responses_.emplace_back(index, read);
    uint32_t count = 0;
    for (uint32_t at = 0; at == 0 || at < read.length; at += kMtu) {
      qps.at(index).due.push_back({(read.psn + count++) & kPsnMask, read.atomic, at == 0,
                                   read.length - at <= kMtu, read.va + at,
                                   read.atomic ? 0 : std::min(kMtu, read.length - at)});
    }
    return count;
  }

  void Ignore(uint32_t index, const sv::PendingResponse& replay) {
    responses_.emplace_back(index, replay);
  }

  [[nodiscard]] size_t OpenReads(uint32_t index) const {
    return std::ranges::count_if(qps.at(index).due, &Reply::last);
  }

  void ResumeFaults() {
    for (auto& [index, qp] : qps) {
      if (!std::exchange(qp.faulted, false)) continue;
      Command({.op = sv::kOpResume, .index = index, .fault_side = sv::kFaultReadData});
    }
  }

  void Finish() {
    do {
      ResumeFaults();
      RunUntil([&] { return Handed() && framer_.empty() && rtl().idle_o; });
    } while (std::ranges::any_of(qps, [](const auto& entry) { return entry.second.faulted; }));
    for (const auto& [index, qp] : qps) {
      CHECK(qp.due.empty());
      CHECK(!qp.ack);
    }
  }

  [[nodiscard]] bool Handed() const { return responses_.empty(); }

  std::map<uint32_t, Qp> qps;
  double readiness = 1;
  double miss_chance = 0;
  sv::TranslationStatus miss = sv::kTranslationPageAbsent;
  std::vector<unsigned> naks;
  std::vector<sv::QpError> errors;
  uint32_t faults = 0;

 private:
  void Drive() override {
    auto& top = rtl();
    top.pacing_i = top.turn_allowed_i = top.cnp_valid_i = 0;
    top.hold_reads_i = hold_;
    top.configure_i = std::exchange(configure_, false);
    top.command_valid_i = commanding_;
    top.arriving_i = !responses_.empty();
    top.response_valid_i = !responses_.empty();
    if (!responses_.empty()) {
      top.response_qp_i = responses_.front().first;
      Put(top.response_i, responses_.front().second);
    }
    top.tx_status_valid_i = reporting_;
    top.item_ready_i = top.item_valid_o && framer_.size() < 12 && Chance(readiness);
    top.qp_error_done_i = top.qp_error_valid_o && Chance(0.3);
    top.fault_room_i = 1;
    top.gap_valid_i = 0;
  }

  void Sample() override {
    auto& top = rtl();
    if (top.command_done_o) commanding_ = false;
    if (top.response_done_o) responses_.pop_front();
    if (top.qp_error_done_i) errors.push_back(Get<sv::QpError>(top.qp_error_o));
    if (const auto update = Get<sv::EpochUpdate>(top.epoch_o); update.write) {
      qps.at(update.qp).epoch = update.epoch;
    }
    if (top.fault_valid_o) {
      Qp& qp = qps.at(Get<sv::PageFault>(top.fault_o).qp);
      if (std::exchange(qp.faulted, true)) FAIL("a second fault is open");
      ++faults;
    }
    if (top.item_ready_i) {
      framer_.push_back(Get<sv::TxItem>(top.item_o));
      const sv::TxPacket& packet = framer_.back().packet;
      if (packet.origin != sv::kOriginAck && drained_ == packet.qp) FAIL("a held QP is answered");
    }
    if (top.tx_status_done_o) {
      reporting_ = false;
      framer_.pop_front();
    } else if (!reporting_ && !framer_.empty() && Chance(readiness * readiness)) {
      Frame(framer_.front());
      if (!reporting_) framer_.pop_front();
    }
  }

  void Frame(const sv::TxItem& item) {
    const sv::TxPacket& packet = item.packet;
    Qp& qp = qps.at(packet.qp);
    if (packet.origin == sv::kOriginAck) {
      const auto syndrome = static_cast<unsigned>(FieldOf(packet.extension, 0, 1));
      if (syndrome != roce::kAck) {
        naks.push_back(syndrome);
        return;
      }
      // Only behind discarded data may an ACK be early, and then it must be sent again.
      const bool early = !qp.due.empty() && roce::PsnDistance(packet.psn, qp.due.front().psn) >= 0;
      if (early && miss_chance == 0) FAIL("an ACK overtakes read data");
      if (!early && qp.ack == packet.psn) qp.ack.reset();
      return;
    }
    const bool stale = packet.epoch != qp.epoch;
    if (stale || (packet.length != 0 && Chance(miss_chance))) {
      Put(rtl().tx_status_i, sv::TxStatus{.qp = packet.qp,
                                          .psn = packet.psn,
                                          .epoch = packet.epoch,
                                          .miss = {.status = stale ? sv::kTranslationOk : miss}});
      reporting_ = true;
      return;
    }
    if (qp.due.empty()) FAIL("an answer that nobody asked for");
    const Reply reply = qp.due.front();
    const unsigned opcode = reply.atomic  ? roce::kAtomicAcknowledge
                            : reply.first ? (reply.last ? roce::kReadOnly : roce::kReadFirst)
                                          : (reply.last ? roce::kReadLast : roce::kReadMiddle);
    const uint64_t address =
        reply.atomic ? FieldOf(packet.extension, 4, 8) : item.segment.source.va;
    if (packet.psn != reply.psn || packet.operation != opcode || packet.length != reply.length ||
        address != reply.address) {
      FAIL("QP " << packet.qp << " answers PSN " << packet.psn << " wrongly; " << reply.psn
                 << " is due");
    }
    qp.due.pop_front();
    ++qp.answered;
  }

  std::deque<std::pair<uint32_t, sv::PendingResponse>> responses_;
  std::deque<sv::TxItem> framer_;
  std::optional<uint32_t> drained_;
  bool reporting_ = false;
  bool hold_ = false;
  bool configure_ = false;
  bool commanding_ = false;
};

TEST_CASE_METHOD(
    Bench, "Reads are answered once and in order, and the last ACK follows, through page faults") {
  readiness = GENERATE(1.0, 0.4);
  miss_chance = GENERATE(0.0, 0.03);
  const std::vector<uint32_t> indices = {0, 1, 37, sv::kNumQps - 1};
  for (const uint32_t index : indices) Create(index);
  for (int step = 0; step < 2000; ++step) {
    const uint32_t index = indices[Below(indices.size())];
    if (OpenReads(index) == sv::kMaxReads || Chance(0.5)) {
      Acknowledge(index);
    } else if (Chance(0.2)) {
      Read(index, 8, true);
    } else {
      Read(index, Below(Chance(0.8) ? kMtu + 2 : 6 * kMtu));
    }
    if (Chance(0.3)) Run(Below(40));
    if (Chance(0.1)) ResumeFaults();
  }
  Finish();
  CHECK((faults > 20) == (miss_chance != 0));
  CHECK(naks.empty());
}

TEST_CASE_METHOD(Bench, "A duplicate is answered again only if it lies within a remembered read") {
  Create(1);
  std::vector<sv::PendingResponse> reads;
  for (uint32_t i = 0; i <= sv::kMaxReads; ++i) {
    reads.push_back(Read(1, 3 * kMtu + 5));
    reads.back().kind = sv::kRespondReplay;
    Finish();
  }
  Ignore(1, reads.front());  // forgotten
  for (sv::PendingResponse replay : {reads[1], reads.back()}) {
    replay.psn = (replay.psn + 1) & kPsnMask;
    Ignore(1, replay);  // its address is not that packet's
    replay.va += kMtu;
    Ignore(1, replay);  // it runs past the end
    replay.length = kMtu + 1;
    ++replay.key;
    Ignore(1, replay);
    --replay.key;
    Expect(1, replay);
    Finish();
  }
  CHECK(qps[1].answered == 4 * (sv::kMaxReads + 1) + 2 * 2);
}

TEST_CASE_METHOD(Bench, "A read that cannot be gathered gets a NAK, and its QP fails") {
  miss = GENERATE(sv::kTranslationBadKey, sv::kTranslationBusError);
  const bool bus = miss == sv::kTranslationBusError;
  Create(1);
  miss_chance = 1;
  Read(1, 4 * kMtu);
  RunUntil([&] { return !naks.empty() && !errors.empty(); });
  Run(200);
  CHECK(naks == std::vector<unsigned>{bus ? roce::kOperationNak : roce::kAccessNak});
  CHECK(errors == std::vector<sv::QpError>{{1, bus ? sv::kEventQpFatal : sv::kEventAccessError}});
  CHECK(qps[1].answered == 0);
}

TEST_CASE_METHOD(Bench, "A command holds its own QP's reads, and no other's") {
  for (const uint32_t index : {1, 2}) {
    Create(index);
    Read(index, 200 * kMtu);
  }
  Run(100);
  Command({.op = sv::kOpSetQp, .index = 1, .qp = {.mtu = 1}},
          [&] { RunUntil([&] { return qps[2].due.empty(); }); });
  CHECK(qps[1].answered < 20);
  Finish();
}

TEST_CASE_METHOD(Bench, "ACKs to many QPs are taken in under four cycles each") {
  for (uint32_t index = 0; index < 60; ++index) Create(index);
  for (uint32_t i = 0; i < 1200; ++i) Acknowledge(i % 60);
  CHECK(RunUntil([&] { return Handed(); }) < 4 * 1200);
  Finish();
}

}  // namespace
}  // namespace belfry::bench
