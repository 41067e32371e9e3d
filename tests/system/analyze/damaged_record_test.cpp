// Records whose checksums are right and whose contents are not. Each tool must give its answer or
// refuse the file. `make sanitize` makes this a fuzzer of the decoders and the analyser.
#include "sw/base/random.h"
#include "tests/system/analyze/recording.h"

namespace belfry {
namespace {

void CopyDamaged(const std::string& from, const std::string& to, tb::ChunkKind kind,
                 Random& random) {
  tb::ChunkReader record(from);
  tb::ChunkWriter writer(to + "/" + tb::kRecordName, record.header());
  for (const auto& chunk : record.chunks()) {
    const auto contents = record.Read(chunk);
    Bytes bytes(contents.begin(), contents.end());
    for (int left = random.Pick({1, 4, 30}); left > 0 && chunk.kind == kind; --left) {
      bytes.at(random.Below(bytes.size())) ^= random.Pick<uint8_t>({1, 2, 8, 0x40, 0x7f, 0xff});
    }
    writer.Write(chunk, bytes);
  }
}

TEST_CASE("no tool crashes on a record with damaged contents") {
  Recording run;
  run.Write(5000);
  run.SendAndWake();
  run.End();

  int answers = 0;
  int refusals = 0;
  for (uint64_t seed = 1; seed <= 60; ++seed) {
    Random random(seed);
    const Scratch copy;
    const bool pins = seed % 4 == 0;
    CopyDamaged(run.scratch.path, copy.path, pins ? tb::ChunkKind::kPins : tb::ChunkKind::kEvents,
                random);
    for (const Words& words :
         {Words{pins ? "replay" : "log", copy.path}, Words{"explain", copy.path},
          Words{"diff", copy.path, run.scratch.path}}) {
      Belfry tool(words);
      const int status = tool.Finish();
      CAPTURE(seed, words[0], tool.output());
      REQUIRE((status >= 0 && status <= 2));
      // A sanitizer ends a program with status 1, as a difference does.
      CHECK_THAT(tool.output(),
                 !ContainsSubstring("Sanitizer") && !ContainsSubstring("runtime error:"));
      if (status == 2) CHECK_THAT(tool.output(), ContainsSubstring("is damaged"));
      ++(status == 2 ? refusals : answers);
    }
  }
  CHECK((answers > 0 && refusals > 0));
}

}  // namespace
}  // namespace belfry
