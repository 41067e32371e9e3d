// The workload `tour`: every feature once, in few enough cycles to trace them all.
// No send is empty, because Wireshark takes an empty one for a malformed RPC.
#include <fmt/core.h>

#include <algorithm>
#include <string>

#include "sw/abi/gid.h"
#include "sw/workloads/rdma_workloads.h"
#include "sw/workloads/steps.h"
#include "sw/workloads/stream.h"

namespace belfry::workloads {
namespace {

constexpr size_t kTourBytes = 16384;
constexpr uint32_t kImmediate = 0x0be1f421;
constexpr Path kPath = {.mtu = 1024, .send_psn = 0xfffffe};  // the second message wraps the PSN
constexpr uint64_t kDatagramWait = 20000;
constexpr int kDatagramTries = 32;

class Tour {
 public:
  Tour(Cluster& cluster, uint64_t seed, Outcome& outcome)
      : cluster_(cluster),
        outcome_(outcome),
        random_(seed),
        first_(cluster, 0),
        second_(cluster, 1),
        pair_(first_, second_, {.sges = 3, .inline_bytes = 256}, kPath, kTourBytes,
              kFullAccess | IBV_ACCESS_MW_BIND) {}

  std::string SendWithInterrupt() {
    const Pattern data = Fill(a_.buffer.bytes(0, 200));
    b_.qp.PostReceive(1, {b_.buffer.Sge(0, 256)});
    b_.receive_cq.Arm();
    a_.send_cq.Arm();
    const uint64_t start = cluster_.cycle();
    a_.qp.Post({.id = 1, .sges = {a_.buffer.Sge(0, 200)}});
    b_.receive_cq.AwaitEvent();
    const uint64_t interrupt = cluster_.cycle();
    Verify(AwaitSuccess(b_.receive_cq, 1, IBV_WC_RECV).byte_len == 200, "wrong length");
    VerifyData(b_.buffer.bytes(0, 200), data);
    a_.send_cq.AwaitEvent();
    AwaitSuccess(a_.send_cq, 1, IBV_WC_SEND);
    return fmt::format("doorbell at cycle {}, interrupt on host 1 at {}", start, interrupt);
  }

  std::string GatheredWrite() {
    const Pattern data = Fill(a_.buffer.bytes(3, 3000));
    b_.qp.PostReceive(2, {});
    a_.qp.Post({.id = 2,
                .opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
                .sges = {a_.buffer.Sge(3, 1), a_.buffer.Sge(4, 1500), a_.buffer.Sge(1504, 1499)},
                .remote = b_.buffer.At(4001),
                .immediate = kImmediate});
    const ibv_wc arrival = AwaitSuccess(b_.receive_cq, 2, IBV_WC_RECV_RDMA_WITH_IMM);
    Verify(arrival.imm_data == kImmediate && arrival.byte_len == 3000, "wrong immediate or length");
    VerifyData(b_.buffer.bytes(4001, 3000), data);
    AwaitSuccess(a_.send_cq, 2, IBV_WC_RDMA_WRITE);
    return "3000 unaligned bytes from 3 SGEs, across the PSN wrap";
  }

  std::string ScatteredRead() {
    const Pattern data = Fill(b_.buffer.bytes(77, 2500));
    a_.qp.Post({.id = 3,
                .opcode = IBV_WR_RDMA_READ,
                .sges = {a_.buffer.Sge(8000, 999), a_.buffer.Sge(8999, 1501)},
                .remote = b_.buffer.At(77)});
    AwaitSuccess(a_.send_cq, 3, IBV_WC_RDMA_READ);
    VerifyData(a_.buffer.bytes(8000, 2500), data);
    return "2500 bytes into 2 SGEs";
  }

  std::string Atomics() {
    StoreWord(b_.buffer.bytes(), 0, 40);
    a_.qp.Post({.id = 4,
                .opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
                .sges = {a_.buffer.Sge(0, 8)},
                .remote = b_.buffer.At(0),
                .compare_add = 2});
    a_.qp.Post({.id = 5,
                .opcode = IBV_WR_ATOMIC_CMP_AND_SWP,
                .sges = {a_.buffer.Sge(8, 8)},
                .remote = b_.buffer.At(0),
                .compare_add = 42,
                .swap = 7});
    AwaitSuccess(a_.send_cq, 4, IBV_WC_FETCH_ADD);
    AwaitSuccess(a_.send_cq, 5, IBV_WC_COMP_SWAP);
    Verify(LoadWord(a_.buffer.bytes(), 0) == 40 && LoadWord(a_.buffer.bytes(), 8) == 42,
           "wrong value returned");
    Verify(LoadWord(b_.buffer.bytes()) == 7, "wrong value left in memory");
    return "fetch-and-add, then compare-and-swap";
  }

