// DCQCN in whole systems.
#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "sw/driver/nic_regs.h"
#include "sw/workloads/stream.h"
#include "tests/system/rig.h"

namespace belfry::test {
namespace {

namespace dcqcn = nic_regs::dcqcn;

constexpr tb::Fabric kEthernet = tb::Fabric::kEthernet;

TEST_CASE("a marked packet draws a CNP like a ConnectX's, and an unmarked one none") {
  Rig rig({.system = {.fabric = kEthernet}});
  Scripted peer(rig);
  Data cnp;
  rig.hooks().choose_fate = [&](unsigned /*sender*/, std::span<const uint8_t> frame) {
    if (frame[kBthAt] == kCnp) cnp.assign(frame.begin(), frame.end());
    return tb::FrameFate{.drop = true};
  };
  Packet write = peer.Rdma(kWriteOnly, Scripted::In(0), 0, 4, MakeData(1, 4));
  write.traffic_class = kEct0;
  peer.Send(write);
  CHECK(peer.ExpectAnswer(kAck, Scripted::In(0)).traffic_class == kEct0);
  peer.ExpectSilence();

  write.psn = Scripted::In(1);
  write.traffic_class = kCongested;
  peer.Send(write);
  CHECK(peer.Drain().size() == 2);
  // As in Scapy's capture of a ConnectX-4 Lx.
  REQUIRE(cnp.size() == 74);
  CHECK((cnp[kIpAt + 1] == 0xc2 && BigEndian(cnp, kUdpAt, 2) == 0));
  Data transport = {0x81, 0, 0xff, 0xff, 0x40, 0, 0, Scripted::kPeerQpn};
  transport.resize(28);
  CHECK(Same(std::span(cnp).subspan(kBthAt, 28), transport));
  CHECK((rig.first.Counter("rx_ecn_marked") == 1 && rig.first.Counter("cnps_sent") == 1));
}

TEST_CASE("only a QP's own peer can slow it, and on the NTB nobody") {
  const bool ethernet = GENERATE(true, false);
  Rig rig({.system = {.fabric = ethernet ? kEthernet : tb::Fabric::kNtb}});
  Scripted peer(rig);
  Data foreign = peer.FrameOf({.opcode = kCnp});
  foreign[kIpAt + 15] ^= 1;
  Seal(foreign);
  rig.simulation.system().InjectFrame(0, foreign);
  peer.ExpectSilence();
  CHECK((rig.first.Counter("rx_bad_qp") == 1 && rig.first.Counter("cnps_received") == 0));
  CHECK(rig.simulation.system().nic_deadline() == tb::kNever);
  peer.Send({.opcode = kCnp});
  peer.ExpectSilence();
  CHECK((rig.first.Counter("rx_bad_qp") == 1 && rig.first.Counter("cnps_received") == 1));
  CHECK((rig.simulation.system().nic_deadline() != tb::kNever) == ethernet);
}

double RateOf(const Stream& stream) {
  return static_cast<double>(stream.checked_bytes()) / static_cast<double>(stream.cycles());
}

TEST_CASE("a QP that CNPs hold back keeps its rate, and leaves the rest of the wire to another") {
  const Operation operation = GENERATE(Operation::kWrite, Operation::kRead);
  const bool reads = operation == Operation::kRead;
  Rig rig({.system = {.fabric = kEthernet}});
  // Host 0 sends the payload. Its rates fall to an eighth at once, and stay there.
  hal::Registers& registers = rig.simulation.host(0).nic();
  registers.Write64(dcqcn::decrease::kOffset,
                    dcqcn::decrease::kFirstAlpha(0xffff) | dcqcn::decrease::kLeastRate(0x2000));
  registers.Write64(dcqcn::increase::kOffset,
                    dcqcn::increase::kPeriod(4095) | dcqcn::increase::kBurst(256));
  Node& requester = reads ? rig.second : rig.first;
  Node& responder = reads ? rig.first : rig.second;
  Stream held(requester, responder, {.operation = operation, .size = 16384, .messages = 1000});
  Stream other(requester, responder, {.operation = operation, .size = 16384, .messages = 100});

  std::optional<uint32_t> victim;  // as the frames name it
  rig.hooks().choose_fate = [&](unsigned sender, std::span<const uint8_t> frame) {
    const uint32_t qpn = Parse(frame).value_or(PacketView{}).qpn;
    if (sender == 0 && !victim) victim = qpn;
    return tb::FrameFate{.mark = sender == 0 && qpn == victim};
  };
  rig.simulation.RunUntil([&] { return held.Pump(), false; }, 6000);
  rig.sent[0].clear();
  RunStream(rig.simulation, other);
  const auto victims = std::ranges::count(rig.sent[0], victim.value_or(0), &SentPacket::qpn);
  const double share = static_cast<double>(victims) * 66 / static_cast<double>(other.cycles());
  CAPTURE(share, RateOf(other));
  CHECK((share > 0.11 && share < 0.14));
  CHECK(RateOf(other) > 49);
}

TEST_CASE("CNPs go and come over IPv6 and on a VLAN") {
  cli::Simulation simulation(
      {.system = {.hosts = 3, .fabric = kEthernet, .ipv6 = true, .vlan = 7}});
  CHECK(RunNamed(simulation, "incast", {{"iters", "24"}}).passed());
  simulation.RunFor(2000);
  const uint64_t received =
      simulation.Counter(1, "cnps_received") + simulation.Counter(2, "cnps_received");
  CHECK((received > 0 && received == simulation.Counter(0, "cnps_sent")));
}

// Five senders for 2 million cycles, on links of 2 us.
Outcome Incast(bool pfc) {
  return Passes({.system = {.hosts = 6,
                            .fabric = kEthernet,
                            .link_delay = 500,
                            .switch_buffer = 512 << 10,
                            .pfc = pfc}},
                "incast", {{"size", "4096"}, {"cycles", "2000000"}});
}

TEST_CASE("an incast settles at equal shares of the link, and then drops nothing") {
  const bool pfc = GENERATE(false, true);
  const Outcome outcome = Incast(pfc);
  CHECK(outcome.figure("second_half_bytes_per_cycle") >= 55);
  CHECK(outcome.figure("second_half_spread") <= 20);
  CHECK(outcome.figure(pfc ? "drops" : "second_half_drops") == 0);
}

}  // namespace
}  // namespace belfry::test
