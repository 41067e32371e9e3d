// The link layer on the whole machine, with no RDMA driver.
#include "sw/ntb/link.h"

#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <vector>

#include "sw/base/random.h"
#include "tb/system.h"
#include "tests/support/catch.h"

namespace belfry::ntb {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t Cycles(hal::Duration duration) {
  return static_cast<uint64_t>(duration.count()) / tb::kNanosecondsPerCycle;
}

tb::Options Machine(unsigned hosts, uint64_t seed = 1) {
  tb::Options options;
  options.hosts = hosts;
  options.seed = seed;
  options.random_state = true;
  options.watchdog_seconds = 1000;
  return options;
}

struct Rig {
  explicit Rig(const tb::Options& options)
      : system(options), links(options.hosts), changes(options.hosts) {}

  Link& Load(unsigned host) {
    links[host].reset();
    links[host] = std::make_unique<Link>(
        system.host(host), LinkOptions{.mac = {2, 0, 0, 0, 0, static_cast<uint8_t>(host + 1)}});
    links[host]->OnChange([this, host](bool up) { changes[host].push_back(up); });
    return *links[host];
  }

  bool AllUpWithin(hal::Duration limit) {
    const auto up = [&](const auto& link) { return link->peers_up() == links.size() - 1; };
    return system.RunUntil([&] { return std::ranges::all_of(links, up); }, Cycles(limit));
  }

  void StartAll() {
    for (unsigned host = 0; host < links.size(); ++host) Load(host);
    for (const auto& link : links) link->Start();
    REQUIRE(AllUpWithin(1ms));
  }

  void Wait(hal::Duration duration) { system.RunFor(Cycles(duration)); }
  PeerStatus Status(unsigned host, unsigned peer) {
    return links[host]->Peers()[peer < host ? peer : peer - 1];
  }
  uint32_t Refused(unsigned host, std::string_view reason) {
    return ReadRefusals(system.host(host)).Count(reason);
  }

