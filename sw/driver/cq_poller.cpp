#include "sw/driver/cq_poller.h"

#include <fmt/core.h>

#include <array>
#include <span>

namespace belfry::driver {
namespace {

constexpr int kBatch = 16;
constexpr int kBudget = 256;  // completions, before other handlers get a turn

template <typename... Values>
void Trace(hal::Host& host, const char* event, fmt::format_string<Values...> fields,
           Values&&... values) {
  if (host.tracing()) host.Trace(event, fmt::format(fields, std::forward<Values>(values)...));
}

}  // namespace

CqPoller::CqPoller(hal::Host& host, Device& device, ibv_cq* cq, CompletionHandler handler)
    : host_(host), device_(device), cq_(cq), handler_(std::move(handler)) {
  device_.OnCompletion(cq_->handle, [this] { Schedule("interrupt"); });
  ibv_req_notify_cq(cq_, 0);
}

CqPoller::~CqPoller() { device_.OnCompletion(cq_->handle, nullptr); }

void CqPoller::Schedule(const char* cause) {
  if (work_) return;
  work_ = host_.StartTimer({}, [this, cause, scheduled = host_.Now()] {
    const auto timer = std::move(work_);
    Process(cause, scheduled);
  });
}

void CqPoller::Process(const char* cause, hal::Duration scheduled) {
  const hal::Duration start = host_.Now();
  Trace(host_, "cq_process", "cq.id={} wake_up_ns={} cause={} thread=simulator", cq_->handle,
        (start - scheduled).count(), cause);
  int handled = 0;
  int returned = kBatch;
  while (returned == kBatch && handled < kBudget) {
    std::array<ibv_wc, kBatch> batch{};
    returned = std::max(ibv_poll_cq(cq_, kBatch, batch.data()), 0);
    Trace(host_, "cq_poll", "cq.id={} requested={} returned={}", cq_->handle, kBatch, returned);
    for (const ibv_wc& completion : std::span(batch).first(returned)) handler_(completion);
    handled += returned;
  }
  if (returned == kBatch) {
    Trace(host_, "cq_reschedule", "cq.id={}", cq_->handle);
    Schedule("reschedule");
    return;
  }
  // The NIC raises an event at once if a CQE has slipped in.
  ibv_req_notify_cq(cq_, 0);
  Trace(host_, "cq_drain_complete", "cq.id={} completions={} handler_ns={}", cq_->handle, handled,
        (host_.Now() - start).count());
}

}  // namespace belfry::driver
