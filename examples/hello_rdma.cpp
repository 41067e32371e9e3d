// Connects the first two RDMA devices, writes a greeting into the second one's memory, and checks
// it. With one device, that device talks to itself.
//
// A program with a process on each host would exchange the same Address over a socket.
#include <infiniband/verbs.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

namespace {

constexpr uint8_t kPort = 1;
constexpr uint8_t kGidIndex = 0;
constexpr uint32_t kQueueDepth = 16;

void Check(int error, const char* verb) {
  if (error != 0) throw std::system_error(error > 0 ? error : errno, std::generic_category(), verb);
}

// An object together with the verb that destroys it.
template <typename Object>
using Owned = std::unique_ptr<Object, int (*)(Object*)>;

template <typename Object>
Owned<Object> Own(Object* object, int (*destroy)(Object*), const char* verb) {
  if (object == nullptr) Check(-1, verb);
  return {object, destroy};
}

// What a peer must know in order to connect, and to write into the buffer.
struct Address {
  ibv_gid gid;
  uint32_t qpn;
  uint64_t buffer;
  uint32_t rkey;
};

class Endpoint {
 public:
  explicit Endpoint(ibv_device* device)
      : context_(Own(ibv_open_device(device), ibv_close_device, "ibv_open_device")),
        pd_(Own(ibv_alloc_pd(context_.get()), ibv_dealloc_pd, "ibv_alloc_pd")),
        mr_(Own(ibv_reg_mr(pd_.get(), buffer_.data(), buffer_.size(),
                           IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE),
                ibv_dereg_mr, "ibv_reg_mr")),
        cq_(Own(ibv_create_cq(context_.get(), 2 * kQueueDepth, nullptr, nullptr, 0), ibv_destroy_cq,
                "ibv_create_cq")),
        qp_(Own(CreateQp(), ibv_destroy_qp, "ibv_create_qp")) {}

  [[nodiscard]] Address address() const {
    Address own{{}, qp_->qp_num, reinterpret_cast<uintptr_t>(buffer_.data()), mr_->rkey};
    Check(ibv_query_gid(context_.get(), kPort, kGidIndex, &own.gid), "ibv_query_gid");
    return own;
  }

  void Connect(const Address& peer) {
    ibv_qp_attr attributes{};
    attributes.port_num = kPort;
    attributes.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
    MoveTo(IBV_QPS_INIT, attributes, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);

    attributes.ah_attr.is_global = 1;  // RoCE addresses by GID
    attributes.ah_attr.port_num = kPort;
    attributes.ah_attr.grh.dgid = peer.gid;
    attributes.ah_attr.grh.sgid_index = kGidIndex;
    attributes.ah_attr.grh.hop_limit = 64;
    attributes.path_mtu = IBV_MTU_1024;
    attributes.dest_qp_num = peer.qpn;
    attributes.min_rnr_timer = 12;  // 0.64 ms
    MoveTo(IBV_QPS_RTR, attributes,
           IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
               IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);

    attributes.timeout = 14;  // 67 ms
    attributes.retry_cnt = 7;
    attributes.rnr_retry = 7;
    MoveTo(IBV_QPS_RTS, attributes,
           IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
               IBV_QP_MAX_QP_RD_ATOMIC);
  }

  // A write with an immediate takes a receive, whose completion tells this side of it.
  void ExpectWrite() {
    ibv_recv_wr request{};
    ibv_recv_wr* bad = nullptr;
    Check(ibv_post_recv(qp_.get(), &request, &bad), "ibv_post_recv");
  }

  void Write(const Address& peer, std::string_view text) {
    const auto length = static_cast<uint32_t>(text.copy(buffer_.data(), buffer_.size()));
    ibv_sge source{reinterpret_cast<uintptr_t>(buffer_.data()), length, mr_->lkey};
    ibv_send_wr request{};
    request.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
    request.send_flags = IBV_SEND_SIGNALED;
    request.sg_list = &source;
    request.num_sge = 1;
    request.wr.rdma = {peer.buffer, peer.rkey};
    ibv_send_wr* bad = nullptr;
    Check(ibv_post_send(qp_.get(), &request, &bad), "ibv_post_send");
  }

  ibv_wc AwaitCompletion() {
    ibv_wc completion{};
    int count = 0;
    while (count == 0) count = ibv_poll_cq(cq_.get(), 1, &completion);
    if (count < 0) Check(-count, "ibv_poll_cq");
    if (completion.status != IBV_WC_SUCCESS) {
      throw std::runtime_error(ibv_wc_status_str(completion.status));
    }
    return completion;
  }

  [[nodiscard]] std::string Text(size_t length) const { return {buffer_.data(), length}; }
  [[nodiscard]] const char* name() const { return ibv_get_device_name(context_->device); }

 private:
  ibv_qp* CreateQp() {
    ibv_qp_init_attr init{};
    init.send_cq = init.recv_cq = cq_.get();
    init.cap = {kQueueDepth, kQueueDepth, 1, 1, 0};
    init.qp_type = IBV_QPT_RC;
    return ibv_create_qp(pd_.get(), &init);
  }

  void MoveTo(ibv_qp_state state, ibv_qp_attr& attributes, int mask) {
    attributes.qp_state = state;
    Check(ibv_modify_qp(qp_.get(), &attributes, IBV_QP_STATE | mask), "ibv_modify_qp");
  }

  std::array<char, 4096> buffer_{};
  Owned<ibv_context> context_;
  Owned<ibv_pd> pd_;
  Owned<ibv_mr> mr_;
  Owned<ibv_cq> cq_;
  Owned<ibv_qp> qp_;
};

void Run() {
  int count = 0;
  const std::unique_ptr<ibv_device*[], void (*)(ibv_device**)> devices(ibv_get_device_list(&count),
                                                                       ibv_free_device_list);
  if (count == 0) throw std::runtime_error("no RDMA device: start me with `belfry run --`");
  Endpoint writer(devices[0]);
  Endpoint target(devices[count > 1 ? 1 : 0]);
  writer.Connect(target.address());
  target.Connect(writer.address());

  const std::string greeting = std::string("hello from ") + writer.name();
  target.ExpectWrite();
  writer.Write(target.address(), greeting);
  writer.AwaitCompletion();
  const std::string arrived = target.Text(target.AwaitCompletion().byte_len);
  if (arrived != greeting) throw std::runtime_error("the wrong bytes arrived");
  std::printf("%s received \"%s\"\n", target.name(), arrived.c_str());
}

}  // namespace

int main() {
  try {
    Run();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "hello_rdma: %s\n", error.what());
    return 1;
  }
}
