// XRC targets against a scripted initiator, and whole connections.
#include <array>
#include <cerrno>
#include <cstdio>
#include <deque>
#include <memory>
#include <optional>
#include <utility>

#include "tests/system/rig.h"

namespace belfry::test {
namespace {

constexpr uint32_t kMtu = Scripted::kMtu;
constexpr auto In = Scripted::In;    // NOLINT(readability-identifier-naming)
constexpr auto Out = Scripted::Out;  // NOLINT(readability-identifier-naming)

// A context of its own, as another process would have, with an SRQ in the file's domain.
struct Member {
  Member(Rig& rig, int file) : node(rig.simulation, 0), domain(node.OpenXrcDomain(file)) {}

  Node node;
  Owned<ibv_xrcd> domain;
  Buffer buffer{node, kPage};
  Cq cq{node};
  std::optional<Srq> srq{std::in_place, node, *domain, cq, 8};
  uint32_t srqn = srq->number();
};

struct Fixture {
  void Send(Packet packet, uint32_t srqn) {
    packet.opcode |= kXrc;
    packet.srqn = srqn;
    peer.Send(packet);
  }
  void ExpectAnswer(unsigned syndrome, uint32_t psn) {
    CHECK(peer.Expect(kXrc | kAcknowledge, psn).syndrome == syndrome);
  }
  static Packet Rdma(unsigned opcode, uint32_t psn, const Member& member, Data payload = {}) {
    return {opcode, psn, std::move(payload), member.buffer.At(0).address, member.buffer.At(0).key,
            8};
  }

