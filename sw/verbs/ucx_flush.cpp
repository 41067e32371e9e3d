#include "sw/verbs/ucx_flush.h"

#include <dlfcn.h>

#include <cstdint>

namespace belfry::verbs {
namespace {

constexpr uint32_t kNoFlushKey = 0xff;  // the driver gives out no key of index 0
constexpr uint32_t kFlushBytes = 8;

bool UcxIsLoaded() {
  void* library = dlopen("libuct.so.0", RTLD_LAZY | RTLD_NOLOAD);
  if (library != nullptr) dlclose(library);
  return library != nullptr;
}

}  // namespace

bool IsUcxFlush(const ibv_send_wr& request) {
  return request.opcode == IBV_WR_RDMA_READ && request.wr.rdma.rkey == kNoFlushKey &&
         request.wr.rdma.remote_addr == 0 && request.num_sge == 1 &&
         request.sg_list->length == kFlushBytes && UcxIsLoaded();
}

}  // namespace belfry::verbs
