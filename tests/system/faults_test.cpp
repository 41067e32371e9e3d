// Keys that are refused, WQEs that are malformed and memory that fails: each has its vendor code.
#include <cstring>
#include <deque>

#include "sw/abi/cqe.h"
#include "sw/abi/ids.h"
#include "sw/abi/wqe.h"
#include "sw/driver/nic_regs.h"
#include "sw/verbs/provider.h"
#include "tests/system/rig.h"

namespace belfry::test {
namespace {

using abi::ReceiveWqe;
using abi::SendWqe;

constexpr size_t kSize = 2 * kPage;

enum class Wrong { kTag, kIndex, kHugeIndex, kStale, kDomain, kRights, kBefore, kAfter };
constexpr Wrong kWrongs[] = {Wrong::kTag,    Wrong::kIndex,  Wrong::kHugeIndex, Wrong::kStale,
                             Wrong::kDomain, Wrong::kRights, Wrong::kBefore,    Wrong::kAfter};

// Eight bytes that a QP of `node` must not reach with the right that `lacking` names.
class Forbidden {
 public:
  Forbidden(Node& node, Wrong wrong, unsigned lacking)
      : stranger_(node.cluster(), node.host()),
        buffer_(wrong == Wrong::kDomain ? stranger_ : node, kSize,
                wrong == Wrong::kRights ? kFullAccess & ~lacking : kFullAccess),
        sge(buffer_.Sge(64, 8)) {
    if (wrong == Wrong::kTag) sge.lkey ^= 0x01;
    if (wrong == Wrong::kIndex) sge.lkey ^= 0x80000;
    if (wrong == Wrong::kHugeIndex) sge.lkey ^= 0x40000000;
    if (wrong == Wrong::kStale) buffer_.Deregister();
    if (wrong == Wrong::kBefore) sge.addr -= 72;
    if (wrong == Wrong::kAfter) sge = buffer_.Sge(kSize, 8);
  }
  [[nodiscard]] bool untouched() const { return AllZero(buffer_.bytes()); }

 private:
  Node stranger_;
  Buffer buffer_;

