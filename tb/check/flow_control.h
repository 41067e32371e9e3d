// What software has set for Ethernet, and whether the NIC then takes every beat and obeys pauses.
#pragma once

#include <cstdint>

#include "tb/check/reporter.h"
#include "tb/core/pins.h"

namespace belfry::check {

class FlowControl {
 public:
  FlowControl(Reporter& reporter, unsigned host) : reporter_(reporter), host_(host) {}

  void OnRegisterWrite(const tb::MmioWrite& write);
  void Watch(const tb::Pins& pins) {
    if (mac_control_ == 0) return;
    WatchReady(pins);
    WatchPauses(pins);
  }

  // Whether DCQCN has been on, or off, at some time since that cycle.
  [[nodiscard]] bool DcqcnWas(bool on, uint64_t since) const {
    return dcqcn_ == on || since < dcqcn_settled_;
  }

 private:
  void WatchReady(const tb::Pins& pins);
  void WatchPauses(const tb::Pins& pins);

  Reporter& reporter_;
  unsigned host_;
  uint64_t mac_control_ = 0;
  uint64_t mac_settled_ = 0;
  bool dcqcn_ = false;
  uint64_t dcqcn_settled_ = 0;
  uint64_t pause_received_ = 0;
  uint64_t paused_until_ = 0;
  bool offering_ = false;  // a frame has been offered, and has not ended
};

}  // namespace belfry::check
