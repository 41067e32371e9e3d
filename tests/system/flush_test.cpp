// Flush and atomic write, against a scripted peer. The packets are as Linux Soft-RoCE has them.
#include <algorithm>
#include <functional>

#include "tests/system/rig.h"

namespace belfry::test {
namespace {

constexpr auto In = Scripted::In;    // NOLINT(readability-identifier-naming)
constexpr auto Out = Scripted::Out;  // NOLINT(readability-identifier-naming)
constexpr unsigned kFlushable = kFullAccess | abi::kAccessFlushGlobal;

Packet FlushOf(const Scripted& peer, uint32_t psn, size_t offset, uint32_t length,
               uint8_t level = abi::kFlushRange, uint8_t placement = abi::kFlushGlobal) {
  Packet packet = peer.Rdma(kFlush, psn, offset, length);
  packet.flush_level = level;
  packet.flush_placement = placement;
  return packet;
}

TEST_CASE(
    "a flush and an atomic write each take one PSN, and only their own answer completes them") {
  Rig rig;
  Path path = Scripted::kPath;
  path.max_rd_atomic = 2;
  Scripted peer(rig, path);
  const Data word = Fill(peer.buffer.bytes(8, 8), 1);
  peer.qp.Post({.id = 1,
                .opcode = abi::kWrFlush,
                .remote = {0x1000, 0x77},
                .flush_length = 1 << 20,
                .flush_placement = abi::kFlushPersistent,
                .flush_level = abi::kFlushRegion});
  peer.qp.Post({.id = 2,
                .opcode = IBV_WR_ATOMIC_WRITE,
                .sges = {peer.buffer.Sge(8, 8)},
                .remote = {0x2008, 0x78}});
  peer.qp.Post({.id = 3, .opcode = abi::kWrFlush});

  const Packet flush = peer.Expect(kFlush, Out(0));
  CHECK((flush.address == 0x1000 && flush.key == 0x77 && flush.length == 1 << 20));
  CHECK((flush.flush_placement == 2 && flush.flush_level == 1 && flush.payload.empty()));
  const Packet write = peer.Expect(kAtomicWrite, Out(1));
  CHECK(
      (write.address == 0x2008 && write.key == 0x78 && write.length == 8 && write.payload == word));
  peer.ExpectSilence();  // both of max_rd_atomic's slots are taken

  peer.Answer(kAck, Out(1));
  peer.Expect(kFlush, Out(0));
  CHECK(peer.Expect(kAtomicWrite, Out(1)).payload == word);
  CHECK(!peer.send_cq.Poll());
  for (const uint32_t n : {0, 1}) peer.Send({.opcode = kReadOnly, .psn = Out(n), .syndrome = kAck});
  CHECK(Completes(peer.send_cq, 1).opcode == abi::kWcFlush);
  CHECK(Completes(peer.send_cq, 2).opcode == IBV_WC_ATOMIC_WRITE);
  peer.Expect(kFlush, Out(2));
}

TEST_CASE("a flush is answered once the writes before it are in memory") {
  Rig rig({.system = {.memory_latency = 400}});
  Scripted peer(rig, Scripted::kPath, {}, kFlushable | IBV_ACCESS_RELAXED_ORDERING);
  const Data data = MakeData(1, 200);
  Packet write = peer.Rdma(kWriteOnly, In(0), 0, 200, data);
  write.ack_request = false;
  peer.Send(write);
  peer.Send(FlushOf(peer, In(1), 0, 200));
  const Packet answer = peer.Expect(kReadOnly, In(1));
  CHECK((answer.payload.empty() && answer.syndrome == kAck && answer.msn == 2));
  CHECK(Same(peer.buffer.bytes(0, 200), data));

  peer.Send(FlushOf(peer, In(2), Scripted::kBytes + 1, UINT32_MAX, abi::kFlushRegion));
  peer.Expect(kReadOnly, In(2));
  peer.Send(FlushOf(peer, In(1), 0, 200));
  CHECK(peer.Expect(kReadOnly, In(1)).msn == 2);
}

TEST_CASE("a duplicate atomic write is answered, and not executed") {
  Rig rig;
  Scripted peer(rig, Scripted::kPath, {}, GENERATE(kFullAccess, kOnDemandAccess));
  const Packet write = peer.Rdma(kAtomicWrite, In(0), 16, 8, MakeData(1, 8));
  peer.Send(write);
  if (peer.Drain().at(0).rnr_nak()) {
    peer.Send(write);
    peer.Expect(kReadOnly, In(0));
  }
  CHECK(Same(peer.buffer.bytes(16, 8), MakeData(1, 8)));
  std::ranges::fill(peer.buffer.bytes(), 0);
  peer.Send(write);
  CHECK(peer.Expect(kReadOnly, In(0)).payload.empty());
  CHECK(AllZero(peer.buffer.bytes()));
}

TEST_CASE("a flush of an on-demand region needs none of its pages") {
  Rig rig;
  Scripted peer(rig, Scripted::kPath, {}, kFlushable | IBV_ACCESS_ON_DEMAND);
  peer.Send(FlushOf(peer, In(0), 0, Scripted::kBytes));
  peer.Expect(kReadOnly, In(0));
}

TEST_CASE("a flush or an atomic write that breaks a rule is refused") {
  struct Case {
    const char* name;
    unsigned nak;
    std::function<Packet(const Scripted&)> packet;
    unsigned qp_access = kRemoteAccess | abi::kAccessFlushGlobal | abi::kAccessFlushPersistent;
    unsigned key_access = kFlushable;
  };
  const auto flush = [](const Scripted& p) { return FlushOf(p, In(0), 0, 8); };
  const auto persist = [](const Scripted& p) {
    return FlushOf(p, In(0), 0, 8, abi::kFlushRange, abi::kFlushPersistent);
  };
  const auto write = [](size_t offset, uint32_t length, size_t bytes) {
    return [=](const Scripted& p) {
      return p.Rdma(kAtomicWrite, In(0), offset, length, MakeData(1, bytes));
    };
  };
  const Case test = GENERATE_COPY(values<Case>({
      {"the QP may not flush", kInvalidRequestNak, flush, kRemoteAccess},
      {"the key may not", kAccessNak, flush, kFlushable, kFullAccess},
      {"the QP may not persist", kInvalidRequestNak, persist, kFlushable},
      {"no key may", kAccessNak, persist},
      {"beyond the region", kAccessNak,
       [](const Scripted& p) { return FlushOf(p, In(0), 1, Scripted::kBytes); }},
      {"an unknown level", kInvalidRequestNak,
       [](const Scripted& p) { return FlushOf(p, In(0), 0, 8, 2); }},
      {"the QP may not write", kInvalidRequestNak, write(0, 8, 8), IBV_ACCESS_REMOTE_ATOMIC},
      {"the key may not write", kAccessNak, write(0, 8, 8), kFlushable,
       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_ATOMIC},
      {"misaligned", kInvalidRequestNak, write(4, 8, 8)},
      {"too long", kInvalidRequestNak, write(0, 16, 16)},
      {"two lengths", kInvalidRequestNak, write(0, 16, 8)},
      {"empty", kInvalidRequestNak, write(0, 0, 0)},
  }));
  INFO(test.name);
  Rig rig;
  Path path = Scripted::kPath;
  path.access = test.qp_access;
  Scripted peer(rig, path, {}, test.key_access);
  peer.Send(test.packet(peer));
  peer.ExpectAnswer(test.nak, In(0));
  CHECK(AllZero(peer.buffer.bytes()));
  CHECK(peer.qp.state() == IBV_QPS_ERR);
}

}  // namespace
}  // namespace belfry::test
