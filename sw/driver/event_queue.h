// An EQ's ring and interrupt. Taking entries from the ring is apart from acting on them, so that
// room can be made in the middle of a command.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>

#include "sw/abi/eqe.h"
#include "sw/abi/ids.h"
#include "sw/abi/page_fault.h"
#include "sw/driver/nic.h"
#include "sw/hal/hal.h"

namespace belfry::driver {

inline constexpr auto kAsyncEq = static_cast<uint32_t>(abi::ReservedEq::kAsync);
inline constexpr auto kFaultEq = static_cast<uint32_t>(abi::ReservedEq::kFault);
inline constexpr uint32_t kFirstCompletionEq = 2;

// An abi::Eqe fills the first bytes; an abi::FaultEqe fills them all.
using Eqe = std::array<uint8_t, abi::FaultEqe::kBytes>;

class EventQueue {
 public:
  // Creates the EQ on the MSI-X vector of the same number. 0 entries are as many as can be needed.
  EventQueue(hal::Host& host, Nic& nic, uint32_t id, uint32_t entries, hal::Handler on_interrupt);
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
  [[nodiscard]] size_t entry_bytes() const {
    return id_ == kFaultEq ? abi::FaultEqe::kBytes : abi::Eqe::kBytes;
  }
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
