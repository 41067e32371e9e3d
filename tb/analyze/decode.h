// Reads the generated layouts out of a record's events, and answers common questions about them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>

#include "sw/abi/cqe.h"
#include "sw/abi/probes.h"

namespace belfry::analyze {

// Whatever is missing reads as zero.
template <typename T>
T Load(std::span<const uint8_t> bytes) {
  T value{};
  if (!bytes.empty()) {
    std::memcpy(static_cast<void*>(&value), bytes.data(), std::min(sizeof(T), bytes.size()));
  }
  return value;
}

// A layout of one word, from its value.
template <typename T>
T Unpack(uint64_t word) {
  T layout;
  layout.words[0] = static_cast<uint32_t>(word);
  return layout;
}

inline abi::RqKind KindOfQueue(uint32_t id) { return Unpack<abi::QueueId>(id).kind(); }

// The table's first entry is QP 1.
inline uint32_t QpnOfIndex(uint32_t index) {
  return index == 0 ? 1 : abi::QueueId().set_index(index).words[0];
}
inline uint32_t IndexOfQueue(uint32_t id) { return Unpack<abi::QueueId>(id).index(); }
inline uint32_t QpnOfQueue(uint32_t id) { return QpnOfIndex(IndexOfQueue(id)); }

inline bool IsError(const abi::Cqe& cqe) { return cqe.kind() == abi::CqeType::kError; }
// An armed completion names the QP's scatter queue.
inline bool IsForSends(const abi::Cqe& cqe) {
  return cqe.is_sq() || cqe.kind() == abi::CqeType::kArmed;
}
// The PSN of a send-side CQE.
inline uint32_t PsnOf(const abi::Cqe& cqe) {
  switch (cqe.kind()) {
    case abi::CqeType::kLocalRequest:
      return cqe.local_request_psn();
    case abi::CqeType::kArmed:
      return cqe.armed_psn();
    case abi::CqeType::kError:
      return cqe.error_psn();
    default:
      return cqe.sent_psn();
  }
}

inline bool IsAtomic(const abi::WqeProbe& wqe) {
  const auto opcode = abi::WqeOpcode(wqe.opcode);
  return opcode == abi::WqeOpcode::kFetchAdd || opcode == abi::WqeOpcode::kCompareSwap;
}
// Or one that is answered as they are.
inline bool IsReadOrAtomic(const abi::WqeProbe& wqe) {
  const auto opcode = abi::WqeOpcode(wqe.opcode);
  return opcode == abi::WqeOpcode::kRead || opcode == abi::WqeOpcode::kFlush ||
         opcode == abi::WqeOpcode::kAtomicWrite || IsAtomic(wqe);
}

inline bool IsForFastKey(const abi::WqeProbe& wqe) {
  const auto opcode = abi::WqeOpcode(wqe.opcode);
  return opcode == abi::WqeOpcode::kFastRegister || opcode == abi::WqeOpcode::kFastInvalidate;
}

inline bool IsRemote(const abi::RefusalProbe& refusal) {
  return abi::AccessPurpose(refusal.purpose) >= abi::AccessPurpose::kRemoteRead;
}

}  // namespace belfry::analyze
