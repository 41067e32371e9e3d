#include "sw/driver/neighbours.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <vector>

#include "sw/driver/nic_regs.h"

namespace belfry::driver {
namespace {

namespace mailbox = nic_regs::arp;
using namespace std::chrono_literals;

constexpr size_t kMaxEntries = 1024;
constexpr unsigned kTries = 3;
constexpr hal::Duration kRetryAfter = 1s;
constexpr hal::Duration kMailboxPoll = 2us;

// The mailbox has a frame's first 64 bytes in one place, and its tail in another.
constexpr size_t kWordBytes = sizeof(uint64_t);
constexpr size_t kHeadBytes = mailbox::outgoing::kCount * kWordBytes;
constexpr size_t kMailboxBytes = kHeadBytes + (mailbox::outgoing_tail::kCount * kWordBytes);

uint64_t OffsetOf(size_t at, uint64_t head, uint64_t tail) {
  return at < kHeadBytes ? head + at : tail + at - kHeadBytes;
}

}  // namespace

Neighbours::Neighbours(hal::Host& host, const Port& port) : host_(host), port_(port) {
  host_.nic().Write64(
      mailbox::control::kOffset,
      mailbox::control::kEnable(1) | mailbox::control::kDiscovery(port.ipv6.has_value()));
}

int Neighbours::Find(const IpAddress& ip, uint64_t& mac) {
  if (!entries_.contains(ip)) {
    if (entries_.size() >= kMaxEntries) entries_.erase(entries_.begin());
    Search(ip);
  }
  const Entry& entry = entries_.at(ip);
  mac = entry.mac;
  return entry.error;
}

// A failure stands for one more interval, so that whoever asked can learn of it.
void Neighbours::Search(IpAddress ip) {
  Entry& entry = entries_[ip];
  if (entry.tries > kTries) {
    entries_.erase(ip);
    return;
  }
  entry.timer = host_.StartTimer(kRetryAfter, [this, ip] { Search(ip); });
  entry.error = entry.tries++ < kTries ? EINPROGRESS : EHOSTUNREACH;
  if (entry.error != EINPROGRESS) return;
  waiting_.push_back({.request = true, .ip = ip});
  SendWaiting();
}

void Neighbours::Receive() {
  std::vector<uint8_t> frame(port_.ipv6 ? kMailboxBytes : kHeadBytes);
  for (size_t at = 0; at < frame.size(); at += kWordBytes) {
    const uint64_t word = host_.nic().Read64(
        OffsetOf(at, mailbox::incoming::kOffset, mailbox::incoming_tail::kOffset));
    std::memcpy(&frame[at], &word, kWordBytes);
  }
  host_.nic().Write64(mailbox::action::kOffset, mailbox::action::kFree(1));
  const auto message = ParseNeighbourFrame(frame, port_);
  if (!message) return;
  if (!message->ip.unspecified() &&
      (entries_.contains(message->ip) || entries_.size() < kMaxEntries)) {
    entries_[message->ip] = {.mac = message->mac};
  }
  if (!message->request || waiting_.size() >= kMaxEntries) return;
  waiting_.push_back({.mac = message->mac, .ip = message->ip});
  SendWaiting();
}

void Neighbours::SendWaiting() {
  for (; !waiting_.empty(); waiting_.pop_front()) {
    if (mailbox::status::kSending.Get(host_.nic().Read64(mailbox::status::kOffset)) != 0) {
      send_timer_ = host_.StartTimer(kMailboxPoll, [this] { SendWaiting(); });
      return;
    }
    const std::vector<uint8_t> frame = BuildNeighbourFrame(waiting_.front(), port_);
    for (size_t at = 0; at < frame.size(); at += kWordBytes) {
      uint64_t word = 0;
      std::memcpy(&word, &frame[at], std::min(kWordBytes, frame.size() - at));
      host_.nic().Write64(OffsetOf(at, mailbox::outgoing::kOffset, mailbox::outgoing_tail::kOffset),
                          word);
    }
    const size_t tail_bytes = std::max(frame.size(), kHeadBytes) - kHeadBytes;
    host_.nic().Write64(mailbox::action::kOffset,
                        mailbox::action::kSend(1) | mailbox::action::kTailBytes(tail_bytes));
  }
}

}  // namespace belfry::driver
