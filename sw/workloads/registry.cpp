// The table behind `belfry sim --list`.
#include <vector>

#include "sw/workloads/ntb/ntb_workloads.h"
#include "sw/workloads/rdma_workloads.h"
#include "sw/workloads/workload.h"

namespace belfry::workloads {

std::span<const Workload* const> AllWorkloads() {
  static const std::vector<const Workload*> kAll = {
      &kTour,     &kBandwidth,   &kLatency,     &kErrors,      &kPaging,
      &kRandom,   &kNtbSelftest, &kNtbPingpong, &kNtbPerf,     &kNtbInactiveWindow,
      &kLinkFlap, &kAllToAll,    &kIncast,      &kConnectRate,
  };
  return kAll;
}

}  // namespace belfry::workloads
