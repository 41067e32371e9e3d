// Clocks one verilated model, and the gates in it (tb/core/prim_clock_gate.sv).
#pragma once

#include <verilated.h>
#include <verilated_syms.h>

#include <string>
#include <string_view>
#include <vector>

namespace belfry::tb {

template <typename Model>
class ModelClock {
 public:
  explicit ModelClock(Model& model) : model_(model) {
    const std::string prefix = std::string(model.name()) + ".";
    for (const auto& [name, scope] : *model.contextp()->scopeNameMap()) {
      if (!std::string_view(name).starts_with(prefix)) continue;
      if (const VerilatedVar* reset = scope->varFind("core_reset_q")) {
        resetting_ = static_cast<const CData*>(reset->datap());
      }
      const VerilatedVar* pulse = scope->varFind("gate_pulse");
      if (pulse == nullptr) continue;
      gates_.push_back({static_cast<const CData*>(scope->varFind("gate_open")->datap()),
                        static_cast<CData*>(pulse->datap())});
    }
  }

  // The model is resetting itself (rtl/nic/registers/function_reset.sv), so every gate must tick.
  [[nodiscard]] bool resetting() const { return resetting_ != nullptr && *resetting_ != 0; }

  // Also settles what depends on the inputs, as the gates do.
  void Fall() {
    model_.clk_i = 0;
    for (const Gate& gate : gates_) *gate.pulse = 0;
    model_.eval();
  }

  void Rise(bool every_gate) {
    model_.clk_i = 1;
    every_gate = every_gate || resetting();
    for (const Gate& gate : gates_) *gate.pulse = every_gate || *gate.open;
    model_.eval();
  }

 private:
  struct Gate {
    const CData* open;
    CData* pulse;
  };

  Model& model_;
  std::vector<Gate> gates_;
  const CData* resetting_ = nullptr;
};

}  // namespace belfry::tb
