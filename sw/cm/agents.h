// The agents that every port runs: performance counters, the NIC's own statistics, and ping.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sw/cm/mad_layer.h"

namespace belfry::cm {

// A standard counter, and how the NIC's counters make it.
struct PortCounter {
  std::string_view name;  // as perfquery prints it
  uint16_t attribute = 0;
  Field field;
  unsigned select_bit = 0;
  std::array<std::string_view, 3> sum_of;
  std::string_view minus = {};
  unsigned unit = 1;
};

std::span<const PortCounter> PortCounters();

std::string TextIn(const Mad& mad, Field field);

class PortAgents {
 public:
  explicit PortAgents(MadLayer& layer);

 private:
  Mad AnswerPerformance(const Mad& request);
  Mad AnswerStatistics(const Mad& request);
  Mad AnswerPing(const Mad& request);
  MadHandler Answering(Mad (PortAgents::*answer)(const Mad&));

  Port& port_;
  // The NIC's counters never clear, so clearing one notes where it stood.
  std::vector<uint64_t> cleared_at_;
  MadAgent performance_;
  MadAgent statistics_;
  MadAgent ping_;
};

}  // namespace belfry::cm
