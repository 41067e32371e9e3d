// A test as plain data: what a scenario file says, or what the workload `random` draws.
// docs/scenarios.md describes each field.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sw/workloads/kit.h"
#include "sw/workloads/workload.h"

namespace belfry::workloads {

inline constexpr uint32_t kScenarioSges = 8;
inline constexpr uint32_t kScenarioInlineBytes = 256;
inline constexpr uint64_t kScenarioConnections = 400;
inline constexpr uint64_t kScenarioMessages = 16000;
inline constexpr int64_t kScenarioMulticasts = 32;
inline constexpr uint32_t kScenarioFastBytes = 1 << 20;

// An option of the command line, without its dashes. A flag is "true" or "false".
struct Setting {
  std::string name;
  std::string value;
  unsigned line = 0;
};

struct ConnectionSpec {
  std::string name;
  ibv_qp_type type = IBV_QPT_RC;
  std::array<unsigned, 2> hosts = {0, 1};
  Path path = {};
  uint32_t depth = 64;
  uint32_t receive_depth = 0;  // 0: room for all its receives
  bool srq = false;
  bool xrc = false;  // with RC and srq: each end is an initiator and a target
  bool odp = false;
  bool implicit = false;  // with odp
  bool late_receives = false;
  bool multicast = false;
  // What each end's first error may be; SUCCESS allows the connection to have none.
  std::vector<ibv_wc_status> expect = {IBV_WC_SUCCESS};
  // Seeds all that is left open. Without it, the run's seed does.
  std::optional<uint64_t> variant = {};

  [[nodiscard]] bool may_fail() const { return expect != std::vector{IBV_WC_SUCCESS}; }
};

enum class Flaw {
  kNone,
  kLocalKey,
  kRemoteKey,
  kNoReceive,
  kShortReceive,
  kWindowRange,
  kWindowRights,
  kWindowRevoked,
  kLocalBusError,
  kRemoteBusError,
};

constexpr bool IsWindowFlaw(Flaw flaw) {
  return flaw == Flaw::kWindowRange || flaw == Flaw::kWindowRights || flaw == Flaw::kWindowRevoked;
}
constexpr bool IsBusError(Flaw flaw) {
  return flaw == Flaw::kLocalBusError || flaw == Flaw::kRemoteBusError;
}

// On UC and UD, the receiver drops such a message without a word, and the QP goes on.
constexpr bool IsRefusal(Flaw flaw) { return flaw == Flaw::kRemoteKey || IsWindowFlaw(flaw); }

// An end has one window of each type for its peer's requests, and a spare that nobody uses. A fast
// key can stand in for a window, or be the L_Key of its own end's next request.
enum class Window { kNone, kType1, kType2, kSpare, kFast, kFastLocal };

struct TrafficSpec {
  size_t connection = 0;
  bool reverse = false;
  ibv_wr_opcode opcode = IBV_WR_SEND;
  uint32_t size = 0;
  uint32_t count = 1;
  uint64_t at = 0;  // cycles after the traffic starts, as are all times here
  std::optional<uint32_t> sges = {};
  unsigned flags = IBV_SEND_SIGNALED;
  bool shared_word = false;
  Flaw flaw = Flaw::kNone;
  std::optional<uint64_t> variant = {};
  Window window = Window::kNone;
  bool fast_lkey = false;
};

struct FaultSpec {
  enum class Kind {
    kLinkDown,
    kDrop,
    kInvalidate,
    kQpError,
    kDrain,
    kPrefetch,
    kCommands,
    kResizeCq,
    kModerateCq,
    kMark,
    kDelay
  };

  Kind kind = Kind::kLinkDown;
  uint64_t at = 0;
  unsigned host = 0;
  std::optional<uint64_t> duration = {};  // kLinkDown, kDrain, kModerateCq, kDelay
  uint32_t skip = 0;                      // of the frames that it chooses
  uint32_t count = 1;
  size_t connection = 0;
  bool reverse = false;
  bool of_qp = false;  // it chooses among one end's frames, not among all of a host's
  std::optional<uint32_t> psn = {};

  [[nodiscard]] bool chooses_frames() const {
    return kind == Kind::kDrop || kind == Kind::kMark || kind == Kind::kDelay;
  }
  // Otherwise it names a host.
  [[nodiscard]] bool names_qp() const {
    return of_qp || kind == Kind::kQpError || kind == Kind::kDrain;
  }
};

struct CounterSpec {
  unsigned host = 0;
  std::string name;
  uint64_t min = 0;
  uint64_t max = UINT64_MAX;
  unsigned line = 0;
};

struct Scenario {
  std::string origin;  // the file, for messages
  std::string description;
  std::vector<Setting> system;
  // Either a built-in workload and its options, or the traffic below.
  std::string workload;
  std::vector<Setting> options;

  bool random_pauses = false;
  bool random_invalidation = false;
  uint32_t srq_depth = 0;  // 0: room for all its receives
  std::vector<ConnectionSpec> connections;
  std::vector<TrafficSpec> traffic;
  std::vector<FaultSpec> faults;
  std::vector<CounterSpec> counters;
};

}  // namespace belfry::workloads
