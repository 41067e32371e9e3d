// The checks of a MAC's manners, on pins as a faulty NIC would drive them.
#include <algorithm>
#include <cstdint>
#include <string>

#include "sw/driver/nic_regs.h"
#include "tb/check/flow_control.h"
#include "tb/net/pause_frame.h"
#include "tests/support/catch.h"

namespace belfry::check {
namespace {

namespace control = nic_regs::mac::control;

struct FaultyNic {
  FaultyNic() {
    flow.OnRegisterWrite({.data = control::kEnable(1), .offset = control::kOffset, .strobe = 0xff});
  }

  void Offer(uint64_t cycle, const tb::Frame& frame, bool ready) {
    tb::Pins pins;
    pins.in.bits = tb::in::kCutRx | tb::in::kToNic;
    pins.in.to_nic = {.keep = tb::KeepOf(frame.size()), .last = 1};
    std::ranges::copy(frame, pins.in.to_nic.data.begin());
    pins.out.bits = ready ? tb::out::kRxReady : 0;
    environment.cycle = cycle;
    flow.Watch(pins);
  }

  void Send(uint64_t cycle, bool last) {
    tb::Pins pins;
    pins.out.bits = tb::out::kTx | tb::out::kTxReady;
    pins.out.tx = {.keep = UINT64_MAX, .last = last};
    environment.cycle = cycle;
    flow.Watch(pins);
  }

  [[nodiscard]] std::string complaint() const {
    return environment.failure ? environment.failure->what() : "";
  }

  tb::Environment environment;
  Reporter reporter{environment};
  FlowControl flow{reporter, 0};
};

TEST_CASE_METHOD(FaultyNic, "a refused beat fails the run") {
  Offer(100, tb::Frame(60), true);
  CHECK(complaint().empty());
  Offer(101, tb::Frame(60), false);
  CHECK_THAT(complaint(), ContainsSubstring("refused a beat"));
}

TEST_CASE_METHOD(FaultyNic, "a frame may end during a pause, and none may begin") {
  tb::PauseFrame pause;
  pause.times[0] = 50;
  Send(99, false);
  Offer(100, pause.Build(), true);
  Send(110, true);
  Send(150, true);
  Offer(200, pause.Build(), true);
  CHECK(complaint().empty());
  Send(249, true);
  CHECK_THAT(complaint(), ContainsSubstring("began a frame during the pause"));
}

}  // namespace
}  // namespace belfry::check
