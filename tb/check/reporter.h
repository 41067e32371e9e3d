// How a check fails the run.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "sw/abi/roce.h"
#include "tb/check/device_state.h"
#include "tb/core/environment.h"

namespace belfry::check {

// Why an output was not justified. Of all that it was compared with, the nearest miss says most.
class Mismatch {
 public:
  enum Nearness : uint8_t { kUnrelated, kHeader, kAddress, kData };

  // Nearly every output is right, so the first search for its cause keeps no text.
  Mismatch() = default;
  Mismatch(uint64_t cycle, std::string text)
      : wanted_(true), cycle_(cycle), text_(std::move(text)) {}

  [[nodiscard]] bool Wants(Nearness nearness) const { return wanted_ && nearness > nearness_; }
  void Set(Nearness nearness, std::string text, uint64_t cycle = tb::kNever) {
    nearness_ = nearness;
    text_ = std::move(text);
    if (cycle != tb::kNever) cycle_ = cycle;
  }

  [[nodiscard]] Nearness nearness() const { return nearness_; }
  [[nodiscard]] uint64_t cycle() const { return cycle_; }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  bool wanted_ = false;
  Nearness nearness_ = kUnrelated;
  uint64_t cycle_ = 0;
  std::string text_;
};

class Reporter {
 public:
  using Place = tb::FailureSite::Place;

  explicit Reporter(tb::Environment& environment) : environment_(environment) {}

  // In the order of their hosts. A packet is traced to its requester through them.
  // One that is made anew after a reset keeps its place.
  void AddDevice(const DeviceState& device) {
    if (std::ranges::count(devices_, &device) == 0) devices_.push_back(&device);
  }

  [[nodiscard]] uint64_t cycle() const { return environment_.cycle; }
  // `cycle` is that of the faulty beat. `packet` may be null.
  void Fail(unsigned host, Place place, uint64_t cycle, const roce::PacketView* packet,
            std::string text);

 private:
  [[nodiscard]] tb::FailureSite RequesterOf(const roce::PacketView& packet) const;

  tb::Environment& environment_;
  std::vector<const DeviceState*> devices_;
};

}  // namespace belfry::check
