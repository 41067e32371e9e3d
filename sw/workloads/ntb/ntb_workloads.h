// The workloads that exercise the switch.
#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "sw/ntb/driver.h"
#include "sw/workloads/workload.h"

namespace belfry::workloads {

// Clients of the NTB driver, after Linux's ntb_test.sh, ntb_pingpong and ntb_perf.
extern const Workload kNtbSelftest;
extern const Workload kNtbPingpong;
extern const Workload kNtbPerf;

// The link layer, and RDMA over it.
extern const Workload kNtbInactiveWindow;
extern const Workload kLinkFlap;
extern const Workload kAllToAll;
extern const Workload kIncast;

// Far longer than an interrupt and its handlers take.
inline constexpr uint64_t kPrompt = CyclesOf(std::chrono::milliseconds(10));

inline constexpr Option kInterruptOption = {.name = "interrupt",
                                            .kind = Option::Kind::kChoice,
                                            .help = "how the NT function interrupts",
                                            .fallback = "msi",
                                            .choices = "msi|intx"};

using NtbDrivers = std::vector<std::unique_ptr<ntb::Driver>>;

inline NtbDrivers LoadNtbDrivers(Cluster& cluster, const Settings& settings) {
  const auto mode = settings.Text(kInterruptOption.name) == "msi" ? ntb::InterruptMode::kMsi
                                                                  : ntb::InterruptMode::kIntx;
  NtbDrivers drivers;
  for (unsigned host = 0; host < cluster.hosts(); ++host) {
    drivers.push_back(std::make_unique<ntb::Driver>(cluster.host(host), mode));
  }
  return drivers;
}

// The selftest ends with these two, as ntb_test.sh does. Each enables the links and disables them.
void RunNtbPingpong(Cluster& cluster, NtbDrivers& drivers, uint64_t rounds, Outcome& outcome);
void RunNtbPerf(Cluster& cluster, NtbDrivers& drivers, uint64_t size, uint64_t rounds,
                uint64_t seed, Outcome& outcome);

}  // namespace belfry::workloads
