// `belfry regress` skips nothing, and loses nothing.
#include <string>

#include "tb/regress/result.h"
#include "tests/support/program.h"

namespace belfry {
namespace {

namespace fs = std::filesystem;

const std::string kPasses = R"(version = 1
qp = [{ name = "a" }]
traffic = [{ qp = "a", op = "write", size = 64 }]
)";
const std::string kFails = kPasses + R"(counter = [{ host = 0, name = "tx_frames", max = 0 }])";

struct Regress : Scratch {
  void Put(const std::string& name, const std::string& text) const {
    fs::create_directories(fs::path(*this / name).parent_path());
    std::ofstream(*this / name) << text;
  }

  [[nodiscard]] Words Command(Words words) const {
    words.insert(words.begin(), {"regress", "--only", "s", "--seeds", "1", "--jobs", "1",
                                 "--shrink-time", "1", "--out", *this / "out"});
    return words;
  }
  std::string Run(int status, const Words& words) const {  // NOLINT(modernize-use-nodiscard)
    return Expect(status, Command(words));
  }
};

TEST_CASE_METHOD(Regress, "repeated options add up, and what is left out is named") {
  Put("one/s.toml", kPasses);
  Put("two/s.TOML", kFails);
  Put("two/t.toml", kPasses);
  Put("two/u.toml.txt", kFails);
  const std::string output =
      Run(1, {"--scenarios", path + "/one", "--scenarios", path + "/two", "--scenarios",
              path + "/one/s.toml", "--only", "t", "--seeds", "1..2", "--triage", "0"});
  for (const char* line : {"s.one                    2 of 2", "s.two                    0 of 2",
                           "t                        2 of 2", "not .toml files: u.toml.txt"}) {
    CHECK_THAT(output, ContainsSubstring(line));
  }
  CHECK_THAT(Run(2, {"--shard", "1/2", "--shard", "2/2"}), ContainsSubstring("only one --shard"));
}

TEST_CASE_METHOD(Regress, "a resumed run tries a time-out again, and no other failure") {
  Put("s.toml", kFails);
  const Words again = {"--scenarios", path + "/s.toml", "--triage", "0", "--resume"};
  Run(1, again);
  CHECK_THAT(Run(1, again), ContainsSubstring("1 of 1 tests are already done"));
  regress::Result result =
      regress::LoadResult(path + "/out/results/s-1.json").value_or(regress::Result{});
  result.cause = "over the time limit";
  regress::SaveResult(path + "/out/results/s-1.json", result);
  CHECK_THAT(Run(1, again), ContainsSubstring("FAIL s, seed 1: tx_frames"));
}

TEST_CASE_METHOD(Regress, "a failure's evidence outlives whatever comes after it") {
  const std::string failure = path + "/out/failures/s-1";
  const Words scenario = {"--scenarios", path + "/s.toml"};
  Put("s.toml", kFails);
  Run(1, scenario);
  const std::string waves = ContentsOf(failure + "/waves.fst");
  Put("out/failures/s-1/notes.txt", "mine");

  Expect(0, {"replay", failure, "--to", "200", "--waves"});
  CHECK_THAT(Expect(2, {"sim", failure + "/shrunk.toml", "--out", failure}),
             ContainsSubstring("a regression's evidence"));
  CHECK_THAT(Run(2, {scenario[0], scenario[1], "--scenarios", failure + "/shrunk.toml", "--only",
                     "shrunk"}),
             ContainsSubstring("copy it out"));
  CHECK((ContentsOf(failure + "/waves.fst") == waves));

  Run(1, scenario);  // the same test makes the same evidence again
  CHECK(!fs::exists(path + "/out/earlier"));
  Put("s.toml", kPasses);
  CHECK_THAT(Run(0, scenario), ContainsSubstring("Moved 1 of an earlier run's failures"));
  CHECK(!fs::exists(failure));
  CHECK(ContentsOf(path + "/out/earlier/s-1.1/notes.txt") == "mine");
  Expect(0, {"replay", path + "/out/earlier/s-1.1"});
}

TEST_CASE_METHOD(Regress, "a regression replaces no file of the user's") {
  const std::string name = GENERATE("out/report.html", "out/results/s-1.json");
  Put("s.toml", kPasses);
  Put(name, "mine");
  CHECK_THAT(Run(2, {"--scenarios", path + "/s.toml"}), ContainsSubstring("did not write"));
  CHECK(ContentsOf(*this / name) == "mine");
  CHECK(!fs::exists(path + "/out/junit.xml"));
}

TEST_CASE_METHOD(Regress, "evidence that does not fit stops the regression with status 2") {
  Put("s.toml", kFails);
  Words words = Command({"--scenarios", path + "/s.toml"});
  words.insert(words.begin(), {"bash", "-c", R"(ulimit -f 16; exec "$BELFRY" "$@")", "bash"});
  CHECK_THAT(Program(words).Expect(2), ContainsSubstring("File too large"));
}

TEST_CASE_METHOD(Regress, "a file's name stays text in everything that is written") {
  Put("in/s<b>\"$(x)\n\xff.toml", kFails);
  Run(1, {"--scenarios", path + "/in"});
  const std::string failure = path + "/out/failures/s<b>\"$(x)_\ufffd-1";
  Expect(1, {"sim", failure + "/shrunk.toml"});
  CHECK(fs::exists(failure + "/waves.gtkw"));
  CHECK_THAT(ContentsOf(path + "/out/report.html"), !ContainsSubstring("<b>"));
  Program({"python3", "-c", "import sys, xml.dom.minidom as x; x.parse(sys.argv[1])",
           path + "/out/junit.xml"})
      .Expect(0);
}

TEST_CASE_METHOD(Regress, "deep nesting is refused, however the strings before it end") {
  const std::string value =
      GENERATE(R"("a")", R"("a\\")", "'a\\'", R"("""a"""")", R"("""a""""")", "'''a''''", "'#'");
  std::string key;
  for (int depth = 0; depth < 200'000; ++depth) key += "a.";
  Put("s.toml", "version = 1\nx = { y = " + value + ", " + key + "a = 1 }\n");
  CHECK_THAT(Expect(2, {"sim", path + "/s.toml"}), ContainsSubstring("s.toml:2: nested more than"));
}

// A sanitizer reserves terabytes.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST_CASE_METHOD(Regress, "a scenario of 400 QPs fits in 4 GB of address space") {
  std::string text = "version = 1\n";
  for (int qp = 0; qp < 400; ++qp) {
    const std::string name = "\"q" + std::to_string(qp) + "\"\n";
    text += "[[qp]]\nname = " + name;
    text += "[[traffic]]\nop = \"send\"\nsize = 64\nqp = " + name;
  }
  Put("s.toml", text);
  Program({"bash", "-c", R"(ulimit -v 4000000; exec "$BELFRY" sim "$0")", path + "/s.toml"})
      .Expect(0);
}
#endif

// Belfry 0.1.0 gave these verdicts, and wrote shrunk.toml. The files are never to be edited.
TEST_CASE("scenario files of format 1 keep their meaning") {
  const std::string folder = "tests/data/scenarios_1/";
  CHECK_THAT(Expect(0, {"sim", folder + "traffic.toml"}), ContainsSubstring("3 hosts, seed 4"));
  CHECK_THAT(Expect(0, {"sim", folder + "workload.toml"}), ContainsSubstring("16384 bytes"));
  CHECK_THAT(Expect(1, {"sim", folder + "shrunk.toml"}), ContainsSubstring("REM_ACCESS_ERR"));
}

TEST_CASE("failures that are traced to one block make one group") {
  const auto failure = [](const char* cause, const char* block) {
    return regress::Result{.suite = "s", .cause = cause, .block = block};
  };
  const std::string report = regress::TextReport(
      {.results = {failure("byte 3 is wrong", "receiver"), failure("stuck on QP 4", "receiver"),
                   failure("byte 70 is wrong", ""), failure("no interrupt", "")}});
  CHECK_THAT(report, ContainsSubstring("3 failures: likely block: receiver\n       2 byte N is") &&
                         ContainsSubstring("1 failure: no interrupt\n"));
}

}  // namespace
}  // namespace belfry
