// The workload `ntb-perf`: Linux's client of that name. The hosts trade buffer addresses by
// message, then each writes through a window to every other, and rings when it is done.
#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "sw/workloads/memory.h"
#include "sw/workloads/ntb/ntb_workloads.h"

namespace belfry::workloads {
namespace {

using ntb::Driver;

constexpr uint64_t kWindowSize = 65536;
constexpr hal::Duration kRetryDelay = std::chrono::microseconds(20);

constexpr Option kNtbPerfOptions[] = {
    {"size", Option::Kind::kNumber, "bytes in a write", "65536", 1, kWindowSize},
    {"iters", Option::Kind::kNumber, "writes to each peer", "4", 1, 1'000'000},
    kInterruptOption,
};

Bytes AsBytes(std::span<std::byte> bytes) {
  return {reinterpret_cast<uint8_t*>(bytes.data()), bytes.size()};
}

class PerfHost {
 public:
  PerfHost(hal::Host& host, Driver& driver, uint64_t size, uint64_t seed)
      : host_(host), driver_(driver), seed_(seed), data_(size), peers_(driver.peer_count()) {
    driver_.ClearMessageStatus(Driver::kAllMessageBits);
    driver_.ClearDoorbells(Driver::kAllDoorbells);
    driver_.UnmaskMessages(Driver::MessageInBit(0));
    driver_.UnmaskDoorbells(own_doorbells());
    driver_.SetClient({.link_event = [this] { OnLink(); },
                       .doorbell_event = [this] { OnDoorbell(); },
                       .message_event = [this] { OnMessage(); }});
  }

  ~PerfHost() {
    driver_.SetClient({});
    driver_.MaskMessages(Driver::kMessageInBits);
    driver_.MaskDoorbells(Driver::kAllDoorbells);
    for (unsigned peer = 0; peer < peers_.size(); ++peer) driver_.ClearTranslation(peer);
    driver_.LinkDisable();
  }
  PerfHost(const PerfHost&) = delete;
  PerfHost& operator=(const PerfHost&) = delete;

  [[nodiscard]] unsigned windows_open() const { return windows_open_; }
  [[nodiscard]] uint64_t received() const { return received_; }
  [[nodiscard]] uint64_t damaged() const { return damaged_; }

  void WriteTo(unsigned partition, uint64_t round) {
    const unsigned peer = driver_.PeerOfPartition(partition).value();
    PatternOf(driver_.partition(), partition, round).Fill(AsBytes(data_));
    driver_.WriteWindow(peer, 0, data_);
    driver_.Ring(DoorbellOf(driver_.partition(), partition));
  }

 private:
  enum Command : uint32_t { kSize = 0, kAddress = 2 };

  struct Message {
    unsigned peer;
    Command command;
    uint64_t value;
  };

  struct Peer {
    bool asked = false;
    uint64_t received = 0;
    std::unique_ptr<hal::DmaBuffer> buffer;
  };

  // A ring names neither end, so each of the 30 directions has a bit.
  static uint32_t DoorbellOf(unsigned from, unsigned to) {
    return 1U << (5 * to + (from < to ? from : from - 1));
  }
  [[nodiscard]] uint32_t own_doorbells() const { return 0x1fU << 5 * driver_.partition(); }
  [[nodiscard]] Pattern PatternOf(unsigned from, unsigned to, uint64_t round) const {
    return Pattern(Random::Mix(seed_) + (round << 8 | from << 4 | to));
  }

  // Register 1 is the lock: whoever fills it may fill the other two.
  bool TrySend(const Message& message) {
    driver_.ClearMessageStatus(Driver::kMessageOutBits);
    driver_.SendMessage(message.peer, 1, static_cast<uint32_t>(message.value));
    if ((driver_.ReadMessageStatus() & Driver::kMessageOutBits) != 0) return false;
    driver_.SendMessage(message.peer, 2, static_cast<uint32_t>(message.value >> 32));
    driver_.SendMessage(message.peer, 0, message.command);
    return true;
  }

  void SendMessages() {
    std::erase_if(outbox_, [this](const Message& message) { return TrySend(message); });
    retry_ = outbox_.empty() ? nullptr : host_.StartTimer(kRetryDelay, [this] { SendMessages(); });
  }

