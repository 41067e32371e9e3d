#include "sw/verbs/vendor_error.h"

#include "sw/abi/completion_status.h"

namespace belfry::verbs {

ibv_wc_status StatusOfVendorError(uint32_t vendor_error, ibv_wc_opcode request) {
  const abi::VendorError code{vendor_error};
  return code == kFlushedBySoftware ? IBV_WC_WR_FLUSH_ERR : abi::CompletionStatusOf(code, request);
}

}  // namespace belfry::verbs
