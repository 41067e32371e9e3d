#include "sw/workloads/traffic_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace belfry::workloads {
namespace {

constexpr size_t kPage = hal::kPageSize;
constexpr size_t kMemoryLimit = size_t{1} << 30;

// Leaves a gap, so that a stray byte shows. Lines and pages are where data paths go wrong. The
// offset in the line does not depend on earlier messages, which shrinking takes away.
size_t Place(Random& random, size_t& used, size_t length) {
  size_t offset = (used / 64 + 1) * 64;
  if (random.Percent(80)) offset += random.Below(64);
  if (random.Percent(10)) offset = (offset / kPage + 2) * kPage - random.Below(100);
  used = offset + length;
  return offset;
}

Pieces Split(Random& random, size_t& used, uint32_t length, std::optional<uint32_t> sges = {}) {
  uint64_t count = random.Percent(55) ? 1 : random.Between(1, kScenarioSges);
  if (length == 0 && random.Percent(50)) count = 0;
  Pieces pieces;
  for (count = sges.value_or(count); count > 0; --count) {
    const uint32_t most = random.Percent(30) ? std::min(length, 5U) : length;
    const auto share = static_cast<uint32_t>(count == 1 ? length : random.Between(0, most));
    pieces.push_back({Place(random, used, share), share});
    length -= share;
  }
  return pieces;
}

class EndPlanner {
 public:
  EndPlanner(const ConnectionPlan& connection, EndPlan& end) : connection_(connection), end_(end) {}

  void Add(const TrafficSpec& traffic, Random& random) {
    if (end_.flaw == Flaw::kNone) end_.flaw = traffic.flaw;
    Message message = {.opcode = traffic.opcode,
                       .flags = traffic.flags,
                       .length = traffic.size,
                       .at = traffic.at,
                       .immediate = static_cast<uint32_t>(random.Next()),
                       .seed = random.Next(),
                       .shared_word = traffic.shared_word,
                       .flaw = traffic.flaw,
                       .inert = end_.flaw != Flaw::kNone};
    message.local = Split(random, end_.local_bytes, message.length,
                          IsAtomic(message.opcode) ? 1 : traffic.sges);
    if (!IsSend(message.opcode)) ChooseTarget(message, random);
    // Only a completion makes room in the queue.
    if ((end_.messages.size() + 1) % connection_.spec.depth == 0)
      message.flags |= IBV_SEND_SIGNALED;
    end_.messages.push_back(std::move(message));
  }

  void Close() {
    if (end_.messages.empty()) return;
    // Only a receive shows that the unreliable writes before it have arrived.
    if (connection_.spec.type != IBV_QPT_RC && !TakesReceive(end_.messages.back().opcode)) {
      Random random(connection_.seed);
      Add({.opcode = IBV_WR_SEND}, random);
    }
    end_.messages.back().flags |= IBV_SEND_SIGNALED;
  }

 private:
  void ChooseTarget(Message& message, Random& random) {
    if (connection_.certain) {
      // Half of them crowd together, so that their order matters.
      message.remote = random.Below(random.Percent(50) ? 200 : 3 * kPage);
      end_.target_bytes = std::max(end_.target_bytes, message.remote + message.length);
    } else {
      message.remote = Place(random, end_.target_bytes, message.length);
    }
    if (IsAtomic(message.opcode)) message.remote &= ~size_t{7};
    // Without a fence, a read may return what a later request wrote.
    const bool reads = message.opcode == IBV_WR_RDMA_READ;
    if (!reads && std::ranges::any_of(open_reads_, [&](const Piece& read) {
          return read.offset < message.remote + message.length &&
                 message.remote < read.offset + read.length;
        })) {
      message.flags |= IBV_SEND_FENCE;
    }
    if ((message.flags & IBV_SEND_FENCE) != 0) open_reads_.clear();
    if (reads) open_reads_.push_back({message.remote, message.length});
  }

