// QP1 and the ARP mailbox on the RTL.
#include <string>
#include <utility>
#include <vector>

#include "sw/cm/agents.h"
#include "sw/cm/nic_port.h"
#include "tests/system/cm/bench.h"

namespace belfry::cm {
namespace {

using namespace std::chrono_literals;
using driver::HostIp;

constexpr MadClass kTestClass{0x40, 1, 0x123456};

struct Started : Booted {
  Started() { stack.Start(); }
  MadLayer& Mads(unsigned host) { return stack.mads(simulation.device(host)); }
  std::optional<Mad> Ask(const Mad& request, unsigned host) {
    std::optional<Mad> answer;
    bool done = false;
    MadAgent agent(Mads(0));
    agent.SendRequest(request, {HostIp(host)}, 1ms, [&](const Mad* response) {
      if (response != nullptr) answer = *response;
      done = true;
    });
    simulation.RunUntil([&] { return done; });
    return answer;
  }

  driver::Counters unused = simulation.device(1).ObjectCounts();
  Stack& stack = simulation.management();
};

TEST_CASE_METHOD(Started, "a client's MADs reach it intact, from another host or from its own") {
  const unsigned host = GENERATE(0, 1);
  const MadAgent echo(Mads(host), kTestClass, [&](const Mad& mad, const MadAddress& from) {
    CHECK(from.ip == HostIp(0));
    echo.Send(ResponseTo(mad).Put(field::kVendorData, mad.View(field::kVendorData)), from);
  });
  std::vector<uint8_t> data(216);
  for (size_t i = 0; i < data.size(); ++i) data[i] = static_cast<uint8_t>(i + 1);
  const Mad answer =
      Ask(MakeMad(kTestClass, Method::kGet, 5).Put(field::kVendorData, data), host).value();
  CHECK(std::ranges::equal(answer.View(field::kVendorData), data));
  CHECK(simulation.Counter(0, "tx_frames") + simulation.Counter(1, "tx_frames") == 2);
}

TEST_CASE_METHOD(Started, "the performance agent reports the RTL's counters") {
  CHECK(TextIn(Ask(MakeMad(kPingClass, Method::kGet, 0), 1).value(), field::kVendorData) ==
        "belfry1");
  const Mad counters =
      Ask(MakeMad(kPerformanceClass, Method::kGet, 0x1d).Set(field::kPortSelect, 1), 1).value();
  CHECK(counters.Get(field::extended::kRcvPackets) == 2);
  CHECK(counters.Get(field::extended::kRcvData) == 2 * 322 / 4);
  CHECK(counters.Get(field::extended::kXmitPackets) == 1);
}

TEST_CASE_METHOD(Started,
                 "MADs that nobody takes, and datagrams that are no MADs, return to the pool") {
  constexpr size_t kMads = NicPort::kPoolBuffers + 44;
  const MadAgent sender(Mads(0));
  for (size_t i = 0; i < kMads; ++i)
    sender.Send(MakeMad(kTestClass, Method::kSend, 0), {HostIp(1)});

  workloads::Node node(simulation, 0);
  workloads::Endpoint other(node, {.type = IBV_QPT_UD}, 4096);
  other.qp.Connect({}, 0, {.qkey = kManagementQkey});
  const auto address = node.AddressOf(workloads::GidOf(HostIp(1)));
  for (const size_t size : {0, 255, 4096}) {
    other.qp.Post({.sges = {other.buffer.Sge(0, size)}, .to = {address.get(), 1, kManagementQkey}});
  }
  Wait(1ms);
  CHECK(Mads(1).unclaimed() == kMads);
  CHECK(stack.port(simulation.device(1)).free_buffers() == NicPort::kPoolBuffers);
  CHECK(stack.port(simulation.device(0)).unsent() == 0);
  CHECK(Ask(MakeMad(kPingClass, Method::kGet, 0), 1));
}

TEST_CASE_METHOD(Started, "a port can stop and start under MAD traffic, and leaves nothing") {
  const MadAgent sender(Mads(0));
  for (int round = 0; round < 4; ++round) {
    for (int i = 0; i < 20; ++i) sender.Send(MakeMad(kPingClass, Method::kGet, 0), {HostIp(1)});
    Wait(2us * round);
    stack.Stop(simulation.device(1));
    CHECK(simulation.device(1).ObjectCounts() == unused);
    CHECK(!Ask(MakeMad(kPingClass, Method::kGet, 0), 1));
    CHECK(Ask(MakeMad(kPingClass, Method::kGet, 0), 0));
    stack.Start();
    CHECK(Ask(MakeMad(kPingClass, Method::kGet, 0), 1));
  }
  CHECK(simulation.Counter(1, "commands_failed") == 0);
}

// ---- ARP: the frames are RFC 826's, between 192.0.2.2 and 192.0.2.1 at 52:54:00:12:34:56 --------

tb::Frame Hex(std::string_view text) {
  tb::Frame frame;
  for (size_t i = 0; i < text.size(); i += text[i] == ' ' ? 1 : 2) {
    if (text[i] != ' ') frame.push_back(std::stoi(std::string(text.substr(i, 2)), nullptr, 16));
  }
  return frame;
}

tb::Frame Padded(tb::Frame frame) {
  frame.resize(60);
  return frame;
}

struct Wired : Booted {
  static constexpr uint32_t kPeer = 0xc0000201;

