/* SPDX-License-Identifier: GPL-2.0-only */
/* Generated from rtl/spec/layouts.rdl by `make registers`. Do not edit. */
/* clang-format off */
#ifndef BELFRY_LAYOUTS_H
#define BELFRY_LAYOUTS_H

#include "belfry_bits.h"

enum belfry_wqe_opcode {
	BELFRY_WQE_OPCODE_UD_SEND = 0x0,
	BELFRY_WQE_OPCODE_UD_SEND_IMM = 0x1,
	BELFRY_WQE_OPCODE_SEND = 0x2,
	BELFRY_WQE_OPCODE_SEND_IMM = 0x3,
	BELFRY_WQE_OPCODE_SEND_INV = 0x4,
	BELFRY_WQE_OPCODE_WRITE = 0x5,
	BELFRY_WQE_OPCODE_WRITE_IMM = 0x6,
	BELFRY_WQE_OPCODE_READ = 0x7,
	BELFRY_WQE_OPCODE_FAST_REGISTER = 0xa,
	BELFRY_WQE_OPCODE_INVALIDATE = 0xc,
	BELFRY_WQE_OPCODE_FLUSH = 0x1a,
	BELFRY_WQE_OPCODE_ATOMIC_WRITE = 0x1b,
	BELFRY_WQE_OPCODE_FAST_INVALIDATE = 0x1c,
	BELFRY_WQE_OPCODE_BIND = 0x1d,
	BELFRY_WQE_OPCODE_FETCH_ADD = 0x1e,
	BELFRY_WQE_OPCODE_COMPARE_SWAP = 0x1f,
};

enum belfry_oob_size {
	BELFRY_OOB_SIZE_SIZE8 = 0x2,
	BELFRY_OOB_SIZE_SIZE24 = 0x6,
	BELFRY_OOB_SIZE_SIZE40 = 0x7,
};

/* The start of every WQE. A receive WQE uses only inline_length, slots, oob_size and check_sn. */
#define BELFRY_WQE_HEADER_PADDING_SLOTS GENMASK_ULL(4, 0)
#define BELFRY_WQE_HEADER_GENERATION GENMASK_ULL(5, 5)
#define BELFRY_WQE_HEADER_INLINE_LENGTH GENMASK_ULL(23, 6)
#define BELFRY_WQE_HEADER_LAST_VBYTES GENMASK_ULL(31, 24)
#define BELFRY_WQE_HEADER_SLOTS GENMASK_ULL(39, 32)
#define BELFRY_WQE_HEADER_OOB_SIZE GENMASK_ULL(42, 40)
#define BELFRY_WQE_HEADER_OOB_IN_SGL GENMASK_ULL(43, 43)
#define BELFRY_WQE_HEADER_CONSUME_CREDIT GENMASK_ULL(44, 44)
#define BELFRY_WQE_HEADER_GDMA_FENCE GENMASK_ULL(45, 45)
#define BELFRY_WQE_HEADER_DATA_UNIT GENMASK_ULL(61, 48)
#define BELFRY_WQE_HEADER_CHECK_SN GENMASK_ULL(62, 62)
#define BELFRY_WQE_HEADER_SGL_DIRECT GENMASK_ULL(63, 63)

/* One piece of a payload. An empty list is written as the dummy SGE: address 1, key 0, length 0. */
struct belfry_wqe_sge {
	__le32 words[4];
};

/* I/O address. */
static inline u64 belfry_wqe_sge_address(const struct belfry_wqe_sge *entry)
{ return belfry_get_bits(entry->words, 0, 64); }
static inline void belfry_wqe_sge_set_address(struct belfry_wqe_sge *entry, u64 value)
{ belfry_set_bits(entry->words, 0, 64, value); }
/* L_Key. Not checked if the length is 0. */
static inline u32 belfry_wqe_sge_key(const struct belfry_wqe_sge *entry)
{ return belfry_get_bits(entry->words, 64, 32); }
static inline void belfry_wqe_sge_set_key(struct belfry_wqe_sge *entry, u32 value)
{ belfry_set_bits(entry->words, 64, 32, value); }
/* In bytes. */
static inline u32 belfry_wqe_sge_length(const struct belfry_wqe_sge *entry)
{ return belfry_get_bits(entry->words, 96, 32); }
static inline void belfry_wqe_sge_set_length(struct belfry_wqe_sge *entry, u32 value)
{ belfry_set_bits(entry->words, 96, 32, value); }

/* A request, up to its SGEs. With oob_size size24 it ends at byte 32. */
struct belfry_send_wqe {
	__le32 words[12];
};

/* How many of the last slots are only padding. */
static inline u32 belfry_send_wqe_padding_slots(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 0, 5); }
static inline void belfry_send_wqe_set_padding_slots(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 0, 5, value); }
/* MANA's; ignored. */
static inline bool belfry_send_wqe_generation(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 5, 1); }
static inline void belfry_send_wqe_set_generation(struct belfry_send_wqe *entry, bool value)
{ belfry_set_bits(entry->words, 5, 1, value); }
/*
 * Belfry's: bytes of inline data, with sgl_direct. On a receive WQE: the units after it that the
 * NIC passes over.
 */
static inline u32 belfry_send_wqe_inline_length(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 6, 18); }
static inline void belfry_send_wqe_set_inline_length(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 6, 18, value); }
/* MANA's; ignored. */
static inline u32 belfry_send_wqe_last_vbytes(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 24, 8); }
static inline void belfry_send_wqe_set_last_vbytes(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 24, 8, value); }
/*
 * 16-byte slots after the OOB, each an SGE or inline data. A send WQE counts its padding too.
 * MANA's num_sgl_entries.
 */
