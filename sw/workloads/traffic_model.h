// Posts a planned end's traffic, and holds what comes back against a model of verbs: requests take
// effect one after another, in the order posted.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "sw/workloads/kit.h"
#include "sw/workloads/shadowed_buffer.h"
#include "sw/workloads/traffic_plan.h"

namespace belfry::workloads {

// A QP's own receive queue, or an SRQ.
struct Inbox {
  const ReceivePlan& plan;
  ShadowedBuffer& memory;
  Qp* qp = nullptr;
  Srq* srq = nullptr;
  size_t posted = 0;
  std::set<uint64_t> open = {};

  [[nodiscard]] bool can_post() const { return posted < plan.receives.size(); }
  void PostNext();
};

struct TrafficHost {
  TrafficHost(Cluster& cluster, unsigned index, int completions);

  ShadowedBuffer& NewMemory(std::string name, size_t size, unsigned access, Random& random);

  Node node;
  Cq cq;
  bool waits_for_events = false;
  std::deque<ShadowedBuffer> memories;
  Buffer counter;  // one word, to which every QP may add
  std::set<uint64_t> counter_values;
  uint64_t counter_additions = 0;
  std::optional<Srq> srq;
  std::optional<Inbox> shared_inbox;
};

class TrafficEnd {
 public:
  TrafficEnd(TrafficHost& host, const ConnectionPlan& connection, size_t side, bool paging,
             Random& random);
  TrafficEnd(const TrafficEnd&) = delete;
  TrafficEnd& operator=(const TrafficEnd&) = delete;

  void ConnectTo(TrafficEnd& peer);

  [[nodiscard]] unsigned host() const { return host_.node.host(); }
  [[nodiscard]] uint32_t qpn() const { return qpn_; }
  [[nodiscard]] Inbox& inbox() { return own_inbox_ ? *own_inbox_ : host_.shared_inbox.value(); }
  [[nodiscard]] bool can_post() const;
  // Everything has completed that is sure to.
  [[nodiscard]] bool done() const;
  // Its peer's request must raise an access error here.
  [[nodiscard]] bool refuses_access() const;

  void PostNext();
  void OnCompletion(const ibv_wc& completion);
  // Stops the QP, so that memory can be compared.
  void Finish();

 private:
  [[nodiscard]] bool loses_messages() const;
  void PredictAtomic(const Message& message, Request& request);
  void OnSendCompletion(const ibv_wc& completion);
  void CheckResult(const Message& message);
  void OnReceiveCompletion(const ibv_wc& completion);
  [[nodiscard]] bool Explains(const Message& message, const ibv_wc& completion,
                              ConstBytes received) const;
  void CheckGrh(ConstBytes received) const;
  [[noreturn]] void Fail(const std::string& complaint) const;

  TrafficHost& host_;
  const ConnectionPlan& connection_;
  const EndPlan& plan_;
  Path path_;
  Qp qp_;
  uint32_t qpn_;
  ShadowedBuffer& local_;
  ShadowedBuffer& target_;  // of the peer's requests
  std::optional<Inbox> own_inbox_;
  TrafficEnd* peer_ = nullptr;
  Owned<ibv_ah> address_{nullptr, nullptr};
  size_t posted_ = 0;
  size_t completed_ = 0;
  size_t next_arrival_ = 0;  // among the peer's messages
  size_t arrivals_owed_ = 0;
};

}  // namespace belfry::workloads
