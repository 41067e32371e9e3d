// SplitMix64. The standard distributions differ between libraries, and a seed must not.
#pragma once

#include <cstdint>

namespace belfry::tb {

constexpr uint64_t Mix(uint64_t value) {
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}

class Random {
 public:
  // Each purpose has its own sequence, so that one option does not reshuffle another's faults.
  enum class Purpose : uint8_t { kAddresses, kMemory, kStalls, kWire, kPackets };

  Random(uint64_t seed, unsigned host, Purpose purpose)
      : state_(Mix(Mix(seed + kStep) + (host << 8) + static_cast<uint64_t>(purpose))) {}

  uint64_t Next() { return Mix(state_ += kStep); }
  // From 0 to `most`, inclusive.
  uint64_t UpTo(uint64_t most) { return most == 0 ? 0 : Next() % (most + 1); }
  bool Chance(double probability) {
    return probability > 0 && static_cast<double>(Next() >> 11) * 0x1p-53 < probability;
  }

 private:
  static constexpr uint64_t kStep = 0x9e3779b97f4a7c15;
  uint64_t state_;
};

}  // namespace belfry::tb
