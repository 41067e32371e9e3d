#include "sw/workloads/kit.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <utility>

#include "sw/abi/gid.h"
#include "sw/verbs/provider.h"
#include "sw/workloads/workload.h"

namespace belfry::workloads {
namespace {

constexpr uint8_t kPort = 1;

ibv_ah_attr AddressVector(const Node& node, const ibv_gid& gid) {
  ibv_ah_attr address{};
  address.is_global = 1;
  address.grh.dgid = gid;
  if (abi::IpOf(node.gid()).ipv6()) address.grh.sgid_index = abi::GidIndexFor(abi::IpOf(gid));
  address.grh.hop_limit = 64;
  address.port_num = kPort;
  return address;
}

ibv_recv_wr ReceiveRequest(uint64_t id, const SgeList& sges) {
  return {id, nullptr, const_cast<ibv_sge*>(sges.data()), static_cast<int>(sges.size())};
}

ibv_srq* CreateSrq(Node& node, uint32_t depth, uint32_t sges) {
  ibv_srq_init_attr attributes{};
  attributes.attr.max_wr = depth;
  attributes.attr.max_sge = sges;
  return ibv_create_srq(node.pd(), &attributes);
}

ibv_srq* CreateXrcSrq(Node& node, ibv_xrcd& domain, Cq& cq, uint32_t depth, uint32_t sges) {
  ibv_srq_init_attr_ex attributes{.attr = {.max_wr = depth, .max_sge = sges},
                                  .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
                                               IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
                                  .srq_type = IBV_SRQT_XRC,
                                  .pd = node.pd(),
                                  .xrcd = &domain,
                                  .cq = cq.get()};
  return ibv_create_srq_ex(node.context(), &attributes);
}

bool IsReliable(const ibv_qp& qp) { return qp.qp_type != IBV_QPT_UC && qp.qp_type != IBV_QPT_UD; }

ibv_qp* CreateQp(Node& node, Cq& send_cq, Cq& receive_cq, const QpShape& shape) {
  if (shape.type == IBV_QPT_XRC_RECV) {
    ibv_qp_init_attr_ex target{
        .qp_type = shape.type, .comp_mask = IBV_QP_INIT_ATTR_XRCD, .xrcd = shape.xrcd};
    return ibv_create_qp_ex(node.context(), &target);
  }
  ibv_qp_init_attr attributes{};
  attributes.send_cq = send_cq.get();
  attributes.recv_cq = receive_cq.get();
  attributes.srq = shape.srq;
  attributes.cap = {shape.send_depth, shape.receive_depth, shape.sges, shape.sges,
                    shape.inline_bytes};
  attributes.qp_type = shape.type;
  return ibv_create_qp(node.pd(), &attributes);
}

template <typename Poll>
auto AwaitValue(Cluster& cluster, Poll poll) {
  decltype(poll()) value;
  cluster.RunUntil([&] { return (value = poll()).has_value(); });
  return value.value();
}

}  // namespace

std::string_view StatusName(ibv_wc_status status) {
  static constexpr std::array<std::string_view, 22> kNames = {
      "SUCCESS",          "LOC_LEN_ERR",       "LOC_QP_OP_ERR",     "LOC_EEC_OP_ERR",
      "LOC_PROT_ERR",     "WR_FLUSH_ERR",      "MW_BIND_ERR",       "BAD_RESP_ERR",
      "LOC_ACCESS_ERR",   "REM_INV_REQ_ERR",   "REM_ACCESS_ERR",    "REM_OP_ERR",
      "RETRY_EXC_ERR",    "RNR_RETRY_EXC_ERR", "LOC_RDD_VIOL_ERR",  "REM_INV_RD_REQ_ERR",
      "REM_ABORT_ERR",    "INV_EECN_ERR",      "INV_EEC_STATE_ERR", "FATAL_ERR",
      "RESP_TIMEOUT_ERR", "GENERAL_ERR"};
  return status < kNames.size() ? kNames[status] : "an unknown status";
}

std::string Describe(const ibv_wc& completion) {
  const std::string head = fmt::format("wr_id {} of QP {}: {}", completion.wr_id, completion.qp_num,
                                       StatusName(completion.status));
  if (completion.status != IBV_WC_SUCCESS) {
    return fmt::format("{} (vendor error {:#05x})", head, completion.vendor_err);
  }
  return fmt::format("{}, opcode {}, {} bytes, flags {:#x}", head,
                     static_cast<int>(completion.opcode), completion.byte_len, completion.wc_flags);
}

ibv_gid GidOf(uint32_t ip) { return abi::GidOf(ip); }

void Require(int error, std::string_view verb) {
  if (error != 0) throw Failure(fmt::format("{} failed: {}", verb, std::strerror(error)));
}

void ThrowErrno(std::string_view verb) {
  const int error = errno;
  throw Failure(fmt::format("{} failed: {}", verb, std::strerror(error)));
}

Node::Node(Cluster& cluster, unsigned host)
    : cluster_(cluster),
      host_(host),
      context_(Own(cluster.OpenDevice(host), ibv_close_device, "ibv_open_device")),
      pd_(Own(ibv_alloc_pd(context()), ibv_dealloc_pd, "ibv_alloc_pd")) {
  std::array<ibv_gid_entry, abi::kIpv6Gid + 1> gids{};
  const ssize_t count = ibv_query_gid_table(context(), gids.data(), gids.size(), 0);
  if (count <= 0) ThrowErrno("ibv_query_gid_table");
  gid_ = gids.at(count - 1).gid;
}

ibv_gid Node::GroupOf(uint32_t ip) const {
  return abi::GidOf(abi::IpOf(gid_).ipv6() ? IpAddress({0xff0e'0000, 0, 0}, ip) : ip);
}

ibv_device_attr Node::limits() const {
  ibv_device_attr attributes{};
  Require(ibv_query_device(context(), &attributes), "ibv_query_device");
  return attributes;
}

std::optional<ibv_async_event> Node::PollEvent() {
  ibv_async_event event{};
  if (ibv_get_async_event(context(), &event) != 0) {
    if (errno != EAGAIN) ThrowErrno("ibv_get_async_event");
    return std::nullopt;
  }
  ibv_ack_async_event(&event);
  return event;
}

ibv_async_event Node::AwaitEvent() {
  return AwaitValue(cluster_, [this] { return PollEvent(); });
}

Owned<ibv_ah> Node::AddressOf(const ibv_gid& gid) {
  ibv_ah_attr address = AddressVector(*this, gid);
  return Own(ibv_create_ah(pd(), &address), ibv_destroy_ah, "ibv_create_ah");
}

Owned<ibv_mw> Node::AllocateWindow(ibv_mw_type type) {
  return Own(ibv_alloc_mw(pd(), type), ibv_dealloc_mw, "ibv_alloc_mw");
}

Owned<ibv_mr> Node::AllocateFastRegion() {
  return Own(verbs::AllocFastRegion(pd()), ibv_dereg_mr, "allocating a fast region");
}

void MapFastRegion(ibv_mr& region, Bytes bytes) {
  Require(verbs::MapFastRegion(&region, std::as_writable_bytes(bytes)), "mapping a fast region");
}

Owned<ibv_xrcd> Node::OpenXrcDomain(int descriptor) {
  ibv_xrcd_init_attr attributes{IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, descriptor,
                                O_CREAT};
  return Own(ibv_open_xrcd(context(), &attributes), ibv_close_xrcd, "ibv_open_xrcd");
}

void Node::Evict(ConstBytes bytes) {
  Require(verbs::InvalidateRange(context(), bytes.data(), bytes.size()), "invalidation");
}

int Node::Advise(ibv_advise_mr_advice advice, ibv_sge range) {
  return ibv_advise_mr(pd(), advice, IBV_ADVISE_MR_FLAG_FLUSH, &range, 1);
}

Buffer::Buffer(Node& node, size_t size, unsigned access, std::optional<uint64_t> iova)
    : pages_(size),
      iova_(iova.value_or(std::bit_cast<uintptr_t>(bytes().data()))),
      region_(Own(ibv_reg_mr_iova2(node.pd(), bytes().data(), size, iova_, access), ibv_dereg_mr,
                  "ibv_reg_mr")),
      lkey_(region_->lkey),
      rkey_(region_->rkey) {
  node.cluster().NoteProgress();
}

Cq::Cq(Node& node, int entries, int vector)
    : cluster_(node.cluster()),
      channel_(Own(ibv_create_comp_channel(node.context()), ibv_destroy_comp_channel,
                   "ibv_create_comp_channel")),
      cq_(Own(ibv_create_cq(node.context(), entries, nullptr, channel_.get(), vector),
              ibv_destroy_cq, "ibv_create_cq")) {}

std::optional<ibv_wc> Cq::Poll() {
  ibv_wc completion;
  const int count = ibv_poll_cq(get(), 1, &completion);
  if (count < 0) throw Failure("ibv_poll_cq failed");
  return count == 0 ? std::nullopt : std::optional(completion);
}

ibv_wc Cq::Await() {
  return AwaitValue(cluster_, [this] { return Poll(); });
}

void Cq::Arm(bool solicited_only) {
  Require(ibv_req_notify_cq(get(), solicited_only ? 1 : 0), "ibv_req_notify_cq");
}

bool Cq::PollEvent() {
  ibv_cq* cq = nullptr;
  void* user_data = nullptr;
  if (ibv_get_cq_event(channel_.get(), &cq, &user_data) != 0) {
    if (errno != EAGAIN) ThrowErrno("ibv_get_cq_event");
    return false;
  }
  ibv_ack_cq_events(cq, 1);
  if (cq != get()) throw Failure("a completion event names a CQ of another channel");
  return true;
}

void Cq::AwaitEvent() {
  cluster_.RunUntil([this] { return PollEvent(); });
}

Srq::Srq(Node& node, uint32_t depth, uint32_t sges)
    : srq_(Own(CreateSrq(node, depth, sges), ibv_destroy_srq, "ibv_create_srq")) {}

Srq::Srq(Node& node, ibv_xrcd& domain, Cq& cq, uint32_t depth, uint32_t sges)
    : srq_(Own(CreateXrcSrq(node, domain, cq, depth, sges), ibv_destroy_srq, "ibv_create_srq_ex")) {
}

uint32_t Srq::number() const {
  uint32_t number = 0;
  Require(ibv_get_srq_num(get(), &number), "ibv_get_srq_num");
  return number;
}

void Srq::PostReceive(uint64_t id, const SgeList& sges) {
  ibv_recv_wr request = ReceiveRequest(id, sges);
  ibv_recv_wr* bad = nullptr;
  Require(ibv_post_srq_recv(get(), &request, &bad), "ibv_post_srq_recv");
}

Path Path::Reversed() const {
  Path other = *this;
  std::swap(other.send_psn, other.receive_psn);
  std::swap(other.max_rd_atomic, other.max_dest_rd_atomic);
  return other;
}

Qp::Qp(Node& node, Cq& send_cq, Cq& receive_cq, const QpShape& shape)
    : node_(node),
      qp_(Own(CreateQp(node, send_cq, receive_cq, shape), ibv_destroy_qp, "ibv_create_qp")) {
  node.cluster().NoteProgress();
}

ibv_qp_attr Qp::Query() const {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr creation{};
  Require(ibv_query_qp(get(), &attributes, IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_RQ_PSN, &creation),
          "ibv_query_qp");
  return attributes;
}

void Qp::ToInit(const Path& path) {
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_INIT;
  attributes.port_num = kPort;
  attributes.qp_access_flags = path.access;
  attributes.qkey = path.qkey;
  const int mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
                   (qp_->qp_type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
  Require(ibv_modify_qp(get(), &attributes, mask), "ibv_modify_qp to INIT");
}

void Qp::ToRtr(const ibv_gid& peer, uint32_t peer_qpn, const Path& path) {
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_RTR;
  attributes.ah_attr = AddressVector(node(), peer);
  attributes.path_mtu = static_cast<ibv_mtu>(std::countr_zero(path.mtu) - 7);
  attributes.dest_qp_num = peer_qpn;
  attributes.rq_psn = path.receive_psn;
  attributes.max_dest_rd_atomic =
      std::min<int>(path.max_dest_rd_atomic, node_.limits().max_qp_rd_atom);
  attributes.min_rnr_timer = path.min_rnr_timer;
  int mask = IBV_QP_STATE;
  if (qp_->qp_type != IBV_QPT_UD) {
    mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
  }
  if (IsReliable(*qp_)) mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  Require(ibv_modify_qp(get(), &attributes, mask), "ibv_modify_qp to RTR");
}

void Qp::ToRts(const Path& path) {
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_RTS;
  attributes.sq_psn = path.send_psn;
  attributes.timeout = path.ack_timeout;
  attributes.retry_cnt = path.retry_count;
  attributes.rnr_retry = path.rnr_retry;
  attributes.max_rd_atomic = std::min<int>(path.max_rd_atomic, node_.limits().max_qp_init_rd_atom);
  int mask = IBV_QP_STATE | IBV_QP_SQ_PSN;
  if (IsReliable(*qp_)) {
    mask |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
  }
  Require(ibv_modify_qp(get(), &attributes, mask), "ibv_modify_qp to RTS");
}

void Qp::Connect(const ibv_gid& peer, uint32_t peer_qpn, const Path& path) {
  ToInit(path);
  ToRtr(peer, peer_qpn, path);
  ToRts(path);
  node_.cluster().NoteProgress();
}

void Qp::MoveTo(ibv_qp_state state) {
  ibv_qp_attr attributes{};
  attributes.qp_state = state;
  Require(ibv_modify_qp(get(), &attributes, IBV_QP_STATE), "ibv_modify_qp");
}

int Qp::TryPost(const Request& request) {
  ibv_send_wr work{};
  work.wr_id = request.id;
  work.sg_list = const_cast<ibv_sge*>(request.sges.data());
  work.num_sge = static_cast<int>(request.sges.size());
  work.opcode = request.opcode;
  work.send_flags = request.flags;
  work.imm_data = request.immediate;
  if (qp_->qp_type == IBV_QPT_UD) {
    work.wr.ud = {request.to.address, request.to.qpn, request.to.qkey};
  } else if (IsAtomic(request.opcode)) {
    work.wr.atomic = {request.remote.address, request.compare_add, request.swap,
                      request.remote.key};
  } else {
    work.wr.rdma = {request.remote.address, request.remote.key};
  }
  if (request.opcode == IBV_WR_BIND_MW || request.opcode == abi::kWrFastRegister) {
    work.bind_mw = {request.window, request.immediate, request.binding};
  }
  if (request.opcode == abi::kWrFlush) {
    verbs::SetFlush(work, {request.flush_length, request.flush_placement, request.flush_level});
  }
  work.qp_type.xrc.remote_srqn = request.srqn;
  ibv_send_wr* bad = nullptr;
  return ibv_post_send(get(), &work, &bad);
}

int Qp::TryPostReceive(uint64_t id, const SgeList& sges) {
  ibv_recv_wr request = ReceiveRequest(id, sges);
  ibv_recv_wr* bad = nullptr;
  return ibv_post_recv(get(), &request, &bad);
}

void Connect(Qp& first, Qp& second, const Path& path) {
  first.Connect(second.node().gid(), second.number(), path);
  second.Connect(first.node().gid(), first.number(), path.Reversed());
}

Endpoint::Endpoint(Node& node, const QpShape& shape, size_t bytes, unsigned access)
    : buffer(node, bytes, access),
      send_cq(node, static_cast<int>(std::max(shape.send_depth, 1U))),
      receive_cq(node, static_cast<int>(std::max(shape.receive_depth, 1U))),
      qp(node, send_cq, receive_cq, shape) {}

Pair::Pair(Node& first, Node& second, const QpShape& shape, const Path& path, size_t bytes,
           unsigned access)
    : a(first, shape, bytes, access), b(second, shape, bytes, access) {
  Connect(a.qp, b.qp, path);
}

}  // namespace belfry::workloads
