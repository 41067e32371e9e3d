// The parser and the framer, against captures of Soft-RoCE and against frames that the codec
// builds.
#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "Vwire_bench_top.h"
#include "rtl/dv/bench.h"
#include "rtl_types/receiver_pkg.h"
#include "rtl_types/transmitter_pkg.h"
#include "sw/abi/roce.h"
#include "tests/support/captures.h"

namespace belfry::bench {
namespace {

using roce::OpcodeInfo;
using roce::Packet;

enum Verdict : uint8_t {
  kAccepted,
  kMalformed = 1,
  kTruncated = 2,
  kBadIcrc = 4,
  kMisaddressed = 8
};

struct Format {
  bool ipv6 = false;
  bool tagged = false;
};

Format EachFormat() { return {GENERATE(false, true), GENERATE(false, true)}; }

Packet Fields(const Bytes& frame) { return roce::ParseCopy(frame).value_or(Packet{}); }
roce::Layout LayoutOf(const Bytes& frame) { return roce::Locate(frame).value_or(roce::Layout{}); }

// Soft-RoCE's frames, with a tag if asked. The ICRC does not cover that.
std::vector<Bytes> Captured(Format format) {
  std::vector<Bytes> frames =
      format.ipv6 ? test::RxeCapture("rc-send-ipv6") : test::RxeIpv4Frames();
  REQUIRE_FALSE(frames.empty());
  for (Bytes& frame : frames) {
    if (format.tagged) frame.insert(frame.begin() + 12, {0x81, 0x00, 0xa1, 0x23});
  }
  return frames;
}

std::array<uint32_t, 3> WordsOf(const IpAddress::Prefix& prefix) {
  return {prefix[2], prefix[1], prefix[0]};
}

sv::Port PortOf(uint64_t mac, const IpAddress& ip, uint32_t vlan) {
  return {.mac = mac,
          .ip = ip.ipv6() ? 0 : ip.low,
          .pkey = 0xffff,
          .has_ipv6 = ip.ipv6(),
          .ipv6 = {ip.low, ip.prefix[2], ip.prefix[1], ip.prefix[0]},
          .vlan = vlan};
}

sv::Port ReceiverOf(const Bytes& frame) {
  const Packet packet = Fields(frame);
  return PortOf(roce::DestinationMac(frame), packet.destination(), packet.vlan);
}

// The words of an extension_t, from the first on: no XRCETH, and the FETH after the RETH.
std::vector<uint32_t> ExtensionOf(const Bytes& frame) {
  const OpcodeInfo info = Fields(frame).info();
  std::vector<uint32_t> words;
  for (size_t at = info.has(OpcodeInfo::kXrcEth) ? 4 : 0; at < info.extension_bytes(); at += 4) {
    words.push_back(roce::BigEndian(frame, LayoutOf(frame).bth + roce::kBthBytes + at, 4));
  }
  if (info.has(OpcodeInfo::kFeth)) std::rotate(words.begin(), words.begin() + 1, words.end());
  return words;
}

class Bench : public Clocked<Vwire_bench_top> {
 public:
  Bench() {
    rtl().set_prefix_i = 0;
    Reset(0);
  }

  Verdict Parse(const Bytes& frame, const sv::Port& port) {
    SetPort(port);
    incoming_ = frame;
    fed_ = 0;
    judged_ = false;
    RunUntil([&] { return judged_; }, 1000);
    return verdict_;
  }

