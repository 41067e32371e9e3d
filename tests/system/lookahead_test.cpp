// What the NIC looks up and reads ahead: its rates on scattered addresses, and that nothing stale
// is ever used.
#include <sys/mman.h>

#include <bit>
#include <optional>
#include <string>
#include <vector>

#include "sw/base/descriptor.h"
#include "sw/base/random.h"
#include "tests/system/rig.h"

namespace belfry::test {
namespace {

struct Load {
  const char* op;
  const char* size;
  const char* qps;
  const char* span;
  const char* regions;
  unsigned messages;
};

double CyclesPerMessage(const Load& load, unsigned memory_latency = 125) {
  const std::string messages = std::to_string(load.messages);
  return Passes({.system = {.memory_latency = memory_latency}, .max_page_size = kPage}, "bandwidth",
                {{"op", load.op},
                 {"size", load.size},
                 {"qps", load.qps},
                 {"span", load.span},
                 {"regions", load.regions},
                 {"iters", messages}})
      .figure("cycles_per_message");
}

TEST_CASE("random addresses on 4 KiB pages keep their rates, also at twice the memory latency") {
  constexpr double kLarge = 4096.0 / 58;
  const auto [load, most] =
      GENERATE_COPY(std::pair(Load{"write", "64", "16", "256M", "1", 4096}, 8.0),
                    std::pair(Load{"write", "64", "512", "64M", "1024", 4096}, 8.0),
                    std::pair(Load{"send", "64", "16", "256M", "1", 4096}, 10.0),
                    std::pair(Load{"read", "64", "16", "256M", "1", 4096}, 12.0),
                    std::pair(Load{"atomic", "8", "16", "64M", "1", 4096}, 16.0),
                    std::pair(Load{"write", "4096", "16", "256M", "1", 512}, kLarge),
                    std::pair(Load{"send", "4096", "16", "256M", "1", 512}, kLarge),
                    std::pair(Load{"read", "4096", "16", "256M", "1", 512}, kLarge));
  CAPTURE(load.op, load.size, load.qps);
  const double cycles = CyclesPerMessage(load);
  CHECK(cycles <= most);
  CHECK(CyclesPerMessage(load, 250) <= cycles / 0.8);
}

TEST_CASE("atomics in one page do not wait for each other's memory accesses") {
  CHECK(CyclesPerMessage({"atomic", "8", "1", "4K", "1", 1024}) <= 60);
}

TEST_CASE("atomics through two regions of one page lose no update") {
  constexpr uint64_t kEach = 64;
  Rig rig;
  Pair pair(rig.first, rig.second, {.send_depth = 2 * kEach});
  const Bytes word = pair.b.buffer.bytes(0, 8);
  const Owned<ibv_mr> alias(ibv_reg_mr(rig.second.pd(), word.data(), 8, kFullAccess), ibv_dereg_mr);
  REQUIRE(alias);
  for (uint64_t id = 0; id < 2 * kEach; ++id) {
    Remote remote = pair.b.buffer.At(0);
    if (id % 3 == 0) remote.key = alias->rkey;
    pair.a.qp.Post({.id = id,
                    .opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
                    .sges = {pair.a.buffer.Sge(8 * id, 8)},
                    .remote = remote,
                    .compare_add = 1});
  }
  for (uint64_t id = 0; id < 2 * kEach; ++id) {
    Completes(pair.a.send_cq, id);
    CHECK(LoadWord(pair.a.buffer.bytes(), 8 * id) == id);
  }
  CHECK(LoadWord(word) == 2 * kEach);
}

TEST_CASE("atomics at one offset in a region's pages lose no update, even if two pages are one") {
  constexpr uint64_t kPages = 4;
  constexpr uint64_t kAtomics = 256;
  const bool mapped_twice = GENERATE(false, true);
  const uint64_t different_pages = mapped_twice ? kPages / 2 : kPages;
  const bool registered_again = GENERATE(false, true);
  Rig rig;
  Pair pair(rig.first, rig.second, {.send_depth = kAtomics});
  const workloads::Pages memory(kPages * kPage);
  if (mapped_twice) {
    const Descriptor file(memfd_create("words", MFD_CLOEXEC));
    REQUIRE(ftruncate(file.get(), kPages / 2 * kPage) == 0);
    for (const size_t offset : {size_t{0}, kPages / 2 * kPage}) {
      void* const half = &memory.bytes()[offset];
      const void* const mapped = mmap(half, kPages / 2 * kPage, PROT_READ | PROT_WRITE,
                                      MAP_SHARED | MAP_FIXED, file.get(), 0);
      REQUIRE(mapped == half);
    }
  }
  const Owned<ibv_mr> region(
      ibv_reg_mr(rig.second.pd(), memory.bytes().data(), kPages * kPage,
                 registered_again ? int{IBV_ACCESS_LOCAL_WRITE} : int{kFullAccess}),
      ibv_dereg_mr);
  REQUIRE(region);
  if (registered_again) {
    REQUIRE(ibv_rereg_mr(region.get(), IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0,
                         kFullAccess) == 0);
  }
  Random random(1, 0);
  std::vector<uint64_t> counts(different_pages);
  std::vector<uint64_t> expected;
  for (uint64_t id = 0; id < kAtomics; ++id) {
    const uint64_t page = random.UpTo(kPages - 1);
    expected.push_back(counts[page % different_pages]++);
    pair.a.qp.Post({.id = id,
                    .opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
                    .sges = {pair.a.buffer.Sge(8 * id, 8)},
                    .remote = {std::bit_cast<uint64_t>(region->addr) + page * kPage, region->rkey},
                    .compare_add = 1});
  }
  for (uint64_t id = 0; id < kAtomics; ++id) {
    Completes(pair.a.send_cq, id);
    REQUIRE(LoadWord(pair.a.buffer.bytes(), 8 * id) == expected[id]);
  }
}

TEST_CASE("an atomic sees the write or send just ahead of it") {
  const ibv_wr_opcode opcode = GENERATE(IBV_WR_RDMA_WRITE, IBV_WR_SEND);
  const size_t size = GENERATE(size_t{8}, size_t{200});
  Rig rig;
  Pair pair(rig.first, rig.second);
  Fill(pair.a.buffer.bytes(0, size), 1);
  pair.b.qp.PostReceive(0, {pair.b.buffer.Sge(0, size)});
  pair.a.qp.Post({0, opcode, {pair.a.buffer.Sge(0, size)}, pair.b.buffer.At(0)});
  pair.a.qp.Post({.id = 1,
                  .opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
                  .sges = {pair.a.buffer.Sge(kPage, 8)},
                  .remote = pair.b.buffer.At(size - 8),
                  .compare_add = 3});
  Completes(pair.a.send_cq, 0);
  Completes(pair.a.send_cq, 1);
  const uint64_t written = LoadWord(pair.a.buffer.bytes(), size - 8);
  CHECK(LoadWord(pair.a.buffer.bytes(), kPage) == written);
  CHECK(LoadWord(pair.b.buffer.bytes(), size - 8) == written + 3);
}

TEST_CASE("a window that the packet just ahead invalidates is neither read nor written") {
  const ibv_wr_opcode opcode = GENERATE(IBV_WR_RDMA_WRITE, IBV_WR_ATOMIC_FETCH_AND_ADD);
  Rig rig;
  Pair pair(rig.first, rig.second);
  const Buffer memory(rig.second, kPage, kFullAccess | IBV_ACCESS_MW_BIND);
  const Owned<ibv_mw> window = rig.second.AllocateWindow(IBV_MW_TYPE_2);
  const uint32_t key = ibv_inc_rkey(window->rkey);
  pair.b.qp.Post({.opcode = IBV_WR_BIND_MW,
                  .immediate = key,
                  .window = window.get(),
                  .binding = {memory.region(), memory.At(0).address, kPage,
                              IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC}});
  Completes(pair.b.send_cq, 0);
  unsigned accesses = 0;
  rig.hooks().on_dma = [&](const tb::Dma& dma) {
    accesses += dma.application_address - memory.At(0).address < kPage;
  };
  pair.b.qp.PostReceive(0, {pair.b.buffer.Sge(0, 8)});
  pair.a.qp.Post(
      {.opcode = IBV_WR_SEND_WITH_INV, .sges = {pair.a.buffer.Sge(0, 8)}, .immediate = key});
  pair.a.qp.Post({.id = 1,
                  .opcode = opcode,
                  .sges = {pair.a.buffer.Sge(8, 8)},
                  .remote = {memory.At(0).address, key},
                  .compare_add = 1});
  Completes(pair.a.send_cq, 0);
  Completes(pair.a.send_cq, 1, IBV_WC_REM_ACCESS_ERR);
  rig.hooks().on_dma = {};
  CHECK(accesses == 0);
}

TEST_CASE("an atomic's word is not read ahead without the right to it") {
  const bool by_key = GENERATE(true, false);
  Rig rig;
  const unsigned no_atomics = kFullAccess & ~IBV_ACCESS_REMOTE_ATOMIC;
  Pair pair(rig.first, rig.second, {}, {.access = by_key ? kFullAccess : no_atomics});
  const Buffer memory(rig.second, kPage, by_key ? no_atomics : kFullAccess);
  unsigned accesses = 0;
  rig.hooks().on_dma = [&](const tb::Dma& dma) {
    accesses += dma.application_address - memory.At(0).address < kPage;
  };
  pair.a.qp.Post({.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
                  .sges = {pair.a.buffer.Sge(0, 8)},
                  .remote = memory.At(0),
                  .compare_add = 1});
  CHECK(pair.a.send_cq.Await().status != IBV_WC_SUCCESS);
  rig.hooks().on_dma = {};
  CHECK(accesses == 0);
}

// From the first frame of some writes to their last, while both hosts register and free regions as
// fast as they can, or do not.
uint64_t CyclesBesideRegistration(uint32_t size, uint32_t messages, bool huge_pages,
                                  bool disturbed) {
  Rig rig({.huge_pages = huge_pages});
  Pair pair(rig.first, rig.second, {.send_depth = messages});
  for (uint32_t id = 0; id < messages; ++id) {
    pair.a.qp.Post({id,
                    IBV_WR_RDMA_WRITE,
                    {pair.a.buffer.Sge(0, size)},
                    pair.b.buffer.At(0),
                    id + 1 == messages ? unsigned{IBV_SEND_SIGNALED} : 0});
  }
  std::optional<ibv_wc> completion;
  unsigned regions = 0;
  for (; disturbed && !completion; ++regions) {
    const Buffer buffer(regions % 2 == 0 ? rig.second : rig.first, 3 * kPage);
    completion = pair.a.send_cq.Poll();
  }
  REQUIRE((disturbed ? completion.value_or(ibv_wc{}) : pair.a.send_cq.Await()).wr_id ==
          messages - 1);
  REQUIRE((!disturbed || regions >= 10));
  return rig.sent[0].back().cycle - rig.sent[0].front().cycle;
}

TEST_CASE("registering and freeing regions costs other QPs under 5%") {
  const auto [size, messages] = GENERATE(std::pair(64U, 8192U), std::pair(65536U, 60U));
  const bool huge = GENERATE(false, true);
  CAPTURE(size, huge);
  CHECK(CyclesBesideRegistration(size, messages, huge, true) * 95 <=
        CyclesBesideRegistration(size, messages, huge, false) * 100);
}

TEST_CASE("no DMA goes through a key once it has been freed, whatever is under way") {
  const ibv_wr_opcode opcode =
      GENERATE(IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD);
  const bool remote = GENERATE(true, false);
  const uint64_t moment = GENERATE(400, 700, 1000);
  CAPTURE(opcode, remote, moment);
  constexpr size_t kMessages = 256;
  Rig rig({.system = {.memory_jitter = 50}, .max_page_size = kPage});
  Pair pair(rig.first, rig.second, {.send_depth = kMessages}, {}, 8 * kMessages * kPage);
  const size_t size = opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ? 8 : 600;
  for (size_t id = 0; id < kMessages; ++id) {
    const size_t offset = 8 * id * kPage + kPage - 8;
    pair.a.qp.Post({id, opcode, {pair.a.buffer.Sge(offset, size)}, pair.b.buffer.At(offset)});
  }
  rig.simulation.RunFor(moment);
  // The driver unmaps the pages and their tables, so the harness fails the run on any later DMA.
  (remote ? pair.b : pair.a).buffer.Deregister();
  ibv_wc completion = pair.a.send_cq.Await();
  while (completion.status == IBV_WC_SUCCESS && completion.wr_id + 1 < kMessages) {
    completion = pair.a.send_cq.Await();
  }
  CHECK(completion.status == (remote ? IBV_WC_REM_ACCESS_ERR : IBV_WC_LOC_PROT_ERR));
  rig.Settle();
}

TEST_CASE("a buffer may be freed at its completion, though a resend of it is under way") {
  const uint64_t lead = GENERATE(range(0, 120, 10));
  CAPTURE(lead);
  Rig rig({.system = {.memory_latency = 400}});
  Scripted end(rig);
  Buffer buffer(rig.first, 8);
  end.qp.Post({.id = 1, .sges = {buffer.Sge(0, 8)}});
  end.Expect(kSendOnly, Scripted::Out(0));
  end.Answer(kSequenceNak, Scripted::Out(0));
  rig.simulation.RunFor(lead);
  end.Answer(kAck, Scripted::Out(0));
  // As if the completion had been seen: it takes as long to arrive as the WQE takes to be read.
  rig.simulation.RunFor(100);
  buffer.Deregister();
  Completes(end.send_cq, 1);
  end.Drain();
  end.qp.Post({.id = 2, .sges = {end.buffer.Sge(0, 8)}});
  end.Expect(kSendOnly, Scripted::Out(1));
}

}  // namespace
}  // namespace belfry::test
