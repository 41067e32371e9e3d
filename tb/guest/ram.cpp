#include "tb/guest/ram.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "tb/guest/fault.h"

namespace belfry::tb {
namespace {

// A mapping past its file's end would give the simulator SIGBUS.
bool IsInItsFile(const GuestRam::Part& part) {
  struct stat status {};
  if (fstat(part.file, &status) != 0) return false;
  const auto bytes = static_cast<uint64_t>(status.st_size);
  return part.file_offset <= bytes && part.size <= bytes - part.file_offset;
}

}  // namespace

void GuestRam::Map(std::span<const Part> parts) {
  Unmap();
  for (const Part& part : parts) {
    void* const memory = IsInItsFile(part)
                             ? mmap(nullptr, part.size, PROT_READ | PROT_WRITE, MAP_SHARED,
                                    part.file, static_cast<off_t>(part.file_offset))
                             : MAP_FAILED;
    if (memory == MAP_FAILED) {
      throw GuestFault(fmt::format("cannot map {:#x} bytes of the guest's RAM at {:#x}", part.size,
                                   part.address));
    }
    mappings_.push_back({part.address, {static_cast<std::byte*>(memory), part.size}});
  }
}

std::byte* GuestRam::Find(uint64_t address, size_t size) const {
  for (const auto& [start, bytes] : mappings_) {
    const uint64_t offset = address - start;
    if (offset < bytes.size() && size <= bytes.size() - offset) return &bytes[offset];
  }
  return nullptr;
}

void GuestRam::Unmap() {
  for (const Mapping& mapping : mappings_) munmap(mapping.bytes.data(), mapping.bytes.size());
  mappings_.clear();
}

}  // namespace belfry::tb
