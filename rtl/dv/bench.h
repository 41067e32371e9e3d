// What every block's bench shares: a clock, ports by name, and a memory.
#pragma once

#include <verilated.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "rtl/dv/ports.h"
#include "rtl/dv/waves.h"
#include "sw/base/random.h"
#include "tb/core/model_clock.h"
#include "tests/support/catch.h"

namespace belfry::bench {

using Bytes = std::vector<uint8_t>;

// Widths of the RTL's types at the default table sizes.
inline constexpr unsigned kQpBits = 10;
inline constexpr unsigned kRqBits = 12;
inline constexpr unsigned kCqBits = 11;
inline constexpr unsigned kEqBits = 4;
inline constexpr unsigned kIndexBits = 25;
inline constexpr unsigned kClearCycles = 4096;

struct Member {
  uint64_t value;
  unsigned width;
};

template <typename Port>
void SetBits(Port& port, unsigned lsb, Member member) {
  for (unsigned i = 0; i < member.width; ++i) {
    const uint64_t bit = (member.value >> i) & 1;
    const unsigned at = lsb + i;
    if constexpr (std::is_integral_v<Port>) {
      port = static_cast<Port>((port & ~(uint64_t{1} << at)) | bit << at);
    } else {
      port[at / 32] = static_cast<uint32_t>((port[at / 32] & ~(1U << at % 32)) | bit << at % 32);
    }
  }
}

// Fills a packed struct. Members come in the order of their declaration.
template <typename Port>
void Pack(Port& port, std::initializer_list<Member> members) {
  port = {};
  unsigned lsb = 0;
  for (auto member = std::rbegin(members); member != std::rend(members); ++member) {
    SetBits(port, lsb, *member);
    lsb += member->width;
  }
}

template <typename Port>
uint64_t Slice(const Port& port, unsigned lsb, unsigned width) {
  uint64_t value = 0;
  for (unsigned i = 0; i < width; ++i) {
    const unsigned at = lsb + i;
    if constexpr (std::is_integral_v<Port>) {
      value |= ((static_cast<uint64_t>(port) >> at) & 1) << i;
    } else {
      value |= uint64_t{(port[at / 32] >> at % 32) & 1} << i;
    }
  }
  return value;
}

// A model that starts from random state, and its clock.
template <typename Model>
class Clocked {
 public:
  explicit Clocked(unsigned seed = 1) : random_(seed) {
    context_.randReset(2);
    context_.randSeed(static_cast<int>(seed));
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

  [[nodiscard]] std::vector<uint32_t> Words(uint64_t address, size_t count) const {
    std::vector<uint32_t> words(count);
    const Bytes bytes = Read(address, 4 * count);
    for (size_t i = 0; i < bytes.size(); ++i) words[i / 4] |= uint32_t{bytes[i]} << 8 * (i % 4);
    return words;
  }

  void Write(uint64_t address, uint8_t byte) { bytes_[address] = byte; }
  [[nodiscard]] size_t bytes_touched() const { return bytes_.size(); }

 private:
  std::map<uint64_t, uint8_t> bytes_;
};

}  // namespace belfry::bench
