// The workloads `all-to-all` and `incast`: RDMA between many hosts at once. A CQ is polled only
// after its completion event.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <deque>
#include <functional>
#include <span>

#include "sw/ntb/link.h"
#include "sw/workloads/incast_timeline.h"
#include "sw/workloads/ntb/ntb_workloads.h"
#include "sw/workloads/stream.h"

namespace belfry::workloads {
namespace {

constexpr Option kSize = {"size", Option::Kind::kNumber, "bytes in a message", "16384", 1, 1 << 30};
constexpr Option kAllToAllOptions[] = {
    kSize,
    {"iters", Option::Kind::kNumber, "messages in each direction", "16", 1, 1 << 30},
    kWithin};
constexpr Option kIncastOptions[] = {
    kSize,
    {"iters", Option::Kind::kNumber, "messages from each sender", "64", 1, 1 << 30},
    {"cycles", Option::Kind::kNumber, "send for this long, in place of --iters", "", 1000, 1 << 30},
    kWithin};

constexpr uint64_t kEndless = uint64_t{1} << 40;  // messages
constexpr double kShareTolerance = 0.10;

class Traffic {
 public:
  Traffic(Cluster& cluster, const Settings& settings) : cluster_(cluster), settings_(settings) {
    for (unsigned host = 0; host < cluster.hosts(); ++host) nodes_.emplace_back(cluster, host);
  }

  void Add(unsigned from, unsigned to, Operation operation, uint64_t messages) {
    streams_.emplace_back(nodes_[from], nodes_[to],
                          StreamSpec{.operation = operation,
                                     .size = settings_.Number("size"),
                                     .messages = messages,
                                     .events = true,
                                     .seed = Random::Mix(settings_.seed()) + streams_.size()});
  }

  [[nodiscard]] const std::deque<Stream>& streams() const { return streams_; }

  // `first` may run the streams for a while itself.
  void Run(Outcome& outcome, const std::function<void(std::span<Stream* const>)>& first = {}) {
    std::vector<Stream*> running;
    for (Stream& stream : streams_) running.push_back(&stream);
    const uint64_t start = cluster_.cycle();
    if (first) first(running);
    RunStreams(cluster_, running);
    const uint64_t cycles = cluster_.cycle() - start;

    uint64_t bytes = 0;
    for (const Stream& stream : streams_) {
      if (stream.error()) throw Failure(stream.DescribeError());
      bytes += stream.checked_bytes();
    }
    outcome.Expect("data and completions", true,
                   fmt::format("{} streams, {} bytes", streams_.size(), bytes));
    if (cluster_.on_ethernet()) {
      CountDrops(outcome);
    } else {
      CheckLossless(outcome);
    }
    ExpectWithin(settings_, cycles, outcome);
    outcome.Measure("bytes_per_cycle", "throughput in all", Rate(bytes, cycles), "bytes a cycle");
  }

 private:
  void CountDrops(Outcome& outcome) {
    uint64_t drops = 0;
    for (const Node& node : nodes_) drops += DropsBefore(cluster_, node.host());
    outcome.Measure("drops", "dropped for want of room", static_cast<double>(drops), "frames");
    if (cluster_.lossless()) outcome.Expect("nothing was dropped", drops == 0);
  }

  void CheckLossless(Outcome& outcome) {
    uint64_t dropped = 0;
    uint64_t sent = 0;
    uint64_t received = 0;
    for (const Node& node : nodes_) {
      for (const auto& peer : cluster_.link(node.host()).Peers()) dropped += peer.frames_dropped;
      for (const auto& reason : ntb::ReadRefusals(cluster_.host(node.host())).reasons) {
        dropped += reason.count;
      }
    }
    for (const Node& node : nodes_) {
      sent += node.Counter("tx_frames");
      received += node.Counter("rx_frames");
    }
    outcome.Expect("the switch dropped nothing",
                   dropped == 0 && (sent == received || !cluster_.perfect_wire()),
                   fmt::format("{} frames sent, {} received, {} dropped", sent, received, dropped));
  }

  Cluster& cluster_;
  const Settings& settings_;
  std::deque<Node> nodes_;
  std::deque<Stream> streams_;
};

void RunAllToAll(Cluster& cluster, const Settings& settings, Outcome& outcome) {
  constexpr std::array kOperations = {Operation::kWrite, Operation::kSend, Operation::kRead};
  Traffic traffic(cluster, settings);
  for (unsigned from = 0; from < cluster.hosts(); ++from) {
    for (unsigned to = 0; to < cluster.hosts(); ++to) {
      const uint64_t turn = traffic.streams().size() + settings.seed();
      if (from != to)
        traffic.Add(from, to, kOperations[turn % kOperations.size()], settings.Number("iters"));
    }
  }
  traffic.Run(outcome);
}

void RunIncast(Cluster& cluster, const Settings& settings, Outcome& outcome) {
  Traffic traffic(cluster, settings);
  const uint64_t cycles = settings.Number("cycles");
  for (unsigned from = 1; from < cluster.hosts(); ++from) {
    traffic.Add(from, 0, Operation::kWrite, cycles != 0 ? kEndless : settings.Number("iters"));
  }
  IncastTimeline timeline(cluster);
  const bool followed = cycles != 0 || cluster.on_ethernet();
  traffic.Run(outcome, [&](std::span<Stream* const> streams) {
    if (followed) timeline.Follow(streams, cycles != 0 ? cycles : kForever);
  });
  if (followed) return timeline.Report(outcome);

  // All have as much to send, so one that is favoured ends early and shows a higher rate.
  std::vector<double> rates;
  for (const Stream& stream : traffic.streams()) {
    rates.push_back(Rate(stream.checked_bytes(), stream.cycles()));
    outcome.Measure(fmt::format("host{}_bytes_per_cycle", rates.size()),
                    fmt::format("share of host {}", rates.size()), rates.back(), "bytes a cycle");
  }
  const auto [least, most] = std::ranges::minmax(rates);
  const double spread = most / least - 1;
  if (cluster.perfect_wire()) {
    outcome.Expect("equal shares", spread <= kShareTolerance,
                   fmt::format("the largest is {:.1f}% above the smallest", 100 * spread));
  }
}

}  // namespace

const Workload kAllToAll = {
    .name = "all-to-all",
    .description = "every host sends, writes or reads to every other at once",
    .options = kAllToAllOptions,
    .run = RunAllToAll};

const Workload kIncast = {.name = "incast",
                          .description = "every other host writes to host 0 at once",
                          .options = kIncastOptions,
                          .run = RunIncast};

}  // namespace belfry::workloads
