// RC send, write and read on a healthy wire: what lands in memory, and what the frames hold.
#include <arpa/inet.h>

#include <algorithm>
#include <bit>
#include <string>

#include "tests/system/rig.h"

namespace belfry::test {
namespace {

constexpr uint32_t kImmediate = 0x12345678;

struct Family {
  ibv_wr_opcode request;
  unsigned first, middle, last, only;
};

constexpr Family kFamilies[] = {
    {IBV_WR_SEND, kSendFirst, kSendMiddle, kSendLast, kSendOnly},
    {IBV_WR_SEND_WITH_IMM, kSendFirst, kSendMiddle, kSendLastImm, kSendOnlyImm},
    {IBV_WR_RDMA_WRITE, kWriteFirst, kWriteMiddle, kWriteLast, kWriteOnly},
    {IBV_WR_RDMA_WRITE_WITH_IMM, kWriteFirst, kWriteMiddle, kWriteLastImm, kWriteOnlyImm},
    {IBV_WR_RDMA_READ, kReadFirst, kReadMiddle, kReadLast, kReadOnly},
};

void CheckSegments(const std::vector<Packet>& packets, const Family& family, const Data& data,
                   uint32_t mtu, uint32_t psn) {
  const size_t count = std::max<size_t>(1, (data.size() + mtu - 1) / mtu);
  REQUIRE(packets.size() == count);
  for (size_t i = 0; i < count; ++i) {
    const bool last = i + 1 == count;
    const unsigned opening = last ? family.only : family.first;
    const unsigned following = last ? family.last : family.middle;
    CHECK(packets[i].opcode == (i == 0 ? opening : following));
    CHECK(packets[i].psn == ((psn + i) & 0xffffff));
    const auto rest = std::span(data).subspan(i * mtu);
    CHECK(Same(packets[i].payload, last ? rest : rest.first(mtu)));
    CHECK(packets[i].solicited ==
          (last && (IsSend(family.request) || HasImmediate(family.request))));
  }
}

// One message, checked in memory, in both completions and on the wire.
void Transfer(Rig& rig, Pair& pair, const Family& family, uint32_t size, uint32_t mtu,
              uint32_t psn) {
  auto& [a, b] = pair;
  const bool reads = family.request == IBV_WR_RDMA_READ;
  const bool received = IsSend(family.request) || HasImmediate(family.request);
  const Buffer& destination = reads ? a.buffer : b.buffer;
  std::ranges::fill(destination.bytes(0, size + 200), 0);
  const Data data = Fill((reads ? b : a).buffer.bytes(77, size), size);
  if (received) b.qp.PostReceive(size, {b.buffer.Sge(77, size)});
  a.qp.Post({.id = size,
             .opcode = family.request,
             .sges = {a.buffer.Sge(77, size)},
             .remote = b.buffer.At(77),
             .flags = IBV_SEND_SIGNALED | IBV_SEND_SOLICITED,
             .immediate = htonl(kImmediate)});
  const ibv_wc sent = Completes(a.send_cq, size);
  if (reads) CHECK(sent.byte_len == size);
  if (received) {
    const ibv_wc arrival = Completes(b.receive_cq, size);
    CHECK(arrival.byte_len == size);
    CHECK(arrival.opcode == (IsSend(family.request) ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM));
    CHECK(arrival.wc_flags == (HasImmediate(family.request) ? unsigned{IBV_WC_WITH_IMM} : 0));
    if (HasImmediate(family.request)) CHECK(ntohl(arrival.imm_data) == kImmediate);
  }
  CHECK(Same(destination.bytes(77, size), data));
  CHECK((AllZero(destination.bytes(0, 77)) && AllZero(destination.bytes(77 + size, 123))));

  const std::vector<Packet> requests = rig.TakeSent(0);
  const std::vector<Packet> responses = rig.TakeSent(1);
  CheckSegments(reads ? responses : requests, family, data, mtu, psn);
  if (!reads) CHECK((requests.back().ack_request && responses.back().psn == requests.back().psn));
  if (HasImmediate(family.request)) CHECK(requests.back().immediate == kImmediate);
  if (!IsSend(family.request)) {
    const Packet& head = requests.at(0);
    CHECK((head.address == b.buffer.At(77).address && head.key == b.buffer.At(0).key));
    CHECK(head.length == size);
  }
}

TEST_CASE("messages of every size are cut at the MTU, across the PSN wrap") {
  const uint32_t mtu = GENERATE(256, 512, 1024, 2048, 4096);
  Rig rig;
  uint32_t psn = 0xffffe0 + mtu / 256;
  Pair pair(rig.first, rig.second, {}, {.mtu = mtu, .send_psn = psn});
  for (const uint32_t size : {0U, 1U, 62U, mtu - 1, mtu, mtu + 1, 2 * mtu, 3 * mtu + 3}) {
    for (const Family& family : kFamilies) {
      CAPTURE(mtu, size, family.request);
      Transfer(rig, pair, family, size, mtu, psn);
      psn += std::max(1U, (size + mtu - 1) / mtu);
    }
  }
  rig.ExpectNoEvent();
}

TEST_CASE("every source alignment meets every destination alignment") {
  constexpr size_t kSlot = 320;
  constexpr size_t kCount = size_t{64} * 64;
  const ibv_wr_opcode opcode = GENERATE(IBV_WR_RDMA_WRITE, IBV_WR_SEND, IBV_WR_RDMA_READ);
  CAPTURE(opcode);
  Rig rig;
  Pair pair(rig.first, rig.second, {.send_depth = kCount, .receive_depth = kCount}, {},
            kCount * kSlot);
  auto& [a, b] = pair;
  const bool reads = opcode == IBV_WR_RDMA_READ;
  const Buffer& source = reads ? b.buffer : a.buffer;
  const Buffer& destination = reads ? a.buffer : b.buffer;
  Fill(source.bytes(), 1);
  Data expected = Fill(destination.bytes(), 2);
  Random random(3);
  for (size_t i = 0; i < kCount; ++i) {
    const size_t from = i * kSlot + i % 64;
    const size_t to = i * kSlot + i / 64;
    const size_t size = random.Between(1, 200);
    std::ranges::copy(source.bytes(from, size), &expected[to]);
    if (opcode == IBV_WR_SEND) b.qp.PostReceive(i, {b.buffer.Sge(to, size)});
    a.qp.Post({.id = i,
               .opcode = opcode,
               .sges = {a.buffer.Sge(reads ? to : from, size)},
               .remote = b.buffer.At(reads ? from : to),
               .flags = i + 1 == kCount ? unsigned{IBV_SEND_SIGNALED} : 0});
  }
  Completes(a.send_cq, kCount - 1);
  CHECK(Same(destination.bytes(), expected));
}

TEST_CASE("the longest lists gather and scatter, with empty entries and two regions") {
  Rig rig;
  const auto sges = static_cast<uint32_t>(rig.first.limits().max_sge);
  Pair pair(rig.first, rig.second, {.sges = sges}, {.mtu = 512});
  auto& [a, b] = pair;
  const Buffer other_a(rig.first, 65536);
  const Buffer other_b(rig.second, 65536);
  Random random(GENERATE(1, 2, 3));
  // Falling addresses, so that a list is not one range in disguise.
  const auto make_list = [&](const Buffer& one, const Buffer& other, size_t total) {
    SgeList list;
    for (uint32_t i = sges; i > 0; --i) {
      const size_t size =
          i == 1 ? total : std::min(total, random.Pick<size_t>({0, 1, 63, 200, 600}));
      list.push_back((i % 2 == 0 ? one : other).Sge(i * 4000 + random.Below(64), size));
      total -= size;
    }
    return list;
  };
  const auto contents = [](const SgeList& list) {
    Data data;
    for (const ibv_sge& sge : list) {
      const auto* const start = std::bit_cast<const uint8_t*>(sge.addr);
      data.insert(data.end(), start, start + sge.length);
    }
    return data;
  };
  Fill(a.buffer.bytes(), 1);
  Fill(other_a.bytes(), 2);

  const SgeList gather = make_list(a.buffer, other_a, 3500);
  const SgeList scatter = make_list(b.buffer, other_b, 3500);
  const Data message = contents(gather);
  b.qp.PostReceive(1, scatter);
  a.qp.Post({.id = 1, .sges = gather});
  Completes(a.send_cq, 1);
  CHECK(Completes(b.receive_cq, 1).byte_len == 3500);
  CHECK(Same(contents(scatter), message));

  const SgeList read_scatter = make_list(a.buffer, other_a, 3500);
  a.qp.Post({.id = 2, .opcode = IBV_WR_RDMA_WRITE, .sges = gather, .remote = b.buffer.At(5)});
  a.qp.Post({.id = 3, .opcode = IBV_WR_RDMA_READ, .sges = read_scatter, .remote = b.buffer.At(5)});
  Completes(a.send_cq, 2);
  Completes(a.send_cq, 3);
  CHECK(Same(b.buffer.bytes(5, 3500), message));
  CHECK(Same(contents(read_scatter), message));
}

TEST_CASE("a NIC that talks to itself goes through the wire") {
  Rig rig;
  Pair pair(rig.first, rig.first, {}, {.mtu = 1024});
  const Data data = Fill(pair.a.buffer.bytes(0, 2000), 1);
  pair.b.qp.PostReceive(1, {pair.b.buffer.Sge(0, 2000)});
  pair.a.qp.Post({.id = 1, .sges = {pair.a.buffer.Sge(0, 2000)}});
  Completes(pair.a.send_cq, 1);
  Completes(pair.b.receive_cq, 1);
  CHECK(Same(pair.b.buffer.bytes(0, 2000), data));
  REQUIRE(rig.sent[0].size() >= 3);
  CHECK((rig.sent[0][0].opcode == kSendFirst && rig.sent[0].back().opcode == kAcknowledge));
  CHECK(rig.sent[1].empty());
}

TEST_CASE("pages of every size translate, whatever the I/O address") {
  constexpr size_t kSize = 5 << 20;
  Rig rig({.huge_pages = true});
  Pair pair(rig.first, rig.second);
  for (size_t page = kPage; page <= 2 << 20; page *= 2) {
    CAPTURE(page);
    // The host address is aligned to 2 MiB, so the two agree below `page` and no further.
    const Buffer region(rig.second, kSize, kFullAccess, 0xfedc'0000'0000'0000 + page);
    for (const size_t offset : {size_t{0}, page - 700, 2 * page - 1, kSize - 1500}) {
      const Data data = Fill(pair.a.buffer.bytes(0, 1500), offset + page);
      pair.a.qp.Post({.opcode = IBV_WR_RDMA_WRITE,
                      .sges = {pair.a.buffer.Sge(0, 1500)},
                      .remote = region.At(offset),
                      .flags = 0});
      pair.a.qp.Post({.opcode = IBV_WR_RDMA_READ,
                      .sges = {pair.a.buffer.Sge(2000, 1500)},
                      .remote = region.At(offset)});
      Completes(pair.a.send_cq, 0);
      CHECK(Same(region.bytes(offset, 1500), data));
      CHECK(Same(pair.a.buffer.bytes(2000, 1500), data));
    }
  }
}

TEST_CASE("a pinned region of 1 GiB in small pages works at both ends and between") {
  constexpr size_t kSize = 1 << 30;
  Rig rig;
  Pair pair(rig.first, rig.second);
  const Buffer region(rig.second, kSize);
  for (const size_t offset : {size_t{0}, kSize / 2 - 3000, kSize - 9000}) {
    const Data data = Fill(pair.a.buffer.bytes(0, 9000), offset);
    pair.a.qp.Post({.opcode = IBV_WR_RDMA_WRITE,
                    .sges = {pair.a.buffer.Sge(0, 9000)},
                    .remote = region.At(offset)});
    Completes(pair.a.send_cq, 0);
    CHECK(Same(region.bytes(offset, 9000), data));
  }
}

TEST_CASE("a write's last byte lands last, on an unruly host") {
  const uint64_t seed = GENERATE(1, 2);
  const auto outcome =
      Passes({.system = {.seed = seed, .memory_jitter = 300, .back_pressure = 0.3}}, "latency",
             {{"size", "9001"}, {"iters", "10"}, {"mtu", "2048"}});
  CHECK(outcome.figure("latency_cycles") < outcome.figure("completion_cycles"));
}

TEST_CASE("relaxed ordering marks only that region's payload, and no CQE overtakes it") {
  constexpr size_t kSize = 3000;
  constexpr size_t kCount = 40;
  Rig rig({.system = {.memory_jitter = 200}});
  Pair pair(rig.first, rig.second, {}, {.mtu = 512});
  const Buffer relaxed(rig.second, kCount * kSize, kFullAccess | IBV_ACCESS_RELAXED_ORDERING);
  const Buffer strict(rig.second, kCount * kSize);
  size_t marked = 0;
  size_t mismarked = 0;
  rig.hooks().on_dma = [&](const tb::Dma& dma) {
    const bool inside = dma.application_address - relaxed.At(0).address < kCount * kSize;
    if (dma.relaxed) marked += dma.bytes.size();
    if (dma.relaxed != (inside && dma.write)) ++mismarked;
  };
  const Data data = Fill(pair.a.buffer.bytes(0, kSize), 1);
  const auto region_of = [&](size_t i) -> const Buffer& { return i % 2 == 0 ? relaxed : strict; };
  for (size_t i = 0; i < kCount; ++i)
    pair.b.qp.PostReceive(i, {region_of(i).Sge(i * kSize, kSize)});
  for (size_t i = 0; i < kCount; ++i) pair.a.qp.Post({.sges = {pair.a.buffer.Sge(0, kSize)}});
  for (size_t i = 0; i < kCount; ++i) {
    Completes(pair.b.receive_cq, i);
    CHECK(Same(region_of(i).bytes(i * kSize, kSize), data));
  }
  CHECK(marked == kCount / 2 * kSize);
  CHECK(mismarked == 0);
  CHECK(rig.second.Counter("dma_writes_reordered") > 0);
}

}  // namespace
}  // namespace belfry::test
