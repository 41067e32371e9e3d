// The workload `ntb-pingpong`: Linux's client of that name. A second after it is rung, each host
// sends its count to the next one and rings it.
#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "sw/workloads/ntb/ntb_workloads.h"

namespace belfry::workloads {
namespace {

using ntb::Driver;

constexpr hal::Duration kDelay = std::chrono::seconds(1);

constexpr Option kNtbPingpongOptions[] = {
    {"iters", Option::Kind::kNumber, "pings that each host receives", "10", 1, 1'000'000},
    kInterruptOption,
};

class Player {
 public:
  Player(hal::Host& host, Driver& driver) : host_(host), driver_(driver) {
    driver_.MaskDoorbells(Driver::kAllDoorbells);
    driver_.MaskMessages(Driver::kAllMessageBits);
    driver_.SetClient({.link_event = [this] { OnLink(); }, .doorbell_event = [this] { Pong(); }});
    driver_.LinkEnable();
  }

  ~Player() {
    driver_.SetClient({});
    driver_.MaskDoorbells(Driver::kAllDoorbells);
    driver_.LinkDisable();
  }
  Player(const Player&) = delete;
  Player& operator=(const Player&) = delete;

  [[nodiscard]] uint64_t count() const { return count_; }
  [[nodiscard]] uint64_t mistakes() const { return mistakes_; }

 private:
  [[nodiscard]] uint32_t doorbell() const { return 1U << driver_.port_number(); }

  void Wait() {
    driver_.MaskDoorbells(doorbell());
    timer_ = host_.StartTimer(kDelay, [this] { Ping(); });
  }

  // The next host is the live one with the next port number, round the ring.
  void OnLink() {
    const uint32_t live = driver_.LinksUp();
    next_.reset();
    for (unsigned peer = driver_.peer_count(); peer-- > 0;) {
      if ((live >> peer & 1) == 0) continue;
      const bool wraps = driver_.peer_port_number(peer) < driver_.port_number();
      if (!wraps || !next_ || driver_.peer_port_number(*next_) < driver_.port_number())
        next_ = peer;
    }
    timer_.reset();
    if (next_) Wait();
  }

  void Ping() {
    const unsigned peer = next_.value();
    driver_.SendMessage(peer, 0, static_cast<uint32_t>(count_));
    if ((driver_.ReadMessageStatus() & Driver::kMessageOutBits) != 0) ++mistakes_;
    driver_.Ring(1U << driver_.peer_port_number(peer));
    driver_.UnmaskDoorbells(doorbell());
  }

  void Pong() {
    if (driver_.ReadMessage(0).word != count_++) ++mistakes_;
    driver_.ClearMessageStatus(Driver::kAllMessageBits);
    Wait();
    driver_.ClearDoorbells(doorbell());
  }

  hal::Host& host_;
  Driver& driver_;
  std::optional<unsigned> next_;
  uint64_t count_ = 0;
  uint64_t mistakes_ = 0;
  std::unique_ptr<hal::Registration> timer_;
};

void RunPingpongAlone(Cluster& cluster, const Settings& settings, Outcome& outcome) {
  NtbDrivers drivers = LoadNtbDrivers(cluster, settings);
  RunNtbPingpong(cluster, drivers, settings.Number("iters"), outcome);
  uint64_t interrupts = 0;
  for (const auto& driver : drivers) interrupts += driver->interrupts();
  outcome.Measure("interrupts", "interrupts", static_cast<double>(interrupts));
}

}  // namespace

void RunNtbPingpong(Cluster& cluster, NtbDrivers& drivers, uint64_t rounds, Outcome& outcome) {
  std::deque<Player> players;
  for (unsigned host = 0; host < cluster.hosts(); ++host) {
    players.emplace_back(cluster.host(host), *drivers[host]);
  }
  for (uint64_t round = 1; round <= rounds; ++round) {
    const auto behind = [&](const Player& player) { return player.count() < round; };
    if (!cluster.RunUntil([&] { return std::ranges::none_of(players, behind); },
                          CyclesOf(7 * kDelay))) {
      throw Failure(fmt::format("ping-pong: host {} was not rung in round {}",
                                std::ranges::find_if(players, behind) - players.begin(), round));
    }
  }
  uint64_t mistakes = 0;
  for (const Player& player : players) mistakes += player.mistakes();
  outcome.Expect("ping-pong", mistakes == 0,
                 fmt::format("{} rounds, {} counts wrong or lost", rounds, mistakes));
}

const Workload kNtbPingpong = {
    .name = "ntb-pingpong",
    .description = "the hosts pass counts round a ring, by message and doorbell",
    .options = kNtbPingpongOptions,
    .run = RunPingpongAlone,
    .boot = Boot::kBare};

}  // namespace belfry::workloads
