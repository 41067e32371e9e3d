// Finds a model's registers that have a reset value, by trying: one cycle of reset leaves such a
// register the same from any state and inputs, and otherwise than a cycle without reset would.
#pragma once

#include <verilated.h>

#include <algorithm>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "tb/core/model_clock.h"
#include "tb/core/registers.h"

namespace belfry::tb {

// Its path from the top module on, which is the same in each instance of a model.
inline std::string PathInModel(const Register& one) { return one.path.substr(one.path.find('.')); }

// A model that had random state and inputs, one cycle later.
template <typename Model>
class OneCycle {
 public:
  OneCycle(int seed, bool in_reset) {
    context_.threads(1);
    context_.randReset(2);
    context_.randSeed(seed);
    context_.assertOn(false);
    model_ = std::make_unique<Model>(&context_);
    model_->rst_ni = !in_reset;
    ModelClock clock(*model_);
    clock.Fall();
    clock.Rise(true);
    registers_ = ListRegisters(*model_);
  }
  OneCycle(const OneCycle&) = delete;
  OneCycle& operator=(const OneCycle&) = delete;
  ~OneCycle() { Verilated::threadContextp(&context_); }

  [[nodiscard]] const std::vector<Register>& registers() const { return registers_; }
  [[nodiscard]] bool Agrees(const OneCycle& other, size_t index) const {
    return std::ranges::equal(registers_[index].bytes, other.registers_[index].bytes);
  }

 private:
  VerilatedContext context_;
  std::unique_ptr<Model> model_;
  std::vector<Register> registers_;
};

// Adds their PathInModel. It leaves the thread without a context of Verilator's.
template <typename Model>
void FindResetRegisters(std::set<std::string>& paths) {
  constexpr int kStates = 12;
  const OneCycle<Model> first(kStates + 1, true);
  std::vector<bool> varies(first.registers().size());
  std::vector<bool> affected(varies.size());
  for (int seed = 1; seed <= kStates; ++seed) {
    const OneCycle<Model> reset(seed, true);
    const OneCycle<Model> running(seed, false);
    for (size_t index = 0; index < varies.size(); ++index) {
      if (!reset.Agrees(first, index)) varies[index] = true;
      if (!reset.Agrees(running, index)) affected[index] = true;
    }
  }
  for (size_t index = 0; index < varies.size(); ++index) {
    if (affected[index] && !varies[index]) paths.insert(PathInModel(first.registers()[index]));
  }
}

}  // namespace belfry::tb
