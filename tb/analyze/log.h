// `belfry log`: each request's life, as text or as a timeline.
#pragma once

#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>

#include "tb/analyze/request.h"
#include "tb/record/chunk_file.h"

namespace belfry::analyze {

struct LogFilter {
  std::optional<uint64_t> host;
  std::optional<uint64_t> qpn;
  // Either shows nothing else, and omits no step.
  std::optional<uint64_t> request;
  std::optional<uint64_t> receive;
};

// One line of the log.
std::string TextOf(const Step& step);
// A request with its steps, as the log shows it.
std::string TextOf(const Request& request);

// Both return how many requests and other events passed the filter, and throw InputError.
uint64_t PrintLog(tb::ChunkReader& record, const LogFilter& filter, std::FILE* to);
// Writes the JSON trace format that Perfetto opens. It replaces no file but an earlier timeline.
uint64_t WriteTimeline(tb::ChunkReader& record, const LogFilter& filter, const std::string& path);

}  // namespace belfry::analyze
