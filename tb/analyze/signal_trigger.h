// `--waves-on signal:PATH=VALUE`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tb/analyze/wave_reader.h"
#include "tb/record/replay.h"

namespace belfry::analyze {

class SignalTrigger {
 public:
  // Takes "PATH=VALUE", or several with commas between. Throws InputError, with the nearest paths
  // for one that does not exist.
  SignalTrigger(std::string_view text, unsigned hosts);

  // The first cycle in which every signal has its value. Throws Failure if the replay departs from
  // the record before then.
  [[nodiscard]] std::optional<uint64_t> Find(tb::ChunkReader& record,
                                             const tb::Progress& progress) const;
  // Of the first signal; 0 for the switch's.
  [[nodiscard]] unsigned host() const { return host_; }

 private:
  struct Condition {
    std::string path;
    Binary value;
  };

  [[nodiscard]] std::optional<uint64_t> FindIn(const std::string& waves) const;

  std::vector<Condition> conditions_;
  std::vector<tb::WaveScope> scopes_;
  unsigned host_ = 0;
};

}  // namespace belfry::analyze
