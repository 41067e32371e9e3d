// The requester between a host and a peer. The model cuts each request into packets as it is
// posted; whatever the requester sends under a PSN, however often, must be that packet.
#include <cstring>
#include <optional>

#include "Vrequester.h"
#include "rtl/dv/bench.h"
#include "rtl/nic/transmitter/dv/extension.h"
#include "rtl_types/requester_pkg.h"
#include "rtl_types/transmitter_pkg.h"
#include "sw/abi/cqe.h"
#include "sw/abi/roce.h"
#include "sw/abi/wqe.h"

namespace belfry::bench {
namespace {

using abi::WqeOpcode;
using roce::kPsnMask;

constexpr uint32_t kUnit = 32;
constexpr uint32_t kFirstPsn = 0xffff00;
constexpr uint32_t kFirstPosition = (1U << 27) - 40;
constexpr uint32_t kReadSlots = 2;
constexpr uint64_t kRemote = 0x7700'0000'0000;

struct Segment {
  uint64_t address = 0;
  uint32_t key = 0;
  uint32_t length = 0;
  bool operator==(const Segment&) const = default;
};

struct Packet {
  unsigned opcode = 0;
  std::vector<Segment> payload;
  uint32_t dma_length = 0;  // in its RETH, if it has one
  bool operator==(const Packet&) const = default;
};

struct Request {
  WqeOpcode opcode = WqeOpcode::kWrite;
  std::vector<Segment> list = {{0x1000, 1, 64}};
  uint32_t inline_bytes = 0;
  bool signaled = true;
  bool ring = true;
  std::function<void(abi::SendWqe&)> spoil = [](abi::SendWqe&) {};
};

struct Qp {
  uint32_t mtu_code = 5;
  uint32_t log_units = 10;
  uint32_t max_wqe_units = 2;
  uint32_t ack_timeout = 0;

  // The host's side. Packets and units are counted from the QP's start.
  std::vector<Packet> packets;
  uint32_t posted_units = 0;
  uint32_t freed_units = 0;
  std::deque<std::pair<uint32_t, uint32_t>> signaled;  // its last packet, and where its WQE ends
  std::optional<uint32_t> error;

  // The wire's and the peer's.
  uint32_t epoch = 0;
  uint32_t issued = 0;
  uint32_t received = 0;
  uint32_t acked = 0;
  uint32_t reads_issued = 0;
  uint32_t reads_done = 0;
  bool nak_sent = false;
};

class Bench : public Clocked<Vrequester> {
 public:
  Bench() { Reset(sv::kClearCycles); }

  void Create(uint32_t index, const Qp& qp = {}) {
    qps[index] = qp;
    Modify(index, true);
  }

  // Takes command_sequencer's steps, and runs `while_held` once the QP's packets have left.
  void Modify(uint32_t index, bool start = false, const std::function<void()>& while_held = {}) {
    const Qp& qp = qps.at(index);
    Put(rtl().command_i, sv::TransportCommand{.op = sv::kOpSetQp,
                                              .index = index,
                                              .qp = {.mtu = qp.mtu_code,
                                                     .sq = {RingOf(index) / 4096, qp.log_units},
                                                     .max_wqe_units = qp.max_wqe_units,
                                                     .ack_timeout = qp.ack_timeout,
                                                     .retry_count = 7,
                                                     .max_rd_atomic = kReadSlots,
                                                     .cqe_per_request = true},
                                              .set_state = true,
                                              .state = sv::kQpRts,
                                              .start_send = start,
                                              .send_psn = kFirstPsn,
                                              .send_position = kFirstPosition});
    hold_turns_ = true;
    Await([&] { return rtl().fetching_o == 0; });
    drained_ = index;
    if (while_held) while_held();
    hold_doorbells_ = true;
    Await([&] { return rtl().fetching_o == 0 && rtl().deciding_o == 0; });
    configure_ = true;
    Step();
    commanding_ = true;
    RunUntil([&] { return !commanding_; });
    Await([&] { return rtl().deciding_o == 0; });
    drained_.reset();
    hold_turns_ = hold_doorbells_ = false;
    Step();
  }

