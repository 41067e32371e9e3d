// `belfry explain`: why requests failed, and what a hang waits for.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tb/analyze/request.h"
#include "tb/record/chunk_file.h"

namespace belfry::analyze {

struct Explanation {
  std::string text;  // whole lines
  // Empty unless it is linked to the failure, and adds to the failure's message. In a record with
  // no failure, it is why a program may have given up.
  std::string likely_cause;
  std::optional<Block> block;     // that is at fault, if the failure shows it
  std::optional<uint64_t> cycle;  // where to look first
};

// Each list ends after `limit` entries. Throws InputError.
Explanation Explain(tb::ChunkReader& record, uint64_t limit);

}  // namespace belfry::analyze
