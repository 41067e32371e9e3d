// Decides which of the work that can move goes to the second thread. The best share depends on the
// traffic, on the distance between the processors and on their neighbours. So it is found by trial.
#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

namespace belfry::tb {

class Balance {
 public:
  static constexpr unsigned kShares = 4;
  static constexpr unsigned kSpellsPerTrial = 8;

  [[nodiscard]] unsigned share() const { return spell_ == kTrial ? rival_ : best_; }

  // A spell of cycles with that share has taken so long.
  void Ended(std::chrono::nanoseconds took) {
    if (spell_ == kTrial) {
      trial_ = took;
    } else if (spell_ == kTrial + 1) {
      // Against the spells on both sides, since either may have lost its processor.
      if (trial_ < std::min(took, last_)) std::swap(best_, rival_);
      rival_ = (rival_ + 1) % kShares;
      if (rival_ == best_) rival_ = (rival_ + 1) % kShares;
    } else {
      last_ = took;
    }
    spell_ = (spell_ + 1) % kSpellsPerTrial;
  }

 private:
  static constexpr unsigned kTrial = 1;

  unsigned best_ = 0;
  unsigned rival_ = 1;
  unsigned spell_ = 0;
  std::chrono::nanoseconds last_{};
  std::chrono::nanoseconds trial_{};
};

}  // namespace belfry::tb
