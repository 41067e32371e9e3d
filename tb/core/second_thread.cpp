#include "tb/core/second_thread.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <csignal>

namespace belfry::tb {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kStayAwake = 200us;
constexpr uint32_t kOffersPerReview = 4096;
constexpr std::chrono::nanoseconds kTolerableLoss = 3ms;  // about what those offers gain
constexpr std::chrono::nanoseconds kWithdrawalLoss = 1us;
constexpr uint32_t kShortestRest = 2048;
constexpr uint32_t kLongestRest = 1U << 20;

}  // namespace

SecondThread::SecondThread(std::function<void(uint32_t)> job)
    : job_(std::move(job)), next_rest_(kShortestRest) {
  // Signals are for the caller, who may put them off.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  thread_ = std::thread([this] { Work(); });
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

SecondThread::~SecondThread() {
  stopping_ = true;
  Wake();
  thread_.join();
}

std::future<void> SecondThread::Send(std::function<void()> errand) {
  errand_ = std::packaged_task<void()>(std::move(errand));
  std::future<void> ended = errand_.get_future();
  ++errands_;
  Wake();
  return ended;
}

void SecondThread::RunJob(uint32_t argument) {
  try {
    job_(argument);
  } catch (...) {
    failure_ = std::current_exception();
  }
}

void SecondThread::Wake() {
  asleep_ = false;
  asleep_.notify_one();
}

// Linux may wake the thread on the caller's processor and leave the other idle, above all in a
// virtual machine. The two would then only take turns, and find the machine busy.
void SecondThread::KeepApart() {
  const int processor = sched_getcpu();
  if (processor == std::exchange(callers_processor_, processor)) return;
  cpu_set_t others;
  if (sched_getaffinity(0, sizeof(others), &others) != 0) return;
  if (CPU_COUNT(&others) > 1) CPU_CLR(processor, &others);
  pthread_setaffinity_np(thread_.native_handle(), sizeof(others), &others);
}

bool SecondThread::Offer(uint32_t argument) {
  if (errands_.load(std::memory_order_relaxed) != 0) return false;
  if (rest_ != 0) {
    --rest_;
    return false;
  }
  KeepApart();
  offered_.store(uint64_t{argument} << 32 | ++job_number_, std::memory_order_release);
  // If this misses the moment that it falls asleep, the job is withdrawn and the next one wakes it.
  if (asleep_.load(std::memory_order_relaxed)) Wake();
  return true;
}

bool SecondThread::Claim(uint32_t number) {
  uint32_t before = number - 1;
  return claimed_.compare_exchange_strong(before, number);
}

bool SecondThread::Collect() {
  const bool withdrawn = !Finished() && Claim(job_number_);
  patience_ = withdrawn ? 0 : kSpinsPerLook;
  if (withdrawn) {
    // Or the count could come round to this one's, while the thread is away.
    finished_.store(job_number_, std::memory_order_relaxed);
    lost_nanoseconds_ += kWithdrawalLoss.count();
  } else if (!Finished()) {
    const auto start = Clock::now();
    while (!Finished()) std::this_thread::yield();
    lost_nanoseconds_ += std::chrono::nanoseconds(Clock::now() - start).count();
  }
  if (++offers_ == kOffersPerReview || lost_nanoseconds_ > kTolerableLoss.count()) Review();
  return !withdrawn;
}

void SecondThread::Review() {
  if (lost_nanoseconds_ > kTolerableLoss.count()) {
    rest_ = next_rest_;
    next_rest_ = std::min(2 * next_rest_, kLongestRest);
  } else {
    next_rest_ = std::max(next_rest_ / 2, kShortestRest);
  }
  offers_ = 0;
  lost_nanoseconds_ = 0;
}

void SecondThread::Work() {
  Clock::time_point waiting_since;
  uint64_t last_offer = 0;
  for (unsigned spins = 1; !stopping_.load(std::memory_order_relaxed); ++spins) {
    if (const uint64_t offer = offered_.load(std::memory_order_acquire); offer != last_offer) {
      last_offer = offer;
      const auto number = static_cast<uint32_t>(offer);
      if (Claim(number)) {
        RunJob(offer >> 32);
        finished_.store(number, std::memory_order_release);
      }
      spins = 0;
    } else if (errands_.load(std::memory_order_acquire) != 0) {
      std::exchange(errand_, {})();
      --errands_;
      spins = 0;
    } else if (spins % kSpinsPerLook != 0) {
      Pause();
    } else if (spins == kSpinsPerLook) {
      waiting_since = Clock::now();
    } else if (Clock::now() - waiting_since > kStayAwake) {
      asleep_ = true;
      if (!stopping_ && errands_ == 0) asleep_.wait(true);
      spins = 0;
    }
  }
}

}  // namespace belfry::tb