static inline u32 belfry_send_wqe_slots(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 32, 8); }
static inline void belfry_send_wqe_set_slots(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 32, 8, value); }
static inline u32 belfry_send_wqe_oob_size(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 40, 3); }
static inline void belfry_send_wqe_set_oob_size(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 40, 3, value); }
/* MANA's separate address vector; refused. */
static inline bool belfry_send_wqe_oob_in_sgl(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 43, 1); }
static inline void belfry_send_wqe_set_oob_in_sgl(struct belfry_send_wqe *entry, bool value)
{ belfry_set_bits(entry->words, 43, 1, value); }
/* MANA's; ignored. */
static inline bool belfry_send_wqe_consume_credit(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 44, 1); }
static inline void belfry_send_wqe_set_consume_credit(struct belfry_send_wqe *entry, bool value)
{ belfry_set_bits(entry->words, 44, 1, value); }
/* Acts as the send WQE's fence. */
static inline bool belfry_send_wqe_gdma_fence(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 45, 1); }
static inline void belfry_send_wqe_set_gdma_fence(struct belfry_send_wqe *entry, bool value)
{ belfry_set_bits(entry->words, 45, 1, value); }
/* The QP's path MTU in bytes; 4096 on UD. */
static inline u32 belfry_send_wqe_data_unit(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 48, 14); }
static inline void belfry_send_wqe_set_data_unit(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 48, 14, value); }
/* MANA sets it on a request that uses up a receive, and on a scatter WQE; ignored. */
static inline bool belfry_send_wqe_check_sn(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 62, 1); }
static inline void belfry_send_wqe_set_check_sn(struct belfry_send_wqe *entry, bool value)
{ belfry_set_bits(entry->words, 62, 1, value); }
/* Belfry's: the slots hold the payload itself. */
static inline bool belfry_send_wqe_sgl_direct(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 63, 1); }
static inline void belfry_send_wqe_set_sgl_direct(struct belfry_send_wqe *entry, bool value)
{ belfry_set_bits(entry->words, 63, 1, value); }
static inline u32 belfry_send_wqe_opcode(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 64, 5); }
static inline void belfry_send_wqe_set_opcode(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 64, 5, value); }
/* Wait for earlier reads and atomics. A request for a fast key waits for all earlier requests. */
static inline bool belfry_send_wqe_fence(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 69, 1); }
static inline void belfry_send_wqe_set_fence(struct belfry_send_wqe *entry, bool value)
{ belfry_set_bits(entry->words, 69, 1, value); }
/* Software wants a work completion. */
static inline bool belfry_send_wqe_signaled(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 70, 1); }
static inline void belfry_send_wqe_set_signaled(struct belfry_send_wqe *entry, bool value)
{ belfry_set_bits(entry->words, 70, 1, value); }
/* Set the packet's solicited event bit. */
static inline bool belfry_send_wqe_solicited(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 71, 1); }
static inline void belfry_send_wqe_set_solicited(struct belfry_send_wqe *entry, bool value)
{ belfry_set_bits(entry->words, 71, 1, value); }
/* Of the first packet. Software assigns it. */
static inline u32 belfry_send_wqe_psn(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 72, 24); }
static inline void belfry_send_wqe_set_psn(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 72, 24, value); }
/*
 * Send sequence number: 1 for the first request. On UD, the destination QPN. On XRC, unless the
 * request is local, the peer's SRQ.
 */
