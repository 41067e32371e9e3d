// Garbage from the wire and from a client. The harness fails any DMA outside a mapping and any
// hang; a checked stream on other QPs shows that they come to no harm.
#include <algorithm>
#include <cstring>

#include "sw/driver/nic_regs.h"
#include "sw/verbs/provider.h"
#include "sw/workloads/stream.h"
#include "tests/system/rig.h"

namespace belfry::test {
namespace {

constexpr int kRounds = 12;

class Bystanders {
 public:
  explicit Bystanders(Rig& rig)
      : rig_(rig),
        first_(rig.simulation, 0),
        second_(rig.simulation, 1),
        out_(first_, second_, Spec(Operation::kSend)),
        in_(second_, first_, Spec(Operation::kRead)) {}

  void RunFor(uint64_t cycles) {
    rig_.simulation.RunUntil(
        [this] {
          out_.Pump();
          in_.Pump();
          return false;
        },
        cycles);
  }

  void ExpectUnharmed() {
    for (Stream* stream : {&out_, &in_}) {
      const uint64_t before = stream->checked_messages();
      while (!stream->error() && stream->checked_messages() < before + 8) RunFor(200);
      CHECK(stream->DescribeError().empty());
    }
    CHECK((!first_.PollEvent() && !second_.PollEvent()));
  }

 private:
  static StreamSpec Spec(Operation operation) {
    return {.operation = operation, .size = 700, .messages = 1 << 30, .qps = 2, .depth = 2};
  }

  Rig& rig_;
  Node first_;
  Node second_;
  Stream out_;
  Stream in_;
};

// A region that stops short of both ends of its page, so that an overrun would reach mapped memory.
class Fence {
 public:
  explicit Fence(Node& node) : pages_(3 * kPage), node_(node) {}
  [[nodiscard]] Bytes inside() const { return pages_.bytes().subspan(kPage + 100, kPage - 200); }
  [[nodiscard]] ibv_sge Sge(int64_t offset, uint32_t length) const {
    return {reinterpret_cast<uintptr_t>(inside().data()) + offset, length, region_->lkey};
  }
  [[nodiscard]] bool intact() const {
    return AllZero(pages_.bytes().first(kPage + 100)) && AllZero(pages_.bytes().last(kPage + 100));
  }

