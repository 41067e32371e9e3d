// doorbell_halves against the rule of docs/host-interface.md: each page keeps one low half, until
// the next write to that page.
#include <map>
#include <optional>

#include "Vdoorbell_halves.h"
#include "rtl/dv/bench.h"
#include "rtl_types/nic_pkg.h"

namespace belfry::bench {
namespace {

constexpr uint8_t kLow = 0x0f;
constexpr uint8_t kHigh = 0xf0;
constexpr uint8_t kWhole = 0xff;
constexpr uint32_t kWordsOfPage = 512;

struct Write {
  uint32_t address = 0;  // in words
  uint8_t strobe = 0;
  uint64_t data = 0;
  bool operator==(const Write&) const = default;
};

class Bench : public Clocked<Vdoorbell_halves> {
 public:
  explicit Bench(unsigned seed = 1) : Clocked(seed) { Reset(sv::kClearCycles); }

  // Few pages and words, so that they meet.
  Write Draw() {
    const uint32_t page = std::array<uint32_t, 3>{0, 1, sv::kNumDoorbellPages - 1}[Below(3)];
    return {page * kWordsOfPage + (Chance(0.8) ? 0 : 1U << Below(9)),
            std::array<uint8_t, 8>{kLow, kLow, kLow, kHigh, kHigh, kHigh, kWhole, 0x3c}[Below(8)],
            Below(UINT64_MAX)};
  }

  // Returns the cycles until it was taken.
  uint64_t Offer(const Write& write) {
    offered_ = write;
    return RunUntil([&] { return !offered_; });
  }

  std::vector<Write> passed;
  double readiness = 1;

 private:
  void Drive() override {
    auto& top = rtl();
    const Write write = offered_.value_or(Draw());  // without valid, it must mean nothing
    top.valid_i = offered_.has_value();
    top.address_i = write.address;
    top.strobe_i = write.strobe;
    top.data_i = write.data;
    top.ready_i = Chance(readiness);
  }

  void Sample() override {
    auto& top = rtl();
    if (top.valid_o && top.ready_i) passed.push_back({top.address_i, top.strobe_o, top.data_o});
    if (top.ready_o) offered_.reset();
  }

  std::optional<Write> offered_;
};

TEST_CASE_METHOD(Bench, "Halves pair up by page and word, through pauses and stalls") {
  readiness = GENERATE(1.0, 0.3);
  std::map<uint32_t, Write> last;  // by page
  std::vector<Write> expected;
  for (int n = 0; n < 5000; ++n) {
    Write write = Draw();
    Offer(write);
    if (Chance(0.4)) Run(Below(5));
    const Write before = std::exchange(last[write.address / kWordsOfPage], write);
    if (write.strobe == kHigh && before.strobe == kLow && before.address == write.address) {
      write = {write.address, kWhole, (write.data >> 32 << 32) | (before.data & UINT32_MAX)};
    }
    if (write.strobe != kLow) expected.push_back(write);
  }
  CHECK(passed == expected);
}

TEST_CASE("From any power-on state a high half takes three cycles, and other writes one") {
  Bench bench(GENERATE(range(1, 17)));
  CHECK(bench.Offer({0, kHigh}) == 3);
  CHECK(bench.Offer({0, kLow}) == 1);
  CHECK(bench.Offer({0, kHigh}) == 3);
  CHECK(bench.Offer({0, kWhole}) == 1);
  CHECK(bench.passed == std::vector<Write>{{0, kHigh}, {0, kWhole}, {0, kWhole}});
  bench.readiness = 0;
  CHECK(bench.Offer({0, kLow}) == 1);
}

}  // namespace
}  // namespace belfry::bench
