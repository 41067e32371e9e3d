// The last so many things that crossed a port, which is what bounds the checks' memory.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <vector>

#include "tb/core/pins.h"

namespace belfry::check {

// Entries are numbered from 0 as they come. Those from begin() to end() can still be read.
template <typename T>
class RecentLog {
 public:
  explicit RecentLog(size_t capacity) : mask_(std::bit_ceil(capacity) - 1) {
    entries_.reserve(mask_ + 1);
  }

  [[nodiscard]] uint64_t begin() const { return begin_; }
  [[nodiscard]] uint64_t end() const { return end_; }
  [[nodiscard]] bool full() const { return end_ - begin_ > mask_; }
  T& operator[](uint64_t index) { return entries_[index & mask_]; }
  const T& operator[](uint64_t index) const { return entries_[index & mask_]; }

  // The entry holds old values.
  T& Append() {
    if (full()) DropOldest();
    if (end_ <= mask_) entries_.emplace_back();
    return (*this)[end_++];
  }
  void DropOldest() { ++begin_; }

  // The index of an entry, from `first` on, that `accepts`. Hardware mostly works in order, so the
  // search goes forward from `hint`, and only then back.
  template <typename Predicate>
  std::optional<uint64_t> Search(uint64_t first, uint64_t hint, Predicate accepts) const {
    first = std::max(first, begin_);
    hint = std::max(hint, first);
    for (uint64_t index = hint; index < end_; ++index) {
      if (accepts(index)) return index;
    }
    for (uint64_t index = std::min(hint, end_); index-- > first;) {
      if (accepts(index)) return index;
    }
    return std::nullopt;
  }

 private:
  uint64_t mask_;
  uint64_t begin_ = 0;
  uint64_t end_ = 0;
  std::vector<T> entries_;
};

// A beat of a DMA or of a frame.
struct LoggedBeat {
  tb::Line data{};
  uint64_t address = 0;  // on the bus
  uint64_t lanes = 0;    // a bit for each byte that counts; none after a bus error
  uint64_t cycle = 0;
  uint64_t tag = 0;  // each log says what this means
};
using BeatLog = RecentLog<LoggedBeat>;

// Reads a layout at a byte position in the log's beats, as if they lay end to end.
template <typename T>
std::optional<T> LoadAt(const BeatLog& log, uint64_t position) {
  const uint64_t index = position / tb::kLineBytes;
  const size_t offset = position % tb::kLineBytes;
  if (index < log.begin() || position + T::kBytes > log.end() * tb::kLineBytes) return std::nullopt;
  T layout;
  std::byte* const into = layout.bytes().data();
  if (const size_t room = tb::kLineBytes - offset; room >= T::kBytes) {
    std::memcpy(into, &log[index].data[offset], T::kBytes);
  } else {
    std::memcpy(into, &log[index].data[offset], room);
    std::memcpy(into + room, log[index + 1].data.data(), T::kBytes - room);
  }
  return layout;
}

// A beat may wait in the queue behind an output for as long as that is stalled. This gives a cycle
// before which the beat now on offer cannot have entered the queue.
class QueueHorizon {
 public:
  // Call in each cycle in which the output is valid.
  void OnOffer(uint64_t cycle, bool taken) {
    if (cycle > last_offer_ + kLatency) {
      horizon_ = mark_ = cycle - kLatency;
      beats_ = 0;
    }
    last_offer_ = cycle;
    if (!taken || ++beats_ < kDepth) return;
    horizon_ = mark_;
    mark_ = cycle;
    beats_ = 0;
  }
  [[nodiscard]] uint64_t cycle() const { return horizon_; }

 private:
  // More than any such queue has.
  static constexpr uint64_t kLatency = 32;
  static constexpr uint64_t kDepth = 512;

  uint64_t horizon_ = 0;
  uint64_t mark_ = 0;
  uint64_t beats_ = 0;  // since the mark
  uint64_t last_offer_ = 0;
};

}  // namespace belfry::check
