// GDMA's doorbells and rings, as docs/queues.md describes them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <utility>

#include "sw/abi/cqe.h"
#include "sw/driver/connection.h"
#include "sw/driver/nic_regs.h"
#include "sw/verbs/provider.h"

namespace belfry::verbs {

inline constexpr uint32_t kUnitBytes = 32;
inline constexpr uint32_t kSequenceMask = 0xFFFFFF;  // PSNs, SSNs and queue ids

constexpr uint32_t RoundUp(uint32_t value, uint32_t step) {
  return (value + step - 1) / step * step;
}

inline abi::QueueId QueueIdOf(uint32_t id) { return abi::Load<abi::QueueId>(&id); }

// The id of one of the receive queues that share a table index with the queue `id`.
inline uint32_t RqId(uint32_t id, abi::RqKind kind) {
  return QueueIdOf(id).set_kind(kind).words[0];
}

class Doorbells {
 public:
  // The most WQEs that one RQ doorbell can count.
  static constexpr uint32_t kMaxReceiveCount = nic_regs::doorbell::rq::kWqes.Max();

  explicit Doorbells(uapi::Connection& connection) : connection_(&connection) {}

  void Send(uint32_t id, uint32_t position) const {
    namespace doorbell = nic_regs::doorbell::sq;
    Ring(doorbell::kOffset, doorbell::kId(id) | doorbell::kProducer(position));
  }
  void Receive(uint32_t id, uint32_t count, uint32_t position) const {
    namespace doorbell = nic_regs::doorbell::rq;
    Ring(doorbell::kOffset,
         doorbell::kId(id) | doorbell::kWqes(count) | doorbell::kProducer(position));
  }
  void ArmCq(uint32_t id, uint32_t index, bool solicited_only) const {
    namespace doorbell = nic_regs::doorbell::cq;
    Ring(doorbell::kOffset, doorbell::kId(id) | doorbell::kSolicitedOnly(solicited_only) |
                                doorbell::kIndex(index) | doorbell::kArm(1));
  }
  void ReportConsumer(uint32_t id, uint32_t index) const {
    namespace doorbell = nic_regs::doorbell::cq_consumer;
    Ring(doorbell::kOffset, doorbell::kId(id) | doorbell::kIndex(index));
  }
  // Goes to the run's record, not to the NIC.
  void TracePoll(uint32_t id, uint32_t index) const {
    namespace doorbell = nic_regs::doorbell::cq_consumer;
    Ring(uapi::kPollTraceDoorbell, doorbell::kId(id) | doorbell::kIndex(index));
  }

 private:
  void Ring(uint64_t offset, uint64_t value) const {
    connection_->RingDoorbell(offset % nic_regs::doorbell::kStride, value);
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
  void Skip(uint32_t bytes) { position_ += bytes; }
  void Rewind() { position_ = 0; }

  [[nodiscard]] uint32_t position() const { return position_; }  // in bytes, free-running
  [[nodiscard]] uint32_t size() const { return ring_.size(); }
  [[nodiscard]] uint32_t id() const { return ring_.raw.id; }
  [[nodiscard]] const RawRing& raw() const { return ring_.raw; }

 private:
  Ring ring_;
  uint32_t position_ = 0;
};

}  // namespace belfry::verbs
