#include "sw/ntb/link.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "sw/ntb/driver.h"
#include "sw/ntb/peer_link.h"

namespace belfry::ntb {
namespace {

using namespace std::chrono_literals;

constexpr hal::Duration kPingPeriod = 100ms;
constexpr hal::Duration kPollPeriod = 240ms;
constexpr hal::Duration kFirstRetry = 2us;

}  // namespace

std::string_view Name(LinkState state) {
  switch (state) {
    case LinkState::kEnabled:
      return "enabled";
    case LinkState::kStart:
      return "start";
    case LinkState::kVersionSent:
      return "version_sent";
    case LinkState::kVersionChosen:
      return "version_chosen";
    case LinkState::kHello:
      return "hello";
    case LinkState::kRouted:
      return "routed";
    case LinkState::kUp:
      return "up";
  }
  return "unknown";
}

// Shares the NT function's interrupt and three timers among the peers.
class Link::Impl {
 public:
  Impl(hal::Host& host, const LinkOptions& options)
      : host_(host),
        options_(options),
        bridge_(host, options.mac, options.ethernet),
        driver_(host) {
    peers_.reserve(driver_.peer_count());
    for (unsigned peer = 0; peer < driver_.peer_count(); ++peer) {
      peers_.emplace_back(host, driver_, bridge_, options_, peer);
    }
    driver_.SetClient({.link_event = Guarded(&Impl::TestLinks),
                       .doorbell_event = Guarded(&Impl::TakeDoorbell),
                       .message_event = Guarded(&Impl::TakeMessages)});
  }

  void OnChange(std::function<void(bool)> handler) { handlers_.push_back(std::move(handler)); }

  void Start() {
    if (std::exchange(started_, true)) return;
    driver_.ClearMessageStatus(Driver::kAllMessageBits);
    driver_.ClearDoorbells(doorbell());
    driver_.UnmaskMessages(Driver::kMessageInBits);
    driver_.UnmaskDoorbells(doorbell());
    driver_.LinkEnable();  // its signal comes back to this host too, and starts the handshake
  }

  void Stop() {
    if (!std::exchange(started_, false)) return;
    driver_.MaskMessages(Driver::kMessageInBits);
    driver_.MaskDoorbells(doorbell());
    for (PeerLink& peer : peers_) peer.SetConnected(false);
    driver_.LinkDisable();
    Settle();
  }

  void SetSilent(bool silent) {
    if (std::exchange(silent_, silent) == silent) return;
    if (!silent && started_) {
      // Whatever arrived meanwhile is still pending, and will not interrupt again.
      TestLinks();
      TakeMessages();
      TakeDoorbell();
    }
    Settle();
  }

  [[nodiscard]] unsigned peers_up() const {
    return static_cast<unsigned>(std::ranges::count_if(
        peers_, [](const PeerLink& peer) { return peer.status().state == LinkState::kUp; }));
  }

  std::vector<PeerStatus> Peers() {
    std::vector<PeerStatus> all;
    for (unsigned index = 0; index < peers_.size(); ++index) {
      PeerStatus& status = all.emplace_back(peers_[index].status());
      if (status.times_up != 0) status.frames_dropped = bridge_.FramesDropped(index);
    }
    return all;
  }

 private:
  // Every host hears every ring, so each listens to one doorbell.
  [[nodiscard]] uint32_t doorbell() const { return 1U << driver_.partition(); }

  hal::Handler Guarded(void (Impl::*work)()) {
    return [this, work] {
      if (!started_ || silent_) return;
      (this->*work)();
      Settle();
    };
  }

  void TestLinks() {
    const uint32_t connected = driver_.LinksUp();
    for (unsigned index = 0; index < peers_.size(); ++index) {
      peers_[index].SetConnected((connected >> index & 1U) != 0);
    }
  }

  void TakeDoorbell() {
    do {
      driver_.ClearDoorbells(doorbell());
    } while ((driver_.ReadDoorbells() & doorbell()) != 0);
    for (PeerLink& peer : peers_) peer.Listen();
  }

  // A message from a peer that is not yet connected can be dropped: connecting asks for it again.
  void TakeMessages() {
    while (const uint32_t full = driver_.ReadMessageStatus() & Driver::kMessageInBits) {
      for (unsigned index = 0; index < Driver::kMessages; ++index) {
        if ((full & Driver::MessageInBit(index)) == 0) continue;
        const Message message = driver_.ReadMessage(index);
        peers_[message.peer].OnMessage(message.word);
      }
      driver_.ClearMessageStatus(full);
    }
  }

  void PingAll() {
    ping_timer_.reset();
    for (PeerLink& peer : peers_) peer.Ping();
  }

  void PollAll() {
    poll_timer_.reset();
    for (PeerLink& peer : peers_) peer.Poll();
  }

  void Retry() {
    retry_timer_.reset();
    retry_delay_ = std::min(retry_delay_ * 3 / 2, kPingPeriod);
  }

  void Keep(std::unique_ptr<hal::Registration>& timer, bool wanted, hal::Duration delay,
            void (Impl::*work)()) {
    if (!wanted) {
      timer.reset();
    } else if (!timer) {
      timer = host_.StartTimer(delay, Guarded(work));
    }
  }

  // Ends every handler. A host with no peer has no timer, so waiting for one costs nothing.
  void Settle() {
    const bool active = !silent_ && std::ranges::any_of(peers_, &PeerLink::connected);
    bool sent = true;
    for (PeerLink& peer : peers_) sent = (!active || peer.SendOffer()) && sent;
    if (sent) retry_delay_ = kFirstRetry;
    Keep(retry_timer_, !sent, retry_delay_, &Impl::Retry);
    Keep(ping_timer_, active, kPingPeriod, &Impl::PingAll);
    Keep(poll_timer_, active, kPollPeriod, &Impl::PollAll);

    if (const bool up = peers_up() != 0; std::exchange(reported_up_, up) != up) {
      for (const auto& handler : handlers_) handler(up);
    }
  }

  hal::Host& host_;
  const LinkOptions options_;
  // The driver goes first at the end, and stops the peers' writes before their buffers are freed.
  Bridge bridge_;
  std::vector<PeerLink> peers_;
  Driver driver_;

  std::vector<std::function<void(bool)>> handlers_;
  bool started_ = false;
  bool silent_ = false;
  bool reported_up_ = false;
  hal::Duration retry_delay_ = kFirstRetry;
  std::unique_ptr<hal::Registration> ping_timer_, poll_timer_, retry_timer_;
};

Link::Link(hal::Host& host, const LinkOptions& options)
    : impl_(std::make_unique<Impl>(host, options)) {}
Link::~Link() = default;

void Link::OnChange(std::function<void(bool)> handler) { impl_->OnChange(std::move(handler)); }
void Link::Start() { impl_->Start(); }
void Link::Stop() { impl_->Stop(); }
void Link::SetSilent(bool silent) { impl_->SetSilent(silent); }
unsigned Link::peers_up() const { return impl_->peers_up(); }
std::vector<PeerStatus> Link::Peers() { return impl_->Peers(); }

}  // namespace belfry::ntb
