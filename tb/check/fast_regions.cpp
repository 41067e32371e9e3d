#include "tb/check/fast_regions.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "sw/verbs/provider.h"

namespace belfry::check {

FastRegions::View FastRegions::Register(const ShadowedBuffer& memory, const Message& message,
                                        Request& request) {
  if (spare_.empty()) {
    spare_.push_back(Own(verbs::AllocFastRegion(node_.pd()), ibv_dereg_mr, "AllocFastRegion"));
  }
  // The last to be freed, whose old table a TLB is likeliest to hold.
  Owned<ibv_mr> region = std::move(spare_.back());
  spare_.pop_back();
  const auto [offset, length] = message.binding;
  const uintptr_t host_address = memory.HostAddress(offset);
  Require(verbs::MapFastRegion(region.get(), {std::bit_cast<std::byte*>(host_address), length}),
          "MapFastRegion");

  constexpr uint64_t kMargin = uint64_t{1} << 32;  // so that no range wraps
  uint64_t address = std::clamp(message.seed, kMargin, 0 - kMargin);
  // An atomic needs an I/O address that is aligned where the memory is.
  if (length <= sizeof(uint64_t)) address += (host_address - address) % sizeof(uint64_t);
  const unsigned writes = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
  const unsigned implied = (message.rights & writes) != 0 ? IBV_ACCESS_LOCAL_WRITE : 0;

  const uint32_t key = region->rkey = ibv_inc_rkey(region->rkey);
  request.opcode = verbs::kFastRegister;
  request.immediate = key;
  request.binding = {region.get(), address, length, message.rights | implied};
  registered_.emplace(key, std::move(region));
  return {key, address - offset};
}

void FastRegions::OnInvalidated(uint32_t key) {
  auto entry = registered_.extract(key);
  if (!entry) return;  // a window's
  Require(verbs::MapFastRegion(entry.mapped().get(), {}), "MapFastRegion");
  spare_.push_back(std::move(entry.mapped()));
}

}  // namespace belfry::check
