#include "tb/core/second_thread.h"

#include <algorithm>
#include <chrono>
#include <csignal>

namespace belfry::tb {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr unsigned kSpinsPerLook = 256;  // at the clock
constexpr auto kStayAwake = 200us;
constexpr uint32_t kOffersPerReview = 4096;
constexpr std::chrono::nanoseconds kTolerableLoss = 3ms;  // about what those offers gain
constexpr std::chrono::nanoseconds kWithdrawalLoss = 1us;
constexpr uint32_t kShortestRest = 2048;
constexpr uint32_t kLongestRest = 1U << 20;

void Pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#endif
}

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
  state_ = State::kStopping;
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

void SecondThread::RunJob() {
  try {
    job_(argument_);
  } catch (...) {
    failure_ = std::current_exception();
  }
}

void SecondThread::Wake() {
  asleep_ = false;
  asleep_.notify_one();
}

bool SecondThread::Offer() {
  if (errands_.load(std::memory_order_relaxed) != 0) return false;
  if (rest_ != 0) {
    --rest_;
    return false;
  }
  state_.store(State::kOffered, std::memory_order_release);
  // If this misses the moment that it falls asleep, the job is withdrawn and the next one wakes it.
  if (asleep_.load(std::memory_order_relaxed)) Wake();
  return true;
}

bool SecondThread::Collect() {
  State seen = state_.load(std::memory_order_acquire);
  const bool withdrawn =
      seen == State::kOffered && state_.compare_exchange_strong(seen, State::kIdle);
  if (withdrawn) lost_nanoseconds_ += kWithdrawalLoss.count();
  const auto running = [&] { return state_.load(std::memory_order_acquire) != State::kIdle; };
  for (unsigned spins = 0; spins < kSpinsPerLook && running(); ++spins) Pause();
  if (running()) {
    const auto start = Clock::now();
    while (running()) std::this_thread::yield();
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
  for (unsigned spins = 1;; ++spins) {
    State seen = state_.load(std::memory_order_relaxed);
    if (seen == State::kStopping) return;
    if (seen == State::kOffered && state_.compare_exchange_strong(seen, State::kTaken)) {
      RunJob();
      state_.store(State::kIdle, std::memory_order_release);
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
      if (state_ != State::kStopping && errands_ == 0) asleep_.wait(true);
      spins = 0;
    }
  }
}

}  // namespace belfry::tb
