// The NIC as a PCI function: its reset, and doorbells that come as two halves.
#include <map>
#include <optional>

#include "sw/driver/nic_regs.h"
#include "tests/system/rig.h"

namespace belfry::test {
namespace {

namespace regs = nic_regs;
namespace bell = regs::doorbell;

bool IsReady(hal::Registers& nic) {
  return regs::status::kReady.Get(nic.Read64(regs::status::kOffset)) != 0;
}

// The registers' state, but for the time and the mailbox's frames.
std::map<uint64_t, uint64_t> ResetValues(hal::Registers& nic) {
  std::map<uint64_t, uint64_t> values;
  for (const uint64_t offset :
       {regs::status::kOffset, regs::fault_config::kOffset, regs::command_status::kOffset,
        regs::reply::kOffset, regs::arp::control::kOffset, regs::arp::status::kOffset,
        regs::msix_pending::kOffset, regs::msix_function::kOffset}) {
    values[offset] = nic.Read64(offset);
  }
  for (uint64_t vector = 0; vector < regs::msix::kCount; ++vector) {
    for (const uint64_t first : {regs::msix::address::kOffset, regs::msix::control::kOffset}) {
      const uint64_t offset = first + (vector * regs::msix::kStride);
      values[offset] = nic.Read64(offset);
    }
  }
  for (uint64_t argument = 0; argument < regs::argument::kCount; ++argument) {
    const uint64_t offset = regs::argument::kOffset + (argument * sizeof(uint64_t));
    values[offset] = nic.Read64(offset);
  }
  for (const auto& [name, offset] : regs::counters::kRegisters) values[offset] = nic.Read64(offset);
  return values;
}

TEST_CASE("A reset under traffic ends all DMA, and leaves the NIC as at power-up") {
  const uint64_t seed = GENERATE(1, 2, 3, 4, 5, 6);
  SimulationOptions options;
  options.system.seed = seed;
  options.system.random_state = true;
  options.system.memory_jitter = 40 * (seed % 3);
  options.system.back_pressure = seed % 2 == 0 ? 0.3 : 0;
  cli::Simulation simulation(options);
  hal::Registers& nic = simulation.host(0).nic();
  tb::Hooks& hooks = simulation.system().hooks();
  while (!IsReady(nic)) simulation.RunFor(100);
  const auto at_power_up = ResetValues(nic);
  simulation.Boot();

  // The port checker sees that no transfer is dropped, and this that no frame is cut short.
  hooks.on_frame = [](unsigned /*sender*/, std::span<const uint8_t> frame) {
    CHECK(FindDefect(frame) == nullptr);
  };
  uint64_t last_dma = 0;
  hooks.on_dma = [&](const tb::Dma& dma) {
    if (dma.host == 0) last_dma = simulation.cycle();
  };
  Node second(simulation, 1);
  {
    constexpr size_t kBytes = 1 << 20;
    Node first(simulation, 0);
    Pair pair(first, second, {}, {}, 2 * kBytes);
    for (const auto& [from, to] : {std::pair{&pair.a, &pair.b}, std::pair{&pair.b, &pair.a}}) {
      from->qp.Post({.opcode = IBV_WR_RDMA_WRITE,
                     .sges = {from->buffer.Sge(0, kBytes)},
                     .remote = to->buffer.At(kBytes)});
    }
    simulation.RunFor(1500 + (37 * seed));
    const uint64_t asked = simulation.cycle();
    REQUIRE(asked - last_dma < 200);

    nic.Write64(regs::function_reset::kOffset, regs::function_reset::kStart(1));
    CHECK(!IsReady(nic));
    while (!IsReady(nic)) REQUIRE(simulation.cycle() < asked + 50'000);
    CHECK(last_dma < asked + 1000);
    // The peer has gone on sending, to a NIC that no longer has an address.
    simulation.RunUntil([&] { return simulation.system().idle(); });
    CHECK(last_dma < asked + 1000);
    auto after = ResetValues(nic);
    after.at(regs::counters::rx_misaddressed::kOffset) = 0;
    CHECK(after == at_power_up);
  }

  simulation.device(0).Unload();
  nic.Write64(regs::function_reset::kOffset, regs::function_reset::kStart(1));
  while (!IsReady(nic)) simulation.RunFor(100);
  simulation.device(0).Load();
  Node first(simulation, 0);
  Pair pair(first, second);
  const Data data = Fill(pair.a.buffer.bytes(0, 10'000), seed);
  pair.a.qp.Post({.id = 7,
                  .opcode = IBV_WR_RDMA_WRITE,
                  .sges = {pair.a.buffer.Sge(0, data.size())},
                  .remote = pair.b.buffer.At(0)});
  Completes(pair.a.send_cq, 7);
  CHECK(Same(pair.b.buffer.bytes(0, data.size()), data));
}

TEST_CASE("A reset before any frame has come loses none afterwards") {
  SimulationOptions options;
  options.system.seed = GENERATE(1, 2, 3, 4, 5, 6);
  options.system.random_state = true;
  cli::Simulation simulation(options);
  for (const unsigned host : {0, 1}) {
    hal::Registers& nic = simulation.host(host).nic();
    while (!IsReady(nic)) simulation.RunFor(100);
    nic.Write64(regs::function_reset::kOffset, regs::function_reset::kStart(1));
    while (!IsReady(nic)) simulation.RunFor(100);
  }
  simulation.Boot();
  Node first(simulation, 0);
  Node second(simulation, 1);
  Pair pair(first, second);
  pair.a.qp.Post({.opcode = IBV_WR_RDMA_WRITE, .remote = pair.b.buffer.At(0)});
  Completes(pair.a.send_cq, 0);
  CHECK(first.Counter("retransmitted_packets") == 0);
}

TEST_CASE_METHOD(Rig, "Reading the network's registers does not change them") {
  hal::Registers& nic = simulation.host(0).nic();
  // Each place in the port's queue of writes then holds ones, which a read must not use.
  for (int times = 0; times < 16; ++times) nic.Write64(regs::arp::outgoing::kOffset, UINT64_MAX);
  for (const uint64_t offset :
       {regs::mac::control::kOffset, regs::mac::thresholds::kOffset, regs::dcqcn::control::kOffset,
        regs::dcqcn::decrease::kOffset, regs::dcqcn::increase::kOffset}) {
    const uint64_t value = nic.Read64(offset);
    CHECK(nic.Read64(offset) == value);
  }
}

// Rings the first host's doorbells by hand.
struct Halves : Rig {
  struct Bell {
    uint64_t offset = 0;
    uint64_t value = 0;
  };

  // Posts a request, and returns its doorbell, which is harmless to ring again.
  Bell BellOf(Pair& pair) {
    std::optional<Bell> rung;
    hooks().on_mmio_write = [&](unsigned /*host*/, uint64_t offset, uint64_t value) {
      if (offset >= bell::kOffset && offset % bell::kStride == 0) rung = {offset, value};
    };
    pair.a.qp.Post({.opcode = IBV_WR_RDMA_WRITE, .remote = pair.b.buffer.At(0)});
    Completes(pair.a.send_cq, 0);
    hooks().on_mmio_write = nullptr;
    return rung.value();
  }
  void Low(const Bell& of) { nic.Write32(of.offset, static_cast<uint32_t>(of.value)); }
  void High(const Bell& of) { nic.Write32(of.offset + 4, of.value >> 32); }
  // Delivered, and malformed, since the last call.
  std::pair<uint64_t, uint64_t> Counted() {
    Settle();
    const std::pair now{first.Counter("doorbells"), first.Counter("doorbells_malformed")};
    const auto before = std::exchange(counted, now);
    return {now.first - before.first, now.second - before.second};
  }

  hal::Registers& nic = simulation.host(0).nic();
  std::pair<uint64_t, uint64_t> counted;
};

TEST_CASE_METHOD(Halves, "Doorbells come as two halves, which may interleave between pages") {
  using Count = std::pair<uint64_t, uint64_t>;
  Node other(simulation, 0);
  Pair one(first, second);
  Pair two(other, second);
  const Bell a = BellOf(one);
  const Bell b = BellOf(two);
  REQUIRE(a.offset != b.offset);
  Counted();

  // With each other's low half, both would be foreign; with a wrong high half, they would send.
  TakeSent(0);
  Low(a);
  Low(b);
  High(a);
  High(b);
  CHECK(Counted() == Count{2, 0});
  CHECK(TakeSent(0).empty());

  Low(a);
  CHECK(Counted() == Count{0, 0});
  High(b);
  CHECK(Counted() == Count{0, 1});
  High(a);
  High(a);
  CHECK(Counted() == Count{1, 1});

  // A half waits only for its own doorbell, and only until the page's next write.
  Low({a.offset + (bell::rq::kOffset - bell::sq::kOffset), a.value});
  High(a);
  Low(a);
  nic.Write64(a.offset, a.value);
  High(a);
  CHECK(Counted() == Count{1, 2});

  // A whole write takes nothing from the last pair, however long it waits behind others.
  Low(a);
  High(a);
  for (int times = 0; times < 50; ++times) {
    for (const Bell& whole : {a, b}) nic.Write64(whole.offset, whole.value);
  }
  CHECK(Counted() == Count{101, 0});
  CHECK(first.Counter("doorbells_foreign") == 0);
}

}  // namespace
}  // namespace belfry::test
