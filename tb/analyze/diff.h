// `belfry diff`: where two runs first part, in cycles and in requests. It reads only their records,
// so the RTL that made either does not matter.
#pragma once

#include <string>

#include "tb/record/chunk_file.h"

namespace belfry::analyze {

struct Comparison {
  bool same = true;
  std::string text;  // whole lines
};

// Throws InputError.
Comparison Diff(tb::ChunkReader& first, tb::ChunkReader& second);

}  // namespace belfry::analyze
