// Records of format 1 open in every later release. The expected figures are those that the release
// which made them printed.
#include <regex>

#include "tests/system/analyze/recording.h"

namespace belfry {
namespace {

const std::string kRecords = "tests/data/records/";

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

TEST_CASE("a difference from a record of format 1 gives the new value") {
  // Another source address in a register write changes an input, and so the frames.
  const Scratch copy;
  tb::ChunkReader record(kRecords + "errors");
  {
    tb::ChunkWriter writer(copy / tb::kRecordName, record.header());
    const Bytes own_mac = {0x01, 0x00, 0x58, 0x7f, 0x00, 0x02, 0xff, 0xff};
    for (const auto& chunk : record.chunks()) {
      const auto contents = record.Read(chunk);
      Bytes bytes(contents.begin(), contents.end());
      while (chunk.kind == tb::ChunkKind::kPins) {
        const auto found = std::search(bytes.begin(), bytes.end(), own_mac.begin(), own_mac.end());
        if (found == bytes.end()) break;
        *found = 0x77;
      }
      writer.Write(chunk, bytes);
    }
  }
  // Newer RTL may differ sooner than that, and in a valid.
  const std::string text = Expect(1, {"replay", copy.path});
  CHECK(std::regex_search(text, std::regex("field +recorded +now\n")));
  if (text.find("has another value") != std::string::npos) {
    CHECK(std::regex_search(text, std::regex("not recorded +\\w+")));
  }
  CHECK_THAT(Expect(1, {"diff", copy.path, kRecords + "errors"}),
             ContainsSubstring("host 0's input s_axil"));
  Expect(0, {"diff", kRecords + "errors", kRecords + "errors"});
}

}  // namespace
}  // namespace belfry
