// Generated from rtl/spec/layouts/status.rdl.inc by `make registers`. Do not edit.
// clang-format off
#pragma once

#include <cstdint>
#include <string_view>

#include "sw/abi/layout.h"

namespace belfry::abi {  // NOLINTBEGIN(bugprone-branch-clone)

enum class WaitReason : uint8_t {
  kNone = 0x0,
  kRead = 0x1,
  kAcks = 0x2,
  kRnr = 0x3,
  kDrained = 0x4,
  kToFail = 0x5,
};

constexpr std::string_view Name(WaitReason value) {
  switch (value) {
    case WaitReason::kNone: return "none";
    case WaitReason::kRead: return "read";
    case WaitReason::kAcks: return "acks";
    case WaitReason::kRnr: return "rnr";
    case WaitReason::kDrained: return "drained";
    case WaitReason::kToFail: return "to_fail";
  }
  return "unknown";
}

constexpr std::string_view Describe(WaitReason value) {
  switch (value) {
    case WaitReason::kNone: return "";
    case WaitReason::kRead: return "For a read or an atomic to complete.";
    case WaitReason::kAcks: return "For acknowledgements.";
    case WaitReason::kRnr: return "For the RNR timer.";
    case WaitReason::kDrained: return "To leave SQD.";
    case WaitReason::kToFail: return "For earlier requests to complete, before a WQE's error is reported.";
  }
  return "";
}

enum class AccessPurpose : uint8_t {
  kDirect = 0x0,
  kLocalRead = 0x1,
  kLocalWrite = 0x2,
  kRemoteRead = 0x3,
  kRemoteWrite = 0x4,
  kRemoteAtomic = 0x5,
  kRemoteAtomicWrite = 0x6,
  kRemoteFlush = 0x7,
  kRemoteRegionFlush = 0x8,
};

constexpr std::string_view Name(AccessPurpose value) {
  switch (value) {
    case AccessPurpose::kDirect: return "direct";
    case AccessPurpose::kLocalRead: return "local_read";
    case AccessPurpose::kLocalWrite: return "local_write";
    case AccessPurpose::kRemoteRead: return "remote_read";
    case AccessPurpose::kRemoteWrite: return "remote_write";
    case AccessPurpose::kRemoteAtomic: return "remote_atomic";
    case AccessPurpose::kRemoteAtomicWrite: return "remote_atomic_write";
    case AccessPurpose::kRemoteFlush: return "remote_flush";
    case AccessPurpose::kRemoteRegionFlush: return "remote_region_flush";
  }
  return "unknown";
}

constexpr std::string_view Describe(AccessPurpose value) {
  switch (value) {
    case AccessPurpose::kDirect: return "The address is a bus address, and has no key.";
    case AccessPurpose::kLocalRead: return "";
    case AccessPurpose::kLocalWrite: return "";
    case AccessPurpose::kRemoteRead: return "";
    case AccessPurpose::kRemoteWrite: return "";
    case AccessPurpose::kRemoteAtomic: return "";
    case AccessPurpose::kRemoteAtomicWrite: return "";
    case AccessPurpose::kRemoteFlush: return "";
    case AccessPurpose::kRemoteRegionFlush: return "A flush of the whole region, so the address means nothing.";
  }
  return "";
}

enum class TranslationStatus : uint8_t {
  kOk = 0x0,
  kBadKey = 0x1,
  kBadRights = 0x2,
  kBadRange = 0x3,
  kPageAbsent = 0x4,
  kBusError = 0x5,
};

constexpr std::string_view Name(TranslationStatus value) {
  switch (value) {
    case TranslationStatus::kOk: return "ok";
    case TranslationStatus::kBadKey: return "bad_key";
    case TranslationStatus::kBadRights: return "bad_rights";
    case TranslationStatus::kBadRange: return "bad_range";
    case TranslationStatus::kPageAbsent: return "page_absent";
    case TranslationStatus::kBusError: return "bus_error";
  }
  return "unknown";
}

constexpr std::string_view Describe(TranslationStatus value) {
  switch (value) {
    case TranslationStatus::kOk: return "";
    case TranslationStatus::kBadKey: return "The key is not valid.";
    case TranslationStatus::kBadRights: return "It lacks the right.";
    case TranslationStatus::kBadRange: return "The access leaves the region.";
    case TranslationStatus::kPageAbsent: return "";
    case TranslationStatus::kBusError: return "On reading the page table.";
  }
  return "";
}

enum class Problem : uint8_t {
  kNone = 0x0,
  kIgnored = 0x1,
  kDuplicate = 0x2,
  kAhead = 0x3,
  kSequence = 0x4,
  kNotPermitted = 0x5,
  kResources = 0x6,
  kLength = 0x7,
  kNoWqe = 0x8,
  kBadWqe = 0x9,
  kOverflow = 0xa,
  kKey = 0xb,
  kRights = 0xc,
  kRange = 0xd,
  kFault = 0xe,
  kBus = 0xf,
  kInvalidate = 0x10,
  kSrq = 0x11,
};

constexpr std::string_view Name(Problem value) {
  switch (value) {
    case Problem::kNone: return "none";
    case Problem::kIgnored: return "ignored";
    case Problem::kDuplicate: return "duplicate";
    case Problem::kAhead: return "ahead";
    case Problem::kSequence: return "sequence";
    case Problem::kNotPermitted: return "not_permitted";
    case Problem::kResources: return "resources";
    case Problem::kLength: return "length";
    case Problem::kNoWqe: return "no_wqe";
    case Problem::kBadWqe: return "bad_wqe";
    case Problem::kOverflow: return "overflow";
    case Problem::kKey: return "key";
    case Problem::kRights: return "rights";
    case Problem::kRange: return "range";
    case Problem::kFault: return "fault";
    case Problem::kBus: return "bus";
    case Problem::kInvalidate: return "invalidate";
    case Problem::kSrq: return "srq";
  }
  return "unknown";
}

constexpr std::string_view Describe(Problem value) {
  switch (value) {
    case Problem::kNone: return "";
    case Problem::kIgnored: return "nothing was waiting for it";
    case Problem::kDuplicate: return "it is a duplicate";
    case Problem::kAhead: return "an earlier packet is missing";
    case Problem::kSequence: return "its opcode does not follow from the packet before";
    case Problem::kNotPermitted: return "the QP does not permit this operation";
    case Problem::kResources: return "max_dest_rd_atomic is exceeded, or an atomic or an atomic write is misaligned";
    case Problem::kLength: return "its length is wrong";
    case Problem::kNoWqe: return "no receive is posted";
    case Problem::kBadWqe: return "the receive WQE is malformed";
    case Problem::kOverflow: return "the message is longer than the receive buffer";
    case Problem::kKey: return "a key is not valid";
    case Problem::kRights: return "a key lacks the right";
    case Problem::kRange: return "it reaches outside a region";
    case Problem::kFault: return "a page is not present";
    case Problem::kBus: return "its memory gave a bus error";
    case Problem::kInvalidate: return "the key cannot be invalidated";
    case Problem::kSrq: return "it names no SRQ of the QP's XRC domain, or not the one that its message began on";
  }
  return "";
}

}  // namespace belfry::abi
// NOLINTEND(bugprone-branch-clone)
