// The driver's decisions that need no hardware.
#include <map>
#include <sstream>

#include "sw/driver/qp_rules.h"
#include "sw/driver/refusal.h"
#include "sw/driver/region.h"
#include "tests/support/catch.h"

namespace belfry::driver {
namespace {

uint32_t MaskOf(const std::string& names) {
  static const std::map<std::string, uint32_t> kBits{{"cur", IBV_QP_CUR_STATE},
                                                     {"notify", IBV_QP_EN_SQD_ASYNC_NOTIFY},
                                                     {"access", IBV_QP_ACCESS_FLAGS},
                                                     {"pkey", IBV_QP_PKEY_INDEX},
                                                     {"port", IBV_QP_PORT},
                                                     {"qkey", IBV_QP_QKEY},
                                                     {"av", IBV_QP_AV},
                                                     {"mtu", IBV_QP_PATH_MTU},
                                                     {"timeout", IBV_QP_TIMEOUT},
                                                     {"retry", IBV_QP_RETRY_CNT},
                                                     {"rnr", IBV_QP_RNR_RETRY},
                                                     {"rq_psn", IBV_QP_RQ_PSN},
                                                     {"rd", IBV_QP_MAX_QP_RD_ATOMIC},
                                                     {"alt", IBV_QP_ALT_PATH},
                                                     {"min_rnr", IBV_QP_MIN_RNR_TIMER},
                                                     {"sq_psn", IBV_QP_SQ_PSN},
                                                     {"dest_rd", IBV_QP_MAX_DEST_RD_ATOMIC},
                                                     {"mig", IBV_QP_PATH_MIG_STATE},
                                                     {"qpn", IBV_QP_DEST_QPN}};
  std::istringstream words(names);
  uint32_t mask = 0;
  for (std::string word; words >> word;) mask |= kBits.at(word);
  return mask;
}

TEST_CASE("a modify takes exactly the attributes that the verbs give its transition") {
  enum : uint8_t { kReset, kInit, kRtr, kRts, kSqd, kSqe, kErr, kStates };
  constexpr uint32_t kRc = IBV_QPT_RC;
  constexpr uint32_t kUc = IBV_QPT_UC;
  constexpr uint32_t kUd = IBV_QPT_UD;
  // Required, then optional.
  std::map<std::array<uint32_t, 3>, std::pair<std::string, std::string>> rules{
      {{kRc, kReset, kInit}, {"pkey port access", ""}},
      {{kUc, kReset, kInit}, {"pkey port access", ""}},
      {{kUd, kReset, kInit}, {"pkey port qkey", ""}},
      {{kRc, kInit, kInit}, {"", "pkey port access"}},
      {{kUc, kInit, kInit}, {"", "pkey port access"}},
      {{kUd, kInit, kInit}, {"", "pkey port qkey"}},
      {{kRc, kInit, kRtr}, {"av mtu qpn rq_psn dest_rd min_rnr", "alt access pkey"}},
      {{kUc, kInit, kRtr}, {"av mtu qpn rq_psn", "alt access pkey"}},
      {{kUd, kInit, kRtr}, {"", "pkey qkey"}},
      {{kRc, kRtr, kRts}, {"sq_psn timeout retry rnr rd", "cur access alt mig min_rnr"}},
      {{kUc, kRtr, kRts}, {"sq_psn", "cur access alt mig"}},
      {{kUd, kRtr, kRts}, {"sq_psn", "cur qkey"}},
      {{kRc, kSqd, kSqd}, {"", "port av timeout retry rnr rd dest_rd alt access pkey min_rnr mig"}},
      {{kUc, kSqd, kSqd}, {"", "av alt access pkey mig"}},
      {{kUd, kSqd, kSqd}, {"", "pkey qkey"}},
      {{kUc, kSqe, kRts}, {"", "cur access"}},
      {{kUd, kSqe, kRts}, {"", "cur qkey"}}};
  for (const uint32_t from : {kRts, kSqd}) {
    rules[{kRc, from, kRts}] = {"", "cur access alt mig min_rnr"};
    rules[{kUc, from, kRts}] = {"", "cur access alt mig"};
    rules[{kUd, from, kRts}] = {"", "cur qkey"};
  }
  const uint32_t type = GENERATE_COPY(kRc, kUc, kUd);
  rules[{type, kRts, kSqd}] = {"", "notify"};
  for (uint32_t from = 0; from < kStates; ++from) {
    rules[{type, from, kReset}];
    if (from != kReset) rules[{type, from, kErr}];
    for (uint32_t to = 0; to <= kStates; ++to) {
      CAPTURE(type, from, to);
      const auto rule = rules.find({type, from, to});
      const bool listed = rule != rules.end();
      const uint32_t required = IBV_QP_STATE | (listed ? MaskOf(rule->second.first) : 0);
      const uint32_t optional = listed ? MaskOf(rule->second.second) : 0;
      CHECK(IsLegalModify(type, false, from, to, required) == listed);
      uint32_t may_differ = 0;
      for (uint32_t bit = 2; bit != 0; bit <<= 1) {
        if (IsLegalModify(type, false, from, to, required ^ bit)) may_differ |= bit;
      }
      CHECK(may_differ == optional);
    }
  }
}

TEST_CASE("the management QP takes no port") {
  CHECK(IsLegalModify(IBV_QPT_UD, true, IBV_QPS_RESET, IBV_QPS_INIT, MaskOf("pkey qkey")));
  CHECK_FALSE(
      IsLegalModify(IBV_QPT_UD, true, IBV_QPS_RESET, IBV_QPS_INIT, MaskOf("pkey qkey port")));
}

TEST_CASE("values out of range are refused, and only where the mask names them") {
  ibv_qp_attr given{};
  given.path_mtu = static_cast<ibv_mtu>(6);
  given.dest_qp_num = 1 << 24;
  given.pkey_index = 1;
  given.max_rd_atomic = given.max_dest_rd_atomic = 17;
  given.min_rnr_timer = given.timeout = 32;
  given.retry_cnt = given.rnr_retry = 8;
  given.port_num = 2;
  given.sq_psn = 0xab123456;
  for (const char* name :
       {"mtu", "qpn", "pkey", "rd", "dest_rd", "min_rnr", "timeout", "retry", "rnr", "port"}) {
    CAPTURE(name);
    CHECK_THROWS_AS(MergeAttributes({}, given, MaskOf(name), 16), Refusal);
  }
  CHECK(MergeAttributes({}, given, MaskOf("sq_psn"), 16).sq_psn == 0x123456);
}

TEST_CASE("a pinned region gets the largest page size that suits it") {
  constexpr uint64_t kK = 1024;
  constexpr uint64_t kM = 1024 * kK;
  constexpr uint64_t kBase = 0x7f0000000000;
  CHECK(BestPageSize(kBase, kBase, 1, 2 * kM) == 4 * kK);
  CHECK(BestPageSize(kBase, kBase, 64 * kK, 2 * kM) == 64 * kK);
  CHECK(BestPageSize(kBase + 1, kBase + 1, 64 * kK, 2 * kM) == 128 * kK);
  CHECK(BestPageSize(kBase + 2 * kM - 1, kBase + 2 * kM - 1, 2, 2 * kM) == 2 * kM);
  CHECK(BestPageSize(kBase, kBase, 1024 * kM, 2 * kM) == 2 * kM);
  CHECK(BestPageSize(kBase, kBase, 1024 * kM, 16 * kK) == 16 * kK);
  CHECK(BestPageSize(kBase, 32 * kK, 1024 * kM, 2 * kM) == 32 * kK);
  CHECK(BestPageSize(kBase + 4 * kK, 0, 1024 * kM, 2 * kM) == 4 * kK);
}

}  // namespace
}  // namespace belfry::driver
