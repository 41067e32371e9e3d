#include "tb/host/bus.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <memory>
#include <new>
#include <stdexcept>
#include <utility>
#include <vector>

namespace belfry::tb {
namespace {

constexpr unsigned kArenaBits = 56;
constexpr size_t kReleasesRemembered = 4096;
constexpr size_t kLargestOnHeap = 64 << 10;

constexpr uint64_t RoundUp(uint64_t value, uint64_t unit) {
  return (value + unit - 1) / unit * unit;
}

// Of an odd number, modulo 2^64, by Newton's method.
constexpr uint64_t Inverse(uint64_t odd) {
  uint64_t inverse = odd;
  for (int round = 0; round < 5; ++round) inverse *= 2 - (odd * inverse);
  return inverse;
}

// Sealed, because a client that shrank the file would crash the simulator.
int SharedFile(size_t size) {
  const int descriptor = memfd_create("belfry-dma", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (descriptor < 0) throw std::bad_alloc();
  if (ftruncate(descriptor, static_cast<off_t>(size)) != 0 ||
      fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    close(descriptor);
    throw std::bad_alloc();
  }
  return descriptor;
}

}  // namespace

class Bus::Buffer final : public hal::DmaBuffer {
 public:
  Buffer(Bus& bus, size_t size, hal::Sharing sharing)
      : bus_(bus),
        size_(size),
        extent_(RoundUp(std::max<size_t>(size, 1), hal::kPageSize)),
        base_(bus.Claim(std::bit_ceil(extent_))),
        descriptor_(sharing == hal::Sharing::kShareable ? SharedFile(extent_) : -1) {
    void* memory = nullptr;
    if (sharing == hal::Sharing::kPrivate && extent_ <= kLargestOnHeap) {
      // glibc 2.36's aligned_alloc cannot reuse a block that it gave out, so the heap would grow.
      heap_.resize(extent_ + hal::kPageSize);
      memory = heap_.data();
      size_t room = heap_.size();
      std::align(hal::kPageSize, extent_, memory, room);
    } else {
      const int flags = descriptor_ >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;
      memory = mmap(nullptr, extent_, PROT_READ | PROT_WRITE, flags, descriptor_, 0);
    }
    if (memory == MAP_FAILED) {
      if (descriptor_ >= 0) close(descriptor_);
      throw std::bad_alloc();
    }
    memory_ = static_cast<std::byte*>(memory);
    bus_.regions_[base_] = {.size = extent_, .memory = memory_};
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() override {
    bus_.Release(base_);
    if (descriptor_ >= 0) close(descriptor_);
    if (heap_.empty()) munmap(memory_, extent_);
  }

  [[nodiscard]] std::span<std::byte> bytes() const override { return {memory_, size_}; }
  [[nodiscard]] hal::BusAddress bus_address() const override { return base_; }
  [[nodiscard]] int TakeDescriptor() override { return std::exchange(descriptor_, -1); }

 private:
  Bus& bus_;
  size_t size_;
  size_t extent_;
  uint64_t base_;
  int descriptor_;
  std::vector<std::byte> heap_;
  std::byte* memory_ = nullptr;
};

class Bus::Mapping final : public hal::DmaMapping {
 public:
  Mapping(Bus& bus, uint64_t base, Region region)
      : bus_(bus), base_(base), region_(bus.regions_[base] = std::move(region)) {}
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() override { bus_.Release(base_); }

  [[nodiscard]] hal::BusAddress PageAddress(size_t page) const override {
    const uint64_t slot = ((page * region_.stride) + region_.shift) & (region_.slots - 1);
    return base_ + (slot * region_.request.page_size);
  }

