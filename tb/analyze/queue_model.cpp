#include "tb/analyze/queue_model.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "sw/abi/ids.h"
#include "sw/driver/nic_regs.h"
#include "tb/analyze/describe.h"

namespace belfry::analyze {
namespace {

namespace regs = nic_regs;
namespace doorbell = regs::doorbell;

using abi::EventType;

constexpr auto kFaultEq = static_cast<uint32_t>(abi::ReservedEq::kFault);
constexpr uint32_t kCqeBytes = abi::Cqe::kBytes;

bool IsQpEvent(EventType type) {
  using enum EventType;
  return type == kQpFatal || type == kEstablished || type == kSqDrained || type == kRequestError ||
         type == kAccessError || type == kLastWqe;
}

}  // namespace

QueueModel::Ring QueueModel::Ring::From(uint64_t argument, uint32_t entry_bytes) {
  namespace ring = regs::create_cq::ring;
  const uint32_t entries = 1U << std::min<uint64_t>(ring::kLogEntries.Get(argument), 24);
  return {argument & ring::kPage.Mask(), entries, entry_bytes, entries};
}

bool QueueModel::Ring::Holds(uint64_t address) const {
  return address - base < uint64_t{entries} * entry_bytes;
}

uint32_t QueueModel::Ring::Since(uint32_t index) const {
  const uint32_t distance = Wrap(next - index);
  return distance <= 4 * entries ? distance : 0;
}

// The NIC may use a resized ring before software hears that the command has ended.
void QueueModel::OnCommandStart(unsigned opcode, uint32_t index, const Arguments& arguments) {
  const auto cq = cqs_.find(index);
  if (regs::Opcode(opcode) != regs::Opcode::kResizeCq || cq == cqs_.end()) return;
  cq->second.resized = Ring::From(arguments[0], kCqeBytes);
  cq->second.resize_consumer = regs::resize_cq::control::kConsumer.Get(arguments[1]);
  cq_at_[cq->second.resized->base] = index;
}

void QueueModel::OnCommandDone(unsigned opcode, uint32_t index, const Arguments& arguments,
                               bool succeeded) {
  const auto cq = cqs_.find(index);
  if (regs::Opcode(opcode) == regs::Opcode::kResizeCq && cq != cqs_.end() && cq->second.resized) {
    if (succeeded) return Resize(index, cq->second);
    cq_at_.erase(cq->second.resized->base);
    cq->second.resized.reset();
  }
  if (!succeeded) return;
  switch (regs::Opcode(opcode)) {
    case regs::Opcode::kCreateCq: {
      const Ring ring = Ring::From(arguments[0], kCqeBytes);
      cqs_[index] = {.ring = ring,
                     .eq = static_cast<unsigned>(regs::create_cq::control::kEq.Get(arguments[1]))};
      cq_at_[ring.base] = index;
      break;
    }
    case regs::Opcode::kDestroyCq:
      if (cq == cqs_.end()) break;
      CheckEqeDue(cq->second, false);
      Retire(cq->second, cq->second.ring.next, nullptr);
      cq_at_.erase(cq->second.ring.base);
      cqs_.erase(cq);
      break;
    case regs::Opcode::kModifyCq:
      if (cq != cqs_.end())
        cq->second.period = regs::modify_cq::moderation::kPeriod.Get(arguments[0]);
      break;
    case regs::Opcode::kCreateEq: {
      const Ring ring =
          Ring::From(arguments[0], index == kFaultEq ? abi::FaultEqe::kBytes : abi::Eqe::kBytes);
      const auto vector = regs::create_eq::control::kVector.Get(arguments[1]);
      ForgetArms([&](const Cq& fed) { return fed.eq == index; });
      eqs_[index] = {.ring = ring, .vector = static_cast<unsigned>(vector), .consumer = ring.next};
      break;
    }
    case regs::Opcode::kDestroyEq:
      eqs_.erase(index);
      break;
    default:
      break;
  }
}

void QueueModel::Resize(uint32_t id, Cq& cq) {
  Retire(cq, cq.resize_consumer, nullptr);
  const uint32_t unread = cq.ring.Since(cq.resize_consumer);
  cq_at_.erase(cq.ring.base);
  cq.ring = std::exchange(cq.resized, std::nullopt).value_or(cq.ring);
  cq_at_[cq.ring.base] = id;
  cq.ring.next += unread - cq.unpolled.size();
  for (Entry& entry : cq.unpolled) entry.index = cq.ring.next++;
}

// An event may have been dropped, which also ends its arm.
void QueueModel::ForgetArms(const std::function<bool(const Cq&)>& concerns) {
  for (auto& [id, cq] : cqs_) {
    if (!concerns(cq)) continue;
    cq.armed_at.reset();
    cq.eqe_due.reset();
  }
}

void QueueModel::OnFailedWrite(uint64_t address) {
  ForgetArms([&](const Cq& cq) { return cq.ring.Holds(address); });
}

void QueueModel::OnDoorbell(uint64_t offset, uint64_t value) {
  const auto index = static_cast<uint32_t>(doorbell::cq::kIndex.Get(value));
  const auto id = static_cast<uint32_t>(doorbell::cq::kId.Get(value));
  const bool arm = doorbell::cq::kArm.Get(value) != 0;
  if (offset == doorbell::cq_consumer::kOffset) return OnPolled(id, index);
  if (const auto cq = cqs_.find(id); offset == doorbell::cq::kOffset && arm && cq != cqs_.end()) {
    OnPolled(id, index);  // a guest's driver leaves no other trace of its last polls
    ArmCq(id, cq->second, index, doorbell::cq::kSolicitedOnly.Get(value) != 0);
  }
  if (const auto found = eqs_.find(id); offset == doorbell::eq::kOffset && found != eqs_.end()) {
    Eq& eq = found->second;
    if (eq.ring.Wrap(eq.ring.next - index) > eq.ring.Since(eq.consumer)) return;  // as the NIC does
    if (eq.ring.Since(eq.consumer) >= eq.ring.entries) eq.last_full = log_.cycle();
    eq.consumer = index;
    eq.armed = arm && eq.ring.Since(index) == 0;
    if (arm && !eq.armed && !eq.interrupt_due_since) eq.interrupt_due_since = log_.cycle();
  }
}

void QueueModel::OnRegisterWrite(uint64_t offset, uint64_t value) {
  namespace msix = regs::msix;
  std::vector<unsigned> masked;
  for (const auto& [id, eq] : eqs_) {
    if (eq.interrupt_due_since && IsMasked(eq)) masked.push_back(id);
  }
  if (offset == regs::msix_function::kOffset)
    function_masked_ = regs::msix_function::kMasked.Get(value) != 0;
  if (offset >= msix::kOffset && offset < regs::msix_pending::kOffset &&
      (offset - msix::control::kOffset) % msix::kStride == 0) {
    vectors_[(offset - msix::kOffset) / msix::kStride] = {
        static_cast<uint32_t>(msix::control::kData.Get(value)),
        msix::control::kMasked.Get(value) != 0};
  }
  // An interrupt that a mask held back is due only now.
  for (const unsigned id : masked) {
    Eq& eq = eqs_[id];
    if (!IsMasked(eq)) eq.interrupt_due_since = log_.cycle();
  }
}

bool QueueModel::IsMasked(const Eq& eq) { return function_masked_ || vectors_[eq.vector].masked; }

void QueueModel::ArmCq(uint32_t id, Cq& cq, uint32_t index, bool solicited_only) {
  log_.AddStep({.host = host_,
                .block = Block::kDoorbell,
                .name = "CQ armed",
                .detail = fmt::format("CQ {}, at entry {}{}", id, index,
                                      solicited_only ? ", solicited only" : "")});
  CheckEqeDue(cq, false);
  cq.solicited_only = solicited_only && (!cq.armed_at || cq.solicited_only);
  cq.armed_at = log_.cycle();
  if (!solicited_only && cq.ring.Since(index) != 0) ExpectEqe(id, cq, cq.last_write);
}

void QueueModel::ExpectEqe(uint32_t id, Cq& cq, uint64_t written) {
  const uint64_t armed = std::exchange(cq.armed_at, std::nullopt).value_or(0);
  if (cq.eqe_due) return;
  cq.eqe_due = {
      log_.cycle(), Block::kEqGenerator,
      fmt::format("host {}'s CQ {} was armed at cycle {} and got a CQE at cycle {}, but no "
                  "EQE for it reached EQ {}",
                  host_, id, armed, written, cq.eq)};
}

void QueueModel::CheckEqeDue(Cq& cq, bool idle) {
  const auto eq = eqs_.find(cq.eq);
  if (!cq.eqe_due || eq == eqs_.end()) return;
  const Ring& ring = eq->second.ring;
  const bool was_full =
      ring.Since(eq->second.consumer) >= ring.entries || eq->second.last_full >= cq.eqe_due->cycle;
  const uint64_t grace = cq.period + (idle && cq.period == 0 ? 0 : log_.hang_cycles());
  if (was_full || log_.cycle() < cq.eqe_due->cycle + grace) return;
  log_.AddViolation(cq.eqe_due->cycle, cq.eqe_due->block, cq.eqe_due->text);
  cq.eqe_due.reset();
}

void QueueModel::OnPolled(uint32_t cq, uint32_t index) {
  const auto found = cqs_.find(cq);
  if (found != cqs_.end()) Retire(found->second, index, fmt::format("from CQ {}", cq).c_str());
}

void QueueModel::Retire(Cq& cq, uint32_t consumer, const char* polled_from) {
  while (cq.unpolled.size() > cq.ring.Since(consumer)) {
    const Requests requests = std::move(cq.unpolled.front().requests);
    cq.unpolled.pop_front();
    if (polled_from != nullptr && !requests.empty()) {
      log_.AddStep({.host = host_,
                    .block = Block::kSoftware,
                    .name = "polled",
                    .detail = polled_from,
                    .kind = StepKind::kPolled},
                   requests);
    }
    for (const RequestPointer& request : requests) log_.Retire(*request);
  }
}

void QueueModel::CheckPlace(Ring& ring, uint64_t address, unsigned owner, unsigned owner_mask,
                            Block block, const std::string& queue) {
  const uint32_t slot = (address - ring.base) / ring.entry_bytes;
  const uint32_t wanted_slot = ring.next % ring.entries;
  const uint32_t wanted_owner = ring.next / ring.entries & owner_mask;
  if (slot != wanted_slot) {
    log_.AddViolation(log_.cycle(), block,
                      fmt::format("host {} wrote slot {} of {}, where slot {} was next", host_,
                                  slot, queue, wanted_slot));
    ring.next += slot - wanted_slot;
  } else if (owner != wanted_owner) {
    log_.AddViolation(
        log_.cycle(), block,
        fmt::format("host {} wrote slot {} of {} with owner {}, but this lap's owner is "
                    "{}, so software does not see a new entry",
                    host_, slot, queue, owner, wanted_owner));
  }
  ring.next = ring.Wrap(ring.next + 1);
}

void QueueModel::OnCqe(uint64_t address, const abi::Cqe& cqe, const Completer& complete) {
  auto at = cq_at_.upper_bound(address);
  const auto found = at == cq_at_.begin() ? cqs_.end() : cqs_.find((--at)->second);
  if (found != cqs_.end() && found->second.resized && found->second.resized->Holds(address)) {
    Resize(found->first, found->second);
  }
  if (found == cqs_.end() || !found->second.ring.Holds(address)) {
    log_.AddViolation(
        log_.cycle(), Block::kCqeWriter,
        fmt::format("host {} wrote a CQE at {:#x}, outside every CQ", host_, address));
    return;
  }
  auto& [id, cq] = *found;
  const uint32_t index = cq.ring.next;
  CheckPlace(cq.ring, address, cqe.owner(), abi::Cqe::kOwner.max(), Block::kCqeWriter,
             fmt::format("CQ {}", id));

  const Requests requests = complete(cqe);
  std::string detail = fmt::format("CQ {}, slot {}, owner {}: {}", id, index % cq.ring.entries,
                                   cqe.owner(), CqeTypeName(cqe.kind()));
  if (IsError(cqe)) {
    detail += fmt::format(" {:#x} ({}) on the {} side", static_cast<uint32_t>(cqe.vendor_error()),
                          StatusName(cqe.vendor_error(), false), cqe.is_sq() ? "send" : "receive");
  } else if (IsForSends(cqe)) {
    detail += fmt::format(", PSN {:#x}", PsnOf(cqe));
  }
  // Under MANA's rules, an orderly teardown writes two error CQEs that flush nothing.
  const bool harmful =
      IsError(cqe) && (cqe.vendor_error() != abi::VendorError::kFlushed || !requests.empty());
  log_.AddStep({.host = host_,
                .block = Block::kCqeWriter,
                .name = "CQE",
                .detail = std::move(detail),
                .mark = harmful ? Mark::kErrorCqe : Mark::kNone,
                .qpn = QpnOfQueue(cqe.queue_id()),
                .kind = StepKind::kCqe},
               requests);
  cq.unpolled.push_back({index, requests});
  Retire(cq, cq.ring.next - cq.ring.entries, nullptr);
  cq.last_write = log_.cycle();
  if (cq.armed_at && (!cq.solicited_only || IsError(cqe))) ExpectEqe(id, cq, cq.last_write);
}

void QueueModel::OnEqe(uint64_t address, std::span<const uint8_t> bytes) {
  const auto found =
      std::ranges::find_if(eqs_, [&](const auto& eq) { return eq.second.ring.Holds(address); });
  if (found == eqs_.end()) {
    log_.AddViolation(
        log_.cycle(), Block::kEqGenerator,
        fmt::format("host {} wrote an EQE at {:#x}, outside every EQ", host_, address));
    return;
  }
  auto& [id, eq] = *found;
  const std::string name = fmt::format("EQ {}", id);
  if (std::exchange(eq.armed, false) && !eq.interrupt_due_since)
    eq.interrupt_due_since = log_.cycle();
  Step step{.host = host_, .block = Block::kEqGenerator, .name = "EQE", .kind = StepKind::kEqe};
  if (id == kFaultEq) {
    const auto fault = Load<abi::FaultEqe>(bytes);
    // mlx5 starts with owner 0, where GDMA starts with 1.
    CheckPlace(eq.ring, address, !fault.owner(), abi::FaultEqe::kOwner.max(), Block::kEqGenerator,
               name);
    step.detail = name + ": " + DetailOf(fault);
    return log_.AddStep(std::move(step));
  }
  const auto eqe = Load<abi::Eqe>(bytes);
  const EventType type = eqe.kind();
  const uint32_t resource = eqe.resource();
  CheckPlace(eq.ring, address, eqe.owner(), abi::Eqe::kOwner.max(), Block::kEqGenerator, name);
  step.detail = fmt::format("{}: {}", name, EventName(type));
  if (type == EventType::kCompletion || type == EventType::kCqError) {
    step.detail += fmt::format(" on CQ {}", resource);
    return Notify(resource, eq, std::move(step));
  }
  if (IsQpEvent(type)) {
    step.detail += fmt::format(" on QP {}", resource);
    step.qpn = resource;
  }
  log_.AddStep(std::move(step));
}

void QueueModel::Notify(uint32_t id, Eq& eq, Step step) {
  Requests requests;
  if (const auto found = cqs_.find(id); found != cqs_.end()) {
    Cq& cq = found->second;
    // A moderated or solicited-only CQ stays armed until this moment.
    if (!cq.eqe_due || cq.period != 0) cq.armed_at.reset();
    cq.eqe_due.reset();
    for (Entry& entry : cq.unpolled) {
      if (std::exchange(entry.notified, true)) continue;
      requests.insert(requests.end(), entry.requests.begin(), entry.requests.end());
    }
  }
  log_.AddStep(std::move(step), requests);
  std::erase_if(eq.notified, [](const auto& request) { return request.expired(); });
  eq.notified.insert(eq.notified.end(), requests.begin(), requests.end());
}

void QueueModel::OnMessage(uint32_t data) {
  Requests requests;
  std::string detail = fmt::format("MSI-X data {:#x}", data);
  for (auto& [id, eq] : eqs_) {
    if (vectors_[eq.vector].data != data) continue;
    detail = fmt::format("MSI-X vector {}", eq.vector);
    eq.interrupt_due_since.reset();
    for (const auto& notified : std::exchange(eq.notified, {})) {
      if (RequestPointer request = notified.lock()) requests.push_back(std::move(request));
    }
  }
  log_.AddStep({.host = host_,
                .block = Block::kMsix,
                .name = "interrupt",
                .detail = detail,
                .kind = StepKind::kInterrupt},
               requests);
}

void QueueModel::End(bool idle) {
  for (auto& [id, cq] : cqs_) {
    CheckEqeDue(cq, idle);
    for (const Entry& entry : cq.unpolled) {
      for (const RequestPointer& request : entry.requests) {
        if (request->outcome != Outcome::kSucceeded) continue;
        request->outcome = Outcome::kUnfinished;
        request->reason = fmt::format("software to poll its CQE, in slot {} of CQ {}",
                                      entry.index % cq.ring.entries, id);
        request->reason_cycle = request->steps.back().cycle;
      }
    }
    Retire(cq, cq.ring.next, nullptr);
  }
  for (const auto& [id, eq] : eqs_) EndEq(id, eq, idle);
}

void QueueModel::EndEq(unsigned id, const Eq& eq, bool idle) {
  std::vector<Finding>& stalls = log_.end_state().stalls;
  if (eq.ring.Since(eq.consumer) >= eq.ring.entries) {
    stalls.push_back(
        {log_.cycle(), Block::kEqGenerator,
         fmt::format("host {}'s EQ {} is full, and waits for its doorbell", host_, id)});
  }
  if (!eq.interrupt_due_since ||
      (!idle && log_.cycle() < *eq.interrupt_due_since + log_.hang_cycles()))
    return;
  const std::string text =
      fmt::format("host {}'s EQ {} has been armed, with an entry, since cycle {}, but vector {}",
                  host_, id, *eq.interrupt_due_since, eq.vector);
  if (IsMasked(eq)) {
    stalls.push_back({*eq.interrupt_due_since, Block::kMsix, text + " is masked"});
  } else {
    log_.AddViolation(*eq.interrupt_due_since, Block::kMsix, text + " has sent no interrupt");
  }
}

}  // namespace belfry::analyze
