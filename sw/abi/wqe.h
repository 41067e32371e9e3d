// Generated from rtl/spec/layouts/wqe.rdl.inc by `make registers`. Do not edit.
// clang-format off
#pragma once

#include <cstdint>
#include <string_view>

#include "sw/abi/layout.h"

namespace belfry::abi {  // NOLINTBEGIN(bugprone-branch-clone)

enum class WqeOpcode : uint8_t {
  kUdSend = 0x0,
  kUdSendImm = 0x1,
  kSend = 0x2,
  kSendImm = 0x3,
  kSendInv = 0x4,
  kWrite = 0x5,
  kWriteImm = 0x6,
  kRead = 0x7,
  kFastRegister = 0xa,
  kInvalidate = 0xc,
  kFlush = 0x1a,
  kAtomicWrite = 0x1b,
  kFastInvalidate = 0x1c,
  kBind = 0x1d,
  kFetchAdd = 0x1e,
  kCompareSwap = 0x1f,
};

constexpr std::string_view Name(WqeOpcode value) {
  switch (value) {
    case WqeOpcode::kUdSend: return "ud_send";
    case WqeOpcode::kUdSendImm: return "ud_send_imm";
    case WqeOpcode::kSend: return "send";
    case WqeOpcode::kSendImm: return "send_imm";
    case WqeOpcode::kSendInv: return "send_inv";
    case WqeOpcode::kWrite: return "write";
    case WqeOpcode::kWriteImm: return "write_imm";
    case WqeOpcode::kRead: return "read";
    case WqeOpcode::kFastRegister: return "fast_register";
    case WqeOpcode::kInvalidate: return "invalidate";
    case WqeOpcode::kFlush: return "flush";
    case WqeOpcode::kAtomicWrite: return "atomic_write";
    case WqeOpcode::kFastInvalidate: return "fast_invalidate";
    case WqeOpcode::kBind: return "bind";
    case WqeOpcode::kFetchAdd: return "fetch_add";
    case WqeOpcode::kCompareSwap: return "compare_swap";
  }
  return "unknown";
}

constexpr std::string_view Describe(WqeOpcode value) {
  switch (value) {
    case WqeOpcode::kUdSend: return "Operands: datagram.";
    case WqeOpcode::kUdSendImm: return "Operands: datagram.";
    case WqeOpcode::kSend: return "RC and UC. No operands.";
    case WqeOpcode::kSendImm: return "Operands: send.";
    case WqeOpcode::kSendInv: return "Operands: invalidate.";
    case WqeOpcode::kWrite: return "Operands: rdma.";
    case WqeOpcode::kWriteImm: return "Operands: rdma.";
    case WqeOpcode::kRead: return "Operands: rdma. It has the dummy SGE, and a scatter WQE is posted first.";
    case WqeOpcode::kFastRegister: return "Operands: registration, which are Belfry's.";
    case WqeOpcode::kInvalidate: return "Local invalidate. Operands: invalidate.";
    case WqeOpcode::kFlush: return "Belfry's. Operands: flush. Posted like a read of no bytes.";
    case WqeOpcode::kAtomicWrite: return "Belfry's. Operands: rdma. It has 8 bytes of payload, and a scatter WQE like a read of no bytes.";
    case WqeOpcode::kFastInvalidate: return "Belfry's: a local invalidate of a fast key, which does not wait for acknowledgements. Operands: invalidate.";
    case WqeOpcode::kBind: return "Belfry's. Operands: window.";
    case WqeOpcode::kFetchAdd: return "Belfry's. Operands: atomic. Posted like a read.";
    case WqeOpcode::kCompareSwap: return "Belfry's. Operands: atomic. Posted like a read.";
  }
  return "";
}

enum class OobSize : uint8_t {
  kSize8 = 0x2,
  kSize24 = 0x6,
  kSize40 = 0x7,
};

constexpr std::string_view Name(OobSize value) {
  switch (value) {
    case OobSize::kSize8: return "size8";
    case OobSize::kSize24: return "size24";
    case OobSize::kSize40: return "size40";
  }
  return "unknown";
}

constexpr std::string_view Describe(OobSize value) {
  switch (value) {
    case OobSize::kSize8: return "A receive WQE. The SGEs start at byte 16.";
    case OobSize::kSize24: return "A send WQE whose operands end by byte 32, where the SGEs start.";
    case OobSize::kSize40: return "UD sends, writes with immediate, atomics, flushes, binds and fast registrations. The SGEs start at byte 48.";
  }
  return "";
}

// The start of every WQE. A receive WQE uses only inline_length, slots, oob_size and check_sn.
struct WqeHeader : Layout<8, std::endian::little> {
  // How many of the last slots are only padding.
  static constexpr Bits kPaddingSlots{0, 5};
  [[nodiscard]] constexpr uint32_t padding_slots() const { return Get<uint32_t, kPaddingSlots>(); }
  constexpr WqeHeader& set_padding_slots(uint32_t value) { Set<kPaddingSlots>(static_cast<uint64_t>(value)); return *this; }
  // MANA's; ignored.
  static constexpr Bits kGeneration{5, 1};
  [[nodiscard]] constexpr bool generation() const { return Get<bool, kGeneration>(); }
  constexpr WqeHeader& set_generation(bool value) { Set<kGeneration>(static_cast<uint64_t>(value)); return *this; }
  // Belfry's: bytes of inline data, with sgl_direct. On a receive WQE: the units after it that the
  // NIC passes over.
  static constexpr Bits kInlineLength{6, 18};
  [[nodiscard]] constexpr uint32_t inline_length() const { return Get<uint32_t, kInlineLength>(); }
  constexpr WqeHeader& set_inline_length(uint32_t value) { Set<kInlineLength>(static_cast<uint64_t>(value)); return *this; }
  // MANA's; ignored.
  static constexpr Bits kLastVbytes{24, 8};
  [[nodiscard]] constexpr uint32_t last_vbytes() const { return Get<uint32_t, kLastVbytes>(); }
  constexpr WqeHeader& set_last_vbytes(uint32_t value) { Set<kLastVbytes>(static_cast<uint64_t>(value)); return *this; }
  // 16-byte slots after the OOB, each an SGE or inline data. A send WQE counts its padding too.
  // MANA's num_sgl_entries.
  static constexpr Bits kSlots{32, 8};
  [[nodiscard]] constexpr uint32_t slots() const { return Get<uint32_t, kSlots>(); }
  constexpr WqeHeader& set_slots(uint32_t value) { Set<kSlots>(static_cast<uint64_t>(value)); return *this; }
  static constexpr Bits kOobSize{40, 3};
  [[nodiscard]] constexpr OobSize oob_size() const { return Get<OobSize, kOobSize>(); }
  constexpr WqeHeader& set_oob_size(OobSize value) { Set<kOobSize>(static_cast<uint64_t>(value)); return *this; }
  // MANA's separate address vector; refused.
  static constexpr Bits kOobInSgl{43, 1};
  [[nodiscard]] constexpr bool oob_in_sgl() const { return Get<bool, kOobInSgl>(); }
  constexpr WqeHeader& set_oob_in_sgl(bool value) { Set<kOobInSgl>(static_cast<uint64_t>(value)); return *this; }
  // MANA's; ignored.
  static constexpr Bits kConsumeCredit{44, 1};
  [[nodiscard]] constexpr bool consume_credit() const { return Get<bool, kConsumeCredit>(); }
  constexpr WqeHeader& set_consume_credit(bool value) { Set<kConsumeCredit>(static_cast<uint64_t>(value)); return *this; }
  // Acts as the send WQE's fence.
  static constexpr Bits kGdmaFence{45, 1};
  [[nodiscard]] constexpr bool gdma_fence() const { return Get<bool, kGdmaFence>(); }
  constexpr WqeHeader& set_gdma_fence(bool value) { Set<kGdmaFence>(static_cast<uint64_t>(value)); return *this; }
  // The QP's path MTU in bytes; 4096 on UD.
  static constexpr Bits kDataUnit{48, 14};
  [[nodiscard]] constexpr uint32_t data_unit() const { return Get<uint32_t, kDataUnit>(); }
  constexpr WqeHeader& set_data_unit(uint32_t value) { Set<kDataUnit>(static_cast<uint64_t>(value)); return *this; }
  // MANA sets it on a request that uses up a receive, and on a scatter WQE; ignored.
  static constexpr Bits kCheckSn{62, 1};
  [[nodiscard]] constexpr bool check_sn() const { return Get<bool, kCheckSn>(); }
  constexpr WqeHeader& set_check_sn(bool value) { Set<kCheckSn>(static_cast<uint64_t>(value)); return *this; }
  // Belfry's: the slots hold the payload itself.
  static constexpr Bits kSglDirect{63, 1};
  [[nodiscard]] constexpr bool sgl_direct() const { return Get<bool, kSglDirect>(); }
  constexpr WqeHeader& set_sgl_direct(bool value) { Set<kSglDirect>(static_cast<uint64_t>(value)); return *this; }
};
static_assert(sizeof(WqeHeader) == 8);

// One piece of a payload. An empty list is written as the dummy SGE: address 1, key 0, length 0.
struct WqeSge : Layout<16, std::endian::little> {
  // I/O address.
  static constexpr Bits kAddress{0, 64};
  [[nodiscard]] constexpr uint64_t address() const { return Get<uint64_t, kAddress>(); }
  constexpr WqeSge& set_address(uint64_t value) { Set<kAddress>(static_cast<uint64_t>(value)); return *this; }
  // L_Key. Not checked if the length is 0.
  static constexpr Bits kKey{64, 32};
  [[nodiscard]] constexpr uint32_t key() const { return Get<uint32_t, kKey>(); }
  constexpr WqeSge& set_key(uint32_t value) { Set<kKey>(static_cast<uint64_t>(value)); return *this; }
  // In bytes.
  static constexpr Bits kLength{96, 32};
  [[nodiscard]] constexpr uint32_t length() const { return Get<uint32_t, kLength>(); }
  constexpr WqeSge& set_length(uint32_t value) { Set<kLength>(static_cast<uint64_t>(value)); return *this; }
};
static_assert(sizeof(WqeSge) == 16);

// A request, up to its SGEs. With oob_size size24 it ends at byte 32.
struct SendWqe : Layout<48, std::endian::little> {
  // How many of the last slots are only padding.
  static constexpr Bits kPaddingSlots{0, 5};
  [[nodiscard]] constexpr uint32_t padding_slots() const { return Get<uint32_t, kPaddingSlots>(); }
  constexpr SendWqe& set_padding_slots(uint32_t value) { Set<kPaddingSlots>(static_cast<uint64_t>(value)); return *this; }
  // MANA's; ignored.
  static constexpr Bits kGeneration{5, 1};
  [[nodiscard]] constexpr bool generation() const { return Get<bool, kGeneration>(); }
  constexpr SendWqe& set_generation(bool value) { Set<kGeneration>(static_cast<uint64_t>(value)); return *this; }
  // Belfry's: bytes of inline data, with sgl_direct. On a receive WQE: the units after it that the
  // NIC passes over.
  static constexpr Bits kInlineLength{6, 18};
  [[nodiscard]] constexpr uint32_t inline_length() const { return Get<uint32_t, kInlineLength>(); }
  constexpr SendWqe& set_inline_length(uint32_t value) { Set<kInlineLength>(static_cast<uint64_t>(value)); return *this; }
  // MANA's; ignored.
  static constexpr Bits kLastVbytes{24, 8};
  [[nodiscard]] constexpr uint32_t last_vbytes() const { return Get<uint32_t, kLastVbytes>(); }
  constexpr SendWqe& set_last_vbytes(uint32_t value) { Set<kLastVbytes>(static_cast<uint64_t>(value)); return *this; }
  // 16-byte slots after the OOB, each an SGE or inline data. A send WQE counts its padding too.
  // MANA's num_sgl_entries.
  static constexpr Bits kSlots{32, 8};
  [[nodiscard]] constexpr uint32_t slots() const { return Get<uint32_t, kSlots>(); }
  constexpr SendWqe& set_slots(uint32_t value) { Set<kSlots>(static_cast<uint64_t>(value)); return *this; }
  static constexpr Bits kOobSize{40, 3};
  [[nodiscard]] constexpr OobSize oob_size() const { return Get<OobSize, kOobSize>(); }
  constexpr SendWqe& set_oob_size(OobSize value) { Set<kOobSize>(static_cast<uint64_t>(value)); return *this; }
  // MANA's separate address vector; refused.
  static constexpr Bits kOobInSgl{43, 1};
  [[nodiscard]] constexpr bool oob_in_sgl() const { return Get<bool, kOobInSgl>(); }
  constexpr SendWqe& set_oob_in_sgl(bool value) { Set<kOobInSgl>(static_cast<uint64_t>(value)); return *this; }
  // MANA's; ignored.
  static constexpr Bits kConsumeCredit{44, 1};
  [[nodiscard]] constexpr bool consume_credit() const { return Get<bool, kConsumeCredit>(); }
  constexpr SendWqe& set_consume_credit(bool value) { Set<kConsumeCredit>(static_cast<uint64_t>(value)); return *this; }
  // Acts as the send WQE's fence.
  static constexpr Bits kGdmaFence{45, 1};
  [[nodiscard]] constexpr bool gdma_fence() const { return Get<bool, kGdmaFence>(); }
  constexpr SendWqe& set_gdma_fence(bool value) { Set<kGdmaFence>(static_cast<uint64_t>(value)); return *this; }
  // The QP's path MTU in bytes; 4096 on UD.
  static constexpr Bits kDataUnit{48, 14};
  [[nodiscard]] constexpr uint32_t data_unit() const { return Get<uint32_t, kDataUnit>(); }
  constexpr SendWqe& set_data_unit(uint32_t value) { Set<kDataUnit>(static_cast<uint64_t>(value)); return *this; }
  // MANA sets it on a request that uses up a receive, and on a scatter WQE; ignored.
  static constexpr Bits kCheckSn{62, 1};
  [[nodiscard]] constexpr bool check_sn() const { return Get<bool, kCheckSn>(); }
  constexpr SendWqe& set_check_sn(bool value) { Set<kCheckSn>(static_cast<uint64_t>(value)); return *this; }
  // Belfry's: the slots hold the payload itself.
  static constexpr Bits kSglDirect{63, 1};
  [[nodiscard]] constexpr bool sgl_direct() const { return Get<bool, kSglDirect>(); }
  constexpr SendWqe& set_sgl_direct(bool value) { Set<kSglDirect>(static_cast<uint64_t>(value)); return *this; }
  static constexpr Bits kOpcode{64, 5};
  [[nodiscard]] constexpr WqeOpcode opcode() const { return Get<WqeOpcode, kOpcode>(); }
  constexpr SendWqe& set_opcode(WqeOpcode value) { Set<kOpcode>(static_cast<uint64_t>(value)); return *this; }
  // Wait for earlier reads and atomics. A request for a fast key waits for all earlier requests.
  static constexpr Bits kFence{69, 1};
  [[nodiscard]] constexpr bool fence() const { return Get<bool, kFence>(); }
  constexpr SendWqe& set_fence(bool value) { Set<kFence>(static_cast<uint64_t>(value)); return *this; }
  // Software wants a work completion.
  static constexpr Bits kSignaled{70, 1};
  [[nodiscard]] constexpr bool signaled() const { return Get<bool, kSignaled>(); }
  constexpr SendWqe& set_signaled(bool value) { Set<kSignaled>(static_cast<uint64_t>(value)); return *this; }
  // Set the packet's solicited event bit.
  static constexpr Bits kSolicited{71, 1};
  [[nodiscard]] constexpr bool solicited() const { return Get<bool, kSolicited>(); }
  constexpr SendWqe& set_solicited(bool value) { Set<kSolicited>(static_cast<uint64_t>(value)); return *this; }
  // Of the first packet. Software assigns it.
  static constexpr Bits kPsn{72, 24};
  [[nodiscard]] constexpr uint32_t psn() const { return Get<uint32_t, kPsn>(); }
  constexpr SendWqe& set_psn(uint32_t value) { Set<kPsn>(static_cast<uint64_t>(value)); return *this; }
  // Send sequence number: 1 for the first request. On UD, the destination QPN. On XRC, unless the
  // request is local, the peer's SRQ.
  static constexpr Bits kSsn{96, 24};
  [[nodiscard]] constexpr uint32_t ssn() const { return Get<uint32_t, kSsn>(); }
  constexpr SendWqe& set_ssn(uint32_t value) { Set<kSsn>(static_cast<uint64_t>(value)); return *this; }
  // As a number; the wire carries it big-endian.
  static constexpr Bits kSendImmediate{128, 32};
  [[nodiscard]] constexpr uint32_t send_immediate() const { return Get<uint32_t, kSendImmediate>(); }
  constexpr SendWqe& set_send_immediate(uint32_t value) { Set<kSendImmediate>(static_cast<uint64_t>(value)); return *this; }
  // The key to invalidate.
  static constexpr Bits kInvalidateKey{128, 32};
  [[nodiscard]] constexpr uint32_t invalidate_key() const { return Get<uint32_t, kInvalidateKey>(); }
  constexpr SendWqe& set_invalidate_key(uint32_t value) { Set<kInvalidateKey>(static_cast<uint64_t>(value)); return *this; }
  // Remote address, high half first.
  static constexpr Bits kRdmaAddressHigh{128, 32};
  [[nodiscard]] constexpr uint32_t rdma_address_high() const { return Get<uint32_t, kRdmaAddressHigh>(); }
  constexpr SendWqe& set_rdma_address_high(uint32_t value) { Set<kRdmaAddressHigh>(static_cast<uint64_t>(value)); return *this; }
  static constexpr Bits kRdmaAddressLow{160, 32};
  [[nodiscard]] constexpr uint32_t rdma_address_low() const { return Get<uint32_t, kRdmaAddressLow>(); }
  constexpr SendWqe& set_rdma_address_low(uint32_t value) { Set<kRdmaAddressLow>(static_cast<uint64_t>(value)); return *this; }
  [[nodiscard]] constexpr uint64_t rdma_address() const { return uint64_t{rdma_address_high()} << 32 | rdma_address_low(); }
  constexpr SendWqe& set_rdma_address(uint64_t value) { return set_rdma_address_high(static_cast<uint32_t>(value >> 32)).set_rdma_address_low(static_cast<uint32_t>(value)); }
  // R_Key.
  static constexpr Bits kRdmaRkey{192, 32};
  [[nodiscard]] constexpr uint32_t rdma_rkey() const { return Get<uint32_t, kRdmaRkey>(); }
  constexpr SendWqe& set_rdma_rkey(uint32_t value) { Set<kRdmaRkey>(static_cast<uint64_t>(value)); return *this; }
  // Of the whole message, in bytes.
  static constexpr Bits kRdmaLength{224, 32};
  [[nodiscard]] constexpr uint32_t rdma_length() const { return Get<uint32_t, kRdmaLength>(); }
  constexpr SendWqe& set_rdma_length(uint32_t value) { Set<kRdmaLength>(static_cast<uint64_t>(value)); return *this; }
  // Of a write with immediate.
  static constexpr Bits kRdmaImmediate{256, 32};
  [[nodiscard]] constexpr uint32_t rdma_immediate() const { return Get<uint32_t, kRdmaImmediate>(); }
  constexpr SendWqe& set_rdma_immediate(uint32_t value) { Set<kRdmaImmediate>(static_cast<uint64_t>(value)); return *this; }
  // Remote address, high half first.
  static constexpr Bits kAtomicAddressHigh{128, 32};
  [[nodiscard]] constexpr uint32_t atomic_address_high() const { return Get<uint32_t, kAtomicAddressHigh>(); }
  constexpr SendWqe& set_atomic_address_high(uint32_t value) { Set<kAtomicAddressHigh>(static_cast<uint64_t>(value)); return *this; }
  static constexpr Bits kAtomicAddressLow{160, 32};
  [[nodiscard]] constexpr uint32_t atomic_address_low() const { return Get<uint32_t, kAtomicAddressLow>(); }
  constexpr SendWqe& set_atomic_address_low(uint32_t value) { Set<kAtomicAddressLow>(static_cast<uint64_t>(value)); return *this; }
  [[nodiscard]] constexpr uint64_t atomic_address() const { return uint64_t{atomic_address_high()} << 32 | atomic_address_low(); }
  constexpr SendWqe& set_atomic_address(uint64_t value) { return set_atomic_address_high(static_cast<uint32_t>(value >> 32)).set_atomic_address_low(static_cast<uint32_t>(value)); }
  // R_Key.
  static constexpr Bits kAtomicRkey{192, 32};
  [[nodiscard]] constexpr uint32_t atomic_rkey() const { return Get<uint32_t, kAtomicRkey>(); }
  constexpr SendWqe& set_atomic_rkey(uint32_t value) { Set<kAtomicRkey>(static_cast<uint64_t>(value)); return *this; }
  // 8.
  static constexpr Bits kAtomicLength{224, 32};
  [[nodiscard]] constexpr uint32_t atomic_length() const { return Get<uint32_t, kAtomicLength>(); }
  constexpr SendWqe& set_atomic_length(uint32_t value) { Set<kAtomicLength>(static_cast<uint64_t>(value)); return *this; }
  // The value to swap in, or to add.
  static constexpr Bits kAtomicSwapAdd{256, 64};
  [[nodiscard]] constexpr uint64_t atomic_swap_add() const { return Get<uint64_t, kAtomicSwapAdd>(); }
  constexpr SendWqe& set_atomic_swap_add(uint64_t value) { Set<kAtomicSwapAdd>(static_cast<uint64_t>(value)); return *this; }
  // The value to compare with.
  static constexpr Bits kAtomicCompare{320, 64};
  [[nodiscard]] constexpr uint64_t atomic_compare() const { return Get<uint64_t, kAtomicCompare>(); }
  constexpr SendWqe& set_atomic_compare(uint64_t value) { Set<kAtomicCompare>(static_cast<uint64_t>(value)); return *this; }
  // 1: global visibility. 2: persistence.
  static constexpr Bits kFlushPlacement{256, 4};
  [[nodiscard]] constexpr uint32_t flush_placement() const { return Get<uint32_t, kFlushPlacement>(); }
  constexpr SendWqe& set_flush_placement(uint32_t value) { Set<kFlushPlacement>(static_cast<uint64_t>(value)); return *this; }
  // 0: the range. 1: the whole region.
  static constexpr Bits kFlushSelectivity{260, 2};
  [[nodiscard]] constexpr uint32_t flush_selectivity() const { return Get<uint32_t, kFlushSelectivity>(); }
  constexpr SendWqe& set_flush_selectivity(uint32_t value) { Set<kFlushSelectivity>(static_cast<uint64_t>(value)); return *this; }
  // First I/O address, high half first.
  static constexpr Bits kWindowAddressHigh{128, 32};
  [[nodiscard]] constexpr uint32_t window_address_high() const { return Get<uint32_t, kWindowAddressHigh>(); }
  constexpr SendWqe& set_window_address_high(uint32_t value) { Set<kWindowAddressHigh>(static_cast<uint64_t>(value)); return *this; }
  static constexpr Bits kWindowAddressLow{160, 32};
  [[nodiscard]] constexpr uint32_t window_address_low() const { return Get<uint32_t, kWindowAddressLow>(); }
  constexpr SendWqe& set_window_address_low(uint32_t value) { Set<kWindowAddressLow>(static_cast<uint64_t>(value)); return *this; }
  [[nodiscard]] constexpr uint64_t window_address() const { return uint64_t{window_address_high()} << 32 | window_address_low(); }
  constexpr SendWqe& set_window_address(uint64_t value) { return set_window_address_high(static_cast<uint32_t>(value >> 32)).set_window_address_low(static_cast<uint32_t>(value)); }
  // The window's present key.
  static constexpr Bits kWindowKey{192, 32};
  [[nodiscard]] constexpr uint32_t window_key() const { return Get<uint32_t, kWindowKey>(); }
  constexpr SendWqe& set_window_key(uint32_t value) { Set<kWindowKey>(static_cast<uint64_t>(value)); return *this; }
  // Its key afterwards.
  static constexpr Bits kWindowNewKey{224, 32};
  [[nodiscard]] constexpr uint32_t window_new_key() const { return Get<uint32_t, kWindowNewKey>(); }
  constexpr SendWqe& set_window_new_key(uint32_t value) { Set<kWindowNewKey>(static_cast<uint64_t>(value)); return *this; }
  // In bytes.
  static constexpr Bits kWindowLength{256, 64};
  [[nodiscard]] constexpr uint64_t window_length() const { return Get<uint64_t, kWindowLength>(); }
  constexpr SendWqe& set_window_length(uint64_t value) { Set<kWindowLength>(static_cast<uint64_t>(value)); return *this; }
  // The key of the region to bind to.
  static constexpr Bits kWindowRegionKey{320, 32};
  [[nodiscard]] constexpr uint32_t window_region_key() const { return Get<uint32_t, kWindowRegionKey>(); }
  constexpr SendWqe& set_window_region_key(uint32_t value) { Set<kWindowRegionKey>(static_cast<uint64_t>(value)); return *this; }
  // Bits 0 to 4 of ibv_access_flags.
  static constexpr Bits kWindowAccess{352, 5};
  [[nodiscard]] constexpr uint32_t window_access() const { return Get<uint32_t, kWindowAccess>(); }
  constexpr SendWqe& set_window_access(uint32_t value) { Set<kWindowAccess>(static_cast<uint64_t>(value)); return *this; }
  // The window is of type 2.
  static constexpr Bits kWindowType2{360, 1};
  [[nodiscard]] constexpr bool window_type2() const { return Get<bool, kWindowType2>(); }
  constexpr SendWqe& set_window_type2(bool value) { Set<kWindowType2>(static_cast<uint64_t>(value)); return *this; }
  // First I/O address, high half first.
  static constexpr Bits kRegistrationAddressHigh{128, 32};
  [[nodiscard]] constexpr uint32_t registration_address_high() const { return Get<uint32_t, kRegistrationAddressHigh>(); }
  constexpr SendWqe& set_registration_address_high(uint32_t value) { Set<kRegistrationAddressHigh>(static_cast<uint64_t>(value)); return *this; }
  static constexpr Bits kRegistrationAddressLow{160, 32};
  [[nodiscard]] constexpr uint32_t registration_address_low() const { return Get<uint32_t, kRegistrationAddressLow>(); }
  constexpr SendWqe& set_registration_address_low(uint32_t value) { Set<kRegistrationAddressLow>(static_cast<uint64_t>(value)); return *this; }
  [[nodiscard]] constexpr uint64_t registration_address() const { return uint64_t{registration_address_high()} << 32 | registration_address_low(); }
  constexpr SendWqe& set_registration_address(uint64_t value) { return set_registration_address_high(static_cast<uint32_t>(value >> 32)).set_registration_address_low(static_cast<uint32_t>(value)); }
  // The key, with the tag that it is to have.
  static constexpr Bits kRegistrationKey{192, 32};
  [[nodiscard]] constexpr uint32_t registration_key() const { return Get<uint32_t, kRegistrationKey>(); }
  constexpr SendWqe& set_registration_key(uint32_t value) { Set<kRegistrationKey>(static_cast<uint64_t>(value)); return *this; }
  // Bits 0 to 3 of ibv_access_flags.
  static constexpr Bits kRegistrationAccess{224, 4};
  [[nodiscard]] constexpr uint32_t registration_access() const { return Get<uint32_t, kRegistrationAccess>(); }
  constexpr SendWqe& set_registration_access(uint32_t value) { Set<kRegistrationAccess>(static_cast<uint64_t>(value)); return *this; }
  // In bytes.
  static constexpr Bits kRegistrationLength{256, 64};
  [[nodiscard]] constexpr uint64_t registration_length() const { return Get<uint64_t, kRegistrationLength>(); }
  constexpr SendWqe& set_registration_length(uint64_t value) { Set<kRegistrationLength>(static_cast<uint64_t>(value)); return *this; }
  // The I/O address, modulo 2^64, at which entry 0's page begins. Atomics are refused unless bits
  // 2:0 are 0.
  static constexpr Bits kRegistrationFirst{320, 64};
  [[nodiscard]] constexpr uint64_t registration_first() const { return Get<uint64_t, kRegistrationFirst>(); }
  constexpr SendWqe& set_registration_first(uint64_t value) { Set<kRegistrationFirst>(static_cast<uint64_t>(value)); return *this; }
  // Q_Key.
  static constexpr Bits kDatagramQkey{128, 32};
  [[nodiscard]] constexpr uint32_t datagram_qkey() const { return Get<uint32_t, kDatagramQkey>(); }
  constexpr SendWqe& set_datagram_qkey(uint32_t value) { Set<kDatagramQkey>(static_cast<uint64_t>(value)); return *this; }
  static constexpr Bits kDatagramImmediate{160, 32};
  [[nodiscard]] constexpr uint32_t datagram_immediate() const { return Get<uint32_t, kDatagramImmediate>(); }
  constexpr SendWqe& set_datagram_immediate(uint32_t value) { Set<kDatagramImmediate>(static_cast<uint64_t>(value)); return *this; }
  // Destination IPv4 address, as a number, or the low 32 bits of an IPv6 one.
  static constexpr Bits kDatagramIp{256, 32};
  [[nodiscard]] constexpr uint32_t datagram_ip() const { return Get<uint32_t, kDatagramIp>(); }
  constexpr SendWqe& set_datagram_ip(uint32_t value) { Set<kDatagramIp>(static_cast<uint64_t>(value)); return *this; }
  // Destination MAC address, as a number.
  static constexpr Bits kDatagramMac{288, 48};
  [[nodiscard]] constexpr uint64_t datagram_mac() const { return Get<uint64_t, kDatagramMac>(); }
  constexpr SendWqe& set_datagram_mac(uint64_t value) { Set<kDatagramMac>(static_cast<uint64_t>(value)); return *this; }
  // UDP source port.
  static constexpr Bits kDatagramUdpSource{336, 16};
  [[nodiscard]] constexpr uint32_t datagram_udp_source() const { return Get<uint32_t, kDatagramUdpSource>(); }
  constexpr SendWqe& set_datagram_udp_source(uint32_t value) { Set<kDatagramUdpSource>(static_cast<uint64_t>(value)); return *this; }
  static constexpr Bits kDatagramHopLimit{352, 8};
  [[nodiscard]] constexpr uint32_t datagram_hop_limit() const { return Get<uint32_t, kDatagramHopLimit>(); }
  constexpr SendWqe& set_datagram_hop_limit(uint32_t value) { Set<kDatagramHopLimit>(static_cast<uint64_t>(value)); return *this; }
  static constexpr Bits kDatagramTrafficClass{360, 8};
  [[nodiscard]] constexpr uint32_t datagram_traffic_class() const { return Get<uint32_t, kDatagramTrafficClass>(); }
  constexpr SendWqe& set_datagram_traffic_class(uint32_t value) { Set<kDatagramTrafficClass>(static_cast<uint64_t>(value)); return *this; }
  // 0 for IPv4. For IPv6, the entry of the prefix table that has the address's other bits.
  static constexpr Bits kDatagramPrefix{368, 13};
  [[nodiscard]] constexpr uint32_t datagram_prefix() const { return Get<uint32_t, kDatagramPrefix>(); }
  constexpr SendWqe& set_datagram_prefix(uint32_t value) { Set<kDatagramPrefix>(static_cast<uint64_t>(value)); return *this; }
  // The priority in its VLAN tag.
  static constexpr Bits kDatagramPcp{381, 3};
  [[nodiscard]] constexpr uint32_t datagram_pcp() const { return Get<uint32_t, kDatagramPcp>(); }
  constexpr SendWqe& set_datagram_pcp(uint32_t value) { Set<kDatagramPcp>(static_cast<uint64_t>(value)); return *this; }
};
static_assert(sizeof(SendWqe) == 48);

// A receive, or the scatter list of a read or an atomic, up to its SGEs.
struct ReceiveWqe : Layout<16, std::endian::little> {
  // How many of the last slots are only padding.
  static constexpr Bits kPaddingSlots{0, 5};
  [[nodiscard]] constexpr uint32_t padding_slots() const { return Get<uint32_t, kPaddingSlots>(); }
  constexpr ReceiveWqe& set_padding_slots(uint32_t value) { Set<kPaddingSlots>(static_cast<uint64_t>(value)); return *this; }
  // MANA's; ignored.
  static constexpr Bits kGeneration{5, 1};
  [[nodiscard]] constexpr bool generation() const { return Get<bool, kGeneration>(); }
  constexpr ReceiveWqe& set_generation(bool value) { Set<kGeneration>(static_cast<uint64_t>(value)); return *this; }
  // Belfry's: bytes of inline data, with sgl_direct. On a receive WQE: the units after it that the
  // NIC passes over.
  static constexpr Bits kInlineLength{6, 18};
  [[nodiscard]] constexpr uint32_t inline_length() const { return Get<uint32_t, kInlineLength>(); }
  constexpr ReceiveWqe& set_inline_length(uint32_t value) { Set<kInlineLength>(static_cast<uint64_t>(value)); return *this; }
  // MANA's; ignored.
  static constexpr Bits kLastVbytes{24, 8};
  [[nodiscard]] constexpr uint32_t last_vbytes() const { return Get<uint32_t, kLastVbytes>(); }
  constexpr ReceiveWqe& set_last_vbytes(uint32_t value) { Set<kLastVbytes>(static_cast<uint64_t>(value)); return *this; }
  // 16-byte slots after the OOB, each an SGE or inline data. A send WQE counts its padding too.
  // MANA's num_sgl_entries.
  static constexpr Bits kSlots{32, 8};
  [[nodiscard]] constexpr uint32_t slots() const { return Get<uint32_t, kSlots>(); }
  constexpr ReceiveWqe& set_slots(uint32_t value) { Set<kSlots>(static_cast<uint64_t>(value)); return *this; }
  static constexpr Bits kOobSize{40, 3};
  [[nodiscard]] constexpr OobSize oob_size() const { return Get<OobSize, kOobSize>(); }
  constexpr ReceiveWqe& set_oob_size(OobSize value) { Set<kOobSize>(static_cast<uint64_t>(value)); return *this; }
  // MANA's separate address vector; refused.
  static constexpr Bits kOobInSgl{43, 1};
  [[nodiscard]] constexpr bool oob_in_sgl() const { return Get<bool, kOobInSgl>(); }
  constexpr ReceiveWqe& set_oob_in_sgl(bool value) { Set<kOobInSgl>(static_cast<uint64_t>(value)); return *this; }
  // MANA's; ignored.
  static constexpr Bits kConsumeCredit{44, 1};
  [[nodiscard]] constexpr bool consume_credit() const { return Get<bool, kConsumeCredit>(); }
  constexpr ReceiveWqe& set_consume_credit(bool value) { Set<kConsumeCredit>(static_cast<uint64_t>(value)); return *this; }
  // Acts as the send WQE's fence.
  static constexpr Bits kGdmaFence{45, 1};
  [[nodiscard]] constexpr bool gdma_fence() const { return Get<bool, kGdmaFence>(); }
  constexpr ReceiveWqe& set_gdma_fence(bool value) { Set<kGdmaFence>(static_cast<uint64_t>(value)); return *this; }
  // The QP's path MTU in bytes; 4096 on UD.
  static constexpr Bits kDataUnit{48, 14};
  [[nodiscard]] constexpr uint32_t data_unit() const { return Get<uint32_t, kDataUnit>(); }
  constexpr ReceiveWqe& set_data_unit(uint32_t value) { Set<kDataUnit>(static_cast<uint64_t>(value)); return *this; }
  // MANA sets it on a request that uses up a receive, and on a scatter WQE; ignored.
  static constexpr Bits kCheckSn{62, 1};
  [[nodiscard]] constexpr bool check_sn() const { return Get<bool, kCheckSn>(); }
  constexpr ReceiveWqe& set_check_sn(bool value) { Set<kCheckSn>(static_cast<uint64_t>(value)); return *this; }
  // Belfry's: the slots hold the payload itself.
  static constexpr Bits kSglDirect{63, 1};
  [[nodiscard]] constexpr bool sgl_direct() const { return Get<bool, kSglDirect>(); }
  constexpr ReceiveWqe& set_sgl_direct(bool value) { Set<kSglDirect>(static_cast<uint64_t>(value)); return *this; }
  // Of a scatter WQE: the first PSN of its request.
  static constexpr Bits kPsn{64, 24};
  [[nodiscard]] constexpr uint32_t psn() const { return Get<uint32_t, kPsn>(); }
  constexpr ReceiveWqe& set_psn(uint32_t value) { Set<kPsn>(static_cast<uint64_t>(value)); return *this; }
};
static_assert(sizeof(ReceiveWqe) == 16);

}  // namespace belfry::abi
// NOLINTEND(bugprone-branch-clone)
