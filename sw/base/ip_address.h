// An IPv4 or IPv6 address, in the form of a GID: a.b.c.d is ::ffff:a.b.c.d.
#pragma once

#include <arpa/inet.h>

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace belfry {

struct IpAddress {
  // The upper 96 bits, as three numbers. The NIC keeps them apart from the rest.
  using Prefix = std::array<uint32_t, 3>;
  using Bytes = std::array<uint8_t, 16>;
  static constexpr Prefix kIpv4Prefix = {0, 0, 0xffff};

  constexpr IpAddress() = default;
  // Numbers stand for IPv4 addresses: 127.88.0.1 is 0x7f580001.
  constexpr IpAddress(uint32_t ipv4) : low(ipv4) {}  // NOLINT(google-explicit-constructor)
  constexpr IpAddress(const Prefix& upper, uint32_t lower) : prefix(upper), low(lower) {}

  static constexpr IpAddress FromBytes(std::span<const uint8_t, 16> bytes) {
    std::array<uint32_t, 4> words{};
    for (size_t i = 0; i < bytes.size(); ++i) words[i / 4] = words[i / 4] << 8 | bytes[i];
    return {{words[0], words[1], words[2]}, words[3]};
  }
  static constexpr IpAddress FromHalves(uint64_t upper, uint64_t lower) {
    return {{static_cast<uint32_t>(upper >> 32), static_cast<uint32_t>(upper),
             static_cast<uint32_t>(lower >> 32)},
            static_cast<uint32_t>(lower)};
  }
  static std::optional<IpAddress> Parse(const std::string& text) {
    in_addr ipv4{};
    if (inet_pton(AF_INET, text.c_str(), &ipv4) == 1) return ntohl(ipv4.s_addr);
    Bytes bytes{};
    if (inet_pton(AF_INET6, text.c_str(), bytes.data()) == 1) return FromBytes(bytes);
    return std::nullopt;
  }

  [[nodiscard]] constexpr bool ipv6() const { return prefix != kIpv4Prefix; }
  // In 127.0.0.0/8, which is where the hosts of a switch are.
  [[nodiscard]] constexpr bool loopback() const { return !ipv6() && low >> 24 == 127; }
  [[nodiscard]] constexpr bool multicast() const {
    return ipv6() ? prefix[0] >> 24 == 0xff : low >> 28 == 0xe;
  }
  // 0.0.0.0 or ::
  [[nodiscard]] constexpr bool unspecified() const {
    return low == 0 && (!ipv6() || prefix == Prefix{});
  }
  [[nodiscard]] constexpr uint64_t upper_half() const {
    return uint64_t{prefix[0]} << 32 | prefix[1];
  }
  [[nodiscard]] constexpr uint64_t lower_half() const { return uint64_t{prefix[2]} << 32 | low; }
  [[nodiscard]] constexpr Bytes bytes() const {
    Bytes result{};
    for (size_t i = 0; i < result.size(); ++i) {
      result[i] = static_cast<uint8_t>((i < 8 ? upper_half() : lower_half()) >> (56 - (i % 8 * 8)));
    }
    return result;
  }
  [[nodiscard]] std::string Text() const {
    std::array<char, INET6_ADDRSTRLEN> text{};
    const Bytes all = bytes();
    return inet_ntop(ipv6() ? AF_INET6 : AF_INET, &all[ipv6() ? 0 : 12], text.data(), text.size());
  }

  // NOLINTNEXTLINE(modernize-use-nullptr): it takes the comparisons with 0 for pointers
  constexpr auto operator<=>(const IpAddress&) const = default;

  Prefix prefix = kIpv4Prefix;
  uint32_t low = 0;
};

// A group's MAC address is the standard one. A host's is locally administered and holds the low
// bits of its IP address, so that Belfry's own hosts need resolve nothing.
constexpr uint64_t MacOf(const IpAddress& ip) {
  if (!ip.multicast()) return 0x0200'0000'0000 | ip.low;
  return ip.ipv6() ? 0x3333'0000'0000 | ip.low : 0x0100'5e00'0000 | (ip.low & 0x7f'ffff);
}

}  // namespace belfry
