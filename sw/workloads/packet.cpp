#include "sw/workloads/packet.h"

#include <zlib.h>

#include <algorithm>
#include <stdexcept>
#include <string>

namespace belfry::workloads {
namespace {

constexpr size_t kIcrcBytes = 4;
constexpr size_t kBthBytes = 12;
constexpr uint16_t kRocePort = 4791;
constexpr uint64_t kMacPrefix = 0x020000000000;

// Visits the extension headers' fields in wire order, as (field, bytes).
template <typename SomePacket, typename Visit>
void VisitExtensions(SomePacket& packet, Visit visit) {
  const auto is = [&](std::initializer_list<unsigned> opcodes) {
    return std::ranges::count(opcodes, packet.opcode & 0x1f) != 0;
  };
  if ((packet.opcode & 0xe0) == kUd) {
    visit(packet.qkey, 4);
    visit(packet.source_qpn, 4);
  }
  if (is({kWriteFirst, kWriteOnly, kWriteOnlyImm, kReadRequest, kCompareSwap, kFetchAdd})) {
    visit(packet.address, 8);
    visit(packet.key, 4);
    if (is({kCompareSwap, kFetchAdd})) {
      visit(packet.swap_add, 8);
      visit(packet.compare, 8);
    } else {
      visit(packet.length, 4);
    }
  }
  if (is({kReadFirst, kReadLast, kReadOnly, kAcknowledge, kAtomicAcknowledge})) {
    visit(packet.syndrome, 1);
    visit(packet.msn, 3);
  }
  if (is({kAtomicAcknowledge})) visit(packet.original, 8);
  if (is({kSendLastImm, kSendOnlyImm, kWriteLastImm, kWriteOnlyImm, kSendLastInv, kSendOnlyInv})) {
    visit(packet.immediate, 4);
  }
}

void Store(Data& frame, size_t offset, size_t size, uint64_t value) {
  for (size_t i = 0; i < size; ++i) frame.at(offset + i) = value >> (8 * (size - 1 - i));
}

void Append(Data& frame, uint64_t value, size_t size) {
  frame.resize(frame.size() + size);
  Store(frame, frame.size() - size, size, value);
}

uint16_t IpChecksum(std::span<const uint8_t> frame) {
  uint64_t sum = 0;
  for (size_t offset = kIpAt; offset < kUdpAt; offset += 2) sum += BigEndian(frame, offset, 2);
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  return ~sum;
}

void Demand(bool condition, const char* rule) {
  if (!condition) throw std::runtime_error(std::string("a frame has a wrong ") + rule);
}

}  // namespace

uint64_t BigEndian(std::span<const uint8_t> bytes, size_t offset, size_t size) {
  Demand(offset + size <= bytes.size(), "size");
  uint64_t value = 0;
  for (const uint8_t byte : bytes.subspan(offset, size)) value = value << 8 | byte;
  return value;
}

uint32_t Icrc(std::span<const uint8_t> ip_packet) {
  constexpr size_t kPrefix = 8;
  Data input(kPrefix, 0xff);
  input.insert(input.end(), ip_packet.begin(), ip_packet.end());
  // TOS, TTL, the two checksums and byte 4 of the BTH.
  for (const size_t offset : {1, 8, 10, 11, 26, 27, 32}) input.at(kPrefix + offset) = 0xff;
  return crc32(0, input.data(), input.size());
}

void Seal(Data& frame) {
  Store(frame, kIpAt + 10, 2, 0);
  Store(frame, kIpAt + 10, 2, IpChecksum(frame));
  const size_t end = frame.size() - kIcrcBytes;
  Store(frame, end, 4, __builtin_bswap32(Icrc(std::span(frame).first(end).subspan(kIpAt))));
}

Data BuildFrame(const Packet& packet) {
  const unsigned pad = packet.pad.value_or(-packet.payload.size() % 4);
  Data frame;
  Append(frame, kMacPrefix | packet.destination_ip, 6);
  Append(frame, kMacPrefix | packet.source_ip, 6);
  Append(frame, 0x0800, 2);
  Append(frame, 0x4500'0000'0000'4000, 8);
  Append(frame, 0x4011'0000, 4);
  Append(frame, packet.source_ip, 4);
  Append(frame, packet.destination_ip, 4);
  Append(frame, 0xc000'0000 | kRocePort, 4);
  Append(frame, 0, 4);
  Append(frame, packet.opcode, 1);
  Append(frame, (packet.solicited ? 0x80 : 0) | pad << 4, 1);
  Append(frame, packet.pkey, 2);
  Append(frame, packet.qpn, 4);
  Append(frame, (packet.ack_request ? 0x8000'0000 : 0) | (packet.psn & 0xffffff), 4);
  VisitExtensions(packet, [&](uint64_t field, size_t size) { Append(frame, field, size); });
  frame.insert(frame.end(), packet.payload.begin(), packet.payload.end());
  frame.resize(frame.size() + pad + kIcrcBytes);
  Store(frame, kIpAt + 2, 2, frame.size() - kIpAt);
  Store(frame, kUdpAt + 4, 2, frame.size() - kUdpAt);
  Seal(frame);
  return frame;
}

Packet ParseFrame(std::span<const uint8_t> frame) {
  const auto field = [&](size_t offset, size_t size) {
    return static_cast<uint32_t>(BigEndian(frame, offset, size));
  };
  Demand(field(12, 2) == 0x0800 && field(kIpAt, 1) == 0x45, "EtherType or IP version");
  const size_t size = kIpAt + field(kIpAt + 2, 2);
  Demand(frame.size() == size || (size < 60 && frame.size() == 60), "IP length");
  frame = frame.first(size);
  Demand(field(kIpAt + 6, 2) == 0x4000 && field(kIpAt + 9, 1) == 17, "IP flags or protocol");
  Demand(IpChecksum(frame) == 0, "IP checksum");
  Demand(field(kUdpAt, 2) >= 0xc000 && field(kUdpAt + 2, 2) == kRocePort, "UDP port");
  Demand(field(kUdpAt + 4, 2) == size - kUdpAt && field(kUdpAt + 6, 2) == 0, "UDP length or sum");
  Demand((field(kBthAt + 1, 1) & 0x0f) == 0 && field(kBthAt + 4, 1) == 0 &&
             (field(kBthAt + 8, 1) & 0x7f) == 0,
         "version or reserved bit");
  const size_t end = size - kIcrcBytes;
  Demand(__builtin_bswap32(field(end, 4)) == Icrc(frame.first(end).subspan(kIpAt)), "ICRC");

  const unsigned pad = field(kBthAt + 1, 1) >> 4 & 3;
  Packet packet = {.opcode = field(kBthAt, 1),
                   .psn = field(kBthAt + 9, 3),
                   .ack_request = field(kBthAt + 8, 1) != 0,
                   .solicited = field(kBthAt + 1, 1) >= 0x80,
                   .pkey = static_cast<uint16_t>(field(kBthAt + 2, 2)),
                   .qpn = field(kBthAt + 5, 3),
                   .source_ip = field(kIpAt + 12, 4),
                   .destination_ip = field(kIpAt + 16, 4)};
  size_t offset = kBthAt + kBthBytes;
  VisitExtensions(packet, [&](auto& value, size_t bytes) {
    value = BigEndian(frame, offset, bytes);
    offset += bytes;
  });
  Demand(offset + pad <= end && (end - offset) % 4 == 0 && field(end - pad, pad) == 0, "pad");
  const auto payload = frame.subspan(offset, end - pad - offset);
  packet.payload.assign(payload.begin(), payload.end());
  return packet;
}

}  // namespace belfry::workloads
