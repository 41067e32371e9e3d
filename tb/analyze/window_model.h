// What one host has done with the windows of its NT function, and what the switch's own counters
// say came of it. A recorded run ends by reading those counters.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sw/ntb/ntb_regs.h"

namespace belfry::analyze {

class WindowModel {
 public:
  WindowModel() { OnReset(); }

  // The offset of the register at that bus address, if BAR 0 holds it.
  [[nodiscard]] std::optional<uint64_t> RegisterAt(uint64_t address) const;
  void OnRegisterWrite(uint64_t offset, uint32_t value);
  void OnWindowWrite(uint64_t address);
  void OnBridgeRead(uint64_t offset, uint32_t value) { bridge_[offset] = value; }

  // A line for each window that has refused accesses.
  [[nodiscard]] std::vector<std::string> Refusals(unsigned host) const;

 private:
  struct Bar {
    uint32_t base = 0;
    uint32_t setup = 0;
  };
  // Windows go by the numbers of the refusal counters.
  struct Use {
    bool before_reset = false;
    uint64_t writes = 0;
    uint64_t untranslated = 0;              // of those
    std::set<unsigned> translated_instead;  // at the last of those
  };

  void OnReset();
  [[nodiscard]] unsigned WindowAt(uint64_t address) const;
  [[nodiscard]] uint32_t Counter(uint64_t offset, unsigned index) const;
  [[nodiscard]] std::string Reasons() const;
  static std::string Why(const Use& use);

  std::array<Bar, ntb_regs::bar::kCount> bars_{};
  uint32_t lookup_entry_ = 0;
  std::set<unsigned> translated_;
  std::map<unsigned, Use> uses_;
  std::map<uint64_t, uint32_t> bridge_;
};

}  // namespace belfry::analyze
