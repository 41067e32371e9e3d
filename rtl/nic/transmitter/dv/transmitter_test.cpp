// The transmitter against frames that sw/abi/roce.h builds. Each byte of memory is a hash of its
// address, and each key has a stretch of the bus to itself, so a read shows which key it went
// through.
#include <cstring>
#include <optional>

#include "Vtransmitter.h"
#include "rtl/dv/bench.h"
#include "rtl_types/mmu_pkg.h"
#include "rtl_types/transmitter_pkg.h"
#include "sw/abi/roce.h"

namespace belfry::bench {
namespace {

constexpr uint32_t kOwnIp = 0x0a000001;
constexpr uint32_t kPeerIp = 0x0a000002;
constexpr uint64_t kRegionBytes = 1 << 20;
constexpr uint32_t kFreeKey = 9;  // its entry still names its pages

uint8_t ByteAt(uint64_t bus) { return static_cast<uint8_t>(Random::Mix(bus)); }

struct Segment {
  uint32_t key_index = 1;
  uint64_t address = 0;
  uint32_t length = 64;
};

// The requester or the reply server.
struct Owner {
  std::deque<sv::TxItem> items;
  std::deque<Bytes> frames;
  std::map<uint32_t, uint32_t> epochs;
  std::vector<sv::TxStatus> statuses;
  uint64_t bytes_sent = 0;
};

class Bench : public Clocked<Vtransmitter> {
 public:
  Bench() {
    Put(rtl().port_i, sv::Port{MacOf(kOwnIp), kOwnIp, 0xffff});
    Put(rtl().fast_key_i, sv::FastKeyUpdate{});
    Reset(sv::kClearCycles);
  }

  // A SEND Only or a READ Response Middle. It is expected on the wire unless it is `lost`.
  void Send(Owner& owner, uint32_t qp, const std::vector<Segment>& list, bool lost = false) {
    const bool request = &owner == &requester;
    roce::Packet packet{.opcode = request ? roce::kSendOnly : roce::kReadMiddle,
                        .psn = psn.value_or(static_cast<uint32_t>(Below(1 << 24))),
                        .qpn = qp + 100,
                        .source_ip = kOwnIp,
                        .destination_ip = kPeerIp,
                        .hop_limit = static_cast<uint8_t>(Below(256)),
                        .traffic_class = static_cast<uint8_t>(Below(256))};
    for (const Segment& part : list) {
      for (uint32_t i = 0; i < part.length; ++i) {
        packet.payload.push_back(ByteAt(part.key_index * kRegionBytes + part.address + i));
      }
    }
    if (!lost) owner.frames.push_back(roce::BuildFrame(packet));
    for (const Segment& part : list) {
      owner.items.push_back(
          {{.origin = request ? sv::kOriginRequest : sv::kOriginReadResponse,
            .qp = qp,
            .epoch = owner.epochs[qp],
            .path = {MacOf(kPeerIp), kPeerIp, packet.udp_source, packet.hop_limit,
                     packet.traffic_class, packet.qpn},
            .operation = static_cast<sv::Operation>(packet.opcode),
            .ack_request = true,
            .psn = packet.psn,
            .length = static_cast<uint32_t>(packet.payload.size())},
           {.source = {.purpose = request ? sv::kAccessLocalRead : sv::kAccessRemoteRead,
                       .qp = qp,
                       .key = {.index = part.key_index},
                       .va = part.address,
                       .span = part.length,
                       .length = part.length},
            .first = &part == &list.front(),
            .last = &part == &list.back()}});
    }
  }

  void Finish() {
    RunUntil([&] { return requester.items.empty() && replies.items.empty() && rtl().idle_o; });
    CHECK(requester.frames.empty());
    CHECK(replies.frames.empty());
  }

  Owner requester, replies;
  uint64_t latency = 20;
  double readiness = 1;
  std::map<uint64_t, uint64_t> lines_read;  // by key index
  bool mark = false;
  bool hold = false;
  std::optional<uint32_t> psn;      // of the packets to come; otherwise any
  std::optional<uint32_t> restart;  // a QP that starts again, in the next cycle
  uint64_t retransmitted = 0;

