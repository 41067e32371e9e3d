#include "sw/driver/neighbour_frames.h"

#include <algorithm>
#include <cstddef>

namespace belfry::driver {
namespace {

using Bytes = std::span<const uint8_t>;
using Frame = std::vector<uint8_t>;

// Places are those in a frame without a VLAN tag.
struct Part {
  size_t at;
  size_t bytes;
};
constexpr Part kDestination{0, 6}, kSource{6, 6}, kEtherType{12, 2}, kTag{14, 2};
constexpr size_t kTagBytes = 4;
constexpr size_t kShortestFrame = 60;
constexpr uint16_t kVlanType = 0x8100;
constexpr uint16_t kVlanIdMask = 0xfff;
constexpr uint64_t kBroadcast = 0xffff'ffff'ffff;

namespace arp {
constexpr Part kKind{12, 8}, kOperation{20, 2}, kSenderMac{22, 6}, kSenderIp{28, 4},
    kTargetMac{32, 6}, kTargetIp{38, 4};
constexpr size_t kBytes = 42;
constexpr uint64_t kForIpv4 = 0x0806'0001'0800'0604;
constexpr uint16_t kRequest = 1, kReply = 2;
}  // namespace arp

namespace discovery {
constexpr Part kVersion{14, 1}, kLength{18, 2}, kNextHeader{20, 1}, kHopLimit{21, 1}, kType{54, 1},
    kCode{55, 1}, kChecksum{56, 2}, kFlags{58, 1};
constexpr size_t kSourceAt = 22, kDestinationAt = 38, kIcmpAt = 54, kTargetAt = 62, kOptionsAt = 78;
constexpr size_t kOptionUnit = 8;
constexpr uint16_t kIpv6Type = 0x86dd;
constexpr uint8_t kIcmp = 58;
constexpr uint8_t kOnLink = 255;  // a hop limit that no router has touched
constexpr uint8_t kSolicitation = 135, kAdvertisement = 136;
constexpr uint8_t kSourceMacOption = 1, kTargetMacOption = 2;
constexpr uint8_t kSolicited = 0x40, kOverride = 0x20;
constexpr IpAddress kAllNodes({0xff02'0000, 0, 0}, 1);
}  // namespace discovery

uint64_t Get(Bytes frame, Part part) {
  uint64_t value = 0;
  for (const uint8_t byte : frame.subspan(part.at, part.bytes)) value = value << 8 | byte;
  return value;
}

void Put(Frame& frame, Part part, uint64_t value) {
  for (size_t i = part.bytes; i-- > 0; value >>= 8) frame.at(part.at + i) = value & 0xff;
}

IpAddress AddressAt(Bytes frame, size_t at) {
  return IpAddress::FromBytes(frame.subspan(at).first<sizeof(IpAddress::Bytes)>());
}

// Zero for a frame that holds the right one. The addresses lie just before the ICMP message.
uint16_t IcmpChecksum(Bytes frame) {
  using namespace discovery;  // NOLINT(google-build-using-namespace)
  const size_t length = Get(frame, kLength);
  uint64_t sum = length + kIcmp;
  for (size_t at = kSourceAt; at < kIcmpAt + length; at += 2) sum += Get(frame, {at, 2});
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  return ~sum;
}

std::optional<NeighbourMessage> ParseArp(Bytes frame, uint32_t own) {
  if (Get(frame, arp::kKind) != arp::kForIpv4 || Get(frame, arp::kTargetIp) != own) {
    return std::nullopt;
  }
  return NeighbourMessage{Get(frame, arp::kOperation) == arp::kRequest, Get(frame, arp::kSenderMac),
                          static_cast<uint32_t>(Get(frame, arp::kSenderIp))};
}

std::optional<NeighbourMessage> ParseDiscovery(Bytes frame, const IpAddress& own) {
  using namespace discovery;  // NOLINT(google-build-using-namespace)
  const size_t end = kIcmpAt + Get(frame, kLength);
  if (end < kOptionsAt || end > frame.size() || (end - kOptionsAt) % kOptionUnit != 0) {
    return std::nullopt;
  }
  const uint64_t type = Get(frame, kType);
  if (Get(frame, kVersion) >> 4 != 6 || Get(frame, kNextHeader) != kIcmp ||
      Get(frame, kHopLimit) != kOnLink || (type != kSolicitation && type != kAdvertisement) ||
      Get(frame, kCode) != 0 || IcmpChecksum(frame) != 0) {
    return std::nullopt;
  }
  const bool request = type == kSolicitation;
  NeighbourMessage message{request, Get(frame, kSource),
                           AddressAt(frame, request ? kSourceAt : kTargetAt)};
  if (!message.ip.ipv6() || AddressAt(frame, request ? kTargetAt : kDestinationAt) != own) {
    return std::nullopt;
  }
  for (size_t at = kOptionsAt; at < end; at += kOptionUnit * frame[at + 1]) {
    if (frame[at + 1] == 0) return std::nullopt;
    if (frame[at] == (request ? kSourceMacOption : kTargetMacOption)) {
      message.mac = Get(frame, {at + 2, 6});
    }
  }
  return message;
}

Frame BuildArp(const NeighbourMessage& message, const Port& port) {
  Frame frame(arp::kBytes);
  Put(frame, kDestination, message.request ? kBroadcast : message.mac);
  Put(frame, arp::kKind, arp::kForIpv4);
  Put(frame, arp::kOperation, message.request ? arp::kRequest : arp::kReply);
  Put(frame, arp::kSenderMac, port.mac());
  Put(frame, arp::kSenderIp, port.ip);
  Put(frame, arp::kTargetMac, message.mac);
  Put(frame, arp::kTargetIp, message.ip.low);
  return frame;
}

Frame BuildDiscovery(const NeighbourMessage& message, const Port& port) {
  using namespace discovery;  // NOLINT(google-build-using-namespace)
  const IpAddress own = port.ipv6.value_or(IpAddress{});
  const IpAddress solicited_node({0xff02'0000, 0, 1}, 0xff00'0000 | message.ip.low);
  const bool defends = message.ip.unspecified();
  const IpAddress to = message.request ? solicited_node : (defends ? kAllNodes : message.ip);
  Frame frame(kOptionsAt + kOptionUnit);
  Put(frame, kDestination, to.multicast() ? MacOf(to) : message.mac);
  Put(frame, kEtherType, kIpv6Type);
  Put(frame, kVersion, 6 << 4);
  Put(frame, kLength, frame.size() - kIcmpAt);
  Put(frame, kNextHeader, kIcmp);
  Put(frame, kHopLimit, kOnLink);
  std::ranges::copy(own.bytes(), &frame[kSourceAt]);
  std::ranges::copy(to.bytes(), &frame[kDestinationAt]);
  Put(frame, kType, message.request ? kSolicitation : kAdvertisement);
  if (!message.request) Put(frame, kFlags, defends ? kOverride : kSolicited | kOverride);
  std::ranges::copy((message.request ? message.ip : own).bytes(), &frame[kTargetAt]);
  frame[kOptionsAt] = message.request ? kSourceMacOption : kTargetMacOption;
  frame[kOptionsAt + 1] = 1;
  Put(frame, {kOptionsAt + 2, 6}, port.mac());
  Put(frame, kChecksum, IcmpChecksum(frame));
  return frame;
}

}  // namespace

std::optional<NeighbourMessage> ParseNeighbourFrame(Bytes frame, const Port& port) {
  if (frame.size() < arp::kBytes + (port.vlan != 0 ? kTagBytes : 0)) return std::nullopt;
  Frame untagged(frame.begin(), frame.end());
  if (port.vlan != 0) {
    if (Get(frame, kEtherType) != kVlanType || (Get(frame, kTag) & kVlanIdMask) != port.vlan) {
      return std::nullopt;
    }
    untagged.erase(untagged.begin() + kEtherType.at, untagged.begin() + kEtherType.at + kTagBytes);
  }
  const auto message = port.ipv6 && Get(untagged, kEtherType) == discovery::kIpv6Type
                           ? ParseDiscovery(untagged, *port.ipv6)
                           : ParseArp(untagged, port.ip);
  const bool from_group = message && ((message->mac >> 40 & 1) != 0 || message->ip.multicast());
  return from_group ? std::nullopt : message;
}

Frame BuildNeighbourFrame(const NeighbourMessage& message, const Port& port) {
  Frame frame = message.ip.ipv6() ? BuildDiscovery(message, port) : BuildArp(message, port);
  Put(frame, kSource, port.mac());
  if (port.vlan != 0) {
    frame.insert(frame.begin() + kEtherType.at, kTagBytes, 0);
    Put(frame, kEtherType, kVlanType);
    Put(frame, kTag, port.vlan);
  }
  frame.resize(std::max(frame.size(), kShortestFrame));
  return frame;
}

}  // namespace belfry::driver
