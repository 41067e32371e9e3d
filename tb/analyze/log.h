// `belfry log`: each request's life, as text or as a timeline.
#pragma once

#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>

#include "tb/record/chunk_file.h"

namespace belfry::analyze {

struct LogFilter {
  std::optional<uint64_t> host;
  std::optional<uint64_t> qpn;
};

// Both return how many requests and other events passed the filter, and throw InputError.
uint64_t PrintLog(tb::ChunkReader& record, const LogFilter& filter, std::FILE* to);
// Writes the JSON trace format that Perfetto opens.
uint64_t WriteTimeline(tb::ChunkReader& record, const LogFilter& filter, const std::string& path);

}  // namespace belfry::analyze
