// How an incast goes over time: what each sender gets, and the queue and the drops before host 0.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "sw/workloads/stream.h"
#include "sw/workloads/workload.h"

namespace belfry::workloads {

inline double Rate(uint64_t bytes, uint64_t cycles) {
  return static_cast<double>(bytes) / static_cast<double>(cycles);
}

// On Ethernet, the frames for this host that its switch port or its NIC had no room for.
uint64_t DropsBefore(Cluster& cluster, unsigned host);

class IncastTimeline {
 public:
  explicit IncastTimeline(Cluster& cluster) : cluster_(cluster) {}

  // Runs the streams, of host 1 and up, until one is done or `cycles` have passed. After `cycles`
  // they end soon.
  void Follow(std::span<Stream* const> streams, uint64_t cycles);
  // The figures of the second half, when congestion control has settled, and the series.
  void Report(Outcome& outcome) const;

 private:
  struct Sample {
    uint64_t cycle = 0;
    uint64_t drops = 0;
    uint64_t queue_bytes = 0;         // the most since the last sample
    std::vector<uint64_t> completed;  // payload bytes of each sender
    std::vector<uint64_t> completed_at;
    std::vector<uint64_t> wire_bytes;  // that it has sent
  };

  void TakeSample(std::span<Stream* const> streams);
  void ReportSeries(Outcome& outcome) const;

  Cluster& cluster_;
  std::vector<Sample> samples_;
  uint64_t queue_bytes_ = 0;
};

}  // namespace belfry::workloads
