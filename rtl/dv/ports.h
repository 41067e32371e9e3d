// Reads and drives a model's ports by the names of the RTL's own types.
//
// The build writes "rtl_types/PACKAGE.h" for each package, in namespace belfry::sv: cq_notice_t
// becomes the struct CqNotice, with the same members; NoticeArm becomes kNoticeArm, and NumQps
// kNumQps. Unions and packed arrays are plain numbers, or above 64 bits arrays of 32-bit words.
//
//   Put(rtl().doorbell_i, sv::CqDoorbell{.cq = 5, .arm = true});  // other members are zero
//   if (Get<sv::CqNotice>(rtl().notice_o).kind == sv::kNoticeArm) ...
#pragma once

#include <cstdint>
#include <type_traits>

namespace belfry::bench {
namespace detail {

template <typename T>
concept Struct = requires {
  T::kBits;
};

template <typename T>
concept Number = std::is_integral_v<T> || std::is_enum_v<T>;

template <typename Port>
bool Bit(const Port& port, unsigned at) {
  if constexpr (Number<Port>) {
    return (static_cast<uint64_t>(port) >> at & 1) != 0;
  } else {
    return (port[at / 32] >> at % 32 & 1) != 0;
  }
}

template <typename Port>
void SetBit(Port& port, unsigned at, bool value) {
  if (Bit(port, at) == value) return;
  if constexpr (Number<Port>) {
    port = static_cast<Port>(static_cast<uint64_t>(port) ^ uint64_t{1} << at);
  } else {
    port[at / 32] ^= 1U << at % 32;
  }
}

template <typename Port, typename T>
void Write(Port& port, const T& value, unsigned lsb, unsigned width) {
  if constexpr (Struct<T>) {
    T::ForEachMember(value, [&](const auto& member, unsigned at, unsigned bits) {
      Write(port, member, lsb + at, bits);
    });
  } else {
    for (unsigned i = 0; i < width; ++i) SetBit(port, lsb + i, Bit(value, i));
  }
}

template <typename Port, typename T>
void Read(const Port& port, T& value, unsigned lsb, unsigned width) {
  if constexpr (Struct<T>) {
    T::ForEachMember(value, [&](auto& member, unsigned at, unsigned bits) {
      Read(port, member, lsb + at, bits);
    });
  } else {
    for (unsigned i = 0; i < width; ++i) SetBit(value, i, Bit(port, lsb + i));
  }
}

}  // namespace detail

// `index` picks an element of a packed array. A member keeps the low bits of a value that is too
// wide for it.
template <detail::Struct T, typename Port>
void Put(Port& port, const T& value, unsigned index = 0) {
  static_assert(T::kBits <= 8 * sizeof(Port), "the port is too narrow for this type");
  detail::Write(port, value, index * T::kBits, T::kBits);
}

template <detail::Struct T, typename Port>
T Get(const Port& port, unsigned index = 0) {
  static_assert(T::kBits <= 8 * sizeof(Port), "the port is too narrow for this type");
  T value;
  detail::Read(port, value, index * T::kBits, T::kBits);
  return value;
}

// Byte `index` of a wide port or member: a beat of data, say.
template <typename Wide>
uint8_t ByteOf(const Wide& wide, unsigned index) {
  return static_cast<uint8_t>(wide[index / 4] >> 8 * (index % 4));
}

}  // namespace belfry::bench
