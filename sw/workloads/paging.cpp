// The workload `paging`: a page fault at each place where one can happen, and what avoids them.
#include <fmt/core.h>
#include <sys/mman.h>

#include <bit>
#include <string>

#include "sw/workloads/rdma_workloads.h"
#include "sw/workloads/steps.h"

namespace belfry::workloads {
namespace {

using hal::kPageSize;
constexpr size_t kMessageBytes = 3 * kPageSize;
constexpr size_t kOffset = 1000;
constexpr size_t kPagedBytes = 4 * kPageSize;

constexpr Option kPagingOptions[] = {
    {"size", Option::Kind::kNumber, "bytes in the write to a cold region", "1M", 1, 1U << 31},
};

struct Site {
  const char* name;
  ibv_wr_opcode opcode;
  bool at_requester;
};

constexpr Site kSites[] = {
    {"fault on gather", IBV_WR_SEND, true},
    {"fault on receive scatter", IBV_WR_SEND, false},
    {"fault on an incoming write", IBV_WR_RDMA_WRITE, false},
    {"fault on an incoming read", IBV_WR_RDMA_READ, false},
    {"fault on a read response", IBV_WR_RDMA_READ, true},
};

class Paging {
 public:
  Paging(Cluster& cluster, uint64_t seed)
      : cluster_(cluster),
        random_(seed),
        first_(cluster, 0),
        second_(cluster, 1),
        pair_(first_, second_, {}, {}, kPagedBytes) {}

  std::string FaultAt(const Site& site) {
    Node& node = site.at_requester ? first_ : second_;
    const Buffer paged(node, kPagedBytes, kOnDemandAccess);
    const Buffer& local = site.at_requester ? paged : pair_.a.buffer;
    const Buffer& remote = site.at_requester ? pair_.b.buffer : paged;
    const bool reads = site.opcode == IBV_WR_RDMA_READ;
    const Pattern data(random_.Next());
    data.Fill((reads ? remote : local).bytes(kOffset, kMessageBytes));
    node.Evict(paged.bytes());
    if (site.opcode == IBV_WR_SEND) pair_.b.qp.PostReceive(0, {remote.Sge(kOffset, kMessageBytes)});
    const uint64_t faults = FaultsOf(node, {.opcode = site.opcode,
                                            .sges = {local.Sge(kOffset, kMessageBytes)},
                                            .remote = remote.At(kOffset)});
    if (site.opcode == IBV_WR_SEND) AwaitSuccess(pair_.b.receive_cq, 0, IBV_WC_RECV);
    VerifyData((reads ? local : remote).bytes(kOffset, kMessageBytes), data);
    return Faulted(faults);
  }

  std::string Atomic() {
    const Buffer paged(second_, kPageSize, kOnDemandAccess);
    StoreWord(paged.bytes(), 0, 40);
    second_.Evict(paged.bytes());
    const uint64_t faults = FaultsOf(second_, {.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
                                               .sges = {pair_.a.buffer.Sge(0, 8)},
                                               .remote = paged.At(0),
                                               .compare_add = 2});
    Verify(LoadWord(pair_.a.buffer.bytes()) == 40 && LoadWord(paged.bytes()) == 42, "wrong sum");
    return Faulted(faults);
  }

  std::string PrefetchThenInvalidate() {
    const Buffer paged(second_, kPagedBytes, kOnDemandAccess);
    Require(second_.Advise(IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, paged.Sge(0, kPagedBytes)),
            "ibv_advise_mr");
    Verify(WriteTo(paged.At(0), paged.bytes(0, kMessageBytes)) == 0, "a prefetched page faulted");
    second_.Evict(paged.bytes(kPageSize, kPageSize));
    return "none, then " + Faulted(WriteTo(paged.At(0), paged.bytes(0, kMessageBytes)));
  }

  std::string Sparse() {
    constexpr size_t kSize = size_t{1} << 40;
    const Buffer paged(second_, kSize, kOnDemandAccess);
    uint64_t faults = 0;
    for (const size_t offset : {size_t{0}, kSize / 2 - kPageSize, kSize - kMessageBytes}) {
      faults += WriteTo(paged.At(offset), paged.bytes(offset, kMessageBytes));
    }
    return Faulted(faults);
  }

