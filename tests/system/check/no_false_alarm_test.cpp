// The checks judge the hardware, so nothing that a program, the harness or a peer does may fail a
// run. A Rig fails its test if they do.
#include <algorithm>
#include <array>
#include <functional>

#include "sw/verbs/provider.h"
#include "tests/system/rig.h"

namespace belfry::test {
namespace {

constexpr Path kQuickRetries = {.mtu = 256, .ack_timeout = 2};
constexpr size_t kMessageBytes = 1500;
constexpr auto kOpcodes =
    std::to_array({IBV_WR_RDMA_WRITE, IBV_WR_SEND, IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD});

// Posts requests of every kind that all use the same bytes, and steps until each has completed,
// well or not. Returns how many succeeded.
unsigned Exchange(Rig& rig, Pair& pair, unsigned count, const std::function<void()>& each_step) {
  for (unsigned i = 0; i < count; ++i) {
    const ibv_wr_opcode opcode = kOpcodes[i % kOpcodes.size()];
    if (opcode == IBV_WR_SEND) pair.b.qp.PostReceive(i, {pair.b.buffer.Sge(0, kMessageBytes)});
    pair.a.qp.Post({.id = i,
                    .opcode = opcode,
                    .sges = {pair.a.buffer.Sge(0, IsAtomic(opcode) ? 8 : kMessageBytes)},
                    .remote = pair.b.buffer.At(0),
                    .compare_add = i % 3});
  }
  unsigned completed = 0;
  unsigned succeeded = 0;
  rig.simulation.RunUntil([&] {
    each_step();
    while (const auto completion = pair.a.send_cq.Poll()) {
      ++completed;
      succeeded += completion->status == IBV_WC_SUCCESS ? 1 : 0;
    }
    return completed == count;
  });
  return succeeded;
}

TEST_CASE("buffers that change in flight fail no run, whatever the wire does") {
  Rig rig({.system = {.memory_jitter = 60,
                      .back_pressure = 0.2,
                      .loss = 0.03,
                      .corrupt = 0.02,
                      .duplicate = 0.03,
                      .reorder = 0.03}});
  Pair pair(rig.first, rig.second, {}, kQuickRetries);
  // With no change, every packet is like many others.
  const unsigned percent = GENERATE(0, 3, 100);
  Random random(percent);
  CHECK(Exchange(rig, pair, 60, [&] {
          if (!random.Percent(percent)) return;
          ++pair.a.buffer.bytes()[random.Below(kMessageBytes)];
          ++pair.b.buffer.bytes()[random.Below(kMessageBytes)];
        }) == 60);
  CHECK(rig.first.Counter("retransmitted_packets") > 0);
}

TEST_CASE("WQEs that change in flight fail no run") {
  Rig rig({.system = {.loss = 0.03}});
  Random random(1);
  for (int round = 0; round < 12; ++round) {
    Pair pair(rig.first, rig.second, {.send_depth = 16, .receive_depth = 16}, kQuickRetries);
    Fill(pair.a.buffer.bytes(), round);
    for (unsigned i = 0; i < 16; ++i) {
      pair.b.qp.PostReceive(i, {pair.b.buffer.Sge(i * kMessageBytes, kMessageBytes)});
      pair.a.qp.Post({i, kOpcodes[i % 3], {pair.a.buffer.Sge(i, 700)}, pair.b.buffer.At(i)});
    }
    // Completions may now say anything, so none is polled.
    const std::array rings = {verbs::SendRing(pair.a.qp.get()), verbs::ScatterRing(pair.a.qp.get()),
                              verbs::ReceiveRing(pair.b.qp.get())};
    for (int step = 0; step < 30; ++step) {
      rings.at(random.Below(rings.size())).bytes[random.Below(1024)] ^=
          static_cast<std::byte>(1 << random.Below(8));
      rig.simulation.RunFor(60);
    }
  }
  CHECK(rig.first.Counter("tx_frames") > 100);
}

TEST_CASE("hooks that alter, repeat or inject frames fail no run") {
  Rig rig;
  Random random(2);
  unsigned altered = 0;
  rig.hooks().filter_frame = [&](unsigned sender, tb::Frame& frame) {
    if (random.Percent(5)) rig.simulation.system().InjectFrame(1 - sender, frame);
    if (!random.Percent(6)) return true;
    // Half of them in the transport's headers.
    const size_t bytes = std::min<size_t>(frame.size() - kBthAt, random.Pick({30U, 300U}));
    frame[kBthAt + random.Below(bytes)] ^= 1 << random.Below(8);
    Seal(frame);
    ++altered;
    return true;
  };
  for (int round = 0; round < 15; ++round) {
    Pair pair(rig.first, rig.second, {}, kQuickRetries);
    Fill(pair.a.buffer.bytes(), round);
    Exchange(rig, pair, 12, [] {});
  }
  CHECK(altered > 20);
}

TEST_CASE("bus errors on payload fail no run") {
  Rig rig({.system = {.memory_jitter = 40}});
  Random random(3);
  rig.hooks().bus_error = [&](const tb::Dma& dma) {
    return dma.application_address != 0 && random.Percent(3);
  };
  for (int round = 0; round < 15; ++round) {
    Pair pair(rig.first, rig.second, {}, kQuickRetries);
    Exchange(rig, pair, 12, [] {});
  }
  CHECK(rig.first.Counter("bus_errors") + rig.second.Counter("bus_errors") > 8);
}

TEST_CASE("page faults and evictions fail no run") {
  Rig rig;
  Pair pair(rig.first, rig.second, {}, {.mtu = 256}, kPage, kOnDemandAccess);
  Fill(pair.a.buffer.bytes(), 4);
  Random random(4);
  unsigned evictions = 0;
  CHECK(Exchange(rig, pair, 40, [&] {
          if (evictions == 20 || random.Below(300) != 0) return;
          const bool first = ++evictions % 2 == 0;
          (first ? rig.first : rig.second).Evict((first ? pair.a : pair.b).buffer.bytes());
        }) == 40);
  CHECK(rig.first.Counter("page_faults") + rig.second.Counter("page_faults") > 8);
}

TEST_CASE("a read that completes long after its page has moved on fails no run") {
  Rig rig;
  Pair pair(rig.first, rig.second, {}, {}, kPage, kOnDemandAccess);
  const auto read = [&](size_t offset, unsigned flags) {
    pair.a.qp.Post(
        {0, IBV_WR_RDMA_READ, {pair.a.buffer.Sge(offset, 8)}, pair.b.buffer.At(0), flags});
    rig.simulation.RunUntil([&] { return LoadWord(pair.a.buffer.bytes(), offset) != 0; });
  };
  Fill(pair.b.buffer.bytes(), 6);
  for (size_t i = 0; i < 4; ++i) {
    read(64 * i, 0);
    rig.first.Evict(pair.a.buffer.bytes());
  }
  // After a failed write, the checks look again at where each earlier one went.
  Pair other(rig.second, rig.first);
  rig.hooks().bus_error = [](const tb::Dma& dma) {
    return dma.write && dma.application_address != 0;
  };
  other.a.qp.Post({0, IBV_WR_RDMA_WRITE, {other.a.buffer.Sge(0, 8)}, other.b.buffer.At(0)});
  Completes(other.a.send_cq, 0, IBV_WC_REM_OP_ERR);
  rig.hooks().bus_error = nullptr;
  read(256, IBV_SEND_SIGNALED);
  Completes(pair.a.send_cq, 0);
}

TEST_CASE("regions and QPs that are made anew while their frames wait fail no run") {
  Rig rig;
  Pair pair(rig.first, rig.second, {}, {.mtu = 1024});
  for (unsigned round = 0; round < 40; ++round) {
    // The QPs start at the same PSNs each time.
    Buffer source(rig.first, 4 * kPage);
    Buffer target(rig.second, 4 * kPage);
    Fill(source.bytes(), round % 2);
    pair.a.qp.Post({0, IBV_WR_RDMA_WRITE, {source.Sge(0, 4 * kPage)}, target.At(0)});
    pair.a.qp.Post({1, IBV_WR_RDMA_READ, {source.Sge(0, kPage)}, target.At(0)});
    rig.simulation.RunFor(uint64_t{35} * round);
    (round % 2 == 0 ? source : target).Deregister();
    pair.a.qp.MoveTo(IBV_QPS_RESET);
    pair.b.qp.MoveTo(IBV_QPS_RESET);
    Connect(pair.a.qp, pair.b.qp, {.mtu = 1024});
  }
  CHECK(rig.second.Counter("rx_frames") > 200);
}

TEST_CASE("a QP that is reset, and cuts the same PSNs into other messages, fails no run") {
  const ibv_wr_opcode opcode = GENERATE(IBV_WR_SEND, IBV_WR_RDMA_WRITE_WITH_IMM);
  const Path path = {.mtu = 1024};
  Rig rig;
  Pair pair(rig.first, rig.second, {}, path);
  for (const auto& [messages, size] :
       {std::pair(8U, 2048U), {1U, 16384U}, {6U, 3072U}, {8U, 2048U}}) {
    for (uint64_t id = 0; id < messages; ++id) {
      const Data data = Fill(pair.a.buffer.bytes(0, size), id + size);
      pair.b.qp.PostReceive(id, {pair.b.buffer.Sge(0, size)});
      pair.a.qp.Post({id, opcode, {pair.a.buffer.Sge(0, size)}, pair.b.buffer.At(0)});
      Completes(pair.b.receive_cq, id);
      Completes(pair.a.send_cq, id);
      CHECK(Same(pair.b.buffer.bytes(0, size), data));
    }
    pair.a.qp.MoveTo(IBV_QPS_RESET);
    pair.b.qp.MoveTo(IBV_QPS_RESET);
    Connect(pair.a.qp, pair.b.qp, path);
  }
}

TEST_CASE("a foreign peer's flood fails no run, though it outruns what the checks keep") {
  Rig rig;
  Scripted peer(rig);
  const Data data = MakeData(5, 64);
  rig.simulation.system().SetBackPressure(1);
  peer.Send(peer.Rdma(kWriteOnly, Scripted::In(0), 0, 64, data));
  Packet stray = peer.Rdma(kWriteOnly, Scripted::In(1), 0, 0);
  stray.destination_ip = Scripted::kPeerIp;
  const Data frame = peer.FrameOf(stray);
  for (int i = 0; i < 9000; ++i) rig.simulation.system().InjectFrame(0, frame);
  rig.simulation.RunFor(40000);
  rig.simulation.system().SetBackPressure(0);
  peer.ExpectAnswer(kAck, Scripted::In(0));
  CHECK(Same(peer.buffer.bytes(0, 64), data));
}

}  // namespace
}  // namespace belfry::test
