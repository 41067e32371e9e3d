#include "tb/check/transmit_checker.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "tb/net/pause_frame.h"

namespace belfry::check {
namespace {

using tb::kLineBytes;

constexpr size_t kLongestFrame = 8192;

// Software writes the ARP mailbox's frames: 60 bytes, or IPv6's neighbour discovery.
bool IsFromMailbox(std::span<const uint8_t> frame) {
  constexpr size_t kArpBytes = 60;
  constexpr size_t kMailboxBytes = 96;
  constexpr uint8_t kIcmpv6 = 58;
  const size_t tag = roce::BigEndian(frame, 12, 2) == 0x8100 ? 4 : 0;
  return frame.size() == kArpBytes ||
         (frame.size() <= kMailboxBytes && roce::BigEndian(frame, 12 + tag, 2) == 0x86dd &&
          roce::BigEndian(frame, 20 + tag, 1) == kIcmpv6);
}

const char* Unasked(const roce::PacketView& packet) {
  if (packet.cnp()) return "sent a CNP to a QP that is the peer of none of its own";
  if (packet.gap_report()) return "sent a gap report for no QP that has agreed to them";
  return packet.response() ? "sent a response to no request that it received"
                           : "sent a request that no WQE asks for";
}

}  // namespace

bool SameField(const char* name, uint64_t actual, uint64_t expected, const char* source,
               Mismatch& mismatch) {
  if (actual != expected && mismatch.Wants(Mismatch::kHeader)) {
    mismatch.Set(Mismatch::kHeader,
                 fmt::format("sent a packet whose {} is {:#x}, where {} gives {:#x}", name, actual,
                             source, expected));
  }
  return actual == expected;
}

void TransmitChecker::OnOffer(const tb::Beat& beat, bool taken) {
  const uint64_t cycle = nic_.reporter.cycle();
  horizon_.OnOffer(cycle, taken);
  if (!taken) return;
  frame_.insert(frame_.end(), beat.data.begin(), beat.data.begin() + std::bit_width(beat.keep));
  beat_cycles_.push_back(cycle);
  if (!beat.last && frame_.size() <= kLongestFrame) return;
  CheckFrame();
  frame_.clear();
  beat_cycles_.clear();
}

void TransmitChecker::CheckFrame() {
  const auto parsed = roce::Parse(frame_);
  if (!parsed && (IsFromMailbox(frame_) || tb::PauseFrame::Parse(frame_))) return;
  const char* const defect = roce::FindDefect(frame_);
  const auto fail_for_defect = [&] {
    nic_.Fail(Reporter::Place::kFrameSent, beat_cycles_.front(), parsed ? &*parsed : nullptr,
              fmt::format("sent a malformed frame: {}", defect));
  };
  if (!parsed || !nic_.device.known()) {
    if (defect != nullptr) fail_for_defect();
    return;
  }
  packet_ = *parsed;
  info_ = packet_.info();

  Mismatch unexplained;
  if (Justify(unexplained) || nic_.device.qps_forgotten_until() > horizon_.cycle()) {
    if (defect != nullptr) fail_for_defect();
    return;
  }
  Mismatch mismatch(beat_cycles_.front(), Unasked(packet_));
  Justify(mismatch);
  // A wrong byte says more than the wrong ICRC that may come with it.
  if (defect != nullptr && mismatch.nearness() != Mismatch::kData) return fail_for_defect();
  nic_.Fail(Reporter::Place::kFrameSent, mismatch.cycle(), &packet_, mismatch.text());
}

bool TransmitChecker::Justify(Mismatch& mismatch) {
  if (packet_.cnp()) return JustifyCnp(mismatch);
  if (packet_.gap_report()) return JustifyGapReport(mismatch);
  if (packet_.response()) return JustifyResponse(mismatch);
  const std::optional<MatchedWqe> match = FindWqe(mismatch);
  if (match) CheckSequence(*match);
  return match.has_value();
}

// The ports do not show when the NIC finds its own buffer crowded, so a CNP needs no marked packet.
bool TransmitChecker::JustifyCnp(Mismatch& mismatch) const {
  if (!nic_.flow.DcqcnWas(true, horizon_.cycle())) {
    if (mismatch.Wants(Mismatch::kHeader))
      mismatch.Set(Mismatch::kHeader, "sent a CNP, though DCQCN is off");
    return false;
  }
  bool justified = false;
  const auto try_qp = [&](uint32_t /*index*/, const QpConfig& config) {
    Route route = config.route;
    route.udp_source = 0;
    route.pcp = packet_.pcp;
    route.traffic_class = (packet_.traffic_class & ~roce::kCongested) | roce::kEct0;
    justified = justified || MatchRoute(route, mismatch);
  };
  nic_.device.ForEachQpTo(packet_.destination_ip, packet_.qpn, horizon_.cycle(), try_qp);
  return justified;
}

void TransmitChecker::Fail(const std::string& text) {
  nic_.Fail(Reporter::Place::kFrameSent, beat_cycles_.front(), &packet_, text);
}

bool TransmitChecker::MatchAddresses(const Route& route, Mismatch& mismatch) const {
  const DeviceState& device = nic_.device;
  const auto is_source = [&](const PortConfig& port) {
    // A WQE can ask for IPv6 of a port that has no such address.
    const IpAddress own = packet_.ipv6 ? port.ipv6.value_or(packet_.source()) : port.ip;
    return packet_.source() == own && packet_.vlan == port.vlan;
  };
  const bool leads = device.Leads(route, packet_.destination(), horizon_.cycle());
  if (leads &&
      (device.port().newest() == nullptr || device.port().Any(horizon_.cycle(), is_source))) {
    return true;
  }
  if (mismatch.Wants(Mismatch::kHeader)) {
    mismatch.Set(Mismatch::kHeader,
                 leads ? fmt::format("sent a packet from {} on VLAN {}, where its port is not",
                                     packet_.source().Text(), packet_.vlan)
                       : fmt::format("sent a packet to {}, whose prefix is not its route's",
                                     packet_.destination().Text()));
  }
  return false;
}

bool TransmitChecker::MatchRoute(const Route& route, Mismatch& mismatch) const {
  const auto same = [&](const char* name, uint64_t actual, uint64_t expected) {
    return SameField(name, actual, expected, "its route", mismatch);
  };
  // DCQCN makes every frame ECN-capable.
  const bool capable = packet_.ecn() == roce::kEct0 ? nic_.flow.DcqcnWas(true, horizon_.cycle())
                                                    : !nic_.flow.DcqcnWas(false, horizon_.cycle());
  const bool has_own_ecn = (route.traffic_class & roce::kCongested) != 0;
  const uint32_t traffic_class =
      route.traffic_class | (capable && !has_own_ecn ? roce::kEct0 : roce::kNotEct);
  return same("destination QP", packet_.qpn, route.qpn) &&
         same("destination IP address", packet_.destination_ip, route.ip) &&
         same("IP version", packet_.ipv6 ? 6 : 4, route.prefix != 0 ? 6 : 4) &&
         (packet_.vlan == 0 || same("VLAN priority", packet_.pcp, route.pcp)) &&
         MatchAddresses(route, mismatch) &&
         same("destination MAC address", roce::DestinationMac(frame_), route.mac) &&
         same("UDP source port", packet_.udp_source, route.udp_source) &&
         same("hop limit", packet_.hop_limit, route.hop_limit) &&
         same("traffic class", packet_.traffic_class, traffic_class);
}

bool TransmitChecker::MatchPayload(const MessageBuffer& buffer, uint64_t offset, const KeyUse& use,
                                   Mismatch& mismatch) {
  uint64_t next = next_payload_;
  const bool matched = buffer.ForEachPiece(
      nic_.device.translator(), use, offset, packet_.payload.size(),
      [&](const Segment& piece, size_t done) {
        const auto first = nic_.payload_reads.Search(
            0, next, [&](uint64_t index) { return MatchPiece(piece, done, use, index, mismatch); });
        if (first) {
          next = *first + ((piece.in_page % kLineBytes) + piece.length - 1) / kLineBytes + 1;
        } else if (mismatch.Wants(Mismatch::kAddress)) {
          mismatch.Set(Mismatch::kAddress,
                       fmt::format("sent payload that it did not read from where the request says: "
                                   "{} bytes at address {:#x} of key {:#x}",
                                   piece.length, piece.address, piece.key));
        }
        return first.has_value();
      });
  if (matched) next_payload_ = next;
  return matched;
}

// Whether the beats from `index` on are a read of the piece, and hold the payload from `done` on.
bool TransmitChecker::MatchPiece(const Segment& piece, size_t done, const KeyUse& use,
                                 uint64_t index, Mismatch& mismatch) const {
  const BeatLog& reads = nic_.payload_reads;
  const uint64_t start = reads[index].address + (piece.in_page % kLineBytes);
  KeyUse read_use = use;
  read_use.at = reads[index].cycle;
  if (read_use.at < use.since || !nic_.device.translator().Maps(read_use, piece, start)) {
    return false;
  }
  for (uint64_t address = start; address < start + piece.length; ++index) {
    const size_t lane = address % kLineBytes;
    if (index == reads.end() || reads[index].address != address - lane || reads[index].lanes == 0) {
      return false;
    }
    const size_t size = std::min(kLineBytes - lane, start + piece.length - address);
    const uint8_t* const read = &reads[index].data[lane];
    const uint8_t* const sent = &packet_.payload[done + (address - start)];
    if (std::memcmp(read, sent, size) != 0) {
      if (!mismatch.Wants(Mismatch::kData)) return false;
      const auto [right, wrong] = std::mismatch(read, read + size, sent);
      mismatch.Set(
          Mismatch::kData,
          fmt::format("sent a wrong byte: payload byte {} is {:#04x} in the frame, but its "
                      "DMA read gave {:#04x} in cycle {}, from bus address {:#x}",
                      wrong - packet_.payload.data(), *wrong, *right, reads[index].cycle,
                      address + (right - read)),
          beat_cycles_[(wrong - frame_.data()) / kLineBytes]);
      return false;
    }
    address += size;
  }
  return true;
}

}  // namespace belfry::check
