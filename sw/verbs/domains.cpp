#include "sw/verbs/domains.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <new>
#include <string>
#include <utility>

#include "sw/verbs/context.h"

namespace belfry::verbs {
namespace {

constexpr size_t kAlignment = 64;

// Queues keep their locks in a thread domain, so it is only a name.
ibv_td* AllocThreadDomain(ibv_context* context, ibv_td_init_attr* init) {
  if (init->comp_mask != 0) return NoObject(EINVAL);
  return CatchingNoMemory(
      [&] { return Context::Of(context).Keep(std::make_unique<ibv_td>(ibv_td{context})); });
}

int DeallocThreadDomain(ibv_td* td) {
  Context& context = Context::Of(td->context);
  if (context.IsUsed(td)) return Report(EBUSY);
  context.Free(td);
  return 0;
}

ibv_pd* AllocParentDomain(ibv_context* context, ibv_parent_domain_init_attr* given) {
  constexpr uint32_t kKnown =
      IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT;
  const auto has = [&](uint32_t field) { return (given->comp_mask & field) != 0; };
  if (has(~kKnown) || given->pd == nullptr || given->pd->context != context ||
      IsParentDomain(given->pd) || (given->td != nullptr && given->td->context != context)) {
    return NoObject(EINVAL);
  }
  ibv_parent_domain_init_attr init{.pd = given->pd, .td = given->td};
  if (has(IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS)) {
    if (given->alloc == nullptr || given->free == nullptr) return NoObject(EINVAL);
    init.alloc = given->alloc;
    init.free = given->free;
  }
  if (has(IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT)) init.pd_context = given->pd_context;
  return CatchingNoMemory([&]() -> ibv_pd* {
    auto domain = std::make_unique<ProtectionDomain>(*init.pd);
    domain->parent = init;
    return Context::Of(context).Keep(std::move(domain), {init.pd, init.td});
  });
}

// With O_PATH, closing it releases none of the program's locks on the file.
Descriptor HoldInode(int descriptor) {
  const std::string path = "/proc/thread-self/fd/" + std::to_string(descriptor);
  return Descriptor(
      static_cast<int>(syscall(SYS_openat, AT_FDCWD, path.c_str(), O_PATH | O_CLOEXEC)));
}

ibv_xrcd* OpenXrcDomain(ibv_context* context, ibv_xrcd_init_attr* init) {
  if (init->comp_mask != (IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS)) {
    return NoObject(init->comp_mask >= IBV_XRCD_INIT_ATTR_RESERVED ? EOPNOTSUPP : EINVAL);
  }
  return CatchingNoMemory([&]() -> ibv_xrcd* {
    auto domain = std::make_unique<XrcDomain>();
    uapi::OpenXrcd request{.flags = init->oflags};
    if (init->fd != -1) {
      struct stat file {};
      if (fstat(init->fd, &file) != 0) return nullptr;
      domain->file = HoldInode(init->fd);
      if (domain->file.get() < 0) return nullptr;
      request = {file.st_dev, file.st_ino, 1, init->oflags};
    }
    Context& owner = Context::Of(context);
    uapi::Handle made;
    if (const int error = owner.driver().Call(request, made)) return NoObject(error);
    domain->context = context;
    domain->handle = made.handle;
    return owner.Adopt(uapi::CloseXrcd{.xrcd = made.handle}, [&] { return std::move(domain); });
  });
}

int CloseXrcDomain(ibv_xrcd* xrcd) {
  const XrcDomain& domain = XrcDomain::Of(xrcd);
  return Context::Of(xrcd->context).DestroyAndFree(uapi::CloseXrcd{.xrcd = domain.handle}, &domain);
}

}  // namespace

bool IsParentDomain(ibv_pd* pd) {
  return pd != nullptr && ProtectionDomain::Of(pd).parent.has_value();
}

DomainMemory Allocate(ibv_pd* pd, Resource resource, size_t bytes) {
  const auto type = static_cast<uint64_t>(resource);
  const auto parent = pd != nullptr ? ProtectionDomain::Of(pd).parent : std::nullopt;
  if (parent && parent->alloc != nullptr) {
    std::function<void(void*)> release = [=](void* memory) {
      parent->free(pd, parent->pd_context, memory, type);
    };
    void* const memory = parent->alloc(pd, parent->pd_context, bytes, kAlignment, type);
    if (memory == nullptr) throw std::bad_alloc();
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (memory != IBV_ALLOCATOR_USE_DEFAULT) return {memory, std::move(release)};
  }
  return {operator new(bytes), [](void* memory) { operator delete(memory); }};
}

void InstallDomainOperations(verbs_context& operations) {
  operations.alloc_td = AllocThreadDomain;
  operations.dealloc_td = DeallocThreadDomain;
  operations.alloc_parent_domain = AllocParentDomain;
  operations.open_xrcd = OpenXrcDomain;
  operations.close_xrcd = CloseXrcDomain;
}

extern "C" {

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  Context& owner = Context::Of(context);
  uapi::Handle made;
  if (const int error = owner.driver().Call(uapi::AllocPd{}, made)) return NoObject(error);
  return owner.Adopt(uapi::DeallocPd{.pd = made.handle}, [&] {
    return std::make_unique<ProtectionDomain>(ibv_pd{.context = context, .handle = made.handle});
  });
}

int ibv_dealloc_pd(ibv_pd* pd) {
  Context& context = Context::Of(pd->context);
  if (context.IsUsed(pd)) return Report(EBUSY);
  if (!IsParentDomain(pd)) return context.DestroyAndFree(uapi::DeallocPd{.pd = pd->handle}, pd);
  context.Free(pd);
  return 0;
}

}  // extern "C"
}  // namespace belfry::verbs
