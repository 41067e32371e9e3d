// Each frame that a NIC sends must follow from a WQE that it read or a request that it received,
// and its payload from a DMA read of the memory that those name.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sw/abi/roce.h"
#include "tb/check/message_buffer.h"
#include "tb/check/nic_view.h"
#include "tb/check/receive_checker.h"

namespace belfry::check {

class TransmitChecker {
 public:
  TransmitChecker(NicView& nic, ReceiveChecker& receiver) : nic_(nic), receiver_(receiver) {}

  // Call in each cycle in which the NIC offers a beat.
  void OnOffer(const tb::Beat& beat, bool taken);

 private:
  struct MatchedWqe {
    uint32_t qp = 0;
    QpConfig config;
    uint64_t cycle = 0;  // in which it was read
    uint32_t psns = 0;   // that the packet takes
  };

  void CheckFrame();
  bool Justify(Mismatch& mismatch);
  bool JustifyCnp(Mismatch& mismatch) const;
  void Fail(const std::string& text);
  bool MatchAddresses(const Route& route, Mismatch& mismatch) const;
  bool MatchRoute(const Route& route, Mismatch& mismatch) const;
  bool MatchPayload(const MessageBuffer& buffer, uint64_t offset, const KeyUse& use,
                    Mismatch& mismatch);
  bool MatchPiece(const Segment& piece, size_t done, const KeyUse& use, uint64_t index,
                  Mismatch& mismatch) const;

  // request_rules.cpp
  std::optional<MatchedWqe> FindWqe(Mismatch& mismatch);
  bool MatchWqe(const abi::SendWqe& wqe, uint64_t position, MatchedWqe& match, Mismatch& mismatch);
  void CheckSequence(const MatchedWqe& match);

  // response_rules.cpp
  bool JustifyResponse(Mismatch& mismatch);
  bool JustifyGapReport(Mismatch& mismatch);
  [[nodiscard]] bool HasPassedGap(uint32_t qp) const;
  bool MatchAcknowledgement(const ResponderState& responder, Mismatch& mismatch) const;
  bool MatchAnswer(const ResponderState::Read& read, const QpConfig& own, Mismatch& mismatch);
  bool MatchRead(const ResponderState::Read& read, const QpConfig& config, Mismatch& mismatch);
  bool MatchAtomic(const ResponderState::Read& atomic, const QpConfig& config, Mismatch& mismatch);

  NicView& nic_;
  ReceiveChecker& receiver_;
  QueueHorizon horizon_;

  std::vector<uint8_t> frame_;
  std::vector<uint64_t> beat_cycles_;
  roce::PacketView packet_;
  roce::OpcodeInfo info_;

  // Where the next frame's sources probably lie in their logs.
  uint64_t next_wqe_ = 0;  // a byte position
  uint64_t next_payload_ = 0;
};

// False, with the field's name for the mismatch, unless a header field has the expected value.
bool SameField(const char* name, uint64_t actual, uint64_t expected, const char* source,
               Mismatch& mismatch);

}  // namespace belfry::check