static inline u32 belfry_send_wqe_ssn(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 96, 24); }
static inline void belfry_send_wqe_set_ssn(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 96, 24, value); }
/* As a number; the wire carries it big-endian. */
static inline u32 belfry_send_wqe_send_immediate(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 128, 32); }
static inline void belfry_send_wqe_set_send_immediate(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 128, 32, value); }
/* The key to invalidate. */
static inline u32 belfry_send_wqe_invalidate_key(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 128, 32); }
static inline void belfry_send_wqe_set_invalidate_key(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 128, 32, value); }
/* Remote address, high half first. */
static inline u32 belfry_send_wqe_rdma_address_high(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 128, 32); }
static inline void belfry_send_wqe_set_rdma_address_high(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 128, 32, value); }
static inline u32 belfry_send_wqe_rdma_address_low(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 160, 32); }
static inline void belfry_send_wqe_set_rdma_address_low(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 160, 32, value); }
static inline u64 belfry_send_wqe_rdma_address(const struct belfry_send_wqe *entry)
{ return (u64)belfry_send_wqe_rdma_address_high(entry) << 32 | belfry_send_wqe_rdma_address_low(entry); }
static inline void belfry_send_wqe_set_rdma_address(struct belfry_send_wqe *entry, u64 value)
{ belfry_send_wqe_set_rdma_address_high(entry, value >> 32); belfry_send_wqe_set_rdma_address_low(entry, value); }
/* R_Key. */
static inline u32 belfry_send_wqe_rdma_rkey(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 192, 32); }
static inline void belfry_send_wqe_set_rdma_rkey(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 192, 32, value); }
/* Of the whole message, in bytes. */
static inline u32 belfry_send_wqe_rdma_length(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 224, 32); }
static inline void belfry_send_wqe_set_rdma_length(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 224, 32, value); }
/* Of a write with immediate. */
static inline u32 belfry_send_wqe_rdma_immediate(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 256, 32); }
static inline void belfry_send_wqe_set_rdma_immediate(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 256, 32, value); }
/* Remote address, high half first. */
static inline u32 belfry_send_wqe_atomic_address_high(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 128, 32); }
static inline void belfry_send_wqe_set_atomic_address_high(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 128, 32, value); }
static inline u32 belfry_send_wqe_atomic_address_low(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 160, 32); }
static inline void belfry_send_wqe_set_atomic_address_low(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 160, 32, value); }
static inline u64 belfry_send_wqe_atomic_address(const struct belfry_send_wqe *entry)
{ return (u64)belfry_send_wqe_atomic_address_high(entry) << 32 | belfry_send_wqe_atomic_address_low(entry); }
static inline void belfry_send_wqe_set_atomic_address(struct belfry_send_wqe *entry, u64 value)
{ belfry_send_wqe_set_atomic_address_high(entry, value >> 32); belfry_send_wqe_set_atomic_address_low(entry, value); }
/* R_Key. */
static inline u32 belfry_send_wqe_atomic_rkey(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 192, 32); }
static inline void belfry_send_wqe_set_atomic_rkey(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 192, 32, value); }
/* 8. */
static inline u32 belfry_send_wqe_atomic_length(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 224, 32); }
static inline void belfry_send_wqe_set_atomic_length(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 224, 32, value); }
/* The value to swap in, or to add. */
static inline u64 belfry_send_wqe_atomic_swap_add(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 256, 64); }
static inline void belfry_send_wqe_set_atomic_swap_add(struct belfry_send_wqe *entry, u64 value)
{ belfry_set_bits(entry->words, 256, 64, value); }
/* The value to compare with. */
static inline u64 belfry_send_wqe_atomic_compare(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 320, 64); }
static inline void belfry_send_wqe_set_atomic_compare(struct belfry_send_wqe *entry, u64 value)
{ belfry_set_bits(entry->words, 320, 64, value); }
/* 1: global visibility. 2: persistence. */
static inline u32 belfry_send_wqe_flush_placement(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 256, 4); }
static inline void belfry_send_wqe_set_flush_placement(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 256, 4, value); }
/* 0: the range. 1: the whole region. */
static inline u32 belfry_send_wqe_flush_selectivity(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 260, 2); }
static inline void belfry_send_wqe_set_flush_selectivity(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 260, 2, value); }
/* First I/O address, high half first. */
static inline u32 belfry_send_wqe_window_address_high(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 128, 32); }
static inline void belfry_send_wqe_set_window_address_high(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 128, 32, value); }
static inline u32 belfry_send_wqe_window_address_low(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 160, 32); }
static inline void belfry_send_wqe_set_window_address_low(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 160, 32, value); }
static inline u64 belfry_send_wqe_window_address(const struct belfry_send_wqe *entry)
{ return (u64)belfry_send_wqe_window_address_high(entry) << 32 | belfry_send_wqe_window_address_low(entry); }
static inline void belfry_send_wqe_set_window_address(struct belfry_send_wqe *entry, u64 value)
{ belfry_send_wqe_set_window_address_high(entry, value >> 32); belfry_send_wqe_set_window_address_low(entry, value); }
/* The window's present key. */
static inline u32 belfry_send_wqe_window_key(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 192, 32); }
static inline void belfry_send_wqe_set_window_key(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 192, 32, value); }
/* Its key afterwards. */
static inline u32 belfry_send_wqe_window_new_key(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 224, 32); }
static inline void belfry_send_wqe_set_window_new_key(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 224, 32, value); }
/* In bytes. */
static inline u64 belfry_send_wqe_window_length(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 256, 64); }
static inline void belfry_send_wqe_set_window_length(struct belfry_send_wqe *entry, u64 value)
{ belfry_set_bits(entry->words, 256, 64, value); }
/* The key of the region to bind to. */
static inline u32 belfry_send_wqe_window_region_key(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 320, 32); }
static inline void belfry_send_wqe_set_window_region_key(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 320, 32, value); }
/* Bits 0 to 4 of ibv_access_flags. */
static inline u32 belfry_send_wqe_window_access(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 352, 5); }
static inline void belfry_send_wqe_set_window_access(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 352, 5, value); }
/* The window is of type 2. */
static inline bool belfry_send_wqe_window_type2(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 360, 1); }
static inline void belfry_send_wqe_set_window_type2(struct belfry_send_wqe *entry, bool value)
{ belfry_set_bits(entry->words, 360, 1, value); }
/* First I/O address, high half first. */
static inline u32 belfry_send_wqe_registration_address_high(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 128, 32); }
static inline void belfry_send_wqe_set_registration_address_high(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 128, 32, value); }
static inline u32 belfry_send_wqe_registration_address_low(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 160, 32); }
static inline void belfry_send_wqe_set_registration_address_low(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 160, 32, value); }
static inline u64 belfry_send_wqe_registration_address(const struct belfry_send_wqe *entry)
{ return (u64)belfry_send_wqe_registration_address_high(entry) << 32 | belfry_send_wqe_registration_address_low(entry); }
static inline void belfry_send_wqe_set_registration_address(struct belfry_send_wqe *entry, u64 value)
{ belfry_send_wqe_set_registration_address_high(entry, value >> 32); belfry_send_wqe_set_registration_address_low(entry, value); }
/* The key, with the tag that it is to have. */
static inline u32 belfry_send_wqe_registration_key(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 192, 32); }
static inline void belfry_send_wqe_set_registration_key(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 192, 32, value); }
/* Bits 0 to 3 of ibv_access_flags. */
static inline u32 belfry_send_wqe_registration_access(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 224, 4); }
static inline void belfry_send_wqe_set_registration_access(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 224, 4, value); }
/* In bytes. */
static inline u64 belfry_send_wqe_registration_length(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 256, 64); }
static inline void belfry_send_wqe_set_registration_length(struct belfry_send_wqe *entry, u64 value)
{ belfry_set_bits(entry->words, 256, 64, value); }
/*
 * The I/O address, modulo 2^64, at which entry 0's page begins. Atomics are refused unless bits
 * 2:0 are 0.
 */