 public:
  ibv_sge sge;
};

VendorError CodeFor(Wrong wrong, VendorError invalid, VendorError rights, VendorError range) {
  if (wrong == Wrong::kRights) return rights;
  return wrong == Wrong::kBefore || wrong == Wrong::kAfter ? range : invalid;
}

// The request, unsignalled, stands between one that must succeed and one that must be flushed.
void PostBetween(Endpoint& a, Request request) {
  request.id = 2;
  request.flags = 0;
  a.qp.Post({.id = 1, .opcode = IBV_WR_RDMA_WRITE});
  a.qp.Post(request);
  a.qp.Post({.id = 3, .opcode = IBV_WR_RDMA_WRITE, .flags = IBV_SEND_FENCE});
}

void ExpectSendError(Endpoint& a, ibv_wc_status status, std::initializer_list<VendorError> codes) {
  Completes(a.send_cq, 1);
  Completes(a.send_cq, 2, status, codes);
  Flushes(a.send_cq, {3});
  CHECK(a.qp.state() == IBV_QPS_ERR);
}

void ExpectNak(Rig& rig, unsigned syndrome) {
  const std::vector<Packet> answers = rig.TakeSent(1);
  REQUIRE(!answers.empty());
  CHECK((answers.back().opcode == kAcknowledge && answers.back().syndrome == syndrome));
  CHECK(answers.back().psn == Path{}.send_psn + 1);
}

TEST_CASE("a bad L_Key in a send WQE or a read's destination is LOC_PROT_ERR") {
  const ibv_wr_opcode opcode = GENERATE(IBV_WR_SEND, IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD);
  Rig rig;
  for (const Wrong wrong : kWrongs) {
    if (opcode == IBV_WR_SEND && wrong == Wrong::kRights) continue;  // any region may be read
    CAPTURE(opcode, wrong);
    Pair pair(rig.first, rig.second);
    Fill(pair.b.buffer.bytes(), 1);
    const Forbidden local(rig.first, wrong, kFullAccess);
    pair.b.qp.PostReceive(1, {pair.b.buffer.Sge(0, 8)});
    PostBetween(pair.a, {.opcode = opcode, .sges = {local.sge}, .remote = pair.b.buffer.At(0)});
    ExpectSendError(
        pair.a, IBV_WC_LOC_PROT_ERR,
        {opcode == IBV_WR_SEND ? CodeFor(wrong, VendorError::kTxKeyInvalid,
                                         VendorError::kTxKeyRights, VendorError::kTxKeyRange)
                               : CodeFor(wrong, VendorError::kRxSgeInvalid,
                                         VendorError::kRxSgeRights, VendorError::kRxSgeRange)});
    rig.ExpectNoEvent();
    CHECK((local.untouched() && !pair.b.receive_cq.Poll() && pair.b.qp.state() == IBV_QPS_RTS));
  }
}

TEST_CASE("a bad L_Key in a receive is LOC_PROT_ERR there and REM_OP_ERR at the sender") {
  Rig rig;
  for (const Wrong wrong : kWrongs) {
    CAPTURE(wrong);
    Pair pair(rig.first, rig.second);
    Fill(pair.a.buffer.bytes(), 1);
    const Forbidden local(rig.second, wrong, kFullAccess);
    pair.b.qp.PostReceive(1, {local.sge});
    pair.b.qp.PostReceive(2, {});
    PostBetween(pair.a, {.sges = {pair.a.buffer.Sge(0, 8)}});
    ExpectSendError(pair.a, IBV_WC_REM_OP_ERR, {VendorError::kRxRemoteOperationNak});
    ExpectNak(rig, kOperationNak);
    Completes(pair.b.receive_cq, 1, IBV_WC_LOC_PROT_ERR,
              {CodeFor(wrong, VendorError::kRxSgeInvalid, VendorError::kRxSgeRights,
                       VendorError::kRxSgeRange)});
    Flushes(pair.b.receive_cq, {2});
    rig.ExpectNoEvent();
    CHECK((local.untouched() && pair.b.qp.state() == IBV_QPS_ERR));
  }
}

constexpr std::pair<ibv_wr_opcode, unsigned> kRemoteOperations[] = {
    {IBV_WR_RDMA_WRITE, IBV_ACCESS_REMOTE_WRITE},
    {IBV_WR_RDMA_WRITE_WITH_IMM, IBV_ACCESS_REMOTE_WRITE},
    {IBV_WR_RDMA_READ, IBV_ACCESS_REMOTE_READ},
    {IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_ACCESS_REMOTE_ATOMIC}};

TEST_CASE("a bad R_Key is REM_ACCESS_ERR, and an event unless a receive takes it") {
  const auto [opcode, right] = kRemoteOperations[GENERATE(0, 1, 2, 3)];
  Rig rig;
  for (const Wrong wrong : kWrongs) {
    INFO("opcode " << opcode << ", case " << static_cast<int>(wrong));
    Pair pair(rig.first, rig.second);
    const Data data = Fill(pair.a.buffer.bytes(), 1);
    const Forbidden remote(rig.second, wrong, right);
    pair.b.qp.PostReceive(1, {});
    PostBetween(pair.a, {.opcode = opcode,
                         .sges = {pair.a.buffer.Sge(0, 8)},
                         .remote = {remote.sge.addr, remote.sge.lkey},
                         .compare_add = 1});
    ExpectSendError(pair.a, IBV_WC_REM_ACCESS_ERR, {VendorError::kRxRemoteAccessNak});
    ExpectNak(rig, kAccessNak);
    if (opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
      Completes(pair.b.receive_cq, 1, IBV_WC_LOC_ACCESS_ERR,
                {CodeFor(wrong, VendorError::kRxRkeyInvalid, VendorError::kRxRkeyRights,
                         VendorError::kRxRkeyRange)});
    } else {
      Flushes(pair.b.receive_cq, {1});
      Raises(pair.b.qp, IBV_EVENT_QP_ACCESS_ERR);
    }
    rig.ExpectNoEvent();
    CHECK((remote.untouched() && Same(pair.a.buffer.bytes(), data)));
    CHECK(pair.b.qp.state() == IBV_QPS_ERR);
  }
}

TEST_CASE("a region's bounds hold to the byte") {
  Rig rig;
  const Pages pages(kSize);
  const Owned<ibv_mr> region(ibv_reg_mr(rig.second.pd(), &pages.bytes()[101], 5000, kFullAccess),
                             ibv_dereg_mr);
  const auto start = reinterpret_cast<uintptr_t>(region->addr);
  for (const auto& [offset, size] : {std::pair{-1, 2}, {4999, 2}, {0, 5001}, {0, 5000}}) {
    Pair pair(rig.first, rig.second);
    const Data data = Fill(pair.a.buffer.bytes(0, size), 1);
    pair.a.qp.Post(
        {1, IBV_WR_RDMA_WRITE, {pair.a.buffer.Sge(0, size)}, {start + offset, region->rkey}});
    const bool fits = size == 5000;
    Completes(pair.a.send_cq, 1, fits ? IBV_WC_SUCCESS : IBV_WC_REM_ACCESS_ERR);
    CHECK((fits ? Same(pages.bytes().subspan(101, 5000), data) : AllZero(pages.bytes())));
  }
}

TEST_CASE("an operation that the QP's access flags leave out is an invalid request") {
  Rig rig;
  for (const auto& [opcode, right] : kRemoteOperations) {
    if (opcode == IBV_WR_RDMA_WRITE_WITH_IMM) continue;
    Pair pair(rig.first, rig.second, {}, {.access = kRemoteAccess & ~right});
    pair.b.qp.PostReceive(1, {});
    pair.b.qp.PostReceive(2, {});
    pair.a.qp.Post({.id = 1});
    pair.a.qp.Post({2, opcode, {pair.a.buffer.Sge(0, 8)}, pair.b.buffer.At(0), 0});
    pair.a.qp.Post({.id = 3});
    ExpectSendError(pair.a, IBV_WC_REM_INV_REQ_ERR, {VendorError::kRxInvalidRequestNak});
    ExpectNak(rig, kInvalidRequestNak);
    Completes(pair.b.receive_cq, 1);
    Flushes(pair.b.receive_cq, {2});
    Raises(pair.b.qp, IBV_EVENT_QP_REQ_ERR);
    CHECK(pair.b.qp.state() == IBV_QPS_ERR);
    rig.ExpectNoEvent();
  }
}

TEST_CASE("a send that exceeds its receive is LOC_LEN_ERR there, and stays inside the buffer") {
  const size_t room = GENERATE(0, 99);
  Rig rig;
  Pair pair(rig.first, rig.second);
  Fill(pair.a.buffer.bytes(), 1);
  pair.b.qp.PostReceive(1, {pair.b.buffer.Sge(0, room)});
  PostBetween(pair.a, {.sges = {pair.a.buffer.Sge(0, room + 1)}});
  ExpectSendError(pair.a, IBV_WC_REM_INV_REQ_ERR, {VendorError::kRxInvalidRequestNak});
  ExpectNak(rig, kInvalidRequestNak);
  Completes(pair.b.receive_cq, 1, IBV_WC_LOC_LEN_ERR, {VendorError::kRxMessageOverflow});
  CHECK((AllZero(pair.b.buffer.bytes().subspan(room)) && pair.b.qp.state() == IBV_QPS_ERR));
  rig.ExpectNoEvent();
}

TEST_CASE("a message above 2 GiB is LOC_LEN_ERR, and nothing of it is sent") {
  Rig rig;
  Pair pair(rig.first, rig.second, {.sges = 2});
  const Buffer huge(rig.first, size_t{1} << 31);
  PostBetween(pair.a, {.sges = {huge.Sge(0, size_t{1} << 31), huge.Sge(0, 1)}});
  ExpectSendError(pair.a, IBV_WC_LOC_LEN_ERR, {VendorError::kTxMessageTooLong});
  CHECK(rig.sent[0].size() == 1);
}

// No time passes between a post and the next step, so a test can still change the WQE.
constexpr size_t kSecondWqe = 64;  // where PostBetween's request lies in the send ring

// Changes the layout that lies at `offset` in the ring.
template <typename Layout>
void Patch(const verbs::RawRing& ring, size_t offset, const auto& change) {
  auto layout = abi::Load<Layout>(&ring.bytes[offset]);
  change(layout);
  abi::Store(&ring.bytes[offset], layout);
}

TEST_CASE("a malformed send WQE is LOC_QP_OP_ERR, with a vendor code that names the field") {
  struct Case {
    const char* name;
    ibv_wr_opcode opcode;
    void (*spoil)(SendWqe& wqe);
    VendorError vendor;
  };
  const Case cases[] = {
      {"more SGEs than a WQE holds", IBV_WR_SEND, [](SendWqe& wqe) { wqe.set_slots(200); },
       VendorError::kTxCorruptedWqe},
      {"more padding than SGEs", IBV_WR_SEND, [](SendWqe& wqe) { wqe.set_padding_slots(9); },
       VendorError::kTxCorruptedWqe},
      {"an OOB size that a send has not", IBV_WR_SEND,
       [](SendWqe& wqe) { wqe.set_oob_size(abi::OobSize::kSize8); }, VendorError::kTxMalformedSize},
      {"the OOB in the list", IBV_WR_SEND, [](SendWqe& wqe) { wqe.set_oob_in_sgl(true); },
       VendorError::kTxCorruptedWqe},
      {"a read with inline data", IBV_WR_RDMA_READ, [](SendWqe& wqe) { wqe.set_sgl_direct(true); },
       VendorError::kTxMalformedField},
      {"an unknown opcode", IBV_WR_SEND, [](SendWqe& wqe) { wqe.set_opcode(abi::WqeOpcode{20}); },
       VendorError::kTxUnsupported},
      {"a UD send on an RC QP", IBV_WR_SEND,
       [](SendWqe& wqe) { wqe.set_opcode(abi::WqeOpcode::kUdSend); }, VendorError::kTxUnsupported},
      {"a length unlike its list's", IBV_WR_RDMA_WRITE,
       [](SendWqe& wqe) { wqe.set_rdma_length(9); }, VendorError::kTxLengthError},
      {"another MTU", IBV_WR_SEND, [](SendWqe& wqe) { wqe.set_data_unit(300); },
       VendorError::kTxMtuError},
      {"a PSN that does not follow", IBV_WR_SEND,
       [](SendWqe& wqe) { wqe.set_psn(wqe.psn() | 0x4000); }, VendorError::kTxMalformedField},
  };
  Rig rig;
  for (const Case& bad : cases) {
    INFO(bad.name);
    Pair pair(rig.first, rig.second);
    PostBetween(
        pair.a,
        {.opcode = bad.opcode, .sges = {pair.a.buffer.Sge(0, 8)}, .remote = pair.b.buffer.At(0)});
    Patch<SendWqe>(verbs::SendRing(pair.a.qp.get()), kSecondWqe, bad.spoil);
    ExpectSendError(pair.a, IBV_WC_LOC_QP_OP_ERR, {bad.vendor});
    rig.ExpectNoEvent();
    CHECK((rig.TakeSent(0).size() == 1 && pair.b.qp.state() == IBV_QPS_RTS));
  }
}

TEST_CASE("a read on a QP that allows none fails, and does not hang") {
  Rig rig;
  Pair pair(rig.first, rig.second, {}, {.max_rd_atomic = 0});
  PostBetween(pair.a, {0, IBV_WR_RDMA_READ, {pair.a.buffer.Sge(0, 8)}, pair.b.buffer.At(0)});
  ExpectSendError(pair.a, IBV_WC_LOC_QP_OP_ERR, {VendorError::kTxUnsupported});
}

TEST_CASE("a send doorbell that comes too early, or overruns the ring, fails the QP") {
  const bool early = GENERATE(false, true);
  Rig rig;
  Endpoint a(rig.first, {}, kPage);
  a.qp.ToInit({});
  a.qp.ToRtr(rig.second.gid(), 4, {});
  if (!early) a.qp.ToRts({});
  const verbs::RawRing ring = verbs::SendRing(a.qp.get());
  namespace sq = nic_regs::doorbell::sq;
  verbs::RingDoorbell(rig.first.context(), sq::kOffset - nic_regs::doorbell::kOffset,
                      sq::kId(ring.id) | sq::kProducer(early ? 64 : 2 * ring.bytes.size()));
  rig.Settle();
  const auto cqe = abi::Load<abi::Cqe>(verbs::CompletionRing(a.send_cq.get()).bytes.data());
  CHECK(cqe.kind() == abi::CqeType::kError);
  CHECK(cqe.vendor_error() ==
        (early ? VendorError::kTxInvalidState : VendorError::kTxMisbehavingClient));
  CHECK((a.qp.state() == IBV_QPS_ERR && rig.sent[0].empty()));
}

TEST_CASE("a malformed receive WQE is an internal fault of the responder") {
  Rig rig;
  for (const bool too_long : {true, false}) {
    Pair pair(rig.first, rig.second);
    pair.b.qp.PostReceive(1, {pair.b.buffer.Sge(0, 8)});
    Patch<ReceiveWqe>(verbs::ReceiveRing(pair.b.qp.get()), 0, [&](ReceiveWqe& wqe) {
      too_long ? wqe.set_slots(100) : wqe.set_oob_size(abi::OobSize::kSize24);
    });
    PostBetween(pair.a, {.sges = {pair.a.buffer.Sge(0, 8)}});
    ExpectSendError(pair.a, IBV_WC_REM_OP_ERR, {VendorError::kRxRemoteOperationNak});
    ExpectNak(rig, kOperationNak);
    Completes(pair.b.receive_cq, 1, IBV_WC_LOC_QP_OP_ERR, {VendorError::kRxMalformedWqe});
    CHECK(pair.b.qp.state() == IBV_QPS_ERR);
  }
}

TEST_CASE("a read whose scatter WQE is short, malformed or missing fails") {
  Rig rig;
  Pair pair(rig.first, rig.second);
  Fill(pair.b.buffer.bytes(), 1);
  SECTION("short") {
    PostBetween(pair.a, {0, IBV_WR_RDMA_READ, {pair.a.buffer.Sge(0, 8)}, pair.b.buffer.At(0)});
    Patch<abi::WqeSge>(verbs::ScatterRing(pair.a.qp.get()), ReceiveWqe::kBytes,
                       [](abi::WqeSge& sge) { sge.set_length(4); });
    ExpectSendError(pair.a, IBV_WC_LOC_LEN_ERR, {VendorError::kRxReadLengthMismatch});
  }
  SECTION("malformed") {
    PostBetween(pair.a, {0, IBV_WR_RDMA_READ, {pair.a.buffer.Sge(0, 8)}, pair.b.buffer.At(0)});
    Patch<ReceiveWqe>(verbs::ScatterRing(pair.a.qp.get()), 0,
                      [](ReceiveWqe& wqe) { wqe.set_slots(100); });
    ExpectSendError(pair.a, IBV_WC_LOC_QP_OP_ERR, {VendorError::kRxMalformedWqe});
  }
  SECTION("missing") {
    PostBetween(pair.a, {0, IBV_WR_RDMA_WRITE, {pair.a.buffer.Sge(0, 8)}, pair.b.buffer.At(0)});
    const verbs::RawRing ring = verbs::SendRing(pair.a.qp.get());
    Patch<SendWqe>(ring, kSecondWqe, [](SendWqe& wqe) { wqe.set_opcode(abi::WqeOpcode::kRead); });
    constexpr size_t kFirstSge = 32;  // after the header and an OOB of 24 bytes
    Patch<abi::WqeSge>(ring, kSecondWqe + kFirstSge, [](abi::WqeSge& sge) { sge.set_length(0); });
    ExpectSendError(pair.a, IBV_WC_FATAL_ERR, {VendorError::kRxNoWqe});
  }
  CHECK(AllZero(pair.a.buffer.bytes().subspan(4)));
}

void FailBuffer(Rig& rig, const Buffer& buffer) {
  rig.hooks().bus_error = [&buffer](const tb::Dma& dma) {
    return dma.application_address - buffer.At(0).address < buffer.bytes().size();
  };
}

void FailRing(Rig& rig, unsigned host, const verbs::RawRing& ring) {
  rig.hooks().bus_error = [=](const tb::Dma& dma) {
    return dma.host == host && dma.address - ring.bus_address < ring.bytes.size();
  };
}

void ExpectWorks(Pair& pair) {
  const Data data = Fill(pair.a.buffer.bytes(0, 5000), 7);
  pair.b.qp.PostReceive(1, {pair.b.buffer.Sge(0, 5000)});
  pair.a.qp.Post({.id = 1, .sges = {pair.a.buffer.Sge(0, 5000)}});
  Completes(pair.a.send_cq, 1);
  Completes(pair.b.receive_cq, 1);
  CHECK(Same(pair.b.buffer.bytes(0, 5000), data));
}

TEST_CASE("a bus error fails its own QP, and no other") {
  Rig rig;
  Pair pair(rig.first, rig.second);
  Pair bystander(rig.first, rig.second);
  Endpoint& a = pair.a;
  Endpoint& b = pair.b;
  const auto request = [&](ibv_wr_opcode opcode) {
    const size_t size = opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ? 8 : 3000;
    return Request{.opcode = opcode, .sges = {a.buffer.Sge(0, size)}, .remote = b.buffer.At(0)};
  };
  b.qp.PostReceive(1, {b.buffer.Sge(0, 3000)});

  SECTION("on a send WQE") {
    FailRing(rig, 0, verbs::SendRing(a.qp.get()));
    a.qp.Post({.id = 1});
    Completes(a.send_cq, 1, IBV_WC_LOC_QP_OP_ERR, {VendorError::kTxWqeBusError});
    CHECK(rig.sent[0].empty());
  }
  SECTION("on a gather") {
    FailBuffer(rig, a.buffer);
    PostBetween(a, request(IBV_WR_SEND));
    ExpectSendError(a, IBV_WC_LOC_QP_OP_ERR, {VendorError::kTxPayloadBusError});
    CHECK((!b.receive_cq.Poll() && b.qp.state() == IBV_QPS_RTS));
  }
  SECTION("on a read's destination or its scatter WQE") {
    if (GENERATE(false, true)) {
      FailBuffer(rig, a.buffer);
    } else {
      FailRing(rig, 0, verbs::ScatterRing(a.qp.get()));
    }
    PostBetween(a, request(IBV_WR_RDMA_READ));
    ExpectSendError(a, IBV_WC_FATAL_ERR, {VendorError::kRxBusError});
  }
  SECTION("on a receive or its WQE") {
    if (GENERATE(false, true)) {
      FailBuffer(rig, b.buffer);
    } else {
      FailRing(rig, 1, verbs::ReceiveRing(b.qp.get()));
    }
    PostBetween(a, request(IBV_WR_SEND));
    ExpectSendError(a, IBV_WC_REM_OP_ERR, {VendorError::kRxRemoteOperationNak});
    ExpectNak(rig, kOperationNak);
    Completes(b.receive_cq, 1, IBV_WC_FATAL_ERR, {VendorError::kRxBusError});
    Raises(b.qp, IBV_EVENT_QP_FATAL);
    CHECK(b.qp.state() == IBV_QPS_ERR);
  }
  SECTION("on the target of a write, read or atomic") {
    const auto opcode = GENERATE(IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD);
    CAPTURE(opcode);
    FailBuffer(rig, b.buffer);
    PostBetween(a, request(opcode));
    ExpectSendError(a, IBV_WC_REM_OP_ERR, {VendorError::kRxRemoteOperationNak});
    ExpectNak(rig, kOperationNak);
    Raises(b.qp, IBV_EVENT_QP_FATAL);
    Flushes(b.receive_cq, {1});
    CHECK(b.qp.state() == IBV_QPS_ERR);
  }
  SECTION("on a page table, at either end") {
    const unsigned host = GENERATE(0, 1);
    const Buffer scattered(host == 0 ? rig.first : rig.second, 4 * kPage, kFullAccess, kPage);
    const verbs::RawRing wqes = verbs::SendRing(a.qp.get());
    rig.hooks().bus_error = [&](const tb::Dma& dma) {
      return dma.host == host && !dma.write && dma.application_address == 0 &&
             dma.address - wqes.bus_address >= wqes.bytes.size();
    };
    Request write = request(IBV_WR_RDMA_WRITE);
    if (host == 0) {
      write.sges = {scattered.Sge(0, 8)};
      PostBetween(a, write);
      ExpectSendError(a, IBV_WC_LOC_QP_OP_ERR, {VendorError::kTxPayloadBusError});
    } else {
      write.remote = scattered.At(0);
      PostBetween(a, write);
      ExpectSendError(a, IBV_WC_REM_OP_ERR, {VendorError::kRxRemoteOperationNak});
      Raises(b.qp, IBV_EVENT_QP_FATAL);
    }
    rig.hooks().bus_error = {};
  }
  SECTION("on a CQ") {
    FailRing(rig, 1, verbs::CompletionRing(b.receive_cq.get()));
    a.qp.Post(request(IBV_WR_SEND));
    const ibv_async_event event = rig.second.AwaitEvent();
    CHECK((event.event_type == IBV_EVENT_CQ_ERR && event.element.cq == b.receive_cq.get()));
    Raises(b.qp, IBV_EVENT_QP_FATAL);
    CHECK(b.qp.state() == IBV_QPS_ERR);
  }
  ExpectWorks(bystander);
  rig.ExpectNoEvent();
  rig.hooks().bus_error = {};
}

TEST_CASE("the SRQ receives that a QP took behind a failed write come back flushed") {
  Rig rig;
  Srq srq(rig.first, 8);
  Scripted failing(rig, Scripted::kPath, {.srq = srq.get()});
  Scripted other(rig, Scripted::kPath, {.srq = srq.get()});
  const Buffer bad(rig.first, kPage);
  FailBuffer(rig, bad);
  srq.PostReceive(0, {bad.Sge(0, 8)});
  const Buffer good(rig.first, kPage);  // one page, so no packet waits for a page table
  for (const uint64_t id : {1, 2, 3}) srq.PostReceive(id, {good.Sge(0, 8)});
  rig.Settle();
  // All three are executed before the first one's write is answered.
  for (const uint32_t n : {0, 1, 2}) {
    rig.simulation.system().InjectFrame(0, failing.FrameOf({kSendOnly, Scripted::In(n), Data(8)}));
  }
  failing.ExpectAnswer(kOperationNak, Scripted::In(0));
  Completes(failing.receive_cq, 0, IBV_WC_FATAL_ERR, {VendorError::kRxBusError});
  Flushes(failing.receive_cq, {1, 2});
  other.Send({kSendOnly, Scripted::In(0), Data(8)});
  Completes(other.receive_cq, 3);
  rig.hooks().bus_error = {};
}

TEST_CASE("no byte is written to a buffer once a bus error has given it back") {
  Rig rig;
  Pair pair(rig.first, rig.second);
  constexpr size_t kBytes = 16 * kPage;
  const Buffer from(rig.first, kBytes);
  const Buffer into(rig.second, kBytes);
  // One long message, or many that each have a receive of their own.
  const size_t messages = GENERATE(1, 64);
  const size_t size = kBytes / messages;
  bool given_back = false;
  size_t late_writes = 0;
  rig.hooks().bus_error = [&](const tb::Dma& dma) {
    return dma.application_address == into.At(0).address;
  };
  rig.hooks().on_dma = [&](const tb::Dma& dma) {
    if (dma.host != 1 || !dma.write) return;
    given_back = given_back || static_cast<abi::Writer>(dma.id) == abi::Writer::kCqe;
    late_writes += given_back && dma.application_address - into.At(0).address < kBytes ? 1 : 0;
  };
  for (size_t n = 0; n < messages; ++n) pair.b.qp.PostReceive(n, {into.Sge(n * size, size)});
  for (size_t n = 0; n < messages; ++n) {
    pair.a.qp.Post({.id = n, .opcode = IBV_WR_SEND, .sges = {from.Sge(n * size, size)}});
  }
  Completes(pair.b.receive_cq, 0, IBV_WC_FATAL_ERR, {VendorError::kRxBusError});
  rig.Settle();
  rig.hooks() = {};
  CHECK(given_back);
  CHECK(late_writes == 0);
}

TEST_CASE("after a bus error, the last-WQE event follows every receive that the QP took") {
  constexpr uint32_t kMessages = 200;
  Rig rig;
  Srq srq(rig.first, kMessages);
  Scripted peer(rig, Scripted::kPath, {.srq = srq.get()});
  const Buffer bad(rig.first, kPage);
  FailBuffer(rig, bad);
  for (uint32_t n = 0; n < kMessages; ++n) {
    srq.PostReceive(n, {n == 0 ? bad.Sge(0, 8) : peer.buffer.Sge(0, 8)});
  }
  rig.Settle();
  bool event_written = false;
  size_t completions = 0;
  size_t late_completions = 0;
  rig.hooks().on_dma = [&, events = 0](const tb::Dma& dma) mutable {
    if (dma.host != 0 || !dma.write) return;
    const auto writer = static_cast<abi::Writer>(dma.id);
    if (writer == abi::Writer::kEqe) event_written = ++events == 2;
    if (writer == abi::Writer::kCqe) ++(event_written ? late_completions : completions);
  };
  for (uint32_t n = 0; n < kMessages; ++n) peer.Send({kSendOnly, Scripted::In(n), Data(8)});
  Raises(peer.qp, IBV_EVENT_QP_FATAL);
  Raises(peer.qp, IBV_EVENT_QP_LAST_WQE_REACHED);
  rig.ExpectNoEvent();
  rig.hooks() = {};
  CHECK(completions > 1);
  CHECK(late_completions == 0);
}

TEST_CASE("nothing that follows a read is acknowledged once the read has met a bus error") {
  Rig rig;
  Scripted peer(rig);
  const Buffer bad(rig.first, kPage);
  FailBuffer(rig, bad);
  peer.Send({kReadRequest, Scripted::In(0), {}, bad.At(0).address, bad.At(0).key, 8});
  for (uint32_t n = 1; n < 100; ++n) {
    const Packet write = peer.Rdma(kWriteOnly, Scripted::In(n), 0, kPage / 16, Data(kPage / 16));
    rig.simulation.system().InjectFrame(0, peer.FrameOf(write));
  }
  peer.ExpectAnswer(kOperationNak, Scripted::In(0));
  peer.ExpectSilence();
  rig.hooks().bus_error = {};
}

TEST_CASE("no byte lands in a buffer once a bus error has completed its request") {
  constexpr uint32_t kPackets = 8;
  const bool reads = GENERATE(false, true);
  const uint64_t seed = GENERATE(1, 2, 3, 4);
  CAPTURE(reads, seed);
  Rig rig({.system = {.seed = seed, .memory_latency = 20, .memory_jitter = 400}});
  Scripted peer(rig, Scripted::kPath, {.sges = kPackets});
  // Each packet has a region of its own, so it waits for a page walk.
  std::deque<Buffer> buffers;
  SgeList sges;
  for (uint32_t n = 0; n < kPackets; ++n) {
    sges.push_back(
        buffers.emplace_back(rig.first, 4 * kPage, kFullAccess, kPage).Sge(0, Scripted::kMtu));
  }
  const auto bad = reinterpret_cast<uintptr_t>(buffers[0].bytes().data());
  rig.hooks().bus_error = [=](const tb::Dma& dma) { return dma.application_address == bad; };
  if (reads) {
    peer.qp.Post({1, IBV_WR_RDMA_READ, sges});
    peer.Expect(kReadRequest, Scripted::Out(0));
  } else {
    peer.qp.PostReceive(1, sges);
  }
  rig.Settle();
  for (uint32_t n = 0; n + 1 < kPackets; ++n) {
    const unsigned opcode = (reads ? kReadFirst : kSendFirst) + (n == 0 ? 0 : 1);
    const uint32_t psn = reads ? Scripted::Out(n) : Scripted::In(n);
    rig.simulation.system().InjectFrame(0, peer.FrameOf({opcode, psn, Data(Scripted::kMtu, 1)}));
  }
  Completes(reads ? peer.send_cq : peer.receive_cq, 1, IBV_WC_FATAL_ERR,
            {VendorError::kRxBusError});
  for (const Buffer& buffer : buffers) std::ranges::fill(buffer.bytes(), 0);
  rig.Settle();
  for (const Buffer& buffer : buffers) CHECK(AllZero(buffer.bytes()));
  rig.hooks().bus_error = {};
}

}  // namespace
}  // namespace belfry::test
