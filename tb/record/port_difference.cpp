#include "tb/record/port_difference.h"

#include <bit>

namespace belfry::tb {
namespace {

void AddBeat(BeatTracker::Frame& frame, const Beat& beat) {
  if (frame.bytes < 2 * kLineBytes) {
    frame.head.insert(frame.head.end(), beat.data.begin(), beat.data.end());
  }
  frame.bytes += std::popcount(beat.keep);
  if (!beat.last) return;
  frame.bytes = 0;
  frame.head.clear();
}

}  // namespace

void BeatTracker::Advance(const Pins& pins) {
  const uint32_t taken = pins.TakenOutputs();
  if (taken & out::kTx) AddBeat(tx_, pins.out.tx);
  if (taken & out::kRx) AddBeat(rx_, pins.out.rx);
  if (taken & out::kWriteAddress) bursts_.push_back(pins.out.write_address);
  if (taken & out::kWriteData) {
    beats_ = pins.out.write_data.last ? 0 : beats_ + 1;
    bursts_ahead_ += pins.out.write_data.last;
  }
  for (; bursts_ahead_ != 0 && !bursts_.empty(); --bursts_ahead_) bursts_.pop_front();
}

std::optional<Burst> BeatTracker::WriteBeat(const Pins& pins) const {
  const bool offered = bursts_ahead_ == 0 && (pins.out.bits & out::kWriteAddress);
  if (bursts_.empty() && !offered) return std::nullopt;
  Burst burst = bursts_.empty() ? pins.out.write_address : bursts_.front();
  burst.address += beats_ * kLineBytes;
  return burst;
}

}  // namespace belfry::tb
