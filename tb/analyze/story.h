// Turns a record's raw events into what people ask about: requests, their steps and their fates.
// It keeps only what is unfinished, so a record of any length can be read.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tb/record/chunk_file.h"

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

struct Step {
  uint64_t cycle = 0;
  unsigned host = 0;
  Block block = Block::kHarness;
  std::string name;
  std::string detail;
  Mark mark = Mark::kNone;
  uint32_t qpn = 0;  // 0 if it concerns no QP
  std::optional<uint32_t> psn;
};

enum class Fate : uint8_t { kUnfinished, kSucceeded, kFailed, kFlushed };

struct Request {
  unsigned host = 0;
  uint32_t qpn = 0;
  uint64_t number = 0;  // from 1, for each queue
  bool receive = false;
  std::string title;  // such as "write to 0x1000+64 with rkey 0x104"
  Fate fate = Fate::kUnfinished;
  std::string reason;         // why it failed, or what it waits for
  uint64_t reason_cycle = 0;  // where to look
  std::vector<Step> steps;
  uint64_t steps_left_out = 0;  // of a long message's packets

  // Such as "host 0, QP 4, request 7".
  [[nodiscard]] std::string Label() const;
};

// Something that the hardware did wrong, or where it stands still.
struct Finding {
  uint64_t cycle = 0;
  Block block = Block::kHarness;
  std::string text;
};

class Listener {
 public:
  virtual ~Listener() = default;
  // Every step as it happens, with the request that it is part of, if any.
  virtual void OnStep(const Step& /*step*/, const Request* /*request*/) {}
  // Every request once nothing more can happen to it.
  virtual void OnRequest(const Request& /*request*/) {}
  [[nodiscard]] virtual bool satisfied() const { return false; }
};

struct Ending {
  std::optional<Finding> failure;
  bool failure_is_exact = false;  // a check of the hardware caught it in the cycle it happened
  std::vector<Finding> faults;    // broken rules of queues and interrupts, the first few
  std::vector<Finding> waits;     // stuck channels, and what else holds work up at the end
};

// Before the cycle `from` it follows only the commands, which is quick, but leaves earlier requests
// unknown and the ending meaningless. Throws InputError.
Ending Tell(tb::ChunkReader& record, Listener& listener, uint64_t from = 0);

}  // namespace belfry::analyze
