// A management datagram. Every field is read and written through fields.h, in host byte order.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace belfry::cm {

// Bits count from the top of the MAD's first byte.
struct Field {
  unsigned first_bit = 0;
  unsigned width = 0;

  [[nodiscard]] constexpr size_t bytes() const { return width / 8; }
  [[nodiscard]] constexpr uint64_t max() const { return UINT64_MAX >> (64 - width); }
  [[nodiscard]] constexpr Field MovedBy(size_t offset) const {
    return {first_bit + static_cast<unsigned>(8 * offset), width};
  }
};

struct Mad {
  static constexpr size_t kBytes = 256;

  // For fields of up to 64 bits. Set drops the bits of the value that do not fit.
  template <typename T = uint64_t>
  [[nodiscard]] T Get(Field field) const {
    uint64_t value = 0;
    for (unsigned bit = field.first_bit; bit < field.first_bit + field.width; ++bit) {
      value = value << 1 | (bytes[bit / 8] >> (7 - bit % 8) & 1);
    }
    return static_cast<T>(value);
  }
  template <typename T>
  Mad& Set(Field field, T value) {
    auto rest = static_cast<uint64_t>(value);
    for (unsigned bit = field.first_bit + field.width; bit-- > field.first_bit; rest >>= 1) {
      const unsigned mask = 0x80U >> bit % 8;
      bytes[bit / 8] = static_cast<uint8_t>((bytes[bit / 8] & ~mask) | ((rest & 1) * mask));
    }
    return *this;
  }

  // For fields of whole bytes. Put leaves the bytes past a short value as they were.
  [[nodiscard]] std::span<const uint8_t> View(Field field) const {
    return std::span(bytes).subspan(field.first_bit / 8, field.bytes());
  }
  Mad& Put(Field field, std::span<const uint8_t> value) {
    std::ranges::copy(value.first(std::min(value.size(), field.bytes())),
                      &bytes[field.first_bit / 8]);
    return *this;
  }

  std::array<uint8_t, kBytes> bytes{};
};

}  // namespace belfry::cm
