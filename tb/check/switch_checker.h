// Each frame that leaves the switch must be, beat for beat, one that entered it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "tb/check/recent_log.h"
#include "tb/check/reporter.h"
#include "tb/core/pins.h"

namespace belfry::check {

class SwitchChecker {
 public:
  SwitchChecker(Reporter& reporter, unsigned hosts);

  // Call with the cycle's inputs set.
  void Watch(std::span<const tb::Pins> pins);

 private:
  // Host n has inputs and outputs 2n for its NIC, and 2n + 1 for its Ethernet side.
  struct Input {
    // In a beat, `address` is its place in its frame, and `tag` says that it is the last.
    BeatLog beats{2048};
    uint64_t place = 0;
    uint64_t source_mac = 0;  // of the latest frame
  };
  struct Origin {
    size_t input = 0;
    uint64_t first_beat = 0;
  };
  struct Output {
    std::optional<Origin> origin;  // of the frame under way, unless it cannot be known
    uint64_t place = 0;
    std::vector<uint64_t> next;  // for each input: where its next frame for here probably is
    QueueHorizon horizon;
  };

  void OnInput(Input& input, const tb::Beat& beat);
  void OnOutput(size_t port, const tb::Beat& beat);
  [[nodiscard]] bool Continues(const Origin& origin, uint64_t place, const tb::Beat& beat) const;
  [[nodiscard]] std::optional<Origin> FindOrigin(const Output& output, const tb::Beat& beat) const;
  [[nodiscard]] std::optional<Origin> NearestOrigin(const Output& output,
                                                    const tb::Beat& beat) const;
  void Fail(size_t port, const tb::Beat& beat);

  Reporter& reporter_;
  std::vector<Input> inputs_;
  std::vector<Output> outputs_;
  // A host's own write to a peer's aperture reaches that NIC as a frame of one beat.
  bool holds_host_write_ = false;
};

}  // namespace belfry::check
