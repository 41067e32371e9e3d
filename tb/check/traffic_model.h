// Posts a planned end's traffic, and holds what comes back against a model of verbs: requests take
// effect one after another, in the order posted.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "sw/workloads/kit.h"
#include "sw/workloads/traffic_plan.h"
#include "tb/check/fast_regions.h"
#include "tb/check/shadowed_buffer.h"

namespace belfry::check {

// A QP's own receive queue, or an SRQ.
struct ReceiveQueueModel {
  const ReceivePlan& plan;
  ShadowedBuffer& memory;
  unsigned host = 0;
  Qp* qp = nullptr;
  Srq* srq = nullptr;
  size_t posted = 0;
  std::set<uint64_t> open = {};
  size_t claimed = 0;  // by messages that have been posted

  [[nodiscard]] bool can_post() const {
    return posted < plan.receives.size() && open.size() < plan.depth();
  }
  // The next message will find a receive, or was planned to find none.
  [[nodiscard]] bool has_credit() const {
    return plan.late || claimed < posted || posted == plan.receives.size();
  }
  void PostNext();
};

struct TrafficHost {
  TrafficHost(Cluster& cluster, unsigned index, int completions);

  ShadowedBuffer& NewMemory(std::string name, size_t size, unsigned access, bool implicit,
                            Random& random);

  Node node;
  Cq cq;
  bool waits_for_events = false;
  std::deque<ShadowedBuffer> memories;
  Buffer counter;  // one word, to which every QP may add
  std::set<uint64_t> counter_values;
  uint64_t counter_additions = 0;
  Owned<ibv_xrcd> xrc_domain{nullptr, nullptr};
  std::array<std::optional<Srq>, kSrqsOfHost> srqs;
  std::array<std::optional<ReceiveQueueModel>, kSrqsOfHost> srq_models;
};

class TrafficEnd {
 public:
  TrafficEnd(TrafficHost& host, const ConnectionPlan& connection, size_t side, bool lossy_wire,
             Random& random);
  TrafficEnd(const TrafficEnd&) = delete;
  TrafficEnd& operator=(const TrafficEnd&) = delete;

  void ConnectTo(TrafficEnd& peer);
  // The host address at which its flaw wants a bus error, once it is connected.
  [[nodiscard]] std::optional<uintptr_t> BadAddress() const;
  // The multicast group that it alone has joined, or 0.
  [[nodiscard]] uint32_t group() const { return group_; }

  [[nodiscard]] Qp& qp() { return qp_; }
  // The QP that takes the peer's requests.
  [[nodiscard]] Qp& responder() { return xrc_target_ ? *xrc_target_ : qp_; }
  [[nodiscard]] ReceiveQueueModel& rq() {
    return own_rq_ ? *own_rq_ : host_.srq_models[SrqOf(spec_)].value();
  }
  // The time from which its next message may be posted; kForever while there is none, or no room.
  [[nodiscard]] uint64_t next_post() const;
  // Everything has completed that is sure to.
  [[nodiscard]] bool done() const;

  // These throw Failure when the model disagrees.
  void PostNext();
  void OnCompletion(const ibv_wc& completion);
  void OnErrorEvent(ibv_event_type type);
  // Checks how it has ended, and stops the QP, so that memory can be compared.
  void Finish();

 private:
  struct OwnWindow {
    Owned<ibv_mw> handle{nullptr, nullptr};
    uint32_t key = 0;  // of the last bind that opened it
  };

  [[nodiscard]] bool Allows(ibv_wc_status status) const;
  [[nodiscard]] bool AwaitsPeer() const;
  [[nodiscard]] bool AwaitsReceive() const;
  void PostLocal(const Message& message);
  void PostFast(const Message& message);
  void PredictAtomic(const Message& message, Request& request);
  void OnSendCompletion(const ibv_wc& completion);
  void OnSendError(const ibv_wc& completion, size_t next_signalled);
  void Retire(bool succeeded);
  void OnReceiveCompletion(const ibv_wc& completion);
  void OnReceiveError(const ibv_wc& completion, const Pieces& pieces);
  [[nodiscard]] bool Explains(const Message& message, const ibv_wc& completion,
                              ConstBytes received) const;
  [[nodiscard]] bool HoldsGrh(ConstBytes received) const;
  // `subject` is empty, or from RequestName or ReceiveName.
  [[noreturn]] void Fail(const std::string& subject, const std::string& complaint) const;
  void CheckMemory(const std::string& subject, const ShadowedBuffer& memory,
                   const Pieces& pieces) const;

  TrafficHost& host_;
  const ConnectionSpec& spec_;
  const EndPlan& plan_;
  bool loses_messages_;
  Path path_;
  Qp qp_;
  std::optional<Qp> xrc_target_;
  uint32_t qpn_;
  ShadowedBuffer& local_;
  ShadowedBuffer& target_;  // of the peer's requests
  std::optional<ReceiveQueueModel> own_rq_;
  TrafficEnd* peer_ = nullptr;
  Owned<ibv_ah> address_{nullptr, nullptr};
  uint32_t group_ = 0;
  std::map<Window, OwnWindow> windows_;
  FastRegions fast_regions_{host_.node};
  std::map<Window, FastRegions::View> fast_views_;  // of the latest registrations
  std::map<const Message*, uint32_t> invalidated_keys_;
  size_t posted_ = 0;
  size_t completed_ = 0;
  size_t succeeded_ = 0;
  size_t delivered_ = 0;  // messages that succeeded and took a receive
  std::optional<ibv_wc_status> error_;
  size_t next_arrival_ = 0;  // among the peer's messages
  size_t arrivals_ = 0;
  bool receive_failed_ = false;
  bool had_event_ = false;
};

}  // namespace belfry::check
