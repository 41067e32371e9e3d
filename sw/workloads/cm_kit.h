// rdma_cm for code inside the simulator, in the manner of kit.h. It makes the requests of
// sw/cm/uapi.h itself; applications reach the same requests through the real librdmacm.
#pragma once

#include <rdma/rdma_cma.h>

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string_view>

#include "sw/cm/uapi.h"
#include "sw/verbs/provider.h"
#include "sw/workloads/kit.h"

namespace belfry::workloads {

using CmEvent = cm::request::Event;

// One program, which sees every host's device.
class CmClient {
 public:
  explicit CmClient(Cluster& cluster);

  [[nodiscard]] Cluster& cluster() const { return cluster_; }
  [[nodiscard]] uapi::Connection& driver() const;
  Node& node(unsigned host) { return nodes_.at(host); }
  Node& NodeOf(uint64_t guid) { return node(hosts_.at(guid)); }

  // Throws Failure, which names `action`, if the request is refused.
  template <typename Request>
  typename Request::Reply Call(std::string_view action, const Request& request) const {
    typename Request::Reply reply{};
    Require(driver().Call(request, reply), action);
    return reply;
  }

 private:
  Cluster& cluster_;
  std::deque<Node> nodes_;
  std::map<uint64_t, unsigned> hosts_;  // by GUID
};

class CmChannel {
 public:
  explicit CmChannel(CmClient& client);

  [[nodiscard]] CmClient& client() const { return client_; }
  [[nodiscard]] uint32_t handle() const { return channel_->handle(); }
  std::optional<CmEvent> Poll();
  CmEvent Await();
  // Throws Failure if the next event is another.
  CmEvent Await(rdma_cm_event_type type, int status = 0);

 private:
  CmClient& client_;
  std::unique_ptr<uapi::Channel> channel_;
};

// An id, and the QP that it takes through its states.
class CmId {
 public:
  explicit CmId(const CmChannel& channel, rdma_port_space space = RDMA_PS_TCP);
  // The new id of a connect request.
  CmId(CmClient& client, const CmEvent& request);
  ~CmId();
  CmId(const CmId&) = delete;
  CmId& operator=(const CmId&) = delete;

  [[nodiscard]] uint32_t handle() const { return handle_; }
  [[nodiscard]] ibv_qp* qp() const { return qp_.get(); }
  [[nodiscard]] cm::request::Route route() const;
  // The id must have a device.
  [[nodiscard]] Node& node() const { return client_.NodeOf(route().guid); }

  void Listen(cm::request::Endpoint address);
  void ResolveAddress(cm::request::Endpoint source, cm::request::Endpoint destination);
  void ResolveRoute();
  void CreateQp(ibv_pd* pd, ibv_qp_init_attr init);

  // These two fill in the QPN.
  void Connect(cm::request::Parameters parameters);
  void Accept(cm::request::Parameters parameters);
  // The active side's answer to CONNECT_RESPONSE.
  void Establish();
  void Disconnect();

 private:
  [[nodiscard]] cm::request::QpChange ChangeTo(ibv_qp_state state) const;
  void ModifyQp(cm::request::QpChange change);

  CmClient& client_;
  uint32_t handle_;
  Owned<ibv_qp> qp_{nullptr, ibv_destroy_qp};
};

}  // namespace belfry::workloads
