#include "tests/unit/verbs/fake_device.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <memory>
#include <utility>

#include "sw/verbs/context.h"
#include "tests/support/catch.h"

namespace belfry::verbs::test {
namespace {

class HeapRing : public uapi::MappedRing {
 public:
  explicit HeapRing(size_t size) : storage_(size), bytes_(storage_) {}
  [[nodiscard]] std::span<std::byte> bytes() const override { return bytes_; }

 private:
  std::vector<std::byte> storage_;
  std::span<std::byte> bytes_;
};

class SilentChannel : public uapi::Channel {
 public:
  [[nodiscard]] uint32_t handle() const override { return 1; }
  [[nodiscard]] int descriptor() const override { return -1; }
  int Wait(uapi::Event& /*event*/) override { return EAGAIN; }
  int Take(uapi::Event& /*event*/) override { return EAGAIN; }
};

uapi::Ring RingFor(uint32_t bytes) { return {.bytes = std::bit_ceil(std::max(bytes, 4096U))}; }

class FakeConnection : public uapi::Connection {
 public:
  explicit FakeConnection(FakeDevice& device) : device_(device) {}

  std::unique_ptr<uapi::MappedRing> MapRing(uapi::Ring ring) override {
    if (device_.out_of_memory) return NoObject(ENOMEM);
    return std::make_unique<HeapRing>(ring.bytes);
  }
  std::unique_ptr<uapi::Channel> OpenChannel(uapi::ChannelKind /*kind*/) override {
    return std::make_unique<SilentChannel>();
  }
  void RingDoorbell(uint32_t offset, uint64_t value) override {
    device_.doorbells.push_back({offset, value});
  }
  void Idle() override {}
  [[nodiscard]] bool dead() const override { return device_.dead; }

 protected:
  int Exchange(uapi::Kind kind, std::span<const std::byte> in, std::span<std::byte> out) override {
    if (device_.dead) return EIO;
    const auto serve = [&]<typename Request>(Request request) {
      if (kind != Request::kKind) return;
      std::memcpy(&request, in.data(), sizeof(request));
      const typename Request::Reply reply = Answer(request);
      std::memcpy(out.data(), &reply, sizeof(reply));
    };
    serve(uapi::CreateCq{});
    serve(uapi::PrepareCqRing{});
    serve(uapi::ResizeCq{});
    serve(uapi::SignalCq{});
    serve(uapi::CreateQp{});
    serve(uapi::ModifyQp{});
    serve(uapi::CreateSrq{});
    serve(uapi::CreateAh{});
    return 0;
  }

 private:
  static uapi::CqRing SmallCq() {
    return {.ring = RingFor(64 * kCqEntries), .capacity = 32, .report_interval = 9};
  }
  static uapi::CreateCq::Reply Answer(const uapi::CreateCq& /*request*/) {
    return {.cq = kCqId, .entries = SmallCq()};
  }
  static uapi::CqRing Answer(const uapi::PrepareCqRing& /*request*/) { return SmallCq(); }
  uapi::ResizeCq::Reply Answer(const uapi::ResizeCq& request) {
    const uint32_t unread = device_.producer - request.consumer;
    device_.producer = kCqEntries + unread;
    return {unread};
  }
  uapi::Empty Answer(const uapi::SignalCq& /*request*/) {
    ++device_.signals;
    return {};
  }
  uapi::CreateQp::Reply Answer(const uapi::CreateQp& request) {
    const uint32_t qpn = std::exchange(next_qpn_, next_qpn_ + 4);
    return {.qpn = qpn,
            .queue_id = qpn,
            .send = RingFor(3 * request.send.depth * request.send.wqe_bytes),
            .receive = RingFor(request.receive.depth * request.receive.wqe_bytes),
            .scatter = RingFor(request.send.depth * request.scatter_wqe_bytes)};
  }
  uapi::ModifyQp::Reply Answer(const uapi::ModifyQp& request) {
    device_.last_modify = request;
    const uint32_t state = request.attributes.qp_state;
    return {.previous_state = std::exchange(device_.qp_states[request.qpn], state), .state = state};
  }
  static uapi::CreateSrq::Reply Answer(const uapi::CreateSrq& request) {
    return {.srq = kSharedRq, .ring = RingFor(4 * request.shape.depth * request.shape.wqe_bytes)};
  }
  static uapi::CreateAh::Reply Answer(const uapi::CreateAh& /*request*/) {
    return {.path = {.mac = 0x0200'7F58'0002,
                     .ip = 0x7F580002,
                     .udp_source = 0xC123,
                     .hop_limit = 0x40,
                     .traffic_class = 0x28}};
  }

