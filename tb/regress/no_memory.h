// Pages on a host's bus that give every access a bus error.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "sw/hal/hal.h"

namespace belfry::regress {

inline std::unique_ptr<hal::DmaMapping> MapNoMemory(hal::Host& host, size_t pages) {
  struct NoMemory final : hal::AddressSpace {
    bool Read(uint64_t /*address*/, std::span<std::byte> /*into*/) override { return false; }
    bool Write(uint64_t /*address*/, std::span<const std::byte> /*from*/) override { return false; }
  };
  return host.MapDma({.space = std::make_shared<NoMemory>(), .pages = pages, .writable = true});
}

}  // namespace belfry::regress
