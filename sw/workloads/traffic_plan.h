// A scenario's traffic with nothing left open: every message, receive and place in memory.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "sw/workloads/scenario.h"

namespace belfry::workloads {

struct Piece {
  size_t offset = 0;
  uint32_t length = 0;
};
using Pieces = std::vector<Piece>;

struct Message {
  ibv_wr_opcode opcode = IBV_WR_SEND;
  unsigned flags = 0;
  uint32_t length = 0;
  uint64_t at = 0;
  Pieces local;       // no two messages share a local byte
  size_t remote = 0;  // in the target area
  uint32_t immediate = 0;
  uint64_t seed = 0;  // of the payload or the operands
  bool shared_word = false;
  Flaw flaw = Flaw::kNone;
  bool must_fail = false;         // it has a flaw or follows one, so it must not succeed
  bool no_effect = false;         // and the flaw shows early enough for it to have no effect either
  bool dropped = false;           // by an unreliable receiver, though it succeeds
  Window window = Window::kNone;  // its own end's to bind or invalidate; otherwise the peer's
  Piece binding = {};  // in its own end's target area; with kFastLocal, among its local bytes
  unsigned rights = 0;
  bool fast_lkey = false;
  std::optional<size_t> awaits = {};  // the peer's message that must have succeeded first

  [[nodiscard]] bool takes_receive() const { return TakesReceive(opcode) && !dropped; }
};

struct ReceivePlan {
  std::vector<Pieces> receives;
  size_t bytes = 0;
  uint32_t most_posted = 0;  // at once; 0 is all
  bool late = false;         // posted during the traffic, so that some sends meet an RNR NAK
  bool on_demand = false;

  [[nodiscard]] uint32_t depth() const {
    return most_posted != 0 ? most_posted : static_cast<uint32_t>(receives.size() + 1);
  }
};

// One end of a connection: the messages that it sends, and the receives that it posts.
struct EndPlan {
  std::vector<Message> messages;
  size_t local_bytes = 0;
  size_t target_bytes = 0;  // at the other end
  ReceivePlan rq;
  Flaw flaw = Flaw::kNone;  // the first among its messages
};

// A host has an SRQ for each service. A datagram that came twice would starve an RC QP.
inline constexpr size_t kSrqsOfHost = 3;
inline constexpr size_t kXrcSrq = 2;
constexpr size_t SrqOf(const ConnectionSpec& spec) {
  if (spec.xrc) return kXrcSrq;
  return spec.type == IBV_QPT_RC ? 0 : 1;
}

struct ConnectionPlan {
  ConnectionSpec spec;
  uint64_t seed = 0;
  // Every message is sure to take effect, so they may overlap in the target area.
  bool certain = false;
  std::array<EndPlan, 2> ends = {};
};

struct TrafficPlan {
  std::vector<ConnectionPlan> connections;
  std::vector<std::array<ReceivePlan, kSrqsOfHost>> srqs;  // for each host
};

// Where the byte at `offset` of a message lies.
size_t Locate(const Pieces& pieces, size_t offset);

// Throws InputError if the scenario does not fit the hosts or the memory.
TrafficPlan PlanTraffic(const Scenario& scenario, unsigned hosts, uint64_t seed);

}  // namespace belfry::workloads
