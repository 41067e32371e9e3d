// The whole NIC through its AXI4-Lite port: registers, commands and their order with doorbells.
#include "Vbelfry_nic.h"
#include "rtl/dv/bench.h"
#include "rtl_types/nic_pkg.h"
#include "sw/abi/eqe.h"
#include "sw/abi/page_fault.h"
#include "sw/driver/nic_regs.h"

namespace belfry::bench {
namespace {

using namespace nic_regs;  // NOLINT(google-build-using-namespace): they are the subject

constexpr uint64_t kRing = 0x5'0000'0000;

uint64_t Argument(uint64_t index) { return argument::kOffset + argument::kStride * index; }

// The offset of page 0's doorbell, moved to another page.
uint64_t OnPage(uint64_t page, uint64_t offset) { return offset + doorbell::kStride * page; }

uint64_t SqRing(unsigned log_units) { return kRing | set_qp::ring::kLogUnits(log_units); }
uint64_t RqRing(unsigned log_units) { return kRing | set_rq::ring::kLogUnits(log_units); }
uint64_t CqRing(unsigned log_entries) { return kRing | create_cq::ring::kLogEntries(log_entries); }
uint64_t EqRing(unsigned log_entries) { return kRing | create_eq::ring::kLogEntries(log_entries); }

std::vector<uint64_t> Resume(abi::Mlx5Opcode opcode, uint64_t token) {
  std::vector<uint64_t> arguments(2);
  abi::Store(arguments.data(), abi::FaultResume().set_opcode(opcode).set_memory_token(token));
  return arguments;
}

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
    return ReadAtOnce(offset);
  }

  uint64_t ReadAtOnce(uint64_t offset) {
    rtl().s_axil_araddr_i = static_cast<uint32_t>(offset);
    read_offered_ = reading_ = true;
    RunUntil([&] { return !reading_; });
    return read_data_;
  }

  Result Finish() {
    uint64_t word = command_status::kRunning(true);
    for (int polls = 0; polls < 100000 && command_status::kRunning.Get(word) != 0; ++polls) {
      word = Read(command_status::kOffset);
    }
    REQUIRE(command_status::kRunning.Get(word) == 0);
    return static_cast<Result>(command_status::kResult.Get(word));
  }

