// The table of fields, against the specification's offsets written out a second time.
#include "sw/cm/fields.h"

#include <string>
#include <vector>

#include "tests/support/catch.h"

namespace belfry::cm {
namespace {

using namespace field;  // NOLINT(google-build-using-namespace)

// "43.5/2" is byte 43, five bits below its top, two bits wide.
struct Place {
  Field field;
  const char* text;
};

void CheckPlaces(size_t base, const std::vector<Place>& places) {
  for (const auto& [field, text] : places) {
    CAPTURE(base, text);
    const std::string place = text;
    const size_t dot = place.find('.');
    const size_t first =
        8 * (base + std::stoul(place)) + (dot == std::string::npos ? 0 : place[dot + 1] - '0');
    const size_t width = std::stoul(place.substr(place.find('/') + 1));
    std::string expected(8 * Mad::kBytes, '0');
    expected.replace(first, width, width, '1');

    Mad mad;
    if (width <= 64) {
      mad.Set(field, UINT64_MAX);
      CHECK(mad.Get(field) == UINT64_MAX >> (64 - width));
    } else {
      mad.Put(field, std::vector<uint8_t>(Mad::kBytes, 0xff));
    }
    std::string bits;
    for (const uint8_t byte : mad.bytes) {
      for (int bit = 7; bit >= 0; --bit) bits += (byte >> bit & 1) != 0 ? '1' : '0';
    }
    CHECK(bits == expected);
  }
}

// clang-format off
TEST_CASE("all ones in a field set exactly its bits") {
  CheckPlaces(0, {
      {field::kBaseVersion, "0/8"}, {kClass, "1/8"}, {kClassVersion, "2/8"}, {kMethod, "3/8"},
      {kResponse, "3/1"}, {kStatus, "4/16"}, {kTransaction, "8/64"}, {kAttribute, "16/16"},
      {kModifier, "20/32"}, {kOui, "37/24"}, {kVendorData, "40/1728"}});
  CheckPlaces(24, {
      {kLocalId, "0/32"}, {kRemoteId, "4/32"},
      {req::kVendor, "5/24"}, {req::kService, "8/64"}, {req::kGuid, "16/64"}, {req::kQkey, "28/32"},
      {req::kQpn, "32/24"}, {req::kResponderResources, "35/8"}, {req::kInitiatorDepth, "39/8"},
      {req::kRemoteTimeout, "43/5"}, {req::kTransport, "43.5/2"}, {req::kFlowControl, "43.7/1"},
      {req::kPsn, "44/24"}, {req::kLocalTimeout, "47/5"}, {req::kRetryCount, "47.5/3"},
      {req::kPkey, "48/16"}, {req::kMtu, "50/4"}, {req::kRnrRetryCount, "50.5/3"},
      {req::kMaxRetries, "51/4"}, {req::kSrq, "51.4/1"}, {req::kLocalLid, "52/16"},
      {req::kRemoteLid, "54/16"}, {req::kLocalGidPrefix, "56/64"}, {req::kLocalGidRest, "64/64"},
      {req::kRemoteGidPrefix, "72/64"}, {req::kRemoteGidRest, "80/64"}, {req::kFlowLabel, "88/20"},
      {req::kPacketRate, "91.2/6"}, {req::kTrafficClass, "92/8"}, {req::kHopLimit, "93/8"},
      {req::kAckTimeout, "95/5"}, {req::kPrivateData, "140/736"},
      {req::kExtendedTransport, "51.5/3"}, {rep::kXrcQpn, "16/24"},
      {mra::kSubject, "8/2"}, {mra::kServiceTimeout, "9/5"},
      {rej::kSubject, "8/2"}, {rej::kInfoLength, "9/7"}, {rej::kReason, "10/16"},
      {rej::kInfoGuid, "12/64"}, {rej::kPrivateData, "84/1184"},
      {rep::kQpn, "12/24"}, {rep::kVendorHigh, "15/8"}, {rep::kVendorMiddle, "19/8"},
      {rep::kPsn, "20/24"}, {rep::kVendorLow, "23/8"}, {rep::kResponderResources, "24/8"},
      {rep::kInitiatorDepth, "25/8"}, {rep::kAckDelay, "26/5"}, {rep::kFlowControl, "26.7/1"},
      {rep::kRnrRetryCount, "27/3"}, {rep::kSrq, "27.3/1"}, {rep::kGuid, "28/64"},
      {rep::kPrivateData, "36/1568"},
      {dreq::kRemoteQpn, "8/24"},
      {sidr_req::kPkey, "4/16"}, {sidr_req::kService, "8/64"}, {sidr_req::kPrivateData, "16/1728"},
      {sidr_rep::kStatus, "4/8"}, {sidr_rep::kQpn, "8/24"}, {sidr_rep::kService, "12/64"},
      {sidr_rep::kQkey, "20/32"}, {sidr_rep::kPrivateData, "96/1088"}});
  const auto in_req = [](Field part) { return ip::Within(req::kPrivateData, part); };
  CheckPlaces(24 + 140, {
      {in_req(ip::kVersion), "0/8"}, {in_req(ip::kIpVersion), "1/4"}, {in_req(ip::kSourcePort), "2/16"},
      {in_req(ip::kSource), "16/32"}, {in_req(ip::kDestination), "32/32"},
      {ip::UserPart(req::kPrivateData), "36/448"}});
  CheckPlaces(64, {
      {class_info::kBaseVersion, "0/8"}, {class_info::kClassVersion, "1/8"},
      {class_info::kCapabilities, "2/16"}, {class_info::kResponseTime, "7.3/5"},
      {kPortSelect, "1/8"}, {kCounterSelect, "2/16"},
      {counters::kRcvErrors, "8/16"}, {counters::kRcvRelayErrors, "12/16"},
      {counters::kRcvConstraintErrors, "17/8"}, {counters::kXmitData, "24/32"},
      {counters::kRcvData, "28/32"}, {counters::kXmitPackets, "32/32"}, {counters::kRcvPackets, "36/32"},
      {extended::kXmitData, "8/64"}, {extended::kRcvData, "16/64"}, {extended::kXmitPackets, "24/64"},
      {extended::kRcvPackets, "32/64"}, {extended::kUnicastXmit, "40/64"}, {extended::kUnicastRcv, "48/64"},
      {extended::kMulticastXmit, "56/64"}, {extended::kMulticastRcv, "64/64"}});
}
// clang-format on

TEST_CASE("values are big-endian in the MAD, and leave their neighbours alone") {
  Mad mad;
  mad.bytes.fill(0xff);
  mad.Set(req::kTransport, 1).Set(req::kPsn, 0x123456);
  CHECK(mad.bytes[24 + 43] == 0b1111'1011);
  CHECK(std::vector(&mad.bytes[24 + 44], &mad.bytes[24 + 48]) ==
        std::vector<uint8_t>{0x12, 0x34, 0x56, 0xff});
  CHECK(mad.Get(req::kTransport) == 1);
}

}  // namespace
}  // namespace belfry::cm