static inline u64 belfry_send_wqe_registration_first(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 320, 64); }
static inline void belfry_send_wqe_set_registration_first(struct belfry_send_wqe *entry, u64 value)
{ belfry_set_bits(entry->words, 320, 64, value); }
/* Q_Key. */
static inline u32 belfry_send_wqe_datagram_qkey(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 128, 32); }
static inline void belfry_send_wqe_set_datagram_qkey(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 128, 32, value); }
static inline u32 belfry_send_wqe_datagram_immediate(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 160, 32); }
static inline void belfry_send_wqe_set_datagram_immediate(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 160, 32, value); }
/* Destination IPv4 address, as a number, or the low 32 bits of an IPv6 one. */
static inline u32 belfry_send_wqe_datagram_ip(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 256, 32); }
static inline void belfry_send_wqe_set_datagram_ip(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 256, 32, value); }
/* Destination MAC address, as a number. */
static inline u64 belfry_send_wqe_datagram_mac(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 288, 48); }
static inline void belfry_send_wqe_set_datagram_mac(struct belfry_send_wqe *entry, u64 value)
{ belfry_set_bits(entry->words, 288, 48, value); }
/* UDP source port. */
static inline u32 belfry_send_wqe_datagram_udp_source(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 336, 16); }
static inline void belfry_send_wqe_set_datagram_udp_source(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 336, 16, value); }
static inline u32 belfry_send_wqe_datagram_hop_limit(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 352, 8); }
static inline void belfry_send_wqe_set_datagram_hop_limit(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 352, 8, value); }
static inline u32 belfry_send_wqe_datagram_traffic_class(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 360, 8); }
static inline void belfry_send_wqe_set_datagram_traffic_class(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 360, 8, value); }
/* 0 for IPv4. For IPv6, the entry of the prefix table that has the address's other bits. */
static inline u32 belfry_send_wqe_datagram_prefix(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 368, 13); }
static inline void belfry_send_wqe_set_datagram_prefix(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 368, 13, value); }
/* The priority in its VLAN tag. */
static inline u32 belfry_send_wqe_datagram_pcp(const struct belfry_send_wqe *entry)
{ return belfry_get_bits(entry->words, 381, 3); }
static inline void belfry_send_wqe_set_datagram_pcp(struct belfry_send_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 381, 3, value); }

/* A receive, or the scatter list of a read or an atomic, up to its SGEs. */
struct belfry_receive_wqe {
	__le32 words[4];
};

/* How many of the last slots are only padding. */
static inline u32 belfry_receive_wqe_padding_slots(const struct belfry_receive_wqe *entry)
{ return belfry_get_bits(entry->words, 0, 5); }
static inline void belfry_receive_wqe_set_padding_slots(struct belfry_receive_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 0, 5, value); }
/* MANA's; ignored. */
static inline bool belfry_receive_wqe_generation(const struct belfry_receive_wqe *entry)
{ return belfry_get_bits(entry->words, 5, 1); }
static inline void belfry_receive_wqe_set_generation(struct belfry_receive_wqe *entry, bool value)
{ belfry_set_bits(entry->words, 5, 1, value); }
/*
 * Belfry's: bytes of inline data, with sgl_direct. On a receive WQE: the units after it that the
 * NIC passes over.
 */
static inline u32 belfry_receive_wqe_inline_length(const struct belfry_receive_wqe *entry)
{ return belfry_get_bits(entry->words, 6, 18); }
static inline void belfry_receive_wqe_set_inline_length(struct belfry_receive_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 6, 18, value); }
/* MANA's; ignored. */
static inline u32 belfry_receive_wqe_last_vbytes(const struct belfry_receive_wqe *entry)
{ return belfry_get_bits(entry->words, 24, 8); }
static inline void belfry_receive_wqe_set_last_vbytes(struct belfry_receive_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 24, 8, value); }
/*
 * 16-byte slots after the OOB, each an SGE or inline data. A send WQE counts its padding too.
 * MANA's num_sgl_entries.
 */
static inline u32 belfry_receive_wqe_slots(const struct belfry_receive_wqe *entry)
{ return belfry_get_bits(entry->words, 32, 8); }
static inline void belfry_receive_wqe_set_slots(struct belfry_receive_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 32, 8, value); }
static inline u32 belfry_receive_wqe_oob_size(const struct belfry_receive_wqe *entry)
{ return belfry_get_bits(entry->words, 40, 3); }
static inline void belfry_receive_wqe_set_oob_size(struct belfry_receive_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 40, 3, value); }
/* MANA's separate address vector; refused. */
static inline bool belfry_receive_wqe_oob_in_sgl(const struct belfry_receive_wqe *entry)
{ return belfry_get_bits(entry->words, 43, 1); }
static inline void belfry_receive_wqe_set_oob_in_sgl(struct belfry_receive_wqe *entry, bool value)
{ belfry_set_bits(entry->words, 43, 1, value); }
/* MANA's; ignored. */
static inline bool belfry_receive_wqe_consume_credit(const struct belfry_receive_wqe *entry)
{ return belfry_get_bits(entry->words, 44, 1); }
static inline void belfry_receive_wqe_set_consume_credit(struct belfry_receive_wqe *entry, bool value)
{ belfry_set_bits(entry->words, 44, 1, value); }
/* Acts as the send WQE's fence. */
static inline bool belfry_receive_wqe_gdma_fence(const struct belfry_receive_wqe *entry)
{ return belfry_get_bits(entry->words, 45, 1); }
static inline void belfry_receive_wqe_set_gdma_fence(struct belfry_receive_wqe *entry, bool value)
{ belfry_set_bits(entry->words, 45, 1, value); }
/* The QP's path MTU in bytes; 4096 on UD. */
static inline u32 belfry_receive_wqe_data_unit(const struct belfry_receive_wqe *entry)
{ return belfry_get_bits(entry->words, 48, 14); }
static inline void belfry_receive_wqe_set_data_unit(struct belfry_receive_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 48, 14, value); }
/* MANA sets it on a request that uses up a receive, and on a scatter WQE; ignored. */
static inline bool belfry_receive_wqe_check_sn(const struct belfry_receive_wqe *entry)
{ return belfry_get_bits(entry->words, 62, 1); }
static inline void belfry_receive_wqe_set_check_sn(struct belfry_receive_wqe *entry, bool value)
{ belfry_set_bits(entry->words, 62, 1, value); }
/* Belfry's: the slots hold the payload itself. */
static inline bool belfry_receive_wqe_sgl_direct(const struct belfry_receive_wqe *entry)
{ return belfry_get_bits(entry->words, 63, 1); }
static inline void belfry_receive_wqe_set_sgl_direct(struct belfry_receive_wqe *entry, bool value)
{ belfry_set_bits(entry->words, 63, 1, value); }
/* Of a scatter WQE: the first PSN of its request. */
static inline u32 belfry_receive_wqe_psn(const struct belfry_receive_wqe *entry)
{ return belfry_get_bits(entry->words, 64, 24); }
static inline void belfry_receive_wqe_set_psn(struct belfry_receive_wqe *entry, u32 value)
{ belfry_set_bits(entry->words, 64, 24, value); }

