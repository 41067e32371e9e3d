#include "sw/abi/roce.h"

#include <endian.h>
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
constexpr uint8_t kUdpProtocol = 17;

// A field of a header: its offset there, its size in bytes, and which of those bits it has.
struct Field {
  size_t offset;
  size_t size;
  uint64_t mask = ~uint64_t{0};
};

namespace ethernet {
constexpr Field kDestination{0, 6}, kSource{6, 6}, kType{kEtherTypeAt, 2}, kPcp{14, 2, 0xe000},
    kVlan{14, 2, 0x0fff};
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
constexpr size_t kSourceAt = 8, kDestinationAt = 24;
}  // namespace ipv6
namespace udp {
constexpr size_t kBytes = 8;
constexpr Field kSourcePort{0, 2}, kDestinationPort{2, 2}, kLength{4, 2}, kChecksum{6, 2};
}  // namespace udp
namespace bth {
constexpr Field kOpcode{0, 1}, kSolicited{1, 1, 0x80}, kPad{1, 1, 0x30}, kVersion{1, 1, 0x0f},
    kPkey{2, 2}, kCongestion{4, 1}, kQpn{5, 3}, kAckRequest{8, 1, 0x80}, kReserved{8, 1, 0x7f},
    kPsn{9, 3};
constexpr uint8_t kBecn = 0x40;  // of kCongestion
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
    {},
    {},
    {},
    {},
    {"FLUSH", kFlushRequest, true, true, kFeth | kReth},
    {"ATOMIC WRITE", kAtomicWriteRequest, true, true, kReth},
});

constexpr std::array kNakNames = {"PSN sequence error", "invalid request", "remote access error",
                                  "remote operational error"};

// The checks parse every frame, and a field is one load unless it lies at the very end.
[[gnu::always_inline]] inline uint64_t Load(Bytes frame, size_t at, size_t size) {
  uint64_t word = 0;
  if (at + sizeof(word) > frame.size()) return BigEndian(frame, at, size);
  std::memcpy(&word, &frame[at], sizeof(word));
  return be64toh(word) >> (8 * (sizeof(word) - size));
}

[[gnu::always_inline]] inline uint64_t Get(Bytes frame, size_t header, Field field) {
  return (Load(frame, header + field.offset, field.size) & field.mask) >>
         __builtin_ctzll(field.mask);
}

[[gnu::always_inline]] inline void Put(std::span<uint8_t> frame, size_t header, Field field,
                                       uint64_t value) {
  const size_t at = header + field.offset;
  value = (value << __builtin_ctzll(field.mask) & field.mask) |
          (Load(frame, at, field.size) & ~field.mask);
  for (size_t i = 0; i < field.size; ++i) frame[at + i] = value >> (8 * (field.size - 1 - i));
}

