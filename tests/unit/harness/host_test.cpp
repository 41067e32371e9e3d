// The host's agents, driven through their pins with no RTL.
#include "tb/host/host.h"

#include <algorithm>
#include <vector>

#include "tb/check/port_checker.h"
#include "tests/support/catch.h"

namespace belfry::tb {
namespace {

using namespace std::chrono_literals;

// Remembers each write, and reads as zeros.
struct Space : hal::AddressSpace {
  bool Read(uint64_t address, std::span<std::byte> into) override {
    reads.emplace_back(address, into.size());
    std::ranges::fill(into, std::byte{0});
    return alive;
  }
  bool Write(uint64_t address, std::span<const std::byte> from) override {
    writes.emplace_back(address, from.size());
    return alive;
  }

  bool alive = true;
  std::vector<std::pair<uint64_t, size_t>> reads;
  std::vector<std::pair<uint64_t, size_t>> writes;
};

struct Rig {
  explicit Rig(const Options& options = {}) : environment{.options = options} {}

  // One cycle, in which the NIC offers these outputs.
  void Tick(uint32_t outputs = 0) {
    pins.out.bits = outputs | out::kReadDataReady | out::kWriteResponseReady;
    host.Tick(pins);
    checker.Check(pins);
    if (pins.in.bits & in::kReadData)
      reads.push_back({environment.cycle, pins.in.read_data.response});
    if (pins.in.bits & in::kWriteResponse)
      writes.push_back({environment.cycle, pins.in.write_response});
    ++environment.cycle;
  }
  void Read(uint64_t address, uint16_t beats = 1, uint16_t id = 0) {
    pins.out.read_address = {address, beats, id, 6, 1};
    Tick(out::kReadAddress);
  }
  void Write(uint64_t address, uint16_t beats = 1, bool relaxed = false, uint64_t strobe = ~0ULL) {
    pins.out.write_address = {address, beats, 0, 6, 1, relaxed};
    for (unsigned beat = 0; beat < beats; ++beat) {
      pins.out.write_data = {.keep = strobe, .last = beat + 1 == beats};
      pins.out.write_data.data.fill(0x5a);
      Tick(out::kWriteData | (beat == 0 ? out::kWriteAddress : 0));
    }
  }
  void Drain() {
    while (!host.idle() && !environment.failure) Tick();
  }
  std::unique_ptr<hal::DmaMapping> Map(size_t pages, bool writable = true) {
    return host.MapDma({.space = space, .address = 0x10000, .pages = pages, .writable = writable});
  }
  [[nodiscard]] std::string failure() const {
    return environment.failure ? environment.failure->what() : "";
  }

  struct Answer {
    uint64_t cycle;
    Response response;
  };

