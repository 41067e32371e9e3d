// Scenario files, the shrinker and the reports.
#include "sw/workloads/scenario.h"

#include <algorithm>
#include <string>

#include "tb/regress/child.h"
#include "tb/regress/random.h"
#include "tb/regress/registry.h"
#include "tb/regress/result.h"
#include "tb/regress/scenario_file.h"
#include "tb/regress/scenario_words.h"
#include "tb/regress/shrink.h"
#include "tests/system/rig.h"

namespace belfry::test {
namespace {

using namespace regress;  // NOLINT(google-build-using-namespace)

const std::string kHead = "version = 1\n[[qp]]\nname = \"a\"\n";
const std::string kWrite = "[[traffic]]\nqp = \"a\"\nop = \"write\"\n";

Scenario Drawn(uint64_t seed) {
  Settings settings(FindWorkload("random").options, seed);
  return DrawScenario(settings.Set("odp", seed % 2 == 0 ? "1" : "0").Set("link-faults", "1"), 2,
                      true);
}

TEST_CASE("a scenario reads as people save it") {
  const Scenario scenario = ParseScenario(
      "\xef\xbb\xbfversion = 1 # [[[[[[[[[[ .........\r\n"
      "description = '''caf\xc3\xa9 [[[[[[[[[[\r\n.........'''\r\n"
      "qp = [{ name = \"a\", type = \"RC\", mtu = \"1KiB\", expect = \"retry_exc_err\" }]\r\n"
      "system.loss = 1e-2\r\n"
      "[[traffic]]\r\n\tqp = 'a'\r\nop = \"Write\"\r\nsize = \"1.5 kib\"\r\nat = \"2.5 "
      "\xc2\xb5s\"\r\ncount = 1_000",
      "f");
  CHECK((scenario.connections.at(0).path.mtu == 1024 && scenario.system.at(0).value == "0.01"));
  CHECK(scenario.connections[0].expect == std::vector{IBV_WC_RETRY_EXC_ERR});
  const TrafficSpec& traffic = scenario.traffic.at(0);
  CHECK((traffic.size == 1536 && traffic.at == 625 && traffic.count == 1000));
}

TEST_CASE("a mistake in a scenario gets the file, the line and the cause") {
  std::string deep_key = "a";
  for (int i = 0; i < 500000; ++i) deep_key += ".a";
  const std::pair<std::string, std::string> cases[] = {
      {"", "f:1: the file's top level needs the key 'version'"},
      {"version = 2\nnew = 1", "f:1: this is a version 2 scenario"},
      {"version = 1\n", "f:1: a scenario needs a workload or some [[traffic]]"},
      {"version = 1\n\n[[qp\n", "f:3: "},
      {"version = 1\n[qp]\n", "f:2: each qp must be headed [[qp]]"},
      {"version = 1\n[system]\nout = \"x\"", "f:3: unknown key 'out' in [system]"},
      {"version = 1\nworkload = \"bandwith\"", "f:2: workload must be one of tour, bandwidth"},
      {"version = 1\nworkload = \"latency\"\n[options]\nack_timeout = 32",
       "f:4: ack_timeout must be a number"},
      {kHead + "mut = 1024", "f:4: unknown key 'mut' in [[qp]], which takes name, type"},
      {kHead + "mtu = 1500", "f:4: mtu must be 256, 512"},
      {kHead + "hosts = [0, 2]", "f:4: there is no host 2"},
      {kHead + "odp = \"yes\"", "f:4: odp must be true or false, not \"yes\""},
      {kHead + "[[qp]]\nname = \"a\"", "f:5: there is already a QP named 'a'"},
      {kHead + "type = \"ud\"\n" + kWrite + "size = 1", "f:7: a UD QP can only send"},
      {kHead + "[[traffic]]\nop = \"send\"\nqp = \"b\"", "f:6: no [[qp]] has the name 'b'"},
      {kHead + kWrite, "f:4: [[traffic]] needs the key 'size'"},
      {kHead + kWrite + "size = -1", "f:7: size must be a whole number from 0 to 67108864, not -1"},
      {kHead + kWrite + "size = \"64KB\"", "the units are B, KiB, MiB and GiB"},
      {kHead + kWrite + "size = 1\nat = 20", "f:8: at must be a time"},
      {kHead + kWrite + "size = 1\nflaw = \"remote_key\"", "f:8: this flaw needs the status"},
      {kHead + kWrite + "size = 1\ncount = 16000\n" + kWrite + "size = 1",
       "f:9: a scenario has at most 16000"},
      {kHead + "[[fault]]\nkind = \"drop\"\nhost = 0\nfor = \"1s\"",
       "f:7: unknown key 'for' in [[fault]]"},
      {kHead + "[[fault]]\nkind = \"delay\"\nqp = \"a\"", "f:4: [[fault]] needs the key 'for'"},
      {kHead + "[[fault]]\nkind = \"mark\"\nhost = 0\npsn = 1", "f:7: psn needs a qp"},
      {kHead + "[[fault]]\nkind = \"drop\"\nhost = 0\nqp = \"a\"", "f:6: name a host or a qp"},
      {kHead + "multicast = true", "f:4: multicast is for UD only"},
      {kHead + "[[traffic]]\nqp = \"a\"\nop = \"send\"\nsize = 1\nwindow = \"type2\"",
       "f:8: a window is for"},
      {kHead + "type = \"uc\"\n" + kWrite + "size = 1\nflaw = \"remote_bus_error\"",
       "f:9: this flaw needs an RC QP"},
      {kHead + "implicit = true", "f:4: implicit needs odp"},
      {kHead + "srq = true\nreceive_depth = 4", "f:5: a QP on the SRQ has no receive_depth"},
      {kHead + "expect = \"REM_ACCESS_ERR\"\n" + kWrite + "size = 1\nflaw = \"window_range\"",
       "f:9: this flaw needs a window"},
      {kHead + "[[fault]]\nkind = \"moderate_cq\"\nhost = 0\nfor = \"1s\"",
       "f:7: moderate_cq holds"},
      {"\xff\xfev", "f:1: the file is UTF-16"},
      {"version = 1\nx = " + std::string(100000, '['), "f:2: nested more than 8 deep"},
      {"version = 1\n# .\n" + deep_key + " = 1", "f:3: nested more than 8 deep"},
      {std::string(5 << 20, '\n'), "f: a scenario file has at most 4 MiB"},
  };
  for (const auto& [text, complaint] : cases) {
    CHECK_THROWS_WITH(ParseScenario(text, "f"), ContainsSubstring(complaint));
  }
}

TEST_CASE("what random draws can be written down, and reads back the same") {
  for (uint64_t seed = 1; seed <= 20; ++seed) {
    Scenario scenario = Drawn(seed);
    scenario.description = "\"quoted\" \\ \n";
    const std::string text = FormatScenario(scenario);
    const Scenario again = ParseScenario(text, "f");
    CHECK((again.description == scenario.description && again.traffic.size() >= 300));
    CHECK((FormatScenario(again) == text));
  }
}

TEST_CASE("random draws every opcode, flaw, window and fault that a scenario can have") {
  std::string all;
  for (uint64_t seed = 1; seed <= 100; ++seed) {
    all += FormatScenario(Drawn(seed));
    all += FormatScenario(DrawScenario(Settings(FindWorkload("random").options, seed), 2, true));
  }
  const auto drawn = [&](std::string_view key, const auto& words) {
    for (const auto& [word, value] : words) {
      CAPTURE(word);
      // `invalidate` is drawn as random_invalidation.
      const std::string line = std::string(key) + " = \"" + std::string(word) + '"';
      CHECK((word == "invalidate" || all.find(line) != std::string::npos));
    }
  };
  drawn("type", kTypeWords);
  drawn("op", kOpcodeWords);
  drawn("window", kWindowWords);
  drawn("flaw", kFlawWords);
  drawn("kind", kFaultWords);
}

TEST_CASE("shrinking leaves only what the failure needs") {
  // A bug that takes jitter, and a long read somewhere after an inline write.
  const auto fails = [](const Scenario& candidate) {
    const auto& traffic = candidate.traffic;
    const auto write = std::ranges::find_if(traffic, [](const TrafficSpec& spec) {
      return IsWrite(spec.opcode) && (spec.flags & IBV_SEND_INLINE) != 0;
    });
    return std::ranges::count(candidate.system, "memory-jitter", &Setting::name) != 0 &&
           std::any_of(write, traffic.end(), [](const TrafficSpec& spec) {
             return spec.opcode == IBV_WR_RDMA_READ && spec.size > 200;
           });
  };
  Scenario scenario;
  for (uint64_t seed = 1; seed <= 20 && !fails(scenario); ++seed) {
    scenario = Drawn(seed);
    scenario.system = {{"loss", "0.1"}, {"memory-jitter", "30"}, {"seed", "3"}};
  }
  REQUIRE(fails(scenario));
  const Scenario shrunk = ParseScenario(FormatScenario(Shrink(scenario, fails)), "f");
  REQUIRE((fails(shrunk) && shrunk.traffic.size() == 2));
  CHECK((shrunk.traffic[1].size <= 401 && shrunk.connections.size() <= 2));
  CHECK((shrunk.faults.empty() && shrunk.system.size() == 2));
}

TEST_CASE("a scenario that is only too slow is not shrunk") {
  const Scenario timed = {.workload = "bandwidth", .options = {{"qps", "16"}, {"within", "9"}}};
  CHECK(Shrink(timed, [](const Scenario& s) { return s.options.size() == 2; }).options[0].value ==
        "16");
  CHECK(Shrink(timed, [](const Scenario&) { return true; }).options[0].value == "1");
}

TEST_CASE("reports group failures by cause, and keep names and messages as text") {
  Summary summary = {.title = "t", .not_run = {{"x", 4}}};
  for (const char* cause :
       {"byte 12 is 0x3f <script>&\"\x1b\xff", "byte 7 is 0xa0 <script>&\"\x1b\xff",
        "a.sv:10: broken", "a.sv:11: broken"}) {
    summary.results.push_back(
        {.suite = "<b>", .cause = cause, .log = "]]></pre>\xc3\xa9", .waves = "a\"b #"});
  }
  CHECK(KindOf("byte 12 is 0x3f at a.sv:17") == "byte N is N at a.sv:17");
  const std::string html = HtmlReport(summary);
  CHECK_THAT(html, ContainsSubstring("3 causes") && ContainsSubstring("href=\"a%22b%20%23\""));
  for (const std::string& report : {html, JunitReport(summary)}) {
    for (const char* raw : {"<script", "<b>", "]]>", "\x1b", "\xff"})
      CHECK_THAT(report, !ContainsSubstring(raw));
    CHECK_THAT(report,
               ContainsSubstring("&#60;script&#62;&#38;&#34;") && ContainsSubstring("\xc3\xa9"));
  }
}

}  // namespace
}  // namespace belfry::test
