// `belfry replay` and `belfry diff`.
#include "tb/record/replay.h"

#include <cmath>

#include "tb/record/pin_reader.h"
#include "tests/system/analyze/recording.h"

namespace belfry {
namespace {

namespace fs = std::filesystem;

// Copies a record as other RTL would have made it. `edit` sees each cycle's pins.
void EditPins(const std::string& from, const Scratch& to,
              const std::function<void(uint64_t cycle, std::span<tb::Pins>)>& edit) {
  tb::ChunkReader record(from);
  tb::RecordHeader header = record.header();
  header.fingerprint.fill('0');
  tb::ChunkWriter writer(to / tb::kRecordName, header);
  tb::PinReader reader(record);
  for (const auto& chunk : record.chunks()) {
    if (chunk.kind != tb::ChunkKind::kPins) {
      writer.Write(chunk, record.Read(chunk));
      continue;
    }
    tb::PinEncoder encoder(chunk.first_cycle);
    tb::ByteWriter bytes;
    for (uint64_t count = 0; count < chunk.evaluated && reader.Next(); ++count) {
      std::vector<tb::Pins> pins(reader.pins().begin(), reader.pins().end());
      edit(reader.cycle(), pins);
      encoder.Encode(reader.cycle(), pins, bytes);
    }
    writer.Write(chunk, bytes.bytes());
  }
}

// The words of the line that begins with `name`, after it.
Words Row(const std::string& text, const std::string& name) {
  INFO(text);
  const size_t at = text.find("\n  " + name);
  REQUIRE(at != std::string::npos);
  const size_t start = at + 3 + name.size();
  std::istringstream words(text.substr(start, text.find('\n', start) - start));
  return {std::istream_iterator<std::string>(words), {}};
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

TEST_CASE("a difference gives the cycle, the request, the field and both values") {
  Recording run;
  run.Write(64);
  run.pair.a.send_cq.Await();
  const uint64_t second_posted = run.simulation.cycle();
  std::memset(run.pair.a.buffer.bytes().data(), 0x5a, 200);
  run.Write(200);
  run.pair.a.send_cq.Await();
  const std::string request =
      fmt::format("host 0, QP {}, request 2 (write", run.pair.a.qp.number());
  run.End();

  unsigned host = 0;
  uint32_t port = 0;
  int beat = 0;
  std::function<void(tb::Outputs&)> change;
  std::string field;
  Words values;  // recorded, then now
  SECTION("payload in a DMA write") {
    std::tie(host, port, beat) = std::tuple(1, tb::out::kWriteData, 1);
    change = [](tb::Outputs& outputs) { outputs.write_data.data[9] = 0x5b; };
    field = "bytes 8 to 15, to";
    values = {"5a", "5b", "5a", "5a", "5a", "5a", "5a", "5a",
              "5a", "5a", "5a", "5a", "5a", "5a", "5a", "5a"};
  }
  SECTION("a header") {
    port = tb::out::kTx;
    change = [](tb::Outputs& outputs) { outputs.tx.data[45] = 0x12; };
    field = "BTH P_Key";
    values = {"0xff12", "0xffff"};
  }
  SECTION("a CQE") {
    port = tb::out::kWriteData;
    change = [](tb::Outputs& outputs) { outputs.write_data.data[63] ^= 0x60; };
    field = "CQE owner";
    values = {"2", "1"};
  }
  const Scratch copy;
  uint64_t changed = 0;
  EditPins(run.scratch.path, copy, [&](uint64_t cycle, std::span<tb::Pins> pins) {
    if (cycle < second_posted || !(pins[host].out.bits & port) || beat-- != 0) return;
    change(pins[host].out);
    changed = cycle;
  });

  for (const std::string& text :
       {Expect(1, {"replay", copy.path}), Expect(1, {"diff", copy.path, run.scratch.path})}) {
    CHECK_THAT(text, ContainsSubstring(fmt::format(" at cycle {}", changed)) &&
                         ContainsSubstring(fmt::format("host {}'s NIC port", host)) &&
                         ContainsSubstring("It belongs to " + request));
    const Words row = Row(text, field);
    REQUIRE(row.size() >= values.size());
    CHECK(Words(row.end() - std::ssize(values), row.end()) == values);
  }
}

TEST_CASE("diff finds no difference between equal runs, whether or not they skip idle time") {
  const Scratch scratch;
  Expect(0, {"sim", "latency", "--iters", "3", "--out", scratch / "a"});
  Expect(0, {"sim", "latency", "--iters", "3", "--no-skip", "--out", scratch / "b"});
  CHECK_THAT(Expect(0, {"diff", scratch / "a", scratch / "b"}),
             ContainsSubstring("each has 3 requests"));
  CHECK_THAT(Expect(2, {"diff", scratch / "a"}), ContainsSubstring("name two folders"));
  CHECK_THAT(Expect(2, {"diff", scratch / "a", scratch / "c"}), ContainsSubstring("cannot read"));
}

TEST_CASE("diff names the first request that is late, and the first that ends otherwise") {
  const Scratch scratch;
  for (const bool other : {false, true}) {
    Recording run;
    run.Write(64);
    run.pair.a.send_cq.Await();
    run.simulation.RunFor(other ? 500 : 0);
    run.Write(64);
    run.pair.a.send_cq.Await();
    run.Write(64, other ? 65536 : 0);
    run.pair.a.send_cq.Await();
    run.simulation.RunFor(1000);
    run.End();
    fs::copy(run.scratch.path, scratch / (other ? "b" : "a"));
  }
  const std::string text = Expect(1, {"diff", scratch / "a", scratch / "b"});
  CHECK_THAT(text, ContainsSubstring("2 of 3 differ. The first differs in the cycle in which"));
  CHECK(LinesWith(text, "request 1:") == 0);
  CHECK(LinesWith(text, "request 2:") == 2);
  CHECK(LinesWith(text, "request 3:") == 2);
  CHECK(LinesWith(text, "(REM_ACCESS_ERR)") >= 1);
}

TEST_CASE("a replay replaces only files that it can make again") {
  const Scratch scratch;
  const auto replay = [&](const char* last) {
    return Expect(0, {"replay", scratch.path, "--to", last, "--waves"});
  };
  Expect(0, {"sim", "latency", "--iters", "1", "--out", scratch.path});
  replay("10");
  const std::string first = ContentsOf(scratch / "waves.fst");
  CHECK_THAT(replay("20"), ContainsSubstring(scratch / "waves.gtkw"));
  const std::string second = ContentsOf(scratch / "waves.fst");
  CHECK(second != first);

  // As after a change to the RTL, twice.
  for (const std::string folder : {"", "replay/"}) {
    std::ofstream(scratch / (folder + ".waves.fst.rtl")) << "another fingerprint";
    const std::string kept = ContentsOf(scratch / (folder + "waves.fst"));
    CHECK_THAT(replay("30"),
               ContainsSubstring(folder.empty() ? "replay/waves.gtkw" : "replay-2/waves.gtkw"));
    CHECK((ContentsOf(scratch / (folder + "waves.fst")) == kept));
  }
  CHECK((ContentsOf(scratch / "waves.fst") == second));
}

TEST_CASE("a replay keeps another record's waves, and puts none beside another record") {
  const Scratch scratch;
  for (const char* seed : {"1", "2"}) {
    Expect(0, {"sim", "latency", "--iters", seed, "--out", scratch / seed});
  }
  const auto replay = [&](const char* run, const char* out) {
    return Expect(0, {"replay", scratch / run, "--to", "10", "--waves", "--out", scratch / out});
  };
  CHECK_THAT(replay("1", "keep"), ContainsSubstring("keep/waves.gtkw"));
  CHECK_THAT(replay("2", "keep"), ContainsSubstring("keep/replay/waves.gtkw"));
  CHECK_THAT(replay("1", "2"), ContainsSubstring("2/replay/waves.gtkw"));
}

TEST_CASE("a replay that has nothing to show leaves the last one's files") {
  const Scratch scratch;
  Expect(1, {"sim", "latency", "--iters", "1", "--loss", "1", "--out", scratch.path});
  Expect(0, {"replay", scratch.path, "--to", "10", "--waves", "--pcap"});
  const std::string waves = ContentsOf(scratch / "waves.fst");
  CHECK_THAT(Expect(2, {"replay", scratch.path, "--from", "1000000", "--to", "1000100", "--waves",
                        "--pcap"}),
             ContainsSubstring("the hardware was idle"));
  CHECK((ContentsOf(scratch / "waves.fst") == waves));
  CHECK(fs::exists(scratch / "wire.pcap"));
}

TEST_CASE("a view of the last cycle ends within the waves, as GTKWave needs") {
  const Scratch scratch;
  Expect(0, {"sim", "latency", "--iters", "1", "--out", scratch.path});
  const uint64_t last = tb::ChunkReader(scratch.path).end_cycle() - 1;
  Expect(0, {"replay", scratch.path, "--around", std::to_string(last)});
  const std::string dump = Program({"fst2vcd", scratch / "waves.fst"}).Expect(0);
  const uint64_t end = std::stoull(dump.substr(dump.rfind("\n#") + 2));
  for (const char* name : {"waves.gtkw", "payload-in.gtkw"}) {
    const std::string view = ContentsOf(scratch / name);
    const auto start = static_cast<double>(NumberAfter(view, "[timestart] "));
    // The zoom is such that 200 pixels show 2^-zoom ns, and the waves get about 1000.
    const double shown = 5 * std::exp2(-std::stod(view.substr(view.find("\n*") + 2)));
    CHECK(start + (1.05 * shown) < end);
    CHECK(start + (0.95 * shown) > last * tb::kNanosecondsPerCycle);
  }
}

TEST_CASE("waves that were cut short are an error") {
  const Scratch scratch;
  Expect(0, {"sim", "bandwidth", "--iters", "3", "--out", scratch.path});
  // A limit on the size of files stands in for a full disk: at the start, or part of the way.
  const char* const script = R"(ulimit -f "$1"; exec "$BELFRY" replay "$0" --waves)";
  CHECK_THAT(Program({"bash", "-c", script, scratch.path, GENERATE("100", "1100")}).Expect(2),
             ContainsSubstring("waves.fst: File too large"));
  CHECK_FALSE(fs::exists(scratch / "waves.fst"));
}

TEST_CASE("a signal triggers the waves in the first cycle in which it has its value") {
  Recording run;
  for (int count = 0; count < 30; ++count) {
    run.Write(64);
    run.pair.a.send_cq.Await();
  }
  uint64_t frame_end = 0;
  run.simulation.system().hooks().on_frame = [&](unsigned sender, auto) {
    if (sender == 0) frame_end = run.simulation.cycle();
  };
  run.Write(2);
  run.pair.a.send_cq.Await();
  run.End();

  // That frame has 14 bytes in its second beat: 70 of headers, 4 of payload and pad, 4 of ICRC.
  const std::string text =
      Expect(0, {"replay", run.scratch.path, "--waves-on",
                 "signal:host0.belfry_nic.tx_tkeep_o[63:0]=0x3fff,host0.tx_tvalid_o=1"});
  CHECK(NumberAfter(text, "Triggered at cycle ") == frame_end);
  CHECK(fs::exists(run.scratch / "waves.fst"));
}

TEST_CASE("a signal trigger knows struct members and enums, and helps with mistakes") {
  const Scratch scratch;
  const auto run = [&](int status, const std::string& condition) {
    return Expect(status, {"sim", "latency", "--iters", "1", "--out", scratch / "out", "--waves-on",
                           "signal:" + condition});
  };
  CHECK_THAT(run(2, "host0.u_cqe_writr.write_valid=1"),
             ContainsSubstring("the nearest are host0.u_cqe_writer.write_valid_o,"));
  CHECK_THAT(run(2, "host2.time_i=1"), ContainsSubstring("no signal host2.time_i"));
  CHECK_THAT(run(2, "host0.tx_tvalid_o=2"), ContainsSubstring("give a 1-bit number"));
  CHECK_THAT(run(2, "host0.u_cqe_writer.completion_i.kind=Armed"), ContainsSubstring("CqeArmed"));
  CHECK_THAT(run(2, "host0.tx_tvalid_o"), ContainsSubstring("needs PATH=VALUE"));
  CHECK_FALSE(fs::exists(scratch / "out"));
  CHECK_THAT(run(0, "host0.u_cqe_writer.completion_i.kind=CqeArmed"),
             ContainsSubstring("triggered at cycle"));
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
