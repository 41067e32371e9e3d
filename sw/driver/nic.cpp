#include "sw/driver/nic.h"

#include <fmt/core.h>

#include "sw/driver/refusal.h"

namespace belfry::driver {
namespace {

namespace regs = nic_regs;
using namespace std::chrono_literals;

constexpr hal::Duration kReadyTimeout = 1ms;
constexpr hal::Duration kCommandTimeout = 2ms;
constexpr unsigned kPollsBeforeStall = 8;
constexpr unsigned kBacklogRetries = 1000;
constexpr uint64_t kNoAnswer = ~uint64_t{0};

int ErrorOf(regs::Result result) {
  switch (result) {
    case regs::Result::kBusy:
      return EBUSY;
    case regs::Result::kBadArgument:
    case regs::Result::kTooSmall:
    case regs::Result::kQueueFailed:
      return EINVAL;
    default:
      return EIO;
  }
}

}  // namespace

Nic::Nic(hal::Host& host) : host_(host) {
  const uint64_t id = registers().Read64(regs::id::kOffset);
  const uint64_t identity = regs::id::kMagic.Mask() | regs::id::kMajor.Mask();
  if ((id & identity) != (regs::id::kReset & identity)) {
    throw Refusal(ENODEV,
                  fmt::format("the NIC's id register reads {:#x}, and this driver needs {:#x}", id,
                              regs::id::kReset));
  }
  const uint64_t sizes = registers().Read64(regs::sizes::kOffset);
  const uint64_t limits = registers().Read64(regs::limits::kOffset);
  const auto get = [](regs::Field field, uint64_t word) {
    return static_cast<uint32_t>(field.Get(word));
  };
  limits_ = {.qps = get(regs::sizes::kQps, sizes),
             .cqs = get(regs::sizes::kCqs, sizes),
             .keys = get(regs::sizes::kKeys, sizes),
             .doorbell_pages = get(regs::sizes::kDoorbellPages, sizes),
             .eqs = get(regs::limits::kEqs, limits),
             .vectors = get(regs::limits::kVectors, limits),
             .reads = get(regs::limits::kReads, limits),
             .multicast_slots = get(regs::limits::kMulticastSlots, limits),
             .prefixes = 1U << get(regs::limits::kLogPrefixes, limits),
             .clock_mhz = get(regs::limits::kClockMhz, limits)};

  const hal::Duration deadline = host_.Now() + kReadyTimeout;
  while (regs::status::kReady.Get(registers().Read64(regs::status::kOffset)) == 0) {
    if (host_.Now() > deadline) throw Refusal(ETIMEDOUT, "the NIC did not become ready");
    host_.Delay(1us);
  }
}

void Nic::Run(regs::Opcode opcode, uint32_t index, std::initializer_list<uint64_t> arguments) {
  if (lost_) throw Refusal(EIO, "the NIC has stopped answering");
  uint64_t offset = regs::argument::kOffset;
  for (const uint64_t argument : arguments) {
    registers().Write64(offset, argument);
    offset += regs::argument::kStride;
  }
  for (unsigned attempt = 0;; ++attempt) {
    registers().Write64(regs::command::kOffset,
                        regs::command::kOpcode(opcode) | regs::command::kIndex(index));
    const regs::Result result = AwaitResult(opcode);
    if (result == regs::Result::kOk) return;
    if (result != regs::Result::kEventBacklog || attempt == kBacklogRetries) {
      throw Refusal(ErrorOf(result),
                    fmt::format("the NIC refused the command {}: {}", Name(opcode), Name(result)));
    }
    if (make_room_) make_room_();
  }
}

regs::Result Nic::AwaitResult(regs::Opcode opcode) {
  const hal::Duration deadline = host_.Now() + kCommandTimeout;
  for (unsigned polls = 1;; ++polls) {
    const uint64_t status = registers().Read64(regs::command_status::kOffset);
    if (status == kNoAnswer || host_.Now() > deadline) break;
    if (regs::command_status::kRunning.Get(status) == 0) {
      return static_cast<regs::Result>(regs::command_status::kResult.Get(status));
    }
    if (polls % kPollsBeforeStall == 0 && make_room_) make_room_();
  }
  lost_ = true;
  if (report_loss_) report_loss_();
  if (host_.tracing()) host_.Trace("command_timeout", fmt::format("opcode={}", Name(opcode)));
  throw Refusal(EIO, fmt::format("the NIC did not finish the command {}", Name(opcode)));
}

void Nic::RingDoorbell(uint32_t page, uint32_t offset, uint64_t value) {
  registers().Write64(regs::doorbell::kOffset + page * regs::doorbell::kStride + offset, value);
}

}  // namespace belfry::driver
