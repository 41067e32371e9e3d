// Decides how much of the work that can move goes to the second thread. The best share depends on
// the traffic, and on the processors: one that is shared with a neighbour runs at half its speed.
#pragma once

#include <chrono>

namespace belfry::tb {

class Balance {
 public:
  static constexpr unsigned kMostShare = 2;
  static constexpr unsigned kVotes = 64;

  [[nodiscard]] unsigned share() const { return share_; }

  // In one cycle the caller worked for so long, and then waited for the other thread.
  void Vote(std::chrono::nanoseconds worked, std::chrono::nanoseconds waited) {
    // The gap between the two bounds is about what moves in one step.
    for_less_ += 5 * waited > 3 * worked;
    for_more_ += 8 * waited < worked;
    if (++votes_ < kVotes) return;
    if (for_less_ > kVotes / 2 && share_ > 0) --share_;
    if (for_more_ > kVotes / 2 && share_ < kMostShare) ++share_;
    votes_ = for_less_ = for_more_ = 0;
  }

 private:
  unsigned share_ = 1;
  unsigned votes_ = 0;
  unsigned for_less_ = 0;
  unsigned for_more_ = 0;
};

}  // namespace belfry::tb
