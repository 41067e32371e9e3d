// The handshake and the heartbeat with one peer. docs/ntb.md gives the protocol.
#pragma once

#include <cstdint>
#include <memory>

#include "sw/hal/hal.h"
#include "sw/ntb/bridge.h"
#include "sw/ntb/driver.h"
#include "sw/ntb/link.h"

namespace belfry::ntb {

class PeerLink {
 public:
  PeerLink(hal::Host& host, Driver& driver, Bridge& bridge, const LinkOptions& options,
           unsigned peer);

  [[nodiscard]] const PeerStatus& status() const { return status_; }
  [[nodiscard]] bool connected() const { return status_.state != LinkState::kEnabled; }

  void SetConnected(bool connected);
  void OnMessage(uint32_t word);
  // Sends what it can of this host's buffer address. False while the peer's registers are full.
  bool SendOffer();
  // Looks at the ping word, and takes the steps that it allows.
  void Listen();

  // The heartbeat's two timers.
  void Ping();
  void Poll();

 private:
  enum class Offer { kNone, kReply, kRequest };

  void Enter(LinkState state);
  void Restart(Offer offer);
  void OnOffer(hal::BusAddress address, bool request);
  bool TrySend(unsigned message, uint32_t word);
  void Publish(LinkState left);
  void Repeat();
  bool Act();
  void Announce();

  template <typename T>
  [[nodiscard]] T Load(size_t offset) const;
  template <typename T>
  void Store(size_t offset, const T& value);

  hal::Host& host_;
  Driver& driver_;
  Bridge& bridge_;
  const LinkOptions& options_;
  const unsigned peer_;
  const unsigned info_window_;
  const unsigned frame_window_;
  std::unique_ptr<hal::DmaBuffer> inbox_;  // the peer writes it, and this host only reads

  PeerStatus status_;
  Offer offer_ = Offer::kNone;
  bool low_half_sent_ = false;
  uint32_t low_half_heard_ = 0;
  bool has_address_ = false;  // the peer's, since the last restart
  uint32_t last_word_ = 0;
  bool heard_since_poll_ = false;
};

}  // namespace belfry::ntb