  void RequireParsed(const Bytes& frame) {
    const Packet packet = Fields(frame);
    const roce::Layout layout = LayoutOf(frame);
    CAPTURE(packet.opcode, frame.size());
    REQUIRE(Parse(frame, ReceiverOf(frame)) == kAccepted);
    const auto parsed = Get<sv::RxFrame>(parsed_);
    const sv::Bth& bth = parsed.bth;
    REQUIRE(((bth.service << 5 | bth.operation) == packet.opcode && bth.qpn == packet.qpn &&
             bth.psn == packet.psn && bth.solicited == packet.solicited &&
             bth.pkey == packet.pkey && bth.ack_request == packet.ack_request &&
             bth.becn == packet.cnp()));
    REQUIRE(parsed.length == packet.payload.size());
    REQUIRE(parsed.payload_at == layout.bth + roce::kBthBytes + packet.info().extension_bytes());
    REQUIRE((parsed.format.ipv6 == packet.ipv6 && parsed.source_ip == packet.source_ip));
    REQUIRE(parsed.congested == (packet.ecn() == roce::kCongested));
    REQUIRE(parsed.multicast == packet.destination().multicast());
    REQUIRE((!parsed.multicast || parsed.group_ip == packet.destination_ip));
    REQUIRE((!packet.ipv6 || parsed.prefix == WordsOf(parsed.multicast ? packet.destination_prefix
                                                                       : packet.source_prefix)));
    REQUIRE((!packet.info().has(OpcodeInfo::kXrcEth) || parsed.srqn == packet.srqn));
    const std::vector<uint32_t> extension = ExtensionOf(frame);
    REQUIRE(std::equal(extension.begin(), extension.end(), parsed.extension.rbegin()));
  }

  // Gives the framer the fields of `frame`, and its payload in random stretches.
  void Send(const Bytes& frame, bool bus_error = false) {
    const Packet packet = Fields(frame);
    sv::Port port = PortOf(roce::SourceMac(frame), packet.source(), packet.vlan);
    port.ecn_capable = ecn_capable;
    SetPort(port);
    sv::TxPacket fields{
        .origin = sv::kOriginAck,  // which no epoch can disown
        .path = {roce::DestinationMac(frame), packet.destination_ip, packet.udp_source,
                 packet.hop_limit, packet.traffic_class, packet.qpn,
                 packet.ipv6 ? SetPrefix(packet.destination_prefix) : 0, packet.pcp},
        .service = packet.xrc() || packet.cnp() ? sv::kServiceRc
                                                : static_cast<sv::Service>(packet.service() >> 5),
        .xrc = packet.xrc(),
        .srqn = packet.srqn,
        .cnp = packet.cnp(),
        .operation = static_cast<sv::Operation>(packet.cnp() ? Below(32) : packet.operation()),
        .solicited = packet.solicited || packet.cnp(),
        .ack_request = packet.ack_request || packet.cnp(),
        .psn = packet.cnp() ? Word() : packet.psn,
        .length = static_cast<uint32_t>(packet.payload.size())};
    for (uint32_t& unused : fields.extension) unused = Word();
    if (!packet.cnp()) std::ranges::copy(ExtensionOf(frame), fields.extension.rbegin());
    Put(rtl().packet_i, fields);
    for (size_t done = 0; done < fields.length; done += payload_.back().length) {
      Stretch stretch{.offset = Chance(0.5) ? 0 : Below(64)};
      stretch.length = std::min(64 - stretch.offset, fields.length - done);
      if (Chance(0.2)) stretch.length = 1 + Below(stretch.length);
      stretch.line.fill(0xee);
      std::memcpy(&stretch.line[stretch.offset], &packet.payload[done], stretch.length);
      payload_.push_back(stretch);
    }
    bus_error_ = bus_error;
    sending_ = true;
    RunUntil([&] { return !sending_; });
  }

  Packet RandomPacket(Format format, unsigned opcode, size_t payload) {
    Packet packet{.opcode = opcode, .psn = Word() & roce::kPsnMask, .payload = Bytes(payload)};
    for (uint8_t& byte : packet.payload) byte = Word();
    for (uint64_t* wide : {&packet.address, &packet.swap_add, &packet.compare, &packet.original}) {
      *wide = uint64_t{Word()} << 32 | Word();
    }
    for (uint32_t* word : {&packet.key, &packet.length, &packet.immediate, &packet.qkey})
      *word = Word();
    for (uint32_t* number : {&packet.qpn, &packet.source_qpn, &packet.srqn, &packet.msn}) {
      *number = Word() >> 8;
    }
    for (uint8_t* byte :
         {&packet.hop_limit, &packet.traffic_class, &packet.flush_placement, &packet.flush_level}) {
      *byte = Word();
    }
    packet.udp_source = Word();
    packet.solicited = Chance(0.5);
    packet.ack_request = Chance(0.5);
    const auto address = [&] {
      return format.ipv6 ? IpAddress({Word() >> 1, Word(), Word()}, Word()) : Word() >> 1;
    };
    packet.SetAddresses(address(), address());
    if (format.tagged) {
      packet.vlan = 1 + Below(4094);
      packet.pcp = Below(8);
    }
    return packet;
  }

