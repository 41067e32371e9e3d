#include <optional>

#include "Vprim_bench_top.h"
#include "rtl/dv/bench.h"

namespace belfry::bench {
namespace {

bool Has(unsigned inputs, unsigned input) { return (inputs >> input & 1) != 0; }

// Random inputs for every cell; a test watches one of them.
class Bench : public Clocked<Vprim_bench_top> {
 public:
  Bench() { Reset(8); }

  void Watch(std::function<void(Vprim_bench_top&)> watcher) {
    watcher_ = std::move(watcher);
    Run(3000);
  }

 private:
  void Drive() override {
    auto& top = rtl();
    top.in_valid_i = watcher_ && Chance(0.5);
    top.out_ready_i = Chance(0.5);
    top.in_i = Below(65536);
    top.request_i = watcher_ ? Below(32) : 0;
    top.advance_i = Chance(0.7);
    top.write_i = Chance(0.1);  // during the clearing too
    top.read_i = Chance(0.3);
    top.write_addr_i = Below(8);
    top.read_addr_i = Below(8);
    top.write_data_i = Below(65536);
    top.merge_valid_i = watcher_ ? Below(8) & Below(8) : 0;
    for (unsigned input = 0; input < 3; ++input) top.merge_i[input] = input << 14 | Below(1 << 14);
  }

  void Sample() override {
    if (watcher_) watcher_(rtl());
  }

  std::function<void(Vprim_bench_top&)> watcher_;
};

TEST_CASE_METHOD(Bench, "A FIFO holds its depth, in order") {
  std::deque<uint16_t> held;
  Watch([&](auto& top) {
    REQUIRE(top.in_ready_o == (held.size() < 4));
    REQUIRE(top.out_valid_o == !held.empty());
    if (top.out_valid_o) REQUIRE(top.out_o == held.front());
    if (top.out_valid_o && top.out_ready_i) held.pop_front();
    if (top.in_valid_i && top.in_ready_o) held.push_back(top.in_i);
  });
}

TEST_CASE_METHOD(Bench, "An arbiter chooses the next requester after the one last served") {
  unsigned served = 0;
  Watch([&](auto& top) {
    REQUIRE(top.valid_o == (top.request_i != 0));
    if (!top.valid_o) return;
    unsigned next = (served + 1) % 5;
    while (!Has(top.request_i, next)) next = (next + 1) % 5;
    REQUIRE(top.index_o == next);
    if (top.advance_i) served = next;
  });
}

TEST_CASE_METHOD(Bench, "A RAM starts zeroed, and shows the present value of the entry last read") {
  std::array<uint16_t, 8> entries{};
  const uint16_t* shown = nullptr;
  Watch([&](auto& top) {
    if (shown != nullptr) REQUIRE(top.data_o == *shown);
    if (top.write_i) entries[top.write_addr_i] = top.write_data_i;
    if (top.read_i) shown = &entries[top.read_addr_i];
  });
}

TEST_CASE_METHOD(Bench, "A merge takes its inputs in turn, each in order, and holds its output") {
  std::array<std::deque<uint16_t>, 3> held;
  std::array<unsigned, 3> passed_over{};
  std::optional<uint16_t> offered;
  Watch([&](auto& top) {
    REQUIRE(top.merged_valid_o == !(held[0].empty() && held[1].empty() && held[2].empty()));
    if (offered) REQUIRE(top.merged_o == *offered);
    offered.reset();
    if (top.merged_valid_o) {
      std::deque<uint16_t>& source = held.at(top.merged_o >> 14);
      REQUIRE((!source.empty() && top.merged_o == source.front()));
      if (top.out_ready_i) {
        for (unsigned input = 0; input < 3; ++input) passed_over[input] += !held[input].empty();
        passed_over.at(top.merged_o >> 14) = 0;
        REQUIRE(std::ranges::max(passed_over) <= 2);
        source.pop_front();
      } else {
        offered = top.merged_o;
      }
    }
    for (unsigned input = 0; input < 3; ++input) {
      if (Has(top.merge_valid_i & top.merge_ready_o, input)) {
        held[input].push_back(top.merge_i[input]);
      }
    }
  });
}

}  // namespace
}  // namespace belfry::bench
