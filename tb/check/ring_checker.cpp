#include "tb/check/ring_checker.h"

#include <fmt/core.h>

#include <bit>
#include <utility>

#include "sw/abi/eqe.h"
#include "sw/abi/ids.h"
#include "sw/abi/page_fault.h"
#include "tb/check/entry_rules.h"

namespace belfry::check {
namespace {

namespace regs = nic_regs;
using abi::CqeType;
using regs::Opcode;
using Place = Reporter::Place;

constexpr auto kFaultEq = static_cast<uint32_t>(abi::ReservedEq::kFault);
constexpr uint32_t kOwnerLaps = 8;

uint64_t FirstAddressOf(const LoggedBeat& beat) {
  return beat.address + (std::countr_zero(beat.lanes) % tb::kLineBytes);
}

}  // namespace

void RingChecker::OnCommandStart(const Command& command) {
  const Opcode opcode = command.opcode;
  const bool of_eq = opcode == Opcode::kCreateEq || opcode == Opcode::kDestroyEq;
  Queues& queues = of_eq ? eqs_ : cqs_;
  if (opcode == Opcode::kDestroyCq || opcode == Opcode::kDestroyEq) {
    queues.pending = {.id = command.index};
  } else if (of_eq || opcode == Opcode::kCreateCq || opcode == Opcode::kResizeCq) {
    namespace ring = regs::create_cq::ring;  // the three describe their rings alike
    const uint64_t word = command.At(ring::kOffset);
    const uint64_t entries = uint64_t{1} << ring::kLogEntries.Get(word);
    size_t entry_bytes = abi::Cqe::kBytes;
    if (of_eq) entry_bytes = command.index == kFaultEq ? abi::FaultEqe::kBytes : abi::Eqe::kBytes;
    queues.pending = {command.index,
                      {word & ring::kPage.Mask(), entries * entry_bytes},
                      entry_bytes,
                      opcode == Opcode::kResizeCq ? std::nullopt : std::optional(entries)};
  } else {
    return;
  }
  queues.rings.Begin(command.index, queues.pending->ring);
}

void RingChecker::OnCommandEnd(const Command& command, bool refused) {
  for (Queues* queues : {&cqs_, &eqs_}) {
    const std::optional<Queue> queue = std::exchange(queues->pending, std::nullopt);
    if (!queue) continue;
    if (refused) return queues->rings.Undo();
    queues->rings.Commit();
    queues->live[command.index] = *queue;
  }
}

RingChecker::Queue* RingChecker::Find(Queues& queues, const LoggedBeat& beat) {
  const uint64_t address = FirstAddressOf(beat);
  Queue* queue = nullptr;
  if (const auto id = queues.rings.Find(address)) {
    const auto found = queues.live.find(*id);
    if (found != queues.live.end() && found->second.ring.Holds(address)) {
      queue = &found->second;
    } else if (queues.pending) {
      queue = &*queues.pending;
    }
  }
  if (queue == nullptr) {
    nic_.Fail(queues.place, beat.cycle, nullptr,
              fmt::format("wrote an entry at bus address {:#x}, which is in no {}", address,
                          queues.name));
  } else if (address % queue->entry_bytes != 0 || beat.lanes != tb::KeepOf(queue->entry_bytes)
                                                                    << (address % tb::kLineBytes)) {
    nic_.Fail(
        queues.place, beat.cycle, nullptr,
        fmt::format("wrote other bytes than one whole entry to {} {}", queues.name, queue->id));
    return nullptr;
  }
  return queue;
}

// `owner` counts laps modulo `laps`, and the first is 1.
bool RingChecker::CheckSlot(const Queues& queues, Queue& queue, const LoggedBeat& beat,
                            uint32_t owner, uint32_t laps) {
  const uint64_t slots = queue.ring.bytes / queue.entry_bytes;
  const uint64_t slot = (FirstAddressOf(beat) - queue.ring.address) / queue.entry_bytes;
  // A resize leaves room for the unread entries, which may fill the first lap.
  const uint64_t index = queue.next.value_or(slot == 0 && owner == 2 ? 2 * slots : slots + slot);
  queue.next = index + 1;
  if (slot != index % slots) {
    nic_.Fail(queues.place, beat.cycle, nullptr,
              fmt::format("wrote to slot {} of {} {}, where the next is slot {}", slot, queues.name,
                          queue.id, index % slots));
    return false;
  }
  if (owner != index / slots % laps) {
    nic_.Fail(queues.place, beat.cycle, nullptr,
              fmt::format("wrote wrong owner bits to {} {}: slot {} of {} has {}, in lap {}",
                          queues.name, queue.id, slot, slots, owner, index / slots % laps));
    return false;
  }
  return true;
}

void RingChecker::OnCqeWrite(const LoggedBeat& beat) {
  Queue* const cq = Find(cqs_, beat);
  const auto cqe = abi::Load<abi::Cqe>(beat.data.data());
  if (cq != nullptr && CheckSlot(cqs_, *cq, beat, cqe.owner(), kOwnerLaps)) {
    CheckCqe(cq->id, cqe, beat.cycle);
  }
}

void RingChecker::CheckCqe(uint32_t cq, const abi::Cqe& cqe, uint64_t cycle) {
  const CqeType type = cqe.kind();
  if (type == CqeType::kNop || (type > CqeType::kLocalRequest && type != CqeType::kError)) {
    return nic_.Fail(Place::kCqe, cycle, nullptr,
                     fmt::format("wrote a CQE of the unknown type {} to CQ {}",
                                 static_cast<unsigned>(type), cq));
  }
  if (HasReservedBits(cqe)) {
    return nic_.Fail(
        Place::kCqe, cycle, nullptr,
        fmt::format("set reserved bits in a CQE of type {} for CQ {}", Name(type), cq));
  }
  const uint32_t id = cqe.queue_id();
  const auto queue = abi::Load<abi::QueueId>(&id);
  const bool shared = !cqe.is_sq() && queue.kind() == abi::RqKind::kShared;
  const bool of_requester = cqe.is_sq() || queue.kind() == abi::RqKind::kScatter;
  const uint32_t qp = shared ? QpIndexOf(cqe.receive_qpn()) : queue.index();
  const History<QpConfig>* configs = nic_.device.qp(qp);
  if (configs == nullptr || !configs->Any(cycle, [&](const QpConfig& config) {
        if (of_requester) return cq == config.send_cq;
        const std::optional<QpConfig> responder = nic_.device.ResponderFor(config, id, cycle);
        return responder && cq == responder->receive_cq;
      })) {
    return nic_.Fail(
        Place::kCqe, cycle, nullptr,
        fmt::format("wrote a CQE for QP {} to CQ {}, which is not that queue's", QpnOf(qp), cq));
  }
  if (type == CqeType::kArmed) {
    receiver_.OnSendCqe(qp, cqe, cycle);
  } else if (!of_requester && type != CqeType::kError) {
    receiver_.OnReceiveCqe(qp, cqe, cycle);
  }
}

void RingChecker::OnEqeWrite(const LoggedBeat& beat) {
  Queue* const eq = Find(eqs_, beat);
  if (eq == nullptr) return;
  if (eq->id == kFaultEq) {
    const auto fault = abi::Load<abi::FaultEqe>(beat.data.data());
    // Its one owner bit is the inverse of the lap's.
    if (!CheckSlot(eqs_, *eq, beat, !fault.owner(), 2)) return;
    if (const char* defect = FindDefect(fault, receiver_.packets().log())) {
      nic_.Fail(Place::kEqe, beat.cycle, nullptr, fmt::format("wrote a page fault {}", defect));
    }
    return;
  }
  const auto eqe = abi::Load<abi::Eqe>(&beat.data[std::countr_zero(beat.lanes)]);
  if (!CheckSlot(eqs_, *eq, beat, eqe.owner(), kOwnerLaps)) return;
  if (HasReservedBits(eqe)) {
    return nic_.Fail(Place::kEqe, beat.cycle, nullptr,
                     fmt::format("set reserved bits in an EQE for EQ {}", eq->id));
  }
  if (eqe.kind() != abi::EventType::kSqDrained) return;
  // An event that comes late may speak of an earlier drain.
  QpProgress* const qp = nic_.progress(QpIndexOf(eqe.resource()));
  if (qp != nullptr && qp->requester.drains_asked != 0 && --qp->requester.drains_asked == 0) {
    qp->requester.drained = qp->requester.in_sqd;
  }
}

}  // namespace belfry::check
