// Records of format 1 open in every later release. The expected figures are those that the release
// which made them printed.
#include <regex>

#include "tests/support/program.h"

namespace belfry {
namespace {

const std::string kRecords = "tests/data/records/";

size_t LinesWith(const std::string& text, const std::string& part) {
  std::istringstream lines(text);
  size_t count = 0;
  for (std::string line; std::getline(lines, line);) count += line.find(part) != std::string::npos;
  return count;
}

TEST_CASE("explain finds the failed requests of a record of format 1") {
  const std::string text = Expect(0, {"explain", kRecords + "errors", "--all"});
  CHECK_THAT(text, ContainsSubstring("870 succeeded, 12 failed, 1199 flushed, 0 unfinished"));
  CHECK_THAT(text, ContainsSubstring(ContentsOf(kRecords + "errors/failed.txt")));
}

TEST_CASE("log shows every request and page fault of a record of format 1") {
  CHECK(LinesWith(Expect(0, {"log", kRecords + "errors"}), ": succeeded") == 870);
  CHECK(LinesWith(Expect(0, {"log", kRecords + "paging"}), "MMU           page fault: ") == 13);
}

TEST_CASE("a record of format 1 replays to its end, or to where the RTL now differs") {
  Belfry replay({"replay", kRecords + GENERATE("errors", "paging")});
  const int status = replay.Finish();
  INFO(replay.output());
  const std::regex verdict(status == 0 ? "Every output of the RTL is as recorded"
                                       : "First difference at cycle \\d+: .* port \\w+");
  CHECK((status == 0 || status == 1));
  CHECK(std::regex_search(replay.output(), verdict));
}

}  // namespace
}  // namespace belfry
