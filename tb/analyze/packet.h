// The headers of a RoCEv2 frame, for people.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace belfry::analyze {

inline constexpr uint32_t kPsnMask = 0xffffff;

// How far `psn` is ahead of `base`; negative if it is behind.
constexpr int32_t PsnDistance(uint32_t psn, uint32_t base) {
  return static_cast<int32_t>((psn - base) << 8) >> 8;
}

struct Packet {
  // Nothing if the frame is not RoCEv2 over IPv4.
  static std::optional<Packet> Parse(std::span<const uint8_t> headers, uint64_t frame_bytes);

  [[nodiscard]] bool datagram() const { return opcode >> 5 == 3; }
  [[nodiscard]] bool response() const { return opcode >= 0x0d && opcode <= 0x12; }
  [[nodiscard]] bool acknowledge() const { return opcode == 0x11; }
  [[nodiscard]] bool nak() const { return acknowledge() && syndrome >= 0x20; }
  [[nodiscard]] bool rnr_nak() const { return acknowledge() && syndrome >> 5 == 1; }
  // Such as "WRITE First", "ACK" or "NAK (remote access error)".
  [[nodiscard]] std::string Name() const;
  [[nodiscard]] std::string Detail() const;

  uint32_t source_ip = 0;
  uint32_t destination_ip = 0;
  uint8_t opcode = 0;
  uint8_t syndrome = 0;
  bool solicited = false;
  bool ack_request = false;
  uint32_t qpn = 0;
  uint32_t source_qpn = 0;  // of a datagram
  uint32_t psn = 0;
  uint64_t payload_bytes = 0;
};

}  // namespace belfry::analyze