 private:
  void Drive() override {
    auto& top = rtl();
    top.flush_i = top.turn_ending_i = top.set_prefix_i = 0;
    top.hold_i = hold;
    top.fence_mark_i = std::exchange(mark, false);
    top.request_valid_i = !requester.items.empty();
    if (top.request_valid_i) Put(top.request_i, requester.items.front());
    top.reply_valid_i = !replies.items.empty();
    if (top.reply_valid_i) Put(top.reply_i, replies.items.front());
    top.request_status_done_i = Answer(requester, top.request_status_valid_o, top.request_epoch_i);
    top.reply_status_done_i = Answer(replies, top.reply_status_valid_o, top.reply_epoch_i);
    if (const auto qp = std::exchange(restart, {})) {
      Put(top.request_epoch_i, sv::EpochUpdate{.write = true, .qp = *qp, .reset = true});
    }

    top.lookup_ready_i = Chance(readiness);
    if (const auto index = std::exchange(lookup_, {})) {
      Put(top.entry_i,
          sv::KeyEntry{.cfg = {.kind = *index == kFreeKey ? sv::kKeyFree : sv::kKeyRegion,
                               .access = {.remote_read = true},
                               .length = kRegionBytes,
                               .pages = {.root = *index * kRegionBytes / 4096}}});
    }
    top.tx_ready_i = Chance(readiness);
    top.read_ready_i = Chance(readiness) ? 1 : 0;
    top.read_data_valid_i = !reads_.empty() && reads_.front().first <= now() && Chance(readiness);
    if (!top.read_data_valid_i) return;
    std::array<uint8_t, 64> line{};
    for (uint64_t i = 0; i < line.size(); ++i) line[i] = ByteAt(64 * reads_.front().second + i);
    std::memcpy(top.read_data_i.data(), line.data(), line.size());
    top.read_data_i[16] = 0;  // no error
  }

  // An owner answers a packet's failure by moving its QP to the next epoch.
  template <typename Port>
  bool Answer(Owner& owner, bool valid, Port& epoch_port) {
    Put(epoch_port, sv::EpochUpdate{});
    if (!valid || rtl().rst_ni == 0 || !Chance(0.3)) return false;
    const auto status = Get<sv::TxStatus>(rtl().tx_status_o);
    owner.statuses.push_back(status);
    if (status.epoch == owner.epochs[status.qp]) {
      Put(epoch_port,
          sv::EpochUpdate{.write = true, .qp = status.qp, .epoch = ++owner.epochs[status.qp]});
    }
    return true;
  }

  void Sample() override {
    auto& top = rtl();
    retransmitted += Get<sv::TransportStats>(top.stats_o).retransmitted_packets ? 1 : 0;
    if (top.request_ready_o) requester.items.pop_front();
    if (top.reply_ready_o) replies.items.pop_front();
    if (top.lookup_valid_o && top.lookup_ready_i) lookup_ = top.lookup_o;
    if (top.read_data_valid_i) {
      ++lines_read[64 * reads_.front().second / kRegionBytes];
      reads_.pop_front();
    }
    if ((top.read_valid_o & top.read_ready_i) != 0) {
      const auto read = Get<sv::DmaRead>(top.read_o);
      for (uint32_t i = 0; i <= read.last_beat; ++i)
        reads_.emplace_back(now() + latency, read.line + i);
    }
    if (!frame_.empty() && !top.tx_valid_o) FAIL("a gap inside a frame");
    if (!top.tx_valid_o || !top.tx_ready_i) return;
    for (unsigned i = 0; i < 64 && (top.tx_keep_o >> i & 1) != 0; ++i)
      frame_.push_back(ByteOf(top.tx_data_o, i));
    if (!top.tx_last_o) return;
    Owner& owner = frame_[roce::kBthAt] == roce::kSendOnly ? requester : replies;
    if (owner.frames.empty() || owner.frames.front() != frame_)
      FAIL("a wrong frame in cycle " << now());
    owner.frames.pop_front();
    owner.bytes_sent += std::exchange(frame_, {}).size();
  }

