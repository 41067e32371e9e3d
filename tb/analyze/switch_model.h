// The NT functions' doorbells, interrupts and windows, as the hosts' ports show them.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "tb/analyze/transaction_log.h"
#include "tb/analyze/window_model.h"
#include "tb/core/event.h"

namespace belfry::analyze {

class SwitchModel {
 public:
  SwitchModel(TransactionLog& log, unsigned hosts) : log_(log), functions_(hosts) {}

  void OnPacketToSwitch(const tb::Event& event);
  void OnPacketFromSwitch(const tb::Event& event);
  void OnInterrupt(unsigned host, const char* how);
  // Something has happened that may rightly interrupt any host.
  void OnOtherCause();
  void End();

 private:
  struct Ring {
    uint64_t cycle = 0;
    unsigned host = 0;
    uint32_t bits = 0;
  };
  struct Function {
    uint32_t mask = UINT32_MAX;
    bool mask_known = true;
    uint64_t mask_written = 0;
    uint32_t interrupt_mask = UINT32_MAX;
    uint32_t global_address = 0;
    uint32_t ever_rung = 0;
    std::optional<Ring> masked_ring;  // since the last interrupt
    std::deque<uint64_t> causes;      // of interrupts that may still come
    std::optional<uint64_t> reading;
    std::optional<uint64_t> reading_bridge;
    WindowModel windows;
  };

  void OnRegisterWrite(unsigned host, uint64_t offset, uint32_t value);
  void AddCause(Function& function);
  void ReportIgnoredMask(unsigned host, const char* symptom);

  TransactionLog& log_;
  std::vector<Function> functions_;
};

}  // namespace belfry::analyze
