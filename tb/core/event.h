// What monitors and drivers add to the record. Events hold raw facts; readers decode them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>

namespace belfry::tb {

// The numbers are part of the record's format.
enum class EventKind : uint8_t {
  kText = 0,               // from the driver. bytes: "name key=value key=value"
  kFailure = 1,            // a: its cycle, b: software found it, bytes: the cause
  kMmioPosted = 2,         // software wrote. a: offset, b: value
  kMmioWrite = 3,          // the NIC took it. a: offset, b: data, bytes: the strobe
  kMmioRead = 4,           // a: offset, b: data
  kFrameSent = 5,          // a: length, b: cycles since its first beat, bytes: its headers
  kFrameReceived = 6,      // the same
  kFrameFault = 7,         // a: length, b: FrameFault, bytes: its headers
  kQueueWrite = 8,         // a CQE, EQE or MSI-X write. a: bus address, b: AXI id, bytes: its data
  kInterrupt = 9,          // a handler runs. a: the message's data
  kPacketToSwitch = 10,    // a: address, b: PacketKind, bytes: up to 8 of its data
  kPacketFromSwitch = 11,  // the same
  kLink = 12,              // a: up
  kIntx = 13,              // a: asserted
  kBusError = 14,          // a: bus address, b: 1 for a write
  kStuck = 15,             // at the end of a run. a: since when, bytes: the port's name
  kProbe = 16,             // from inside the NIC. a: which probe, bytes: its value
  kEnd = 17,               // a: the hardware is idle
  kFailureSite = 18,       // just before kFailure. a: the cycle of the fault, bytes: a FailureSite
  kPayloadRead = 19,   // a burst's last beat arrives. a: bus address, b: length, bytes: a PacketId
  kPayloadWrite = 20,  // or leaves. The same
};

// Where a check saw its fault, on the event's host, and the packet that it belongs to.
struct FailureSite {
  enum Place : uint32_t { kDmaRead, kFrameSent, kFrameReceived, kDmaWrite, kCqe, kEqe };
  uint32_t place = kDmaRead;
  uint32_t requester_host = 0;
  uint32_t requester_qpn = 0;  // of the QP that posted the request; 0 if there is none
  uint32_t psn = 0;
};

enum class FrameFault : uint8_t {
  kLost,
  kCorrupted,
  kDuplicated,
  kReordered,
  kFiltered,
  kOverflowed,
  kMarked,
  kDelayed,
  kLinkDown
};

// Enough for Ethernet, IP, UDP, the BTH and the longest extension headers. The usual frame, over
// IPv4 with no tag, needs less.
inline std::span<const uint8_t> HeadersOf(std::span<const uint8_t> frame) {
  const bool usual = frame.size() > 12 && frame[12] == 0x08;
  return frame.first(std::min<size_t>(frame.size(), usual ? 86 : 110));
}

struct Event {
  uint64_t cycle = 0;
  unsigned host = 0;
  EventKind kind = EventKind::kText;
  uint64_t a = 0;
  uint64_t b = 0;
  std::span<const uint8_t> bytes;

  [[nodiscard]] std::string_view text() const {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }
};

class EventSink {
 public:
  virtual ~EventSink() = default;
  // Events come in the order of their cycles.
  virtual void Add(const Event& event) = 0;
};

inline std::span<const uint8_t> BytesOf(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

}  // namespace belfry::tb
