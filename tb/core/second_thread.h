// Runs one short job beside the caller, over and over, on a spare processor if there is one.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <future>
#include <thread>
#include <utility>

namespace belfry::tb {

// A job takes about a microsecond, so both sides spin. On a busy machine that would only steal
// time: the caller then does the jobs itself, for longer each time that it finds so.
//
// A cache line takes up to a sixth of that to pass between processors. So each of the three counts
// has a line of its own, and in a run of jobs only one thread writes it.
class SecondThread {
 public:
  explicit SecondThread(std::function<void(uint32_t)> job);
  ~SecondThread();
  SecondThread(const SecondThread&) = delete;
  SecondThread& operator=(const SecondThread&) = delete;

  // Calls the job and `own` once each, in either order or together, even if one throws. Rethrows
  // what `own` threw, or else the job. `meanwhile` is called over and over while the caller waits.
  template <typename Own, typename Meanwhile>
  void RunBeside(uint32_t argument, Own own, Meanwhile meanwhile) {
    const bool offered = Offer(argument);
    std::exception_ptr own_failure;
    try {
      own();
    } catch (...) {
      own_failure = std::current_exception();
    }
    for (unsigned spins = 0; offered && spins < patience_; ++spins) {
      meanwhile();
      if (Finished()) break;
      Pause();
    }
    if (!offered || !Collect()) RunJob(argument);
    if (own_failure) failure_ = own_failure;
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

  // Has the thread do something long, and the caller its jobs meanwhile. A third thread would take
  // the processor from one of the two, and so stop both. The last errand must have ended.
  std::future<void> Send(std::function<void()> errand);

 private:
  static constexpr size_t kCacheLine = 128;       // processors fetch them in pairs
  static constexpr unsigned kSpinsPerLook = 256;  // at the clock

  static void Pause() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
  }
  [[nodiscard]] bool Finished() const {
    return finished_.load(std::memory_order_acquire) == job_number_;
  }

  bool Offer(uint32_t argument);
  // Whoever claims a job runs it.
  bool Claim(uint32_t number);
  // Waits for the job, or withdraws it and returns false if it has not begun.
  bool Collect();
  void RunJob(uint32_t argument);
  void KeepApart();
  void Wake();
  void Review();
  void Work();

  std::function<void(uint32_t)> job_;
  std::exception_ptr failure_;
  std::packaged_task<void()> errand_;

  // Jobs are numbered in turn. An offer has the number in its low half, and the argument above.
  alignas(kCacheLine) std::atomic<uint64_t> offered_ = 0;
  alignas(kCacheLine) std::atomic<uint32_t> claimed_ = 0;
  alignas(kCacheLine) std::atomic<uint32_t> finished_ = 0;
  alignas(kCacheLine) std::atomic<bool> asleep_ = false;
  std::atomic<bool> stopping_ = false;
  std::atomic<uint32_t> errands_ = 0;  // sent, and not ended

  // The caller's alone.
  alignas(kCacheLine) uint32_t job_number_ = 0;
  unsigned patience_ = 0;  // spins before a job is withdrawn: none, if the last one was
  uint32_t offers_ = 0;    // since the last review
  int64_t lost_nanoseconds_ = 0;
  uint32_t rest_ = 0;  // jobs that are not to be offered
  uint32_t next_rest_;
  int callers_processor_ = -1;

  std::thread thread_;
};

}  // namespace belfry::tb
