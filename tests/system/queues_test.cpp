// The rings' bytes, the QP's life, and the events that tell software about both.
#include <algorithm>
#include <array>
#include <cerrno>
#include <deque>
#include <map>

#include "sw/verbs/provider.h"
#include "tests/system/rig.h"

namespace belfry::test {
namespace {

constexpr uint32_t kLaps = 9;

// The writes that land in a ring, each of which must be the next entry with the right owner bits.
class RingWatch {
 public:
  RingWatch(unsigned host, uint64_t bus_address, size_t bytes, size_t entry_bytes)
      : host_(host), start_(bus_address), entry_bytes_(entry_bytes), slots_(bytes / entry_bytes) {}

  void See(const tb::Dma& dma) {
    if (dma.host != host_ || !dma.write || dma.address - start_ >= slots_ * entry_bytes_) return;
    for (size_t offset = 0; offset < dma.bytes.size(); offset += entry_bytes_) {
      const size_t index = slots_ + entries.size();
      std::vector<uint32_t>& words = entries.emplace_back();
      for (size_t at = 0; at < entry_bytes_; at += 4)
        words.push_back(Word32(dma.bytes, offset + at));
      if (dma.address + offset != start_ + index % slots_ * entry_bytes_ ||
          words.back() >> 29 != index / slots_ % 8) {
        ++misplaced;
      }
      words.back() &= 0x1fffffff;
    }
  }
  [[nodiscard]] size_t slots() const { return slots_; }

  std::vector<std::vector<uint32_t>> entries;  // without their owner bits
  size_t misplaced = 0;

