#include "tb/check/event_model.h"

#include <algorithm>
#include <utility>

namespace belfry::check {
namespace {

namespace counters = nic_regs::counters;
using abi::EventType;
using Arming = EventModel::Cq::Arming;
using nic_regs::FatalCause;

// False after a bus error.
template <typename Entry>
bool Append(EventModel::Ring<Entry>& ring, Entry entry) {
  const uint64_t index = ring.producer++;
  if (ring.broken) return false;
  ring.slots[index % ring.slots.size()] = entry.set_owner(ring.Wrap(index) / ring.slots.size());
  return true;
}

}  // namespace

void EventModel::Complete(uint32_t id, abi::Cqe cqe, uint64_t cycle) {
  Cq& cq = cqs_[id];
  if (!cq.ring.live() || cq.failed) return count_(counters::cqes_dropped::kOffset);
  if (cq.detect_overrun && cq.ring.unread() >= cq.ring.slots.size()) {
    count_(counters::cqes_dropped::kOffset);
    return FailCq(id, abi::CqFailure::kOverran);
  }
  if (!Append(cq.ring, cqe.set_timestamp(cq.timestamps ? cycle : 0))) {
    count_(counters::dma_write_errors::kOffset);
    return FailCq(id, abi::CqFailure::kWriteFailed);
  }
  count_(counters::cqes::kOffset);
  const bool solicited = cqe.kind() == abi::CqeType::kError;
  cq.since_solicited = solicited ? 0 : cq.since_solicited + 1;
  if (cq.arming == Arming::kAny || (cq.arming == Arming::kSolicited && solicited)) {
    Hold(id, cq.held + 1, cycle);
  }
}

void EventModel::FailCq(uint32_t id, abi::CqFailure failure) {
  cqs_[id].failed = true;
  count_(counters::cq_errors::kOffset);
  Raise(kAsyncEq, EventType::kCqError, id, static_cast<uint32_t>(failure));
}

void EventModel::Arm(uint32_t id, uint64_t unread, bool solicited_only, uint64_t cycle) {
  Cq& cq = cqs_[id];
  if (!cq.ring.live()) return;
  cq.arming = std::max(cq.arming, solicited_only ? Arming::kSolicited : Arming::kAny);
  if (solicited_only ? cq.since_solicited < unread : unread != 0) {
    Hold(id, std::max(cq.held, solicited_only ? 1 : unread), cycle);
  }
}

void EventModel::Hold(uint32_t id, uint64_t entries, uint64_t cycle) {
  Cq& cq = cqs_[id];
  if (std::exchange(cq.held, entries) == 0) cq.holding_since = cycle;
  if (cq.period == 0 || (cq.count != 0 && entries >= cq.count)) Release(id);
}

void EventModel::Release(uint32_t id) {
  Cq& cq = cqs_[id];
  if (std::exchange(cq.held, 0) == 0) return;
  cq.arming = Arming::kNone;
  Raise(cq.eq, EventType::kCompletion, id);
}

void EventModel::Raise(uint32_t id, EventType kind, uint32_t resource, uint32_t subtype) {
  Eq& eq = eqs_[id];
  const abi::Eqe eqe = abi::Eqe().set_kind(kind).set_resource(resource).set_subtype(subtype);
  if (!eq.ring.live()) return count_(counters::eqes_dropped::kOffset);
  if (eq.ring.unread() < eq.ring.slots.size()) return WriteEqe(eq, eqe);
  // One completion event of a CQ stands for its later ones.
  if (kind == EventType::kCompletion && std::ranges::count(eq.waiting, eqe) != 0) return;
  eq.waiting.push_back(eqe);
  count_(counters::eqes_delayed::kOffset);
}

void EventModel::WriteEqe(Eq& eq, abi::Eqe eqe) {
  const bool written = Append(eq.ring, eqe);
  count_(written ? counters::eqes::kOffset : counters::dma_write_errors::kOffset);
  if (eq.armed) Interrupt(eq);
  if (!written) DeclareFatal(FatalCause::kEqeWrite);
}

void EventModel::RingEq(uint32_t id, uint64_t index, bool arm) {
  Eq& eq = eqs_[id];
  if (!eq.ring.live() || index < eq.ring.consumer || index > eq.ring.producer) {
    return count_(counters::eq_doorbells_ignored::kOffset);
  }
  eq.ring.consumer = index;
  eq.armed = eq.armed || arm;
  if (arm && eq.ring.unread() != 0) Interrupt(eq);
  for (; !eq.waiting.empty() && eq.ring.unread() < eq.ring.slots.size(); eq.waiting.pop_front()) {
    WriteEqe(eq, eq.waiting.front());
  }
}

void EventModel::DestroyEq(uint32_t id) {
  Eq& eq = eqs_[id];
  for (; !eq.waiting.empty(); eq.waiting.pop_front()) count_(counters::eqes_dropped::kOffset);
  eq.ring = {};
}

void EventModel::DeclareFatal(FatalCause cause) {
  if (fatal_ != FatalCause::kNone) return;
  fatal_ = cause;
  Raise(kAsyncEq, EventType::kDeviceFatal, 0, static_cast<uint32_t>(cause));
}

void EventModel::Interrupt(Eq& eq) {
  eq.armed = false;
  vectors_[eq.vector].pending = true;
  SendMessages();
}

void EventModel::MaskVector(uint32_t vector, bool masked) {
  vectors_[vector].masked = masked;
  SendMessages();
}

void EventModel::MaskFunction(bool masked) {
  function_masked_ = masked;
  SendMessages();
}

void EventModel::SendMessages() {
  for (auto& [number, vector] : vectors_) {
    if (function_masked_ || vector.masked || !std::exchange(vector.pending, false)) continue;
    count_(vector.broken ? counters::dma_write_errors::kOffset : counters::interrupts::kOffset);
    if (vector.broken) {
      DeclareFatal(FatalCause::kInterruptWrite);
    } else {
      ++vector.messages;
    }
  }
}

}  // namespace belfry::check
