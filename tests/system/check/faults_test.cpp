// Each rule of the checks, broken. The pins of a good run are altered and shown to the checks: an
// output as faulty hardware would give it, or an input, so that the hardware seems to have misread.
#include <algorithm>
#include <bit>
#include <functional>
#include <map>
#include <string>

#include "sw/abi/cqe.h"
#include "sw/abi/eqe.h"
#include "sw/abi/page_table.h"
#include "sw/abi/wqe.h"
#include "sw/driver/nic_regs.h"
#include "tb/check/run_checker.h"
#include "tb/record/pin_reader.h"
#include "tests/support/program.h"
#include "tests/system/rig.h"

namespace belfry::test {
namespace {

namespace in = tb::in;
namespace out = tb::out;
using Place = tb::FailureSite::Place;
using tb::Pins;

constexpr uint32_t kSendPsn = 0x100;
// AXI ids, from docs/ports.md.
constexpr unsigned kSendWqeReads = 0;
constexpr unsigned kPayloadReads = 1;
constexpr unsigned kTableReads = 2;
constexpr unsigned kReceiveWqeReads = 3;
constexpr unsigned kPayloadWrites = 0;
constexpr unsigned kCqeWrites = 1;
constexpr unsigned kEqeWrites = 2;

// Host 0 makes one request of each kind to host 1, each in a phase of its own.
class GoodRun {
 public:
  GoodRun() {
    Rig rig({.system = {.out = folder_ / "run"}, .max_page_size = kPage});
    const Path path = {.mtu = 1024, .send_psn = kSendPsn};
    starts_["connect"] = rig.cycle();
    Pair pair(rig.first, rig.second, {.inline_bytes = 64}, path);
    Endpoint& a = pair.a;
    Endpoint& b = pair.b;
    qpn = a.qp.number();
    Fill(a.buffer.bytes(), 1);
    Fill(b.buffer.bytes(), 2);
    const auto phase = [&](const char* name, const Request& request, unsigned count = 1) {
      if (TakesReceive(request.opcode)) b.qp.PostReceive(0, {b.buffer.Sge(30'000, 3000)});
      rig.Settle();
      starts_[name] = rig.cycle();
      for (unsigned i = 0; i < count; ++i) a.qp.Post(request);
      for (unsigned i = 0; i < count; ++i) Completes(a.send_cq, 0);
      rig.Settle();
    };
    a.send_cq.Arm();
    phase("write", {0, IBV_WR_RDMA_WRITE, {a.buffer.Sge(5, 3000)}, b.buffer.At(64)});
    phase("send", {.opcode = IBV_WR_SEND_WITH_IMM, .sges = {a.buffer.Sge(4096, 2500)}});
    phase("read", {0, IBV_WR_RDMA_READ, {a.buffer.Sge(8192, 3000)}, b.buffer.At(8192)}, 3);
    phase("atomic", {.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
                     .sges = {a.buffer.Sge(0, 8)},
                     .remote = b.buffer.At(0),
                     .compare_add = 3});
    phase("inline", {.sges = {a.buffer.Sge(0, 32)}, .flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE});
    rig.hooks().filter_frame = [count = 0](unsigned sender, tb::Frame&) mutable {
      return sender != 0 || ++count != 2;
    };
    phase("loss", {0, IBV_WR_RDMA_WRITE, {a.buffer.Sge(5, 4000)}, b.buffer.At(40'000)});
    rig.simulation.system().Close();
  }

  struct Verdict {
    std::string message = "no failure";
    uint64_t cycle = 0;
    uint64_t altered = tb::kNever;  // the cycle in which the pins first were
    unsigned host = 0;
    tb::FailureSite site;
  };
  // Returns whether it has altered the pins. `write_id` is that of the write burst under way.
  using Alter = std::function<bool(Pins& pins, unsigned write_id)>;

  // Alters a host's pins from the start of a phase: once, or from then on.
  Verdict Check(const std::string& phase, unsigned host, const Alter& alter, bool once) const {
    struct Sink : tb::EventSink, Verdict {
      void Add(const tb::Event& event) override {
        if (event.kind != tb::EventKind::kFailureSite) return;
        host = event.host;
        std::memcpy(&site, event.bytes.data(), sizeof(site));
      }
    } verdict;
    tb::Environment environment{.recorder = &verdict};
    check::RunChecker checker(environment);
    tb::ChunkReader record(folder_ / "run");
    unsigned write_id = 0;
    for (tb::PinReader reader(record); reader.Next() && !environment.failure;) {
      std::vector<Pins> pins(reader.pins().begin(), reader.pins().end());
      environment.cycle = reader.cycle();
      if (pins[host].out.bits & out::kWriteAddress) write_id = pins[host].out.write_address.id;
      if (reader.cycle() >= starts_.at(phase) && (!once || verdict.altered == tb::kNever) &&
          alter(pins[host], write_id)) {
        verdict.altered = std::min(verdict.altered, reader.cycle());
      }
      checker.Watch(pins);
    }
    if (environment.failure) {
      verdict.message = environment.failure->what();
      verdict.cycle = environment.failure->cycle();
    }
    return verdict;
  }

  uint32_t qpn = 0;

 private:
  Scratch folder_;
  std::map<std::string, uint64_t> starts_;
};

const GoodRun& Run() {
  static const GoodRun run;
  return run;
}

GoodRun::Verdict Fails(const std::string& text, const std::string& phase, unsigned host,
                       const GoodRun::Alter& alter, bool once = true) {
  GoodRun::Verdict verdict = Run().Check(phase, host, alter, once);
  CHECK(verdict.altered != tb::kNever);
  CHECK_THAT(verdict.message, ContainsSubstring(text));
  return verdict;
}

template <typename Layout>
void Change(tb::Line& line, size_t at, const std::function<void(Layout&)>& change) {
  auto layout = abi::Load<Layout>(&line[at]);
  change(layout);
  abi::Store(&line[at], layout);
}

GoodRun::Alter OnRead(unsigned id, const std::function<void(tb::Line&)>& change) {
  return [=](Pins& pins, unsigned /*write_id*/) {
    if (!(pins.TakenInputs() & in::kReadData) || pins.in.read_data.response.id != id) return false;
    change(pins.in.read_data.data);
    return true;
  };
}

GoodRun::Alter OnWrite(unsigned id, const std::function<void(tb::Beat&)>& change) {
  return [=](Pins& pins, unsigned write_id) {
    if (!(pins.TakenOutputs() & out::kWriteData) || write_id != id) return false;
    change(pins.out.write_data);
    return true;
  };
}

GoodRun::Alter MoveWrite(unsigned id, uint64_t bytes) {
  return [=](Pins& pins, unsigned write_id) {
    if (!(pins.TakenOutputs() & out::kWriteAddress) || write_id != id) return false;
    pins.out.write_address.address += bytes;
    return true;
  };
}

GoodRun::Alter OnCqe(const std::function<void(abi::Cqe&)>& change) {
  return OnWrite(kCqeWrites, [=](tb::Beat& beat) { Change(beat.data, 0, change); });
}

// A send WQE of one SGE fills a beat, and this one is the first that the NIC reads.
GoodRun::Alter OnWqe(const std::function<void(abi::SendWqe&)>& change) {
  return OnRead(kSendWqeReads, [=](tb::Line& line) { Change(line, 0, change); });
}

GoodRun::Alter OnArgument(uint64_t offset, const nic_regs::Field& field, uint64_t from,
                          uint64_t to) {
  return [=](Pins& pins, unsigned /*write_id*/) {
    tb::MmioWrite& write = pins.in.mmio_write;
    if (!(pins.in.bits & in::kMmioData) || write.offset != offset ||
        field.Get(write.data) != from) {
      return false;
    }
    write.data = (write.data & ~field.Mask()) | field(to);
    return true;
  };
}

bool WithholdAnswers(Pins& pins, unsigned /*write_id*/) {
  if (!(pins.in.bits & in::kWriteResponse) || pins.in.write_response.id != kPayloadWrites) {
    return false;
  }
  pins.in.bits &= ~in::kWriteResponse;
  return true;
}

void FlipBit(tb::Line& line) { line[20] ^= 4; }
void FlipBitOfBeat(tb::Beat& beat) { FlipBit(beat.data); }

TEST_CASE("a wrong byte is traced to its packet, and to the place where it first differed") {
  CHECK(Run()
            .Check(
                "connect", 0, [](Pins&, unsigned) { return false; }, true)
            .message == "no failure");
  const auto of_first_packet = [](const GoodRun::Verdict& verdict, unsigned host, Place place) {
    CHECK((verdict.host == host && verdict.site.place == place));
    CHECK((verdict.site.requester_host == 0 && verdict.site.requester_qpn == Run().qpn));
    CHECK(verdict.site.psn == kSendPsn);
  };
  // The buffer starts 5 bytes into its first beat.
  of_first_packet(Fails("host 0's NIC sent a wrong byte: payload byte 15 ", "write", 0,
                        OnRead(kPayloadReads, FlipBit)),
                  0, Place::kFrameSent);

  const auto in_switch =
      Fails("the switch changed a byte: byte 84 ", "write", 1, [](Pins& pins, unsigned) {
        if (!(pins.out.bits & out::kRx) || !(pins.out.bits & out::kRxInFrame)) return false;
        FlipBit(pins.out.rx.data);
        return true;
      });
  of_first_packet(in_switch, 1, Place::kFrameReceived);
  CHECK(in_switch.cycle == in_switch.altered);

  const auto in_write = Fails("host 1's NIC wrote a wrong byte: payload byte 20 ", "write", 1,
                              OnWrite(kPayloadWrites, FlipBitOfBeat));
  of_first_packet(in_write, 1, Place::kDmaWrite);
  CHECK(in_write.cycle == in_write.altered);
}

TEST_CASE("the payload of every kind of request is followed") {
  Fails("sent a wrong byte", "send", 0, OnRead(kPayloadReads, FlipBit));
  Fails("sent a wrong byte", "read", 1, OnRead(kPayloadReads, FlipBit));
  Fails("sent a wrong byte", "inline", 0,
        OnRead(kPayloadReads, [](tb::Line& line) { line[40] ^= 1; }));
  const auto flip_last = [](tb::Beat& beat) { beat.data[std::bit_width(beat.keep) - 1] ^= 1; };
  Fails("wrote a wrong byte", "send", 1, OnWrite(kPayloadWrites, flip_last));
  Fails("wrote a wrong byte", "read", 0, OnWrite(kPayloadWrites, flip_last));
  Fails("wrote a wrong byte", "atomic", 0, OnWrite(kPayloadWrites, flip_last));
  Fails("did not write the result there", "atomic", 1, OnWrite(kPayloadWrites, flip_last));
  const auto other_word = [](Pins& pins, unsigned /*write_id*/) {
    pins.in.read_data.data[0] ^= 1;
    return (pins.in.bits & in::kReadData) != 0;
  };
  Fails(
      "which it did not read from there", "atomic", 1,
      [&](Pins& pins, unsigned id) {
        const unsigned reader = pins.in.read_data.response.id;
        return (reader == 6 || reader == 8) && other_word(pins, id);
      },
      false);
}

TEST_CASE("payload must come from, and go to, the address that the request names") {
  const std::string not_read = "sent payload that it did not read from where the request says";
  Fails(not_read, "write", 0, OnRead(kSendWqeReads, [](tb::Line& line) {
          Change<abi::WqeSge>(line, 32, [](auto& sge) { sge.set_address(sge.address() + 4096); });
        }));
  Fails(not_read, "write", 0, OnRead(kTableReads, [](tb::Line& line) {
          Change<abi::PageTableEntry>(line, 0, [](auto& entry) { entry.set_page(1); });
        }));
  const std::string not_named = "which the request does not name";
  Fails(not_named, "write", 1, MoveWrite(kPayloadWrites, kPage));
  Fails(not_named, "read", 0, MoveWrite(kPayloadWrites, kPage));
  // Each packet has the WQE read, and any one true copy would justify the writes.
  Fails(not_named, "send", 1,
        OnRead(kReceiveWqeReads,
               [](tb::Line& line) {
                 Change<abi::WqeSge>(line, 16, [](auto& sge) { sge.set_key(sge.key() ^ 1); });
               }),
        false);
  // The write's last byte is not the last of its beat.
  Fails("that no packet asks for", "write", 1, [](Pins& pins, unsigned write_id) {
    uint64_t& lanes = pins.out.write_data.keep;
    if (!(pins.out.bits & out::kWriteData) || write_id != kPayloadWrites || lanes == UINT64_MAX) {
      return false;
    }
    lanes = lanes << 1 | 1;
    return true;
  });
}

TEST_CASE("an ACK or a CQE must find every byte in memory") {
  const auto drop_byte =
      OnWrite(kPayloadWrites, [](tb::Beat& beat) { beat.keep &= beat.keep - 1; });
  Fails("acknowledged a packet whose payload is not all in memory", "write", 1, drop_byte);
  Fails("acknowledged a packet whose payload is not all in memory", "write", 1, WithholdAnswers,
        false);
  Fails("completed a read or atomic whose data is not all in memory", "read", 0, drop_byte, false);
  Fails("is not all in", "send", 1, WithholdAnswers, false);
  Fails("not all in its WQE's buffers", "send", 1,
        OnCqe([](abi::Cqe& cqe) { cqe.set_receive_position(cqe.receive_position() + 32); }));
}

TEST_CASE("a request's headers must be those of its WQE") {
  Fails("whose R_Key is", "write", 0, OnWqe([](abi::SendWqe& wqe) { wqe.set_rdma_rkey(7); }));
  Fails("whose address is", "write", 0, OnWqe([](abi::SendWqe& wqe) { wqe.set_rdma_address(7); }));
  Fails("whose opcode is", "write", 0,
        OnWqe([](abi::SendWqe& wqe) { wqe.set_opcode(abi::WqeOpcode::kSend); }));
  Fails("whose immediate is", "send", 0,
        OnWqe([](abi::SendWqe& wqe) { wqe.set_send_immediate(7); }));
  Fails("whose solicited bit is", "send", 0,
        OnWqe([](abi::SendWqe& wqe) { wqe.set_solicited(true); }));
  Fails("a request that no WQE asks for", "write", 0,
        OnWqe([](abi::SendWqe& wqe) { wqe.set_psn(wqe.psn() + 1); }));
}

TEST_CASE("the rules of the wire") {
  namespace set_qp = nic_regs::set_qp;
  Fails("its ICRC is wrong", "write", 0, [](Pins& pins, unsigned /*write_id*/) {
    if (!(pins.out.bits & out::kTx) || !pins.out.tx.last) return false;
    pins.out.tx.data[std::bit_width(pins.out.tx.keep) - 1] ^= 1;
    return true;
  });
  Fails("skipped a PSN", "connect", 0,
        OnArgument(set_qp::send::kOffset, set_qp::send::kPsn, kSendPsn, kSendPsn - 1), false);
  Fails("than max_rd_atomic", "connect", 0,
        OnArgument(set_qp::control::kOffset, set_qp::control::kMaxRdAtomic, 16, 2), false);
  // The responder executes a request that is ahead of its PSN.
  Fails("that no packet asks for", "connect", 1,
        OnArgument(set_qp::receive::kOffset, set_qp::receive::kReceivePsn, kSendPsn, kSendPsn - 1),
        false);
  Fails("completed a request that is not acknowledged", "write", 0,
        OnCqe([](abi::Cqe& cqe) { cqe.set_armed_psn(cqe.armed_psn() + 1); }));
}

// Rebuilds the first frame of one beat with that opcode, on its way out of the NIC.
GoodRun::Alter OnSent(unsigned opcode, const std::function<void(Packet&)>& change) {
  return [=](Pins& pins, unsigned /*write_id*/) {
    if (!(pins.TakenOutputs() & out::kTx) || !pins.out.tx.last) return false;
    auto packet = ParseCopy(std::span(pins.out.tx.data).first(std::bit_width(pins.out.tx.keep)));
    if (!packet || packet->opcode != opcode) return false;
    change(*packet);
    std::ranges::copy(BuildFrame(*packet), pins.out.tx.data.begin());
    return true;
  };
}

TEST_CASE("the rules of selective repeat") {
  Fails("reported a gap that no packet has passed", "loss", 1,
        OnSent(kGapReport, [](Packet& report) { report.psn += 8; }));
  Fails("malformed gap report", "loss", 1,
        OnSent(kGapReport, [](Packet& report) { report.msn = 0; }));
  Fails("no QP that has agreed", "connect", 1,
        OnArgument(nic_regs::set_qp::control::kOffset, nic_regs::set_qp::control::kSelectiveRepeat,
                   1, 0),
        false);
  Fails("acknowledged a PSN that it has not received in order", "loss", 1,
        OnSent(kGapReport, [](Packet& report) {
          report.opcode = kAcknowledge;
          report.syndrome = kAck;
          ++report.psn;  // the packet that is kept
        }));
}

TEST_CASE("the rules of the rings") {
  const auto owner =
      Fails("wrong owner bits to CQ", "write", 0, OnCqe([](abi::Cqe& cqe) { cqe.set_owner(2); }));
  CHECK((owner.cycle == owner.altered && owner.site.place == Place::kCqe));
  Fails("where the next is slot 0", "write", 0, MoveWrite(kCqeWrites, abi::Cqe::kBytes));
  Fails("which is in no CQ", "write", 0, MoveWrite(kCqeWrites, uint64_t{1} << 40));
  Fails("than one whole entry", "write", 0,
        OnWrite(kCqeWrites, [](tb::Beat& beat) { beat.keep >>= 1; }));
  Fails("unknown type", "write", 0, OnCqe([](abi::Cqe& cqe) { cqe.set_kind(abi::CqeType::kNop); }));
  Fails("which is not that queue's", "write", 0,
        OnCqe([](abi::Cqe& cqe) { cqe.set_queue_id(cqe.queue_id() + 4); }));
  Fails("another length", "send", 1, OnCqe([](abi::Cqe& cqe) { cqe.set_receive_length(2499); }));
  Fails("another immediate", "send", 1, OnCqe([](abi::Cqe& cqe) { cqe.set_receive_immediate(1); }));
  Fails("wrong owner bits to EQ", "write", 0, OnWrite(kEqeWrites, [](tb::Beat& beat) {
          Change<abi::Eqe>(beat.data, std::countr_zero(beat.keep),
                           [](abi::Eqe& eqe) { eqe.set_owner(0); });
        }));
}

}  // namespace
}  // namespace belfry::test
