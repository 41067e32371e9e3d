// A work completion on its way from a CQE to the application.
#pragma once

#include <infiniband/verbs.h>

#include <atomic>
#include <cstdint>
#include <deque>

namespace belfry::verbs {

// Counts a queue's requests from their posting until a completion that covers them is polled.
using SlotCount = std::atomic<uint32_t>;

struct Completion {
  void FreeSlots() const { slots_in_use->fetch_sub(slots, std::memory_order_relaxed); }

  ibv_wc wc{};
  uint64_t timestamp = 0;
  SlotCount* slots_in_use = nullptr;
  uint32_t slots = 0;  // its own, and those of the unsignalled requests before it
};

// Where queues put completions. It belongs to a CQ, whose lock the caller holds.
struct CompletionSink {
  Completion& Add(SlotCount& slots_in_use, uint32_t slots) {
    ready.push_back({.timestamp = timestamp, .slots_in_use = &slots_in_use, .slots = slots});
    return ready.back();
  }

  std::deque<Completion> ready;
  uint64_t timestamp = 0;  // of the latest CQE
};

struct PostResult {
  int error = 0;
  bool needs_flush = false;  // the queue has failed, so its CQ must collect what was posted
};

}  // namespace belfry::verbs