 private:
  Pages pages_;
  Node& node_;
  Owned<ibv_mr> region_{ibv_reg_mr(node_.pd(), inside().data(), inside().size(), kFullAccess),
                        ibv_dereg_mr};
};

ibv_sge NearFence(Random& random, const Fence& fence) {
  const int64_t offset = random.Percent(85) ? static_cast<int64_t>(random.Below(3000))
                                            : random.Pick<int64_t>({-8, 3800, 3890});
  return fence.Sge(offset, random.Pick({0, 1, 8, 8, 64, 256, 257, 700}));
}

Packet RandomPacket(Random& random, const Fence& fence, unsigned service, uint32_t psn) {
  const ibv_sge range = NearFence(random, fence);
  const unsigned opcode = random.Percent(50)
                              ? unsigned{random.Pick({kSendOnly, kWriteOnly, kReadRequest})}
                              : static_cast<unsigned>(random.Below(0x20));
  Packet packet = {
      .opcode = service | opcode,
      .psn = psn,
      .payload = Data(random.Percent(70) ? range.length : random.Below(300), 0xff),
      .address = range.addr,
      .key = range.lkey,
      .length = random.Percent(95) ? range.length : static_cast<uint32_t>(random.Next()),
      .immediate = static_cast<uint32_t>(random.Next()),
      .syndrome = random.Percent(50) ? unsigned{kAck} : static_cast<unsigned>(random.Below(256)),
      .swap_add = ~uint64_t{0},
      .qkey = Path{}.qkey};
  if (opcode == kReadRequest || (opcode >= kAcknowledge && opcode <= kFetchAdd)) {
    if (random.Percent(90)) packet.payload.clear();
  }
  if (opcode >= kReadFirst && opcode <= kAtomicAcknowledge)
    packet.psn = Scripted::Out(random.Below(6));
  return packet;
}

void Damage(Random& random, Data& frame) {
  const uint64_t kind = random.Below(6);
  if (kind == 0) {
    frame.resize(random.Between(1, frame.size()));
  } else if (kind == 1) {
    frame.resize(random.Pick({100, 4200, 9000, 70000}), 0x5a);
  } else if (kind == 2) {
    frame = MakeData(random.Next(), random.Between(1, 300));
  } else {
    frame[random.Below(std::min<size_t>(frame.size(), 74))] ^= 1 << random.Below(8);
    if (kind != 3) Seal(frame);
  }
}

// Whatever happened, a move to ERR ends every request once, in order.
void ExpectAllEnd(Endpoint& end, uint64_t sends, uint64_t receives) {
  end.qp.MoveTo(IBV_QPS_ERR);
  for (uint64_t id = 0; id < sends; ++id) REQUIRE(end.send_cq.Await().wr_id == id);
  for (uint64_t id = 0; id < receives; ++id) REQUIRE(end.receive_cq.Await().wr_id == id);
}

TEST_CASE("random and damaged frames harm only the QP that they name") {
  const uint64_t seed = GENERATE(range(1, 5));
  CAPTURE(seed);
  Random random(seed);
  Rig rig({.system = {.seed = seed, .memory_jitter = 40}});
  Bystanders bystanders(rig);
  const Fence fence(rig.first);
  for (int round = 0; round < kRounds; ++round) {
    const ibv_qp_type type =
        random.Pick({IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD});
    const unsigned service = type == IBV_QPT_RC ? 0 : type == IBV_QPT_UC ? kUc : kUd;
    Scripted peer(rig, Scripted::kPath, {.type = type});
    const uint64_t sends = type == IBV_QPT_RC ? 4 : 0;
    for (uint64_t id = 0; id < 8; ++id) peer.qp.PostReceive(id, {fence.Sge(3100, 796)});
    for (uint64_t id = 0; id < sends; ++id) {
      peer.qp.Post({id, random.Pick({IBV_WR_SEND, IBV_WR_RDMA_READ}), {fence.Sge(3600, 296)}});
    }
    uint32_t next = 0;
    for (int i = 0; i < 40; ++i) {
      Data frame = peer.FrameOf(RandomPacket(random, fence, service, Scripted::In(next)));
      if (random.Percent(50)) {
        Damage(random, frame);
      } else {
        next += random.Pick({0, 1, 1});
      }
      rig.simulation.system().InjectFrame(0, frame);
      bystanders.RunFor(random.Below(30));
    }
    bystanders.RunFor(500);
    ExpectAllEnd(peer, sends, 8);
    CHECK(fence.intact());
  }
  bystanders.ExpectUnharmed();
  CHECK((rig.first.Counter("rx_bad_icrc") > 0 && rig.first.Counter("responder_errors") > 0));
}

void Scribble(Random& random, const verbs::RawRing& ring, size_t used, int count) {
  for (; count > 0 && !ring.bytes.empty(); --count) {
    const size_t offset = random.Below(used / 4) * 4;
    uint32_t word = Word32(ring.bytes, offset) ^ (1U << random.Below(32));
    if (random.Percent(30)) word = random.Pick({0U, ~0U, static_cast<uint32_t>(random.Next())});
    std::memcpy(&ring.bytes[offset], &word, sizeof word);
  }
}

// Mostly for queues that exist, the client's own and the bystanders' alike.
void RingAnything(Random& random, ibv_context* context) {
  using namespace nic_regs::doorbell;  // NOLINT(google-build-using-namespace)
  const uint64_t offset = random.Pick({sq::kOffset, sq::kOffset, rq::kOffset, rq::kOffset,
                                       arm_psn::kOffset, cq::kOffset, cq_consumer::kOffset,
                                       eq::kOffset, kOffset + random.Below(kStride / 8) * 8});
  const uint64_t id = random.Percent(90) ? random.Below(offset < cq::kOffset ? 32 : 8)
                                         : random.Below(rq::kId.Max() + 1);
  const uint64_t position = random.Percent(60) ? random.Below(64) * 32 : random.Next() >> 32;
  const uint64_t kind = offset == arm_psn::kOffset ? 1 : random.Pick({0, 0, 1, 0xff});
  // An RQ doorbell's fields cover all 64 bits, and so those of every other doorbell.
  verbs::RingDoorbell(context, static_cast<uint32_t>(offset - kOffset),
                      rq::kId(id) | rq::kWqes(kind) | rq::kProducer(position));
}

TEST_CASE("random WQEs and doorbells harm only their own client") {
  const uint64_t seed = GENERATE(range(1, 5));
  CAPTURE(seed);
  Random random(seed);
  Rig rig({.system = {.seed = seed, .memory_jitter = 40}});
  Bystanders bystanders(rig);
  const Fence local(rig.first);
  const Fence remote(rig.second);
  for (int round = 0; round < kRounds; ++round) {
    const ibv_qp_type type = random.Pick({IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_UC});
    Pair pair(rig.first, rig.second, {.type = type, .sges = 3}, {.mtu = 256, .ack_timeout = 1},
              kPage);
    for (int i = 0; i < 12; ++i) {
      const ibv_sge target = NearFence(random, remote);
      const ibv_wr_opcode opcode =
          random.Pick({IBV_WR_SEND, IBV_WR_RDMA_WRITE_WITH_IMM,
                       type == IBV_QPT_RC ? IBV_WR_RDMA_READ : IBV_WR_SEND});
      pair.b.qp.PostReceive(0, {remote.Sge(0, 2000), remote.Sge(3000, 896)});
      pair.a.qp.Post(
          {0, opcode, {local.Sge(5, 40), local.Sge(3800, 96)}, {target.addr, target.lkey}});
    }
    Pattern(seed).Fill(local.inside());
    const int damage = random.Pick({0, 1, 3, 200});
    Scribble(random, verbs::SendRing(pair.a.qp.get()), 1024, damage);
    Scribble(random, verbs::ScatterRing(pair.a.qp.get()), 256, random.Pick({0, damage}));
    Scribble(random, verbs::ReceiveRing(pair.b.qp.get()), 768, random.Pick({0, damage}));
    for (int i = random.Pick({0, 30, 100}); i > 0; --i) {
      RingAnything(random, (random.Percent(50) ? rig.first : rig.second).context());
      bystanders.RunFor(random.Below(20));
    }
    bystanders.RunFor(1500);
    CHECK((local.intact() && remote.intact()));
  }
  bystanders.ExpectUnharmed();
  CHECK((rig.first.Counter("requester_errors") > 0 && rig.first.Counter("doorbells_foreign") > 0));

  // The numbers that the garbage used serve their next owners.
  Pair pair(rig.first, rig.second);
  pair.b.qp.PostReceive(1, {});
  pair.a.qp.Post({.id = 1});
  Completes(pair.a.send_cq, 1);
  Completes(pair.b.receive_cq, 1);
}

}  // namespace
}  // namespace belfry::test
