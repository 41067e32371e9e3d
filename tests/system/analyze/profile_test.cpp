// `belfry profile`, on loads whose limit is known from how they are made.
#include <numeric>

#include "tb/analyze/profile_report.h"
#include "tests/system/analyze/recording.h"

namespace belfry {
namespace {

analyze::Profile ProfileOf(Recording& run) {
  tb::ChunkReader record = run.End();
  return analyze::MeasureProfile(record, {});
}

TEST_CASE("profile names what limits each kind of run") {
  const auto [words, verdict] = GENERATE(table<Words, Words>({
      {{"bandwidth", "--iters", "12", "--huge-pages"}, {"Limited by host 0's wire out"}},
      {{"latency", "--iters", "10"}, {"Limited by latency"}},
      {{"bandwidth", "--op", "read", "--size", "64", "--iters", "200", "--memory-latency", "400"},
       {"Limited by latency", "max_rd_atomic"}},
      {{"bandwidth", "--size", "4096", "--iters", "20", "--loss", "0.2"},
       {"Limited by retransmission"}},
      {{"bandwidth", "--op", "atomic", "--iters", "1000", "--qps", "8", "--span", "64M"},
       {"Limited by host 1's receive engine", "atomics' words"}},
      {{"latency", "--iters", "10", "--fabric", "ethernet", "--link-delay", "20us"},
       {"Limited by the network's delay"}},
      {{"latency", "--loss", "0.05"}, {"Limited by retransmission", "resend timer ran out"}},
      {{"bandwidth", "--size", "64", "--iters", "1000"}, {"Limited by host 1's receive engine"}},
      {{"bandwidth", "--iters", "6", "--back-pressure", "0.7"}, {"the host's bus"}},
  }));
  const Scratch scratch;
  Words run = {"sim", "--out", scratch.path};
  run.insert(run.begin() + 1, words.begin(), words.end());
  Expect(0, run);
  const std::string text = Expect(0, {"profile", scratch.path});
  const std::string sentences = text.substr(0, text.find("The hardware's time"));
  for (const std::string& part : verdict) CHECK_THAT(sentences, ContainsSubstring(part));
}

TEST_CASE("profile shows the lookahead as blocked while atomics back up in it") {
  const Scratch scratch;
  Expect(0, {"sim", "bandwidth", "--op", "atomic", "--iters", "1000", "--qps", "16", "--span",
             "64M", "--regions", "16", "--out", scratch.path});
  const std::string text = Expect(0, {"profile", scratch.path});
  const size_t row = text.find("host 1  receive lookahead");
  CHECK_THAT(text.substr(row, text.find('\n', row) - row),
             ContainsSubstring("blocked by the receive engine"));
}

TEST_CASE("profile names translation misses, and measures one memory latency for each") {
  // Each send goes to a page whose table line no other has brought in, and through a second SGE,
  // which the NIC does not translate ahead.
  constexpr uint64_t kSends = 60;
  constexpr uint64_t kStride = 8 * 4096;
  const Scratch scratch;
  cli::Simulation simulation({.system = {.out = scratch.path}});
  Node first(Booted(simulation), 0);
  Node second(simulation, 1);
  Pair pair(first, second, {.sges = 2}, {}, (kSends + 1) * kStride);
  const uint64_t misses_before = second.Counter("rx_tlb_misses");
  for (uint64_t index = 0; index < kSends; ++index) {
    pair.b.qp.PostReceive(index,
                          {pair.b.buffer.Sge(0, 1), pair.b.buffer.Sge((index + 1) * kStride, 64)});
  }
  for (uint64_t index = 0; index < kSends; ++index) {
    pair.a.qp.Post({.sges = {pair.a.buffer.Sge(0, 64)}});
  }
  for (uint64_t index = 0; index < kSends; ++index) pair.a.send_cq.Await();
  const uint64_t misses = second.Counter("rx_tlb_misses") - misses_before;
  simulation.system().Close();

  tb::ChunkReader record(scratch.path);
  const analyze::Profile profile = analyze::MeasureProfile(record, {});
  CHECK_THAT(analyze::VerdictOf(profile).at(0),
             ContainsSubstring("host 1's receive engine, which waits for translation misses"));
  const auto engine = std::ranges::find_if(profile.stages, [](const auto& stage) {
    return stage.host == 1 && stage.name == "receive engine";
  });
  REQUIRE(misses >= kSends);
  const uint64_t each = engine->reasons.at("waits for translation misses") / kSends;
  CHECK(each >= simulation.options().system.memory_latency);
  CHECK(each <= simulation.options().system.memory_latency + 10);
}

TEST_CASE("profile blames software for the time between requests, and times each request") {
  Recording run;
  uint64_t longest = 0;
  for (int count = 0; count < 10; ++count) {
    run.simulation.RunFor(10'000);
    const uint64_t posted = run.simulation.cycle();
    run.simulation.system().hooks().on_frame = [&](unsigned sender, auto) {
      if (sender == 1) longest = std::max(longest, run.simulation.cycle() - posted);
    };
    run.Write(count == 7 ? 60'000 : 64);
    run.pair.a.send_cq.Await();
  }
  run.simulation.system().hooks().on_frame = nullptr;
  const analyze::Profile profile = ProfileOf(run);
  CHECK_THAT(analyze::VerdictOf(profile).at(0), ContainsSubstring("Limited by software"));
  CHECK(profile.requests == 10);
  CHECK(profile.bytes == 60'000 + (9 * 64));
  uint64_t cycles = 0;
  for (const analyze::TimeShare& share : analyze::TimeSharesOf(profile)) cycles += share.cycles;
  CHECK(cycles == profile.window.to - profile.window.from);
  for (const analyze::StageProfile& stage : profile.stages) {
    CHECK(std::accumulate(stage.cycles.begin(), stage.cycles.end(), uint64_t{0}) ==
          profile.working);
  }

  // The long one is done when its ACK has crossed the switch, and is the only one above 90%.
  const analyze::Distribution& total = profile.latencies.at(0).total;
  CHECK(total.Percentile(99) > longest);
  CHECK(total.Percentile(99) < longest + 20);
  CHECK(total.Percentile(90) < longest - 400);
}

TEST_CASE("profile blames RNR NAKs when receives are late") {
  Recording run;
  run.pair.a.qp.Post({.sges = {run.pair.a.buffer.Sge(0, 64)}});
  run.simulation.RunFor(20'000);
  run.pair.b.qp.PostReceive(1, {run.pair.b.buffer.Sge(0, 64)});
  run.pair.a.send_cq.Await();
  CHECK_THAT(analyze::VerdictOf(ProfileOf(run)).at(0), ContainsSubstring("Limited by RNR NAKs"));
}

TEST_CASE("profile's page needs no other file, and a folder's name stays text") {
  const Scratch scratch;
  const std::string out = scratch / "<b>&run";
  Expect(0, {"sim", "latency", "--iters", "2", "--out", out});
  Expect(0, {"profile", out});
  const std::string page = ContentsOf(out + "/profile.html");
  CHECK_THAT(page, ContainsSubstring("<svg") && ContainsSubstring("&#60;b&#62;&#38;run") &&
                       !ContainsSubstring("src=") && !ContainsSubstring("href="));
  CHECK_THAT(Expect(2, {"profile", out, "--from", "99999999"}),
             ContainsSubstring("the traffic is in"));
  CHECK_THAT(Expect(0, {"profile", out, "--from", "0", "--to", "100"}),
             ContainsSubstring("no request succeeded"));
}

}  // namespace
}  // namespace belfry
