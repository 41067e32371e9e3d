// Turns work requests into GDMA WQEs.
#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "sw/abi/wqe.h"
#include "sw/driver/uapi.h"

namespace belfry::verbs {

struct AddressHandle : ibv_ah {
  uapi::Path path;
};

// What a send opcode is to the hardware.
struct Operation {
  enum class Kind : uint8_t {
    kPush,   // carries a payload
    kFetch,  // a read or atomic: its list goes on the scatter queue
    kLocal,  // takes no PSN
    // These two are answered like a read of no bytes.
    kAtomicWrite,
    kFlush,
  };
  abi::WqeOpcode opcode;
  Kind kind;
  ibv_wc_opcode completion;
  bool long_header;
  bool takes_receive;
  bool on_uc;
  bool on_ud;

  [[nodiscard]] bool has_payload() const {
    return kind == Kind::kPush || kind == Kind::kAtomicWrite;
  }
  [[nodiscard]] bool is_answered() const { return kind != Kind::kPush && kind != Kind::kLocal; }
};

// Null if that service has no such operation.
const Operation* FindOperation(ibv_wr_opcode opcode, ibv_qp_type service);

// What the send queue adds to a request.
struct SendContext {
  ibv_qp_type service;
  uint32_t mtu;
  uint32_t psn;
  uint32_t ssn;
  uint32_t length;
  bool signaled;
};

inline std::span<const ibv_sge> SgesOf(const ibv_sge* list, int count) {
  return {list, static_cast<size_t>(count)};
}

// The largest WQEs that a queue with these limits can hold.
uint32_t SendWqeBytes(uint32_t sges, uint32_t inline_bytes);
uint32_t ReceiveWqeBytes(uint32_t sges);
// A power of two, so that each lap of the ring has its WQEs in the same places.
uint32_t SharedReceiveWqeBytes(uint32_t sges);
uint32_t InlineCapacity(uint32_t send_wqe_bytes);

// Each result lasts until the next call. Requests have been checked against their queue's limits.
class WqeEncoder {
 public:
  std::span<const std::byte> Send(const ibv_send_wr& request, const Operation& operation,
                                  const SendContext& context);
  std::span<const std::byte> Receive(std::span<const ibv_sge> list);
  // Filled up to `bytes` with empty entries. The NIC skips the `gap` bytes of the ring after it.
  std::span<const std::byte> SharedReceive(std::span<const ibv_sge> list, uint32_t bytes,
                                           uint32_t gap);
  std::span<const std::byte> Scatter(std::span<const ibv_sge> list, uint32_t psn);

 private:
  std::span<const std::byte> PutReceive(abi::ReceiveWqe wqe, std::span<const ibv_sge> list,
                                        uint32_t min_sges);
  uint32_t PutSges(uint32_t offset, std::span<const ibv_sge> list, uint32_t min_sges);
  uint32_t PutInline(uint32_t offset, std::span<const ibv_sge> list);
  std::span<const std::byte> Finish(uint32_t end);
  std::byte* bytes() { return buffer_.data(); }

  std::array<std::byte, uapi::kMaxSendWqeBytes> buffer_{};
};

}  // namespace belfry::verbs
