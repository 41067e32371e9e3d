#include "sw/ntb/peer_link.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>
#include <utility>

namespace belfry::ntb {
namespace {

constexpr unsigned kMissLimit = 10;
constexpr uint32_t kVersion = 1;
constexpr uint32_t kMagic = 0x4b4c4642;  // "BFLK"

// The buffer that each host keeps for each peer.
constexpr size_t kVersionsOffset = 0x00;
constexpr size_t kMagicOffset = 0x84;
constexpr size_t kPingOffset = 0x88;
constexpr size_t kHelloOffset = 0xb0;

struct Versions {
  uint32_t count = 0;
  std::array<uint32_t, 32> offered{};
};

struct Hello {
  uint64_t aperture = 0;
  MacAddress mac{};
  uint16_t reserved = 0;
};

// A buffer's page number travels as two messages. Each says what it is, because words from several
// peers pass through the same registers.
constexpr unsigned kHalfBits = 26;
constexpr uint32_t kHalfMask = (1U << kHalfBits) - 1;
constexpr uint32_t kLowHalf = 0x10U << kHalfBits;
constexpr uint32_t kHighHalfReply = 0x11U << kHalfBits;
constexpr uint32_t kHighHalfRequest = 0x12U << kHalfBits;

unsigned LookupWindow(const Driver& driver, unsigned which) {
  unsigned seen = 0;
  for (unsigned window = 0; window < driver.windows().size(); ++window) {
    const WindowInfo& info = driver.windows()[window];
    if (info.entry && info.size == Bridge::kApertureSize && seen++ == which) return window;
  }
  throw std::runtime_error("the NT function needs two 64 KiB lookup-table windows for each peer");
}

LinkState Next(LinkState state) { return static_cast<LinkState>(static_cast<int>(state) + 1); }

}  // namespace

PeerLink::PeerLink(hal::Host& host, Driver& driver, Bridge& bridge, const LinkOptions& options,
                   unsigned peer)
    : host_(host),
      driver_(driver),
      bridge_(bridge),
      options_(options),
      peer_(peer),
      info_window_(LookupWindow(driver, peer)),
      frame_window_(LookupWindow(driver, driver.peer_count() + peer)) {
  status_.host = driver.peer_partition(peer);
  status_.port = driver.peer_port_number(peer);
}

template <typename T>
T PeerLink::Load(size_t offset) const {
  T value;
  std::memcpy(&value, &inbox_->bytes()[offset], sizeof value);
  return value;
}

template <typename T>
void PeerLink::Store(size_t offset, const T& value) {
  driver_.WriteWindow(info_window_, offset, std::as_bytes(std::span(&value, 1)));
}

void PeerLink::Enter(LinkState state) {
  if (state == status_.state) return;
  if (status_.state >= LinkState::kRouted && state < LinkState::kRouted) bridge_.CloseRoute(peer_);
  status_.state = state;
  if (state == LinkState::kUp) {
    ++status_.times_up;
  }
  if (host_.tracing()) {
    host_.Trace("ntb_link", fmt::format("peer={} state={}", status_.host, Name(state)));
  }
}

void PeerLink::Restart(Offer offer) {
  Enter(LinkState::kStart);
  status_.peer_state = LinkState::kEnabled;
  has_address_ = false;
  offer_ = std::max(offer_, offer);
  low_half_sent_ = false;
}

void PeerLink::SetConnected(bool connected) {
  if (connected == this->connected()) {
    if (connected) Repeat();
    return;
  }
  if (connected) {
    if (!inbox_) inbox_ = host_.AllocateDma(Bridge::kApertureSize, hal::Sharing::kPrivate);
    Restart(Offer::kRequest);
    return;
  }
  Enter(LinkState::kEnabled);
  status_.peer_state = LinkState::kEnabled;
  has_address_ = false;
  offer_ = Offer::kNone;
}

bool PeerLink::TrySend(unsigned message, uint32_t word) {
  driver_.SendMessage(peer_, message, word);
  const uint32_t failed = driver_.ReadMessageStatus() & Driver::kMessageOutBits;
  if (failed != 0) driver_.ClearMessageStatus(failed);
  return failed == 0;
}

bool PeerLink::SendOffer() {
  if (offer_ == Offer::kNone) return true;
  // Odd and even hosts use different registers, so fewer of them collide.
  const unsigned first = 2 * (driver_.partition() % 2);
  const uint64_t page = inbox_->bus_address() / hal::kPageSize;
  low_half_sent_ = low_half_sent_ || TrySend(first, kLowHalf | (page & kHalfMask));
  const uint32_t kind = offer_ == Offer::kRequest ? kHighHalfRequest : kHighHalfReply;
  if (!low_half_sent_ || !TrySend(first + 1, kind | static_cast<uint32_t>(page >> kHalfBits))) {
    return false;
  }
  offer_ = Offer::kNone;
  return true;
}

void PeerLink::OnMessage(uint32_t word) {
  const uint32_t kind = word & ~kHalfMask;
  if (kind == kLowHalf) low_half_heard_ = word & kHalfMask;
  if (connected() && (kind == kHighHalfRequest || kind == kHighHalfReply)) {
    const uint64_t page = uint64_t{word & kHalfMask} << kHalfBits | low_half_heard_;
    OnOffer(page * hal::kPageSize, kind == kHighHalfRequest);
  }
}

// A request means that the peer has started afresh. A reply restarts nothing, so two hosts cannot
// restart each other for ever.
void PeerLink::OnOffer(hal::BusAddress address, bool request) {
  if (request) Restart(Offer::kReply);
  if (!has_address_) {
    // Earlier pings may be from before the restart. The one below makes the peer speak again.
    last_word_ = Load<uint32_t>(kPingOffset);
    has_address_ = true;
    if (options_.program_windows) {
      driver_.SetTranslation(peer_, info_window_, address, Bridge::kApertureSize);
    }
  }
  Announce();
}

void PeerLink::Ping() {
  if (!has_address_) return;
  const auto sequence = static_cast<uint16_t>(++status_.pings_sent);
  Store(kPingOffset, static_cast<uint32_t>(status_.state) << 16 | sequence);
}

void PeerLink::Announce() {
  Ping();
  driver_.Ring(1U << status_.host);
}

// Writes what the peer needs from a host that has left that state.
void PeerLink::Publish(LinkState left) {
  if (left == LinkState::kStart)
    Store(kVersionsOffset, Versions{.count = 1, .offered = {kVersion}});
  if (left == LinkState::kVersionSent) Store(kMagicOffset, kMagic);
  if (left == LinkState::kVersionChosen) {
    Store(kHelloOffset, Hello{.aperture = bridge_.aperture(), .mac = options_.mac});
  }
}

// A link can drop and return before either host has looked, and lose writes of the handshake.
void PeerLink::Repeat() {
  const bool settled = status_.state == LinkState::kUp && status_.peer_state == LinkState::kUp;
  if (!has_address_ || settled) return;
  for (auto left = LinkState::kStart; left != status_.state; left = Next(left)) Publish(left);
  Announce();
}

// Takes what the peer has written for this state. False if that is missing, or of no version of
// ours.
bool PeerLink::Act() {
  switch (status_.state) {
    case LinkState::kVersionSent: {
      const auto theirs = Load<Versions>(kVersionsOffset);
      const auto offered =
          std::span(theirs.offered).first(std::min<size_t>(theirs.count, theirs.offered.size()));
      return std::ranges::count(offered, kVersion) != 0;
    }
    case LinkState::kVersionChosen:
      return Load<uint32_t>(kMagicOffset) == kMagic;
    case LinkState::kHello: {
      const auto hello = Load<Hello>(kHelloOffset);
      if (hello.aperture % Bridge::kApertureSize != 0) return false;
      driver_.SetTranslation(peer_, frame_window_, hello.aperture, Bridge::kApertureSize);
      bridge_.OpenRoute(peer_, hello.mac, driver_.WindowAddress(frame_window_));
      return true;
    }
    default:
      return true;
  }
}

void PeerLink::Listen() {
  if (!has_address_) return;
  const auto word = Load<uint32_t>(kPingOffset);
  if (word == last_word_) return;
  last_word_ = word;
  ++status_.pings_heard;
  status_.ping_misses = 0;
  heard_since_poll_ = true;

  const auto theirs = status_.peer_state = static_cast<LinkState>(word >> 16);
  const LinkState before = status_.state;
  if (theirs != before && theirs != Next(before) && Next(theirs) != before) {
    if (before != LinkState::kStart) Restart(Offer::kRequest);
    return;
  }
  while (status_.state != LinkState::kUp && theirs >= status_.state && Act()) {
    Publish(status_.state);
    Enter(Next(status_.state));
  }
  if (status_.state != before) Announce();
}

void PeerLink::Poll() {
  if (!connected()) return;
  Listen();
  if (std::exchange(heard_since_poll_, false) || status_.ping_misses == kMissLimit) return;
  // A peer that was never heard is late, not lost.
  if (++status_.ping_misses == kMissLimit && status_.state != LinkState::kStart) {
    ++status_.timeouts;
    Restart(Offer::kRequest);
  }
}

}  // namespace belfry::ntb