  std::string Implicit() {
    const Owned<ibv_mr> everything =
        Own(ibv_reg_mr_iova2(second_.pd(), nullptr, SIZE_MAX, 0, kOnDemandAccess), ibv_dereg_mr,
            "ibv_reg_mr");
    const Pages pages(kMessageBytes);
    return Faulted(
        WriteTo({std::bit_cast<uintptr_t>(pages.bytes().data()), everything->rkey}, pages.bytes()));
  }

  std::string Sequential(uint64_t size, Outcome& outcome) {
    const Buffer source(first_, size);
    const Buffer cold(second_, size, kOnDemandAccess);
    const Pattern data(random_.Next());
    data.Fill(source.bytes());
    const uint64_t faults = FaultsOf(
        second_,
        {.opcode = IBV_WR_RDMA_WRITE, .sges = {source.Sge(0, size)}, .remote = cold.At(0)});
    VerifyData(cold.bytes(), data);
    const uint64_t pages = (size + kPageSize - 1) / kPageSize;
    outcome.Measure("cold_write_faults", "faults of the cold write", static_cast<double>(faults));
    outcome.Measure("cold_write_bytes_per_cycle", "payload of the cold write",
                    static_cast<double>(size) / static_cast<double>(last_cycles_), "bytes/cycle");
    std::string detail = fmt::format("{} pages, {}", pages, Faulted(faults));
    Verify(faults <= (pages + 15) / 16, detail + ": more than one for 16 pages");
    return detail;
  }

  // This one breaks the connection.
  std::string Hole() {
    const Buffer paged(first_, kPagedBytes, kOnDemandAccess);
    first_.Evict(paged.bytes(kPageSize, kPageSize));
    if (mprotect(&paged.bytes()[kPageSize], kPageSize, PROT_NONE) != 0) ThrowErrno("mprotect");
    pair_.a.qp.Post({.opcode = IBV_WR_RDMA_WRITE,
                     .sges = {paged.Sge(kPageSize, kPageSize)},
                     .remote = pair_.b.buffer.At(0)});
    return Describe(AwaitStatus(pair_.a.send_cq, 0, IBV_WC_LOC_PROT_ERR));
  }

 private:
  uint64_t FaultsOf(Node& node, const Request& request) {
    const uint64_t before = node.Counter("page_faults");
    const uint64_t start = cluster_.cycle();
    pair_.a.qp.Post(request);
    AwaitStatus(pair_.a.send_cq, request.id, IBV_WC_SUCCESS);
    last_cycles_ = cluster_.cycle() - start;
    return node.Counter("page_faults") - before;
  }

  uint64_t WriteTo(Remote remote, ConstBytes destination) {
    const Pattern data(random_.Next());
    data.Fill(pair_.a.buffer.bytes(0, destination.size()));
    const uint64_t faults = FaultsOf(second_, {.opcode = IBV_WR_RDMA_WRITE,
                                               .sges = {pair_.a.buffer.Sge(0, destination.size())},
                                               .remote = remote});
    VerifyData(destination, data);
    return faults;
  }

  [[nodiscard]] std::string Faulted(uint64_t faults) const {
    Verify(faults != 0, "there was no fault");
    return fmt::format("{} fault{}, {} cycles", faults, faults == 1 ? "" : "s", last_cycles_);
  }

  Cluster& cluster_;
  Random random_;
  Node first_;
  Node second_;
  Pair pair_;
  uint64_t last_cycles_ = 0;
};

void RunPaging(Cluster& cluster, const Settings& settings, Outcome& outcome) {
  Paging paging(cluster, settings.seed());
  for (const Site& site : kSites) RunStep(outcome, site.name, [&] { return paging.FaultAt(site); });
  RunStep(outcome, "fault on an incoming atomic", [&] { return paging.Atomic(); });
  RunStep(outcome, "prefetch, then invalidation", [&] { return paging.PrefetchThenInvalidate(); });
  RunStep(outcome, "sparse region of 1 TiB", [&] { return paging.Sparse(); });
  RunStep(outcome, "implicit region", [&] { return paging.Implicit(); });
  RunStep(outcome, "long write to a cold region",
          [&] { return paging.Sequential(settings.Number("size"), outcome); });
  RunStep(outcome, "page that cannot be had", [&] { return paging.Hole(); });
}

}  // namespace

const Workload kPaging = {"paging", "page faults at every site, prefetch and invalidation",
                          kPagingOptions, RunPaging};

}  // namespace belfry::workloads
