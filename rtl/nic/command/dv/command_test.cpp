// The command interface alone: which blocks a command visits, in what order, and with what.
// rtl/nic/registers/dv tries the ranges of the arguments on the whole NIC.
#include <string>

#include "Vcommand_interface.h"
#include "rtl/dv/register_access.h"
#include "rtl_types/fault_queue_pkg.h"
#include "sw/driver/nic_regs.h"

namespace belfry::bench {
namespace {

namespace regs = nic_regs;
using regs::Opcode;
using regs::Result;
using Visits = std::vector<std::string>;

constexpr uint64_t kRing = 0x12'3456'7000;

// Stands in for the blocks, each of which answers after a random time.
class Bench : public RegisterBench<Vcommand_interface> {
 public:
  Bench() {
    auto& top = rtl();
    top.tables_ready_i = 1;
    top.transport_scheme_i = top.backlog_almost_full_i = top.fault_stale_i = 0;
    top.eq_live_i = 1 << 2;
    Put(top.transport_reply_i, sv::TransportReply{});
    Put(top.cq_reply_i, sv::CqReply{});
    Reset(0);
  }

  Result Command(Opcode opcode, uint32_t index, const std::vector<uint64_t>& arguments = {}) {
    visits.clear();
    for (size_t i = 0; i < arguments.size(); ++i) {
      Write(regs::argument::kOffset + i * regs::argument::kStride, arguments[i]);
    }
    Write(regs::command::kOffset, regs::command::kOpcode(opcode) | regs::command::kIndex(index));
    RunUntil([&] { return rtl().idle_o != 0; });
    const uint64_t status = Read(regs::command_status::kOffset);
    return static_cast<Result>(regs::command_status::kResult.Get(status));
  }

  Visits Route(Opcode opcode, uint32_t index, const std::vector<uint64_t>& arguments = {}) {
    REQUIRE(Name(Command(opcode, index, arguments)) == "ok");
    return visits;
  }

  Visits visits;

 private:
  void Drive() override {
    RegisterBench::Drive();
    auto& top = rtl();
    top.transport_done_i = top.transport_valid_o && Chance(0.3);
    top.fault_done_i = top.fault_valid_o && Chance(0.3);
    top.cq_ready_i = Chance(0.3);
    top.eq_ready_i = Chance(0.3);
    top.port_event_ready_i = Chance(0.3);
    top.cq_done_i = in_cq_ && Chance(0.3);
    top.eq_done_i = in_eq_ && Chance(0.3);
  }

  void Sample() override {
    RegisterBench::Sample();
    auto& top = rtl();
    in_cq_ = (in_cq_ && !top.cq_done_i) || (top.cq_valid_o && top.cq_ready_i);
    in_eq_ = (in_eq_ && !top.eq_done_i) || (top.eq_valid_o && top.eq_ready_i);
    if (top.transport_done_i) visits.emplace_back("transport");
    if (top.fault_done_i) visits.emplace_back("faults");
    if (top.cq_done_i) visits.emplace_back("CQs");
    if (top.eq_done_i) visits.emplace_back("EQs");
    if (top.owner_valid_o) visits.emplace_back("doorbells");
    if (top.declare_fatal_o) visits.emplace_back("fatal");
    if (top.port_event_valid_o && top.port_event_ready_i) {
      visits.push_back("port event " + std::to_string(top.port_event_o));
    }
  }

