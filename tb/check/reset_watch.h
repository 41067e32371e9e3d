// Follows a NIC's function-level reset from its ports. They do not show the cycle in which the core
// is reset, so the NIC is not checked from the request until it is seen to be ready.
#pragma once

#include <cstdint>

#include "sw/driver/nic_regs.h"
#include "tb/core/pins.h"

namespace belfry::check {

class ResetWatch {
 public:
  enum class Phase : uint8_t { kRunning, kResetting, kJustReady };

  // Call in every cycle, with its inputs set.
  Phase Watch(const tb::Pins& pins) {
    namespace regs = nic_regs;
    if (!resetting_) {
      if ((pins.in.bits & tb::in::kMmioData) == 0) return Phase::kRunning;
      const tb::MmioWrite& write = pins.in.mmio_write;
      resetting_ = (pins.TakenInputs() & tb::in::kMmioData) != 0 &&
                   write.offset == regs::function_reset::kOffset && (write.strobe & 1) != 0 &&
                   regs::function_reset::kStart.Get(write.data) != 0;
      reading_status_ = false;
      return Phase::kRunning;
    }
    if (pins.TakenInputs() & tb::in::kMmioRead) {
      reading_status_ = pins.in.mmio_read == regs::status::kOffset;
    }
    const bool says_ready = reading_status_ && (pins.out.bits & tb::out::kMmioReply) != 0 &&
                            regs::status::kReady.Get(pins.out.mmio_reply.data) != 0;
    resetting_ = !says_ready && (pins.out.bits & tb::out::kNicBusy) != 0;
    return resetting_ ? Phase::kResetting : Phase::kJustReady;
  }

 private:
  bool resetting_ = false;
  bool reading_status_ = false;
};

}  // namespace belfry::check