  std::string InlineSendBeforeItsReceive() {
    const Pattern data = Fill(a_.buffer.bytes(0, 256));
    const uint64_t refusals = first_.Counter("rnr_naks_received");
    a_.qp.Post(
        {.id = 6, .sges = {a_.buffer.Sge(0, 256)}, .flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE});
    std::ranges::fill(a_.buffer.bytes(0, 256), 0);
    for (uint64_t wait = 1000; first_.Counter("rnr_naks_received") == refusals; wait *= 2) {
      Verify(!a_.send_cq.Poll(), "the send completed with no receive posted");
      cluster_.RunFor(wait);
    }
    b_.qp.PostReceive(6, {b_.buffer.Sge(0, 256)});
    AwaitSuccess(b_.receive_cq, 6, IBV_WC_RECV);
    VerifyData(b_.buffer.bytes(0, 256), data);
    AwaitSuccess(a_.send_cq, 6, IBV_WC_SEND);
    return "refused by an RNR NAK, then sent again";
  }

  std::string Window() {
    const Owned<ibv_mw> window = second_.AllocateWindow(IBV_MW_TYPE_2);
    const uint32_t key = ibv_inc_rkey(window->rkey);
    const uint64_t address = b_.buffer.At(1024).address;
    b_.qp.Post({.id = 7,
                .opcode = IBV_WR_BIND_MW,
                .immediate = key,
                .window = window.get(),
                .binding = {b_.buffer.region(), address, 512, IBV_ACCESS_REMOTE_WRITE}});
    AwaitSuccess(b_.send_cq, 7, IBV_WC_BIND_MW);
    const Pattern data = Fill(a_.buffer.bytes(0, 512));
    b_.qp.PostReceive(8, {b_.buffer.Sge(0, 64)});
    a_.qp.Post({.opcode = IBV_WR_RDMA_WRITE,
                .sges = {a_.buffer.Sge(0, 512)},
                .remote = {address, key},
                .flags = 0});
    a_.qp.Post({.id = 8,
                .opcode = IBV_WR_SEND_WITH_INV,
                .sges = {a_.buffer.Sge(0, 64)},
                .immediate = key});
    const ibv_wc arrival = AwaitSuccess(b_.receive_cq, 8, IBV_WC_RECV);
    Verify((arrival.wc_flags & IBV_WC_WITH_INV) != 0 && arrival.invalidated_rkey == key,
           "the receive does not name the key");
    VerifyData(b_.buffer.bytes(1024, 512), data);
    AwaitSuccess(a_.send_cq, 8, IBV_WC_SEND);
    return "bound, written through, invalidated by a send";
  }

  std::string PageFault() {
    const Buffer cold(second_, kTourBytes, kOnDemandAccess);
    const Pattern data = Fill(a_.buffer.bytes(0, 1000));
    const uint64_t faults = second_.Counter("page_faults");
    a_.qp.Post({.id = 9,
                .opcode = IBV_WR_RDMA_WRITE,
                .sges = {a_.buffer.Sge(0, 1000)},
                .remote = cold.At(0)});
    AwaitSuccess(a_.send_cq, 9, IBV_WC_RDMA_WRITE);
    VerifyData(cold.bytes(0, 1000), data);
    Verify(second_.Counter("page_faults") > faults, "there was no fault");
    return "a write to a page that was never touched";
  }

  std::string UnreliableSend() {
    Qp sender(first_, a_.send_cq, a_.receive_cq, {.type = IBV_QPT_UC});
    Qp receiver(second_, b_.send_cq, b_.receive_cq, {.type = IBV_QPT_UC});
    Connect(sender, receiver, kPath);
    const Pattern data = Fill(a_.buffer.bytes(0, 1500));
    receiver.PostReceive(10, {b_.buffer.Sge(0, 1500)});
    SendUntilReceived(sender, {.id = 10, .sges = {a_.buffer.Sge(0, 1500)}});
    VerifyData(b_.buffer.bytes(0, 1500), data);
    return "two packets, no ACK";
  }

  std::string MulticastToSharedQueue() {
    const ibv_gid group = first_.GroupOf(0xef000001);
    Srq shared(second_, 4);
    Qp sender(first_, a_.send_cq, a_.receive_cq, {.type = IBV_QPT_UD});
    Qp receiver(second_, b_.send_cq, b_.receive_cq, {.type = IBV_QPT_UD, .srq = shared.get()});
    Connect(sender, receiver, kPath);
    Require(ibv_attach_mcast(receiver.get(), &group, 0), "ibv_attach_mcast");
    const Owned<ibv_ah> address = first_.AddressOf(group);
    const Pattern data = Fill(a_.buffer.bytes(0, 300));
    shared.PostReceive(11, {b_.buffer.Sge(0, kGrhBytes + 300)});
    const ibv_wc arrival =
        SendUntilReceived(sender, {.id = 11,
                                   .sges = {a_.buffer.Sge(0, 300)},
                                   .to = {address.get(), kMulticastQpn, kPath.qkey}});
    Require(ibv_detach_mcast(receiver.get(), &group, 0), "ibv_detach_mcast");
    Verify(arrival.src_qp == sender.number() && arrival.byte_len == kGrhBytes + 300,
           "wrong source or length");
    VerifyData(b_.buffer.bytes(kGrhBytes, 300), data);
    return "to " + abi::IpOf(group).Text() + ", with a GRH";
  }

