#include "sw/workloads/protocol_checker.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "sw/verbs/provider.h"

namespace belfry::workloads {
namespace {

using namespace roce;  // NOLINT(google-build-using-namespace)

constexpr size_t kCqeBytes = 64;
constexpr size_t kEqeBytes = 16;
constexpr uint32_t kAsyncEq = 0;
constexpr uint32_t kFirstCompletionEq = 2;
constexpr uint64_t kOwnerLaps = 8;
constexpr uint32_t kDatagramMtu = 4096;

void Rule(bool holds, const char* breach) {
  if (!holds) throw std::runtime_error(breach);
}

bool OneOf(unsigned value, std::initializer_list<unsigned> values) {
  return std::ranges::count(values, value) != 0;
}

bool IsResponse(unsigned opcode) { return opcode >= kReadFirst && opcode <= kAtomicAcknowledge; }
bool IsAtomicRequest(unsigned opcode) { return OneOf(opcode, {kCompareSwap, kFetchAdd}); }

}  // namespace

ProtocolChecker::ProtocolChecker(Cluster& cluster) : cluster_(cluster) {
  for (unsigned host = 0; host < cluster.hosts(); ++host) {
    for (const uint32_t eq : {kAsyncEq, kFirstCompletionEq}) {
      const hal::DmaBuffer& ring = cluster.EventRing(host, eq);
      rings_[{host, ring.bus_address() + ring.bytes().size()}] = {host, ring.bus_address(),
                                                                  ring.bytes().size(), kEqeBytes};
    }
  }
  cluster.Observe(this);
}

ProtocolChecker::Sender& ProtocolChecker::AddSender(const Qp& from, const Qp& to, const Path& path,
                                                    uint32_t group) {
  const unsigned host = from.node().host();
  for (const auto ring_of : {verbs::SendRing, verbs::ReceiveRing, verbs::ScatterRing}) {
    if (const verbs::RawRing ring = ring_of(from.get()); !ring.bytes.empty()) {
      rings_[{host, ring.bus_address + ring.bytes.size()}] = {host, ring.bus_address,
                                                              ring.bytes.size()};
    }
  }
  const ibv_qp_type type = from.get()->qp_type;
  Sender& sender = group != 0
                       ? senders_[{host, group, kMulticastQpn}]
                       : senders_[{host, BigEndian(to.node().gid().raw, 12, 4), to.number()}];
  sender.qp = from.get();
  sender.path = path;
  if (type == IBV_QPT_UC) sender.service = kUc;
  if (type == IBV_QPT_UD) {
    sender.service = kUd;
    sender.path.mtu = kDatagramMtu;
  }
  return sender;
}

void ProtocolChecker::AddConnection(const Qp& first, const Qp& second, const Path& path,
                                    std::array<uint32_t, 2> groups) {
  Sender& forward = AddSender(first, second, path, groups[1]);
  Sender& backward = AddSender(second, first, path.Reversed(), groups[0]);
  forward.peer = &backward;
  backward.peer = &forward;
}

void ProtocolChecker::AddCq(unsigned host, const Cq& cq, bool in_use) {
  const verbs::RawRing ring = verbs::CompletionRing(cq.get());
  const size_t bytes = ring.bytes.size();
  rings_[{host, ring.bus_address + bytes}] = {
      host, ring.bus_address, bytes, kCqeBytes,
      in_use ? std::nullopt : std::optional(bytes / kCqeBytes)};
}

void ProtocolChecker::RemoveCq(unsigned host, const Cq& cq) {
  const verbs::RawRing ring = verbs::CompletionRing(cq.get());
  rings_.erase({host, ring.bus_address + ring.bytes.size()});
}

void ProtocolChecker::SetDrained(const Qp& qp, bool drained) {
  for (auto& [key, sender] : senders_) {
    if (sender.qp == qp.get()) sender.drained = drained;
  }
}

void ProtocolChecker::OnFrame(unsigned sender, std::span<const uint8_t> frame) {
  if (breach_) return;
  ++frames_;
  const PacketView packet = Parse(frame).value_or(PacketView{});
  try {
    const char* defect = FindDefect(frame);
    Rule(defect == nullptr, defect);
    const auto found = senders_.find({sender, packet.destination_ip, packet.qpn});
    Rule(found != senders_.end(), "it belongs to no connection");
    Rule((packet.opcode & 0xe0) == found->second.service, "it is of another service than its QP");
    if (IsResponse(packet.opcode)) {
      CheckResponse(*found->second.peer, packet);
    } else {
      CheckRequest(found->second, packet);
    }
  } catch (const std::runtime_error& error) {
    breach_ =
        fmt::format("at cycle {}, host {} sent a bad frame (opcode {:#04x}, QP {}, PSN {:#x}): {}",
                    cluster_.cycle(), sender, packet.opcode, packet.qpn, packet.psn, error.what());
  }
}

void ProtocolChecker::CheckRequest(Sender& sender, const PacketView& packet) {
  const size_t index = sender.IndexOf(packet.psn);
  if (index == sender.sent.size()) return CheckNewRequest(sender, packet);
  Rule(index < sender.sent.size(), "its PSN skips ahead");
  Rule(sender.service == 0, "only RC sends a packet again");
  Rule(sender.sent[index] == SentPacket{packet.opcode, packet.payload.size(), packet.address,
                                        packet.key, packet.length, packet.immediate},
       "it differs from the first packet with this PSN");
}

void ProtocolChecker::CheckNewRequest(Sender& sender, const PacketView& packet) {
  const unsigned opcode = packet.opcode & 0x1f;
  const uint32_t mtu = sender.path.mtu;
  const size_t size = packet.payload.size();
  const bool opens = OneOf(opcode, {kSendFirst, kWriteFirst});
  const bool goes_on = OneOf(opcode, {kSendMiddle, kWriteMiddle});
  const bool closes =
      OneOf(opcode, {kSendLast, kSendLastImm, kSendLastInv, kWriteLast, kWriteLastImm});
  const bool writes = opcode >= kWriteFirst && opcode <= kWriteOnlyImm;
  const bool asks = opcode == kReadRequest || IsAtomicRequest(opcode);
  const std::optional<unsigned> family = writes ? kWriteFirst : kSendFirst;
  Rule(!sender.drained, "its QP has said that it is drained");
  Rule(sender.open_message == (goes_on || closes ? family : std::nullopt),
       "its opcode is out of sequence");
  Rule(opens || goes_on ? size == mtu : size <= (asks ? 0 : mtu) && (size != 0 || !closes),
       "its payload does not suit its opcode and the MTU");
  Rule(!packet.solicited ||
           (!opens && !goes_on && !asks && !OneOf(opcode, {kWriteLast, kWriteOnly})),
       "it may not be solicited");
  sender.open_message = opens || goes_on ? family : std::nullopt;
  if (!sender.open_message) {
    ++sender.messages;
    Rule(sender.service != 0 || packet.ack_request || asks, "a last packet must ask for an ACK");
  }

  sender.sent.push_back(
      {packet.opcode, size, packet.address, packet.key, packet.length, packet.immediate});
  for (uint32_t done = mtu; opcode == kReadRequest && done < packet.length; done += mtu) {
    sender.sent.push_back({opcode, 0, packet.address + done, packet.key, packet.length - done});
  }
  if (asks) {
    Rule(sender.unanswered.size() < sender.path.max_rd_atomic, "it goes past max_rd_atomic");
    sender.unanswered.insert(sender.sent.size() - 1);
  }
}

void ProtocolChecker::CheckResponse(Sender& requester, const PacketView& packet) {
  const size_t index = requester.IndexOf(packet.psn);
  Rule(packet.syndrome < 0x40 ||
           (packet.syndrome >= kSequenceNak && packet.syndrome <= kOperationNak),
       "its syndrome is reserved");
  Rule(packet.msn <= requester.messages, "its MSN counts more messages than were sent");
  Rule(index < requester.sent.size(), "it answers a PSN that was never sent");
  if (packet.opcode == kAcknowledge) return;

  const SentPacket& request = requester.sent[index];
  if (packet.opcode == kAtomicAcknowledge) {
    Rule(IsAtomicRequest(request.opcode), "it answers no atomic");
  } else {
    Rule(request.opcode == kReadRequest, "it answers no read");
    Rule(packet.payload.size() == std::min(request.length, requester.path.mtu) &&
             OneOf(packet.opcode, {kReadLast, kReadOnly}) == (request.length <= requester.path.mtu),
         "its size or opcode does not suit its place in the read");
  }
  requester.unanswered.erase(index);
}

void ProtocolChecker::OnWrite(unsigned host, uint64_t bus_address,
                              std::span<const std::byte> bytes) {
  const auto found = rings_.upper_bound({host, bus_address});
  if (breach_ || found == rings_.end()) return;
  Ring& ring = found->second;
  if (ring.host != host || bus_address < ring.start) return;
  try {
    const size_t step = ring.entry_bytes;
    Rule(step != 0, "a ring of WQEs is not the NIC's to write");
    Rule(bus_address % step == 0 && bytes.size() % step == 0, "it is part of an entry");
    for (size_t offset = 0; offset < bytes.size(); offset += step) {
      CheckEntry(ring, bus_address - ring.start + offset, bytes.subspan(offset, step));
    }
  } catch (const std::runtime_error& error) {
    const char* const kind = ring.entry_bytes == kEqeBytes ? "an EQ" : "a CQ or work queue";
    breach_ = fmt::format("at cycle {}, host {} made a bad write to {}, at {:#x}: {}",
                          cluster_.cycle(), host, kind, bus_address, error.what());
  }
}

void ProtocolChecker::CheckEntry(Ring& ring, uint64_t offset, std::span<const std::byte> entry) {
  const size_t slots = ring.bytes / ring.entry_bytes;
  const uint64_t owner = std::to_integer<uint8_t>(entry.back()) >> 5;
  const uint64_t slot = offset / ring.entry_bytes;
  const uint64_t index = ring.next.value_or(owner * slots + slot);
  Rule(slot == index % slots, "the entry is not in the next slot");
  Rule(owner == index / slots % kOwnerLaps, "the entry's owner bits are wrong");
  const auto type = std::to_integer<unsigned>(entry[0]);
  Rule(ring.entry_bytes != kCqeBytes || (type >= 1 && type <= 8) || type == 34,
       "the CQE's type is unknown");
  ring.next = index + 1;
  ++entries_;
}

}  // namespace belfry::workloads
