// The memory of one message, as its WQE or its RETH names it.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "sw/abi/wqe.h"
#include "sw/hal/hal.h"
#include "tb/check/recent_log.h"
#include "tb/check/translator.h"

namespace belfry::check {

inline constexpr size_t kWqeUnitBytes = 32;  // a WQE starts on a multiple of this

class MessageBuffer {
 public:
  explicit MessageBuffer(const Segment& first, const Segment& second = {})
      : segments_{first, second} {}
  // A list of SGEs, at a byte position in a log of WQE reads.
  MessageBuffer(const BeatLog& log, uint64_t position, size_t sges)
      : log_(&log), position_(position), count_(sges) {}

  [[nodiscard]] uint64_t length() const {
    uint64_t total = 0;
    for (size_t index = 0; index < count_; ++index) total += At(index).length;
    return total;
  }

  // Cuts `size` bytes from `offset` at the ends of segments and pages, and calls
  // visit(piece, bytes before it) while that returns true. Returns whether it came to their end.
  template <typename Visit>
  bool ForEachPiece(const Translator& translator, const KeyUse& use, uint64_t offset, size_t size,
                    Visit visit) const {
    size_t done = 0;
    for (size_t index = 0; index < count_ && done < size; ++index) {
      const Segment segment = At(index);
      while (offset < segment.length && done < size) {
        Segment piece{segment.key, segment.address + offset};
        piece.in_page = translator.OffsetInPage(use, piece);
        piece.length = std::min<uint64_t>(
            {segment.length - offset, size - done, hal::kPageSize - piece.in_page});
        if (!visit(piece, done)) return false;
        offset += piece.length;
        done += piece.length;
      }
      offset -= std::min(offset, segment.length);
    }
    return done == size;
  }

 private:
  [[nodiscard]] Segment At(size_t index) const {
    if (log_ == nullptr) return segments_[index];
    const auto sge = LoadAt<abi::WqeSge>(*log_, position_ + (index * abi::WqeSge::kBytes));
    return sge ? Segment{sge->key(), sge->address(), sge->length()} : Segment{};
  }

  std::array<Segment, 2> segments_{};
  const BeatLog* log_ = nullptr;
  uint64_t position_ = 0;
  size_t count_ = 2;
};

}  // namespace belfry::check
