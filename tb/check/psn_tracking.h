// What the ports show of a QP's progress. They do not show why the NIC drops a packet, so these are
// bounds on its state rather than a model of it.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>

#include "sw/abi/roce.h"

namespace belfry::check {

constexpr bool PsnBefore(uint32_t psn, uint32_t other) { return roce::PsnDistance(psn, other) < 0; }

// A PSN that the NIC keeps lies between confirmed() and limit().
class PsnBounds {
 public:
  void Start(uint32_t psn) {
    confirmed_ = limit_ = psn;
    known_ = true;
  }
  // Until the next Start, anything is possible.
  void Forget() { known_ = false; }

  // The NIC may have gone past `count` PSNs from this one.
  void Extend(uint32_t psn, uint32_t count) {
    if (PsnBefore(limit_, psn + count)) limit_ = (psn + count) & roce::kPsnMask;
    if (count > kWidest || ((limit_ - confirmed_) & roce::kPsnMask) > kWidest) Forget();
  }
  // The NIC has reached this PSN.
  void Confirm(uint32_t psn) {
    if (PsnBefore(confirmed_, psn) && !PsnBefore(limit_, psn)) confirmed_ = psn & roce::kPsnMask;
  }

  [[nodiscard]] bool known() const { return known_; }
  [[nodiscard]] uint32_t limit() const { return limit_; }
  [[nodiscard]] bool MayHaveReached(uint32_t psn) const {
    return !known_ || !PsnBefore(limit_, psn);
  }
  [[nodiscard]] bool HasPassed(uint32_t psn) const { return known_ && PsnBefore(psn, confirmed_); }

 private:
  // Any wider, and a PSN's order would be in doubt.
  static constexpr uint32_t kWidest = 1U << 22;

  bool known_ = false;
  uint32_t confirmed_ = 0;
  uint32_t limit_ = 0;
};

struct PsnRange {
  uint32_t psn = 0;
  uint32_t count = 0;

  [[nodiscard]] uint32_t end() const { return (psn + count) & roce::kPsnMask; }
  [[nodiscard]] bool Holds(uint32_t other) const {
    return ((other - psn) & roce::kPsnMask) < count;
  }
};

// Packets that have arrived, and that no ACK or CQE has yet covered.
struct UnconfirmedPackets {
  struct Entry {
    PsnRange psns;
    uint64_t packet = 0;  // in the log of those received
  };

  // PSNs before this one are no longer followed.
  void RaiseFloor(uint32_t psn) {
    if (PsnBefore(floor, psn)) floor = psn & roce::kPsnMask;
  }

  std::deque<Entry> entries;
  uint32_t floor = 0;
};

// It takes one of max_rd_atomic's slots, and only a response of its own acknowledges it.
constexpr bool TakesReadSlot(const roce::OpcodeInfo& info) {
  using Info = roce::OpcodeInfo;
  return info.kind == Info::kRead || info.kind == Info::kAtomic ||
         info.kind == Info::kFlushRequest || info.kind == Info::kAtomicWriteRequest;
}

struct RequesterState {
  uint64_t started = 0;  // the cycle in which software gave it its first PSN
  PsnBounds sent;
  PsnBounds acknowledged;
  bool may_repeat = false;          // a packet of its last life may have been counted as sent
  std::deque<PsnRange> open_reads;  // and atomics, that have had no last response
  std::deque<PsnRange> reads;       // the latest, open or not
  UnconfirmedPackets responses;
  bool in_sqd = false;
  unsigned drains_asked = 0;  // SQ drained events that may yet come
  bool drained = false;
};

struct ResponderState {
  // The first packet of a longer message, or a request that is answered like a read.
  struct Request {
    unsigned operation = 0;
    uint32_t psn = 0;
    uint32_t key = 0;
    uint32_t length = 0;
    uint64_t address = 0;
    uint32_t srqn = 0;
    bool operator==(const Request&) const = default;
  };
  struct MessageStart {
    Request request;
    uint64_t packet = 0;
  };
  struct Read {
    Request request;
    uint64_t swap_add = 0;
    uint64_t compare = 0;
    // Of its arrival: the cycle, and the ends of two logs.
    uint64_t cycle = 0;
    uint64_t atomic_reads = 0;
    uint64_t writes = 0;
    uint64_t last_used = 0;  // the count of reads answered when it last came or was answered
    bool answered = false;
    uint64_t original = 0;  // as an atomic was first answered
  };

  uint64_t started = 0;
  uint64_t first_packet = 0;  // to arrive since then; earlier ones may be of the QP's last life
  PsnBounds expected;
  uint64_t messages = 0;  // at most this many have ended
  UnconfirmedPackets requests;
  std::multimap<uint32_t, uint64_t> early;  // the packets beyond `expected`, by PSN
  std::deque<MessageStart> starts;
  std::optional<uint32_t> start_forgotten;  // the PSN of one that may still be needed
  std::deque<Read> reads;
  uint64_t reads_answered = 0;
  uint64_t read_forgotten_until = 0;  // while fewer are answered, a forgotten one may be
};

struct QpProgress {
  RequesterState requester;
  ResponderState responder;
};

}  // namespace belfry::check
