#include "tb/regress/bare_nic.h"

#include <fmt/format.h>

#include <utility>

#include "sw/base/failure.h"

namespace belfry::regress {

namespace regs = nic_regs;

// The pauses grow, so that a NIC which never gets there leaves few cycles to look through.
template <typename Predicate>
uint64_t BareNic::Poll(uint64_t offset, Predicate done) {
  uint64_t value = Read(offset);
  for (uint64_t waited = 0; !done(value) && waited < patience_; value = Read(offset)) {
    const uint64_t pause = 8 + (waited / 2);
    host_.Delay(hal::Duration(pause * workloads::kNanosecondsPerCycle));
    waited += pause;
  }
  cluster_.NoteProgress();
  return value;
}

void BareNic::Expect(std::string_view name, uint64_t offset, uint64_t value, uint64_t mask) {
  if (const uint64_t found = Read(offset) & mask; found != (value & mask)) {
    throw Failure(fmt::format("the register {} reads {:#x}, not {:#x}", name, found, value & mask));
  }
}

void BareNic::Await(std::string_view name, uint64_t offset, regs::Field field, uint64_t value) {
  const uint64_t start = cluster_.cycle();
  const auto has_it = [&](uint64_t word) { return field.Get(word) == value; };
  if (!has_it(Poll(offset, has_it))) {
    throw Failure(fmt::format("{} has not become {}, due since cycle {}", name, value, start));
  }
}

void BareNic::Run(regs::Opcode opcode, uint32_t index, const std::vector<uint64_t>& arguments,
                  regs::Result expected) {
  namespace status = regs::command_status;
  for (size_t n = 0; n < arguments.size(); ++n) {
    Write(regs::argument::kOffset + (n * regs::argument::kStride), arguments[n]);
  }
  Write(regs::command::kOffset, regs::command::kOpcode(opcode) | regs::command::kIndex(index));
  Await(fmt::format("command_status.running, after {},", Name(opcode)), status::kOffset,
        status::kRunning, 0);
  const auto result = static_cast<regs::Result>(status::kResult.Get(Read(status::kOffset)));
  if (result != expected) {
    throw Failure(fmt::format("the command {} of index {}, with arguments [{:#x}], gave {}, not {}",
                              Name(opcode), index, fmt::join(arguments, ", "), Name(result),
                              Name(expected)));
  }
  Count(regs::counters::commands::kOffset);
  if (result != regs::Result::kOk) Count(regs::counters::commands_failed::kOffset);
}

void BareNic::Ring(uint32_t page, uint64_t offset, uint64_t value) {
  Write(offset + (page * regs::doorbell::kStride), value);
}

void BareNic::Count(uint64_t counter, uint64_t events) {
  counts_[counter] += events;
  moved_.insert(counter);
}

std::optional<std::string> BareNic::AwaitCounters() {
  const uint64_t start = cluster_.cycle();
  const std::set<uint64_t> moved = std::exchange(moved_, {});
  for (const auto& [name, offset] : regs::counters::kRegisters) {
    if (!moved.contains(offset) || ignored_.contains(offset)) continue;
    const uint64_t expected = counts_[offset];
    const uint64_t found = Poll(offset, [&](uint64_t value) { return value >= expected; });
    if (found == expected) continue;
    return fmt::format("the counter {} is {}, not {}{}", name, found, expected,
                       found < expected ? fmt::format(", due since cycle {}", start) : "");
  }
  return std::nullopt;
}

std::optional<std::string> BareNic::AwaitAllCounters() {
  for (const regs::NamedRegister& counter : regs::counters::kRegisters)
    moved_.insert(counter.offset);
  return AwaitCounters();
}

}  // namespace belfry::regress
