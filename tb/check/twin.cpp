#include "tb/check/twin.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <string>

#include "tb/core/assertion.h"

namespace belfry::check {
namespace {

std::string ValueOf(const tb::Register& one) {
  return fmt::format("0x{:02x}", fmt::join(one.bytes.rbegin(), one.bytes.rend(), ""));
}

}  // namespace

void Twin::OnStart(tb::Hardware& hardware) {
  registers_ = hardware.ResetRegisters();
  of_twin_ = twin_.ResetRegisters();
  std::vector<Run> singles;
  singles.reserve(registers_.size());
  for (size_t index = 0; index < registers_.size(); ++index) {
    singles.push_back({registers_[index].bytes, of_twin_[index].bytes.data()});
  }
  std::ranges::sort(singles, {}, [](const Run& run) { return run.bytes.data(); });
  for (const Run& next : singles) {
    if (runs_.empty() || runs_.back().bytes.end() != next.bytes.begin()) {
      runs_.push_back(next);
    } else {
      runs_.back().bytes = {runs_.back().bytes.begin(), next.bytes.end()};
    }
  }
}

void Twin::OnCycle(uint64_t cycle, const tb::Hardware& hardware) {
  for (size_t host = 0; host < twin_.pins().size(); ++host) {
    twin_.pins()[host].in = hardware.pins()[host].in;
  }
  try {
    twin_.Clock(cycle);
  } catch (const tb::RtlAssertion& assertion) {
    throw Failure(cycle, assertion.what());
  }
  if (std::ranges::all_of(runs_, [](const Run& run) {
        return std::memcmp(run.bytes.data(), run.of_twin, run.bytes.size()) == 0;
      })) {
    return;
  }
  const auto [one, other] = std::ranges::mismatch(registers_, of_twin_, std::ranges::equal,
                                                  &tb::Register::bytes, &tb::Register::bytes);
  throw Failure(
      cycle, fmt::format("{} becomes {}, and not {}", one->path, ValueOf(*one), ValueOf(*other)));
}

}  // namespace belfry::check