  [[nodiscard]] bool HasRoom(uint32_t index) const {
    const Qp& qp = qps.at(index);
    return qp.posted_units - qp.freed_units + qp.max_wqe_units <= 1U << qp.log_units;
  }

  void Post(uint32_t index, Request request = {}) {
    Qp& qp = qps.at(index);
    const bool long_header = request.opcode == WqeOpcode::kWriteImm;
    const uint32_t header = long_header ? 48 : 32;
    const uint32_t used = request.inline_bytes != 0 ? (request.inline_bytes + 15) / 16
                                                    : static_cast<uint32_t>(request.list.size());
    const uint32_t units = (header + 16 * used + kUnit - 1) / kUnit;
    const uint32_t slots = (units * kUnit - header) / 16;
    const uint32_t start = (kFirstPosition + qp.posted_units) * kUnit;

    Bytes bytes(size_t{units} * kUnit, 0xee);
    if (request.inline_bytes != 0) {
      const uint64_t first = InRing(index, start + header);
      const auto in_page = std::min<uint32_t>(request.inline_bytes, 4096 - first % 4096);
      request.list = {{first, 0, in_page},
                      {InRing(index, start + header + in_page), 0, request.inline_bytes - in_page}};
    }
    uint32_t length = 0;
    for (size_t i = 0; i < request.list.size(); ++i) {
      const Segment& part = request.list[i];
      length += part.length;
      const auto sge =
          abi::WqeSge().set_address(part.address).set_key(part.key).set_length(part.length);
      if (request.inline_bytes == 0) std::memcpy(&bytes[header + 16 * i], &sge, sizeof sge);
    }
    abi::SendWqe wqe;
    wqe.set_oob_size(long_header ? abi::OobSize::kSize40 : abi::OobSize::kSize24)
        .set_slots(slots)
        .set_padding_slots(slots - used)
        .set_sgl_direct(request.inline_bytes != 0)
        .set_inline_length(request.inline_bytes)
        .set_data_unit(128U << qp.mtu_code)
        .set_opcode(request.opcode)
        .set_signaled(request.signaled)
        .set_psn(kFirstPsn + qp.packets.size())
        .set_rdma_address(kRemote)
        .set_rdma_length(length);
    wqe.set_atomic_compare(~uint64_t{0});  // unused, and not to be taken for an SGE
    request.spoil(wqe);
    std::memcpy(bytes.data(), &wqe, header);
    for (uint32_t i = 0; i < bytes.size(); ++i) {
      const uint64_t address = InRing(index, start + i);
      lines_[address / 64][address % 64] = bytes[i];
    }

    Cut(qp, request, length);
    qp.posted_units += units;
    if (request.signaled) qp.signaled.emplace_back(qp.packets.size() - 1, qp.posted_units);
    if (request.ring)
      doorbells_.push_back({.qp = index, .value = kFirstPosition + qp.posted_units});
  }

  void Finish() {
    RunUntil([&] {
      return std::ranges::all_of(qps, [](const auto& entry) {
        return entry.second.signaled.empty() || entry.second.error;
      });
    });
  }

  std::map<uint32_t, Qp> qps;
  uint64_t latency = 20;
  double readiness = 1;
  double loss = 0;
  bool wire_paced = false;  // a packet takes its beats, and there is always a backlog
  uint64_t sent = 0;

 private:
  struct AckEvent {
    uint64_t due;
    uint32_t qp;
    sv::AckEvent event;
  };

  static uint64_t RingOf(uint32_t index) { return uint64_t{index + 1} << 24; }

  [[nodiscard]] uint64_t InRing(uint32_t index, uint32_t byte) const {
    return RingOf(index) + byte % (kUnit << qps.at(index).log_units);
  }

  void Await(const std::function<bool()>& done) {
    Step();
    RunUntil(done);
  }

