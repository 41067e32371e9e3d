// The responses that a NIC sends, judged by the requests that it received.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "tb/check/transmit_checker.h"

namespace belfry::check {
namespace {

using tb::kLineBytes;
using Read = ResponderState::Read;

constexpr uint64_t kWordLanes = 0xff;
constexpr unsigned kFirstReservedSyndrome = 0x40;

// Its answer has no payload, and says that every write up to it is in memory.
bool AnswersEarlierWrites(const ResponderState::Request& request) {
  return request.operation == roce::kFlush || request.operation == roce::kAtomicWrite;
}

// Whether a beat from `first` on has that value in the word that an atomic names.
bool HoldsWord(NicView& nic, const BeatLog& log, uint64_t first, uint64_t hint, const Read& atomic,
               uint32_t pd, uint64_t value) {
  Segment word{atomic.request.key, atomic.request.address, sizeof(value)};
  const KeyUse use{IBV_ACCESS_REMOTE_ATOMIC, pd, atomic.cycle};
  word.in_page = nic.device.translator().OffsetInPage(use, word);
  const size_t lane = word.in_page % kLineBytes;
  const auto holds = [&](uint64_t index) {
    const LoggedBeat& beat = log[index];
    return (beat.lanes >> lane & kWordLanes) == kWordLanes &&
           std::memcmp(&beat.data[lane], &value, sizeof(value)) == 0 &&
           nic.device.translator().Maps(use, word, beat.address + lane);
  };
  return log.Search(first, hint, holds).has_value();
}

}  // namespace

bool TransmitChecker::JustifyResponse(Mismatch& mismatch) {
  if (packet_.syndrome >= kFirstReservedSyndrome &&
      (packet_.syndrome < roce::kSequenceNak || packet_.syndrome > roce::kOperationNak)) {
    Fail(fmt::format("sent a response with the reserved syndrome {:#x}", packet_.syndrome));
    return true;
  }

  // Nothing keeps software from giving two QPs the same peer, and then either may be the sender.
  bool justified = false;
  bool certain = true;
  bool settles = packet_.acknowledge() && packet_.syndrome <= roce::kSequenceNak;
  std::optional<uint32_t> sender;
  const auto try_qp = [&](uint32_t index, const QpConfig& config) {
    if (sender && *sender != index) certain = false;
    sender = index;
    if (justified || config.service != packet_.service() || !MatchRoute(config.route, mismatch))
      return;
    ResponderState& responder = nic_.qps[index].responder;
    if (responder.started >= horizon_.cycle()) {
      justified = true;  // it may have waited at the port since the QP's last life
      certain = false;
    } else if (packet_.acknowledge()) {
      justified = MatchAcknowledgement(responder, mismatch);
    } else {
      const auto read = std::find_if(
          responder.reads.rbegin(), responder.reads.rend(),
          [&](const Read& candidate) { return MatchAnswer(candidate, config, mismatch); });
      const bool found = read != responder.reads.rend();
      justified = found || responder.reads_answered < responder.read_forgotten_until;
      if (!found) return;
      if (!std::exchange(read->answered, true)) ++responder.reads_answered;
      read->last_used = responder.reads_answered;
      read->original = packet_.original;
      settles = AnswersEarlierWrites(read->request);
    }
  };
  nic_.device.ForEachQpTo(packet_.destination_ip, packet_.qpn, horizon_.cycle(), try_qp);

  if (justified && certain && sender && settles) {
    receiver_.OnAcknowledged(*sender, packet_.psn + (packet_.nak() ? 0 : 1), beat_cycles_.front());
  }
  return justified;
}

// The ports do not show which packets the NIC has dropped, so any may be missing that a later one
// has passed.
bool TransmitChecker::HasPassedGap(uint32_t qp) const {
  const uint32_t end = (packet_.psn + packet_.msn) & roce::kPsnMask;
  const QpProgress& progress = nic_.qps[qp];
  if (packet_.syndrome == roce::kResponsesMissing) {
    return progress.requester.acknowledged.MayHaveReached(end) ||
           progress.requester.started >= horizon_.cycle();
  }
  const auto& log = receiver_.packets().log();
  const auto follows = [&](uint64_t index) {
    const roce::PacketView& header = log[index].header;
    return header.psn == end && header.qpn == QpnOf(qp) && !header.response();
  };
  return log.Search(0, log.end(), follows) || progress.responder.started >= horizon_.cycle();
}

bool TransmitChecker::JustifyGapReport(Mismatch& mismatch) {
  if (packet_.syndrome > roce::kResponsesMissing || packet_.msn == 0 ||
      packet_.msn > roce::kLongestGap || !packet_.payload.empty()) {
    Fail("sent a malformed gap report");
    return true;
  }
  bool justified = false;
  const auto try_qp = [&](uint32_t index, const QpConfig& config) {
    if (justified || !config.selective_repeat || !MatchRoute(config.route, mismatch)) return;
    justified = HasPassedGap(index);
    if (!justified && mismatch.Wants(Mismatch::kHeader)) {
      mismatch.Set(Mismatch::kHeader, "reported a gap that no packet has passed");
    }
  };
  nic_.device.ForEachQpTo(packet_.destination_ip, packet_.qpn, horizon_.cycle(), try_qp);
  return justified;
}

bool TransmitChecker::MatchAcknowledgement(const ResponderState& responder,
                                           Mismatch& mismatch) const {
  const char* fault = nullptr;
  if (!responder.expected.MayHaveReached(packet_.psn + (packet_.nak() ? 0 : 1))) {
    fault = "acknowledged a PSN that it has not received in order";
  } else if (responder.expected.known() && packet_.msn > responder.messages) {
    fault = "sent an MSN that counts more messages than it has received";
  } else if (!packet_.payload.empty()) {
    fault = "sent an acknowledgement with a payload";
  }
  if (fault != nullptr && mismatch.Wants(Mismatch::kHeader)) mismatch.Set(Mismatch::kHeader, fault);
  return fault == nullptr;
}

bool TransmitChecker::MatchAnswer(const Read& read, const QpConfig& own, Mismatch& mismatch) {
  const std::optional<QpConfig> config =
      nic_.device.ResponderFor(own, read.request.srqn, read.cycle);
  if (!config) return false;
  if (AnswersEarlierWrites(read.request)) {
    return packet_.psn == read.request.psn &&
           SameField("operation", packet_.operation(), roce::kReadOnly, "its request", mismatch) &&
           SameField("payload length", packet_.payload.size(), 0, "its request", mismatch);
  }
  return packet_.operation() == roce::kAtomicAcknowledge ? MatchAtomic(read, *config, mismatch)
                                                         : MatchRead(read, *config, mismatch);
}

bool TransmitChecker::MatchRead(const Read& read, const QpConfig& config, Mismatch& mismatch) {
  const ResponderState::Request& request = read.request;
  const uint64_t offset = uint64_t{(packet_.psn - request.psn) & roce::kPsnMask} * config.mtu;
  if (request.operation != roce::kReadRequest || (offset != 0 && offset >= request.length)) {
    return false;
  }
  const uint64_t left = request.length - offset;
  return SameField("payload length", packet_.payload.size(), std::min<uint64_t>(left, config.mtu),
                   "the read request", mismatch) &&
         SameField("mark as the last response", info_.last, left <= config.mtu, "the read request",
                   mismatch) &&
         MatchPayload(MessageBuffer({request.key, request.address, request.length}), offset,
                      {IBV_ACCESS_REMOTE_READ, config.pd, read.cycle}, mismatch);
}

// The NIC may take the old value from a read, or from its own last write to the word.
bool TransmitChecker::MatchAtomic(const Read& atomic, const QpConfig& config, Mismatch& mismatch) {
  const ResponderState::Request& request = atomic.request;
  if (request.psn != packet_.psn || request.operation == roce::kReadRequest ||
      request.address % sizeof(uint64_t) != 0) {
    return false;
  }
  const uint64_t original = packet_.original;
  if (atomic.answered) {
    return SameField("original value", original, atomic.original, "its first answer", mismatch);
  }
  const BeatLog& reads = nic_.atomic_reads;
  const BeatLog& writes = nic_.payload_writes;
  if (atomic.atomic_reads < reads.begin() || atomic.writes < writes.begin()) return true;

  const bool adds = request.operation == roce::kFetchAdd;
  const uint64_t result = atomic.swap_add + (adds ? original : 0);
  const char* fault = nullptr;
  if (!HoldsWord(nic_, reads, atomic.atomic_reads, 0, atomic, config.pd, original) &&
      !HoldsWord(nic_, writes, 0, atomic.writes, atomic, config.pd, original)) {
    fault = "which it did not read from there";
  } else if ((adds || original == atomic.compare) &&
             !HoldsWord(nic_, writes, atomic.writes, 0, atomic, config.pd, result)) {
    fault = "but did not write the result there";
  }
  if (fault != nullptr && mismatch.Wants(Mismatch::kAddress)) {
    mismatch.Set(Mismatch::kAddress,
                 fmt::format("answered an atomic at address {:#x} of key {:#x} with {:#x}, {}",
                             request.address, request.key, original, fault));
  }
  return fault == nullptr;
}

}  // namespace belfry::check
