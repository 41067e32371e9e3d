#include "sw/workloads/incast_timeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace belfry::workloads {
namespace {

constexpr uint64_t kSampleCycles = 10'000;
constexpr uint64_t kQueueCycles = 250;  // between two looks at the queue

}  // namespace

uint64_t DropsBefore(Cluster& cluster, unsigned host) {
  return cluster.Counter(host, "switch_drops") + cluster.Counter(host, "rx_overflows");
}

void IncastTimeline::Follow(std::span<Stream* const> streams, uint64_t cycles) {
  const uint64_t start = cluster_.cycle();
  const auto pump = [&] {
    for (Stream* stream : streams) stream->Pump();
    return std::ranges::any_of(streams, &Stream::done);
  };
  TakeSample(streams);
  for (uint64_t next = kSampleCycles;;) {
    const bool ended = cluster_.RunUntil(pump, kQueueCycles) || cluster_.cycle() - start >= cycles;
    if (cluster_.on_ethernet()) {
      queue_bytes_ = std::max(queue_bytes_, cluster_.Counter(0, "switch_queue_bytes"));
    }
    if (!ended && cluster_.cycle() - start < next) continue;
    TakeSample(streams);
    next += kSampleCycles;
    if (ended) break;
  }
  if (cycles != kForever) std::ranges::for_each(streams, &Stream::EndSoon);
}

void IncastTimeline::TakeSample(std::span<Stream* const> streams) {
  Sample sample{.cycle = cluster_.cycle(), .queue_bytes = std::exchange(queue_bytes_, 0)};
  for (const Stream* stream : streams) {
    sample.completed.push_back(stream->checked_bytes());
    sample.completed_at.push_back(stream->last_cycle());
  }
  if (cluster_.on_ethernet()) {
    for (unsigned host = 1; host <= streams.size(); ++host) {
      sample.wire_bytes.push_back(cluster_.Counter(host, "switch_bytes_in"));
    }
    sample.drops = DropsBefore(cluster_, 0);
  }
  samples_.push_back(std::move(sample));
}

void IncastTimeline::Report(Outcome& outcome) const {
  const Sample& middle = samples_.at((samples_.size() - 1) / 2);
  const Sample& last = samples_.back();
  std::vector<double> rates;
  double total = 0;
  for (size_t i = 0; i < last.completed.size(); ++i) {
    // One completion stands for many messages, some of which may have gone before the middle.
    const uint64_t cycles =
        std::max(last.cycle - middle.cycle, last.completed_at[i] - middle.completed_at[i]);
    total += rates.emplace_back(Rate(last.completed[i] - middle.completed[i], cycles));
  }
  outcome.Measure("second_half_bytes_per_cycle", "second half: in all", total, "bytes a cycle");
  for (size_t i = 0; i < rates.size(); ++i) {
    outcome.Measure(fmt::format("host{}_bytes_per_cycle", i + 1),
                    fmt::format("second half: share of host {}", i + 1), rates[i], "bytes a cycle");
  }
  if (const auto [least, most] = std::ranges::minmax(rates); least > 0) {
    outcome.Measure("second_half_spread", "second half: largest share above smallest",
                    100 * (most / least - 1), "%");
  }
  if (!cluster_.on_ethernet()) return;
  outcome.Measure("second_half_drops", "second half: dropped",
                  static_cast<double>(last.drops - middle.drops), "frames");
  ReportSeries(outcome);
}

void IncastTimeline::ReportSeries(Outcome& outcome) const {
  for (size_t n = 1; n < samples_.size(); ++n) {
    const Sample& before = samples_[n - 1];
    const Sample& now = samples_[n];
    outcome.series["cycle"].push_back(static_cast<double>(now.cycle - samples_.front().cycle));
    outcome.series["queue_bytes"].push_back(static_cast<double>(now.queue_bytes));
    for (size_t i = 0; i < now.wire_bytes.size(); ++i) {
      outcome.series[fmt::format("host{}_bytes_per_cycle", i + 1)].push_back(
          Rate(now.wire_bytes[i] - before.wire_bytes[i], now.cycle - before.cycle));
    }
  }
}

}  // namespace belfry::workloads
