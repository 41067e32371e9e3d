// Generated from rtl/spec/layouts/eqe.rdl.inc by `make registers`. Do not edit.
// clang-format off
#pragma once

#include <cstdint>
#include <string_view>

#include "sw/abi/layout.h"

namespace belfry::abi {  // NOLINTBEGIN(bugprone-branch-clone)

enum class EventType : uint8_t {
  kNone = 0x0,
  kCompletion = 0x3,
  kTest = 0x40,
  kQpFatal = 0xb0,
  kEstablished = 0xc2,
  kSqDrained = 0xc3,
  kCqError = 0xc4,
  kDeviceFatal = 0xc8,
  kPortChange = 0xc9,
  kRequestError = 0xd0,
  kAccessError = 0xd1,
  kLastWqe = 0xd3,
  kSrqLimit = 0xd4,
};

constexpr std::string_view Name(EventType value) {
  switch (value) {
    case EventType::kNone: return "none";
    case EventType::kCompletion: return "completion";
    case EventType::kTest: return "test";
    case EventType::kQpFatal: return "qp_fatal";
    case EventType::kEstablished: return "established";
    case EventType::kSqDrained: return "sq_drained";
    case EventType::kCqError: return "cq_error";
    case EventType::kDeviceFatal: return "device_fatal";
    case EventType::kPortChange: return "port_change";
    case EventType::kRequestError: return "request_error";
    case EventType::kAccessError: return "access_error";
    case EventType::kLastWqe: return "last_wqe";
    case EventType::kSrqLimit: return "srq_limit";
  }
  return "unknown";
}

constexpr std::string_view Describe(EventType value) {
  switch (value) {
    case EventType::kNone: return "Never written.";
    case EventType::kCompletion: return "An armed CQ has a new entry. Resource: CQ id.";
    case EventType::kTest: return "Asked for by the command test_eq.";
    case EventType::kQpFatal: return "A QP has entered ERR, and no other event says why. Resource: QPN.";
    case EventType::kEstablished: return "A QP in RTR has its first request. Resource: QPN.";
    case EventType::kSqDrained: return "A QP in SQD has no request left under way. Resource: QPN.";
    case EventType::kCqError: return "A CQ has failed. Resource: CQ id. Subtype: cq_failure.";
    case EventType::kDeviceFatal: return "Subtype: the fatal field of the register status.";
    case EventType::kPortChange: return "Resource: 1, the port. Subtype: port_event.";
    case EventType::kRequestError: return "The responder met an invalid request. Resource: QPN.";
    case EventType::kAccessError: return "The responder refused an access. Resource: QPN.";
    case EventType::kLastWqe: return "A QP in ERR will take no more WQEs from its SRQ. Resource: QPN.";
    case EventType::kSrqLimit: return "An SRQ has fallen below its limit. Resource: RQ id.";
  }
  return "";
}

enum class PortEvent : uint8_t {
  kDown = 0x1,
  kActive = 0x4,
  kLidChange = 0x6,
  kPkeyChange = 0x7,
  kAddressChange = 0x8,
  kReregister = 0x9,
  kArpReceived = 0xf,
};

constexpr std::string_view Name(PortEvent value) {
  switch (value) {
    case PortEvent::kDown: return "down";
    case PortEvent::kActive: return "active";
    case PortEvent::kLidChange: return "lid_change";
    case PortEvent::kPkeyChange: return "pkey_change";
    case PortEvent::kAddressChange: return "address_change";
    case PortEvent::kReregister: return "reregister";
    case PortEvent::kArpReceived: return "arp_received";
  }
  return "unknown";
}

constexpr std::string_view Describe(PortEvent value) {
  switch (value) {
    case PortEvent::kDown: return "";
    case PortEvent::kActive: return "";
    case PortEvent::kLidChange: return "Never raised: RoCE has no LIDs.";
    case PortEvent::kPkeyChange: return "";
    case PortEvent::kAddressChange: return "";
    case PortEvent::kReregister: return "Clients are asked to register again.";
    case PortEvent::kArpReceived: return "Belfry's: the ARP mailbox holds a frame.";
  }
  return "";
}

enum class CqFailure : uint8_t {
  kOverran = 0x1,
  kWriteFailed = 0x2,
};

constexpr std::string_view Name(CqFailure value) {
  switch (value) {
    case CqFailure::kOverran: return "overran";
    case CqFailure::kWriteFailed: return "write_failed";
  }
  return "unknown";
}

constexpr std::string_view Describe(CqFailure value) {
  switch (value) {
    case CqFailure::kOverran: return "A CQE would have passed the reported consumer index.";
    case CqFailure::kWriteFailed: return "A CQE met a bus error.";
  }
  return "";
}

struct Eqe : Layout<16, std::endian::little> {
  // The queue that it speaks of.
  static constexpr Bits kResource{0, 24};
  [[nodiscard]] constexpr uint32_t resource() const { return Get<uint32_t, kResource>(); }
  constexpr Eqe& set_resource(uint32_t value) { Set<kResource>(static_cast<uint64_t>(value)); return *this; }
  static constexpr Bits kKind{96, 8};
  [[nodiscard]] constexpr EventType kind() const { return Get<EventType, kKind>(); }
  constexpr Eqe& set_kind(EventType value) { Set<kKind>(static_cast<uint64_t>(value)); return *this; }
  // Belfry's.
  static constexpr Bits kSubtype{104, 8};
  [[nodiscard]] constexpr uint32_t subtype() const { return Get<uint32_t, kSubtype>(); }
  constexpr Eqe& set_subtype(uint32_t value) { Set<kSubtype>(static_cast<uint64_t>(value)); return *this; }
  // The ring's lap, modulo 8. The first is 1.
  static constexpr Bits kOwner{125, 3};
  [[nodiscard]] constexpr uint32_t owner() const { return Get<uint32_t, kOwner>(); }
  constexpr Eqe& set_owner(uint32_t value) { Set<kOwner>(static_cast<uint64_t>(value)); return *this; }
};
static_assert(sizeof(Eqe) == 16);

}  // namespace belfry::abi
// NOLINTEND(bugprone-branch-clone)
