// What tb/core/nic_probe.sv reports: the payloads of EventKind::kProbe.
#pragma once

#include <array>
#include <cstddef>

#include "sw/abi/probes.h"

namespace belfry::tb {

inline constexpr size_t kProbeWords = 14;
// By abi::Probe.
inline constexpr std::array kProbeSizes = {sizeof(abi::WqeProbe),     sizeof(abi::RequesterProbe),
                                           sizeof(abi::RefusalProbe), sizeof(abi::RefusalProbe),
                                           sizeof(abi::FaultProbe),   sizeof(abi::DropProbe),
                                           sizeof(abi::ProblemProbe)};

}  // namespace belfry::tb
