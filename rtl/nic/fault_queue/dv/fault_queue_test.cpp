#include <fmt/core.h>

#include <bit>
#include <string>

#include "Vfault_queue.h"
#include "rtl/dv/bench.h"
#include "rtl_types/fault_queue_pkg.h"
#include "rtl_types/host_pkg.h"
#include "sw/abi/page_fault.h"

namespace belfry::bench {
namespace {

// sv::PageFault, with the defaults that most cases want.
struct Fault {
  unsigned qp = 16;
  sv::FaultSide side = sv::kFaultGather;
  bool in_wqe = true;
  bool write = false;
  bool shared = false;
  unsigned srq = 0;
  uint32_t wqe = 0;
  uint32_t key = 0x1234;
  uint64_t va = 0x7f00'0000'1000;
  uint32_t length = 64;
  uint32_t committed = 0;
  unsigned packet_length = 0;
};

// The subtype, a colon, and EQE bytes 32 to 59 in hexadecimal.
std::string Event(std::string text) {
  std::erase(text, ' ');
  return text;
}

class Bench : public Clocked<Vfault_queue> {
 public:
  Bench() {
    rtl().transport_scheme_i = 0;
    rtl().pages_before_i = 0;
    rtl().pages_after_i = 15;
    rtl().event_room_i = 1;
    Reset(sv::kClearCycles);
  }

  void Settle() {
    Step();
    RunUntil([&] { return faults.empty() && rtl().idle_o; });
  }

  std::string Raise(const Fault& fault) {
    events.clear();
    faults.push_back(fault);
    Settle();
    return events.size() == 1 ? events[0] : "not one event";
  }

  // True if the token named an open fault.
  bool Resume(uint64_t token) { return !Execute(false, 0, token); }
  void Cancel(unsigned qp) { Execute(true, qp, 0); }

  std::deque<Fault> faults;
  std::vector<std::string> events;  // as text, for the cases that hold them to mlx5's bytes
  std::vector<abi::FaultEqe> eqes;

 private:
  bool Execute(bool cancel, unsigned qp, uint64_t token) {
    Put(rtl().command_i, sv::FaultCommand{.cancel = cancel, .qp = qp, .token = token});
    commanding_ = true;
    RunUntil([&] { return !commanding_; });
    return stale_;
  }

  void Drive() override {
    auto& top = rtl();
    top.fault_valid_i = !faults.empty();
    if (!faults.empty()) {
      const Fault& next = faults.front();
      Put(top.fault_i, sv::PageFault{.qp = next.qp,
                                     .side = next.side,
                                     .in_wqe = next.in_wqe,
                                     .write = next.write,
                                     .shared = next.shared,
                                     .srq = next.srq,
                                     .wqe = next.wqe,
                                     .key = next.key,
                                     .va = next.va,
                                     .length = next.length,
                                     .committed = next.committed,
                                     .packet_length = next.packet_length});
    }
    top.command_valid_i = commanding_;
    top.event_ready_i = Chance(0.5);
  }

  void Sample() override {
    auto& top = rtl();
    if (top.fault_valid_i && top.fault_ready_o) faults.pop_front();
    if (top.command_done_o) {
      commanding_ = false;
      stale_ = top.command_stale_o != 0;
    }
    if (!top.event_valid_o || !top.event_ready_i) return;
    const auto event = Get<sv::FaultEvent>(top.event_o);
    std::string text = std::to_string(event.subtype) + ":";
    for (size_t word = event.data.size(); word-- > 0;)
      text += fmt::format("{:08X}", event.data[word]);
    events.push_back(text);
    // The details are the EQE's last words before its owner's, with their first byte at the top.
    auto word = eqes.emplace_back().words.rbegin();
    for (const uint32_t details : event.data) *++word = __builtin_bswap32(details);
  }

  bool Idle() override { return rtl().idle_o != 0; }

