#include "tb/analyze/packet.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "sw/abi/roce.h"
#include "tb/analyze/transaction_log.h"

namespace belfry::analyze {
namespace {

struct Operation {
  std::string_view name;
  unsigned extension_bytes;
};

constexpr auto kOperations = std::to_array<Operation>({
    {"SEND First", 0},
    {"SEND Middle", 0},
    {"SEND Last", 0},
    {"SEND Last with Immediate", 4},
    {"SEND Only", 0},
    {"SEND Only with Immediate", 4},
    {"WRITE First", 16},
    {"WRITE Middle", 0},
    {"WRITE Last", 0},
    {"WRITE Last with Immediate", 4},
    {"WRITE Only", 16},
    {"WRITE Only with Immediate", 20},
    {"READ Request", 16},
    {"READ Response First", 4},
    {"READ Response Middle", 0},
    {"READ Response Last", 4},
    {"READ Response Only", 4},
    {"ACK", 4},
    {"Atomic ACK", 12},
    {"COMPARE_SWAP", 28},
    {"FETCH_ADD", 28},
    {"", 0},
    {"SEND Last with Invalidate", 4},
    {"SEND Only with Invalidate", 4},
});

constexpr auto kNaks = std::to_array<std::string_view>(
    {"PSN sequence error", "invalid request", "remote access error", "remote operational error"});

Operation OperationOf(uint8_t opcode) {
  const unsigned index = opcode & 0x1f;
  return opcode < 0x80 && index < kOperations.size() ? kOperations[index] : Operation{};
}

uint32_t BigEndian(std::span<const uint8_t> bytes, size_t offset, size_t size) {
  return __builtin_bswap32(Load<uint32_t>(bytes, offset)) >> (32 - (8 * size));
}

}  // namespace

std::optional<Packet> Packet::Parse(std::span<const uint8_t> headers, uint64_t frame_bytes) {
  if (!roce::Locate(headers)) return std::nullopt;
  constexpr size_t kBth = roce::kBthAt;
  constexpr size_t kExtension = kBth + 12;
  constexpr size_t kIcrcBytes = 4;
  Packet packet{.source_ip = BigEndian(headers, 26, 4),
                .destination_ip = BigEndian(headers, 30, 4),
                .opcode = headers[kBth],
                .syndrome = Load<uint8_t>(headers, kExtension),
                .solicited = (headers[kBth + 1] & 0x80) != 0,
                .ack_request = (headers[kBth + 8] & 0x80) != 0,
                .qpn = BigEndian(headers, kBth + 5, 3),
                .source_qpn = BigEndian(headers, kExtension + 5, 3),
                .psn = BigEndian(headers, kBth + 9, 3)};
  const uint64_t overhead = kExtension + OperationOf(packet.opcode).extension_bytes +
                            (packet.datagram() ? 8 : 0) + (headers[kBth + 1] >> 4 & 3) + kIcrcBytes;
  const uint64_t size = std::min<uint64_t>(frame_bytes, 14 + BigEndian(headers, 16, 2));
  packet.payload_bytes = size - std::min(size, overhead);
  return packet;
}

std::string Packet::Name() const {
  if (rnr_nak()) return "RNR NAK";
  if (nak()) {
    const size_t code = syndrome - size_t{0x60};
    return code < kNaks.size() ? fmt::format("NAK ({})", kNaks[code])
                               : fmt::format("NAK (syndrome {:#x})", syndrome);
  }
  const std::string_view name = OperationOf(opcode).name;
  if (name.empty()) return fmt::format("opcode {:#x}", opcode);
  return fmt::format("{}{}", datagram() ? "UD " : (opcode >> 5 == 1 ? "UC " : ""), name);
}

std::string Packet::Detail() const {
  return fmt::format("PSN {:#x}{}, to QP {}{}{}", psn,
                     payload_bytes == 0 ? "" : ", " + Count(payload_bytes, "byte"), qpn,
                     solicited ? ", solicited" : "", ack_request ? ", asks for an ACK" : "");
}

}  // namespace belfry::analyze
