// The verbs of memory regions and memory windows.
#include <infiniband/verbs.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <memory>

#include "sw/verbs/context.h"
#include "sw/verbs/pinning.h"
#include "sw/verbs/provider.h"

// The header wraps these functions in macros of the same names.
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

namespace belfry::verbs {
namespace {

using MemoryRegion = RegionHeader;

bool IsOnDemand(uint32_t access) { return (access & IBV_ACCESS_ON_DEMAND) != 0; }

// Makes a request that holds `region`, after preparing the pages if it needs new ones.
template <typename Request>
int Register(Context& context, const Request& request, uapi::RegisterMr& region, bool needs_pages,
             typename Request::Reply& reply) {
  // The simulator's own memory needs no preparation.
  const uapi::PageRange pages = needs_pages && context.may_wait()
                                    ? uapi::PageRange::Covering(region.address, region.length)
                                    : uapi::PageRange{};
  const auto call = [&](uapi::Preparation preparation) {
    region.preparation = preparation;
    return context.driver().Call(request, reply);
  };
  return PrepareAndRegister(context.driver(), pages, std::cref(call));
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
  return Context::Of(context).driver().Call(
      uapi::InvalidateRange{.address = std::bit_cast<uint64_t>(address), .length = length});
}

ibv_mr* AllocFastRegion(ibv_pd* pd) {
  Context& context = Context::Of(pd->context);
  uapi::Handle made;
  if (const int error = context.driver().Call(uapi::AllocFastKey{.pd = pd->handle}, made)) {
    return NoObject(error);
  }
  return context.Adopt(uapi::DeregisterMr{.key = made.handle}, [&] {
    const uint32_t key = made.handle;
    return std::make_unique<MemoryRegion>(
        MemoryRegion{{pd->context, pd, nullptr, 0, key, key, key}});
  });
}

int MapFastRegion(ibv_mr* region, std::span<std::byte> bytes) {
  const uapi::MapFastKey request{
      .key = region->handle,
      .pages = uapi::PageRange::Covering(std::bit_cast<uint64_t>(bytes.data()), bytes.size())};
  if (const int error = Context::Of(region->context).driver().Call(request)) return error;
  region->addr = bytes.data();
  region->length = bytes.size();
  return 0;
}

extern "C" {

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, size_t length, uint64_t iova, unsigned access) {
  Context& context = Context::Of(pd->context);
  uapi::RegisterMr request{.pd = pd->handle,
                           .access = access,
                           .address = std::bit_cast<uint64_t>(addr),
                           .length = length,
                           .iova = iova};
  uapi::Handle made;
  if (const int error = Register(context, request, request, !IsOnDemand(access), made)) {
    return NoObject(error);
  }
  return context.Adopt(uapi::DeregisterMr{.key = made.handle}, [&] {
    const uint32_t key = made.handle;
    return std::make_unique<MemoryRegion>(
        MemoryRegion{{pd->context, pd, addr, length, key, key, key}, 0, access});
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
  if (!new_place) {
    addr = region.addr;
    length = region.length;
  }
  uapi::ReregisterMr request{
      .key = mr->handle,
      .flags = static_cast<uint32_t>(flags),
      .region = {.pd = new_pd ? pd->handle : 0,
                 .access = new_access ? static_cast<uint32_t>(access) : region.access,
                 .address = std::bit_cast<uint64_t>(addr),
                 .length = length,
                 .iova = std::bit_cast<uint64_t>(addr)},
  };
  const bool needs_pages =
      !IsOnDemand(request.region.access) && (new_place || IsOnDemand(region.access));
  uapi::Empty reply;
  // A refused change leaves the old region usable, which is what this code tells the caller.
  if (Report(Register(Context::Of(mr->context), request, request.region, needs_pages, reply)) !=
      0) {
    return IBV_REREG_MR_ERR_INPUT;
  }
  if (new_pd) {
    region.pd = pd;
    Context::Of(mr->context).SetUses(&region, {IsParentDomain(pd) ? pd : nullptr});
  }
  region.access = request.region.access;
  region.addr = addr;
  region.length = length;
  return 0;
}

int ibv_dereg_mr(ibv_mr* mr) {
  return Context::Of(mr->context).DestroyAndFree(uapi::DeregisterMr{.key = mr->handle}, mr);
}

}  // extern "C"
}  // namespace belfry::verbs
