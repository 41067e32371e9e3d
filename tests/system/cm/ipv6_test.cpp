// IPv6 and VLAN tags, from verbs and rdma_cm down to the frames.
#include <algorithm>
#include <array>
#include <cerrno>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "sw/abi/gid.h"
#include "tests/system/cm/bench.h"

namespace belfry::cm {
namespace {

using namespace std::chrono_literals;
using workloads::CmId;
using workloads::Endpoint;
using workloads::Node;
using workloads::Owned;

constexpr uint32_t kQkey = workloads::Path{}.qkey;
constexpr const char* kNear = "fd88::7f58:1";
constexpr const char* kFar = "fd88::7f58:2";

IpAddress Ip(const std::string& text) { return IpAddress::Parse(text).value_or(IpAddress{}); }

ibv_ah_attr PathTo(const IpAddress& ip, uint8_t gid_index = 1) {
  return {.grh = {.dgid = abi::GidOf(ip),
                  .sgid_index = gid_index,
                  .hop_limit = 9,
                  .traffic_class = 0x68},
          .sl = 5,
          .is_global = 1,
          .port_num = 1};
}

struct DualStack : Booted {
  explicit DualStack(uint16_t vlan = 0) : Booted({.system = {.ipv6 = true, .vlan = vlan}}) {
    simulation.system().hooks().on_frame = [this](unsigned host, auto frame) {
      if (host == 0) sent.assign(frame.begin(), frame.end());
    };
    sender.qp.Connect({}, 0, {});
    receiver.qp.Connect({}, 0, {});
    receiver.qp.PostReceive(0, {receiver.buffer.Sge(0, 7), receiver.buffer.Sge(7, 1024)});
  }
  ~DualStack() { simulation.system().hooks().on_frame = nullptr; }
  DualStack(const DualStack&) = delete;
  DualStack& operator=(const DualStack&) = delete;

  Owned<ibv_ah> Handle(ibv_ah_attr path) {
    return workloads::Own(ibv_create_ah(near.pd(), &path), ibv_destroy_ah, "ibv_create_ah");
  }
  int ErrorOf(ibv_ah_attr path) {
    ibv_ah* const handle = ibv_create_ah(near.pd(), &path);
    return handle == nullptr ? errno : ibv_destroy_ah(handle);
  }
  std::optional<ibv_wc> Send(const Owned<ibv_ah>& to, uint32_t qpn = workloads::kMulticastQpn) {
    sender.qp.Post({.sges = {sender.buffer.Sge(0, 8)}, .to = {to.get(), qpn, kQkey}});
    sender.send_cq.Await();
    Wait(20us);
    return receiver.receive_cq.Poll();
  }
  [[nodiscard]] roce::PacketView Sent() const {
    return roce::Parse(sent).value_or(roce::PacketView{});
  }

