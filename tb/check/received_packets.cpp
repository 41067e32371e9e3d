#include "tb/check/received_packets.h"

#include <algorithm>
#include <bit>

namespace belfry::check {
namespace {

using roce::OpcodeInfo;
using Request = ResponderState::Request;

constexpr size_t kLongestFrame = 8192;
constexpr size_t kGrhBytes = 40;
constexpr size_t kMostStarts = 512;
constexpr size_t kMostReads = 64;
// Twice the reads and atomics that a responder remembers in order to answer duplicates.
constexpr uint64_t kReadsRemembered = 32;

Request RequestOf(const roce::PacketView& packet) {
  return {packet.operation(), packet.psn, packet.key, packet.length, packet.address, packet.srqn};
}

void AddStart(ResponderState& responder, const Request& request, uint64_t index, bool again) {
  auto& starts = responder.starts;
  const auto repeated = [&](const ResponderState::MessageStart& start) {
    return start.request == request &&
           (start.packet >= responder.first_packet || index < responder.first_packet);
  };
  if (again && std::ranges::any_of(starts, repeated)) return;
  starts.push_back({request, index});
  if (starts.size() <= kMostStarts) return;
  // Its message is over if the next one has been acknowledged.
  if (!responder.expected.HasPassed(starts[1].request.psn)) {
    responder.start_forgotten = starts[1].request.psn;
  } else if (responder.start_forgotten &&
             responder.expected.HasPassed(*responder.start_forgotten)) {
    responder.start_forgotten.reset();
  }
  starts.pop_front();
}

void AddRead(ResponderState& responder, const ReceivedPacket& packet, bool again) {
  ResponderState::Read read{RequestOf(packet.header), packet.header.swap_add,
                            packet.header.compare,    packet.cycle,
                            packet.atomic_reads,      packet.writes};
  auto& reads = responder.reads;
  const auto same = [&](const ResponderState::Read& other) {
    return other.request == read.request && other.swap_add == read.swap_add &&
           other.compare == read.compare;
  };
  if (const auto first = again ? std::ranges::find_if(reads, same) : reads.end();
      first != reads.end()) {
    read = *first;
    reads.erase(first);
  }
  read.last_used = responder.reads_answered;
  reads.push_back(read);
  if (reads.size() <= kMostReads) return;
  if (reads.front().last_used + kReadsRemembered > responder.reads_answered) {
    responder.read_forgotten_until = responder.reads_answered + kReadsRemembered;
  }
  reads.pop_front();
}

}  // namespace

void ReceivedPackets::OnBeat(const tb::Beat& beat, bool pristine) {
  if (frame_.size() <= kLongestFrame) {
    frame_.insert(frame_.end(), beat.data.begin(), beat.data.begin() + std::bit_width(beat.keep));
  }
  if (!beat.last) return;
  OnFrame(pristine);
  frame_.clear();
}

void ReceivedPackets::OnFrame(bool pristine) {
  const auto parsed = roce::Parse(frame_);
  if (!parsed || (!pristine && !roce::IsIntact(frame_))) return;
  const roce::PacketView& header = *parsed;
  if (header.cnp() || header.gap_report()) return;
  if (header.acknowledge()) return TrackResponse(header, 0);

  const OpcodeInfo info = header.info();
  std::span<const uint8_t> bytes = header.payload;
  if (info.kind == OpcodeInfo::kAtomic || info.has(OpcodeInfo::kAtomicAckEth)) {
    const uint64_t& word = info.kind == OpcodeInfo::kAtomic ? header.swap_add : header.original;
    bytes = {reinterpret_cast<const uint8_t*>(&word), sizeof(word)};
  }
  const size_t grh_bytes = header.datagram() ? kGrhBytes : 0;
  const std::span<uint8_t> stored = Allocate(grh_bytes + bytes.size());
  if (header.datagram()) {
    const roce::Layout layout = roce::Locate(frame_).value_or(roce::Layout{});
    const auto ip_header = std::fill_n(stored.begin(), kGrhBytes - (layout.udp - layout.ip), 0);
    std::copy(&frame_[layout.ip], &frame_[layout.udp], ip_header);
  }
  std::ranges::copy(bytes, stored.subspan(grh_bytes).begin());

  if (log_.full()) DropOldest();
  ReceivedPacket& packet = log_.Append();
  packet = {.header = header,
            .info = info,
            .stored_at = stored_ - stored.size(),
            .ready_at = log_.end() - 1,
            .cycle = nic_.reporter.cycle(),
            .receive_wqes = {nic_.receive_wqes[0].end(), nic_.receive_wqes[1].end()},
            .atomic_reads = nic_.atomic_reads.end(),
            .writes = nic_.payload_writes.end()};
  packet.header.payload = stored;
  if (header.response()) {
    TrackResponse(header, log_.end() - 1);
  } else {
    TrackRequest(log_.end() - 1);
  }
}

std::span<uint8_t> ReceivedPackets::Allocate(size_t size) {
  if (const size_t room = kStoreBytes - (stored_ % kStoreBytes); room < size) stored_ += room;
  const std::span<uint8_t> bytes = std::span(store_).subspan(stored_ % kStoreBytes, size);
  stored_ += size;
  while (log_.begin() != log_.end() && log_[log_.begin()].stored_at + kStoreBytes < stored_) {
    DropOldest();
  }
  return bytes;
}

void ReceivedPackets::DropOldest() {
  const ReceivedPacket& oldest = log_[log_.begin()];
  if (log_.begin() >= executed_ && oldest.info.kind != OpcodeInfo::kRead && !oldest.out_of_order) {
    flooded_ = true;
  }
  log_.DropOldest();
}

void ReceivedPackets::OnStartReceive(uint32_t qp, uint32_t psn) {
  ResponderState& responder = nic_.qps[qp].responder;
  responder = {.started = nic_.reporter.cycle(), .first_packet = log_.end()};
  responder.expected.Start(psn);
  responder.requests.floor = psn;
  for (uint64_t index = log_.begin(); index < log_.end(); ++index) {
    const roce::PacketView& header = log_[index].header;
    if (QpIndexOf(header.qpn) == qp && !header.response()) TrackRequest(index);
  }
}

void ReceivedPackets::TrackRequest(uint64_t index) {
  ReceivedPacket& packet = log_[index];
  const roce::PacketView& header = packet.header;
  if (header.datagram()) return;
  const History<QpConfig>* configs = nic_.device.qp(QpIndexOf(header.qpn));
  if (configs == nullptr) return;
  ResponderState& responder = nic_.qps[QpIndexOf(header.qpn)].responder;
  auto& early = responder.early;
  packet.out_of_order = header.reliable() && !responder.expected.MayHaveReached(header.psn);
  if (packet.out_of_order) {
    early.emplace(header.psn, index);
    if (early.size() <= 2 * kMostPackets) return;
    std::erase_if(early, [&](const auto& entry) { return entry.second < log_.begin(); });
    return;
  }
  TrackInOrder(index, index, *configs->newest());

  // The NIC may have kept the packets whose turn has now come.
  while (!early.empty()) {
    std::vector<uint64_t> copies;
    while (auto copy = early.extract(responder.expected.limit())) copies.push_back(copy.mapped());
    std::erase_if(copies, [&](uint64_t copy) { return copy < log_.begin(); });
    if (copies.empty()) return;
    for (const uint64_t copy : copies) TrackInOrder(copy, index, *configs->newest());
  }
}

void ReceivedPackets::TrackInOrder(uint64_t index, uint64_t ready_at, const QpConfig& config) {
  ReceivedPacket& packet = log_[index];
  const roce::PacketView& header = packet.header;
  ResponderState& responder = nic_.qps[QpIndexOf(header.qpn)].responder;
  packet.out_of_order = false;
  packet.ready_at = ready_at;

  bool again = false;
  if (header.reliable()) {
    PsnBounds& expected = responder.expected;
    again = !expected.known() || header.psn != expected.limit();
    const uint32_t psns =
        packet.info.kind == OpcodeInfo::kRead ? config.PacketsIn(header.length) : 1;
    expected.Extend(header.psn, psns);
    if (packet.info.last) ++responder.messages;
    AddUnconfirmed(responder.requests, {header.psn, psns}, index);
  }
  if (TakesReadSlot(packet.info)) {
    AddRead(responder, packet, again);
  } else if (packet.info.first && !packet.info.last) {
    AddStart(responder, RequestOf(header), ready_at, again);
    // UC packets are done with once they have left the NIC's buffer.
    if (!header.reliable()) responder.start_forgotten.reset();
  }
}

void ReceivedPackets::TrackResponse(const roce::PacketView& packet, uint64_t index) {
  const History<QpConfig>* configs = nic_.device.qp(QpIndexOf(packet.qpn));
  if (configs == nullptr || !configs->newest()->reliable()) return;
  RequesterState& requester = nic_.qps[QpIndexOf(packet.qpn)].requester;
  requester.acknowledged.Extend(packet.psn, 1);
  // A peer can acknowledge a packet that the NIC has made and not sent, which is then skipped.
  requester.sent.Extend(packet.psn, packet.nak() ? 0 : 1);
  requester.sent.Confirm(packet.psn);
  auto& open = requester.open_reads;
  while (!open.empty() && !PsnBefore(packet.psn + 1, open.front().end())) open.pop_front();

  const auto holds = [&](const PsnRange& read) { return read.Holds(packet.psn); };
  if (!packet.acknowledge() &&
      std::any_of(requester.reads.rbegin(), requester.reads.rend(), holds)) {
    AddUnconfirmed(requester.responses, {packet.psn, 1}, index);
  }
}

void ReceivedPackets::AddUnconfirmed(UnconfirmedPackets& packets, PsnRange psns,
                                     uint64_t index) const {
  while (!packets.entries.empty() && packets.entries.front().packet < log_.begin()) {
    packets.RaiseFloor(packets.entries.front().psns.end());
    packets.entries.pop_front();
  }
  if (PsnBefore(packets.floor, psns.end())) packets.entries.push_back({psns, index});
}

}  // namespace belfry::check
