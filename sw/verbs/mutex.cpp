#include "sw/verbs/mutex.h"

#include <pthread.h>

namespace belfry::verbs {
namespace {

// Threads that hold a Mutex share it, and fork takes it alone. It favours fork, which threads that
// poll in turns would otherwise keep out for ever.
constexpr pthread_rwlock_t kOpenGate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
constinit pthread_rwlock_t gate = kOpenGate;
constinit thread_local unsigned depth = 0;       // of this thread's locks and forks
constinit std::atomic<uint32_t> generation = 1;  // one more in a child than in its parent

void Leave() {
  if (--depth == 0) pthread_rwlock_unlock(&gate);
}

// fork runs the newest handlers first. So libraries that call verbs under their own locks take
// those before we close the gate, and an allocator, which a verb may need, takes its own after.
[[gnu::constructor]] void GuardForks() {
  const auto before = [] {
    if (depth++ == 0) pthread_rwlock_wrlock(&gate);
  };
  const auto in_child = [] {
    ++generation;
#ifdef __SANITIZE_THREAD__  // it knows of no other way to open a lock
    pthread_rwlock_unlock(&gate);
#endif
    gate = kOpenGate;
    if (--depth != 0) pthread_rwlock_rdlock(&gate);  // a signal handler has forked inside a verb
  };
  pthread_atfork(before, Leave, in_child);
}

}  // namespace

void Mutex::lock() {
  if (depth++ == 0) pthread_rwlock_rdlock(&gate);
  mutex_.lock();
}

void Mutex::unlock() {
  mutex_.unlock();
  Leave();
}

BatchMutex::Found BatchMutex::lock() {
  const uint32_t ours = generation.load(std::memory_order_relaxed);
  uint32_t before = 0;
  while ((before = holder_.exchange(ours, std::memory_order_acquire)) == ours) holder_.wait(ours);
  return before == 0 ? Found::kFree : Found::kAbandoned;
}

void BatchMutex::unlock() {
  holder_.store(0);
  holder_.notify_one();
}

}  // namespace belfry::verbs
