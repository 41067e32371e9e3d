// The model executes each packet whole, as it is put on the wire, in a memory without latency. The
// receiver must end with the same memory, give the same results in the same order, and give none
// before the bytes that the model had written by then have landed.
#include <numeric>

#include "rtl/nic/receiver/dv/surroundings.h"
#include "rtl_types/wqe_pkg.h"

namespace belfry::bench {
namespace {

using roce::OpcodeInfo;
using roce::Packet;

constexpr uint32_t kPeerIp = 0x0a000002;
constexpr uint32_t kMtu = 256;
constexpr uint32_t kFirstPsn = 0xffffe0;  // it soon wraps
constexpr unsigned kQps = 6;              // numbered from 1
constexpr unsigned kRnrTimer = 9;
constexpr uint64_t kDataPages = 256;
constexpr uint64_t kTables = 1 << 20;
constexpr uint64_t kRings = 2 << 20;
constexpr unsigned kLogRingUnits = 11;

// Three regions show the same memory. The second has other bus addresses than the first, and the
// third other I/O addresses. The fourth allows nothing.
struct Region {
  uint32_t key;
  uint64_t start;
  uint64_t bus;
};
constexpr std::array<Region, 4> kRegions{{{0x111, 0x7000'0000, 0},
                                          {0x222, 0x7000'0000, 5 * kMemoryBytes},
                                          {0x333, 0x9120'0000, 0},
                                          {0x444, 0x7000'0000, 0}}};

constexpr uint64_t PageOf(uint64_t offset) { return offset / kPage * 37 % kDataPages; }
constexpr uint64_t Physical(uint64_t offset) { return PageOf(offset) * kPage + offset % kPage; }
constexpr uint32_t Psn(uint32_t n) { return (kFirstPsn + n) & roce::kPsnMask; }

struct Sge {
  uint64_t offset;
  uint32_t length;
};

struct Wqe {
  uint32_t position = 0;
  uint32_t psn = 0;
  std::vector<Sge> sges;
};

class Bench : public Surroundings {
 public:
  explicit Bench(unsigned seed = 1) : Surroundings(seed) {
    for (uint64_t i = 0; i < model_.size(); ++i)
      memory[i] = model_[i] = static_cast<uint8_t>(i % 251);
    for (unsigned i = 0; i < kRegions.size(); ++i) Register(i);
    for (unsigned qp = 1; qp <= kQps; ++qp) Create(qp);
  }

  // ---- The host ----

  static sv::TransportCommand SetQp(unsigned qp) {
    return {.op = sv::kOpSetQp,
            .index = qp,
            .qp = {.pd = 1,
                   .access = kEveryRight,
                   .mtu = 1,
                   .path = {.ip = kPeerIp},
                   .rq = 4 * qp,
                   .recv_cq = qp,
                   .min_rnr_timer = kRnrTimer,
                   .max_dest_rd_atomic = sv::kMaxReads}};
  }

  void Create(unsigned qp) {
    sv::TransportCommand command = SetQp(qp);
    command.set_state = true;
    command.state = sv::kQpReset;
    Command(command);
    for (const unsigned rq : {4 * qp, 4 * qp + 1}) {
      Command({.op = sv::kOpSetRq,
               .index = rq,
               .ring = {.page = RingAt(rq) / kPage, .log_units = kLogRingUnits},
               .ring_pd = 1,
               .wqe_units = 1});
      producers_[rq] = 0;
    }
    command = SetQp(qp);
    command.start_receive = command.start_send = true;
    command.receive_psn = command.send_psn = kFirstPsn;
    Command(command);
    qps_[qp] = {};
  }

  void Command(const sv::TransportCommand& command) {
    Hold(command);
    Apply();
  }

  void PostReceive(unsigned qp, const std::vector<Sge>& sges) {
    qps_[qp].receives.push_back(Post(4 * qp, {.sges = sges}));
  }

  // ---- The peer: each returns the packets of one message ----

  std::deque<Packet> Request(unsigned qp, OpcodeInfo::Kind kind, uint64_t offset, uint32_t length,
                             bool immediate = false) {
    const Region& region = DrawRegion();
    Packet packet{.address = region.start + offset,
                  .key = region.key,
                  .length = length,
                  .immediate = static_cast<uint32_t>(Below(1ULL << 32)),
                  .swap_add = Below(1ULL << 62),
                  .qpn = 4 * qp};
    Qp& state = qps_[qp];
    if (kind == OpcodeInfo::kSend || kind == OpcodeInfo::kWrite) {
      const unsigned first = kind == OpcodeInfo::kSend ? roce::kSendFirst : roce::kWriteFirst;
      const unsigned with = immediate ? 1 : 0;
      return Cut(packet, state.peer_psns, {first, first + 1, first + 2 + with, first + 4 + with});
    }
    packet.opcode = kind == OpcodeInfo::kRead ? roce::kReadRequest
                    : Chance(0.7)             ? roce::kFetchAdd
                                              : roce::kCompareSwap;
    if (kind == OpcodeInfo::kAtomic && Chance(0.5)) packet.compare = Word(offset);
    packet.psn = Psn(state.peer_psns);
    state.peer_psns += kind == OpcodeInfo::kRead ? PacketsIn(length) : 1;
    return {packet};
  }

  // This NIC has sent a read, or with `atomic` an atomic, and the peer answers it.
  std::deque<Packet> Fetch(unsigned qp, const std::vector<Sge>& sges, bool atomic = false) {
    Qp& state = qps_[qp];
    RunUntil([&] { return state.fetches_issued - FetchesSeen(qp) < sv::kMaxReads; });
    Packet packet{.length = std::accumulate(sges.begin(), sges.end(), 0U,
                                            [](uint32_t sum, Sge sge) { return sum + sge.length; }),
                  .original = Below(1ULL << 62),
                  .qpn = 4 * qp};
    const uint32_t psn = Psn(state.own_psns);
    state.fetches.push_back(Post(4 * qp + 1, {.psn = psn, .sges = sges}));
    Issue(qp, {.reads = state.fetches_issued++},
          sv::IssuedRead{.psn = psn, .length = packet.length, .atomic = atomic});
    std::deque<Packet> packets = Cut(packet, state.own_psns,
                                     {roce::kReadFirst, roce::kReadMiddle, roce::kReadLast,
                                      atomic ? roce::kAtomicAcknowledge : roce::kReadOnly});
    if (atomic) packets.front().payload.clear();
    Issue(qp, {.end_psn = Psn(state.own_psns), .reads = state.fetches_issued});
    return packets;
  }

  // This NIC has sent one more packet, and the peer acknowledges it.
  std::deque<Packet> Acknowledge(unsigned qp) {
    Qp& state = qps_[qp];
    const Packet packet{.opcode = roce::kAcknowledge, .psn = Psn(state.own_psns++), .qpn = 4 * qp};
    Issue(qp, {.end_psn = Psn(state.own_psns), .reads = state.fetches_issued});
    return {packet};
  }

  void Transmit(const std::deque<Packet>& packets) {
    for (const Packet& packet : packets) Transmit(packet);
  }

  void Transmit(const Packet& packet) {
    const unsigned qp = packet.qpn / 4;
    RunUntil([&] { return qps_[qp].reads - served.at(qp) < sv::kMaxReads; });
    SendUnmodelled(packet);
    if (packet.response()) {
      Complete(qp, packet);
    } else {
      Respond(qp, packet);
      Qp& state = qps_[qp];
      while (const auto next = state.early.extract(state.expected)) Respond(qp, next.mapped());
    }
  }

  void SendUnmodelled(Packet packet) {
    packet.source_ip = kPeerIp;
    packet.destination_ip = kOwnIp;
    Send(packet);
  }

  void Check() {
    Settle();
    Compare(responses, responses_, [](const sv::PendingResponse& r) {
      const bool reads = r.kind == sv::kRespondRead;
      return std::vector<uint64_t>{r.kind, r.psn, r.msn, r.syndrome, reads ? r.va : 0};
    });
    Compare(ack_events, ack_events_, [](const sv::AckEvent& e) {
      return std::vector<uint64_t>{e.kind, e.unacked, e.reads_done};
    });
    Compare(completions, completions_, [](const sv::Completion& c) {
      const auto details = Get<sv::CqeReceive>(c.words);
      return std::vector<uint64_t>{c.kind, c.cq, details.length, details.immediate,
                                   details.position};
    });
    CHECK(bytes_landed == bytes_written_);
    CHECK(std::equal(model_.begin(), model_.end(), memory.begin()));
    CHECK(events.empty());
    CHECK(faults.empty());
  }

  static uint64_t EntryAt(unsigned region, uint64_t offset) {
    return kTables + region * kPage + 8 * (offset / kPage);
  }

  std::vector<unsigned> regions{0};  // those that the traffic uses

 private:
  static constexpr sv::Access kEveryRight{
      .remote_atomic = true, .remote_read = true, .remote_write = true, .local_write = true};

  struct Qp {
    uint32_t peer_psns = 0;  // given out to requests
    uint32_t own_psns = 0;
    uint32_t fetches_issued = 0;
    // The responder.
    uint32_t expected = kFirstPsn;
    uint32_t msn = 0;
    uint32_t reads = 0;
    bool nak_sent = false;
    std::map<uint32_t, Packet> early;  // by PSN
    uint64_t write_offset = 0;
    uint32_t received = 0;
    std::deque<Wqe> receives;
    // The completer.
    uint32_t unacked = kFirstPsn;
    uint32_t fetches_done = 0;
    std::deque<Wqe> fetches;
  };

  static uint32_t PacketsIn(uint32_t length) { return std::max(1U, (length + kMtu - 1) / kMtu); }
  static uint64_t RingAt(unsigned rq) { return kRings + (uint64_t{32} * rq << kLogRingUnits); }
  static uint64_t OffsetOf(const Packet& packet) {
    return packet.address - kRegions.at((packet.key >> 8) - 1).start;
  }
  const Region& DrawRegion() { return kRegions.at(regions[Below(regions.size())]); }

  unsigned FetchesSeen(unsigned qp) const {
    const auto last = std::find_if(ack_events.rbegin(), ack_events.rend(),
                                   [&](const auto& seen) { return seen.qp == qp; });
    const unsigned issued = qps_.at(qp).fetches_issued;
    return issued - (issued - (last == ack_events.rend() ? 0 : last->value.reads_done)) %
                        (2 * sv::kMaxReads);
  }

  template <typename T>
  void Store(uint64_t address, const T& value) {
    std::array<uint32_t, T::kBits / 32> words{};
    Put(words, value);
    std::memcpy(&memory[address], words.data(), sizeof words);
  }

  void Register(unsigned index) {
    const Region& region = kRegions.at(index);
    for (uint64_t offset = 0; offset < model_.size(); offset += kPage) {
      Store(EntryAt(index, offset),
            sv::PageTableEntry{
                .page = region.bus / kPage + PageOf(offset), .writable = true, .readable = true});
    }
    SetKey({.op = sv::kOpSetKey,
            .index = region.key >> 8,
            .key = {.kind = sv::kKeyRegion,
                    .tag = region.key & 0xff,
                    .pd = 1,
                    .access = index == 3 ? sv::Access{} : kEveryRight,
                    .start = region.start,
                    .length = model_.size(),
                    .pages = {.root = EntryAt(index, 0) / kPage,
                              .levels = 1,
                              .first = region.start,
                              .on_demand = true}}});
  }

  Wqe Post(unsigned rq, Wqe wqe) {
    wqe.position = producers_[rq];
    uint64_t slot = uint64_t{2} * wqe.position;
    const auto next_slot = [&] { return RingAt(rq) + 16 * (slot++ % (2 << kLogRingUnits)); };
    Store(next_slot(), sv::ReceiveWqe{.psn = wqe.psn,
                                      .header = {.oob_size = sv::kOobSize8,
                                                 .slots = static_cast<uint32_t>(wqe.sges.size())}});
    for (const Sge& sge : wqe.sges) {
      const Region& region = DrawRegion();
      Store(next_slot(),
            sv::WqeSge{
                .length = sge.length, .key = region.key, .address = region.start + sge.offset});
    }
    Ring(rq, producers_[rq] = static_cast<uint32_t>((slot + 1) / 2));
    return wqe;
  }

  // `opcodes` are First, Middle, Last and Only.
  std::deque<Packet> Cut(Packet packet, uint32_t& psns, std::array<unsigned, 4> opcodes) {
    std::deque<Packet> packets;
    const uint32_t count = PacketsIn(packet.length);
    for (uint32_t i = 0; i < count; ++i) {
      packet.opcode = opcodes.at(count == 1 ? 3 : i == 0 ? 0 : i + 1 < count ? 1 : 2);
      packet.psn = Psn(psns++);
      packet.ack_request = i + 1 == count;
      packet.payload.resize(std::min(kMtu, packet.length - i * kMtu));
      for (uint8_t& byte : packet.payload) byte = static_cast<uint8_t>(Below(256));
      packets.push_back(packet);
    }
    return packets;
  }

  // ---- The model ----

  [[nodiscard]] uint64_t Word(uint64_t offset) const {
    uint64_t word = 0;
    std::memcpy(&word, &model_[Physical(offset)], 8);
    return word;
  }

  static Bytes BytesOf(uint64_t word) {
    Bytes bytes(8);
    std::memcpy(bytes.data(), &word, 8);
    return bytes;
  }

  void Scatter(const std::vector<Sge>& sges, uint32_t skip, const Bytes& bytes) {
    auto sge = sges.begin();
    for (const uint8_t byte : bytes) {
      for (; skip >= sge->length; ++sge) skip -= sge->length;
      model_[Physical(sge->offset + skip++)] = byte;
    }
    bytes_written_ += bytes.size();
  }

  void Respond(unsigned qp, const Packet& packet) {
    Qp& state = qps_[qp];
    const OpcodeInfo info = packet.info();
    const bool fetches = info.kind == OpcodeInfo::kRead || info.kind == OpcodeInfo::kAtomic;
    const auto answer = [&](auto kind, uint32_t psn, unsigned syndrome, uint64_t va = 0) {
      responses_.push_back(
          {qp,
           {.kind = kind, .psn = psn, .msn = state.msn, .syndrome = syndrome, .va = va},
           bytes_written_});
    };
    const int32_t distance = roce::PsnDistance(packet.psn, state.expected);
    const bool needs_receive = info.kind == OpcodeInfo::kSend || info.has(OpcodeInfo::kImmediate);
    if (distance < 0 && fetches) {
      answer(sv::kRespondReplay, packet.psn, roce::kAck);
    } else if (distance < 0) {
      answer(sv::kRespondRepeatedAck, (state.expected - 1) & roce::kPsnMask, roce::kAck);
    } else if (distance > 0) {
      state.early[packet.psn] = packet;
      if (!std::exchange(state.nak_sent, true)) {
        answer(sv::kRespondNak, state.expected, roce::kSequenceNak);
      }
    } else if (needs_receive && state.receives.empty()) {
      state.nak_sent = true;
      answer(sv::kRespondNak, state.expected, roce::kRnrNak + kRnrTimer);
    } else {
      const uint64_t va = Execute(qp, packet);
      if (fetches || packet.ack_request) {
        answer(fetches ? sv::kRespondRead : sv::kRespondAck, packet.psn, roce::kAck, va);
      }
    }
  }

  // Returns a read's address, or an atomic's result.
  uint64_t Execute(unsigned qp, const Packet& packet) {
    Qp& state = qps_[qp];
    const OpcodeInfo info = packet.info();
    state.nak_sent = false;
    state.expected += info.kind == OpcodeInfo::kRead ? PacketsIn(packet.length) : 1;
    state.expected &= roce::kPsnMask;
    if (info.last) ++state.msn;
    if (info.kind == OpcodeInfo::kRead || info.kind == OpcodeInfo::kAtomic) ++state.reads;
    if (info.kind == OpcodeInfo::kRead) return packet.address;
    if (info.kind == OpcodeInfo::kAtomic) {
      const uint64_t word = Word(OffsetOf(packet));
      const bool adds = packet.opcode == roce::kFetchAdd;
      if (adds || word == packet.compare) {
        Scatter({{OffsetOf(packet), 8}}, 0, BytesOf(packet.swap_add + (adds ? word : 0)));
      }
      return word;
    }
    const bool send = info.kind == OpcodeInfo::kSend;
    const bool immediate = info.has(OpcodeInfo::kImmediate);
    if (info.first) state.received = 0;
    if (info.first) state.write_offset = OffsetOf(packet);
    Scatter(send ? state.receives.front().sges : std::vector<Sge>{{state.write_offset, ~0U}},
            state.received, packet.payload);
    state.received += static_cast<uint32_t>(packet.payload.size());
    if (info.last && (send || immediate)) {
      sv::Completion completion{.cq = qp,
                                .kind = !send       ? sv::kCqeWriteImm
                                        : immediate ? sv::kCqeSendImm
                                                    : sv::kCqeSend};
      Put(completion.words, sv::CqeReceive{.position = 32 * state.receives.front().position,
                                           .immediate = immediate ? packet.immediate : 0,
                                           .length = state.received});
      completions_.push_back({qp, completion, bytes_written_});
      state.receives.pop_front();
    }
    return 0;
  }

  void Complete(unsigned qp, const Packet& packet) {
    Qp& state = qps_[qp];
    if (roce::PsnDistance(packet.psn, state.unacked) < 0) return;
    if (!packet.acknowledge()) {
      const Wqe& wqe = state.fetches.front();
      Scatter(
          wqe.sges, kMtu * roce::PsnDistance(packet.psn, wqe.psn),
          packet.opcode == roce::kAtomicAcknowledge ? BytesOf(packet.original) : packet.payload);
      if (packet.info().last) {
        state.fetches.pop_front();
        ++state.fetches_done;
      }
    }
    state.unacked = (packet.psn + 1) & roce::kPsnMask;
    ack_events_.push_back({qp,
                           {.kind = sv::kAckProgress,
                            .unacked = state.unacked,
                            .reads_done = state.fetches_done % (2U * sv::kMaxReads)},
                           bytes_written_});
  }

  template <typename T, typename Fields>
  static void Compare(const std::deque<Seen<T>>& seen, const std::deque<Seen<T>>& expected,
                      Fields fields) {
    for (size_t i = 0; i < std::min(seen.size(), expected.size()); ++i) {
      CAPTURE(i);
      REQUIRE(seen[i].qp == expected[i].qp);
      REQUIRE(fields(seen[i].value) == fields(expected[i].value));
      REQUIRE(seen[i].bytes_landed >= expected[i].bytes_landed);
    }
    REQUIRE(seen.size() == expected.size());
  }

  Bytes model_ = Bytes(kDataPages * kPage);
  uint64_t bytes_written_ = 0;
  std::map<unsigned, Qp> qps_;
  std::map<unsigned, uint32_t> producers_;
  std::deque<Seen<sv::PendingResponse>> responses_;
  std::deque<Seen<sv::AckEvent>> ack_events_;
  std::deque<Seen<sv::Completion>> completions_;
};

// Any message, within a few pages so that they meet. Half of the atomics use two words of each.
std::deque<Packet> DrawMessage(Bench& bench, unsigned qp, uint64_t pages) {
  const auto length = static_cast<uint32_t>(bench.Chance(0.1) ? 0 : bench.Below(3 * kMtu));
  const uint64_t offset = bench.Below(pages * kPage);
  const uint64_t word =
      bench.Chance(0.5) ? offset / 8 * 8 : offset / kPage * kPage + 8 * (offset % 2);
  std::vector<Sge> sges{{offset, length}};
  while (sges.size() < 7 && bench.Chance(0.2)) {
    const auto part = static_cast<uint32_t>(bench.Below(sges.back().length + 1));
    sges.back().length -= part;
    sges.push_back({bench.Below(pages * kPage), part});
  }
  const bool immediate = bench.Chance(0.3);
  switch (bench.Below(9)) {
    case 0:
      bench.PostReceive(qp, sges);
      return bench.Request(qp, OpcodeInfo::kSend, 0, length, immediate);
    case 1:
    case 2:
      if (immediate) bench.PostReceive(qp, {{0, 0}});
      return bench.Request(qp, OpcodeInfo::kWrite, offset, length, immediate);
    case 3:
      return bench.Request(qp, OpcodeInfo::kRead, offset, length);
    case 4:
      return bench.Fetch(qp, sges);
    case 5:
      return bench.Chance(0.5) ? bench.Acknowledge(qp) : bench.Fetch(qp, {{word, 8}}, true);
    default:
      return bench.Request(qp, OpcodeInfo::kAtomic, word, 8);
  }
}

TEST_CASE("Any mix of packets, with repeats, gaps and commands, does what the model does") {
  // Other QPs' payload has an order with an atomic only by the same bus or I/O address.
  const auto [seed, qps, regions] =
      GENERATE(std::tuple(1U, 4U, std::vector{0U, 1U}), std::tuple(2U, 4U, std::vector{0U, 2U}),
               std::tuple(3U, 1U, std::vector{1U, 2U}));
  CAPTURE(seed);
  Bench bench(seed);
  bench.regions = regions;
  bench.latency = 20;
  bench.jitter = 30;
  std::vector<std::deque<Packet>> unsent(qps);
  std::vector<Packet> sent;
  for (unsigned i = 0; i < 1200; ++i) {
    if (i % 200 == 0) bench.readiness = bench.Chance(0.5) ? 1 : 0.3;
    const auto qp = static_cast<unsigned>(1 + bench.Below(qps));
    std::deque<Packet>& message = unsent[qp - 1];
    if (message.empty()) message = DrawMessage(bench, qp, 3);
    if (message.size() > 1 && !message.back().response() && bench.Chance(0.1)) {
      bench.Transmit(message.back());
    }
    bench.Transmit(sent.emplace_back(message.front()));
    message.pop_front();
    if (bench.Chance(0.05)) bench.Transmit(sent[bench.Below(sent.size())]);
    if (bench.Chance(0.01)) bench.Command(Bench::SetQp(qp));
    if (bench.Chance(0.01)) {
      bench.Transmit(bench.Request(kQps, OpcodeInfo::kSend, 0, 8).front());  // RNR, or a gap
    }
    if (bench.Chance(0.003)) bench.Create(kQps - 1);
    bench.RunUntil([&] { return bench.frames_waiting() < 4; });
  }
  bench.Check();
}

// The cycles that each of many packets takes, once the pipeline is full.
template <typename Draw>
double CyclesEach(Bench& bench, Draw draw, unsigned count = 400) {
  const auto cycles = [&](unsigned messages) {
    std::deque<Packet> packets;
    for (unsigned i = 0; i < messages; ++i) std::ranges::move(draw(i), std::back_inserter(packets));
    const uint64_t start = bench.now();
    bench.Transmit(packets);
    bench.Settle();
    return static_cast<double>(bench.now() - start);
  };
  cycles(2 * count);  // fills the TLB
  const double each = (cycles(2 * count) - cycles(count)) / count;
  bench.Check();
  return each;
}

TEST_CASE("A small write or an ACK takes four cycles and a send five, on one QP or several") {
  const unsigned qps = GENERATE(1U, kQps);
  Bench bench;
  const auto offset = [](unsigned i) { return uint64_t{i} % kDataPages * kPage + 64; };
  CHECK(
      CyclesEach(
          bench,
          [&](unsigned i) { return bench.Request(1 + i % qps, OpcodeInfo::kWrite, offset(i), 64); },
          150) == 4);
  CHECK(CyclesEach(
            bench, [&](unsigned i) { return bench.Acknowledge(1 + i % qps); }, 150) == 4);
  CHECK(CyclesEach(
            bench,
            [&](unsigned i) {
              bench.PostReceive(1 + i % qps, {{offset(i), 64}});
              return bench.Request(1 + i % qps, OpcodeInfo::kSend, 0, 64);
            },
            150) == 5);
}

TEST_CASE("An atomic among another QP's writes takes six cycles, and stalls none of them") {
  Bench bench;
  const double cycles = CyclesEach(
      bench,
      [&](unsigned i) {
        if (i % 20 == 0) return bench.Request(2, OpcodeInfo::kAtomic, 9 * kPage, 8);
        return bench.Request(1, OpcodeInfo::kWrite, 64 * (i % 128), 64);
      },
      200);
  CHECK(cycles <= (19 * 4 + 6) / 20.0);
}

TEST_CASE("A refused atomic may retire before its translation has come") {
  Bench bench;
  const std::deque<Packet> first = bench.Request(1, OpcodeInfo::kAtomic, kPage, 8);
  const std::deque<Packet> second = bench.Request(1, OpcodeInfo::kAtomic, 2 * kPage, 8);
  bench.Transmit(second);
  bench.Transmit(first);
  bench.Transmit(second);
  bench.Check();
}

TEST_CASE("A command stops its own QP and no other, and ends while others fill the receiver") {
  Bench bench;
  constexpr unsigned kWrites = 1000;
  bench.Transmit(bench.Request(2, OpcodeInfo::kWrite, kPage, 64));
  for (unsigned i = 0; i < kWrites; ++i)
    bench.Transmit(bench.Request(1, OpcodeInfo::kWrite, 0, 64));
  bench.Transmit(bench.Request(2, OpcodeInfo::kWrite, kPage, 64));
  bench.Run(20);
  bench.Hold(Bench::SetQp(2));
  REQUIRE(!bench.responses.empty());  // its first write is through
  const size_t before = bench.responses.size();
  const uint64_t start = bench.now();
  bench.Apply();
  bench.Create(3);
  REQUIRE(bench.frames_waiting() > 1);
  // Each of the five commands takes the engine away for a few cycles.
  CHECK(4 * (bench.responses.size() - before) + 40 >= bench.now() - start);

  bench.Hold(Bench::SetQp(2));
  bench.RunUntil([&] { return bench.responses.size() == 1 + kWrites; });
  bench.Run(1000);
  CHECK(bench.responses.size() == 1 + kWrites);
  bench.Apply();
  bench.Check();
}

TEST_CASE("A failed write is never acknowledged, and nothing of its QP succeeds after it") {
  Bench bench;
  bench.broken_page = PageOf(kPage);
  for (unsigned i = 0; i < 80; ++i) {
    bench.PostReceive(1, {{i == 1 ? kPage : 0, 64}});
    bench.SendUnmodelled(bench.Request(1, OpcodeInfo::kSend, 0, 64).front());
  }
  bench.SendUnmodelled(bench.Request(2, OpcodeInfo::kWrite, 0, 64).front());
  bench.RunUntil([&] { return bench.completions.size() == 2; });
  CHECK(bench.ack_events.size() == 1);  // the requester hears of it first
  bench.Settle();
  REQUIRE(bench.completions.size() == 2);
  CHECK(bench.completions[0].value.kind == sv::kCqeSend);
  CHECK(bench.completions[1].value.kind == sv::kCqeError);
  CHECK(bench.completions[1].value.vendor == sv::kVendorRxBusError);
  CHECK(bench.bytes_landed == bench.completions[1].bytes_landed + 64);  // the other QP's
  REQUIRE(bench.responses.size() == 3);
  CHECK(bench.responses[1].value.syndrome == roce::kOperationNak);
  CHECK(bench.responses[1].value.psn == Psn(1));
  CHECK(bench.responses[2].qp == 2);

  bench.Stop(1);
  bench.Create(1);
  bench.SendUnmodelled(bench.Request(1, OpcodeInfo::kWrite, 0, 64).front());
  bench.Settle();
  CHECK(bench.responses.back().value.kind == sv::kRespondAck);
  CHECK(bench.bytes_landed == bench.completions[1].bytes_landed + 128);
}

TEST_CASE("A key without the right lets nothing be read or written") {
  const auto kind = GENERATE(OpcodeInfo::kWrite, OpcodeInfo::kAtomic);
  Bench bench;
  bench.regions = {3};
  bench.SendUnmodelled(bench.Request(1, kind, 0, 8).front());
  bench.Settle();
  REQUIRE(bench.responses.size() == 1);
  CHECK(bench.responses[0].value.syndrome == roce::kAccessNak);
  CHECK(bench.lines_read.empty());
  CHECK(bench.bytes_landed == 0);
}

TEST_CASE("A page fault is reported from the walk ahead, without a second one") {
  Bench bench;
  std::memset(&bench.memory[Bench::EntryAt(0, kPage)], 0, 8);
  bench.SendUnmodelled(bench.Request(1, OpcodeInfo::kWrite, kPage + 8, 64).front());
  bench.Settle();
  REQUIRE(bench.faults.size() == 1);
  CHECK(bench.faults[0].va == kRegions[0].start + kPage + 8);
  CHECK(bench.responses.at(0).value.syndrome == roce::kRnrNak + kRnrTimer);
  CHECK(bench.lines_read.size() == 1);
}

}  // namespace
}  // namespace belfry::bench
