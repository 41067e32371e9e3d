// A QP's own receive queue, or a shared one: the ring, and the shadow of each WQE in it.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <optional>
#include <span>

#include "sw/verbs/completion.h"
#include "sw/verbs/domains.h"
#include "sw/verbs/gdma.h"
#include "sw/verbs/mutex.h"
#include "sw/verbs/wqe.h"

namespace belfry::verbs {

// The NIC reads a WQE again for each packet of its message, which a peer may never finish. So a
// shared ring is divided into equal slots, and posting steps round those whose receive is still
// pending.
//
// Thread-safe. Its lock comes after any CQ's.
class ReceiveQueue {
 public:
  struct Config {
    uint32_t depth;
    uint32_t max_sges;
    bool shared;
    ibv_pd* pd = nullptr;
  };

  ReceiveQueue(const Config& config, Doorbells doorbells, Ring ring);

  PostResult Post(ibv_recv_wr* list, ibv_recv_wr** bad);

  void Handle(const abi::Cqe& cqe, uint32_t qpn, CompletionSink& sink);
  // The rest leave a shared queue alone.
  void Fail(abi::VendorError vendor_error, uint32_t qpn, CompletionSink& sink);
  void Flush(uint32_t qpn, CompletionSink& sink);
  void Open();
  void Reset();

  [[nodiscard]] bool Made(const Completion& done) const {
    return done.slots_in_use == &slots_in_use_;
  }
  [[nodiscard]] const Config& config() const { return config_; }
  [[nodiscard]] const RawRing& ring() const { return ring_.raw(); }

 private:
  enum class Phase { kReset, kRunning, kFailed };

  struct Request {
    uint64_t wr_id;
    uint32_t position;
    bool pending;  // posted, and not yet completed
  };

  // The rest need the lock.
  [[nodiscard]] int Check(const ibv_recv_wr& request) const;
  void Append(uint64_t wr_id, std::span<const ibv_sge> list);
  void Announce();
  std::optional<uint32_t> Find(uint32_t position);
  ibv_wc& Complete(uint32_t index, abi::VendorError vendor_error, uint32_t qpn,
                   CompletionSink& sink);
  void HandleError(const abi::Cqe& cqe, uint32_t qpn, CompletionSink& sink);
  void FailAll(abi::VendorError vendor_error, uint32_t qpn, CompletionSink& sink);
  Request& At(uint32_t index) { return shadow_[index & (shadow_.size() - 1)]; }

  const Config config_;
  const Doorbells doorbells_;
  const uint32_t slot_bytes_;  // of a shared queue
  SlotCount slots_in_use_ = 0;

  Mutex mutex_;
  WorkRing ring_;
  WqeEncoder encoder_;
  Phase phase_;
  RequestArray<Request> shadow_;  // of a shared queue, one for each slot
  uint32_t oldest_ = 0;           // unless it is shared
  uint32_t posted_ = 0;
  uint32_t unannounced_ = 0;
};

}  // namespace belfry::verbs
