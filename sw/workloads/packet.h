// RoCEv2 frames built and taken apart from the format alone, with no code of the design.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace belfry::workloads {

using Data = std::vector<uint8_t>;

// clang-format off
enum Opcode : uint8_t {
  kSendFirst, kSendMiddle, kSendLast, kSendLastImm, kSendOnly, kSendOnlyImm,
  kWriteFirst, kWriteMiddle, kWriteLast, kWriteLastImm, kWriteOnly, kWriteOnlyImm,
  kReadRequest, kReadFirst, kReadMiddle, kReadLast, kReadOnly,
  kAcknowledge, kAtomicAcknowledge, kCompareSwap, kFetchAdd,
  kSendLastInv = 0x16, kSendOnlyInv,
};
// clang-format on
inline constexpr unsigned kUc = 0x20;
inline constexpr unsigned kUd = 0x60;

enum Syndrome : uint8_t {
  kAck = 0x1f,
  kRnrNak = 0x20,  // plus the timer's code
  kSequenceNak = 0x60,
  kInvalidRequestNak,
  kAccessNak,
  kOperationNak,
};

// Offsets in a frame.
inline constexpr size_t kIpAt = 14;
inline constexpr size_t kUdpAt = 34;
inline constexpr size_t kBthAt = 42;

// Only the fields of the opcode's headers count.
struct Packet {
  unsigned opcode = 0;
  uint32_t psn = 0;
  Data payload;
  uint64_t address = 0;
  uint32_t key = 0;
  uint32_t length = 0;
  uint32_t immediate = 0;  // or the key to invalidate
  unsigned syndrome = kAck;
  uint32_t msn = 0;
  uint64_t swap_add = 0;
  uint64_t compare = 0;
  uint64_t original = 0;
  bool ack_request = true;
  bool solicited = false;
  std::optional<unsigned> pad;  // if not what the payload needs
  uint16_t pkey = 0xffff;
  uint32_t qkey = 0;
  uint32_t source_qpn = 0;
  uint32_t qpn = 0;
  uint32_t source_ip = 0;
  uint32_t destination_ip = 0;
  uint64_t cycle = 0;  // in which it was seen
};

Data BuildFrame(const Packet& packet);
// Rewrites the IP checksum and the ICRC of a frame that was changed.
void Seal(Data& frame);
// Throws std::runtime_error for a frame that a sender must not emit.
Packet ParseFrame(std::span<const uint8_t> frame);

// Of an IP packet, without its last four bytes.
uint32_t Icrc(std::span<const uint8_t> ip_packet);
uint64_t BigEndian(std::span<const uint8_t> bytes, size_t offset, size_t size);

}  // namespace belfry::workloads
