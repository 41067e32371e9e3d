// The status that verbs gives each vendor error code.
#pragma once

#include <infiniband/verbs.h>

#include "sw/abi/vendor_error.h"

namespace belfry::abi {

// Whether only a request with packets can meet this error. Those before it have then been executed.
constexpr bool IsPacketError(VendorError code) {
  using enum VendorError;
  return (code > kNone && code < kFlushed) ||
         (code >= kTxKeyRights && code <= kTxPayloadBusError) || code == kRxBadResponse ||
         code == kPageFaultFailed;
}

// `request` is the kind of work request that takes the error.
constexpr ibv_wc_status CompletionStatusOf(VendorError code, ibv_wc_opcode request) {
  using enum VendorError;
  if (code >= kKeyOpAbsent && code <= kKeyOpIllegal) {
    return request == IBV_WC_BIND_MW ? IBV_WC_MW_BIND_ERR : IBV_WC_LOC_PROT_ERR;
  }
  switch (code) {
    case kNone:
      return IBV_WC_SUCCESS;

    case kRxPacketLength:
    case kRxMessageOverflow:
    case kRxReadLengthMismatch:
    case kTxMessageTooLong:
      return IBV_WC_LOC_LEN_ERR;

    case kRxMalformedWqe:
    case kTxCorruptedWqe:
    case kTxWqeBusError:
    case kTxPayloadBusError:
    case kTxInvalidState:
    case kTxMisbehavingClient:
    case kTxMalformedSize:
    case kTxMalformedField:
    case kTxUnsupported:
    case kTxLengthError:
    case kTxMtuError:
      return IBV_WC_LOC_QP_OP_ERR;

    case kRxSgeInvalid:
    case kRxSgeRights:
    case kRxSgeRange:
    case kTxRingRights:
    case kTxRingRange:
    case kTxRingInvalid:
    case kTxKeyRights:
    case kTxKeyRange:
    case kTxKeyInvalid:
    case kPageFaultFailed:
      return IBV_WC_LOC_PROT_ERR;

    case kFlushed:
      return IBV_WC_WR_FLUSH_ERR;

    case kRxBadResponse:
      return IBV_WC_BAD_RESP_ERR;

    case kRxGfid:
      return IBV_WC_LOC_ACCESS_ERR;

    case kRxRkeyInvalid:
    case kRxRkeyRights:
    case kRxRkeyRange:
      return (request & IBV_WC_RECV) != 0 ? IBV_WC_LOC_ACCESS_ERR : IBV_WC_REM_ACCESS_ERR;

    case kRxInvalidRequest:
    case kRxInvalidRequestNak:
      return IBV_WC_REM_INV_REQ_ERR;
    case kRxRemoteAccessNak:
      return IBV_WC_REM_ACCESS_ERR;
    case kRxRemoteOperationNak:
      return IBV_WC_REM_OP_ERR;
    case kRxRnrNak:
      return IBV_WC_RNR_RETRY_EXC_ERR;
    case kTxRetryLimit:
      return IBV_WC_RETRY_EXC_ERR;

    case kRxMisbehavingClient:
    case kRxClientId:
    case kRxBusError:
    case kRxNoWqe:
    case kRxRingInvalid:
    case kRxRingRights:
    case kRxRingRange:
    case kTxQpState:
    case kTxInvalidNpt:
    case kTxInvalidSgid:
    case kTxVfidMismatch:
      return IBV_WC_FATAL_ERR;

    default:
      return IBV_WC_GENERAL_ERR;
  }
}

}  // namespace belfry::abi
