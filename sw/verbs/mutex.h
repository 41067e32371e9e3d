// Locks that the child of a fork can take, whatever its parent's other threads were doing.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace belfry::verbs {

// fork waits until no other thread holds one, so the child finds whole what they guard. Never hold
// one while the program's own code runs, or while waiting for the program.
class Mutex {
 public:
  void lock();
  void unlock();

 private:
  std::mutex mutex_;
};

// Held from one verb to another, as from ibv_start_poll to ibv_end_poll. fork cannot wait for that,
// so the child takes it over. Take it before any Mutex.
class BatchMutex {
 public:
  enum class Found { kFree, kAbandoned };

  Found lock();
  void unlock();

 private:
  std::atomic<uint32_t> holder_ = 0;  // the generation of the process that holds it, or 0
};

}  // namespace belfry::verbs
