#include "tests/stock/verbs/endpoint.h"

#include <poll.h>
#include <sys/mman.h>

#include <bit>
#include <cerrno>
#include <stdexcept>
#include <system_error>

namespace belfry::preload::test {
namespace {

constexpr uint32_t kDepth = 64;

template <typename Object>
Object* Made(Object* object, const char* verb) {
  if (object == nullptr) throw std::system_error(errno, std::generic_category(), verb);
  return object;
}

void Modify(ibv_qp* qp, ibv_qp_attr& attributes, ibv_qp_state state, int mask) {
  attributes.qp_state = state;
  Expect(ibv_modify_qp(qp, &attributes, IBV_QP_STATE | mask) == 0, "ibv_modify_qp");
}

void Aim(ibv_qp* qp, const ibv_qp* peer) {
  ibv_qp_attr attributes{.path_mtu = IBV_MTU_1024,
                         .dest_qp_num = peer->qp_num,
                         .qp_access_flags = kWritable,
                         .ah_attr = {.grh = {.hop_limit = 64}, .is_global = 1, .port_num = 1},
                         .max_rd_atomic = 4,
                         .max_dest_rd_atomic = 4,
                         .min_rnr_timer = 12,
                         .port_num = 1,
                         .timeout = 14,
                         .retry_cnt = 7,
                         .rnr_retry = 7};
  Expect(ibv_query_gid(peer->context, 1, 0, &attributes.ah_attr.grh.dgid) == 0, "ibv_query_gid");
  Modify(qp, attributes, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
  Modify(qp, attributes, IBV_QPS_RTR,
         IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
             IBV_QP_MIN_RNR_TIMER);
  Modify(qp, attributes, IBV_QPS_RTS,
         IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
             IBV_QP_MAX_QP_RD_ATOMIC);
}

}  // namespace

void Expect(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error("failed: " + what);
}

char* MapPages(size_t count, void* address) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (address != nullptr ? MAP_FIXED : 0);
  void* pages = mmap(address, count * kPage, PROT_READ | PROT_WRITE, flags, -1, 0);
  Expect(pages != MAP_FAILED, "mmap");
  return static_cast<char*>(pages);
}

Device::Device(int index) {
  int count = 0;
  ibv_device** list = Made(ibv_get_device_list(&count), "ibv_get_device_list");
  Expect(index < count, "finding the device: this test runs under `belfry run`");
  context = Made(ibv_open_device(list[index]), "ibv_open_device");
  ibv_free_device_list(list);
  pd = Made(ibv_alloc_pd(context), "ibv_alloc_pd");
}

Device::~Device() { ibv_close_device(context); }

ibv_mr* Device::Register(void* address, size_t length, int access) const {
  return Made(ibv_reg_mr(pd, address, length, access), "ibv_reg_mr");
}

ibv_cq* Device::MakeCq(ibv_comp_channel* channel) const {
  return Made(ibv_create_cq(context, 16 * kDepth, nullptr, channel, 0), "ibv_create_cq");
}

ibv_qp* Device::MakeQp(ibv_cq* cq, ibv_srq* srq) const {
  ibv_qp_init_attr init{nullptr, cq, cq, srq, {kDepth, kDepth, 1, 1, 0}, IBV_QPT_RC, 0};
  return Made(ibv_create_qp(pd, &init), "ibv_create_qp");
}

void Connect(ibv_qp* a, ibv_qp* b) {
  Aim(a, b);
  Aim(b, a);
}

void MoveTo(ibv_qp* qp, ibv_qp_state state) {
  ibv_qp_attr attributes{};
  Modify(qp, attributes, state, 0);
}

ibv_sge SgeOf(const ibv_mr* region, const void* address, size_t length) {
  return {std::bit_cast<uint64_t>(address), static_cast<uint32_t>(length), region->lkey};
}

int Post(ibv_qp* qp, uint64_t id, ibv_wr_opcode opcode, ibv_sge local, ibv_sge remote) {
  ibv_send_wr request{id, nullptr, &local, 1, opcode, IBV_SEND_SIGNALED};
  if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
    request.wr.atomic = {remote.addr, 1, 0, remote.lkey};
  } else {
    request.wr.rdma = {remote.addr, remote.lkey};
  }
  ibv_send_wr* bad = nullptr;
  return ibv_post_send(qp, &request, &bad);
}

int PostReceive(ibv_qp* qp, uint64_t id, ibv_sge local) {
  ibv_recv_wr request{id, nullptr, &local, 1};
  ibv_recv_wr* bad = nullptr;
  return qp->srq != nullptr ? ibv_post_srq_recv(qp->srq, &request, &bad)
                            : ibv_post_recv(qp, &request, &bad);
}

ibv_wc Await(ibv_cq* cq) {
  ibv_wc wc{};
  int count = 0;
  while (count == 0) count = ibv_poll_cq(cq, 1, &wc);
  Expect(count == 1, "ibv_poll_cq");
  return wc;
}

bool Readable(int descriptor, int milliseconds) {
  pollfd wanted{descriptor, POLLIN, 0};
  return poll(&wanted, 1, milliseconds) == 1;
}

ibv_cq* TakeEvent(ibv_comp_channel* channel) {
  ibv_cq* cq = nullptr;
  void* cq_context = nullptr;
  Expect(ibv_get_cq_event(channel, &cq, &cq_context) == 0, "ibv_get_cq_event");
  ibv_ack_cq_events(cq, 1);
  return cq;
}

void Loop::Ping() const {
  Expect(PostReceive(receiver, 1) == 0 && Post(sender, 2, IBV_WR_SEND) == 0, "posting");
  Expect(Await(send_cq).status == IBV_WC_SUCCESS, "sending");
}

void Loop::LetHardwareRun() const {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr init{};
  Expect(ibv_query_qp(sender, &attributes, IBV_QP_STATE, &init) == 0, "ibv_query_qp");
}

Link::Link()
    : cq_(requester.MakeCq()),
      target_cq_(target.MakeCq()),
      scratch_(requester.Register(MapPages(4), 4 * kPage)) {}

ibv_wc_status Link::Run(ibv_wr_opcode opcode, ibv_sge remote) {
  ibv_qp* near = requester.MakeQp(cq_);
  ibv_qp* far = target.MakeQp(target_cq_);
  Connect(near, far);
  Expect(Post(near, 1, opcode, SgeOf(scratch_, scratch_->addr, remote.length), remote) == 0,
         "post");
  const ibv_wc_status status = Await(cq_).status;
  Expect(ibv_destroy_qp(near) == 0 && ibv_destroy_qp(far) == 0, "ibv_destroy_qp");
  return status;
}

ibv_wc_status Link::Write(const ibv_mr* region, const void* address, const std::string& text) {
  text.copy(static_cast<char*>(scratch_->addr), text.size());
  return Run(IBV_WR_RDMA_WRITE, SgeOf(region, address, text.size()));
}

std::string Link::Read(const ibv_mr* region, const void* address, size_t length) {
  const ibv_wc_status status = Run(IBV_WR_RDMA_READ, SgeOf(region, address, length));
  if (status != IBV_WC_SUCCESS) return ibv_wc_status_str(status);
  return {static_cast<char*>(scratch_->addr), length};
}

}  // namespace belfry::preload::test
