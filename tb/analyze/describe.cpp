#include "tb/analyze/describe.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "sw/verbs/vendor_error.h"
#include "tb/analyze/text.h"

namespace belfry::analyze {
namespace {

using tb::RefusalProbe;
using Entry = std::pair<unsigned, std::string_view>;

constexpr auto kVendorErrors = std::to_array<Entry>({
    {0x003, "the incoming request was invalid"},
    {0x005, "a packet had the wrong length"},
    {0x043, "the incoming rkey is not valid"},
    {0x083, "the incoming rkey lacks the right"},
    {0x0c3, "the incoming request reaches outside its region"},
    {0x102, "the message is longer than the receive buffer"},
    {0x109, "the receive WQE is malformed"},
    {0x10c, "its memory gave a bus error"},
    {0x10f, "a read response had the wrong length"},
    {0x111, "no scatter list was posted for the response"},
    {0x143, "a scatter lkey is not valid"},
    {0x161, "the responder found the request invalid"},
    {0x162, "the responder refused the access"},
    {0x163, "the responder could not carry it out"},
    {0x164, "its RNR retries are used up"},
    {0x183, "a scatter lkey is not writable"},
    {0x1c3, "a scatter entry reaches outside its region"},
    {0x1c6, "its retries are used up"},
    {0x1c7, "the QP entered ERR"},
    {0x201, "its WQE's header is corrupt"},
    {0x205, "reading its WQE gave a bus error"},
    {0x206, "a gather lkey lacks the right"},
    {0x207, "a gather entry reaches outside its region"},
    {0x208, "a gather lkey is not valid"},
    {0x209, "reading its payload gave a bus error"},
    {0x20a, "its doorbell was rung before the QP reached RTS"},
    {0x20b, "a doorbell's position lies outside the ring"},
    {0x210, "its WQE has the wrong size for its opcode"},
    {0x211, "a field of its WQE is wrong, such as the PSN"},
    {0x215, "the QP does not support its opcode"},
    {0x216, "the lengths in its WQE disagree"},
    {0x217, "the MTU in its WQE is not the QP's"},
    {0x220, "the key does not exist"},
    {0x221, "the key's index is wrong"},
    {0x222, "the key's tag is wrong"},
    {0x223, "the key belongs to another protection domain"},
    {0x224, "the region does not grant those rights"},
    {0x226, "the window reaches outside its region"},
    {0x227, "the key is of the wrong kind, or in the wrong state"},
    {0x300, "the response was of the wrong kind or size"},
    {0x301, "a page fault could not be resolved"},
    {0x302, "the message is too long"},
});

// In the order of ibv_wc_status.
constexpr auto kStatuses = std::to_array<std::string_view>(
    {"SUCCESS",          "LOC_LEN_ERR",       "LOC_QP_OP_ERR",     "LOC_EEC_OP_ERR",
     "LOC_PROT_ERR",     "WR_FLUSH_ERR",      "MW_BIND_ERR",       "BAD_RESP_ERR",
     "LOC_ACCESS_ERR",   "REM_INV_REQ_ERR",   "REM_ACCESS_ERR",    "REM_OP_ERR",
     "RETRY_EXC_ERR",    "RNR_RETRY_EXC_ERR", "LOC_RDD_VIOL_ERR",  "REM_INV_RD_REQ_ERR",
     "REM_ABORT_ERR",    "INV_EECN_ERR",      "INV_EEC_STATE_ERR", "FATAL_ERR",
     "RESP_TIMEOUT_ERR", "GENERAL_ERR"});

constexpr auto kCqeTypes = std::to_array<Entry>({
    {1, "datagram"},
    {2, "datagram with immediate"},
    {3, "send"},
    {4, "send with immediate"},
    {5, "send with invalidate"},
    {6, "write with immediate"},
    {7, "armed completion"},
    {8, "local request"},
    {34, "error"},
});

constexpr auto kEvents = std::to_array<Entry>({
    {3, "completion"},
    {64, "test"},
    {176, "QP fatal"},
    {194, "communication established"},
    {195, "SQ drained"},
    {196, "CQ error"},
    {200, "device fatal"},
    {201, "port change"},
    {208, "QP request error"},
    {209, "QP access error"},
    {211, "last WQE reached"},
    {212, "SRQ limit"},
});

constexpr auto kOpcodes = std::to_array<Entry>({
    {0, "UD send"},
    {1, "UD send with immediate"},
    {2, "send"},
    {3, "send with immediate"},
    {4, "send with invalidate"},
    {5, "write to"},
    {6, "write with immediate to"},
    {7, "read from"},
    {12, "local invalidate"},
    {29, "bind of a window"},
    {30, "fetch-and-add at"},
    {31, "compare-and-swap at"},
});

constexpr auto kRights = std::to_array<Entry>({
    {RefusalProbe::kLocalWrite, "IBV_ACCESS_LOCAL_WRITE"},
    {RefusalProbe::kRemoteRead, "IBV_ACCESS_REMOTE_READ"},
    {RefusalProbe::kRemoteWrite, "IBV_ACCESS_REMOTE_WRITE"},
    {RefusalProbe::kRemoteAtomic, "IBV_ACCESS_REMOTE_ATOMIC"},
});

std::string_view Find(std::span<const Entry> table, uint64_t code, std::string_view otherwise) {
  const auto found = std::ranges::find(table, code, &Entry::first);
  return found == table.end() ? otherwise : found->second;
}

std::string WhyKeyIsBad(const RefusalProbe& refusal) {
  const bool window = refusal.kind >= RefusalProbe::kWindow1;
  if (refusal.kind == RefusalProbe::kFree) return "no region or window has that key";
  if (refusal.tag != (refusal.key & 0xff)) {
    return fmt::format("that key is stale or mistyped: its table entry now holds key {:#x}",
                       (refusal.key & ~uint64_t{0xff}) | refusal.tag);
  }
  if (window && refusal.purpose < RefusalProbe::kRemoteRead) return "a window's key is not an lkey";
  if (window && refusal.bound == 0) return "the window is not bound";
  if (refusal.kind == RefusalProbe::kWindow2 && refusal.window_qpn != refusal.qpn) {
    return fmt::format("the window is bound to QP {}", refusal.window_qpn);
  }
  return fmt::format("the key is in protection domain {} and the queue in {}", refusal.key_pd,
                     refusal.pd);
}

}  // namespace

std::string TitleOf(const tb::WqeProbe& wqe) {
  constexpr uint64_t kWrite = 5;
  constexpr uint64_t kInvalidate = 12;
  constexpr uint64_t kBind = 29;
  const std::string_view name = Find(kOpcodes, wqe.opcode, "");
  if (name.empty()) return fmt::format("WQE with opcode {}", wqe.opcode);
  if (wqe.opcode == kInvalidate) {
    return fmt::format("{} of key {:#x}", name, wqe.remote_address >> 32);
  }
  if (wqe.opcode == kBind) return fmt::format("{} with key {:#x}", name, wqe.rkey);
  if (wqe.opcode < kWrite) return fmt::format("{} of {}", name, Count(wqe.length, "byte"));
  return fmt::format("{} {:#x}+{} with rkey {:#x}", name, wqe.remote_address, wqe.length, wqe.rkey);
}

std::string WhyRefused(const RefusalProbe& refusal) {
  const std::string_view kind = refusal.kind == RefusalProbe::kRegion ? "region" : "window";
  if (refusal.status == RefusalProbe::kKey) return WhyKeyIsBad(refusal);
  if (refusal.status == RefusalProbe::kRights) {
    return fmt::format("the {} lacks {}", kind, Find(kRights, refusal.purpose, "the right"));
  }
  const std::string bounds = fmt::format("(it is {:#x}+{})", refusal.start, refusal.length);
  if (refusal.address < refusal.start) {
    return fmt::format("the {} starts {} later {}", kind,
                       Count(refusal.start - refusal.address, "byte"), bounds);
  }
  const uint64_t excess = refusal.address - refusal.start + refusal.span - refusal.length;
  return fmt::format("the {} ends {} earlier {}", kind, Count(excess, "byte"), bounds);
}

std::string AccessOf(const RefusalProbe& refusal) {
  const bool read =
      refusal.purpose == RefusalProbe::kLocalRead || refusal.purpose == RefusalProbe::kRemoteRead;
  return fmt::format("{} {:#x}+{} with {}key {:#x}", read ? "reading" : "writing", refusal.address,
                     refusal.span, refusal.purpose >= RefusalProbe::kRemoteRead ? 'r' : 'l',
                     refusal.key);
}

std::string_view ProblemText(uint64_t problem) {
  return problem < tb::kProblems.size() ? tb::kProblems[problem] : "of an unknown problem";
}

std::string_view DropText(uint64_t reasons) {
  const size_t first = std::countr_zero(reasons);
  return first < tb::kDropReasons.size() ? tb::kDropReasons[first] : "of an unknown problem";
}

std::string_view VendorMeaning(uint32_t vendor) {
  return Find(kVendorErrors, vendor, "of an unknown error");
}

std::string_view StatusName(uint32_t vendor, bool bind) {
  return kStatuses.at(verbs::StatusOfVendorError(vendor, bind ? IBV_WC_BIND_MW : IBV_WC_SEND));
}

std::string_view CqeTypeName(unsigned type) { return Find(kCqeTypes, type, "unknown type"); }
std::string_view EventName(unsigned type) { return Find(kEvents, type, "unknown type"); }

}  // namespace belfry::analyze
