#include "tests/system/rig.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <stdexcept>
#include <string>

#include "tb/net/pause_frame.h"
#include "tb/regress/registry.h"

namespace belfry::test {
namespace {

constexpr uint64_t kWatchdogCycles = 200'000;

SimulationOptions ForTests(SimulationOptions options) {
  options.system.random_state = true;
  options.system.watchdog_cycles = kWatchdogCycles;
  // For `make check WAVES=1`.
  if (const char* const folder = std::getenv("BELFRY_WAVES")) {  // NOLINT(concurrency-mt-unsafe)
    options.system.out = folder;
    options.system.waves = true;
  }
  return options;
}

Cluster& Booted(cli::Simulation& simulation) {
  if (!simulation.booted()) simulation.Boot();
  return simulation;
}

}  // namespace

Data MakeData(uint64_t seed, size_t size) {
  Data data(size);
  Pattern(seed).Fill(data);
  return data;
}

Data Fill(Bytes bytes, uint64_t seed) {
  Pattern(seed).Fill(bytes);
  return {bytes.begin(), bytes.end()};
}

bool Same(ConstBytes first, ConstBytes second) {
  return std::equal(first.data(), first.data() + first.size(), second.data(),
                    second.data() + second.size());
}

bool AllZero(ConstBytes bytes) { return Same(bytes, Data(bytes.size())); }

uint32_t Word32(std::span<const std::byte> ring, size_t offset) {
  uint32_t word = 0;
  std::memcpy(&word, &ring[offset % ring.size()], sizeof word);
  return word;
}

ibv_wc Completes(Cq& cq, uint64_t id, ibv_wc_status status,
                 std::initializer_list<VendorError> vendor_codes) {
  INFO("expected request " << id << ": " << StatusName(status));
  const ibv_wc completion = cq.Await();
  INFO("got " << Describe(completion));
  REQUIRE(completion.wr_id == id);
  REQUIRE(completion.status == status);
  if (vendor_codes.size() != 0) {
    CHECK(std::ranges::count(vendor_codes, VendorError{completion.vendor_err}) == 1);
  }
  return completion;
}

void Flushes(Cq& cq, std::initializer_list<uint64_t> ids) {
  for (const uint64_t id : ids)
    Completes(cq, id, IBV_WC_WR_FLUSH_ERR, {VendorError::kFlushed, kFlushVendor});
}

void Raises(Qp& qp, ibv_event_type type) {
  INFO("expected the event: " << ibv_event_type_str(type));
  const ibv_async_event event = qp.node().AwaitEvent();
  INFO("got: " << ibv_event_type_str(event.event_type));
  REQUIRE(event.event_type == type);
  CHECK(event.element.qp == qp.get());
}

Outcome RunNamed(cli::Simulation& simulation, std::string_view workload, Arguments arguments) {
  const Workload& found = FindWorkload(workload);
  Settings settings(found.options, simulation.system().options().seed);
  for (const auto& [name, value] : arguments) settings.Set(name, value);
  Outcome outcome;
  RunWorkload(found, Booted(simulation), settings, outcome);
  return outcome;
}

Outcome Passes(const SimulationOptions& options, std::string_view workload, Arguments arguments) {
  cli::Simulation simulation(ForTests(options));
  Outcome outcome = RunNamed(simulation, workload, arguments);
  for (const Check& check : outcome.checks) {
    INFO(check.name << ": " << check.detail);
    CHECK(check.passed);
  }
  REQUIRE(outcome.passed());
  return outcome;
}

double ReadmeFigure(std::string_view measure) {
  const std::string row = "| " + std::string(measure) + " | ";
  std::ifstream readme("README.md");
  for (std::string line; std::getline(readme, line);) {
    if (line.starts_with(row)) return std::stod(line.substr(row.size()));
  }
  throw std::runtime_error("the README has no figure for " + std::string(measure));
}

Rig::Rig(const SimulationOptions& options)
    : simulation(ForTests(options)),
      sent(options.system.hosts),
      first(Booted(simulation), 0),
      second(simulation, 1) {
  hooks().on_frame = [this](unsigned sender, std::span<const uint8_t> frame) {
    if (tb::PauseFrame::Parse(frame)) return;
    if (const char* defect = FindDefect(frame)) return simulation.system().Fail(defect);
    sent[sender].push_back({ParseCopy(frame).value_or(Packet{}), cycle()});
    if (sent[sender].back().udp_source < kFirstSourcePort && !sent[sender].back().cnp()) {
      simulation.system().Fail("its UDP source port is not a dynamic one");
    }
  };
}

// The hardware's checks can also fail after a test's last wait.
Rig::~Rig() {
  hooks() = {};
  if (const auto& failure = simulation.system().failure()) FAIL_CHECK(failure->what());
}

void Rig::Settle() {
  // Idle twice over, because a handler may give the hardware more to do.
  for (int round = 0; round < 2; ++round) {
    simulation.RunFor(4);
    simulation.RunUntil([this] { return simulation.system().idle(); });
  }
}

void Rig::ExpectNoEvent() {
  Settle();
  for (Node* node : {&first, &second}) {
    const auto event = node->PollEvent();
    INFO("host " << node->host() << ": " << (event ? ibv_event_type_str(event->event_type) : ""));
    CHECK(!event);
  }
}

std::vector<Packet> Rig::TakeSent(unsigned host) {
  const std::vector<SentPacket> packets = std::exchange(sent[host], {});
  return {packets.begin(), packets.end()};
}

Scripted::Scripted(Rig& rig, const Path& path, const QpShape& shape, unsigned access)
    : Endpoint(rig.first, shape, kBytes, access), rig_(rig), next_(rig.sent[0].size()) {
  qp.Connect(GidOf(kPeerIp), kPeerQpn, path);
}

Data Scripted::FrameOf(Packet packet) const {
  if (packet.source_ip == 0) packet.source_ip = kPeerIp;
  if (packet.destination_ip == 0) packet.destination_ip = kOwnIp;
  if (packet.qpn == 0) packet.qpn = qp.number();
  return BuildFrame(packet);
}

void Scripted::Send(const Packet& packet) {
  // A register read waits for the doorbells of receives, which the frame could overtake.
  static_cast<void>(rig_.simulation.host(0).nic().Read64(0));
  rig_.simulation.system().InjectFrame(0, FrameOf(packet));
}

Packet Scripted::Rdma(unsigned opcode, uint32_t psn, size_t offset, uint32_t length,
                      Data payload) const {
  const Remote remote = buffer.At(offset);
  return {opcode, psn, std::move(payload), remote.address, remote.key, length};
}

SentPacket Scripted::Expect(unsigned opcode, uint32_t psn) {
  INFO("expected opcode " << opcode << " with PSN " << psn);
  rig_.simulation.RunUntil([this] { return next_ < rig_.sent[0].size(); });
  const SentPacket& packet = rig_.sent[0][next_++];
  INFO("got opcode " << packet.opcode << ", PSN " << packet.psn << ", syndrome "
                     << packet.syndrome);
  REQUIRE(packet.opcode == opcode);
  REQUIRE(packet.psn == psn);
  CHECK((packet.qpn == kPeerQpn && packet.destination_ip == kPeerIp && packet.source_ip == kOwnIp));
  return packet;
}

Packet Scripted::ExpectAnswer(unsigned syndrome, uint32_t psn) {
  Packet packet = Expect(kAcknowledge, psn);
  REQUIRE(packet.syndrome == syndrome);
  return packet;
}

void Scripted::ExpectSilence() {
  const std::vector<Packet> packets = Drain();
  if (!packets.empty()) {
    FAIL("unexpected: opcode " << packets[0].opcode << ", PSN " << packets[0].psn << ", syndrome "
                               << packets[0].syndrome);
  }
}

std::vector<Packet> Scripted::Drain() {
  rig_.Settle();
  const auto packets = std::span(rig_.sent[0]).subspan(std::exchange(next_, rig_.sent[0].size()));
  return {packets.begin(), packets.end()};
}

}  // namespace belfry::test
