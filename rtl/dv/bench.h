// What the benches of the NIC's blocks share: a clock, packed structs, and a memory for one writer.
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
inline constexpr unsigned kMemoryLatency = 125;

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

// Takes the single-beat writes of one client of nic_dma. A write lands just before its response.
class WriteSink {
 public:
  struct Write {
    uint64_t address = 0;  // of the first byte
    Bytes bytes;
    uint64_t issued = 0;
    uint64_t landed = 0;
  };

  explicit WriteSink(Memory& memory) : memory_(memory) {}

  template <typename Port>
  void Take(const Port& port, uint64_t now) {
    if (Slice(port, 576, 7) != 0) FAIL("a relaxed write, or one of several beats");
    Write write{.issued = now, .landed = now + latency};
    for (unsigned i = 0; i < 64; ++i) {
      if (Slice(port, 512 + i, 1) == 0) continue;
      if (write.bytes.empty()) write.address = Slice(port, 583, 58) * 64 + i;
      write.bytes.push_back(static_cast<uint8_t>(Slice(port, 8 * i, 8)));
    }
    in_flight_.push_back(write);
  }

  // True if a response is due in this cycle; `error` is then set.
  bool Respond(uint64_t now, uint8_t& error) {
    if (in_flight_.empty() || in_flight_.front().landed > now) return false;
    Write write = in_flight_.front();
    in_flight_.pop_front();
    error = write.address / 4096 == broken_page ? 1 : 0;
    if (error == 0) {
      write.landed = now;
      for (size_t i = 0; i < write.bytes.size(); ++i)
        memory_.Write(write.address + i, write.bytes[i]);
      landed.push_back(write);
    }
    return true;
  }

  uint64_t latency = kMemoryLatency;
  uint64_t broken_page = ~uint64_t{0};
  std::vector<Write> landed;

 private:
  Memory& memory_;
  std::deque<Write> in_flight_;
};

}  // namespace belfry::bench
