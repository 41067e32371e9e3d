/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The bit arithmetic behind belfry_layouts.h. A field's first bit counts from
 * the lowest bit of its entry, and a field touches two words at most.
 */
#ifndef BELFRY_BITS_H
#define BELFRY_BITS_H

#include <linux/bits.h>
#include <linux/compiler.h>
#include <linux/limits.h>
#include <linux/types.h>
#include <asm/byteorder.h>

static __always_inline u64 belfry_get_bits(const __le32 *words, u32 first,
					   u32 width)
{
	const __le32 *word = &words[first / 32];
	u64 window = le32_to_cpu(READ_ONCE(word[0]));

	if (first % 32 + width > 32)
		window |= (u64)le32_to_cpu(READ_ONCE(word[1])) << 32;
	return window >> first % 32 & U64_MAX >> (64 - width);
}

/* Keeps the low bits of a value that is too wide, as PSNs need. */
static __always_inline void belfry_set_bits(__le32 *words, u32 first, u32 width,
					    u64 value)
{
	u64 mask = U64_MAX >> (64 - width) << first % 32;
	u64 bits = value << first % 32 & mask;
	__le32 *word = &words[first / 32];

	word[0] = (word[0] & ~cpu_to_le32(mask)) | cpu_to_le32(bits);
	if (first % 32 + width > 32)
		word[1] = (word[1] & ~cpu_to_le32(mask >> 32)) |
			  cpu_to_le32(bits >> 32);
}

#endif