  void OnLink() {
    const uint32_t live = driver_.LinksUp();
    for (unsigned peer = 0; peer < peers_.size(); ++peer) {
      if ((live >> peer & 1) != 0 && !std::exchange(peers_[peer].asked, true)) {
        outbox_.push_back({peer, kSize, kWindowSize});
      }
    }
    SendMessages();
  }

  void OnMessage() {
    while ((driver_.ReadMessageStatus() & Driver::MessageInBit(0)) != 0) {
      const auto [peer, command] = driver_.ReadMessage(0);
      const uint64_t value = driver_.ReadMessage(1).word | uint64_t{driver_.ReadMessage(2).word}
                                                               << 32;
      driver_.ClearMessageStatus(Driver::kMessageInBits);
      if (command == kSize) {
        peers_[peer].buffer = host_.AllocateDma(value, hal::Sharing::kPrivate);
        outbox_.push_back({peer, kAddress, peers_[peer].buffer->bus_address()});
      } else {
        driver_.SetTranslation(peer, peer, value, kWindowSize);
        ++windows_open_;
      }
    }
    SendMessages();
  }

  void OnDoorbell() {
    while (const uint32_t rung = driver_.ReadDoorbells() & own_doorbells()) {
      driver_.ClearDoorbells(rung);
      for (unsigned index = 0; index < peers_.size(); ++index) {
        const unsigned from = driver_.peer_partition(index);
        if ((rung & DoorbellOf(from, driver_.partition())) == 0) continue;
        Peer& peer = peers_[index];
        const Bytes data = AsBytes(peer.buffer->bytes().first(data_.size()));
        if (PatternOf(from, driver_.partition(), peer.received++).Mismatch(data)) ++damaged_;
        ++received_;
      }
    }
  }

  hal::Host& host_;
  Driver& driver_;
  uint64_t seed_;
  std::vector<std::byte> data_;
  std::vector<Peer> peers_;
  std::vector<Message> outbox_;
  std::unique_ptr<hal::Registration> retry_;
  unsigned windows_open_ = 0;
  uint64_t received_ = 0;
  uint64_t damaged_ = 0;
};

void RunPerfAlone(Cluster& cluster, const Settings& settings, Outcome& outcome) {
  NtbDrivers drivers = LoadNtbDrivers(cluster, settings);
  RunNtbPerf(cluster, drivers, settings.Number("size"), settings.Number("iters"), settings.seed(),
             outcome);
}

}  // namespace

void RunNtbPerf(Cluster& cluster, NtbDrivers& drivers, uint64_t size, uint64_t rounds,
                uint64_t seed, Outcome& outcome) {
  const unsigned count = cluster.hosts();
  std::deque<PerfHost> hosts;
  for (unsigned host = 0; host < count; ++host) {
    hosts.emplace_back(cluster.host(host), *drivers[host], size, seed);
  }
  for (const auto& driver : drivers) driver->LinkEnable();
  const auto await_all = [&](auto done, std::string_view what) {
    if (!cluster.RunUntil([&] { return std::ranges::all_of(hosts, done); }, kPrompt)) {
      throw Failure(fmt::format("throughput: {}", what));
    }
  };
  await_all([&](const PerfHost& host) { return host.windows_open() == count - 1; },
            "the hosts did not trade their buffers' addresses");

  // Hosts take turns, because one thread runs them all.
  const uint64_t start = cluster.cycle();
  for (uint64_t round = 0; round < rounds; ++round) {
    for (unsigned step = 1; step < count; ++step) {
      for (unsigned from = 0; from < count; ++from)
        hosts[from].WriteTo((from + step) % count, round);
    }
    await_all([&](const PerfHost& host) { return host.received() == (round + 1) * (count - 1); },
              "a doorbell did not arrive");
  }

  uint64_t damaged = 0;
  for (const PerfHost& host : hosts) damaged += host.damaged();
  const uint64_t writes = rounds * count * (count - 1);
  outcome.Expect("window writes", damaged == 0,
                 fmt::format("{} of {} bytes, {} wrong at their doorbell", writes, size, damaged));
  outcome.Measure("bytes_per_cycle", "throughput",
                  static_cast<double>(writes * size) / static_cast<double>(cluster.cycle() - start),
                  "bytes a cycle");
}

const Workload kNtbPerf = {.name = "ntb-perf",
                           .description = "each host writes through a window to every other",
                           .options = kNtbPerfOptions,
                           .run = RunPerfAlone,
                           .boot = Boot::kBare};

}  // namespace belfry::workloads
