// One NIC's CQs, EQs and MSI-X vectors, as its ports show them. It carries requests from their CQE
// to their poll, and notes where the hardware departs from the rules of docs/queues.md.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <span>

#include "tb/analyze/transaction_log.h"

namespace belfry::analyze {

class QueueModel {
 public:
  using Arguments = std::array<uint64_t, 8>;
  // Gives the requests that a CQE completes.
  using Completer = std::function<Requests(const abi::Cqe& cqe)>;

  QueueModel(TransactionLog& log, unsigned host) : log_(log), host_(host) {}

  void OnCommandStart(unsigned opcode, uint32_t index, const Arguments& arguments);
  void OnCommandDone(unsigned opcode, uint32_t index, const Arguments& arguments, bool succeeded);
  void OnDoorbell(uint64_t offset, uint64_t value);
  void OnRegisterWrite(uint64_t offset, uint64_t value);
  void OnPolled(uint32_t cq, uint32_t index);

  void OnCqe(uint64_t address, const abi::Cqe& cqe, const Completer& complete);
  void OnEqe(uint64_t address, std::span<const uint8_t> bytes);
  void OnMessage(uint32_t data);
  void OnFailedWrite(uint64_t address);
  void End(bool idle);

 private:
  // Indices run over eight laps, from the start of the second.
  struct Ring {
    uint64_t base = 0;
    uint32_t entries = 1;
    uint32_t entry_bytes = 0;
    uint32_t next = 0;

    static Ring From(uint64_t argument, uint32_t entry_bytes);
    [[nodiscard]] bool Holds(uint64_t address) const;
    [[nodiscard]] uint32_t Wrap(uint32_t index) const { return index & ((8 * entries) - 1); }
    // How many entries exist from `index` on.
    [[nodiscard]] uint32_t Since(uint32_t index) const;
  };
  struct Entry {
    uint32_t index = 0;
    Requests requests;
    bool notified = false;
  };
  struct Cq {
    Ring ring;
    std::optional<Ring> resized;
    uint32_t resize_consumer = 0;
    unsigned eq = 0;
    uint64_t period = 0;
    std::optional<uint64_t> armed_at;
    bool solicited_only = false;
    std::optional<Finding> eqe_due;  // what to report if the EQE never comes
    uint64_t last_write = 0;
    std::deque<Entry> unpolled;
  };
  struct Eq {
    Ring ring;
    unsigned vector = 0;
    uint32_t consumer = 0;
    bool armed = true;
    std::optional<uint64_t> interrupt_due_since;
    uint64_t last_full = 0;
    std::vector<std::weak_ptr<Request>> notified;
  };
  struct Vector {
    uint32_t data = 0;
    bool masked = true;
  };

  void CheckPlace(Ring& ring, uint64_t address, unsigned owner, unsigned owner_mask, Block block,
                  const std::string& queue);
  void ArmCq(uint32_t id, Cq& cq, uint32_t index, bool solicited_only);
  void ExpectEqe(uint32_t id, Cq& cq, uint64_t written);
  void CheckEqeDue(Cq& cq, bool idle);
  void Retire(Cq& cq, uint32_t consumer, const char* polled_from);
  void Resize(uint32_t id, Cq& cq);
  void ForgetArms(const std::function<bool(const Cq&)>& concerns);
  bool IsMasked(const Eq& eq);
  void Notify(uint32_t id, Eq& eq, Step step);
  void EndEq(unsigned id, const Eq& eq, bool idle);

  TransactionLog& log_;
  unsigned host_;
  std::map<uint32_t, Cq> cqs_;
  std::map<uint64_t, uint32_t> cq_at_;  // by the ring's address
  std::map<unsigned, Eq> eqs_;
  std::map<unsigned, Vector> vectors_;
  bool function_masked_ = false;
};

}  // namespace belfry::analyze
