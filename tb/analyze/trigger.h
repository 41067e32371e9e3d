// `--waves-on EVENT`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tb/analyze/request.h"
#include "tb/analyze/signal_trigger.h"
#include "tb/record/replay.h"

namespace belfry::analyze {

// In evaluated cycles.
inline constexpr uint64_t kCyclesBeforeTrigger = 2000;
inline constexpr uint64_t kCyclesAfterTrigger = 1000;

class Trigger {
 public:
  // Throws InputError, naming the choices.
  Trigger(const std::string& text, unsigned hosts);

  // The first step of the record that matches. Throws as SignalTrigger::Find does.
  [[nodiscard]] std::optional<Step> Find(tb::ChunkReader& record,
                                         const tb::Progress& progress) const;
  [[nodiscard]] bool Matches(const Step& step, const Request* request) const;

 private:
  std::string text_;
  std::optional<SignalTrigger> signal_;
  Mark mark_ = Mark::kNone;
  std::optional<uint32_t> qpn_;
  std::optional<uint32_t> psn_;
};

}  // namespace belfry::analyze
