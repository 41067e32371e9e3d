// Registration and the page-fault handler, against the RTL.
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "sw/driver/process_files.h"
#include "tests/system/driver/bench.h"

namespace belfry::driver {
namespace {

using workloads::kFullAccess;
using workloads::kOnDemandAccess;
using workloads::Pages;
using workloads::Remote;

constexpr size_t kPage = 4096;
constexpr size_t kMiB = size_t{1} << 20;

uint64_t AddressOf(const Pages& pages, size_t offset = 0) {
  return reinterpret_cast<uintptr_t>(pages.bytes().data()) + offset;
}

// Host 0 reads and writes regions of host 1.
struct Target : Bench {
  explicit Target(const cli::SimulationOptions& options) : Bench(options) {}

  [[nodiscard]] workloads::Owned<ibv_mr> Register(void* address, size_t length, unsigned access,
                                                  std::optional<uint64_t> iova = {}) const {
    return workloads::Own(
        ibv_reg_mr_iova2(owner.pd(), address, length,
                         iova.value_or(reinterpret_cast<uintptr_t>(address)), access),
        ibv_dereg_mr, "ibv_reg_mr");
  }

  // On a new connection, because a failure ends one.
  ibv_wc_status Access(ibv_wr_opcode opcode, Remote remote, size_t length) {
    workloads::Pair pair(user, owner, {}, {}, kPage);
    pair.a.qp.Post({.opcode = opcode, .sges = {local.Sge(0, length)}, .remote = remote});
    return pair.a.send_cq.Await().status;
  }

  void CheckWrite(Remote remote, std::span<const uint8_t> lands_in) {
    const workloads::Pattern pattern(++seed);
    pattern.Fill(local.bytes(0, lands_in.size()));
    REQUIRE(Access(IBV_WR_RDMA_WRITE, remote, lands_in.size()) == IBV_WC_SUCCESS);
    CHECK_FALSE(pattern.Mismatch(lands_in).has_value());
  }