 private:
  unsigned host_;
  uint64_t start_;
  size_t entry_bytes_;
  size_t slots_;
};

RingWatch WatchCq(unsigned host, const Cq& cq) {
  const verbs::RawRing ring = verbs::CompletionRing(cq.get());
  return {host, ring.bus_address, ring.bytes.size(), 64};
}

std::vector<uint32_t> Words(const verbs::RawRing& ring, uint64_t position, size_t count) {
  std::vector<uint32_t> words;
  for (size_t i = 0; i < count; ++i) words.push_back(Word32(ring.bytes, position + 4 * i));
  return words;
}

std::vector<uint32_t> Cqe(std::vector<uint32_t> head, uint32_t queue) {
  head.resize(15);
  head.push_back(queue);
  return head;
}

TEST_CASE("doorbells, WQEs and CQEs hold MANA's bytes over nine laps of each ring") {
  constexpr uint32_t kPsn = 0xfffe00;
  Rig rig({.system = {.memory_latency = 0}});
  Pair pair(rig.first, rig.second, {}, {.mtu = 1024, .send_psn = kPsn});
  Endpoint& a = pair.a;
  Endpoint& b = pair.b;
  const verbs::RawRing sq = verbs::SendRing(a.qp.get());
  const verbs::RawRing rq = verbs::ReceiveRing(b.qp.get());
  RingWatch sends = WatchCq(0, a.send_cq);
  RingWatch receives = WatchCq(1, b.receive_cq);
  rig.hooks().on_dma = [&](const tb::Dma& dma) {
    sends.See(dma);
    receives.See(dma);
  };
  std::map<uint64_t, uint64_t> doorbells;  // the latest at each offset of a page
  rig.hooks().on_mmio_write = [&](unsigned, uint64_t offset, uint64_t value) {
    if (offset >= 0x100000) doorbells[offset % kPage] = value;
  };

  const size_t count = kLaps * std::max({sq.bytes.size() / 64, rq.bytes.size() / 32, sends.slots(),
                                         receives.slots()});
  const ibv_sge from = a.buffer.Sge(0, 5);
  const ibv_sge to = b.buffer.Sge(0, 9);
  const auto low = [](uint64_t address) { return static_cast<uint32_t>(address); };
  for (uint32_t i = 0; i < count; ++i) {
    CAPTURE(i);
    const uint32_t psn = (kPsn + i) & 0xffffff;
    b.qp.PostReceive(i, {to});
    REQUIRE(doorbells[0x400] == (uint64_t{32} * (i + 1) << 32 | 1 << 24 | b.qp.number()));
    REQUIRE(Words(rq, 32 * i, 8) ==
            std::vector<uint32_t>{0, 0x201, 0, 0, low(to.addr), low(to.addr >> 32), to.lkey, 9});
    a.qp.Post({.id = i,
               .opcode = IBV_WR_SEND_WITH_IMM,
               .sges = {from},
               .immediate = __builtin_bswap32(i)});
    REQUIRE(doorbells[0x000] == (uint64_t{64} * (i + 1) << 32 | sq.id));
    REQUIRE(Words(sq, 64 * i, 12) == std::vector<uint32_t>{1, 0x44000602, psn << 8 | 0x43, i + 1, i,
                                                           0, 0, 0, low(from.addr),
                                                           low(from.addr >> 32), from.lkey, 5});
    Completes(b.receive_cq, i);
    Completes(a.send_cq, i);
    REQUIRE(receives.entries.at(i) == Cqe({4, 5, psn, i, 32 * i}, b.qp.number()));
    REQUIRE(sends.entries.at(i) == Cqe({7, 0x1f000000 | (i + 1), psn}, a.qp.number() + 1));
    a.send_cq.Arm();
    REQUIRE(doorbells[0x800] ==
            (uint64_t{1} << 63 | (sends.slots() + i + 1) % (8 * sends.slots()) << 32 |
             verbs::CompletionRing(a.send_cq.get()).id));
  }
  CHECK(!doorbells.contains(0x408));
  CHECK((sends.misplaced == 0 && receives.misplaced == 0));
  CHECK((sends.entries.size() == count && receives.entries.size() == count));
  rig.hooks() = {};
}

TEST_CASE("EQEs hold GDMA's bytes over nine laps, and each reaches its CQ's channel") {
  Rig rig({.system = {.memory_latency = 0}});
  const hal::DmaBuffer& ring = rig.simulation.device(0).EventRing(2);
  // A CQ that is armed for an entry that exists raises its event at once.
  std::deque<Endpoint> ends;
  for (int i = 0; i < 16; ++i) {
    Endpoint& end = ends.emplace_back(rig.first, QpShape{}, kPage);
    end.qp.ToInit({});
    end.qp.PostReceive(1, {});
    end.qp.MoveTo(IBV_QPS_ERR);
  }
  rig.Settle();
  RingWatch watch(0, ring.bus_address(), ring.bytes().size(), 16);
  for (size_t at = 12; Word32(ring.bytes(), at) != 0; at += 16) watch.entries.emplace_back();
  const size_t earlier = watch.entries.size();
  rig.hooks().on_dma = [&](const tb::Dma& dma) { watch.See(dma); };

  size_t wrong = 0;
  while (watch.entries.size() < kLaps * watch.slots()) {
    const size_t start = watch.entries.size();
    for (Endpoint& end : ends) {
      const verbs::RawRing cq = verbs::CompletionRing(end.receive_cq.get());
      verbs::RingDoorbell(rig.first.context(), 0x800,
                          uint64_t{1} << 63 | cq.bytes.size() / 64 << 32 | cq.id);
    }
    for (Endpoint& end : ends) end.receive_cq.AwaitEvent();
    for (size_t i = 0; i < ends.size(); ++i) {
      const uint32_t cq = verbs::CompletionRing(ends[i].receive_cq.get()).id;
      if (watch.entries.at(start + i) != std::vector<uint32_t>{cq, 0, 0, 3}) ++wrong;
    }
  }
  CHECK(
      (wrong == 0 && watch.misplaced == 0 && (watch.entries.size() - earlier) % ends.size() == 0));
  rig.hooks() = {};
}

TEST_CASE("entering ERR writes one error CQE on each side, with the cause and the PSN") {
  Rig rig;
  Pair pair(rig.first, rig.second);
  RingWatch sends = WatchCq(0, pair.a.send_cq);
  RingWatch receives = WatchCq(0, pair.a.receive_cq);
  pair.a.qp.PostReceive(1, {});
  pair.a.qp.Post({.id = 1, .opcode = IBV_WR_RDMA_WRITE});
  rig.hooks().on_dma = [&](const tb::Dma& dma) {
    sends.See(dma);
    receives.See(dma);
  };
  Completes(pair.a.send_cq, 1);
  pair.a.qp.Post({2, IBV_WR_RDMA_WRITE, {pair.a.buffer.Sge(0, 8)}, {0, 0}});
  pair.a.qp.Post({.id = 3});
  Completes(pair.a.send_cq, 2, IBV_WC_REM_ACCESS_ERR);
  pair.a.qp.MoveTo(IBV_QPS_ERR);
  rig.Settle();
  REQUIRE((sends.entries.size() == 2 && receives.entries.size() == 1));
  CHECK(sends.entries[1][0] == (0x162 << 8 | 34));
  CHECK((sends.entries[1][2] & 0xffffff) == Path{}.send_psn + 1);
  CHECK(sends.entries[1][7] == 64);  // the first WQE has succeeded
  CHECK(sends.entries[1][15] == (1 << 24 | pair.a.qp.number()));
  CHECK((receives.entries[0][0] == (0x1c7 << 8 | 34) &&
         receives.entries[0][15] == pair.a.qp.number()));
  rig.hooks() = {};
}

bool Wakes(Rig& rig, Cq& cq) {
  rig.Settle();
  const bool woke = cq.PollEvent();
  CHECK(!cq.PollEvent());
  return woke;
}

TEST_CASE("an armed CQ raises one event, on any vector, and solicited-only waits for its kind") {
  Rig rig;
  for (const int vector : {0, 1, rig.second.context()->num_comp_vectors - 1}) {
    Endpoint a(rig.first, {}, kPage);
    Cq cq(rig.second, 64, vector);
    Qp receiver(rig.second, cq, cq);
    Connect(a.qp, receiver);
    for (uint64_t id = 0; id < 6; ++id) receiver.PostReceive(id, {});
    a.qp.Post({});
    CHECK(!Wakes(rig, cq));
    Completes(cq, 0);

    cq.Arm();
    CHECK(!Wakes(rig, cq));
    a.qp.Post({});
    a.qp.Post({});
    CHECK(Wakes(rig, cq));
    Completes(cq, 1);
    Completes(cq, 2);

    cq.Arm(true);
    a.qp.Post({});
    CHECK(!Wakes(rig, cq));
    a.qp.Post({.flags = IBV_SEND_SOLICITED});
    CHECK(Wakes(rig, cq));
    Completes(cq, 3);
    Completes(cq, 4);

    cq.Arm(true);
    receiver.MoveTo(IBV_QPS_ERR);
    CHECK(Wakes(rig, cq));
    Flushes(cq, {5});
    CHECK(!cq.Poll());
    cq.Arm(true);
    receiver.PostReceive(6, {});
    CHECK(Wakes(rig, cq));
    Flushes(cq, {6});
  }
}

TEST_CASE("no wake-up is lost, wherever the arm falls around the CQE") {
  Rig rig({.system = {.memory_latency = 10}});
  Pair pair(rig.first, rig.second);
  for (uint64_t delay = 0; delay < 260; ++delay) {
    pair.b.qp.PostReceive(delay, {});
    pair.a.qp.Post({.id = delay});
    rig.simulation.RunFor(delay);
    for (Cq* cq : {&pair.b.receive_cq, &pair.a.send_cq}) {
      while (cq->PollEvent()) {
      }
      std::optional<ibv_wc> completion;
      for (cq->Arm(); !(completion = cq->Poll()); cq->Arm()) cq->AwaitEvent();
      REQUIRE(completion->wr_id == delay);
    }
  }
}

TEST_CASE("a waiter wakes for completions that came with one it has taken") {
  Rig rig;
  Scripted peer(rig);
  for (const uint64_t id : {0, 1, 2}) peer.qp.Post({.id = id});
  peer.Drain();
  peer.Answer(kAck, Scripted::Out(2));
  Completes(peer.send_cq, 0);
  peer.send_cq.Arm();
  CHECK(Wakes(rig, peer.send_cq));
  Completes(peer.send_cq, 1);
  Completes(peer.send_cq, 2);
}

TEST_CASE("moderation holds an event until its count or its time") {
  constexpr uint64_t kPeriodCycles = 100 * 250;
  Rig rig;
  Pair pair(rig.first, rig.second);
  Cq& cq = pair.b.receive_cq;
  ibv_modify_cq_attr attributes = {IBV_CQ_ATTR_MODERATE, {.cq_count = 4, .cq_period = 100}};
  REQUIRE(ibv_modify_cq(cq.get(), &attributes) == 0);
  for (uint64_t id = 0; id < 5; ++id) pair.b.qp.PostReceive(id, {});
  cq.Arm();
  for (uint64_t id = 0; id < 4; ++id) {
    pair.a.qp.Post({});
    Completes(cq, id);
    CHECK(Wakes(rig, cq) == (id == 3));
  }
  cq.Arm();
  pair.a.qp.Post({});
  Completes(cq, 4);
  const uint64_t start = rig.cycle();
  cq.AwaitEvent();
  CHECK(rig.cycle() - start > kPeriodCycles * 9 / 10);
  CHECK(rig.cycle() - start < kPeriodCycles * 11 / 10);
}

TEST_CASE("a CQ that overruns says so, and takes each of its QPs to ERR") {
  Rig rig;
  Endpoint a(rig.first, {.send_depth = 1024}, kPage);
  Cq cq(rig.second, 1);
  Qp receiver(rig.second, cq, cq, {.receive_depth = 1024});
  Qp other(rig.second, cq, cq);
  Connect(a.qp, receiver, {.ack_timeout = 4});
  other.ToInit({});
  const auto send = [&](int count) {
    for (int i = 0; i < count; ++i) receiver.PostReceive(0, {});
    for (int i = 0; i < count; ++i) a.qp.Post({.flags = 0});
    rig.Settle();
  };
  for (int round = 0; round < 5; ++round) {  // all that it promises fits, again and again
    send(cq.get()->cqe);
    for (int i = 0; i < cq.get()->cqe; ++i) Completes(cq, 0);
  }
  rig.ExpectNoEvent();
  send(600);
  const ibv_async_event event = rig.second.AwaitEvent();
  CHECK((event.event_type == IBV_EVENT_CQ_ERR && event.element.cq == cq.get()));
  Raises(receiver, IBV_EVENT_QP_FATAL);
  Raises(other, IBV_EVENT_QP_FATAL);
  CHECK((receiver.state() == IBV_QPS_ERR && other.state() == IBV_QPS_ERR));
  rig.ExpectNoEvent();

  // Its completions would vanish.
  Qp later(rig.second, cq, cq);
  CHECK_THROWS(later.ToInit({}));
  CHECK(later.state() == IBV_QPS_RESET);
}

TEST_CASE("a receive ring that is full to its last byte serves every WQE, lap after lap") {
  constexpr uint32_t kDepth = kPage / 32;  // a WQE of one SGE is one unit
  Rig rig;
  Pair pair(rig.first, rig.second, {.send_depth = kDepth, .receive_depth = kDepth, .sges = 1});
  for (int lap = 0; lap < 3; ++lap) {
    for (uint32_t n = 0; n < kDepth; ++n) pair.b.qp.PostReceive(n, {pair.b.buffer.Sge(n, 1)});
    CHECK(pair.b.qp.TryPostReceive(0, {}) == ENOMEM);
    const Data data = Fill(pair.a.buffer.bytes(0, kDepth), lap);
    for (uint32_t n = 0; n < kDepth; ++n)
      pair.a.qp.Post({n, IBV_WR_SEND, {pair.a.buffer.Sge(n, 1)}});
    for (uint32_t n = 0; n < kDepth; ++n) {
      Completes(pair.b.receive_cq, n);
      Completes(pair.a.send_cq, n);
    }
    CHECK(Same(pair.b.buffer.bytes(0, kDepth), data));
  }
}

TEST_CASE("a QP in RTR serves requests, and the first raises COMM_EST") {
  Rig rig;
  Endpoint a(rig.first, {}, kPage);
  Endpoint b(rig.second, {}, kPage);
  CHECK(b.qp.TryPostReceive(0, {}) != 0);
  a.qp.Connect(rig.second.gid(), b.qp.number(), {});
  b.qp.ToInit({});
  b.qp.PostReceive(1, {});
  b.qp.ToRtr(rig.first.gid(), a.qp.number(), Path{}.Reversed());
  CHECK(b.qp.TryPost({}) != 0);
  a.qp.Post({.id = 1});
  a.qp.Post({2, IBV_WR_RDMA_READ, {a.buffer.Sge(0, 8)}, b.buffer.At(0)});
  Completes(a.send_cq, 1);
  Completes(a.send_cq, 2);
  Completes(b.receive_cq, 1);
  Raises(b.qp, IBV_EVENT_COMM_EST);
  rig.ExpectNoEvent();
  CHECK(b.qp.Query().rq_psn == Path{}.send_psn + 2);
}

TEST_CASE("SQD finishes what has started, holds the rest, and says when it has drained") {
  Rig rig;
  Scripted peer(rig);
  peer.qp.Post({.id = 1});
  peer.Expect(kSendOnly, Scripted::Out(0));
  ibv_qp_attr attributes = {.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1};
  REQUIRE(ibv_modify_qp(peer.qp.get(), &attributes, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY) ==
          0);
  peer.qp.Post({.id = 2});
  peer.ExpectSilence();
  rig.ExpectNoEvent();
  CHECK(peer.qp.Query().sq_draining == 1);
  peer.Expect(kSendOnly, Scripted::Out(0));  // it still retransmits
  peer.Answer(kAck, Scripted::Out(0));
  Completes(peer.send_cq, 1);
  Raises(peer.qp, IBV_EVENT_SQ_DRAINED);
  CHECK(peer.qp.Query().sq_draining == 0);
  peer.ExpectSilence();
  peer.qp.MoveTo(IBV_QPS_RTS);
  peer.Expect(kSendOnly, Scripted::Out(1));
}

TEST_CASE("a full queue refuses the next request, and works on") {
  Rig rig;
  Pair pair(rig.first, rig.second, {.send_depth = 300, .receive_depth = 300});
  for (const ibv_wr_opcode opcode : {IBV_WR_SEND, IBV_WR_RDMA_READ, IBV_WR_SEND}) {
    uint64_t receives = 0;
    while (opcode == IBV_WR_SEND &&
           pair.b.qp.TryPostReceive(receives, {pair.b.buffer.Sge(0, 8)}) == 0) {
      ++receives;
    }
    Request request = {0, opcode, {pair.a.buffer.Sge(0, 8)}, pair.b.buffer.At(0)};
    while (pair.a.qp.TryPost(request) == 0) ++request.id;
    CHECK((request.id >= 300 && pair.a.qp.TryPost(request) == ENOMEM));
    for (uint64_t id = 0; id < request.id; ++id) Completes(pair.a.send_cq, id);
    for (uint64_t id = 0; id < receives; ++id) Completes(pair.b.receive_cq, id);
  }
}

// Long messages of every kind, both ways.
void StartTraffic(Pair& pair) {
  for (const auto& [from, to] : {std::pair{&pair.a, &pair.b}, {&pair.b, &pair.a}}) {
    Fill(from->buffer.bytes(0, 20000), 1);
    for (uint64_t id = 0; id < 6; ++id) {
      const ibv_wr_opcode opcode =
          std::array{IBV_WR_SEND, IBV_WR_RDMA_READ, IBV_WR_RDMA_WRITE}[id % 3];
      const bool reads = opcode == IBV_WR_RDMA_READ;
      if (opcode == IBV_WR_SEND) to->qp.PostReceive(id, {to->buffer.Sge(20000, 20000)});
      from->qp.Post({id,
                     opcode,
                     {from->buffer.Sge(reads ? 40000 : 0, 20000)},
                     to->buffer.At(reads ? 0 : 20000)});
    }
  }
}

// Each of the six completes once and in order: successes, at most one error, then flushes.
void ExpectOrderlyEnd(Cq& cq) {
  bool failed = false;
  for (uint64_t id = 0; id < 6; ++id) {
    const ibv_wc completion = cq.Await();
    INFO(Describe(completion));
    REQUIRE(completion.wr_id == id);
    if (failed) CHECK(completion.status == IBV_WC_WR_FLUSH_ERR);
    failed = failed || completion.status != IBV_WC_SUCCESS;
  }
}

TEST_CASE("a QP or a key can go at any moment under traffic, and no DMA follows it") {
  enum Ending { kError, kReset, kDestroy, kDeregister };
  const Ending ending = GENERATE(kError, kReset, kDestroy, kDeregister);
  Rig rig({.system = {.memory_jitter = 60}});
  for (const uint64_t delay : {0, 150, 330, 520, 900, 1500, 2100}) {
    CAPTURE(ending, delay);
    Pair pair(rig.first, rig.second, {}, {.mtu = 1024, .ack_timeout = 4, .retry_count = 1});
    StartTraffic(pair);
    rig.simulation.RunFor(delay);
    if (ending == kError || ending == kReset) {
      pair.a.qp.MoveTo(ending == kError ? IBV_QPS_ERR : IBV_QPS_RESET);
    }
    if (ending == kDestroy) pair.a.qp.Destroy();
    if (ending == kDeregister) pair.a.buffer.Deregister();
    size_t late = 0;
    rig.hooks().on_dma = [&](const tb::Dma& dma) {
      if (dma.host == 0 && dma.application_address != 0) ++late;
    };
    if (ending == kError || ending == kDeregister) ExpectOrderlyEnd(pair.a.send_cq);
    ExpectOrderlyEnd(pair.b.send_cq);
    rig.Settle();
    rig.hooks().on_dma = {};
    CHECK((late == 0 && !pair.a.send_cq.Poll() && !pair.b.send_cq.Poll()));
    if (ending != kError && ending != kReset) continue;

    for (Endpoint* end : {&pair.a, &pair.b}) end->qp.MoveTo(IBV_QPS_RESET);
    Connect(pair.a.qp, pair.b.qp, {.mtu = 512, .send_psn = 77, .receive_psn = 0xfffff0});
    StartTraffic(pair);
    for (Endpoint* end : {&pair.a, &pair.b}) {
      for (uint64_t id = 0; id < 6; ++id) Completes(end->send_cq, id);
      for (const uint64_t id : {0, 3}) Completes(end->receive_cq, id);
      CHECK(!Pattern(1).Mismatch(end->buffer.bytes(40000, 20000)));
    }
  }
}

TEST_CASE("port and device events keep their types, and a query sees the change by then") {
  Rig rig;
  Scripted peer(rig);
  driver::Device& device = rig.simulation.device(0);
  ibv_context* const context = rig.first.context();
  for (const bool active : {false, true}) {
    device.SetPortActive(active);
    CHECK(rig.first.AwaitEvent().event_type ==
          (active ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR));
    ibv_port_attr port{};
    REQUIRE(ibv_query_port(context, 1, &port) == 0);
    CHECK(port.state == (active ? IBV_PORT_ACTIVE : IBV_PORT_DOWN));
  }

  device.SetPkey(0x8123);
  CHECK(rig.first.AwaitEvent().event_type == IBV_EVENT_PKEY_CHANGE);
  __be16 pkey = 0;
  CHECK((ibv_query_pkey(context, 1, 0, &pkey) == 0 && pkey == 0x2381));
  peer.qp.Post({.id = 1});
  CHECK(peer.Expect(kSendOnly, Scripted::Out(0)).pkey == 0x8123);

  device.SetAddress(0x7f580063);
  CHECK(rig.first.AwaitEvent().event_type == IBV_EVENT_GID_CHANGE);
  ibv_gid gid{};
  CHECK((ibv_query_gid(context, 1, 0, &gid) == 0 && gid.raw[15] == 0x63));
  device.RequestReregistration();
  CHECK(rig.first.AwaitEvent().event_type == IBV_EVENT_CLIENT_REREGISTER);

  device.InjectFatalError();
  CHECK(rig.first.AwaitEvent().event_type == IBV_EVENT_DEVICE_FATAL);
  Flushes(peer.send_cq, {1});
}

}  // namespace
}  // namespace belfry::test
