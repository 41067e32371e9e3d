// Shared receive queues.
#include <deque>

#include "sw/verbs/provider.h"
#include "tests/system/rig.h"

namespace belfry::test {
namespace {

constexpr uint32_t kMtu = Scripted::kMtu;

uint32_t In(uint32_t n) { return Scripted::In(n); }

TEST_CASE("an SRQ serves interleaved messages, and reports its limit and each QP's last WQE") {
  Rig rig;
  Srq srq(rig.first, 8);
  Scripted one(rig, Scripted::kPath, {.srq = srq.get()});
  Scripted two(rig, Scripted::kPath, {.srq = srq.get()});
  for (uint64_t id = 0; id < 6; ++id) srq.PostReceive(id, {one.buffer.Sge(id * 1024, 1024)});
  ibv_srq_attr attributes = {.srq_limit = 4};
  REQUIRE(ibv_modify_srq(srq.get(), &attributes, IBV_SRQ_LIMIT) == 0);

  one.Send({kSendFirst, In(0), MakeData(0, kMtu)});
  two.Send({kSendOnly, In(0), MakeData(1, 9)});
  CHECK(Completes(two.receive_cq, 1).qp_num == two.qp.number());
  rig.ExpectNoEvent();  // four are left
  two.Send({kSendFirst, In(1), MakeData(2, kMtu)});
  const ibv_async_event event = rig.first.AwaitEvent();
  CHECK((event.event_type == IBV_EVENT_SRQ_LIMIT_REACHED && event.element.srq == srq.get()));
  CHECK((ibv_query_srq(srq.get(), &attributes) == 0 && attributes.srq_limit == 0));
  one.Send({kSendLast, In(1), MakeData(3, 9)});
  CHECK(Completes(one.receive_cq, 0).byte_len == kMtu + 9);
  CHECK((Same(one.buffer.bytes(kMtu, 9), MakeData(3, 9)) &&
         Same(one.buffer.bytes(1024, 9), MakeData(1, 9))));

  // It gives up only the WQE that it holds.
  two.qp.MoveTo(IBV_QPS_ERR);
  Flushes(two.receive_cq, {2});
  Raises(two.qp, IBV_EVENT_QP_LAST_WQE_REACHED);
  for (uint32_t id = 3; id < 6; ++id) {
    one.Send({kSendOnly, In(id - 1), Data(4)});
    Completes(one.receive_cq, id);
  }
  one.Drain();
  one.Send({kSendOnly, In(5), Data(4)});
  one.ExpectAnswer(kRnrNak + Path{}.min_rnr_timer, In(5));
  CHECK(!two.receive_cq.Poll());
  rig.ExpectNoEvent();
}

TEST_CASE("messages that stop half-way keep their SRQ receives, while others go round the ring") {
  constexpr uint32_t kDepth = 8;
  const uint32_t sges = GENERATE(1, 4);
  Rig rig({.system = {.memory_latency = 20}});
  Srq srq(rig.first, kDepth, sges);
  const Buffer memory(rig.first, kDepth * kPage);
  const auto post = [&](uint64_t id) { srq.PostReceive(id, {memory.Sge(id * kPage, kPage)}); };
  for (uint64_t id = 0; id < kDepth; ++id) post(id);
  std::deque<Scripted> stuck;
  for (uint64_t id = 0; id < 3; ++id) {
    stuck.emplace_back(rig, Scripted::kPath, QpShape{.srq = srq.get()})
        .Send({kSendFirst, In(0), MakeData(id, kMtu)});
  }
  Pair busy(rig.first, rig.second, {}, {.mtu = kMtu});
  Qp receiver(rig.first, busy.a.send_cq, busy.a.receive_cq, {.srq = srq.get()});
  busy.b.qp.MoveTo(IBV_QPS_RESET);
  Connect(busy.b.qp, receiver, {.mtu = kMtu});

  // Five at a time, in three packets each, for three laps.
  const size_t slots = verbs::ReceiveRing(receiver.get()).bytes.size() / (sges == 1 ? 32 : 128);
  const auto lap = [&](uint64_t first_free) {
    for (uint64_t done = 0; done < 3 * slots; done += kDepth - first_free) {
      for (uint64_t id = first_free; id < kDepth; ++id) {
        Fill(busy.b.buffer.bytes(id * kPage, 600), done + id);
        busy.b.qp.Post({id, IBV_WR_SEND, {busy.b.buffer.Sge(id * kPage, 600)}});
      }
      for (uint64_t id = first_free; id < kDepth; ++id) {
        Completes(busy.a.receive_cq, id);
        REQUIRE(Same(memory.bytes(id * kPage, 600), MakeData(done + id, 600)));
        Completes(busy.b.send_cq, id);
        post(id);
      }
    }
  };
  lap(3);
  CHECK(rig.first.Counter("rnr_naks_sent") == 0);

  stuck[1].Send({kSendLast, In(1), MakeData(77, 9)});
  CHECK(Completes(stuck[1].receive_cq, 1).byte_len == kMtu + 9);
  CHECK((Same(memory.bytes(kPage, kMtu), MakeData(1, kMtu)) &&
         Same(memory.bytes(kPage + kMtu, 9), MakeData(77, 9))));
  stuck[2].qp.MoveTo(IBV_QPS_ERR);
  Flushes(stuck[2].receive_cq, {2});
  lap(3);
  stuck[0].Send({kSendLast, In(1), MakeData(78, 9)});
  Completes(stuck[0].receive_cq, 0);
  CHECK(Same(memory.bytes(kMtu, 9), MakeData(78, 9)));
}

}  // namespace
}  // namespace belfry::test
