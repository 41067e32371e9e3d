// What every part of the harness shares: the time, the hooks, the record and the verdict.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "sw/base/failure.h"
#include "sw/base/random.h"
#include "tb/core/event.h"
#include "tb/hooks.h"
#include "tb/options.h"

namespace belfry::tb {

struct HostCounters {
  uint64_t frames_sent = 0;
  uint64_t frames_lost = 0;
  uint64_t frames_corrupted = 0;
  uint64_t frames_duplicated = 0;
  uint64_t frames_reordered = 0;
  uint64_t dma_reads = 0;
  uint64_t dma_writes = 0;
  uint64_t dma_writes_reordered = 0;
  uint64_t bus_errors = 0;
  uint64_t interrupts = 0;
  uint64_t stray_interrupts = 0;
};

// Each purpose has its own sequence, so that one option does not reshuffle another's faults.
enum class Purpose : uint8_t { kAddresses, kMemory, kStalls, kWire, kPackets, kEthernet };

struct Environment {
  Options options;
  uint64_t cycle = 0;
  Hooks hooks;
  EventSink* recorder = nullptr;
  std::optional<Failure> failure;
  bool progressed = false;  // since the watchdog last looked

  [[nodiscard]] Random RandomFor(unsigned host, Purpose purpose) const {
    return {options.seed, (host << 8) + static_cast<uint64_t>(purpose)};
  }

  void Note(unsigned host, EventKind kind, uint64_t a = 0, uint64_t b = 0,
            std::span<const uint8_t> bytes = {}) const {
    if (recorder) recorder->Add({cycle, host, kind, a, b, bytes});
  }

  // The first failure stands. The present cycle still ends, so that the waves show it.
  void Fail(const std::string& cause, uint64_t as_of = kNever) {
    if (failure) return;
    failure.emplace(std::min(as_of, cycle), cause);
    Note(0, EventKind::kFailure, failure->cycle(), as_of != kNever, BytesOf(cause));
  }
  // For a check that knows the faulty beat, which crossed a port of `host` in the cycle `when`.
  void FailAt(unsigned host, const FailureSite& site, uint64_t when, const std::string& cause) {
    if (failure) return;
    Note(host, EventKind::kFailureSite, when, 0,
         {reinterpret_cast<const uint8_t*>(&site), sizeof(site)});
    failure.emplace(when, cause);
    Note(0, EventKind::kFailure, when, 0, BytesOf(cause));
  }
};

}  // namespace belfry::tb
