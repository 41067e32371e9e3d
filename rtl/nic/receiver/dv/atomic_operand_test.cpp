// The model is one memory in which each write takes effect as it is queued. The block sees another,
// in which writes land later, and in which every page has two bus addresses.
#include <cstring>
#include <deque>
#include <optional>

#include "Vatomic_operand.h"
#include "rtl/dv/bench.h"
#include "rtl_types/receiver_pkg.h"

namespace belfry::bench {
namespace {

constexpr uint64_t kPage = 4096;
constexpr uint64_t kPages = 2;
constexpr uint64_t kLatency = 40;

constexpr uint64_t WordAt(uint64_t bus_address) { return bus_address % (kPages * kPage) / 8; }

class Bench : public Clocked<Vatomic_operand> {
 public:
  Bench() { Reset(sv::kClearCycles); }

  [[nodiscard]] uint64_t Expected(uint64_t address) const { return model_[WordAt(address)]; }

  // Each set of bus addresses is a region, whose pages are distinct.
  sv::EarlyWord ReadAhead(uint64_t address) {
    const uint64_t region = address / (kPages * kPage);
    if (std::exchange(region_, region) != region) ++run_;
    return {.value = memory_[WordAt(address)], .landed = rtl().landed_o, .run = run_};
  }

  // Ends the atomic that asked last.
  void Store(uint64_t value) { Write(rtl().qp_i, rtl().address_i, value, 1, true); }

  // Fills whole words with the value: one as an atomic does, more as payload does.
  void Write(unsigned qp, uint64_t address, uint64_t value, uint32_t words = 1,
             bool atomic = false) {
    copy_ = {.qp = qp,
             .address = address,
             .length = 8 * words,
             .literal = words == 1,
             .atomic = atomic,
             .value = value};
    std::fill_n(&model_[WordAt(address)], words, value);
    writes_.push_back({now() + kLatency, *copy_});
    Step();
  }

  uint64_t Ask(unsigned qp, uint64_t address, const std::optional<sv::EarlyWord>& early) {
    rtl().qp_i = qp;
    rtl().address_i = address;
    rtl().va_i = 8 * WordAt(address);
    rtl().early_valid_i = early.has_value();
    Put(rtl().early_i, early.value_or(sv::EarlyWord{}));
    asking_ = true;
    answer_.reset();
    RunUntil([&] { return answer_.has_value(); });
    return answer_.value_or(0);
  }

  unsigned reads = 0;
  bool broken_bus = false;
  bool error = false;

 private:
  struct PendingWrite {
    uint64_t lands = 0;
    sv::Copy copy;
  };

  void Drive() override {
    auto& top = rtl();
    top.want_i = std::exchange(asking_, false);
    top.copy_valid_i = copy_.has_value();
    if (copy_) {
      Put(top.copy_i, *copy_);
      top.copy_va_i = 8 * WordAt(copy_->address);
    }
    copy_.reset();
    top.write_done_i = !writes_.empty() && writes_.front().lands <= now();
    if (top.write_done_i) {
      const sv::Copy& copy = writes_.front().copy;
      std::fill_n(&memory_[WordAt(copy.address)], copy.length / 8, copy.value);
      writes_.pop_front();
    }
    top.read_ready_i = Chance(0.5);
    top.read_data_valid_i = line_.has_value() && Chance(0.2);
    if (top.read_data_valid_i && line_) Put(top.read_data_i, *std::exchange(line_, std::nullopt));
  }

  void Sample() override {
    auto& top = rtl();
    if (top.done_o) {
      answer_ = top.value_o;
      error = top.error_o != 0;
    }
    if (!top.read_valid_o || !top.read_ready_i) return;
    ++reads;
    sv::DmaData line{.error = broken_bus};
    const uint64_t first = WordAt(64 * Get<sv::DmaRead>(top.read_o).line);
    std::memcpy(line.data.data(), &memory_[first], 64);
    line_ = line;
  }

