// An EQ's ring and interrupt. Taking entries from the ring is apart from acting on them, so that
// room can be made in the middle of a command.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>

#include "sw/driver/nic.h"
#include "sw/hal/hal.h"

namespace belfry::driver {

inline constexpr uint32_t kAsyncEq = 0;
inline constexpr uint32_t kFaultEq = 1;
inline constexpr uint32_t kFirstCompletionEq = 2;

// A GDMA EQE fills the first 16 bytes; a page fault fills all 64.
using Eqe = std::array<uint8_t, 64>;

enum class EqeType : uint8_t {
  kCompletion = 3,
  kTest = 64,
  kQpFatal = 176,
  kEstablished = 194,
  kSqDrained = 195,
  kCqError = 196,
  kDeviceFatal = 200,
  kPortChange = 201,
  kRequestError = 208,
  kAccessError = 209,
  kLastWqe = 211,
  kSrqLimit = 212,
};

inline EqeType TypeOf(const Eqe& eqe) { return EqeType{eqe[12]}; }
inline uint8_t SubtypeOf(const Eqe& eqe) { return eqe[13]; }
inline uint32_t ResourceOf(const Eqe& eqe) { return eqe[0] | eqe[1] << 8 | eqe[2] << 16; }

class EventQueue {
 public:
  // Creates the EQ on the MSI-X vector of the same number.
  EventQueue(hal::Host& host, Nic& nic, uint32_t id, hal::Handler on_interrupt);
  ~EventQueue();
  EventQueue(const EventQueue&) = delete;
  EventQueue& operator=(const EventQueue&) = delete;

  [[nodiscard]] uint32_t id() const { return id_; }
  [[nodiscard]] const hal::DmaBuffer& ring() const { return *ring_; }
  [[nodiscard]] bool half_full() const;

  // Takes the ring's new entries, frees their slots and arms the EQ. Returns how many there were.
  size_t Collect();
  // Collects up to a test EQE, and so every event that the NIC had raised. Not for page faults.
  void Drain();
  // The oldest entry that was collected.
  std::optional<Eqe> Next();

 private:
  [[nodiscard]] size_t entry_bytes() const { return id_ == kFaultEq ? 64 : 16; }
  [[nodiscard]] const std::byte* Slot(uint32_t index) const;
  [[nodiscard]] bool Written(uint32_t index) const;
  void SetVectorMask(bool masked);

  hal::Host& host_;
  Nic& nic_;
  uint32_t id_;
  uint32_t entries_;
  uint32_t consumer_;  // free-running; the NIC counts it modulo eight laps
  uint64_t tests_seen_ = 0;
  std::unique_ptr<hal::DmaBuffer> ring_;
  std::unique_ptr<hal::Interrupt> interrupt_;
  std::deque<Eqe> collected_;
};

}  // namespace belfry::driver
