// The table behind `belfry sim --list`.
#pragma once

#include <span>
#include <string_view>

#include "sw/workloads/workload.h"

namespace belfry::workloads {

std::span<const Workload* const> AllWorkloads();
// Throws InputError, naming the known ones.
const Workload& FindWorkload(std::string_view name);

}  // namespace belfry::workloads
