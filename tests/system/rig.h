// What the system tests stand on: two booted hosts whose wire is watched, and a scripted peer.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "sw/abi/roce.h"
#include "sw/abi/vendor_error.h"
#include "sw/cli/simulation.h"
#include "sw/workloads/kit.h"
#include "sw/workloads/workload.h"
#include "tests/support/catch.h"

namespace belfry::test {

using abi::VendorError;
using cli::SimulationOptions;
using namespace workloads;  // NOLINT(google-build-using-namespace): the kit is their language
using namespace roce;       // NOLINT(google-build-using-namespace)

using Data = std::vector<uint8_t>;

struct SentPacket : Packet {
  uint64_t cycle = 0;
};

inline constexpr size_t kPage = 4096;
inline constexpr VendorError kFlushVendor{0xfff};

Data MakeData(uint64_t seed, size_t size);
// Fills the bytes and returns a copy.
Data Fill(Bytes bytes, uint64_t seed);
bool Same(ConstBytes first, ConstBytes second);
bool AllZero(ConstBytes bytes);
uint32_t Word32(std::span<const std::byte> ring, size_t offset);

// The next completion must be this one. Some failures have more than one fitting vendor code.
ibv_wc Completes(Cq& cq, uint64_t id, ibv_wc_status status = IBV_WC_SUCCESS,
                 std::initializer_list<VendorError> vendor_codes = {});
void Flushes(Cq& cq, std::initializer_list<uint64_t> ids);
// The next event must be this one.
void Raises(Qp& qp, ibv_event_type type);

using Arguments = std::initializer_list<std::pair<std::string_view, std::string_view>>;
Outcome RunNamed(cli::Simulation& simulation, std::string_view workload, Arguments arguments = {});
// On a system of its own; it must pass.
Outcome Passes(const SimulationOptions& options, std::string_view workload,
               Arguments arguments = {});

// The number that opens the result of a row in the README's table of figures.
double ReadmeFigure(std::string_view measure);

// Every frame is parsed strictly, so each test also checks the ICRC and headers of what it sends.
class Rig {
 public:
  explicit Rig(const SimulationOptions& options = {});
  ~Rig();
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;

  tb::Hooks& hooks() { return simulation.system().hooks(); }
  [[nodiscard]] uint64_t cycle() const { return simulation.cycle(); }
  // Runs until the hardware has nothing to do but wait for a timer.
  void Settle();
  // Settles; neither host may then have an event.
  void ExpectNoEvent();
  // What the host has sent since the last call.
  std::vector<Packet> TakeSent(unsigned host);

  cli::Simulation simulation;
  std::vector<std::vector<SentPacket>> sent;  // by each host
  Node first;
  Node second;
};

// A QP on host 0 whose peer is the test itself.
class Scripted : public Endpoint {
 public:
  static constexpr uint32_t kPeerIp = 0x7f5800c8;
  static constexpr uint32_t kPeerQpn = 0x77;
  static constexpr uint32_t kOwnIp = 0x7f580001;
  static constexpr uint32_t kMtu = 256;
  static constexpr uint32_t kSendPsn = 0xfffffe;  // both sequences soon wrap
  static constexpr uint32_t kReceivePsn = 0xfffffd;
  static constexpr size_t kBytes = 4 * kPage;
  static constexpr Path kPath = {.mtu = kMtu, .send_psn = kSendPsn, .receive_psn = kReceivePsn};

  explicit Scripted(Rig& rig, const Path& path = kPath, const QpShape& shape = {},
                    unsigned access = kFullAccess);

  // The n-th PSN that the NIC sends, and that it expects.
  static uint32_t Out(uint32_t n) { return (kSendPsn + n) & 0xffffff; }
  static uint32_t In(uint32_t n) { return (kReceivePsn + n) & 0xffffff; }

  // With its addresses filled in.
  [[nodiscard]] Data FrameOf(Packet packet) const;
  void Send(const Packet& packet);
  // A write, read or atomic packet aimed at the buffer.
  [[nodiscard]] Packet Rdma(unsigned opcode, uint32_t psn, size_t offset, uint32_t length,
                            Data payload = {}) const;
  void Answer(unsigned syndrome, uint32_t psn) {
    Send({.opcode = kAcknowledge, .psn = psn, .syndrome = syndrome, .ack_request = false});
  }

  // The NIC's next packet must be this one.
  SentPacket Expect(unsigned opcode, uint32_t psn);
  Packet ExpectAnswer(unsigned syndrome, uint32_t psn);
  // Settles; the NIC must have sent nothing more.
  void ExpectSilence();
  // Settles, and returns all that was sent.
  std::vector<Packet> Drain();

 private:
  Rig& rig_;
  size_t next_;  // in the list of host 0's packets
};

}  // namespace belfry::test
