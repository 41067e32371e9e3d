// The bytes that the provider writes and reads. Expected words are written out from the formats.
#include <endian.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <string>
#include <utility>

#include "tests/support/catch.h"
#include "tests/unit/verbs/fake_device.h"

namespace belfry::verbs::test {
namespace {

constexpr ibv_sge kSge{0x1111'2222'3333'4444, 100, 0x5501};
constexpr uint64_t kRemote = 0xAAAA'BBBB'CCCC'DDD0;

Words operator+(Words left, const Words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

Words SgeWords() { return {0x33334444, 0x11112222, 0x5501, 100}; }
Words Dummy() { return {1, 0, 0, 0}; }
Words Padding() { return {0, 0, 0, 0}; }

void CheckWqe(const RawRing& ring, uint64_t position, const Words& expected) {
  REQUIRE(ReadRing(ring, position, expected.size()) == expected);
}

TEST_CASE_METHOD(FakeDevice, "a send has MANA's WQE and doorbells") {
  ibv_qp* qp = MakeQp();
  CHECK(TakeDoorbells().empty());
  REQUIRE(Post(qp, Request(1, IBV_WR_SEND), {kSge}) == 0);
  CheckWqe(SendRing(qp), 0,
           Words{0x00000001, 0x44000602, 0x00010042, 1, 0, 0, 0, 0} + SgeWords() + Padding());
  CHECK(TakeDoorbells() == Rung{{0x000, 0x00000040'00000010}});
}

TEST_CASE_METHOD(FakeDevice, "writes carry the high half of the address first") {
  ibv_qp* qp = MakeQp();
  ibv_send_wr write = Request(1, IBV_WR_RDMA_WRITE_WITH_IMM);
  write.wr.rdma = {kRemote, 0x7701};
  write.imm_data = htobe32(0x01020304);
  REQUIRE(Post(qp, write, {kSge}) == 0);
  CheckWqe(SendRing(qp), 0,
           Words{0, 0x44000701, 0x00010046, 1, 0xAAAABBBB, 0xCCCCDDD0, 0x7701, 100} +
               Words{0x01020304, 0, 0, 0} + SgeWords());

  write.opcode = IBV_WR_RDMA_WRITE;
  write.send_flags = IBV_SEND_FENCE;
  REQUIRE(Post(qp, write) == 0);
  CheckWqe(SendRing(qp), 64,
           Words{1, 0x04000602, 0x00010125, 2, 0xAAAABBBB, 0xCCCCDDD0, 0x7701, 0} + Dummy());
}

TEST_CASE_METHOD(FakeDevice, "sends carry their immediate or key") {
  ibv_qp* qp = MakeQp();
  ibv_send_wr send = Request(1, IBV_WR_SEND_WITH_IMM, IBV_SEND_SOLICITED);
  send.imm_data = htobe32(0xA0B0C0D0);
  REQUIRE(Post(qp, send) == 0);
  CheckWqe(SendRing(qp), 0, Words{1, 0x44000602, 0x00010083, 1, 0xA0B0C0D0, 0, 0, 0} + Dummy());

  send = Request(2, IBV_WR_SEND_WITH_INV, 0);
  send.invalidate_rkey = 0x12345;
  REQUIRE(Post(qp, send) == 0);
  CheckWqe(SendRing(qp), 64, {1, 0x44000602, 0x00010104, 2, 0x12345, 0, 0, 0});
}

TEST_CASE_METHOD(FakeDevice, "a read posts its scatter list first and takes a PSN for each MTU") {
  ibv_qp* qp = MakeQp({.cap = {64, 64, 2, 1, 0}});
  ibv_send_wr read = Request(1, IBV_WR_RDMA_READ);
  read.wr.rdma = {kRemote, 0x7701};
  REQUIRE(Post(qp, read, {kSge, {0x9000, 1949, 0x6601}}) == 0);
  CheckWqe(ScatterRing(qp), 0,
           Words{0, 0x40000202, 0x100, 0} + SgeWords() + Words{0x9000, 0, 0x6601, 1949});
  CheckWqe(SendRing(qp), 0,
           Words{1, 0x04000602, 0x00010047, 1, 0xAAAABBBB, 0xCCCCDDD0, 0x7701, 2049} + Dummy());
  CHECK(TakeDoorbells() == Rung{{0x400, 0x00000040'01000011}, {0x000, 0x00000040'00000010}});
  Acknowledge(0x102);
  const ibv_wc wc = Poll().at(0);
  CHECK(wc.opcode == IBV_WC_RDMA_READ);
  CHECK(wc.byte_len == 2049);
}

TEST_CASE_METHOD(FakeDevice, "atomics put the swap or add operand before the compare operand") {
  ibv_qp* qp = MakeQp();
  const ibv_sge result{0x9000, 8, 0x6601};
  ibv_send_wr atomic = Request(1, IBV_WR_ATOMIC_CMP_AND_SWP);
  atomic.wr.atomic = {kRemote, 0x00000002'00000001, 0x00000004'00000003, 0x7701};
  REQUIRE(Post(qp, atomic, {result}) == 0);
  atomic.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
  REQUIRE(Post(qp, atomic, {result}) == 0);
  const Words target{0xAAAABBBB, 0xCCCCDDD0, 0x7701, 8};
  CheckWqe(SendRing(qp), 0,
           Words{0, 0x04000701, 0x0001005F, 1} + target + Words{3, 4, 1, 2} + Dummy());
  CheckWqe(SendRing(qp), 64,
           Words{0, 0x04000701, 0x0001015E, 2} + target + Words{1, 2, 0, 0} + Dummy());
  CheckWqe(ScatterRing(qp), 32, {0, 0x40000201, 0x101, 0, 0x9000, 0, 0x6601, 8});
}

TEST_CASE_METHOD(FakeDevice, "inline bytes take the place of the SGEs") {
  ibv_qp* qp = MakeQp({.cap = {64, 64, 2, 1, 256}});
  const std::string text = "0123456789abcdefghijklmnopqrstuvwxyz";
  const auto address = std::bit_cast<uint64_t>(text.data());
  REQUIRE(Post(qp, Request(1, IBV_WR_SEND, IBV_SEND_INLINE),
               {{address, 3, 0}, {address + 3, 30, 0}}) == 0);
  // 33 bytes fill three slots, and a fourth pads them.
  CheckWqe(SendRing(qp), 0, {33 << 6 | 1, 0xC4000604, 0x00010002, 1});
  CHECK(std::memcmp(&SendRing(qp).bytes[32], text.data(), 33) == 0);
  CHECK(TakeDoorbells() == Rung{{0x000, 0x00000060'00000010}});
}

TEST_CASE_METHOD(FakeDevice, "a datagram holds its address") {
  ibv_qp* qp = MakeQp({.type = IBV_QPT_UD});
  ibv_ah_attr path{.is_global = 1};
  ibv_send_wr send = Request(1, IBV_WR_SEND_WITH_IMM);
  send.imm_data = htobe32(0x01020304);
  send.wr.ud = {ibv_create_ah(pd, &path), 0x24, 0x11223344};
  REQUIRE(Post(qp, send, {kSge}) == 0);
  CheckWqe(SendRing(qp), 0,
           Words{0, 0x10000701, 0x00010041, 0x24, 0x11223344, 0x01020304, 0, 0} +
               Words{0x7F580002, 0x7F580002, 0xC1230200, 0x2840} + SgeWords());
  CHECK(TakeDoorbells() == Rung{{0x000, 0x00000040'00000010}});
}

TEST_CASE_METHOD(FakeDevice, "bind and local invalidate carry the next PSN without taking it") {
  ibv_qp* qp = MakeQp();
  ibv_mr region{.lkey = 0x5501};
  ibv_mw window{.rkey = 0x8801, .type = IBV_MW_TYPE_2};
  ibv_send_wr bind = Request(1, IBV_WR_BIND_MW);
  bind.bind_mw = {&window, 0x8802, {&region, kRemote, 0x1'00000002, IBV_ACCESS_REMOTE_READ}};
  REQUIRE(Post(qp, bind) == 0);
  ibv_send_wr invalidate = Request(2, IBV_WR_LOCAL_INV);
  invalidate.invalidate_rkey = 0x8802;
  REQUIRE(Post(qp, invalidate) == 0);
  REQUIRE(Post(qp, Request(3, IBV_WR_SEND)) == 0);
  CheckWqe(
      SendRing(qp), 0,
      {0, 0x04000701, 0x0001005D, 1, 0xAAAABBBB, 0xCCCCDDD0, 0x8801, 0x8802, 2, 1, 0x5501, 0x104});
  CheckWqe(SendRing(qp), 64, {1, 0x04000602, 0x0001004C, 2, 0x8802, 0, 0, 0});
  CheckWqe(SendRing(qp), 128, {1, 0x44000602, 0x00010042, 3});
}

TEST_CASE_METHOD(FakeDevice, "send WQEs wrap correctly over nine laps, as do their PSNs") {
  ibv_qp* qp = MakeQp({.cap = {64, 64, 3, 1, 0}, .psn = 0xFFFF00});
  const RawRing ring = SendRing(qp);
  // 96 bytes do not divide the ring, so some WQEs straddle its end.
  for (uint32_t i = 0; i * 96 < 9 * ring.bytes.size(); ++i) {
    const uint32_t psn = (0xFFFF00 + i) % 0x1000000;
    TakeDoorbells();
    REQUIRE(Post(qp, Request(i, IBV_WR_SEND), {kSge, kSge, {i, 7, 9}}) == 0);
    CheckWqe(ring, uint64_t{i} * 96,
             Words{1, 0x44000604, psn << 8 | 0x42, i + 1, 0, 0, 0, 0} + SgeWords() + SgeWords() +
                 Words{i, 0, 9, 7} + Padding());
    REQUIRE(TakeDoorbells() == Rung{{0x000, uint64_t{i + 1} * 96 << 32 | 0x10}});
    Acknowledge(psn);
    REQUIRE(PollIds() == Ids{i});
  }
}

TEST_CASE_METHOD(FakeDevice, "receive and scatter WQEs wrap correctly over nine laps") {
  ibv_qp* qp = MakeQp({.cap = {64, 32, 4, 4, 0}});
  const Words list = SgeWords() + SgeWords() + SgeWords();
  for (uint32_t i = 0; i * 96 < 9 * ScatterRing(qp).bytes.size(); ++i) {
    const uint64_t end = uint64_t{i + 1} * 96 << 32;
    TakeDoorbells();
    REQUIRE(PostReceive(qp, i, {kSge, kSge, kSge, {i, 7, 9}}) == 0);
    CheckWqe(ReceiveRing(qp), uint64_t{i} * 96, Words{0, 0x204, 0, 0} + list + Words{i, 0, 9, 7});
    REQUIRE(TakeDoorbells() == Rung{{0x400, end | 0x01000010}});

    REQUIRE(Post(qp, Request(i, IBV_WR_RDMA_READ), {kSge, kSge, kSge, {i, 7, 9}}) == 0);
    CheckWqe(ScatterRing(qp), uint64_t{i} * 96,
             Words{0, 0x40000204, 0x100 + i, 0} + list + Words{i, 0, 9, 7});
    REQUIRE(TakeDoorbells().at(0) == Doorbell{0x400, end | 0x01000011});

    WriteCqe(kQpn, {3, 10, 0, 0, i * 96});
    Acknowledge(0x100 + i);
    REQUIRE(PollIds() == Ids{i, i});
  }
}

TEST_CASE_METHOD(FakeDevice, "a long receive list rings before its 8-bit count wraps") {
  ibv_qp* qp = MakeQp({.cap = {64, 256, 1, 1, 0}});
  std::vector<ibv_recv_wr> list(256);
  for (size_t i = 0; i + 1 < list.size(); ++i) list[i].next = &list[i + 1];
  ibv_recv_wr* bad = nullptr;
  REQUIRE(ibv_post_recv(qp, list.data(), &bad) == 0);
  CheckWqe(ReceiveRing(qp), 0, Words{0, 0x201, 0, 0} + Dummy());
  CHECK(TakeDoorbells() == Rung{{0x400, 0x00001FE0'FF000010}, {0x400, 0x00002000'01000010}});
}

TEST_CASE_METHOD(FakeDevice, "the CQ is read, armed and reported over nine laps of owner bits") {
  ibv_qp* qp = MakeQp();
  REQUIRE(ibv_req_notify_cq(cq, 0) == 0);
  CHECK(TakeDoorbells() == Rung{{0x800, 0x80000040'00000005}});
  for (uint32_t i = 0; i < 9 * kCqEntries; ++i) {
    REQUIRE(PostReceive(qp, i) == 0);
    REQUIRE(Poll().empty());
    TakeDoorbells();
    WriteCqe(kQpn, {3, 0, 0, 0, i * 32});
    REQUIRE(PollIds() == Ids{i});
    REQUIRE(ibv_req_notify_cq(cq, 1) == 0);

    const uint64_t index = (kCqEntries + i + 1) % (8 * kCqEntries);
    Rung expected{{0x800, 0x80000000'01000005 | index << 32}};
    if (i % 8 == 7) expected.insert(expected.begin(), {0x808, index << 32 | 5});
    REQUIRE(std::exchange(doorbells, {}) == expected);
  }
}

TEST_CASE_METHOD(FakeDevice, "an owner from another lap is an overflow") {
  producer += kCqEntries;
  WriteCqe(kQpn, {3});
  ibv_wc wc;
  CHECK(ibv_poll_cq(cq, 1, &wc) < 0);
}

TEST_CASE_METHOD(FakeDevice, "each kind of receive CQE is decoded") {
  struct Row {
    uint32_t type;
    ibv_wc_opcode opcode;
    unsigned flags;
    uint32_t data;
    uint32_t source;
  };
  const uint32_t swapped = htobe32(0x01020304);
  const std::vector<Row> rows{
      {1, IBV_WC_RECV, IBV_WC_GRH, 0, 0x24},
      {2, IBV_WC_RECV, IBV_WC_GRH | IBV_WC_WITH_IMM, swapped, 0x24},
      {3, IBV_WC_RECV, 0, 0, 0},
      {4, IBV_WC_RECV, IBV_WC_WITH_IMM, swapped, 0},
      {5, IBV_WC_RECV, IBV_WC_WITH_INV, 0x01020304, 0},
      {6, IBV_WC_RECV_RDMA_WITH_IMM, IBV_WC_WITH_IMM, swapped, 0},
  };
  ibv_qp* qp = MakeQp();
  for (const Row& row : rows) {
    CAPTURE(row.type);
    REQUIRE(PostReceive(qp, row.type) == 0);
    WriteCqe(kQpn, {row.type, 1234, 0x24, 0x01020304, (row.type - 1) * 32});
    const ibv_wc wc = Poll().at(0);
    CHECK(wc.status == IBV_WC_SUCCESS);
    CHECK(wc.qp_num == kQpn);
    CHECK(wc.byte_len == 1234);
    CHECK(wc.opcode == row.opcode);
    CHECK(wc.wc_flags == row.flags);
    CHECK(wc.imm_data == row.data);
    CHECK(wc.src_qp == row.source);
    CHECK(wc.sl == (row.type <= 2 ? 2 : 0));  // mlx5's code for RoCE v2 over IPv4
  }
}

TEST_CASE_METHOD(FakeDevice, "an extended CQ gives the CQE's timestamp") {
  ibv_cq_init_attr_ex init{.cqe = 8, .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP};
  ibv_cq_ex* extended = ibv_create_cq_ex(context, &init);
  REQUIRE(extended != nullptr);
  cq = ibv_cq_ex_to_cq(extended);
  ibv_qp* qp = MakeQp();
  ibv_poll_cq_attr nothing{};
  CHECK(ibv_start_poll(extended, &nothing) == ENOENT);

  REQUIRE(PostReceive(qp, 77) == 0);
  WriteCqe(kQpn, {3, 1234}, 0x12'34567890);
  REQUIRE(ibv_start_poll(extended, &nothing) == 0);
  CHECK(extended->wr_id == 77);
  CHECK(ibv_wc_read_byte_len(extended) == 1234);
  CHECK(ibv_wc_read_completion_ts(extended) == 0x12'34567890);
  CHECK(ibv_next_poll(extended) == ENOENT);
  ibv_end_poll(extended);
}

// By status number. Every other code is GENERAL_ERR.
int ExpectedStatus(uint32_t code, ibv_wc_opcode request) {
  static const std::map<int, Words> kCodes{
      {1, {0x005, 0x102, 0x10F, 0x302}},
      {2, {0x109, 0x201, 0x205, 0x209, 0x20A, 0x20B, 0x210, 0x211, 0x215, 0x216, 0x217}},
      {4,
       {0x143, 0x1C3, 0x183, 0x202, 0x203, 0x204, 0x206, 0x207, 0x208, 0x301,  //
        0x220, 0x221, 0x222, 0x223, 0x224, 0x225, 0x226, 0x227}},
      {5, {0x1C7}},
      {7, {0x300}},
      {8, {0x10B}},
      {9, {0x003, 0x161}},
      {10, {0x043, 0x083, 0x0C3, 0x162}},
      {11, {0x163}},
      {12, {0x1C6}},
      {13, {0x164}},
      {19, {0x108, 0x10A, 0x10C, 0x111, 0x145, 0x185, 0x1C5, 0x212, 0x213, 0x214, 0x218}},
  };
  if (request == IBV_WC_BIND_MW && code / 8 == 0x220 / 8) return 6;
  if (request == IBV_WC_RECV && (code == 0x043 || code == 0x083 || code == 0x0C3)) return 8;
  for (const auto& [status, codes] : kCodes) {
    if (std::find(codes.begin(), codes.end(), code) != codes.end()) return status;
  }
  return 21;
}

TEST_CASE_METHOD(FakeDevice, "every vendor error has its status, and is passed on") {
  const ibv_wc_opcode kind = GENERATE(IBV_WC_SEND, IBV_WC_BIND_MW, IBV_WC_RECV);
  ibv_qp* qp = MakeQp();
  ibv_mw window{};
  ibv_send_wr request = Request(1, kind == IBV_WC_SEND ? IBV_WR_SEND : IBV_WR_BIND_MW, 0);
  request.bind_mw.mw = &window;
  for (uint32_t code = 1; code <= 0x3FF; ++code) {
    CAPTURE(kind, code);
    REQUIRE((kind == IBV_WC_RECV ? PostReceive(qp, 1) : Post(qp, request)) == 0);
    WriteCqe(kind == IBV_WC_RECV ? kQpn : kQpn + kSq, {code << 8 | 34, 0, 0x100, 0, 0, 0, 1, 0});
    const ibv_wc wc = Poll(2).at(0);
    REQUIRE(wc.status == ExpectedStatus(code, kind));
    REQUIRE(wc.vendor_err == code);
    MoveTo(qp, IBV_QPS_RESET);
    Connect(qp);
  }
}

}  // namespace
}  // namespace belfry::verbs::test
