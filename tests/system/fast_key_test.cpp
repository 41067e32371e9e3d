// Fast registration and its invalidation.
#include <algorithm>
#include <span>

#include "sw/abi/ids.h"
#include "tests/system/rig.h"

namespace belfry::test {
namespace {

constexpr uint32_t kMtu = Scripted::kMtu;
constexpr auto In = Scripted::In;    // NOLINT(readability-identifier-naming)
constexpr auto Out = Scripted::Out;  // NOLINT(readability-identifier-naming)
constexpr uint64_t kAddress = 0xfedc'ba98'0000'0123;

class FastRegion {
 public:
  explicit FastRegion(Node& node) : region_(node.AllocateFastRegion()) {}

  [[nodiscard]] uint32_t key() const { return region_->rkey; }
  void Map(Bytes bytes) { MapFastRegion(*region_, bytes); }
  // With the next tag.
  Request Register(uint64_t id, unsigned flags = IBV_SEND_SIGNALED, unsigned access = kFullAccess) {
    region_->rkey = ibv_inc_rkey(region_->rkey);
    return {.id = id,
            .opcode = abi::kWrFastRegister,
            .flags = flags,
            .immediate = key(),
            .binding = {region_.get(), kAddress, region_->length, access}};
  }
  [[nodiscard]] Request Invalidate(uint64_t id, unsigned flags = IBV_SEND_SIGNALED) const {
    return {.id = id, .opcode = abi::kWrFastInvalidate, .flags = flags, .immediate = key()};
  }
  [[nodiscard]] Packet Write(uint32_t psn, uint64_t offset, const Data& data) const {
    return {kWriteOnly, psn, data, kAddress + offset, key(), static_cast<uint32_t>(data.size())};
  }
  [[nodiscard]] Packet RemoteInvalidation(uint32_t psn) const {
    return {.opcode = kSendOnlyInv, .psn = psn, .immediate = key()};
  }

 private:
  Owned<ibv_mr> region_;
};

struct Fixture {
  Fixture() { region.Map(memory.bytes(kOffset, 2 * kPage)); }

