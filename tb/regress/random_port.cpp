#include "tb/regress/random_port.h"

#include <algorithm>

#include "sw/workloads/memory.h"

namespace belfry::regress {
namespace {

namespace regs = nic_regs;
namespace arp = regs::arp;
using abi::PortEvent;

constexpr uint32_t kPortNumber = 1;
constexpr uint64_t kIpv6High = 0xfd00'0000'0000'0001;
constexpr uint16_t kArp = 0x0806;
constexpr uint16_t kIpv6 = 0x86dd;
constexpr size_t kShortestFrame = 60;
constexpr size_t kWordBytes = sizeof(uint64_t);
constexpr size_t kHeadBytes = kWordBytes * arp::outgoing::kCount;
constexpr size_t kMailboxBytes = kHeadBytes + (kWordBytes * arp::outgoing_tail::kCount);

void PutBigEndian(std::vector<uint8_t>& frame, size_t at, size_t size, uint64_t value) {
  for (size_t n = size; n-- > 0; value >>= 8) frame.at(at + n) = static_cast<uint8_t>(value);
}

}  // namespace

void PortTest::Start() {
  port_.ipv6_low = random_.Next();
  Set(false, true);
}

void PortTest::Set(bool reregister, bool quiet) {
  using namespace regs::set_port;  // NOLINT(google-build-using-namespace)
  nic_.Run(regs::Opcode::kSetPort, 0,
           {link::kMac(port_.mac) | link::kPkey(port_.pkey),
            control::kIp(port_.ip) | control::kUp(port_.up) | control::kIpv6(1) |
                control::kReregister(reregister) | control::kQuiet(quiet),
            kIpv6High, port_.ipv6_low});
}

void PortTest::Raise(PortEvent event) {
  model_.Raise(check::EventModel::kAsyncEq, abi::EventType::kPortChange, kPortNumber,
               static_cast<uint32_t>(event));
}

void PortTest::Change() {
  const Port old = port_;
  if (random_.Percent(40)) port_.mac = 0x02'00'00'00'01'00 + random_.Below(256);
  if (random_.Percent(40)) port_.ip = static_cast<uint32_t>(random_.Next()) >> 1;
  if (random_.Percent(40)) port_.pkey ^= 1;
  port_.up = random_.Percent(50);
  const bool reregister = random_.Percent(40);
  const bool quiet = random_.Percent(15);
  Set(reregister, quiet);
  if (quiet) return;
  if (port_.mac != old.mac || port_.ip != old.ip) Raise(PortEvent::kAddressChange);
  if (port_.pkey != old.pkey) Raise(PortEvent::kPkeyChange);
  if (reregister) Raise(PortEvent::kReregister);
  if (port_.up != old.up) Raise(port_.up ? PortEvent::kActive : PortEvent::kDown);
}

// The switch's bridge has the MAC address 0 until a driver sets it, and loops such frames back.
PortTest::Frame PortTest::Draw(size_t size, uint16_t ether_type) {
  constexpr size_t kEtherTypeAt = 12;
  Frame frame(size);
  std::generate(frame.begin() + kEtherTypeAt, frame.end(), [&] { return random_.Next(); });
  PutBigEndian(frame, kEtherTypeAt, 2, ether_type);
  return frame;
}

PortTest::Frame PortTest::DrawArp(bool for_us) {
  constexpr size_t kTargetIpAt = 38;
  Frame frame = Draw(kShortestFrame, kArp);
  PutBigEndian(frame, kTargetIpAt, 4, port_.ip ^ (for_us ? 0 : 1U << random_.Below(32)));
  return frame;
}

PortTest::Frame PortTest::DrawDiscovery(bool for_us) {
  constexpr size_t kNextHeaderAt = 20;
  constexpr size_t kDestinationEndAt = 51;  // its last three bytes, and then ICMPv6's type
  constexpr uint8_t kIcmpv6 = 58;
  constexpr uint8_t kSolicitation = 135;  // an advertisement is the next
  Frame frame = Draw(random_.Between(kHeadBytes + 1, kMailboxBytes - 1), kIpv6);
  frame[kNextHeaderAt] = kIcmpv6;
  PutBigEndian(frame, kDestinationEndAt, 3,
               port_.ipv6_low ^ (for_us ? 0 : 1U << random_.Below(24)));
  frame[kDestinationEndAt + 3] = kSolicitation + random_.Below(2);
  return frame;
}

void PortTest::LoopBack(Frame frame) {
  const size_t tail = frame.size() - std::min(frame.size(), kHeadBytes);
  frame.resize(tail == 0 ? kHeadBytes : kMailboxBytes);
  for (size_t at = 0; at < frame.size(); at += kWordBytes) {
    nic_.Write(
        at + (at < kHeadBytes ? arp::outgoing::kOffset : arp::outgoing_tail::kOffset - kHeadBytes),
        workloads::LoadWord(frame, at));
  }
  nic_.Write(arp::action::kOffset, arp::action::kSend(1) | arp::action::kTailBytes(tail));
  nic_.Await("arp.status.sending", arp::status::kOffset, arp::status::kSending, 0);
}

void PortTest::ExpectHeld(Frame frame) {
  const size_t size = frame.size();
  frame.resize(kMailboxBytes);
  for (size_t at = 0; at < size; at += kWordBytes) {
    nic_.Expect(
        "arp.incoming",
        at + (at < kHeadBytes ? arp::incoming::kOffset : arp::incoming_tail::kOffset - kHeadBytes),
        workloads::LoadWord(frame, at),
        UINT64_MAX >> (8 * (kWordBytes - std::min(kWordBytes, size - at))));
  }
}

void PortTest::SendToMailbox() {
  const bool discovery = random_.Percent(50);
  const bool enabled = random_.Percent(85);
  const bool for_us = random_.Percent(80);
  const bool other_enabled = random_.Percent(50);
  nic_.Write(arp::control::kOffset,
             arp::control::kEnable(discovery ? other_enabled : enabled) |
                 arp::control::kDiscovery(discovery ? enabled : other_enabled));
  if (random_.Percent(50)) {
    nic_.Write(arp::action::kOffset, arp::action::kFree(1));
    held_.reset();
  }
  const Frame frame = discovery ? DrawDiscovery(for_us) : DrawArp(for_us);
  LoopBack(frame);
  if (enabled && for_us && !held_) {
    held_ = frame;
    Raise(PortEvent::kArpReceived);
  }
  // A frame that the parser counts shows that the one before it has arrived.
  LoopBack(Draw(kShortestFrame, kArp + 1));
  nic_.Count(regs::counters::rx_malformed::kOffset, enabled ? 1 : 2);
  settle_();
  nic_.Expect("arp.status", arp::status::kOffset, arp::status::kReceived(held_.has_value()));
  if (held_) ExpectHeld(*held_);
}

}  // namespace belfry::regress
