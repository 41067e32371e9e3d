// Asks Linux for the mappings in one range. Reading /proc/PID/maps instead takes time for every
// mapping below that range, and each watched region adds two.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sw/base/descriptor.h"
#include "sw/driver/process_files.h"

namespace belfry::driver {

// Nothing if Linux cannot tell: before 6.11, or once the thread that opened `maps` has ended.
std::optional<std::vector<Mapping>> QueryMappings(const Descriptor& maps, uint64_t begin,
                                                  uint64_t end);
// Adds the next mapping to a list. Mappings that merge while they are read appear again, as one.
void AppendMapping(std::vector<Mapping>& list, const Mapping& next);

}  // namespace belfry::driver
