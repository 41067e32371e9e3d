// A port with no hardware: a test gives it MADs, reads what it sent, and moves its clock.
#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <cerrno>
#include <deque>
#include <map>
#include <optional>
#include <utility>

#include "sw/cm/agents.h"
#include "sw/cm/id_layer.h"

namespace belfry::cm {

class FakePort : public Port {
 public:
  explicit FakePort(uint32_t ip) : ip_(ip) {}

  [[nodiscard]] PortInfo info() const override {
    return {"fake", 0xfa00'0000'0000'0000 | ip_, ip_, 0xffff, IBV_MTU_4096, 16, 8};
  }
  std::map<std::string, uint64_t> ReadCounters() override { return counters; }
  int FindNeighbour(const IpAddress& /*ip*/) override { return neighbour_error; }
  [[nodiscard]] bool IsUcQp(uint32_t /*qpn*/) const override { return false; }
  void Send(const Mad& mad, const MadAddress& /*to*/) override { sent.push_back(mad); }
  void OnReceive(MadHandler handler) override { receive = std::move(handler); }
  Timer StartTimer(hal::Duration delay, hal::Handler handler) override {
    const Key key{now_ + delay, started_++};
    timers_[key] = std::move(handler);
    return std::make_unique<Cancel>(*this, key);
  }
  [[nodiscard]] hal::Duration Now() const override { return now_; }
  [[nodiscard]] bool tracing() const override { return false; }
  void Trace(std::string_view /*event*/, std::string_view /*fields*/) override {}

  void Advance(hal::Duration duration) {
    const hal::Duration end = now_ + duration;
    while (!timers_.empty() && timers_.begin()->first.first <= end) {
      const auto due = timers_.extract(timers_.begin());
      now_ = due.key().first;
      due.mapped()();
    }
    now_ = end;
  }
  [[nodiscard]] size_t timers() const { return timers_.size(); }

  MadHandler receive;
  std::deque<Mad> sent;
  std::map<std::string, uint64_t> counters{
      {"rx_bad_icrc", 0},  {"rx_bad_pkey", 0},  {"rx_bytes", 0},        {"rx_frames", 0},
      {"rx_malformed", 0}, {"rx_multicast", 0}, {"rx_misaddressed", 0}, {"rx_truncated", 0},
      {"tx_bytes", 0},     {"tx_frames", 0},    {"tx_multicast", 0}};
  int neighbour_error = 0;

 private:
  using Key = std::pair<hal::Duration, uint64_t>;
  class Cancel : public hal::Registration {
   public:
    Cancel(FakePort& port, Key key) : port_(port), key_(std::move(key)) {}
    ~Cancel() override { port_.timers_.erase(key_); }

   private:
    FakePort& port_;
    Key key_;
  };

  uint32_t ip_;
  hal::Duration now_{};
  uint64_t started_ = 0;
  std::map<Key, hal::Handler> timers_;
};

// The whole protocol on a fake port, with one program that has one channel.
class FakeHost : public Client {
 public:
  static constexpr uint32_t kChannel = 1;
  static constexpr uint64_t kCookie = 0xc00c1e;

  explicit FakeHost(uint32_t ip) : port(ip), mads(port), agents(mads) {
    ids.AddPort(mads);
    Call(request::UseDevice{.guid = port.info().guid});
  }

  [[nodiscard]] bool HasChannel(uint32_t channel) const override { return channel == kChannel; }
  void PostEvent(uint32_t /*channel*/, uint32_t id) override { posted_.push_back(id); }
  void DiscardEvents(uint32_t id) override { std::erase(posted_, id); }

  template <typename Request>
  auto Call(const Request& request) -> decltype(IdLayer().Serve(*this, request)) {
    return ids.Serve(*this, request);
  }
  std::optional<request::Event> Poll() {
    if (posted_.empty()) return std::nullopt;
    const uint32_t id = posted_.front();
    posted_.pop_front();
    return Call(request::TakeEvent{.id = id, .channel = kChannel});
  }

  uint32_t NewId(rdma_port_space space = RDMA_PS_TCP) {
    const uint32_t type = space == RDMA_PS_UDP ? IBV_QPT_UD : connected_type;
    return Call(request::CreateId{
                    .cookie = kCookie, .channel = kChannel, .port_space = space, .qp_type = type})
        .handle;
  }
  uint32_t Listen(uint32_t number, rdma_port_space space = RDMA_PS_TCP, int backlog = 0) {
    const uint32_t id = NewId(space);
    Call(request::Bind{.id = id, .source = {0, number}});
    Call(request::Listen{.id = id, .backlog = backlog});
    return id;
  }
  uint32_t Connect(request::Endpoint to, uint32_t qpn, rdma_port_space space = RDMA_PS_TCP) {
    const uint32_t id = NewId(space);
    Call(request::ResolveAddress{.id = id, .destination = to});
    Poll();
    Call(request::ResolveRoute{.id = id});
    Poll();
    Call(request::Connect{.id = id, .parameters = {.qpn = qpn, .retry_count = 7}});
    return id;
  }

  ibv_qp_type connected_type = IBV_QPT_RC;
  FakePort port;
  MadLayer mads;
  PortAgents agents;
  IdLayer ids;

 private:
  std::deque<uint32_t> posted_;
};

}  // namespace belfry::cm
