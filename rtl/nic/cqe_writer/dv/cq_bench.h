// Drives the CQE writer's ports, alone or with the EQ generator behind it.
#pragma once

#include "rtl/dv/bench.h"
#include "sw/driver/nic_regs.h"

namespace belfry::bench {

using nic_regs::Result;
using Words = std::vector<uint32_t>;

// Close to a carry into the upper half of the time.
inline constexpr uint64_t kTimeBase = 0x6'ffff'e000;

struct Completion {
  unsigned cq = 0;
  bool solicited = false;
  bool is_sq = false;
  unsigned queue = 4;
  std::array<uint32_t, 7> words{};  // CQE bytes 4 to 31
  unsigned vendor = 0;
  unsigned type = 3;
};

struct CqDoorbell {
  unsigned cq = 0;
  bool arm = false;
  bool solicited_only = false;
  uint32_t index = 0;
};

enum class CqOp : uint8_t { kFence, kCreate, kDestroy, kModify, kResize, kQuery, kTestEq };

struct CqCommand {
  CqOp op = CqOp::kFence;
  unsigned cq = 0;
  uint64_t ring = 0;
  unsigned log_entries = 6;
  unsigned eq = 0;
  bool detect_overrun = false;
  bool timestamps = false;
  unsigned count = 0;
  unsigned period = 0;
  uint32_t consumer = 0;
  uint32_t limit = 0;
};

struct CqReply {
  Result result;
  bool failed;
  uint64_t count;
};

template <typename Model>
class CqBench : public Clocked<Model> {
 public:
  using Clocked<Model>::Clocked;

  CqReply Execute(const CqCommand& command) {
    Pack(this->rtl().command_i, {{static_cast<uint64_t>(command.op), 3},
                                 {command.cq, kCqBits},
                                 {command.ring / 4096, 52},
                                 {command.log_entries, 5},
                                 {command.eq, kEqBits},
                                 {command.detect_overrun, 1},
                                 {command.timestamps, 1},
                                 {command.count, 16},
                                 {command.period, 24},
                                 {command.consumer, kIndexBits},
                                 {command.limit, kIndexBits}});
    command_offered_ = command_running_ = true;
    this->RunUntil([&] { return !command_running_; });
    const auto reply = this->rtl().reply_o;
    return {static_cast<Result>(Slice(reply, kIndexBits + 1, 8)), Slice(reply, kIndexBits, 1) != 0,
            Slice(reply, 0, kIndexBits)};
  }

  void Expect(const CqCommand& command) { REQUIRE(Execute(command).result == Result::kOk); }

  void Settle() {
    this->Step();
    this->RunUntil([&] { return completions.empty() && doorbells.empty() && this->Idle(); });
  }

  Memory memory;
  WriteSink cqes{memory};
  std::deque<Completion> completions;
  std::deque<CqDoorbell> doorbells;
  double write_readiness = 1;

 protected:
  void Drive() override {
    auto& rtl = this->rtl();
    rtl.time_i = kTimeBase + this->now();
    rtl.completion_valid_i = !completions.empty();
    if (!completions.empty()) {
      const Completion& next = completions.front();
      const auto& words = next.words;
      Pack(rtl.completion_i, {{next.cq, kCqBits},
                              {next.solicited, 1},
                              {next.is_sq, 1},
                              {next.queue, kRqBits},
                              {words[6], 32},
                              {words[5], 32},
                              {words[4], 32},
                              {words[3], 32},
                              {words[2], 32},
                              {words[1], 32},
                              {words[0], 32},
                              {next.vendor, 10},
                              {next.type, 8}});
    }
    rtl.doorbell_valid_i = !doorbells.empty();
    if (!doorbells.empty()) {
      const CqDoorbell& next = doorbells.front();
      Pack(rtl.doorbell_i,
           {{next.cq, kCqBits}, {next.arm, 1}, {next.solicited_only, 1}, {next.index, kIndexBits}});
    }
    rtl.command_valid_i = command_offered_;
    rtl.write_ready_i = this->Chance(write_readiness);
    rtl.write_error_i = 0;
    rtl.write_done_i = cqes.Respond(this->now(), rtl.write_error_i);
  }

  void Sample() override {
    auto& rtl = this->rtl();
    if (rtl.completion_valid_i && rtl.completion_ready_o) completions.pop_front();
    if (rtl.doorbell_valid_i && rtl.doorbell_ready_o) doorbells.pop_front();
    if (rtl.command_ready_o) command_offered_ = false;
    if (rtl.write_valid_o && rtl.write_ready_i) cqes.Take(rtl.write_o, this->now());
  }

  void EndCommand() { command_running_ = false; }

 private:
  bool command_offered_ = false;
  bool command_running_ = false;
};

}  // namespace belfry::bench
