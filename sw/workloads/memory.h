// Memory for messages, and the data that fills it. Both depend on nothing but their arguments.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>

namespace belfry::workloads {

using Bytes = std::span<uint8_t>;
using ConstBytes = std::span<const uint8_t>;

// Zeroed anonymous memory, aligned to 2 MiB. Addresses go on the wire, so they are chosen here and
// not by the kernel: the same allocations give the same addresses in every run.
class Pages {
 public:
  explicit Pages(size_t size);
  ~Pages();
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;

  [[nodiscard]] Bytes bytes() const { return bytes_; }

 private:
  uintptr_t planned_address_;
  Bytes mapping_;
  Bytes bytes_;
};

// SplitMix64. The standard distributions differ between libraries, and a seed must not.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(Mix(seed)) {}

  static constexpr uint64_t Mix(uint64_t value) {
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
    value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
    return value ^ (value >> 31);
  }

  uint64_t Next() { return Mix(state_ += 0x9e3779b97f4a7c15); }
  uint64_t Below(uint64_t bound) { return Next() % bound; }
  uint64_t Between(uint64_t low, uint64_t high) { return low + Below(high - low + 1); }
  bool Percent(unsigned percent) { return Below(100) < percent; }
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }

 private:
  uint64_t state_;
};

// An endless run of bytes that differs for every seed and at every offset.
class Pattern {
 public:
  explicit Pattern(uint64_t seed) : base_(Random(seed).Next()) {}

  [[nodiscard]] uint8_t At(uint64_t offset) const { return Word(offset / 8) >> (offset % 8 * 8); }
  void Fill(Bytes bytes) const;
  // The offset of the first byte that Fill would have written differently.
  [[nodiscard]] std::optional<size_t> Mismatch(ConstBytes bytes) const;

 private:
  [[nodiscard]] uint64_t Word(uint64_t index) const { return Random::Mix(base_ + index); }

  uint64_t base_;
};

uint64_t LoadWord(ConstBytes bytes, size_t offset = 0);
void StoreWord(Bytes bytes, size_t offset, uint64_t value);

}  // namespace belfry::workloads