  std::vector<Bytes> sent;
  double readiness = 1;
  bool ecn_capable = false;

 private:
  struct Stretch {
    size_t offset = 0;
    size_t length = 0;
    std::array<uint8_t, 64> line{};
  };

  uint32_t Word() { return static_cast<uint32_t>(Below(uint64_t{1} << 32)); }

  void SetPort(const sv::Port& port) {
    if (port_ != port) Put(rtl().port_i, port_.emplace(port));
  }

  uint32_t SetPrefix(const IpAddress::Prefix& prefix) {
    auto& top = rtl();
    top.prefix_index_i = 1 + Below(sv::kNumPrefixes - 1);
    std::ranges::copy(WordsOf(prefix), top.prefix_i.data());
    top.set_prefix_i = 1;
    Step();
    top.set_prefix_i = 0;
    return top.prefix_index_i;
  }

  void Drive() override {
    auto& top = rtl();
    const size_t size = std::min<size_t>(64, incoming_.size() - fed_);
    top.rx_valid_i = size > 0;
    if (size > 0) {
      std::memset(top.rx_data_i.data(), 0xa5, 64);
      std::memcpy(top.rx_data_i.data(), &incoming_[fed_], size);
      top.rx_keep_i = ~uint64_t{0} >> (64 - size);
      top.rx_last_i = fed_ + size == incoming_.size();
    }
    top.frame_ready_i = top.tx_ready_i = readiness == 1 || Chance(readiness);
    top.packet_valid_i = sending_;
    top.payload_valid_i = !payload_.empty();
    if (payload_.empty()) return;
    std::memcpy(top.payload_data_i.data(), payload_.front().line.data(), 64);
    top.payload_offset_i = static_cast<uint8_t>(payload_.front().offset);
    top.payload_length_i = static_cast<uint8_t>(payload_.front().length);
    top.payload_last_i = payload_.size() == 1;
    top.payload_error_i = bus_error_ && payload_.size() == 1;
  }

  void Sample() override {
    auto& top = rtl();
    if (top.rx_valid_i && top.rx_ready_o) fed_ = std::min(fed_ + 64, incoming_.size());
    if (top.dropped_o != 0 || (top.frame_valid_o && top.frame_ready_i)) {
      judged_ = true;
      verdict_ = static_cast<Verdict>(top.dropped_o);
    }
    if (top.frame_valid_o) std::copy_n(top.frame_o.data(), parsed_.size(), parsed_.begin());
    if (top.packet_done_o) sending_ = false;
    if (top.payload_valid_i && top.payload_ready_o) payload_.pop_front();
    if (!outgoing_.empty() && !top.tx_valid_o) FAIL("a gap inside a frame");
    if (!top.tx_valid_o || !top.tx_ready_i) return;
    for (unsigned i = 0; i < 64; ++i) {
      if ((top.tx_keep_o >> i & 1) != 0) {
        outgoing_.push_back(ByteOf(top.tx_data_o, i));
      }
    }
    if (top.tx_last_o) sent.push_back(std::exchange(outgoing_, {}));
  }

