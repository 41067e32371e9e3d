// A device's QP1, driven as an internal verbs client.
#pragma once

#include <infiniband/verbs.h>

#include <deque>
#include <memory>
#include <span>

#include "sw/cm/port.h"
#include "sw/driver/cq_poller.h"
#include "sw/driver/device.h"

namespace belfry::cm {

// A MAD for the port's own address crosses the NIC like any other.
class NicPort : public Port {
 public:
  static constexpr size_t kPoolBuffers = 256;

  // Throws driver::Refusal if the device has no room.
  NicPort(hal::Host& host, driver::Device& device);

  [[nodiscard]] PortInfo info() const override;
  std::map<std::string, uint64_t> ReadCounters() override { return device_.HardwareCounters(); }
  int FindNeighbour(const IpAddress& ip) override { return device_.FindNeighbour(ip); }
  [[nodiscard]] bool IsUcQp(uint32_t qpn) const override {
    return device_.QpType(qpn) == IBV_QPT_UC;
  }
  void Send(const Mad& mad, const MadAddress& to) override;
  void OnReceive(MadHandler handler) override { handler_ = std::move(handler); }
  Timer StartTimer(hal::Duration delay, hal::Handler handler) override {
    return host_.StartTimer(delay, std::move(handler));
  }
  [[nodiscard]] hal::Duration Now() const override { return host_.Now(); }
  [[nodiscard]] bool tracing() const override { return host_.tracing(); }
  void Trace(std::string_view event, std::string_view fields) override {
    host_.Trace(event, fields);
  }

  // The pool's buffers that the NIC holds, and the MADs that have not left yet.
  [[nodiscard]] size_t free_buffers() const { return posted_; }
  [[nodiscard]] size_t unsent() const { return waiting_.size() + in_flight_.size(); }

 private:
  // Room for any datagram, because one that overflowed would take the QP to ERR.
  struct Buffer {
    ibv_grh grh;
    std::array<uint8_t, 4096> payload;
  };
  struct Outgoing {
    Mad mad;
    MadAddress to;
  };
  struct CloseDevice {
    void operator()(ibv_context* context) const { ibv_close_device(context); }
  };

  void OpenQp();
  void PostBuffers(std::span<Buffer> buffers);
  // False if it must wait for its neighbour's address.
  bool Post(const Outgoing& outgoing);
  void SendWaiting();
  void Complete(const ibv_wc& completion);

  hal::Host& host_;
  driver::Device& device_;
  PortInfo info_;
  MadHandler handler_;
  // Closing the context ends the region, so the pool comes first and goes last.
  std::unique_ptr<std::array<Buffer, kPoolBuffers>> pool_;
  std::unique_ptr<ibv_context, CloseDevice> context_;
  ibv_pd* pd_ = nullptr;
  ibv_mr* region_ = nullptr;
  ibv_qp* qp_ = nullptr;
  std::unique_ptr<driver::CqPoller> poller_;
  size_t posted_ = 0;
  std::deque<Outgoing> waiting_;
  std::deque<ibv_ah*> in_flight_;
  Timer retry_;
};

}  // namespace belfry::cm
