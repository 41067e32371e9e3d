// The workload `connect-rate`: whole connections through rdma_cm, from host 1 to host 0.
#include <fmt/core.h>

#include <array>
#include <bit>
#include <list>

#include "sw/workloads/cm_kit.h"
#include "sw/workloads/rdma_workloads.h"

namespace belfry::workloads {
namespace {

constexpr uint16_t kPort = 7471;

constexpr std::array kOptions{
    Option{.name = "connections",
           .help = "Connections to make",
           .fallback = "64",
           .min = 1,
           .max = 1000},
    Option{.name = "at-once",
           .help = "How many may be under way",
           .fallback = "16",
           .min = 1,
           .max = 1000},
};

// Everything that one end of a connection needs, made as a program would make it.
struct End {
  explicit End(CmId adopted) : id(std::move(adopted)) { id->context = this; }

  void Equip() {
    pd = Own(ibv_alloc_pd(id->verbs), ibv_dealloc_pd, "ibv_alloc_pd");
    cq = Own(ibv_create_cq(id->verbs, 2, nullptr, nullptr, 0), ibv_destroy_cq, "ibv_create_cq");
    region = Own(ibv_reg_mr(pd.get(), &inbox, sizeof inbox, IBV_ACCESS_LOCAL_WRITE), ibv_dereg_mr,
                 "ibv_reg_mr");
    ibv_qp_init_attr init{.send_cq = cq.get(),
                          .recv_cq = cq.get(),
                          .cap = {1, 1, 1, 1, sizeof inbox},
                          .qp_type = IBV_QPT_RC};
    RequireCm(rdma_create_qp(id.get(), pd.get(), &init), "rdma_create_qp");
    ibv_sge space{std::bit_cast<uint64_t>(&inbox), sizeof inbox, region->lkey};
    ibv_recv_wr request{.sg_list = &space, .num_sge = 1};
    ibv_recv_wr* bad = nullptr;
    Require(ibv_post_recv(id->qp, &request, &bad), "ibv_post_recv");
  }

  void SendOwnQpn() const {
    uint64_t qpn = id->qp->qp_num;
    ibv_sge payload{std::bit_cast<uint64_t>(&qpn), sizeof qpn, 0};
    ibv_send_wr request{
        .sg_list = &payload, .num_sge = 1, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_INLINE};
    ibv_send_wr* bad = nullptr;
    Require(ibv_post_send(id->qp, &request, &bad), "ibv_post_send");
  }

  uint64_t inbox = 0;
  uint32_t peer_qpn = 0;  // as the connection manager told it
  Owned<ibv_pd> pd{nullptr, ibv_dealloc_pd};
  Owned<ibv_cq> cq{nullptr, ibv_destroy_cq};
  Owned<ibv_mr> region{nullptr, ibv_dereg_mr};
  CmId id;
};

class Connector {
 public:
  explicit Connector(Cluster& cluster)
      : cluster_(cluster),
        devices_(AllDevices(cluster)),
        channel_(cluster),
        listener_(MakeId(channel_)) {
    ibv_context** const contexts = rdma_get_devices(nullptr);
    server_ip_ = AddressOf(contexts[0]);
    client_ip_ = AddressOf(contexts[1]);
    rdma_free_devices(contexts);
    RequireCm(rdma_bind_addr(listener_.get(), SocketAddress(server_ip_, kPort).get()),
              "rdma_bind_addr");
    RequireCm(rdma_listen(listener_.get(), 0), "rdma_listen");
  }

  void Connect(uint64_t connections, uint64_t at_once) {
    while (established_ < 2 * connections) {
      while (clients_.size() < connections && clients_.size() - established_ / 2 < at_once) {
        const End& end = clients_.emplace_back(MakeId(channel_));
        RequireCm(rdma_resolve_addr(end.id.get(), SocketAddress(client_ip_, 0).get(),
                                    SocketAddress(server_ip_, kPort).get(), 0),
                  "rdma_resolve_addr");
      }
      HandleNextEvent();
    }
  }

