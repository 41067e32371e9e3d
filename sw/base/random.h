// SplitMix64. The standard distributions differ between libraries, and a seed must not.
#pragma once

#include <cstdint>
#include <initializer_list>

namespace belfry {

class Random {
 public:
  explicit Random(uint64_t seed) : state_(Mix(seed)) {}
  // One of many unrelated sequences from the same seed.
  Random(uint64_t seed, uint64_t sequence) : Random(Mix(seed + kStep) + sequence) {}

  static constexpr uint64_t Mix(uint64_t value) {
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
    value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
    return value ^ (value >> 31);
  }

  uint64_t Next() { return Mix(state_ += kStep); }
  uint64_t Below(uint64_t bound) { return Next() % bound; }
  uint64_t Between(uint64_t low, uint64_t high) { return low + Below(high - low + 1); }
  bool Percent(unsigned percent) { return Below(100) < percent; }
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }

  // These two draw nothing for an argument of 0, so an option that is off costs nothing.
  uint64_t UpTo(uint64_t most) { return most == 0 ? 0 : Below(most + 1); }
  bool Chance(double probability) {
    return probability > 0 && static_cast<double>(Next() >> 11) * 0x1p-53 < probability;
  }

 private:
  static constexpr uint64_t kStep = 0x9e3779b97f4a7c15;
  uint64_t state_;
};

}  // namespace belfry
