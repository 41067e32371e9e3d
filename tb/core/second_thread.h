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
class SecondThread {
 public:
  explicit SecondThread(std::function<void(uint32_t)> job);
  ~SecondThread();
  SecondThread(const SecondThread&) = delete;
  SecondThread& operator=(const SecondThread&) = delete;

  // Calls the job and `own` once each, in either order or together, even if one throws. Rethrows
  // what `own` threw, or else the job.
  template <typename Own>
  void RunBeside(uint32_t argument, Own own) {
    argument_ = argument;
    const bool offered = Offer();
    std::exception_ptr own_failure;
    try {
      own();
    } catch (...) {
      own_failure = std::current_exception();
    }
    if (!offered || !Collect()) RunJob();
    if (own_failure) failure_ = own_failure;
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

  // Has the thread do something long, and the caller its jobs meanwhile. A third thread would take
  // the processor from one of the two, and so stop both. The last errand must have ended.
  std::future<void> Send(std::function<void()> errand);

 private:
  enum class State : uint32_t { kIdle, kOffered, kTaken, kStopping };
  static constexpr size_t kCacheLine = 64;

  bool Offer();
  // Waits for the job, or withdraws it and returns false if it has not begun.
  bool Collect();
  void RunJob();
  void Wake();
  void Review();
  void Work();

  std::function<void(uint32_t)> job_;
  std::exception_ptr failure_;
  std::packaged_task<void()> errand_;

  alignas(kCacheLine) std::atomic<State> state_ = State::kIdle;
  uint32_t argument_ = 0;  // travels in the same line
  alignas(kCacheLine) std::atomic<bool> asleep_ = false;
  std::atomic<uint32_t> errands_ = 0;  // sent, and not ended

  // The caller's alone.
  alignas(kCacheLine) uint32_t offers_ = 0;  // since the last review
  int64_t lost_nanoseconds_ = 0;
  uint32_t rest_ = 0;  // jobs that are not to be offered
  uint32_t next_rest_;

  std::thread thread_;
};

}  // namespace belfry::tb
