// Each byte of payload that a NIC writes must come from a packet that it received, and go where
// that packet or its receive WQE says. Each ACK and CQE must find its packets' bytes in memory.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "sw/abi/cqe.h"
#include "tb/check/message_buffer.h"
#include "tb/check/nic_view.h"
#include "tb/check/received_packets.h"

namespace belfry::check {

class ReceiveChecker {
 public:
  explicit ReceiveChecker(NicView& nic) : nic_(nic), packets_(nic) {}

  ReceivedPackets& packets() { return packets_; }

  // Call once the beat is in the log of payload writes.
  void OnPayloadWrite(const LoggedBeat& beat);
  // The responder has told its peer that it has executed the PSNs before `end`.
  void OnAcknowledged(uint32_t qp, uint32_t end, uint64_t cycle);
  void OnSendCqe(uint32_t qp, const abi::Cqe& cqe, uint64_t cycle);
  void OnReceiveCqe(uint32_t qp, const abi::Cqe& cqe, uint64_t cycle);

 private:
  // One place where a packet's bytes may belong.
  struct Placement {
    MessageBuffer buffer;
    uint64_t offset = 0;  // of the packet in its message
    KeyUse use;
    uint64_t wqe_address = 0;  // on the bus; 0 if a RETH names the memory
  };
  // Bytes of one beat that are written to consecutive addresses.
  struct Run {
    uint64_t address = 0;
    std::span<const uint8_t> bytes;
  };
  // Where the burst under way will go on.
  struct Cursor {
    uint64_t packet = 0;
    size_t offset = 0;
    uint64_t address = 0;
    size_t left = 0;  // of its piece
  };

  // These call `accepts` with each possibility until it returns true, and return whether it did.
  template <typename Accept>
  bool AnyPlacement(uint64_t index, Accept accepts);
  template <typename Accept>
  bool AnyStart(uint64_t index, const ResponderState& responder, Accept accepts);
  template <typename Accept>
  bool AnyWqe(const ReceivedPacket& packet, std::optional<uint32_t> rq, Accept accepts);

  // Each returns how many of the run's bytes it has justified.
  size_t Continue(const Run& run, uint64_t burst);
  size_t FindPacket(const Run& run, uint64_t burst, Mismatch& mismatch);
  bool MatchRun(uint64_t index, const Run& run, Mismatch& mismatch);
  [[nodiscard]] bool IsFinished(const ReceivedPacket& packet);

  [[nodiscard]] bool HasAllItsWrites(const ReceivedPacket& packet) const;
  bool IsInMemory(const ReceivedPacket& packet, const Placement& placement);
  bool IsInMemory(uint64_t index);
  // Returns a packet before `end` of which no copy is in memory, and forgets them all.
  const ReceivedPacket* Confirm(UnconfirmedPackets& unconfirmed, uint32_t end);
  bool MatchReceiveCqe(uint64_t index, uint32_t qp, const abi::Cqe& cqe, Mismatch& mismatch);

  NicView& nic_;
  ReceivedPackets packets_;
  Cursor cursor_;
  uint64_t nearest_packet_ = 0;  // that a Mismatch speaks of
  // Where the next ones probably lie in their logs.
  std::array<uint64_t, 2> next_wqe_{};
  std::array<uint64_t, 2> next_completed_wqe_{};
  uint64_t next_completed_ = 0;
};

}  // namespace belfry::check
