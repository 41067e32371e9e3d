// Random traffic as plain data: what the workload `random` will post, drawn from a seed.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "sw/workloads/kit.h"

namespace belfry::workloads {

inline constexpr uint32_t kPlanSges = 8;
inline constexpr uint32_t kPlanInlineBytes = 256;

struct Piece {
  size_t offset = 0;
  uint32_t length = 0;
};
using Pieces = std::vector<Piece>;

enum class Flaw { kNone, kLocalKey, kRemoteKey, kFlushed };

struct Message {
  ibv_wr_opcode opcode = IBV_WR_SEND;
  unsigned flags = 0;
  uint32_t length = 0;
  Pieces local;       // no two messages share a local byte
  size_t remote = 0;  // in the target area, where RC messages overlap
  uint32_t immediate = 0;
  uint64_t seed = 0;        // of the payload or the operands
  bool on_counter = false;  // adds one to the word that all QPs share on that host
  Flaw flaw = Flaw::kNone;

  [[nodiscard]] bool is_send() const {
    return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM;
  }
  [[nodiscard]] bool is_write() const {
    return opcode == IBV_WR_RDMA_WRITE || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
  }
  [[nodiscard]] bool has_immediate() const {
    return opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
  }
  [[nodiscard]] bool takes_receive() const { return is_send() || has_immediate(); }
};

struct ReceivePlan {
  std::vector<Pieces> receives;
  size_t bytes = 0;
  bool late = false;  // posted during the traffic, so that some sends meet an RNR NAK
};

// One end of a connection: the messages that it sends, and the receives that it posts.
struct EndPlan {
  unsigned host = 0;
  bool uses_srq = false;
  uint32_t depth = 0;
  std::vector<Message> messages;
  size_t local_bytes = 0;
  size_t target_bytes = 0;  // at the other end
  ReceivePlan inbox;
};

struct ConnectionPlan {
  ibv_qp_type type = IBV_QPT_RC;
  Path path;
  std::array<EndPlan, 2> ends;
};

struct TrafficPlan {
  std::vector<ConnectionPlan> connections;
  std::vector<ReceivePlan> shared_inboxes;  // for each host
};

struct PlanLimits {
  unsigned hosts = 2;
  uint64_t connections = 1;
  uint64_t messages = 1;
  uint32_t longest = 0;
  bool rc_only = false;
  bool perfect_wire = true;
};

TrafficPlan PlanTraffic(Random& random, const PlanLimits& limits);

}  // namespace belfry::workloads
