#include "tb/regress/registry.h"

#include <fmt/core.h>

#include <vector>

#include "sw/workloads/ntb/ntb_workloads.h"
#include "sw/workloads/rdma_workloads.h"
#include "sw/workloads/workload.h"
#include "tb/regress/random.h"

namespace belfry::workloads {

std::span<const Workload* const> AllWorkloads() {
  static const std::vector<const Workload*> kAll = {
      &kTour,
      &kBandwidth,
      &kLatency,
      &kErrors,
      &kPaging,
      &regress::kRandom,
      &regress::kRandomRegisters,
      &regress::kRandomQueues,
      &regress::kRandomNtb,
      &kNtbSelftest,
      &kNtbPingpong,
      &kNtbPerf,
      &kNtbInactiveWindow,
      &kLinkFlap,
      &kAllToAll,
      &kIncast,
      &kConnectRate,
      &kIsolation,
  };
  return kAll;
}

const Workload& FindWorkload(std::string_view name) {
  std::string known;
  for (const Workload* workload : AllWorkloads()) {
    if (workload->name == name) return *workload;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", workload->name);
  }
  throw InputError(fmt::format("unknown workload '{}'; choose from {}", name, known));
}

}  // namespace belfry::workloads