enum belfry_vendor_error {
	BELFRY_VENDOR_ERROR_NONE = 0x0,
	BELFRY_VENDOR_ERROR_RX_INVALID_REQUEST = 0x3,
	BELFRY_VENDOR_ERROR_RX_PACKET_LENGTH = 0x5,
	BELFRY_VENDOR_ERROR_RX_RKEY_INVALID = 0x43,
	BELFRY_VENDOR_ERROR_RX_RKEY_RIGHTS = 0x83,
	BELFRY_VENDOR_ERROR_RX_RKEY_RANGE = 0xc3,
	BELFRY_VENDOR_ERROR_RX_MESSAGE_OVERFLOW = 0x102,
	BELFRY_VENDOR_ERROR_RX_MISBEHAVING_CLIENT = 0x108,
	BELFRY_VENDOR_ERROR_RX_MALFORMED_WQE = 0x109,
	BELFRY_VENDOR_ERROR_RX_CLIENT_ID = 0x10a,
	BELFRY_VENDOR_ERROR_RX_GFID = 0x10b,
	BELFRY_VENDOR_ERROR_RX_BUS_ERROR = 0x10c,
	BELFRY_VENDOR_ERROR_RX_READ_LENGTH_MISMATCH = 0x10f,
	BELFRY_VENDOR_ERROR_RX_NO_WQE = 0x111,
	BELFRY_VENDOR_ERROR_RX_SGE_INVALID = 0x143,
	BELFRY_VENDOR_ERROR_RX_RING_INVALID = 0x145,
	BELFRY_VENDOR_ERROR_RX_INVALID_REQUEST_NAK = 0x161,
	BELFRY_VENDOR_ERROR_RX_REMOTE_ACCESS_NAK = 0x162,
	BELFRY_VENDOR_ERROR_RX_REMOTE_OPERATION_NAK = 0x163,
	BELFRY_VENDOR_ERROR_RX_RNR_NAK = 0x164,
	BELFRY_VENDOR_ERROR_RX_SGE_RIGHTS = 0x183,
	BELFRY_VENDOR_ERROR_RX_RING_RIGHTS = 0x185,
	BELFRY_VENDOR_ERROR_RX_SGE_RANGE = 0x1c3,
	BELFRY_VENDOR_ERROR_RX_RING_RANGE = 0x1c5,
	BELFRY_VENDOR_ERROR_TX_RETRY_LIMIT = 0x1c6,
	BELFRY_VENDOR_ERROR_FLUSHED = 0x1c7,
	BELFRY_VENDOR_ERROR_TX_CORRUPTED_WQE = 0x201,
	BELFRY_VENDOR_ERROR_TX_RING_RIGHTS = 0x202,
	BELFRY_VENDOR_ERROR_TX_RING_RANGE = 0x203,
	BELFRY_VENDOR_ERROR_TX_RING_INVALID = 0x204,
	BELFRY_VENDOR_ERROR_TX_WQE_BUS_ERROR = 0x205,
	BELFRY_VENDOR_ERROR_TX_KEY_RIGHTS = 0x206,
	BELFRY_VENDOR_ERROR_TX_KEY_RANGE = 0x207,
	BELFRY_VENDOR_ERROR_TX_KEY_INVALID = 0x208,
	BELFRY_VENDOR_ERROR_TX_PAYLOAD_BUS_ERROR = 0x209,
	BELFRY_VENDOR_ERROR_TX_INVALID_STATE = 0x20a,
	BELFRY_VENDOR_ERROR_TX_MISBEHAVING_CLIENT = 0x20b,
	BELFRY_VENDOR_ERROR_TX_MALFORMED_SIZE = 0x210,
	BELFRY_VENDOR_ERROR_TX_MALFORMED_FIELD = 0x211,
	BELFRY_VENDOR_ERROR_TX_QP_STATE = 0x212,
	BELFRY_VENDOR_ERROR_TX_INVALID_NPT = 0x213,
	BELFRY_VENDOR_ERROR_TX_INVALID_SGID = 0x214,
	BELFRY_VENDOR_ERROR_TX_UNSUPPORTED = 0x215,
	BELFRY_VENDOR_ERROR_TX_LENGTH_ERROR = 0x216,
	BELFRY_VENDOR_ERROR_TX_MTU_ERROR = 0x217,
	BELFRY_VENDOR_ERROR_TX_VFID_MISMATCH = 0x218,
	BELFRY_VENDOR_ERROR_KEY_OP_ABSENT = 0x220,
	BELFRY_VENDOR_ERROR_KEY_OP_BAD_INDEX = 0x221,
	BELFRY_VENDOR_ERROR_KEY_OP_BAD_TAG = 0x222,
	BELFRY_VENDOR_ERROR_KEY_OP_WRONG_DOMAIN = 0x223,
	BELFRY_VENDOR_ERROR_KEY_OP_RIGHTS = 0x224,
	BELFRY_VENDOR_ERROR_KEY_OP_TABLE_OVERFLOW = 0x225,
	BELFRY_VENDOR_ERROR_KEY_OP_RANGE = 0x226,
	BELFRY_VENDOR_ERROR_KEY_OP_ILLEGAL = 0x227,
	BELFRY_VENDOR_ERROR_RX_BAD_RESPONSE = 0x300,
	BELFRY_VENDOR_ERROR_PAGE_FAULT_FAILED = 0x301,
	BELFRY_VENDOR_ERROR_TX_MESSAGE_TOO_LONG = 0x302,
};

enum belfry_cqe_type {
	BELFRY_CQE_TYPE_NOP = 0x0,
	BELFRY_CQE_TYPE_DATAGRAM = 0x1,
	BELFRY_CQE_TYPE_DATAGRAM_IMM = 0x2,
	BELFRY_CQE_TYPE_SEND = 0x3,
	BELFRY_CQE_TYPE_SEND_IMM = 0x4,
	BELFRY_CQE_TYPE_SEND_INV = 0x5,
	BELFRY_CQE_TYPE_WRITE_IMM = 0x6,
	BELFRY_CQE_TYPE_ARMED = 0x7,
	BELFRY_CQE_TYPE_LOCAL_REQUEST = 0x8,
	BELFRY_CQE_TYPE_ERROR = 0x22,
};

