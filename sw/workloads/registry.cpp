// The table behind `belfry sim --list`.
#include <vector>

#include "sw/workloads/workload.h"

namespace belfry::workloads {

std::span<const Workload* const> AllWorkloads() {
  static const std::vector<const Workload*> kAll = {};
  return kAll;
}

}  // namespace belfry::workloads