  bool in_cq_ = false;
  bool in_eq_ = false;
};

std::vector<uint64_t> MoveQp(regs::QpState state) {
  using namespace regs::set_qp;
  return {control::kState(state) | control::kSetState(1) | control::kService(regs::Service::kUc) |
              control::kMtu(3) | control::kMaxWqeUnits(4) | control::kRetryCount(5),
          queues::kPd(0x77) | queues::kRq(0x14) | queues::kSendCq(8) | queues::kRecvCq(9),
          kRing | ring::kLogUnits(7),
          peer::kMac(0x020000000002) | peer::kUdpSource(0xc005),
          route::kIp(0x7f580002) | route::kQpn(0x24) | route::kHopLimit(64),
          receive::kReceivePsn(0x123456) | receive::kTrafficClass(0x68),
          send::kPsn(0x654321) | send::kPosition(6)};
}

TEST_CASE_METHOD(Bench, "Each command visits the blocks that it concerns, in order") {
  CHECK(Route(Opcode::kSetQp, 5, MoveQp(regs::QpState::kRts)) == Visits{"transport"});
  // Stop the QP, cancel its faults, and then wait for its CQEs to reach memory.
  for (const auto state : {regs::QpState::kErr, regs::QpState::kReset}) {
    CHECK(Route(Opcode::kSetQp, 5, MoveQp(state)) == Visits{"transport", "faults", "CQs"});
    CHECK(Get<sv::FaultCommand>(rtl().fault_o).cancel);
    CHECK(Get<sv::FaultCommand>(rtl().fault_o).qp == 5);
    CHECK(Get<sv::CqCommand>(rtl().cq_o).op == sv::kCqFence);
  }
  CHECK(Route(Opcode::kInvalidate, 7) == Visits{"transport"});
  CHECK(Route(Opcode::kNop, 0) == Visits{"CQs"});
  CHECK(Route(Opcode::kTestEq, 2) == Visits{"CQs"});  // behind the CQEs
  CHECK(Route(Opcode::kDestroyEq, 2) == Visits{"EQs"});
  CHECK(Route(Opcode::kSetSrqOwner, 3, {9}) == Visits{"doorbells"});
  CHECK(Get<sv::Owner>(rtl().owner_o).kind == sv::kOwnerOfSrq);
  CHECK(Route(Opcode::kDeclareFatal, 0) == Visits{"fatal"});
  CHECK(Route(Opcode::kSetPort, 0, {1, regs::set_port::control::kUp(1)}) ==
        Visits{"port event 8", "port event 7", "port event 4"});
}

TEST_CASE_METHOD(Bench, "A command that is refused visits no block") {
  CHECK(Command(Opcode::kQueryQp, sv::kNumQps) == Result::kBadIndex);
  CHECK(visits.empty());
  CHECK(Command(Opcode::kCreateEq, 2, {kRing | regs::create_eq::ring::kLogEntries(4), 0}) ==
        Result::kBusy);
  CHECK(visits.empty());
  rtl().backlog_almost_full_i = 1;
  CHECK(Command(Opcode::kSetQp, 5, MoveQp(regs::QpState::kRts)) == Result::kEventBacklog);
  CHECK(visits.empty());
  rtl().tables_ready_i = 0;
  CHECK(Command(Opcode::kNop, 0) == Result::kNotReady);
  CHECK(visits.empty());
}

TEST_CASE_METHOD(Bench, "set_qp's arguments reach the transport, and its reply comes back") {
  Put(rtl().transport_reply_i,
      sv::TransportReply{.state = sv::kQpSqd, .draining = true, .send_psn = 1, .receive_psn = 2});
  Route(Opcode::kSetQp, 5, MoveQp(regs::QpState::kSqd));
  const auto command = Get<sv::TransportCommand>(rtl().transport_o);
  CHECK(command.op == sv::kOpSetQp);
  CHECK(command.index == 5);
  CHECK(command.state == sv::kQpSqd);
  CHECK(command.qp == sv::QpConfig{.service = sv::kServiceUc,
                                   .pd = 0x77,
                                   .mtu = 3,
                                   .path = {.mac = 0x020000000002,
                                            .ip = 0x7f580002,
                                            .udp_source = 0xc005,
                                            .hop_limit = 64,
                                            .traffic_class = 0x68,
                                            .qpn = 0x24},
                                   .sq = {.page = kRing / 4096, .log_units = 7},
                                   .max_wqe_units = 4,
                                   .rq = 0x14,
                                   .send_cq = 8,
                                   .recv_cq = 9,
                                   .retry_count = 5});
  CHECK(command.receive_psn == 0x123456);
  CHECK(command.send_psn == 0x654321);
  CHECK(command.send_position == 6);
  namespace reply = regs::qp_reply::word;
  CHECK(Read(reply::kOffset) == (reply::kState(regs::QpState::kSqd) | reply::kDraining(true) |
                                 reply::kSendPsn(1) | reply::kReceivePsn(2)));
}

TEST_CASE_METHOD(Bench,
                 "A resume has mlx5's bytes, and reaches the transport only if its fault is open") {
  // As they lie in memory: the opcode 02 04; then 80 00 01 02 03 00 00 16, an error and a token.
  const std::vector<uint64_t> resume{0x0402, 0x16000003'02010080};
  const bool transport_scheme = GENERATE(false, true);
  rtl().transport_scheme_i = transport_scheme;
  CHECK(Route(Opcode::kPageFaultResume, 0, resume) == Visits{"faults", "transport"});
  CHECK(Get<sv::FaultCommand>(rtl().fault_o).token == (transport_scheme ? 0x16 : 0x010203000016));
  const auto command = Get<sv::TransportCommand>(rtl().transport_o);
  CHECK(command.index == 5);
  CHECK(command.fault_side == sv::kFaultIncoming);
  CHECK(command.fault_failed);
  CHECK(Read(regs::reply::kOffset) == 0);

  rtl().fault_stale_i = 1;
  CHECK(Route(Opcode::kPageFaultResume, 0, resume) == Visits{"faults"});
  CHECK(Read(regs::reply::kOffset) == regs::resume_reply::word::kStale(true));
}

TEST_CASE_METHOD(Bench, "A block's refusal becomes the command's result") {
  Put(rtl().transport_reply_i, sv::TransportReply{.busy = true});
  CHECK(Command(Opcode::kFreeKey, 7) == Result::kBusy);
  Put(rtl().cq_reply_i, sv::CqReply{.result = static_cast<uint32_t>(Result::kNotFound)});
  CHECK(Command(Opcode::kDestroyCq, 7) == Result::kNotFound);
}

}  // namespace
}  // namespace belfry::bench
