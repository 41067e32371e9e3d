// librdmacm needs the kernel's connection manager, which knows nothing of these devices. Every way
// of getting one of its objects is refused, so its other functions can never be reached.
#include <rdma/rdma_cma.h>

#include <atomic>
#include <cerrno>
#include <cstdio>

namespace {

int Refuse() {
  static std::atomic_flag explained;
  if (!explained.test_and_set()) {
    std::fputs("belfry: rdma_cm is not supported; connect QPs with ibv_modify_qp\n", stderr);
  }
  errno = EOPNOTSUPP;
  return -1;
}

}  // namespace

// NOLINTBEGIN(readability-named-parameter)
rdma_event_channel* rdma_create_event_channel() {
  Refuse();
  return nullptr;
}

ibv_context** rdma_get_devices(int* num_devices) {
  if (num_devices != nullptr) *num_devices = 0;
  Refuse();
  return nullptr;
}

int rdma_create_id(rdma_event_channel*, rdma_cm_id**, void*, rdma_port_space) { return Refuse(); }
int rdma_create_ep(rdma_cm_id**, rdma_addrinfo*, ibv_pd*, ibv_qp_init_attr*) { return Refuse(); }
int rdma_getaddrinfo(const char*, const char*, const rdma_addrinfo*, rdma_addrinfo**) {
  return Refuse();
}
// NOLINTEND(readability-named-parameter)
