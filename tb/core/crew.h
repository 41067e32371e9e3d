// Shares a cycle's models among threads. Each model keeps to one, whose caches hold its state.
#pragma once

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <utility>
#include <vector>

#include "tb/core/second_thread.h"

namespace belfry::tb {

// The processors that this process may use.
inline unsigned Processors() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

class Crew {
 public:
  // A set of models has a bit for each host's NIC, and this one. The switch stays with the caller,
  // since moving its wide ports between caches costs more than clocking it.
  static constexpr uint32_t kSwitch = 1U << 31;

  // `threads` counts the caller's; 0 takes one for each processor. `clock` is given sets of models.
  Crew(unsigned hosts, uint64_t threads, std::function<void(uint32_t)> clock)
      : clock_(std::move(clock)),
        nics_(std::clamp<uint64_t>(threads == 0 ? Processors() : threads, 1, hosts)) {
    for (unsigned host = 0; host < hosts; ++host) nics_[host % nics_.size()] |= 1U << host;
    while (others_.size() + 1 < nics_.size()) others_.emplace_back(clock_);
  }

  // Clocks these models, while the caller's thread also does `own`. Rethrows what any throws.
  template <typename Own>
  void Run(uint32_t models, Own own, size_t index = 1) {
    while (index < nics_.size() && (models & nics_[index]) == 0) ++index;
    if (index == nics_.size()) {
      own();
      return clock_(models);
    }
    const uint32_t share = models & nics_[index];
    others_[index - 1].RunBeside(share, [&] { Run(models & ~share, own, index + 1); });
  }

  // The last job must have ended.
  std::future<void> InBackground(std::function<void()> job) {
    return others_.empty() ? std::async(std::launch::async, std::move(job))
                           : others_.back().Send(std::move(job));
  }

 private:
  std::function<void(uint32_t)> clock_;
  std::vector<uint32_t> nics_;  // of each thread
  std::deque<SecondThread> others_;
};

}  // namespace belfry::tb
