// The packets that have lately reached a NIC whole, with the bytes that each would put in memory.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "sw/abi/roce.h"
#include "tb/check/nic_view.h"

namespace belfry::check {

struct ReceivedPacket {
  static constexpr uint32_t kMulticastQpn = 0xffffff;

  [[nodiscard]] bool multicast() const { return header.qpn == kMulticastQpn; }
  // A datagram's GRH and payload, an atomic's operand or result, or just the payload.
  [[nodiscard]] std::span<const uint8_t> bytes() const { return header.payload; }

  roce::PacketView header;
  roce::OpcodeInfo info;
  uint64_t stored_at = 0;
  bool out_of_order = false;  // an earlier PSN is missing, so the NIC must not execute it yet
  uint64_t ready_at = 0;      // the packet that brought it in order: usually itself

  // Of its arrival: the cycle, and the ends of the logs.
  uint64_t cycle = 0;
  std::array<uint64_t, 2> receive_wqes{};
  uint64_t atomic_reads = 0;
  uint64_t writes = 0;

  // The writes that were put down to it. Equal packets may take each other's.
  size_t written = 0;
  uint64_t first_address = 0;
  uint64_t first_burst = 0;
  uint64_t last_burst = 0;
};

class ReceivedPackets {
 public:
  explicit ReceivedPackets(NicView& nic) : nic_(nic) {}

  // A `pristine` frame had its ICRC checked as it was sent.
  void OnBeat(const tb::Beat& beat, bool pristine);
  // Packets that arrived before this command may still be waiting to be executed.
  void OnStartReceive(uint32_t qp, uint32_t psn);
  void OnIdle() { flooded_ = false; }
  // The NIC is done with the packets before this one.
  void NoteExecuted(uint64_t index) { executed_ = std::max(executed_, index); }

  RecentLog<ReceivedPacket>& log() { return log_; }
  // So many packets that the NIC drops have come that one which it still holds may be forgotten.
  [[nodiscard]] bool flooded() const { return flooded_; }

 private:
  // Twice and four times what the NIC's receive buffer holds.
  static constexpr size_t kMostPackets = 8192;
  static constexpr size_t kStoreBytes = size_t{1} << 20;

  void OnFrame(bool pristine);
  std::span<uint8_t> Allocate(size_t size);
  void DropOldest();
  void TrackRequest(uint64_t index);
  void TrackInOrder(uint64_t index, uint64_t ready_at, const QpConfig& config);
  void TrackResponse(const roce::PacketView& packet, uint64_t index);
  void AddUnconfirmed(UnconfirmedPackets& packets, PsnRange psns, uint64_t index) const;

  NicView& nic_;
  std::vector<uint8_t> frame_;
  RecentLog<ReceivedPacket> log_{kMostPackets};
  std::vector<uint8_t> store_ = std::vector<uint8_t>(kStoreBytes);
  uint64_t stored_ = 0;  // free-running
  uint64_t executed_ = 0;
  bool flooded_ = false;
};

}  // namespace belfry::check
