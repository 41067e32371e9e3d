#include "sw/workloads/traffic_plan.h"

#include <algorithm>
#include <utility>

namespace belfry::workloads {
namespace {

constexpr uint32_t kPsnMask = 0xffffff;
constexpr uint32_t kLongestToSrq = 9000;  // every receive of an SRQ must fit the longest message
constexpr size_t kPage = hal::kPageSize;

// Leaves a gap, so that a stray byte shows. Lines and pages are where data paths go wrong.
size_t Place(Random& random, size_t& used, size_t length) {
  size_t offset = used + random.Between(1, 80);
  if (random.Percent(20)) offset = (offset + 63) / 64 * 64;
  if (random.Percent(10)) offset = (offset / kPage + 2) * kPage - random.Below(100);
  used = offset + length;
  return offset;
}

Pieces Split(Random& random, size_t& used, uint32_t length) {
  Pieces pieces;
  uint64_t count = random.Percent(55) ? 1 : random.Between(1, kPlanSges);
  if (length == 0 && random.Percent(50)) count = 0;
  for (; count > 0; --count) {
    const uint32_t most = random.Percent(30) ? std::min(length, 5U) : length;
    const auto share = static_cast<uint32_t>(count == 1 ? length : random.Between(0, most));
    pieces.push_back({Place(random, used, share), share});
    length -= share;
  }
  return pieces;
}

uint32_t DrawLength(Random& random, uint32_t mtu, uint32_t longest) {
  const uint64_t kind = random.Below(100);
  uint64_t length = random.Between(0, longest);
  if (kind < 5) {
    length = 0;
  } else if (kind < 45) {
    length = random.Between(1, 140);
  } else if (kind < 65) {
    length = mtu * random.Between(1, 3);
    length += random.Between(0, 8) - 4;
  } else if (kind < 94) {
    length = random.Between(1, uint64_t{2} * mtu);
  }
  return static_cast<uint32_t>(std::min<uint64_t>(length, longest));
}

ibv_wr_opcode DrawOpcode(Random& random, ibv_qp_type type, bool rc_only) {
  if (type == IBV_QPT_UD) return random.Pick({IBV_WR_SEND, IBV_WR_SEND_WITH_IMM});
  if (type == IBV_QPT_RC && random.Percent(25)) return IBV_WR_RDMA_READ;
  if (type == IBV_QPT_RC && !rc_only && random.Percent(20)) {
    return random.Pick({IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_ATOMIC_CMP_AND_SWP});
  }
  return random.Pick({IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE,
                      IBV_WR_RDMA_WRITE_WITH_IMM});
}

uint32_t DrawPsn(Random& random) {
  const uint64_t psn = random.Next();
  if (random.Percent(40)) return psn & kPsnMask;
  return (random.Pick({0U, 0U, 0x800000U}) - psn % 40) & kPsnMask;
}

Path DrawPath(Random& random) {
  const auto reads = random.Pick<uint8_t>({1, 2, 5, 16, 16});
  return {.mtu = 256U << random.Below(5),
          .send_psn = DrawPsn(random),
          .receive_psn = DrawPsn(random),
          .ack_timeout = random.Pick<uint8_t>({5, 8, 14}),
          .min_rnr_timer = random.Pick<uint8_t>({1, 1, 2, 12}),
          .max_rd_atomic = reads,
          .max_dest_rd_atomic = reads,
          .qkey = static_cast<uint32_t>(random.Next() >> 33)};
}

class LanePlanner {
 public:
  LanePlanner(Random& random, const PlanLimits& limits, ConnectionPlan& connection, size_t side)
      : random_(random),
        limits_(limits),
        connection_(connection),
        end_(connection.ends.at(side)),
        longest_(limits.longest) {
    if (connection.ends.at(1 - side).uses_srq) longest_ = std::min(longest_, kLongestToSrq);
    if (connection.type == IBV_QPT_UD) longest_ = std::min(longest_, 4096U);
    if (reliable()) end_.target_bytes = longest_ + 2 * kPage;
  }

  void Plan(uint64_t count) {
    const auto signal_percent = random_.Pick({0U, 20U, 100U});
    for (uint64_t i = 1; i <= count; ++i) {
      // Only a receive shows that the unreliable writes before it have arrived.
      const bool closing = i == count && !reliable();
      Message& message =
          Add(closing ? IBV_WR_SEND : DrawOpcode(random_, connection_.type, limits_.rc_only),
              DrawLength(random_, connection_.path.mtu, longest_));
      if (i == count || i % end_.depth == 0 || random_.Percent(signal_percent)) {
        message.flags |= IBV_SEND_SIGNALED;
      }
    }
  }

  // A request that must fail, and some that must then be flushed without effect.
  void PlanFailure() {
    const bool remote = limits_.perfect_wire && random_.Percent(50);
    Message& message = Add(remote && random_.Percent(50) ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
                           std::max(1U, DrawLength(random_, connection_.path.mtu, longest_)));
    message.flaw = remote ? Flaw::kRemoteKey : Flaw::kLocalKey;
    message.flags &= ~IBV_SEND_INLINE;
    for (uint64_t i = random_.Below(4); i > 0; --i) {
      Add(IBV_WR_RDMA_WRITE, std::min(longest_, 100U)).flaw = Flaw::kFlushed;
    }
  }

