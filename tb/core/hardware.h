// The verilated NICs and switch, behind their pins.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tb/core/pins.h"
#include "tb/options.h"

namespace belfry::tb {

class Hardware {
 public:
  // Powers up and resets. Uses hosts, seed, random_state, skip_idle and threads.
  explicit Hardware(const Options& options);
  ~Hardware();
  Hardware(const Hardware&) = delete;
  Hardware& operator=(const Hardware&) = delete;

  // One element for each host.
  std::span<Pins> pins() { return pins_; }
  [[nodiscard]] std::span<const Pins> pins() const { return pins_; }

  // Applies the inputs, clocks the models that have work, and samples the outputs of the next
  // cycle. Throws RtlAssertion, after which only CloseWaves may be called.
  void Clock(uint64_t cycle);

  // Whether the last Clock reached this NIC.
  [[nodiscard]] bool clocked(unsigned host) const { return (clocked_ >> host & 1) != 0; }
  // The storage of a public variable of nic_probe.sv.
  [[nodiscard]] void* ProbeSignal(unsigned host, const char* name) const;

  // Throws InputError.
  void OpenWaves(const std::string& path);
  void FlushWaves();
  void CloseWaves();

  // A checkpoint is of use only to a build with the same fingerprint. A coverage build saves
  // nothing.
  void Save(std::vector<uint8_t>& into);
  void Restore(std::span<const uint8_t> from);
  static std::string_view Fingerprint();

 private:
  struct Models;

  void Reset();
  void ClockNics(uint32_t hosts);
  void TraceInputs(uint64_t cycle);
  void TraceRest();

  bool skip_idle_;
  uint32_t clocked_ = 0;
  std::vector<Pins> pins_;
  std::unique_ptr<Models> models_;
};

}  // namespace belfry::tb
