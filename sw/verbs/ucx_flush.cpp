#include "sw/verbs/ucx_flush.h"

#include <link.h>

#include <cstdint>
#include <cstring>

namespace belfry::verbs {
namespace {

constexpr uint32_t kNoFlushKey = 0xff;  // the driver gives out no key of index 0
constexpr uint32_t kFlushBytes = 8;

}  // namespace

// By the start of its name, because a copy in a Python wheel has a hash after that.
bool UcxIsLoaded() {
  const auto is_ucx = [](dl_phdr_info* library, size_t /*size*/, void* /*data*/) {
    return static_cast<int>(std::strstr(library->dlpi_name, "/libuct") != nullptr);
  };
  return dl_iterate_phdr(is_ucx, nullptr) != 0;
}

bool IsUcxFlush(const ibv_send_wr& request) {
  return request.opcode == IBV_WR_RDMA_READ && request.wr.rdma.rkey == kNoFlushKey &&
         request.wr.rdma.remote_addr == 0 && request.num_sge == 1 &&
         request.sg_list->length == kFlushBytes;
}

}  // namespace belfry::verbs
