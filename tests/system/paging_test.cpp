// On-demand paging: the events' bytes, each fault site in both schemes, resumes and invalidation.
#include <sys/mman.h>

#include <array>
#include <deque>
#include <map>

#include "sw/abi/page_fault.h"
#include "sw/driver/nic_regs.h"
#include "tests/system/rig.h"

namespace belfry::test {
namespace {

using driver::OdpScheme;

constexpr size_t kSize = 8 * kPage;
constexpr size_t kStart = 1000;          // of the message in the region
constexpr size_t kLength = 5 * kPage;    // of the message
constexpr size_t kResident = 2 * kPage;  // the fault falls here, in the middle of it
constexpr uint32_t kMtu = 1024;

struct Site {
  const char* name;
  ibv_wr_opcode opcode;
  bool at_requester;
  bool in_wqe;
  unsigned type;  // in the transport scheme
  ibv_wc_status failure;

  // A read response that is under way can only pause, and the requester times out meanwhile.
  [[nodiscard]] bool pauses() const { return opcode == IBV_WR_RDMA_READ && !at_requester; }
};

constexpr Site kSites[] = {
    {"gather", IBV_WR_SEND, true, true, 1, IBV_WC_LOC_PROT_ERR},
    {"receive scatter", IBV_WR_SEND, false, true, 2, IBV_WC_REM_OP_ERR},
    {"read response", IBV_WR_RDMA_READ, true, true, 3, IBV_WC_LOC_PROT_ERR},
    {"incoming write", IBV_WR_RDMA_WRITE, false, false, 6, IBV_WC_REM_ACCESS_ERR},
    {"incoming read", IBV_WR_RDMA_READ, false, false, 4, IBV_WC_REM_ACCESS_ERR},
};

// One message whose first pages are there, and whose fault stays open until Release.
class HeldFault {
 public:
  HeldFault(OdpScheme scheme, const Site& site)
      : rig({.odp_scheme = scheme}),
        node(site.at_requester ? rig.first : rig.second),
        paged(node, kSize, kOnDemandAccess, 0x7f00'0000'0000),
        // No other fault may use up retries, so there are none.
        pair(rig.first, rig.second, {},
             {.mtu = kMtu,
              .ack_timeout = 8,
              .retry_count = static_cast<uint8_t>(site.pauses() ? 7 : 0),
              .min_rnr_timer = 12}),
        faulting(site.at_requester ? pair.a.qp : pair.b.qp) {
    const Buffer& local = site.at_requester ? paged : pair.a.buffer;
    const Buffer& remote = site.at_requester ? pair.b.buffer : paged;
    const bool reads = site.opcode == IBV_WR_RDMA_READ;
    data = Fill((reads ? remote : local).bytes(kStart, kLength), 1);
    destination = (reads ? local : remote).bytes(kStart, kLength);
    REQUIRE(node.Advise(IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, paged.Sge(0, kResident)) == 0);
    device().HoldFaults(faulting.number(), true);
    // An earlier request, so that the WQE is not the ring's first.
    pair.b.qp.PostReceive(0, {});
    pair.a.qp.Post({.id = 0});
    Completes(pair.a.send_cq, 0);
    Completes(pair.b.receive_cq, 0);
    pair.b.qp.PostReceive(1, {remote.Sge(kStart, kLength)});
    pair.a.qp.Post({1, site.opcode, {local.Sge(kStart, kLength)}, remote.At(kStart)});
    rig.Settle();
  }

  driver::Device& device() { return rig.simulation.device(node.host()); }
  void Release() { device().HoldFaults(faulting.number(), false); }
  ConstBytes Event(size_t index) {
    const auto* const ring = reinterpret_cast<const uint8_t*>(device().EventRing(1).bytes().data());
    return {ring + 64 * index, 64};
  }

