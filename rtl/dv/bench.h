// What every block's bench shares: a clock, ports by name, and a memory.
#pragma once

#include <verilated.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "rtl/dv/ports.h"
#include "rtl/dv/waves.h"
#include "sw/base/random.h"
#include "tb/core/model_clock.h"
#include "tests/support/catch.h"

namespace belfry::bench {

using Bytes = std::vector<uint8_t>;

// Each test case gets another power-on state. In any one state, half of the flip-flops that lack
// their reset look as if they had it.
inline int PowerOnSeed(uint64_t seed) {
  for (const char letter : Catch::getResultCapture().getCurrentTestName()) {
    seed = Random::Mix(seed + static_cast<unsigned char>(letter));
  }
  return static_cast<int>(seed % INT32_MAX) + 1;
}

// A model that starts from random state, and its clock.
template <typename Model>
class Clocked {
 public:
  explicit Clocked(unsigned seed = 1) : random_(seed) {
    context_.randReset(2);
    context_.randSeed(PowerOnSeed(seed));
    model_ = std::make_unique<Model>(&context_);
    clock_ = std::make_unique<tb::ModelClock<Model>>(*model_);
    waves_.Open(*model_);
  }
  Clocked(const Clocked&) = delete;
  Clocked& operator=(const Clocked&) = delete;
  virtual ~Clocked() = default;

  [[nodiscard]] Model& rtl() { return *model_; }
  [[nodiscard]] uint64_t now() const { return now_; }
  bool Chance(double probability) { return random_.Chance(probability); }
  uint64_t Below(uint64_t limit) { return random_.Below(limit); }

  void Step() {
    Drive();
    clock_->Fall();
    waves_.AfterFall(now_);
    if (model_->rst_ni) Sample();
    if (!model_->rst_ni || !MayStopClock()) clock_->Rise(!model_->rst_ni);
    waves_.AfterRise(now_);
    ++now_;
  }

  void Run(uint64_t cycles) {
    while (cycles-- > 0) Step();
  }

  // Returns the cycles that it took.
  uint64_t RunUntil(const std::function<bool()>& done, uint64_t limit = 200000) {
    const uint64_t start = now_;
    while (!done()) {
      if (now_ - start == limit) FAIL("still waiting at cycle " << now_);
      Step();
    }
    return now_ - start;
  }

 protected:
  void Reset(uint64_t clear_cycles) {
    model_->rst_ni = 0;
    Run(2);
    model_->rst_ni = 1;
    clearing_until_ = now_ + clear_cycles;
    Run(clear_cycles);
  }

  // Sets this cycle's inputs, and then looks at its handshakes.
  virtual void Drive() = 0;
  virtual void Sample() = 0;
  // A block that says it is idle gets no clock, so every test also checks that claim.
  [[nodiscard]] virtual bool Idle() { return false; }

 private:
  bool MayStopClock() { return now_ >= clearing_until_ && Idle(); }

  VerilatedContext context_;
  std::unique_ptr<Model> model_;
  std::unique_ptr<tb::ModelClock<Model>> clock_;
  Waves waves_;
  Random random_;
  uint64_t now_ = 0;
  uint64_t clearing_until_ = 0;
};

class Memory {
 public:
  [[nodiscard]] Bytes Read(uint64_t address, size_t size) const {
    Bytes bytes(size);
    for (size_t i = 0; i < size; ++i) {
      if (const auto found = bytes_.find(address + i); found != bytes_.end()) {
        bytes[i] = found->second;
      }
    }
    return bytes;
  }

  void Write(uint64_t address, uint8_t byte) { bytes_[address] = byte; }
  [[nodiscard]] size_t bytes_touched() const { return bytes_.size(); }

 private:
  std::map<uint64_t, uint8_t> bytes_;
};

}  // namespace belfry::bench
