// The rules of CQs and EQs: each entry goes whole into the next slot of a live ring, with that
// lap's owner bits.
#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>

#include "tb/check/nic_view.h"
#include "tb/check/receive_checker.h"

namespace belfry::check {

class RingChecker {
 public:
  RingChecker(NicView& nic, ReceiveChecker& receiver) : nic_(nic), receiver_(receiver) {}

  void OnCommandStart(const Command& command);
  void OnCommandEnd(const Command& command, bool refused);
  void OnCqeWrite(const LoggedBeat& beat);
  void OnEqeWrite(const LoggedBeat& beat);

 private:
  struct Queue {
    uint32_t id = 0;
    Ring ring;
    size_t entry_bytes = 0;
    std::optional<uint64_t> next;  // the index; after a resize, unknown until the first entry
  };
  struct Queues {
    const char* name;
    Reporter::Place place;
    RingMap rings = {};
    std::unordered_map<uint32_t, Queue> live = {};
    std::optional<Queue> pending = {};  // of the command that is running
  };

  // These fail the run if they return null or false.
  Queue* Find(Queues& queues, const LoggedBeat& beat);
  bool CheckSlot(const Queues& queues, Queue& queue, const LoggedBeat& beat, uint32_t owner,
                 uint32_t laps);
  void CheckCqe(uint32_t cq, const abi::Cqe& cqe, uint64_t cycle);

  NicView& nic_;
  ReceiveChecker& receiver_;
  Queues cqs_{"CQ", Reporter::Place::kCqe};
  Queues eqs_{"EQ", Reporter::Place::kEqe};
};

}  // namespace belfry::check
