// The verilated NICs and switch, behind their pins.
#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tb/core/pins.h"
#include "tb/core/registers.h"
#include "tb/options.h"

namespace belfry::tb {

// The storage of a public variable. One that is no array has one entry, and strings have no size.
struct Variable {
  void* data = nullptr;
  size_t entry_bytes = 0;
  size_t count = 0;
};

// The signals of a module, such as "host0.belfry_nic.u_dma", down to this many levels below it.
struct WaveScope {
  std::string path;
  int levels = 1;
};

// Waves hold their last values for this long, because GTKWave cannot open a view that passes their
// end, and a failure is in their last cycle.
inline constexpr uint64_t kWavesTailCycles = 128;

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
  // Has each Clock call this, on any thread and beside the models: it may read the pins, but no
  // model.
  void SetWatchers(std::function<void()> watchers);

  // Runs a long job on a thread that Clock then does without. The last one must have ended.
  std::future<void> InBackground(std::function<void()> job);

  // Whether the last Clock reached this NIC.
  [[nodiscard]] bool clocked(unsigned host) const { return (clocked_ >> host & 1) != 0; }
  // Paths begin below a NIC's top module, as in "u_probe.fired".
  [[nodiscard]] std::vector<std::string> Variables(unsigned host) const;
  [[nodiscard]] Variable Find(unsigned host, const std::string& path) const;
  // Every `_q` register that has a reset value and is no array, always in the same order. A
  // coverage build gives none, as finding them would count.
  [[nodiscard]] std::vector<Register> ResetRegisters() const;
  // The storage of a public variable of nic_probe.sv.
  [[nodiscard]] void* ProbeSignal(unsigned host, const std::string& name) const {
    return Find(host, "u_probe." + name).data;
  }

  // With no scopes, it traces every signal. Throws InputError.
  void OpenWaves(const std::string& path, std::span<const WaveScope> scopes = {});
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
  void TraceInputs(uint64_t cycle);
  void TraceRest();

  bool skip_idle_;
  uint32_t clocked_ = 0;
  std::vector<Pins> pins_;
  std::unique_ptr<Models> models_;
};

}  // namespace belfry::tb
