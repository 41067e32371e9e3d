// Generated from rtl/spec/layouts/page_fault.rdl.inc by `make registers`. Do not edit.
// clang-format off
#pragma once

#include <cstdint>
#include <string_view>

#include "sw/abi/layout.h"

namespace belfry::abi {  // NOLINTBEGIN(bugprone-branch-clone)

enum class Mlx5Event : uint8_t {
  kPageFault = 0xc,
};

constexpr std::string_view Name(Mlx5Event value) {
  switch (value) {
    case Mlx5Event::kPageFault: return "page_fault";
  }
  return "unknown";
}

constexpr std::string_view Describe(Mlx5Event value) {
  switch (value) {
    case Mlx5Event::kPageFault: return "";
  }
  return "";
}

enum class Mlx5Opcode : uint32_t {
  kPageFaultResume = 0x204,
};

constexpr std::string_view Name(Mlx5Opcode value) {
  switch (value) {
    case Mlx5Opcode::kPageFaultResume: return "page_fault_resume";
  }
  return "unknown";
}

constexpr std::string_view Describe(Mlx5Opcode value) {
  switch (value) {
    case Mlx5Opcode::kPageFaultResume: return "";
  }
  return "";
}

enum class FaultSubtype : uint8_t {
  kWqe = 0x0,
  kRdma = 0x1,
  kMemory = 0x2,
};

constexpr std::string_view Name(FaultSubtype value) {
  switch (value) {
    case FaultSubtype::kWqe: return "wqe";
    case FaultSubtype::kRdma: return "rdma";
    case FaultSubtype::kMemory: return "memory";
  }
  return "unknown";
}

constexpr std::string_view Describe(FaultSubtype value) {
  switch (value) {
    case FaultSubtype::kWqe: return "Transport scheme: the address came from a WQE. Details: wqe.";
    case FaultSubtype::kRdma: return "Transport scheme: the address came from the wire. Details: rdma.";
    case FaultSubtype::kMemory: return "Memory scheme. Details: memory.";
  }
  return "";
}

enum class FaultSide : uint8_t {
  kGather = 0x0,
  kResponse = 0x1,
  kIncoming = 0x2,
  kReadData = 0x3,
};

constexpr std::string_view Name(FaultSide value) {
  switch (value) {
    case FaultSide::kGather: return "gather";
    case FaultSide::kResponse: return "response";
    case FaultSide::kIncoming: return "incoming";
    case FaultSide::kReadData: return "read_data";
  }
  return "unknown";
}

constexpr std::string_view Describe(FaultSide value) {
  switch (value) {
    case FaultSide::kGather: return "The requester, reading the payload of a send or write.";
    case FaultSide::kResponse: return "The requester, storing a read or atomic response.";
    case FaultSide::kIncoming: return "The responder, executing a request.";
    case FaultSide::kReadData: return "The responder, part-way through a read response.";
  }
  return "";
}

// What this NIC puts in a token, taken as a number. Each side of a QP has at most one fault open.
struct FaultToken : Layout<8, std::endian::little> {
  static constexpr Bits kSide{0, 2};
  [[nodiscard]] constexpr FaultSide side() const { return Get<FaultSide, kSide>(); }
  constexpr FaultToken& set_side(FaultSide value) { Set<kSide>(static_cast<uint64_t>(value)); return *this; }
  // The QP's table index, in as many low bits as sizes.qps needs. In the transport scheme the
  // generation fills the rest of the token's 24 bits.
  static constexpr Bits kQp{2, 30};
  [[nodiscard]] constexpr uint32_t qp() const { return Get<uint32_t, kQp>(); }
  constexpr FaultToken& set_qp(uint32_t value) { Set<kQp>(static_cast<uint64_t>(value)); return *this; }
  // Memory scheme: counts the side's faults, so that a late or repeated resume is harmless.
  static constexpr Bits kGeneration{32, 16};
  [[nodiscard]] constexpr uint32_t generation() const { return Get<uint32_t, kGeneration>(); }
  constexpr FaultToken& set_generation(uint32_t value) { Set<kGeneration>(static_cast<uint64_t>(value)); return *this; }
};
static_assert(sizeof(FaultToken) == 8);

// An entry of EQ 1.
struct FaultEqe : Layout<64, std::endian::big> {
  static constexpr Bits kKind{8, 8};
  [[nodiscard]] constexpr Mlx5Event kind() const { return Get<Mlx5Event, kKind>(); }
  constexpr FaultEqe& set_kind(Mlx5Event value) { Set<kKind>(static_cast<uint64_t>(value)); return *this; }
  static constexpr Bits kSubtype{24, 8};
  [[nodiscard]] constexpr FaultSubtype subtype() const { return Get<FaultSubtype, kSubtype>(); }
  constexpr FaultEqe& set_subtype(FaultSubtype value) { Set<kSubtype>(static_cast<uint64_t>(value)); return *this; }
  // Bytes of the message already moved.
  static constexpr Bits kWqeBytesCommitted{256, 32};
  [[nodiscard]] constexpr uint32_t wqe_bytes_committed() const { return Get<uint32_t, kWqeBytesCommitted>(); }
  constexpr FaultEqe& set_wqe_bytes_committed(uint32_t value) { Set<kWqeBytesCommitted>(static_cast<uint64_t>(value)); return *this; }
  // The WQE's free-running position, in units. mlx5's wqe_index is its low 16 bits.
  static constexpr Bits kWqePosition{288, 32};
  [[nodiscard]] constexpr uint32_t wqe_position() const { return Get<uint32_t, kWqePosition>(); }
  constexpr FaultEqe& set_wqe_position(uint32_t value) { Set<kWqePosition>(static_cast<uint64_t>(value)); return *this; }
  // Of the packet in hand, at a responder.
  static constexpr Bits kWqePacketLength{336, 16};
  [[nodiscard]] constexpr uint32_t wqe_packet_length() const { return Get<uint32_t, kWqePacketLength>(); }
  constexpr FaultEqe& set_wqe_packet_length(uint32_t value) { Set<kWqePacketLength>(static_cast<uint64_t>(value)); return *this; }
  // Only bits 23:0 go back in the resume.
  static constexpr Bits kWqeToken{352, 32};
  [[nodiscard]] constexpr uint32_t wqe_token() const { return Get<uint32_t, kWqeToken>(); }
  constexpr FaultEqe& set_wqe_token(uint32_t value) { Set<kWqeToken>(static_cast<uint64_t>(value)); return *this; }
  // The access writes memory. Clear for an SRQ.
  static constexpr Bits kWqeWrite{454, 1};
  [[nodiscard]] constexpr bool wqe_write() const { return Get<bool, kWqeWrite>(); }
  constexpr FaultEqe& set_wqe_write(bool value) { Set<kWqeWrite>(static_cast<uint64_t>(value)); return *this; }
  // The WQE is the requester's: a request, or with write a scatter list.
  static constexpr Bits kWqeRequester{455, 1};
  [[nodiscard]] constexpr bool wqe_requester() const { return Get<bool, kWqeRequester>(); }
  constexpr FaultEqe& set_wqe_requester(bool value) { Set<kWqeRequester>(static_cast<uint64_t>(value)); return *this; }
  // The QPN; with neither bit above set, an SRQ's RQ id.
  static constexpr Bits kWqeQueue{456, 24};
  [[nodiscard]] constexpr uint32_t wqe_queue() const { return Get<uint32_t, kWqeQueue>(); }
  constexpr FaultEqe& set_wqe_queue(uint32_t value) { Set<kWqeQueue>(static_cast<uint64_t>(value)); return *this; }
  // Bytes of the operation already moved.
  static constexpr Bits kRdmaBytesCommitted{256, 32};
  [[nodiscard]] constexpr uint32_t rdma_bytes_committed() const { return Get<uint32_t, kRdmaBytesCommitted>(); }
  constexpr FaultEqe& set_rdma_bytes_committed(uint32_t value) { Set<kRdmaBytesCommitted>(static_cast<uint64_t>(value)); return *this; }
  // R_Key.
  static constexpr Bits kRdmaKey{288, 32};
  [[nodiscard]] constexpr uint32_t rdma_key() const { return Get<uint32_t, kRdmaKey>(); }
  constexpr FaultEqe& set_rdma_key(uint32_t value) { Set<kRdmaKey>(static_cast<uint64_t>(value)); return *this; }
  // Of the packet in hand.
  static constexpr Bits kRdmaPacketLength{336, 16};
  [[nodiscard]] constexpr uint32_t rdma_packet_length() const { return Get<uint32_t, kRdmaPacketLength>(); }
  constexpr FaultEqe& set_rdma_packet_length(uint32_t value) { Set<kRdmaPacketLength>(static_cast<uint64_t>(value)); return *this; }
  // Of the whole operation, before bytes_committed is taken off.
  static constexpr Bits kRdmaLength{352, 32};
  [[nodiscard]] constexpr uint32_t rdma_length() const { return Get<uint32_t, kRdmaLength>(); }
  constexpr FaultEqe& set_rdma_length(uint32_t value) { Set<kRdmaLength>(static_cast<uint64_t>(value)); return *this; }
  // Where the whole operation starts.
  static constexpr Bits kRdmaAddress{384, 64};
  [[nodiscard]] constexpr uint64_t rdma_address() const { return Get<uint64_t, kRdmaAddress>(); }
  constexpr FaultEqe& set_rdma_address(uint64_t value) { Set<kRdmaAddress>(static_cast<uint64_t>(value)); return *this; }
  // 1.
  static constexpr Bits kRdmaIsRdma{453, 1};
  [[nodiscard]] constexpr bool rdma_is_rdma() const { return Get<bool, kRdmaIsRdma>(); }
  constexpr FaultEqe& set_rdma_is_rdma(bool value) { Set<kRdmaIsRdma>(static_cast<uint64_t>(value)); return *this; }
  // The access writes memory.
  static constexpr Bits kRdmaWrite{454, 1};
  [[nodiscard]] constexpr bool rdma_write() const { return Get<bool, kRdmaWrite>(); }
  constexpr FaultEqe& set_rdma_write(bool value) { Set<kRdmaWrite>(static_cast<uint64_t>(value)); return *this; }
  static constexpr Bits kRdmaToken{456, 24};
  [[nodiscard]] constexpr uint32_t rdma_token() const { return Get<uint32_t, kRdmaToken>(); }
  constexpr FaultEqe& set_rdma_token(uint32_t value) { Set<kRdmaToken>(static_cast<uint64_t>(value)); return *this; }
  // The token's last event. Always 1.
  static constexpr Bits kMemoryLast{256, 1};
  [[nodiscard]] constexpr bool memory_last() const { return Get<bool, kMemoryLast>(); }
  constexpr FaultEqe& set_memory_last(bool value) { Set<kMemoryLast>(static_cast<uint64_t>(value)); return *this; }
  // Pages to prefetch after the demanded ones.
  static constexpr Bits kMemoryPagesAfter{272, 16};
  [[nodiscard]] constexpr uint32_t memory_pages_after() const { return Get<uint32_t, kMemoryPagesAfter>(); }
  constexpr FaultEqe& set_memory_pages_after(uint32_t value) { Set<kMemoryPagesAfter>(static_cast<uint64_t>(value)); return *this; }
  // And before them.
  static constexpr Bits kMemoryPagesBefore{288, 16};
  [[nodiscard]] constexpr uint32_t memory_pages_before() const { return Get<uint32_t, kMemoryPagesBefore>(); }
  constexpr FaultEqe& set_memory_pages_before(uint32_t value) { Set<kMemoryPagesBefore>(static_cast<uint64_t>(value)); return *this; }
  static constexpr Bits kMemoryToken{304, 48};
  [[nodiscard]] constexpr uint64_t memory_token() const { return Get<uint64_t, kMemoryToken>(); }
  constexpr FaultEqe& set_memory_token(uint64_t value) { Set<kMemoryToken>(static_cast<uint64_t>(value)); return *this; }
  // Pages that must be entered.
  static constexpr Bits kMemoryPages{352, 20};
  [[nodiscard]] constexpr uint32_t memory_pages() const { return Get<uint32_t, kMemoryPages>(); }
  constexpr FaultEqe& set_memory_pages(uint32_t value) { Set<kMemoryPages>(static_cast<uint64_t>(value)); return *this; }
  static constexpr Bits kMemoryKey{384, 32};
  [[nodiscard]] constexpr uint32_t memory_key() const { return Get<uint32_t, kMemoryKey>(); }
  constexpr FaultEqe& set_memory_key(uint32_t value) { Set<kMemoryKey>(static_cast<uint64_t>(value)); return *this; }
  // I/O address of the first demanded page.
  static constexpr Bits kMemoryAddress{416, 64};
  [[nodiscard]] constexpr uint64_t memory_address() const { return Get<uint64_t, kMemoryAddress>(); }
  constexpr FaultEqe& set_memory_address(uint64_t value) { Set<kMemoryAddress>(static_cast<uint64_t>(value)); return *this; }
  // 0 on the ring's first lap, then 1, 0 and so on.
  static constexpr Bits kOwner{511, 1};
  [[nodiscard]] constexpr bool owner() const { return Get<bool, kOwner>(); }
  constexpr FaultEqe& set_owner(bool value) { Set<kOwner>(static_cast<uint64_t>(value)); return *this; }
};
static_assert(sizeof(FaultEqe) == 64);

// The arguments of the command page_fault_resume. fault_config says which scheme is in use.
struct FaultResume : Layout<16, std::endian::big> {
  static constexpr Bits kOpcode{0, 16};
  [[nodiscard]] constexpr Mlx5Opcode opcode() const { return Get<Mlx5Opcode, kOpcode>(); }
  constexpr FaultResume& set_opcode(Mlx5Opcode value) { Set<kOpcode>(static_cast<uint64_t>(value)); return *this; }
  // 0.
  static constexpr Bits kOpMod{48, 16};
  [[nodiscard]] constexpr uint32_t op_mod() const { return Get<uint32_t, kOpMod>(); }
  constexpr FaultResume& set_op_mod(uint32_t value) { Set<kOpMod>(static_cast<uint64_t>(value)); return *this; }
  // The pages could not be entered, so the request fails.
  static constexpr Bits kFailed{64, 1};
  [[nodiscard]] constexpr bool failed() const { return Get<bool, kFailed>(); }
  constexpr FaultResume& set_failed(bool value) { Set<kFailed>(static_cast<uint64_t>(value)); return *this; }
  // As in the event.
  static constexpr Bits kTransportIsRdma{69, 1};
  [[nodiscard]] constexpr bool transport_is_rdma() const { return Get<bool, kTransportIsRdma>(); }
  constexpr FaultResume& set_transport_is_rdma(bool value) { Set<kTransportIsRdma>(static_cast<uint64_t>(value)); return *this; }
  // As in the event.
  static constexpr Bits kTransportWrite{70, 1};
  [[nodiscard]] constexpr bool transport_write() const { return Get<bool, kTransportWrite>(); }
  constexpr FaultResume& set_transport_write(bool value) { Set<kTransportWrite>(static_cast<uint64_t>(value)); return *this; }
  // As in the event.
  static constexpr Bits kTransportRequester{71, 1};
  [[nodiscard]] constexpr bool transport_requester() const { return Get<bool, kTransportRequester>(); }
  constexpr FaultResume& set_transport_requester(bool value) { Set<kTransportRequester>(static_cast<uint64_t>(value)); return *this; }
  // A WQE event's queue, or an RDMA event's token.
  static constexpr Bits kTransportQueue{72, 24};
  [[nodiscard]] constexpr uint32_t transport_queue() const { return Get<uint32_t, kTransportQueue>(); }
  constexpr FaultResume& set_transport_queue(uint32_t value) { Set<kTransportQueue>(static_cast<uint64_t>(value)); return *this; }
  static constexpr Bits kTransportToken{104, 24};
  [[nodiscard]] constexpr uint32_t transport_token() const { return Get<uint32_t, kTransportToken>(); }
  constexpr FaultResume& set_transport_token(uint32_t value) { Set<kTransportToken>(static_cast<uint64_t>(value)); return *this; }
  static constexpr Bits kMemoryToken{80, 48};
  [[nodiscard]] constexpr uint64_t memory_token() const { return Get<uint64_t, kMemoryToken>(); }
  constexpr FaultResume& set_memory_token(uint64_t value) { Set<kMemoryToken>(static_cast<uint64_t>(value)); return *this; }
};
static_assert(sizeof(FaultResume) == 16);

}  // namespace belfry::abi
// NOLINTEND(bugprone-branch-clone)
