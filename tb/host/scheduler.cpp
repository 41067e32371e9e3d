#include "tb/host/scheduler.h"

#include <algorithm>
#include <new>

namespace belfry::tb {

class Scheduler::Timer final : public hal::Registration {
 public:
  Timer(Scheduler& scheduler, TimerKey key) : scheduler_(scheduler), key_(std::move(key)) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() override { scheduler_.timers_.erase(key_); }

 private:
  Scheduler& scheduler_;
  TimerKey key_;
};

class Scheduler::Vector final : public hal::Interrupt {
 public:
  Vector(Scheduler& scheduler, VectorKey key) : scheduler_(scheduler), key_(std::move(key)) {}
  Vector(const Vector&) = delete;
  Vector& operator=(const Vector&) = delete;
  ~Vector() override { scheduler_.vectors_.erase(key_); }

  [[nodiscard]] hal::BusAddress address() const override {
    return kMsiBase + (uint64_t{key_.first} << 12);
  }
  [[nodiscard]] uint32_t data() const override { return key_.second; }

 private:
  Scheduler& scheduler_;
  VectorKey key_;
};

std::unique_ptr<hal::Registration> Scheduler::StartTimer(uint64_t cycle, hal::Handler handler) {
  const TimerKey key{cycle, timers_started_++};
  timers_[key] = std::move(handler);
  return std::make_unique<Timer>(*this, key);
}

std::unique_ptr<hal::Interrupt> Scheduler::RequestInterrupt(unsigned host, hal::Handler handler) {
  if (vectors_.size() >= UINT16_MAX) throw std::bad_alloc();
  // MSI carries 16 bits. Zero is what a vector that nobody programmed would send.
  ++last_data_;
  while (last_data_ == 0 || vectors_.contains({host, last_data_})) ++last_data_;
  const VectorKey key{host, last_data_};
  vectors_[key] = std::move(handler);
  return std::make_unique<Vector>(*this, key);
}

void Scheduler::Deliver(unsigned host, uint32_t data, HostCounters& counters) {
  const VectorKey key{host, data};
  ++(vectors_.contains(key) ? counters.interrupts : counters.stray_interrupts);
  if (environment_.hooks.on_interrupt) environment_.hooks.on_interrupt(host, data);
  if (std::find(raised_.begin(), raised_.end(), key) == raised_.end()) raised_.push_back(key);
}

void Scheduler::RunDue() {
  const uint64_t now = environment_.cycle;
  const uint64_t started = timers_started_;
  // Each handler runs from a copy, because it may destroy its own registration.
  for (size_t count = raised_.size(); count > 0 && !environment_.failure; --count) {
    const VectorKey key = raised_.front();
    raised_.pop_front();
    const auto vector = vectors_.find(key);
    if (vector == vectors_.end()) continue;
    environment_.Note(key.first, EventKind::kInterrupt, key.second);
    const hal::Handler handler = vector->second;
    handler();
  }
  while (next_timer() <= now && timers_.begin()->first.second < started && !environment_.failure) {
    const hal::Handler handler = std::move(timers_.begin()->second);
    timers_.erase(timers_.begin());
    handler();
  }
}

}  // namespace belfry::tb
