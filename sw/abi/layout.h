// The base of the layouts that `make registers` generates into this folder. A layout is exactly the
// bytes that lie in memory, zero at first, with a getter and a setter for each field.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace belfry::abi {

static_assert(std::endian::native == std::endian::little, "ring words are stored as they are");

// A field's place. `first` counts from the lowest bit of byte 0, or if big-endian from its highest.
struct Bits {
  unsigned first;
  unsigned width;

  [[nodiscard]] constexpr size_t word() const { return first / 32; }
  [[nodiscard]] constexpr uint64_t max() const { return ~uint64_t{0} >> (64 - width); }
};

template <size_t kSize, std::endian kOrder>
struct Layout {
  static constexpr size_t kBytes = kSize;

  [[nodiscard]] std::span<const std::byte, kSize> bytes() const {
    return std::as_bytes(std::span(words));
  }
  [[nodiscard]] std::span<std::byte, kSize> bytes() {
    return std::as_writable_bytes(std::span(words));
  }
  bool operator==(const Layout&) const = default;

  std::array<uint32_t, kSize / 4> words{};

 protected:
  template <typename T, Bits kField>
  [[nodiscard]] constexpr T Get() const {
    return static_cast<T>(Window<kField>() >> kShift<kField> & kField.max());
  }

  // Keeps the low bits of a value that is too wide, as PSNs and positions need.
  template <Bits kField>
  constexpr void Set(uint64_t value) {
    constexpr uint64_t kMask = kField.max() << kShift<kField>;
    uint64_t window = (Window<kField>() & ~kMask) | (value << kShift<kField> & kMask);
    if constexpr (kBig) window = __builtin_bswap64(window);
    words[kField.word()] = static_cast<uint32_t>(window);
    if constexpr (kTwoWords<kField>) words[kField.word() + 1] = static_cast<uint32_t>(window >> 32);
  }

 private:
  static constexpr bool kBig = kOrder == std::endian::big;
  template <Bits kField>
  static constexpr bool kTwoWords = kField.first % 32 + kField.width > 32;
  template <Bits kField>
  static constexpr unsigned kShift =
      kBig ? 64 - kField.first % 32 - kField.width : kField.first % 32;

  // The one or two words that hold a field, as a number.
  template <Bits kField>
  [[nodiscard]] constexpr uint64_t Window() const {
    uint64_t window = words[kField.word()];
    if constexpr (kTwoWords<kField>) window |= uint64_t{words[kField.word() + 1]} << 32;
    return kBig ? __builtin_bswap64(window) : window;
  }
};

// Copies a layout from memory of any alignment, which must hold all of it.
template <typename T>
T Load(const void* from) {
  T layout;
  std::memcpy(layout.words.data(), from, T::kBytes);
  return layout;
}

template <typename T>
void Store(void* to, const T& layout) {
  std::memcpy(to, layout.words.data(), T::kBytes);
}

}  // namespace belfry::abi
