// The workload `connect-rate`: whole connections through rdma_cm, from host 1 to host 0.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <memory>
#include <vector>

#include "sw/abi/gid.h"
#include "sw/cm/event_names.h"
#include "sw/workloads/cm_kit.h"
#include "sw/workloads/rdma_workloads.h"

namespace belfry::workloads {
namespace {

constexpr uint16_t kPort = 7471;
constexpr cm::request::Parameters kParameters{
    .responder_resources = 1, .initiator_depth = 1, .retry_count = 7, .rnr_retry_count = 7};

constexpr std::array kConnectRateOptions{
    Option{.name = "connections",
           .help = "Connections to make; 0 is 64, or as many as fit",
           .fallback = "0",
           .min = 0,
           .max = 1 << 20},
    Option{.name = "at-once",
           .help = "How many may be under way",
           .fallback = "16",
           .min = 1,
           .max = 1000},
};

// Everything that one end of a connection needs, made as a program would make it.
struct End {
  explicit End(const CmChannel& channel) : id(channel) {}
  End(CmClient& client, const CmEvent& request) : peer_qpn(request.peer.qpn), id(client, request) {}

  void CreateResources() {
    ibv_context* const context = id.node().context();
    pd = Own(ibv_alloc_pd(context), ibv_dealloc_pd, "ibv_alloc_pd");
    cq = Own(ibv_create_cq(context, 2, nullptr, nullptr, 0), ibv_destroy_cq, "ibv_create_cq");
    region = Own(ibv_reg_mr(pd.get(), &received, sizeof received, IBV_ACCESS_LOCAL_WRITE),
                 ibv_dereg_mr, "ibv_reg_mr");
    ibv_qp_init_attr init{.send_cq = cq.get(),
                          .recv_cq = cq.get(),
                          .cap = {1, 1, 1, 1, sizeof received},
                          .qp_type = IBV_QPT_RC};
    id.CreateQp(pd.get(), init);
    ibv_sge space{std::bit_cast<uint64_t>(&received), sizeof received, region->lkey};
    ibv_recv_wr request{.sg_list = &space, .num_sge = 1};
    ibv_recv_wr* bad = nullptr;
    Require(ibv_post_recv(id.qp(), &request, &bad), "ibv_post_recv");
  }

  void SendOwnQpn() const {
    uint64_t qpn = id.qp()->qp_num;
    ibv_sge payload{std::bit_cast<uint64_t>(&qpn), sizeof qpn, 0};
    ibv_send_wr request{
        .sg_list = &payload, .num_sge = 1, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_INLINE};
    ibv_send_wr* bad = nullptr;
    Require(ibv_post_send(id.qp(), &request, &bad), "ibv_post_send");
  }

  uint64_t received = 0;
  uint32_t peer_qpn = 0;  // as the connection manager told it
  Owned<ibv_pd> pd{nullptr, ibv_dealloc_pd};
  Owned<ibv_cq> cq{nullptr, ibv_destroy_cq};
  Owned<ibv_mr> region{nullptr, ibv_dereg_mr};
  CmId id;
};

class Connector {
 public:
  explicit Connector(Cluster& cluster)
      : cluster_(cluster), client_(cluster), channel_(client_), listener_(channel_) {
    listener_.Listen({server_ip_, kPort});
  }

  void Connect(uint64_t connections, uint64_t at_once) {
    while (established_ < 2 * connections) {
      while (active_.size() < connections && active_.size() - established_ / 2 < at_once) {
        active_.push_back(&Add(std::make_unique<End>(channel_)));
        active_.back()->id.ResolveAddress({client_ip_, 0}, {server_ip_, kPort});
      }
      Handle(channel_.Await());
    }
  }

