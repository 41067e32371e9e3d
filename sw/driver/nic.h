// The NIC's command interface and doorbell pages.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "sw/driver/nic_regs.h"
#include "sw/hal/hal.h"

namespace belfry::driver {

struct NicLimits {
  uint32_t qps = 0;
  uint32_t cqs = 0;
  uint32_t keys = 0;
  uint32_t doorbell_pages = 0;
  uint32_t eqs = 0;
  uint32_t vectors = 0;
  uint32_t reads = 0;
  uint32_t multicast_slots = 0;
  uint32_t prefixes = 0;
  uint32_t clock_mhz = 0;
};

// A NIC that stops answering makes every command throw Refusal(EIO), at once from then on.
class Nic {
 public:
  // Waits until the NIC's tables are clear.
  explicit Nic(hal::Host& host);

  [[nodiscard]] const NicLimits& limits() const { return limits_; }
  [[nodiscard]] bool lost() const { return lost_; }
  hal::Registers& registers() { return host_.nic(); }

  // Handlers cannot run during a command, so a slow one calls this to make room in the EQs.
  void OnStall(hal::Handler make_room) { make_room_ = std::move(make_room); }

  // Called once, as the NIC is given up for lost.
  void OnLoss(hal::Handler report) { report_loss_ = std::move(report); }

  // The arguments go to the argument registers in order. Throws Refusal unless the result is ok.
  void Run(nic_regs::Opcode opcode, uint32_t index, std::initializer_list<uint64_t> arguments = {});
  uint64_t Reply() { return registers().Read64(nic_regs::reply::kOffset); }

  void RingDoorbell(uint32_t page, uint32_t offset, uint64_t value);

 private:
  nic_regs::Result AwaitResult(nic_regs::Opcode opcode);

  hal::Host& host_;
  NicLimits limits_;
  hal::Handler make_room_;
  hal::Handler report_loss_;
  bool lost_ = false;
};

}  // namespace belfry::driver
