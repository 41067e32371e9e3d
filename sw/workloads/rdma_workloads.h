// The built-in workloads that carry RDMA traffic.
#pragma once

#include "sw/workloads/workload.h"

namespace belfry::workloads {

extern const Workload kTour;
extern const Workload kBandwidth;
extern const Workload kLatency;
extern const Workload kConnectRate;
extern const Workload kIsolation;
extern const Workload kErrors;
extern const Workload kPaging;

}  // namespace belfry::workloads
