// Memory for messages, and the data that fills it. Both depend on nothing but their arguments.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "sw/base/random.h"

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
