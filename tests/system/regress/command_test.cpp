// Scenario files and `belfry regress`, as a user runs them.
#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <string>

#include "tests/support/program.h"

namespace belfry {
namespace {

namespace fs = std::filesystem;

// Only the last of its entries matters: that request fails in another way than expected.
constexpr const char* kWrongExpectation = R"(version = 1
qp = [{ name = "good" }, { name = "bad", expect = "LOC_PROT_ERR" }]
traffic = [
  { qp = "good", op = "send", size = 100, count = 3 },
  { qp = "bad", op = "read", size = 8 },
  { qp = "bad", op = "write", size = 64, flaw = "remote_key" },
]
[system]
memory_jitter = 10
)";

size_t Count(const std::string& text, const std::string& part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

TEST_CASE("the repository's scenarios pass") {
  for (const auto& file : fs::directory_iterator("tests/scenarios")) {
    CHECK_THAT(Expect(0, {"sim", file.path()}), ContainsSubstring("PASSED"));
  }
}

TEST_CASE("without a driver, the NIC and the switch match their models") {
  const std::string workload = GENERATE("random-registers", "random-queues", "random-ntb");
  Expect(0, {"sim", workload, "--random-state"});
  Expect(0, {"sim", workload, "--random-state", "--seed", "2", "--hosts", "6", "--memory-latency",
             "10", "--memory-jitter", "40", "--back-pressure", "0.3"});
}

TEST_CASE("the suites of speed pass, and --within fails a run that is one cycle late") {
  const Scratch folder;
  Expect(0, {"regress", "--only", "rate,incast,isolation", "--seeds", "1..2", "--out",
             folder / "regress"});
  Expect(0, {"sim", "bandwidth", "--iters", "2", "--out", folder / "run"});
  const auto report = nlohmann::json::parse(std::ifstream(folder / "run/report.json"));
  const auto cycles = report["figures"]["traffic_cycles"].get<uint64_t>();
  Expect(0, {"sim", "bandwidth", "--iters", "2", "--within", std::to_string(cycles)});
  CHECK_THAT(
      Expect(1, {"sim", "bandwidth", "--iters", "2", "--within", std::to_string(cycles - 1)}),
      ContainsSubstring("--within allows"));
  Expect(1, {"sim", "incast", "--iters", "4", "--within", "100"});
}

TEST_CASE("explain blames sound hardware for nothing that is done to its queues") {
  const std::string seed = GENERATE("1", "2", "3");
  const Scratch folder;
  Expect(0, {"sim", "random-queues", "--seed", seed, "--out", folder.path});
  CHECK_THAT(Expect(0, {"explain", folder.path}), !ContainsSubstring("broke its own rules"));
}

TEST_CASE("regress --list gives each test's command, and touches nothing") {
  const Scratch folder;
  const std::string output = Expect(0, {"regress", "--list", "--only", "random-q,directed-tour",
                                        "--seeds", "4..5", "--out", folder / "out"});
  CHECK((output.starts_with("random-queues-4: ") && std::ranges::count(output, '\n') == 4));
  CHECK_THAT(output,
             ContainsSubstring("\ndirected-tour-5: ") && ContainsSubstring(" sim random-queues "));
  CHECK(!fs::exists(folder / "out"));
}

TEST_CASE("the command line overrides a scenario, whose values it checks as its own") {
  const Scratch folder;
  const std::string path = folder / "s.toml";
  const std::string text =
      "version = 1\nworkload = \"latency\"\n[options]\niters = 2\n[system]\nseed = 7\n";
  std::ofstream(path) << text;
  CHECK_THAT(Expect(0, {"sim", path}),
             ContainsSubstring("seed 7") && ContainsSubstring("2 messages"));
  CHECK_THAT(Expect(0, {"sim", path, "--seed", "1", "--iters", "3"}),
             ContainsSubstring("seed 1") && ContainsSubstring("3 messages"));
  std::ofstream(path) << text << "loss = 2\n";
  CHECK_THAT(Expect(2, {"sim", path}), ContainsSubstring("s.toml:7: loss takes a probability"));
  std::ofstream(path) << text << "[[counter]]\nhost = 0\nname = \"tx_frames\"\nmax = 1\n";
  CHECK_THAT(Expect(1, {"sim", path}),
             ContainsSubstring("tx_frames of host 0: 2; expected 0 to 1"));
  CHECK_THAT(Expect(2, {"sim", folder / "none.toml"}), ContainsSubstring("No such file"));
}

TEST_CASE("a mistake in a scenario stops the regression before it starts") {
  const Scratch folder;
  std::ofstream(folder / "._s.toml") << "an archiver's, and no scenario";
  for (const auto& [text, complaint] :
       {std::pair{"[system]\nloss = 2", "s.toml:4: loss takes a probability"},
        {"[[counter]]\nhost = 0\nname = \"x\"\nmin = 1", "s.toml:3: host 0 has no counter"}}) {
    std::ofstream(folder / "s.toml") << "version = 1\nworkload = \"latency\"\n" << text;
    CHECK_THAT(Expect(2, {"regress", "--scenarios", folder.path, "--out", folder / "out"}),
               ContainsSubstring(complaint));
    CHECK(!fs::exists(folder / "out"));
  }
}

TEST_CASE("a failure gets its command, its waves and a shrunk scenario") {
  const Scratch folder;
  std::ofstream(folder / "wrong.toml") << kWrongExpectation;
  const std::string output =
      Expect(1, {"regress", "--scenarios", folder / "wrong.toml", "--only", "wrong", "--seeds",
                 "5..6", "--jobs", "1", "--triage", "1", "--out", folder / "out"});
  CHECK_THAT(output, ContainsSubstring("wrong.toml --seed 6") && ContainsSubstring("2 failures: "));
  CHECK(fs::file_size(folder / "out/failures/wrong-5/waves.fst") > 0);
  const std::string shrunk = ContentsOf(folder / "out/failures/wrong-5/shrunk.toml");
  CHECK((Count(shrunk, "[[qp]]") == 1 && Count(shrunk, "[[traffic]]") == 1 &&
         Count(shrunk, "jitter") == 0));
  CHECK_THAT(Expect(1, {"sim", folder / "out/failures/wrong-5/shrunk.toml"}),
             ContainsSubstring("REM_ACCESS_ERR"));
  CHECK(Count(ContentsOf(folder / "out/junit.xml"), "<failure ") == 2);
  CHECK_THAT(ContentsOf(folder / "out/report.html"), ContainsSubstring("1 cause<"));
}

TEST_CASE("a run with every clock gate open gives the same outputs, and --checkers is accepted") {
  CHECK_THAT(Expect(0, {"sim", "random", "--iters", "60", "--size", "3000", "--odp", "--loss",
                        "0.02", "--back-pressure", "0.2", "--random-state", "--check-gates"}),
             ContainsSubstring("PASSED"));
  CHECK_THAT(Expect(2, {"sim", "tour", "--check-gates", "--no-record"}),
             ContainsSubstring("needs the record"));
  CHECK_THAT(Expect(0, {"sim", "latency", "--iters", "3", "--checkers"}),
             ContainsSubstring("PASSED"));
}

TEST_CASE("shards share the tests out, and a resumed run merges them") {
  const Scratch folder;
  const auto regress = [&](Words words) {
    words.insert(words.begin(),
                 {"regress", "--only", "random", "--seeds", "1..5", "--out", folder.path});
    return Expect(0, words);
  };
  CHECK_THAT(regress({"--shard", "1/3"}), ContainsSubstring("2 of 2 passed"));
  CHECK_THAT(regress({"--shard", "3/3"}), ContainsSubstring("1 of 1 passed"));
  std::ofstream(folder / "results/random-2.json") << "{\"fingerprint\": \"0";
  CHECK_THAT(regress({"--resume"}), ContainsSubstring("3 of 5 tests are already done"));
  CHECK(Count(ContentsOf(folder / "junit.xml"), "<testcase ") == 5);
}

TEST_CASE("an interrupted regression reports what it has, and a slow test is cut off") {
  const Scratch folder;
  std::ofstream(folder / "slow.toml")
      << "version = 1\nworkload = \"bandwidth\"\noptions.iters = 1000000\n";
  Belfry belfry({"regress", "--scenarios", folder / "slow.toml", "--only", "slow", "--jobs", "1",
                 "--time-limit", "1", "--out", folder / "out"});
  belfry.Await("FAIL slow, seed 1: over the time limit");
  kill(belfry.pid(), SIGINT);
  CHECK_THAT(belfry.Expect(130), ContainsSubstring("--resume"));
  CHECK(Count(ContentsOf(folder / "out/junit.xml"), "<skipped ") > 90);
}

TEST_CASE("wrong options of regress give one line and status 2") {
  for (const Words& options : {Words{"--seeds", "5..1"},
                               {"--seeds", "1-5"},
                               {"--shard", "0/2"},
                               {"--shard", "3/2"},
                               {"--only", "nothing"},
                               {"--scenarios", "docs"},
                               {"--out", "/proc/none"}}) {
    const std::string output = Expect(2, {"regress", options[0], options[1]});
    CHECK(std::ranges::count(output, '\n') == 1);
    CHECK_THAT(output, ContainsSubstring(options[1]));
  }
}

TEST_CASE("tshark decodes every frame of the tour as RoCE") {
  const Scratch folder;
  Expect(0, {"sim", "tour", "--pcap", "--out", folder.path});
  const auto frames = [&](const std::string& filter) {
    return Count(Program({"tshark", "-r", folder / "wire.pcap", "-o", "ip.check_checksum:TRUE",
                          "-Y", filter, "-T", "fields", "-e", "frame.protocols"})
                     .Expect(0),
                 "eth:");
  };
  CHECK(frames("infiniband.bth") > 100);
  CHECK(frames("!infiniband.bth || _ws.malformed || ip.checksum.status == 0") == 0);
}

}  // namespace
}  // namespace belfry
