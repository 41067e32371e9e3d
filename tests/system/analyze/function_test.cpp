// What `belfry explain` makes of the things that a guest's drivers do.
#include <array>

#include "sw/driver/nic_regs.h"
#include "sw/ntb/driver.h"
#include "tests/system/analyze/recording.h"

namespace belfry {
namespace {

TEST_CASE("a doorbell in two halves is followed, and a function's reset ends its requests") {
  namespace regs = nic_regs;
  namespace rq = regs::doorbell::rq;
  Recording run;
  uint64_t offset = 0;
  uint64_t value = 0;
  run.simulation.system().hooks().on_mmio_write = [&](unsigned, uint64_t at, uint64_t written) {
    offset = at;
    value = written;
  };
  run.pair.b.qp.PostReceive(1, {run.pair.b.buffer.Sge(0, 100)});
  run.simulation.system().hooks().on_mmio_write = nullptr;
  REQUIRE(offset % regs::doorbell::kStride == rq::kOffset % regs::doorbell::kStride);

  // The same again, as for a second receive.
  hal::Registers& nic = run.simulation.host(1).nic();
  nic.Write32(offset, static_cast<uint32_t>(value));
  nic.Write32(offset + 4, 2 * rq::kProducer.Get(value));
  nic.Write32(offset + 4, 3 * rq::kProducer.Get(value));
  const bool reset = GENERATE(false, true);
  if (reset) nic.Write64(regs::function_reset::kOffset, regs::function_reset::kStart(1));
  run.simulation.RunFor(10'000);
  const std::string text = run.Explanation();
  INFO(text);
  CHECK(LinesWith(text, reset ? "2 flushed, 0 unfinished" : "0 flushed, 2 unfinished") == 1);
  CHECK(LinesWith(text, "broke its own rules") == 0);
}

TEST_CASE("writes through one window, when another was translated, are all said to be refused") {
  const Scratch scratch;
  cli::Simulation simulation({.system = WritingTo(scratch.path, {})});
  {
    ntb::Driver writer(simulation.host(0));
    ntb::Driver target(simulation.host(1));
    writer.LinkEnable();
    const auto memory = simulation.host(1).AllocateDma(65536, hal::Sharing::kPrivate);
    writer.SetTranslation(0, 1, memory->bus_address(), 65536);
    const std::array<std::byte, 4> word{};
    for (uint64_t index = 0; index < 7; ++index) writer.WriteWindow(0, 4 * index, word);
    writer.WriteWindow(1, 0, word);
    simulation.RunFor(1000);
  }
  REQUIRE(simulation.Finish());
  tb::ChunkReader record(scratch.path);
  const std::string text = analyze::Explain(record, 20).text;
  INFO(text);
  CHECK(LinesWith(text, "through") == 1);
  CHECK(LinesWith(text,
                  "host 0, through BAR 1: every write (7). The window had no translation: "
                  "software had translated BAR 2 entry 0 instead") == 1);
  CHECK(LinesWith(text, "host 0, in all: 7 as inactive_window") == 1);
}

}  // namespace
}  // namespace belfry