  Environment environment;
  Scheduler scheduler{environment};
  Host host{environment, 0, scheduler, [this](uint64_t) { Tick(); }};
  check::PortChecker checker{environment, 0};
  Pins pins;
  std::shared_ptr<Space> space = std::make_shared<Space>();
  std::vector<Answer> reads;
  std::vector<Answer> writes;
};

TEST_CASE("a read's first beat comes after the latency, and the rest follow at once") {
  Rig rig;
  const auto mapping = rig.Map(1);
  rig.Read(mapping->PageAddress(0), 64);
  rig.Drain();
  REQUIRE(rig.reads.size() == 64);
  CHECK(rig.reads.front().cycle == 125);
  CHECK(rig.reads.back().cycle == 125 + 63);
  CHECK(rig.space->reads == decltype(rig.space->reads){{0x10000, 4096}});
}

TEST_CASE("a write lands only where its strobes are set") {
  Rig rig;
  const auto mapping = rig.Map(1);
  rig.Write(mapping->PageAddress(0), 4);
  rig.Write(mapping->PageAddress(0) + 1024, 1, false, 0xf0f0);
  rig.Drain();
  CHECK(rig.space->writes ==
        decltype(rig.space->writes){{0x10000, 256}, {0x10404, 4}, {0x1040c, 4}});
  CHECK(rig.writes.size() == 2);
}

TEST_CASE("a read passes an earlier write that has not been answered") {
  Rig rig;
  const auto buffer = rig.host.AllocateDma(4096, hal::Sharing::kPrivate);
  rig.Write(buffer->bus_address());
  rig.Read(buffer->bus_address());
  rig.Drain();
  CHECK(rig.pins.in.read_data.data[0] == 0);
  CHECK(buffer->bytes()[0] == std::byte{0x5a});
}

TEST_CASE("jitter reorders reads between ids") {
  const unsigned jitter = GENERATE(0, 100);
  Rig rig({.memory_jitter = jitter});
  const auto mapping = rig.Map(1);
  for (uint16_t id = 0; id < 16; ++id) rig.Read(mapping->PageAddress(0), 1, id);
  rig.Drain();
  CHECK(std::ranges::is_sorted(rig.reads, {}, [](auto& read) { return read.response.id; }) ==
        (jitter == 0));
}

TEST_CASE("relaxed writes land out of order, and a strict one after them all") {
  const bool relaxed = GENERATE(false, true);
  Rig rig({.memory_jitter = 50});
  const auto mapping = rig.Map(1);
  for (uint64_t line = 0; line < 33; ++line) {
    rig.Write(mapping->PageAddress(0) + (64 * line), 1, relaxed && line < 32);
  }
  rig.Drain();
  CHECK(std::ranges::is_sorted(rig.space->writes) == !relaxed);
  CHECK(rig.space->writes.back().first == 0x10000 + (32 * 64));
}

TEST_CASE("pages are scattered, and each leads to its own memory") {
  Rig rig;
  constexpr size_t kPages = 1 << 18;
  const auto mapping = rig.Map(kPages);
  for (const size_t page : {size_t{0}, size_t{1}, size_t{77777}, kPages - 2}) {
    CHECK(mapping->PageAddress(page + 1) != mapping->PageAddress(page) + 4096);
    rig.Read(mapping->PageAddress(page) + 128);
    CHECK(rig.space->reads.back().first == 0x10000 + (4096 * page) + 128);
  }
  CHECK(rig.failure().empty());
}

TEST_CASE("memory that has gone is a bus error, and not a failure") {
  Rig rig;
  const auto mapping = rig.Map(1);
  rig.space->alive = false;
  rig.Read(mapping->PageAddress(0));
  rig.Write(mapping->PageAddress(0));
  rig.Drain();
  CHECK(rig.reads.at(0).response.error);
  CHECK(rig.writes.at(0).response.error);
  CHECK(rig.failure().empty());
}

TEST_CASE("a DMA that the NIC had no right to make fails the run") {
  Rig rig;
  auto mapping = rig.Map(1, false);
  const uint64_t page = mapping->PageAddress(0);
  std::string expected;
  SECTION("outside") {
    rig.Tick();
    rig.Read(0x1234000);
    expected =
        "cycle 1: host 0's NIC (AXI id 0) read 64 bytes at bus address 0x1234000, which is "
        "outside every mapping";
  }
  SECTION("read-only") {
    rig.Write(page);
    expected = "read-only";
  }
  SECTION("stale") {
    mapping.reset();
    rig.Read(page);
    expected = "unmapped at cycle 0";
  }
  SECTION("unmapped on its way") {
    rig.Read(page);
    mapping.reset();
    expected = "before the data returned";
  }
  rig.Drain();
  CHECK_THAT(rig.failure(), ContainsSubstring(expected));
}

TEST_CASE("a broken AXI rule fails the run") {
  Rig rig({.back_pressure = 0.999});
  const auto mapping = rig.Map(1);
  const uint64_t page = mapping->PageAddress(0);
  std::string expected;
  SECTION("valid falls") {
    rig.Read(page);
    rig.Tick();
    expected = "m_axi_ar: valid fell before ready";
  }
  SECTION("the address changes") {
    rig.Read(page);
    rig.Read(page + 64);
    expected = "m_axi_ar: the payload changed before ready";
  }
  rig.environment.options.back_pressure = 0;
  SECTION("4 KiB") {
    rig.Read(page + 4032, 2);
    expected = "crosses a 4 KiB boundary";
  }
  SECTION("wlast") {
    rig.pins.out.write_address = {page, 2, 0, 6, 1};
    rig.pins.out.write_data = {.keep = 1, .last = 1};
    rig.Tick(out::kWriteAddress | out::kWriteData);
    expected = "wlast on beat 1 of a burst of 2";
  }
  SECTION("tkeep") {
    rig.pins.out.tx = {.keep = 0xff, .last = 0};
    rig.Tick(out::kTx | out::kTxReady);
    expected = "leaves a gap";
  }
  CHECK_THAT(rig.failure(), ContainsSubstring(expected));
}

TEST_CASE("a register that never answers fails the run, and reads as ones") {
  Rig rig;
  CHECK(rig.host.nic().Read64(0x18) == UINT64_MAX);
  CHECK_THAT(rig.failure(), ContainsSubstring("to read the NIC's register 0x18"));
}

TEST_CASE("timers run in order, and may cancel themselves and each other") {
  Rig rig;
  std::vector<int> ran;
  std::unique_ptr<hal::Registration> first;
  auto last = rig.host.StartTimer(12ns, [&] { ran.push_back(3); });
  auto cancelled = rig.host.StartTimer(8ns, [&] { ran.push_back(2); });
  first = rig.host.StartTimer(1ns, [&] {
    first.reset();
    cancelled.reset();
    ran.push_back(1);
  });
  CHECK(rig.scheduler.next_due() == 1);
  rig.environment.cycle = 3;
  rig.scheduler.RunDue();
  CHECK(ran == std::vector{1, 3});
}

// Sends one-beat frames that are numbered in their last byte, and lists those that come through.
std::vector<Line> Carry(const Options& options, unsigned frames, bool roce = true) {
  Rig rig(options);
  std::vector<Line> carried;
  Beat& beat = rig.pins.out.tx = {.keep = UINT64_MAX, .last = 1};
  beat.data[12] = roce ? 0x08 : 0x86;
  beat.data[23] = 17;
  beat.data[36] = 0x12;
  beat.data[37] = 0xb7;
  for (unsigned sent = 0; sent < frames || !rig.host.idle();) {
    beat.data[63] = static_cast<uint8_t>(sent);
    rig.Tick(out::kTxReady | (sent < frames ? out::kTx : 0));
    sent += rig.pins.Sent() != nullptr;
    if (const Beat* passed = rig.pins.ToSwitch()) carried.push_back(passed->data);
  }
  if (options == Options{}) CHECK(rig.environment.cycle == frames);
  return carried;
}

TEST_CASE("the wire's faults do what their names say, to RoCE frames only") {
  const std::vector<Line> clean = Carry({}, 200);
  REQUIRE(clean.size() == 200);
  CHECK(Carry({.loss = 1}, 200).empty());
  CHECK(Carry({.loss = 1}, 200, false).size() == 200);
  CHECK(Carry({.duplicate = 1}, 200).size() == 400);

  const std::vector<Line> half = Carry({.loss = 0.5}, 200);
  CHECK((half.size() > 70 && half.size() < 130));
  CHECK(half == Carry({.loss = 0.5}, 200));
  CHECK(half != Carry({.seed = 2, .loss = 0.5}, 200));

  const std::vector<Line> shuffled = Carry({.reorder = 0.2}, 200);
  CHECK(shuffled != clean);
  CHECK(std::ranges::is_permutation(shuffled, clean));
  CHECK(Carry({.reorder = 1}, 1).size() == 1);

  const std::vector<Line> corrupt = Carry({.corrupt = 1}, 200);
  for (size_t index = 0; index < clean.size(); ++index) {
    int flipped = 0;
    for (size_t byte = 0; byte < kLineBytes; ++byte) {
      flipped += __builtin_popcount(clean[index][byte] ^ corrupt.at(index)[byte]);
    }
    CHECK(flipped == 1);
  }
}

}  // namespace
}  // namespace belfry::tb