// Visits the extension headers' fields in wire order, as (value, where it lies after the BTH).
// Returns the size of those headers.
template <typename SomePacket, typename Visit>
size_t VisitExtensions(SomePacket& packet, const OpcodeInfo& info, Visit visit_field) {
  constexpr size_t kCnpPaddingBytes = 16;
  size_t at = 0;
  const auto visit = [&](auto& value, size_t bytes, uint64_t mask = ~uint64_t{0}) {
    visit_field(value, Field{at, bytes, mask});
    at += bytes;
  };
  if (info.has(kXrcEth)) visit(packet.srqn, 4, 0xff'ffff);
  if (info.has(kFeth)) {
    visit_field(packet.flush_level, Field{at, 4, 0x30});
    visit(packet.flush_placement, 4, 0x0f);
  }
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
  return info.has(kCnpPadding) ? kCnpPaddingBytes : at;
}

uint16_t IpChecksum(Bytes frame, size_t ip) {
  uint64_t sum = 0;
  for (size_t at = ip; at < ip + ipv4::kBytes; at += 2) sum += Load(frame, at, 2);
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  return ~sum;
}

void SetIpChecksum(std::span<uint8_t> frame, size_t ip) {
  Put(frame, ip, ipv4::kChecksum, 0);
  Put(frame, ip, ipv4::kChecksum, IpChecksum(frame, ip));
}

Layout LayoutOf(bool tagged, bool over_ipv6) {
  const size_t ip = kIpAt + (tagged ? kVlanBytes : 0);
  const size_t udp_at = ip + (over_ipv6 ? ipv6::kBytes : ipv4::kBytes);
  return {over_ipv6, ip, udp_at, udp_at + udp::kBytes};
}

Field TrafficClassField(bool over_ipv6) { return over_ipv6 ? ipv6::kTrafficClass : ipv4::kTos; }

void PutIpHeader(std::span<uint8_t> frame, const Layout& layout, const Packet& packet) {
  const size_t ip = layout.ip;
  Put(frame, ip - 2, {0, 2}, layout.ipv6 ? kIpv6Type : kIpv4Type);
  Put(frame, ip, TrafficClassField(layout.ipv6), packet.traffic_class);
  if (layout.ipv6) {
    Put(frame, ip, ipv6::kVersion, 6);
    Put(frame, ip, ipv6::kPayloadLength, frame.size() - layout.udp);
    Put(frame, ip, ipv6::kNextHeader, kUdpProtocol);
    Put(frame, ip, ipv6::kHopLimit, packet.hop_limit);
    std::ranges::copy(packet.source().bytes(), &frame[ip + ipv6::kSourceAt]);
    std::ranges::copy(packet.destination().bytes(), &frame[ip + ipv6::kDestinationAt]);
    return;
  }
  Put(frame, ip, ipv4::kVersionAndLength, ipv4::kWithoutOptions);
  Put(frame, ip, ipv4::kTotalLength, frame.size() - ip);
  Put(frame, ip, ipv4::kFragment, ipv4::kDontFragment);
  Put(frame, ip, ipv4::kTtl, packet.hop_limit);
  Put(frame, ip, ipv4::kProtocol, kUdpProtocol);
  Put(frame, ip, ipv4::kSource, packet.source_ip);
  Put(frame, ip, ipv4::kDestination, packet.destination_ip);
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
  packet.traffic_class = Get(start, layout->ip, TrafficClassField(layout->ipv6));
  if (layout->ip != kIpAt) {
    packet.pcp = Get(start, 0, ethernet::kPcp);
    packet.vlan = Get(start, 0, ethernet::kVlan);
  }
  if (layout->ipv6) {
    const auto address = [&](size_t at) {
      return IpAddress::FromBytes(start.subspan(layout->ip + at).first<sizeof(IpAddress::Bytes)>());
    };
    packet.SetAddresses(address(ipv6::kSourceAt), address(ipv6::kDestinationAt));
    packet.ipv6 = true;
  } else {
    packet.source_ip = Get(start, layout->ip, ipv4::kSource);
    packet.destination_ip = Get(start, layout->ip, ipv4::kDestination);
  }
  const size_t extensions = layout->bth + kBthBytes;
  const size_t at =
      extensions + VisitExtensions(packet, packet.info(), [&](auto& value, Field field) {
        value = Get(start, extensions, field);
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
  const PacketView any;
  return VisitExtensions(any, *this, [](uint64_t /*value*/, Field /*field*/) {});
}

OpcodeInfo InfoOf(unsigned opcode) {
  const unsigned service = opcode & 0xe0;
  const unsigned operation = opcode & 0x1f;
  if (opcode == kCnp) return {"CNP", kCongestionNotice, true, true, kCnpPadding};
  if (opcode == kGapReport) return {"gap report", kGapNotice, true, true, kAeth};
  if ((service > kUd && service != kXrc) || operation >= kOperations.size()) return {};
  OpcodeInfo info = kOperations[operation];
  if (service == kUd) info.headers |= kDeth;
  if (service == kXrc && info.kind != kUnknown && info.kind != kReadResponse &&
      info.kind != kAcknowledgement) {
    info.headers |= kXrcEth;
  }
  return info;
}

std::string NameOf(unsigned opcode, unsigned syndrome) {
  const PacketView packet{.opcode = opcode, .syndrome = syndrome};
  if (packet.xrc() && packet.info().name != nullptr) {
    return "XRC " + NameOf(packet.operation(), syndrome);
  }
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
  const bool tagged = Load(frame, kEtherTypeAt, 2) == kVlanType;
  const uint64_t type = Load(frame, kEtherTypeAt + (tagged ? kVlanBytes : 0), 2);
  if (type != kIpv4Type && type != kIpv6Type) return std::nullopt;
  const Layout layout = LayoutOf(tagged, type == kIpv6Type);
  if (frame.size() < layout.bth + kBthBytes ||
      Get(frame, layout.ip, layout.ipv6 ? ipv6::kNextHeader : ipv4::kProtocol) != kUdpProtocol ||
      Get(frame, layout.udp, udp::kDestinationPort) != kUdpPort) {
    return std::nullopt;
  }
  return layout;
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
  const bool cnp = Get(frame, bth_at, bth::kOpcode) == kCnp;
  if (Get(frame, bth_at, bth::kVersion) != 0 || Get(frame, bth_at, bth::kReserved) != 0 ||
      (Get(frame, bth_at, bth::kCongestion) & ~(cnp ? bth::kBecn : 0)) != 0) {
    return "its BTH has a version or a reserved bit set";
  }
  if (cnp && Get(frame, bth_at, bth::kCongestion) == 0) return "it is a CNP without BECN";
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
  const bool tagged = packet.vlan != 0 || packet.pcp != 0;
  const Layout layout = LayoutOf(tagged, packet.ipv6);
  const size_t extensions = layout.bth + kBthBytes;
  const size_t payload_at = extensions + info.extension_bytes();
  std::vector<uint8_t> frame(payload_at + packet.payload.size() + pad + kIcrcBytes);
  Put(frame, 0, ethernet::kDestination, MacOf(packet.destination()));
  Put(frame, 0, ethernet::kSource, MacOf(packet.source()));
  if (tagged) {
    Put(frame, 0, ethernet::kType, kVlanType);
    Put(frame, 0, ethernet::kPcp, packet.pcp);
    Put(frame, 0, ethernet::kVlan, packet.vlan);
  }
  PutIpHeader(frame, layout, packet);
  Put(frame, layout.udp, udp::kSourcePort, packet.udp_source);
  Put(frame, layout.udp, udp::kDestinationPort, kUdpPort);
  Put(frame, layout.udp, udp::kLength, frame.size() - layout.udp);
  Put(frame, layout.bth, bth::kOpcode, packet.opcode);
  Put(frame, layout.bth, bth::kPad, pad);
  Put(frame, layout.bth, bth::kPkey, packet.pkey);
  Put(frame, layout.bth, bth::kQpn, packet.qpn);
  if (packet.cnp()) {
    Put(frame, layout.bth, bth::kCongestion, bth::kBecn);
  } else {
    Put(frame, layout.bth, bth::kSolicited, packet.solicited);
    Put(frame, layout.bth, bth::kAckRequest, packet.ack_request);
    Put(frame, layout.bth, bth::kPsn, packet.psn);
  }
  VisitExtensions(packet, info,
                  [&](uint64_t value, Field field) { Put(frame, extensions, field, value); });
  std::ranges::copy(packet.payload, &frame[payload_at]);
  Seal(frame);
  return frame;
}

void Seal(std::span<uint8_t> frame) {
  const Layout layout = Locate(frame).value_or(LayoutOf(false, false));
  if (frame.size() < layout.udp) return;
  if (!layout.ipv6) SetIpChecksum(frame, layout.ip);
  const size_t end = frame.size() - kIcrcBytes;
  const uint32_t icrc = IcrcOf(frame.first(end).subspan(layout.ip), layout.ipv6);
  Put(frame, end, {0, kIcrcBytes}, __builtin_bswap32(icrc));
}

bool MarkCongested(std::span<uint8_t> frame) {
  const auto layout = Locate(frame);
  if (!layout) return false;
  const Field field = TrafficClassField(layout->ipv6);
  const uint64_t traffic_class = Get(frame, layout->ip, field);
  if ((traffic_class & kCongested) == kNotEct) return false;
  Put(frame, layout->ip, field, traffic_class | kCongested);
  if (!layout->ipv6) SetIpChecksum(frame, layout->ip);
  return true;
}

unsigned PriorityOf(Bytes frame) {
  const uint64_t type = Get(frame, 0, ethernet::kType);
  if (type == kVlanType) return Get(frame, 0, ethernet::kPcp);
  if (type != kIpv4Type && type != kIpv6Type) return 0;
  return Get(frame, kIpAt, TrafficClassField(type == kIpv6Type)) >> 5;
}

uint64_t DestinationMac(Bytes frame) { return Get(frame, 0, ethernet::kDestination); }
uint64_t SourceMac(Bytes frame) { return Get(frame, 0, ethernet::kSource); }

uint32_t Icrc(Bytes ip_packet) { return IcrcOf(ip_packet, Get(ip_packet, 0, ipv6::kVersion) == 6); }

uint64_t BigEndian(Bytes bytes, size_t offset, size_t size) {
  uint64_t value = 0;
  for (size_t at = offset; at < offset + size; ++at) {
    value = value << 8 | (at < bytes.size() ? bytes[at] : 0);
  }
  return value;
}

}  // namespace belfry::roce