enum belfry_rq_kind {
	BELFRY_RQ_KIND_RECEIVE = 0x0,
	BELFRY_RQ_KIND_SCATTER = 0x1,
	BELFRY_RQ_KIND_SHARED = 0x2,
};

/* The number by which doorbells and CQEs name a work queue. */
#define BELFRY_QUEUE_ID_KIND GENMASK_ULL(1, 0)
#define BELFRY_QUEUE_ID_INDEX GENMASK_ULL(23, 2)

/* The NIC writes a CQE in one piece. Software reads its owner first. */
struct belfry_cqe {
	__le32 words[16];
};

static inline u32 belfry_cqe_kind(const struct belfry_cqe *entry)
{ return belfry_get_bits(entry->words, 0, 8); }
static inline void belfry_cqe_set_kind(struct belfry_cqe *entry, u32 value)
{ belfry_set_bits(entry->words, 0, 8, value); }
/* Of an error CQE. */
static inline u32 belfry_cqe_vendor_error(const struct belfry_cqe *entry)
{ return belfry_get_bits(entry->words, 8, 10); }
static inline void belfry_cqe_set_vendor_error(struct belfry_cqe *entry, u32 value)
{ belfry_set_bits(entry->words, 8, 10, value); }
/* Of the message, in bytes. On UD it includes the 40-byte GRH. */
static inline u32 belfry_cqe_receive_length(const struct belfry_cqe *entry)
{ return belfry_get_bits(entry->words, 32, 32); }
static inline void belfry_cqe_set_receive_length(struct belfry_cqe *entry, u32 value)
{ belfry_set_bits(entry->words, 32, 32, value); }
/* On UD, the sender's QPN. Otherwise the last packet's PSN. */
static inline u32 belfry_cqe_receive_source(const struct belfry_cqe *entry)
{ return belfry_get_bits(entry->words, 64, 24); }
static inline void belfry_cqe_set_receive_source(struct belfry_cqe *entry, u32 value)
{ belfry_set_bits(entry->words, 64, 24, value); }
/* Belfry's, on UD: the GRH is an IPv6 header. */
static inline bool belfry_cqe_receive_ipv6(const struct belfry_cqe *entry)
{ return belfry_get_bits(entry->words, 88, 1); }
static inline void belfry_cqe_set_receive_ipv6(struct belfry_cqe *entry, bool value)
{ belfry_set_bits(entry->words, 88, 1, value); }
/* The immediate, or the key that was invalidated. */
static inline u32 belfry_cqe_receive_immediate(const struct belfry_cqe *entry)
{ return belfry_get_bits(entry->words, 96, 32); }
static inline void belfry_cqe_set_receive_immediate(struct belfry_cqe *entry, u32 value)
{ belfry_set_bits(entry->words, 96, 32, value); }
/* The WQE's free-running position, in bytes. */
static inline u32 belfry_cqe_receive_position(const struct belfry_cqe *entry)
{ return belfry_get_bits(entry->words, 128, 32); }
static inline void belfry_cqe_set_receive_position(struct belfry_cqe *entry, u32 value)
{ belfry_set_bits(entry->words, 128, 32, value); }
/* Belfry's: on an SRQ, the QP that took the WQE. */
static inline u32 belfry_cqe_receive_qpn(const struct belfry_cqe *entry)
{ return belfry_get_bits(entry->words, 160, 24); }
static inline void belfry_cqe_set_receive_qpn(struct belfry_cqe *entry, u32 value)
{ belfry_set_bits(entry->words, 160, 24, value); }
/* The WQE's free-running position, in bytes. */
static inline u32 belfry_cqe_sent_position(const struct belfry_cqe *entry)
{ return belfry_get_bits(entry->words, 32, 32); }
static inline void belfry_cqe_set_sent_position(struct belfry_cqe *entry, u32 value)
{ belfry_set_bits(entry->words, 32, 32, value); }
/* Belfry's: the request's last PSN. */
static inline u32 belfry_cqe_sent_psn(const struct belfry_cqe *entry)
{ return belfry_get_bits(entry->words, 64, 24); }
static inline void belfry_cqe_set_sent_psn(struct belfry_cqe *entry, u32 value)
{ belfry_set_bits(entry->words, 64, 24, value); }
/* From the last acknowledgement. */
static inline u32 belfry_cqe_armed_msn(const struct belfry_cqe *entry)
{ return belfry_get_bits(entry->words, 32, 24); }
static inline void belfry_cqe_set_armed_msn(struct belfry_cqe *entry, u32 value)
{ belfry_set_bits(entry->words, 32, 24, value); }
/* An AETH syndrome, always that of an ACK. */
static inline u32 belfry_cqe_armed_syndrome(const struct belfry_cqe *entry)
{ return belfry_get_bits(entry->words, 56, 8); }
static inline void belfry_cqe_set_armed_syndrome(struct belfry_cqe *entry, u32 value)
{ belfry_set_bits(entry->words, 56, 8, value); }
/* The request's last PSN. After an arm: the highest PSN acknowledged. */
static inline u32 belfry_cqe_armed_psn(const struct belfry_cqe *entry)
{ return belfry_get_bits(entry->words, 64, 24); }
static inline void belfry_cqe_set_armed_psn(struct belfry_cqe *entry, u32 value)
{ belfry_set_bits(entry->words, 64, 24, value); }
/* The next PSN. */
static inline u32 belfry_cqe_local_request_psn(const struct belfry_cqe *entry)
{ return belfry_get_bits(entry->words, 32, 24); }
static inline void belfry_cqe_set_local_request_psn(struct belfry_cqe *entry, u32 value)
{ belfry_set_bits(entry->words, 32, 24, value); }
/* The request's SSN. */
static inline u32 belfry_cqe_local_request_ssn(const struct belfry_cqe *entry)
{ return belfry_get_bits(entry->words, 64, 24); }
static inline void belfry_cqe_set_local_request_ssn(struct belfry_cqe *entry, u32 value)
{ belfry_set_bits(entry->words, 64, 24, value); }
/* Send side: from the last acknowledgement. */
static inline u32 belfry_cqe_error_msn(const struct belfry_cqe *entry)
{ return belfry_get_bits(entry->words, 32, 24); }
static inline void belfry_cqe_set_error_msn(struct belfry_cqe *entry, u32 value)
{ belfry_set_bits(entry->words, 32, 24, value); }
/* Send side: its AETH syndrome. */
static inline u32 belfry_cqe_error_syndrome(const struct belfry_cqe *entry)
{ return belfry_get_bits(entry->words, 56, 8); }
static inline void belfry_cqe_set_error_syndrome(struct belfry_cqe *entry, u32 value)
{ belfry_set_bits(entry->words, 56, 8, value); }
/*
 * Send side: requests that end before this PSN succeeded, and the oldest other one takes the
 * error.
 */