  // Returns how many ends heard from the QP that they were told of.
  uint64_t ExchangeQpns() {
    uint64_t right = 0;
    for (const auto& [handle, end] : ends_) end->SendOwnQpn();
    for (const auto& entry : ends_) {
      const End& end = *entry.second;
      ibv_wc done{};
      cluster_.RunUntil([&] { return ibv_poll_cq(end.cq.get(), 1, &done) != 0; });
      if (done.status == IBV_WC_SUCCESS && end.received == end.peer_qpn) ++right;
    }
    return right;
  }

  void Disconnect() {
    for (End* const end : active_) end->id.Disconnect();
    while (disconnected_ < established_) Handle(channel_.Await());
  }

 private:
  End& Add(std::unique_ptr<End> end) {
    const uint32_t handle = end->id.handle();
    return *(ends_[handle] = std::move(end));
  }

  void Handle(const CmEvent& event) {
    if (event.status != 0) {
      throw Failure(fmt::format("{} with status {}", cm::EventName(event.type), event.status));
    }
    End& end = event.type == RDMA_CM_EVENT_CONNECT_REQUEST
                   ? Add(std::make_unique<End>(client_, event))
                   : *ends_.at(event.id);
    switch (event.type) {
      case RDMA_CM_EVENT_ADDR_RESOLVED:
        return end.id.ResolveRoute();
      case RDMA_CM_EVENT_ROUTE_RESOLVED:
        end.CreateResources();
        return end.id.Connect(kParameters);
      case RDMA_CM_EVENT_CONNECT_REQUEST:
        end.CreateResources();
        return end.id.Accept(kParameters);
      case RDMA_CM_EVENT_CONNECT_RESPONSE:
        end.peer_qpn = event.peer.qpn;
        end.id.Establish();
        [[fallthrough]];
      case RDMA_CM_EVENT_ESTABLISHED:
        ++established_;
        return;
      case RDMA_CM_EVENT_DISCONNECTED:
        ++disconnected_;
        return end.id.Disconnect();
      case RDMA_CM_EVENT_TIMEWAIT_EXIT:
        return;
      default:
        throw Failure(fmt::format("unexpected {}", cm::EventName(event.type)));
    }
  }

  Cluster& cluster_;
  CmClient client_;
  CmChannel channel_;
  CmId listener_;
  IpAddress server_ip_ = abi::IpOf(client_.node(0).gid());
  IpAddress client_ip_ = abi::IpOf(client_.node(1).gid());
  std::map<uint32_t, std::unique_ptr<End>> ends_;  // by their ids' handles
  std::vector<End*> active_;
  uint64_t established_ = 0;  // these two count ends
  uint64_t disconnected_ = 0;
};

void RunConnectRate(Cluster& cluster, const Settings& settings, Outcome& outcome) {
  const uint64_t most = Node(cluster, 0).limits().max_qp;
  const uint64_t asked = settings.Number("connections");
  const uint64_t connections = asked != 0 ? asked : std::min<uint64_t>(most, 64);
  if (connections > most) {
    throw InputError(
        fmt::format("--connections {} is too many: the device has room for {}", connections, most));
  }
  Connector connector(cluster);
  const auto rate_of = [&](const auto& work) {
    const uint64_t start = cluster.cycle();
    work();
    const uint64_t nanoseconds = (cluster.cycle() - start) * kNanosecondsPerCycle;
    return static_cast<double>(connections) * 1e9 / static_cast<double>(nanoseconds);
  };
  outcome.Measure("connections_per_second", "connections per simulated second",
                  rate_of([&] { connector.Connect(connections, settings.Number("at-once")); }));
  const uint64_t right = connector.ExchangeQpns();
  outcome.Expect("each end hears from its own peer", right == 2 * connections,
                 fmt::format("{} of {}", right, 2 * connections));
  outcome.Measure("disconnections_per_second", "disconnections per simulated second",
                  rate_of([&] { connector.Disconnect(); }));
}

}  // namespace

const Workload kConnectRate{.name = "connect-rate",
                            .description = "Connections a second through rdma_cm",
                            .options = kConnectRateOptions,
                            .run = RunConnectRate};

}  // namespace belfry::workloads
