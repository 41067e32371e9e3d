// What becomes of a GID and a hop limit on their way into a frame.
#include <arpa/inet.h>
#include <netinet/ip.h>

#include <array>
#include <cstring>
#include <optional>
#include <set>

#include "tests/system/cm/bench.h"

namespace belfry::cm {
namespace {

using namespace std::chrono_literals;
using driver::HostIp;
using workloads::Endpoint;
using workloads::Node;

constexpr uint32_t kQkey = workloads::Path{}.qkey;

ibv_gid Gid(const char* text) {
  ibv_gid gid{};
  REQUIRE(inet_pton(AF_INET6, text, gid.raw) == 1);
  return gid;
}

ibv_ah_attr PathTo(const ibv_gid& gid, uint8_t hop_limit = 1) {
  return {.grh = {.dgid = gid, .hop_limit = hop_limit}, .is_global = 1, .port_num = 1};
}

int MoveToRtr(const Endpoint& end, const ibv_ah_attr& path, uint32_t peer_qpn) {
  ibv_qp_attr attributes{
      .qp_state = IBV_QPS_RTR, .path_mtu = IBV_MTU_1024, .dest_qp_num = peer_qpn, .ah_attr = path};
  return ibv_modify_qp(end.qp.get(), &attributes,
                       IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                           IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
}

struct Datagrams : Booted {
  Datagrams() {
    sender.qp.Connect({}, 0, {});
    receiver.qp.Connect({}, 0, {});
    receiver.qp.PostReceive(0, {receiver.buffer.Sge(0, 1024)});
  }

  // Whether the receiver gets the datagram.
  bool Arrives(ibv_ah_attr path, uint32_t qpn = workloads::kMulticastQpn) {
    const auto address = workloads::Own(ibv_create_ah(near.pd(), &path), ibv_destroy_ah, "an AH");
    sender.qp.Post({.sges = {sender.buffer.Sge(0, 8)}, .to = {address.get(), qpn, kQkey}});
    sender.send_cq.Await();
    Wait(20us);
    return receiver.receive_cq.Poll().has_value();
  }

  Node near{simulation, 0};
  Node far{simulation, 1};
  Endpoint sender{near, {.type = IBV_QPT_UD}, 4096};
  Endpoint receiver{far, {.type = IBV_QPT_UD}, 4096};
};

TEST_CASE_METHOD(Datagrams, "a hop limit of 0 becomes the default TTL, for every kind of path") {
  constexpr size_t kTtlAt = 14 + offsetof(iphdr, ttl);
  const auto [hop_limit, ttl] = GENERATE(table<uint8_t, int>({{0, 64}, {1, 1}, {255, 255}}));
  std::multiset<int> sent;
  simulation.system().hooks().on_frame = [&](unsigned host, auto frame) {
    if (host == 0) sent.insert(frame[kTtlAt]);
  };
  CHECK(Arrives(PathTo(far.gid(), hop_limit), receiver.qp.number()));
  Arrives(PathTo(Gid("::ffff:239.1.2.3"), hop_limit));
  Endpoint connected(near, {}, 4096);
  connected.qp.ToInit({});
  REQUIRE(MoveToRtr(connected, PathTo(far.gid(), hop_limit), 0x700) == 0);
  connected.qp.ToRts({});
  connected.qp.Post({});
  Wait(20us);
  simulation.system().hooks().on_frame = nullptr;
  CHECK(sent == std::multiset{ttl, ttl, ttl});
}

TEST_CASE_METHOD(Datagrams, "multicast GIDs that differ in any byte are different groups") {
  const auto [joined_text, other_text] =
      GENERATE(table<const char*, const char*>({{"ff12:1::42", "ff12:2::42"},
                                                {"ff12::42", "ff15::42"},
                                                {"ff12::100:42", "ff12::200:42"},
                                                {"ff12::42", "::ffff:239.0.0.66"},
                                                {"::ffff:239.1.2.3", "ff0e::ffff:239.1.2.3"},
                                                {"::ffff:239.1.2.3", "::ffff:224.129.2.3"}}));
  CAPTURE(joined_text, other_text);
  const ibv_gid joined = Gid(joined_text);
  const ibv_gid other = Gid(other_text);
  REQUIRE(ibv_attach_mcast(receiver.qp.get(), &joined, 0) == 0);
  CHECK(!Arrives(PathTo(other)));
  CHECK(ibv_detach_mcast(receiver.qp.get(), &other, 0) == EINVAL);
  CHECK(Arrives(PathTo(joined)));
  CHECK(ibv_detach_mcast(receiver.qp.get(), &joined, 0) == 0);
}

TEST_CASE("no two multicast GIDs share a group, although their hashes collide") {
  constexpr uint64_t kGids = 30000;  // some 27 pairs of them have the same 24-bit hash
  driver::Subnet subnet;
  std::set<uint32_t> groups;
  ibv_gid gid = Gid("ff12::");
  for (uint64_t i = 0; i < 2 * kGids; ++i) {
    gid.global.interface_id = i % kGids;
    groups.insert(subnet.AddressOf(gid, nullptr));
  }
  CHECK(groups.size() == kGids);
  CHECK_THROWS(subnet.AddressOf(workloads::GidOf(*groups.begin()), nullptr));
}

TEST_CASE_METHOD(Datagrams, "a group lasts until the last context that named it has closed") {
  ibv_ah_attr path = PathTo(Gid("ff12::77"));
  const uint32_t address = driver::Subnet().AddressOf(path.grh.dgid, nullptr);
  ibv_ah_attr by_address = PathTo(workloads::GidOf(address));
  std::array<std::optional<workloads::Node>, 2> users;
  for (unsigned host = 0; host < users.size(); ++host) {
    REQUIRE(ibv_destroy_ah(ibv_create_ah(users.at(host).emplace(simulation, host).pd(), &path)) ==
            0);
  }
  for (auto& user : users) {
    CHECK((ibv_create_ah(near.pd(), &by_address) == nullptr && errno == EADDRINUSE));
    user.reset();
  }
  CHECK(ibv_create_ah(near.pd(), &by_address) != nullptr);
}

TEST_CASE_METHOD(Datagrams, "a path to an address that no host has is refused") {
  simulation.device(1).subnet().SetHosts({HostIp(0), HostIp(1)});
  const auto [text, error] = GENERATE(table<const char*, int>({{"::ffff:127.88.0.3", EHOSTUNREACH},
                                                               {"::ffff:192.0.2.1", EHOSTUNREACH},
                                                               {"::ffff:0.0.0.0", EHOSTUNREACH},
                                                               {"fe80::1", EINVAL},
                                                               {"::", EINVAL}}));
  CAPTURE(text);
  ibv_ah_attr path = PathTo(Gid(text));
  CHECK((ibv_create_ah(near.pd(), &path) == nullptr ? errno : 0) == error);
  Endpoint connected(near, {}, 4096);
  connected.qp.ToInit({});
  CHECK(MoveToRtr(connected, path, 4) == error);
  CHECK(MoveToRtr(connected, PathTo(far.gid()), 4) == 0);
}

}  // namespace
}  // namespace belfry::cm
