// Recorded runs for the analyser's tests.
#pragma once

#include <fmt/core.h>

#include <functional>

#include "sw/cli/simulation.h"
#include "sw/workloads/kit.h"
#include "tb/analyze/explain.h"
#include "tb/analyze/tracker.h"
#include "tb/record/codec.h"
#include "tb/record/replay.h"
#include "tests/support/program.h"

namespace belfry {

using workloads::Node;
using workloads::Pair;
using Bytes = std::vector<uint8_t>;

inline tb::Options WritingTo(const std::string& folder, tb::Options options) {
  options.out = folder;
  return options;
}

inline cli::Simulation& Booted(cli::Simulation& simulation) {
  simulation.Boot();
  return simulation;
}

// Two connected QPs, recorded.
struct Recording {
  explicit Recording(tb::Options options = {}, const workloads::Path& path = {},
                     unsigned access = workloads::kFullAccess)
      : simulation({.system = WritingTo(scratch.path, std::move(options))}),
        first(Booted(simulation), 0),
        second(simulation, 1),
        pair(first, second, {}, path, 65536, access) {}

  void SendAndWake() {
    pair.b.qp.PostReceive(1, {pair.b.buffer.Sge(0, 100)});
    pair.a.send_cq.Arm();
    pair.a.qp.Post({.sges = {pair.a.buffer.Sge(0, 100)}});
    pair.a.send_cq.AwaitEvent();
    pair.a.send_cq.Await();
    pair.b.receive_cq.Await();
    simulation.RunFor(1000);
  }
  tb::ChunkReader End() {
    simulation.system().Close();
    return tb::ChunkReader(scratch.path);
  }
  void Write(uint32_t bytes, uint64_t offset = 0) {
    pair.a.qp.Post({.opcode = IBV_WR_RDMA_WRITE,
                    .sges = {pair.a.buffer.Sge(0, bytes)},
                    .remote = pair.b.buffer.At(offset)});
  }
  std::string Explanation() {
    tb::ChunkReader record = End();
    return analyze::Explain(record, 20).text;
  }

  Scratch scratch;
  cli::Simulation simulation;
  Node first;
  Node second;
  Pair pair;
};

struct AllRequests : analyze::Listener {
  void OnRequest(const analyze::Request& request) override { requests.push_back(request); }
  std::vector<analyze::Request> requests;
};

// A copy of a record, as hardware with a bug would have made it. `edit` drops an event with false.
inline tb::ChunkReader Edited(tb::ChunkReader record, const Scratch& to,
                              const std::function<bool(const tb::Event&, Bytes&)>& edit) {
  tb::ByteWriter events;
  uint64_t cycle = 0;
  tb::ReadEvents(record, [&](tb::Event event) {
    Bytes bytes(event.bytes.begin(), event.bytes.end());
    if (!edit(event, bytes)) return true;
    event.bytes = bytes;
    tb::EncodeEvent(event, std::exchange(cycle, event.cycle), events);
    return true;
  });
  tb::ChunkWriter(to / tb::kRecordName, record.header())
      .Write({.kind = tb::ChunkKind::kEvents}, events.bytes());
  return tb::ChunkReader(to.path);
}

inline size_t LinesWith(const std::string& text, const std::string& part) {
  std::istringstream lines(text);
  size_t count = 0;
  for (std::string line; std::getline(lines, line);) count += line.find(part) != std::string::npos;
  return count;
}

}  // namespace belfry
