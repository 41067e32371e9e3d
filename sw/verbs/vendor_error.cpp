#include "sw/verbs/vendor_error.h"

namespace belfry::verbs {

ibv_wc_status StatusOfVendorError(uint32_t code, ibv_wc_opcode request) {
  if (code >= 0x220 && code <= 0x227) {  // key operations
    return request == IBV_WC_BIND_MW ? IBV_WC_MW_BIND_ERR : IBV_WC_LOC_PROT_ERR;
  }
  switch (code) {
    case 0x000:
      return IBV_WC_SUCCESS;

    case 0x005:  // bad packet length
    case 0x102:  // message exceeds the receive buffer
    case 0x10F:  // read response of the wrong length
    case 0x302:  // message too long
      return IBV_WC_LOC_LEN_ERR;

    case 0x109:  // bad receive WQE
    case 0x201:  // bad send WQE header
    case 0x205:  // bus error on the WQE
    case 0x209:  // bus error on the payload
    case 0x20A:  // queue in the wrong state
    case 0x20B:  // internal protocol violation
    case 0x210:  // bad out-of-band size
    case 0x211:  // bad out-of-band field
    case 0x215:  // unknown opcode
    case 0x216:  // bad message length
    case 0x217:  // bad MTU
      return IBV_WC_LOC_QP_OP_ERR;

    case 0x143:  // scatter key: invalid, not writable, out of bounds
    case 0x183:
    case 0x1C3:
    case 0x202:  // fetching the send ring
    case 0x203:
    case 0x204:
    case 0x206:  // gather key
    case 0x207:
    case 0x208:
    case 0x301:  // unresolved page fault
      return IBV_WC_LOC_PROT_ERR;

    case kVendorQueueStopped:
    case kVendorFlushed:
      return IBV_WC_WR_FLUSH_ERR;

    case 0x300:
      return IBV_WC_BAD_RESP_ERR;

    case 0x10B:  // queue of another function
      return IBV_WC_LOC_ACCESS_ERR;

    case 0x043:  // incoming R_Key: invalid, lacks rights, out of bounds
    case 0x083:
    case 0x0C3:
      return (request & IBV_WC_RECV) != 0 ? IBV_WC_LOC_ACCESS_ERR : IBV_WC_REM_ACCESS_ERR;

    case 0x003:  // invalid incoming request
    case 0x161:
      return IBV_WC_REM_INV_REQ_ERR;
    case 0x162:
      return IBV_WC_REM_ACCESS_ERR;
    case 0x163:
      return IBV_WC_REM_OP_ERR;
    case 0x164:
      return IBV_WC_RNR_RETRY_EXC_ERR;
    case 0x1C6:
      return IBV_WC_RETRY_EXC_ERR;

    case kVendorDeviceLost:
    case 0x10A:  // queue of another engine
    case 0x10C:  // bus error on receive
    case 0x111:  // no WQE where one was required
    case 0x145:  // fetching the receive ring
    case 0x185:
    case 0x1C5:
    case 0x212:  // QP in the wrong state
    case 0x213:
    case 0x214:  // bad source GID
    case 0x218:  // QP of another function
      return IBV_WC_FATAL_ERR;

    default:
      return IBV_WC_GENERAL_ERR;
  }
}

}  // namespace belfry::verbs