  static constexpr size_t kOffset = 4000;
  Rig rig;
  Scripted peer{rig};
  Buffer memory{rig.first, 64 * kPage};
  FastRegion region{rig.first};
};

TEST_CASE_METHOD(Fixture, "a fast key serves any I/O address, and other pages each time") {
  for (uint32_t round = 0; round < 4; ++round) {
    const Bytes bytes = memory.bytes(kOffset + (round * 3 * kPage) + round, 2 * kPage);
    region.Map(bytes);
    peer.qp.Post(region.Register(1));
    CHECK(Completes(peer.send_cq, 1).opcode == IBV_WC_BIND_MW);
    const Data data = MakeData(round, kMtu);
    peer.Send(region.Write(In(2 * round), 10, data));  // across the first page's end
    peer.ExpectAnswer(kAck, In(2 * round));
    CHECK(Same(bytes.subspan(10, kMtu), data));
    peer.Send({kReadRequest, In((2 * round) + 1), {}, kAddress + 10, region.key(), kMtu});
    CHECK(peer.Expect(kReadOnly, In((2 * round) + 1)).payload == data);
    peer.qp.Post(region.Invalidate(2));
    CHECK(Completes(peer.send_cq, 2).opcode == IBV_WC_LOCAL_INV);
  }
  peer.Send(region.Write(In(8), 0, MakeData(9, 8)));
  peer.ExpectAnswer(kAccessNak, In(8));
}

TEST_CASE_METHOD(Fixture, "requests for a fast key wait for no ACK, and complete in order") {
  FastRegion other(rig.first);
  peer.qp.Post({.id = 1});
  peer.qp.Post(region.Register(2));
  peer.qp.Post(other.Invalidate(3));  // it was never registered
  peer.qp.Post({.id = 4});
  peer.Expect(kSendOnly, Out(0));
  peer.Expect(kSendOnly, Out(1));
  peer.Send(region.Write(In(0), 0, MakeData(1, 8)));
  peer.ExpectAnswer(kAck, In(0));
  CHECK(!peer.send_cq.Poll());

  peer.Answer(kAck, Out(0));
  for (const uint64_t id : {1, 2, 3}) Completes(peer.send_cq, id);
  rig.Settle();
  CHECK(!peer.send_cq.Poll());
  peer.Answer(kAck, Out(1));
  Completes(peer.send_cq, 4);
}

TEST_CASE_METHOD(Fixture, "a refused registration is not counted again each time it is tried") {
  peer.qp.Post(region.Register(1));
  Completes(peer.send_cq, 1);
  peer.qp.Post({.id = 2});
  peer.qp.Post(region.Register(3));  // the key is still registered
  peer.Drain();
  const uint64_t counted = rig.first.Counter("send_wqes");
  peer.Answer(kSequenceNak, Out(0));
  REQUIRE(!peer.Drain().empty());
  CHECK(rig.first.Counter("send_wqes") == counted);
  peer.Answer(kAck, Out(0));
  Completes(peer.send_cq, 2);
  CHECK(peer.send_cq.Await().status != IBV_WC_SUCCESS);
}

TEST_CASE_METHOD(Fixture, "a fence makes a request for a fast key wait for all before it") {
  peer.qp.Post(region.Register(1, 0));
  peer.qp.Post({.id = 2, .flags = 0});
  peer.qp.Post(region.Invalidate(3, IBV_SEND_FENCE | IBV_SEND_SIGNALED));
  peer.qp.Post({.id = 4});
  peer.Expect(kSendOnly, Out(0));
  peer.ExpectSilence();
  peer.Send(region.Write(In(0), 0, MakeData(1, 8)));
  peer.ExpectAnswer(kAck, In(0));
  peer.Answer(kAck, Out(0));
  Completes(peer.send_cq, 3);
  peer.Expect(kSendOnly, Out(1));
}

TEST_CASE_METHOD(Fixture, "a QP that goes back does not register a fast key again") {
  peer.qp.PostReceive(7, {});
  peer.qp.Post({.id = 1});
  peer.qp.Post(region.Register(2));
  peer.qp.Post({.id = 3});
  REQUIRE(peer.Drain().size() == 2);
  peer.Send(region.RemoteInvalidation(In(0)));
  CHECK(Completes(peer.receive_cq, 7).invalidated_rkey == region.key());
  peer.ExpectAnswer(kAck, In(0));

  peer.Answer(kSequenceNak, Out(0));
  peer.Expect(kSendOnly, Out(0));
  peer.Expect(kSendOnly, Out(1));
  peer.Answer(kAck, Out(1));
  for (const uint64_t id : {1, 2, 3}) Completes(peer.send_cq, id);
  peer.Send(region.Write(In(1), 0, MakeData(1, 8)));
  peer.ExpectAnswer(kAccessNak, In(1));
  CHECK(!peer.send_cq.Poll());
}

TEST_CASE_METHOD(Fixture, "a fast key that a send has gathered through lasts until that send has") {
  const Data data = Fill(memory.bytes(kOffset, 200), 1);
  peer.qp.Post(region.Register(1, 0));
  peer.qp.Post({.id = 2, .sges = {{kAddress, 200, region.key()}}, .flags = 0});
  peer.qp.Post(region.Invalidate(3));
  peer.Expect(kSendOnly, Out(0));
  peer.ExpectSilence();
  peer.Answer(kSequenceNak, Out(0));
  CHECK(peer.Expect(kSendOnly, Out(0)).payload == data);
  peer.Answer(kAck, Out(0));
  Completes(peer.send_cq, 3);
}

TEST_CASE_METHOD(Fixture, "an error goes to the request at fault, beside those for fast keys") {
  peer.qp.Post({.id = 1, .flags = 0});
  peer.qp.Post(region.Register(2, 0));
  SECTION("a later request is refused") {
    peer.qp.Post({.id = 3, .opcode = IBV_WR_RDMA_WRITE});
    peer.Drain();
    peer.Answer(kAccessNak, Out(1));
    Completes(peer.send_cq, 3, IBV_WC_REM_ACCESS_ERR);
  }
  SECTION("a registration fails, and the QP goes back before it can say so") {
    peer.qp.Post(region.Register(3, 0));
    peer.qp.Post({.id = 4});
    CHECK(peer.Drain().size() == 1);
    peer.Answer(kSequenceNak, Out(0));
    CHECK(peer.Drain().size() == 1);
    peer.Answer(kAck, Out(0));
    Completes(peer.send_cq, 3, IBV_WC_MW_BIND_ERR, {VendorError::kKeyOpIllegal});
    Flushes(peer.send_cq, {4});
  }
}

TEST_CASE_METHOD(Fixture, "only a fast key of the QP's domain is registered or invalidated") {
  Node stranger(rig.simulation, 0);
  FastRegion foreign(stranger);
  Request request = region.Register(1);
  VendorError cause = VendorError::kKeyOpIllegal;
  SECTION("an ordinary region is registered") { request.immediate = memory.At(0).key; }
  SECTION("an ordinary region is invalidated") {
    request.opcode = abi::kWrFastInvalidate;
    request.immediate = memory.At(0).key;
  }
  SECTION("another domain's") {
    request.immediate = foreign.key();
    cause = VendorError::kKeyOpWrongDomain;
  }
  SECTION("remote writes without local ones") {
    request.binding.mw_access_flags = IBV_ACCESS_REMOTE_WRITE;
    cause = VendorError::kKeyOpRights;
  }
  SECTION("a stale tag is invalidated") {
    peer.qp.Post(region.Register(0, 0));
    request.opcode = abi::kWrFastInvalidate;
    cause = VendorError::kKeyOpBadTag;
  }
  peer.qp.Post(request);
  const bool registers = request.opcode == abi::kWrFastRegister;
  Completes(peer.send_cq, 1, registers ? IBV_WC_MW_BIND_ERR : IBV_WC_LOC_PROT_ERR, {cause});
}

TEST_CASE_METHOD(Fixture, "the peer invalidates only a registered key with a remote right") {
  if (GENERATE(false, true)) {
    peer.qp.Post(region.Register(1, IBV_SEND_SIGNALED, IBV_ACCESS_LOCAL_WRITE));
    Completes(peer.send_cq, 1);
  }
  peer.qp.PostReceive(7, {});
  peer.Send(region.RemoteInvalidation(In(0)));
  peer.ExpectAnswer(kAccessNak, In(0));
  Completes(peer.receive_cq, 7, IBV_WC_LOC_ACCESS_ERR);
}

// The pages leave the bus as soon as the CQE is there, so a late DMA fails the run.
TEST_CASE_METHOD(Fixture, "no DMA through a fast key outlives its invalidation") {
  const bool remote = GENERATE(false, true);
  const bool reads = GENERATE(false, true);
  CAPTURE(remote, reads);
  constexpr uint32_t kPackets = 200;
  constexpr Path kLarge = {.send_psn = Scripted::kSendPsn, .receive_psn = Scripted::kReceivePsn};
  Scripted user(rig, reads ? kLarge : Scripted::kPath);
  region.Map(memory.bytes());
  peer.qp.PostReceive(7, {});
  peer.qp.Post(region.Register(1));
  Completes(peer.send_cq, 1);

  if (reads) {
    user.Send({kReadRequest, In(0), {}, kAddress, region.key(), 64 * kPage});
    user.Expect(kReadFirst, In(0));
  }
  if (!remote) peer.qp.Post(region.Invalidate(2));
  for (uint32_t n = 0; !reads && n < kPackets; ++n) {
    if (remote && n == kPackets / 2) peer.Send(region.RemoteInvalidation(In(0)));
    Packet write = region.Write(In(n), size_t{n} * kMtu, MakeData(n, kMtu));
    rig.simulation.system().InjectFrame(0, user.FrameOf(write));
  }
  if (remote && reads) peer.Send(region.RemoteInvalidation(In(0)));
  remote ? Completes(peer.receive_cq, 7) : Completes(peer.send_cq, 2);
  region.Map({});

  const std::vector<Packet> sent = user.Drain();
  CHECK(std::ranges::count(sent, unsigned{kAccessNak}, &Packet::syndrome) == 1);
  CHECK(user.qp.state() == IBV_QPS_ERR);
  CHECK(peer.qp.state() == IBV_QPS_RTS);
}

// The resent packets meet the invalidated key, which sends the QP back while the bind waits for
// them.
TEST_CASE_METHOD(Fixture, "a bind completes though its QP goes back meanwhile") {
  Scripted user(rig, {.send_psn = Scripted::kSendPsn, .receive_psn = Scripted::kReceivePsn});
  const Buffer exposed(rig.first, kPage, kFullAccess | IBV_ACCESS_MW_BIND);
  const Owned<ibv_mw> window = rig.first.AllocateWindow(IBV_MW_TYPE_2);
  region.Map(memory.bytes());
  user.qp.Post(region.Register(1, 0));
  user.qp.Post({2, IBV_WR_RDMA_WRITE, {{kAddress, 64 * kPage, region.key()}}});
  user.qp.Post(region.Invalidate(3, 0));
  user.qp.Post({.id = 4,
                .opcode = IBV_WR_BIND_MW,
                .immediate = ibv_inc_rkey(window->rkey),
                .window = window.get(),
                .binding = {exposed.region(), exposed.At(0).address, 8, IBV_ACCESS_REMOTE_READ}});
  REQUIRE(user.Drain().size() == 64);
  user.Answer(kSequenceNak, Out(0));
  user.Expect(kWriteFirst, Out(0));
  user.Answer(kAck, Out(63));
  Completes(user.send_cq, 2);
  rig.Settle();
  const auto bound = user.send_cq.Poll();
  CHECK((bound && bound->wr_id == 4 && bound->status == IBV_WC_SUCCESS));
}

TEST_CASE("no read through a window outlives its binding") {
  enum class Ending : uint8_t { kBindAgain, kLocalInvalidate, kSendWithInvalidate };
  const Ending ending =
      GENERATE(Ending::kBindAgain, Ending::kLocalInvalidate, Ending::kSendWithInvalidate);
  CAPTURE(ending);
  Rig rig;
  Scripted peer(rig, {.send_psn = Scripted::kSendPsn, .receive_psn = Scripted::kReceivePsn});
  const Buffer memory(rig.first, 64 * kPage, kFullAccess | IBV_ACCESS_MW_BIND);
  const uint64_t start = memory.At(0).address;
  const Owned<ibv_mw> window =
      rig.first.AllocateWindow(ending == Ending::kBindAgain ? IBV_MW_TYPE_1 : IBV_MW_TYPE_2);
  const uint32_t key = ibv_inc_rkey(window->rkey);
  ibv_mw_bind bind = {
      1, IBV_SEND_SIGNALED, {memory.region(), start, 64 * kPage, IBV_ACCESS_REMOTE_READ}};
  if (ending == Ending::kBindAgain) {
    REQUIRE(ibv_bind_mw(peer.qp.get(), window.get(), &bind) == 0);
  } else {
    peer.qp.Post({.id = 1,
                  .opcode = IBV_WR_BIND_MW,
                  .immediate = key,
                  .window = window.get(),
                  .binding = bind.bind_info});
  }
  Completes(peer.send_cq, 1);
  peer.qp.PostReceive(7, {});
  peer.Send({kReadRequest, In(0), {}, start, key, 64 * kPage});
  peer.Expect(kReadFirst, In(0));

  // The program may put anything in the memory as soon as the CQE is there.
  bool ended = false;
  unsigned late_reads = 0;
  rig.simulation.system().hooks().on_dma = [&](const tb::Dma& dma) {
    if (dma.write && dma.id == static_cast<unsigned>(abi::Writer::kCqe)) ended = true;
    late_reads += ended && dma.application_address - start < 64 * kPage;
  };
  if (ending == Ending::kSendWithInvalidate) {
    peer.Send({.opcode = kSendOnlyInv, .psn = In(64), .immediate = key});
  } else if (ending == Ending::kLocalInvalidate) {
    peer.qp.Post({.id = 2, .opcode = IBV_WR_LOCAL_INV, .immediate = key});
  } else {
    bind.bind_info.length = 0;
    REQUIRE(ibv_bind_mw(peer.qp.get(), window.get(), &bind) == 0);
  }
  const std::vector<Packet> sent = peer.Drain();
  rig.simulation.system().hooks().on_dma = nullptr;
  CHECK(ended);
  CHECK(late_reads == 0);
  CHECK(std::ranges::count(sent, unsigned{kAccessNak}, &Packet::syndrome) == 1);
}

}  // namespace
}  // namespace belfry::test
