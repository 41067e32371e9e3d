// A work request as the analyser sees it: its steps through the system, and its outcome.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace belfry::analyze {

enum class Block : uint8_t {
  kSoftware,
  kDoorbell,
  kRequester,
  kTransmitter,
  kWire,
  kReceiver,
  kMmu,
  kCqeWriter,
  kEqGenerator,
  kMsix,
  kSwitch,
  kHarness,
};

std::string_view Name(Block block);

// What makes a step worth a trigger, or a marker in the waves.
enum class Mark : uint8_t {
  kNone,
  kErrorCqe,
  kNak,
  kRetransmission,
  kPageFault,
  kAssertion,
  kLink,
  kFailure,
};

// The steps that are timed, or searched for.
enum class StepKind : uint8_t {
  kOther,
  kPosted,
  kDoorbell,
  kWqeFetched,
  kPayloadRead,
  kRequestSent,
  kRequestReceived,
  kPayloadWritten,
  kResponseSent,  // with the data of a read or an atomic
  kResponseReceived,
  kAckSent,
  kAckReceived,
  kCqe,
  kEqe,
  kInterrupt,
  kPolled,
  kAckTimeout,
  kRnrWait,
  kFaultResolved,
  kCount,
};

constexpr bool IsPayloadDma(StepKind kind) {
  return kind == StepKind::kPayloadRead || kind == StepKind::kPayloadWritten;
}

struct Interval {
  uint64_t from = 0;
  uint64_t to = 0;  // one past the last cycle
};

struct Step {
  uint64_t cycle = 0;
  unsigned host = 0;
  Block block = Block::kHarness;
  std::string name;
  std::string detail;
  Mark mark = Mark::kNone;
  uint32_t qpn = 0;  // 0 if it concerns no QP
  std::optional<uint32_t> psn;
  StepKind kind = StepKind::kOther;
  Interval wait;  // of a timeout, an RNR wait or a page fault
};

enum class Outcome : uint8_t { kUnfinished, kSucceeded, kFailed, kFlushed };

struct Request {
  unsigned host = 0;
  uint32_t qpn = 0;
  uint64_t number = 0;  // from 1, for each queue
  bool receive = false;
  std::string title;           // such as "write to 0x1000+64 with rkey 0x104"
  std::string_view operation;  // such as "write"
  uint64_t bytes = 0;
  bool signaled = true;
  Outcome outcome = Outcome::kUnfinished;
  unsigned status = 0;        // the ibv_wc_status of one that failed
  std::string reason;         // why it failed, or what it waits for
  uint64_t reason_cycle = 0;  // where to look
  std::vector<Step> steps;
  uint64_t steps_omitted = 0;  // of a long message's packets

  // Of each kind of step, omitted ones included; 0 if there was none.
  std::array<uint64_t, static_cast<size_t>(StepKind::kCount)> last_cycle{};

  [[nodiscard]] uint64_t LastCycleOf(StepKind kind) const {
    return last_cycle.at(static_cast<size_t>(kind));
  }
  // Such as "host 0, QP 4, request 7".
  [[nodiscard]] std::string Label() const;
};

// Something that the hardware did wrong, or where it stands still.
struct Finding {
  uint64_t cycle = 0;
  Block block = Block::kHarness;
  std::string text;
};

}  // namespace belfry::analyze
