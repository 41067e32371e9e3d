// The rdma_* functions for code inside the simulator: workloads and tests.
#pragma once

#include <infiniband/verbs.h>

#include <memory>
#include <vector>

namespace belfry::cm::api {

class Library;

// While one exists, the functions see these devices, which it closes in the end. rdma_get_cm_event
// then never waits, and a synchronous id steps the simulation.
class LocalDevices {
 public:
  explicit LocalDevices(const std::vector<ibv_context*>& contexts);
  ~LocalDevices();
  LocalDevices(const LocalDevices&) = delete;
  LocalDevices& operator=(const LocalDevices&) = delete;

 private:
  std::unique_ptr<Library> library_;
};

}  // namespace belfry::cm::api