 private:
  [[nodiscard]] bool reliable() const { return connection_.type == IBV_QPT_RC; }

  Message& Add(ibv_wr_opcode opcode, uint32_t length) {
    Message message{.opcode = opcode,
                    .length = length,
                    .immediate = static_cast<uint32_t>(random_.Next()),
                    .seed = random_.Next()};
    const bool carries_data = message.is_send() || message.is_write();
    if (carries_data || opcode == IBV_WR_RDMA_READ) {
      message.local = Split(random_, end_.local_bytes, length);
    } else {
      message.length = sizeof(uint64_t);
      message.local = {{Place(random_, end_.local_bytes, message.length), message.length}};
      message.on_counter = opcode == IBV_WR_ATOMIC_FETCH_AND_ADD && random_.Percent(50);
    }
    if (carries_data && length <= kPlanInlineBytes && !limits_.rc_only && random_.Percent(30)) {
      message.flags |= IBV_SEND_INLINE;
    }
    if (message.takes_receive() && random_.Percent(20)) message.flags |= IBV_SEND_SOLICITED;
    if (!message.is_send()) ChooseTarget(message);
    return end_.messages.emplace_back(std::move(message));
  }

  void ChooseTarget(Message& message) {
    if (!reliable()) {
      message.remote = Place(random_, end_.target_bytes, message.length);
      return;
    }
    const size_t room = end_.target_bytes - message.length;
    // Half of them crowd together, so that their order matters.
    message.remote = random_.Between(0, random_.Percent(50) ? 200 : room);
    const bool reads = message.opcode == IBV_WR_RDMA_READ;
    if (!reads && !message.is_write()) message.remote &= ~size_t{7};
    // Without a fence, a read may return what a later request wrote.
    const bool hazard = !reads && std::ranges::any_of(open_reads_, [&](const Piece& read) {
      return read.offset < message.remote + message.length &&
             message.remote < read.offset + read.length;
    });
    if (hazard || random_.Percent(3)) {
      message.flags |= IBV_SEND_FENCE;
      open_reads_.clear();
    }
    if (reads) open_reads_.push_back({message.remote, message.length});
  }

  Random& random_;
  const PlanLimits& limits_;
  const ConnectionPlan& connection_;
  EndPlan& end_;
  uint32_t longest_;
  Pieces open_reads_;
};

void PlanReceives(Random& random, const ConnectionPlan& connection, const EndPlan& sender,
                  bool shared, ReceivePlan& inbox) {
  uint32_t longest = shared ? kLongestToSrq : 0;
  for (const Message& message : sender.messages) longest = std::max(longest, message.length);
  for (const Message& message : sender.messages) {
    if (!message.takes_receive()) continue;
    // Only a reliable QP's own queue pairs each receive with a known message.
    uint32_t length = connection.type == IBV_QPT_RC && !shared ? message.length : longest;
    if (connection.type == IBV_QPT_UD) length += kGrhBytes;
    if (random.Percent(40)) length += random.Below(200);
    inbox.receives.push_back(Split(random, inbox.bytes, length));
  }
}

ConnectionPlan PlanConnection(Random& random, const PlanLimits& limits, uint64_t messages) {
  ConnectionPlan connection{.path = DrawPath(random)};
  if (!limits.rc_only && random.Percent(30)) {
    connection.type = random.Pick({IBV_QPT_UC, IBV_QPT_UD});
  }
  const bool reliable = connection.type == IBV_QPT_RC;
  const bool fails = reliable && random.Percent(15);
  for (EndPlan& end : connection.ends) {
    end.host = random.Below(limits.hosts);
    end.uses_srq = reliable && !fails && !limits.rc_only && random.Percent(25);
    end.depth = random.Pick({1U, 4U, 16U, 64U, 200U});
    end.inbox.late = reliable && random.Percent(25);
  }
  auto& [first, second] = connection.ends;
  if (first.host == second.host && random.Percent(60))
    second.host = (first.host + 1) % limits.hosts;
  // A failure would cut the other direction short at a point that no model can know.
  const uint64_t forward = fails ? messages : random.Between(0, messages);
  LanePlanner planner(random, limits, connection, 0);
  planner.Plan(forward);
  if (fails) planner.PlanFailure();
  LanePlanner(random, limits, connection, 1).Plan(messages - forward);
  return connection;
}

}  // namespace

TrafficPlan PlanTraffic(Random& random, const PlanLimits& limits) {
  TrafficPlan plan;
  plan.shared_inboxes.resize(limits.hosts);
  for (ReceivePlan& inbox : plan.shared_inboxes) inbox.late = random.Percent(25);
  for (uint64_t i = 0; i < limits.connections; ++i) {
    const uint64_t messages = (limits.messages + i) / limits.connections;
    auto& connection = plan.connections.emplace_back(PlanConnection(random, limits, messages));
    for (size_t side = 0; side < 2; ++side) {
      EndPlan& end = connection.ends.at(side);
      PlanReceives(random, connection, connection.ends.at(1 - side), end.uses_srq,
                   end.uses_srq ? plan.shared_inboxes[end.host] : end.inbox);
    }
  }
  return plan;
}

}  // namespace belfry::workloads
