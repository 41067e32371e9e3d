// Watches one NIC's ports, and hands each transfer to the check that it concerns.
#pragma once

#include <array>
#include <cstdint>
#include <deque>

#include "tb/check/nic_view.h"
#include "tb/check/receive_checker.h"
#include "tb/check/ring_checker.h"
#include "tb/check/transmit_checker.h"
#include "tb/core/pins.h"

namespace belfry::check {

class NicChecker {
 public:
  NicChecker(Reporter& reporter, unsigned host);

  // Call with the cycle's inputs set. `pristine`: every frame so far is as a NIC sent it.
  void Watch(const tb::Pins& pins, bool pristine);

 private:
  static constexpr size_t kAxiIds = 16;

  // A burst, less the beats that have gone.
  struct OpenBurst {
    uint64_t address = 0;
    unsigned id = 0;
    uint64_t tag = 0;
  };
  struct WriteBeat {
    tb::Beat beat;
    uint64_t cycle = 0;
  };

  void WatchRegisters(const tb::Pins& pins, uint32_t inputs);
  void OnSetQp(const Command& command);
  void OnReadAddress(const tb::Burst& burst);
  void OnReadData(const tb::ReadBeat& beat);
  void OnSendWqeRead();
  void OnFastKeyWqeRead(const abi::SendWqe& wqe, const LoggedBeat& start);
  void OnWriteData(const tb::Beat& beat, uint64_t cycle);
  void OnWriteResponse(const tb::Response& response);

  NicView nic_;
  ReceiveChecker receiver_{nic_};
  TransmitChecker transmitter_{nic_, receiver_};
  RingChecker rings_{nic_, receiver_};

  uint32_t register_read_ = 0;
  std::array<std::deque<OpenBurst>, kAxiIds> reads_;
  std::deque<OpenBurst> writes_;
  std::deque<WriteBeat> early_beats_;  // AXI lets a write's data come before its address
  uint64_t payload_bursts_ = 0;
};

}  // namespace belfry::check
