#include "tb/check/flow_control.h"

#include <fmt/core.h>

#include <utility>

#include "sw/driver/nic_regs.h"
#include "tb/net/pause_frame.h"

namespace belfry::check {
namespace {

namespace mac_control = nic_regs::mac::control;

constexpr uint64_t kRegisterCycles = 16;  // until a write has taken effect
constexpr uint64_t kPauseCycles = 4;      // likewise for a PFC frame

}  // namespace

void FlowControl::OnRegisterWrite(const tb::MmioWrite& write) {
  if (!write.has_low_half()) return;
  if (write.offset == mac_control::kOffset) {
    mac_control_ = mac_control::kEnable.Get(write.data) != 0 ? write.data : 0;
    mac_settled_ = reporter_.cycle() + kRegisterCycles;
    paused_until_ = 0;
  } else if (write.offset == nic_regs::dcqcn::control::kOffset) {
    dcqcn_ = nic_regs::dcqcn::control::kEnable.Get(write.data) != 0;
    dcqcn_settled_ = reporter_.cycle() + kRegisterCycles;
  }
}

void FlowControl::WatchReady(const tb::Pins& pins) {
  const uint64_t now = reporter_.cycle();
  if (now < mac_settled_ || pins.ToNic() == pins.Received()) return;
  reporter_.Fail(host_, Reporter::Place::kFrameReceived, now, nullptr,
                 fmt::format("host {}'s NIC refused a beat, and a MAC cannot wait", host_));
}

void FlowControl::WatchPauses(const tb::Pins& pins) {
  const uint64_t now = reporter_.cycle();
  if (pins.out.bits & tb::out::kTx) {
    const bool begins = !std::exchange(offering_, pins.Sent() == nullptr || !pins.out.tx.last);
    if (begins && now >= pause_received_ + kPauseCycles && now < paused_until_ &&
        !tb::PauseFrame::Parse(pins.out.tx.data)) {
      reporter_.Fail(
          host_, Reporter::Place::kFrameSent, now, nullptr,
          fmt::format("host {}'s NIC began a frame during the pause that it received in cycle {}, "
                      "which lasts until cycle {}",
                      host_, pause_received_, paused_until_));
    }
  }

  const tb::Beat* beat = pins.Received();
  if (now < mac_settled_ || beat == nullptr || (pins.out.bits & tb::out::kRxInFrame) ||
      !beat->last || (pins.in.bits & tb::in::kBadFrame) ||
      beat->keep < tb::KeepOf(tb::PauseFrame::kBytes)) {
    return;
  }
  const auto pause = tb::PauseFrame::Parse(beat->data);
  const auto time =
      pause ? pause->times.at(mac_control::kPausePriority.Get(mac_control_)) : std::nullopt;
  if (!time) return;
  pause_received_ = now;
  paused_until_ = now + *time;
}

}  // namespace belfry::check
