#include "sw/workloads/traffic_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

namespace belfry::workloads {
namespace {

using hal::kPageSize;
constexpr size_t kMemoryLimit = size_t{1} << 30;

// Leaves a gap, so that a stray byte shows. Lines and pages are where data paths go wrong. The
// offset in the line does not depend on earlier messages, which shrinking takes away.
size_t Place(Random& random, size_t& used, size_t length) {
  size_t offset = (used / 64 + 1) * 64;
  if (random.Percent(80)) offset += random.Below(64);
  if (random.Percent(10)) offset = (offset / kPageSize + 2) * kPageSize - random.Below(100);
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

  [[nodiscard]] bool flawed() const { return end_.flaw != Flaw::kNone; }
  [[nodiscard]] bool reliable() const { return connection_.spec.type == IBV_QPT_RC; }
  [[nodiscard]] Message& message(size_t index) { return end_.messages.at(index); }
  [[nodiscard]] size_t size() const { return end_.messages.size(); }
  [[nodiscard]] Message& last() { return end_.messages.back(); }

  Message& Add(const TrafficSpec& traffic, Random& random) {
    const bool dropped = !reliable() && IsRefusal(traffic.flaw);
    const bool first_flaw = !flawed() && traffic.flaw != Flaw::kNone && !dropped;
    if (first_flaw) {
      end_.flaw = traffic.flaw;
      // These show only once the request, and perhaps those behind it, have been executed.
      shows_late_ = traffic.flaw == Flaw::kRemoteBusError ||
                    (ReturnsData(traffic.opcode) &&
                     (traffic.flaw == Flaw::kLocalKey || traffic.flaw == Flaw::kLocalBusError));
    }
    Message message = {
        .opcode = traffic.opcode,
        .flags = traffic.flags,
        .length = traffic.size,
        .at = traffic.at,
        .immediate = static_cast<uint32_t>(random.Next()),
        .seed = random.Next(),
        .shared_word = traffic.shared_word,
        .flaw = traffic.flaw,
        .must_fail = flawed(),
        .no_effect = flawed() && !shows_late_ && !(first_flaw && IsBusError(end_.flaw)),
        .dropped = dropped};
    const bool flushes = message.opcode == abi::kWrFlush;
    if (!IsLocal(message.opcode) && !flushes) {
      message.local = Split(random, end_.local_bytes, message.length,
                            IsAtomic(message.opcode) ? 1 : traffic.sges);
    }
    if (IsWrite(message.opcode) || ReturnsData(message.opcode) || flushes)
      ChooseTarget(message, random);
    // Only a completion makes room in the queue.
    if ((end_.messages.size() + 1) % connection_.spec.depth == 0)
      message.flags |= IBV_SEND_SIGNALED;
    return end_.messages.emplace_back(std::move(message));
  }

  // Returns the last message's index, for the peer to await.
  size_t SignalLast() {
    last().flags |= IBV_SEND_SIGNALED;
    return end_.messages.size() - 1;
  }

  // The last message may wait for ever, so those before it must be able to complete without it.
  void Await(size_t peers_message) {
    last().awaits = peers_message;
    if (end_.messages.size() > 1) end_.messages.rbegin()[1].flags |= IBV_SEND_SIGNALED;
  }

  void Close() {
    if (end_.messages.empty()) return;
    // Only a receive shows that the unreliable writes before it have arrived.
    if (!reliable() && !last().takes_receive()) {
      Random random(connection_.seed);
      Add({.opcode = IBV_WR_SEND}, random);
    }
    SignalLast();
  }

 private:
  void ChooseTarget(Message& message, Random& random) {
    if (connection_.certain) {
      // Half of them crowd together, so that their order matters.
      message.remote = random.Below(random.Percent(50) ? 200 : 3 * kPageSize);
      end_.target_bytes = std::max(end_.target_bytes, message.remote + message.length);
    } else {
      message.remote = Place(random, end_.target_bytes, message.length);
    }
    if (IsOneWord(message.opcode)) message.remote &= ~size_t{7};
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
  bool shows_late_ = false;
};

unsigned RightFor(ibv_wr_opcode opcode) {
  if (IsAtomic(opcode)) return IBV_ACCESS_REMOTE_ATOMIC;
  return opcode == IBV_WR_RDMA_READ ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE;
}

// Plans one direction's traffic, with the binds and invalidations that its windows need. A message
// awaits only one that was planned before it, so the ends cannot wait for each other.
class DirectionPlanner {
 public:
  DirectionPlanner(EndPlanner& from, EndPlanner& to) : from_(from), to_(to) {}

  void Add(TrafficSpec traffic, Random& random) {
    if (traffic.opcode == IBV_WR_BIND_MW) return BindSpare(traffic, random);
    const bool invalidates = traffic.opcode == IBV_WR_SEND_WITH_INV;
    const Window window =
        invalidates && traffic.window != Window::kFast ? Window::kType2 : traffic.window;
    if (window == Window::kNone || from_.flawed()) {
      if (invalidates) traffic.opcode = IBV_WR_SEND;  // nothing is bound for what cannot succeed
      if (traffic.fast_lkey) return AddWithFastLkey(traffic, random);
      from_.Add(traffic, random);
      return;
    }

    AddLocal(to_, IBV_WR_BIND_MW, window, traffic.at, random);
    if (const auto use = LastUse(window)) to_.Await(*use);
    const size_t bind = to_.SignalLast();
    size_t awaited = bind;
    if (traffic.flaw == Flaw::kWindowRevoked) {
      if (MayInvalidate(window) && random.Percent(50)) {
        SendInvalidation(window, 0, random);
        from_.Await(bind);
      } else {
        Revoke(window, random);
        awaited = to_.SignalLast();
      }
    }
    Message& request = from_.Add(traffic, random);
    request.window = window;
    from_.Await(awaited);
    Fit(to_.message(bind), request, random);
    if (!from_.flawed()) Release(window, random);
  }

 private:
  static void AddLocal(EndPlanner& end, ibv_wr_opcode opcode, Window window, uint64_t at,
                       Random& random) {
    const unsigned flags = random.Percent(50) ? IBV_SEND_SIGNALED : 0;
    end.Add({.opcode = opcode, .at = at, .flags = flags}, random).window = window;
  }

  // Nothing waits in between, but that a read's data needs the fence.
  void AddWithFastLkey(const TrafficSpec& traffic, Random& random) {
    AddLocal(from_, IBV_WR_BIND_MW, Window::kFastLocal, traffic.at, random);
    const size_t registration = from_.size() - 1;
    Message& request = from_.Add(traffic, random);
    request.fast_lkey = true;
    const size_t start = request.local.front().offset;
    const size_t end = request.local.back().offset + request.local.back().length;
    from_.message(registration).binding = {start, static_cast<uint32_t>(end - start)};
    from_.message(registration).rights = ReturnsData(traffic.opcode) ? IBV_ACCESS_LOCAL_WRITE : 0;
    AddLocal(from_, IBV_WR_LOCAL_INV, Window::kFastLocal, 0, random);
    if (ReturnsData(traffic.opcode)) from_.last().flags |= IBV_SEND_FENCE;
  }

  void BindSpare(const TrafficSpec& traffic, Random& random) {
    Message& bind = from_.Add(traffic, random);
    bind.window = Window::kSpare;
    bind.binding = {0, 1};
    AddLocal(from_, IBV_WR_LOCAL_INV, Window::kSpare, 0, random);
  }

  // The window has just the range and the right that the request needs, or falls just short.
  static void Fit(Message& bind, const Message& request, Random& random) {
    bind.binding = {request.remote, IsSend(request.opcode) ? 1 : std::max(request.length, 1U)};
    bind.rights = RightFor(request.opcode);
    if (request.flaw == Flaw::kWindowRights) bind.rights ^= kRemoteAccess;
    if (request.flaw != Flaw::kWindowRange) return;
    if (request.length == 1 || random.Percent(50)) {
      ++bind.binding.offset;
    } else {
      --bind.binding.length;
    }
  }

  void Release(Window window, Random& random) {
    const ibv_wr_opcode opcode = from_.last().opcode;
    // Only a receive shows that an unreliable write has arrived.
    if (!from_.reliable() && !from_.last().takes_receive()) {
      from_.Add({.opcode = IBV_WR_SEND}, random);
    }
    if (opcode == IBV_WR_SEND_WITH_INV) {
      // It has seen to that itself.
    } else if (MayInvalidate(window) && random.Percent(50)) {
      // A read may have to be repeated until it has completed.
      SendInvalidation(window, opcode == IBV_WR_RDMA_READ ? IBV_SEND_FENCE : 0, random);
    } else if (window != Window::kType1 || random.Percent(50)) {
      Revoke(window, random);
      to_.Await(from_.SignalLast());
    }
    LastUse(window) = from_.SignalLast();
  }

  [[nodiscard]] bool MayInvalidate(Window window) const {
    return window != Window::kType1 && from_.reliable();
  }

  // A type 1 window is revoked by a bind of no bytes.
  void Revoke(Window window, Random& random) {
    AddLocal(to_, window == Window::kType1 ? IBV_WR_BIND_MW : IBV_WR_LOCAL_INV, window, 0, random);
  }

  void SendInvalidation(Window window, unsigned flags, Random& random) {
    const auto size = static_cast<uint32_t>(random.Below(100));
    from_.Add({.opcode = IBV_WR_SEND_WITH_INV, .size = size, .flags = flags}, random).window =
        window;
  }

  std::optional<size_t>& LastUse(Window window) { return last_uses_[window]; }

  EndPlanner& from_;
  EndPlanner& to_;
  std::map<Window, std::optional<size_t>> last_uses_;
};

uint32_t LongestSend(const EndPlan& sender) {
  uint32_t longest = 0;
  for (const Message& message : sender.messages) {
    if (IsSend(message.opcode)) longest = std::max(longest, message.length);
  }
  return longest;
}

// `least` is for a queue whose receives cannot be paired with messages beforehand.
void PlanReceives(const EndPlan& sender, uint32_t least, ReceivePlan& rq) {
  for (const Message& message : sender.messages) {
    Random random(message.seed);
    if (message.flaw == Flaw::kShortReceive) {
      rq.receives.push_back(Split(random, rq.bytes, random.Below(message.length)));
    }
    if (message.takes_receive() && !message.no_effect) {
      uint32_t length = std::max(least, IsSend(message.opcode) ? message.length : 0);
      if (random.Percent(40)) length += random.Below(200);
      rq.receives.push_back(Split(random, rq.bytes, length));
    }
    if (message.must_fail) return;
  }
}

void PlanAllReceives(TrafficPlan& plan, uint32_t srq_depth) {
  std::vector<std::array<uint32_t, kSrqsOfHost>> longest_to_srq(plan.srqs.size());
  for (const ConnectionPlan& connection : plan.connections) {
    for (size_t side = 0; side < 2 && connection.spec.srq; ++side) {
      uint32_t& longest = longest_to_srq[connection.spec.hosts.at(side)][SrqOf(connection.spec)];
      longest = std::max(longest, LongestSend(connection.ends.at(1 - side)));
    }
  }
  for (ConnectionPlan& connection : plan.connections) {
    const ConnectionSpec& spec = connection.spec;
    const bool reliable = spec.type == IBV_QPT_RC;
    for (size_t side = 0; side < 2; ++side) {
      const EndPlan& sender = connection.ends.at(1 - side);
      const unsigned host = spec.hosts.at(side);
      ReceivePlan& rq = spec.srq ? plan.srqs[host][SrqOf(spec)] : connection.ends.at(side).rq;
      rq.most_posted = spec.srq ? srq_depth : spec.receive_depth;
      rq.late = rq.late || spec.late_receives;
      rq.on_demand = rq.on_demand || (spec.odp && reliable);
      uint32_t least = reliable ? 0 : LongestSend(sender);
      if (spec.srq) least = longest_to_srq[host][SrqOf(spec)];
      if (spec.type == IBV_QPT_UD) least += kGrhBytes;
      PlanReceives(sender, least, rq);
    }
  }
}

void CheckMemory(const Scenario& scenario, const TrafficPlan& plan) {
  size_t bytes = 0;
  for (const auto& rqs : plan.srqs) {
    for (const ReceivePlan& rq : rqs) bytes += rq.bytes;
  }
  for (const ConnectionPlan& connection : plan.connections) {
    for (const EndPlan& end : connection.ends) {
      bytes += end.local_bytes + end.target_bytes + end.rq.bytes;
    }
  }
  if (bytes > kMemoryLimit) {
    throw InputError(fmt::format("{}: its messages need {} MiB of buffers; the limit is {}",
                                 scenario.origin, bytes >> 20, kMemoryLimit >> 20));
  }
}

}  // namespace

size_t Locate(const Pieces& pieces, size_t offset) {
  auto piece = pieces.begin();
  for (; offset >= piece->length; ++piece) offset -= piece->length;
  return piece->offset + offset;
}

TrafficPlan PlanTraffic(const Scenario& scenario, unsigned hosts, uint64_t seed) {
  Random open(seed);
  TrafficPlan plan;
  plan.srqs.resize(hosts);
  for (const ConnectionSpec& spec : scenario.connections) {
    if (const unsigned host = std::ranges::max(spec.hosts); host >= hosts) {
      throw InputError(fmt::format("{}: the QP '{}' needs host {}, but there are {} hosts",
                                   scenario.origin, spec.name, host, hosts));
    }
    plan.connections.push_back(
        {spec, spec.variant.value_or(open.Next()), spec.type == IBV_QPT_RC && !spec.may_fail()});
  }
  std::vector<EndPlanner> planners;
  for (ConnectionPlan& connection : plan.connections) {
    for (EndPlan& end : connection.ends) planners.emplace_back(connection, end);
  }
  std::vector<DirectionPlanner> directions;
  for (size_t i = 0; i < planners.size(); ++i)
    directions.emplace_back(planners[i], planners[i ^ 1]);
  for (const TrafficSpec& traffic : scenario.traffic) {
    Random random(traffic.variant.value_or(open.Next()));
    for (uint32_t i = 0; i < traffic.count; ++i) {
      directions.at(2 * traffic.connection + (traffic.reverse ? 1 : 0)).Add(traffic, random);
    }
  }
  for (EndPlanner& planner : planners) planner.Close();
  PlanAllReceives(plan, scenario.srq_depth);
  CheckMemory(scenario, plan);
  return plan;
}

}  // namespace belfry::workloads