  bool commanding_ = false;
  bool stale_ = false;
};

TEST_CASE_METHOD(Bench, "MEMORY events have mlx5's bytes, with a token above 2^32") {
  CHECK(Raise({}) == Event("2: 80 00 000F 0000 0001 00000040 00001000 00001234 00007F0000001000"));

  rtl().pages_before_i = 0x102;
  rtl().pages_after_i = 0x304;
  CHECK(Raise({.va = 0x7f00'0000'1fff, .length = 0x1002}) ==
        Event("2: 80 00 0304 0102 0002 00000040 00003000 00001234 00007F0000001000"));
  CHECK(Raise({.qp = 1023,
               .side = sv::kFaultReadData,
               .in_wqe = false,
               .va = 0xfff,
               .length = 1U << 31}) ==
        Event("2: 80 00 0304 0102 0001 00000FFF 80001000 00001234 0000000000000000"));
  // A receive demands the packet in hand, not the whole buffer.
  CHECK(
      Raise(
          {.side = sv::kFaultIncoming, .va = 0x1800, .length = 1U << 30, .packet_length = 4096}) ==
      Event("2: 80 00 0304 0102 0001 00000042 00002000 00001234 0000000000001000"));
}

TEST_CASE_METHOD(Bench, "WQE events have mlx5's bytes") {
  rtl().transport_scheme_i = 1;
  CHECK(Raise({.wqe = 0x1234, .committed = 0x2000}) ==
        Event("0: 00002000 0000 1234 0000 0000 00001040 0000000000000000 01 000040"));
  CHECK(Raise({.side = sv::kFaultResponse, .write = true, .wqe = 2}) ==
        Event("0: 00000000 0000 0002 0000 0000 00001041 0000000000000000 03 000040"));
  CHECK(Raise({.side = sv::kFaultIncoming, .write = true, .wqe = 6, .packet_length = 1024}) ==
        Event("0: 00000000 0000 0006 0000 0400 00001042 0000000000000000 02 000040"));
  CHECK(Raise({.side = sv::kFaultIncoming,
               .write = true,
               .shared = true,
               .srq = 3,
               .wqe = 0x7ff0001}) ==
        Event("0: 00000000 07FF 0001 0000 0000 00002042 0000000000000000 00 00000E"));
}

TEST_CASE_METHOD(Bench, "RDMA events have mlx5's bytes, and describe the whole operation") {
  rtl().transport_scheme_i = 1;
  CHECK(Raise({.side = sv::kFaultIncoming,
               .in_wqe = false,
               .write = true,
               .va = 0x7f00'0000'3000,
               .length = 0x500,
               .committed = 0x1800,
               .packet_length = 256}) ==
        Event("1: 00001800 00001234 0000 0100 00001D00 00007F0000001800 06 001042"));
  CHECK(Raise({.side = sv::kFaultReadData, .in_wqe = false}) ==
        Event("1: 00000000 00001234 0000 0000 00000040 00007F0000001000 04 001043"));
  CHECK_FALSE(Resume(0x002043));
  CHECK(Resume(0x001043));
  CHECK(Resume(0x001042));
}

TEST_CASE_METHOD(Bench, "A late, repeated or invented resume does nothing") {
  CHECK_FALSE(Resume(0x40));
  Raise({});
  CHECK_FALSE(Resume(0x1'00000041));
  CHECK_FALSE(Resume(0x1'00100040));
  CHECK(Resume(0x1'00000040));
  CHECK_FALSE(Resume(0x1'00000040));
  Raise({});
  CHECK_FALSE(Resume(0x1'00000040));
  CHECK(Resume(0x2'00000040));
}

TEST_CASE_METHOD(Bench, "Cancelling closes every side of that QP, reported or not") {
  Raise({.side = sv::kFaultReadData});
  rtl().event_room_i = 0;
  faults = {{.side = sv::kFaultGather},
            {.side = sv::kFaultResponse},
            {.side = sv::kFaultIncoming},
            {.qp = 17}};
  Settle();
  Cancel(16);
  events.clear();
  rtl().event_room_i = 1;
  Settle();
  CHECK(events.size() == 1);
  for (uint64_t side = 0; side < 4; ++side) CHECK_FALSE(Resume(0x1'00000040 + side));
  CHECK(Resume(0x1'00000044));
}

TEST_CASE_METHOD(Bench, "Behind a full EQ every side of every QP can fault, twice") {
  rtl().event_room_i = 0;
  for (unsigned i = 0; i < 2 * 4096; ++i) {
    faults.push_back({.qp = i / 4 % 1024, .side = static_cast<sv::FaultSide>(i % 4), .key = i});
  }
  CHECK(RunUntil([&] { return faults.empty(); }) < 3 * 2 * 4096);
  CHECK(events.empty());
  rtl().event_room_i = 1;
  Settle();
  REQUIRE(events.size() == 4096);
  for (uint64_t slot = 0; slot < 4096; ++slot) {
    REQUIRE(eqes.at(slot).memory_token() ==
            std::bit_cast<uint64_t>(abi::FaultToken()
                                        .set_side(static_cast<abi::FaultSide>(slot % 4))
                                        .set_qp(slot / 4)
                                        .set_generation(2)));
    REQUIRE(eqes.at(slot).memory_key() == 4096 + slot);
  }
}

}  // namespace
}  // namespace belfry::bench
