// Beyond RC send, write and read: atomics, UD, UC, shared receive queues, inline data and windows.
#include <algorithm>
#include <cerrno>
#include <deque>
#include <set>

#include "tests/system/rig.h"

namespace belfry::test {
namespace {

constexpr uint32_t kMtu = Scripted::kMtu;
constexpr auto In = Scripted::In;  // NOLINT(readability-identifier-naming)
constexpr uint32_t kQkey = Path{}.qkey;

TEST_CASE("atomics carry their operands in the right slots") {
  Rig rig;
  Pair pair(rig.first, rig.second);
  StoreWord(pair.b.buffer.bytes(), 56, ~uint64_t{0});
  const auto run = [&](ibv_wr_opcode opcode, uint64_t compare_add, uint64_t swap) {
    pair.a.qp.Post({.opcode = opcode,
                    .sges = {pair.a.buffer.Sge(61, 8)},
                    .remote = pair.b.buffer.At(56),
                    .compare_add = compare_add,
                    .swap = swap});
    CHECK(Completes(pair.a.send_cq, 0).byte_len == 8);
    CHECK(rig.sent[1].back().original == LoadWord(pair.a.buffer.bytes(), 61));
    return std::pair(LoadWord(pair.a.buffer.bytes(), 61), LoadWord(pair.b.buffer.bytes(), 56));
  };
  using Change = std::pair<uint64_t, uint64_t>;
  CHECK(run(IBV_WR_ATOMIC_FETCH_AND_ADD, 6, 0) == Change(~uint64_t{0}, 5));
  CHECK((rig.sent[0].back().opcode == kFetchAdd && rig.sent[0].back().swap_add == 6));
  CHECK(run(IBV_WR_ATOMIC_CMP_AND_SWP, 5 | uint64_t{1} << 63, 9) == Change(5, 5));
  CHECK(run(IBV_WR_ATOMIC_CMP_AND_SWP, 5, 9) == Change(5, 9));
  CHECK((rig.sent[0].back().compare == 5 && rig.sent[0].back().swap_add == 9));
  CHECK((AllZero(pair.b.buffer.bytes(0, 56)) && AllZero(pair.b.buffer.bytes(64, 64))));
}

TEST_CASE("16 QPs on each of two hosts add to one word under loss, and reach the exact sum") {
  constexpr uint64_t kEach = 24;
  Rig rig({.system = {.loss = 0.02}});
  const Buffer word(rig.second, 8);
  std::deque<Pair> pairs;
  for (int i = 0; i < 32; ++i) {
    pairs.emplace_back(i % 2 == 0 ? rig.first : rig.second, rig.second, QpShape{},
                       Path{.ack_timeout = 8}, kPage);
  }
  for (uint64_t id = 0; id < kEach; ++id) {
    for (Pair& pair : pairs) {
      pair.a.qp.Post({.id = id,
                      .opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
                      .sges = {pair.a.buffer.Sge(8 * id, 8)},
                      .remote = word.At(0),
                      .compare_add = 1});
    }
  }
  std::set<uint64_t> fetched;
  for (Pair& pair : pairs) {
    for (uint64_t id = 0; id < kEach; ++id) {
      Completes(pair.a.send_cq, id);
      fetched.insert(LoadWord(pair.a.buffer.bytes(), 8 * id));
    }
  }
  CHECK(LoadWord(word.bytes()) == 32 * kEach);
  CHECK((fetched.size() == 32 * kEach && *fetched.rbegin() == 32 * kEach - 1));
  CHECK(rig.second.Counter("duplicate_requests") > 0);
}

TEST_CASE("inline data of every size is taken at the post, and needs no key") {
  Rig rig;
  Pair pair(rig.first, rig.second, {.sges = 2, .inline_bytes = 400}, {.mtu = 256});
  for (uint32_t batch = 0; batch <= 400; batch += 50) {
    const uint32_t last = std::min(batch + 49, 400U);
    for (uint32_t size = batch; size <= last; ++size) {
      const Data data = MakeData(size, size);
      const auto address = reinterpret_cast<uintptr_t>(data.data());
      pair.b.qp.PostReceive(size, {pair.b.buffer.Sge(size % 50 * 512, 512)});
      pair.a.qp.Post({.id = size,
                      .sges = {{address, size / 3, 0}, {address + size / 3, size - size / 3, 0}},
                      .flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE});
    }
    for (uint32_t size = batch; size <= last; ++size) {
      Completes(pair.a.send_cq, size);
      CHECK(Completes(pair.b.receive_cq, size).byte_len == size);
      CHECK(Same(pair.b.buffer.bytes(size % 50 * 512, size), MakeData(size, size)));
    }
  }
}

TEST_CASE("a datagram arrives behind its GRH, if its Q_Key is right and a receive is there") {
  Rig rig;
  Pair pair(rig.first, rig.second, {.type = IBV_QPT_UD});
  Endpoint& a = pair.a;
  Endpoint& b = pair.b;
  const Owned<ibv_ah> address = rig.first.AddressOf(rig.second.gid());
  const auto send = [&](uint32_t qkey, size_t size) {
    a.qp.Post({.opcode = IBV_WR_SEND_WITH_IMM,
               .sges = {a.buffer.Sge(0, size)},
               .immediate = 0x01020304,
               .to = {address.get(), b.qp.number(), qkey}});
  };
  const Data data = Fill(a.buffer.bytes(0, 4096), 1);
  send(kQkey, 8);
  Completes(a.send_cq, 0);
  rig.Settle();
  CHECK(rig.second.Counter("rx_unreliable_drops") == 1);
  b.qp.PostReceive(1, {b.buffer.Sge(3, kGrhBytes + 4096)});
  send(kQkey + 1, 8);
  Completes(a.send_cq, 0);
  rig.Settle();
  CHECK((rig.second.Counter("rx_bad_qkey") == 1 && AllZero(b.buffer.bytes())));

  Data frame;
  rig.hooks().filter_frame = [&](unsigned, Data& seen) { return frame = seen, true; };
  send(0x80000000, 4096);  // the top bit stands for the QP's own
  Completes(a.send_cq, 0);
  const ibv_wc arrival = Completes(b.receive_cq, 1);
  rig.hooks().filter_frame = {};
  CHECK((arrival.byte_len == kGrhBytes + 4096 && arrival.src_qp == a.qp.number()));
  CHECK((arrival.wc_flags == (IBV_WC_GRH | IBV_WC_WITH_IMM) && arrival.imm_data == 0x01020304));
  CHECK(Same(b.buffer.bytes(3 + 20, 20), std::span(frame).subspan(kIpAt, 20)));
  CHECK(Same(b.buffer.bytes(3 + kGrhBytes, 4096), data));
  const Packet& packet = rig.sent[0].back();
  CHECK((packet.opcode == (kUd | kSendOnlyImm) && packet.qkey == kQkey));
  CHECK((packet.psn == Path{}.send_psn + 2 && rig.sent[1].empty()));

  b.qp.PostReceive(2, {b.buffer.Sge(8000, kGrhBytes + 7)});
  send(kQkey, 8);
  Completes(a.send_cq, 0);
  Completes(b.receive_cq, 2, IBV_WC_LOC_LEN_ERR);
  send(kQkey, 4097);
  Completes(a.send_cq, 0, IBV_WC_LOC_LEN_ERR, {VendorError::kTxMessageTooLong});
}

TEST_CASE(
    "a send error takes a UD or UC QP to SQE, where it receives, and from which it recovers") {
  const ibv_qp_type type = GENERATE(IBV_QPT_UD, IBV_QPT_UC);
  Rig rig;
  Pair pair(rig.first, rig.second, {.type = type});
  const Owned<ibv_ah> to_b = rig.first.AddressOf(rig.second.gid());
  const Owned<ibv_ah> to_a = rig.second.AddressOf(rig.first.gid());
  const auto send = [&](uint64_t id, size_t offset) {
    pair.a.qp.Post({.id = id,
                    .sges = {pair.a.buffer.Sge(offset, 8)},
                    .to = {to_b.get(), pair.b.qp.number(), kQkey}});
  };
  for (const uint64_t id : {1, 5}) pair.b.qp.PostReceive(id, {pair.b.buffer.Sge(0, 64)});
  pair.a.qp.PostReceive(1, {pair.a.buffer.Sge(0, 64)});
  send(1, 0);
  send(2, 1 << 20);
  send(3, 0);
  Completes(pair.a.send_cq, 1);
  Completes(pair.a.send_cq, 2, IBV_WC_LOC_PROT_ERR);
  send(4, 0);
  Flushes(pair.a.send_cq, {3, 4});
  CHECK(pair.a.qp.state() == IBV_QPS_SQE);
  pair.b.qp.Post({.to = {to_a.get(), pair.a.qp.number(), kQkey}});
  Completes(pair.a.receive_cq, 1);

  pair.a.qp.MoveTo(IBV_QPS_RTS);
  send(5, 0);
  Completes(pair.a.send_cq, 5);
  for (const uint64_t id : {1, 5}) Completes(pair.b.receive_cq, id);
  CHECK(rig.sent[0].size() == 2);
}

TEST_CASE(
    "a bad UD or UC request takes its own error, while good ones before it are on their way") {
  const ibv_qp_type type = GENERATE(IBV_QPT_UD, IBV_QPT_UC);
  const uint64_t good = GENERATE(1, 2, 5);
  Rig rig;
  Pair pair(rig.first, rig.second, {.type = type});
  const Owned<ibv_ah> to_b = rig.first.AddressOf(rig.second.gid());
  const auto send = [&](uint64_t id, uint32_t length) {
    ibv_sge sge = pair.a.buffer.Sge(0, 8);
    sge.length = length;
    pair.a.qp.Post({.id = id, .sges = {sge}, .to = {to_b.get(), pair.b.qp.number(), kQkey}});
  };
  for (uint64_t id = 0; id < good; ++id) send(id, 8);
  send(good, type == IBV_QPT_UD ? 4097 : 0x8000'0001);
  send(good + 1, 8);
  for (uint64_t id = 0; id < good; ++id) Completes(pair.a.send_cq, id);
  Completes(pair.a.send_cq, good, IBV_WC_LOC_LEN_ERR, {VendorError::kTxMessageTooLong});
  Flushes(pair.a.send_cq, {good + 1});
  CHECK(rig.sent[0].size() == good);
}

TEST_CASE("multicast reaches every member, the sender's host included, and no other QP") {
  Rig rig({.system = {.hosts = 3}});
  Node third(rig.simulation, 2);
  const ibv_gid group = GidOf(0xef010203);
  std::deque<Endpoint> ends;
  for (Node* node : {&rig.first, &rig.second, &rig.second, &third, &third}) {
    Endpoint& end = ends.emplace_back(*node, QpShape{.type = IBV_QPT_UD}, kPage);
    end.qp.Connect({}, 0, {});
    for (const uint64_t id : {0, 1}) end.qp.PostReceive(id, {end.buffer.Sge(1024, 1024)});
    if (ends.size() < 5) REQUIRE(ibv_attach_mcast(end.qp.get(), &group, 0) == 0);
  }
  const Owned<ibv_ah> address = rig.first.AddressOf(group);
  for (const uint64_t round : {0, 1}) {
    const Data data = Fill(ends[0].buffer.bytes(0, 700), round);
    ends[0].qp.Post({.sges = {ends[0].buffer.Sge(0, 700)}, .to = {address.get(), 0xffffff, kQkey}});
    for (size_t i = round; i < 4; i += 1 + round) {  // in the second round, the odd ones
      Completes(ends[i].receive_cq, round);
      CHECK(Same(ends[i].buffer.bytes(1024 + kGrhBytes, 700), data));
    }
    rig.Settle();
    for (Endpoint& end : ends) CHECK(!end.receive_cq.Poll());
    for (size_t i = round; i < 4; i += 2)
      REQUIRE(ibv_detach_mcast(ends[i].qp.get(), &group, 0) == 0);
  }
}

TEST_CASE("UC drops a broken message in silence, and picks up at the next one") {
  Rig rig;
  Scripted peer(rig, Scripted::kPath, {.type = IBV_QPT_UC});
  peer.Send({kUc | kSendOnly, In(0), Data(8, 1)});  // no receive
  rig.Settle();
  peer.qp.PostReceive(1, {peer.buffer.Sge(0, 1000)});
  peer.Send({kUc | kSendFirst, In(1), Data(kMtu, 2)});
  peer.Send({kUc | kSendLast, In(3), Data(8, 2)});  // past a gap
  peer.Send({kUc | kSendMiddle, In(4), Data(kMtu, 2)});
  Packet bad_key = peer.Rdma(kUc | kWriteOnly, In(5), 2000, 8, Data(8, 3));
  bad_key.key ^= 1;
  peer.Send(bad_key);
  peer.Send(peer.Rdma(kUc | kWriteOnly, In(6), 2000, 9, Data(8, 3)));
  peer.Send(peer.Rdma(kUc | kReadRequest, In(7), 2000, 8));
  peer.Send({kUc | kSendFirst, In(0xf00000), MakeData(4, kMtu)});
  peer.Send({kUc | kSendLast, In(0xf00001), MakeData(5, 3)});
  CHECK(Completes(peer.receive_cq, 1).byte_len == kMtu + 3);
  CHECK(Same(peer.buffer.bytes(0, kMtu), MakeData(4, kMtu)));
  CHECK(AllZero(peer.buffer.bytes().subspan(kMtu + 3)));
  peer.ExpectSilence();

  peer.qp.Post({1, IBV_WR_RDMA_WRITE, {peer.buffer.Sge(0, kMtu + 1)}});
  peer.Expect(kUc | kWriteFirst, Scripted::Out(0));
  peer.Expect(kUc | kWriteLast, Scripted::Out(1));
  Completes(peer.send_cq, 1);
  CHECK(peer.qp.state() == IBV_QPS_RTS);
  rig.ExpectNoEvent();
}

class Windows {
 public:
  static constexpr unsigned kBindable = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND;

  explicit Windows(ibv_mw_type type) : window(rig.second.AllocateWindow(type)) { Reconnect(); }

  void Reconnect() {
    pair.reset();
    while (rig.second.PollEvent()) {
    }
    pair.emplace(rig.first, rig.second);
  }

  ibv_mw_bind_info Range(const Buffer& over, size_t offset = 1000, size_t length = 100) const {
    return {over.region(), over.At(offset).address, length, IBV_ACCESS_REMOTE_WRITE};
  }

  // Returns the new key.
  uint32_t Bind(const ibv_mw_bind_info& binding, ibv_wc_status status = IBV_WC_SUCCESS,
                std::initializer_list<VendorError> vendor = {}) {
    const uint32_t key = ibv_inc_rkey(window->rkey);
    if (window->type == IBV_MW_TYPE_1) {
      ibv_mw_bind bind = {9, IBV_SEND_SIGNALED, binding};
      REQUIRE(ibv_bind_mw(pair->b.qp.get(), window.get(), &bind) == 0);
    } else {
      pair->b.qp.Post({.id = 9,
                       .opcode = IBV_WR_BIND_MW,
                       .immediate = key,
                       .window = window.get(),
                       .binding = binding});
    }
    Completes(pair->b.send_cq, 9, status, vendor);
    if (status != IBV_WC_SUCCESS) Reconnect();
    return window->rkey = status == IBV_WC_SUCCESS ? key : (key & ~0xffU) | ((key - 1) & 0xff);
  }

  bool Allows(uint32_t key, size_t offset, size_t size, ibv_wr_opcode opcode = IBV_WR_RDMA_WRITE) {
    const Data data = Fill(pair->a.buffer.bytes(0, size), ++seed_);
    pair->a.qp.Post({0, opcode, {pair->a.buffer.Sge(0, size)}, {memory.At(offset).address, key}});
    const ibv_wc_status status = pair->a.send_cq.Await().status;
    CHECK(Same(memory.bytes(offset, size), data) == (status == IBV_WC_SUCCESS));
    if (status == IBV_WC_SUCCESS) return true;
    CHECK(status == IBV_WC_REM_ACCESS_ERR);
    Reconnect();
    return false;
  }

  Rig rig;
  Buffer memory{rig.second, 2 * kPage, kBindable};
  Owned<ibv_mw> window;
  std::optional<Pair> pair;

 private:
  uint64_t seed_ = 0;
};

TEST_CASE("a type 1 window opens its range and rights alone, until it is bound again") {
  Windows test(IBV_MW_TYPE_1);
  CHECK(!test.Allows(test.window->rkey, 1000, 8));
  const uint32_t key = test.Bind(test.Range(test.memory));
  CHECK(test.Allows(key, 1000, 100));
  CHECK(ibv_dereg_mr(test.memory.region()) == EBUSY);
  CHECK(!test.Allows(key, 999, 8));
  CHECK(!test.Allows(key, 1093, 8));
  CHECK(!test.Allows(key, 1000, 8, IBV_WR_RDMA_READ));
  CHECK(test.Allows(key, 1000, 8));  // through any QP of the domain

  const uint32_t moved = test.Bind(test.Range(test.memory, 4000, 200));
  CHECK((!test.Allows(key, 4000, 8) && test.Allows(moved, 4000, 200)));
  test.pair->b.qp.Post({.sges = {{test.memory.At(4000).address, 8, moved}}});  // it is no L_Key
  Completes(test.pair->b.send_cq, 0, IBV_WC_LOC_PROT_ERR, {VendorError::kTxKeyInvalid});
  test.Reconnect();
  CHECK(!test.Allows(test.Bind(test.Range(test.memory, 0, 0)), 4000, 8));
  test.memory.Deregister();
}

TEST_CASE("a type 2 window serves its own QP, until either side invalidates it") {
  Windows test(IBV_MW_TYPE_2);
  const uint32_t key = test.Bind(test.Range(test.memory));
  CHECK(test.Allows(key, 1000, 100));
  SECTION("local invalidate") {
    test.pair->b.qp.Post({.id = 1, .opcode = IBV_WR_LOCAL_INV, .immediate = key});
    CHECK(Completes(test.pair->b.send_cq, 1).opcode == IBV_WC_LOCAL_INV);
    const uint32_t again = test.Bind(test.Range(test.memory));
    CHECK((test.Allows(again, 1000, 8) && !test.Allows(key, 1000, 8)));
  }
  SECTION("send with invalidate") {
    test.pair->b.qp.PostReceive(1, {test.pair->b.buffer.Sge(0, 5000)});
    test.pair->a.qp.Post({.opcode = IBV_WR_SEND_WITH_INV,
                          .sges = {test.pair->a.buffer.Sge(0, 5000)},
                          .immediate = key});
    Completes(test.pair->a.send_cq, 0);
    const ibv_wc arrival = Completes(test.pair->b.receive_cq, 1);
    CHECK((arrival.wc_flags == IBV_WC_WITH_INV && arrival.invalidated_rkey == key));
    CHECK((test.rig.sent[0].back().opcode == kSendLastInv &&
           test.rig.sent[0].back().immediate == key));
    CHECK(!test.Allows(key, 1000, 8));
    test.memory.Deregister();
  }
  SECTION("another QP") {
    Pair other(test.rig.first, test.rig.second);
    other.a.qp.Post(
        {0, IBV_WR_RDMA_WRITE, {other.a.buffer.Sge(0, 8)}, {test.memory.At(1000).address, key}});
    Completes(other.a.send_cq, 0, IBV_WC_REM_ACCESS_ERR);
  }
  SECTION("a key that cannot be invalidated") {
    test.pair->b.qp.PostReceive(1, {});
    test.pair->a.qp.Post(
        {.opcode = IBV_WR_SEND_WITH_INV, .immediate = GENERATE_COPY(key ^ 0x10, 0xffffff00)});
    Completes(test.pair->a.send_cq, 0, IBV_WC_REM_ACCESS_ERR, {VendorError::kRxRemoteAccessNak});
    Completes(test.pair->b.receive_cq, 1, IBV_WC_LOC_ACCESS_ERR);
    CHECK(test.pair->b.qp.state() == IBV_QPS_ERR);
    test.rig.ExpectNoEvent();
  }
}

TEST_CASE("a bind or invalidate that breaks a rule names it") {
  Windows test(IBV_MW_TYPE_2);
  Node stranger(test.rig.simulation, 1);
  const Buffer unbindable(test.rig.second, kPage);
  const Buffer read_only(test.rig.second, kPage, IBV_ACCESS_MW_BIND);
  const Buffer foreign(stranger, kPage, Windows::kBindable);
  test.Bind(test.Range(unbindable), IBV_WC_MW_BIND_ERR, {VendorError::kKeyOpRights});
  test.Bind(test.Range(read_only), IBV_WC_MW_BIND_ERR, {VendorError::kKeyOpRights});
  test.Bind(test.Range(foreign), IBV_WC_MW_BIND_ERR, {VendorError::kKeyOpWrongDomain});
  test.Bind(test.Range(test.memory, 8000, 193), IBV_WC_MW_BIND_ERR, {VendorError::kKeyOpRange});

  const auto invalidate = [&](uint32_t key, VendorError vendor) {
    test.pair->b.qp.Post({.opcode = IBV_WR_LOCAL_INV, .immediate = key});
    Completes(test.pair->b.send_cq, 0, IBV_WC_LOC_PROT_ERR, {vendor});
    test.Reconnect();
  };
  invalidate(0x000f0000, VendorError::kKeyOpAbsent);
  invalidate(0x7f000000, VendorError::kKeyOpBadIndex);
  invalidate(unbindable.At(0).key, VendorError::kKeyOpIllegal);
  const uint32_t key = test.Bind(test.Range(test.memory));
  invalidate(key ^ 0x10, VendorError::kKeyOpBadTag);
  test.Bind(test.Range(test.memory), IBV_WC_MW_BIND_ERR,
            {VendorError::kKeyOpIllegal});  // it is still bound
}

TEST_CASE("a bind that names a wrong key, type or length leaves its window closed") {
  Windows test(IBV_MW_TYPE_2);
  const auto refused = [&](ibv_mw window, uint32_t key, ibv_mw_bind_info binding,
                           VendorError vendor) {
    test.pair->b.qp.Post(
        {.opcode = IBV_WR_BIND_MW, .immediate = key, .window = &window, .binding = binding});
    Completes(test.pair->b.send_cq, 0, IBV_WC_MW_BIND_ERR, {vendor});
    test.Reconnect();
    CHECK(!test.Allows(key, 1000, 8));
  };
  const uint32_t key = ibv_inc_rkey(test.window->rkey);
  ibv_mw_bind_info binding = test.Range(test.memory);
  refused(*test.window, key ^ 0x80000, binding, VendorError::kKeyOpBadIndex);
  refused(*test.window, key, test.Range(test.memory, 1000, 0), VendorError::kKeyOpRange);
  ibv_mw other_type = *test.rig.second.AllocateWindow(IBV_MW_TYPE_2);
  refused(other_type, ibv_inc_rkey(other_type.rkey), binding,
          VendorError::kKeyOpAbsent);  // freed again
  const Owned<ibv_mw> first_type = test.rig.second.AllocateWindow(IBV_MW_TYPE_1);
  other_type.rkey = first_type->rkey;
  refused(other_type, ibv_inc_rkey(other_type.rkey), binding, VendorError::kKeyOpIllegal);
  ibv_mr region = *test.memory.region();
  binding.mr = &region;
  region.lkey ^= 0x01;
  refused(*test.window, key, binding, VendorError::kKeyOpBadTag);
  region.lkey = 0x7f000000;
  refused(*test.window, key, binding, VendorError::kKeyOpBadIndex);
  region.lkey = 0x000f0000;
  refused(*test.window, key, binding, VendorError::kKeyOpAbsent);
  Node stranger(test.rig.simulation, 1);
  const Owned<ibv_mw> foreign = stranger.AllocateWindow(IBV_MW_TYPE_2);
  refused(*foreign, ibv_inc_rkey(foreign->rkey), test.Range(test.memory),
          VendorError::kKeyOpWrongDomain);
}

TEST_CASE("a peer can invalidate only a window that is bound to its own QP") {
  Windows test(IBV_MW_TYPE_2);
  const bool bound = GENERATE(false, true);
  const uint32_t key = bound ? test.Bind(test.Range(test.memory)) : test.window->rkey;
  Pair other(test.rig.first, test.rig.second);
  other.b.qp.PostReceive(1, {});
  other.a.qp.Post({.opcode = IBV_WR_SEND_WITH_INV, .immediate = key});
  Completes(other.a.send_cq, 0, IBV_WC_REM_ACCESS_ERR, {VendorError::kRxRemoteAccessNak});
  CHECK(test.Allows(key, 1000, 8) == bound);
}

TEST_CASE("a completion's timestamp is the cycle of its CQE") {
  Rig rig;
  ibv_cq_init_attr_ex attributes = {.cqe = 16, .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP};
  ibv_cq_ex* const cq = ibv_create_cq_ex(rig.second.context(), &attributes);
  REQUIRE(cq != nullptr);
  ibv_qp_init_attr shape = {.send_cq = ibv_cq_ex_to_cq(cq),
                            .recv_cq = ibv_cq_ex_to_cq(cq),
                            .cap = {1, 1, 1, 1, 0},
                            .qp_type = IBV_QPT_RC};
  ibv_qp* const qp = ibv_create_qp(rig.second.pd(), &shape);
  ibv_qp_attr state = {.qp_state = IBV_QPS_INIT, .port_num = 1};
  REQUIRE(ibv_modify_qp(qp, &state,
                        IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS) == 0);
  ibv_recv_wr receive = {.wr_id = 1};
  ibv_recv_wr* bad = nullptr;
  REQUIRE(ibv_post_recv(qp, &receive, &bad) == 0);
  rig.simulation.RunFor(uint64_t{5} << 30);  // past 32 bits
  const uint64_t before = rig.cycle();
  state.qp_state = IBV_QPS_ERR;
  REQUIRE(ibv_modify_qp(qp, &state, IBV_QP_STATE) == 0);
  ibv_poll_cq_attr poll{};
  rig.simulation.RunUntil([&] { return ibv_start_poll(cq, &poll) == 0; });
  const uint64_t stamp = ibv_wc_read_completion_ts(cq);
  ibv_end_poll(cq);
  CHECK((stamp > before && stamp < rig.cycle()));
}

}  // namespace
}  // namespace belfry::test
