#include "sw/driver/qp_rules.h"

#include <algorithm>
#include <array>

#include "sw/driver/refusal.h"

namespace belfry::driver {
namespace {

struct Masks {
  uint32_t required = 0;
  uint32_t optional = 0;
};

struct Transition {
  ibv_qp_state from;
  ibv_qp_state to;
  Masks rc;
  Masks uc;
  Masks ud;
};

constexpr uint32_t kPlace = IBV_QP_PKEY_INDEX | IBV_QP_PORT;
constexpr uint32_t kConnectedInit = kPlace | IBV_QP_ACCESS_FLAGS;
constexpr uint32_t kDatagramInit = kPlace | IBV_QP_QKEY;
constexpr uint32_t kPeer = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
constexpr uint32_t kResponder = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
constexpr uint32_t kRequester =
    IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
constexpr uint32_t kAtRtr = IBV_QP_ALT_PATH | IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX;
constexpr uint32_t kUcAtRts =
    IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE;
constexpr uint32_t kRcAtRts = kUcAtRts | IBV_QP_MIN_RNR_TIMER;
constexpr uint32_t kUdAtRts = IBV_QP_CUR_STATE | IBV_QP_QKEY;
constexpr uint32_t kUcDrained = kAtRtr | IBV_QP_AV | IBV_QP_PATH_MIG_STATE;
constexpr uint32_t kUdKeys = IBV_QP_PKEY_INDEX | IBV_QP_QKEY;
constexpr uint32_t kNotify = IBV_QP_EN_SQD_ASYNC_NOTIFY;
constexpr Masks kNever{.required = UINT32_MAX};

// clang-format off
constexpr std::array<Transition, 9> kTransitions{{
    {IBV_QPS_RESET, IBV_QPS_INIT, {kConnectedInit, 0}, {kConnectedInit, 0}, {kDatagramInit, 0}},
    {IBV_QPS_INIT, IBV_QPS_INIT, {0, kConnectedInit}, {0, kConnectedInit}, {0, kDatagramInit}},
    {IBV_QPS_INIT, IBV_QPS_RTR, {kPeer | kResponder, kAtRtr}, {kPeer, kAtRtr}, {0, kUdKeys}},
    {IBV_QPS_RTR, IBV_QPS_RTS, {IBV_QP_SQ_PSN | kRequester, kRcAtRts}, {IBV_QP_SQ_PSN, kUcAtRts},
                               {IBV_QP_SQ_PSN, kUdAtRts}},
    {IBV_QPS_RTS, IBV_QPS_RTS, {0, kRcAtRts}, {0, kUcAtRts}, {0, kUdAtRts}},
    {IBV_QPS_RTS, IBV_QPS_SQD, {0, kNotify}, {0, kNotify}, {0, kNotify}},
    {IBV_QPS_SQD, IBV_QPS_RTS, {0, kRcAtRts}, {0, kUcAtRts}, {0, kUdAtRts}},
    {IBV_QPS_SQD, IBV_QPS_SQD, {0, kUcDrained | IBV_QP_PORT | kRequester | kResponder},
                               {0, kUcDrained}, {0, kUdKeys}},
    {IBV_QPS_SQE, IBV_QPS_RTS, kNever, {0, IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS}, {0, kUdAtRts}},
}};
// clang-format on

constexpr uint32_t kMax24Bits = 0xffffff;
constexpr uint8_t kMaxTimerCode = 31;
constexpr uint8_t kMaxRetries = 7;

}  // namespace

uint32_t IgnoredAttributes(uint32_t type) {
  if (type == IBV_QPT_XRC_SEND) return kResponder;
  return type == IBV_QPT_XRC_RECV ? kRequester & ~uint32_t{IBV_QP_TIMEOUT} : 0;
}

bool IsLegalModify(uint32_t type, bool management, uint32_t from, uint32_t to, uint32_t mask) {
  mask &= ~(uint32_t{IBV_QP_STATE} | IgnoredAttributes(type));
  if (to == IBV_QPS_RESET || (to == IBV_QPS_ERR && from != IBV_QPS_RESET)) return mask == 0;
  const auto* const transition = std::ranges::find_if(
      kTransitions, [&](const Transition& row) { return row.from == from && row.to == to; });
  if (transition == kTransitions.end()) return false;
  Masks masks = type == IBV_QPT_UD   ? transition->ud
                : type == IBV_QPT_UC ? transition->uc
                                     : transition->rc;
  masks.required &= ~IgnoredAttributes(type);
  if (management) {
    masks.required &= ~uint32_t{IBV_QP_PORT};
    masks.optional &= ~uint32_t{IBV_QP_PORT};
  }
  return (mask & masks.required) == masks.required &&
         (mask & ~(masks.required | masks.optional)) == 0;
}

ibv_qp_attr MergeAttributes(ibv_qp_attr current, const ibv_qp_attr& given, uint32_t mask,
                            uint32_t max_reads) {
  const auto take = [&]<typename T>(uint32_t bit, T ibv_qp_attr::*field, bool valid = true) {
    if ((mask & bit) == 0) return;
    Require(valid);
    current.*field = given.*field;
  };
  using Attr = ibv_qp_attr;
  const uint32_t mtu = RawValue(given.path_mtu);
  take(IBV_QP_EN_SQD_ASYNC_NOTIFY, &Attr::en_sqd_async_notify);
  take(IBV_QP_ACCESS_FLAGS, &Attr::qp_access_flags);
  take(IBV_QP_PKEY_INDEX, &Attr::pkey_index, given.pkey_index == 0);
  take(IBV_QP_PORT, &Attr::port_num, given.port_num == uapi::kPort);
  take(IBV_QP_QKEY, &Attr::qkey);
  take(IBV_QP_AV, &Attr::ah_attr);
  take(IBV_QP_PATH_MTU, &Attr::path_mtu, mtu >= IBV_MTU_256 && mtu <= IBV_MTU_4096);
  take(IBV_QP_TIMEOUT, &Attr::timeout, given.timeout <= kMaxTimerCode);
  take(IBV_QP_RETRY_CNT, &Attr::retry_cnt, given.retry_cnt <= kMaxRetries);
  take(IBV_QP_RNR_RETRY, &Attr::rnr_retry, given.rnr_retry <= kMaxRetries);
  take(IBV_QP_RQ_PSN, &Attr::rq_psn);
  take(IBV_QP_SQ_PSN, &Attr::sq_psn);
  take(IBV_QP_MAX_QP_RD_ATOMIC, &Attr::max_rd_atomic, given.max_rd_atomic <= max_reads);
  take(IBV_QP_MAX_DEST_RD_ATOMIC, &Attr::max_dest_rd_atomic, given.max_dest_rd_atomic <= max_reads);
  take(IBV_QP_MIN_RNR_TIMER, &Attr::min_rnr_timer, given.min_rnr_timer <= kMaxTimerCode);
  take(IBV_QP_DEST_QPN, &Attr::dest_qp_num, given.dest_qp_num <= kMax24Bits);
  // An alternate path is kept for queries, but a QP never migrates to it.
  take(IBV_QP_ALT_PATH, &Attr::alt_ah_attr);
  take(IBV_QP_ALT_PATH, &Attr::alt_port_num, given.alt_port_num == uapi::kPort);
  take(IBV_QP_ALT_PATH, &Attr::alt_pkey_index, given.alt_pkey_index == 0);
  take(IBV_QP_ALT_PATH, &Attr::alt_timeout, given.alt_timeout <= kMaxTimerCode);
  Require((mask & IBV_QP_PATH_MIG_STATE) == 0 || RawValue(given.path_mig_state) == IBV_MIG_MIGRATED,
          EOPNOTSUPP);
  // Programs pass random 32-bit PSNs, and Linux masks them too.
  current.rq_psn &= kMax24Bits;
  current.sq_psn &= kMax24Bits;
  return current;
}

}  // namespace belfry::driver
