// What `belfry log` and `belfry explain` make of real runs, and how those runs replay.
#include "tb/analyze/explain.h"

#include <fmt/core.h>

#include <functional>
#include <nlohmann/json.hpp>

#include "sw/cli/simulation.h"
#include "sw/workloads/kit.h"
#include "tb/analyze/log.h"
#include "tb/analyze/tracker.h"
#include "tb/record/codec.h"
#include "tb/record/replay.h"
#include "tests/support/program.h"

namespace belfry {
namespace {

using workloads::Node;
using workloads::Pair;
using Bytes = std::vector<uint8_t>;

tb::Options WritingTo(const std::string& folder, tb::Options options) {
  options.out = folder;
  return options;
}

cli::Simulation& Booted(cli::Simulation& simulation) {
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
tb::ChunkReader Edited(tb::ChunkReader record, const Scratch& to,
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

TEST_CASE("a send's life runs from posted to polled, at the cycles when it happened") {
  Recording run;
  uint64_t frame_cycle = 0;
  run.simulation.system().hooks().on_frame = [&](unsigned sender, auto) {
    if (sender == 0) frame_cycle = run.simulation.cycle();
  };
  const uint64_t posted = run.simulation.cycle();
  run.SendAndWake();
  tb::ChunkReader record = run.End();
  AllRequests all;
  const analyze::EndState end_state = analyze::TrackRequests(record, all);
  CHECK(end_state.violations.empty());
  CHECK(end_state.stalls.empty());

  REQUIRE(all.requests.size() == 2);
  const analyze::Request& send = all.requests[all.requests[0].receive ? 1 : 0];
  Words names;
  for (const analyze::Step& step : send.steps) names.push_back(step.name);
  REQUIRE(names == Words{"posted", "doorbell", "WQE fetched", "payload read", "SEND Only sent",
                         "SEND Only received", "payload written", "ACK sent", "ACK received", "CQE",
                         "EQE", "interrupt", "polled"});
  CHECK(send.title == "send of 100 bytes");
  CHECK(send.steps[0].cycle == posted);
  CHECK(send.steps[4].cycle == frame_cycle);
  CHECK(std::ranges::is_sorted(send.steps, {}, &analyze::Step::cycle));

  analyze::WriteTimeline(record, {.host = 0, .qpn = send.qpn}, run.scratch / "timeline.json");
  const auto timeline = nlohmann::json::parse(ContentsOf(run.scratch / "timeline.json"));
  CHECK(std::ranges::count_if(timeline["traceEvents"], [](const nlohmann::json& event) {
          return event.value("flow_out", false);
        }) == 12);
}

TEST_CASE("explain says why a request failed") {
  Recording run({}, {.rnr_retry = 2}, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
  auto& [a, b] = run.pair;
  workloads::Request request{
      .opcode = IBV_WR_RDMA_WRITE, .sges = {a.buffer.Sge(0, 8192)}, .remote = b.buffer.At(0)};
  Words expected;
  SECTION("past the region") {
    request.remote = b.buffer.At(65536 - 4096);
    expected = {fmt::format("write to {:#x}+8192 with rkey {:#x} refused by host 1 at cycle ",
                            request.remote.address, request.remote.key),
                "because the region ends 4096 bytes earlier", "REM_ACCESS_ERR"};
  }
  SECTION("without the right") {
    request.opcode = IBV_WR_RDMA_READ;
    expected = {"because the region lacks IBV_ACCESS_REMOTE_READ"};
  }
  SECTION("a stale rkey") {
    request.remote.key ^= 1;
    expected = {fmt::format("now holds key {:#x}", request.remote.key ^ 1)};
  }
  SECTION("a wrong lkey") {
    request.sges[0].lkey = 0x7700;
    expected = {"with lkey 0x7700 was refused: no region or window has that key", "LOC_PROT_ERR"};
  }
  SECTION("no receive") {
    request.opcode = IBV_WR_SEND;
    expected = {"after 3 RNR NAKs", "no receive is posted", "RNR_RETRY_EXC_ERR"};
  }
  SECTION("a short receive") {
    request.opcode = IBV_WR_SEND;
    b.qp.PostReceive(1, {b.buffer.Sge(0, 100)});
    expected = {"refused by host 1", "longer than the receive buffer (REM_INV_REQ_ERR)",
                "LOC_LEN_ERR"};
  }
  SECTION("a peer in ERR") {
    b.qp.MoveTo(IBV_QPS_ERR);
    expected = {"8 ACK timeouts", fmt::format("where QP {} is in ERR", b.qp.number())};
  }
  a.qp.Post(request);
  a.qp.Post(request);
  REQUIRE(a.send_cq.Await().status != IBV_WC_SUCCESS);
  run.simulation.RunFor(1000);
  const std::string text = run.Explanation();
  expected.emplace_back("request 2: because request 1 failed");
  for (const std::string& words : expected) CHECK_THAT(text, ContainsSubstring(words));
}

TEST_CASE("explain does not blame a bus error on a wait that has ended") {
  Recording run({}, {}, workloads::kOnDemandAccess);
  auto& [a, b] = run.pair;
  const workloads::Request write{
      .opcode = IBV_WR_RDMA_WRITE, .sges = {a.buffer.Sge(0, 100)}, .remote = b.buffer.At(0)};
  a.qp.Post(write);
  REQUIRE(a.send_cq.Await().status == IBV_WC_SUCCESS);
  SECTION("a page fault") {}
  SECTION("a late receive") {
    a.qp.Post({.sges = {a.buffer.Sge(0, 100)}});
    run.simulation.RunFor(5000);
    b.qp.PostReceive(1, {b.buffer.Sge(0, 100)});
    REQUIRE(a.send_cq.Await().status == IBV_WC_SUCCESS);
  }
  run.simulation.system().hooks().bus_error = [](const tb::Dma& dma) {
    return dma.host == 1 && dma.write && dma.id == 0;
  };
  a.qp.Post(write);
  REQUIRE(a.send_cq.Await().status == IBV_WC_REM_OP_ERR);
  CHECK_THAT(run.Explanation(),
             ContainsSubstring("because its memory gave a bus error (REM_OP_ERR)"));
}

TEST_CASE("explain names a page fault that the responder could not resolve") {
  Recording run;
  auto& [a, b] = run.pair;
  constexpr uintptr_t kUnmapped = 0x1000;
  ibv_mr* const hole = ibv_reg_mr(b.buffer.region()->pd, reinterpret_cast<void*>(kUnmapped), 4096,
                                  workloads::kOnDemandAccess);
  REQUIRE(hole != nullptr);
  a.qp.Post({.opcode = IBV_WR_RDMA_WRITE,
             .sges = {a.buffer.Sge(0, 100)},
             .remote = {kUnmapped, hole->rkey}});
  CHECK(a.send_cq.Await().status == IBV_WC_REM_ACCESS_ERR);
  ibv_dereg_mr(hole);
  CHECK_THAT(run.Explanation(), ContainsSubstring("could not resolve the page fault"));
}

TEST_CASE("the watchdog ends a hang, and explain says what it waits for") {
  Recording run({.watchdog_cycles = 20000, .watchdog_seconds = 1}, {.ack_timeout = 0},
                workloads::kOnDemandAccess);
  auto& [a, b] = run.pair;
  std::string expected;
  SECTION("endless RNR retries") { expected = "no receive is posted"; }
  SECTION("a lost packet with no timer") {
    run.simulation.system().hooks().filter_frame = [](unsigned, tb::Frame&) { return false; };
    expected =
        "waits for an acknowledgement, with the ACK timeout off: of 1 packet sent, 0 reached";
  }
  SECTION("a page fault that is not answered") {
    run.simulation.device(0).HoldFaults(a.qp.number(), true);
    expected = "waits for the driver to resolve the page fault of cycle";
  }
  a.qp.Post({.sges = {a.buffer.Sge(0, 100)}});
  CHECK_THROWS_WITH(run.simulation.RunUntil([] { return false; }), ContainsSubstring("stuck"));
  CHECK_THAT(run.Explanation(), ContainsSubstring(expected));
}

TEST_CASE("tearing a QP down does not hide what it waited for") {
  Recording run;
  run.pair.a.qp.Post({.sges = {run.pair.a.buffer.Sge(0, 100)}});
  run.simulation.RunFor(5000);
  run.pair.a.qp.Destroy();
  CHECK_THAT(run.Explanation(), ContainsSubstring("while request 1 waited for") &&
                                    ContainsSubstring("no receive is posted"));
}

TEST_CASE("a response that does not count is not taken for an acknowledgement") {
  Recording run({}, {.ack_timeout = 0}, workloads::kOnDemandAccess);
  auto& [a, b] = run.pair;
  std::string expected;
  SECTION("its page is absent") {
    run.simulation.device(0).HoldFaults(a.qp.number(), true);
    expected = "waits for the driver to resolve the page fault";
  }
  SECTION("the ICRC of the first or the last is wrong") {
    const uint8_t opcode = GENERATE(0x0d, 0x0f);
    run.simulation.system().hooks().filter_frame = [opcode](unsigned, tb::Frame& frame) {
      if (frame[42] == opcode) frame.back() ^= 1;
      return true;
    };
    REQUIRE(run.first.Advise(IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, a.buffer.Sge(0, 8192)) == 0);
    expected = "waits for an acknowledgement";
  }
  a.qp.Post(
      {.opcode = IBV_WR_RDMA_READ, .sges = {a.buffer.Sge(0, 8192)}, .remote = b.buffer.At(0)});
  run.simulation.RunFor(20000);
  CHECK_THAT(run.Explanation(), ContainsSubstring(expected));
}

TEST_CASE("explain names a channel that is stuck on valid without ready") {
  Recording run;
  run.simulation.system().SetBackPressure(1);
  run.pair.a.qp.Post({.sges = {run.pair.a.buffer.Sge(0, 100)}});
  run.simulation.RunFor(5000);
  const std::string text = run.Explanation();
  CHECK_THAT(text, ContainsSubstring("host 0's NIC port m_axi_ar: valid without ready since"));
  CHECK_THAT(text, ContainsSubstring("waits for the requester to fetch its WQE"));
  run.simulation.system().SetBackPressure(0);
}

TEST_CASE("explain names the block that broke a rule of the queues, and the cycle") {
  Recording run;
  run.SendAndWake();
  const Scratch copy;
  uint64_t cqe_cycle = 0;
  uint64_t eqe_cycle = 0;
  const std::string bug = GENERATE("owner", "EQE", "MSI-X");
  tb::ChunkReader record = Edited(run.End(), copy, [&](const tb::Event& event, Bytes& bytes) {
    if (event.kind != tb::EventKind::kQueueWrite || event.host != 0) return true;
    if (event.b == 1) cqe_cycle = event.cycle;
    if (event.b == 2) eqe_cycle = event.cycle;
    if (event.b == 1 && bug == "owner") bytes[63] ^= 0x20;
    return cqe_cycle == 0 || event.b == 1 || bug == "owner" || (bug == "MSI-X" && event.b == 2);
  });
  const analyze::Explanation explanation = analyze::Explain(record, 20);
  const char* block = bug == "owner" ? "CQE writer" : (bug == "EQE" ? "EQ generator" : "MSI-X");
  CHECK_THAT(explanation.likely_cause,
             ContainsSubstring(
                 fmt::format("{}, cycle {}:", block, bug == "MSI-X" ? eqe_cycle : cqe_cycle)));
}

TEST_CASE("a window replays from the nearest checkpoint") {
  Recording run({.random_state = true, .checkpoint_interval = 3000});
  for (int round = 0; round < 5; ++round) run.SendAndWake();
  const uint64_t from = run.simulation.cycle();
  const uint64_t before = run.simulation.system().evaluated_cycles();
  run.SendAndWake();
  tb::ChunkReader record = run.End();
  const tb::ReplayResult result = tb::Replay(record, {.from = from});
  CHECK_FALSE(result.difference);
  CHECK(result.in_window == run.simulation.system().evaluated_cycles() - before);
  CHECK(result.evaluated - result.in_window == before % 3000);
}

TEST_CASE("replay names the first cycle and port that differ") {
  Recording run;
  run.SendAndWake();
  tb::ChunkReader record = run.End();
  uint64_t first_beat = 0;
  tb::ReadEvents(record, [&](const tb::Event& event) {
    if (event.kind == tb::EventKind::kFrameSent) first_beat = event.cycle - event.b;
    return first_beat == 0;
  });

  // Changing the source address in a register write changes no handshake, only the frame.
  const Scratch copy;
  tb::ChunkWriter writer(copy / tb::kRecordName, record.header());
  const Bytes own_mac = {0x01, 0x00, 0x58, 0x7f, 0x00, 0x02, 0xff, 0xff};
  for (const auto& chunk : record.chunks()) {
    const auto contents = record.Read(chunk);
    Bytes bytes(contents.begin(), contents.end());
    for (auto at = bytes.begin(); chunk.kind == tb::ChunkKind::kPins;) {
      at = std::search(at, bytes.end(), own_mac.begin(), own_mac.end());
      if (at == bytes.end()) break;
      *at = 0x77;
    }
    writer.Write(chunk, bytes);
  }
  tb::ChunkReader changed(copy.path);
  const tb::ReplayResult result = tb::Replay(changed, {});
  REQUIRE(result.difference);
  CHECK(result.difference->what() ==
        fmt::format("cycle {}: host 0's NIC port tx has another value", first_beat));
}

TEST_CASE("skipping idle time changes nothing that the hardware does") {
  std::vector<std::pair<uint64_t, tb::Frame>> frames[2];
  uint64_t evaluated[2] = {};
  for (const bool skip : {false, true}) {
    Recording run({.skip_idle = skip, .memory_jitter = 30, .back_pressure = 0.2, .loss = 0.3},
                  {.ack_timeout = 2});
    run.simulation.system().hooks().on_frame = [&](unsigned, std::span<const uint8_t> frame) {
      frames[skip].emplace_back(run.simulation.cycle(), tb::Frame(frame.begin(), frame.end()));
    };
    for (int round = 0; round < 4; ++round) run.SendAndWake();
    REQUIRE(run.first.Counter("ack_timeouts") > 0);
    evaluated[skip] = run.simulation.system().evaluated_cycles();
  }
  CHECK((frames[0] == frames[1]));
  CHECK(evaluated[1] < evaluated[0]);
}

}  // namespace
}  // namespace belfry
