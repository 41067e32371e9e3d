// Drives the CQE writer's ports, alone or with the EQ generator behind it.
#pragma once

#include "rtl/dv/write_sink.h"
#include "rtl_types/host_pkg.h"
#include "sw/driver/nic_regs.h"

namespace belfry::bench {

using nic_regs::Result;

// Close to a carry into the upper half of the time.
inline constexpr uint64_t kTimeBase = 0x6'ffff'e000;

// sv::Completion and sv::CqCommand, with the defaults that most cases want.
struct Completion {
  unsigned cq = 0;
  bool solicited = false;
  bool is_sq = false;
  unsigned queue = 4;
  std::array<uint32_t, 7> words{};  // CQE bytes 4 to 31
  unsigned vendor = 0;
  sv::CqeType kind = sv::kCqeSend;
};

struct CqCommand {
  sv::CqOp op = sv::kCqFence;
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
    Put(this->rtl().command_i,
        sv::CqCommand{.op = command.op,
                      .cq = command.cq,
                      .ring = {.page = command.ring / 4096, .log_entries = command.log_entries},
                      .eq = command.eq,
                      .detect_overrun = command.detect_overrun,
                      .timestamps = command.timestamps,
                      .moderation = {.count = command.count, .period = command.period},
                      .consumer = command.consumer,
                      .limit = command.limit});
    command_offered_ = command_running_ = true;
    this->RunUntil([&] { return !command_running_; });
    const auto reply = Get<sv::CqReply>(this->rtl().reply_o);
    return {static_cast<Result>(reply.result), reply.failed, reply.count};
  }

  void Expect(const CqCommand& command) { REQUIRE(Execute(command).result == Result::kOk); }

  void Settle() {
    this->Step();
    this->RunUntil([&] { return completions.empty() && doorbells.empty() && this->Idle(); });
  }

  Memory memory;
  WriteSink cqes{memory};
  std::deque<Completion> completions;
  std::deque<sv::CqDoorbell> doorbells;
  double write_readiness = 1;

 protected:
  void Drive() override {
    auto& rtl = this->rtl();
    rtl.time_i = kTimeBase + this->now();
    rtl.completion_valid_i = !completions.empty();
    if (!completions.empty()) {
      const Completion& next = completions.front();
      Put(rtl.completion_i, sv::Completion{.cq = next.cq,
                                           .solicited = next.solicited,
                                           .is_sq = next.is_sq,
                                           .queue_id = next.queue,
                                           .words = next.words,
                                           .vendor = next.vendor,
                                           .kind = next.kind});
    }
    rtl.doorbell_valid_i = !doorbells.empty();
    if (!doorbells.empty()) Put(rtl.doorbell_i, doorbells.front());
    rtl.command_valid_i = command_offered_;
    // A ready during reset would clear a valid that lacks its own.
    rtl.write_ready_i = this->Chance(write_readiness) && rtl.rst_ni;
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