  Node near{simulation, 0};
  Node far{simulation, 1};
  Endpoint sender{near, {.type = IBV_QPT_UD}, 4096};
  Endpoint receiver{far, {.type = IBV_QPT_UD, .sges = 2}, 4096};
  tb::Frame sent;  // host 0's latest
};

TEST_CASE_METHOD(DualStack, "GID 0 stays IPv4, and GID 1 is the IPv6 address") {
  std::array<ibv_gid_entry, 3> table{};
  REQUIRE(ibv_query_gid_table(far.context(), table.data(), table.size(), 0) == 2);
  CHECK(abi::IpOf(table[0].gid).Text() == "127.88.0.2");
  CHECK(abi::IpOf(table[1].gid).Text() == kFar);
  CHECK((table[1].gid_index == 1 && table[1].gid_type == IBV_GID_TYPE_ROCE_V2));
  CHECK(ibv_query_gid_table(far.context(), table.data(), 1, 0) == -EINVAL);
  CHECK(ibv_query_gid_ex(far.context(), 1, 2, table.data(), 0) == ENODATA);
  CHECK(ibv_query_gid_ex(far.context(), 1, 3, table.data(), 0) == EINVAL);
}

TEST_CASE("a datagram has its path's fields, and its GRH leads back to the sender") {
  const bool ipv6 = GENERATE(false, true);
  const uint16_t vlan = GENERATE(0, 4094);
  DualStack hosts(vlan);
  const IpAddress from = Ip(ipv6 ? kNear : "127.88.0.1");
  const IpAddress to = Ip(ipv6 ? kFar : "127.88.0.2");
  ibv_wc arrival = hosts.Send(hosts.Handle(PathTo(to, ipv6 ? 1 : 0)), hosts.receiver.qp.number())
                       .value_or(ibv_wc{});
  REQUIRE(arrival.byte_len == 48);
  CHECK(arrival.sl == (ipv6 ? 1 : 2));
  const roce::PacketView packet = hosts.Sent();
  CHECK((packet.source() == from && packet.destination() == to));
  CHECK((packet.vlan == vlan && packet.pcp == (vlan != 0 ? 5 : 0)));
  CHECK((packet.hop_limit == 9 && packet.traffic_class == 0x68));

  const size_t ip_at = vlan != 0 ? 18 : 14;
  tb::Frame expected(ipv6 ? 0 : 20);
  expected.insert(expected.end(), &hosts.sent[ip_at], &hosts.sent[ip_at + (ipv6 ? 40 : 20)]);
  const auto grh = hosts.receiver.buffer.bytes(0, 40);
  CHECK(std::ranges::equal(grh, expected));
  ibv_ah_attr back{};
  REQUIRE(ibv_init_ah_from_wc(hosts.far.context(), 1, &arrival,
                              reinterpret_cast<ibv_grh*>(grh.data()), &back) == 0);
  CHECK((abi::IpOf(back.grh.dgid) == from && back.grh.sgid_index == (ipv6 ? 1 : 0)));
  CHECK(back.grh.traffic_class == 0x68);
}

TEST_CASE("a connection takes frames only from its peer's whole address, on the port's VLAN") {
  DualStack hosts(7);
  const bool ipv6 = GENERATE(false, true);
  const IpAddress peer = Ip(ipv6 ? "2001:db8:1:2:3:4:7f58:c8" : "127.88.0.200");
  Endpoint end(hosts.near, {}, 4096);
  end.qp.Connect(abi::GidOf(peer), 0x77, {});
  const auto writes = [&](const IpAddress& from, uint16_t vlan) {
    const workloads::Remote place = end.buffer.At(0);
    roce::Packet packet{.opcode = roce::kWriteOnly,
                        .psn = workloads::Path{}.receive_psn,
                        .payload = {0x5a},
                        .address = place.address,
                        .key = place.key,
                        .length = 1,
                        .qpn = end.qp.number(),
                        .vlan = vlan};
    packet.SetAddresses(from, Ip(from.ipv6() ? kNear : "127.88.0.1"));
    hosts.simulation.system().InjectFrame(0, roce::BuildFrame(packet));
    hosts.Wait(20us);
    return end.buffer.bytes(0, 1)[0] == 0x5a;
  };
  for (const char* other : {"2001:db9:1:2:3:4:7f58:c8", "2001:db8:1:3:3:4:7f58:c8",
                            "2001:db8:1:2:3:5:7f58:c8", "2001:db8:1:2:3:4:7f58:c9", "::7f58:c8",
                            ipv6 ? "127.88.0.200" : "2001:db8:1:2:3:4:7f58:c8"}) {
    CHECK(!writes(Ip(other), 7));
  }
  CHECK(hosts.near.Counter("rx_bad_qp") == 6);
  CHECK((!writes(peer, 0) && !writes(peer, 8)));
  CHECK(hosts.near.Counter("rx_misaddressed") == 2);
  CHECK(writes(peer, 7));
  CHECK((hosts.Sent().acknowledge() && hosts.Sent().destination() == peer));
}

TEST_CASE_METHOD(DualStack, "a member of an ffxx:: group hears it over IPv6 and over IPv4") {
  const IpAddress group = Ip("ff12:1:2:3:4:5:6:7");
  const ibv_gid gid = abi::GidOf(group);
  REQUIRE(ibv_attach_mcast(receiver.qp.get(), &gid, 0) == 0);
  for (const char* other :
       {"ff15:1:2:3:4:5:6:7", "ff12:1:2:9:4:5:6:7", "ff12:1:2:3:4:9:6:7", "ff12:1:2:3:4:5:6:9"}) {
    CHECK(!Send(Handle(PathTo(Ip(other)))));
  }
  CHECK(Send(Handle(PathTo(group))));
  CHECK((Sent().destination() == group && roce::DestinationMac(sent) == 0x3333'0006'0007));
  receiver.qp.PostReceive(0, {receiver.buffer.Sge(0, 1024)});
  CHECK(Send(Handle(PathTo(group, 0))));
  CHECK(!Sent().ipv6);
  receiver.qp.PostReceive(0, {receiver.buffer.Sge(0, 1024)});
  REQUIRE(ibv_detach_mcast(receiver.qp.get(), &gid, 0) == 0);
  CHECK(!Send(Handle(PathTo(group))));
}

TEST_CASE_METHOD(DualStack, "a path whose GIDs differ in family, or that no host has, is refused") {
  simulation.device(0).subnet().SetHosts({driver::HostIp(0), driver::HostIp(1)});
  CHECK(ErrorOf(PathTo(Ip(kFar))) == 0);
  CHECK(ErrorOf(PathTo(Ip(kFar), 0)) == EINVAL);
  CHECK(ErrorOf(PathTo(Ip(kFar), 2)) == EINVAL);
  CHECK(ErrorOf(PathTo(Ip("127.88.0.2"))) == EINVAL);
  CHECK(ErrorOf(PathTo(Ip("::"))) == EINVAL);
  CHECK(ErrorOf(PathTo(Ip("fd88::7f58:3"))) == EHOSTUNREACH);
  CHECK(ErrorOf(PathTo(Ip("fd89::7f58:2"))) == EHOSTUNREACH);
}

TEST_CASE_METHOD(DualStack, "a full table of prefixes gives away only those that nothing uses") {
  const auto stranger = [](uint32_t number) { return IpAddress({0x20010db8, 0, number}, 1); };
  workloads::Pair pair(near, far);
  std::deque<Owned<ibv_ah>> handles;
  for (uint32_t number = 0; ErrorOf(PathTo(stranger(number))) == 0; ++number) {
    handles.push_back(Handle(PathTo(stranger(number))));
  }
  CHECK(handles.size() == 1022);  // beside IPv4's and the pair's
  CHECK(ErrorOf(PathTo(stranger(5000))) == ENOMEM);
  CHECK(ErrorOf(PathTo({stranger(3).prefix, 2})) == 0);
  handles.erase(handles.begin() + 7);
  handles.push_back(Handle(PathTo(stranger(5000))));
  for (const auto& [handle, number] : {std::pair{6, 6}, {7, 8}, {1021, 5000}}) {
    Send(handles.at(handle), 4);
    CHECK(Sent().destination() == stranger(number));
  }
  pair.a.qp.Post({.opcode = IBV_WR_RDMA_WRITE});
  CHECK(pair.a.send_cq.Await().status == IBV_WC_SUCCESS);
}

TEST_CASE("rdma_cm gives a request to a listener of its family") {
  const auto [bound, as_ipv6, destination, arrives] =
      GENERATE(table<const char*, bool, const char*, bool>({{kNear, true, kNear, true},
                                                            {"0.0.0.0", true, kNear, true},
                                                            {"0.0.0.0", true, "127.88.0.1", true},
                                                            {"0.0.0.0", false, kNear, false},
                                                            {"127.88.0.1", true, kNear, false},
                                                            {kNear, true, "127.88.0.1", false}}));
  CAPTURE(bound, as_ipv6, destination);
  Booted hosts({.system = {.ipv6 = true}});
  workloads::CmClient program(hosts.simulation);
  workloads::CmChannel channel(program);
  const CmId listener(channel);
  program.Call("bind",
               request::Bind{.id = listener.handle(), .source = {Ip(bound), 99}, .ipv6 = as_ipv6});
  program.Call("listen", request::Listen{.id = listener.handle()});
  const IpAddress source = Ip(Ip(destination).ipv6() ? kFar : "127.88.0.2");
  CmId client(channel);
  client.ResolveAddress({source, 0}, {Ip(destination), 99});
  channel.Await(RDMA_CM_EVENT_ADDR_RESOLVED);
  client.ResolveRoute();
  channel.Await(RDMA_CM_EVENT_ROUTE_RESOLVED);
  program.Call("connect", request::Connect{.id = client.handle(), .parameters = {.qpn = 8}});
  const workloads::CmEvent event = channel.Await();
  REQUIRE(event.type == (arrives ? RDMA_CM_EVENT_CONNECT_REQUEST : RDMA_CM_EVENT_REJECTED));
  if (!arrives) return;
  CHECK((event.route.source.ip == Ip(destination) && event.route.destination.ip == source));
}

TEST_CASE("each of a host's addresses has its own ports, and an id keeps to one family") {
  Booted hosts({.system = {.ipv6 = true}});
  workloads::CmClient program(hosts.simulation);
  workloads::CmChannel channel(program);
  std::deque<CmId> ids;
  const auto bind = [&](const char* text) {
    return program.driver().Call(request::Bind{.id = ids.emplace_back(channel).handle(),
                                               .source = {Ip(text), 99},
                                               .ipv6 = Ip(text).ipv6()});
  };
  CHECK(bind(kNear) == 0);
  CHECK(bind("0.0.0.0") == 0);
  CHECK(bind(kNear) == EADDRINUSE);
  CHECK(bind("fd88::7f58:3") == EADDRNOTAVAIL);
  CHECK(program.driver().Call(request::ResolveAddress{
            .id = ids.front().handle(), .destination = {Ip("127.88.0.2"), 1}}) == EINVAL);
  ids.front().ResolveAddress({}, {Ip("fd88::7f58:3"), 1});
  channel.Await(RDMA_CM_EVENT_ADDR_ERROR, -EHOSTUNREACH);
}

}  // namespace
}  // namespace belfry::cm
