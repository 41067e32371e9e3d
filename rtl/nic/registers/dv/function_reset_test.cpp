// function_reset between frames that pause and stall, and DMA that takes its time to end.
#include <optional>

#include "Vfunction_reset.h"
#include "rtl/dv/bench.h"
#include "rtl_types/host_pkg.h"
#include "sw/driver/nic_regs.h"

namespace belfry::bench {
namespace {

constexpr sv::Mmio kStart = {.write = true,
                             .address = nic_regs::function_reset::kOffset / 8,
                             .strobe = 0xff,
                             .data = nic_regs::function_reset::kStart(1)};

class Bench : public Clocked<Vfunction_reset> {
 public:
  explicit Bench(unsigned seed = 1) : Clocked(seed) { Reset(0); }

  void Access(const sv::Mmio& access) {
    access_ = access;
    Step();
  }

  double load = 0;  // the chance of a new beat, in each direction
  uint64_t reset_cycles = 0;

 private:
  struct Stream {
    bool offered = false;
    bool last = false;
    bool in_frame = false;

    void Take() {
      offered = false;
      in_frame = !last;
    }
  };

  void Drive() override {
    auto& top = rtl();
    for (Stream* stream : {&tx_, &rx_}) {
      if (stream->offered) continue;
      stream->last = Chance(0.3);
      stream->offered = Chance(load) && (stream == &rx_ || top.tx_open_o);
    }
    top.tx_valid_i = tx_.offered;
    top.tx_last_i = tx_.last;
    top.tx_ready_i = Chance(0.6);
    top.rx_valid_i = rx_.offered;
    top.rx_last_i = rx_.last;
    top.rx_ready_i = Chance(0.6);
    if (!top.dma_stop_o) bursts_ = Below(6);
    top.dma_quiet_i = bursts_ == 0;
    // An access is granted a cycle before it is valid. Without valid it means nothing.
    top.access_valid_i = access_.has_value() || granted_;
    Put(top.access_i, access_.value_or(granted_ ? sv::Mmio{} : kStart));
  }

  void Sample() override {
    auto& top = rtl();
    access_.reset();
    granted_ = top.accesses_open_o && Chance(0.7);
    REQUIRE((top.tx_open_o || !(tx_.offered || tx_.in_frame)));
    if (tx_.offered && top.tx_ready_i) tx_.Take();
    if (bursts_ != 0 && Chance(0.3)) --bursts_;

    if (!top.core_rst_no) {
      ++reset_cycles;
      REQUIRE((top.pending_o && top.dma_quiet_i && top.dma_stop_o && !top.access_valid_i));
    }
    // Of a frame that begins while the core is out of reset, the core gets every beat.
    if (top.core_rst_no && !was_reset_) {
      if (!rx_.in_frame) rx_for_core_ = true;
      REQUIRE((top.rx_open_o != 0) == rx_for_core_);
    } else {
      rx_for_core_ = false;
      REQUIRE((!was_reset_ || !top.rx_open_o));
    }
    was_reset_ = !top.core_rst_no;
    if (rx_.offered && top.rx_ready_i) rx_.Take();
  }

  Stream tx_, rx_;
  std::optional<sv::Mmio> access_;
  uint64_t bursts_ = 0;
  bool granted_ = false;
  bool was_reset_ = false;
  bool rx_for_core_ = true;
};

TEST_CASE("A reset waits for the leaving frame and for DMA, and cuts no frame for the core") {
  Bench bench(GENERATE(range(1, 33)));
  for (uint64_t resets = 1; resets <= 40; ++resets) {
    bench.Access(kStart);
    CHECK(bench.rtl().pending_o);
    bench.RunUntil([&] { return !bench.rtl().pending_o; }, 2000);
    CHECK(bench.reset_cycles == 2 * resets);
    bench.load = bench.Chance(0.5) ? 0.3 : 1;
    bench.Run(bench.Below(30));
  }
}

TEST_CASE("Only a write of the start bit resets, from any power-on state") {
  Bench bench(GENERATE(range(1, 33)));
  sv::Mmio read = kStart;
  sv::Mmio elsewhere = kStart;
  sv::Mmio other_bytes = kStart;
  sv::Mmio other_bits = kStart;
  read.write = false;
  elsewhere.address ^= 1U << bench.Below(17);
  other_bytes.strobe = 0xfe;
  other_bits.data = ~kStart.data;
  for (const sv::Mmio& access : {read, elsewhere, other_bytes, other_bits}) {
    CHECK((bench.rtl().accesses_open_o && bench.rtl().tx_open_o && !bench.rtl().pending_o));
    bench.Access(access);
  }
  CHECK((!bench.rtl().pending_o && bench.reset_cycles == 0));
}

}  // namespace
}  // namespace belfry::bench
