// Frames of priority flow control (PFC, IEEE 802.1Qbb).
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "sw/abi/roce.h"
#include "tb/hooks.h"

namespace belfry::tb {

struct PauseFrame {
  static constexpr size_t kBytes = 60;
  static constexpr size_t kPriorities = 8;
  static constexpr uint16_t kLongest = 0xffff;

  uint64_t source_mac = 0;
  // For each priority that it names, in cycles: the unit, 512 bit times, is one beat. 0 resumes.
  std::array<std::optional<uint16_t>, kPriorities> times{};

  [[nodiscard]] Frame Build() const {
    Frame frame;
    const auto put = [&](uint64_t value, size_t bytes) {
      while (bytes-- != 0) frame.push_back(static_cast<uint8_t>(value >> (8 * bytes)));
    };
    uint64_t named = 0;
    for (size_t i = 0; i < kPriorities; ++i) named |= uint64_t{times[i].has_value()} << i;
    put(kDestination, 6);
    put(source_mac, 6);
    put(kTypeAndOpcode, 4);
    put(named, 2);
    for (const auto& time : times) put(time.value_or(0), 2);
    frame.resize(kBytes);
    return frame;
  }

  static std::optional<PauseFrame> Parse(std::span<const uint8_t> frame) {
    using roce::BigEndian;
    if (BigEndian(frame, 12, 4) != kTypeAndOpcode || BigEndian(frame, 0, 6) != kDestination) {
      return std::nullopt;
    }
    PauseFrame pause{.source_mac = BigEndian(frame, 6, 6)};
    for (size_t i = 0; i < kPriorities; ++i) {
      if (BigEndian(frame, 16, 2) >> i & 1) pause.times[i] = BigEndian(frame, 18 + (2 * i), 2);
    }
    return pause;
  }

 private:
  static constexpr uint64_t kDestination = 0x0180'c200'0001;
  static constexpr uint64_t kTypeAndOpcode = 0x8808'0101;
};

}  // namespace belfry::tb
