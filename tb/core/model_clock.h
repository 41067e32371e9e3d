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
      const VerilatedVar* pulse = scope->varFind("gate_pulse");
      if (pulse == nullptr || !std::string_view(name).starts_with(prefix)) continue;
      gates_.push_back({static_cast<const CData*>(scope->varFind("gate_open")->datap()),
                        static_cast<CData*>(pulse->datap())});
    }
  }

  // Also settles what depends on the inputs, as the gates do.
  void Fall() {
    model_.clk_i = 0;
    for (const Gate& gate : gates_) *gate.pulse = 0;
    model_.eval();
  }

  void Rise(bool every_gate) {
    model_.clk_i = 1;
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
};

}  // namespace belfry::tb
