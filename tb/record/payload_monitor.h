// Adds each DMA of payload to the record, with the packet that it belongs to. The ports show only
// bus addresses, so the packets come from tb/core/payload_probe.sv.
#pragma once

#include <cstdint>
#include <deque>

#include "tb/core/environment.h"
#include "tb/core/hardware.h"

namespace belfry::tb {

// The bytes of EventKind::kPayloadRead and kPayloadWrite.
struct PacketId {
  uint32_t qpn = 0;  // on the event's host
  uint32_t psn = 0;
  uint32_t response = 0;  // the packet answers a read or an atomic
};

class PayloadMonitor {
 public:
  PayloadMonitor(const Environment& environment, unsigned host, Hardware& hardware);

  // Call after an edge of this NIC's clock.
  void ReadProbe();
  // Call as the last beat of a payload burst leaves. Those of a failed QP enable no byte.
  void OnBurstWritten(bool has_bytes);

 private:
  struct Transfer {
    PacketId packet;
    uint64_t address = 0;
    uint64_t length = 0;
    uint64_t beats_left = 0;
  };
  // The probe's variables that begin with one prefix.
  struct PacketSignals {
    PacketSignals(const Hardware& hardware, unsigned host, const std::string& prefix);
    [[nodiscard]] PacketId Read() const { return {qpn, psn, response}; }

    const uint8_t& valid;
    const uint32_t& qpn;
    const uint32_t& psn;
    const uint8_t& response;
  };

  void Note(EventKind kind, const Transfer& transfer) const;

  const Environment& environment_;
  unsigned host_;
  std::deque<PacketId> segments_;  // that are being translated
  std::deque<Transfer> reads_;
  std::deque<Transfer> writes_;

  PacketSignals segment_;
  const uint8_t& piece_valid_;
  const uint8_t& piece_last_;
  const uint64_t& piece_address_;
  const uint32_t& piece_length_;
  const uint8_t& beat_valid_;
  PacketSignals copy_;
  const uint64_t& copy_address_;
  const uint32_t& copy_length_;
};

}  // namespace belfry::tb
