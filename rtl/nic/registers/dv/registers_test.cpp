// The whole NIC through its AXI4-Lite port: registers, commands and their order with doorbells.
#include "Vbelfry_nic.h"
#include "rtl/dv/write_sink.h"
#include "sw/driver/nic_regs.h"

namespace belfry::bench {
namespace {

using nic_regs::Opcode;
using nic_regs::Result;
namespace counters = nic_regs::counters;

constexpr uint64_t kRing = 0x5'0000'0000;
constexpr uint64_t kDoorbells = 0x100000;

class Bench : public Clocked<Vbelfry_nic> {
 public:
  explicit Bench(uint64_t clear_cycles = sv::kClearCycles) {
    auto& top = rtl();
    top.rx_tvalid_i = top.m_axi_rvalid_i = top.m_axi_bresp_i = 0;
    top.tx_tready_i = top.m_axi_arready_i = top.m_axi_awready_i = top.m_axi_wready_i = 1;
    Reset(clear_cycles);
  }

  void Write(uint64_t offset, uint64_t value, uint8_t strobe = 0xff) {
    addresses_.push_back(offset);
    data_.emplace_back(value, strobe);
    ++unanswered_writes;
  }

  // Sent with the last write, not after its response.
  uint64_t Read(uint64_t offset) {
    RunUntil([&] { return addresses_.empty() && data_.empty(); });
    rtl().s_axil_araddr_i = static_cast<uint32_t>(offset);
    read_offered_ = reading_ = true;
    RunUntil([&] { return !reading_; });
    return read_data_;
  }

  Result Finish() {
    uint64_t status = 1;
    for (int polls = 0; polls < 100000 && (status & 1) != 0; ++polls) status = Read(0x148);
    REQUIRE((status & 1) == 0);
    return static_cast<Result>(status >> 8);
  }

  Result Command(Opcode opcode, uint64_t index, const std::vector<uint64_t>& arguments = {}) {
    for (size_t i = 0; i < arguments.size(); ++i) Write(0x100 + 8 * i, arguments[i]);
    Write(0x140, index << 8 | static_cast<uint64_t>(opcode));
    return Finish();
  }

  Memory memory;
  uint64_t unanswered_writes = 0;
  double eagerness = 1;

 private:
  void Drive() override {
    auto& top = rtl();
    top.time_i = now();
    address_offered_ = !addresses_.empty() && (address_offered_ || Chance(eagerness));
    data_offered_ = !data_.empty() && (data_offered_ || Chance(eagerness));
    top.s_axil_awvalid_i = address_offered_;
    top.s_axil_wvalid_i = data_offered_;
    if (address_offered_) top.s_axil_awaddr_i = static_cast<uint32_t>(addresses_.front());
    if (data_offered_) std::tie(top.s_axil_wdata_i, top.s_axil_wstrb_i) = data_.front();
    top.s_axil_arvalid_i = read_offered_;
    top.s_axil_bready_i = Chance(eagerness);
    top.s_axil_rready_i = Chance(eagerness);
    top.m_axi_bvalid_i = !responses_.empty();
    if (!responses_.empty()) top.m_axi_bid_i = responses_.front();
  }

  void Sample() override {
    auto& top = rtl();
    if (address_offered_ && top.s_axil_awready_o) {
      addresses_.pop_front();
      address_offered_ = false;
    }
    if (data_offered_ && top.s_axil_wready_o) {
      data_.pop_front();
      data_offered_ = false;
    }
    if (top.s_axil_bvalid_o && top.s_axil_bready_i) --unanswered_writes;
    if (top.s_axil_arready_o) read_offered_ = false;
    if (top.s_axil_rvalid_o && top.s_axil_rready_i) {
      reading_ = false;
      read_data_ = top.s_axil_rdata_o;
    }
    if (top.m_axi_bvalid_i) responses_.pop_front();
    if (!top.m_axi_awvalid_o) return;
    // Only entries are written here: single beats, which come with their address.
    responses_.push_back(top.m_axi_awid_o);
    for (unsigned i = 0; i < 64; ++i) {
      if ((top.m_axi_wstrb_o >> i & 1) == 0) continue;
      memory.Write(top.m_axi_awaddr_o + i, ByteOf(top.m_axi_wdata_o, i));
    }
  }

