// Drops the second frame of an RDMA write, and checks that the RTL recovers. With a folder as its
// argument it leaves waves and a capture there.
#include <algorithm>
#include <exception>
#include <iostream>

#include "sw/cli/simulation.h"
#include "sw/workloads/kit.h"

namespace {

namespace kit = belfry::workloads;

constexpr size_t kBytes = 16384;

bool RecoversFromLoss(belfry::cli::Simulation& simulation) {
  kit::Node first(simulation, 0);
  kit::Node second(simulation, 1);
  kit::Pair pair(first, second, {}, {}, kBytes);
  kit::Pattern(1).Fill(pair.a.buffer.bytes());

  simulation.system().hooks().filter_frame = [sent = 0](unsigned sender, auto& /*frame*/) mutable {
    return sender != 0 || ++sent != 2;
  };
  const uint64_t start = simulation.cycle();
  pair.a.qp.Post({.opcode = IBV_WR_RDMA_WRITE,
                  .sges = {pair.a.buffer.Sge(0, kBytes)},
                  .remote = pair.b.buffer.At(0)});
  const ibv_wc completion = pair.a.send_cq.Await();
  const uint64_t cycles = simulation.cycle() - start;
  const uint64_t resent = first.Counter("retransmitted_packets");
  std::cout << kit::StatusName(completion.status) << " after " << cycles << " cycles, with "
            << resent << " packets sent again\n";
  return completion.status == IBV_WC_SUCCESS && resent != 0 &&
         std::ranges::equal(pair.a.buffer.bytes(), pair.b.buffer.bytes());
}

}  // namespace

int main(int argc, char** argv) try {
  belfry::cli::SimulationOptions options;
  if (argc > 1) {
    options.system.out = argv[1];
    options.system.waves = options.system.pcap = true;
  }
  belfry::cli::Simulation simulation(options);
  simulation.Boot();
  return simulation.Finish(RecoversFromLoss(simulation) ? "" : "the write did not recover") ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