  // Returns how many ends heard from the QP that they were told of.
  uint64_t Greet() {
    uint64_t right = 0;
    for (const auto* ends : {&clients_, &servers_}) {
      for (const End& end : *ends) end.SendOwnQpn();
    }
    for (const auto* ends : {&clients_, &servers_}) {
      for (const End& end : *ends) {
        ibv_wc done{};
        cluster_.RunUntil([&] { return ibv_poll_cq(end.cq.get(), 1, &done) != 0; });
        if (done.status == IBV_WC_SUCCESS && end.inbox == end.peer_qpn) ++right;
      }
    }
    return right;
  }

  void Disconnect() {
    for (const End& end : clients_) RequireCm(rdma_disconnect(end.id.get()), "rdma_disconnect");
    while (disconnected_ < established_) HandleNextEvent();
  }

 private:
  void HandleNextEvent() {
    std::optional<CmEvent> event;
    cluster_.RunUntil([&] { return (event = channel_.Poll()).has_value(); });
    if (event) Handle(*event);
  }

  void Handle(const CmEvent& event) {
    if (event.status != 0) {
      throw Failure(fmt::format("{} with status {}", rdma_event_str(event.event), event.status));
    }
    End* end = static_cast<End*>(event.id->context);
    switch (event.event) {
      case RDMA_CM_EVENT_ADDR_RESOLVED:
        return RequireCm(rdma_resolve_route(event.id, 0), "rdma_resolve_route");
      case RDMA_CM_EVENT_ROUTE_RESOLVED:
        end->Equip();
        return RequireCm(rdma_connect(event.id, nullptr), "rdma_connect");
      case RDMA_CM_EVENT_CONNECT_REQUEST:
        end = &servers_.emplace_back(Adopt(event.id));
        end->peer_qpn = event.param.conn.qp_num;
        end->Equip();
        return RequireCm(rdma_accept(event.id, nullptr), "rdma_accept");
      case RDMA_CM_EVENT_ESTABLISHED:
        if (end->peer_qpn == 0) end->peer_qpn = event.param.conn.qp_num;
        ++established_;
        return;
      case RDMA_CM_EVENT_DISCONNECTED:
        ++disconnected_;
        return RequireCm(rdma_disconnect(event.id), "rdma_disconnect");
      case RDMA_CM_EVENT_TIMEWAIT_EXIT:
        return;
      default:
        throw Failure(fmt::format("unexpected {}", rdma_event_str(event.event)));
    }
  }

  Cluster& cluster_;
  cm::api::LocalDevices devices_;
  CmChannel channel_;
  CmId listener_;
  uint32_t server_ip_ = 0;
  uint32_t client_ip_ = 0;
  std::list<End> clients_;
  std::list<End> servers_;
  uint64_t established_ = 0;  // these two count ends
  uint64_t disconnected_ = 0;
};

void RunConnectRate(Cluster& cluster, const Settings& settings, Outcome& outcome) {
  const uint64_t connections = settings.Number("connections");
  Connector connector(cluster);
  const auto rate_of = [&](const auto& work) {
    const uint64_t start = cluster.cycle();
    work();
    const uint64_t nanoseconds = (cluster.cycle() - start) * kNanosecondsPerCycle;
    return static_cast<double>(connections) * 1e9 / static_cast<double>(nanoseconds);
  };
  outcome.Measure("connections_per_second", "connections per simulated second",
                  rate_of([&] { connector.Connect(connections, settings.Number("at-once")); }));
  const uint64_t right = connector.Greet();
  outcome.Expect("each end hears from its own peer", right == 2 * connections,
                 fmt::format("{} of {}", right, 2 * connections));
  outcome.Measure("disconnections_per_second", "disconnections per simulated second",
                  rate_of([&] { connector.Disconnect(); }));
}

}  // namespace

const Workload kConnectRate{.name = "connect-rate",
                            .description = "Connections a second through rdma_cm",
                            .options = kOptions,
                            .run = RunConnectRate};

}  // namespace belfry::workloads
