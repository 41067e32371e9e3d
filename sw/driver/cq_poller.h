// Serves a CQ from its interrupts, for the driver's internal clients.
#pragma once

#include <infiniband/verbs.h>

#include <functional>
#include <memory>

#include "sw/driver/device.h"
#include "sw/hal/hal.h"

namespace belfry::driver {

// Destroy it before its CQ, and not from its own handler.
class CqPoller {
 public:
  using CompletionHandler = std::function<void(const ibv_wc&)>;

  // Arms the CQ, which must belong to a context inside the simulator.
  CqPoller(hal::Host& host, Device& device, ibv_cq* cq, CompletionHandler handler);
  ~CqPoller();
  CqPoller(const CqPoller&) = delete;
  CqPoller& operator=(const CqPoller&) = delete;

 private:
  void Schedule(const char* cause);
  void Process(const char* cause, hal::Duration scheduled);

  hal::Host& host_;
  Device& device_;
  ibv_cq* cq_;
  CompletionHandler handler_;
  std::unique_ptr<hal::Registration> work_;
};

}  // namespace belfry::driver
