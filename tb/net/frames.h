// Between frames and the beats that carry them.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <utility>

#include "tb/core/environment.h"
#include "tb/core/pins.h"
#include "tb/hooks.h"

namespace belfry::tb {

inline void Append(Frame& frame, const Beat& beat) {
  frame.insert(frame.end(), beat.data.begin(), beat.data.begin() + std::popcount(beat.keep));
}

inline uint64_t BeatsOf(const Frame& frame) { return (frame.size() + kLineBytes - 1) / kLineBytes; }

inline void NoteFault(const Environment& environment, unsigned host, FrameFault fault,
                      const Frame& frame) {
  environment.Note(host, EventKind::kFrameFault, frame.size(), static_cast<uint64_t>(fault),
                   HeadersOf(frame));
}

struct WireFrame {
  Frame bytes;
  bool bad = false;  // its FCS is wrong, so the MAC that receives it marks it
};

class FrameQueue {
 public:
  void Push(WireFrame frame) {
    if (!frame.bytes.empty()) frames_.push_back(std::move(frame));
  }
  [[nodiscard]] size_t size() const { return frames_.size(); }
  [[nodiscard]] bool empty() const { return frames_.empty(); }
  [[nodiscard]] const WireFrame& front() const { return frames_.front(); }

  // Fills in the next beat, and moves past it if it is `taken`.
  void Offer(Beat& beat, bool taken) {
    const Frame& frame = frames_.front().bytes;
    const size_t size = std::min(frame.size() - sent_, kLineBytes);
    beat = {.keep = KeepOf(size), .last = sent_ + size == frame.size()};
    std::copy_n(&frame[sent_], size, beat.data.begin());
    if (!taken) return;
    sent_ = beat.last ? 0 : sent_ + size;
    if (beat.last) frames_.pop_front();
  }

 private:
  std::deque<WireFrame> frames_;
  size_t sent_ = 0;
};

}  // namespace belfry::tb