  workloads::Node user{simulation, 0};
  workloads::Node owner{simulation, 1};
  workloads::Buffer local{user, 16 * kPage};
  uint64_t seed = 0;
};

cli::SimulationOptions EitherScheme() {
  cli::SimulationOptions options;
  options.odp_scheme = GENERATE(OdpScheme::kMemory, OdpScheme::kTransport);
  return options;
}

TEST_CASE_METHOD(Bench, "registration checks flags, mappings and protection") {
  const auto connection = Connect();
  const Pages pages(4 * kPage);
  REQUIRE(mprotect(&pages.bytes()[kPage], kPage, PROT_READ) == 0);
  REQUIRE(mprotect(&pages.bytes()[3 * kPage], kPage, PROT_NONE) == 0);
  const uint32_t pd = Must(*connection, uapi::AllocPd{}).handle;
  const uint64_t address = AddressOf(pages);
  const auto result = [&](uint32_t access, uint64_t length, uint64_t iova = 0) {
    return connection->Call(uapi::RegisterMr{pd, access, address, length, iova});
  };
  CHECK(result(kFullAccess, kPage + 1) == EFAULT);
  CHECK(result(IBV_ACCESS_REMOTE_READ, 3 * kPage + 1) == EFAULT);
  CHECK(result(IBV_ACCESS_REMOTE_WRITE, kPage) == EINVAL);
  CHECK(result(1 << 19, kPage) == EINVAL);
  CHECK(result(1 << 30, kPage) == EINVAL);
  CHECK(result(0, 0) == EINVAL);
  CHECK(result(0, kPage, 8) == EINVAL);
  CHECK(result(0, 2 * kPage, 0 - kPage) == EINVAL);
  CHECK(connection->Call(uapi::RegisterMr{pd, 0, 0, UINT64_MAX, 0}) == EINVAL);
  CHECK(Objects("keys") == 0);
  CHECK(result(kFullAccess | 0x3ff00000, kPage) == 0);
  CHECK(result(IBV_ACCESS_REMOTE_READ, 3 * kPage) == 0);
  CHECK(result(kOnDemandAccess, 1024 * kMiB) == 0);
}

TEST_CASE("a write to another process ends with its last word, and tears no aligned flag") {
  using Parts = std::array<size_t, 3>;
  CHECK(OrderedParts(0, 1) == Parts{0, 0, 1});
  CHECK(OrderedParts(3, 8) == Parts{0, 7, 1});
  CHECK(OrderedParts(4, 4) == Parts{0, 0, 4});
  CHECK(OrderedParts(5, 3) == Parts{0, 1, 2});
  CHECK(OrderedParts(4, 8) == Parts{0, 4, 4});
  CHECK(OrderedParts(8, 8) == Parts{0, 0, 8});
  CHECK(OrderedParts(0, 4096) == Parts{4088, 0, 8});
}

TEST_CASE("a pinned region translates at every page size, with an I/O address of its own") {
  Target target({.huge_pages = true});
  const Pages pages(5 * kMiB);
  for (uint64_t page_size = kPage; page_size <= 2 * kMiB; page_size *= 2) {
    CAPTURE(page_size);
    const uint64_t iova = 0x100000000 + page_size + 77;
    const auto region = target.Register(&pages.bytes()[77], 4 * kMiB + kPage, kFullAccess, iova);
    const size_t offset = 4 * kMiB - 1000;  // across a page of any size
    target.CheckWrite({iova + offset, region->rkey}, pages.bytes().subspan(77 + offset, 2000));
  }
}

TEST_CASE("a zero-based region may start inside a page, and has atomics if its words are aligned") {
  Target target(EitherScheme());
  const Pages pages(4 * kPage);
  const size_t start = GENERATE(4, 4088);
  const unsigned access = GENERATE(kFullAccess, kOnDemandAccess) | IBV_ACCESS_ZERO_BASED;
  const auto region = target.Register(&pages.bytes()[start], 3 * kPage, access);
  CHECK(target.Access(IBV_WR_ATOMIC_FETCH_AND_ADD, {8, region->rkey}, 8) ==
        (start % 8 == 0 ? IBV_WC_SUCCESS : IBV_WC_REM_ACCESS_ERR));
  target.CheckWrite({0, region->rkey}, pages.bytes().subspan(start, 3 * kPage));
}

TEST_CASE("a pinned region of 3 GiB works to its last byte, in the smallest pages") {
  Target target({});
  const Pages pages(3072 * kMiB);
  const auto region = target.Register(pages.bytes().data(), pages.bytes().size(), kFullAccess);
  CHECK(target.Objects("page_tables", 1) == 1536 + 3 + 1);
  for (const size_t end : {kPage, 2048 * kMiB + 100, 3072 * kMiB}) {
    target.CheckWrite({AddressOf(pages, end - kPage), region->rkey},
                      pages.bytes().subspan(end - kPage, kPage));
  }
}

TEST_CASE("the simulator's own memory has large pages only if the options say so") {
  const Pages pages(8 * kMiB);
  madvise(pages.bytes().data(), 8 * kMiB, MADV_HUGEPAGE);
  std::ranges::fill(pages.bytes(), 1);
  const auto tables = [&](const cli::SimulationOptions& options) {
    Target target(options);
    const auto region = target.Register(pages.bytes().data(), 8 * kMiB, kFullAccess);
    return target.Objects("page_tables", 1);
  };
  // A table has 512 entries.
  CHECK(tables({}) == 4 + 1);
  CHECK(tables({.huge_pages = true}) == 1);
  CHECK(tables({.max_page_size = 2 * kPage, .huge_pages = true}) == 2 + 1);
}

TEST_CASE("a region of over 16 GiB gets the smallest pages that its table can hold") {
  const Pages pages(16385 * kMiB);
  Target target({});
  const auto region = target.Register(pages.bytes().data(), pages.bytes().size(), kFullAccess);
  CHECK(target.Objects("page_tables", 1) == 4097 + 9 + 1);  // of 8 KiB
  target.CheckWrite({AddressOf(pages, pages.bytes().size() - kPage), region->rkey},
                    pages.bytes().last(kPage));

  Target limited({.max_page_size = kPage});
  CHECK((ibv_reg_mr(limited.owner.pd(), pages.bytes().data(), pages.bytes().size(), 0) == nullptr &&
         errno == ENOMEM));
}

TEST_CASE("a mapping's count of huge pages settles a range only if it can hold no more") {
  const auto counted = [](std::vector<Mapping> mappings, uint64_t begin, uint64_t end) {
    return CountedHuge(mappings, begin * kMiB, end * kMiB);
  };
  const Mapping full{.begin = 1 * kMiB, .end = 6 * kMiB, .huge_bytes = 4 * kMiB};
  CHECK(counted({full}, 2, 6));
  CHECK(counted({full}, 3, 4));
  CHECK_FALSE(counted({full}, 1, 4));
  CHECK_FALSE(counted({full}, 2, 7));
  CHECK(counted({full, {.begin = 6 * kMiB, .end = 9 * kMiB, .huge_bytes = 2 * kMiB}}, 2, 8));
  CHECK_FALSE(counted({full, {.begin = 6 * kMiB, .end = 9 * kMiB, .huge_bytes = 2 * kMiB}}, 2, 9));
  CHECK_FALSE(counted({full, {.begin = 8 * kMiB, .end = 10 * kMiB, .huge_bytes = 2 * kMiB}}, 2, 9));
  CHECK_FALSE(counted({{.begin = 2 * kMiB, .end = 6 * kMiB, .huge_bytes = 2 * kMiB}}, 2, 4));
}

TEST_CASE("a mapping's transparent huge pages are counted") {
  constexpr int kCollapse = 25;  // MADV_COLLAPSE succeeds only if it leaves huge pages
  const Pages pages(4 * kMiB);
  const uint64_t begin = AddressOf(pages);
  const auto huge_bytes = [&] {
    return ProcessFiles::Self()
        ->Mappings(begin, begin + 1, ProcessFiles::Detail::kFlags)
        .at(0)
        .huge_bytes;
  };
  CHECK(huge_bytes() == 0);
  std::ranges::fill(pages.bytes(), 1);
  if (madvise(pages.bytes().data(), 4 * kMiB, kCollapse) == 0) {
    CHECK(huge_bytes() == 4 * kMiB);
  } else {
    WARN("this system gives no transparent huge pages");
  }
}

TEST_CASE("re-registration keeps the key, and a failed one keeps the region") {
  Target target({});
  const Pages first(kPage);
  const Pages second(kPage);
  const auto region = target.Register(first.bytes().data(), kPage, kFullAccess);
  const uint32_t key = region->rkey;
  CHECK(ibv_rereg_mr(region.get(), IBV_REREG_MR_CHANGE_TRANSLATION, nullptr, second.bytes().data(),
                     size_t{1} << 45, 0) != 0);
  target.CheckWrite({AddressOf(first), key}, first.bytes());
  REQUIRE(ibv_rereg_mr(region.get(), IBV_REREG_MR_CHANGE_TRANSLATION, nullptr,
                       second.bytes().data(), kPage, 0) == 0);
  target.CheckWrite({AddressOf(second), key}, second.bytes());
  CHECK(target.Access(IBV_WR_RDMA_WRITE, {AddressOf(first), key}, 8) == IBV_WC_REM_ACCESS_ERR);
}

TEST_CASE("a sparse region costs tables only on the way to the pages in use") {
  Target target(EitherScheme());
  constexpr size_t kSize = size_t{1} << 40;
  auto* const memory = static_cast<uint8_t*>(mmap(
      nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  REQUIRE(memory != MAP_FAILED);
  const auto region = target.Register(memory, kSize, kOnDemandAccess, kSize);
  CHECK(target.Objects("page_tables", 1) == 1);
  for (const size_t offset : {size_t{0}, kSize - kPage}) {
    target.CheckWrite({kSize + offset, region->rkey}, {memory + offset, kPage});
  }
  CHECK(target.Objects("page_tables", 1) == 1 + 2 * 3);
  CHECK(target.Objects("on_demand_pages", 1) == 16 + 1);  // the second window is clipped
  target.owner.Evict({memory, kSize});
  CHECK(target.Objects("page_tables", 1) == 1);
  CHECK(target.Count("pages_invalidated", 1) == 17);
  munmap(memory, kSize);
}

TEST_CASE("a hole fails the request that needs it, and not one that only prefetches it") {
  Target target(EitherScheme());
  const Pages pages(8 * kPage);
  REQUIRE(mprotect(&pages.bytes()[2 * kPage], kPage, PROT_NONE) == 0);
  const bool implicit = GENERATE(false, true);
  const auto region = implicit ? target.Register(nullptr, SIZE_MAX, kOnDemandAccess)
                               : target.Register(pages.bytes().data(), 8 * kPage, kOnDemandAccess);
  target.CheckWrite({AddressOf(pages), region->rkey}, pages.bytes().first(2 * kPage));
  CHECK(target.Access(IBV_WR_RDMA_WRITE, {AddressOf(pages), region->rkey}, 3 * kPage) ==
        IBV_WC_REM_ACCESS_ERR);
  CHECK(target.Count("page_faults_failed", 1) == 1);
}

TEST_CASE("a read-only page of a writable region serves reads and fails writes") {
  Target target(EitherScheme());
  const Pages pages(kPage);
  pages.bytes()[5] = 42;
  REQUIRE(mprotect(pages.bytes().data(), kPage, PROT_READ) == 0);
  const auto region = target.Register(pages.bytes().data(), kPage, kOnDemandAccess);
  const Remote remote{AddressOf(pages), region->rkey};
  CHECK(target.Access(IBV_WR_RDMA_READ, remote, 8) == IBV_WC_SUCCESS);
  CHECK(target.local.bytes()[5] == 42);
  CHECK(target.Count("page_faults_failed", 1) == 0);
  CHECK(target.Access(IBV_WR_RDMA_WRITE, remote, 8) == IBV_WC_REM_ACCESS_ERR);
  REQUIRE(mprotect(pages.bytes().data(), kPage, PROT_READ | PROT_WRITE) == 0);
  target.CheckWrite(remote, pages.bytes());
}

TEST_CASE("a huge-page region registers, and fails a request that finds small pages") {
  Target target(EitherScheme());
  const Pages pages(2 * kMiB);
  const auto region =
      target.Register(pages.bytes().data(), 2 * kMiB, kOnDemandAccess | IBV_ACCESS_HUGETLB);
  CHECK(target.Access(IBV_WR_RDMA_WRITE, {AddressOf(pages), region->rkey}, 8) ==
        IBV_WC_REM_ACCESS_ERR);
}

TEST_CASE("a fault through a window maps the region behind it") {
  Target target(EitherScheme());
  const Pages pages(4 * kPage);
  const auto region =
      target.Register(pages.bytes().data(), 4 * kPage, kOnDemandAccess | IBV_ACCESS_MW_BIND);
  const auto window = target.owner.AllocateWindow(IBV_MW_TYPE_1);
  workloads::Pair binder(target.owner, target.user);
  ibv_mw_bind bind{
      .send_flags = IBV_SEND_SIGNALED,
      .bind_info = {region.get(), AddressOf(pages, kPage), kPage, IBV_ACCESS_REMOTE_WRITE}};
  REQUIRE(ibv_bind_mw(binder.a.qp.get(), window.get(), &bind) == 0);
  REQUIRE(binder.a.send_cq.Await().status == IBV_WC_SUCCESS);
  target.CheckWrite({AddressOf(pages, kPage), window->rkey}, pages.bytes().subspan(kPage, kPage));
  CHECK(target.Count("page_faults", 1) == 1);
}

TEST_CASE_METHOD(Bench, "advice enters the pages that it should, and names what is wrong") {
  const auto connection = Connect(Privilege::kInternal);
  const Pages pages(4 * kPage);
  madvise(pages.bytes().data(), 4 * kPage, MADV_NOHUGEPAGE);
  pages.bytes()[kPage] = 1;
  REQUIRE(mprotect(&pages.bytes()[3 * kPage], kPage, PROT_NONE) == 0);
  const uint64_t address = AddressOf(pages);
  const uint32_t pd = Must(*connection, uapi::AllocPd{}).handle;
  const auto key_with = [&](uint32_t access) {
    return Must(*connection,
                uapi::RegisterMr{pd, access, address, (access == 0 ? 1 : 4) * kPage, address})
        .handle;
  };
  const uint32_t key = key_with(kOnDemandAccess);
  const auto advise = [&](uint32_t advice, uint32_t lkey, uint32_t count, uint32_t flags = 1,
                          uint32_t other_pd = 0) {
    return connection->Call(
        uapi::AdviseMr{other_pd != 0 ? other_pd : pd,
                       advice,
                       flags,
                       1,
                       {{address, static_cast<uint32_t>(count * kPage), lkey}}});
  };
  constexpr uint32_t kRead = IBV_ADVISE_MR_ADVICE_PREFETCH;
  constexpr uint32_t kWrite = IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE;
  CHECK(advise(IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT, key, 4) == 0);
  CHECK(Objects("on_demand_pages") == 1);
  CHECK(advise(kRead, key, 3) == 0);
  CHECK(Count("pages_prefetched") == 3);
  CHECK(advise(kWrite, key, 3) == 0);
  CHECK(Count("pages_prefetched") == 5);  // the two that were read-only

  CHECK(advise(kRead, key, 4) == EFAULT);
  CHECK(advise(kRead, key, 4, 0) == 0);
  CHECK(advise(kRead, key, 5, 0) == EFAULT);
  CHECK(advise(kRead, key, 1, 2) == EINVAL);
  CHECK(advise(kRead, key + 1, 1) == ENOENT);
  CHECK(advise(kRead, key_with(0), 1) == ENOENT);
  CHECK(advise(kWrite, key_with(IBV_ACCESS_ON_DEMAND), 1) == EPERM);
  CHECK(advise(kRead, key, 1, 1, Must(*connection, uapi::AllocPd{}).handle) == EPERM);
  CHECK(advise(kRead, Must(*connection, uapi::AllocMw{pd, IBV_MW_TYPE_1}).handle, 1) == EINVAL);
}

}  // namespace
}  // namespace belfry::driver
