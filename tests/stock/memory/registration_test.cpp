// Which ranges can be registered, and by which addresses they are then known.
#include <cerrno>

#include "tests/stock/memory/fixture.h"

namespace belfry::preload::test {
namespace {

void* Offset(uint64_t offset) { return std::bit_cast<void*>(offset); }

TEST_CASE_METHOD(Memory, "registration checks that the pages exist and allow the access") {
  char* const pages = Map(3 * kPage);
  RawProtect(pages, kPage, PROT_READ);
  RawUnmap(pages + 2 * kPage, kPage);
  CHECK((ibv_reg_mr(target.pd, pages, 2 * kPage, kWritable) == nullptr && errno == EFAULT));
  CHECK((ibv_reg_mr(target.pd, pages + kPage, kPage + 1, 0) == nullptr && errno == EFAULT));
  CHECK((ibv_reg_mr(target.pd, pages, SIZE_MAX - 1, 0) == nullptr && errno == EINVAL));
  CHECK(ibv_reg_mr(target.pd, pages, 2 * kPage, IBV_ACCESS_REMOTE_READ) != nullptr);
}

TEST_CASE_METHOD(Memory, "pages past the end of a file are refused") {
  const int file = memfd_create("test", 0);
  REQUIRE(ftruncate(file, static_cast<off_t>(bytes - 100)) == 0);
  char* const pages = Map(2 * bytes, GENERATE(MAP_SHARED, MAP_PRIVATE), file);
  close(file);
  for (const int access : {kWritable, 0}) {
    CHECK((ibv_reg_mr(target.pd, pages, bytes + 1, access) == nullptr && errno == EFAULT));
    CHECK(ibv_reg_mr(target.pd, pages, bytes, access) != nullptr);
  }
  const ibv_mr* region = target.Register(pages, 2 * bytes, kOnDemand);
  CHECK(Write(region, pages + bytes - 4, "last") == IBV_WC_SUCCESS);
  CHECK(Write(region, pages + bytes, "past") == IBV_WC_REM_ACCESS_ERR);
}

TEST_CASE_METHOD(Memory, "a region may have addresses of its own") {
  char* const pages = Map(2 * kPage);
  constexpr uint64_t kIova = 0x5000 + 100;
  const ibv_mr* region = ibv_reg_mr_iova(target.pd, pages + 100, kPage, kIova, kWritable);
  REQUIRE(region != nullptr);
  CHECK(Write(region, Offset(kIova + kPage - 4), "tail") == IBV_WC_SUCCESS);
  CHECK(TextAt(pages + 100 + kPage - 4, 4) == "tail");
}

TEST_CASE_METHOD(Memory, "a program that sees a write's last byte sees all of it") {
  char* const buffer = Map(bytes);
  const ibv_mr* region = target.Register(buffer, bytes, GENERATE(kWritable, kOnDemand));
  char* const source = Map(kPage);
  const ibv_sge local = SgeOf(requester.Register(source, kPage), source, kPage);
  ibv_cq* const cq = requester.MakeCq();
  ibv_qp* const qp = requester.MakeQp(cq);
  Connect(qp, target.MakeQp(target.MakeCq()));
  for (char round = 1; round < 20; ++round) {
    const std::string text(kPage, round);
    Put(source, text);
    REQUIRE(Post(qp, 0, IBV_WR_RDMA_WRITE, local, SgeOf(region, buffer, kPage)) == 0);
    while (std::atomic_ref(buffer[kPage - 1]).load() != round) std::this_thread::yield();
    const bool whole = TextAt(buffer, kPage) == text;
    CHECK(whole);
    REQUIRE(Await(cq).status == IBV_WC_SUCCESS);
  }
}

TEST_CASE_METHOD(Memory, "a zero-based region starts at any byte") {
  const size_t start = GENERATE(0, 1, 128, 4095);
  const size_t length = GENERATE(as<size_t>{}, 256, 3 * kPage);
  const int access = GENERATE(kWritable, kOnDemand) | IBV_ACCESS_ZERO_BASED;
  CAPTURE(start, length, access);
  char* const buffer = Map(5 * kPage) + start;
  const ibv_mr* region = target.Register(buffer, length, access);
  std::string text;
  for (size_t i = 0; text.size() < length; ++i) text += std::to_string(i);
  text.resize(length);
  CHECK(Write(region, Offset(0), text) == IBV_WC_SUCCESS);
  CHECK(TextAt(buffer, length + 1) == text + '\0');
  CHECK(Read(region, Offset(length - 100), 100) == text.substr(length - 100));
  CHECK(Write(region, Offset(length - 1), "xy") == IBV_WC_REM_ACCESS_ERR);
  CHECK(Write(region, buffer, "x") == IBV_WC_REM_ACCESS_ERR);
}

}  // namespace
}  // namespace belfry::preload::test
