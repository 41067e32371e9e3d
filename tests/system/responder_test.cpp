// The RC responder against a scripted requester, which can say what a real one never would.
#include <functional>
#include <string>

#include "tests/system/rig.h"

namespace belfry::test {
namespace {

constexpr uint32_t kMtu = Scripted::kMtu;
constexpr auto In = Scripted::In;  // NOLINT(readability-identifier-naming)

TEST_CASE("a gap gets one sequence NAK, and then silence until it closes") {
  Rig rig;
  Scripted peer(rig);
  for (const uint32_t n : {1, 2, 3}) peer.Send(peer.Rdma(kWriteOnly, In(n), 0, 8, MakeData(n, 8)));
  peer.ExpectAnswer(kSequenceNak, In(0));
  peer.ExpectSilence();
  CHECK(AllZero(peer.buffer.bytes()));

  peer.Send(peer.Rdma(kWriteOnly, In(0), 0, 8, MakeData(0, 8)));
  CHECK(peer.ExpectAnswer(kAck, In(3)).msn == 4);                        // the early ones were kept
  peer.Send(peer.Rdma(kWriteOnly, In(0x800003), 0, 8, MakeData(9, 8)));  // as far ahead as can be
  peer.ExpectAnswer(kSequenceNak, In(4));
  CHECK(Same(peer.buffer.bytes(0, 8), MakeData(3, 8)));
  CHECK(rig.first.Counter("sequence_naks_sent") == 2);
  CHECK(rig.first.Counter("out_of_sequence") == 4);
  CHECK(peer.qp.state() == IBV_QPS_RTS);
  rig.ExpectNoEvent();
}

TEST_CASE("a message goes on from the middle after a gap") {
  Rig rig;
  Scripted peer(rig);
  peer.qp.PostReceive(1, {peer.buffer.Sge(0, 1000)});
  peer.Send({.opcode = kSendFirst, .psn = In(0), .payload = MakeData(0, kMtu)});
  peer.ExpectAnswer(kAck, In(0));
  peer.Send({kSendLast, In(2), MakeData(2, 5)});
  peer.ExpectAnswer(kSequenceNak, In(1));
  peer.Send(
      {.opcode = kSendMiddle, .psn = In(1), .payload = MakeData(1, kMtu), .ack_request = false});
  peer.Send({kSendLast, In(2), MakeData(2, 5)});
  CHECK(Completes(peer.receive_cq, 1).byte_len == 2 * kMtu + 5);
  CHECK(peer.ExpectAnswer(kAck, In(2)).msn == 1);
  for (const uint32_t n : {0, 1, 2}) {
    CHECK(Same(peer.buffer.bytes(n * kMtu, n == 2 ? 5 : kMtu), MakeData(n, n == 2 ? 5 : kMtu)));
  }
}

TEST_CASE("a duplicate send or write is acknowledged and not executed") {
  Rig rig;
  Scripted peer(rig);
  peer.qp.PostReceive(1, {peer.buffer.Sge(0, 8)});
  peer.qp.PostReceive(2, {peer.buffer.Sge(8, 8)});
  peer.Send({kSendOnly, In(0), MakeData(0, 8)});
  peer.ExpectAnswer(kAck, In(0));
  peer.Send(peer.Rdma(kWriteOnly, In(1), 64, 8, MakeData(1, 8)));
  peer.ExpectAnswer(kAck, In(1));
  Completes(peer.receive_cq, 1);
  const Data before(peer.buffer.bytes().begin(), peer.buffer.bytes().end());

  for (const Packet& duplicate : {Packet{kSendOnly, In(0), MakeData(5, 8)},
                                  peer.Rdma(kWriteOnly, In(1), 64, 8, MakeData(6, 8)),
                                  peer.Rdma(kWriteOnlyImm, In(0x800002), 64, 8, MakeData(7, 8))}) {
    peer.Send(duplicate);
    CHECK(peer.ExpectAnswer(kAck, In(1)).msn == 2);
  }
  peer.ExpectSilence();
  CHECK(Same(peer.buffer.bytes(), before));
  CHECK(!peer.receive_cq.Poll());
  CHECK(rig.first.Counter("duplicate_requests") == 3);
}

TEST_CASE("a duplicate read is served again from memory, if it lies within a remembered one") {
  Rig rig;
  Scripted peer(rig);
  Fill(peer.buffer.bytes(), 1);
  peer.Send(peer.Rdma(kReadRequest, In(0), 100, 3 * kMtu));
  CHECK(peer.Expect(kReadFirst, In(0)).syndrome < kRnrNak);
  peer.Expect(kReadMiddle, In(1));
  CHECK(peer.Expect(kReadLast, In(2)).msn == 1);

  Fill(peer.buffer.bytes(), 2);
  peer.Send(peer.Rdma(kReadRequest, In(1), 100 + kMtu, 2 * kMtu));
  CHECK(Same(peer.Expect(kReadFirst, In(1)).payload, peer.buffer.bytes(100 + kMtu, kMtu)));
  CHECK(Same(peer.Expect(kReadLast, In(2)).payload, peer.buffer.bytes(100 + 2 * kMtu, kMtu)));

  Packet other_key = peer.Rdma(kReadRequest, In(1), 100 + kMtu, kMtu);
  other_key.key ^= 1;
  for (const Packet& outside : {peer.Rdma(kReadRequest, In(1), 100 + kMtu, 3 * kMtu),
                                peer.Rdma(kReadRequest, In(0), 5000, kMtu),
                                peer.Rdma(kReadRequest, In(0xfffff0), 100, kMtu), other_key}) {
    peer.Send(outside);
    peer.ExpectSilence();
  }
  peer.Send(peer.Rdma(kReadRequest, In(3), 0, 0));
  CHECK(peer.Expect(kReadOnly, In(3)).msn == 2);
}

TEST_CASE("a duplicate read whose key has gone since gets no answer, and harms nothing") {
  Rig rig;
  Scripted peer(rig);
  Buffer lent(rig.first, 16 * kPage);
  const uint32_t packets = GENERATE(1, 200);
  const Packet read = {kReadRequest, In(0), {}, lent.At(0).address, lent.At(0).key, packets * kMtu};
  const Packet next = peer.Rdma(kReadRequest, In(packets), 0, 8);
  peer.Send(read);
  peer.Send(next);
  REQUIRE(peer.Drain().size() == packets + 1);
  lent.Deregister();
  peer.Send(read);
  peer.Send(next);
  peer.Expect(kReadOnly, In(packets));
  peer.ExpectSilence();
  rig.ExpectNoEvent();
  CHECK(peer.qp.state() == IBV_QPS_RTS);
}

TEST_CASE("a read whose answer a page fault discarded is an access error once its key has gone") {
  Rig rig;
  Scripted peer(rig);
  // The request checks only the first page. The second faults, with the whole answer on its way.
  Buffer lent(rig.first, 2 * kPage, kOnDemandAccess);
  REQUIRE(rig.first.Advise(IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, lent.Sge(0, kPage)) == 0);
  rig.simulation.device(0).HoldFaults(peer.qp.number(), true);
  const Remote start = lent.At(kPage - kMtu);
  const uint32_t packets = GENERATE(2, 4);
  peer.Send({kReadRequest, In(0), {}, start.address, start.key, packets * kMtu});
  peer.Expect(kReadFirst, In(0));
  peer.ExpectSilence();
  peer.Send({kReadRequest, In(1), {}, start.address + kMtu, start.key, (packets - 1) * kMtu});
  peer.ExpectSilence();
  lent.Deregister();
  rig.simulation.device(0).HoldFaults(peer.qp.number(), false);
  peer.ExpectAnswer(kAccessNak, In(1));
  Raises(peer.qp, IBV_EVENT_QP_ACCESS_ERR);
}

TEST_CASE("a duplicate atomic gets the stored result, or nothing once that is overwritten") {
  Rig rig;
  Scripted peer(rig);
  const auto add = [&](uint32_t n) {
    Packet packet = peer.Rdma(kFetchAdd, In(n), 8, 0);
    packet.swap_add = 10;
    peer.Send(packet);
  };
  for (uint32_t n = 0; n < 20; ++n) {
    add(n);
    CHECK(peer.Expect(kAtomicAcknowledge, In(n)).original == 10 * n);
  }
  add(3);
  peer.ExpectSilence();
  for (uint32_t n = 4; n < 20; ++n) {
    add(n);
    CHECK(peer.Expect(kAtomicAcknowledge, In(n)).original == 10 * n);
  }
  peer.ExpectSilence();
  CHECK(LoadWord(peer.buffer.bytes(), 8) == 200);
}

TEST_CASE("an ACK never overtakes read data, and a read sees the write before it") {
  Rig rig;
  Scripted peer(rig);
  Packet write = peer.Rdma(kWriteOnly, In(0), 0, kMtu, MakeData(1, kMtu));
  write.ack_request = false;
  peer.Send(write);
  peer.Send(peer.Rdma(kReadRequest, In(1), 0, 32 * kMtu));
  peer.Send(peer.Rdma(kWriteOnly, In(33), 9000, 4, MakeData(2, 4)));
  CHECK(peer.Expect(kReadFirst, In(1)).payload == write.payload);
  for (uint32_t n = 2; n < 32; ++n) peer.Expect(kReadMiddle, In(n));
  peer.Expect(kReadLast, In(32));
  CHECK(peer.ExpectAnswer(kAck, In(33)).msn == 3);
}

TEST_CASE("no receive gives an RNR NAK with the QP's timer, and opens the silence") {
  Rig rig;
  Path path = Scripted::kPath;
  path.min_rnr_timer = 26;
  Scripted peer(rig, path);
  peer.Send({kSendOnly, In(0), MakeData(0, 8)});
  peer.Send(peer.Rdma(kWriteOnly, In(1), 0, 8, MakeData(1, 8)));
  CHECK(peer.ExpectAnswer(kRnrNak + 26, In(0)).msn == 0);
  peer.ExpectSilence();

  // A write with immediate needs its receive only at the last packet.
  peer.Send(peer.Rdma(kWriteFirst, In(0), 0, kMtu + 4, MakeData(0, kMtu)));
  peer.ExpectAnswer(kAck, In(0));
  const Packet last = {
      .opcode = kWriteLastImm, .psn = In(1), .payload = MakeData(1, 4), .immediate = 7};
  peer.Send(last);
  peer.ExpectAnswer(kRnrNak + 26, In(1));
  peer.qp.PostReceive(1, {peer.buffer.Sge(1000, 8)});
  peer.Send(last);
  peer.ExpectAnswer(kAck, In(1));
  CHECK(Completes(peer.receive_cq, 1).byte_len == kMtu + 4);
  CHECK((Same(peer.buffer.bytes(kMtu, 4), last.payload) && AllZero(peer.buffer.bytes(1000, 8))));
  CHECK(rig.first.Counter("rnr_naks_sent") == 2);
  rig.ExpectNoEvent();
}

TEST_CASE("a read or write of no bytes needs no key") {
  Rig rig;
  Scripted peer(rig);
  peer.Send({.opcode = kWriteOnly, .psn = In(0), .address = ~0ULL, .key = 0xdeadbeef});
  peer.ExpectAnswer(kAck, In(0));
  peer.Send({.opcode = kReadRequest, .psn = In(1), .address = ~0ULL, .key = 0xdeadbeef});
  CHECK(peer.Expect(kReadOnly, In(1)).payload.empty());
}

TEST_CASE("frames that fail admission are counted, and neither answered nor executed") {
  Rig rig;
  Scripted peer(rig);
  Cq cq(rig.first);
  Qp in_init(rig.first, cq, cq);
  in_init.ToInit({});
  const Packet good = peer.Rdma(kWriteOnly, In(0), 0, 64, MakeData(1, 64));
  const auto with = [&](const std::function<void(Packet&)>& change) {
    Packet packet = good;
    change(packet);
    return peer.FrameOf(packet);
  };
  const auto with_byte = [&](size_t offset, uint8_t flip, bool seal = true) {
    Data frame = peer.FrameOf(good);
    frame.at(offset) ^= flip;
    if (seal) Seal(frame);
    return frame;
  };
  const auto cut = [&](size_t size) {
    Data frame = peer.FrameOf(good);
    frame.resize(size);
    return frame;
  };
  Data short_of_reth = with([](Packet& p) { p = {kSendOnly, In(0), Data(8)}; });
  short_of_reth[kBthAt] = kWriteOnly;
  Seal(short_of_reth);

  const std::vector<std::pair<std::string, Data>> cases = {
      {"rx_bad_icrc", with_byte(100, 0x10, false)},
      {"rx_truncated", cut(1)},
      {"rx_truncated", cut(50)},
      {"rx_truncated", cut(peer.FrameOf(good).size() - 1)},
      {"rx_truncated", short_of_reth},
      {"rx_malformed", with_byte(12, 0x01)},                 // EtherType
      {"rx_malformed", with_byte(kIpAt + 6, 0x20)},          // more fragments
      {"rx_malformed", with_byte(kIpAt + 9, 0x17)},          // TCP
      {"rx_malformed", with_byte(kIpAt + 10, 0x01, false)},  // IP checksum
      {"rx_malformed", with_byte(kUdpAt + 3, 0x01)},         // port
      {"rx_malformed", with_byte(kBthAt + 1, 0x01)},         // TVer
      {"rx_misaddressed", with_byte(5, 0x40)},
      {"rx_misaddressed", with_byte(kIpAt + 19, 0x40)},
      {"rx_bad_qp", with([](Packet& p) { p.qpn = 0xf00; })},
      {"rx_bad_qp", with([&](Packet& p) { p.qpn = peer.qp.number() + 1; })},
      {"rx_bad_qp", with([&](Packet& p) { p.qpn = peer.qp.number() + 0x10000; })},
      {"rx_bad_qp", with([&](Packet& p) { p.qpn = in_init.number(); })},
      {"rx_bad_qp", with([](Packet& p) { p.opcode |= kUc; })},
      {"rx_bad_qp", with([](Packet& p) { p.source_ip = Scripted::kPeerIp + 1; })},
      {"rx_bad_pkey", with([](Packet& p) { p.pkey = 0xfffe; })},
      {"rx_bad_pkey", with([](Packet& p) { p.pkey = 0x8000; })},
  };
  for (const auto& [counter, frame] : cases) {
    CAPTURE(counter, &frame - &cases[0].second);
    const uint64_t before = rig.first.Counter(counter);
    rig.simulation.system().InjectFrame(0, frame);
    peer.ExpectSilence();
    CHECK(rig.first.Counter(counter) == before + 1);
    REQUIRE(AllZero(peer.buffer.bytes()));
  }

  // What a receiver must ignore: limited membership, MigReq, congestion and reserved bits, padding.
  Data odd = with([](Packet& p) { p.pkey = 0x7fff; });
  odd[kBthAt + 1] |= 0x40;
  odd[kBthAt + 4] = odd[kBthAt + 8] = 0xff;
  odd[kUdpAt] = 0x12;
  Seal(odd);
  odd.resize(odd.size() + 70, 0xee);
  rig.simulation.system().InjectFrame(0, odd);
  peer.ExpectAnswer(kAck, In(0));
  CHECK((Same(peer.buffer.bytes(0, 64), good.payload) && AllZero(peer.buffer.bytes(64, 200))));
  rig.ExpectNoEvent();
}

TEST_CASE("a port whose P_Key is the invalid one takes nothing, not even its own") {
  Rig rig;
  Scripted peer(rig);
  rig.simulation.device(0).SetPkey(0x8000);
  Packet packet = peer.Rdma(kWriteOnly, In(0), 0, 64, MakeData(1, 64));
  packet.pkey = 0x8000;
  peer.Send(packet);
  peer.ExpectSilence();
  CHECK(rig.first.Counter("rx_bad_pkey") == 1);
  CHECK(AllZero(peer.buffer.bytes()));
}

// A request that takes the QP to ERR. The last packet is the offending one.
struct Offence {
  const char* name;
  std::vector<Packet> (*packets)(const Scripted& peer);
  unsigned nak;
  // On the receive in use, or else as the event.
  std::optional<ibv_wc_status> status;
  VendorError vendor;
  std::optional<ibv_event_type> event;
};

using Packets = std::vector<Packet>;
Packet SendFirst() { return {kSendFirst, In(0), Data(kMtu)}; }
Packet WriteFirst(const Scripted& peer, uint32_t length) {
  return peer.Rdma(kWriteFirst, In(0), 0, length, Data(kMtu));
}

constexpr auto kRequestError = IBV_EVENT_QP_REQ_ERR;
constexpr auto kAccessError = IBV_EVENT_QP_ACCESS_ERR;

const Offence kOffences[] = {
    {"send middle with no first",
     [](const Scripted&) {
       return Packets{{kSendMiddle, In(0), Data(kMtu, 1)}};
     },
     kInvalidRequestNak,
     {},
     VendorError::kNone,
     kRequestError},
    {"write last with no first",
     [](const Scripted&) {
       return Packets{{kWriteLast, In(0), Data(4, 1)}};
     },
     kInvalidRequestNak,
     {},
     VendorError::kNone,
     kRequestError},
    {"send first twice",
     [](const Scripted&) {
       return Packets{SendFirst(), {kSendFirst, In(1), Data(kMtu, 1)}};
     },
     kInvalidRequestNak,
     IBV_WC_REM_INV_REQ_ERR,
     VendorError::kRxInvalidRequest,
     {}},
    {"write last inside a send",
     [](const Scripted&) {
       return Packets{SendFirst(), {kWriteLast, In(1), Data(4, 1)}};
     },
     kInvalidRequestNak,
     IBV_WC_REM_INV_REQ_ERR,
     VendorError::kRxInvalidRequest,
     {}},
    {"read inside a write",
     [](const Scripted& p) {
       return Packets{WriteFirst(p, 600), p.Rdma(kReadRequest, In(1), 0, 4)};
     },
     kInvalidRequestNak,
     {},
     VendorError::kNone,
     kRequestError},
    {"reserved opcode",
     [](const Scripted&) {
       return Packets{{0x15, In(0), Data(16, 1)}};
     },
     kInvalidRequestNak,
     {},
     VendorError::kNone,
     kRequestError},
    {"misaligned atomic",
     [](const Scripted& p) { return Packets{p.Rdma(kCompareSwap, In(0), 4, 0)}; },
     kInvalidRequestNak,
     {},
     VendorError::kNone,
     kAccessError},
    {"write longer than its RETH says",
     [](const Scripted& p) { return Packets{p.Rdma(kWriteOnly, In(0), 0, 4, Data(8, 1))}; },
     kInvalidRequestNak,
     {},
     VendorError::kNone,
     kAccessError},
    {"write shorter than its RETH says",
     [](const Scripted& p) { return Packets{p.Rdma(kWriteOnly, In(0), 0, 12, Data(8, 1))}; },
     kInvalidRequestNak,
     {},
     VendorError::kNone,
     kAccessError},
    {"write above the MTU",
     [](const Scripted& p) { return Packets{p.Rdma(kWriteOnly, In(0), 0, 260, Data(260, 1))}; },
     kInvalidRequestNak,
     {},
     VendorError::kNone,
     kAccessError},
    {"write first below the MTU",
     [](const Scripted& p) { return Packets{p.Rdma(kWriteFirst, In(0), 0, 600, Data(252, 1))}; },
     kInvalidRequestNak,
     {},
     VendorError::kNone,
     kAccessError},
    {"write middle past the length",
     [](const Scripted& p) {
       return Packets{WriteFirst(p, 300), {kWriteMiddle, In(1), Data(kMtu, 1)}};
     },
     kInvalidRequestNak,
     {},
     VendorError::kNone,
     kAccessError},
    {"write last that leaves bytes owing",
     [](const Scripted& p) {
       return Packets{WriteFirst(p, 600), {kWriteLast, In(1), Data(kMtu, 1)}};
     },
     kInvalidRequestNak,
     {},
     VendorError::kNone,
     kAccessError},
    {"write with the wrong pad",
     [](const Scripted& p) {
       Packet packet = p.Rdma(kWriteOnly, In(0), 0, 7, Data(6, 1));
       packet.pad = 2;
       return Packets{packet};
     },
     kInvalidRequestNak,
     {},
     VendorError::kNone,
     kAccessError},
    {"write with immediate of the wrong length",
     [](const Scripted& p) { return Packets{p.Rdma(kWriteOnlyImm, In(0), 0, 4, Data(8, 1))}; },
     kInvalidRequestNak,
     IBV_WC_REM_INV_REQ_ERR,
     VendorError::kRxInvalidRequest,
     {}},
    {"send middle below the MTU",
     [](const Scripted&) {
       return Packets{SendFirst(), {kSendMiddle, In(1), Data(252, 1)}};
     },
     kInvalidRequestNak,
     IBV_WC_LOC_LEN_ERR,
     VendorError::kRxPacketLength,
     {}},
    {"send last with no bytes",
     [](const Scripted&) {
       return Packets{SendFirst(), {kSendLast, In(1)}};
     },
     kInvalidRequestNak,
     IBV_WC_LOC_LEN_ERR,
     VendorError::kRxPacketLength,
     {}},
    {"write whose address wraps",
     [](const Scripted& p) {
       Packet packet = p.Rdma(kWriteOnly, In(0), 0, 8, Data(8, 1));
       packet.address = ~uint64_t{3};
       return Packets{packet};
     },
     kAccessNak,
     {},
     VendorError::kNone,
     kAccessError},
    {"write whose first packet fits and whose length does not",
     [](const Scripted& p) {
       return Packets{p.Rdma(kWriteFirst, In(0), 0, Scripted::kBytes + 1, Data(kMtu, 1))};
     },
     kAccessNak,
     {},
     VendorError::kNone,
     kAccessError},
    {"read of 2 GiB",
     [](const Scripted& p) { return Packets{p.Rdma(kReadRequest, In(0), 0, 1U << 31)}; },
     kAccessNak,
     {},
     VendorError::kNone,
     kAccessError},
};

TEST_CASE("an invalid request is refused by NAK, reported once, and writes nothing") {
  Rig rig;
  for (const Offence& offence : kOffences) {
    INFO(offence.name);
    Scripted peer(rig);
    peer.qp.PostReceive(1, {peer.buffer.Sge(0, 1000)});
    peer.qp.PostReceive(2, {peer.buffer.Sge(0, 1000)});
    const Packets packets = offence.packets(peer);
    for (const Packet& packet : packets) {
      peer.Send(packet);
      peer.ExpectAnswer(&packet == &packets.back() ? offence.nak : unsigned{kAck}, packet.psn);
    }
    if (offence.status) {
      Completes(peer.receive_cq, 1, *offence.status, {offence.vendor});
    } else {
      Flushes(peer.receive_cq, {1});
    }
    Flushes(peer.receive_cq, {2});
    if (offence.event) Raises(peer.qp, *offence.event);
    CHECK(peer.qp.state() == IBV_QPS_ERR);
    peer.Send(peer.Rdma(kWriteOnly, packets.back().psn, 0, 4, Data(4, 1)));
    peer.ExpectSilence();
    CHECK(AllZero(peer.buffer.bytes()));
    rig.ExpectNoEvent();
  }
}

TEST_CASE("more reads than the responder allows is an invalid request") {
  Rig rig;
  Path path = Scripted::kPath;
  path.max_dest_rd_atomic = GENERATE(0, 2);
  Scripted peer(rig, path);
  const uint32_t packets = Scripted::kBytes / kMtu;
  for (uint32_t n = 0; n <= path.max_dest_rd_atomic; ++n) {
    peer.Send(peer.Rdma(kReadRequest, In(n * packets), 0, Scripted::kBytes));
  }
  const Packets answers = peer.Drain();
  REQUIRE(!answers.empty());
  CHECK(answers.back().syndrome == kInvalidRequestNak);
  CHECK(answers.back().psn == In(path.max_dest_rd_atomic * packets));
  CHECK(answers.size() == path.max_dest_rd_atomic * packets + 1);
  Raises(peer.qp, kAccessError);
  CHECK(peer.qp.state() == IBV_QPS_ERR);
}

TEST_CASE("a key that goes in the middle of a write stops it") {
  Rig rig;
  Scripted peer(rig);
  peer.Send(WriteFirst(peer, 2 * kMtu));
  peer.ExpectAnswer(kAck, In(0));
  peer.buffer.Deregister();
  peer.Send({kWriteLast, In(1), Data(kMtu, 1)});
  peer.ExpectAnswer(kAccessNak, In(1));
  Raises(peer.qp, kAccessError);
  CHECK(AllZero(peer.buffer.bytes()));
}

}  // namespace
}  // namespace belfry::test
