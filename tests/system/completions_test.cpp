// One CQE for each signalled request, and none for a QP that has nothing to complete. The expected
// behaviour is that of ibv_poll_cq(3) and of Soft-RoCE, which adds each completion as it happens.
#include <algorithm>
#include <array>
#include <deque>
#include <map>

#include "sw/abi/cqe.h"
#include "sw/driver/nic_regs.h"
#include "sw/verbs/provider.h"
#include "tests/system/rig.h"

namespace belfry::test {
namespace {

using Ids = std::vector<uint64_t>;

constexpr unsigned kUnsignaled = 0;
constexpr Remote kRemote = {0x1000, 0x100};

uint32_t Out(uint32_t n) { return Scripted::Out(n); }

// Polls until the CQ is empty. Polling does not run the NIC, so these were all there beforehand.
Ids PollAll(Cq& cq) {
  Ids ids;
  while (const auto completion = cq.Poll()) {
    INFO(Describe(*completion));
    CHECK(completion->status == IBV_WC_SUCCESS);
    ids.push_back(completion->wr_id);
  }
  return ids;
}

Ids Sequence(uint64_t count) {
  Ids ids;
  while (ids.size() < count) ids.push_back(ids.size());
  return ids;
}

TEST_CASE("each signalled request gets one CQE, with the ACK of its last packet") {
  Rig rig;
  Scripted peer(rig);
  peer.qp.Post({.id = 0});
  peer.qp.Post({.id = 1, .flags = kUnsignaled});
  peer.qp.Post({2, IBV_WR_RDMA_WRITE, {peer.buffer.Sge(0, 3 * Scripted::kMtu)}, kRemote});
  for (const uint64_t id : {3, 4, 5}) peer.qp.Post({.id = id});
  REQUIRE(peer.Drain().size() == 8);

  const std::vector<std::pair<uint32_t, uint64_t>> cqes_after_ack = {{0, 1}, {1, 1}, {3, 1},
                                                                     {4, 2}, {4, 2}, {7, 5}};
  for (const auto& [packet, cqes] : cqes_after_ack) {
    peer.Answer(kAck, Out(packet));
    rig.Settle();
    CHECK(rig.first.Counter("cqes") == cqes);
  }
  CHECK(PollAll(peer.send_cq) == Ids{0, 2, 3, 4, 5});
}

TEST_CASE("a request that ends half the PSN space ahead is not taken for an old one") {
  Rig rig;
  Scripted peer(rig);
  constexpr size_t kLongest = size_t{1} << 31;
  const Buffer sparse(rig.first, kLongest, kOnDemandAccess);
  REQUIRE(rig.first.Advise(IBV_ADVISE_MR_ADVICE_PREFETCH, sparse.Sge(0, 64 * kPage)) == 0);
  peer.qp.Post({.id = 0});
  peer.qp.Post({.id = 1, .flags = kUnsignaled});
  peer.qp.Post({2, IBV_WR_RDMA_WRITE, {sparse.Sge(0, kLongest)}, kRemote});
  peer.Expect(kSendOnly, Out(0));
  peer.Expect(kSendOnly, Out(1));
  peer.Expect(kWriteFirst, Out(2));
  peer.Answer(kAck, Out(0));
  Completes(peer.send_cq, 0);
  peer.qp.MoveTo(IBV_QPS_ERR);
  Flushes(peer.send_cq, {1, 2});
}

TEST_CASE("sends and receives of QPs that share a CQ are polled in the order of finishing") {
  Rig rig;
  Cq cq(rig.first, 16);
  std::deque<Qp> near;
  std::deque<Endpoint> far;
  for (int i = 0; i < 2; ++i) {
    Connect(near.emplace_back(rig.first, cq, cq),
            far.emplace_back(rig.second, QpShape{}, kPage).qp);
  }
  uint64_t id = 0;
  for (const auto& [qp, sends] : {std::pair{0, true},
                                  {0, true},
                                  {1, true},
                                  {0, false},
                                  {0, true},
                                  {1, false},
                                  {1, true},
                                  {1, true},
                                  {0, true}}) {
    (sends ? far[qp].qp : near[qp]).PostReceive(id, {});
    (sends ? near[qp] : far[qp].qp).Post({.id = id});
    rig.Settle();
    ++id;
  }
  CHECK(PollAll(cq) == Sequence(id));
}

TEST_CASE("a send's timestamp lies between its post and the next, however late it is polled") {
  Rig rig;
  Endpoint peer(rig.second, {}, kPage);
  ibv_cq_init_attr_ex attributes = {.cqe = 16, .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP};
  ibv_cq_ex* const cq = ibv_create_cq_ex(rig.first.context(), &attributes);
  REQUIRE(cq != nullptr);
  ibv_qp_init_attr shape = {.send_cq = ibv_cq_ex_to_cq(cq),
                            .recv_cq = ibv_cq_ex_to_cq(cq),
                            .cap = {8, 1, 1, 1, 0},
                            .qp_type = IBV_QPT_RC};
  ibv_qp* const qp = ibv_create_qp(rig.first.pd(), &shape);
  peer.qp.Connect(rig.first.gid(), qp->qp_num, {.send_psn = 0, .receive_psn = 0});
  ibv_qp_attr path = {.path_mtu = IBV_MTU_4096,
                      .dest_qp_num = peer.qp.number(),
                      .ah_attr = {.grh = {.dgid = rig.second.gid()}, .is_global = 1, .port_num = 1},
                      .port_num = 1};
  const auto move = [&](ibv_qp_state state, int mask) {
    path.qp_state = state;
    REQUIRE(ibv_modify_qp(qp, &path, IBV_QP_STATE | mask) == 0);
  };
  move(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
  move(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                        IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  move(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                        IBV_QP_MAX_QP_RD_ATOMIC);

  std::vector<uint64_t> posted = {rig.cycle()};
  for (int i = 0; i < 5; ++i) {
    ibv_send_wr write = {.opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED};
    ibv_send_wr* bad = nullptr;
    REQUIRE(ibv_post_send(qp, &write, &bad) == 0);
    rig.Settle();
    posted.push_back(rig.cycle());
  }
  for (size_t i = 0; i + 1 < posted.size(); ++i) {
    ibv_poll_cq_attr poll{};
    REQUIRE(ibv_start_poll(cq, &poll) == 0);
    const uint64_t stamp = ibv_wc_read_completion_ts(cq);
    ibv_end_poll(cq);
    CHECK((stamp > posted[i] && stamp < posted[i + 1]));
  }
}

TEST_CASE("moderation counts each send, also when one ACK finishes several") {
  Rig rig;
  Scripted peer(rig);
  ibv_modify_cq_attr attributes = {IBV_CQ_ATTR_MODERATE, {.cq_count = 4, .cq_period = 1000}};
  REQUIRE(ibv_modify_cq(peer.send_cq.get(), &attributes) == 0);
  peer.send_cq.Arm();
  for (uint64_t id = 0; id < 4; ++id) peer.qp.Post({.id = id});
  peer.Drain();
  peer.Answer(kAck, Out(2));
  rig.Settle();
  CHECK(!peer.send_cq.PollEvent());
  peer.Answer(kAck, Out(3));
  rig.Settle();
  CHECK(peer.send_cq.PollEvent());
}

TEST_CASE("each completion that is not polled is announced by one event") {
  Rig rig;
  Pair pair(rig.first, rig.second);
  Cq& cq = pair.a.send_cq;
  const auto finish_one = [&] {
    pair.a.qp.Post({.opcode = IBV_WR_RDMA_WRITE});
    rig.Settle();
  };
  const auto arm_wakes = [&] {
    cq.Arm();
    rig.Settle();
    return cq.PollEvent();
  };
  finish_one();
  finish_one();
  CHECK(arm_wakes());
  CHECK(arm_wakes());
  CHECK(!arm_wakes());
  CHECK(PollAll(cq).size() == 2);

  // An event whose completion was polled first announces no other.
  finish_one();
  CHECK(PollAll(cq).size() == 1);
  CHECK(cq.PollEvent());
  finish_one();
  CHECK(arm_wakes());
}

TEST_CASE("under loss and RNR, a CQ of just the right size holds every completion unpolled") {
  constexpr uint64_t kQps = 4;
  constexpr uint64_t kEach = 96;
  constexpr int kSignaled = kQps * kEach * 2 / 3;
  constexpr std::array kOpcodes = {IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
                                   IBV_WR_ATOMIC_FETCH_AND_ADD};
  Rig rig({.system = {.memory_jitter = 40, .loss = 0.03}});
  Cq cq(rig.first, kSignaled);
  const Buffer buffer(rig.first, kPage);
  std::deque<Qp> near;
  std::deque<Endpoint> far;
  std::map<uint32_t, Ids> expected;
  for (uint64_t i = 0; i < kQps; ++i) {
    Qp& qp = near.emplace_back(rig.first, cq, cq, QpShape{.send_depth = kEach});
    Endpoint& peer = far.emplace_back(rig.second, QpShape{}, kPage);
    Connect(qp, peer.qp, {.mtu = 256, .send_psn = 0xffffc0, .ack_timeout = 3});
    for (uint64_t id = 0; id < kEach; ++id) {
      const ibv_wr_opcode opcode = kOpcodes[id % kOpcodes.size()];
      const bool signaled = id % 3 != 0;
      qp.Post({id,
               opcode,
               {buffer.Sge(0, IsAtomic(opcode) ? 8 : id * 11)},
               peer.buffer.At(0),
               signaled ? unsigned{IBV_SEND_SIGNALED} : kUnsignaled});
      if (signaled) expected[qp.number()].push_back(id);
    }
  }
  rig.simulation.RunUntil([&] { return !rig.TakeSent(1).empty(); });
  for (Endpoint& peer : far) {
    for (uint64_t id = 0; id < kEach / kOpcodes.size(); ++id) {
      peer.qp.PostReceive(id, {peer.buffer.Sge(2048, 2048)});
    }
  }
  while (rig.first.Counter("cqes") < kSignaled) {
    rig.TakeSent(1);
    rig.simulation.RunUntil([&] { return !rig.sent[1].empty(); });
    rig.Settle();
  }
  rig.ExpectNoEvent();
  CHECK(rig.first.Counter("cqes") == kSignaled);
  CHECK(
      (rig.first.Counter("retransmitted_packets") > 0 && rig.second.Counter("rnr_naks_sent") > 0));
  std::map<uint32_t, Ids> polled;
  while (const auto completion = cq.Poll()) {
    CHECK(completion->status == IBV_WC_SUCCESS);
    polled[completion->qp_num].push_back(completion->wr_id);
  }
  CHECK(polled == expected);
}

TEST_CASE("small writes keep their rate when every one is signalled") {
  constexpr uint64_t kDepth = 2048;  // over all QPs
  constexpr uint64_t kWarmUp = 4000;
  constexpr uint64_t kMeasured = 12000;
  const uint64_t qps = GENERATE(1, 1000);
  Rig rig;
  rig.hooks() = {};
  Cq cq(rig.first, kDepth);
  Cq unused(rig.second, 1);
  const Buffer from(rig.first, kPage);
  const Buffer to(rig.second, kPage);
  std::deque<Qp> near;
  std::deque<Qp> far;
  for (uint64_t i = 0; i < qps; ++i) {
    Connect(near.emplace_back(rig.first, cq, cq, QpShape{.send_depth = qps == 1 ? 2048U : 64U}),
            far.emplace_back(rig.second, unused, unused));
  }
  const auto post = [&](uint64_t id) {
    near[id % qps].Post({id, IBV_WR_RDMA_WRITE, {from.Sge(0, 64)}, to.At(0)});
  };
  for (uint64_t id = 0; id < kDepth; ++id) post(id);
  uint64_t start = 0;
  for (uint64_t done = 0; done < kWarmUp + kMeasured; ++done) {
    if (done == kWarmUp) start = rig.cycle();
    if (cq.Await().status != IBV_WC_SUCCESS) FAIL("a write failed");
    post(done + kDepth);
  }
  const double cycles_each = static_cast<double>(rig.cycle() - start) / kMeasured;
  CAPTURE(qps);
  CHECK(cycles_each <
        1.03 * ReadmeFigure(qps == 1 ? "64-byte writes on one QP" : "64-byte writes on 1,000 QPs"));
}

TEST_CASE("every completion can be polled by the time that SQD has drained") {
  constexpr uint64_t kRequests = 200;
  Rig rig;
  Scripted peer(rig, Scripted::kPath, {.send_depth = 256});
  for (uint64_t id = 0; id < kRequests; ++id) peer.qp.Post({.id = id});
  peer.Drain();
  ibv_qp_attr attributes = {.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1};
  REQUIRE(ibv_modify_qp(peer.qp.get(), &attributes, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY) ==
          0);
  peer.qp.Post({.id = kRequests});
  peer.Answer(kAck, Out(kRequests - 1));
  Raises(peer.qp, IBV_EVENT_SQ_DRAINED);
  CHECK(PollAll(peer.send_cq) == Sequence(kRequests));
  peer.qp.MoveTo(IBV_QPS_ERR);
  Flushes(peer.send_cq, {kRequests});
}

TEST_CASE("a silent peer holds half of the table of signalled requests, until its QP stops") {
  constexpr uint32_t kDepth = 4200;
  constexpr size_t kShare =
      4100;  // 7 reserved, and as many in all as stay free of the 8,192 shared
  const ibv_qp_state ending = GENERATE(IBV_QPS_ERR, IBV_QPS_RESET);
  Rig rig({.system = {.memory_latency = 0}});
  Path patient = Scripted::kPath;
  patient.ack_timeout = 0;
  const auto fill = [&](Scripted& peer) {
    for (uint64_t id = 0; id < kDepth; ++id) peer.qp.Post({.id = id});
    return peer.Drain().size();
  };
  Scripted silent(rig, patient, {.send_depth = kDepth});
  CHECK(fill(silent) == kShare);

  Pair others(rig.first, rig.second);
  for (uint64_t id = 0; id < 64; ++id) others.a.qp.Post({.id = id, .opcode = IBV_WR_RDMA_WRITE});
  rig.Settle();
  CHECK(PollAll(others.a.send_cq) == Sequence(64));

  silent.qp.MoveTo(ending);
  Scripted next(rig, patient, {.send_depth = kDepth});
  REQUIRE(ibv_resize_cq(next.send_cq.get(), kDepth) == 0);
  CHECK(fill(next) == kShare);
  next.Answer(kAck, Out(kShare - 1));
  CHECK(next.Drain().size() == kDepth - kShare);
  next.Answer(kAck, Out(kDepth - 1));
  rig.Settle();
  CHECK(PollAll(next.send_cq) == Sequence(kDepth));
}

TEST_CASE("a QP that is reset forgets the requests that were outstanding") {
  Rig rig;
  Scripted peer(rig);
  for (uint64_t id = 0; id < 3; ++id) peer.qp.Post({.id = id});
  peer.Drain();
  peer.qp.MoveTo(IBV_QPS_RESET);
  peer.qp.Connect(GidOf(Scripted::kPeerIp), Scripted::kPeerQpn, Scripted::kPath);
  peer.qp.Post({.id = 7, .flags = kUnsignaled});
  peer.qp.Post({.id = 8});
  peer.Drain();
  peer.Answer(kAck, Out(1));
  rig.Settle();
  CHECK(PollAll(peer.send_cq) == Ids{8});
  CHECK(rig.first.Counter("cqes") == 1);
}

TEST_CASE("unsignalled binds write no CQE, and a failure behind them names the right request") {
  Rig rig;
  Pair pair(rig.first, rig.second, {.type = GENERATE(IBV_QPT_RC, IBV_QPT_UC)});
  const Buffer memory(rig.first, kPage, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
  const Owned<ibv_mw> window = rig.first.AllocateWindow(IBV_MW_TYPE_2);
  Qp& qp = pair.a.qp;
  for (uint64_t id = 0; id < 20; id += 2) {
    const uint32_t key = ibv_inc_rkey(window->rkey);
    qp.Post({.id = id,
             .opcode = IBV_WR_BIND_MW,
             .flags = kUnsignaled,
             .immediate = key,
             .window = window.get(),
             .binding = {memory.region(), memory.At(0).address, 8, IBV_ACCESS_REMOTE_READ}});
    window->rkey = key;
    qp.Post({.id = id + 1, .opcode = IBV_WR_LOCAL_INV, .flags = kUnsignaled, .immediate = key});
    if (id == 10) qp.Post({.id = 50, .opcode = IBV_WR_RDMA_WRITE, .flags = kUnsignaled});
  }
  qp.Post({.id = 100, .opcode = IBV_WR_LOCAL_INV, .flags = kUnsignaled, .immediate = 0x7f000000});
  qp.Post({.id = 101});
  Completes(pair.a.send_cq, 100, IBV_WC_LOC_PROT_ERR);
  Flushes(pair.a.send_cq, {101});
  qp.MoveTo(IBV_QPS_ERR);
  CHECK(rig.first.Counter("cqes") == 1);
}

TEST_CASE("a QP that fails with no work adds nothing to its CQs, until work is posted") {
  enum Cause { kCommand, kBadRequest, kBadRequestInRtr };
  const Cause cause = GENERATE(kCommand, kBadRequest, kBadRequestInRtr);
  CAPTURE(cause);
  Rig rig;
  Endpoint a(rig.first, {}, kPage);
  Endpoint b(rig.second, {}, kPage);
  a.qp.Connect(rig.second.gid(), b.qp.number(), {});
  b.qp.ToInit({});
  b.qp.ToRtr(rig.first.gid(), a.qp.number(), Path{}.Reversed());
  if (cause != kBadRequestInRtr) {
    b.qp.ToRts(Path{}.Reversed());
    b.qp.Post({.id = 9, .opcode = IBV_WR_RDMA_WRITE, .flags = kUnsignaled});  // it succeeds
    rig.Settle();
  }
  b.send_cq.Arm();
  b.receive_cq.Arm();
  if (cause == kCommand) {
    b.qp.MoveTo(IBV_QPS_ERR);
  } else {
    a.qp.Post({1, IBV_WR_RDMA_WRITE, {a.buffer.Sge(0, 8)}, {0, 0}});
    Completes(a.send_cq, 1, IBV_WC_REM_ACCESS_ERR);
  }
  rig.Settle();
  CHECK(rig.second.Counter("cqes") == 0);
  CHECK((!b.send_cq.PollEvent() && !b.receive_cq.PollEvent()));

  b.qp.Post({.id = 1, .flags = kUnsignaled});
  b.qp.PostReceive(2, {});
  b.qp.PostReceive(3, {});
  b.send_cq.AwaitEvent();
  b.receive_cq.AwaitEvent();
  Flushes(b.send_cq, {1});
  Flushes(b.receive_cq, {2, 3});
  b.qp.Post({.id = 4});
  b.qp.PostReceive(5, {});
  Flushes(b.send_cq, {4});
  Flushes(b.receive_cq, {5});
  rig.Settle();
  CHECK(rig.second.Counter("cqes") == 2);
}

TEST_CASE("a send queue full of finished unsignalled requests has room for a marker in ERR") {
  Rig rig;
  Pair pair(rig.first, rig.second);
  while (pair.a.qp.TryPost({.opcode = IBV_WR_RDMA_WRITE, .flags = kUnsignaled}) == 0) {
  }
  rig.Settle();
  pair.a.qp.MoveTo(IBV_QPS_ERR);
  pair.a.qp.Post({.id = 1});
  Flushes(pair.a.send_cq, {1});
}

TEST_CASE("work is flushed once, wherever its doorbell falls around the QP's failure") {
  Rig rig({.system = {.memory_latency = 0}});
  std::deque<Scripted> peers;  // a new QP each time, so that none is still watched from before
  for (uint64_t delay = 0; delay < 50; ++delay) {
    CAPTURE(delay);
    Scripted& peer = peers.emplace_back(rig);
    peer.Send({kSendMiddle, Scripted::In(0), Data(Scripted::kMtu)});
    rig.simulation.RunFor(delay);
    peer.qp.PostReceive(delay, {});
    peer.qp.Post({.id = delay});
    Flushes(peer.receive_cq, {delay});
    Flushes(peer.send_cq, {delay});
    rig.Settle();
    REQUIRE(rig.first.Counter("cqes") == 2 * (delay + 1));
  }
}

TEST_CASE("the error that stops a QP comes before its flushes, on a CQ that both sides share") {
  const bool send_fails = GENERATE(true, false);
  const unsigned good_writes = GENERATE(0, 1, 40);  // whose CQEs are still in line
  CAPTURE(send_fails, good_writes);
  Rig rig;
  Buffer buffer(rig.first, kPage);
  Cq cq(rig.first);
  Qp qp(rig.first, cq, cq);
  Endpoint peer(rig.second, {}, kPage);
  Connect(qp, peer.qp);
  qp.PostReceive(100, {buffer.Sge(0, 8)});
  for (uint64_t id = 0; id < good_writes; ++id) qp.Post({.id = id, .opcode = IBV_WR_RDMA_WRITE});
  // The peer has no room for this send, or no receive at all.
  if (send_fails) peer.qp.PostReceive(0, {peer.buffer.Sge(0, 8)});
  qp.Post({.id = 99, .sges = {buffer.Sge(0, 64)}});
  for (uint64_t id = 0; id < good_writes; ++id) Completes(cq, id);
  if (send_fails) {
    Completes(cq, 99, IBV_WC_REM_INV_REQ_ERR);
    Flushes(cq, {100});
  } else {
    peer.qp.Post({.sges = {peer.buffer.Sge(0, 64)}});
    Completes(cq, 100, IBV_WC_LOC_LEN_ERR);
    Flushes(cq, {99});
  }
}

TEST_CASE("idle QPs that fail leave the smallest CQ to the healthy one") {
  Rig rig({.system = {.memory_latency = 0}});
  Srq srq(rig.first, 1);
  srq.PostReceive(0, {});
  Cq cq(rig.first, 1);
  Qp healthy(rig.first, cq, cq);
  Endpoint peer(rig.second, {}, kPage);
  Connect(healthy, peer.qp);
  std::deque<Qp> idle;
  for (int i = 0; i < 80; ++i) {
    Qp& qp = idle.emplace_back(rig.first, cq, cq, QpShape{.srq = i % 2 == 0 ? srq.get() : nullptr});
    qp.Connect(GidOf(Scripted::kPeerIp), Scripted::kPeerQpn, {});
    Packet stray = {kSendMiddle, Path{}.receive_psn, Data(Path{}.mtu)};
    stray.source_ip = Scripted::kPeerIp;
    stray.destination_ip = Scripted::kOwnIp;
    stray.qpn = qp.number();
    rig.simulation.system().InjectFrame(0, BuildFrame(stray));
    Raises(qp, IBV_EVENT_QP_REQ_ERR);
    if (i % 2 == 0) Raises(qp, IBV_EVENT_QP_LAST_WQE_REACHED);
  }
  healthy.Post({.id = 1, .opcode = IBV_WR_RDMA_WRITE});
  Completes(cq, 1);
  CHECK(rig.first.Counter("cqes") == 1);
}

TEST_CASE("with arm-by-PSN, only an arm brings a CQE, and even an idle QP writes two error CQEs") {
  Rig rig;
  Scripted peer(rig);
  peer.qp.MoveTo(IBV_QPS_RESET);
  verbs::UseArmByPsn(peer.qp.get());
  peer.qp.Connect(GidOf(Scripted::kPeerIp), Scripted::kPeerQpn, Scripted::kPath);
  const auto arm = [&](uint64_t psn) {
    namespace arm_psn = nic_regs::doorbell::arm_psn;
    const auto queue = abi::QueueId{{{peer.qp.number()}}}.set_kind(abi::RqKind::kScatter);
    verbs::RingDoorbell(rig.first.context(), arm_psn::kOffset - nic_regs::doorbell::kOffset,
                        arm_psn::kId(queue.words[0]) | arm_psn::kKind(1) | arm_psn::kPsn(psn));
  };
  const auto cqes = [&] {
    rig.Settle();
    return rig.first.Counter("cqes");
  };
  for (uint64_t id = 0; id < 5; ++id) peer.qp.Post({.id = id});
  peer.Drain();
  peer.Answer(kAck, Out(0));
  CHECK(cqes() == 0);
  arm(Out(0));  // it has passed already
  CHECK(cqes() == 1);
  arm(Out(2));
  peer.Answer(kAck, Out(1));
  CHECK(cqes() == 1);
  peer.Answer(kAck, Out(3));
  peer.Answer(kAck, Out(4));
  CHECK(cqes() == 2);
  CHECK(PollAll(peer.send_cq) == Sequence(4));
  peer.qp.MoveTo(IBV_QPS_ERR);
  CHECK(cqes() == 4);
  CHECK(PollAll(peer.send_cq) == Ids{4});
}

}  // namespace
}  // namespace belfry::test
