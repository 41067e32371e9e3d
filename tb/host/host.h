// One simulated host: the HAL above, and the agents on its pins below.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "sw/hal/hal.h"
#include "tb/core/environment.h"
#include "tb/host/axi_slave.h"
#include "tb/host/host_memory.h"
#include "tb/host/mmio_master.h"
#include "tb/host/scheduler.h"
#include "tb/host/switch_port.h"
#include "tb/net/wire.h"

namespace belfry::tb {

class Host final : public hal::Host {
 public:
  // `advance` evaluates a cycle or skips idle time up to a limit, and runs no handler.
  using Advance = std::function<void(uint64_t limit)>;

  Host(Environment& environment, unsigned index, Scheduler& scheduler, Advance advance);
  ~Host() override;

  // Sets this cycle's inputs.
  void Tick(Pins& pins);
  [[nodiscard]] bool idle() const {
    return axi_.idle() && mmio_.idle() && port_.idle() && wire_.idle();
  }
  // When the INTx handler should next run, or kNever.
  [[nodiscard]] uint64_t IntxDue(const Pins& pins) const {
    return intx_handler_ && (pins.out.bits & out::kIntx) ? intx_quiet_until_ : kNever;
  }
  void RunIntxHandler();

  Wire& wire() { return wire_; }
  SwitchPort& port() { return port_; }
  [[nodiscard]] const HostCounters& counters() const { return counters_; }

  // Gives a function's DMA and interrupts to a guest, or with null takes them back.
  void Assign(Function function, FunctionOwner* owner) { memory_.owner(function) = owner; }
  // What ntb(), bridge() and the windows are made of. A refused read gives false, and all ones.
  void WriteToSwitch(PacketKind kind, uint64_t address, std::span<const std::byte> from);
  bool ReadFromSwitch(PacketKind kind, uint64_t address, std::span<std::byte> into);

  hal::Registers& nic() override { return *nic_; }
  hal::Registers& ntb() override { return *ntb_; }
  hal::Window& ntb_window(unsigned bar) override { return *windows_.at(bar); }
  hal::Registers& bridge() override { return *bridge_; }
  std::unique_ptr<hal::DmaBuffer> AllocateDma(size_t size, hal::Sharing sharing) override;
  std::unique_ptr<hal::DmaMapping> MapDma(const hal::MapRequest& request) override;
  std::unique_ptr<hal::Interrupt> RequestInterrupt(hal::Handler handler) override;
  std::unique_ptr<hal::Registration> RequestNtbIntx(hal::Handler handler) override;
  std::unique_ptr<hal::Registration> StartTimer(hal::Duration delay, hal::Handler handler) override;
  [[nodiscard]] hal::Duration Now() const override;
  void Delay(hal::Duration duration) override;
  [[nodiscard]] bool tracing() const override { return environment_.recorder != nullptr; }
  void Trace(std::string_view event, std::string_view fields) override;

 private:
  class NicRegisters;
  class SwitchRegisters;
  class BarWindow;
  class IntxRegistration;

  // False if the run has failed, which it does when the wait is too long for any bus.
  template <typename Condition>
  bool Await(Condition done, std::string_view what, uint64_t address);
  [[nodiscard]] uint64_t CycleAfter(hal::Duration delay) const;

  Environment& environment_;
  unsigned index_;
  Scheduler& scheduler_;
  Advance advance_;
  HostCounters counters_;
  HostMemory memory_;
  AxiSlave axi_;
  MmioMaster mmio_;
  SwitchPort port_;
  Wire wire_;

  std::unique_ptr<hal::Registers> nic_;
  std::unique_ptr<hal::Registers> ntb_;
  std::unique_ptr<hal::Registers> bridge_;
  std::vector<std::unique_ptr<hal::Window>> windows_;
  uint64_t config_writes_ = 0;
  hal::Handler intx_handler_;
  uint64_t intx_quiet_until_ = 0;
};

}  // namespace belfry::tb