  std::deque<std::pair<uint64_t, uint64_t>> reads_;  // when each line is due
  std::optional<uint32_t> lookup_;
  Bytes frame_;
};

TEST_CASE_METHOD(Bench,
                 "Requests and replies of any shape become their frames, each side in order") {
  readiness = GENERATE(1.0, 0.5);
  const auto segment = [&](uint32_t most) {
    return Segment{static_cast<uint32_t>(1 + Below(8)), Below(kRegionBytes - 4096),
                   static_cast<uint32_t>(1 + Below(most))};
  };
  for (int i = 0; i < 150; ++i) {
    std::vector<Segment> list(Chance(0.5) ? 1 : 1 + Below(8));
    for (Segment& part : list) part = segment(Chance(0.8) ? 100 : 4096 / list.size());
    Send(requester, Below(4), Chance(0.1) ? std::vector<Segment>{{.length = 0}} : list);
    Send(replies, Below(4), {segment(Chance(0.8) ? 100 : 4096)});
  }
  Finish();
  CHECK(requester.statuses.empty());
  CHECK(replies.statuses.empty());
}

TEST_CASE_METHOD(Bench, "Nothing is read through a refused key, and nothing of its QP follows it") {
  const bool request = GENERATE(true, false);
  Owner& owner = request ? requester : replies;
  Send(owner, 1, {{}});
  Send(owner, 1, {{.key_index = kFreeKey, .address = 0x123}}, true);
  for (int i = 0; i < 5; ++i) {
    Send(owner, 1, {{}}, true);
    Send(owner, 2, {{}});
    Send(request ? replies : requester, 1, {{}});
  }
  Finish();
  CHECK(!lines_read.contains(kFreeKey));
  REQUIRE(owner.statuses.size() == (request ? 1 : 6));  // a discarded reply must be made again
  CHECK(owner.statuses[0].miss.status == sv::kTranslationBadKey);
  CHECK(owner.statuses[0].miss.va == 0x123);
  Send(owner, 1, {{}});
  Finish();
}

TEST_CASE_METHOD(Bench,
                 "A fence or a hold waits for the packets before it, while others keep coming") {
  latency = 125;
  const bool fence = GENERATE(true, false);
  for (int i = 0; i < 40; ++i) Send(requester, 1, {{.key_index = 2}});
  for (int i = 0; i < 400; ++i) Send(requester, 2, {{}});
  RunUntil([&] { return requester.items.size() == 400; });
  Put(rtl().command_i, sv::TransportCommand{.op = sv::kOpSetQp, .index = 1});
  (fence ? mark : hold) = true;
  Step();
  RunUntil([&] { return fence ? rtl().fence_passed_o != 0 : rtl().gathering_o == 0; });
  CHECK(lines_read[2] == 40);
  CHECK(lines_read[1] < 40);
  Finish();
}

TEST_CASE_METHOD(Bench, "A frame takes a cycle for each beat, and one for its headers") {
  latency = 125;
  const uint32_t length = GENERATE(64U, 4096U);
  const uint64_t count = length == 64 ? 300 : 20;
  for (uint64_t i = 0; i < 2 * count; ++i) Send(requester, 1, {{.length = length}});
  RunUntil([&] { return requester.frames.size() == count + 1; });
  CHECK(RunUntil([&] { return requester.frames.size() == 1; }) == count * (length / 64 + 2));
}

TEST_CASE_METHOD(Bench, "Small requests get their share of the wire beside long replies") {
  for (int i = 0; i < 40; ++i) Send(replies, 1, {{.length = 4096}});
  for (int i = 0; i < 800; ++i) Send(requester, 2, {{}});
  RunUntil([&] { return replies.frames.size() == 10; });
  // Taking turns by packet would give them 30.
  CHECK(800 - requester.frames.size() > 400);
}

TEST_CASE_METHOD(Bench, "A PSN counts as sent again, unless its QP has restarted in any cycle") {
  for (uint64_t delay = 0; delay < 12; ++delay) {
    psn = 100;
    Send(requester, 1, {{}});
    Finish();
    for (int n = 0; n < 30; ++n) {
      psn = 30 * delay + n;
      Send(requester, 2, {{}});
    }
    RunUntil([&] { return requester.frames.size() == 20; });
    Run(delay);
    restart = 1;
    Finish();
  }
  CHECK(retransmitted == 0);
  Send(requester, 2, {{}});
  Finish();
  CHECK(retransmitted == 1);
}

}  // namespace
}  // namespace belfry::bench
