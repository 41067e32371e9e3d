// The checks that watch every run: the rules of wire and rings, and each payload byte from its DMA
// read to its DMA write. They see only the ports. docs/checks.md says how they reason.
#pragma once

#include <memory>
#include <span>

#include "tb/core/environment.h"
#include "tb/core/pins.h"

namespace belfry::check {

class RunChecker {
 public:
  explicit RunChecker(tb::Environment& environment);
  ~RunChecker();
  RunChecker(const RunChecker&) = delete;
  RunChecker& operator=(const RunChecker&) = delete;

  // Call in each evaluated cycle, with every host's inputs set.
  void Watch(std::span<const tb::Pins> pins);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace belfry::check
