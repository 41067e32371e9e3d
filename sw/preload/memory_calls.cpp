// libc's memory-mapping functions, which tell the device what a kernel's MMU notifier would.
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdarg>
#include <new>
#include <type_traits>

#include "sw/preload/mapping_change.h"

namespace belfry::preload {
namespace {

// The definitions that these hide, which may be a sanitizer's. Allocators map memory before dlsym
// can be used; until then the system call stands in.
struct Hidden {
  decltype(&mmap) map;
  decltype(&munmap) unmap;
  decltype(&mremap) remap;
  decltype(&madvise) advise;
  decltype(&mprotect) protect;
};
constinit Hidden hidden{};

[[gnu::constructor]] void FindHidden() {
  const auto find = []<typename Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(RTLD_NEXT, name));
  };
  find(hidden.map, "mmap");
  find(hidden.unmap, "munmap");
  find(hidden.remap, "mremap");
  find(hidden.advise, "madvise");
  find(hidden.protect, "mprotect");
}

// Returns a result, an address or kFailed.
template <typename Function, typename... Arguments>
uint64_t Forward(Function function, int number, Arguments... arguments) {
  if (function == nullptr) return static_cast<uint64_t>(syscall(number, arguments...));
  if constexpr (std::is_pointer_v<decltype(function(arguments...))>) {
    return std::bit_cast<uint64_t>(function(arguments...));
  } else {
    return static_cast<uint64_t>(function(arguments...));
  }
}

uint64_t Number(void* address) { return std::bit_cast<uint64_t>(address); }

// If `call` returns an address, relocated pages are now there.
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

template <typename Call>
int FollowAlteration(void* address, size_t length, Call call) {
  const auto describe = [&](MappingChange& change) {
    change.Alter(PageRange::Covering(Number(address), length));
  };
  return static_cast<int>(Follow(Number(address), describe, call));
}

bool Discards(int advice) {
  return advice == MADV_DONTNEED || advice == MADV_FREE || advice == MADV_REMOVE ||
         advice == MADV_PAGEOUT;
}

}  // namespace

extern "C" {

void* mmap(void* addr, size_t len, int prot, int flags, int fd, off_t offset) noexcept {
  const auto call = [&] {
    return Forward(hidden.map, SYS_mmap, addr, len, prot, flags, fd, offset);
  };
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
      [&] { return Forward(hidden.unmap, SYS_munmap, addr, len); }));
}

void* mremap(void* addr, size_t old_len, size_t new_len, int flags, ...) noexcept {
  void* target = nullptr;
  if ((flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0) {
    va_list rest;
    va_start(rest, flags);
    target = va_arg(rest, void*);
    va_end(rest);
  }
  const auto describe = [&](MappingChange& change) {
    const PageRange kept = PageRange::Covering(Number(addr), std::min(old_len, new_len));
    // Invalidating lets the hardware run, so all of it comes before any pinned page moves.
    change.Alter(PageRange::Covering(Number(addr), old_len));
    if ((flags & MREMAP_FIXED) != 0) change.Remove(PageRange::Covering(Number(target), new_len));
    change.Remove({kept.end, PageRange::Covering(Number(addr), old_len).end});
    if ((flags & MREMAP_MAYMOVE) != 0) change.Relocate(kept);
  };
  return std::bit_cast<void*>(Follow(Number(addr), describe, [&] {
    return Forward(hidden.remap, SYS_mremap, addr, old_len, new_len, flags, target);
  }));
}

int madvise(void* addr, size_t len, int advice) noexcept {
  const auto call = [&] { return Forward(hidden.advise, SYS_madvise, addr, len, advice); };
  return Discards(advice) ? FollowAlteration(addr, len, call) : static_cast<int>(call());
}

int mprotect(void* addr, size_t len, int prot) noexcept {
  return FollowAlteration(addr, len,
                          [&] { return Forward(hidden.protect, SYS_mprotect, addr, len, prot); });
}

}  // extern "C"
}  // namespace belfry::preload
