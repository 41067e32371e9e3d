// `belfry inspect`, against what the program asked of the driver.
#include "tb/analyze/inspect.h"

#include "tests/system/analyze/recording.h"

namespace belfry {
namespace {

uint64_t Field(const std::string& text, const std::string& name) {
  return NumberAfter(text, "\n  " + name + " ");
}

TEST_CASE("inspect shows a QP, a CQ, an EQ and a key as they were in that cycle") {
  Recording run({.checkpoint_interval = 5000},
                {.send_psn = 0x123400, .ack_timeout = 17, .retry_count = 5});
  auto& [a, b] = run.pair;
  const uint64_t before = run.simulation.cycle();
  for (int count = 0; count < 3; ++count) {
    run.Write(64);
    a.send_cq.Await();
  }
  run.End();
  const auto inspect = [&](int status, const Words& words) {
    Words all = {"inspect", run.scratch.path};
    all.insert(all.end(), words.begin(), words.end());
    return Expect(status, all);
  };
  const std::string qpn = std::to_string(a.qp.number());

  const std::string earlier = inspect(0, {"--at", std::to_string(before), "--qp", qpn});
  const std::string later = inspect(0, {"--qp", qpn});
  CHECK_THAT(later, ContainsSubstring(" QpRts\n") && ContainsSubstring(" ServiceRc\n"));
  CHECK(Field(later, "ack_timeout") == 17);
  CHECK(Field(later, "retry_count") == 5);
  CHECK(Field(later, "path.qpn") == b.qp.number());
  CHECK(Field(earlier, "unacked") == 0x123400);
  CHECK(Field(later, "unacked") == 0x123403);

  const ibv_mr* region = b.buffer.region();
  const std::string key = inspect(0, {"--host", "1", "--key", fmt::format("{:#x}", region->rkey)});
  CHECK(Field(key, "cfg.start") == reinterpret_cast<uintptr_t>(region->addr));
  CHECK(Field(key, "cfg.length") == region->length);
  CHECK(Field(key, "cfg.tag") == region->rkey % 256);

  const std::string cq = std::to_string(Field(later, "cq"));
  const std::string ring = inspect(0, {"--cq", cq});
  CHECK(Field(ring, "producer") ==
        Field(inspect(0, {"--at", std::to_string(before), "--cq", cq}), "producer") + 3);
  CHECK(Field(inspect(0, {"--eq", std::to_string(Field(ring, "eq"))}), "ring.page") != 0);

  CHECK_THAT(inspect(2, {}), ContainsSubstring("give one of"));
  CHECK_THAT(inspect(2, {"--qp", "6"}), ContainsSubstring("multiples of 4"));
  CHECK_THAT(inspect(2, {"--eq", "16"}), ContainsSubstring("has 16 entries"));
  CHECK_THAT(inspect(2, {"--qp", "4", "--host", "2"}), ContainsSubstring("no host 2"));
  CHECK_THAT(inspect(2, {"--qp", "4", "--at", "99999999"}), ContainsSubstring("record ends at"));
}

TEST_CASE("inspect knows every RAM of the NIC") {
  INFO("bring kTables or kOtherRams in tb/analyze/inspect.cpp up to date");
  const tb::Hardware hardware({.hosts = 1});
  const Words unlisted = analyze::UnlistedRams(hardware);
  const Words stale = analyze::StaleTables(hardware);
  CAPTURE(unlisted, stale);
  CHECK(unlisted.empty());
  CHECK(stale.empty());
}

}  // namespace
}  // namespace belfry
