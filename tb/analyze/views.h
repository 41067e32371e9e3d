// GTKWave save files. The signals of each are listed in views/NAME.txt.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tb/options.h"
#include "tb/record/chunk_file.h"

namespace belfry::analyze {

struct WaveWindow {
  uint64_t from = 0;
  uint64_t to = tb::kNever;
  std::optional<uint64_t> focus;  // the cycle for the cursor; otherwise one is chosen
};

// Writes waves.gtkw and the other views beside `folder`/waves.fst, with markers on the events of
// the record, if there is one. Throws InputError.
void WriteViews(const std::string& folder, unsigned hosts, tb::ChunkReader* record,
                WaveWindow window);

}  // namespace belfry::analyze
