// Loss recovery: early resends, packets that are kept, gap reports, and what they gain.
#include <algorithm>
#include <cerrno>
#include <string>
#include <vector>

#include "sw/workloads/stream.h"
#include "tests/system/rig.h"

namespace belfry::test {
namespace {

constexpr uint32_t kMtu = Scripted::kMtu;
constexpr auto Out = Scripted::Out;  // NOLINT(readability-identifier-naming)
constexpr auto In = Scripted::In;    // NOLINT(readability-identifier-naming)
constexpr Remote kRemote = {0x1122334455667788, 0xabcdef01};
// From docs/recovery.md.
constexpr ibv_ece kSelective = {.vendor_id = 0x02be1f, .options = 1};
constexpr uint64_t kSlack = 3072;
constexpr uint64_t kLongestKept = 32768;

void Reconnect(Scripted& peer, bool selective, const Path& path = Scripted::kPath) {
  peer.qp.MoveTo(IBV_QPS_RESET);
  ibv_ece ece = kSelective;
  if (selective) REQUIRE(ibv_set_ece(peer.qp.get(), &ece) == 0);
  peer.qp.Connect(GidOf(Scripted::kPeerIp), Scripted::kPeerQpn, path);
}

// The n-th request writes eight bytes of its own.
void Write(Scripted& peer, uint32_t n, uint64_t seed = 0) {
  peer.Send(peer.Rdma(kWriteOnly, In(n), size_t{8} * n, 8, MakeData(seed + n, 8)));
}

bool IsWritten(Scripted& peer, uint32_t n) {
  return Same(peer.buffer.bytes(size_t{8} * n, 8), MakeData(n, 8));
}

void ExpectAcksUpTo(Scripted& peer, uint32_t n) {
  const std::vector<Packet> answers = peer.Drain();
  REQUIRE(!answers.empty());
  CHECK(std::ranges::none_of(answers, &Packet::nak));
  CHECK((answers.back().acknowledge() && answers.back().psn == In(n)));
}

void Report(Scripted& peer, unsigned missing, uint32_t psn, uint32_t count) {
  for (int copy = 0; copy < 2; ++copy) {
    peer.Send({.opcode = kGapReport, .psn = psn, .syndrome = missing, .msn = count});
  }
}

void ExpectReport(Scripted& peer, unsigned missing, uint32_t psn, uint32_t count) {
  for (int copy = 0; copy < 2; ++copy) {
    const Packet report = peer.Expect(kGapReport, psn);
    CHECK((report.syndrome == missing && report.msn == count));
  }
}

TEST_CASE("a request is counted once, though a NAK sends its QP back while it is being fetched") {
  constexpr uint32_t kRequests = 16;
  const uint64_t delay = GENERATE(range(0, 240, 40));
  Rig rig;
  Scripted peer(rig);
  peer.qp.Post({});
  peer.Expect(kSendOnly, Out(0));
  for (uint32_t n = 1; n < kRequests; ++n) peer.qp.Post({.id = n});
  rig.simulation.RunFor(delay);
  peer.Answer(kSequenceNak, Out(0));
  REQUIRE(peer.Drain().back().psn == Out(kRequests - 1));
  CHECK(rig.first.Counter("send_wqes") == kRequests);
}

TEST_CASE("a NAK is obeyed, in whichever cycle a later request's key is refused") {
  Rig rig({.system = {.memory_latency = 0}});
  Scripted peer(rig);
  Path no_timer = Scripted::kPath;
  no_timer.ack_timeout = 0;
  ibv_sge bad = peer.buffer.Sge(0, 8);
  bad.lkey ^= 1;
  for (uint64_t delay = 0; delay < 80; ++delay) {
    CAPTURE(delay);
    Reconnect(peer, false, no_timer);
    peer.qp.Post({.id = 1});
    REQUIRE(peer.Drain().size() == 1);
    peer.qp.Post({.id = 2, .sges = {bad}});
    rig.simulation.RunFor(delay);
    peer.Answer(kSequenceNak, Out(0));
    REQUIRE(!peer.Drain().empty());
    peer.Answer(kAck, Out(0));
    Completes(peer.send_cq, 1);
    Completes(peer.send_cq, 2, IBV_WC_LOC_PROT_ERR);
  }
}

TEST_CASE("a read that fills a gap and then meets a page fault does not bring back the NAK") {
  Rig rig;
  Scripted peer(rig);
  // Only a read's first page is looked at before it is accepted.
  const Buffer paged(rig.first, 2 * kPage, kOnDemandAccess);
  REQUIRE(rig.first.Advise(IBV_ADVISE_MR_ADVICE_PREFETCH, paged.Sge(0, kPage)) == 0);
  Write(peer, 1);
  peer.ExpectAnswer(kSequenceNak, In(0));
  rig.simulation.RunFor(3 * kLongestKept);  // the early write is given up
  peer.Send({kReadRequest, In(0), {}, paged.At(kPage - 4).address, paged.At(0).key, 8});
  peer.Expect(kReadOnly, In(0));
  peer.ExpectSilence();
  CHECK(rig.first.Counter("page_faults") == 1);
  CHECK(rig.first.Counter("sequence_naks_sent") == 1);
}

// ---- Early resends ------------------------------------------------------------------------------

TEST_CASE("an early resend follows the measured round trip, and backs off") {
  const uint64_t round_trip = GENERATE(1000, 8000, 50'000);
  Rig rig;
  Scripted peer(rig);
  constexpr uint32_t kWarmUp = 4;
  for (uint32_t n = 0; n < kWarmUp; ++n) {
    peer.qp.Post({.id = n});
    rig.simulation.RunFor(round_trip);
    peer.Answer(kAck, Out(n));
    Completes(peer.send_cq, n);
    const size_t copies = peer.Drain().size();
    if (n == kWarmUp - 1) CHECK(copies == 1);
  }
  peer.qp.Post({.id = kWarmUp});
  uint64_t previous = peer.Expect(kSendOnly, Out(kWarmUp)).cycle;
  for (const uint64_t times : {1, 2, 4}) {
    const uint64_t now = peer.Expect(kSendOnly, Out(kWarmUp)).cycle;
    const uint64_t waited = (now - std::exchange(previous, now)) / times;
    CHECK(waited > 2 * round_trip + kSlack - 600);
    CHECK(waited < 2 * round_trip + kSlack + 600);
  }
  peer.Answer(kAck, Out(kWarmUp));
  Completes(peer.send_cq, kWarmUp);
  CHECK(rig.first.Counter("ack_timeouts") == 0);
}

TEST_CASE("an early resend uses up no rnr_retry, and none falls in an RNR wait") {
  constexpr unsigned kLongWait = 14;  // 1.28 ms
  Path path = Scripted::kPath;
  path.rnr_retry = 1;
  Rig rig;
  Scripted peer(rig, path);
  peer.qp.Post({});
  peer.Expect(kSendOnly, Out(0));
  peer.Expect(kSendOnly, Out(0));
  for (int nak = 0; nak < 2; ++nak) {
    peer.Answer(kRnrNak + kLongWait, Out(0));
    const uint64_t refused = rig.cycle();
    CHECK(peer.Expect(kSendOnly, Out(0)).cycle - refused >= 320'000);
  }
  peer.Answer(kRnrNak + kLongWait, Out(0));
  Completes(peer.send_cq, 0, IBV_WC_RNR_RETRY_EXC_ERR);
  CHECK(rig.first.Counter("early_resends") == 1);
}

// ---- Early packets ------------------------------------------------------------------------------

TEST_CASE("a plain peer's early packets draw the usual NAK, and are executed when the gap fills") {
  Rig rig;
  Scripted peer(rig);
  for (const uint32_t n : {2, 1, 5, 3}) Write(peer, n);
  peer.ExpectAnswer(kSequenceNak, In(0));
  peer.ExpectSilence();
  CHECK(AllZero(peer.buffer.bytes()));
  Write(peer, 0);
  ExpectAcksUpTo(peer, 3);
  CHECK((IsWritten(peer, 1) && IsWritten(peer, 3) && !IsWritten(peer, 5)));
  Write(peer, 4);
  ExpectAcksUpTo(peer, 5);
  CHECK(IsWritten(peer, 5));
  CHECK(rig.first.Counter("early_packets") == 4);
  CHECK(rig.first.Counter("early_packets_dropped") == 0);
}

TEST_CASE("early packets go on an RNR NAK, an error or a reset, and with age") {
  const bool selective = GENERATE(false, true);
  Rig rig;
  Scripted peer(rig);
  Reconnect(peer, selective);
  Write(peer, 2, 99);
  peer.Drain();
  SECTION("RNR") {
    peer.Send({.opcode = kSendOnly, .psn = In(0)});
    CHECK(peer.Expect(kAcknowledge, In(0)).rnr_nak());
  }
  SECTION("error") {
    peer.qp.MoveTo(IBV_QPS_ERR);
    Write(peer, 4);
    peer.ExpectSilence();
    CHECK(rig.first.Counter("early_packets_dropped") == 1);
    Reconnect(peer, selective);
  }
  SECTION("reset") { Reconnect(peer, selective); }
  SECTION("age") {
    rig.simulation.RunFor(kLongestKept);
    if (selective) peer.ExpectAnswer(kSequenceNak, In(0));
  }
  peer.ExpectSilence();
  CHECK(rig.first.Counter("early_packets_dropped") == 1);
  Write(peer, 0);
  Write(peer, 1);
  ExpectAcksUpTo(peer, 1);
  CHECK(AllZero(peer.buffer.bytes(16, 8)));
}

TEST_CASE("a gap that never fills does not hold another QP up") {
  const auto cycles = [](bool gap) {
    Rig rig;
    Scripted peer(rig);
    Stream stream(rig.second, rig.first, {.size = 65536, .messages = 8});
    if (gap) Write(peer, 1);
    RunStream(rig.simulation, stream);
    CHECK(rig.first.Counter("early_packets_dropped") == (gap ? 1 : 0));
    return stream.cycles();
  };
  CHECK(cycles(true) <= cycles(false) + 32);  // the early packet's own
}

// ---- Selective repeat ---------------------------------------------------------------------------

TEST_CASE("each gap in the requests is reported at once, and a send is completed in order") {
  Rig rig;
  Scripted peer(rig);
  Reconnect(peer, true);
  peer.qp.PostReceive(1, {peer.buffer.Sge(kPage, 3 * kMtu)});
  const auto send = [&](unsigned opcode, uint32_t n) {
    peer.Send({.opcode = opcode, .psn = In(n), .payload = MakeData(n, kMtu)});
  };
  send(kSendLast, 2);
  ExpectReport(peer, kRequestsMissing, In(0), 2);
  Write(peer, 3);
  Write(peer, 5);
  ExpectReport(peer, kRequestsMissing, In(4), 1);
  Write(peer, 4);
  send(kSendMiddle, 1);
  peer.ExpectSilence();
  CHECK((!peer.receive_cq.Poll() && AllZero(peer.buffer.bytes())));
  send(kSendFirst, 0);
  ExpectAcksUpTo(peer, 5);
  CHECK(Completes(peer.receive_cq, 1).byte_len == 3 * kMtu);
  for (const uint32_t n : {0, 1, 2}) {
    CHECK(Same(peer.buffer.bytes(kPage + n * kMtu, kMtu), MakeData(n, kMtu)));
  }

  Write(peer, 6 + kLongestGap + 1);
  peer.ExpectAnswer(kSequenceNak, In(6));
}

TEST_CASE("once a gap has stayed open, the next is reported twice over") {
  Rig rig;
  Scripted peer(rig);
  Reconnect(peer, true);
  Write(peer, 1);
  ExpectReport(peer, kRequestsMissing, In(0), 1);
  peer.ExpectAnswer(kSequenceNak, In(0));
  Write(peer, 2);
  ExpectReport(peer, kRequestsMissing, In(0), 2);
  ExpectReport(peer, kRequestsMissing, In(0), 2);
  peer.ExpectSilence();
}

TEST_CASE("a gap report has only its packets sent again, and only where retries are allowed") {
  Rig rig;
  Scripted peer(rig);
  Path path = Scripted::kPath;
  const auto [selective, retries] =
      GENERATE(table<bool, uint8_t>({{true, 1}, {true, 0}, {false, 1}}));
  path.retry_count = retries;
  Reconnect(peer, selective, path);
  Fill(peer.buffer.bytes(), 1);
  peer.qp.Post({1, IBV_WR_RDMA_WRITE, {peer.buffer.Sge(3, 3 * kMtu + 9)}, kRemote});
  peer.qp.Post({2, IBV_WR_RDMA_READ, {peer.buffer.Sge(kPage, 2 * kMtu)}, kRemote});
  peer.qp.Post({3, IBV_WR_SEND, {peer.buffer.Sge(2000, 2 * kMtu)}});
  peer.qp.Post({4, IBV_WR_SEND, {peer.buffer.Sge(0, 8)}});
  const std::vector<Packet> original = peer.Drain();
  REQUIRE(original.size() == 8);
  Report(peer, kRequestsMissing, Out(1), 1);
  Report(peer, kRequestsMissing, Out(3), 4);
  Report(peer, kRequestsMissing, Out(20), 1);  // never sent
  if (selective && retries != 0) {
    for (const size_t index : {1, 3, 4, 5}) {
      const Packet again = peer.Expect(original[index].opcode, original[index].psn);
      CHECK((again.payload == original[index].payload && again.length == original[index].length));
    }
  }
  peer.ExpectSilence();
  CHECK(!peer.send_cq.Poll());  // a report acknowledges nothing
  CHECK(rig.first.Counter("rx_bad_qp") == (selective ? 0 : 6));
  peer.qp.Post({.id = 5});
  peer.Expect(kSendOnly, Out(9));
}

TEST_CASE("a gap in the responses is reported, and what follows it is kept") {
  Rig rig;
  Scripted peer(rig);
  Reconnect(peer, true);
  const auto respond = [&](unsigned opcode, uint32_t n) {
    peer.Send({.opcode = opcode, .psn = Out(n), .payload = MakeData(n, kMtu)});
  };
  peer.qp.Post({.id = 1});
  peer.qp.Post({2, IBV_WR_RDMA_READ, {peer.buffer.Sge(kMtu, 3 * kMtu)}, kRemote});
  peer.qp.Post({.id = 3});
  peer.qp.Post({4, IBV_WR_RDMA_READ, {peer.buffer.Sge(5 * kMtu, kMtu)}, kRemote});
  peer.qp.Post({.id = 5});
  CHECK(peer.Drain().size() == 5);
  respond(kReadFirst, 1);
  Completes(peer.send_cq, 1);
  respond(kReadLast, 3);
  ExpectReport(peer, kResponsesMissing, Out(2), 1);
  peer.Answer(kAck, Out(6));
  ExpectReport(peer, kResponsesMissing, Out(4), 3);
  respond(kReadOnly, 5);
  peer.ExpectSilence();
  CHECK(!peer.send_cq.Poll());
  respond(kReadMiddle, 2);
  for (const uint64_t id : {2, 3, 4, 5}) Completes(peer.send_cq, id);
  peer.ExpectSilence();
  for (const uint32_t n : {1, 2, 3, 5}) {
    CHECK(Same(peer.buffer.bytes(n * kMtu, kMtu), MakeData(n, kMtu)));
  }
  CHECK(rig.first.Counter("retransmitted_packets") == 0);
}

TEST_CASE("a responder sends only the missing responses again, as they were") {
  Rig rig;
  Scripted peer(rig);
  Reconnect(peer, true);
  Fill(peer.buffer.bytes(), 1);
  peer.Send(peer.Rdma(kReadRequest, In(0), 64, 3 * kMtu + 5));
  peer.Send({.opcode = kFetchAdd,
             .psn = In(4),
             .address = peer.buffer.At(0).address,
             .key = peer.buffer.At(0).key,
             .swap_add = 1});
  const std::vector<Packet> original = peer.Drain();
  REQUIRE(original.size() == 5);
  Report(peer, kResponsesMissing, In(0), 2);
  Report(peer, kResponsesMissing, In(3), 4);
  for (const size_t index : {0, 1, 3, 4}) {
    const Packet again = peer.Expect(original[index].opcode, original[index].psn);
    CHECK((again.payload == original[index].payload && again.original == original[index].original));
  }
  peer.ExpectSilence();
  CHECK(LoadWord(peer.buffer.bytes(), 0) == original[4].original + 1);
}

TEST_CASE("two hosts repeat selectively unless ECE or --recovery says otherwise") {
  const auto opcode = GENERATE(IBV_WR_RDMA_WRITE, IBV_WR_SEND, IBV_WR_RDMA_READ);
  const std::string how = GENERATE("default", "ece", "option");
  CAPTURE(opcode, how);
  Rig rig({.system = {.go_back_n = how == "option"}});
  constexpr size_t kBytes = 16 * kPage;
  Endpoint a(rig.first, {}, kBytes);
  Endpoint b(rig.second, {}, kBytes);
  ibv_ece ece{};
  REQUIRE(ibv_query_ece(a.qp.get(), &ece) == 0);
  CHECK((ece.vendor_id == kSelective.vendor_id && ece.options == (how == "option" ? 0 : 1)));
  if (how == "ece") {
    ece.options = 0xfffffffe;
    for (Qp* qp : {&a.qp, &b.qp}) REQUIRE(ibv_set_ece(qp->get(), &ece) == 0);
    CHECK(ece.options == 0);
  }
  Connect(a.qp, b.qp);
  REQUIRE(ibv_query_ece(b.qp.get(), &ece) == 0);
  CHECK(ece.options == (how == "default" ? 1 : 0));
  CHECK(ibv_set_ece(a.qp.get(), &ece) == EINVAL);

  const unsigned source = opcode == IBV_WR_RDMA_READ ? 1 : 0;
  const Data data = Fill((source == 0 ? a : b).buffer.bytes(), 1);
  rig.hooks().filter_frame = [&, count = 0](unsigned sender, tb::Frame&) mutable {
    return sender != source || ++count != 3;
  };
  b.qp.PostReceive(0, {b.buffer.Sge(0, kBytes)});
  a.qp.Post({0, opcode, {a.buffer.Sge(0, kBytes)}, b.buffer.At(0)});
  Completes(a.send_cq, 0);
  rig.Settle();
  CHECK(Same((source == 0 ? b : a).buffer.bytes(), data));
  const auto packets = std::ranges::count(rig.sent[source], kPage, &Packet::payload_bytes);
  CHECK((packets == 16 + 1) == (how == "default"));
}

TEST_CASE("a foreign peer gets plain RoCE, whatever ECE it offers") {
  Rig rig;
  Endpoint own(rig.first, {}, kPage);
  ibv_ece ece{.vendor_id = 0x15b3, .options = 1};
  CHECK(ibv_set_ece(own.qp.get(), &ece) == EOPNOTSUPP);
  own.qp.Connect(GidOf(Scripted::kPeerIp), Scripted::kPeerQpn, {});
  REQUIRE(ibv_query_ece(own.qp.get(), &ece) == 0);
  CHECK(ece.options == 0);
}

// ---- Targets ------------------------------------------------------------------------------------

tb::Options OnALongLink(tb::Options options) {
  options.fabric = tb::Fabric::kEthernet;
  options.link_delay = 500;
  return options;
}

// `make bench` holds five seeds of 20,000 messages to the same targets.
TEST_CASE("goodput under loss and reordering meets its targets") {
  struct Case {
    const char* operation;
    const char* qps;
    tb::Options faults;
    double share;
    const char* messages = "2000";
  };
  const Case target =
      GENERATE(Case{"write", "1", {.loss = 0.001}, 0.98}, Case{"write", "1", {.loss = 0.01}, 0.90},
               Case{"write", "1", {.loss = 0.05}, 0.65}, Case{"send", "1", {.loss = 0.001}, 0.98},
               Case{"send", "1", {.loss = 0.01}, 0.90}, Case{"send", "1", {.loss = 0.05}, 0.65},
               Case{"read", "4", {.loss = 0.01}, 0.85, "8000"},
               Case{"write", "1", {.loss = 0.01, .go_back_n = true}, 0.60},
               Case{"write", "1", {.reorder = 0.05}, 0.90});
  CAPTURE(target.operation, target.share);
  const auto rate = [&](const tb::Options& options) {
    return Passes({.system = OnALongLink(options)}, "bandwidth",
                  {{"op", target.operation},
                   {"qps", target.qps},
                   {"size", "4096"},
                   {"iters", target.messages}})
        .figure("bytes_per_cycle");
  };
  CHECK(rate(target.faults) >= target.share * rate({}));
}

TEST_CASE("at 1% loss no small message takes 30 times the median") {
  const Outcome outcome =
      Passes({.system = OnALongLink({.loss = 0.01})}, "latency", {{"iters", "2000"}});
  CHECK(outcome.figure("latency_max_cycles") > 2 * outcome.figure("latency_median_cycles"));
  CHECK(outcome.figure("latency_max_cycles") <= 30 * outcome.figure("latency_median_cycles"));
}

}  // namespace
}  // namespace belfry::test
