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
  bool doomed = false;            // it has a flaw or follows one, so it must not succeed
  bool inert = false;             // and the flaw shows early enough for it to have no effect either
  Window window = Window::kNone;  // its own end's to bind or invalidate; otherwise the peer's
  Piece binding = {};             // in its own end's target area
  unsigned rights = 0;
  std::optional<size_t> awaits = {};  // the peer's message that must have succeeded first
};

struct ReceivePlan {
  std::vector<Pieces> receives;
  size_t bytes = 0;
  bool late = false;  // posted during the traffic, so that some sends meet an RNR NAK
  bool on_demand = false;
};

// One end of a connection: the messages that it sends, and the receives that it posts.
struct EndPlan {
  std::vector<Message> messages;
  size_t local_bytes = 0;
  size_t target_bytes = 0;  // at the other end
  ReceivePlan inbox;
  Flaw flaw = Flaw::kNone;  // the first among its messages
};

struct ConnectionPlan {
  ConnectionSpec spec;
  uint64_t seed = 0;
  // Every message is sure to take effect, so they may overlap in the target area.
  bool certain = false;
  std::array<EndPlan, 2> ends = {};
};

struct TrafficPlan {
  std::vector<ConnectionPlan> connections;
  std::vector<ReceivePlan> shared_inboxes;  // for each host
  size_t messages = 0;
};

// Where the byte at `offset` of a message lies.
size_t Locate(const Pieces& pieces, size_t offset);

// Throws InputError if the scenario does not fit the hosts or the memory.
TrafficPlan PlanTraffic(const Scenario& scenario, unsigned hosts, uint64_t seed);

}  // namespace belfry::workloads
