// The workloads `bandwidth` and `latency`.
#include <fmt/core.h>

#include <array>
#include <optional>
#include <vector>

#include "sw/workloads/rdma_workloads.h"
#include "sw/workloads/stream.h"

namespace belfry::workloads {
namespace {

using Kind = Option::Kind;

constexpr uint64_t kLongestMessage = uint64_t{1} << 31;

constexpr Option kOp = {.name = "op",
                        .kind = Kind::kChoice,
                        .help = "the operation; an atomic is a fetch-and-add of 8 bytes",
                        .fallback = "write",
                        .choices = "send|write|read|atomic"};
constexpr Option kIters = {"iters", Kind::kNumber, "messages in all", "200", 1, uint64_t{1} << 48};
constexpr Option kQps = {"qps", Kind::kNumber, "connections, used in turn", "1", 1, 1 << 20};
constexpr Option kMtu = {.name = "mtu",
                         .kind = Kind::kChoice,
                         .help = "path MTU in bytes",
                         .fallback = "4096",
                         .choices = "256|512|1024|2048|4096"};
constexpr Option kTimeout = {"ack-timeout", Kind::kNumber, "4.096 us x 2^N; 0 is off", "14", 0, 31};
constexpr Option kRetries = {
    "retry-count", Kind::kNumber, "retries before RETRY_EXC_ERR", "7", 0, 7};
constexpr Option kLoopback = {"loopback", Kind::kFlag, "both ends on host 0", "0", 0, 1};
constexpr Option kOdp = {"odp", Kind::kFlag, "register the buffers on demand", "0", 0, 1};
constexpr Option kCheckers = {"checkers", Kind::kFlag, "changes nothing: every run is checked",
                              "0",        0,           1};

constexpr Option kBandwidthOptions[] = {
    kOp,
    {"size", Kind::kNumber, "bytes in a message", "65536", 0, kLongestMessage},
    kIters,
    kQps,
    kMtu,
    {"span", Kind::kNumber, "bytes of remote memory, for random places; 0 is back to back", "0", 0,
     uint64_t{1} << 36},
    {"regions", Kind::kNumber, "regions that the span is cut into", "1", 1, 1 << 20},
    {"bidirectional", Kind::kFlag, "as much again the other way, at the same time", "0", 0, 1},
    kWithin,
    kTimeout,
    kRetries,
    kLoopback,
    kOdp,
    kCheckers,
};

constexpr Option kLatencyOptions[] = {
    kOp,      {"size", Kind::kNumber, "bytes in a message", "64", 0, kLongestMessage},
    kIters,   kQps,
    kMtu,     kTimeout,
    kRetries, kLoopback,
    kOdp,     kCheckers,
};

Operation ParseOperation(std::string_view name) {
  if (name == "send") return Operation::kSend;
  if (name == "read") return Operation::kRead;
  return name == "atomic" ? Operation::kAtomic : Operation::kWrite;
}

StreamSpec SpecOf(const Settings& settings) {
  return {.operation = ParseOperation(settings.Text("op")),
          .size = settings.Number("size"),
          .messages = settings.Number("iters"),
          .qps = static_cast<uint32_t>(settings.Number("qps")),
          .path = {.mtu = static_cast<uint32_t>(settings.Number("mtu")),
                   .ack_timeout = static_cast<uint8_t>(settings.Number("ack-timeout")),
                   .retry_count = static_cast<uint8_t>(settings.Number("retry-count"))},
          .access = settings.Flag("odp") ? kOnDemandAccess : kFullAccess,
          .seed = settings.seed()};
}

void CheckQpCount(const Node& node, const Settings& settings, uint64_t streams) {
  const uint64_t per_connection = streams * (settings.Flag("loopback") ? 2 : 1);
  const uint64_t most = node.limits().max_qp / per_connection;
  if (settings.Number("qps") > most) {
    throw InputError(fmt::format("--qps {} is too many: the device has room for {} here",
                                 settings.Number("qps"), most));
  }
}

void CheckRegionCount(const Node& node, const StreamSpec& spec, uint64_t streams) {
  const uint64_t most = node.limits().max_mr / streams - 1;  // one is the local buffer
  if (spec.regions > most) {
    throw InputError(fmt::format("--regions {} is too many: the device has room for {} here",
                                 spec.regions, most));
  }
}

bool ReportChecks(const Stream& stream, std::string_view direction, Outcome& outcome) {
  const std::string name = fmt::format("every byte and completion{}", direction);
  if (stream.error()) return outcome.Expect(name, false, stream.DescribeError());
  return outcome.Expect(
      name, stream.checked_messages() == stream.spec().messages,
      fmt::format("{} messages, {} bytes, {} completions", stream.checked_messages(),
                  stream.checked_bytes(), stream.completions()));
}

void ReportRetransmissions(const Node& node, Outcome& outcome) {
  if (const uint64_t packets = node.Counter("retransmitted_packets"); packets != 0) {
    outcome.Measure("retransmitted_packets", "queued again by host 0", static_cast<double>(packets),
                    "packets");
  }
}

void RunBandwidth(Cluster& cluster, const Settings& settings, Outcome& outcome) {
  const bool both_ways = settings.Flag("bidirectional");
  Node first(cluster, 0);
  Node second(cluster, settings.Flag("loopback") ? 0 : 1);
  CheckQpCount(first, settings, both_ways ? 2 : 1);
  StreamSpec spec = SpecOf(settings);
  spec.span = settings.Number("span");
  spec.regions = settings.Number("regions");
  CheckRegionCount(first, spec, both_ways && settings.Flag("loopback") ? 2 : 1);
  Stream forward(first, second, spec);
  std::optional<Stream> backward;
  std::vector<Stream*> streams = {&forward};
  if (both_ways) {
    spec.seed = ~spec.seed;
    streams.push_back(&backward.emplace(second, first, spec));
  }
  RunStreams(cluster, streams);

  bool passed = ReportChecks(forward, "", outcome);
  uint64_t last_cycle = forward.last_cycle();
  if (backward) {
    passed = ReportChecks(*backward, ", the other way", outcome) && passed;
    last_cycle = std::max(last_cycle, backward->last_cycle());
  }
  ReportRetransmissions(first, outcome);
  if (!passed) return;
  ExpectWithin(settings, last_cycle - forward.first_cycle(), outcome);
  const auto cycles = static_cast<double>(last_cycle - forward.first_cycle());
  const double bytes_per_cycle = static_cast<double>(forward.checked_bytes()) / cycles;
  const std::string each_way = both_ways ? " each way" : "";
  outcome.Measure("traffic_cycles", "first doorbell to last completion", cycles, "cycles");
  outcome.Measure("bytes_per_cycle", "payload" + each_way, bytes_per_cycle, "bytes/cycle");
  outcome.Measure("gigabits_per_second", "bandwidth" + each_way,
                  bytes_per_cycle * 8 / kNanosecondsPerCycle, "Gb/s");
  outcome.Measure("cycles_per_message", "message interval" + each_way,
                  cycles / static_cast<double>(spec.messages), "cycles");
}

void RunLatency(Cluster& cluster, const Settings& settings, Outcome& outcome) {
  Node first(cluster, 0);
  Node second(cluster, settings.Flag("loopback") ? 0 : 1);
  CheckQpCount(first, settings, 1);
  StreamSpec spec = SpecOf(settings);
  spec.serial = true;
  Stream stream(first, second, spec);
  RunStreams(cluster, std::array{&stream});

  const bool passed = ReportChecks(stream, "", outcome);
  ReportRetransmissions(first, outcome);
  if (!passed) return;
  const auto messages = static_cast<double>(spec.messages);
  const Latency& delivery = stream.delivery_latency();
  const double mean = static_cast<double>(delivery.total) / messages;
  outcome.Measure("latency_ns", "latency, doorbell to data", mean * kNanosecondsPerCycle, "ns");
  outcome.Measure("latency_cycles", "doorbell to data, mean", mean, "cycles");
  outcome.Measure("latency_min_cycles", "doorbell to data, least",
                  static_cast<double>(delivery.min), "cycles");
  outcome.Measure("latency_median_cycles", "doorbell to data, median",
                  static_cast<double>(delivery.Median()), "cycles");
  outcome.Measure("latency_max_cycles", "doorbell to data, most", static_cast<double>(delivery.max),
                  "cycles");
  outcome.Measure("completion_cycles", "doorbell to completion, mean",
                  static_cast<double>(stream.completion_latency().total) / messages, "cycles");
}

}  // namespace

const Workload kBandwidth = {"bandwidth", "streams messages from host 0 to host 1, and times them",
                             kBandwidthOptions, RunBandwidth};
const Workload kLatency = {"latency", "times one message after another from host 0 to host 1",
                           kLatencyOptions, RunLatency};

}  // namespace belfry::workloads