  static void Cut(Qp& qp, Request request, uint32_t length) {
    if (request.opcode == WqeOpcode::kRead) {
      qp.packets.push_back({.opcode = roce::kReadRequest, .dma_length = length});
      return;
    }
    const uint32_t mtu = 128U << qp.mtu_code;
    const bool send = request.opcode == WqeOpcode::kSend;
    auto part = request.list.begin();
    for (uint32_t at = 0; at == 0 || at < length; at += mtu) {
      const bool last = length - at <= mtu;
      // First, Middle, Last, Last with immediate, Only, and Only with immediate.
      const unsigned place = at == 0 ? (last ? 4 : 0) : (last ? 2 : 1);
      Packet packet{.opcode = (send ? roce::kSendFirst : roce::kWriteFirst) + place +
                              (last && request.opcode == WqeOpcode::kWriteImm ? 1 : 0),
                    .dma_length = !send && at == 0 ? length : 0};
      for (uint32_t left = std::min(mtu, length - at); left != 0;) {
        while (part->length == 0) ++part;
        const uint32_t taken = std::min(left, part->length);
        packet.payload.push_back({part->address, part->key, taken});
        part->address += taken;
        part->length -= taken;
        left -= taken;
      }
      qp.packets.push_back(packet);
    }
  }

  void Drive() override {
    auto& top = rtl();
    top.time_i = now();
    top.pacing_i = top.turn_allowed_i = top.over_rate_i = 0;
    top.hold_turns_i = hold_turns_;
    top.hold_doorbells_i = hold_doorbells_;
    top.configure_i = std::exchange(configure_, false);
    top.command_valid_i = commanding_;
    top.doorbell_valid_i = !doorbells_.empty();
    if (!doorbells_.empty()) Put(top.doorbell_i, doorbells_.front());
    top.ack_event_valid_i = !ack_events_.empty() && ack_events_.front().due <= now();
    if (top.ack_event_valid_i) {
      top.ack_event_qp_i = ack_events_.front().qp;
      Put(top.ack_event_i, ack_events_.front().event);
    }
    top.gap_valid_i = top.tx_status_valid_i = top.qp_error_valid_i = top.key_operation_done_i = 0;
    top.fence_passed_i = top.old_packets_left_i = 1;
    top.item_ready_i = top.item_valid_o && now() >= wire_free_ && Chance(readiness);
    top.backlog_i = wire_paced || Chance(1 - readiness);
    top.outputs_room_i = Chance(readiness);
    top.fault_room_i = 1;
    top.read_ready_i = Chance(readiness);
    top.read_data_valid_i = !reads_.empty() && reads_.front().first <= now() && Chance(readiness);
    if (top.read_data_valid_i) {
      Put(top.read_data_i, sv::DmaData{});
      std::memcpy(top.read_data_i.data(), lines_[reads_.front().second].data(), 64);
    }
  }

  void Sample() override {
    auto& top = rtl();
    if (top.command_done_o) commanding_ = false;
    if (top.doorbell_valid_i && top.doorbell_ready_o) doorbells_.pop_front();
    if (top.read_data_valid_i) {
      if (drained_ == (reads_.front().second >> 18) - 1) FAIL("a held QP's ring is being read");
      reads_.pop_front();
    }
    if (top.read_valid_o && top.read_ready_i) {
      const auto read = Get<sv::DmaRead>(top.read_o);
      for (uint32_t i = 0; i <= read.last_beat; ++i)
        reads_.emplace_back(now() + latency, read.line + i);
    }
    if (top.ack_event_done_o) ack_events_.pop_front();
    if (const auto update = Get<sv::EpochUpdate>(top.epoch_o); update.write) {
      qps.at(update.qp).epoch = update.epoch;
    }
    if (top.issued_write_o) {
      qps.at(top.issued_qp_o).issued =
          (Get<sv::Issued>(top.issued_o).end_psn - kFirstPsn) & kPsnMask;
    }
    if (top.issued_read_write_o) {
      Qp& qp = qps.at(top.issued_qp_o);
      if (++qp.reads_issued > qp.reads_done + kReadSlots) FAIL("more reads than max_rd_atomic");
    }
    if (top.rx_stop_valid_o) {
      ack_events_.push_back(
          {now(), Get<sv::QpError>(top.rx_stop_o).qp, {.kind = sv::kAckRxStopped}});
    }
    if (top.item_ready_i) Take(Get<sv::TxItem>(top.item_o));
    if (top.completion_valid_o) Complete(Get<sv::Completion>(top.completion_o));
  }

