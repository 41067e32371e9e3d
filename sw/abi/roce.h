// RoCEv2 frames: parsing, building, the ICRC and the names of opcodes. It shares nothing with the
// RTL, and tests/unit/abi holds it to frames captured from Linux.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sw/base/ip_address.h"

namespace belfry::roce {

// The low five bits of an opcode, and so the whole opcode of an RC packet.
// clang-format off
enum Opcode : uint8_t {
  kSendFirst, kSendMiddle, kSendLast, kSendLastImm, kSendOnly, kSendOnlyImm,
  kWriteFirst, kWriteMiddle, kWriteLast, kWriteLastImm, kWriteOnly, kWriteOnlyImm,
  kReadRequest, kReadFirst, kReadMiddle, kReadLast, kReadOnly,
  kAcknowledge, kAtomicAcknowledge, kCompareSwap, kFetchAdd,
  kSendLastInv = 0x16, kSendOnlyInv,
  kFlush = 0x1c, kAtomicWrite,
};
// clang-format on

// The top three bits of an opcode.
inline constexpr unsigned kRc = 0x00;
inline constexpr unsigned kUc = 0x20;
inline constexpr unsigned kUd = 0x60;
inline constexpr unsigned kXrc = 0xa0;
// A whole opcode: the congestion notification packet.
inline constexpr unsigned kCnp = 0x81;
// Another, from the manufacturer's range. `msn` packets are missing from `psn` on.
inline constexpr unsigned kGapReport = 0xd1;
inline constexpr unsigned kLongestGap = 32;
// Its syndrome.
inline constexpr unsigned kRequestsMissing = 0;
inline constexpr unsigned kResponsesMissing = 1;

// The low two bits of the traffic class.
enum Ecn : uint8_t { kNotEct, kEct1, kEct0, kCongested };

enum Syndrome : uint8_t {
  kAck = 0x1f,     // with no credit count
  kRnrNak = 0x20,  // plus the timer's code
  kSequenceNak = 0x60,
  kInvalidRequestNak,
  kAccessNak,
  kOperationNak,
};

inline constexpr uint16_t kUdpPort = 4791;
inline constexpr uint16_t kFirstSourcePort = 0xc000;
inline constexpr uint32_t kPsnMask = 0xffffff;
inline constexpr size_t kBthBytes = 12;
inline constexpr size_t kIcrcBytes = 4;
// Offsets in a frame of IPv4 with no VLAN tag. Locate finds them in any.
inline constexpr size_t kIpAt = 14;
inline constexpr size_t kUdpAt = 34;
inline constexpr size_t kBthAt = 42;

// How far `psn` is ahead of `base`; negative if it is behind.
constexpr int32_t PsnDistance(uint32_t psn, uint32_t base) {
  return static_cast<int32_t>((psn - base) << 8) >> 8;
}

// What an opcode says about its packet. All is false or zero for an unknown one.
struct OpcodeInfo {
  enum Kind : uint8_t {
    kUnknown,
    kSend,
    kWrite,
    kRead,
    kAtomic,
    kReadResponse,
    kAcknowledgement,
    kFlushRequest,
    kAtomicWriteRequest,
    kCongestionNotice,
    kGapNotice
  };
  enum Header : uint16_t {
    kDeth = 1 << 0,
    kReth = 1 << 1,
    kAtomicEth = 1 << 2,
    kAeth = 1 << 3,
    kAtomicAckEth = 1 << 4,
    kImmediate = 1 << 5,
    kIeth = 1 << 6,
    kXrcEth = 1 << 7,
    kFeth = 1 << 8,
    kCnpPadding = 1 << 9,
  };

  const char* name = nullptr;  // without its service
  Kind kind = kUnknown;
  bool first = false;  // of its message; an Only packet is both first and last
  bool last = false;
  unsigned headers = 0;  // the extension headers that follow the BTH

  [[nodiscard]] bool has(Header header) const { return (headers & header) != 0; }
  [[nodiscard]] size_t extension_bytes() const;
};
OpcodeInfo InfoOf(unsigned opcode);

// Such as "WRITE First", "UD SEND Only", "ACK" or "NAK (remote access error)".
std::string NameOf(unsigned opcode, unsigned syndrome = kAck);

// Only the fields of the opcode's headers count.
template <typename Payload>
struct BasicPacket {
  unsigned opcode = 0;
  uint32_t psn = 0;
  Payload payload;
  uint64_t address = 0;
  uint32_t key = 0;
  uint32_t length = 0;     // of the whole message, in a RETH
  uint32_t immediate = 0;  // or the key to invalidate
  unsigned syndrome = kAck;
  uint32_t msn = 0;
  uint64_t swap_add = 0;
  uint64_t compare = 0;
  uint64_t original = 0;
  bool ack_request = true;
  bool solicited = false;
  std::optional<unsigned> pad;  // to build a packet with another pad than its payload needs
  uint16_t pkey = 0xffff;
  uint32_t qkey = 0;
  uint32_t source_qpn = 0;
  uint32_t qpn = 0;
  uint32_t source_ip = 0;  // over IPv6, the low 32 bits
  uint32_t destination_ip = 0;
  uint16_t udp_source = kFirstSourcePort;
  uint8_t hop_limit = 64;
  uint8_t traffic_class = 0;
  uint32_t srqn = 0;
  uint8_t flush_placement = 0;  // 1: visible. 2: persistent
  uint8_t flush_level = 0;      // 0: the range. 1: the whole region
  bool ipv6 = false;
  uint8_t pcp = 0;  // a frame is built with a VLAN tag unless both of these are zero
  uint16_t vlan = 0;
  IpAddress::Prefix source_prefix = IpAddress::kIpv4Prefix;
  IpAddress::Prefix destination_prefix = IpAddress::kIpv4Prefix;
  size_t payload_bytes = 0;  // as parsed; `payload` is shorter if the frame was cut short

