// Shares a cycle's models among threads. A NIC seldom moves, since caches hold its state.
#pragma once

#include <sched.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <utility>
#include <vector>

#include "tb/core/balance.h"
#include "tb/core/second_thread.h"

namespace belfry::tb {

// The processors that this process may use.
inline unsigned Processors() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

class Crew {
 public:
  // A set of models has a bit for each host's NIC, one for the switch, and one for those who watch
  // the cycle. The last two move between the caller and the second thread.
  static constexpr uint32_t kSwitch = 1U << 31;
  static constexpr uint32_t kWatchers = 1U << 30;

  // `threads` counts the caller's; 0 takes one for each processor. `clock` is given sets of models.
  // So is `expect`, while the caller waits for them, to fetch early what it needs next.
  Crew(unsigned hosts, uint64_t threads, std::function<void(uint32_t)> clock,
       std::function<void(uint32_t)> expect)
      : clock_(std::move(clock)),
        expect_(std::move(expect)),
        nics_(std::clamp<uint64_t>(threads == 0 ? Processors() : threads, 1, hosts)) {
    for (unsigned host = 0; host < hosts; ++host) nics_[host % nics_.size()] |= 1U << host;
    while (others_.size() + 1 < nics_.size()) others_.emplace_back(clock_);
  }

  [[nodiscard]] size_t threads() const { return nics_.size(); }

  // Clocks these models. Rethrows what any throws.
  void Run(uint32_t models) {
    if (others_.empty() || (models & nics_[0]) == 0) return Share(models, 0, 1);
    if ((models & nics_[1]) == 0) return Share(models, kWatchers, 1);
    Share(models, kSpare[balance_.share() % kSpare.size()], 1);
    if (++runs_ % kRunsPerSpell != 0) return;
    const Clock::time_point now = Clock::now();
    const bool was_swapped = swapped();
    balance_.Ended(now - std::exchange(spell_began_, now));
    if (swapped() != was_swapped) std::swap(nics_[0], nics_[1]);
  }

  // The last job must have ended.
  std::future<void> InBackground(std::function<void()> job) {
    return others_.empty() ? std::async(std::launch::async, std::move(job))
                           : others_.back().Send(std::move(job));
  }

 private:
  using Clock = std::chrono::steady_clock;

  static constexpr std::array<uint32_t, Balance::kShares / 2> kSpare = {0, kSwitch, kWatchers,
                                                                        kWatchers | kSwitch};
  static constexpr unsigned kRunsPerSpell = 512;

  // In half of the shares the first two threads have each other's NICs, for one may be the busier.
  [[nodiscard]] bool swapped() const { return balance_.share() >= kSpare.size(); }

  void Share(uint32_t models, uint32_t spare, size_t index) {
    while (index < nics_.size() && (models & (nics_[index] | spare)) == 0) ++index;
    if (index == nics_.size()) return clock_(models);
    const uint32_t share = models & (nics_[index] | spare);
    others_[index - 1].RunBeside(
        share, [&] { Share(models & ~share, 0, index + 1); }, [&] { expect_(share); });
  }

  std::function<void(uint32_t)> clock_;
  std::function<void(uint32_t)> expect_;
  std::vector<uint32_t> nics_;  // of each thread
  std::deque<SecondThread> others_;
  // In a cache line of their own, since the other threads read `clock_`.
  alignas(64) Balance balance_;
  unsigned runs_ = 0;
  Clock::time_point spell_began_ = Clock::now();
};

}  // namespace belfry::tb
