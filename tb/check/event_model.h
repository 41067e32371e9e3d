// What docs/host-interface.md promises of CQs, EQs and interrupts, as a model that takes one thing
// at a time. It holds what each ring should contain.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "sw/abi/cqe.h"
#include "sw/abi/eqe.h"
#include "sw/abi/ids.h"
#include "sw/driver/nic_regs.h"

namespace belfry::check {

class EventModel {
 public:
  static constexpr auto kAsyncEq = static_cast<uint32_t>(abi::ReservedEq::kAsync);

  // Indices run freely, from the ring's size.
  template <typename Entry>
  struct Ring {
    Ring() = default;
    Ring(uint32_t entries, bool gives_bus_errors)
        : slots(entries), producer(entries), consumer(entries), broken(gives_bus_errors) {}

    [[nodiscard]] bool live() const { return !slots.empty(); }
    [[nodiscard]] uint64_t unread() const { return producer - consumer; }
    // As doorbells and replies have it.
    [[nodiscard]] uint64_t Wrap(uint64_t index) const { return index % (kLaps * slots.size()); }

    static constexpr uint64_t kLaps = 8;
    std::vector<Entry> slots;
    uint64_t producer = 0;
    uint64_t consumer = 0;  // as last told to the NIC
    bool broken = false;
  };

  struct Cq {
    enum class Arming : uint8_t { kNone, kSolicited, kAny };

    Ring<abi::Cqe> ring;
    uint32_t eq = 0;
    bool detect_overrun = false;
    bool timestamps = false;
    bool failed = false;
    Arming arming = Arming::kNone;
    uint64_t since_solicited = UINT32_MAX;  // entries
    uint64_t count = 0;
    uint64_t period = 0;
    uint64_t held = 0;           // entries whose event moderation holds back
    uint64_t holding_since = 0;  // its timer began in this cycle, or soon after
  };

  struct Eq {
    Ring<abi::Eqe> ring;
    uint32_t vector = 0;
    bool armed = true;
    std::deque<abi::Eqe> waiting = {};
  };

  struct Vector {
    bool masked = true;
    bool pending = false;
    bool broken = false;
    uint64_t messages = 0;
  };

  // Called with the offset of each counter that should rise by one.
  explicit EventModel(std::function<void(uint64_t)> count) : count_(std::move(count)) {}

  // The caller creates a queue by assigning to it.
  std::map<uint32_t, Cq>& cqs() { return cqs_; }
  std::map<uint32_t, Eq>& eqs() { return eqs_; }
  std::map<uint32_t, Vector>& vectors() { return vectors_; }
  [[nodiscard]] bool function_masked() const { return function_masked_; }
  [[nodiscard]] nic_regs::FatalCause fatal() const { return fatal_; }

  void Complete(uint32_t cq, abi::Cqe cqe, uint64_t cycle);
  // `unread` entries lie at the arm's index, or beyond.
  void Arm(uint32_t cq, uint64_t unread, bool solicited_only, uint64_t cycle);
  // Its period has ended, or its moderation has changed.
  void Release(uint32_t cq);

  void Raise(uint32_t eq, abi::EventType kind, uint32_t resource = 0, uint32_t subtype = 0);
  void RingEq(uint32_t eq, uint64_t index, bool arm);
  void DestroyEq(uint32_t eq);
  void DeclareFatal(nic_regs::FatalCause cause);

  void MaskVector(uint32_t vector, bool masked);
  void MaskFunction(bool masked);

 private:
  void FailCq(uint32_t cq, abi::CqFailure failure);
  void Hold(uint32_t cq, uint64_t entries, uint64_t cycle);
  void WriteEqe(Eq& eq, abi::Eqe eqe);
  void Interrupt(Eq& eq);
  void SendMessages();

  std::function<void(uint64_t)> count_;
  std::map<uint32_t, Cq> cqs_;
  std::map<uint32_t, Eq> eqs_;
  std::map<uint32_t, Vector> vectors_;
  bool function_masked_ = false;
  nic_regs::FatalCause fatal_ = nic_regs::FatalCause::kNone;
};

}  // namespace belfry::check
