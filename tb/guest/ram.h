// A guest's RAM, which QEMU shares as files. A bus address is guest-physical.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace belfry::tb {

class GuestRam {
 public:
  struct Part {
    uint64_t address = 0;
    uint64_t size = 0;
    uint64_t file_offset = 0;
    int file = -1;  // stays the caller's
  };

  GuestRam() = default;
  GuestRam(const GuestRam&) = delete;
  GuestRam& operator=(const GuestRam&) = delete;
  ~GuestRam() { Unmap(); }

  // Replaces the whole map. Throws GuestFault.
  void Map(std::span<const Part> parts);
  // Null unless the range lies within one part.
  [[nodiscard]] std::byte* Find(uint64_t address, size_t size) const;

 private:
  struct Mapping {
    uint64_t address = 0;
    std::span<std::byte> bytes;
  };

  void Unmap();

  std::vector<Mapping> mappings_;
};

}  // namespace belfry::tb
