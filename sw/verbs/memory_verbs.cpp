// The verbs of protection domains, memory regions and memory windows.
#include <infiniband/verbs.h>

#include <algorithm>
#include <bit>
#include <memory>

#include "sw/verbs/context.h"
#include "sw/verbs/provider.h"
#include "sw/verbs/region_table.h"

// The header wraps these functions in macros of the same names.
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

namespace belfry::verbs {
namespace {

using MemoryRegion = RegionHeader;

bool IsOnDemand(uint32_t access) { return (access & IBV_ACCESS_ON_DEMAND) != 0; }

void Track(const MemoryRegion& region) {
  RegionTable::Get().Add(&region, Context::Of(region.context).driver(),
                         std::bit_cast<uint64_t>(region.addr), region.length,
                         IsOnDemand(region.access));
}

ibv_mw* AllocWindow(ibv_pd* pd, ibv_mw_type type) {
  if (type != IBV_MW_TYPE_1 && type != IBV_MW_TYPE_2) return NoObject(EINVAL);
  Context& context = Context::Of(pd->context);
  uapi::Handle made;
  if (const int error =
          context.driver().Call(uapi::AllocMw{.pd = pd->handle, .type = type}, made)) {
    return NoObject(error);
  }
  return context.Adopt(uapi::DeallocMw{.key = made.handle}, [&] {
    return std::make_unique<ibv_mw>(ibv_mw{.context = pd->context,
                                           .pd = pd,
                                           .rkey = made.handle,
                                           .handle = made.handle,
                                           .type = type});
  });
}

int DeallocWindow(ibv_mw* window) {
  return Context::Of(window->context)
      .DestroyAndFree(uapi::DeallocMw{.key = window->handle}, window);
}

int Advise(ibv_pd* pd, ibv_advise_mr_advice advice, uint32_t flags, ibv_sge* list, uint32_t count) {
  if (count == 0) return Report(EINVAL);
  for (uint32_t done = 0; done < count;) {
    uapi::AdviseMr request{.pd = pd->handle,
                           .advice = static_cast<uint32_t>(advice),
                           .flags = flags,
                           .count = std::min(count - done, uapi::kMaxAdviseRanges)};
    std::copy_n(list + done, request.count, request.ranges);
    if (const int error = Context::Of(pd->context).driver().Call(request)) return Report(error);
    done += request.count;
  }
  return 0;
}

}  // namespace

void InstallMemoryOperations(verbs_context& operations) {
  operations.context.ops.alloc_mw = AllocWindow;
  operations.context.ops.dealloc_mw = DeallocWindow;
  operations.advise_mr = Advise;
}

int InvalidateRange(ibv_context* context, const void* address, size_t length) {
  uapi::Connection& driver = Context::Of(context).driver();
  const auto start = std::bit_cast<uint64_t>(address);
  if (const int error = driver.Call(uapi::BeginMappingChange{.address = start, .length = length})) {
    return error;
  }
  return driver.Call(uapi::EndMappingChange{.address = start, .length = length});
}

extern "C" {

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  Context& owner = Context::Of(context);
  uapi::Handle made;
  if (const int error = owner.driver().Call(uapi::AllocPd{}, made)) return NoObject(error);
  return owner.Adopt(uapi::DeallocPd{.pd = made.handle}, [&] {
    return std::make_unique<ibv_pd>(ibv_pd{.context = context, .handle = made.handle});
  });
}

int ibv_dealloc_pd(ibv_pd* pd) {
  return Context::Of(pd->context).DestroyAndFree(uapi::DeallocPd{.pd = pd->handle}, pd);
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, size_t length, uint64_t iova, unsigned access) {
  Context& context = Context::Of(pd->context);
  const uapi::RegisterMr request{.pd = pd->handle,
                                 .access = access,
                                 .address = std::bit_cast<uint64_t>(addr),
                                 .length = length,
                                 .iova = iova};
  uapi::Handle made;
  if (const int error = context.driver().Call(request, made)) return NoObject(error);
  return context.Adopt(uapi::DeregisterMr{.key = made.handle}, [&] {
    const uint32_t key = made.handle;
    auto region = std::make_unique<MemoryRegion>(
        MemoryRegion{{pd->context, pd, addr, length, key, key, key}, 0, access});
    Track(*region);
    return region;
  });
}

ibv_mr* ibv_reg_mr_iova(ibv_pd* pd, void* addr, size_t length, uint64_t iova, int access) {
  return ibv_reg_mr_iova2(pd, addr, length, iova, static_cast<unsigned>(access));
}

ibv_mr* ibv_reg_mr(ibv_pd* pd, void* addr, size_t length, int access) {
  return ibv_reg_mr_iova(pd, addr, length, std::bit_cast<uint64_t>(addr), access);
}

int ibv_rereg_mr(ibv_mr* mr, int flags, ibv_pd* pd, void* addr, size_t length, int access) {
  auto& region = static_cast<MemoryRegion&>(*mr);
  const bool new_place = (flags & IBV_REREG_MR_CHANGE_TRANSLATION) != 0;
  const bool new_pd = (flags & IBV_REREG_MR_CHANGE_PD) != 0;
  const bool new_access = (flags & IBV_REREG_MR_CHANGE_ACCESS) != 0;
  if (flags == 0 || (flags & ~IBV_REREG_MR_FLAGS_SUPPORTED) != 0 || (new_place && length == 0) ||
      (new_pd && (pd == nullptr || pd->context != mr->context))) {
    errno = EINVAL;
    return IBV_REREG_MR_ERR_INPUT;
  }
  const uapi::ReregisterMr request{
      .key = mr->handle,
      .flags = static_cast<uint32_t>(flags),
      .region = {.pd = new_pd ? pd->handle : 0,
                 .access = static_cast<uint32_t>(access),
                 .address = std::bit_cast<uint64_t>(addr),
                 .length = length,
                 .iova = std::bit_cast<uint64_t>(addr)},
  };
  // A refused change leaves the old region usable, which is what this code tells the caller.
  if (Report(Context::Of(mr->context).driver().Call(request)) != 0) return IBV_REREG_MR_ERR_INPUT;

  const bool was_on_demand = IsOnDemand(region.access);
  if (new_pd) region.pd = pd;
  if (new_access) region.access = request.region.access;
  if (new_place) {
    region.addr = addr;
    region.length = length;
  }
  if (!new_place && IsOnDemand(region.access) == was_on_demand) return 0;
  RegionTable::Get().Remove(&region);
  const int error = CatchingNoMemory([&] {
    Track(region);
    return 0;
  });
  return error == 0 ? 0 : IBV_REREG_MR_ERR_CMD;
}

int ibv_dereg_mr(ibv_mr* mr) {
  auto* region = static_cast<MemoryRegion*>(mr);
  Context& context = Context::Of(mr->context);
  uapi::Empty ignored;
  if (const int error = context.Destroy(uapi::DeregisterMr{.key = mr->handle}, ignored)) {
    return Report(error);
  }
  RegionTable::Get().Remove(region);
  context.Free(region);
  return 0;
}

}  // extern "C"
}  // namespace belfry::verbs
