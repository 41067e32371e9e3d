// What every part of the harness shares: the time, the hooks, the record and the verdict.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "tb/failure.h"
#include "tb/hooks.h"
#include "tb/options.h"
#include "tb/record/recorder.h"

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

struct Environment {
  Options options;
  uint64_t cycle = 0;
  Hooks hooks;
  std::unique_ptr<Recorder> recorder;
  std::optional<Failure> failure;
  bool progressed = false;  // since the watchdog last looked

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
};

}  // namespace belfry::tb
