// Watches the wire and the rings of known QPs for breaches of the rules, whatever the outcome.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "sw/abi/roce.h"
#include "sw/workloads/cluster.h"
#include "sw/workloads/kit.h"

namespace belfry::workloads {

class ProtocolChecker : public Observer {
 public:
  explicit ProtocolChecker(Cluster& cluster);
  ~ProtocolChecker() override { cluster_.Observe(nullptr); }
  ProtocolChecker(const ProtocolChecker&) = delete;
  ProtocolChecker& operator=(const ProtocolChecker&) = delete;

  // Before any traffic. `path` is the first one's; `groups` are those by which each is reached.
  void AddConnection(const Qp& first, const Qp& second, const Path& path,
                     std::array<uint32_t, 2> groups = {});
  // A ring that is already `in_use` is followed from the next entry that is written.
  void AddCq(unsigned host, const Cq& cq, bool in_use = false);
  void RemoveCq(unsigned host, const Cq& cq);
  // A QP that has drained may begin no request.
  void SetDrained(const Qp& qp, bool drained);

  void OnFrame(unsigned sender, std::span<const uint8_t> frame) override;
  void OnWrite(unsigned host, uint64_t bus_address, std::span<const std::byte> bytes) override;

  // The first one. It is kept, because nothing may be thrown through the hardware.
  [[nodiscard]] const std::optional<std::string>& breach() const { return breach_; }
  [[nodiscard]] uint64_t frames() const { return frames_; }
  [[nodiscard]] uint64_t entries() const { return entries_; }

 private:
  struct SentPacket {
    unsigned opcode = 0;
    size_t size = 0;
    uint64_t address = 0;
    uint32_t key = 0;
    uint32_t length = 0;
    uint32_t immediate = 0;
    bool operator==(const SentPacket&) const = default;
  };

  // What one QP has sent. Each PSN that it has used has an entry; a read's are its resumptions.
  struct Sender {
    unsigned service = 0;
    Path path;
    Sender* peer = nullptr;
    const ibv_qp* qp = nullptr;
    bool drained = false;
    std::vector<SentPacket> sent = {};
    std::optional<unsigned> open_message = {};  // its first opcode
    uint32_t messages = 0;
    std::set<size_t> unanswered = {};  // the last PSN of each read or atomic, as an index

    [[nodiscard]] size_t IndexOf(uint32_t psn) const { return (psn - path.send_psn) & 0xffffff; }
  };

  struct Ring {
    unsigned host = 0;
    uint64_t start = 0;
    size_t bytes = 0;
    size_t entry_bytes = 0;             // 0: the NIC only reads it
    std::optional<uint64_t> next = {};  // index; unknown until an EQ's first entry
  };

  Sender& AddSender(const Qp& from, const Qp& to, const Path& path, uint32_t group);
  static void CheckRequest(Sender& sender, const roce::PacketView& packet);
  static void CheckNewRequest(Sender& sender, const roce::PacketView& packet);
  static void CheckResponse(Sender& requester, const roce::PacketView& packet);
  void CheckEntry(Ring& ring, uint64_t offset, std::span<const std::byte> entry);

  Cluster& cluster_;
  std::map<std::tuple<unsigned, uint32_t, uint32_t>, Sender> senders_;  // by host, peer IP, QPN
  std::map<std::pair<unsigned, uint64_t>, Ring> rings_;                 // by host and end
  std::optional<std::string> breach_;
  uint64_t frames_ = 0;
  uint64_t entries_ = 0;
};

}  // namespace belfry::workloads
