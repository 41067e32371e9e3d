// The workloads `ntb-inactive-window` and `link-flap`.
#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "sw/ntb/link.h"
#include "sw/workloads/ntb/ntb_workloads.h"
#include "sw/workloads/stream.h"

namespace belfry::workloads {
namespace {

using Kind = Option::Kind;
using std::chrono::milliseconds;

constexpr Option kInactiveOptions[] = {
    {"seconds", Kind::kNumber, "simulated time to wait for the link", "10", 1, 100'000},
};

void ExplainStuckHost(Cluster& cluster, unsigned host, Outcome& outcome) {
  ntb::Link& link = cluster.link(host);
  bool stuck = true;
  uint64_t sent = 0;
  uint64_t heard = 0;
  for (const ntb::PeerStatus& peer : link.Peers()) {
    if (peer.host >= cluster.hosts()) continue;
    stuck = stuck && peer.state == ntb::LinkState::kStart;
    sent += peer.pings_sent;
    heard += peer.pings_heard;
  }
  outcome.Expect(fmt::format("host {} is stuck in start", host), stuck && sent > 0 && heard == 0,
                 fmt::format("{} pings sent, {} heard", sent, heard));

  const ntb::Refusals refusals = ntb::ReadRefusals(cluster.host(host));
  std::string where;
  uint64_t writes = 0;
  for (const ntb::Refusals::Window& window : refusals.windows) {
    where +=
        fmt::format("{}{}: {} writes", where.empty() ? "" : ", ", window.name(), window.writes);
    writes += window.writes;
  }
  outcome.Expect(fmt::format("port {} refused each ping", refusals.port),
                 writes == sent && refusals.Count("inactive_window") == sent,
                 "inactive window, " + where);
}

void RunInactiveWindow(Cluster& cluster, const Settings& settings, Outcome& outcome) {
  for (unsigned host = 0; host < cluster.hosts(); ++host) {
    cluster.StartLink(host, {.program_windows = false});
  }
  cluster.RunFor(CyclesOf(std::chrono::seconds(settings.Number("seconds"))));
  for (unsigned host = 0; host < cluster.hosts(); ++host) ExplainStuckHost(cluster, host, outcome);
}

constexpr Option kFlapOptions[] = {
    {"flaps", Kind::kNumber, "short drops, each under traffic", "3", 0, 1'000'000},
    {"down-ms", Kind::kNumber, "length of a short drop", "100", 1, 400},
    {"outage-ms", Kind::kNumber, "a last drop, which outlasts the retries; 0 is none", "5000", 0,
     3'600'000},
};

// ACK timeout 14 is 67 ms. A timer may run up to four times that, and there are 8 attempts.
constexpr uint64_t kShortestOutageMs = 2200;

// Drops the link of host 1, while host 0 and it exchange messages.
class Flapper {
 public:
  Flapper(Cluster& cluster, uint64_t seed) : cluster_(cluster), random_(seed) {
    for (unsigned host = 0; host < cluster.hosts(); ++host) nodes_.emplace_back(cluster, host);
  }

  std::unique_ptr<Stream> StartTraffic() {
    const bool outward = random_.Percent(50);
    return std::make_unique<Stream>(
        nodes_[outward ? 0 : 1], nodes_[outward ? 1 : 0],
        StreamSpec{
            .operation = random_.Pick({Operation::kSend, Operation::kWrite, Operation::kRead}),
            .size = 8192,
            .messages = 24,
            .qps = 2,
            .events = true,
            .path = {.ack_timeout = 14, .retry_count = 7},
            .seed = random_.Next()});
  }

  // Returns the cycles from the wire's return to the last PORT_ACTIVE.
  uint64_t Drop(Stream& stream, milliseconds duration) {
    Pump(stream, random_.Between(600, 2000));
    if (stream.done()) throw Failure("the traffic ended before the link dropped");
    cluster_.SetLinkUp(1, false);
    const uint64_t end = cluster_.cycle() + CyclesOf(duration);
    AwaitEvents(stream, IBV_EVENT_PORT_ERR, IBV_PORT_DOWN);
    Pump(stream, end - std::min(end, cluster_.cycle()));

    cluster_.SetLinkUp(1, true);
    const uint64_t back = cluster_.cycle();
    AwaitEvents(stream, IBV_EVENT_PORT_ACTIVE, IBV_PORT_ACTIVE);
    const uint64_t recovery = cluster_.cycle() - back;
    RunStream(cluster_, stream);
    if (!cluster_.RunUntil([&] { return cluster_.link(1).peers_up() == nodes_.size() - 1; },
                           kPrompt)) {
      throw Failure("host 1 did not link up with every peer again");
    }
    for (Node& node : nodes_) {
      if (NextPortEvent(node))
        throw Failure(fmt::format("host {}: a stray port event", node.host()));
    }
    return recovery;
  }

 private:
  void Pump(Stream& stream, uint64_t cycles) {
    cluster_.RunUntil(
        [&] {
          if (!stream.done()) stream.Pump();
          return false;
        },
        cycles);
    cluster_.NoteProgress();
  }

  static std::optional<ibv_event_type> NextPortEvent(Node& node) {
    while (const auto event = node.PollEvent()) {
      const ibv_event_type type = event->event_type;
      if (type == IBV_EVENT_PORT_ERR || type == IBV_EVENT_PORT_ACTIVE) return type;
    }
    return std::nullopt;
  }

  // With a third host, host 0 still has a peer, and its port stays ACTIVE.
  void AwaitEvents(Stream& stream, ibv_event_type expected, ibv_port_state state) {
    for (unsigned host = nodes_.size() == 2 ? 0 : 1; host < 2; ++host) {
      std::optional<ibv_event_type> heard;
      cluster_.RunUntil(
          [&] {
            if (!stream.done()) stream.Pump();
            return (heard = NextPortEvent(nodes_[host])).has_value();
          },
          kPrompt);
      ibv_port_attr port{};
      Require(ibv_query_port(nodes_[host].context(), 1, &port), "ibv_query_port");
      if (heard != expected || port.state != state) {
        throw Failure(fmt::format("host {} did not get the event '{}', with its port in that state",
                                  host, ibv_event_type_str(expected)));
      }
    }
  }

  Cluster& cluster_;
  Random random_;
  std::deque<Node> nodes_;
};

void RunLinkFlap(Cluster& cluster, const Settings& settings, Outcome& outcome) {
  const uint64_t flaps = settings.Number("flaps");
  const uint64_t outage = settings.Number("outage-ms");
  if (outage != 0 && outage < kShortestOutageMs) {
    throw InputError(
        fmt::format("--outage-ms takes 0, or {} or more to be sure of outlasting the "
                    "retries",
                    kShortestOutageMs));
  }
  Flapper flapper(cluster, settings.seed());
  uint64_t slowest = 0;
  uint64_t messages = 0;
  for (uint64_t flap = 0; flap < flaps; ++flap) {
    const auto stream = flapper.StartTraffic();
    slowest = std::max(slowest, flapper.Drop(*stream, milliseconds(settings.Number("down-ms"))));
    if (stream->error()) throw Failure(fmt::format("flap {}: {}", flap, stream->DescribeError()));
    messages += stream->checked_messages();
  }
  outcome.Expect(
      "short drops lose nothing", true,
      fmt::format("{} of {} ms, {} messages", flaps, settings.Number("down-ms"), messages));

  if (outage != 0) {
    const auto stream = flapper.StartTraffic();
    slowest = std::max(slowest, flapper.Drop(*stream, milliseconds(outage)));
    const auto& error = stream->error();
    outcome.Expect("a long drop fails and flushes",
                   error && error->status == IBV_WC_RETRY_EXC_ERR && stream->flushed() > 0,
                   fmt::format("{} ms: {}, {} flushed", outage,
                               error ? StatusName(error->status) : "no error", stream->flushed()));
  }
  const auto stream = flapper.StartTraffic();
  RunStream(cluster, *stream);
  outcome.Expect("new connections work", !stream->error());
  outcome.Expect("PORT_ERR, then PORT_ACTIVE", true, "for every drop");
  outcome.Measure("recovery_us", "slowest return to ACTIVE",
                  static_cast<double>(slowest * kNanosecondsPerCycle) / 1000, "us");
}

}  // namespace

const Workload kNtbInactiveWindow = {
    .name = "ntb-inactive-window",
    .description = "leaves the link's windows unprogrammed, and shows why it never comes up",
    .options = kInactiveOptions,
    .run = RunInactiveWindow,
    .boot = Boot::kBare};

const Workload kLinkFlap = {.name = "link-flap",
                            .description = "drops host 1's link under RDMA traffic",
                            .options = kFlapOptions,
                            .run = RunLinkFlap};

}  // namespace belfry::workloads
