// The RC requester against a scripted responder: retransmission, time-outs and bad responses.
#include <deque>

#include "tests/system/rig.h"

namespace belfry::test {
namespace {

constexpr uint32_t kMtu = Scripted::kMtu;
constexpr auto Out = Scripted::Out;  // NOLINT(readability-identifier-naming)
constexpr Remote kRemote = {0x1122334455667788, 0xabcdef01};

constexpr uint64_t TimeoutCycles(unsigned code) { return uint64_t{1024} << code; }

Path PathWith(uint8_t ack_timeout, uint8_t retry_count, uint8_t rnr_retry = 7) {
  Path path = Scripted::kPath;
  path.ack_timeout = ack_timeout;
  path.retry_count = retry_count;
  path.rnr_retry = rnr_retry;
  return path;
}

void Post(Scripted& peer, uint64_t id, ibv_wr_opcode opcode, size_t size = 8,
          unsigned flags = IBV_SEND_SIGNALED) {
  peer.qp.Post({id, opcode, {peer.buffer.Sge(id * 1024, size)}, kRemote, flags});
}

void Respond(Scripted& peer, unsigned opcode, uint32_t n, size_t size = kMtu) {
  peer.Send({.opcode = opcode, .psn = Out(n), .payload = MakeData(n, size), .ack_request = false});
}

void ExpectFailed(Rig& rig, Scripted& peer) {
  CHECK(peer.qp.state() == IBV_QPS_ERR);
  rig.simulation.RunFor(TimeoutCycles(17));
  peer.ExpectSilence();
  CHECK(!peer.send_cq.Poll());
  rig.ExpectNoEvent();
}

TEST_CASE("an ACK completes what it covers and no more, and strays change nothing") {
  Rig rig;
  Scripted peer(rig);
  peer.Answer(kAck, Out(0));  // nothing is outstanding
  peer.ExpectSilence();
  Post(peer, 1, IBV_WR_SEND);
  Post(peer, 2, IBV_WR_RDMA_WRITE);
  Post(peer, 3, IBV_WR_SEND, kMtu + 1);
  CHECK(peer.Drain().size() == 4);
  peer.Answer(kAck, Out(4));               // never sent
  peer.Answer(kAccessNak, Out(9));         // never sent
  peer.Answer(kAccessNak, Out(0xffffff));  // long acknowledged
  peer.ExpectSilence();
  CHECK(!peer.send_cq.Poll());
  CHECK(rig.first.Counter("stray_responses") == 4);

  peer.Answer(0x05, Out(2));  // an ACK with credits
  Completes(peer.send_cq, 1);
  Completes(peer.send_cq, 2);
  rig.Settle();
  CHECK(!peer.send_cq.Poll());
  peer.Answer(kAck, Out(3));
  Completes(peer.send_cq, 3);
  rig.simulation.RunFor(TimeoutCycles(17));
  peer.ExpectSilence();
}

TEST_CASE("a sequence NAK goes back to the middle of a message, once") {
  Rig rig;
  Scripted peer(rig);
  Fill(peer.buffer.bytes(), 1);
  Post(peer, 1, IBV_WR_SEND);
  Post(peer, 2, IBV_WR_RDMA_WRITE, 3 * kMtu + 9);
  Post(peer, 3, IBV_WR_SEND);
  const std::vector<Packet> original = peer.Drain();
  REQUIRE(original.size() == 6);
  peer.Answer(kSequenceNak, Out(3));
  for (const Packet& packet : std::span(original).subspan(3)) {
    CHECK(peer.Expect(packet.opcode, packet.psn).payload == packet.payload);
  }
  Completes(peer.send_cq, 1);  // a NAK acknowledges what lies before it
  peer.Answer(kSequenceNak, Out(3));
  peer.ExpectSilence();
  CHECK(!peer.send_cq.Poll());
  CHECK(rig.first.Counter("retransmitted_packets") == 3);

  peer.Answer(kSequenceNak, Out(5));  // progress allows another
  peer.Expect(kSendOnly, Out(5));
  peer.Answer(kAck, Out(5));
  Completes(peer.send_cq, 2);
  Completes(peer.send_cq, 3);
}

TEST_CASE("silence gives retry_cnt + 1 attempts, an ACK timeout apart, then RETRY_EXC_ERR") {
  Rig rig;
  // Early resends wait 78 us, and then twice as long each time, up to a quarter of the timeout.
  for (const auto& [timeout, retries, early] :
       {std::tuple{1, 0, 0}, {3, 1, 0}, {8, 3, 2}, {14, 0, 0}, {14, 7, 8}, {19, 2, 13}}) {
    CAPTURE(timeout, retries);
    Scripted peer(rig, PathWith(timeout, retries));
    peer.qp.PostReceive(9, {});
    Post(peer, 1, IBV_WR_SEND, 8, 0);
    uint64_t previous = peer.Expect(kSendOnly, Out(0)).cycle;
    for (int resend = 0; resend < early; ++resend) {
      const uint64_t now = peer.Expect(kSendOnly, Out(0)).cycle;
      CHECK((now - previous) / (uint64_t{19'000} << resend) == 1);
      previous = now;
    }
    const auto check_interval = [&, timeout = timeout](uint64_t now) {
      CHECK(now - previous >= TimeoutCycles(timeout));
      CHECK(now - previous <= 4 * TimeoutCycles(timeout));
      previous = now;
    };
    for (int retry = 0; retry < retries; ++retry)
      check_interval(peer.Expect(kSendOnly, Out(0)).cycle);
    Completes(peer.send_cq, 1, IBV_WC_RETRY_EXC_ERR, {VendorError::kTxRetryLimit});
    check_interval(rig.cycle());
    Flushes(peer.receive_cq, {9});
    ExpectFailed(rig, peer);
  }
}

TEST_CASE("retransmitted_packets counts the PSNs that the wire has seen before, and no others") {
  Rig rig;
  Scripted peer(rig);
  for (int life = 1; life <= 2; ++life) {
    // The NAK comes while most of these packets are still in the pipeline, which discards them.
    for (uint64_t id = 0; id < 3; ++id) {
      peer.qp.Post({id, IBV_WR_RDMA_WRITE, {peer.buffer.Sge(0, Scripted::kBytes)}, kRemote});
    }
    peer.qp.Post({3, IBV_WR_RDMA_READ, {peer.buffer.Sge(0, 3 * kMtu)}, kRemote});
    const uint64_t before = rig.first.Counter("retransmitted_packets");
    peer.Expect(kWriteFirst, Out(0));
    peer.Answer(kSequenceNak, Out(0));
    constexpr uint32_t kWritten = 3 * Scripted::kBytes / kMtu;
    const size_t repeated = 1 + peer.Drain().size() - (kWritten + 1);
    CHECK(repeated > 0);
    CHECK(rig.first.Counter("retransmitted_packets") - before == repeated);

    // A read that is resumed has a PSN of its own, and is a retransmission all the same.
    peer.Send(
        {.opcode = kReadFirst, .psn = Out(kWritten), .payload = Data(kMtu), .syndrome = kAck});
    peer.Send(
        {.opcode = kReadLast, .psn = Out(kWritten + 2), .payload = Data(kMtu), .syndrome = kAck});
    peer.Expect(kReadRequest, Out(kWritten + 1));
    CHECK(rig.first.Counter("retransmitted_packets") - before == repeated + 1);
    peer.qp.MoveTo(IBV_QPS_RESET);
    peer.qp.Connect(GidOf(Scripted::kPeerIp), Scripted::kPeerQpn, Scripted::kPath);
  }
}

TEST_CASE("a silent peer gets one turn again, not all that is outstanding") {
  constexpr uint32_t kRequests = 30;
  constexpr uint32_t kPackets = Scripted::kBytes / kMtu;  // in a request
  Rig rig;
  Scripted peer(rig, PathWith(8, 7));
  for (uint64_t id = 1; id <= kRequests; ++id) {
    peer.qp.Post({id, IBV_WR_RDMA_WRITE, {peer.buffer.Sge(0, Scripted::kBytes)}, kRemote, 0});
  }
  REQUIRE(peer.Drain().size() == kRequests * kPackets);
  peer.Expect(kWriteFirst, Out(0));
  const std::vector<Packet> resent = peer.Drain();
  CHECK(1 + resent.size() == 65536 / kMtu);
  CHECK(resent.back().ack_request);
  peer.Answer(kAck, resent.back().psn);
  CHECK(1 + resent.size() + peer.Drain().size() == kRequests * kPackets);
}

TEST_CASE("a read of half the PSN space holds the next request back") {
  Rig rig;
  Scripted peer(rig);
  constexpr uint32_t kHalf = 1 << 23;
  const Buffer sparse(rig.first, size_t{kHalf} * kMtu, kOnDemandAccess);
  REQUIRE(rig.first.Advise(IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, sparse.Sge(0, kPage)) == 0);
  peer.qp.Post({0, IBV_WR_RDMA_READ, {sparse.Sge(0, size_t{kHalf} * kMtu)}, kRemote});
  CHECK(peer.Expect(kReadRequest, Out(0)).length == kHalf * kMtu);
  Post(peer, 1, IBV_WR_SEND);
  peer.ExpectSilence();
  CHECK(peer.qp.state() == IBV_QPS_RTS);
}

TEST_CASE("a QP with many long requests has few of them ahead of another QP's") {
  Rig rig;
  Pair busy(rig.first, rig.second, {.send_depth = 256});
  Pair quiet(rig.first, rig.second);
  for (uint64_t id = 0; id < 256; ++id) {
    busy.a.qp.Post({id, IBV_WR_RDMA_WRITE, {busy.a.buffer.Sge(0, kPage)}, busy.b.buffer.At(0), 0});
  }
  rig.simulation.RunFor(7000);
  const uint64_t start = rig.cycle();
  quiet.a.qp.Post({0, IBV_WR_RDMA_WRITE, {quiet.a.buffer.Sge(0, 8)}, quiet.b.buffer.At(0)});
  Completes(quiet.a.send_cq, 0);
  CHECK(rig.cycle() - start < 22 * 65);  // frames of 65 beats, from post to completion
}

TEST_CASE("an ACK timeout of 0 waits for ever") {
  Rig rig;
  Scripted peer(rig, PathWith(0, 7));
  Post(peer, 1, IBV_WR_SEND);
  peer.Expect(kSendOnly, Out(0));
  rig.simulation.RunFor(TimeoutCycles(20));
  peer.ExpectSilence();
  peer.Answer(kAck, Out(0));
  Completes(peer.send_cq, 1);
}

TEST_CASE("new requests do not put off the time-out of an old one") {
  Rig rig;
  Scripted peer(rig, PathWith(4, 0));
  const uint64_t start = rig.cycle();
  std::optional<ibv_wc> failure;
  for (uint64_t id = 1; id < 12 && !failure; ++id) {
    Post(peer, id, IBV_WR_SEND);
    rig.simulation.RunUntil([&] { return (failure = peer.send_cq.Poll()).has_value(); },
                            TimeoutCycles(3));
  }
  CHECK((failure && failure->status == IBV_WC_RETRY_EXC_ERR && failure->wr_id == 1));
  CHECK(rig.cycle() - start <= 4 * TimeoutCycles(4));
}

TEST_CASE("progress reloads the retry count, and a sequence NAK spends it") {
  Rig rig;
  Scripted peer(rig, PathWith(3, 1));  // too short for early resends
  for (const uint64_t id : {0, 1, 2}) Post(peer, id, IBV_WR_SEND);
  CHECK(peer.Drain().size() == 3);
  for (const uint32_t n : {0, 1}) {
    for (uint32_t again = n; again < 3; ++again) peer.Expect(kSendOnly, Out(again));
    peer.Answer(kAck, Out(n));
    Completes(peer.send_cq, n);
  }
  peer.Answer(kSequenceNak, Out(2));
  peer.Expect(kSendOnly, Out(2));
  Completes(peer.send_cq, 2, IBV_WC_RETRY_EXC_ERR, {VendorError::kTxRetryLimit});
  ExpectFailed(rig, peer);
}

TEST_CASE("an RNR NAK waits its coded time, with the ACK timer idle") {
  // The waits in units of 10 microseconds, which are 2500 cycles.
  constexpr uint64_t kWaits[] = {65536, 1,    2,    3,     4,     6,     8,     12,
                                 16,    24,   32,   48,    64,    96,    128,   192,
                                 256,   384,  512,  768,   1024,  1536,  2048,  3072,
                                 4096,  6144, 8192, 12288, 16384, 24576, 32768, 49152};
  Rig rig;
  Scripted peer(rig, PathWith(2, 0));
  Post(peer, 1, IBV_WR_SEND);
  peer.Expect(kSendOnly, Out(0));
  for (unsigned code = 0; code < 32; ++code) {
    CAPTURE(code);
    peer.Answer(kRnrNak + code, Out(0));
    const uint64_t refused = rig.cycle();
    const uint64_t waited = peer.Expect(kSendOnly, Out(0)).cycle - refused;
    CHECK(waited >= kWaits[code] * 2500);
    CHECK(waited <= kWaits[code] * 2500 * 5 / 4 + 2500);
  }
  peer.Answer(kAck, Out(0));
  Completes(peer.send_cq, 1);
  CHECK(rig.first.Counter("ack_timeouts") == 0);
}

TEST_CASE("rnr_retry counts RNR NAKs, and is reloaded by progress") {
  Rig rig;
  const int retries = GENERATE(0, 2, 6);
  Scripted peer(rig, PathWith(14, 0, retries));
  for (const uint32_t n : {0, 1}) {
    Post(peer, n, IBV_WR_SEND);
    peer.Expect(kSendOnly, Out(n));
    for (int retry = 0; retry < retries; ++retry) {
      peer.Answer(kRnrNak + 1, Out(n));
      peer.Expect(kSendOnly, Out(n));
    }
    peer.Answer(n == 0 ? kAck : kRnrNak + 1, Out(n));
  }
  Completes(peer.send_cq, 0);
  Completes(peer.send_cq, 1, IBV_WC_RNR_RETRY_EXC_ERR, {VendorError::kRxRnrNak});
  ExpectFailed(rig, peer);
}

TEST_CASE("an RNR NAK may fall in the middle of a write, or on a read") {
  Rig rig;
  Scripted peer(rig);
  Post(peer, 1, IBV_WR_RDMA_WRITE, 3 * kMtu);
  Post(peer, 2, IBV_WR_RDMA_READ);
  CHECK(peer.Drain().size() == 4);
  peer.Answer(kRnrNak + 1, Out(1));
  peer.Expect(kWriteMiddle, Out(1));
  peer.Answer(kAck, Out(1));
  peer.Expect(kWriteLast, Out(2));
  peer.Expect(kReadRequest, Out(3));
  peer.Answer(kRnrNak + 1, Out(3));
  Completes(peer.send_cq, 1);
  peer.Expect(kReadRequest, Out(3));
  Respond(peer, kReadOnly, 3, 8);
  Completes(peer.send_cq, 2);
}

TEST_CASE("a fatal NAK fails its request, after those before it and ahead of the flush") {
  Rig rig;
  for (const auto& [syndrome, status, vendor] :
       {std::tuple{kInvalidRequestNak, IBV_WC_REM_INV_REQ_ERR, VendorError::kRxInvalidRequestNak},
        {kAccessNak, IBV_WC_REM_ACCESS_ERR, VendorError::kRxRemoteAccessNak},
        {kOperationNak, IBV_WC_REM_OP_ERR, VendorError::kRxRemoteOperationNak}}) {
    Scripted peer(rig);
    Post(peer, 1, IBV_WR_SEND, 8, 0);
    Post(peer, 2, IBV_WR_SEND);
    Post(peer, 3, IBV_WR_RDMA_WRITE, 3 * kMtu, 0);
    Post(peer, 4, IBV_WR_RDMA_READ, 8, 0);
    Post(peer, 5, IBV_WR_SEND);
    peer.Drain();
    peer.Answer(syndrome, Out(3));
    Completes(peer.send_cq, 2);
    Completes(peer.send_cq, 3, status, {vendor});
    Flushes(peer.send_cq, {4, 5});
    ExpectFailed(rig, peer);
  }
}

TEST_CASE("a gap in read responses resumes the read where it stopped") {
  // Soft-RoCE goes on with Middle where others start again with First.
  const unsigned reopening = GENERATE(kReadFirst, kReadMiddle);
  Rig rig;
  Scripted peer(rig);
  Post(peer, 0, IBV_WR_RDMA_READ, 4 * kMtu + 7);
  peer.Expect(kReadRequest, Out(0));
  Respond(peer, kReadFirst, 0);
  Respond(peer, kReadMiddle, 1);
  Respond(peer, kReadMiddle, 1, kMtu);  // a duplicate
  Respond(peer, kReadMiddle, 3);
  Respond(peer, kReadLast, 4, 7);
  const Packet again = peer.Expect(kReadRequest, Out(2));
  CHECK((again.address == kRemote.address + 2 * kMtu && again.key == kRemote.key));
  CHECK(again.length == 2 * kMtu + 7);
  peer.ExpectSilence();
  CHECK(!peer.send_cq.Poll());
  Respond(peer, reopening, 2);
  Respond(peer, kReadMiddle, 3);
  Respond(peer, kReadLast, 4, 7);
  CHECK(Completes(peer.send_cq, 0).byte_len == 4 * kMtu + 7);
  for (uint32_t n = 0; n < 5; ++n) {
    CHECK(Same(peer.buffer.bytes(n * kMtu, n == 4 ? 7 : kMtu), MakeData(n, n == 4 ? 7 : kMtu)));
  }
}

TEST_CASE("a response beyond an unanswered read or atomic is an implied NAK") {
  const bool atomic = GENERATE(false, true);
  const unsigned beyond = GENERATE(unsigned{kAck}, unsigned{kSequenceNak});
  CAPTURE(atomic, beyond);
  Rig rig;
  Scripted peer(rig);
  Post(peer, 1, IBV_WR_SEND);
  Post(peer, 2, atomic ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_RDMA_READ);
  Post(peer, 3, IBV_WR_SEND);
  peer.Drain();
  const uint64_t start = rig.cycle();
  peer.Answer(beyond, Out(2));
  peer.Expect(atomic ? kFetchAdd : kReadRequest, Out(1));
  peer.Expect(kSendOnly, Out(2));
  CHECK(rig.cycle() - start < 2000);
  Completes(peer.send_cq, 1);
  rig.Settle();
  CHECK(!peer.send_cq.Poll());
  peer.Send({.opcode = atomic ? kAtomicAcknowledge : kReadOnly,
             .psn = Out(1),
             .payload = atomic ? Data{} : Data{8, 7, 6, 5, 4, 3, 2, 1},
             .original = 0x0102030405060708});
  peer.Answer(kAck, Out(2));
  Completes(peer.send_cq, 2);
  Completes(peer.send_cq, 3);
  CHECK(LoadWord(peer.buffer.bytes(), 2048) == 0x0102030405060708);
}

TEST_CASE("a fatal NAK beyond an unanswered read does not let the read succeed") {
  Rig rig;
  Scripted peer(rig);
  Post(peer, 1, IBV_WR_RDMA_READ);
  Post(peer, 2, IBV_WR_SEND);
  peer.Drain();
  peer.Answer(kAccessNak, Out(1));
  const ibv_wc completion = peer.send_cq.Await();
  CHECK((completion.wr_id == 1 && completion.status != IBV_WC_SUCCESS));
  Flushes(peer.send_cq, {2});
}

TEST_CASE("max_rd_atomic stalls the send queue, and a retry needs no new slot") {
  Rig rig;
  Path path = PathWith(8, 7);
  path.max_rd_atomic = 2;
  Scripted peer(rig, path);
  Post(peer, 0, IBV_WR_RDMA_READ);
  Post(peer, 1, IBV_WR_ATOMIC_CMP_AND_SWP);
  Post(peer, 2, IBV_WR_RDMA_READ);
  Post(peer, 3, IBV_WR_SEND);
  for (int attempt = 0; attempt < 2; ++attempt) {
    peer.Expect(kReadRequest, Out(0));
    peer.Expect(kCompareSwap, Out(1));
    peer.ExpectSilence();
  }
  Respond(peer, kReadOnly, 0, 8);
  peer.Expect(kReadRequest, Out(2));
  peer.Expect(kSendOnly, Out(3));
}

TEST_CASE("a fence waits for earlier reads, and then gathers what they brought") {
  Rig rig;
  Scripted peer(rig);
  Post(peer, 0, IBV_WR_RDMA_READ, 2 * kMtu);
  Post(peer, 1, IBV_WR_SEND);
  Post(peer, 0, IBV_WR_SEND, kMtu, IBV_SEND_FENCE);
  peer.Expect(kReadRequest, Out(0));
  peer.Expect(kSendOnly, Out(2));
  Respond(peer, kReadFirst, 0);
  peer.ExpectSilence();
  Respond(peer, kReadLast, 1);
  CHECK(peer.Expect(kSendOnly, Out(3)).payload == MakeData(0, kMtu));
}

TEST_CASE("a response of the wrong kind or size is BAD_RESP_ERR, and writes nothing") {
  struct Case {
    const char* name;
    ibv_wr_opcode request;
    size_t size;
    Packet response;
  };
  const Case cases[] = {
      {"read data for a send", IBV_WR_SEND, 8, {kReadOnly, Out(0), Data(8, 1)}},
      {"an atomic ACK for a write", IBV_WR_RDMA_WRITE, 8, {kAtomicAcknowledge, Out(0)}},
      {"an atomic ACK for a read",
       IBV_WR_RDMA_READ,
       8,
       {.opcode = kAtomicAcknowledge, .psn = Out(0), .original = 1}},
      {"read data for an atomic", IBV_WR_ATOMIC_FETCH_AND_ADD, 8, {kReadOnly, Out(0), Data(8, 1)}},
      {"too much read data", IBV_WR_RDMA_READ, 8, {kReadOnly, Out(0), Data(12, 1)}},
      {"too little read data", IBV_WR_RDMA_READ, 8, {kReadOnly, Out(0), Data(4, 1)}},
      {"a short first response", IBV_WR_RDMA_READ, 600, {kReadFirst, Out(0), Data(252, 1)}},
      {"a read that ends early", IBV_WR_RDMA_READ, 600, {kReadOnly, Out(0), Data(kMtu, 1)}},
      {"a read that does not end", IBV_WR_RDMA_READ, kMtu, {kReadFirst, Out(0), Data(kMtu, 1)}},
  };
  Rig rig;
  for (const Case& bad : cases) {
    INFO(bad.name);
    Scripted peer(rig);
    Post(peer, 1, bad.request, bad.size);
    peer.Drain();
    peer.Send(bad.response);
    Completes(peer.send_cq, 1, IBV_WC_BAD_RESP_ERR, {VendorError::kRxBadResponse});
    CHECK(AllZero(peer.buffer.bytes()));
    ExpectFailed(rig, peer);
  }
}

TEST_CASE("a local error waits until the requests before it are acknowledged") {
  Rig rig;
  Scripted peer(rig, PathWith(8, 7));
  Post(peer, 1, IBV_WR_SEND);
  peer.qp.Post({.id = 2, .sges = {peer.buffer.Sge(Scripted::kBytes, 1)}});
  Post(peer, 3, IBV_WR_SEND);
  for (int attempt = 0; attempt < 2; ++attempt) {
    peer.Expect(kSendOnly, Out(0));
    peer.ExpectSilence();
  }
  peer.Answer(kAck, Out(0));
  Completes(peer.send_cq, 1);
  Completes(peer.send_cq, 2, IBV_WC_LOC_PROT_ERR, {VendorError::kTxKeyRange});
  Flushes(peer.send_cq, {3});
  ExpectFailed(rig, peer);
}

TEST_CASE("a read of half the PSN space holds back what follows, and fails nothing") {
  Rig rig;
  Scripted peer(rig);
  const Owned<ibv_mw> window = rig.first.AllocateWindow(IBV_MW_TYPE_2);
  ibv_sge everything = peer.buffer.Sge(0, 0);
  everything.length = 1U << 31;  // no response comes, so nothing checks it
  peer.qp.Post({1, IBV_WR_RDMA_READ, {everything}, kRemote});
  CHECK(peer.Expect(kReadRequest, Out(0)).length == everything.length);
  peer.ExpectSilence();
  // It takes no PSN, so the library does not hold it back.
  peer.qp.Post({.id = 2, .opcode = IBV_WR_LOCAL_INV, .immediate = window->rkey});
  peer.ExpectSilence();
  CHECK((!peer.send_cq.Poll() && peer.qp.state() == IBV_QPS_RTS));
}

TEST_CASE("a NAK keeps its status, wherever it falls around a later request's bad L_Key") {
  Rig rig({.system = {.memory_latency = 0}});
  for (uint64_t delay = 0; delay < 80; ++delay) {
    CAPTURE(delay);
    Scripted peer(rig);
    peer.qp.Post({.id = 1});
    peer.Expect(kSendOnly, Out(0));
    ibv_sge bad = peer.buffer.Sge(0, 8);
    bad.lkey ^= 1;
    peer.qp.Post({.id = 2, .sges = {bad}});
    rig.simulation.RunFor(delay);
    rig.simulation.system().InjectFrame(
        0, peer.FrameOf({.opcode = kAcknowledge, .psn = Out(0), .syndrome = kAccessNak}));
    Completes(peer.send_cq, 1, IBV_WC_REM_ACCESS_ERR, {VendorError::kRxRemoteAccessNak});
    Flushes(peer.send_cq, {2});
  }
}

TEST_CASE("each of several QPs times out at its own time, in whatever order they started") {
  constexpr uint8_t kCodes[] = {9, 5, 8, 6, 10, 7};
  Rig rig;
  std::deque<Scripted> peers;
  for (const uint8_t code : kCodes) peers.emplace_back(rig, PathWith(code, 0));
  const uint64_t start = rig.cycle();
  for (Scripted& peer : peers) peer.qp.Post({});
  for (const size_t index : {1, 3, 5, 2, 0, 4}) {
    Completes(peers[index].send_cq, 0, IBV_WC_RETRY_EXC_ERR);
    const uint64_t nominal = TimeoutCycles(kCodes[index]);
    CHECK((rig.cycle() - start >= nominal && rig.cycle() - start < nominal + 8000));
  }
}

TEST_CASE("a QP that never runs dry retransmits from near the lost packet") {
  constexpr uint32_t kMessages = 600;  // more than its ring holds
  Rig rig({.system = {.memory_latency = 0}});
  Scripted peer(rig);
  for (uint32_t n = 0; n <= kMessages; ++n) {
    peer.qp.Post({.id = n});
    peer.Expect(kSendOnly, Out(n));
    if (n == 0) continue;
    peer.Answer(kAck, Out(n - 1));
    Completes(peer.send_cq, n - 1);
  }
  size_t fetched = 0;
  rig.hooks().on_dma = [&](const tb::Dma& dma) { fetched += dma.write ? 0 : dma.bytes.size(); };
  peer.Answer(kSequenceNak, Out(kMessages));
  peer.Expect(kSendOnly, Out(kMessages));
  peer.ExpectSilence();
  CHECK(fetched <= 1024);
}

}  // namespace
}  // namespace belfry::test