  const ConnectionPlan& connection_;
  EndPlan& end_;
  Pieces open_reads_;
};

uint32_t LongestSend(const EndPlan& sender) {
  uint32_t longest = 0;
  for (const Message& message : sender.messages) {
    if (IsSend(message.opcode)) longest = std::max(longest, message.length);
  }
  return longest;
}

// `least` is for a queue whose receives cannot be paired with messages beforehand.
void PlanReceives(const EndPlan& sender, uint32_t least, ReceivePlan& inbox) {
  for (const Message& message : sender.messages) {
    Random random(message.seed);
    if (message.flaw == Flaw::kShortReceive) {
      inbox.receives.push_back(Split(random, inbox.bytes, random.Below(message.length)));
    }
    if (message.inert) return;
    if (!TakesReceive(message.opcode)) continue;
    uint32_t length = std::max(least, IsSend(message.opcode) ? message.length : 0);
    if (random.Percent(40)) length += random.Below(200);
    inbox.receives.push_back(Split(random, inbox.bytes, length));
  }
}

void PlanAllReceives(TrafficPlan& plan) {
  std::vector<uint32_t> longest_to_srq(plan.shared_inboxes.size());
  for (const ConnectionPlan& connection : plan.connections) {
    for (size_t side = 0; side < 2 && connection.spec.srq; ++side) {
      uint32_t& longest = longest_to_srq[connection.spec.hosts.at(side)];
      longest = std::max(longest, LongestSend(connection.ends.at(1 - side)));
    }
  }
  for (ConnectionPlan& connection : plan.connections) {
    const ConnectionSpec& spec = connection.spec;
    const bool reliable = spec.type == IBV_QPT_RC;
    for (size_t side = 0; side < 2; ++side) {
      const EndPlan& sender = connection.ends.at(1 - side);
      const unsigned host = spec.hosts.at(side);
      ReceivePlan& inbox = spec.srq ? plan.shared_inboxes[host] : connection.ends.at(side).inbox;
      inbox.late = inbox.late || spec.late_receives;
      inbox.on_demand = inbox.on_demand || (spec.odp && reliable);
      uint32_t least = spec.srq ? longest_to_srq[host] : 0;
      if (!reliable) least = LongestSend(sender) + (spec.type == IBV_QPT_UD ? kGrhBytes : 0);
      PlanReceives(sender, least, inbox);
    }
  }
}

void CheckMemory(const Scenario& scenario, const TrafficPlan& plan) {
  size_t bytes = 0;
  for (const ReceivePlan& inbox : plan.shared_inboxes) bytes += inbox.bytes;
  for (const ConnectionPlan& connection : plan.connections) {
    for (const EndPlan& end : connection.ends) {
      bytes += end.local_bytes + end.target_bytes + end.inbox.bytes;
    }
  }
  if (bytes > kMemoryLimit) {
    throw UsageError(fmt::format("{}: its messages need {} MiB of buffers; the limit is {}",
                                 scenario.origin, bytes >> 20, kMemoryLimit >> 20));
  }
}

}  // namespace

TrafficPlan PlanTraffic(const Scenario& scenario, unsigned hosts, uint64_t seed) {
  Random open(seed);
  TrafficPlan plan;
  plan.shared_inboxes.resize(hosts);
  for (const ConnectionSpec& spec : scenario.connections) {
    if (const unsigned host = std::ranges::max(spec.hosts); host >= hosts) {
      throw UsageError(fmt::format("{}: the QP '{}' needs host {}, but there are {} hosts",
                                   scenario.origin, spec.name, host, hosts));
    }
    plan.connections.push_back(
        {spec, spec.variant.value_or(open.Next()), spec.type == IBV_QPT_RC && !spec.may_fail()});
  }
  std::vector<EndPlanner> planners;
  for (ConnectionPlan& connection : plan.connections) {
    for (EndPlan& end : connection.ends) planners.emplace_back(connection, end);
  }
  for (const TrafficSpec& traffic : scenario.traffic) {
    Random random(traffic.variant.value_or(open.Next()));
    for (uint32_t i = 0; i < traffic.count; ++i) {
      planners.at(2 * traffic.connection + (traffic.reverse ? 1 : 0)).Add(traffic, random);
    }
    plan.messages += traffic.count;
  }
  for (EndPlanner& planner : planners) planner.Close();
  PlanAllReceives(plan);
  CheckMemory(scenario, plan);
  return plan;
}

}  // namespace belfry::workloads
