// Decides which of the work that can move goes to the second thread. The best share depends on the
// traffic, on the distance between the processors and on their neighbours. So it is found by trial.
#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

namespace belfry::tb {

class Balance {
 public:
  static constexpr unsigned kShares = 8;
  // Most trials lose, and cost time. So they are rare once every rival has lost to the best.
  static constexpr unsigned kSpellsPerTrial = 4;
  static constexpr unsigned kSpellsPerLateTrial = 24;

  [[nodiscard]] unsigned share() const { return spell_ == kTrial ? rival_ : best_; }

  // A spell of cycles with that share has taken so long.
  void Ended(std::chrono::nanoseconds took) {
    if (spell_ == kTrial) {
      trial_ = took;
    } else if (spell_ == kTrial + 1) {
      // Against the spells on both sides, since either may have lost its processor.
      const bool won = trial_ < std::min(took, last_);
      if (won) std::swap(best_, rival_);
      losers_ = won ? 1 : std::min(losers_ + 1, kShares - 1);
      rival_ = (rival_ + 1) % kShares;
      if (rival_ == best_) rival_ = (rival_ + 1) % kShares;
    } else {
      last_ = took;
    }
    if (++spell_ >= (losers_ == kShares - 1 ? kSpellsPerLateTrial : kSpellsPerTrial)) spell_ = 0;
  }

 private:
  static constexpr unsigned kTrial = 1;

  unsigned best_ = 0;
  unsigned rival_ = 1;
  unsigned losers_ = 0;
  unsigned spell_ = 0;
  std::chrono::nanoseconds last_{};
  std::chrono::nanoseconds trial_{};
};

}  // namespace belfry::tb