  void Take(const sv::TxItem& item) {
    if (drained_ == item.packet.qp) FAIL("a held QP sends");
    if (item.segment.first) {
      const unsigned opcode = item.packet.operation;
      const bool reth = opcode == roce::kReadRequest || opcode == roce::kWriteFirst ||
                        opcode == roce::kWriteOnly || opcode == roce::kWriteOnlyImm;
      if (reth && FieldOf(item.packet.extension, 0, 8) != kRemote) FAIL("a wrong remote address");
      packet_ = {
          opcode, {}, reth ? static_cast<uint32_t>(FieldOf(item.packet.extension, 12, 4)) : 0};
      ack_request_ = item.packet.ack_request;
    }
    const sv::Translate& source = item.segment.source;
    if (item.packet.length != 0)
      packet_.payload.push_back({source.va, source.key.index << 8 | source.key.tag, source.length});
    if (!item.segment.last) return;

    Qp& qp = qps.at(item.packet.qp);
    const uint32_t number = (item.packet.psn - kFirstPsn) & kPsnMask;
    if (number >= qp.packets.size() || packet_ != qp.packets[number]) {
      FAIL("QP " << item.packet.qp << " sends a wrong packet " << number << " in cycle " << now());
    }
    ++sent;
    if (wire_paced) wire_free_ = now() + 2 + item.packet.length / 64;
    if (item.packet.epoch != qp.epoch || Chance(loss)) return;

    sv::AckEventEnum kind = sv::kAckProgress;
    if (number > qp.received) {
      if (loss == 0) FAIL("a gap on a wire that loses nothing");
      if (std::exchange(qp.nak_sent, true)) return;
      kind = sv::kAckSequenceNak;
    } else if (number == qp.received) {
      ++qp.received;
      qp.reads_done += packet_.opcode == roce::kReadRequest ? 1 : 0;
      qp.nak_sent = false;
    }
    if (kind == sv::kAckProgress && !ack_request_) return;
    qp.acked = qp.received;
    ack_events_.push_back(
        {now() + 10,
         item.packet.qp,
         {.kind = kind, .unacked = kFirstPsn + qp.received, .reads_done = qp.reads_done}});
  }

  void Complete(const sv::Completion& completion) {
    if (!rtl().outputs_room_i) FAIL("a CQE with no room");
    Qp& qp = qps.at(completion.queue_id / 4);
    if (completion.kind == sv::kCqeError) {
      qp.error = completion.vendor;
      return;
    }
    abi::Cqe cqe;
    std::ranges::copy(completion.words, cqe.words.begin() + 1);
    const uint32_t number = (cqe.armed_psn() - kFirstPsn) & kPsnMask;
    if (qp.signaled.empty() || qp.signaled.front().first != number) FAIL("a CQE out of turn");
    if (number >= qp.acked || number >= qp.issued) FAIL("a CQE before its ACK");
    qp.freed_units = qp.signaled.front().second;
    qp.signaled.pop_front();
  }