 private:
  Bus& bus_;
  uint64_t base_;
  const Region& region_;
};

bool Bus::Target::Read(std::span<std::byte> into) const {
  if (space != nullptr) return space->Read(address, into);
  std::memcpy(into.data(), memory, into.size());
  return true;
}

bool Bus::Target::Write(std::span<const std::byte> from) const {
  if (space != nullptr) return space->Write(address, from);
  // Queue entries end in a word that software reads at once.
  const bool word = from.size() >= 4 && reinterpret_cast<uintptr_t>(memory + from.size()) % 4 == 0;
  const size_t head = from.size() - (word ? 4 : 1);
  std::memcpy(memory, from.data(), head);
  if (word) {
    uint32_t last = 0;
    std::memcpy(&last, from.data() + head, sizeof(last));
    std::atomic_ref(*reinterpret_cast<uint32_t*>(memory + head))
        .store(last, std::memory_order_release);
  } else {
    std::atomic_ref(memory[head]).store(from.back(), std::memory_order_release);
  }
  return true;
}

Bus::Bus(const Environment& environment, unsigned host)
    : environment_(environment),
      host_(host),
      random_(environment.RandomFor(host, Purpose::kAddresses)) {
  // Start in the middle of nowhere, so that all of an address's bits get used.
  for (uint64_t& used : arena_used_) used = random_.Next() >> (64 - kArenaBits + 1);
}

std::unique_ptr<hal::DmaBuffer> Bus::Allocate(size_t size, hal::Sharing sharing) {
  if (size > uint64_t{1} << (kArenaBits - 4)) throw std::bad_alloc();
  return std::make_unique<Buffer>(*this, size, sharing);
}

std::unique_ptr<hal::DmaMapping> Bus::Map(const hal::MapRequest& request) {
  if (!request.space || !std::has_single_bit(request.page_size) ||
      request.page_size < hal::kPageSize || request.address % request.page_size != 0) {
    throw std::invalid_argument(
        "MapDma needs an address space, and aligned pages of 4 KiB or more");
  }
  if (request.pages > (uint64_t{1} << (kArenaBits - 4)) / request.page_size) throw std::bad_alloc();
  Region region{.request = request, .slots = 2 * std::bit_ceil(request.pages)};
  region.size = region.slots * request.page_size;
  region.stride = random_.Next() | 3;  // odd, and not 1: that would leave neighbours together
  region.inverse_stride = Inverse(region.stride);
  region.shift = random_.Next();
  const uint64_t base = Claim(region.size);
  return std::make_unique<Mapping>(*this, base, std::move(region));
}

// Naturally aligned, with a hole after it. The top bits differ between hosts, and keep clear of
// interrupt addresses and BARs.
uint64_t Bus::Claim(uint64_t size) {
  const uint64_t arena = random_.UpTo(arena_used_.size() - 1);
  const uint64_t offset = RoundUp(arena_used_[arena], size);
  if (offset + size >= uint64_t{1} << kArenaBits) throw std::bad_alloc();
  arena_used_[arena] = offset + size + (hal::kPageSize * (1 + random_.UpTo(3)));
  return ((((host_ + uint64_t{1}) * 2 * arena_used_.size()) + arena) << kArenaBits) + offset;
}

void Bus::Release(uint64_t base) {
  const auto region = regions_.find(base);
  if (released_.size() == kReleasesRemembered) released_.pop_front();
  released_.push_back({base, region->second.size, environment_.cycle});
  regions_.erase(region);
  ++generation_;
}

Bus::Target Bus::Find(uint64_t address) const {
  auto found = regions_.upper_bound(address);
  if (found == regions_.begin()) return {};
  --found;
  const Region& region = found->second;
  const uint64_t offset = address - found->first;
  if (offset >= region.size) return {};
  if (region.memory != nullptr) return {.memory = region.memory + offset, .writable = true};

  const hal::MapRequest& request = region.request;
  const uint64_t slot = offset >> std::countr_zero(request.page_size);
  const uint64_t page = ((slot - region.shift) * region.inverse_stride) & (region.slots - 1);
  if (page >= request.pages) return {};
  return {
      .space = request.space.get(),
      .address = request.address + (page * request.page_size) + (offset & (request.page_size - 1)),
      .writable = request.writable};
}

std::string Bus::DescribeHole(uint64_t address) const {
  for (const Released& released : released_) {
    if (address - released.base < released.size) {
      return fmt::format("which was unmapped at cycle {}", released.cycle);
    }
  }
  return "which is outside every mapping";
}

}  // namespace belfry::tb
