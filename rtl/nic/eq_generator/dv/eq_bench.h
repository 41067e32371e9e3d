// Drives the EQ generator, and reads its rings as a driver would.
#pragma once

#include "Veq_bench_top.h"
#include "rtl/nic/cqe_writer/dv/cq_bench.h"
#include "sw/abi/eqe.h"

namespace belfry::bench {

namespace msix = nic_regs::msix;

class EqBench : public CqBench<Veq_bench_top> {
 public:
  struct AsyncEvent {
    unsigned type;
    unsigned resource;
  };
  struct Eqe {
    uint32_t type;
    uint32_t resource;
    uint32_t subtype = 0;
    bool operator==(const Eqe&) const = default;
  };

  explicit EqBench(unsigned seed = 1) : CqBench(seed) { Reset(sv::kClearCycles); }

  static uint64_t EqRing(unsigned eq) { return 0x7'0000'1000 + 0x100000ULL * eq; }
  static uint64_t CqRing(unsigned cq) { return 0x9'0000'1000 + 0x10000ULL * cq; }
  static uint64_t MessageAddress(unsigned vector) { return 0xfee0'0000 + 0x14ULL * vector; }

  // Vector 15 - eq serves the EQ, and its message is the vector's number.
  void CreateEq(unsigned eq, unsigned log_entries) {
    const unsigned vector = 15 - eq;
    WriteRegister(msix::address::kOffset + msix::kStride * vector, MessageAddress(vector));
    WriteRegister(msix::control::kOffset + msix::kStride * vector, msix::control::kData(vector));
    CommandEq(true, eq, log_entries, vector);
  }

  void CommandEq(bool create, unsigned eq, unsigned log_entries = 2, unsigned vector = 0) {
    Put(rtl().eq_command_i,
        sv::EqCommand{.create = create,
                      .eq = eq,
                      .ring = {.page = EqRing(eq) / 4096, .log_entries = log_entries},
                      .msix_vector = vector});
    eq_command_offered_ = eq_command_running_ = true;
    RunUntil([&] { return !eq_command_running_; });
    readers_[eq] = {1U << log_entries, 1U << log_entries};
  }

  void CreateCq(unsigned cq, unsigned eq) {
    Expect({.op = sv::kCqCreate, .cq = cq, .ring = CqRing(cq), .eq = eq});
  }

  void Arm(unsigned cq, uint32_t index, bool solicited_only = false) {
    doorbells.push_back(
        {.cq = cq, .arm = true, .solicited_only = solicited_only, .index = index % 512});
  }

  void WriteRegister(uint32_t offset, uint64_t value, uint8_t strobe = 0xff) {
    Put(rtl().access_i,
        sv::Mmio{.write = true, .address = offset / 8, .strobe = strobe, .data = value});
    accessing_ = true;
    Step();
  }

  uint64_t ReadRegister(uint32_t offset) {
    Put(rtl().access_i, sv::Mmio{.address = offset / 8});
    accessing_ = true;
    Step();
    return read_data_;
  }

  // Takes the new entries of a 16-byte EQ, without ringing its doorbell.
  std::vector<Eqe> Poll(unsigned eq) {
    std::vector<Eqe> found;
    for (Reader& reader = readers_[eq];; ++reader.index) {
      const uint64_t slot = reader.index % reader.entries;
      const auto eqe = abi::Load<abi::Eqe>(
          memory.Read(EqRing(eq) + abi::Eqe::kBytes * slot, abi::Eqe::kBytes).data());
      if (eqe.owner() != reader.index / reader.entries % 8) return found;
      found.push_back({static_cast<uint32_t>(eqe.kind()), eqe.resource(), eqe.subtype()});
    }
  }

  void Release(unsigned eq, bool arm = true) {
    eq_doorbells.push_back({eq, arm, readers_[eq].index % (8 * readers_[eq].entries)});
  }

  // Lets the RTL finish, then polls and releases until the EQ stays empty.
  std::vector<Eqe> Drain(unsigned eq) {
    std::vector<Eqe> all;
    while (true) {
      Settle();
      const std::vector<Eqe> found = Poll(eq);
      if (found.empty()) return all;
      all.insert(all.end(), found.begin(), found.end());
      Release(eq);
    }
  }

  WriteSink eqes{memory};
  WriteSink messages{memory};
  std::deque<AsyncEvent> events;
  std::deque<sv::EqDoorbell> eq_doorbells;
  unsigned faults = 0;  // to offer, each with the value of rtl().fault_i
  uint64_t ignored_doorbells = 0;
  uint64_t dropped = 0;

 private:
  struct Reader {
    uint32_t entries;
    uint32_t index;
  };

  void Drive() override {
    CqBench::Drive();
    auto& top = rtl();
    top.event_valid_i = !events.empty();
    if (!events.empty()) {
      Put(top.event_i, sv::AsyncEvent{.kind = static_cast<sv::EventType>(events.front().type),
                                      .resource = events.front().resource});
    }
    top.eq_doorbell_valid_i = !eq_doorbells.empty();
    if (!eq_doorbells.empty()) Put(top.eq_doorbell_i, eq_doorbells.front());
    top.fault_valid_i = faults > 0 && top.fault_room_o;
    top.eq_command_valid_i = eq_command_offered_;
    top.access_valid_i = accessing_;
    top.eqe_ready_i = Chance(write_readiness) && top.rst_ni;
    top.message_ready_i = Chance(write_readiness) && top.rst_ni;
    // The bus gives one response a cycle.
    top.eqe_done_i = !top.write_done_i && eqes.Respond(now(), top.write_error_i);
    top.message_done_i =
        !top.write_done_i && !top.eqe_done_i && messages.Respond(now(), top.write_error_i);
  }

  void Sample() override {
    CqBench::Sample();
    auto& top = rtl();
    if (top.command_done_o) EndCommand();
    if (top.event_valid_i && top.event_ready_o) events.pop_front();
    if (top.eq_doorbell_valid_i && top.eq_doorbell_ready_o) eq_doorbells.pop_front();
    if (top.fault_valid_i && top.fault_ready_o) --faults;
    if (top.eq_command_ready_o) eq_command_offered_ = false;
    if (top.eq_command_done_o) eq_command_running_ = false;
    if (top.eqe_valid_o && top.eqe_ready_i) eqes.Take(top.eqe_o, now());
    if (top.message_valid_o && top.message_ready_i) messages.Take(top.message_o, now());
    const auto stats = Get<sv::EqStats>(top.stats_o);
    ignored_doorbells += stats.doorbells_ignored ? 1 : 0;
    dropped += stats.dropped ? 1 : 0;
    read_data_ = top.read_data_o;
    accessing_ = false;
  }

  bool Idle() override { return rtl().idle_o != 0 && rtl().time_i < rtl().deadline_o; }

  std::array<Reader, sv::kNumEqs> readers_{};
  bool eq_command_offered_ = false;
  bool eq_command_running_ = false;
  bool accessing_ = false;
  uint64_t read_data_ = 0;
};

}  // namespace belfry::bench