  std::map<uint64_t, std::array<uint8_t, 64>> lines_;
  std::deque<std::pair<uint64_t, uint64_t>> reads_;  // when each line is due
  std::deque<sv::SqDoorbell> doorbells_;
  std::deque<AckEvent> ack_events_;
  std::optional<uint32_t> drained_;
  Packet packet_;
  uint64_t wire_free_ = 0;
  bool ack_request_ = false;
  bool hold_turns_ = false;
  bool hold_doorbells_ = false;
  bool configure_ = false;
  bool commanding_ = false;
};

TEST_CASE_METHOD(
    Bench, "Each request is cut as its WQE says and completes once, under loss and commands") {
  readiness = GENERATE(1.0, 0.4);
  loss = GENERATE(0.0, 0.02);
  const std::vector<uint32_t> indices = {1, 2, 37, sv::kNumQps - 1};
  // Rings in which nothing is overwritten, since a retransmission may look at completed WQEs.
  for (const uint32_t index : indices) {
    Create(index,
           {.mtu_code = 1 + index % 3, .log_units = 11, .max_wqe_units = 16, .ack_timeout = 1});
  }
  for (int step = 0; step < 800; ++step) {
    const uint32_t index = indices[Below(indices.size())];
    constexpr std::array kOpcodes{WqeOpcode::kSend, WqeOpcode::kWrite, WqeOpcode::kWriteImm,
                                  WqeOpcode::kRead};
    Request request{
        .opcode = kOpcodes[Below(kOpcodes.size())], .list = {}, .signaled = Chance(0.5)};
    const bool read = request.opcode == WqeOpcode::kRead;
    for (uint64_t count = read || Chance(0.6) ? 1 : 1 + Below(29); count != 0; --count) {
      const uint64_t length = Chance(0.2) ? 0 : Below(read || Chance(0.9) ? 200 : 1500);
      request.list.push_back({Below(1ULL << 48), static_cast<uint32_t>(Below(1 << 20)),
                              static_cast<uint32_t>(length)});
    }
    if (!read && Chance(0.2)) request.inline_bytes = 1 + Below(464);
    REQUIRE(HasRoom(index));
    Post(index, request);
    if (Chance(0.2)) Run(Below(60));
    if (Chance(0.03)) Modify(indices[Below(indices.size())]);
    if (Chance(0.02)) Create(3 + Below(30));
  }
  for (const uint32_t index : indices) Post(index);
  Finish();
  for (const auto& [index, qp] : qps) {
    CHECK(!qp.error);
    CHECK(qp.received == qp.packets.size());
  }
}

TEST_CASE_METHOD(Bench, "A small request takes three cycles, and each eight two more") {
  latency = 125;
  const uint32_t count = GENERATE(1U, 32U);
  for (uint32_t index = 1; index <= count; ++index) Create(index, {.log_units = 12});
  for (uint32_t index = 1; index <= count; ++index) {
    for (uint32_t i = 0; i < 1536 / count; ++i)
      Post(index, {.signaled = i % 16 == 15, .ring = i % 16 == 15});
  }
  RunUntil([&] { return sent == 400; });
  CHECK(RunUntil([&] { return sent == 1200; }) == 100 * (8 * 3 + 2));
  Finish();
}

// On two QPs, because one QP's doorbells merge.
TEST_CASE_METHOD(Bench, "A stream of doorbells does not hold a turn back") {
  for (const uint32_t index : {1, 2}) Create(index, {.log_units = 12});
  for (int i = 0; i < 1000; ++i) {
    for (const uint32_t index : {1, 2}) Post(index);
  }
  CHECK(RunUntil([&] { return sent != 0; }) < 200);
  Finish();
}

TEST_CASE_METHOD(Bench, "A command holds its own QP, and the other goes on at its full rate") {
  for (const uint32_t index : {1, 2}) Create(index, {.log_units = 12});
  for (int i = 0; i < 1000; ++i) {
    for (const uint32_t index : {1, 2}) Post(index, {.ring = i == 999});
  }
  Run(500);
  Modify(1, false, [&] {
    const uint32_t before = qps[2].received;
    Run(1000);
    CHECK(qps[2].received - before >= 1000 / 4);
  });
  CHECK(qps[1].received < 1000);
  Finish();
}

TEST_CASE_METHOD(Bench, "A small message waits for a packet or two of each long turn ahead of it") {
  wire_paced = true;
  const uint32_t busy = GENERATE(1U, 12U);
  for (uint32_t index = 1; index <= busy + 1; ++index) Create(index);
  for (uint32_t index = 1; index <= busy; ++index) {
    for (int i = 0; i < 8; ++i) Post(index, {.list = {{0, 1, 1 << 20}}});
  }
  RunUntil([&] { return sent == 17 * busy; });
  for (uint32_t round = 1; round <= 10; ++round) {
    Run(Below(1500));
    const uint64_t before = sent;
    Post(busy + 1);
    RunUntil([&] { return qps[busy + 1].received == round; });
    CHECK(sent - before - 1 <= (busy == 1 ? 3 : 5));
  }
}

// At the start one QP may gain a window of 64 WQEs before its first report, and another while a QP
// that gave way waits behind that window. From then on each sends 8 a turn.
TEST_CASE_METHOD(Bench, "QPs with equal messages share the wire evenly") {
  constexpr uint32_t kMessages = 400;
  wire_paced = true;
  latency = 125;
  const uint32_t count = GENERATE(2U, 3U, 12U);
  const uint32_t size = GENERATE(64U, 448U, 512U, 1024U, 2000U, 4096U);
  for (uint32_t index = 1; index <= count; ++index) Create(index);
  for (uint32_t index = 1; index <= count; ++index) {
    for (uint32_t i = 1; i <= kMessages; ++i) {
      Post(index, {.list = {{0, 1, size}}, .signaled = i == kMessages, .ring = i == kMessages});
    }
  }
  const auto received = [](const auto& entry) { return entry.second.received; };
  while (received(*std::ranges::max_element(qps, {}, received)) < kMessages) {
    const uint64_t before = sent;
    RunUntil([&] { return sent != before; });
  }
  CAPTURE(count, size);
  CHECK(received(*std::ranges::min_element(qps, {}, received)) >= kMessages - 2 * 64);
}

// One posts as it completes, so its turns find few WQEs. The other has posted everything.
TEST_CASE_METHOD(Bench, "A QP gains nothing by posting its messages one by one") {
  constexpr uint32_t kMessages = 1000;
  wire_paced = true;
  latency = 125;
  const uint32_t size = GENERATE(512U, 1024U, 2048U);
  const uint32_t depth = GENERATE(16U, 32U, 64U);
  const Request request = {.list = {{0, 1, size}}};
  for (const uint32_t index : {1, 2}) Create(index, {.log_units = 12});
  for (uint32_t i = 0; i < kMessages; ++i) Post(1, request);
  RunUntil([&] { return sent == 100; });
  while (qps[2].received < kMessages && qps[1].received < kMessages) {
    if (qps[2].signaled.size() < depth && qps[2].packets.size() < kMessages) Post(2, request);
    Run(4);
  }
  CAPTURE(size, depth);
  CHECK(qps[1].received >= kMessages - 64);
}

TEST_CASE_METHOD(Bench, "A small message is not held up by its QP's finished large one") {
  constexpr uint32_t kBusy = 12;
  wire_paced = true;
  for (uint32_t index = 0; index <= kBusy; ++index) Create(index + 1);
  Post(kBusy + 1, {.list = {{0, 1, GENERATE(4096U, 65536U)}}});
  Finish();
  for (uint32_t index = 1; index <= kBusy; ++index) {
    for (int i = 0; i < 8; ++i) Post(index, {.list = {{0, 1, 1 << 20}}});
  }
  RunUntil([&] { return sent >= 18 * kBusy; });
  const uint64_t before = sent;
  Post(kBusy + 1);
  RunUntil([&] { return qps[kBusy + 1].signaled.empty(); });
  CHECK(sent - before - 1 <= 6);
}

TEST_CASE_METHOD(Bench, "A malformed WQE fails with its own code, after the requests before it") {
  using Spoil = void (*)(abi::SendWqe&);
  const std::vector<std::pair<Spoil, uint32_t>> cases = {
      {[](auto& wqe) { wqe.set_slots(0); }, sv::kVendorTxCorruptedWqe},
      {[](auto& wqe) { wqe.set_slots(8); }, sv::kVendorTxCorruptedWqe},
      {[](auto& wqe) { wqe.set_slots(200); }, sv::kVendorTxCorruptedWqe},
      {[](auto& wqe) { wqe.set_padding_slots(9); }, sv::kVendorTxCorruptedWqe},
      {[](auto& wqe) { wqe.set_oob_size(abi::OobSize::kSize8).set_slots(1).set_padding_slots(0); },
       sv::kVendorTxMalformedSize},
      {[](auto& wqe) { wqe.set_opcode(WqeOpcode::kUdSend); }, sv::kVendorTxUnsupported},
      {[](auto& wqe) { wqe.set_psn(5); }, sv::kVendorTxMalformedField},
      {[](auto& wqe) { wqe.set_data_unit(512); }, sv::kVendorTxMtuError},
      {[](auto& wqe) { wqe.set_rdma_length(63); }, sv::kVendorTxLengthError},
  };
  uint32_t index = 0;
  for (const auto& [spoil, vendor] : cases) {
    Create(++index);
    Post(index);
    Post(index, {.spoil = spoil});
    Finish();
    CAPTURE(index);
    CHECK(qps[index].error == vendor);
    CHECK(qps[index].signaled.size() == 1);
    CHECK(qps[index].received == 1);
  }
}

}  // namespace
}  // namespace belfry::bench