  tb::System system;
  std::vector<std::unique_ptr<Link>> links;
  std::vector<std::vector<bool>> changes;
};

TEST_CASE("every link is up within a millisecond, and stays up") {
  const unsigned hosts = GENERATE(2U, 3U, 6U);
  Rig rig(Machine(hosts));
  rig.StartAll();
  rig.Wait(10s);
  for (unsigned host = 0; host < hosts; ++host) {
    CHECK(rig.changes[host] == std::vector{true});
    CHECK(ReadRefusals(rig.system.host(host)).reasons.empty());
    const PeerStatus status = rig.Status(host, (host + 1) % hosts);
    CHECK(status.times_up == 1);
    CHECK(status.pings_sent >= 100);  // one in 100 ms
    CHECK(status.pings_sent <= 110);
    CHECK(status.pings_heard >= 41);  // one in 240 ms
    CHECK(status.ping_misses == 0);
  }
}

TEST_CASE("a peer that starts 700 seconds late links up at once") {
  const unsigned early = GENERATE(0U, 1U);
  const bool probed_early = GENERATE(false, true);
  const unsigned late = 1 - early;
  Rig rig(Machine(2));
  rig.Load(early).Start();
  if (probed_early) rig.Load(late);
  rig.Wait(700s);
  CHECK(rig.changes[early].empty());
  CHECK(rig.Status(early, late).pings_sent == 0);

  (probed_early ? *rig.links[late] : rig.Load(late)).Start();
  CHECK(rig.AllUpWithin(1ms));
  CHECK(rig.system.evaluated_cycles() < 50'000);
  for (const unsigned host : {early, late}) {
    CHECK(ReadRefusals(rig.system.host(host)).reasons.empty());
  }
}

TEST_CASE("a silent peer is given up after ten polls, and taken back when it speaks") {
  Rig rig(Machine(3));
  rig.StartAll();
  rig.links[2]->SetSilent(true);
  rig.Wait(2300ms);
  CHECK(rig.links[0]->peers_up() == 2);
  rig.Wait(400ms);
  CHECK(rig.links[0]->peers_up() == 1);
  CHECK(rig.Status(0, 2).state == LinkState::kStart);
  CHECK(rig.Status(0, 2).ping_misses == 10);
  rig.Wait(20s);
  CHECK(rig.Status(0, 2).timeouts == 1);
  CHECK(rig.changes[0] == std::vector{true});  // host 1 is still there

  rig.links[2]->SetSilent(false);
  CHECK(rig.AllUpWithin(1ms));
  CHECK(rig.Status(0, 1).times_up == 1);
}

TEST_CASE("both ends hear of a link that drops, stops or is loaded again") {
  Rig rig(Machine(2));
  rig.StartAll();
  const auto down = [&] { return !rig.links[0]->up(); };
  SECTION("the wire") {
    rig.system.SetLinkUp(1, false);
    REQUIRE(rig.system.RunUntil([&] { return down() && !rig.links[1]->up(); }, Cycles(100us)));
    rig.Wait(5s);
    rig.system.SetLinkUp(1, true);
  }
  SECTION("Stop") {
    rig.links[1]->Stop();
    REQUIRE(rig.system.RunUntil(down, Cycles(100us)));
    rig.links[1]->Start();
  }
  SECTION("a new driver, before the peer has looked") {
    rig.Load(1).Start();
    REQUIRE(rig.system.RunUntil(down, Cycles(100us)));
  }
  CHECK(rig.AllUpWithin(1ms));
  CHECK(rig.changes[0] == std::vector{true, false, true});
  CHECK(rig.Refused(0, "inactive_window") == 0);
}

TEST_CASE("a drop too short to be seen does not stall the handshake, wherever it falls") {
  Rig rig(Machine(2));
  rig.StartAll();
  for (uint64_t delay = 0; delay < 8000; delay += 40) {
    CAPTURE(delay);
    rig.links[1]->Stop();
    rig.Wait(100us);
    rig.links[1]->Start();
    rig.system.RunFor(delay);
    rig.system.SetLinkUp(0, false);
    rig.system.RunFor(40);
    rig.system.SetLinkUp(0, true);
    rig.Wait(100us);
    REQUIRE(rig.AllUpWithin(0s));
  }
  CHECK(rig.Refused(0, "link_down") > 0);
  CHECK(rig.Refused(1, "link_down") > 0);
}

TEST_CASE("a hundred flaps leave the heap as it was") {
  Rig rig(Machine(3));
  rig.StartAll();
  const auto heap_after = [&](int flaps) {
    for (int flap = 0; flap < flaps; ++flap) {
      rig.system.SetLinkUp(1, false);
      rig.Wait(100ms);
      rig.system.SetLinkUp(1, true);
      if (!rig.AllUpWithin(1ms)) FAIL("flap " << flap << " did not end");
      rig.changes[1].clear();
    }
    return mallinfo2().uordblks;
  };
  const size_t warm = heap_after(20);
  CHECK(heap_after(100) < warm + 100 * 32);  // less than one smallest block a flap
  CHECK(rig.Status(0, 1).times_up == 121);
}

TEST_CASE("the links settle after any run of faults, whatever their timing") {
  const uint64_t seed = GENERATE(range(1U, 9U));
  CAPTURE(seed);
  tb::Options options = Machine(2 + static_cast<unsigned>(seed % 3), seed);
  options.memory_jitter = 100;
  options.back_pressure = 0.2;
  Rig rig(options);
  Random random(seed);
  for (unsigned host = 0; host < options.hosts; ++host) rig.Load(host).Start();

  for (int fault = 0; fault < 25; ++fault) {
    rig.system.RunFor(random.Next() % (1U << random.Next() % 14));
    const auto host = static_cast<unsigned>(random.Next() % options.hosts);
    const uint64_t duration = 1 + random.Next() % (1U << random.Next() % 13);
    switch (random.Next() % 3) {
      case 0:
        rig.system.SetLinkUp(host, false);
        rig.system.RunFor(duration);
        rig.system.SetLinkUp(host, true);
        break;
      case 1:
        rig.links[host]->Stop();
        rig.system.RunFor(duration);
        rig.links[host]->Start();
        break;
      default:
        rig.links[host]->SetSilent(true);
        rig.system.RunFor(duration);
        rig.links[host]->SetSilent(false);
    }
  }
  rig.Wait(1ms);
  REQUIRE(rig.AllUpWithin(1ms));
  const auto changes = rig.changes;
  rig.Wait(3s);
  CHECK(rig.AllUpWithin(0s));
  CHECK(rig.changes == changes);
}

}  // namespace
}  // namespace belfry::ntb
