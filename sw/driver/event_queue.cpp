#include "sw/driver/event_queue.h"

#include <fmt/core.h>

#include <atomic>
#include <bit>
#include <cstring>

#include "sw/driver/refusal.h"

namespace belfry::driver {
namespace {

namespace regs = nic_regs;
using namespace std::chrono_literals;

constexpr uint32_t kOwnerLaps = abi::Eqe::kOwner.max() + 1;
constexpr hal::Duration kTestTimeout = 1ms;

// Half a ring takes an event from every CQ, or a fault from each side of every QP.
uint32_t EntriesFor(const NicLimits& limits) {
  return std::bit_ceil(2 * std::max(limits.cqs, 2 * limits.qps));
}

}  // namespace

EventQueue::EventQueue(hal::Host& host, Nic& nic, uint32_t id, uint32_t entries,
                       hal::Handler on_interrupt)
    : host_(host),
      nic_(nic),
      id_(id),
      entries_(entries != 0 ? entries : EntriesFor(nic.limits())),
      consumer_(entries_),
      ring_(host.AllocateDma(entries_ * entry_bytes(), hal::Sharing::kPrivate)),
      interrupt_(host.RequestInterrupt(std::move(on_interrupt))) {
  if (id_ == kFaultEq) {
    for (size_t slot = 0; slot < entries_; ++slot) {
      abi::Store(&ring_->bytes()[slot * entry_bytes()], abi::FaultEqe().set_owner(true));
    }
  }
  nic_.registers().Write64(regs::msix::address::kOffset + id_ * regs::msix::kStride,
                           interrupt_->address());
  nic_.Run(regs::Opcode::kCreateEq, id_,
           {ring_->bus_address() | regs::create_eq::ring::kLogEntries(std::countr_zero(entries_)),
            regs::create_eq::control::kVector(id_)});
  SetVectorMask(false);
}

EventQueue::~EventQueue() {
  SetVectorMask(true);
  try {
    nic_.Run(regs::Opcode::kDestroyEq, id_);
  } catch (const Refusal&) {  // a NIC that has stopped writes to no ring
  }
}

void EventQueue::SetVectorMask(bool masked) {
  nic_.registers().Write64(
      regs::msix::control::kOffset + id_ * regs::msix::kStride,
      regs::msix::control::kData(interrupt_->data()) | regs::msix::control::kMasked(masked));
}

const std::byte* EventQueue::Slot(uint32_t index) const {
  return &ring_->bytes()[index % entries_ * entry_bytes()];
}

bool EventQueue::Written(uint32_t index) const {
  const uint32_t lap = index / entries_;
  if (id_ == kFaultEq) return abi::Load<abi::FaultEqe>(Slot(index)).owner() == (lap % 2 == 0);
  return abi::Load<abi::Eqe>(Slot(index)).owner() == lap % kOwnerLaps;
}

bool EventQueue::half_full() const { return Written(consumer_ + entries_ / 2); }

size_t EventQueue::Collect() {
  size_t count = 0;
  for (; Written(consumer_); ++consumer_, ++count) {
    std::atomic_signal_fence(std::memory_order_acquire);  // the owner bits first, then the entry
    Eqe eqe{};
    std::memcpy(eqe.data(), Slot(consumer_), entry_bytes());
    if (id_ != kFaultEq && abi::Load<abi::Eqe>(eqe.data()).kind() == abi::EventType::kTest) {
      ++tests_seen_;
    } else {
      collected_.push_back(eqe);
    }
  }
  if (count != 0) {
    namespace doorbell = regs::doorbell::eq;
    nic_.registers().Write64(doorbell::kOffset,
                             doorbell::kId(id_) |
                                 doorbell::kIndex(consumer_ % (kOwnerLaps * entries_)) |
                                 doorbell::kArm(1));
  }
  return count;
}

void EventQueue::Drain() {
  const uint64_t before = tests_seen_;
  nic_.Run(regs::Opcode::kTestEq, id_);
  const hal::Duration deadline = host_.Now() + kTestTimeout;
  for (Collect(); tests_seen_ == before; Collect()) {
    const bool stopped = nic_.registers().Read64(regs::status::kOffset) == ~uint64_t{0};
    if (stopped || host_.Now() > deadline) {
      throw Refusal(EIO, fmt::format("the test EQE did not reach EQ {}", id_));
    }
  }
}

std::optional<Eqe> EventQueue::Next() {
  if (collected_.empty()) return std::nullopt;
  const Eqe eqe = collected_.front();
  collected_.pop_front();
  return eqe;
}

}  // namespace belfry::driver