static inline u32 belfry_cqe_error_psn(const struct belfry_cqe *entry)
{ return belfry_get_bits(entry->words, 64, 24); }
static inline void belfry_cqe_set_error_psn(struct belfry_cqe *entry, u32 value)
{ belfry_set_bits(entry->words, 64, 24, value); }
/* Receive side: the responder's MSN. */
static inline u32 belfry_cqe_error_responder_msn(const struct belfry_cqe *entry)
{ return belfry_get_bits(entry->words, 96, 24); }
static inline void belfry_cqe_set_error_responder_msn(struct belfry_cqe *entry, u32 value)
{ belfry_set_bits(entry->words, 96, 24, value); }
/* Receive side: the responder's PSN. */
static inline u32 belfry_cqe_error_responder_psn(const struct belfry_cqe *entry)
{ return belfry_get_bits(entry->words, 128, 24); }
static inline void belfry_cqe_set_error_responder_psn(struct belfry_cqe *entry, u32 value)
{ belfry_set_bits(entry->words, 128, 24, value); }
/* Belfry's, receive side: on an SRQ, the QP. */
static inline u32 belfry_cqe_error_qpn(const struct belfry_cqe *entry)
{ return belfry_get_bits(entry->words, 160, 24); }
static inline void belfry_cqe_set_error_qpn(struct belfry_cqe *entry, u32 value)
{ belfry_set_bits(entry->words, 160, 24, value); }
/* Belfry's, receive side: a WQE was in use, and takes the error. */
static inline bool belfry_cqe_error_has_wqe(const struct belfry_cqe *entry)
{ return belfry_get_bits(entry->words, 192, 1); }
static inline void belfry_cqe_set_error_has_wqe(struct belfry_cqe *entry, bool value)
{ belfry_set_bits(entry->words, 192, 1, value); }
/*
 * Belfry's: that WQE's free-running position, in bytes. Send side, with cqe_per_request: every
 * WQE before this position succeeded.
 */
static inline u32 belfry_cqe_error_position(const struct belfry_cqe *entry)
{ return belfry_get_bits(entry->words, 224, 32); }
static inline void belfry_cqe_set_error_position(struct belfry_cqe *entry, u32 value)
{ belfry_set_bits(entry->words, 224, 32, value); }
/* The cycle count, high half first, if the CQ has timestamps. */
static inline u32 belfry_cqe_timestamp_high(const struct belfry_cqe *entry)
{ return belfry_get_bits(entry->words, 384, 32); }
static inline void belfry_cqe_set_timestamp_high(struct belfry_cqe *entry, u32 value)
{ belfry_set_bits(entry->words, 384, 32, value); }
static inline u32 belfry_cqe_timestamp_low(const struct belfry_cqe *entry)
{ return belfry_get_bits(entry->words, 416, 32); }
static inline void belfry_cqe_set_timestamp_low(struct belfry_cqe *entry, u32 value)
{ belfry_set_bits(entry->words, 416, 32, value); }
static inline u64 belfry_cqe_timestamp(const struct belfry_cqe *entry)
{ return (u64)belfry_cqe_timestamp_high(entry) << 32 | belfry_cqe_timestamp_low(entry); }
static inline void belfry_cqe_set_timestamp(struct belfry_cqe *entry, u64 value)
{ belfry_cqe_set_timestamp_high(entry, value >> 32); belfry_cqe_set_timestamp_low(entry, value); }
/* The work queue that it speaks of. */
static inline u32 belfry_cqe_queue_id(const struct belfry_cqe *entry)
{ return belfry_get_bits(entry->words, 480, 24); }
static inline void belfry_cqe_set_queue_id(struct belfry_cqe *entry, u32 value)
{ belfry_set_bits(entry->words, 480, 24, value); }
/* That is an SQ id, not an RQ id. */
static inline bool belfry_cqe_is_sq(const struct belfry_cqe *entry)
{ return belfry_get_bits(entry->words, 504, 1); }
static inline void belfry_cqe_set_is_sq(struct belfry_cqe *entry, bool value)
{ belfry_set_bits(entry->words, 504, 1, value); }
/* The ring's lap, modulo 8. The first is 1. */
static inline u32 belfry_cqe_owner(const struct belfry_cqe *entry)
{ return belfry_get_bits(entry->words, 509, 3); }
static inline void belfry_cqe_set_owner(struct belfry_cqe *entry, u32 value)
{ belfry_set_bits(entry->words, 509, 3, value); }

enum belfry_event_type {
	BELFRY_EVENT_TYPE_NONE = 0x0,
	BELFRY_EVENT_TYPE_COMPLETION = 0x3,
	BELFRY_EVENT_TYPE_TEST = 0x40,
	BELFRY_EVENT_TYPE_QP_FATAL = 0xb0,
	BELFRY_EVENT_TYPE_ESTABLISHED = 0xc2,
	BELFRY_EVENT_TYPE_SQ_DRAINED = 0xc3,
	BELFRY_EVENT_TYPE_CQ_ERROR = 0xc4,
	BELFRY_EVENT_TYPE_DEVICE_FATAL = 0xc8,
	BELFRY_EVENT_TYPE_PORT_CHANGE = 0xc9,
	BELFRY_EVENT_TYPE_REQUEST_ERROR = 0xd0,
	BELFRY_EVENT_TYPE_ACCESS_ERROR = 0xd1,
	BELFRY_EVENT_TYPE_LAST_WQE = 0xd3,
	BELFRY_EVENT_TYPE_SRQ_LIMIT = 0xd4,
};

