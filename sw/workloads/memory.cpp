#include "sw/workloads/memory.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <map>

#include "sw/workloads/workload.h"

namespace belfry::workloads {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uintptr_t kFirstAddress = 0x2000'0000'0000;  // far from the heap, stack and libraries
constexpr size_t kAlignment = size_t{2} << 20;
constexpr size_t kSlack = size_t{64} << 10;  // mapped past the end, for a test that overruns it

constexpr size_t AlignUp(size_t value) { return (value + kAlignment - 1) & ~(kAlignment - 1); }

std::map<uintptr_t, size_t>& PlannedRanges() {
  static std::map<uintptr_t, size_t> ranges;
  return ranges;
}

uintptr_t FirstGap(size_t size) {
  uintptr_t address = kFirstAddress;
  for (const auto& [start, length] : PlannedRanges()) {
    if (address + size <= start) break;
    address = start + length;
  }
  return address;
}

}  // namespace

Pages::Pages(size_t size) {
  // The address is only a hint. The spare room keeps the alignment where it is not taken.
  const size_t length = AlignUp(size) + kAlignment;
  planned_address_ = FirstGap(length);
  void* const mapping = mmap(std::bit_cast<void*>(planned_address_), length, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) {
    throw Failure(fmt::format("cannot map {} bytes for messages: {}", size, std::strerror(errno)));
  }
  PlannedRanges().emplace(planned_address_, length);
  const std::span<uint8_t> whole(static_cast<uint8_t*>(mapping), length);
  const auto address = std::bit_cast<uintptr_t>(mapping);
  const size_t start = AlignUp(address) - address;
  // The rest goes back, or a thousand small buffers would take 4 GB of address space.
  const size_t end = std::min(length, start + ((size / kSlack + 2) * kSlack));
  if (start != 0) munmap(mapping, start);
  if (end != length) munmap(&whole[end], length - end);
  mapping_ = whole.subspan(start, end - start);
  bytes_ = mapping_.first(size);
}

Pages::~Pages() {
  munmap(mapping_.data(), mapping_.size());
  PlannedRanges().erase(planned_address_);
}

void Pattern::Fill(Bytes bytes) const {
  size_t offset = 0;
  for (; offset + 8 <= bytes.size(); offset += 8) StoreWord(bytes, offset, Word(offset / 8));
  for (; offset < bytes.size(); ++offset) bytes[offset] = At(offset);
}

std::optional<size_t> Pattern::Mismatch(ConstBytes bytes) const {
  size_t offset = 0;
  while (offset + 8 <= bytes.size() && LoadWord(bytes, offset) == Word(offset / 8)) offset += 8;
  for (; offset < bytes.size(); ++offset) {
    if (bytes[offset] != At(offset)) return offset;
  }
  return std::nullopt;
}

uint64_t LoadWord(ConstBytes bytes, size_t offset) {
  uint64_t value = 0;
  std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

void StoreWord(Bytes bytes, size_t offset, uint64_t value) {
  std::memcpy(&bytes[offset], &value, sizeof value);
}

}  // namespace belfry::workloads