  explicit Wired(const tb::Options& system = {})
      : Booted({.system = system,
                .address = 0xc0000202,
                .ethernet = "a test",
                .ipv6_address = IpAddress({0x20010db8, 0, 0}, 2)}) {
    simulation.system().hooks().on_ethernet_frame = [this](unsigned /*host*/, auto frame) {
      left.emplace_back(frame.begin(), frame.end());
    };
  }
  void Give(std::string_view frame) {
    simulation.system().InjectEthernetFrame(0, Hex(frame));
    Wait(50us);
  }

  std::vector<tb::Frame> left;
};

TEST_CASE_METHOD(Wired, "an ARP request is answered if it is for the port") {
  Give(
      "ffffffffffff 525400123456 0806 0001 0800 06 04 0001 525400123456 c0000201 000000000000 "
      "c0000209");
  CHECK(left.empty());
  for (int again = 0; again < 2; ++again) {
    Give(
        "ffffffffffff 525400123456 0806 0001 0800 06 04 0001 525400123456 c0000201 000000000000 "
        "c0000202");
    REQUIRE(std::exchange(left, {}) ==
            std::vector<tb::Frame>{Padded(Hex("525400123456 0200c0000202 0806 0001 0800 06 04 0002 "
                                              "0200c0000202 c0000202 525400123456 c0000201"))});
  }
  CHECK(simulation.device(0).FindNeighbour(kPeer) == 0);
  CHECK(simulation.Counter(0, "rx_malformed") + simulation.Counter(0, "rx_truncated") == 0);
}

TEST_CASE_METHOD(Wired, "a MAD waits for ARP, and then goes to the address that was found") {
  simulation.management().Start();
  const MadAgent sender(simulation.management().mads(simulation.device(0)));
  sender.Send(MakeMad(kPingClass, Method::kGet, 0), {kPeer});
  Wait(20ms);
  REQUIRE(std::exchange(left, {}) ==
          std::vector<tb::Frame>{
              Padded(Hex("ffffffffffff 0200c0000202 0806 0001 0800 06 04 0001 0200c0000202 "
                         "c0000202 000000000000 c0000201"))});
  Give(
      "0200c0000202 525400123456 0806 0001 0800 06 04 0002 525400123456 c0000201 0200c0000202 "
      "c0000202");
  Wait(20ms);
  REQUIRE(left.size() == 1);
  CHECK(tb::Frame(left[0].begin(), left[0].begin() + 14) == Hex("525400123456 0200c0000202 0800"));
}

TEST_CASE_METHOD(Wired, "an address that nobody claims is unreachable after three requests") {
  CHECK(simulation.device(0).FindNeighbour(kPeer) == EINPROGRESS);
  Wait(3100ms);
  CHECK(simulation.device(0).FindNeighbour(kPeer) == EHOSTUNREACH);
  CHECK(left.size() == 3);
}

TEST_CASE_METHOD(Wired, "ARP frames slip between those of a long write") {
  workloads::Node near(simulation, 0);
  workloads::Node far(simulation, 1);
  workloads::Pair pair(near, far, {}, {.mtu = GENERATE(4096U, 256U)}, 1 << 19);
  pair.a.qp.Post({.opcode = IBV_WR_RDMA_WRITE,
                  .sges = {pair.a.buffer.Sge(0, 1 << 19)},
                  .remote = pair.b.buffer.At(0)});
  for (uint32_t i = 0; i < 20; ++i) {
    simulation.device(0).FindNeighbour(kPeer + 10 + i);
    simulation.RunFor(101);
  }
  CHECK(pair.a.send_cq.Await().status == IBV_WC_SUCCESS);
  CHECK(left.size() == 20);
  CHECK(simulation.Counter(0, "retransmitted_packets") == 0);
}

TEST_CASE("on a VLAN, ARP is tagged, and a request on another VLAN is not answered") {
  Wired wired({.vlan = 5});
  const std::string request =
      "0806 0001 0800 06 04 0001 525400123456 c0000201 000000000000 c0000202";
  for (const char* tag : {"", "8100 0006 ", "8100 6005 "}) {
    wired.Give("ffffffffffff 525400123456 " + (tag + request));
  }
  CHECK(wired.left == std::vector<tb::Frame>{
                          Padded(Hex("525400123456 0200c0000202 8100 0005 0806 0001 0800 06 04 "
                                     "0002 0200c0000202 c0000202 525400123456 c0000201"))});
}

// ---- Neighbour discovery: RFC 4861's frames, between 2001:db8::2 and 2001:db8::1 ----------------

const std::string kOwn6 = " 20010db8000000000000000000000002 ";
const std::string kPeer6 = " 20010db8000000000000000000000001 ";
const std::string kOwnGroup = " ff0200000000000000000001ff000002 ";

TEST_CASE("a sound neighbour solicitation for the port is answered") {
  const bool tagged = GENERATE(false, true);
  Wired wired({.ipv6 = true, .vlan = static_cast<uint16_t>(tagged ? 5 : 0)});
  const std::string ip = std::string(tagged ? "8100 0005 " : "") + "86dd 60000000 ";
  const auto solicit = [&](const char* hop_limit, const char* checksum, const std::string& target) {
    wired.Give("3333ff000002 525400123456 " + ip + "0020 3a" + hop_limit + kPeer6 + kOwnGroup +
               "8700" + checksum + "00000000" + target + "0101 525400123456");
    return std::exchange(wired.left, {});
  };
  CHECK(solicit("ff", "976c", kOwn6).empty());
  CHECK(solicit("fe", "976b", kOwn6).empty());
  CHECK(solicit("ff", "976a", "20010db9000000000000000000000002").empty());
  CHECK(solicit("ff", "976b", kOwn6) ==
        std::vector<tb::Frame>{Hex("525400123456 0200c0000202 " + ip + "0020 3aff" + kOwn6 +
                                   kPeer6 + "8800 c870 60000000" + kOwn6 + "0201 0200c0000202")});
  CHECK(wired.simulation.device(0).FindNeighbour({{0x20010db8, 0, 0}, 1}) == 0);

  // A host that tests whether the address is free has none of its own, so all nodes are told.
  wired.Give("3333ff000002 525400123456 " + ip + "0018 3aff" + std::string(32, '0') + kOwnGroup +
             "8700 4ceb 00000000" + kOwn6);
  CHECK(wired.left ==
        std::vector<tb::Frame>{Hex("333300000001 0200c0000202 " + ip + "0020 3aff" + kOwn6 +
                                   "ff020000000000000000000000000001 8800 3727 20000000" + kOwn6 +
                                   "0201 0200c0000202")});
}

TEST_CASE("a MAD waits for neighbour discovery, and then goes to the address that was found") {
  Wired wired({.ipv6 = true});
  wired.simulation.management().Start();
  const MadAgent sender(wired.simulation.management().mads(wired.simulation.device(0)));
  sender.Send(MakeMad(kPingClass, Method::kGet, 0), {IpAddress({0x20010db8, 0, 0}, 1)});
  wired.Wait(20ms);
  REQUIRE(std::exchange(wired.left, {}) ==
          std::vector<tb::Frame>{Hex("3333ff000001 0200c0000202 86dd 60000000 0020 3aff" + kOwn6 +
                                     "ff0200000000000000000001ff000001 8700 5a26 00000000" +
                                     kPeer6 + "0101 0200c0000202")});
  wired.Give("0200c0000202 525400123456 86dd 60000000 0020 3aff" + kPeer6 + kOwn6 +
             "8800 05b8 60000000" + kPeer6 + "0201 525400123456");
  wired.Wait(20ms);
  REQUIRE(wired.left.size() == 1);
  CHECK(tb::Frame(wired.left[0].begin(), wired.left[0].begin() + 14) ==
        Hex("525400123456 0200c0000202 86dd"));
}

}  // namespace
}  // namespace belfry::cm