enum belfry_port_event {
	BELFRY_PORT_EVENT_DOWN = 0x1,
	BELFRY_PORT_EVENT_ACTIVE = 0x4,
	BELFRY_PORT_EVENT_LID_CHANGE = 0x6,
	BELFRY_PORT_EVENT_PKEY_CHANGE = 0x7,
	BELFRY_PORT_EVENT_ADDRESS_CHANGE = 0x8,
	BELFRY_PORT_EVENT_REREGISTER = 0x9,
	BELFRY_PORT_EVENT_ARP_RECEIVED = 0xf,
};

enum belfry_cq_failure {
	BELFRY_CQ_FAILURE_OVERRAN = 0x1,
	BELFRY_CQ_FAILURE_WRITE_FAILED = 0x2,
};

struct belfry_eqe {
	__le32 words[4];
};

/* The queue that it speaks of. */
static inline u32 belfry_eqe_resource(const struct belfry_eqe *entry)
{ return belfry_get_bits(entry->words, 0, 24); }
static inline void belfry_eqe_set_resource(struct belfry_eqe *entry, u32 value)
{ belfry_set_bits(entry->words, 0, 24, value); }
static inline u32 belfry_eqe_kind(const struct belfry_eqe *entry)
{ return belfry_get_bits(entry->words, 96, 8); }
static inline void belfry_eqe_set_kind(struct belfry_eqe *entry, u32 value)
{ belfry_set_bits(entry->words, 96, 8, value); }
/* Belfry's. */
static inline u32 belfry_eqe_subtype(const struct belfry_eqe *entry)
{ return belfry_get_bits(entry->words, 104, 8); }
static inline void belfry_eqe_set_subtype(struct belfry_eqe *entry, u32 value)
{ belfry_set_bits(entry->words, 104, 8, value); }
/* The ring's lap, modulo 8. The first is 1. */
static inline u32 belfry_eqe_owner(const struct belfry_eqe *entry)
{ return belfry_get_bits(entry->words, 125, 3); }
static inline void belfry_eqe_set_owner(struct belfry_eqe *entry, u32 value)
{ belfry_set_bits(entry->words, 125, 3, value); }

/* An L_Key or R_Key; the two are the same. */
#define BELFRY_MEMORY_KEY_TAG GENMASK_ULL(7, 0)
#define BELFRY_MEMORY_KEY_INDEX GENMASK_ULL(31, 8)

/* 512 of these fill a 4 KiB table. Zero is an absent page. */
#define BELFRY_PAGE_TABLE_ENTRY_READABLE GENMASK_ULL(0, 0)
#define BELFRY_PAGE_TABLE_ENTRY_WRITABLE GENMASK_ULL(1, 1)
#define BELFRY_PAGE_TABLE_ENTRY_PAGE GENMASK_ULL(63, 12)

enum belfry_reader {
	BELFRY_READER_SEND_WQE = 0x0,
	BELFRY_READER_PAYLOAD = 0x1,
	BELFRY_READER_TX_TABLE = 0x2,
	BELFRY_READER_PREFETCH = 0x3,
	BELFRY_READER_RECEIVE_WQE = 0x4,
	BELFRY_READER_RX_TABLE = 0x5,
	BELFRY_READER_ATOMIC = 0x6,
	BELFRY_READER_AHEAD_TABLE = 0x7,
	BELFRY_READER_AHEAD_ATOMIC = 0x8,
};

enum belfry_writer {
	BELFRY_WRITER_PAYLOAD = 0x0,
	BELFRY_WRITER_CQE = 0x1,
	BELFRY_WRITER_EQE = 0x2,
	BELFRY_WRITER_MSIX = 0x3,
};

enum belfry_reserved_eq {
	BELFRY_RESERVED_EQ_ASYNC = 0x0,
	BELFRY_RESERVED_EQ_FAULT = 0x1,
};

enum belfry_channel {
	BELFRY_CHANNEL_SQ_DOORBELL = 0x0,
	BELFRY_CHANNEL_CQ_DOORBELL = 0x1,
	BELFRY_CHANNEL_EQ_DOORBELL = 0x2,
	BELFRY_CHANNEL_COMPLETION = 0x3,
	BELFRY_CHANNEL_NOTICE = 0x4,
	BELFRY_CHANNEL_ASYNC_EVENT = 0x5,
	BELFRY_CHANNEL_FAULT = 0x6,
	BELFRY_CHANNEL_FAULT_EVENT = 0x7,
	BELFRY_CHANNEL_DMA_READ = 0x8,
	BELFRY_CHANNEL_PAYLOAD_WRITE = 0x9,
	BELFRY_CHANNEL_CQE_WRITE = 0xa,
	BELFRY_CHANNEL_EQE_WRITE = 0xb,
	BELFRY_CHANNEL_MSIX_WRITE = 0xc,
	BELFRY_CHANNEL_COMMAND = 0xd,
	BELFRY_CHANNEL_REQUEST = 0xe,
	BELFRY_CHANNEL_REPLY = 0xf,
	BELFRY_CHANNEL_ACK_EVENT = 0x10,
	BELFRY_CHANNEL_RESPONSE = 0x11,
	BELFRY_CHANNEL_WQE = 0x12,
	BELFRY_CHANNEL_TX_TRANSLATION = 0x13,
	BELFRY_CHANNEL_PAYLOAD = 0x14,
	BELFRY_CHANNEL_BEAT = 0x15,
	BELFRY_CHANNEL_FRAME = 0x16,
	BELFRY_CHANNEL_ADMITTED = 0x17,
	BELFRY_CHANNEL_RX_TRANSLATION = 0x18,
	BELFRY_CHANNEL_COPY = 0x19,
};

#endif
