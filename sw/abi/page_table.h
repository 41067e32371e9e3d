// Generated from rtl/spec/layouts/page_table.rdl.inc by `make registers`. Do not edit.
// clang-format off
#pragma once

#include <cstdint>
#include <string_view>

#include "sw/abi/layout.h"

namespace belfry::abi {  // NOLINTBEGIN(bugprone-branch-clone)

// An L_Key or R_Key; the two are the same.
struct MemoryKey : Layout<4, std::endian::little> {
  // Must match the table entry's.
  static constexpr Bits kTag{0, 8};
  [[nodiscard]] constexpr uint32_t tag() const { return Get<uint32_t, kTag>(); }
  constexpr MemoryKey& set_tag(uint32_t value) { Set<kTag>(static_cast<uint64_t>(value)); return *this; }
  // Into the key table.
  static constexpr Bits kIndex{8, 24};
  [[nodiscard]] constexpr uint32_t index() const { return Get<uint32_t, kIndex>(); }
  constexpr MemoryKey& set_index(uint32_t value) { Set<kIndex>(static_cast<uint64_t>(value)); return *this; }
};
static_assert(sizeof(MemoryKey) == 4);

// 512 of these fill a 4 KiB table. Zero is an absent page.
struct PageTableEntry : Layout<8, std::endian::little> {
  // The page may be read. Above the last level: the next table exists.
  static constexpr Bits kReadable{0, 1};
  [[nodiscard]] constexpr bool readable() const { return Get<bool, kReadable>(); }
  constexpr PageTableEntry& set_readable(bool value) { Set<kReadable>(static_cast<uint64_t>(value)); return *this; }
  // The page may be written.
  static constexpr Bits kWritable{1, 1};
  [[nodiscard]] constexpr bool writable() const { return Get<bool, kWritable>(); }
  constexpr PageTableEntry& set_writable(bool value) { Set<kWritable>(static_cast<uint64_t>(value)); return *this; }
  // Bus address / 4096 of the page, or of the next table.
  static constexpr Bits kPage{12, 52};
  [[nodiscard]] constexpr uint64_t page() const { return Get<uint64_t, kPage>(); }
  constexpr PageTableEntry& set_page(uint64_t value) { Set<kPage>(static_cast<uint64_t>(value)); return *this; }
};
static_assert(sizeof(PageTableEntry) == 8);

}  // namespace belfry::abi
// NOLINTEND(bugprone-branch-clone)
