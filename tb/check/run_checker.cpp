#include "tb/check/run_checker.h"

#include <vector>

#include "tb/check/nic_checker.h"
#include "tb/check/switch_checker.h"

namespace belfry::check {

struct RunChecker::Parts {
  const tb::Environment& environment;
  Reporter reporter;
  SwitchChecker fabric{reporter, environment.options.hosts};
  std::vector<std::unique_ptr<NicChecker>> nics = {};
  bool pristine = true;  // the harness has put no frame on a wire

  explicit Parts(tb::Environment& of_run) : environment(of_run), reporter(of_run) {}
};

RunChecker::RunChecker(tb::Environment& environment)
    : parts_(std::make_unique<Parts>(environment)) {
  for (unsigned host = 0; host < environment.options.hosts; ++host) {
    parts_->nics.push_back(std::make_unique<NicChecker>(parts_->reporter, host));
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
    parts_->nics[host]->Watch(pins[host], parts_->pristine);
  }
  parts_->fabric.Watch(pins);
}

}  // namespace belfry::check
