// The words of a scenario file, for its reader and its writer.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

#include "sw/workloads/scenario.h"

namespace belfry::regress {

using workloads::FaultSpec;
using workloads::Flaw;
using workloads::Path;
using workloads::Window;

inline constexpr int64_t kScenarioVersion = 1;

template <typename T, size_t kCount>
using Words = std::array<std::pair<std::string_view, T>, kCount>;

inline constexpr Words<ibv_qp_type, 3> kTypeWords = {
    {{"rc", IBV_QPT_RC}, {"uc", IBV_QPT_UC}, {"ud", IBV_QPT_UD}}};

inline constexpr Words<ibv_wr_opcode, 11> kOpcodeWords = {{
    {"send", IBV_WR_SEND},
    {"send_imm", IBV_WR_SEND_WITH_IMM},
    {"send_inv", IBV_WR_SEND_WITH_INV},
    {"write", IBV_WR_RDMA_WRITE},
    {"write_imm", IBV_WR_RDMA_WRITE_WITH_IMM},
    {"read", IBV_WR_RDMA_READ},
    {"fetch_add", IBV_WR_ATOMIC_FETCH_AND_ADD},
    {"compare_swap", IBV_WR_ATOMIC_CMP_AND_SWP},
    {"bind", IBV_WR_BIND_MW},
    {"atomic_write", IBV_WR_ATOMIC_WRITE},
    {"flush", abi::kWrFlush},
}};

inline constexpr Words<Window, 3> kWindowWords = {
    {{"type1", Window::kType1}, {"type2", Window::kType2}, {"fast", Window::kFast}}};

inline constexpr Words<unsigned, 4> kFlagWords = {{
    {"signaled", IBV_SEND_SIGNALED},
    {"inline", IBV_SEND_INLINE},
    {"fence", IBV_SEND_FENCE},
    {"solicited", IBV_SEND_SOLICITED},
}};

inline constexpr Words<Flaw, 9> kFlawWords = {{
    {"local_key", Flaw::kLocalKey},
    {"remote_key", Flaw::kRemoteKey},
    {"no_receive", Flaw::kNoReceive},
    {"short_receive", Flaw::kShortReceive},
    {"window_range", Flaw::kWindowRange},
    {"window_rights", Flaw::kWindowRights},
    {"window_revoked", Flaw::kWindowRevoked},
    {"local_bus_error", Flaw::kLocalBusError},
    {"remote_bus_error", Flaw::kRemoteBusError},
}};

inline constexpr Words<FaultSpec::Kind, 11> kFaultWords = {{
    {"link_down", FaultSpec::Kind::kLinkDown},
    {"drop", FaultSpec::Kind::kDrop},
    {"mark", FaultSpec::Kind::kMark},
    {"delay", FaultSpec::Kind::kDelay},
    {"invalidate", FaultSpec::Kind::kInvalidate},
    {"qp_error", FaultSpec::Kind::kQpError},
    {"drain", FaultSpec::Kind::kDrain},
    {"prefetch", FaultSpec::Kind::kPrefetch},
    {"commands", FaultSpec::Kind::kCommands},
    {"resize_cq", FaultSpec::Kind::kResizeCq},
    {"moderate_cq", FaultSpec::Kind::kModerateCq},
}};

struct PathWord {
  std::string_view key;
  uint8_t Path::*field;
  uint8_t min;
  uint8_t max;
};

inline constexpr std::array<PathWord, 5> kPathWords = {{
    {"ack_timeout", &Path::ack_timeout, 0, 31},
    {"retry_count", &Path::retry_count, 0, 7},
    {"rnr_retry", &Path::rnr_retry, 0, 7},
    {"min_rnr_timer", &Path::min_rnr_timer, 0, 31},
    {"max_rd_atomic", &Path::max_rd_atomic, 1, 16},
}};

}  // namespace belfry::regress
