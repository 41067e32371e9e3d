#include "sw/abi/roce.h"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace belfry::roce {
namespace {

using Bytes = std::span<const uint8_t>;
using enum OpcodeInfo::Kind;
using enum OpcodeInfo::Header;

constexpr size_t kEtherTypeAt = 12;
constexpr uint16_t kIpv4Type = 0x0800;
constexpr uint16_t kIpv6Type = 0x86dd;
constexpr uint16_t kVlanType = 0x8100;
constexpr size_t kVlanBytes = 4;
constexpr size_t kShortestFrame = 60;  // Ethernet pads to this
constexpr uint64_t kMacPrefix = 0x0200'0000'0000;
constexpr uint8_t kUdpProtocol = 17;

// A field of a header: its offset there, its size in bytes, and which of those bits it has.
struct Field {
  size_t offset;
  size_t size;
  uint64_t mask = ~uint64_t{0};
};

namespace ethernet {
constexpr Field kDestination{0, 6}, kSource{6, 6}, kType{kEtherTypeAt, 2};
}  // namespace ethernet
namespace ipv4 {
constexpr size_t kBytes = 20;
constexpr Field kVersionAndLength{0, 1}, kTos{1, 1}, kTotalLength{2, 2}, kFragment{6, 2},
    kTtl{8, 1}, kProtocol{9, 1}, kChecksum{10, 2}, kSource{12, 4}, kDestination{16, 4};
constexpr uint8_t kWithoutOptions = 0x45;
constexpr uint16_t kDontFragment = 0x4000;
}  // namespace ipv4
namespace ipv6 {
constexpr size_t kBytes = 40;
constexpr Field kVersion{0, 1, 0xf0}, kTrafficClass{0, 2, 0x0ff0}, kClassAndFlow{0, 4, 0x0fff'ffff},
    kPayloadLength{4, 2}, kNextHeader{6, 1}, kHopLimit{7, 1};
}  // namespace ipv6
namespace udp {
constexpr size_t kBytes = 8;
constexpr Field kSourcePort{0, 2}, kDestinationPort{2, 2}, kLength{4, 2}, kChecksum{6, 2};
}  // namespace udp
namespace bth {
constexpr Field kOpcode{0, 1}, kSolicited{1, 1, 0x80}, kPad{1, 1, 0x30}, kVersion{1, 1, 0x0f},
    kPkey{2, 2}, kCongestion{4, 1}, kQpn{5, 3}, kAckRequest{8, 1, 0x80}, kReserved{8, 1, 0x7f},
    kPsn{9, 3};
}  // namespace bth

constexpr auto kOperations = std::to_array<OpcodeInfo>({
    {"SEND First", kSend, true, false},
    {"SEND Middle", kSend, false, false},
    {"SEND Last", kSend, false, true},
    {"SEND Last with Immediate", kSend, false, true, kImmediate},
    {"SEND Only", kSend, true, true},
    {"SEND Only with Immediate", kSend, true, true, kImmediate},
    {"WRITE First", kWrite, true, false, kReth},
    {"WRITE Middle", kWrite, false, false},
    {"WRITE Last", kWrite, false, true},
    {"WRITE Last with Immediate", kWrite, false, true, kImmediate},
    {"WRITE Only", kWrite, true, true, kReth},
    {"WRITE Only with Immediate", kWrite, true, true, kReth | kImmediate},
    {"READ Request", kRead, true, true, kReth},
    {"READ Response First", kReadResponse, true, false, kAeth},
    {"READ Response Middle", kReadResponse, false, false},
    {"READ Response Last", kReadResponse, false, true, kAeth},
    {"READ Response Only", kReadResponse, true, true, kAeth},
    {"ACK", kAcknowledgement, true, true, kAeth},
    {"Atomic ACK", kAcknowledgement, true, true, kAeth | kAtomicAckEth},
    {"COMPARE_SWAP", kAtomic, true, true, kAtomicEth},
    {"FETCH_ADD", kAtomic, true, true, kAtomicEth},
    {},
    {"SEND Last with Invalidate", kSend, false, true, kIeth},
    {"SEND Only with Invalidate", kSend, true, true, kIeth},
});

constexpr std::array kNakNames = {"PSN sequence error", "invalid request", "remote access error",
                                  "remote operational error"};

[[gnu::always_inline]] inline uint64_t Get(Bytes frame, size_t header, Field field) {
  return (BigEndian(frame, header + field.offset, field.size) & field.mask) >>
         __builtin_ctzll(field.mask);
}

void Put(std::span<uint8_t> frame, size_t header, Field field, uint64_t value) {
  const size_t at = header + field.offset;
  value = (value << __builtin_ctzll(field.mask) & field.mask) |
          (BigEndian(frame, at, field.size) & ~field.mask);
  for (size_t i = 0; i < field.size; ++i) frame[at + i] = value >> (8 * (field.size - 1 - i));
}

// Visits the extension headers' fields in wire order, as (field, bytes).
template <typename SomePacket, typename Visit>
void VisitExtensions(SomePacket& packet, const OpcodeInfo& info, Visit visit) {
  if (info.has(kDeth)) {
    visit(packet.qkey, 4);
    visit(packet.source_qpn, 4);
  }
  if (info.has(kReth) || info.has(kAtomicEth)) {
    visit(packet.address, 8);
    visit(packet.key, 4);
  }
  if (info.has(kReth)) visit(packet.length, 4);
  if (info.has(kAtomicEth)) {
    visit(packet.swap_add, 8);
    visit(packet.compare, 8);
  }
  if (info.has(kAeth)) {
    visit(packet.syndrome, 1);
    visit(packet.msn, 3);
  }
  if (info.has(kAtomicAckEth)) visit(packet.original, 8);
  if (info.has(kImmediate) || info.has(kIeth)) visit(packet.immediate, 4);
}

uint16_t IpChecksum(Bytes frame, size_t ip) {
  uint64_t sum = 0;
  for (size_t at = ip; at < ip + ipv4::kBytes; at += 2) sum += BigEndian(frame, at, 2);
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  return ~sum;
}

// Where the IP header says that the packet ends.
size_t EndOf(Bytes frame, const Layout& layout) {
  return layout.ipv6 ? layout.udp + Get(frame, layout.ip, ipv6::kPayloadLength)
                     : layout.ip + Get(frame, layout.ip, ipv4::kTotalLength);
}

uint32_t IcrcOf(Bytes ip_packet, bool over_ipv6) {
  // Eight bytes of ones stand for InfiniBand's local route header.
  constexpr size_t kIp = 8;
  constexpr uint64_t kOnes = ~uint64_t{0};
  const size_t udp_at = kIp + (over_ipv6 ? ipv6::kBytes : ipv4::kBytes);
  const size_t bth_at = udp_at + udp::kBytes;
  const size_t header_bytes = std::min(bth_at + kBthBytes - kIp, ip_packet.size());
  std::array<uint8_t, kIp + ipv6::kBytes + udp::kBytes + kBthBytes> masked{};
  std::fill_n(masked.begin(), kIp, 0xff);
  std::copy_n(ip_packet.begin(), header_bytes, masked.begin() + kIp);
  // What a switch or router may change counts as ones.
  if (over_ipv6) {
    for (const Field field : {ipv6::kClassAndFlow, ipv6::kHopLimit}) Put(masked, kIp, field, kOnes);
  } else {
    for (const Field field : {ipv4::kTos, ipv4::kTtl, ipv4::kChecksum}) {
      Put(masked, kIp, field, kOnes);
    }
  }
  Put(masked, udp_at, udp::kChecksum, kOnes);
  Put(masked, bth_at, bth::kCongestion, kOnes);
  const Bytes rest = ip_packet.subspan(header_bytes);
  return crc32(crc32(0, masked.data(), kIp + header_bytes), rest.data(), rest.size());
}

template <typename Payload>
std::optional<BasicPacket<Payload>> ParseAs(Bytes start, size_t frame_bytes) {
  const auto layout = Locate(start);
  if (!layout) return std::nullopt;
  BasicPacket<Payload> packet;
  packet.opcode = Get(start, layout->bth, bth::kOpcode);
  packet.psn = Get(start, layout->bth, bth::kPsn);
  packet.ack_request = Get(start, layout->bth, bth::kAckRequest) != 0;
  packet.solicited = Get(start, layout->bth, bth::kSolicited) != 0;
  packet.pkey = Get(start, layout->bth, bth::kPkey);
  packet.qpn = Get(start, layout->bth, bth::kQpn);
  packet.udp_source = Get(start, layout->udp, udp::kSourcePort);
  packet.hop_limit = Get(start, layout->ip, layout->ipv6 ? ipv6::kHopLimit : ipv4::kTtl);
  packet.traffic_class = Get(start, layout->ip, layout->ipv6 ? ipv6::kTrafficClass : ipv4::kTos);
  if (!layout->ipv6) {
    packet.source_ip = Get(start, layout->ip, ipv4::kSource);
    packet.destination_ip = Get(start, layout->ip, ipv4::kDestination);
  }
  size_t at = layout->bth + kBthBytes;
  VisitExtensions(packet, packet.info(), [&](auto& value, size_t bytes) {
    value = BigEndian(start, at, bytes);
    at += bytes;
  });
  const size_t end = std::min(frame_bytes, EndOf(start, *layout));
  packet.payload_bytes = end - std::min(end, at + Get(start, layout->bth, bth::kPad) + kIcrcBytes);
  const Bytes rest = start.subspan(std::min(at, start.size()));
  const Bytes payload = rest.first(std::min(packet.payload_bytes, rest.size()));
  packet.payload = Payload(payload.begin(), payload.end());
  return packet;
}

}  // namespace

size_t OpcodeInfo::extension_bytes() const {
  size_t total = 0;
  const PacketView any;
  VisitExtensions(any, *this, [&](uint64_t /*field*/, size_t bytes) { total += bytes; });
  return total;
}

OpcodeInfo InfoOf(unsigned opcode) {
  const PacketView packet{.opcode = opcode};
  if (packet.service() > kUd || packet.operation() >= kOperations.size()) return {};
  OpcodeInfo info = kOperations[packet.operation()];
  if (packet.datagram()) info.headers |= kDeth;
  return info;
}

std::string NameOf(unsigned opcode, unsigned syndrome) {
  const PacketView packet{.opcode = opcode, .syndrome = syndrome};
  if (packet.rnr_nak()) return "RNR NAK";
  if (packet.nak()) {
    const unsigned code = syndrome - kSequenceNak;
    return code < kNakNames.size() ? fmt::format("NAK ({})", kNakNames[code])
                                   : fmt::format("NAK (syndrome {:#x})", syndrome);
  }
  const char* name = packet.info().name;
  if (name == nullptr) return fmt::format("opcode {:#x}", opcode);
  if (packet.datagram()) return fmt::format("UD {}", name);
  return packet.service() == kUc ? fmt::format("UC {}", name) : name;
}

std::optional<Layout> Locate(Bytes frame) {
  const bool tagged = BigEndian(frame, kEtherTypeAt, 2) == kVlanType;
  const size_t ip = kIpAt + (tagged ? kVlanBytes : 0);
  const uint64_t type = BigEndian(frame, ip - 2, 2);
  if (type != kIpv4Type && type != kIpv6Type) return std::nullopt;
  const bool over_ipv6 = type == kIpv6Type;
  const size_t udp_at = ip + (over_ipv6 ? ipv6::kBytes : ipv4::kBytes);
  if (frame.size() < udp_at + udp::kBytes + kBthBytes ||
      Get(frame, ip, over_ipv6 ? ipv6::kNextHeader : ipv4::kProtocol) != kUdpProtocol ||
      Get(frame, udp_at, udp::kDestinationPort) != kUdpPort) {
    return std::nullopt;
  }
  return Layout{over_ipv6, ip, udp_at, udp_at + udp::kBytes};
}

std::optional<PacketView> Parse(Bytes start, size_t frame_bytes) {
  return ParseAs<Bytes>(start, frame_bytes);
}

std::optional<Packet> ParseCopy(Bytes frame) {
  return ParseAs<std::vector<uint8_t>>(frame, frame.size());
}

const char* FindDefect(Bytes frame) {
  const auto layout = Locate(frame);
  if (!layout) return "it is not a RoCEv2 frame";
  const auto [over_ipv6, ip, udp_at, bth_at] = *layout;
  const size_t size = EndOf(frame, *layout);
  if (frame.size() != size && (size > kShortestFrame || frame.size() != kShortestFrame)) {
    return "its IP length is wrong";
  }
  if (over_ipv6) {
    if (Get(frame, ip, ipv6::kVersion) != 6) return "its IP version is wrong";
  } else {
    if (Get(frame, ip, ipv4::kVersionAndLength) != ipv4::kWithoutOptions) {
      return "its IP version or header length is wrong";
    }
    if (Get(frame, ip, ipv4::kFragment) != ipv4::kDontFragment) return "its IP flags are wrong";
    if (IpChecksum(frame, ip) != 0) return "its IP checksum is wrong";
  }
  if (udp_at + Get(frame, udp_at, udp::kLength) != size) return "its UDP length is wrong";
  if (Get(frame, udp_at, udp::kChecksum) != 0) return "its UDP checksum is not zero";
  for (const Field field : {bth::kVersion, bth::kCongestion, bth::kReserved}) {
    if (Get(frame, bth_at, field) != 0) return "its BTH has a version or a reserved bit set";
  }
  const size_t payload_at =
      bth_at + kBthBytes + InfoOf(Get(frame, bth_at, bth::kOpcode)).extension_bytes();
  const size_t pad = Get(frame, bth_at, bth::kPad);
  if (payload_at + pad + kIcrcBytes > size) return "it is too short for its headers";
  const size_t end = size - kIcrcBytes;
  if ((end - payload_at) % 4 != 0 || BigEndian(frame, end - pad, pad) != 0) {
    return "its pad is wrong";
  }
  return IsIntact(frame) ? nullptr : "its ICRC is wrong";
}

bool IsIntact(Bytes frame) {
  const auto layout = Locate(frame);
  if (!layout) return false;
  const size_t end = EndOf(frame, *layout) - kIcrcBytes;
  return end >= layout->bth + kBthBytes && end + kIcrcBytes <= frame.size() &&
         __builtin_bswap32(BigEndian(frame, end, kIcrcBytes)) ==
             IcrcOf(frame.first(end).subspan(layout->ip), layout->ipv6);
}

std::vector<uint8_t> BuildFrame(const Packet& packet) {
  const OpcodeInfo info = packet.info();
  const unsigned pad = packet.pad.value_or(-packet.payload.size() % 4);
  size_t at = kBthAt + kBthBytes;
  std::vector<uint8_t> frame(at + info.extension_bytes() + packet.payload.size() + pad +
                             kIcrcBytes);
  Put(frame, 0, ethernet::kDestination, kMacPrefix | packet.destination_ip);
  Put(frame, 0, ethernet::kSource, kMacPrefix | packet.source_ip);
  Put(frame, 0, ethernet::kType, kIpv4Type);
  Put(frame, kIpAt, ipv4::kVersionAndLength, ipv4::kWithoutOptions);
  Put(frame, kIpAt, ipv4::kTotalLength, frame.size() - kIpAt);
  Put(frame, kIpAt, ipv4::kFragment, ipv4::kDontFragment);
  Put(frame, kIpAt, ipv4::kTtl, packet.hop_limit);
  Put(frame, kIpAt, ipv4::kTos, packet.traffic_class);
  Put(frame, kIpAt, ipv4::kProtocol, kUdpProtocol);
  Put(frame, kIpAt, ipv4::kSource, packet.source_ip);
  Put(frame, kIpAt, ipv4::kDestination, packet.destination_ip);
  Put(frame, kUdpAt, udp::kSourcePort, packet.udp_source);
  Put(frame, kUdpAt, udp::kDestinationPort, kUdpPort);
  Put(frame, kUdpAt, udp::kLength, frame.size() - kUdpAt);
  Put(frame, kBthAt, bth::kOpcode, packet.opcode);
  Put(frame, kBthAt, bth::kSolicited, packet.solicited);
  Put(frame, kBthAt, bth::kPad, pad);
  Put(frame, kBthAt, bth::kPkey, packet.pkey);
  Put(frame, kBthAt, bth::kQpn, packet.qpn);
  Put(frame, kBthAt, bth::kAckRequest, packet.ack_request);
  Put(frame, kBthAt, bth::kPsn, packet.psn);
  VisitExtensions(packet, info, [&](uint64_t value, size_t bytes) {
    Put(frame, at, {0, bytes}, value);
    at += bytes;
  });
  std::ranges::copy(packet.payload, &frame[at]);
  Seal(frame);
  return frame;
}

void Seal(std::span<uint8_t> frame) {
  const Layout layout = Locate(frame).value_or(Layout{false, kIpAt, kUdpAt, kBthAt});
  if (frame.size() < layout.udp) return;
  if (!layout.ipv6) {
    Put(frame, layout.ip, ipv4::kChecksum, 0);
    Put(frame, layout.ip, ipv4::kChecksum, IpChecksum(frame, layout.ip));
  }
  const size_t end = frame.size() - kIcrcBytes;
  const uint32_t icrc = IcrcOf(frame.first(end).subspan(layout.ip), layout.ipv6);
  Put(frame, end, {0, kIcrcBytes}, __builtin_bswap32(icrc));
}

uint64_t DestinationMac(Bytes frame) { return Get(frame, 0, ethernet::kDestination); }

uint32_t Icrc(Bytes ip_packet) { return IcrcOf(ip_packet, Get(ip_packet, 0, ipv6::kVersion) == 6); }

uint64_t BigEndian(Bytes bytes, size_t offset, size_t size) {
  uint64_t value = 0;
  if (size != 0 && offset + sizeof(value) <= bytes.size()) {
    std::memcpy(&value, &bytes[offset], sizeof(value));
    return __builtin_bswap64(value) >> (64 - (8 * size));
  }
  for (size_t at = offset; at < offset + size; ++at) {
    value = value << 8 | (at < bytes.size() ? bytes[at] : 0);
  }
  return value;
}

}  // namespace belfry::roce
