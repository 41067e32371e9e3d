#include "sw/driver/neighbours.h"

#include <array>
#include <bit>
#include <cerrno>

#include "sw/driver/device.h"
#include "sw/driver/nic_regs.h"

namespace belfry::driver {
namespace {

namespace regs = nic_regs::arp;
using namespace std::chrono_literals;

constexpr size_t kMaxEntries = 1024;
constexpr unsigned kTries = 3;
constexpr hal::Duration kRetryAfter = 1s;
constexpr hal::Duration kMailboxPoll = 2us;
constexpr uint64_t kBroadcast = 0xffff'ffff'ffff;
constexpr uint64_t kArpForIpv4 = 0x0806'0001'0800'0604;
constexpr uint16_t kRequest = 1;
constexpr uint16_t kReply = 2;

using Frame = std::array<uint8_t, 64>;
using Words = std::array<uint64_t, 8>;

struct Part {
  size_t at;
  size_t bytes;
};
constexpr Part kDestination{0, 6};
constexpr Part kSource{6, 6};
constexpr Part kKind{12, 8};
constexpr Part kOperation{20, 2};
constexpr Part kSenderMac{22, 6};
constexpr Part kSenderIp{28, 4};
constexpr Part kTargetMac{32, 6};
constexpr Part kTargetIp{38, 4};

uint64_t Get(const Frame& frame, Part part) {
  uint64_t value = 0;
  for (size_t i = 0; i < part.bytes; ++i) value = value << 8 | frame.at(part.at + i);
  return value;
}

void Put(Frame& frame, Part part, uint64_t value) {
  for (size_t i = part.bytes; i-- > 0; value >>= 8) frame.at(part.at + i) = value & 0xff;
}

}  // namespace

Neighbours::Neighbours(hal::Host& host, const uint32_t& own_ip) : host_(host), own_ip_(own_ip) {
  host_.nic().Write64(regs::control::kOffset, regs::control::kEnable(1));
}

int Neighbours::Find(uint32_t ip, uint64_t& mac) {
  if (!entries_.contains(ip)) {
    if (entries_.size() >= kMaxEntries) entries_.erase(entries_.begin());
    Search(ip);
  }
  const Entry& entry = entries_.at(ip);
  mac = entry.mac;
  return entry.error;
}

// A failure stands for one more interval, so that whoever asked can learn of it.
void Neighbours::Search(uint32_t ip) {
  Entry& entry = entries_[ip];
  if (entry.tries > kTries) {
    entries_.erase(ip);
    return;
  }
  entry.timer = host_.StartTimer(kRetryAfter, [this, ip] { Search(ip); });
  entry.error = entry.tries++ < kTries ? EINPROGRESS : EHOSTUNREACH;
  if (entry.error != EINPROGRESS) return;
  waiting_.push_back({.operation = kRequest, .ip = ip});
  SendWaiting();
}

void Neighbours::Receive() {
  Words words{};
  for (size_t i = 0; i < words.size(); ++i) {
    words.at(i) = host_.nic().Read64(regs::incoming::kOffset + i * sizeof(uint64_t));
  }
  host_.nic().Write64(regs::action::kOffset, regs::action::kFree(1));
  const auto frame = std::bit_cast<Frame>(words);
  const uint64_t mac = Get(frame, kSenderMac);
  const auto ip = static_cast<uint32_t>(Get(frame, kSenderIp));
  const bool from_group = (mac >> 40 & 1) != 0;
  if (Get(frame, kKind) != kArpForIpv4 || from_group) return;
  if (entries_.contains(ip) || entries_.size() < kMaxEntries) entries_[ip] = {.mac = mac};
  if (Get(frame, kOperation) != kRequest || waiting_.size() >= kMaxEntries) return;
  waiting_.push_back({kReply, mac, ip});
  SendWaiting();
}

void Neighbours::SendWaiting() {
  for (; !waiting_.empty(); waiting_.pop_front()) {
    if (regs::status::kSending.Get(host_.nic().Read64(regs::status::kOffset)) != 0) {
      send_timer_ = host_.StartTimer(kMailboxPoll, [this] { SendWaiting(); });
      return;
    }
    const Packet& packet = waiting_.front();
    Frame frame{};
    Put(frame, kDestination, packet.operation == kRequest ? kBroadcast : packet.mac);
    Put(frame, kSource, MacOf(own_ip_));
    Put(frame, kKind, kArpForIpv4);
    Put(frame, kOperation, packet.operation);
    Put(frame, kSenderMac, MacOf(own_ip_));
    Put(frame, kSenderIp, own_ip_);
    Put(frame, kTargetMac, packet.mac);
    Put(frame, kTargetIp, packet.ip);
    uint64_t offset = regs::outgoing::kOffset;
    for (const uint64_t word : std::bit_cast<Words>(frame)) {
      host_.nic().Write64(offset, word);
      offset += sizeof word;
    }
    host_.nic().Write64(regs::action::kOffset, regs::action::kSend(1));
  }
}

}  // namespace belfry::driver