  std::string AccessError() {
    a_.qp.Post({.id = 12,
                .opcode = IBV_WR_RDMA_WRITE,
                .sges = {a_.buffer.Sge(0, 64)},
                .remote = b_.buffer.At(kTourBytes - 63)});
    a_.qp.Post({.id = 13, .sges = {a_.buffer.Sge(0, 64)}});
    const ibv_wc refused = a_.send_cq.Await();
    const bool nak_lost = !cluster_.perfect_wire() && refused.status == IBV_WC_RETRY_EXC_ERR;
    Verify(refused.wr_id == 12 && (refused.status == IBV_WC_REM_ACCESS_ERR || nak_lost),
           Describe(refused));
    AwaitStatus(a_.send_cq, 13, IBV_WC_WR_FLUSH_ERR);
    AwaitEvent(second_, IBV_EVENT_QP_ACCESS_ERR);
    return fmt::format("{}, a flush and an event", StatusName(refused.status));
  }

  std::string Bandwidth() {
    Stream stream(first_, second_, {.size = 65536, .messages = 6, .seed = random_.Next()});
    Run(stream);
    outcome_.Measure("gigabits_per_second", "bandwidth of 6 writes of 64 KiB",
                     static_cast<double>(stream.checked_bytes() * 8) /
                         static_cast<double>(stream.cycles() * kNanosecondsPerCycle),
                     "Gb/s");
    return fmt::format("{} bytes in {} cycles", stream.checked_bytes(), stream.cycles());
  }

  std::string Latency() {
    Stream stream(first_, second_,
                  {.size = 64, .messages = 3, .serial = true, .seed = random_.Next()});
    Run(stream);
    const uint64_t cycles = stream.delivery_latency().min;
    outcome_.Measure("latency_ns", "latency of a 64-byte write",
                     static_cast<double>(cycles * kNanosecondsPerCycle), "ns");
    return fmt::format("{} cycles from doorbell to remote memory", cycles);
  }

 private:
  Pattern Fill(Bytes bytes) {
    const Pattern pattern(random_.Next());
    pattern.Fill(bytes);
    return pattern;
  }

  void Run(Stream& stream) {
    RunStream(cluster_, stream);
    Verify(!stream.error(), stream.DescribeError());
  }

  ibv_wc SendUntilReceived(Qp& sender, const Request& request) {
    std::optional<ibv_wc> arrival;
    for (int tries = cluster_.perfect_wire() ? 1 : kDatagramTries; tries > 0 && !arrival; --tries) {
      sender.Post(request);
      AwaitSuccess(a_.send_cq, request.id, IBV_WC_SEND);
      cluster_.RunUntil([&] { return (arrival = b_.receive_cq.Poll()).has_value(); },
                        cluster_.perfect_wire() ? kForever : kDatagramWait);
    }
    if (!arrival) throw Failure("the message never arrived");
    Verify(arrival->status == IBV_WC_SUCCESS && arrival->wr_id == request.id, Describe(*arrival));
    return *arrival;
  }

  Cluster& cluster_;
  Outcome& outcome_;
  Random random_;
  Node first_;
  Node second_;
  Pair pair_;
  Endpoint& a_ = pair_.a;
  Endpoint& b_ = pair_.b;
};

void RunTour(Cluster& cluster, const Settings& settings, Outcome& outcome) {
  static constexpr std::pair<const char*, std::string (Tour::*)()> kStops[] = {
      {"send, CQE, EQE and interrupt", &Tour::SendWithInterrupt},
      {"write with immediate", &Tour::GatheredWrite},
      {"read", &Tour::ScatteredRead},
      {"atomics", &Tour::Atomics},
      {"inline send, receiver not ready", &Tour::InlineSendBeforeItsReceive},
      {"memory window", &Tour::Window},
      {"page fault", &Tour::PageFault},
      {"UC send", &Tour::UnreliableSend},
      {"UD multicast to an SRQ", &Tour::MulticastToSharedQueue},
      {"write past a region's end", &Tour::AccessError},
      {"stream of writes", &Tour::Bandwidth},
      {"single writes", &Tour::Latency},
  };
  Tour tour(cluster, settings.seed(), outcome);
  for (const auto& stop : kStops) {
    RunStep(outcome, stop.first, [&] { return (tour.*stop.second)(); });
    if (!outcome.passed()) return;  // the stops share a connection
  }
}

}  // namespace

const Workload kTour = {"tour", "every feature, briefly", {}, RunTour};

}  // namespace belfry::workloads
