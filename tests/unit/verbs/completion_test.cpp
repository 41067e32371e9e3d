// Every request completes once, in order, with the right status, whatever CQEs arrive.
#include <cerrno>
#include <utility>

#include "tests/support/catch.h"
#include "tests/unit/verbs/fake_device.h"

namespace belfry::verbs::test {
namespace {

constexpr unsigned kUnsignaled = 0;
constexpr ibv_sge kLongest{0x1000, 1U << 31, 1};

using Outcomes = std::vector<std::pair<uint64_t, ibv_wc_status>>;

Outcomes OutcomesOf(const std::vector<ibv_wc>& completions) {
  Outcomes outcomes;
  for (const ibv_wc& wc : completions) outcomes.emplace_back(wc.wr_id, wc.status);
  return outcomes;
}

using abi::CqeType;
using abi::VendorError;

abi::Cqe Of(CqeType kind) { return abi::Cqe().set_kind(kind); }
abi::Cqe Error(VendorError vendor) { return Of(CqeType::kError).set_vendor_error(vendor); }
abi::Cqe Stopped() { return Error(VendorError::kFlushed); }

Doorbell SendUpTo(uint64_t position) { return {0x000, position << 32 | kQpn}; }

void Send(ibv_qp* qp, uint64_t id, unsigned flags = IBV_SEND_SIGNALED) {
  REQUIRE(Post(qp, Request(id, IBV_WR_SEND, flags)) == 0);
}

TEST_CASE_METHOD(FakeDevice, "a CQE completes the signalled request whose last PSN it names") {
  ibv_qp* qp = MakeQp();
  Send(qp, 0, kUnsignaled);
  Send(qp, 1);
  Send(qp, 2);
  CHECK(TakeDoorbells() == Rung{SendUpTo(64), SendUpTo(128), SendUpTo(192)});
  for (const uint32_t stray : {0x0F0, 0x100, 0x103}) Acknowledge(stray);
  CHECK(Poll().empty());
  Acknowledge(0x101);
  CHECK(PollIds() == Ids{1});
  Acknowledge(0x102);
  CHECK(PollIds() == Ids{2});
  CHECK(TakeDoorbells().empty());
}

TEST_CASE_METHOD(FakeDevice,
                 "requests that go round the PSN space wait for no poll, and fail in turn") {
  ibv_qp* qp = MakeQp({.psn = 5, .mtu = IBV_MTU_256});
  for (uint64_t id = 0; id < 6; ++id) {
    REQUIRE(Post(qp, Request(id, IBV_WR_SEND, kUnsignaled), {kLongest}) == 0);
  }
  CHECK(TakeDoorbells().back() == SendUpTo(384));
  // Requests 0, 2 and 4 all hold PSN 9. The NIC knows that those before 3 have succeeded.
  WriteCqe(kQpn + kSq,
           Error(VendorError::kTxRetryLimit).set_error_psn(9).set_error_position(3 * 64));
  CHECK(OutcomesOf(Poll()) == Outcomes{{4, IBV_WC_RETRY_EXC_ERR}, {5, IBV_WC_WR_FLUSH_ERR}});
}

TEST_CASE_METHOD(FakeDevice, "a slot is free once a completion that covers it is polled") {
  ibv_qp* qp = MakeQp();
  for (uint64_t id = 0; id < 64; ++id) Send(qp, id, id == 2 || id == 9 ? IBV_SEND_SIGNALED : 0);
  Acknowledge(0x102);
  Acknowledge(0x109);
  CHECK(Post(qp, Request(64, IBV_WR_SEND)) == ENOMEM);
  CHECK(PollIds(1) == Ids{2});
  for (uint64_t id = 64; id < 67; ++id) Send(qp, id);
  CHECK(Post(qp, Request(67, IBV_WR_SEND)) == ENOMEM);
}

TEST_CASE_METHOD(FakeDevice, "a list is posted up to its first bad request") {
  ibv_qp* qp = MakeQp({.type = IBV_QPT_UC});
  std::vector<ibv_send_wr> list{Request(1, IBV_WR_SEND), Request(2, IBV_WR_RDMA_READ),
                                Request(3, IBV_WR_SEND)};
  list[0].next = &list[1];
  list[1].next = &list[2];
  ibv_send_wr* bad = nullptr;
  CHECK(ibv_post_send(qp, list.data(), &bad) == EINVAL);
  CHECK(bad == &list[1]);
  CHECK(TakeDoorbells() == Rung{SendUpTo(64)});

  CHECK(Post(qp, Request(4, IBV_WR_SEND), {kLongest, kLongest}) == EINVAL);
  CHECK(Post(qp, Request(5, IBV_WR_SEND, IBV_SEND_INLINE), {kLongest}) == EINVAL);
  CHECK(Post(qp, Request(6, IBV_WR_TSO)) == EINVAL);
  CHECK(PostReceive(qp, 7, {kLongest, kLongest}) == EINVAL);
  CHECK(TakeDoorbells().empty());
}

TEST_CASE_METHOD(FakeDevice, "a built batch is posted whole or not at all") {
  ibv_qp_ex* qp = ibv_qp_to_qp_ex(MakeQp({.send_ops = IBV_QP_EX_WITH_SEND}));
  const auto post = [&](int count) {
    ibv_wr_start(qp);
    for (int i = 0; i < count; ++i) {
      uint32_t word = 0xABCD0000 + i;
      ibv_wr_send(qp);
      ibv_wr_set_inline_data(qp, &word, sizeof(word));
    }
    return ibv_wr_complete(qp);
  };
  CHECK(post(60) == 0);
  CHECK(post(5) == ENOMEM);
  CHECK(TakeDoorbells() == Rung{SendUpTo(3840)});
  CHECK(ReadRing(SendRing(&qp->qp_base), 64 + 32, 1) == Words{0xABCD0001});
}

TEST_CASE_METHOD(FakeDevice, "earlier requests succeed, the failing one reports, the rest flush") {
  ibv_qp* qp = MakeQp();
  Send(qp, 1);
  Send(qp, 2, kUnsignaled);
  REQUIRE(Post(qp, Request(3, IBV_WR_RDMA_WRITE, kUnsignaled), {{0, 3000, 1}}) == 0);
  Send(qp, 4, kUnsignaled);
  REQUIRE(PostReceive(qp, 100) == 0);
  WriteCqe(kQpn + kSq,
           Error(VendorError::kRxRemoteAccessNak).set_error_psn(0x104));  // the write's last packet
  WriteCqe(kQpn, Stopped());
  const auto completions = Poll();
  CHECK(OutcomesOf(completions) == Outcomes{{1, IBV_WC_SUCCESS},
                                            {3, IBV_WC_REM_ACCESS_ERR},
                                            {4, IBV_WC_WR_FLUSH_ERR},
                                            {100, IBV_WC_WR_FLUSH_ERR}});
  CHECK(completions.at(2).vendor_err == 0xFFF);
}

TEST_CASE_METHOD(FakeDevice, "a local request completes by its SSN, not by an earlier PSN") {
  ibv_qp* qp = MakeQp();
  Send(qp, 1);
  REQUIRE(Post(qp, Request(2, IBV_WR_LOCAL_INV)) == 0);
  REQUIRE(Post(qp, Request(3, IBV_WR_LOCAL_INV)) == 0);
  Acknowledge(0x100);
  CHECK(PollIds() == Ids{1});
  WriteCqe(kQpn + kSq,
           Of(CqeType::kLocalRequest).set_local_request_psn(0x101).set_local_request_ssn(2));
  WriteCqe(kQpn + kSq, Error(VendorError::kKeyOpBadTag).set_error_psn(0x101));
  CHECK(OutcomesOf(Poll()) == Outcomes{{2, IBV_WC_SUCCESS}, {3, IBV_WC_LOC_PROT_ERR}});
}

TEST_CASE_METHOD(FakeDevice, "a request posted in ERR is flushed, and wakes a waiter") {
  ibv_qp* qp = MakeQp();
  MoveTo(qp, IBV_QPS_ERR);
  Send(qp, 1, kUnsignaled);
  CHECK(TakeDoorbells() == Rung{SendUpTo(64)});  // the NIC answers it with its error CQE
  WriteCqe(kQpn + kSq, Stopped().set_error_psn(0x100));
  WriteCqe(kQpn, Stopped());
  CHECK(OutcomesOf(Poll()) == Outcomes{{1, IBV_WC_WR_FLUSH_ERR}});

  const int solicited_only = GENERATE(0, 1);
  REQUIRE(ibv_req_notify_cq(cq, solicited_only) == 0);
  TakeDoorbells();
  Send(qp, 2);
  REQUIRE(PostReceive(qp, 3) == 0);
  CHECK(TakeDoorbells() == Rung{{0x800, 0x80000041'00000005}});  // an entry that exists, once
  CHECK(OutcomesOf(Poll()) == Outcomes{{2, IBV_WC_WR_FLUSH_ERR}, {3, IBV_WC_WR_FLUSH_ERR}});
}

TEST_CASE_METHOD(FakeDevice, "arming with a half-polled CQE raises the event") {
  ibv_qp* qp = MakeQp();
  Send(qp, 1);
  Send(qp, 2);
  Acknowledge(0x101);
  CHECK(PollIds(1) == Ids{1});
  TakeDoorbells();
  REQUIRE(ibv_req_notify_cq(cq, 0) == 0);
  CHECK(TakeDoorbells() == Rung{{0x800, 0x80000040'00000005}});
}

TEST_CASE_METHOD(FakeDevice, "RESET removes one QP's completions and rewinds its rings") {
  ibv_qp* qp = MakeQp();
  ibv_qp* other = MakeQp();
  Send(qp, 1);
  Send(qp, 2);
  REQUIRE(PostReceive(qp, 3) == 0);
  REQUIRE(PostReceive(other, 4) == 0);
  Acknowledge(0x101);
  CHECK(PollIds(1) == Ids{1});
  WriteCqe(kQpn, Of(CqeType::kSend));
  WriteCqe(other->qp_num, Of(CqeType::kSend));
  WriteCqe(kQpn + kSq, Stopped().set_error_psn(0x102));

  MoveTo(qp, IBV_QPS_RESET);
  CHECK(Post(qp, Request(5, IBV_WR_SEND)) == EINVAL);
  CHECK(PostReceive(qp, 5) == EINVAL);
  Connect(qp);
  TakeDoorbells();
  Send(qp, 6);
  CHECK(TakeDoorbells() == Rung{SendUpTo(64)});
  for (int i = 1; i < 64; ++i) Send(qp, 7, kUnsignaled);
  CHECK(PollIds() == Ids{4});
}

TEST_CASE_METHOD(FakeDevice, "an unreliable QP goes on from SQE where it had stopped posting") {
  ibv_qp* qp = MakeQp({.type = IBV_QPT_UC});
  Send(qp, 1, kUnsignaled);
  Send(qp, 2);
  Send(qp, 3);
  Send(qp, 4);
  WriteCqe(kQpn + kSq, Of(CqeType::kDatagram).set_sent_psn(0x101));
  WriteCqe(kQpn + kSq, Error(VendorError::kTxKeyInvalid).set_error_psn(0x102));
  qp_states[kQpn] = IBV_QPS_SQE;
  MoveTo(qp, IBV_QPS_RTS);
  CHECK(last_modify.resume_position == 8);
  CHECK(last_modify.resume_psn == 0x104);
  Send(qp, 5);
  WriteCqe(kQpn + kSq, Of(CqeType::kDatagram).set_sent_psn(0x104));
  CHECK(OutcomesOf(Poll()) == Outcomes{{2, IBV_WC_SUCCESS},
                                       {3, IBV_WC_LOC_PROT_ERR},
                                       {4, IBV_WC_WR_FLUSH_ERR},
                                       {5, IBV_WC_SUCCESS}});
}

TEST_CASE_METHOD(FakeDevice, "shared receives have one size and complete in any order") {
  ibv_srq_init_attr init{.attr = {.max_wr = 4, .max_sge = 2}};
  ibv_srq* srq = ibv_create_srq(pd, &init);
  ibv_qp* first = MakeQp({.srq = srq});
  ibv_qp* second = MakeQp({.srq = srq});
  for (uint64_t id = 0; id < 4; ++id) REQUIRE(PostReceive(first, id, {{0x9000, 5, 7}}) == 0);
  CHECK(PostReceive(first, 4) == ENOMEM);
  CHECK(ReadRing(ReceiveRing(first), 64, 12) == Words{0, 0x203, 0, 0, 0x9000, 0, 7, 5, 1, 0, 0, 0});

  WriteCqe(kSharedRq, Of(CqeType::kSend).set_receive_position(128).set_receive_qpn(second->qp_num));
  WriteCqe(kQpn, Stopped().set_error_has_wqe(true).set_error_position(64));
  WriteCqe(kSharedRq, Of(CqeType::kSend).set_receive_position(0).set_receive_qpn(second->qp_num));
  const auto completions = Poll();
  CHECK(OutcomesOf(completions) ==
        Outcomes{{2, IBV_WC_SUCCESS}, {1, IBV_WC_WR_FLUSH_ERR}, {0, IBV_WC_SUCCESS}});
  CHECK(completions.at(0).qp_num == second->qp_num);
  CHECK(completions.at(1).qp_num == kQpn);
}

TEST_CASE_METHOD(FakeDevice, "posting steps round a shared WQE that is in use") {
  ibv_srq_init_attr init{.attr = {.max_wr = 2, .max_sge = 1}};
  ibv_qp* qp = MakeQp({.srq = ibv_create_srq(pd, &init)});
  REQUIRE(PostReceive(qp, 0, {{0x9000, 5, 7}}) == 0);
  for (uint32_t id = 1; id < 128; ++id) {
    REQUIRE(PostReceive(qp, id) == 0);
    WriteCqe(kSharedRq, Of(CqeType::kSend).set_receive_position(id * 32).set_receive_qpn(kQpn));
    REQUIRE(PollIds() == Ids{id});
  }
  // The lap's last WQE says to skip one unit, and the next goes after that.
  CHECK(ReadRing(ReceiveRing(qp), 4064, 1) == Words{1 << 6});
  CHECK(TakeDoorbells().back() == Doorbell{0x400, 0x00001020'01000006});
  REQUIRE(PostReceive(qp, 128, {{0xA000, 5, 7}}) == 0);
  CHECK(ReadRing(ReceiveRing(qp), 16, 1) == Words{0x9000});
  CHECK(ReadRing(ReceiveRing(qp), 48, 1) == Words{0xA000});
  WriteCqe(kSharedRq, Of(CqeType::kSend).set_receive_position(4128).set_receive_qpn(kQpn));
  WriteCqe(kSharedRq, Of(CqeType::kSend).set_receive_position(0).set_receive_qpn(kQpn));
  CHECK(PollIds() == Ids{128, 0});
}

TEST_CASE_METHOD(FakeDevice, "a resize counts completions, not CQEs, and keeps them") {
  ibv_qp* qp = MakeQp();
  for (uint64_t id = 0; id < 4; ++id) Send(qp, id);
  Acknowledge(0x102);
  CHECK(ibv_resize_cq(cq, 2) == EINVAL);
  REQUIRE(ibv_resize_cq(cq, 3) == 0);
  REQUIRE(ibv_req_notify_cq(cq, 0) == 0);
  CHECK(signals == 1);
  Acknowledge(0x103);
  CHECK(PollIds() == Ids{0, 1, 2, 3});
}

TEST_CASE_METHOD(FakeDevice, "a resize that cannot map its ring leaves the CQ as it was") {
  ibv_qp* qp = MakeQp();
  for (uint64_t id = 0; id < 4; ++id) Send(qp, id);
  Acknowledge(0x101);
  out_of_memory = true;
  CHECK(ibv_resize_cq(cq, 8) == ENOMEM);
  Acknowledge(0x102);
  CHECK(PollIds() == Ids{0, 1, 2});
  out_of_memory = false;
  CHECK(ibv_resize_cq(cq, 8) == 0);
  Acknowledge(0x103);
  CHECK(PollIds() == Ids{3});
}

TEST_CASE_METHOD(FakeDevice, "a resize leaves room for unreliable sends that are on their way") {
  ibv_qp* qp = MakeQp({.type = IBV_QPT_UC});
  for (uint64_t id = 0; id < 4; ++id) Send(qp, id, id == 0 ? 0 : IBV_SEND_SIGNALED);
  CHECK(ibv_resize_cq(cq, 2) == EINVAL);
  CHECK(ibv_resize_cq(cq, 3) == 0);
}

TEST_CASE_METHOD(FakeDevice, "a dead device gives errors, and its objects can be destroyed") {
  ibv_qp* qp = MakeQp();
  Send(qp, 1, kUnsignaled);
  Send(qp, 2);
  REQUIRE(PostReceive(qp, 3) == 0);
  dead = true;
  CHECK(OutcomesOf(Poll()) ==
        Outcomes{{1, IBV_WC_FATAL_ERR}, {2, IBV_WC_WR_FLUSH_ERR}, {3, IBV_WC_FATAL_ERR}});
  ibv_wc wc;
  CHECK(ibv_poll_cq(cq, 1, &wc) == -EIO);
  CHECK(Post(qp, Request(4, IBV_WR_SEND)) == EIO);
  CHECK(ibv_destroy_cq(cq) == EBUSY);
  CHECK(ibv_destroy_qp(qp) == 0);
  CHECK(ibv_destroy_cq(cq) == 0);
}

}  // namespace
}  // namespace belfry::verbs::test