  std::optional<sv::Port> port_;
  Bytes incoming_, outgoing_;
  std::array<uint32_t, (sv::RxFrame::kBits + 31) / 32> parsed_{};
  size_t fed_ = 0;
  bool judged_ = false;
  Verdict verdict_ = kAccepted;
  std::deque<Stretch> payload_;
  bool sending_ = false;
  bool bus_error_ = false;
};

TEST_CASE_METHOD(Bench, "The parser accepts every frame that Soft-RoCE sent") {
  readiness = 0.5;
  for (const Bytes& frame : Captured(EachFormat())) RequireParsed(frame);
}

TEST_CASE_METHOD(Bench, "The parser rejects each frame once any bit under the ICRC is flipped") {
  const Format format = EachFormat();
  for (const Bytes& frame : Captured(format)) {
    const roce::Layout layout = LayoutOf(frame);
    const sv::Port port = ReceiverOf(frame);
    const size_t checksum = layout.ip + 10;
    // A tag changes nothing past the second beat.
    const size_t end = format.tagged ? std::min<size_t>(frame.size(), 128) : frame.size();
    std::vector<size_t> misjudged;
    for (size_t bit = 8 * layout.ip; bit < 8 * end; ++bit) {
      const size_t at = bit / 8;
      if (!format.ipv6 && (at == checksum || at == checksum + 1)) continue;
      Bytes damaged = frame;
      damaged[at] ^= 1U << bit % 8;
      if (!format.ipv6 && at < layout.udp) {  // or the IP checksum would hide a gap in the ICRC
        Bytes header(damaged.begin() + static_cast<long>(layout.ip - roce::kIpAt), damaged.end());
        header[12] = 0;  // so that it is sealed as untagged IPv4, whatever the damage
        roce::Seal(header);
        std::copy_n(&header[roce::kIpAt + 10], 2, &damaged[checksum]);
      }
      const Verdict verdict = Parse(damaged, port);
      const bool right = roce::IsIntact(damaged)              ? verdict == kAccepted
                         : at >= layout.bth + roce::kBthBytes ? verdict == kBadIcrc
                                                              : verdict != kAccepted;
      if (!right) misjudged.push_back(bit);
    }
    CAPTURE(misjudged);
    REQUIRE(misjudged.empty());
  }
}

TEST_CASE_METHOD(Bench, "The parser names the cause of each drop, and recovers") {
  const Format format = EachFormat();
  const Packet packet = RandomPacket(format, roce::kWriteOnly, 130);
  const Bytes good = roce::BuildFrame(packet);
  const sv::Port port = ReceiverOf(good);
  const roce::Layout layout = LayoutOf(good);
  for (size_t size = 1; size < good.size(); ++size) {
    REQUIRE(Parse(Bytes(good.begin(), good.begin() + static_cast<long>(size)), port) == kTruncated);
  }
  const auto flipped = [&](size_t at, uint8_t bits) {
    Bytes frame = good;
    frame[at] ^= bits;
    roce::Seal(frame);
    return Parse(frame, port);
  };
  const auto changed = [&](auto change) {
    Packet other = packet;
    change(other);
    return Parse(roce::BuildFrame(other), port);
  };
  CHECK(flipped(5, 1) == kMisaddressed);
  for (size_t at = layout.udp - (format.ipv6 ? 16 : 4); at < layout.udp; ++at) {
    CHECK(flipped(at, 1) == kMisaddressed);
  }
  CHECK(changed([](Packet& p) { p.vlan = p.vlan % 4094 + 1; }) == kMisaddressed);
  CHECK(changed([](Packet& p) {  // a tag that gives only a priority
          p.vlan = 0;
          p.pcp = 3;
        }) == (format.tagged ? kMisaddressed : kAccepted));
  CHECK(changed([](Packet& p) { p.vlan = p.pcp = 0; }) ==
        (format.tagged ? kMisaddressed : kAccepted));
  for (const size_t at : {size_t{12}, size_t{13}, layout.ip - 2, layout.ip - 1}) {
    CHECK(flipped(at, 0x20) == kMalformed);  // an EtherType
  }
  CHECK(flipped(layout.ip, 0x10) == kMalformed);                       // the version
  CHECK(flipped(layout.ip + (format.ipv6 ? 6 : 9), 1) == kMalformed);  // the protocol
  CHECK(flipped(layout.udp + 3, 1) == kMalformed);                     // the port
  CHECK(flipped(layout.udp + 5, 4) == kMalformed);                     // the length
  CHECK(flipped(layout.bth + 1, 1) == kMalformed);                     // transport version 1
  if (format.ipv6) {
    sv::Port without_ipv6 = port;
    without_ipv6.has_ipv6 = false;
    CHECK(Parse(good, without_ipv6) == kMisaddressed);
  } else {
    CHECK(flipped(layout.ip, 3) == kMalformed);         // options
    CHECK(flipped(layout.ip + 6, 0x20) == kMalformed);  // a fragment
    Bytes bad_checksum = good;
    bad_checksum[layout.ip + 10] ^= 1;
    CHECK(Parse(bad_checksum, port) == kMalformed);
  }
  Bytes no_reth = roce::BuildFrame(RandomPacket(format, roce::kSendOnly, 12));
  no_reth[layout.bth] = roce::kWriteOnly;
  roce::Seal(no_reth);
  CHECK(Parse(no_reth, port) == kTruncated);
  for (const size_t size : {4100, 9000}) {
    CHECK(changed([&](Packet& p) { p.payload.resize(size); }) == kMalformed);
  }

  RequireParsed(good);
  Bytes padded = roce::BuildFrame(RandomPacket(format, roce::kSendOnly, 0));
  padded.resize(padded.size() + 2, 0x55);  // as Ethernet pads a short frame
  RequireParsed(padded);
  Packet to_group = RandomPacket(format, roce::kUd | roce::kSendOnly, 9);
  to_group.SetAddresses(packet.source(),
                        format.ipv6 ? IpAddress({0xff0e0001, 2, 3}, 4) : 0xef000001);
  RequireParsed(roce::BuildFrame(to_group));
}

TEST_CASE_METHOD(Bench, "The framer rebuilds Soft-RoCE's frames, but for their IP identification") {
  const Format format = EachFormat();
  std::vector<Bytes> expected = Captured(format);
  for (Bytes& frame : expected) {
    Send(frame);
    if (format.ipv6) continue;
    std::fill_n(&frame[LayoutOf(frame).ip + 4], 2, 0);
    roce::Seal(frame);
  }
  Run(100);
  CHECK(sent == expected);
}

TEST_CASE_METHOD(Bench, "An ECN-capable port says so in the frames that do not already") {
  const Format format = EachFormat();
  ecn_capable = true;
  for (const unsigned ecn : {roce::kNotEct, roce::kEct1, roce::kEct0, roce::kCongested}) {
    Packet packet = RandomPacket(format, roce::kSendOnly, 8);
    packet.traffic_class = 0x68 | ecn;
    Send(roce::BuildFrame(packet));
    Run(20);
    if (ecn == roce::kNotEct) packet.traffic_class |= roce::kEct0;
    CHECK(sent.back() == roce::BuildFrame(packet));
  }
}

TEST_CASE_METHOD(Bench, "Every opcode, header size and payload length is framed and parsed") {
  readiness = GENERATE(1.0, 0.2);
  const Format format = EachFormat();
  std::vector<Bytes> expected;
  const auto send = [&](unsigned opcode, size_t payload) {
    if (Chance(0.1) && opcode != roce::kCnp) {  // must never be seen
      Send(roce::BuildFrame(RandomPacket(format, opcode, 1 + Below(200))), true);
    }
    expected.push_back(roce::BuildFrame(RandomPacket(format, opcode, payload)));
    Send(expected.back());
  };
  send(roce::kCnp, 0);
  for (unsigned operation = 0; operation < 32; ++operation) {
    if (roce::InfoOf(operation).name == nullptr) continue;
    for (const unsigned service : {roce::kRc, roce::kUc, roce::kXrc})
      send(service | operation, Below(9));
  }
  for (const unsigned opcode : {0x04, 0x05, 0x64, 0x65, 0x0a, 0x0b, 0xab, 0x13, 0xb3}) {
    for (size_t payload = 0; payload <= 4096; payload = payload == 135 ? 4093 : payload + 1) {
      send(opcode, payload);
    }
  }
  Run(2000);
  REQUIRE(sent.size() == expected.size());
  for (size_t i = 0; i < sent.size(); ++i) {
    REQUIRE(sent[i] == expected[i]);
    RequireParsed(expected[i]);
  }
}

}  // namespace
}  // namespace belfry::bench
