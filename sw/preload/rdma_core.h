// All that we know of libibverbs' private interface to its providers.
//
// Its table of operations changes from release to release, so no slot is assumed. Each is found by
// calling the public function on a scratch context whose table holds only markers, and is proved by
// the arguments that the marker receives.
#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "sw/verbs/library_room.h"

namespace belfry::preload {

// The start of ibv_mr_init_attr, which is public since rdma-core 59.
struct RegionAttributes {
  static constexpr uint64_t kHasIova = 1;
  static constexpr uint64_t kHasAddress = 2;

  size_t length;
  int access;
  uint64_t fields;
  uint64_t iova;
  void* address;
};

// What libibverbs calls. The inline functions of <infiniband/verbs.h> go through the context's
// public fields instead.
struct Operations {
  // Returns a verbs::ContextHeader, or null with errno set. `node` stays open while it lives.
  ibv_context* (*open_device)(ibv_device*, int node);
  void (*close_device)(ibv_context*);
  int (*query_device)(ibv_context*, const ibv_query_device_ex_input*, ibv_device_attr_ex*, size_t);
  int (*query_port)(ibv_context*, uint8_t, ibv_port_attr*);
  void (*async_event)(ibv_context*, ibv_async_event*);
  ibv_pd* (*alloc_pd)(ibv_context*);
  int (*dealloc_pd)(ibv_pd*);
  ibv_mr* (*reg_mr)(ibv_pd*, void*, size_t, uint64_t iova, unsigned access);
  ibv_mr* (*reg_mr_ex)(ibv_pd*, RegionAttributes*);
  int (*rereg_mr)(ibv_mr*, int, ibv_pd*, void*, size_t, int);
  int (*dereg_mr)(ibv_mr*);
  ibv_cq* (*create_cq)(ibv_context*, int entries, ibv_comp_channel*, int vector);
  ibv_cq_ex* (*create_cq_ex)(ibv_context*, ibv_cq_init_attr_ex*);
  void (*cq_event)(ibv_cq*);
  int (*resize_cq)(ibv_cq*, int);
  int (*destroy_cq)(ibv_cq*);
  ibv_srq* (*create_srq)(ibv_pd*, ibv_srq_init_attr*);
  int (*modify_srq)(ibv_srq*, ibv_srq_attr*, int);
  int (*query_srq)(ibv_srq*, ibv_srq_attr*);
  int (*destroy_srq)(ibv_srq*);
  ibv_qp* (*create_qp)(ibv_pd*, ibv_qp_init_attr*);
  int (*modify_qp)(ibv_qp*, ibv_qp_attr*, int);
  int (*query_qp)(ibv_qp*, ibv_qp_attr*, int, ibv_qp_init_attr*);
  int (*query_ece)(ibv_qp*, ibv_ece*);
  int (*set_ece)(ibv_qp*, ibv_ece*);
  int (*destroy_qp)(ibv_qp*);
  ibv_ah* (*create_ah)(ibv_pd*, ibv_ah_attr*);
  int (*destroy_ah)(ibv_ah*);
  int (*attach_mcast)(ibv_qp*, const ibv_gid*, uint16_t);
  int (*detach_mcast)(ibv_qp*, const ibv_gid*, uint16_t);
};

struct Registration {
  size_t libraries = 0;                 // that are loaded
  std::vector<std::string> mismatches;  // why each new one that cannot be served cannot
};

// Registers a provider for the devices named belfry* with each copy of libibverbs that is loaded
// and has not been seen before. `operations` must last.
Registration RegisterProvider(const Operations& operations);

// These take the objects of a device that was opened through libibverbs.

// Undoes libibverbs' part of opening the device, and closes its node.
void ReleaseContext(ibv_context* context);
// Makes ibv_qp_to_qp_ex accept the QP.
void MarkExtended(verbs::QpHeader& qp);
// Whether the program has called ibv_fork_init, so that registering hides pages from children.
bool HidesPagesFromChildren(ibv_context* context);

}  // namespace belfry::preload