  Result Command(Opcode opcode, uint64_t index, const std::vector<uint64_t>& arguments = {}) {
    for (size_t i = 0; i < arguments.size(); ++i) Write(Argument(i), arguments[i]);
    Write(command::kOffset, command::kOpcode(opcode) | command::kIndex(index));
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
  CHECK(bench.Read(id::kOffset) == (id::kMagic(0x59464c42) | id::kMajor(1) | id::kMinor(0)));
  CHECK(bench.Read(sizes::kOffset) ==
        (sizes::kQps(1024) | sizes::kCqs(2048) | sizes::kKeys(4096) | sizes::kDoorbellPages(256)));
  CHECK(bench.Read(limits::kOffset) ==
        (limits::kEqs(16) | limits::kVectors(16) | limits::kReads(16) | limits::kLogPrefixes(10) |
         limits::kMulticastSlots(64) | limits::kClockMhz(250)));
  CHECK(bench.Read(status::kOffset) == 0);
  CHECK(bench.Read(command_status::kOffset) == 0);
  CHECK(bench.Read(reply::kOffset) == 0);
  CHECK(bench.Command(Opcode::kNop, 0) == Result::kNotReady);
  bench.Run(sv::kClearCycles);
  CHECK(bench.Read(status::kOffset) == status::kReady(true));
  CHECK(bench.Command(Opcode::kNop, 0) == Result::kOk);
  const uint64_t before = bench.now();
  CHECK(bench.Read(cycles::kOffset) - before <= 3);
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
  for (uint64_t i = 0; i < 8; ++i) Write(Argument(i), 0);
  for (int round = 0; round < 200; ++round) {
    const uint64_t index = Below(8);
    for (uint64_t writes = 1 + Below(3); writes > 0; --writes) {
      const uint64_t value = Below(~uint64_t{0});
      const uint64_t half = Below(2);
      const uint64_t mask = 0xffffffffULL << 32 * half;
      Write(Argument(index) + 4 * half, value, static_cast<uint8_t>(0xf << 4 * half));
      arguments[index] = (arguments[index] & ~mask) | (value & mask);
    }
    REQUIRE(Read(Argument(index)) == arguments[index]);
  }
  Run(200);
  CHECK(unanswered_writes == 0);
}

TEST_CASE_METHOD(Bench, "A register that is read as two halves is not torn") {
  const uint64_t low = Read(cycles::kOffset);
  CHECK(Read(cycles::kOffset + 4) == low);
  CHECK(Read(cycles::kOffset + 4) > low);  // only once

  const uint64_t before_a_write = Read(cycles::kOffset);
  Write(Argument(0), 0);
  CHECK(Read(cycles::kOffset + 4) > before_a_write);
  Read(id::kOffset);
  CHECK(Read(Argument(0) + 4) == 0);
}

TEST_CASE_METHOD(Bench, "Writes go in at one a cycle, and a command takes effect between them") {
  REQUIRE(Command(Opcode::kSetCqOwner, 5, {3}) == Result::kOk);
  Write(Argument(0), 4);
  for (int i = 0; i < 100; ++i) Write(OnPage(3, doorbell::cq::kOffset), 5);
  CHECK(RunUntil([&] { return unanswered_writes == 0; }) <= 105);
  for (int i = 0; i < 3; ++i) Write(OnPage(3, doorbell::cq_consumer::kOffset), 5);
  REQUIRE(Command(Opcode::kSetCqOwner, 5) == Result::kOk);
  Write(OnPage(3, doorbell::cq_consumer::kOffset), 5);
  CHECK(Read(counters::doorbells_foreign::kOffset) == 1);
  Write(OnPage(4, doorbell::sq::kOffset + 8), 5);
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
  namespace control = set_qp::control;
  namespace queues = set_qp::queues;
  const auto to = [](QpState state, Service service = Service::kUc) {
    return control::kState(state) | control::kSetState(true) | control::kService(service) |
           control::kMtu(1) | control::kMaxWqeUnits(2);
  };
  const uint64_t to_init = to(QpState::kInit);
  const uint64_t region = set_key::control::kKind(KeyKind::kRegion);
  for (uint64_t index = 0; index < argument::kCount; ++index) Write(Argument(index), 0);
  for (const Case& command : std::vector<Case>{
           {static_cast<Opcode>(0x81), 0, {}, Result::kBadOpcode},
           {Opcode::kQueryQp, 1024, {}, Result::kBadIndex},
           {Opcode::kQueryQp, 0x10000, {}, Result::kBadIndex},
           {Opcode::kSetQp, 1, {to_init, queues::kRq(4), SqRing(7)}, Result::kOk},
           {Opcode::kSetQp, 1, {to(QpState{7})}, Result::kBadArgument},
           {Opcode::kSetQp, 1, {to(QpState::kInit, Service{2})}, Result::kBadArgument},
           {Opcode::kSetQp, 1, {to_init | control::kMaxRdAtomic(17)}, Result::kBadArgument},
           {Opcode::kSetQp, 1, {to_init, queues::kRq(5)}, Result::kBadArgument},
           {Opcode::kSetQp, 1, {to_init, queues::kSendCq(2048)}, Result::kBadArgument},
           {Opcode::kSetQp, 1, {to_init, queues::kRq(4), SqRing(6)}, Result::kBadArgument},
           {Opcode::kSetRq, 7, {RqRing(7), set_rq::control::kWqeUnits(1)}, Result::kBadIndex},
           {Opcode::kSetRq, 4, {RqRing(7), set_rq::control::kWqeUnits(9)}, Result::kBadArgument},
           {Opcode::kSetKey, 4096, {region}, Result::kBadIndex},
           {Opcode::kSetKey, 9, {region | set_key::control::kLevels(6)}, Result::kBadArgument},
           {Opcode::kSetKey, 9, {region}, Result::kOk},
           {Opcode::kSetKey, 9, {region}, Result::kBusy},
           {Opcode::kSetMulticast, 64, {0}, Result::kBadIndex},
           {Opcode::kPageFaultResume, 0, Resume(abi::Mlx5Opcode{0x0402}, 0), Result::kBadArgument},
           {Opcode::kSetQpOwner, 1, {256}, Result::kBadArgument},
           {Opcode::kCreateCq, 1, {CqRing(6), 2}, Result::kNotFound},
           {Opcode::kTestEq, 2, {}, Result::kNotFound},
           {Opcode::kCreateEq, 2, {EqRing(21), 0}, Result::kBadArgument},
           {Opcode::kCreateEq, 2, {EqRing(20), 16}, Result::kBadArgument},
           {Opcode::kCreateEq, 2, {EqRing(20), 15}, Result::kOk},
           {Opcode::kCreateEq, 2, {}, Result::kBusy},
           {Opcode::kTestEq, 1, {}, Result::kBadIndex},
           {Opcode::kCreateCq, 1, {CqRing(5), 2}, Result::kBadArgument},
           {Opcode::kCreateCq, 1, {CqRing(22), 1}, Result::kBadArgument},
           {Opcode::kCreateCq, 1, {CqRing(22), 2}, Result::kOk},
           {Opcode::kResizeCq,
            1,
            {kRing | resize_cq::ring::kLogEntries(6), resize_cq::control::kLimit(65)},
            Result::kBadArgument},
           {Opcode::kModifyCq, 2, {0}, Result::kNotFound}}) {
    CAPTURE(Name(command.opcode), command.index, command.arguments);
    CHECK(Name(Command(command.opcode, command.index, command.arguments)) == Name(command.result));
  }
  CHECK(Command(Opcode::kQueryQp, 1) == Result::kOk);
  CHECK((Read(reply::kOffset) & ~qp_reply::word::kSendPsn.Mask()) ==
        qp_reply::word::kState(QpState::kInit));
  CHECK(Command(Opcode::kPageFaultResume, 0,
                Resume(abi::Mlx5Opcode::kPageFaultResume, 0x1'00000040)) == Result::kOk);
  CHECK(Read(reply::kOffset) == resume_reply::word::kStale(true));
}

TEST_CASE_METHOD(Bench, "A write during a command is ignored and reported") {
  Write(Argument(0), 1);
  Write(command::kOffset, command::kOpcode(Opcode::kNop));
  Write(Argument(0), 2);
  CHECK(Finish() == Result::kOverlapped);
  CHECK(Read(Argument(0)) == 1);
  CHECK(Command(Opcode::kNop, 0) == Result::kOk);
}

TEST_CASE_METHOD(Bench, "Each change of the port raises its own event, and so does a fatal error") {
  namespace control = set_port::control;
  const auto link = [](uint64_t mac, uint16_t pkey) {
    return set_port::link::kMac(mac) | set_port::link::kPkey(pkey);
  };
  constexpr uint64_t kMac = 0x0200'0000'0001;
  constexpr uint64_t kIp = control::kIp(0x7f580001);
  constexpr uint64_t kUp = control::kUp(true);
  REQUIRE(Command(Opcode::kCreateEq, 0, {EqRing(8), 0}) == Result::kOk);
  for (const auto& arguments : std::vector<std::vector<uint64_t>>{
           {link(kMac, 0xffff), kIp | control::kQuiet(true)},
           {link(kMac, 0xffff), kIp | kUp},
           {link(kMac, 0xffff), kIp | kUp},
           {link(kMac + 1, 0xffff), kIp | kUp},
           {link(kMac + 1, 0x7fff), control::kIp(0x7f580002) | control::kReregister(true)}}) {
    REQUIRE(Command(Opcode::kSetPort, 0, arguments) == Result::kOk);
    CHECK(Read(status::kOffset) ==
          (status::kReady(true) | status::kPortUp(control::kUp.Get(arguments[1]))));
  }
  REQUIRE(Command(Opcode::kDeclareFatal, 0) == Result::kOk);
  Run(100);
  auto next = [&, address = kRing]() mutable {
    const Bytes bytes = memory.Read(address, abi::Eqe::kBytes);
    address += abi::Eqe::kBytes;
    return abi::Load<abi::Eqe>(bytes.data()).words;
  };
  const auto eqe = [](abi::EventType kind, auto subtype) {
    return abi::Eqe().set_kind(kind).set_subtype(static_cast<uint32_t>(subtype)).set_owner(1);
  };
  using enum abi::PortEvent;
  for (const auto change :
       {kActive, kAddressChange, kAddressChange, kPkeyChange, kReregister, kDown}) {
    CHECK(next() == eqe(abi::EventType::kPortChange, change).set_resource(1).words);
  }
  CHECK(next() == eqe(abi::EventType::kDeviceFatal, FatalCause::kDeclared).words);
  CHECK(next() == abi::Eqe().words);
  CHECK(Read(status::kOffset) == (status::kReady(true) | status::kFatal(FatalCause::kDeclared)));
  CHECK(Read(counters::eqes::kOffset) == 7);
}

TEST_CASE_METHOD(Bench, "A stream of writes does not hold a read back") {
  for (uint64_t i = 0; i < 200; ++i) Write(Argument(0), i);
  Run(10);
  CHECK(ReadAtOnce(Argument(0)) < 30);
}

TEST_CASE_METHOD(Bench, "Commands that can cause events are refused while too many wait") {
  REQUIRE(Command(Opcode::kCreateEq, 2, {EqRing(2), 0}) == Result::kOk);
  int waiting = 0;
  while (waiting < 20000 && Command(Opcode::kTestEq, 2) == Result::kOk) ++waiting;
  CHECK(waiting > 1000);
  CHECK(Command(Opcode::kTestEq, 2) == Result::kEventBacklog);
  CHECK(Command(Opcode::kCreateCq, 1, {CqRing(6), 2}) == Result::kEventBacklog);
  CHECK(Command(Opcode::kQueryQp, 1) == Result::kOk);
  REQUIRE(Command(Opcode::kDestroyEq, 2) == Result::kOk);
  Run(10 * waiting);
  REQUIRE(Command(Opcode::kCreateEq, 2, {EqRing(2), 0}) == Result::kOk);
  CHECK(Command(Opcode::kCreateCq, 1, {CqRing(6), 2}) == Result::kOk);
}

TEST_CASE_METHOD(Bench, "A new CQ's producer index stands at its number of entries") {
  REQUIRE(Command(Opcode::kCreateEq, 2, {EqRing(6), 0}) == Result::kOk);
  CHECK(Command(Opcode::kQueryCq, 1) == Result::kNotFound);
  REQUIRE(Command(Opcode::kCreateCq, 1, {CqRing(7), 2}) == Result::kOk);
  REQUIRE(Command(Opcode::kQueryCq, 1) == Result::kOk);
  CHECK(Read(reply::kOffset) == cq_reply::word::kCount(128));
}

TEST_CASE_METHOD(Bench, "A vector's message can be written without touching its mask") {
  constexpr uint64_t kMasked = msix::control::kMasked(true);
  constexpr uint64_t kControl = msix::control::kOffset + msix::kStride;
  Write(kControl, kMasked | 5);
  Write(kControl, 7, 0x0f);
  CHECK(Read(kControl) == (kMasked | 7));
  Write(kControl, 9, 0xf0);
  CHECK(Read(kControl) == 7);
}

}  // namespace
}  // namespace belfry::bench
