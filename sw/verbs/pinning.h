// A program's own part in registering memory: only it can pin its pages, or mark its mappings.
// docs/memory.md gives the design.
#pragma once

#include <functional>

#include "sw/driver/connection.h"

namespace belfry::verbs {

// The process has one io_uring for pinning. It stays open while any of these exists.
class PinRingUse {
 public:
  PinRingUse();
  ~PinRingUse();
  PinRingUse(const PinRingUse&) = delete;
  PinRingUse& operator=(const PinRingUse&) = delete;
};

// Prepares the pages in the best way that the system allows, and returns the result of
// `registration`, which may be tried twice. Every registration goes through here; one that needs no
// pages held gives an empty range.
int PrepareAndRegister(uapi::Connection& driver, uapi::PageRange pages,
                       const std::function<int(uapi::Preparation)>& registration);

}  // namespace belfry::verbs
