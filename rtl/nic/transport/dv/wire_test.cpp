#include <cstring>
#include <string>

#include "Vwire_bench_top.h"
#include "rtl/dv/bench.h"
#include "sw/abi/roce.h"
#include "tests/support/captures.h"

namespace belfry::bench {
namespace {

using roce::BigEndian;
using roce::kBthAt;
using roce::kIpAt;
using roce::kUdpAt;
using test::RxeCapture;
using test::RxeIpv4Frames;

constexpr size_t kExtension = kBthAt + roce::kBthBytes;
// TOS, TTL, both checksums and BTH byte 4.
constexpr std::array<size_t, 7> kOutsideIcrc{15, 22, 24, 25, 40, 41, 46};

enum Verdict : uint8_t {
  kAccepted,
  kMalformed = 1,
  kTruncated = 2,
  kBadIcrc = 4,
  kMisaddressed = 8
};

void Put16(Bytes& frame, size_t at, size_t value) {
  frame[at] = static_cast<uint8_t>(value >> 8);
  frame[at + 1] = static_cast<uint8_t>(value);
}

size_t HeaderSize(const Bytes& frame) {
  return kExtension + roce::InfoOf(frame[kBthAt]).extension_bytes();
}

roce::PacketView Fields(const Bytes& frame) {
  return roce::Parse(frame).value_or(roce::PacketView{});
}

void SetIpChecksum(Bytes& frame) {
  Bytes sealed = frame;
  roce::Seal(sealed);
  std::copy_n(&sealed[kIpAt + 10], 2, &frame[kIpAt + 10]);
}

// Makes the lengths, the IP checksum and the ICRC fit the other bytes.
Bytes Seal(Bytes frame) {
  Put16(frame, kIpAt + 2, frame.size() - kIpAt);
  Put16(frame, kUdpAt + 4, frame.size() - kUdpAt);
  roce::Seal(frame);
  return frame;
}

class Bench : public Clocked<Vwire_bench_top> {
 public:
  Bench() { Reset(0); }

  Verdict Parse(const Bytes& frame, const Bytes& addressed_like) {
    rtl().mac_i = BigEndian(addressed_like, 0, 6);
    rtl().ip_i = static_cast<uint32_t>(BigEndian(addressed_like, kIpAt + 16, 4));
    incoming_ = frame;
    fed_ = 0;
    judged_ = false;
    RunUntil([&] { return judged_; }, 1000);
    return verdict_;
  }

  Verdict Parse(const Bytes& frame) { return Parse(frame, frame); }

  // Gives the framer the fields of `frame`, and its payload in random stretches.
  void Send(const Bytes& frame, bool bus_error = false) {
    auto& top = rtl();
    top.peer_mac_i = BigEndian(frame, 0, 6);
    top.mac_i = BigEndian(frame, 6, 6);
    top.traffic_class_i = frame[kIpAt + 1];
    top.hop_limit_i = frame[kIpAt + 8];
    top.udp_source_i = static_cast<uint16_t>(BigEndian(frame, kUdpAt, 2));
    const roce::PacketView packet = Fields(frame);
    top.ip_i = packet.source_ip;
    top.peer_ip_i = packet.destination_ip;
    top.opcode_i = packet.opcode;
    top.solicited_i = packet.solicited;
    top.qpn_i = packet.qpn;
    top.ack_request_i = packet.ack_request;
    top.psn_i = packet.psn;
    top.length_i = packet.payload.size();
    const size_t header = HeaderSize(frame);
    // Headers are in wire order, with the first byte at the top. Unused bytes must not matter.
    Bytes extension(frame.begin() + kExtension, frame.begin() + static_cast<long>(header));
    while (extension.size() < sizeof top.extension_i)
      extension.push_back(static_cast<uint8_t>(Below(256)));
    std::ranges::reverse(extension);
    std::memcpy(top.extension_i.data(), extension.data(), extension.size());
    for (size_t done = 0; done < top.length_i; done += payload_.back().length) {
      Stretch stretch{.offset = Chance(0.5) ? 0 : Below(64)};
      stretch.length = std::min(64 - stretch.offset, top.length_i - done);
      if (Chance(0.2)) stretch.length = 1 + Below(stretch.length);
      stretch.line.fill(0xee);
      std::memcpy(&stretch.line[stretch.offset], &frame[header + done], stretch.length);
      payload_.push_back(stretch);
    }
    bus_error_ = bus_error;
    sending_ = true;
    RunUntil([&] { return !sending_; });
  }

  Bytes RandomFrame(uint8_t opcode, size_t payload) {
    Bytes frame(model_frame_.begin(), model_frame_.begin() + kExtension);
    const size_t pad = (4 - payload % 4) % 4;
    Put16(frame, kIpAt + 4, 0);
    frame[kBthAt] = opcode;
    frame[kBthAt + 1] = static_cast<uint8_t>(Below(2) << 7 | pad << 4);
    const size_t end = HeaderSize(frame) + payload;
    while (frame.size() < end) frame.push_back(static_cast<uint8_t>(Below(256)));
    frame.resize(end + pad + 4);
    return Seal(frame);
  }

  Bytes bth;
  size_t length = 0;
  std::vector<Bytes> sent;
  double readiness = 1;

 private:
  struct Stretch {
    size_t offset = 0;
    size_t length = 0;
    std::array<uint8_t, 64> line{};
  };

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
    if (top.frame_valid_o) {
      length = top.length_o;
      bth.clear();
      for (unsigned i = roce::kBthBytes; i-- > 0;) bth.push_back(ByteOf(top.bth_o, i));
    }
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