  std::array<uint64_t, kPages * kPage / 8> model_{};
  std::array<uint64_t, kPages * kPage / 8> memory_{};
  std::deque<PendingWrite> writes_;
  std::optional<sv::Copy> copy_;
  std::optional<sv::DmaData> line_;
  std::optional<uint64_t> answer_;
  bool asking_ = false;
  uint64_t region_ = 0;
  uint8_t run_ = 0;
};

TEST_CASE_METHOD(Bench, "An atomic finds every earlier write, whenever its word was read") {
  struct Atomic {
    unsigned qp;
    uint64_t address;
    std::optional<sv::EarlyWord> early;
  };
  const uint64_t words = GENERATE(1, 4, 64);
  const double other_region = GENERATE(0.5, 0.05);
  const auto draw_address = [&] {
    return ((Chance(other_region) ? kPages : 0) + Below(kPages)) * kPage + 8 * Below(words);
  };
  std::deque<Atomic> waiting;
  constexpr unsigned kAtomics = 3000;
  for (unsigned i = 0; i < kAtomics; ++i) {
    for (const uint64_t ahead = 1 + Below(16); waiting.size() < ahead;) {
      const uint64_t address = draw_address();
      waiting.push_back({static_cast<unsigned>(Below(2)), address, ReadAhead(address)});
      if (Chance(0.05)) waiting.back().early.reset();
    }
    if (Chance(0.02)) Write(0, draw_address(), Below(1000), 2 + Below(8));
    if (Chance(0.05)) Write(0, draw_address(), Below(1000));
    Run(Chance(0.1) ? Below(2 * kLatency) : 0);
    const Atomic next = waiting.front();
    waiting.pop_front();
    const uint64_t value = Ask(next.qp, next.address, next.early);
    REQUIRE(value == Expected(next.address));
    if (Chance(0.8)) Store(value + 1);
  }
  CHECK(reads > kAtomics / 20);
  CHECK(reads < kAtomics * 19 / 20);
}

TEST_CASE_METHOD(Bench, "A word is read again only if an unseen write may have changed it") {
  const auto reads_after = [&](const std::function<void()>& write) {
    Run(2 * kLatency);
    const sv::EarlyWord early = ReadAhead(8);
    write();
    reads = 0;
    CHECK(Ask(1, 8, early) == Expected(8));
    return reads;
  };
  CHECK(reads_after([] {}) == 0);
  CHECK(reads_after([&] { Write(1, 16, 5); }) == 0);                  // another word
  CHECK(reads_after([&] { Write(1, 8, 6); }) == 0);                   // forwarded
  CHECK(reads_after([&] { Write(2, 8, 7); }) == 1);                   // another QP
  CHECK(reads_after([&] { Write(1, kPages * kPage + 8, 8); }) == 1);  // its other address
  CHECK(reads_after([&] { Write(1, 0, 9, 2); }) == 1);                // payload
  CHECK(reads_after([&] { Write(1, kPage, 9, 2); }) == 1);            // its own, anywhere
  CHECK(reads_after([&] { Write(2, kPages * kPage, 9, 2); }) == 1);   // another QP's, in its page
  CHECK(reads_after([&] { Write(2, kPage, 9, 2); }) == 0);            // and elsewhere
}

TEST_CASE_METHOD(Bench, "One unseen atomic in another page of the same run does not spoil a word") {
  const auto reads_after = [&](const std::vector<uint64_t>& others, bool predicted = true) {
    Run(2 * kLatency);
    std::vector<sv::EarlyWord> words;
    words.reserve(others.size());
    for (const uint64_t address : others) words.push_back(ReadAhead(address));
    const sv::EarlyWord early = ReadAhead(8);
    for (size_t i = 0; i < others.size(); ++i) {
      Store(Ask(1, others[i], predicted ? std::optional(words[i]) : std::nullopt) + 1 + i);
    }
    reads = 0;
    CHECK(Ask(1, 8, early) == Expected(8));
    return reads;
  };
  CHECK(reads_after({kPage + 8}) == 0);
  CHECK(reads_after({kPage + 8}, false) == 1);          // of no run
  CHECK(reads_after({(kPages + 1) * kPage + 8}) == 1);  // of another
  CHECK(reads_after({8, kPage + 8}) == 1);              // it hides one on the word itself
}

TEST_CASE_METHOD(Bench, "Only a bus error on a fresh read fails an atomic") {
  Write(1, 8, 5);
  Run(2 * kLatency);
  sv::EarlyWord early = ReadAhead(16);
  early.error = true;
  CHECK(Ask(1, 8, early) == 5);
  CHECK_FALSE(error);
  broken_bus = true;
  Ask(1, 8, early);
  CHECK(error);
}

}  // namespace
}  // namespace belfry::bench