  std::unique_ptr<FILE, int (*)(FILE*)> file{std::tmpfile(), std::fclose};
  Rig rig;
  Owned<ibv_xrcd> domain = rig.first.OpenXrcDomain(fileno(file.get()));
  Scripted peer{rig, Scripted::kPath, {.type = IBV_QPT_XRC_RECV, .xrcd = domain.get()}};
  Member one{rig, fileno(file.get())};
  Member two{rig, fileno(file.get())};
};

TEST_CASE_METHOD(
    Fixture, "each XRC request takes its receive, its CQ and its PD from the SRQ that it names") {
  uint32_t n = 0;
  for (Member* member : {&one, &two, &one}) {
    member->srq->PostReceive(n, {member->buffer.Sge(100, 1000)});
    Send({.opcode = kSendFirst, .psn = In(n), .payload = MakeData(n, kMtu), .ack_request = false},
         member->srqn);
    Send({kSendLast, In(n + 1), MakeData(n + 1, 5)}, member->srqn);
    const ibv_wc completion = Completes(member->cq, n);
    CHECK((completion.qp_num == peer.qp.number() && completion.byte_len == kMtu + 5));
    CHECK(Same(member->buffer.bytes(100 + kMtu, 5), MakeData(n + 1, 5)));
    ExpectAnswer(kAck, In(n + 1));
    Send(Rdma(kWriteOnly, In(n + 2), *member, MakeData(n, 8)), member->srqn);
    ExpectAnswer(kAck, In(n + 2));
    Send(Rdma(kReadRequest, In(n + 3), *member), member->srqn);
    CHECK(peer.Expect(kXrc | kReadOnly, In(n + 3)).payload == MakeData(n, 8));
    n += 4;
  }
  // A duplicate read keeps the PD of its first coming.
  Send(Rdma(kReadRequest, In(7), two), two.srqn);
  CHECK(peer.Expect(kXrc | kReadOnly, In(7)).payload == MakeData(4, 8));

  Send(Rdma(kWriteOnly, In(n), two, MakeData(9, 8)), one.srqn);
  ExpectAnswer(kAccessNak, In(n));
  Raises(peer.qp, IBV_EVENT_QP_ACCESS_ERR);
  rig.ExpectNoEvent();
  CHECK((!one.cq.Poll() && !two.cq.Poll() && !peer.receive_cq.Poll()));
}

TEST_CASE_METHOD(Fixture, "an XRC request that names no SRQ of the domain is invalid") {
  Member outsider(rig, -1);
  Srq plain(rig.first, 8);
  outsider.srq->PostReceive(1, {outsider.buffer.Sge(0, 8)});
  plain.PostReceive(2, {peer.buffer.Sge(0, 8)});
  one.srq->PostReceive(3, {one.buffer.Sge(0, 8)});
  two.srq.reset();
  const uint32_t srqn = GENERATE(0U, 1U, 2U, 3U, 4U, 5U);
  const std::array numbers = {outsider.srqn, plain.get()->handle, two.srqn,
                              one.srqn + 1,  one.srqn | 0x800000, peer.qp.number()};
  const bool writes = GENERATE(false, true);
  Send(writes ? Rdma(kWriteOnly, In(0), outsider, MakeData(1, 8))
              : Packet{kSendOnly, In(0), MakeData(1, 8)},
       numbers.at(srqn));
  ExpectAnswer(kInvalidRequestNak, In(0));
  Raises(peer.qp, IBV_EVENT_QP_REQ_ERR);
  rig.Settle();
  CHECK((!outsider.cq.Poll() && !one.cq.Poll() && !peer.receive_cq.Poll()));
  CHECK((AllZero(outsider.buffer.bytes()) && AllZero(one.buffer.bytes()) &&
         AllZero(peer.buffer.bytes())));
}

TEST_CASE_METHOD(Fixture,
                 "an XRC target that stops in mid-message gives the receive back to its SRQ") {
  one.srq->PostReceive(1, {one.buffer.Sge(0, 1000)});
  two.srq->PostReceive(2, {two.buffer.Sge(0, 1000)});
  Send({kSendFirst, In(0), MakeData(0, kMtu)}, one.srqn);
  ExpectAnswer(kAck, In(0));
  SECTION("it is destroyed") {
    peer.qp.Destroy();
    Completes(one.cq, 1, IBV_WC_WR_FLUSH_ERR);
  }
  SECTION("the message goes on to another SRQ") {
    Send({kSendLast, In(1), MakeData(1, 5)}, two.srqn);
    ExpectAnswer(kInvalidRequestNak, In(1));
    Completes(one.cq, 1, IBV_WC_REM_INV_REQ_ERR);
  }
  SECTION("the SRQ's number has been used 128 times since") {
    std::deque<Srq> others;
    const int most = one.node.limits().max_srq;
    for (int made = 2; made < most; ++made) others.emplace_back(one.node, 1);
    for (int times = 0; times < 128; ++times) one.srq.emplace(one.node, *one.domain, one.cq, 8);
    REQUIRE(one.srq->number() == one.srqn);
    one.srq->PostReceive(3, {one.buffer.Sge(0, 1000)});
    Send({kSendLast, In(1), MakeData(1, 5)}, one.srqn);
    ExpectAnswer(kInvalidRequestNak, In(1));
    Raises(peer.qp, IBV_EVENT_QP_REQ_ERR);
  }
  SECTION("the SRQ has gone") {
    one.srq.reset();
    Send({kSendLast, In(1), MakeData(1, 5)}, one.srqn);
    ExpectAnswer(kInvalidRequestNak, In(1));
    Raises(peer.qp, IBV_EVENT_QP_REQ_ERR);
  }
  rig.ExpectNoEvent();
  CHECK((!one.cq.Poll() && !two.cq.Poll()));
}

TEST_CASE_METHOD(Fixture, "an XRC SRQ whose CQ overruns takes no more messages") {
  Cq cq(one.node, 1);
  Srq srq(one.node, *one.domain, cq, 1024);
  uint32_t n = 0;
  std::optional<ibv_async_event> event;
  for (; !event && n < 1000; ++n) {
    srq.PostReceive(n, {});
    Send({kSendOnly, In(n)}, srq.number());
    peer.Drain();
    event = one.node.PollEvent();
  }
  REQUIRE(event);
  CHECK(event->event_type == IBV_EVENT_CQ_ERR);
  CHECK(one.node.AwaitEvent().event_type == IBV_EVENT_SRQ_ERR);
  CHECK_THROWS(Srq(one.node, *one.domain, cq, 8));

  two.srq->PostReceive(2, {});
  Send({kSendOnly, In(n)}, two.srqn);
  ExpectAnswer(kAck, In(n));
  Completes(two.cq, 2);
  srq.PostReceive(n, {});
  Send({kSendOnly, In(n + 1)}, srq.number());
  ExpectAnswer(kInvalidRequestNak, In(n + 1));
}

TEST_CASE_METHOD(Fixture,
                 "an XRC target gives an RNR NAK for an empty SRQ, and drops packets of RC") {
  peer.Send({kSendOnly, In(0), MakeData(0, 8)});
  Send({.opcode = kAcknowledge, .psn = Out(0), .syndrome = kAck}, 0);
  peer.ExpectSilence();
  CHECK(rig.first.Counter("rx_bad_qp") == 2);
  Send({kSendOnly, In(0), MakeData(0, 8)}, one.srqn);
  ExpectAnswer(kRnrNak + 1, In(0));
}

TEST_CASE_METHOD(Fixture,
                 "an XRC target lasts until all that have opened it let go, and tells each") {
  ibv_qp_open_attr attributes{
      .comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
      .qp_num = peer.qp.number(),
      .qp_type = IBV_QPT_XRC_RECV};
  const auto open = [&](Member& member) {
    attributes.xrcd = member.domain.get();
    return Owned<ibv_qp>(ibv_open_qp(member.node.context(), &attributes), ibv_destroy_qp);
  };
  Member outsider(rig, -1);
  CHECK((!open(outsider) && errno == EINVAL));
  Owned<ibv_qp> first = open(one);
  Owned<ibv_qp> second = open(two);
  REQUIRE((first && second));
  const Data frame = peer.FrameOf({.opcode = kXrc | kSendMiddle, .psn = In(0), .srqn = one.srqn});
  peer.qp.Destroy();
  CHECK(ibv_close_xrcd(one.domain.get()) == EBUSY);

  rig.simulation.system().InjectFrame(0, frame);
  CHECK(one.node.AwaitEvent().element.qp == first.get());
  CHECK(two.node.AwaitEvent().element.qp == second.get());
  first.reset();
  CHECK(open(one));
  second.reset();
  CHECK(!open(one));
}

TEST_CASE("an XRC initiator names the SRQ in each packet, and takes no request") {
  Rig rig;
  Scripted peer(rig, Scripted::kPath, {.type = IBV_QPT_XRC_SEND});
  peer.qp.Post({.id = 1, .sges = {peer.buffer.Sge(0, kMtu + 1)}, .srqn = 0xabcdef});
  CHECK(peer.Expect(kXrc | kSendFirst, Out(0)).srqn == 0xabcdef);
  CHECK(peer.Expect(kXrc | kSendLast, Out(1)).srqn == 0xabcdef);
  peer.Answer(kAck, Out(1));
  peer.Send(peer.Rdma(kXrc | kWriteOnly, In(0), 0, 8, MakeData(1, 8)));
  peer.ExpectSilence();
  CHECK((!peer.send_cq.Poll() && AllZero(peer.buffer.bytes())));
  CHECK(peer.qp.TryPostReceive(2, {}) == EINVAL);
  peer.Send({.opcode = kXrc | kAcknowledge, .psn = Out(1), .syndrome = kAck});
  Completes(peer.send_cq, 1);
}

TEST_CASE("random traffic passes over XRC, with loss and with page faults") {
  SimulationOptions options;
  options.system.seed = GENERATE(1, 2);
  options.system.loss = 0.01;
  Passes(options, "random", {{"xrc", "1"}, {"odp", "1"}, {"iters", "100"}});
}

}  // namespace
}  // namespace belfry::test
