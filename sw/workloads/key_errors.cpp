#include "sw/workloads/key_errors.h"

#include <fmt/core.h>

#include <span>
#include <string>

#include "sw/abi/vendor_error.h"
#include "sw/workloads/steps.h"

namespace belfry::workloads {
namespace {

using enum abi::VendorError;

constexpr size_t kBytes = hal::kPageSize;
constexpr uint32_t kBeyondTheTable = 0x7f000000;

// A bind that would succeed, and other keys to spoil it with.
struct Keys {
  explicit Keys(Node& node)
      : stranger(node.cluster(), node.host()),
        memory(node, kBytes, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND),
        unbindable(node, kBytes),
        read_only(node, kBytes, IBV_ACCESS_MW_BIND),
        foreign(stranger, kBytes, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND),
        own_window(node.AllocateWindow(IBV_MW_TYPE_2)),
        type_1(node.AllocateWindow(IBV_MW_TYPE_1)),
        foreign_window(stranger.AllocateWindow(IBV_MW_TYPE_2)),
        window(*own_window) {
    Aim(memory);
  }

  void Aim(const Buffer& buffer) {
    region = *buffer.region();
    request.binding = {&region, buffer.At(0).address, kBytes, IBV_ACCESS_REMOTE_WRITE};
  }
  void Use(const ibv_mw& other) {
    window.rkey = other.rkey;
    request.immediate = ibv_inc_rkey(other.rkey);
  }
  void Invalidate(uint32_t key) { request = {.opcode = IBV_WR_LOCAL_INV, .immediate = key}; }

  Node stranger;
  Buffer memory;
  Buffer unbindable;
  Buffer read_only;
  Buffer foreign;
  Owned<ibv_mw> own_window;
  Owned<ibv_mw> type_1;
  Owned<ibv_mw> foreign_window;
  ibv_mw window;  // these two are copies, which a rule may change
  ibv_mr region{};
  Request request = {
      .opcode = IBV_WR_BIND_MW, .immediate = ibv_inc_rkey(window.rkey), .window = &window};
};

struct Rule {
  const char* broken_by;
  void (*spoil)(Keys& keys);
  abi::VendorError vendor;
};

constexpr Rule kBinds[] = {
    {"no right to bind", [](Keys& keys) { keys.Aim(keys.unbindable); }, kKeyOpRights},
    {"a read-only region", [](Keys& keys) { keys.Aim(keys.read_only); }, kKeyOpRights},
    {"another PD's region", [](Keys& keys) { keys.Aim(keys.foreign); }, kKeyOpWrongDomain},
    {"another PD's window", [](Keys& keys) { keys.Use(*keys.foreign_window); }, kKeyOpWrongDomain},
    {"a window of type 1", [](Keys& keys) { keys.Use(*keys.type_1); }, kKeyOpIllegal},
    {"a byte too many", [](Keys& keys) { ++keys.request.binding.length; }, kKeyOpRange},
    {"an early start", [](Keys& keys) { --keys.request.binding.addr; }, kKeyOpRange},
    {"no length", [](Keys& keys) { keys.request.binding.length = 0; }, kKeyOpRange},
    {"a wrong tag", [](Keys& keys) { keys.region.lkey ^= kWrongTag; }, kKeyOpBadTag},
    {"a window as region", [](Keys& keys) { keys.region.lkey = keys.type_1->rkey; }, kKeyOpAbsent},
    {"no such region", [](Keys& keys) { keys.region.lkey = kBeyondTheTable; }, kKeyOpBadIndex},
    {"another new key", [](Keys& keys) { keys.request.immediate ^= 0x100; }, kKeyOpBadIndex},
};

constexpr Rule kInvalidations[] = {
    {"a region", [](Keys& keys) { keys.Invalidate(keys.region.rkey); }, kKeyOpIllegal},
    {"a window of type 1", [](Keys& keys) { keys.Invalidate(keys.type_1->rkey); }, kKeyOpIllegal},
    {"a wrong tag", [](Keys& keys) { keys.Invalidate(keys.window.rkey ^ kWrongTag); },
     kKeyOpBadTag},
    {"no such key", [](Keys& keys) { keys.Invalidate(kBeyondTheTable); }, kKeyOpBadIndex},
};

std::string Break(Node& first, Node& second, std::span<const Rule> rules, ibv_wc_status status) {
  for (const Rule& rule : rules) {
    Keys keys(first);
    Pair pair(first, second, {}, {}, kBytes);
    rule.spoil(keys);
    pair.a.qp.Post(keys.request);
    const ibv_wc completion = pair.a.send_cq.Await();
    Verify(
        completion.status == status && abi::VendorError{completion.vendor_err} == rule.vendor,
        fmt::format("{} gave {}, not {}", rule.broken_by, Describe(completion), Name(rule.vendor)));
  }
  return fmt::format("{} in {} ways", StatusName(status), rules.size());
}

}  // namespace

void RunKeyErrors(Node& first, Node& second, Outcome& outcome) {
  RunStep(outcome, "bind that breaks a rule",
          [&] { return Break(first, second, kBinds, IBV_WC_MW_BIND_ERR); });
  RunStep(outcome, "invalidation that breaks a rule",
          [&] { return Break(first, second, kInvalidations, IBV_WC_LOC_PROT_ERR); });
}

}  // namespace belfry::workloads
