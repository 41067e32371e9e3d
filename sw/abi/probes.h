// Generated from rtl/spec/layouts/probes.rdl.inc by `make registers`. Do not edit.
// clang-format off
#pragma once

#include <cstdint>
#include <string_view>

#include "sw/abi/layout.h"
#include "sw/abi/page_fault.h"
#include "sw/abi/status.h"
#include "sw/abi/vendor_error.h"
#include "sw/abi/wqe.h"

namespace belfry::abi {  // NOLINTBEGIN(bugprone-branch-clone)

enum class Probe : uint8_t {
  kWqe = 0x0,
  kRequester = 0x1,
  kTxRefusal = 0x2,
  kRxRefusal = 0x3,
  kFault = 0x4,
  kDrop = 0x5,
  kProblem = 0x6,
};

constexpr std::string_view Name(Probe value) {
  switch (value) {
    case Probe::kWqe: return "wqe";
    case Probe::kRequester: return "requester";
    case Probe::kTxRefusal: return "tx_refusal";
    case Probe::kRxRefusal: return "rx_refusal";
    case Probe::kFault: return "fault";
    case Probe::kDrop: return "drop";
    case Probe::kProblem: return "problem";
  }
  return "unknown";
}

constexpr std::string_view Describe(Probe value) {
  switch (value) {
    case Probe::kWqe: return "Reports a wqe_probe.";
    case Probe::kRequester: return "A requester_probe.";
    case Probe::kTxRefusal: return "A refusal_probe, of the transmit MMU.";
    case Probe::kRxRefusal: return "A refusal_probe, of the receive MMU.";
    case Probe::kFault: return "A fault_probe.";
    case Probe::kDrop: return "A drop_probe.";
    case Probe::kProblem: return "A problem_probe.";
  }
  return "";
}

enum class DropReason : uint8_t {
  kMalformed = 0x0,
  kTruncated = 0x1,
  kMisaddressed = 0x2,
  kBadIcrc = 0x3,
  kBadQp = 0x4,
  kBadPkey = 0x5,
  kBadQkey = 0x6,
  kOverflow = 0x7,
  kBadFrame = 0x8,
};

constexpr std::string_view Name(DropReason value) {
  switch (value) {
    case DropReason::kMalformed: return "malformed";
    case DropReason::kTruncated: return "truncated";
    case DropReason::kMisaddressed: return "misaddressed";
    case DropReason::kBadIcrc: return "bad_icrc";
    case DropReason::kBadQp: return "bad_qp";
    case DropReason::kBadPkey: return "bad_pkey";
    case DropReason::kBadQkey: return "bad_qkey";
    case DropReason::kOverflow: return "overflow";
    case DropReason::kBadFrame: return "bad_frame";
  }
  return "unknown";
}

constexpr std::string_view Describe(DropReason value) {
  switch (value) {
    case DropReason::kMalformed: return "a header field is wrong";
    case DropReason::kTruncated: return "it is shorter than its headers say";
    case DropReason::kMisaddressed: return "it is for another address";
    case DropReason::kBadIcrc: return "its ICRC is wrong";
    case DropReason::kBadQp: return "its QP does not exist, is not ready to receive, or has another service or peer";
    case DropReason::kBadPkey: return "its P_Key is wrong";
    case DropReason::kBadQkey: return "its Q_Key is wrong";
    case DropReason::kOverflow: return "the NIC's buffer was full";
    case DropReason::kBadFrame: return "the MAC marked it as bad";
  }
  return "";
}

// The requester has begun a send WQE, or has refused it.
struct WqeProbe {
  uint64_t qpn;
  uint64_t position;  // Of the WQE, in bytes.
  uint64_t opcode;  // Holds a WqeOpcode.
  uint64_t signaled;
  uint64_t psn;
  uint64_t packets;
  uint64_t length;  // In bytes.
  uint64_t remote_address;
  uint64_t rkey;
  uint64_t end_position;  // The position after the WQE.
  uint64_t vendor;  // Why it was refused. Holds a VendorError.
};
static_assert(sizeof(WqeProbe) == 88);

// A requester's state, or what it waits for, has changed; or its ACK timer has run out.
struct RequesterProbe {
  uint64_t qpn;
  uint64_t state;  // A qp_state of the command set_qp.
  uint64_t waiting;  // Holds a WaitReason.
  uint64_t timed_out;  // 1 for an ACK time-out, 2 for an early resend.
  uint64_t unacked;  // The oldest unacknowledged PSN.
  uint64_t deadline;  // In cycles.
};
static_assert(sizeof(RequesterProbe) == 48);

// An MMU has refused an access. The fields from kind on are those of the key's table entry.
struct RefusalProbe {
  uint64_t qpn;
  uint64_t status;  // Holds a TranslationStatus.
  uint64_t purpose;  // Holds a AccessPurpose.
  uint64_t key;
  uint64_t address;
  uint64_t span;  // In bytes.
  uint64_t pd;  // The QP's.
  uint64_t kind;  // A key_kind of the command set_key.
  uint64_t tag;
  uint64_t key_pd;
  uint64_t start;
  uint64_t length;
  uint64_t bound;  // Of a window.
  uint64_t window_qpn;  // The QP that a type 2 window serves.
};
static_assert(sizeof(RefusalProbe) == 112);

// The transport has raised a page fault.
struct FaultProbe {
  uint64_t qpn;
  uint64_t side;  // Holds a FaultSide.
  uint64_t key;
  uint64_t address;
  uint64_t length;
  uint64_t wqe;  // Its position, in bytes.
};
static_assert(sizeof(FaultProbe) == 48);

// A frame was dropped.
struct DropProbe {
  uint64_t reasons;  // A bit for each drop_reason.
};
static_assert(sizeof(DropProbe) == 8);

// A packet was not executed.
struct ProblemProbe {
  uint64_t qpn;
  uint64_t problem;  // Holds a Problem.
  uint64_t psn;
  uint64_t response;  // It is a response, not a request.
};
static_assert(sizeof(ProblemProbe) == 32);

}  // namespace belfry::abi
// NOLINTEND(bugprone-branch-clone)
