// The one table of where each field of a MAD lies, and the numbers that go into them.
#pragma once

#include <cstdint>

#include "sw/cm/mad.h"

namespace belfry::cm {

inline constexpr uint32_t kManagementQpn = 1;
inline constexpr uint32_t kManagementQkey = 0x80010000;
inline constexpr uint8_t kBaseVersion = 1;

enum class Method : uint8_t { kGet = 0x01, kSet = 0x02, kSend = 0x03, kGetResponse = 0x81 };
enum class MadStatus : uint16_t { kOk = 0, kUnsupported = 0x0c, kInvalidValue = 0x1c };

// Who a MAD is for. Only vendor classes 0x30 to 0x4f have an OUI.
struct MadClass {
  uint8_t number = 0;
  uint8_t version = 0;
  uint32_t oui = 0;

  [[nodiscard]] constexpr bool has_oui() const { return number >= 0x30 && number <= 0x4f; }
  bool operator==(const MadClass&) const = default;
};

inline constexpr MadClass kPerformanceClass{0x04, 1};
inline constexpr MadClass kConnectionClass{0x07, 2};
inline constexpr MadClass kStatisticsClass{0x30, 1, 0x02be1f};  // the device's own vendor class
inline constexpr MadClass kPingClass{0x32, 1, 0x001405};

// The attribute ids of the connection class.
enum class Message : uint16_t {
  kReq = 0x10,
  kMra = 0x11,
  kRej = 0x12,
  kRep = 0x13,
  kRtu = 0x14,
  kDreq = 0x15,
  kDrep = 0x16,
  kSidrReq = 0x17,
  kSidrRep = 0x18,
};

enum class Transport : uint8_t { kRc, kUc, kRd, kExtended };
enum class ExtendedTransport : uint8_t { kNone, kXrc };

// What an MRA or a REJ answers.
enum class Subject : uint8_t { kReq, kRep, kOther };

enum class Reason : uint16_t {
  kTimeout = 4,
  kInvalidCommId = 6,
  kInvalidServiceId = 8,
  kInvalidTransport = 9,
  kStale = 10,
  kInvalidGid = 12,
  kInvalidMtu = 26,
  kConsumer = 28,
  kVendorOption = 35,
};

enum class SidrStatus : uint8_t { kSuccess, kUnsupported, kRejected };

// clang-format off
namespace field {

constexpr Field At(unsigned byte, unsigned bit, unsigned width) { return {8 * byte + bit, width}; }
// A message's offsets count from the end of the header, and a counter's from byte 64.
constexpr Field Body(unsigned byte, unsigned bit, unsigned width) { return At(24 + byte, bit, width); }
constexpr Field BodyBytes(unsigned byte, unsigned count) { return Body(byte, 0, 8 * count); }
constexpr Field Counter(unsigned byte, unsigned width) { return At(64 + byte, 0, width); }

inline constexpr Field kBaseVersion  = At(0, 0, 8);
inline constexpr Field kClass        = At(1, 0, 8);
inline constexpr Field kClassVersion = At(2, 0, 8);
inline constexpr Field kMethod       = At(3, 0, 8);
inline constexpr Field kResponse     = At(3, 0, 1);
inline constexpr Field kStatus       = At(4, 0, 16);
inline constexpr Field kTransaction  = At(8, 0, 64);
inline constexpr Field kAttribute    = At(16, 0, 16);
inline constexpr Field kModifier     = At(20, 0, 32);
inline constexpr Field kOui          = At(37, 0, 24);
inline constexpr Field kVendorData   = At(40, 0, 8 * 216);

// "Local" is the sender. SIDR's request id lies where the local id does.
inline constexpr Field kLocalId  = Body(0, 0, 32);
inline constexpr Field kRemoteId = Body(4, 0, 32);

namespace req {
inline constexpr Field kVendor             = Body(5, 0, 24);
inline constexpr Field kService            = Body(8, 0, 64);
inline constexpr Field kGuid               = Body(16, 0, 64);
inline constexpr Field kQkey               = Body(28, 0, 32);
inline constexpr Field kQpn                = Body(32, 0, 24);
inline constexpr Field kResponderResources = Body(35, 0, 8);
inline constexpr Field kInitiatorDepth     = Body(39, 0, 8);
inline constexpr Field kRemoteTimeout      = Body(43, 0, 5);
inline constexpr Field kTransport          = Body(43, 5, 2);
inline constexpr Field kFlowControl        = Body(43, 7, 1);
inline constexpr Field kPsn                = Body(44, 0, 24);
inline constexpr Field kLocalTimeout       = Body(47, 0, 5);
inline constexpr Field kRetryCount         = Body(47, 5, 3);
inline constexpr Field kPkey               = Body(48, 0, 16);
inline constexpr Field kMtu                = Body(50, 0, 4);
inline constexpr Field kRnrRetryCount      = Body(50, 5, 3);
inline constexpr Field kMaxRetries         = Body(51, 0, 4);
inline constexpr Field kSrq                = Body(51, 4, 1);
inline constexpr Field kExtendedTransport  = Body(51, 5, 3);
inline constexpr Field kLocalLid           = Body(52, 0, 16);
inline constexpr Field kRemoteLid          = Body(54, 0, 16);
// Each GID in halves: for IPv4 the prefix is 0, and the rest is 0xffff and the address.
inline constexpr Field kLocalGidPrefix     = Body(56, 0, 64);
inline constexpr Field kLocalGidRest       = Body(64, 0, 64);
inline constexpr Field kRemoteGidPrefix    = Body(72, 0, 64);
inline constexpr Field kRemoteGidRest      = Body(80, 0, 64);
inline constexpr Field kFlowLabel          = Body(88, 0, 20);
inline constexpr Field kPacketRate         = Body(91, 2, 6);
inline constexpr Field kTrafficClass       = Body(92, 0, 8);
inline constexpr Field kHopLimit           = Body(93, 0, 8);
inline constexpr Field kAckTimeout         = Body(95, 0, 5);
inline constexpr Field kPrivateData        = BodyBytes(140, 92);
}  // namespace req

namespace mra {
inline constexpr Field kSubject        = Body(8, 0, 2);
inline constexpr Field kServiceTimeout = Body(9, 0, 5);
}  // namespace mra

namespace rej {
inline constexpr Field kSubject     = Body(8, 0, 2);
inline constexpr Field kInfoLength  = Body(9, 0, 7);
inline constexpr Field kReason      = Body(10, 0, 16);
inline constexpr Field kInfoGuid    = Body(12, 0, 64);
inline constexpr Field kPrivateData = BodyBytes(84, 148);
}  // namespace rej

namespace rep {
inline constexpr Field kQpn                = Body(12, 0, 24);
inline constexpr Field kVendorHigh         = Body(15, 0, 8);
inline constexpr Field kXrcQpn             = Body(16, 0, 24);  // in place of kQpn
inline constexpr Field kVendorMiddle       = Body(19, 0, 8);
inline constexpr Field kPsn                = Body(20, 0, 24);
inline constexpr Field kVendorLow          = Body(23, 0, 8);
inline constexpr Field kResponderResources = Body(24, 0, 8);
inline constexpr Field kInitiatorDepth     = Body(25, 0, 8);
inline constexpr Field kAckDelay           = Body(26, 0, 5);
inline constexpr Field kFlowControl        = Body(26, 7, 1);
inline constexpr Field kRnrRetryCount      = Body(27, 0, 3);
inline constexpr Field kSrq                = Body(27, 3, 1);
inline constexpr Field kGuid               = Body(28, 0, 64);
inline constexpr Field kPrivateData        = BodyBytes(36, 196);
}  // namespace rep

namespace dreq {
inline constexpr Field kRemoteQpn = Body(8, 0, 24);
}  // namespace dreq

namespace sidr_req {
inline constexpr Field kPkey        = Body(4, 0, 16);
inline constexpr Field kService     = Body(8, 0, 64);
inline constexpr Field kPrivateData = BodyBytes(16, 216);
}  // namespace sidr_req

namespace sidr_rep {
inline constexpr Field kStatus      = Body(4, 0, 8);
inline constexpr Field kQpn         = Body(8, 0, 24);
inline constexpr Field kService     = Body(12, 0, 64);
inline constexpr Field kQkey        = Body(20, 0, 32);
inline constexpr Field kPrivateData = BodyBytes(96, 136);
}  // namespace sidr_rep

// How rdma_cm opens the private data of a REQ or a SIDR_REQ. Place these with Within.
namespace ip {
inline constexpr unsigned kBytes = 36;
inline constexpr Field kVersion     = At(0, 0, 8);
inline constexpr Field kIpVersion   = At(1, 0, 4);
inline constexpr Field kSourcePort  = At(2, 0, 16);
inline constexpr Field kSource      = At(16, 0, 32);
inline constexpr Field kDestination = At(32, 0, 32);
// The whole of IPv6 addresses. IPv4 ones leave all but the last four bytes zero.
inline constexpr Field kIpv6Source      = At(4, 0, 128);
inline constexpr Field kIpv6Destination = At(20, 0, 128);

constexpr Field Within(Field data, Field part) { return part.MovedBy(data.first_bit / 8); }
constexpr Field UserPart(Field data) { return {data.first_bit + 8 * kBytes, data.width - 8 * kBytes}; }
}  // namespace ip

namespace class_info {
inline constexpr uint16_t kId = 0x01;
inline constexpr Field kBaseVersion  = Counter(0, 8);
inline constexpr Field kClassVersion = Counter(1, 8);
inline constexpr Field kCapabilities = Counter(2, 16);
inline constexpr Field kResponseTime = At(71, 3, 5);
}  // namespace class_info

// These two open PortCounters and PortCountersExtended alike.
inline constexpr Field kPortSelect    = Counter(1, 8);
inline constexpr Field kCounterSelect = Counter(2, 16);

namespace counters {
inline constexpr uint16_t kId = 0x12;
inline constexpr Field kRcvErrors           = Counter(8, 16);
inline constexpr Field kRcvRelayErrors      = Counter(12, 16);
inline constexpr Field kRcvConstraintErrors = Counter(17, 8);
inline constexpr Field kXmitData            = Counter(24, 32);
inline constexpr Field kRcvData             = Counter(28, 32);
inline constexpr Field kXmitPackets         = Counter(32, 32);
inline constexpr Field kRcvPackets          = Counter(36, 32);
}  // namespace counters

namespace extended {
inline constexpr uint16_t kId = 0x1d;
inline constexpr Field kXmitData      = Counter(8, 64);
inline constexpr Field kRcvData       = Counter(16, 64);
inline constexpr Field kXmitPackets   = Counter(24, 64);
inline constexpr Field kRcvPackets    = Counter(32, 64);
inline constexpr Field kUnicastXmit   = Counter(40, 64);
inline constexpr Field kUnicastRcv    = Counter(48, 64);
inline constexpr Field kMulticastXmit = Counter(56, 64);
inline constexpr Field kMulticastRcv  = Counter(64, 64);
}  // namespace extended

// Named counters, from the one that the modifier numbers. An empty name ends the list.
namespace statistics {
inline constexpr uint16_t kId = 0x01;
inline constexpr unsigned kEntries = 5;
constexpr Field Name(unsigned entry)  { return At(40 + 40 * entry, 0, 8 * 32); }
constexpr Field Value(unsigned entry) { return At(72 + 40 * entry, 0, 64); }
}  // namespace statistics

}  // namespace field
// clang-format on

template <typename Attribute>
Mad MakeMad(const MadClass& mad_class, Method method, Attribute attribute) {
  Mad mad;
  mad.Set(field::kBaseVersion, kBaseVersion)
      .Set(field::kClass, mad_class.number)
      .Set(field::kClassVersion, mad_class.version)
      .Set(field::kMethod, method)
      .Set(field::kAttribute, attribute);
  if (mad_class.has_oui()) mad.Set(field::kOui, mad_class.oui);
  return mad;
}

inline MadClass ClassOf(const Mad& mad) {
  MadClass found{mad.Get<uint8_t>(field::kClass), mad.Get<uint8_t>(field::kClassVersion)};
  if (found.has_oui()) found.oui = mad.Get<uint32_t>(field::kOui);
  return found;
}

// The request's header, with no data.
inline Mad ResponseTo(const Mad& request, MadStatus status = MadStatus::kOk) {
  return MakeMad(ClassOf(request), Method::kGetResponse, request.Get(field::kAttribute))
      .Set(field::kStatus, status)
      .Set(field::kTransaction, request.Get(field::kTransaction))
      .Set(field::kModifier, request.Get(field::kModifier));
}

}  // namespace belfry::cm
