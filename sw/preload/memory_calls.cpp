// libc's memory-mapping functions, which tell the device what a kernel's MMU notifier would.
//
// They make their system calls directly: allocators call them before dlsym can be used.
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdarg>
#include <new>

#include "sw/preload/mapping_change.h"

namespace belfry::preload {
namespace {

using kernel::kFailed;

uint64_t Number(void* address) { return std::bit_cast<uint64_t>(address); }

// `call` returns kFailed or a result; if that is an address, relocated pages are now there.
template <typename Describe, typename Call>
uint64_t Follow(uint64_t address, Describe describe, Call call) {
  const bool aligned = PageRange::Covering(address, 0).start == address;  // or the call fails
  if (!aligned || !MappingChange::Needed()) return call();
  try {
    MappingChange change;
    describe(change);
    const uint64_t result = call();
    if (result != kFailed) change.Commit(result);
    return result;
  } catch (const std::bad_alloc&) {
    errno = ENOMEM;
    return kFailed;
  }
}

template <typename... Arguments>
int FollowAlteration(int number, void* address, size_t length, Arguments... arguments) {
  return static_cast<int>(Follow(
      Number(address),
      [&](MappingChange& change) { change.Alter(PageRange::Covering(Number(address), length)); },
      [&] { return static_cast<uint64_t>(syscall(number, address, length, arguments...)); }));
}

bool Discards(int advice) {
  return advice == MADV_DONTNEED || advice == MADV_FREE || advice == MADV_REMOVE ||
         advice == MADV_PAGEOUT;
}

}  // namespace

extern "C" {

void* mmap(void* addr, size_t len, int prot, int flags, int fd, off_t offset) noexcept {
  const auto call = [&] { return kernel::Map(Number(addr), len, prot, flags, fd, offset); };
  if ((flags & MAP_FIXED) == 0 || (flags & MAP_FIXED_NOREPLACE) != 0) {
    return std::bit_cast<void*>(call());
  }
  const auto describe = [&](MappingChange& change) {
    change.Remove(PageRange::Covering(Number(addr), len));
  };
  return std::bit_cast<void*>(Follow(Number(addr), describe, call));
}

void* mmap64(void* addr, size_t len, int prot, int flags, int fd, off64_t offset) noexcept
    __attribute__((alias("mmap")));

int munmap(void* addr, size_t len) noexcept {
  return static_cast<int>(Follow(
      Number(addr),
      [&](MappingChange& change) { change.Remove(PageRange::Covering(Number(addr), len)); },
      [&] { return static_cast<uint64_t>(kernel::Unmap(Number(addr), len)); }));
}

void* mremap(void* addr, size_t old_len, size_t new_len, int flags, ...) noexcept {
  uint64_t target = 0;
  if ((flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0) {
    va_list rest;
    va_start(rest, flags);
    target = Number(va_arg(rest, void*));
    va_end(rest);
  }
  const auto describe = [&](MappingChange& change) {
    const PageRange kept = PageRange::Covering(Number(addr), std::min(old_len, new_len));
    if ((flags & MREMAP_FIXED) != 0) change.Remove(PageRange::Covering(target, new_len));
    change.Remove({kept.end, PageRange::Covering(Number(addr), old_len).end});
    if ((flags & MREMAP_MAYMOVE) != 0) change.Relocate(kept);
  };
  return std::bit_cast<void*>(Follow(Number(addr), describe, [&] {
    return kernel::Remap(Number(addr), old_len, new_len, flags, target);
  }));
}

int madvise(void* addr, size_t len, int advice) noexcept {
  if (!Discards(advice)) return static_cast<int>(syscall(SYS_madvise, addr, len, advice));
  return FollowAlteration(SYS_madvise, addr, len, advice);
}

int mprotect(void* addr, size_t len, int prot) noexcept {
  return FollowAlteration(SYS_mprotect, addr, len, prot);
}

}  // extern "C"
}  // namespace belfry::preload
