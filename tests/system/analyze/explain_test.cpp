// What `belfry log` and `belfry explain` make of real runs.
#include <nlohmann/json.hpp>

#include "sw/abi/roce.h"
#include "tb/analyze/decode.h"
#include "tb/analyze/difference.h"
#include "tb/analyze/log.h"
#include "tb/analyze/views.h"
#include "tb/core/hardware.h"
#include "tb/record/payload_monitor.h"
#include "tests/system/analyze/recording.h"

namespace belfry {
namespace {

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
      if (frame[roce::kBthAt] == opcode) frame.back() ^= 1;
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

TEST_CASE("the payload steps are the DMAs that the host saw, and --request omits none") {
  Recording run({}, {.mtu = 256});
  auto& [a, b] = run.pair;
  const bool read = GENERATE(false, true);
  std::vector<std::string> written;
  run.simulation.system().hooks().on_dma = [&](const tb::Dma& dma) {
    if (!dma.write || dma.id != 0) return;
    written.push_back(
        fmt::format("{} bytes at bus address {:#x}\n", dma.bytes.size(), dma.address));
  };
  run.Write(64);
  a.send_cq.Await();
  written.clear();
  a.qp.Post({.opcode = read ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
             .sges = {a.buffer.Sge(0, 256 * 40)},
             .remote = b.buffer.At(0)});
  a.send_cq.Await();
  run.End();

  const std::string log = Expect(0, {"log", run.scratch.path, "--qp", std::to_string(a.qp.number()),
                                     "--host", "0", "--request", "2"});
  CHECK(log.starts_with(fmt::format("host 0, QP {}, request 2:", a.qp.number())));
  CHECK(LinesWith(log, "request ") == 1);
  CHECK(LinesWith(log, fmt::format("host {:d}  transmitter   payload read", read)) == 40);
  CHECK(LinesWith(log, fmt::format("host {:d}  receiver      payload written", !read)) == 40);
  REQUIRE(written.size() == 40);
  for (const std::string& dma : written) CHECK_THAT(log, ContainsSubstring(dma));
}

TEST_CASE("unsignalled binds are known to be done, and keep the requests' numbers") {
  constexpr unsigned kAccess = workloads::kFullAccess | IBV_ACCESS_MW_BIND;
  Recording run({}, {}, kAccess);
  workloads::Endpoint& a = run.pair.a;
  ibv_mw* const window = ibv_alloc_mw(a.buffer.region()->pd, IBV_MW_TYPE_2);
  REQUIRE(window != nullptr);
  uint32_t key = window->rkey;
  const auto bind_and_invalidate = [&](uint64_t length) {
    key = ibv_inc_rkey(key);
    a.qp.Post(
        {.opcode = IBV_WR_BIND_MW,
         .flags = 0,
         .immediate = key,
         .window = window,
         .binding = {a.buffer.region(), a.buffer.At(0).address, length, IBV_ACCESS_REMOTE_READ}});
    a.qp.Post({.opcode = IBV_WR_LOCAL_INV, .flags = 0, .immediate = key});
  };
  bind_and_invalidate(64);
  run.Write(64);
  REQUIRE(a.send_cq.Await().status == IBV_WC_SUCCESS);
  bind_and_invalidate(64);
  Words expected = {"5 succeeded, 0 failed, 0 flushed, 0 unfinished"};
  SECTION("at the end") {}
  SECTION("before a write that fails") {
    run.Write(64, 65536);
    expected = {"5 succeeded, 1 failed, 0 flushed", "request 6: write"};
  }
  SECTION("before a bind that fails") {
    bind_and_invalidate(65537);
    expected = {"5 succeeded, 1 failed, 1 flushed", "request 6: bind"};
  }
  run.simulation.RunFor(5000);
  a.qp.Destroy();
  ibv_dealloc_mw(window);
  const std::string text = run.Explanation();
  for (const std::string& words : expected) CHECK_THAT(text, ContainsSubstring(words));
}

TEST_CASE("an error is the likely cause only if the failure is linked to it") {
  Recording run;
  auto& [a, b] = run.pair;
  const std::string qp = fmt::format("host 0, QP {}", a.qp.number());
  run.Write(64);
  a.send_cq.Await();
  const uint64_t first_done = run.simulation.cycle();
  run.Write(64, 65536);
  REQUIRE(a.send_cq.Await().status == IBV_WC_REM_ACCESS_ERR);

  const auto [message, linked] = GENERATE(table<std::string, bool>({
      {"a write ended with REM_ACCESS_ERR", true},
      {"QP, request 2 is wrong", true},
      {"QP: did not expect remote access error", true},
      {"byte 7 of the buffer is wrong", false},
      {"QP, request 1 has a wrong byte", false},
      {"host 1, QP 400: did not expect REM_ACCESS_ERR", false},
      {"QP: expected REM_ACCESS_ERR, got SUCCESS", false},
      {"stuck: nothing moves", false},
  }));
  INFO(message);
  run.simulation.system().Fail(message.starts_with("QP") ? qp + message.substr(2) : message,
                               run.simulation.cycle());
  tb::ChunkReader record = run.End();
  const analyze::Explanation explanation = analyze::Explain(record, 0);
  CHECK(explanation.likely_cause.starts_with(qp + ", request 2: write") == linked);
  CHECK(explanation.likely_cause.empty() == !linked);
  CHECK((explanation.cycle < first_done) == message.starts_with("QP, request 1"));
}

TEST_CASE("a program's failure is blamed on an error only if it posted nothing afterwards") {
  Recording run;
  Pair other(run.first, run.second);
  run.Write(64, 65536);
  REQUIRE(run.pair.a.send_cq.Await().status == IBV_WC_REM_ACCESS_ERR);
  const bool goes_on = GENERATE(false, true);
  if (goes_on) {
    other.a.qp.Post({.opcode = IBV_WR_RDMA_WRITE,
                     .sges = {other.a.buffer.Sge(0, 8)},
                     .remote = other.b.buffer.At(0)});
    other.a.send_cq.Await();
  }
  run.simulation.RunFor(1000);
  tb::ChunkReader record = run.End();
  CHECK(analyze::Explain(record, 0).likely_cause.empty() == goes_on);
}

TEST_CASE("a wrong byte is traced to its request and packet, and the waves show its data") {
  Recording run({}, {.mtu = 1024});
  run.Write(64);
  run.Write(3000);
  run.pair.a.send_cq.Await();
  run.pair.a.send_cq.Await();
  const uint32_t qpn = run.pair.a.qp.number();
  tb::ChunkReader good = run.End();

  // As if a check had stopped the run at the write of the second request's second packet.
  const Scratch copy;
  tb::ByteWriter events;
  uint64_t cycle = 0;
  uint64_t previous = 0;
  uint32_t psn = 0;
  unsigned writes = 0;
  tb::ReadEvents(good, [&](const tb::Event& event) {
    if (event.kind != tb::EventKind::kPayloadWrite || ++writes != 3) {
      tb::EncodeEvent(event, std::exchange(previous, event.cycle), events);
      return true;
    }
    psn = analyze::Load<tb::PacketId>(event.bytes).psn;
    cycle = event.cycle;
    return false;
  });
  const tb::FailureSite site{tb::FailureSite::kDmaWrite, 0, qpn, psn};
  const std::span site_bytes(reinterpret_cast<const uint8_t*>(&site), sizeof(site));
  tb::EncodeEvent({cycle, 1, tb::EventKind::kFailureSite, cycle, 0, site_bytes}, previous, events);
  tb::EncodeEvent({cycle, 0, tb::EventKind::kFailure, cycle, 0, tb::BytesOf("wrong")}, cycle,
                  events);
  tb::ChunkWriter(copy / tb::kRecordName, good.header())
      .Write({.kind = tb::ChunkKind::kEvents}, events.bytes());

  tb::ChunkReader record(copy.path);
  const analyze::Explanation explanation = analyze::Explain(record, 20);
  CHECK_THAT(
      explanation.likely_cause,
      ContainsSubstring(fmt::format("host 0, QP {}, request 2 (write", qpn)) &&
          ContainsSubstring(fmt::format("PSN {:#x} first went wrong in host 1's DMA write", psn)));
  CHECK_THAT(explanation.text, ContainsSubstring("WRITE Middle received"));
  CHECK(explanation.cycle == cycle);
  CHECK(explanation.block == analyze::Block::kReceiver);

  const tb::Port port = *std::ranges::find(tb::kOutputPorts, "m_axi_w", &tb::Port::name);
  CHECK_THAT(analyze::RequestLine(record, {.cycle = cycle, .host = 1, .port = port}),
             ContainsSubstring("request 2 (write"));

  tb::Hardware({.hosts = 2}).OpenWaves(copy / "waves.fst");
  analyze::WriteViews(copy.path, 2, &record, {.focus = cycle});
  CHECK_THAT(ContentsOf(copy / "waves.gtkw"),
             ContainsSubstring("host1.belfry_nic.m_axi_wdata_o") &&
                 ContainsSubstring(fmt::format(" {} ", cycle * tb::kNanosecondsPerCycle)));

  // A row whose signal the waves lack says so.
  tb::Hardware({.hosts = 1}).OpenWaves(copy / "waves.fst");
  analyze::WriteViews(copy.path, 2, nullptr, {});
  CHECK_THAT(ContentsOf(copy / "doorbells.gtkw"), ContainsSubstring("\n-queue: no such signal\n"));
}

TEST_CASE("a request over IPv6 is followed to the host that has its peer's whole address") {
  Recording run({.ipv6 = true, .vlan = 5});
  workloads::Endpoint end(run.first, {}, 4096);
  ibv_gid peer = run.second.gid();
  const bool exists = GENERATE(true, false);
  if (!exists) peer.raw[1] ^= 1;
  end.qp.Connect(peer, 0x700, {.ack_timeout = 4, .retry_count = 0});
  end.qp.Post({});
  REQUIRE(end.send_cq.Await().status == IBV_WC_RETRY_EXC_ERR);
  const std::string text = run.Explanation();
  CHECK_THAT(text,
             ContainsSubstring(exists ? "1 reached host 1, where QP 1792 does not exist"
                                      : "no host on the switch has the address fd89::7f58:2"));
  CHECK_THAT(Expect(0, {"log", run.scratch.path}), ContainsSubstring("::7f58:2 on VLAN 5"));
}

}  // namespace
}  // namespace belfry
