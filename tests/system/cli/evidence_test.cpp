// What a run leaves in its folder, and what it leaves alone.
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "tests/support/program.h"

namespace belfry {
namespace {

namespace fs = std::filesystem;
using Snapshot = std::map<std::string, std::string>;

Snapshot FilesIn(const std::string& folder) {
  Snapshot files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    files[entry.path()] = entry.is_directory() ? "" : ContentsOf(entry.path());
  }
  return files;
}

Words ShortRun(const std::string& out, const Words& more = {}) {
  Words words = {"sim", "latency", "--iters", "1", "--out", out};
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

// The script gets the folder as $1.
Program Shell(const std::string& script, const Scratch& scratch) {
  return Program({"bash", "-c", script, "bash", scratch.path});
}

// A simulator that is killed cannot remove its sockets, so they go in a folder of the test's.
Program Up(const Scratch& out, const Scratch& runtime, const std::string& options = "") {
  const char* const script =
      R"(export XDG_RUNTIME_DIR="$1"; exec "$BELFRY" up --name "test$$" --out "$0" $2)";
  return Program({"bash", "-c", script, out.path, runtime.path, options});
}

TEST_CASE("a dry or refused run leaves an earlier run as it was, and makes no folder") {
  const auto [status, words] = GENERATE(table<int, Words>({
      {0, {"sim", "latency", "--dry-run", "--pcap"}},
      {2, {"sim", "latency", "--size", "many"}},
      {2, {"sim", "bandwidth", "--qps", "5000"}},
      {2, {"sim", "errors", "--loss", "0.1", "--waves"}},
      {2, {"run", "--ethernet", "/nonexistent/socket", "--", "true"}},
  }));
  const Scratch scratch;
  Expect(0, ShortRun(scratch / "old", {"--pcap"}));
  const Snapshot before = FilesIn(scratch.path);
  for (const char* out : {"old", "new/folder"}) {
    Words command = words;
    command.insert(command.begin() + 1, {"--out", scratch / out});
    Expect(status, command);
    CHECK((FilesIn(scratch.path) == before));
  }
}

TEST_CASE("a timeline is written whole or not at all, and replaces no other tool's") {
  const Scratch scratch;
  const std::string file = scratch / "mine.json";
  Expect(0, ShortRun(scratch.path));
  for (int times = 0; times < 2; ++times) Expect(0, {"log", scratch.path, "--timeline-file", file});
  std::ofstream(scratch / "other.json") << R"({"traceEvents":[]})";
  const Snapshot before = FilesIn(scratch.path);

  const auto after = [&](const std::string& step, const std::string& path) {
    const std::string script = step + R"(; exec "$BELFRY" log "$0" --timeline-file "$1")";
    return Program({"bash", "-c", script, scratch.path, path}).Expect(2);
  };
  CHECK_THAT(after("ulimit -f 1", file), ContainsSubstring("mine.json: File too large"));
  CHECK_THAT(after("true", "/dev/full"), ContainsSubstring("/dev/full: No space left"));
  CHECK_THAT(after("true", scratch / "other.json"), ContainsSubstring("no timeline of Belfry's"));
  // A Ctrl-C that is blocked outlasts exec, and so is certain to be there during the writing.
  CHECK_THAT(
      Program({"env", "--default-signal=INT", "--block-signal=INT", "bash", "-c",
               R"(kill -INT $$; exec "$BELFRY" log "$0" --timeline-file "$1")", scratch.path, file})
          .Expect(2),
      ContainsSubstring("interrupted"));
  CHECK((FilesIn(scratch.path) == before));
}

TEST_CASE("a run removes the last run's files, and neither removes nor replaces any other") {
  const Scratch scratch;
  Expect(0, ShortRun(scratch.path, {"--waves"}));
  for (const char* name : {"wire.pcap", "timeline.json"}) std::ofstream(scratch / name) << "mine";
  fs::copy_file(scratch / "waves.gtkw", scratch / "mine.gtkw");
  Expect(0, ShortRun(scratch.path));
  CHECK(!fs::exists(scratch / "waves.fst"));
  CHECK(!fs::exists(scratch / "transport.gtkw"));
  CHECK(fs::exists(scratch / "mine.gtkw"));
  CHECK(ContentsOf(scratch / "timeline.json") == "mine");

  const Snapshot before = FilesIn(scratch.path);
  CHECK_THAT(Expect(2, ShortRun(scratch.path, {"--pcap"})),
             ContainsSubstring("wire.pcap: Belfry did not write"));
  CHECK((FilesIn(scratch.path) == before));
  CHECK(ContentsOf(scratch / "wire.pcap") == "mine");
}

TEST_CASE("a view that the user has saved over is kept under another name") {
  const Scratch scratch;
  Expect(0, ShortRun(scratch.path, {"--waves"}));
  std::ofstream(scratch / "waves.gtkw") << "my signals";
  CHECK_THAT(Expect(0, ShortRun(scratch.path, {"--waves"})), ContainsSubstring("is kept as"));
  CHECK(ContentsOf(scratch / "waves.edited-1.gtkw") == "my signals");
  CHECK_THAT(ContentsOf(scratch / "waves.gtkw"), ContainsSubstring("[dumpfile]"));
}

TEST_CASE("a large file that differs in one byte in its middle is kept") {
  const Scratch scratch;
  const Words run = {"sim", "bandwidth", "--iters", "8", "--pcap", "--out", scratch.path};
  Expect(0, run);
  std::string capture = ContentsOf(scratch / "wire.pcap");
  REQUIRE(capture.size() > 8 * 65536);
  capture[capture.size() / 2] ^= 1;
  std::ofstream(scratch / "wire.pcap") << capture;
  Expect(0, run);
  CHECK((ContentsOf(scratch / "wire.edited-1.pcap") == capture));
}

TEST_CASE("what a killed run was writing is kept, since the user may have replaced it") {
  const Scratch scratch;
  const Scratch runtime;
  Program killed = Up(scratch, runtime, "--pcap");
  killed.Await("hosts are up");
  kill(killed.pid(), SIGKILL);
  killed.Finish();
  std::ofstream(scratch / "wire.pcap") << "mine";
  Expect(0, ShortRun(scratch.path));
  CHECK(ContentsOf(scratch / "wire.unfinished-1.pcap") == "mine");
  CHECK(!fs::exists(scratch / "wire.pcap"));
}

TEST_CASE("a run's files are known in a folder that has lost its list") {
  const Scratch scratch;
  Expect(0, ShortRun(scratch.path, {"--waves"}));
  Expect(0, {"profile", scratch.path});
  REQUIRE(fs::remove(scratch / ".belfry-files"));
  std::ofstream(scratch / "wire.pcap") << "mine";
  Expect(0, ShortRun(scratch.path));
  for (const auto& left : fs::directory_iterator(scratch.path)) {
    CHECK(!std::set<fs::path>{".fst", ".gtkw", ".html"}.contains(left.path().extension()));
  }
  CHECK(ContentsOf(scratch / "wire.pcap") == "mine");
}

TEST_CASE("a folder has one writer, until that one ends, however it ends") {
  const Scratch scratch;
  const Scratch runtime;
  Program first = Up(scratch, runtime);
  first.Await("hosts are up");
  CHECK_THAT(Expect(2, ShortRun(scratch.path)), ContainsSubstring("another belfry is writing"));
  kill(first.pid(), GENERATE(SIGTERM, SIGKILL));
  first.Finish();
  Expect(0, ShortRun(scratch.path));
  Expect(0, {"replay", scratch.path});
}

TEST_CASE("the temporary record of a killed run goes with the next, and a live run's stays") {
  const Scratch temporary;
  const Scratch runtime;
  const auto with_gates = [&](const std::string& command) {
    const char* const script =
        R"(export TMPDIR="$0" XDG_RUNTIME_DIR="$1"; exec "$BELFRY" $2 --check-gates)";
    return Program({"bash", "-c", script, temporary.path, runtime.path, command});
  };
  Program killed = with_gates("up --name gates" + std::to_string(getpid()));
  killed.Await("hosts are up");
  with_gates("sim latency --iters 1").Expect(0);
  CHECK(!fs::is_empty(temporary.path));
  kill(killed.pid(), SIGKILL);
  killed.Finish();
  with_gates("sim latency --iters 1").Expect(0);
  CHECK(fs::is_empty(temporary.path));
}

TEST_CASE("a run whose reader has gone still finishes its files") {
  const Scratch scratch;
  // The pipe is closed before the run starts. The run fails, so it prints on both streams.
  Shell(R"(exec 3> >(:); wait $!
           "$BELFRY" sim bandwidth --iters 1 --size 64 --loss 1 --waves --out "$1" >&3 2>&3)",
        scratch)
      .Finish();
  CHECK_THAT(ContentsOf(scratch / "report.json"), ContainsSubstring("\"passed\": false"));
  CHECK(fs::exists(scratch / "waves.gtkw"));
  CHECK_THAT(Expect(0, {"explain", scratch.path}), !ContainsSubstring("cut short"));
}

TEST_CASE("a file that does not fit gives status 2, its name and the cause") {
  const auto [options, cause] = GENERATE(table<std::string, std::string>({
      {"sim bandwidth --iters 20", "record.bin: File too large"},
      {"sim bandwidth --iters 20 --no-record --pcap", "wire.pcap: File too large"},
      {"sim latency --iters 1 --no-record >/dev/full", "standard output: No space left"},
  }));
  const Scratch scratch;
  CHECK_THAT(Shell(R"(ulimit -f 64; "$BELFRY" )" + options + R"( --out "$1")", scratch).Expect(2),
             ContainsSubstring(cause));
}

// The sample was written by Belfry 0.1.0. Later releases may add keys.
TEST_CASE("a report has every key of format 1, with the same type") {
  const Scratch scratch;
  Expect(0, ShortRun(scratch.path));
  const auto report = nlohmann::json::parse(ContentsOf(scratch / "report.json")).flatten();
  const auto sample = nlohmann::json::parse(ContentsOf("tests/data/report_1.json")).flatten();
  CHECK(report.at("/version") == 1);
  for (const auto& [key, value] : sample.items()) {
    INFO(key);
    REQUIRE(report.contains(key));
    if (!value.is_null()) CHECK(std::string(report.at(key).type_name()) == value.type_name());
  }
}

}  // namespace
}  // namespace belfry
