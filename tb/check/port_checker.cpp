#include "tb/check/port_checker.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "tb/record/codec.h"

namespace belfry::check {

using namespace tb;  // NOLINT(google-build-using-namespace)

void PortChecker::Check(const Pins& pins) {
  const uint32_t outputs = pins.StalledOutputs();
  if ((outputs | stalled_outputs_) != 0) CheckHeld(pins, outputs);

  const uint32_t inputs = pins.in.bits & in::kValids & ~pins.TakenInputs();
  for (size_t index = 0; (inputs & ~stalled_inputs_) && index < kInputPorts.size(); ++index) {
    if (inputs & ~stalled_inputs_ & kInputPorts[index].bit)
      input_since_[index] = environment_.cycle;
  }
  stalled_inputs_ = inputs;

  if (pins.out.bits & out::kTx) CheckBeat(pins.out.tx, out::kTx);
  if (pins.out.bits & out::kRx) CheckBeat(pins.out.rx, out::kRx);
}

void PortChecker::CheckHeld(const Pins& pins, uint32_t stalled) {
  for (size_t index = 0; index < kOutputPorts.size(); ++index) {
    const Port& port = kOutputPorts[index];
    const uint8_t* payload = PayloadOf(pins.out, port);
    if (stalled_outputs_ & port.bit) {
      if (!(pins.out.bits & port.bit)) {
        environment_.Fail(PortName(host_, port) + ": valid fell before ready");
      } else if (std::memcmp(payload, PayloadOf(held_, port), port.size) != 0) {
        environment_.Fail(PortName(host_, port) + ": the payload changed before ready");
      }
    } else if (stalled & port.bit) {
      std::memcpy(reinterpret_cast<uint8_t*>(&held_) + port.offset, payload, port.size);
      output_since_[index] = environment_.cycle;
    }
  }
  stalled_outputs_ = stalled;
}

void PortChecker::CheckBeat(const Beat& beat, uint32_t bit) {
  const bool packed = beat.keep != 0 && (beat.keep & (beat.keep + 1)) == 0;
  if (beat.last ? packed : beat.keep == UINT64_MAX) return;
  const Port& port = *std::ranges::find(kOutputPorts, bit, &Port::bit);
  environment_.Fail(
      fmt::format("{}: tkeep {:#x} leaves a gap in a frame", PortName(host_, port), beat.keep));
}

void PortChecker::NoteStuck() const {
  for (size_t index = 0; index < kOutputPorts.size(); ++index) {
    if (!(stalled_outputs_ & kOutputPorts[index].bit)) continue;
    environment_.Note(host_, EventKind::kStuck, output_since_[index], 0,
                      BytesOf(PortName(host_, kOutputPorts[index])));
  }
  for (size_t index = 0; index < kInputPorts.size(); ++index) {
    const Port& port = kInputPorts[index];
    if (!(stalled_inputs_ & port.bit)) continue;
    const bool of_switch = (port.bit & (in::kPacket | in::kToSwitch | in::kEthernet)) != 0;
    environment_.Note(host_, EventKind::kStuck, input_since_[index], 0,
                      BytesOf(of_switch ? fmt::format("the switch's port {}[{}]", port.name, host_)
                                        : fmt::format("host {}'s NIC port {}", host_, port.name)));
  }
}

}  // namespace belfry::check
