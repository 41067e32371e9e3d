// What the device sees when a program changes its mappings under a region.
#include <sys/mman.h>

#include <bit>
#include <cerrno>
#include <cstdint>
#include <string>
#include <vector>

#include "tests/stock/verbs/endpoint.h"
#include "tests/support/catch.h"

namespace belfry::preload::test {
namespace {

constexpr int kOnDemand = kWritable | IBV_ACCESS_ON_DEMAND;
constexpr uint64_t kQuietAddress = 0x7000'0000;
constexpr const char* kRefused = "remote access error";

std::string TextAt(const char* address, size_t length) { return {address, length}; }
void Put(char* address, const std::string& text) { text.copy(address, text.size()); }

size_t ResidentPages(void* address, size_t count) {
  std::vector<unsigned char> pages(count);
  REQUIRE(mincore(address, count * kPage, pages.data()) == 0);
  size_t resident = 0;
  for (const unsigned char page : pages) resident += page & 1;
  return resident;
}

TEST_CASE_METHOD(Link, "registration checks that the pages exist and allow the access") {
  char* pages = MapPages(3);
  REQUIRE(mprotect(pages, kPage, PROT_READ) == 0);
  REQUIRE(munmap(pages + 2 * kPage, kPage) == 0);
  CHECK((ibv_reg_mr(target.pd, pages, 2 * kPage, kWritable) == nullptr && errno == EFAULT));
  CHECK((ibv_reg_mr(target.pd, pages + kPage, kPage + 1, 0) == nullptr && errno == EFAULT));
  CHECK(ibv_reg_mr(target.pd, pages, 2 * kPage, IBV_ACCESS_REMOTE_READ) != nullptr);
}

TEST_CASE_METHOD(Link, "a region may have addresses of its own") {
  char* pages = MapPages(2);
  constexpr uint64_t kIova = 0x5000 + 100;
  const ibv_mr* region = ibv_reg_mr_iova(target.pd, pages + 100, kPage, kIova, kWritable);
  REQUIRE(region != nullptr);
  CHECK(Write(region, std::bit_cast<void*>(kIova + kPage - 4), "tail") == IBV_WC_SUCCESS);
  CHECK(TextAt(pages + 100 + kPage - 4, 4) == "tail");
}

TEST_CASE_METHOD(Link, "a pinned region keeps pages that are unmapped or mapped over") {
  char* pages = MapPages(4);
  char* seam = pages + 2 * kPage - 2;
  Put(seam, "kept");
  REQUIRE(madvise(pages + 2 * kPage, kPage, MADV_DONTFORK) == 0);  // splits the mapping
  ibv_mr* region = target.Register(pages, 4 * kPage);
  const ibv_mr* overlapping = target.Register(seam, 4);

  if (GENERATE(false, true)) REQUIRE(munmap(pages + kPage, 2 * kPage) == 0);
  MapPages(2, pages + kPage);
  CHECK(Read(region, seam, 4) == "kept");
  CHECK(Write(region, pages + kPage - 2, "half") == IBV_WC_SUCCESS);
  CHECK(TextAt(pages + kPage - 2, 4) == std::string("ha\0\0", 4));

  Put(seam, "anew");
  CHECK(Read(target.Register(seam, 4), seam, 4) == "anew");
  REQUIRE(munmap(pages, 4 * kPage) == 0);
  CHECK(Read(region, pages + kPage - 2, 4) == "half");
  REQUIRE(ibv_dereg_mr(region) == 0);
  CHECK(Read(overlapping, seam, 4) == "kept");
}

TEST_CASE_METHOD(Link, "a failed mmap leaves pinned pages where they were") {
  char* page = MapPages(1);
  const ibv_mr* region = target.Register(page, kPage);
  Put(page, "here");
  CHECK((mmap(page, kPage, PROT_READ, MAP_FIXED | MAP_SHARED, -1, 0) == MAP_FAILED &&
         errno == EBADF));
  CHECK(Write(region, page + 4, "still") == IBV_WC_SUCCESS);
  CHECK(TextAt(page, 9) == "herestill");
}

TEST_CASE_METHOD(Link, "pinned pages go where mremap takes them") {
  char* pages = MapPages(2);
  char* elsewhere = MapPages(1);
  const ibv_mr* region = target.Register(pages, 2 * kPage);
  const ibv_mr* displaced = target.Register(elsewhere, kPage);
  Put(pages + kPage, "tail");
  Put(elsewhere, "gone");
  REQUIRE(mremap(pages, 2 * kPage, kPage, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere) == elsewhere);
  CHECK(Write(region, pages, "head") == IBV_WC_SUCCESS);
  CHECK(TextAt(elsewhere, 4) == "head");
  CHECK(Read(region, pages + kPage, 4) == "tail");
  CHECK(Read(displaced, elsewhere, 4) == "gone");
  REQUIRE(munmap(elsewhere, kPage) == 0);
  CHECK(Read(region, pages, 4) == "head");
}

TEST_CASE_METHOD(Link, "an on-demand region follows the program's mappings") {
  // Far from where the kernel puts new mappings, or the next QP's rings would fill the hole.
  char* pages = MapPages(3, std::bit_cast<void*>(kQuietAddress));
  char* middle = pages + kPage;
  const bool implicit = GENERATE(false, true);
  const ibv_mr* region = implicit ? target.Register(nullptr, SIZE_MAX, kOnDemand)
                                  : target.Register(pages, 3 * kPage, kOnDemand);
  CHECK(ResidentPages(pages, 3) == 0);
  REQUIRE(Write(region, middle, "old") == IBV_WC_SUCCESS);
  REQUIRE(TextAt(middle, 3) == "old");

  SECTION("munmap") {
    REQUIRE(munmap(middle, kPage) == 0);
    CHECK(Read(region, middle, 3) == kRefused);
    CHECK(Write(region, pages, "beside") == IBV_WC_SUCCESS);
  }
  SECTION("mmap over it") {
    Put(MapPages(1, middle), "new");
    CHECK(Read(region, middle, 3) == "new");
  }
  SECTION("mremap") {
    char* elsewhere = MapPages(1);
    REQUIRE(mremap(middle, kPage, kPage, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere) == elsewhere);
    CHECK(Write(region, middle, "new") == IBV_WC_REM_ACCESS_ERR);
    CHECK(TextAt(elsewhere, 3) == "old");
  }
  SECTION("madvise") {
    REQUIRE(madvise(middle, kPage, MADV_DONTNEED) == 0);
    CHECK(Read(region, middle, 3) == std::string(3, '\0'));
  }
  SECTION("mprotect") {
    REQUIRE(mprotect(middle, kPage, PROT_READ) == 0);
    CHECK(Write(region, middle, "new") == IBV_WC_REM_ACCESS_ERR);
    CHECK(Read(region, middle, 3) == "old");
    REQUIRE(mprotect(middle, kPage, PROT_NONE) == 0);
    CHECK(Read(region, middle, 3) == kRefused);
    REQUIRE(mprotect(middle, kPage, PROT_READ | PROT_WRITE) == 0);
    CHECK(Write(region, middle, "new") == IBV_WC_SUCCESS);
  }
}

}  // namespace
}  // namespace belfry::preload::test
