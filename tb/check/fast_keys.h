// The registrations of fast keys, from the WQEs that a NIC has read, and when each was over.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <unordered_map>
#include <vector>

#include "sw/abi/wqe.h"
#include "tb/options.h"

namespace belfry::check {

// The ports do not show whether or when a registration succeeds, so each one that is read counts,
// until a CQE shows that its invalidation has completed.
class FastKeys {
 public:
  // A QP, from one start of its send queue to the next.
  struct Sender {
    uint32_t qp = 0;
    uint64_t started = 0;
    bool operator==(const Sender&) const = default;
  };
  struct Registration {
    abi::SendWqe wqe;
    Sender sender;
    unsigned access = 0;
    uint64_t start = 0;
    uint64_t length = 0;
    uint64_t first = 0;
    uint64_t ended = tb::kNever;
  };

  void Renew(uint32_t index, bool fast) {
    registrations_.erase(index);
    if (fast) registrations_.try_emplace(index);
  }
  void OnWqeRead(const abi::SendWqe& wqe, const Sender& sender);
  // The sender's requests have completed up to this PSN.
  void OnSendCqe(const Sender& sender, uint32_t psn, uint64_t cycle);
  void OnRemoteInvalidation(uint32_t key, uint64_t cycle);

  // The newest registration of that key which holds the address, or null.
  [[nodiscard]] const Registration* Find(uint32_t key, uint64_t address) const;

  // Whether a registration of that key that had not ended before this cycle satisfies the
  // predicate.
  template <typename Predicate>
  [[nodiscard]] bool Any(uint32_t key, uint64_t cycle, Predicate holds) const {
    const auto found = registrations_.find(IndexOf(key));
    return found != registrations_.end() &&
           std::any_of(found->second.rbegin(), found->second.rend(), [&](const Registration& one) {
             return one.wqe.registration_key() == key && one.ended >= cycle && holds(one);
           });
  }

 private:
  struct Invalidation {
    uint64_t started = 0;  // as in Sender
    uint32_t key = 0;
    uint32_t psn = 0;
    bool operator==(const Invalidation&) const = default;
  };

  static uint32_t IndexOf(uint32_t key);

  std::unordered_map<uint32_t, std::vector<Registration>> registrations_;  // by key index
  std::unordered_map<uint32_t, std::deque<Invalidation>> invalidations_;   // by QP index
};

}  // namespace belfry::check
