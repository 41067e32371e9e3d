// The expected fields are those that Wireshark shows for the captures.
#include "sw/abi/roce.h"

#include <algorithm>
#include <string>

#include "tests/support/captures.h"
#include "tests/support/catch.h"

namespace belfry::roce {
namespace {

using Frame = std::vector<uint8_t>;
using test::RxeCapture;
using test::RxeIpv4Frames;

Packet Captured(const std::string& name, size_t index) {
  const auto packet = ParseCopy(RxeCapture(name).at(index));
  REQUIRE(packet);
  return packet.value_or(Packet{});
}

std::string DefectOf(const Frame& frame) {
  const char* defect = FindDefect(frame);
  return defect == nullptr ? "" : defect;
}

Frame FromHex(const std::string& hex) {
  Frame bytes;
  for (size_t at = 0; at < hex.size(); at += 2) {
    bytes.push_back(std::stoi(hex.substr(at, 2), nullptr, 16));
  }
  return bytes;
}

std::vector<Frame> AllFrames() {
  std::vector<Frame> frames = RxeIpv4Frames();
  for (const Frame& frame : RxeCapture("rc-send-ipv6")) frames.push_back(frame);
  return frames;
}

TEST_CASE("each extension header of Soft-RoCE's frames is parsed") {
  const Packet write = Captured("rc-write-imm", 0);
  CHECK(write.Name() == "WRITE First");
  CHECK((write.qpn == 0x13 && write.psn == 256 && !write.ack_request && write.pkey == 0xffff));
  CHECK((write.address == 0x55e9ff517000 && write.key == 0x440 && write.length == 3001));
  CHECK(write.payload.size() == 1024);
  CHECK((write.source_ip ^ write.destination_ip) == (0xc0000201 ^ 0xc0000202));

  const Packet last = Captured("rc-write-imm", 2);
  CHECK(last.Name() == "WRITE Last with Immediate");
  CHECK((last.immediate == 0x12345678 && last.ack_request && last.payload.size() == 953));

  const Packet swap = Captured("rc-compare-swap", 0);
  CHECK((swap.address == 0x55e7d17ca000 && swap.key == 0x79c));
  CHECK((swap.swap_add == 9 && swap.compare == 5 && swap.payload.empty()));
  const Packet result = Captured("rc-compare-swap", 1);
  CHECK((result.response() && result.original == 5 && result.msn == 1 && result.syndrome == kAck));

  CHECK(Captured("rc-read", 1).payload.size() == 1024);
  CHECK(Captured("rc-read", 2).payload.size() == 1024);
  CHECK(Captured("rc-read", 3).payload.size() == 953);

  const Packet datagram = Captured("ud-send", 0);
  CHECK(datagram.Name() == "UD SEND Only");
  CHECK((datagram.qkey == 0x11111111 && datagram.source_qpn == 0x17));
  CHECK(datagram.payload.size() == 61);

  CHECK(Captured("rc-send", 3).Name() == "ACK");
  CHECK(Captured("nak-rnr", 1).Name() == "RNR NAK");
  CHECK(Captured("nak-psn-sequence", 1).Name() == "NAK (PSN sequence error)");
  CHECK(Captured("nak-remote-access", 1).Name() == "NAK (remote access error)");

  const Packet over_ipv6 = Captured("rc-send-ipv6", 2);
  CHECK((over_ipv6.opcode == kSendLast && over_ipv6.qpn == 0x1c && over_ipv6.psn == 258));
  CHECK(over_ipv6.payload.size() == 953);
}

TEST_CASE("Soft-RoCE's frames are well formed, and sealing them changes nothing") {
  for (const Frame& frame : AllFrames()) {
    CHECK(DefectOf(frame).empty());
    Frame sealed = frame;
    sealed.back() ^= 1;
    CHECK(DefectOf(sealed) == "its ICRC is wrong");
    Seal(sealed);
    CHECK(sealed == frame);
  }
}

TEST_CASE("building what was parsed gives Soft-RoCE's transport headers and payload") {
  for (const Frame& frame : AllFrames()) {
    const Frame built = BuildFrame(ParseCopy(frame).value_or(Packet{}));
    CHECK(DefectOf(built).empty());
    REQUIRE(built.size() == frame.size());
    CHECK(built[kIpAt + 1] == frame[kIpAt + 1]);  // the traffic class
    // Over IPv4 the identification differs, and with it the ICRC.
    const bool ipv6 = Locate(frame).value_or(Layout{}).ipv6;
    CHECK(std::equal(frame.begin() + (ipv6 ? 12 : kUdpAt), frame.end() - (ipv6 ? 0 : kIcrcBytes),
                     built.begin() + (ipv6 ? 12 : kUdpAt)));
  }
}

TEST_CASE("a ConnectX's CNP is parsed, and built again") {
  const Frame frame = FromHex(
      "0200000000010200000000020800"
      "45c2003c718c4000401191610a0011010a001201000012b7002800008100ffff4000011800000000"
      "00000000000000000000000000000000"
      "82fd002a");
  CHECK(DefectOf(frame).empty());
  CHECK(Icrc(std::span(frame).subspan(kIpAt, 56)) == 0x2a00fd82);
  const Packet cnp = ParseCopy(frame).value_or(Packet{});
  CHECK((cnp.Name() == "CNP" && cnp.qpn == 0x118 && cnp.payload.empty() && cnp.ecn() == kEct0));
  CHECK(PriorityOf(frame) == 6);
  const Frame built = BuildFrame({.opcode = kCnp, .psn = 7, .qpn = 0x118, .udp_source = 0});
  REQUIRE(built.size() == frame.size());
  CHECK(std::equal(&frame[kUdpAt], &frame[frame.size() - kIcrcBytes], &built[kUdpAt]));
}

// The layouts are those of Linux's rxe_hdr.h and of its patches for XRC.
TEST_CASE("the XRCETH comes first and on requests only, and the FETH before the RETH") {
  const auto extensions = [](unsigned opcode) {
    Packet packet{.opcode = opcode, .address = 0x1112131415161718, .key = 0x21222324, .length = 8};
    packet.immediate = 0x41424344;
    packet.msn = 5;
    packet.srqn = 0xabcdef;
    packet.flush_placement = 2;
    packet.flush_level = 1;
    const Frame frame = BuildFrame(packet);
    CHECK(BuildFrame(ParseCopy(frame).value_or(Packet{})) == frame);
    return Frame(frame.begin() + kBthAt + kBthBytes, frame.end() - kIcrcBytes);
  };
  const std::string reth = "11121314151617182122232400000008";
  CHECK(extensions(0x1c) == FromHex("00000012" + reth));
  CHECK(extensions(0x1d) == FromHex(reth));
  CHECK(extensions(0xa1) == FromHex("00abcdef"));
  CHECK(extensions(0xab) == FromHex("00abcdef" + reth + "41424344"));
  CHECK(extensions(0xb1) == FromHex("1f000005"));
  CHECK(extensions(0xae).empty());
  CHECK(NameOf(0xaa) == "XRC WRITE Only");
  CHECK(NameOf(0xb1, kRnrNak) == "XRC RNR NAK");
  CHECK(NameOf(0xb5) == "opcode 0xb5");
}

TEST_CASE("only an ECN-capable frame is marked, and it stays well formed") {
  for (const Frame& captured : AllFrames()) {
    Packet packet = ParseCopy(captured).value_or(Packet{});
    for (const unsigned traffic_class : {0x68, 0x69, 0x6a, 0x6b}) {
      packet.traffic_class = traffic_class;
      packet.vlan = traffic_class & 1;
      Frame frame = BuildFrame(packet);
      CHECK(PriorityOf(frame) == (packet.vlan != 0 ? 0 : 3));
      CHECK(MarkCongested(frame) == (traffic_class != 0x68));
      CHECK(Parse(frame).value_or(PacketView{}).traffic_class ==
            (traffic_class == 0x68 ? 0x68 : 0x6b));
      CHECK(DefectOf(frame).empty());
    }
  }
}

TEST_CASE("a VLAN tag moves the headers and leaves the ICRC alone") {
  Frame frame = RxeCapture("rc-write").at(0);
  frame.insert(frame.begin() + 12, {0x81, 0x00, 0x60, 0x05});
  CHECK(DefectOf(frame).empty());
  CHECK(Locate(frame).value_or(Layout{}).bth == kBthAt + 4);
  const Packet packet = ParseCopy(frame).value_or(Packet{});
  CHECK((packet.length == 3001 && packet.vlan == 5 && packet.pcp == 3 && PriorityOf(frame) == 3));
  CHECK(std::equal(&frame[12], &frame[18], &BuildFrame(packet)[12]));
}

TEST_CASE("the start of a frame gives its headers and the size of its payload") {
  for (const Frame& frame : AllFrames()) {
    const PacketView whole = Parse(frame).value_or(PacketView{});
    const size_t end_of_bth = Locate(frame).value_or(Layout{}).bth + kBthBytes;
    for (size_t size = 0; size < std::min<size_t>(frame.size(), 110); ++size) {
      const Frame start(frame.data(), frame.data() + size);
      REQUIRE(FindDefect(start) != nullptr);
      const auto cut = Parse(start, frame.size());
      REQUIRE(cut.has_value() == (size >= end_of_bth));
      if (!cut) continue;
      REQUIRE((cut->psn == whole.psn && cut->payload_bytes == whole.payload.size()));
      REQUIRE(std::ranges::equal(cut->payload, whole.payload.first(cut->payload.size())));
    }
  }
}

TEST_CASE("a frame that no sender may emit is named for its defect") {
  const auto with = [](size_t at, uint8_t flipped) {
    Frame frame = RxeCapture("rc-send").at(2);
    frame.at(at) ^= flipped;
    Seal(frame);
    return DefectOf(frame);
  };
  CHECK(with(12, 1) == "it is not a RoCEv2 frame");
  CHECK(with(kIpAt + 3, 4) == "its IP length is wrong");
  CHECK(with(kIpAt + 6, 0x20) == "its IP flags are wrong");
  CHECK(with(kUdpAt + 5, 4) == "its UDP length is wrong");
  CHECK(with(kBthAt + 1, 1) == "its BTH has a version or a reserved bit set");
  CHECK(with(1014 - kIcrcBytes - 1, 1) == "its pad is wrong");
}

TEST_CASE("PSNs are compared across their wrap") {
  CHECK(PsnDistance(1, 0xffffff) == 2);
  CHECK(PsnDistance(0xffffff, 1) == -2);
  CHECK(PsnDistance(0x7fffff, 0) == 0x7fffff);
  CHECK(PsnDistance(0x800000, 0) < 0);
}

}  // namespace
}  // namespace belfry::roce
