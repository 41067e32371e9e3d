// GDMA's doorbells, rings and CQEs, as docs/queues.md describes them.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <utility>

#include "sw/driver/connection.h"
#include "sw/verbs/provider.h"

namespace belfry::verbs {

static_assert(std::endian::native == std::endian::little, "ring words are stored as they are");

inline constexpr uint32_t kUnitBytes = 32;
inline constexpr uint32_t kSequenceMask = 0xFFFFFF;  // PSNs, SSNs and queue ids

constexpr uint32_t RoundUp(uint32_t value, uint32_t step) {
  return (value + step - 1) / step * step;
}

// The low two bits of an RQ id.
enum class RqKind : uint32_t { kReceive = 0, kScatter = 1, kShared = 2 };

class Doorbells {
 public:
  // The most WQEs that one RQ doorbell can count.
  static constexpr uint32_t kMaxReceiveCount = 255;

  explicit Doorbells(uapi::Connection& connection) : connection_(&connection) {}

  void Send(uint32_t sq, uint32_t position) const { Ring(0x000, sq, 0, position); }
  void Receive(uint32_t rq, uint32_t count, uint32_t position) const {
    Ring(0x400, rq, count, position);
  }
  void ArmByPsn(uint32_t scatter_rq, uint32_t psn) const {
    Ring(0x408, scatter_rq, 1, psn & kSequenceMask);
  }
  void ArmCq(uint32_t cq, uint32_t index, bool solicited_only) const {
    Ring(0x800, cq, solicited_only ? 1 : 0, index | 1U << 31);
  }
  void ReportConsumer(uint32_t cq, uint32_t index) const { Ring(0x808, cq, 0, index); }
  // Goes to the run's record, not to the NIC.
  void TracePoll(uint32_t cq, uint32_t index) const {
    Ring(uapi::kPollTraceDoorbell, cq, 0, index);
  }

 private:
  void Ring(uint32_t offset, uint32_t id, uint32_t flags, uint32_t high) const {
    connection_->RingDoorbell(offset, uint64_t{high} << 32 | flags << 24 | id);
  }

  uapi::Connection* connection_;
};

// A mapped ring and the id by which doorbells and CQEs name it.
struct Ring {
  Ring() = default;
  Ring(std::unique_ptr<uapi::MappedRing> mapped, uint64_t bus_address, uint32_t id)
      : mapping(std::move(mapped)), raw{mapping->bytes(), bus_address, id} {}

  [[nodiscard]] uint32_t size() const { return static_cast<uint32_t>(raw.bytes.size()); }

  std::unique_ptr<uapi::MappedRing> mapping;
  RawRing raw;
};

// The producer's end of a send or receive ring.
class WorkRing {
 public:
  explicit WorkRing(Ring ring) : ring_(std::move(ring)) {}

  void Append(std::span<const std::byte> wqe) {
    const uint32_t offset = position_ & (size() - 1);
    const size_t first = std::min<size_t>(wqe.size(), size() - offset);
    std::memcpy(&ring_.raw.bytes[offset], wqe.data(), first);
    if (first < wqe.size()) std::memcpy(ring_.raw.bytes.data(), &wqe[first], wqe.size() - first);
    position_ += static_cast<uint32_t>(wqe.size());
  }
  void Rewind() { position_ = 0; }

  [[nodiscard]] uint32_t position() const { return position_; }  // in bytes, free-running
  [[nodiscard]] uint32_t size() const { return ring_.size(); }
  [[nodiscard]] uint32_t id() const { return ring_.raw.id; }
  [[nodiscard]] const RawRing& raw() const { return ring_.raw; }

 private:
  Ring ring_;
  uint32_t position_ = 0;
};

enum class CqeType : uint8_t {
  kDatagram = 1,  // a UD receive, or on a send queue a UD or UC request
  kDatagramImm = 2,
  kSend = 3,
  kSendImm = 4,
  kSendInvalidate = 5,
  kWriteImm = 6,
  kArmed = 7,
  kLocalRequest = 8,
  kError = 34,
};

struct Cqe {
  static constexpr size_t kOwnerWord = 15;
  static constexpr unsigned kOwnerShift = 29;

  [[nodiscard]] CqeType type() const { return static_cast<CqeType>(words[0] & 0xFF); }
  [[nodiscard]] uint32_t queue_id() const { return words[kOwnerWord] & kSequenceMask; }
  [[nodiscard]] bool is_sq() const { return (words[kOwnerWord] >> 24 & 1) != 0; }
  [[nodiscard]] RqKind rq_kind() const { return static_cast<RqKind>(queue_id() & 3); }
  [[nodiscard]] uint64_t timestamp() const { return uint64_t{words[12]} << 32 | words[13]; }

  // Send side.
  [[nodiscard]] uint32_t psn() const { return words[2] & kSequenceMask; }
  [[nodiscard]] uint32_t local_ssn() const { return words[2] & kSequenceMask; }
  [[nodiscard]] bool is_ack() const { return words[1] >> 29 == 0; }

  // Receives.
  [[nodiscard]] uint32_t length() const { return words[1]; }
  [[nodiscard]] uint32_t source_qpn() const { return words[2] & kSequenceMask; }
  [[nodiscard]] uint32_t immediate() const { return words[3]; }
  [[nodiscard]] uint32_t position() const { return words[4]; }
  [[nodiscard]] uint32_t shared_qpn() const { return words[5] & kSequenceMask; }

  // Errors.
  [[nodiscard]] uint32_t vendor_error() const { return words[0] >> 8 & 0x3FF; }
  [[nodiscard]] bool has_failed_wqe() const { return (words[6] & 1) != 0; }
  [[nodiscard]] uint32_t failed_position() const { return words[7]; }

  std::array<uint32_t, 16> words;
};
static_assert(sizeof(Cqe) == 64);

}  // namespace belfry::verbs
