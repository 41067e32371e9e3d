#include "sw/cm/nic_port.h"

#include <bit>
#include <vector>

#include "sw/cm/address.h"
#include "sw/driver/local_connection.h"
#include "sw/driver/refusal.h"
#include "sw/verbs/provider.h"

namespace belfry::cm {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t kSendDepth = 64;
constexpr size_t kMaxWaiting = 4096;
constexpr hal::Duration kNeighbourPoll = 5ms;
constexpr uint64_t kSendId = 0;  // a receive's id is its buffer's address

template <typename Object>
Object* Made(Object* object) {
  if (object == nullptr) throw driver::Refusal(errno, "cannot start the management QP");
  return object;
}

void Check(int error) { driver::Require(error == 0, error); }

}  // namespace

NicPort::NicPort(hal::Host& host, driver::Device& device)
    : host_(host),
      device_(device),
      pool_(std::make_unique_for_overwrite<std::array<Buffer, kPoolBuffers>>()),
      context_(Made(verbs::OpenContext(
          driver::ConnectLocally(device, nullptr, driver::Privilege::kInternal)))) {
  ibv_device_attr limits{};
  Check(ibv_query_device(context_.get(), &limits));
  info_ = {.name = device.name(),
           .guid = device.guid(),
           .mtu = IBV_MTU_4096,
           .max_reads = static_cast<uint8_t>(limits.max_qp_rd_atom),
           .ack_delay = limits.local_ca_ack_delay};
  pd_ = Made(ibv_alloc_pd(context_.get()));
  region_ = Made(ibv_reg_mr(pd_, pool_.get(), sizeof *pool_, IBV_ACCESS_LOCAL_WRITE));
  OpenQp();
  PostBuffers(*pool_);
}

void NicPort::OpenQp() {
  ibv_cq* const cq =
      Made(ibv_create_cq(context_.get(), kPoolBuffers + kSendDepth, nullptr, nullptr, 0));
  ibv_qp_init_attr init{.send_cq = cq,
                        .recv_cq = cq,
                        .cap = {kSendDepth, kPoolBuffers, 1, 1, Mad::kBytes},
                        .qp_type = IBV_QPT_UD,
                        .sq_sig_all = 1};
  qp_ = Made(verbs::CreateManagementQp(pd_, init));
  ibv_qp_attr attributes{.qp_state = IBV_QPS_INIT, .qkey = kManagementQkey};
  Check(ibv_modify_qp(qp_, &attributes, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_QKEY));
  attributes.qp_state = IBV_QPS_RTR;
  Check(ibv_modify_qp(qp_, &attributes, IBV_QP_STATE));
  attributes.qp_state = IBV_QPS_RTS;
  Check(ibv_modify_qp(qp_, &attributes, IBV_QP_STATE | IBV_QP_SQ_PSN));
  poller_ = std::make_unique<driver::CqPoller>(
      host_, device_, cq, [this](const ibv_wc& completion) { Complete(completion); });
}

PortInfo NicPort::info() const {
  PortInfo info = info_;
  info.ip = device_.address();
  info.ipv6 = device_.ipv6_address();
  info.pkey = device_.pkey();
  return info;
}

void NicPort::PostBuffers(std::span<Buffer> buffers) {
  std::vector<ibv_sge> lists(buffers.size());
  std::vector<ibv_recv_wr> requests(buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i) {
    lists[i] = {std::bit_cast<uint64_t>(&buffers[i]), sizeof(Buffer), region_->lkey};
    requests[i] = {lists[i].addr, i + 1 < buffers.size() ? &requests[i + 1] : nullptr, &lists[i],
                   1};
  }
  ibv_recv_wr* bad = nullptr;
  if (ibv_post_recv(qp_, requests.data(), &bad) == 0) posted_ += buffers.size();
}

void NicPort::Send(const Mad& mad, const MadAddress& to) {
  if (waiting_.size() < kMaxWaiting) waiting_.push_back({mad, to});
  SendWaiting();
}

void NicPort::SendWaiting() {
  for (auto next = waiting_.begin(); next != waiting_.end() && in_flight_.size() < kSendDepth;) {
    next = Post(*next) ? waiting_.erase(next) : next + 1;
  }
}

bool NicPort::Post(const Outgoing& outgoing) {
  if (device_.FindNeighbour(outgoing.to.ip) == EINPROGRESS) {
    retry_ = host_.StartTimer(kNeighbourPoll, [this] { SendWaiting(); });
    return false;
  }
  ibv_ah_attr vector = AddressVector(outgoing.to.ip, kHopLimit, outgoing.to.traffic_class);
  ibv_ah* const address = ibv_create_ah(pd_, &vector);
  if (address == nullptr) return true;
  ibv_sge payload{std::bit_cast<uint64_t>(outgoing.mad.bytes.data()), Mad::kBytes, 0};
  ibv_send_wr request{.wr_id = kSendId,
                      .sg_list = &payload,
                      .num_sge = 1,
                      .opcode = IBV_WR_SEND,
                      .send_flags = IBV_SEND_INLINE};
  request.wr.ud = {address, outgoing.to.qpn, kManagementQkey};
  ibv_send_wr* bad = nullptr;
  if (ibv_post_send(qp_, &request, &bad) == 0) {
    in_flight_.push_back(address);
  } else {
    ibv_destroy_ah(address);
  }
  return true;
}

void NicPort::Complete(const ibv_wc& completion) {
  if (completion.wr_id == kSendId) {
    ibv_destroy_ah(in_flight_.front());
    in_flight_.pop_front();
    return SendWaiting();
  }
  --posted_;
  // Only a device that has failed gives an error, and it would flush the buffer again.
  if (completion.status != IBV_WC_SUCCESS) return;
  Buffer& buffer = *std::bit_cast<Buffer*>(completion.wr_id);
  ibv_wc details = completion;
  ibv_ah_attr sender{};
  const bool sound =
      completion.byte_len == sizeof buffer.grh + Mad::kBytes &&
      ibv_init_ah_from_wc(context_.get(), uapi::kPort, &details, &buffer.grh, &sender) == 0;
  if (sound && handler_) {
    Mad mad;
    std::copy_n(buffer.payload.begin(), Mad::kBytes, mad.bytes.begin());
    handler_(mad, {abi::IpOf(sender.grh.dgid), completion.src_qp, sender.grh.traffic_class});
  }
  PostBuffers({&buffer, 1});
}

}  // namespace belfry::cm