  [[nodiscard]] unsigned service() const { return opcode & 0xe0; }
  [[nodiscard]] unsigned operation() const { return opcode & 0x1f; }
  [[nodiscard]] OpcodeInfo info() const { return InfoOf(opcode); }
  [[nodiscard]] bool datagram() const { return service() == kUd; }
  [[nodiscard]] bool xrc() const { return service() == kXrc; }
  [[nodiscard]] bool reliable() const { return service() == kRc || xrc(); }
  [[nodiscard]] bool cnp() const { return opcode == kCnp; }
  [[nodiscard]] bool gap_report() const { return opcode == kGapReport; }
  [[nodiscard]] bool response() const {
    return reliable() && operation() >= kReadFirst && operation() <= kAtomicAcknowledge;
  }
  [[nodiscard]] bool acknowledge() const { return reliable() && operation() == kAcknowledge; }
  [[nodiscard]] bool nak() const { return acknowledge() && syndrome >= kRnrNak; }
  [[nodiscard]] bool rnr_nak() const { return nak() && syndrome < 2 * kRnrNak; }
  [[nodiscard]] std::string Name() const { return NameOf(opcode, syndrome); }
  [[nodiscard]] Ecn ecn() const { return static_cast<Ecn>(traffic_class & kCongested); }
  [[nodiscard]] IpAddress source() const { return {source_prefix, source_ip}; }
  [[nodiscard]] IpAddress destination() const { return {destination_prefix, destination_ip}; }
  void SetAddresses(const IpAddress& from, const IpAddress& to) {
    ipv6 = to.ipv6();
    source_prefix = from.prefix;
    source_ip = from.low;
    destination_prefix = to.prefix;
    destination_ip = to.low;
  }
};
using PacketView = BasicPacket<std::span<const uint8_t>>;  // points into its frame
using Packet = BasicPacket<std::vector<uint8_t>>;

// Where the headers of a frame begin.
struct Layout {
  bool ipv6 = false;
  size_t ip = 0;
  size_t udp = 0;
  size_t bth = 0;
};

// Nothing unless the frame is UDP to RoCE's port, over IPv4 or IPv6, with or without a VLAN tag,
// and holds a whole BTH.
std::optional<Layout> Locate(std::span<const uint8_t> frame);

// Takes whatever Locate does, and allocates nothing. `start` may be only the first bytes of a frame
// of `frame_bytes`; fields that lie past its end are zero.
std::optional<PacketView> Parse(std::span<const uint8_t> start, size_t frame_bytes);
inline std::optional<PacketView> Parse(std::span<const uint8_t> frame) {
  return Parse(frame, frame.size());
}
// The same, with a copy of the payload.
std::optional<Packet> ParseCopy(std::span<const uint8_t> frame);

// Why no sender may emit this frame, such as "its ICRC is wrong"; null if it is well formed.
const char* FindDefect(std::span<const uint8_t> frame);
// Whether the frame is as long as its IP header says, and has the right ICRC there.
bool IsIntact(std::span<const uint8_t> frame);

// Between the MAC addresses that MacOf gives. A CNP gets its BECN bit, and no PSN or AckReq.
std::vector<uint8_t> BuildFrame(const Packet& packet);
// Rewrites the IPv4 checksum and the last four bytes, the ICRC, of a frame that was changed. If
// Locate no longer takes the frame, it is sealed as IPv4 with no tag.
void Seal(std::span<uint8_t> frame);

// Marks a RoCE frame as a congested switch would, if it is ECN-capable. Returns whether it was.
bool MarkCongested(std::span<uint8_t> frame);
// 0 to 7: that of the VLAN tag, or without one the top three bits of the traffic class.
unsigned PriorityOf(std::span<const uint8_t> frame);

uint64_t DestinationMac(std::span<const uint8_t> frame);
uint64_t SourceMac(std::span<const uint8_t> frame);

// Of an IPv4 or IPv6 packet without its last four bytes. Its low byte is sent first.
uint32_t Icrc(std::span<const uint8_t> ip_packet);
// Up to eight bytes. Those past the end count as zero.
uint64_t BigEndian(std::span<const uint8_t> bytes, size_t offset, size_t size);

}  // namespace belfry::roce
