// `belfry replay`: chooses the cycles and the folder, replays, and says what it found.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tb/record/replay.h"

namespace belfry::analyze {

struct ReplayOptions {
  std::string folder;
  std::string out;  // for the files; empty means `folder`
  std::optional<uint64_t> from;
  std::optional<uint64_t> to;
  std::optional<uint64_t> around;
  std::optional<uint64_t> before;  // evaluated cycles of waves before that one, or the trigger
  std::string trigger;
  bool waves = false;
  bool pcap = false;
  tb::Progress progress;
};

struct ReplayReport {
  bool as_recorded = true;
  std::string text;     // whole lines
  std::string view;     // the file to open in GTKWave, if there are waves
  std::string trigger;  // such as "cycle 7 on host 0: NAK sent"
};

// Throws InputError, or Failure if the trigger never fires.
ReplayReport RunReplay(tb::ChunkReader& record, const ReplayOptions& options);

// Warns on standard error if the record is cut short. Throws InputError.
tb::ChunkReader OpenRecord(const std::string& folder);

}  // namespace belfry::analyze
