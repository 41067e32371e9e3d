// `belfry explain`: why requests failed, and what a hang waits for.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tb/record/chunk_file.h"

namespace belfry::analyze {

struct Explanation {
  std::string text;  // whole lines
  std::string
      likely_cause;  // the likeliest cause of a failure, if it adds to the failure's message
  std::optional<uint64_t> cycle;  // where to look first
};

// Each list ends after `limit` entries. Throws InputError.
Explanation Explain(tb::ChunkReader& record, uint64_t limit);

}  // namespace belfry::analyze
