#include "sw/server/pacer.h"

#include <algorithm>

namespace belfry::server {
namespace {

using namespace std::chrono_literals;

constexpr Duration kMaxPatience = 2s;
constexpr Duration kMaxHold = 5s;  // one huge message must not keep everyone else waiting
constexpr int kRestPerWork = 200;
constexpr Duration kMaxRest = 30s;

}  // namespace

void Pacer::Worked(Duration wall, Duration nic_deadline) {
  if (unprompted_) rest_ = std::min(rest_ + wall * kRestPerWork, kMaxRest);
  timer_wait_ = nic_deadline == kNever ? Duration::zero() : timer_wait_ + wall;
  if (!holding_) {
    holding_ = timer_wait_ >= std::max(nic_deadline, patience_);
    held_for_ = {};
  } else if ((held_for_ += wall) > kMaxHold) {
    holding_ = false;
    timer_wait_ = {};
    patience_ = kMaxPatience;
  }
}

Duration Pacer::BeginIdle(Deadlines deadlines) {
  if (deadlines.nic == kNever) {
    if (holding_) patience_ = std::min(2 * patience_, kMaxPatience);
    holding_ = false;
    timer_wait_ = {};
    return deadlines.any <= Duration::zero() ? Duration::zero() : std::max(deadlines.any, rest_);
  }
  const Duration wait = std::max(deadlines.any - timer_wait_, Duration::zero());
  if (holding_ && wait != Duration::zero()) {
    holding_ = false;
    patience_ = kMinPatience;
  }
  return wait;
}

Duration Pacer::EndIdle(Duration wall, Deadlines deadlines) {
  const Duration skip = std::min(timer_wait_ + wall, deadlines.any);
  timer_wait_ -= std::min(timer_wait_, skip);
  rest_ -= std::min(rest_, wall);
  unprompted_ = deadlines.nic == kNever;
  // A debt buys one time-out. More would use up a QP's retries before its peer could act.
  if (skip >= deadlines.nic) timer_wait_ = {};
  return skip;
}

}  // namespace belfry::server
