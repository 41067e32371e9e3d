#include "tb/check/run_checker.h"

#include <deque>
#include <optional>

#include "tb/check/nic_checker.h"
#include "tb/check/reset_watch.h"
#include "tb/check/switch_checker.h"

namespace belfry::check {

namespace {

// A NIC's checks begin anew after its reset.
class Nic {
 public:
  Nic(Reporter& reporter, unsigned host) : reporter_(reporter), host_(host) {
    checker_.emplace(reporter_, host_);
  }

  void Watch(const tb::Pins& pins, bool pristine) {
    const ResetWatch::Phase phase = reset_.Watch(pins);
    if (phase == ResetWatch::Phase::kResetting) return;
    if (phase == ResetWatch::Phase::kJustReady) {
      checker_.emplace(reporter_, host_);
      missed_start_ = true;
    }
    missed_start_ = missed_start_ && (pins.out.bits & tb::out::kRxInFrame) != 0;
    if (!missed_start_) return checker_.value().Watch(pins, pristine);
    tb::Pins without_frame = pins;
    without_frame.out.bits &= ~tb::out::kRxReady;
    checker_.value().Watch(without_frame, pristine);
  }

 private:
  Reporter& reporter_;
  unsigned host_;
  ResetWatch reset_;
  std::optional<NicChecker> checker_;
  bool missed_start_ = false;  // of the frame that is arriving
};

}  // namespace

struct RunChecker::Parts {
  const tb::Environment& environment;
  Reporter reporter;
  SwitchChecker fabric{reporter, environment.options.hosts};
  std::deque<Nic> nics = {};
  bool pristine = true;  // the harness has put no frame on a wire

  explicit Parts(tb::Environment& of_run) : environment(of_run), reporter(of_run) {}
};

RunChecker::RunChecker(tb::Environment& environment)
    : parts_(std::make_unique<Parts>(environment)) {
  for (unsigned host = 0; host < environment.options.hosts; ++host) {
    parts_->nics.emplace_back(parts_->reporter, host);
  }
}

RunChecker::~RunChecker() = default;

void RunChecker::Watch(std::span<const tb::Pins> pins) {
  // After a broken rule of AXI, the transfers cannot be followed.
  if (parts_->environment.failure) return;
  for (size_t host = 0; host < pins.size(); ++host) {
    if (pins[host].in.bits & (tb::in::kToSwitch | tb::in::kToNic | tb::in::kEthernet)) {
      parts_->pristine = false;
    }
    parts_->nics[host].Watch(pins[host], parts_->pristine);
  }
  parts_->fabric.Watch(pins);
}

}  // namespace belfry::check
