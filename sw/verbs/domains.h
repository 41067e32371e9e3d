// Protection domains, the parent domains that stand for them, and XRC domains.
#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>

#include "sw/base/descriptor.h"
#include "sw/verbs/pinning.h"

namespace belfry::verbs {

// A parent domain has the handle of its protection domain, so the driver cannot tell the two apart.
struct ProtectionDomain : ibv_pd {
  explicit ProtectionDomain(const ibv_pd& pd) : ibv_pd(pd) {}

  static ProtectionDomain& Of(ibv_pd* pd) { return static_cast<ProtectionDomain&>(*pd); }

  PinRingUse pin_ring;
  std::optional<ibv_parent_domain_init_attr> parent;
};

struct XrcDomain : ibv_xrcd {
  static XrcDomain& Of(ibv_xrcd* xrcd) { return static_cast<XrcDomain&>(*xrcd); }

  uint32_t handle = 0;
  Descriptor file;  // keeps its inode's number from going to another file
};

// What a parent domain's allocator is told that memory is for.
enum class Resource : uint64_t { kSendRequests = 1, kReceiveRequests = 2 };

using DomainMemory = std::unique_ptr<void, std::function<void(void*)>>;
// From the allocator of `pd` if it has one, and otherwise from the heap. Throws std::bad_alloc.
DomainMemory Allocate(ibv_pd* pd, Resource resource, size_t bytes);

// A queue's notes on its requests. The rings themselves are the driver's memory.
template <typename Request>
class RequestArray {
 public:
  static_assert(std::is_trivially_destructible_v<Request>);

  RequestArray(ibv_pd* pd, Resource resource, size_t size)
      : memory_(Allocate(pd, resource, size * sizeof(Request))),
        requests_(static_cast<Request*>(memory_.get()), size) {
    std::uninitialized_value_construct(requests_.begin(), requests_.end());
  }

  [[nodiscard]] size_t size() const { return requests_.size(); }
  Request& operator[](size_t index) const { return requests_[index]; }

 private:
  DomainMemory memory_;
  std::span<Request> requests_;
};

}  // namespace belfry::verbs
