// A QP's send side: its rings, and the shadow queue that turns CQEs back into requests.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

#include "sw/verbs/completion.h"
#include "sw/verbs/domains.h"
#include "sw/verbs/gdma.h"
#include "sw/verbs/mutex.h"
#include "sw/verbs/wqe.h"

namespace belfry::verbs {

// Thread-safe. Its lock comes after its CQ's.
class SendQueue {
 public:
  struct Config {
    ibv_qp_type service;
    uint32_t qpn;
    uint32_t depth;
    uint32_t max_sges;
    uint32_t max_inline;
    bool signal_all;
    ibv_pd* pd = nullptr;
  };
  struct Cursor {
    uint32_t position;  // in bytes
    uint32_t psn;
  };
  enum class Batch { kUpToFirstBad, kAllOrNothing };

  SendQueue(const Config& config, Doorbells doorbells, Ring ring, Ring scatter_ring);

  PostResult Post(ibv_send_wr* list, ibv_send_wr** bad, Batch batch);

  void Handle(const abi::Cqe& cqe, CompletionSink& sink);
  // The oldest request takes the error and the rest are flushed.
  void Fail(abi::VendorError vendor_error, CompletionSink& sink);
  void Flush(CompletionSink& sink);

  // These follow the QP's state.
  void Open();
  void Start(uint32_t psn, uint32_t mtu);
  void AcceptForFlush();
  // For a QP in ERR whose CQEs have all been read: no error CQE means that nothing had failed.
  void FreeFinished(uint32_t position);
  void Resume(CompletionSink& sink);
  void Reset();

  [[nodiscard]] bool awaits_start() const;
  // Completions that are still to come, and that no peer can hold back.
  [[nodiscard]] uint32_t certain_completions() const;
  [[nodiscard]] Cursor next() const;
  [[nodiscard]] const RawRing& ring() const { return ring_.raw(); }
  [[nodiscard]] const RawRing& scatter_ring() const { return scatter_ring_.raw(); }

 private:
  static constexpr uint32_t kDatagramMtu = 4096;

  // The NIC gets the requests of a running queue, even in ERR, until its error CQE has been read.
  enum class Phase { kReset, kNotReady, kRunning, kFailed };

  struct Request {
    uint64_t wr_id;
    uint64_t psn;
    uint64_t end_psn;  // one past its last
    uint32_t position;
    uint32_t length;
    ibv_wc_opcode opcode;
    bool signaled;
    bool local;
    bool fast;  // a local one that does not wait for those before it
  };

  // The rest need the lock.
  [[nodiscard]] int Check(const ibv_send_wr& request, uint32_t queued_before) const;
  void Append(const ibv_send_wr& request);
  void AnnounceScatterLists();
  [[nodiscard]] bool IsBefore(const Request& request, uint32_t position) const;
  void RetireSucceeded(const abi::Cqe& error, CompletionSink& sink);
  void RetireSignaled(uint32_t last_psn, CompletionSink& sink);
  void RetireThrough(uint32_t index, CompletionSink& sink);
  void CompleteOldest(abi::VendorError vendor_error, CompletionSink& sink);
  void FailAll(abi::VendorError vendor_error, CompletionSink& sink);
  void FreeSilentSlots();
  Request& At(uint32_t index) { return shadow_[index & (shadow_.size() - 1)]; }

  const Config config_;
  const Doorbells doorbells_;
  const bool beside_ucx_;
  SlotCount slots_in_use_ = 0;

  mutable Mutex mutex_;
  WorkRing ring_;
  WorkRing scatter_ring_;
  WqeEncoder encoder_;
  Phase phase_ = Phase::kReset;
  uint32_t mtu_ = kDatagramMtu;

  // Free-running indices; a request's SSN is its index + 1.
  RequestArray<Request> shadow_;
  uint32_t oldest_ = 0;
  uint32_t posted_ = 0;
  uint32_t retired_silently_ = 0;
  uint32_t unannounced_scatter_lists_ = 0;

  // PSNs are counted in 64 bits, because a few long requests go right round the wire's 24.
  uint64_t next_psn_ = 0;
};

}  // namespace belfry::verbs
