#include "tb/check/receive_checker.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <bitset>
#include <cstring>

namespace belfry::check {
namespace {

using abi::CqeType;
using roce::OpcodeInfo;
using tb::kLineBytes;
using Place = Reporter::Place;
using Request = ResponderState::Request;

constexpr size_t kMostReceiveSges = 15;
// A foreign peer may send first packets that are dropped. So many of the latest are tried.
constexpr unsigned kStartsTried = 4;

uint32_t ScatterQueueOf(uint32_t qp) {
  return abi::QueueId().set_index(qp).set_kind(abi::RqKind::kScatter).words[0];
}

// The type of the CQE that a packet brings about, if any.
CqeType CqeTypeOf(const ReceivedPacket& packet) {
  const OpcodeInfo& info = packet.info;
  const bool immediate = info.has(OpcodeInfo::kImmediate);
  if (info.kind == OpcodeInfo::kWrite && immediate) return CqeType::kWriteImm;
  if (info.kind != OpcodeInfo::kSend || !info.last) return CqeType::kNop;
  if (packet.header.datagram()) return immediate ? CqeType::kDatagramImm : CqeType::kDatagram;
  if (info.has(OpcodeInfo::kIeth)) return CqeType::kSendInv;
  return immediate ? CqeType::kSendImm : CqeType::kSend;
}

}  // namespace

// ---- Where a packet belongs ---------------------------------------------------------------------

// Calls accepts(first packet, packets since then) for the message that this packet may be part of.
template <typename Accept>
bool ReceiveChecker::AnyStart(uint64_t index, const ResponderState& responder, Accept accepts) {
  const ReceivedPacket& packet = packets_.log()[index];
  const roce::PacketView& header = packet.header;
  if (packet.info.first) {
    return accepts(Request{0, header.psn, header.key, header.length, header.address}, 0);
  }
  const unsigned first =
      packet.info.kind == OpcodeInfo::kSend ? roce::kSendFirst : roce::kWriteFirst;
  unsigned tried = 0;
  for (auto start = responder.starts.rbegin();
       start != responder.starts.rend() && tried < kStartsTried; ++start) {
    const Request& request = start->request;
    if (start->packet > packet.ready_at || request.operation != first ||
        !PsnBefore(request.psn, header.psn)) {
      continue;
    }
    if (accepts(request, (header.psn - request.psn) & roce::kPsnMask)) return true;
    ++tried;
  }
  return false;
}

// Calls accepts(WQE, placement) for whatever looks like a WQE in the beats that the NIC has read
// from that queue, or from any, since the packet came.
template <typename Accept>
bool ReceiveChecker::AnyWqe(const ReceivedPacket& packet, std::optional<uint32_t> rq,
                            Accept accepts) {
  for (size_t port = 0; port < nic_.receive_wqes.size(); ++port) {
    const BeatLog& log = nic_.receive_wqes[port];
    const auto starts_at = [&](uint64_t index, size_t lane) {
      const uint64_t position = (index * kLineBytes) + lane;
      const auto wqe = abi::Load<abi::ReceiveWqe>(&log[index].data[lane]);
      if (wqe.oob_size() != abi::OobSize::kSize8 || wqe.slots() > kMostReceiveSges) return false;
      const History<RqConfig>* configs = nic_.device.rq(log[index].tag);
      return configs != nullptr && configs->Any(packet.cycle, [&](const RqConfig& config) {
        return accepts(wqe, Placement{{log, position + abi::ReceiveWqe::kBytes, wqe.slots()},
                                      0,
                                      {IBV_ACCESS_LOCAL_WRITE, config.pd, packet.cycle},
                                      log[index].address + lane});
      });
    };
    const auto found = log.Search(packet.receive_wqes[port], next_wqe_[port], [&](uint64_t index) {
      return (!rq || log[index].tag == *rq) &&
             (starts_at(index, 0) || starts_at(index, kWqeUnitBytes));
    });
    if (found) {
      next_wqe_[port] = *found;
      return true;
    }
  }
  return false;
}

template <typename Accept>
bool ReceiveChecker::AnyPlacement(uint64_t index, Accept accepts) {
  const ReceivedPacket& packet = packets_.log()[index];
  const roce::PacketView& header = packet.header;
  const auto at_start = [&](const abi::ReceiveWqe& /*wqe*/, const Placement& placement) {
    return accepts(placement);
  };
  if (packet.multicast()) return header.datagram() && AnyWqe(packet, std::nullopt, at_start);

  const uint32_t qp = QpIndexOf(header.qpn);
  const History<QpConfig>* configs = nic_.device.qp(qp);
  if (configs == nullptr || header.qpn != QpnOf(qp)) return false;
  return configs->Any(packet.cycle, [&](const QpConfig& own) {
    const std::optional<QpConfig> found = nic_.device.ResponderFor(own, header.srqn, packet.cycle);
    if (!found) return false;
    const QpConfig& config = *found;
    if (config.in_reset || config.service != header.service() ||
        (!header.datagram() && !nic_.device.Leads(config.route, header.source(), packet.cycle))) {
      return false;
    }
    if (header.datagram()) return header.qkey == config.qkey && AnyWqe(packet, config.rq, at_start);
    if (header.response()) {
      return AnyWqe(packet, ScatterQueueOf(qp), [&](const abi::ReceiveWqe& wqe, Placement place) {
        place.offset = uint64_t{(header.psn - wqe.psn()) & roce::kPsnMask} * config.mtu;
        return accepts(place);
      });
    }
    if (packet.info.kind == OpcodeInfo::kAtomic) {
      return accepts(Placement{MessageBuffer({header.key, header.address, sizeof(uint64_t)}),
                               0,
                               {IBV_ACCESS_REMOTE_ATOMIC, config.pd, packet.cycle}});
    }
    return AnyStart(index, nic_.qps[qp].responder, [&](const Request& first, uint64_t before) {
      const uint64_t offset = before * config.mtu;
      if (packet.info.kind == OpcodeInfo::kWrite ||
          packet.info.kind == OpcodeInfo::kAtomicWriteRequest) {
        return accepts(Placement{MessageBuffer({first.key, first.address, first.length}),
                                 offset,
                                 {IBV_ACCESS_REMOTE_WRITE, config.pd, packet.cycle}});
      }
      return packet.info.kind == OpcodeInfo::kSend &&
             AnyWqe(packet, config.rq, [&](const abi::ReceiveWqe& /*wqe*/, Placement place) {
               place.offset = offset;
               return accepts(place);
             });
    });
  });
}

// ---- Writes -------------------------------------------------------------------------------------

void ReceiveChecker::OnPayloadWrite(const LoggedBeat& beat) {
  for (uint64_t lanes = beat.lanes; lanes != 0;) {
    const size_t first = std::countr_zero(lanes);
    const Run run{beat.address + first,
                  std::span(beat.data).subspan(first, std::countr_one(lanes >> first))};
    Mismatch unexplained;
    size_t justified = Continue(run, beat.tag);
    if (justified == 0) justified = FindPacket(run, beat.tag, unexplained);
    if (justified != 0) {
      lanes &= ~tb::KeepOf(first + justified);
      continue;
    }

    const auto forgot_start = [](const auto& qp) {
      return qp.second.responder.start_forgotten.has_value();
    };
    if (packets_.flooded() || std::ranges::any_of(nic_.qps, forgot_start)) return;
    Mismatch mismatch(beat.cycle, fmt::format("wrote {} bytes at bus address {:#x} that no packet "
                                              "asks for",
                                              run.bytes.size(), run.address));
    FindPacket(run, beat.tag, mismatch);
    const bool traced = mismatch.nearness() != Mismatch::kUnrelated;
    return nic_.Fail(Place::kDmaWrite, beat.cycle,
                     traced ? &packets_.log()[nearest_packet_].header : nullptr, mismatch.text());
  }
}

size_t ReceiveChecker::Continue(const Run& run, uint64_t burst) {
  if (cursor_.left == 0 || run.address != cursor_.address ||
      cursor_.packet < packets_.log().begin()) {
    return 0;
  }
  ReceivedPacket& packet = packets_.log()[cursor_.packet];
  const size_t size = std::min(run.bytes.size(), cursor_.left);
  // A sum is checked when the answer gives the old value.
  if (packet.header.operation() != roce::kFetchAdd &&
      std::memcmp(run.bytes.data(), &packet.bytes()[cursor_.offset], size) != 0) {
    return 0;
  }
  if (cursor_.offset == packet.written) {
    if (packet.written == 0) {
      packet.first_address = run.address;
      packet.first_burst = burst;
    }
    packet.written += size;
    packet.last_burst = burst;
  }
  cursor_.offset += size;
  cursor_.address += size;
  cursor_.left -= size;
  return size;
}

size_t ReceiveChecker::FindPacket(const Run& run, uint64_t burst, Mismatch& mismatch) {
  const RecentLog<ReceivedPacket>& log = packets_.log();
  // Equal packets are told apart by trying first those that still lack their writes.
  const auto lacks_writes = [&](uint64_t index) {
    return index >= cursor_.packet &&
           (log[index].written < log[index].bytes().size() || log[index].multicast());
  };
  const auto in_order = [&](uint64_t index) {
    return lacks_writes(index) && MatchRun(index, run, mismatch);
  };
  const auto otherwise = [&](uint64_t index) {
    return !lacks_writes(index) && MatchRun(index, run, mismatch);
  };
  if (!log.Search(cursor_.packet, cursor_.packet, in_order) &&
      !log.Search(0, cursor_.packet, otherwise)) {
    return 0;
  }
  packets_.NoteExecuted(cursor_.packet);
  return Continue(run, burst);
}

// An ACK or a CQE has covered it, so to execute it now would be to do so twice.
bool ReceiveChecker::IsFinished(const ReceivedPacket& packet) {
  const roce::PacketView& header = packet.header;
  const QpProgress* qp = nic_.progress(QpIndexOf(header.qpn));
  if (qp == nullptr || !header.reliable()) return false;
  return (header.response() ? qp->requester.acknowledged : qp->responder.expected)
      .HasPassed(header.psn);
}

// Moves the cursor to the run, if it is part of that packet.
bool ReceiveChecker::MatchRun(uint64_t index, const Run& run, Mismatch& mismatch) {
  const ReceivedPacket& packet = packets_.log()[index];
  const std::span<const uint8_t> bytes = packet.bytes();
  if (bytes.empty() || packet.out_of_order || IsFinished(packet)) return false;

  const auto holds_run = [&](const Placement& placement, const Segment& piece, size_t done) {
    const uint64_t into = (run.address - piece.in_page) % hal::kPageSize;
    KeyUse use = placement.use;
    use.at = nic_.reporter.cycle();
    if (into >= piece.length || !nic_.device.translator().Maps(use, piece, run.address - into)) {
      return false;
    }
    const auto expected =
        bytes.subspan(done + into, std::min(run.bytes.size(), piece.length - into));
    if (packet.header.operation() == roce::kFetchAdd ||
        std::memcmp(expected.data(), run.bytes.data(), expected.size()) == 0) {
      cursor_ = {index, done + into, run.address, piece.length - into};
      return true;
    }
    if (mismatch.Wants(Mismatch::kData)) {
      const auto [right, wrong] =
          std::mismatch(expected.begin(), expected.end(), run.bytes.begin());
      nearest_packet_ = index;
      mismatch.Set(Mismatch::kData,
                   fmt::format("wrote a wrong byte: payload byte {} is {:#04x} in the frame "
                               "received in cycle {}, but {:#04x} in the DMA write to bus address "
                               "{:#x}",
                               &*right - bytes.data(), *right, packet.cycle, *wrong,
                               run.address + (wrong - run.bytes.begin())));
    }
    return false;
  };
  const bool matched = AnyPlacement(index, [&](const Placement& placement) {
    bool found = false;
    placement.buffer.ForEachPiece(nic_.device.translator(), placement.use, placement.offset,
                                  bytes.size(), [&](const Segment& piece, size_t done) {
                                    found = holds_run(placement, piece, done);
                                    return !found;
                                  });
    return found;
  });
  const auto next = bytes.subspan(packet.written);
  if (!matched && mismatch.Wants(Mismatch::kAddress) && next.size() >= run.bytes.size() &&
      std::ranges::equal(run.bytes, next.first(run.bytes.size()))) {
    nearest_packet_ = index;
    mismatch.Set(Mismatch::kAddress,
                 fmt::format("wrote payload byte {} and on to bus address {:#x}, which the request "
                             "does not name or its key does not allow",
                             packet.written, run.address));
  }
  return matched;
}

// ---- ACKs and CQEs ------------------------------------------------------------------------------

bool ReceiveChecker::HasAllItsWrites(const ReceivedPacket& packet) const {
  return packet.written == packet.bytes().size() && packet.last_burst <= nic_.bursts_answered &&
         packet.first_burst > nic_.last_failed_burst;
}

// Whether host memory has answered writes of all the packet's bytes to that place.
bool ReceiveChecker::IsInMemory(const ReceivedPacket& packet, const Placement& placement) {
  const BeatLog& writes = nic_.payload_writes;
  if (packet.writes < writes.begin()) return true;
  Translator& translator = nic_.device.translator();
  const auto starts_there = [&](const Segment& piece, size_t /*done*/) {
    return translator.Maps(placement.use, piece, packet.first_address);
  };
  if (HasAllItsWrites(packet) &&
      placement.buffer.ForEachPiece(translator, placement.use, placement.offset, 1, starts_there)) {
    return true;
  }

  // An equal packet may have been credited with them, so look at the writes themselves.
  const auto is_written = [&](const Segment& piece, size_t done) {
    const size_t start = piece.in_page;
    std::bitset<hal::kPageSize> written;
    for (uint64_t index = packet.writes; index < writes.end(); ++index) {
      const LoggedBeat& beat = writes[index];
      const size_t line = beat.address % hal::kPageSize;
      if (beat.tag > nic_.bursts_answered) break;
      if (line + kLineBytes <= start || line >= start + piece.length ||
          !translator.Maps(placement.use, piece, beat.address - line + start)) {
        continue;
      }
      const size_t end = std::min(line + kLineBytes, start + piece.length);
      for (size_t at = std::max(line, start); at < end; ++at) {
        if ((beat.lanes >> (at - line) & 1) != 0 &&
            beat.data[at - line] == packet.bytes()[done + at - start]) {
          written.set(at);
        }
      }
      if (written.count() == piece.length) return true;
    }
    return false;
  };
  return placement.buffer.ForEachPiece(translator, placement.use, placement.offset,
                                       packet.bytes().size(), is_written);
}

bool ReceiveChecker::IsInMemory(uint64_t index) {
  if (index < packets_.log().begin()) return true;
  const ReceivedPacket& packet = packets_.log()[index];
  // An atomic is checked when it is answered.
  if (packet.bytes().empty() || packet.info.kind == OpcodeInfo::kAtomic ||
      HasAllItsWrites(packet) || packet.writes < nic_.payload_writes.begin() ||
      packet.receive_wqes[0] < nic_.receive_wqes[0].begin() ||
      packet.receive_wqes[1] < nic_.receive_wqes[1].begin()) {
    return true;
  }
  return AnyPlacement(index, [&](const Placement& place) { return IsInMemory(packet, place); });
}

const ReceivedPacket* ReceiveChecker::Confirm(UnconfirmedPackets& unconfirmed, uint32_t end) {
  using Entry = UnconfirmedPackets::Entry;
  const RecentLog<ReceivedPacket>& log = packets_.log();
  for (const Entry& entry : unconfirmed.entries) {
    const uint32_t psn = entry.psns.psn;
    if (!PsnBefore(psn, end) || PsnBefore(psn, unconfirmed.floor) || entry.packet < log.begin() ||
        HasAllItsWrites(log[entry.packet])) {
      continue;
    }
    const auto any_copy = [&](auto holds) {
      return std::ranges::any_of(unconfirmed.entries, [&](const Entry& copy) {
        return copy.psns.Holds(psn) && holds(copy.packet);
      });
    };
    const auto credited = [&](uint64_t index) {
      return index < log.begin() || log[index].bytes().empty() || HasAllItsWrites(log[index]);
    };
    if (!credited(entry.packet) && !any_copy(credited) &&
        !any_copy([&](uint64_t index) { return IsInMemory(index); })) {
      return &log[entry.packet];
    }
  }
  unconfirmed.RaiseFloor(end);
  std::erase_if(unconfirmed.entries,
                [&](const Entry& entry) { return !PsnBefore(end, entry.psns.end()); });
  return nullptr;
}

void ReceiveChecker::OnAcknowledged(uint32_t qp, uint32_t end, uint64_t cycle) {
  ResponderState& responder = nic_.qps[qp].responder;
  if (!responder.expected.known()) return;
  const ReceivedPacket* missing = Confirm(responder.requests, end);
  if (missing != nullptr && !responder.start_forgotten) {
    nic_.Fail(Place::kFrameSent, cycle, &missing->header,
              "acknowledged a packet whose payload is not all in memory");
  }
  responder.expected.Confirm(end);
}

void ReceiveChecker::OnSendCqe(uint32_t qp, const abi::Cqe& cqe, uint64_t cycle) {
  RequesterState& requester = nic_.qps[qp].requester;
  const uint32_t end = cqe.armed_psn() + 1;
  nic_.device.translator().fast_keys().OnSendCqe({qp, requester.started}, cqe.armed_psn(), cycle);
  if (!requester.acknowledged.known()) return;
  if (!requester.acknowledged.MayHaveReached(end)) {
    const roce::PacketView ack{.opcode = roce::kAcknowledge,
                               .psn = cqe.armed_psn(),
                               .qpn = QpnOf(qp),
                               .destination_ip = nic_.device.ip()};
    return nic_.Fail(Place::kCqe, cycle, &ack, "completed a request that is not acknowledged");
  }
  if (const ReceivedPacket* missing = Confirm(requester.responses, end)) {
    nic_.Fail(Place::kCqe, cycle, &missing->header,
              "completed a read or atomic whose data is not all in memory");
  }
  requester.acknowledged.Confirm(end);
}

void ReceiveChecker::OnReceiveCqe(uint32_t qp, const abi::Cqe& cqe, uint64_t cycle) {
  if (cqe.kind() == CqeType::kSendInv) {
    nic_.device.translator().fast_keys().OnRemoteInvalidation(cqe.receive_immediate(), cycle);
  }
  const auto search = [&](Mismatch& mismatch) {
    return packets_.log().Search(0, next_completed_, [&](uint64_t index) {
      return MatchReceiveCqe(index, qp, cqe, mismatch);
    });
  };
  Mismatch unexplained;
  if (const auto found = search(unexplained)) {
    next_completed_ = *found + (packets_.log()[*found].multicast() ? 0 : 1);
    return packets_.NoteExecuted(*found);
  }
  if (packets_.flooded() || nic_.qps[qp].responder.start_forgotten) return;
  Mismatch mismatch(cycle, fmt::format("completed a receive on QP {} that no packet ends, or with "
                                       "the wrong type or source",
                                       QpnOf(qp)));
  search(mismatch);
  const bool traced = mismatch.nearness() != Mismatch::kUnrelated;
  nic_.Fail(Place::kCqe, cycle, traced ? &packets_.log()[nearest_packet_].header : nullptr,
            mismatch.text());
}

bool ReceiveChecker::MatchReceiveCqe(uint64_t index, uint32_t qp, const abi::Cqe& cqe,
                                     Mismatch& mismatch) {
  const ReceivedPacket& packet = packets_.log()[index];
  const roce::PacketView& header = packet.header;
  if ((header.qpn != QpnOf(qp) && !packet.multicast()) || packet.out_of_order ||
      cqe.receive_source() != (header.datagram() ? header.source_qpn : header.psn) ||
      CqeTypeOf(packet) != cqe.kind()) {
    return false;
  }
  const auto differs = [&](Mismatch::Nearness nearness, const char* text) {
    if (mismatch.Wants(nearness)) {
      nearest_packet_ = index;
      mismatch.Set(nearness, text);
    }
    return false;
  };
  if (cqe.receive_ipv6() != (header.datagram() && header.ipv6)) {
    return differs(Mismatch::kHeader, "completed a receive with another IP version than the GRH's");
  }
  if (cqe.receive_immediate() != header.immediate) {
    return differs(Mismatch::kHeader,
                   "completed a receive with another immediate than the packet's");
  }
  const History<QpConfig>* configs = nic_.device.qp(qp);
  const size_t size = packet.bytes().size();
  const auto has_that_length = [&](const QpConfig& config) {
    return AnyStart(index, nic_.qps[qp].responder, [&](const Request& /*first*/, uint64_t before) {
      return (before * config.mtu) + size == cqe.receive_length();
    });
  };
  if (configs == nullptr || !configs->Any(packet.cycle, has_that_length)) {
    return differs(Mismatch::kHeader, "completed a receive with another length than the message's");
  }

  const History<RqConfig>* rings = nic_.device.rq(cqe.queue_id());
  const auto is_completed_wqe = [&](uint64_t address) {
    return rings != nullptr && rings->Any(packet.cycle, [&](const RqConfig& config) {
      return address == config.ring.address + (cqe.receive_position() % config.ring.bytes);
    });
  };
  const auto holds_packet = [&](const Placement& placement) {
    return placement.offset + size == cqe.receive_length() &&
           (placement.wqe_address == 0 || is_completed_wqe(placement.wqe_address)) &&
           IsInMemory(packet, placement);
  };
  if (size == 0) return true;
  // The writes are ahead of the CQEs, so each has its own place among the WQEs.
  std::swap(next_wqe_, next_completed_wqe_);
  const bool placed = AnyPlacement(index, holds_packet);
  std::swap(next_wqe_, next_completed_wqe_);
  return placed || differs(Mismatch::kAddress,
                           "completed a receive whose payload is not all in its WQE's buffers");
}

}  // namespace belfry::check