  FakeDevice& device_;
  uint32_t next_qpn_ = kQpn;
};

}  // namespace

std::ostream& operator<<(std::ostream& out, const Doorbell& doorbell) {
  return out << std::hex << doorbell.offset << ':' << doorbell.value << std::dec;
}

FakeDevice::FakeDevice() {
  context = OpenContext(std::make_unique<FakeConnection>(*this));
  pd = ibv_alloc_pd(context);
  cq = ibv_create_cq(context, 32, nullptr, nullptr, 0);
  REQUIRE(cq != nullptr);
}

FakeDevice::~FakeDevice() { ibv_close_device(context); }

ibv_qp* FakeDevice::MakeQp(const QpOptions& options) {
  ibv_qp_init_attr_ex init{};
  init.send_cq = init.recv_cq = cq;
  init.srq = options.srq;
  init.cap = options.cap;
  init.qp_type = options.type;
  init.pd = pd;
  init.send_ops_flags = options.send_ops;
  init.comp_mask = IBV_QP_INIT_ATTR_PD;
  if (options.send_ops != 0) init.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  ibv_qp* qp = ibv_create_qp_ex(context, &init);
  REQUIRE(qp != nullptr);
  Connect(qp, options);
  return qp;
}

void FakeDevice::Connect(ibv_qp* qp, const QpOptions& options) {
  MoveTo(qp, IBV_QPS_INIT);
  ibv_qp_attr attributes{.qp_state = IBV_QPS_RTR, .path_mtu = options.mtu, .sq_psn = options.psn};
  const int path = options.type == IBV_QPT_UD ? 0 : IBV_QP_PATH_MTU;
  REQUIRE(ibv_modify_qp(qp, &attributes, IBV_QP_STATE | path) == 0);
  attributes.qp_state = IBV_QPS_RTS;
  REQUIRE(ibv_modify_qp(qp, &attributes, IBV_QP_STATE | IBV_QP_SQ_PSN) == 0);
}

void FakeDevice::MoveTo(ibv_qp* qp, ibv_qp_state state) {
  ibv_qp_attr attributes{.qp_state = state};
  REQUIRE(ibv_modify_qp(qp, &attributes, IBV_QP_STATE) == 0);
}

Rung FakeDevice::TakeDoorbells() {
  std::erase_if(doorbells, [](const Doorbell& doorbell) { return doorbell.offset == 0x808; });
  return std::exchange(doorbells, {});
}

void FakeDevice::WriteCqe(uint32_t queue, const Words& words, uint64_t timestamp) {
  std::array<uint32_t, 16> entry{};
  std::copy(words.begin(), words.end(), entry.begin());
  entry[48 / 4] = static_cast<uint32_t>(timestamp >> 32);
  entry[52 / 4] = static_cast<uint32_t>(timestamp);
  entry[60 / 4] = queue | (producer / kCqEntries % 8) << 29;
  std::memcpy(&CompletionRing(cq).bytes[producer++ % kCqEntries * sizeof(entry)], entry.data(),
              sizeof(entry));
}

std::vector<ibv_wc> FakeDevice::Poll(int at_most) const {
  std::vector<ibv_wc> completions(at_most);
  const int count = ibv_poll_cq(cq, at_most, completions.data());
  REQUIRE(count >= 0);
  completions.resize(count);
  return completions;
}

Ids FakeDevice::PollIds(int at_most) const {
  Ids ids;
  for (const ibv_wc& wc : Poll(at_most)) ids.push_back(wc.wr_id);
  return ids;
}

Words ReadRing(const RawRing& ring, uint64_t position, size_t count) {
  Words words(count);
  for (size_t i = 0; i < count; ++i) {
    std::memcpy(&words[i], &ring.bytes[(position + 4 * i) % ring.bytes.size()], 4);
  }
  return words;
}

ibv_send_wr Request(uint64_t id, ibv_wr_opcode opcode, unsigned flags) {
  return {.wr_id = id, .opcode = opcode, .send_flags = flags};
}

int Post(ibv_qp* qp, ibv_send_wr request, std::vector<ibv_sge> list) {
  request.sg_list = list.data();
  request.num_sge = static_cast<int>(list.size());
  ibv_send_wr* bad = nullptr;
  return ibv_post_send(qp, &request, &bad);
}

int PostReceive(ibv_qp* qp, uint64_t id, std::vector<ibv_sge> list) {
  ibv_recv_wr request{id, nullptr, list.data(), static_cast<int>(list.size())};
  ibv_recv_wr* bad = nullptr;
  return qp->srq != nullptr ? ibv_post_srq_recv(qp->srq, &request, &bad)
                            : ibv_post_recv(qp, &request, &bad);
}

}  // namespace belfry::verbs::test
