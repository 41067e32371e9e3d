#include "tb/check/fast_regions.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace belfry::check {

FastRegions::View FastRegions::Register(const ShadowedBuffer& memory, const Message& message,
                                        Request& request) {
  if (spare_.empty()) spare_.push_back(node_.AllocateFastRegion());
  // The last to be freed, whose old table a TLB is likeliest to hold.
  Owned<ibv_mr> region = std::move(spare_.back());
  spare_.pop_back();
  const auto [offset, length] = message.binding;
  const uintptr_t host_address = memory.HostAddress(offset);
  MapFastRegion(*region, {std::bit_cast<uint8_t*>(host_address), length});

  constexpr uint64_t kMargin = uint64_t{1} << 32;  // so that no range wraps
  uint64_t address = std::clamp(message.seed, kMargin, 0 - kMargin);
  // An atomic needs an I/O address that is aligned where the memory is.
  if (length <= sizeof(uint64_t)) address += (host_address - address) % sizeof(uint64_t);
  const unsigned writes = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
  const unsigned implied = (message.rights & writes) != 0 ? IBV_ACCESS_LOCAL_WRITE : 0;

  const uint32_t key = region->rkey = ibv_inc_rkey(region->rkey);
  request.opcode = abi::kWrFastRegister;
  request.immediate = key;
  request.binding = {region.get(), address, length, message.rights | implied};
  registered_.emplace(key, std::move(region));
  return {key, address - offset};
}

void FastRegions::OnInvalidated(uint32_t key) {
  auto entry = registered_.extract(key);
  if (!entry) return;  // a window's
  MapFastRegion(*entry.mapped(), {});
  spare_.push_back(std::move(entry.mapped()));
}

}  // namespace belfry::check
