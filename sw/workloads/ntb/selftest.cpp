// The workload `ntb-selftest`: the checks of Linux's ntb_test.sh, between every two hosts. Unlike
// the script's, its waits end only on an interrupt.
#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "sw/workloads/memory.h"
#include "sw/workloads/ntb/ntb_workloads.h"

namespace belfry::workloads {
namespace {

using ntb::Driver;

constexpr uint64_t kBufferSize = 65536;

constexpr Option kNtbSelftestOptions[] = {
    {"size", Option::Kind::kNumber, "bytes to read at each end of each window", "256", 1,
     kBufferSize / 2},
    kInterruptOption,
};

class Selftest {
 public:
  Selftest(Cluster& cluster, NtbDrivers& drivers, const Settings& settings)
      : cluster_(cluster),
        drivers_(drivers),
        size_(settings.Number("size")),
        random_(settings.seed()),
        heard_(drivers.size()) {
    for (unsigned host = 0; host < hosts(); ++host) {
      Driver& driver = at(host);
      Heard& heard = heard_[host];
      // The last two mask what they have seen, which ends an INTx and readies the next MSI.
      driver.SetClient({.link_event = [&] { heard.links = driver.LinksUp(); },
                        .doorbell_event =
                            [&] {
                              heard.doorbells = driver.ReadDoorbells();
                              driver.MaskDoorbells(Driver::kAllDoorbells);
                            },
                        .message_event =
                            [&] {
                              heard.messages = driver.ReadMessageStatus();
                              driver.MaskMessages(Driver::kAllMessageBits);
                            }});
      driver.LinkEnable();
    }
  }

  ~Selftest() {
    for (const auto& driver : drivers_) driver->SetClient({});
  }
  Selftest(const Selftest&) = delete;
  Selftest& operator=(const Selftest&) = delete;

  void Run(Outcome& outcome) {
    const std::string pairs = fmt::format("{} directions", hosts() * (hosts() - 1));
    const auto for_pairs = [&](const char* name, void (Selftest::*test)(unsigned, unsigned)) {
      for (unsigned from = 0; from < hosts(); ++from) {
        for (unsigned to = 0; to < hosts(); ++to) {
          context_ = fmt::format("{}, host {} to host {}", name, from, to);
          if (from != to) (this->*test)(from, to);
        }
      }
      outcome.Expect(name, true, pairs);
    };

    for_pairs("ports", &Selftest::TestPort);
    for (unsigned host = 0; host < hosts(); ++host) TestLink(host);
    outcome.Expect("links", true, "each disabled and enabled");
    for_pairs("doorbells", &Selftest::TestDoorbells);
    for_pairs("messages", &Selftest::TestMessages);
    for (unsigned host = 0; host < hosts(); ++host) TestWindows(host);
    outcome.Expect("windows", true, fmt::format("{} on each host", at(0).windows().size()));
    for (const auto& driver : drivers_) driver->LinkDisable();
  }

 private:
  // What each host's interrupt handler last found.
  struct Heard {
    uint32_t links = 0;
    uint32_t doorbells = 0;
    uint32_t messages = 0;
  };

  [[nodiscard]] unsigned hosts() const { return cluster_.hosts(); }
  Driver& at(unsigned host) { return *drivers_[host]; }
  unsigned PeerOf(unsigned from, unsigned to) {
    return at(from).PeerOfPort(at(to).port_number()).value();
  }

  void Require(bool condition, std::string_view what) const {
    if (!condition) throw Failure(fmt::format("{}: {}", context_, what));
  }
  void Await(const std::function<bool()>& done, std::string_view what) {
    Require(cluster_.RunUntil(done, kPrompt), what);
  }

  void TestPort(unsigned from, unsigned to) {
    Require(at(from).PeerOfPort(at(to).port_number()).has_value(), "the port is not a peer");
  }

  // Whether the handlers know of a link between every two hosts, but for those of `absent`.
  bool LinksAre(unsigned absent) {
    for (unsigned from = 0; from < hosts(); ++from) {
      uint32_t expected = 0;
      for (unsigned to = 0; to < hosts(); ++to) {
        if (to != from && to != absent && from != absent) expected |= 1U << PeerOf(from, to);
      }
      if (heard_[from].links != expected) return false;
    }
    return true;
  }

  void TestLink(unsigned host) {
    context_ = fmt::format("links, host {}", host);
    Await([&] { return LinksAre(hosts()); }, "they did not come up");
    at(host).LinkDisable();
    Await([&] { return LinksAre(host); }, "not every host heard its link go down");
    at(host).LinkEnable();
    Await([&] { return LinksAre(hosts()); }, "not every host heard its link come back");
  }

