// `--waves-on EVENT`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tb/analyze/tracker.h"
#include "tb/record/chunk_file.h"

namespace belfry::analyze {

// In evaluated cycles.
inline constexpr uint64_t kCyclesBeforeTrigger = 2000;
inline constexpr uint64_t kCyclesAfterTrigger = 1000;

class Trigger {
 public:
  // Throws InputError, naming the choices.
  explicit Trigger(const std::string& text);

  // The first step of the record that fits.
  [[nodiscard]] std::optional<Step> Find(tb::ChunkReader& record) const;
  [[nodiscard]] bool Matches(const Step& step, const Request* request) const;

 private:
  Mark mark_ = Mark::kNone;
  std::optional<uint32_t> qpn_;
  std::optional<uint32_t> psn_;
};

}  // namespace belfry::analyze
