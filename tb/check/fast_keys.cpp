#include "tb/check/fast_keys.h"

#include "sw/abi/page_table.h"
#include "sw/abi/roce.h"

namespace belfry::check {
namespace {

// Of one key: more than the NIC reads ahead, and fewer than there are tags.
constexpr size_t kMostRegistrations = 192;
constexpr size_t kMostInvalidations = 256;

// The checker does not know where WQEs begin, and in a list of SGEs a key's tag can read as an
// opcode. The upper half of an address then lies in both the header and the length.
bool IsPlausible(const abi::SendWqe& wqe) {
  constexpr uint64_t kLongestRegion = uint64_t{1} << 48;
  if (wqe.opcode() == abi::WqeOpcode::kFastInvalidate) {
    return wqe.oob_size() == abi::OobSize::kSize24 || wqe.oob_size() == abi::OobSize::kSize40;
  }
  return wqe.oob_size() == abi::OobSize::kSize40 && wqe.registration_length() <= kLongestRegion;
}

}  // namespace

uint32_t FastKeys::IndexOf(uint32_t key) { return abi::Load<abi::MemoryKey>(&key).index(); }

void FastKeys::OnWqeRead(const abi::SendWqe& wqe, const Sender& sender) {
  if (!IsPlausible(wqe)) return;
  if (wqe.opcode() == abi::WqeOpcode::kFastInvalidate) {
    if (!registrations_.contains(IndexOf(wqe.invalidate_key()))) return;
    std::deque<Invalidation>& open = invalidations_[sender.qp];
    const Invalidation invalidation{sender.started, wqe.invalidate_key(), wqe.psn()};
    if (std::ranges::find(open, invalidation) == open.end()) open.push_back(invalidation);
    if (open.size() > kMostInvalidations) open.pop_front();
    return;
  }
  const auto found = registrations_.find(IndexOf(wqe.registration_key()));
  if (wqe.opcode() != abi::WqeOpcode::kFastRegister || found == registrations_.end()) return;
  std::vector<Registration>& known = found->second;
  // A QP that goes back reads it again, and must not carry it out again.
  const auto same = [&](const Registration& one) { return one.wqe == wqe && one.sender == sender; };
  if (std::any_of(known.rbegin(), known.rend(), same)) return;
  known.push_back({wqe, sender, wqe.registration_access(), wqe.registration_address(),
                   wqe.registration_length(), wqe.registration_first()});
  if (known.size() > kMostRegistrations) known.erase(known.begin());
}

// Several CQEs can have the PSN before an invalidation, so only a later one is sure to cover it.
void FastKeys::OnSendCqe(const Sender& sender, uint32_t psn, uint64_t cycle) {
  const auto found = invalidations_.find(sender.qp);
  if (found == invalidations_.end()) return;
  for (std::deque<Invalidation>& open = found->second; !open.empty(); open.pop_front()) {
    const Invalidation& oldest = open.front();
    if (oldest.started != sender.started) continue;
    if (roce::PsnDistance(psn, oldest.psn) < 0) return;
    const auto known = registrations_.find(IndexOf(oldest.key));
    if (known == registrations_.end()) continue;
    for (Registration& one : known->second) {
      if (one.sender == sender && roce::PsnDistance(oldest.psn, one.wqe.psn()) > 0) {
        one.ended = std::min(one.ended, cycle);
      }
    }
  }
}

// Software may have posted the next registration of the same key already, so only the oldest ends.
void FastKeys::OnRemoteInvalidation(uint32_t key, uint64_t cycle) {
  const auto found = registrations_.find(IndexOf(key));
  if (found == registrations_.end()) return;
  const auto oldest = std::ranges::find_if(found->second, [&](const Registration& one) {
    return one.wqe.registration_key() == key && one.ended == tb::kNever;
  });
  if (oldest != found->second.end()) oldest->ended = cycle;
}

const FastKeys::Registration* FastKeys::Find(uint32_t key, uint64_t address) const {
  const Registration* newest = nullptr;
  const bool found = Any(key, 0, [&](const Registration& one) {
    newest = &one;
    return address - one.start < one.length;
  });
  return found ? newest : nullptr;
}

}  // namespace belfry::check