  void TestDoorbells(unsigned from, unsigned to) {
    heard_[to].doorbells = 0;
    at(to).ClearDoorbells(Driver::kAllDoorbells);
    Require(at(to).ReadDoorbells() == 0, "a bit did not clear");
    uint32_t expected = 0;
    for (unsigned bit = 0; bit <= 32; ++bit) {
      const auto doorbell = static_cast<uint32_t>(uint64_t{1} << bit);  // the last rings nothing
      at(from).Ring(doorbell);
      at(from).ReadDoorbellMask();  // pushes the posted write out
      expected |= doorbell;
      Require(at(to).ReadDoorbells() == expected, fmt::format("wrong status after bit {}", bit));
    }
    cluster_.RunFor(1000);
    Require(heard_[to].doorbells == 0, "a masked doorbell interrupted");
    at(to).UnmaskDoorbells(Driver::kAllDoorbells);
    Await([&] { return heard_[to].doorbells == expected; }, "unmasking did not interrupt");
    for (const auto& driver : drivers_) driver->ClearDoorbells(Driver::kAllDoorbells);
  }

  void TestMessages(unsigned from, unsigned to) {
    for (unsigned index = 0; index < Driver::kMessages; ++index) {
      const auto word = static_cast<uint32_t>(random_.Next());
      heard_[to].messages = 0;
      at(to).UnmaskMessages(Driver::kMessageInBits);
      at(from).SendMessage(PeerOf(from, to), index, word);
      Require(at(from).ReadMessageStatus() == 0, "a send failed");
      Await([&] { return heard_[to].messages == Driver::MessageInBit(index); }, "no interrupt");

      at(from).SendMessage(PeerOf(from, to), index, ~word);
      Require(at(from).ReadMessageStatus() == 1U << index, "a send to a full register passed");
      const ntb::Message message = at(to).ReadMessage(index);
      Require(message.word == word && message.peer == PeerOf(to, from), "wrong word or sender");
      for (const unsigned host : {from, to}) {
        at(host).ClearMessageStatus(Driver::kAllMessageBits);
        Require(at(host).ReadMessageStatus() == 0, "the status did not clear");
      }
    }
  }

  // The windows go round the peers.
  void TestWindows(unsigned from) {
    Driver& driver = at(from);
    std::vector<std::byte> seen(size_);
    for (unsigned window = 0; window < driver.windows().size(); ++window) {
      const unsigned to = (from + 1 + window % (hosts() - 1)) % hosts();
      context_ = fmt::format("window {}, host {} to host {}", window, from, to);
      const auto buffer = cluster_.host(to).AllocateDma(kBufferSize, hal::Sharing::kPrivate);
      driver.SetTranslation(PeerOf(from, to), window, buffer->bus_address(), kBufferSize);
      for (const uint64_t offset : {uint64_t{0}, kBufferSize - size_}) {
        const std::span<std::byte> theirs = buffer->bytes().subspan(offset, size_);
        std::ranges::generate(theirs, [&] { return static_cast<std::byte>(random_.Next()); });
        Require(driver.ReadWindow(window, offset, seen), "the read was refused");
        Require(std::ranges::equal(seen, theirs), "wrong data");
      }
      driver.ClearTranslation(window);
      Require(!driver.ReadWindow(window, 0, std::span(seen).first(1)), "it stayed open");
      cluster_.NoteProgress();
    }
  }

  Cluster& cluster_;
  NtbDrivers& drivers_;
  uint64_t size_;
  Random random_;
  std::vector<Heard> heard_;
  std::string context_;
};

void RunNtbSelftest(Cluster& cluster, const Settings& settings, Outcome& outcome) {
  NtbDrivers drivers = LoadNtbDrivers(cluster, settings);
  Selftest(cluster, drivers, settings).Run(outcome);
  RunNtbPingpong(cluster, drivers, 3, outcome);
  RunNtbPerf(cluster, drivers, 16384, 1, settings.seed(), outcome);
}

}  // namespace

const Workload kNtbSelftest = {
    .name = "ntb-selftest",
    .description = "ports, links, doorbells, messages and windows, as Linux's ntb_test.sh has them",
    .options = kNtbSelftestOptions,
    .run = RunNtbSelftest,
    .boot = Boot::kBare};

}  // namespace belfry::workloads
