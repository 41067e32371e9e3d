// The driver of one NT function. Its operations are those of Linux's NTB API, and each makes the
// register accesses that ntb_hw_idt makes. Peers are numbered from 0 in port order.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "sw/hal/hal.h"

namespace belfry::ntb {

enum class InterruptMode { kMsi, kIntx };

// Called from the interrupt handler. A source interrupts again only after it has been quiet, so a
// doorbell or message callback must go on until it reads nothing unmasked.
struct Client {
  hal::Handler link_event = {};
  hal::Handler doorbell_event = {};
  hal::Handler message_event = {};
};

struct WindowInfo {
  unsigned bar = 0;
  std::optional<unsigned> entry;  // in the BAR's lookup table; none for a direct window
  bool wide = false;              // a 64-bit BAR
  uint64_t size = 0;

  [[nodiscard]] uint64_t offset_in_bar() const { return entry.value_or(0) * size; }
  [[nodiscard]] uint64_t size_alignment() const { return entry ? size : 1; }
};

struct Message {
  unsigned peer = 0;
  uint32_t word = 0;
};

// A peer, window or message that does not exist throws std::out_of_range.
class Driver {
 public:
  static constexpr unsigned kMessages = 4;
  static constexpr uint32_t kAllDoorbells = 0xffffffff;
  static constexpr uint32_t kMessageOutBits = 0x0000000f;
  static constexpr uint32_t kMessageInBits = 0x000f0000;
  static constexpr uint32_t kAllMessageBits = kMessageInBits | kMessageOutBits;
  static constexpr uint32_t MessageInBit(unsigned message) { return 0x10000U << message; }

  // Probes. Throws std::runtime_error if BAR 0 does not map the registers.
  explicit Driver(hal::Host& host, InterruptMode mode = InterruptMode::kMsi);
  // Disables the link and bus mastering, unless an exception is passing.
  ~Driver();
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;

  void SetClient(Client client) { client_ = std::move(client); }
  [[nodiscard]] uint64_t interrupts() const { return interrupts_; }

  [[nodiscard]] unsigned port_number() const { return self_.port; }
  [[nodiscard]] unsigned partition() const { return self_.partition; }
  [[nodiscard]] unsigned peer_count() const { return static_cast<unsigned>(peers_.size()); }
  [[nodiscard]] unsigned peer_port_number(unsigned peer) const { return peers_.at(peer).port; }
  [[nodiscard]] unsigned peer_partition(unsigned peer) const { return peers_.at(peer).partition; }
  [[nodiscard]] std::optional<unsigned> PeerOfPort(unsigned port) const;
  [[nodiscard]] std::optional<unsigned> PeerOfPartition(unsigned partition) const;

  void LinkEnable();
  void LinkDisable();
  // Bit i: the link to peer i is up.
  uint32_t LinksUp();

  // The windows through which a peer can reach this host.
  [[nodiscard]] std::span<const WindowInfo> inbound_windows(unsigned peer) const {
    return peers_.at(peer).windows;
  }
  // The windows through which this host reaches its peers. Translation is on this side.
  [[nodiscard]] std::span<const WindowInfo> windows() const { return self_.windows; }
  [[nodiscard]] hal::BusAddress WindowAddress(unsigned window) const;
  // Throws std::invalid_argument for an address or a size that the window cannot take.
  void SetTranslation(unsigned peer, unsigned window, hal::BusAddress address, uint64_t size);
  void ClearTranslation(unsigned window);
  void WriteWindow(unsigned window, uint64_t offset, std::span<const std::byte> from);
  // False if the switch refused it.
  bool ReadWindow(unsigned window, uint64_t offset, std::span<std::byte> into);

  void Ring(uint32_t doorbells);
  uint32_t ReadDoorbells();
  void ClearDoorbells(uint32_t doorbells);
  uint32_t ReadDoorbellMask();
  void MaskDoorbells(uint32_t doorbells);
  void UnmaskDoorbells(uint32_t doorbells);

  // The message status says whether it arrived.
  void SendMessage(unsigned peer, unsigned message, uint32_t word);
  // The register stays full until its status bit is cleared.
  Message ReadMessage(unsigned message);
  uint32_t ReadMessageStatus();
  void ClearMessageStatus(uint32_t bits);
  void MaskMessages(uint32_t bits);
  void UnmaskMessages(uint32_t bits);

 private:
  struct Port {
    unsigned port = 0;
    unsigned partition = 0;
    std::vector<WindowInfo> windows;
  };

  uint32_t Read(uint64_t offset) { return registers_.Read32(offset); }
  void Write(uint64_t offset, uint64_t value);
  void Modify(uint64_t offset, uint64_t clear, uint64_t set);
  uint32_t ReadGlobal(uint64_t address);
  void WriteGlobal(uint64_t address, uint64_t value);

  void AssignBars();
  void ScanPorts();
  void ClearEvents();
  void UnmaskEvents();
  std::vector<WindowInfo> ScanWindows(unsigned port);
  void RequestInterrupt(InterruptMode mode);
  void HandleInterrupt();
  void SetMappingAndSignal(uint64_t entry);
  bool HasMapping(unsigned partition);

  hal::Host& host_;
  hal::Registers& registers_;
  Port self_;
  std::vector<Port> peers_;
  std::vector<hal::BusAddress> bar_addresses_;
  Client client_;
  uint64_t interrupts_ = 0;
  std::unique_ptr<hal::Registration> interrupt_;
};

}  // namespace belfry::ntb
