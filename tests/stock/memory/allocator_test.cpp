// This program is linked with tcmalloc, which holds its own lock while it gives pages back.
#include <array>
#include <memory>

#include "tests/stock/memory/fixture.h"

extern "C" void MallocExtension_ReleaseFreeMemory();  // NOLINT(readability-identifier-naming)

namespace belfry::preload::test {
namespace {

TEST_CASE_METHOD(Memory, "one thread registers while another gives registered pages back") {
  std::atomic<unsigned> releases = 0;
  const std::jthread releaser([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++releases) {
      auto block = std::make_unique_for_overwrite<char[]>(bytes);
      ibv_mr* const stale = requester.Register(block.get(), bytes);
      block.reset();
      MallocExtension_ReleaseFreeMemory();
      ibv_dereg_mr(stale);
    }
  });
  static std::array<std::array<char, 64>, 100> pool;
  std::vector<ibv_mr*> regions;
  while (releases < 50) {
    for (auto& piece : pool) regions.push_back(target.Register(piece.data(), piece.size()));
    REQUIRE(Write(regions.back(), pool.back().data(), "dma") == IBV_WC_SUCCESS);
    for (ibv_mr* region : std::exchange(regions, {})) REQUIRE(ibv_dereg_mr(region) == 0);
  }
  CHECK(TextAt(pool.back().data(), 3) == "dma");
}

}  // namespace
}  // namespace belfry::preload::test
