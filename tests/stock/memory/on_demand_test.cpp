// An on-demand region follows every change of the program's mappings.
#include <vector>

#include "tests/stock/memory/fixture.h"

namespace belfry::preload::test {
namespace {

constexpr const char* kRefused = "remote access error";

size_t ResidentPages(void* address, size_t count) {
  std::vector<unsigned char> pages(count);
  REQUIRE(mincore(address, count * kPage, pages.data()) == 0);
  size_t resident = 0;
  for (const unsigned char page : pages) resident += page & 1;
  return resident;
}

TEST_CASE_METHOD(Memory, "an on-demand region follows raw changes of the mappings") {
  char* const pages = Map(3 * kPage);
  char* const middle = pages + kPage;
  const bool implicit = GENERATE(false, true);
  const ibv_mr* region = implicit ? target.Register(nullptr, SIZE_MAX, kOnDemand)
                                  : target.Register(pages, 3 * kPage, kOnDemand);
  CHECK(ResidentPages(pages, 3) == 0);
  REQUIRE(Write(region, middle, "old") == IBV_WC_SUCCESS);
  REQUIRE(TextAt(middle, 3) == "old");

  SECTION("munmap") {
    RawUnmap(middle, kPage);
    CHECK(Read(region, middle, 3) == kRefused);
    CHECK(Write(region, pages, "beside") == IBV_WC_SUCCESS);
  }
  SECTION("mmap over it") {
    RawMapOver(middle, kPage);
    Put(middle, "new");
    CHECK(Read(region, middle, 3) == "new");
  }
  SECTION("a read-only page in its place") {
    RawMapOver(middle, kPage, PROT_READ);
    CHECK(Write(region, middle, "new") == IBV_WC_REM_ACCESS_ERR);
    CHECK(middle[0] == 0);
  }
  SECTION("mremap") {
    char* const elsewhere = Map(kPage);
    REQUIRE(syscall(SYS_mremap, middle, kPage, kPage, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere) >
            0);
    CHECK(Write(region, middle, "new") == IBV_WC_REM_ACCESS_ERR);
    CHECK(TextAt(elsewhere, 3) == "old");
  }
  SECTION("madvise") {
    REQUIRE(syscall(SYS_madvise, middle, kPage, MADV_DONTNEED) == 0);
    CHECK(Read(region, middle, 3) == std::string(3, '\0'));
  }
  SECTION("mprotect") {
    RawProtect(middle, kPage, PROT_READ);
    CHECK(Write(region, middle, "new") == IBV_WC_REM_ACCESS_ERR);
    CHECK(Read(region, middle, 3) == "old");
    RawProtect(middle, kPage, PROT_NONE);
    CHECK(Read(region, middle, 3) == kRefused);
    RawProtect(middle, kPage, kReadWrite);
    CHECK(Write(region, middle, "new") == IBV_WC_SUCCESS);
  }
}

// CMakeLists.txt also runs this by itself, and counts the faults.
TEST_CASE_METHOD(Memory, "a discarded on-demand page faults again") {
  char* const page = Map(kPage);
  const ibv_mr* region = target.Register(page, kPage, kOnDemand);
  CHECK(Write(region, page, "one") == IBV_WC_SUCCESS);
  CHECK(Write(region, page, "two") == IBV_WC_SUCCESS);
  REQUIRE(madvise(page, kPage, MADV_DONTNEED) == 0);
  CHECK(Write(region, page + 1, "x") == IBV_WC_SUCCESS);
  CHECK(TextAt(page, 3) == std::string("\0x\0", 3));
}

TEST_CASE_METHOD(Memory, "writes in flight do not reach an on-demand page that becomes read-only") {
  for (int round = 0; round < 8; ++round) {
    char* const page = Map(kPage);
    const Stream stream(*this, target.Register(page, kPage, kOnDemand), page);
    stream.AwaitProgress();
    REQUIRE_FALSE(stream.failed());
    RawMapOver(page, kPage, PROT_READ);
    stream.AwaitProgress();
    CHECK(stream.failed());
    if (setting.traceable) CHECK(TextAt(page, Stream::kBytes) == std::string(Stream::kBytes, '\0'));
  }
}

}  // namespace
}  // namespace belfry::preload::test