  Bytes model_frame_ = RxeCapture("rc-send").at(0);
  Bytes incoming_, outgoing_;
  size_t fed_ = 0;
  bool judged_ = false;
  Verdict verdict_ = kAccepted;
  std::deque<Stretch> payload_;
  bool sending_ = false;
  bool bus_error_ = false;
};

TEST_CASE_METHOD(Bench, "The parser accepts every IPv4 frame that Soft-RoCE sent") {
  readiness = 0.5;
  for (const Bytes& frame : RxeIpv4Frames()) {
    REQUIRE(Seal(frame) == frame);  // so the other tests' frames are sealed rightly
    REQUIRE(Parse(frame) == kAccepted);
    CHECK(bth == Bytes(frame.begin() + kBthAt, frame.begin() + kExtension));
    CHECK(length == Fields(frame).payload_bytes);
  }
}

TEST_CASE_METHOD(Bench, "The parser rejects each frame once any bit under the ICRC is flipped") {
  for (const Bytes& frame : RxeIpv4Frames()) {
    std::vector<size_t> misjudged;
    for (size_t bit = 8 * kIpAt; bit < 8 * frame.size(); ++bit) {
      const size_t at = bit / 8;
      if (at == kIpAt + 10 || at == kIpAt + 11) continue;
      Bytes damaged = frame;
      damaged[at] ^= 1U << bit % 8;
      SetIpChecksum(damaged);  // or it would hide a gap in the ICRC
      const Verdict verdict = Parse(damaged);
      const bool covered = std::count(kOutsideIcrc.begin(), kOutsideIcrc.end(), at) == 0;
      const bool right = !covered           ? verdict == kAccepted
                         : at >= kExtension ? verdict == kBadIcrc
                                            : verdict != kAccepted;
      if (!right) misjudged.push_back(bit);
    }
    CAPTURE(misjudged);
    REQUIRE(misjudged.empty());
  }
}

TEST_CASE_METHOD(Bench, "The parser names the cause of each drop, and recovers") {
  const Bytes good = RandomFrame(0x0a, 130);
  for (size_t size = 1; size < good.size(); ++size) {
    REQUIRE(Parse(Bytes(good.begin(), good.begin() + static_cast<long>(size)), good) == kTruncated);
  }
  const auto with = [&](size_t at, uint8_t byte) {
    Bytes frame = good;
    frame[at] = byte;
    return Seal(frame);
  };
  CHECK(Parse(with(5, good[5] ^ 1), good) == kMisaddressed);
  CHECK(Parse(with(kIpAt + 19, 99), good) == kMisaddressed);
  CHECK(Parse(with(12, 0x81)) == kMalformed);
  CHECK(Parse(with(kIpAt, 0x46)) == kMalformed);
  CHECK(Parse(with(kIpAt + 6, 0x20)) == kMalformed);  // a fragment
  CHECK(Parse(with(kIpAt + 9, 6)) == kMalformed);
  CHECK(Parse(with(kUdpAt + 3, 0)) == kMalformed);
  CHECK(Parse(with(kBthAt + 1, 0x21)) == kMalformed);  // transport version 1
  Bytes bad_checksum = good;
  bad_checksum[kIpAt + 10] ^= 1;
  CHECK(Parse(bad_checksum) == kMalformed);
  Bytes no_reth = RandomFrame(0x04, 12);
  no_reth[kBthAt] = 0x0a;
  CHECK(Parse(Seal(no_reth)) == kTruncated);
  CHECK(Parse(RandomFrame(0x04, 4100)) == kMalformed);
  CHECK(Parse(RandomFrame(0x04, 9000)) == kMalformed);
  for (const Bytes& frame : RxeCapture("rc-send-ipv6")) CHECK(Parse(frame) == kMalformed);

  CHECK(Parse(good) == kAccepted);
  Bytes padded = RandomFrame(0x04, 0);  // Ethernet pads a short frame
  padded.resize(60, 0x55);
  CHECK(Parse(padded) == kAccepted);
}

TEST_CASE_METHOD(Bench, "The framer rebuilds Soft-RoCE's frames, but for their IP identification") {
  std::vector<Bytes> expected;
  for (Bytes frame : RxeIpv4Frames()) {
    Send(frame);
    Put16(frame, kIpAt + 4, 0);
    expected.push_back(Seal(frame));
  }
  Run(100);
  REQUIRE(sent.size() == expected.size());
  for (size_t i = 0; i < sent.size(); ++i) CHECK(sent[i] == expected[i]);
}

TEST_CASE_METHOD(Bench, "Every header size and payload length is framed and parsed") {
  readiness = GENERATE(1.0, 0.2);
  std::vector<Bytes> expected;
  for (const uint8_t opcode : {0x04, 0x05, 0x64, 0x65, 0x0a, 0x0b, 0x2b, 0x13}) {
    for (size_t payload = 0; payload <= 4096; payload = payload == 135 ? 4093 : payload + 1) {
      if (Chance(0.1)) Send(RandomFrame(opcode, 1 + Below(200)), true);  // must never be seen
      expected.push_back(RandomFrame(opcode, payload));
      Send(expected.back());
    }
  }
  Run(2000);
  REQUIRE(sent.size() == expected.size());
  for (size_t i = 0; i < sent.size(); ++i) {
    REQUIRE(sent[i] == expected[i]);
    REQUIRE(Parse(expected[i]) == kAccepted);
    REQUIRE(length == Fields(expected[i]).payload_bytes);
  }
}

}  // namespace
}  // namespace belfry::bench