  Rig rig;
  Node& node;
  Buffer paged;
  Pair pair;
  Qp& faulting;
  Data data;
  Bytes destination;
};

void CheckMemoryEvent(HeldFault& test, const Site& site) {
  const ConstBytes event = test.Event(0);
  CHECK(BigEndian(event, 0, 4) == 0x000c0002);
  CHECK(BigEndian(event, 32, 6) == 0x8000'000f'0000);  // last; 15 pages after, none before
  CHECK(BigEndian(event, 38, 6) > uint64_t{1} << 32);
  const bool one_packet = site.in_wqe && !site.at_requester;
  CHECK(BigEndian(event, 44, 4) == (one_packet ? 1 : 4) * kPage);
  CHECK(BigEndian(event, 48, 4) == test.paged.At(0).key);
  CHECK(BigEndian(event, 52, 8) == test.paged.At(kResident).address);
}

void CheckTransportEvent(HeldFault& test, const Site& site) {
  const ConstBytes event = test.Event(0);
  CHECK(BigEndian(event, 0, 4) == (site.in_wqe ? 0x000c0000 : 0x000c0001));
  CHECK(BigEndian(event, 32, 4) == kResident - kStart);
  CHECK(BigEndian(event, 40, 2) == 0);
  if (!site.at_requester && site.opcode != IBV_WR_RDMA_READ) CHECK(BigEndian(event, 42, 2) == kMtu);
  CHECK(event[56] == site.type);
  if (site.in_wqe) {
    const unsigned units_before = site.type == 1 ? 2 : site.type == 2 ? 1 : 0;
    CHECK(BigEndian(event, 36, 4) == units_before);
    CHECK(BigEndian(event, 48, 8) == 0);
    CHECK(BigEndian(event, 57, 3) == test.faulting.number());
  } else {
    CHECK(BigEndian(event, 36, 4) == test.paged.At(0).key);
    CHECK(BigEndian(event, 44, 4) == kLength);
    CHECK(BigEndian(event, 48, 8) == test.paged.At(kStart).address);
  }
}

TEST_CASE("a fault in mid-message raises one mlx5 event, waits, and goes on at the resume") {
  const OdpScheme scheme = GENERATE(OdpScheme::kMemory, OdpScheme::kTransport);
  const Site& site = kSites[GENERATE(range(0, 5))];
  CAPTURE(scheme, site.name);
  HeldFault test(scheme, site);
  Rig& rig = test.rig;
  if (scheme == OdpScheme::kMemory) {
    CheckMemoryEvent(test, site);
  } else {
    CheckTransportEvent(test, site);
  }
  CHECK((test.Event(0)[2] == 0 && AllZero(test.Event(0).subspan(4, 28))));
  CHECK(BigEndian(test.Event(0), 60, 4) == 0);  // the first lap's owner bit is 0

  // Three ACK timeouts, and several RNR waits.
  rig.simulation.RunFor(3 * (1024 << 8));
  CHECK((!test.pair.a.send_cq.Poll() && test.Event(1)[63] == 1));
  CHECK(test.node.Counter("page_faults") == 1);
  if (!site.pauses()) CHECK((rig.second.Counter("rnr_naks_sent") > 1) == !site.at_requester);
  CHECK(AllZero(test.destination.subspan(kResident - kStart)));

  test.Release();
  const uint64_t resumed = rig.cycle();
  Completes(test.pair.a.send_cq, 1);
  if (site.at_requester) CHECK(rig.cycle() - resumed < 3000);
  CHECK(Same(test.destination, test.data));
  if (site.opcode == IBV_WR_SEND) CHECK(Completes(test.pair.b.receive_cq, 1).byte_len == kLength);
  CHECK(test.node.Counter("page_faults") == 1);
  rig.ExpectNoEvent();
}

TEST_CASE("a page that cannot be had fails the request as a bad key would") {
  const OdpScheme scheme = GENERATE(OdpScheme::kMemory, OdpScheme::kTransport);
  const Site& site = kSites[GENERATE(range(0, 5))];
  CAPTURE(scheme, site.name);
  HeldFault test(scheme, site);
  REQUIRE(mprotect(&test.paged.bytes()[kResident], kPage, PROT_NONE) == 0);
  test.Release();
  const ibv_wc failure = Completes(test.pair.a.send_cq, 1, site.failure);
  if (site.at_requester) {
    CHECK((VendorError{failure.vendor_err} == VendorError::kPageFaultFailed &&
           test.pair.b.qp.state() == IBV_QPS_RTS));
  } else if (site.in_wqe) {
    Completes(test.pair.b.receive_cq, 1, IBV_WC_LOC_PROT_ERR, {VendorError::kPageFaultFailed});
  } else {
    Raises(test.pair.b.qp, IBV_EVENT_QP_ACCESS_ERR);
  }
  CHECK(test.faulting.state() == IBV_QPS_ERR);
  test.rig.ExpectNoEvent();
}

// The memory scheme's PAGE_FAULT_RESUME, written to the command registers behind the driver's back.
void Resume(HeldFault& test, uint64_t token, bool error) {
  hal::Registers& nic = test.rig.simulation.host(test.node.host()).nic();
  std::array<uint64_t, 2> words{};
  abi::Store(words.data(), abi::FaultResume()
                               .set_opcode(abi::Mlx5Opcode::kPageFaultResume)
                               .set_failed(error)
                               .set_memory_token(token));
  nic.Write64(nic_regs::page_fault_resume::head::kOffset, words[0]);
  nic.Write64(nic_regs::page_fault_resume::tail::kOffset, words[1]);
  nic.Write64(nic_regs::command::kOffset,
              nic_regs::command::kOpcode(nic_regs::Opcode::kPageFaultResume));
  test.rig.Settle();
}

TEST_CASE("a resume that is early, late or repeated does no harm") {
  const Site& site = kSites[GENERATE(range(0, 5))];
  CAPTURE(site.name);
  HeldFault test(OdpScheme::kMemory, site);
  const uint64_t token = abi::Load<abi::FaultEqe>(test.Event(0).data()).memory_token();
  Resume(test, token, false);  // the page is still absent, so it faults again
  test.rig.simulation.RunUntil([&] { return test.Event(1)[63] == 0; });
  CHECK(BigEndian(test.Event(1), 38, 6) != token);
  Resume(test, token, true);
  CHECK(test.node.Counter("stale_resumes") == 1);
  SECTION("then the real one") {
    test.Release();
    Completes(test.pair.a.send_cq, 1);
    CHECK(Same(test.destination, test.data));
  }
  SECTION("then a reset") {
    for (Qp* qp : {&test.pair.a.qp, &test.pair.b.qp}) qp->MoveTo(IBV_QPS_RESET);
    Connect(test.pair.a.qp, test.pair.b.qp);
  }
  Resume(test, BigEndian(test.Event(1), 38, 6), true);
  test.pair.a.qp.Post(
      {2, IBV_WR_RDMA_READ, {test.pair.a.buffer.Sge(0, 8)}, test.pair.b.buffer.At(0)});
  Completes(test.pair.a.send_cq, 2);
  test.rig.ExpectNoEvent();
}

TEST_CASE("a resume leaves open the fault of the QP's other side") {
  const Site& site = kSites[GENERATE(0, 2)];
  const ibv_wr_opcode from_peer = GENERATE(IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ);
  const size_t resumed = GENERATE(0, 1);
  CAPTURE(site.name, from_peer, resumed);
  HeldFault test(OdpScheme::kMemory, site);
  test.pair.b.qp.Post(
      {2, from_peer, {test.pair.b.buffer.Sge(0, 2 * kMtu)}, test.paged.At(kResident - kMtu)});
  test.rig.Settle();
  REQUIRE(test.node.Counter("page_faults") == 2);
  const auto token = [&](size_t event) {
    return abi::Load<abi::FaultEqe>(test.Event(event).data()).memory_token();
  };
  Resume(test, token(resumed), false);
  test.rig.simulation.RunFor(200'000);  // one RNR wait, and no ACK time-out
  CHECK(test.node.Counter("page_faults") == 3);
  CHECK(static_cast<uint32_t>(token(2)) == static_cast<uint32_t>(token(resumed)));  // QP and side
}

TEST_CASE("a resume with an error is forgotten once the request has succeeded after all") {
  HeldFault test(OdpScheme::kMemory, kSites[0]);
  REQUIRE(test.node.Advise(IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, test.paged.Sge(0, kSize)) == 0);
  Resume(test, abi::Load<abi::FaultEqe>(test.Event(0).data()).memory_token(), true);
  Completes(test.pair.a.send_cq, 1);
  test.Release();
  test.node.Evict(test.paged.bytes());
  test.pair.a.qp.Post({2, IBV_WR_RDMA_WRITE, {test.paged.Sge(0, 8)}, test.pair.b.buffer.At(0)});
  Completes(test.pair.a.send_cq, 2);
  CHECK(test.node.Counter("page_faults") == 2);
}

TEST_CASE("an open fault delays neither an invalidation nor the QP's end") {
  const Site& site = kSites[GENERATE(range(0, 5))];
  CAPTURE(site.name);
  HeldFault test(OdpScheme::kMemory, site);
  const uint64_t start = test.rig.cycle();
  test.node.Evict(test.paged.bytes());
  test.faulting.MoveTo(IBV_QPS_ERR);
  Flushes(site.at_requester ? test.pair.a.send_cq : test.pair.b.receive_cq, {1});
  test.Release();
  test.paged.Deregister();
  CHECK(test.rig.cycle() - start < 5000);
  test.rig.ExpectNoEvent();
}

TEST_CASE("a fault whose resume overtakes the writes before it is resumed all the same") {
  const bool reads = GENERATE(true, false);
  CAPTURE(reads);
  Rig rig({.system = {.memory_latency = 0, .memory_jitter = 200}});
  Pair pair(rig.first, rig.second);
  Node& node = reads ? rig.first : rig.second;
  // With relaxed writes, and enough rounds, the race is sure to come up.
  const Buffer paged(node, 2 * kPage, kOnDemandAccess | IBV_ACCESS_RELAXED_ORDERING);
  const Buffer& local = reads ? paged : pair.a.buffer;
  const Buffer& remote = reads ? pair.b.buffer : paged;
  for (uint64_t id = 0; id < 150; ++id) {
    const Data data = Fill((reads ? remote : local).bytes(kPage - 100, 200), id);
    node.Evict(paged.bytes(kPage, kPage));
    pair.a.qp.Post({id,
                    reads ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
                    {local.Sge(kPage - 100, 200)},
                    remote.At(kPage - 100)});
    Completes(pair.a.send_cq, id);
    CHECK(Same((reads ? local : remote).bytes(kPage - 100, 200), data));
  }
}

TEST_CASE("an atomic faults at its target and at its result, and adds once") {
  Rig rig({.odp_scheme = GENERATE(OdpScheme::kMemory, OdpScheme::kTransport)});
  Pair pair(rig.first, rig.second, {}, {}, kPage, kOnDemandAccess);
  StoreWord(pair.b.buffer.bytes(), 0, 40);
  pair.a.qp.Post({.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
                  .sges = {pair.a.buffer.Sge(0, 8)},
                  .remote = pair.b.buffer.At(0),
                  .compare_add = 2});
  Completes(pair.a.send_cq, 0);
  CHECK((LoadWord(pair.a.buffer.bytes()) == 40 && LoadWord(pair.b.buffer.bytes()) == 42));
  CHECK((rig.first.Counter("page_faults") == 1 && rig.second.Counter("page_faults") == 1));
}

TEST_CASE("a page entered read-only serves reads, and faults on a write") {
  Rig rig({.odp_scheme = GENERATE(OdpScheme::kMemory, OdpScheme::kTransport)});
  Pair pair(rig.first, rig.second);
  const Buffer paged(rig.second, kSize, kOnDemandAccess);
  const auto faults_after = [&](ibv_wr_opcode opcode, ibv_wc_status status = IBV_WC_SUCCESS) {
    pair.a.qp.Post({0, opcode, {pair.a.buffer.Sge(0, kSize)}, paged.At(0)});
    Completes(pair.a.send_cq, 0, status);
    return rig.second.Counter("page_faults");
  };
  REQUIRE(rig.second.Advise(IBV_ADVISE_MR_ADVICE_PREFETCH, paged.Sge(0, kSize)) == 0);
  CHECK(faults_after(IBV_WR_RDMA_READ) == 0);
  const Data data = Fill(pair.a.buffer.bytes(0, kSize), 1);
  CHECK(faults_after(IBV_WR_RDMA_WRITE) == 1);
  CHECK(Same(paged.bytes(), data));

  rig.second.Evict(paged.bytes());
  REQUIRE(rig.second.Advise(IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT, paged.Sge(0, kSize)) == 0);
  CHECK(faults_after(IBV_WR_RDMA_READ) == 1);

  rig.second.Evict(paged.bytes());
  REQUIRE(mprotect(paged.bytes().data(), kSize, PROT_READ) == 0);
  CHECK(faults_after(IBV_WR_RDMA_READ) == 2);
  faults_after(IBV_WR_RDMA_WRITE, IBV_WC_REM_ACCESS_ERR);
}

TEST_CASE("a UC write to a page that cannot be had does not fail a later receive") {
  Rig rig;
  Scripted peer(rig, Scripted::kPath, {.type = IBV_QPT_UC});
  const Buffer forbidden(rig.first, kPage, kOnDemandAccess);
  const Buffer paged(rig.first, kPage, kOnDemandAccess);
  peer.qp.PostReceive(1, {paged.Sge(0, 8)});
  REQUIRE(mprotect(forbidden.bytes().data(), kPage, PROT_NONE) == 0);
  const Remote target = forbidden.At(0);
  peer.Send({kUc | kWriteOnly, Scripted::In(0), Data(8), target.address, target.key, 8});
  peer.ExpectSilence();
  REQUIRE(rig.first.Counter("page_faults") == 1);
  peer.Send({kUc | kSendOnly, Scripted::In(1), Data(8)});  // dropped, but its page is entered
  peer.ExpectSilence();
  REQUIRE(peer.qp.state() == IBV_QPS_RTS);
  peer.Send({kUc | kSendOnly, Scripted::In(2), Data(8)});
  Completes(peer.receive_cq, 1);
}

TEST_CASE("key, bounds and rights are checked before any fault") {
  Rig rig;
  const Buffer paged(rig.second, kPage, kOnDemandAccess & ~IBV_ACCESS_REMOTE_READ);
  for (const auto& [opcode, size] :
       {std::pair{IBV_WR_RDMA_READ, kPage}, {IBV_WR_RDMA_WRITE, kPage + 1}}) {
    Pair pair(rig.first, rig.second);
    pair.a.qp.Post({0, opcode, {pair.a.buffer.Sge(0, size)}, paged.At(0)});
    Completes(pair.a.send_cq, 0, IBV_WC_REM_ACCESS_ERR);
  }
  CHECK(rig.second.Counter("page_faults") == 0);
}

TEST_CASE("a sparse region of 1 TiB costs only the pages that are touched") {
  constexpr size_t kHuge = size_t{1} << 40;
  Rig rig;
  Pair pair(rig.first, rig.second);
  const auto objects = [&](const char* kind) {
    return rig.simulation.device(1).ObjectCounts().at(kind);
  };
  const uint64_t tables = objects("page_tables");
  const Buffer paged(rig.second, kHuge, kOnDemandAccess);
  CHECK(objects("on_demand_pages") == 0);
  for (const size_t offset : {size_t{0}, kHuge / 3, kHuge - 100}) {
    const Data data = Fill(pair.a.buffer.bytes(0, 100), offset);
    pair.a.qp.Post({0, IBV_WR_RDMA_WRITE, {pair.a.buffer.Sge(0, 100)}, paged.At(offset)});
    Completes(pair.a.send_cq, 0);
    CHECK(Same(paged.bytes(offset, 100), data));
  }
  CHECK(objects("on_demand_pages") <= 3 * 16);
  CHECK(objects("page_tables") - tables <= 1 + 3 * 3);
}

TEST_CASE("many QPs fault at once, on an SRQ too") {
  Rig rig({.odp_scheme = GENERATE(OdpScheme::kMemory, OdpScheme::kTransport)});
  constexpr size_t kQps = 24;
  constexpr size_t kApart = 32 * kPage;
  const Buffer source(rig.first, kQps * kApart, kOnDemandAccess);
  const Buffer target(rig.second, kQps * kApart, kOnDemandAccess);
  Srq srq(rig.second, kQps);
  Cq sends(rig.first);
  Cq receives(rig.second);
  std::deque<Qp> qps;
  for (size_t i = 0; i < kQps; ++i) {
    Qp& sender = qps.emplace_back(rig.first, sends, sends);
    Connect(sender, qps.emplace_back(rig.second, receives, receives, QpShape{.srq = srq.get()}));
    srq.PostReceive(i, {target.Sge(i * kApart, 5000)});
  }
  std::map<uint32_t, Data> messages;
  for (size_t i = 0; i < kQps; ++i) {
    messages[qps[2 * i + 1].number()] = Fill(source.bytes(i * kApart, 5000), i);
    qps[2 * i].Post({.sges = {source.Sge(i * kApart, 5000)}});
  }
  for (size_t i = 0; i < kQps; ++i) {
    Completes(sends, 0);
    const ibv_wc arrival = receives.Await();
    REQUIRE(arrival.status == IBV_WC_SUCCESS);
    CHECK(Same(target.bytes(arrival.wr_id * kApart, 5000),
               messages.extract(arrival.qp_num).mapped()));
  }
  CHECK((rig.first.Counter("page_faults") == kQps && rig.second.Counter("page_faults") >= kQps));
}

TEST_CASE("the packets behind a fault do not each walk the page table again") {
  constexpr size_t kThere = 8 * kPage;  // enough small packets to keep the framer behind
  Rig rig({.system = {.memory_latency = 0}});
  Pair pair(rig.first, rig.second, {}, {.mtu = 256});
  const Buffer paged(rig.first, 2 * kThere, kOnDemandAccess);
  REQUIRE(rig.first.Advise(IBV_ADVISE_MR_ADVICE_PREFETCH, paged.Sge(0, kThere)) == 0);
  rig.simulation.device(0).HoldFaults(pair.a.qp.number(), true);
  std::map<uint64_t, int> reads;
  rig.hooks().on_dma = [&](const tb::Dma& dma) {
    if (dma.host == 0 && !dma.write && dma.application_address == 0) ++reads[dma.address];
  };
  pair.a.qp.Post({1, IBV_WR_RDMA_WRITE, {paged.Sge(0, 2 * kThere)}, pair.b.buffer.At(0)});
  rig.Settle();
  REQUIRE(rig.sent[0].size() == kThere / 256);
  REQUIRE(!reads.empty());
  // Only the few requests that were already inside the MMU may repeat the walk.
  for (const auto& [address, count] : reads) CHECK(count <= 8);
  rig.hooks().on_dma = {};
  rig.simulation.device(0).HoldFaults(pair.a.qp.number(), false);
  Completes(pair.a.send_cq, 1);
}

}  // namespace
}  // namespace belfry::test