  bool Idle() override {
    auto& top = rtl();
    return top.idle_o && !(top.s_axil_awvalid_i || top.s_axil_wvalid_i || top.s_axil_arvalid_i ||
                           top.m_axi_bvalid_i);
  }

  std::deque<uint64_t> addresses_;
  std::deque<std::pair<uint64_t, uint8_t>> data_;
  std::deque<uint8_t> responses_;
  bool address_offered_ = false;
  bool data_offered_ = false;
  bool read_offered_ = false;
  bool reading_ = false;
  uint64_t read_data_ = 0;
};

TEST_CASE("The NIC names itself at once, and takes commands when its tables are clear") {
  Bench bench(0);
  CHECK(bench.Read(0x0) == 0x0001'0000'59464c42);
  CHECK(bench.Read(0x8) == 0x0100'1000'0800'0400);
  CHECK(bench.Read(0x10) == 0x00fa'0040'0010'1010);
  CHECK(bench.Read(0x18) == 0);
  CHECK(bench.Read(0x148) == 0);
  CHECK(bench.Read(0x150) == 0);
  CHECK(bench.Command(Opcode::kNop, 0) == Result::kNotReady);
  bench.Run(sv::kClearCycles);
  CHECK(bench.Read(0x18) == 1);
  CHECK(bench.Command(Opcode::kNop, 0) == Result::kOk);
  const uint64_t before = bench.now();
  CHECK(bench.Read(0x20) - before <= 3);
  for (const auto& [name, offset] : counters::kRegisters) {
    CAPTURE(name);
    CHECK(bench.Read(offset) == (name == "commands" ? 2 : name == "commands_failed" ? 1 : 0));
  }
  for (const uint64_t unused : {0x30, 0x158, 0x1ff8, 0x2100, 0x80000, 0x100000}) {
    bench.Write(unused, ~uint64_t{0});
    CHECK(bench.Read(unused) == 0);
  }
}

// It goes by the description, so a new register is held to it too.
TEST_CASE_METHOD(Bench, "Every register that is described as read-write keeps what is written") {
  for (const uint64_t pattern : {0x5a5a'5a5a'a5a5'a5a5ULL, 0xa5a5'a5a5'5a5a'5a5aULL}) {
    for (const auto& [name, offset, mask] : nic_regs::kWritableRegisters) {
      Write(offset, pattern ^ offset << 8);
    }
    for (const auto& [name, offset, mask] : nic_regs::kWritableRegisters) {
      CAPTURE(name);
      CHECK((Read(offset) & mask) == ((pattern ^ offset << 8) & mask));
    }
  }
}

TEST_CASE_METHOD(Bench, "Reads see earlier writes, by the byte, however the channels stall") {
  eagerness = GENERATE(1.0, 0.5, 0.1);
  std::array<uint64_t, 8> arguments{};
  for (uint64_t i = 0; i < 8; ++i) Write(0x100 + 8 * i, 0);
  for (int round = 0; round < 200; ++round) {
    const uint64_t index = Below(8);
    for (uint64_t writes = 1 + Below(3); writes > 0; --writes) {
      const uint64_t value = Below(~uint64_t{0});
      const uint64_t half = Below(2);
      const uint64_t mask = 0xffffffffULL << 32 * half;
      Write(0x100 + 8 * index + 4 * half, value, static_cast<uint8_t>(0xf << 4 * half));
      arguments[index] = (arguments[index] & ~mask) | (value & mask);
    }
    REQUIRE(Read(0x100 + 8 * index) == arguments[index]);
  }
  Run(200);
  CHECK(unanswered_writes == 0);
}

TEST_CASE_METHOD(Bench, "Writes go in at one a cycle, and a command takes effect between them") {
  REQUIRE(Command(Opcode::kSetCqOwner, 5, {3}) == Result::kOk);
  Write(0x100, 4);
  for (int i = 0; i < 100; ++i) Write(kDoorbells + 0x3800, 5);
  CHECK(RunUntil([&] { return unanswered_writes == 0; }) <= 105);
  for (int i = 0; i < 3; ++i) Write(kDoorbells + 0x3808, 5);
  REQUIRE(Command(Opcode::kSetCqOwner, 5) == Result::kOk);
  Write(kDoorbells + 0x3808, 5);
  CHECK(Read(counters::doorbells_foreign::kOffset) == 1);
  Write(kDoorbells + 0x4008, 5);
  CHECK(Read(counters::doorbells_malformed::kOffset) == 1);
  CHECK(Read(counters::doorbells::kOffset) == 103);
}

TEST_CASE_METHOD(Bench, "A bad command says what is wrong with it") {
  struct Case {
    Opcode opcode;
    uint64_t index;
    std::vector<uint64_t> arguments;
    Result result;
  };
  constexpr uint64_t kToInit = 0x02000509;  // MTU 4096, WQEs of two units
  for (const Case& command :
       std::vector<Case>{{static_cast<Opcode>(0x81), 0, {}, Result::kBadOpcode},
                         {Opcode::kQueryQp, 1024, {}, Result::kBadIndex},
                         {Opcode::kQueryQp, 0x10000, {}, Result::kBadIndex},
                         {Opcode::kSetQp, 1, {kToInit, 0x40000, kRing | 7}, Result::kOk},
                         {Opcode::kSetQp, 1, {kToInit | 0x6}, Result::kBadArgument},
                         {Opcode::kSetQp, 1, {kToInit ^ 0x300}, Result::kBadArgument},
                         {Opcode::kSetQp, 1, {kToInit | 17ULL << 48}, Result::kBadArgument},
                         {Opcode::kSetQp, 1, {kToInit, 0x50000}, Result::kBadArgument},
                         {Opcode::kSetQp, 1, {kToInit, 0x800ULL << 32}, Result::kBadArgument},
                         {Opcode::kSetQp, 1, {kToInit, 0x40000, kRing | 6}, Result::kBadArgument},
                         {Opcode::kSetRq, 7, {kRing | 7, 0x10000}, Result::kBadIndex},
                         {Opcode::kSetRq, 4, {kRing | 7, 0x90000}, Result::kBadArgument},
                         {Opcode::kSetKey, 4096, {0x100}, Result::kBadIndex},
                         {Opcode::kSetKey, 9, {0x100 | 6ULL << 40}, Result::kBadArgument},
                         {Opcode::kSetKey, 9, {0x100}, Result::kOk},
                         {Opcode::kSetKey, 9, {0x100}, Result::kBusy},
                         {Opcode::kSetMulticast, 64, {0}, Result::kBadIndex},
                         {Opcode::kPageFaultResume, 0, {0x0204, 0}, Result::kBadArgument},
                         {Opcode::kSetQpOwner, 1, {256}, Result::kBadArgument},
                         {Opcode::kCreateCq, 1, {kRing | 6, 2}, Result::kNotFound},
                         {Opcode::kTestEq, 2, {}, Result::kNotFound},
                         {Opcode::kCreateEq, 2, {kRing | 21, 0}, Result::kBadArgument},
                         {Opcode::kCreateEq, 2, {kRing | 20, 16}, Result::kBadArgument},
                         {Opcode::kCreateEq, 2, {kRing | 20, 15}, Result::kOk},
                         {Opcode::kCreateEq, 2, {}, Result::kBusy},
                         {Opcode::kTestEq, 1, {}, Result::kBadIndex},
                         {Opcode::kCreateCq, 1, {kRing | 5, 2}, Result::kBadArgument},
                         {Opcode::kCreateCq, 1, {kRing | 22, 1}, Result::kBadArgument},
                         {Opcode::kCreateCq, 1, {kRing | 22, 2}, Result::kOk},
                         {Opcode::kResizeCq, 1, {kRing | 6, 65ULL << 32}, Result::kBadArgument},
                         {Opcode::kModifyCq, 2, {0}, Result::kNotFound}}) {
    CAPTURE(Name(command.opcode), command.index, command.arguments);
    CHECK(Name(Command(command.opcode, command.index, command.arguments)) == Name(command.result));
  }
  CHECK(Command(Opcode::kQueryQp, 1) == Result::kOk);
  CHECK(Read(0x150) >> 24 == 1);  // still INIT
  CHECK(Command(Opcode::kPageFaultResume, 0, {0x0402, 0x40000000'01000000}) == Result::kOk);
  CHECK(Read(0x150) == 1);  // stale
}

TEST_CASE_METHOD(Bench, "A write during a command is ignored and reported") {
  Write(0x100, 1);
  Write(0x140, static_cast<uint64_t>(Opcode::kNop));
  Write(0x100, 2);
  CHECK(Finish() == Result::kOverlapped);
  CHECK(Read(0x100) == 1);
  CHECK(Command(Opcode::kNop, 0) == Result::kOk);
}

TEST_CASE_METHOD(Bench, "Each change of the port raises its own event, and so does a fatal error") {
  constexpr uint64_t kLink = 0xffff'0200'0000'0001;
  constexpr uint64_t kUp = 1ULL << 32;
  REQUIRE(Command(Opcode::kCreateEq, 0, {kRing | 8, 0}) == Result::kOk);
  for (const auto& arguments :
       std::vector<std::vector<uint64_t>>{{kLink, 0x7f580001 | 4 * kUp},  // quiet
                                          {kLink, 0x7f580001 | kUp},
                                          {kLink, 0x7f580001 | kUp},
                                          {kLink + 1, 0x7f580001 | kUp},
                                          {0x7fff'0200'0000'0002, 0x7f580002 | 2 * kUp}}) {
    REQUIRE(Command(Opcode::kSetPort, 0, arguments) == Result::kOk);
    CHECK(Read(0x18) == ((arguments[1] & kUp) != 0 ? 3 : 1));
  }
  REQUIRE(Command(Opcode::kDeclareFatal, 0) == Result::kOk);
  Run(100);
  uint64_t eqe = kRing;
  for (const uint32_t subtype : {4, 8, 8, 7, 9, 1}) {
    CHECK(memory.Words(eqe, 4) == Words{1, 0, 0, 0x20000000 | subtype << 8 | (192 + 9)});
    eqe += 16;
  }
  CHECK(memory.Words(eqe, 8) == Words{0, 0, 0, 0x20000300 | (192 + 8), 0, 0, 0, 0});
  CHECK(Read(0x18) == 0x301);
  CHECK(Read(counters::eqes::kOffset) == 7);
}

TEST_CASE_METHOD(Bench, "Commands that can cause events are refused while too many wait") {
  REQUIRE(Command(Opcode::kCreateEq, 2, {kRing | 2, 0}) == Result::kOk);
  int waiting = 0;
  while (waiting < 20000 && Command(Opcode::kTestEq, 2) == Result::kOk) ++waiting;
  CHECK(waiting > 1000);
  CHECK(Command(Opcode::kTestEq, 2) == Result::kEventBacklog);
  CHECK(Command(Opcode::kCreateCq, 1, {kRing | 6, 2}) == Result::kEventBacklog);
  CHECK(Command(Opcode::kQueryQp, 1) == Result::kOk);
  REQUIRE(Command(Opcode::kDestroyEq, 2) == Result::kOk);
  Run(10 * waiting);
  REQUIRE(Command(Opcode::kCreateEq, 2, {kRing | 2, 0}) == Result::kOk);
  CHECK(Command(Opcode::kCreateCq, 1, {kRing | 6, 2}) == Result::kOk);
}

TEST_CASE_METHOD(Bench, "A new CQ's producer index stands at its number of entries") {
  REQUIRE(Command(Opcode::kCreateEq, 2, {kRing | 6, 0}) == Result::kOk);
  CHECK(Command(Opcode::kQueryCq, 1) == Result::kNotFound);
  REQUIRE(Command(Opcode::kCreateCq, 1, {kRing | 7, 2}) == Result::kOk);
  REQUIRE(Command(Opcode::kQueryCq, 1) == Result::kOk);
  CHECK(Read(0x150) == 128);
}

TEST_CASE_METHOD(Bench, "A vector's message can be written without touching its mask") {
  constexpr uint64_t kMasked = uint64_t{1} << 32;
  Write(0x2018, kMasked | 5);
  Write(0x2018, 7, 0x0f);
  CHECK(Read(0x2018) == (kMasked | 7));
  Write(0x2018, 9, 0xf0);
  CHECK(Read(0x2018) == 7);
}

}  // namespace
}  // namespace belfry::bench
