// The QP state machine of the InfiniBand verbs, with its attribute masks.
#pragma once

#include <cstdint>

#include "sw/driver/uapi.h"

namespace belfry::driver {

// The attributes of RC that this type has no use for. As on Linux, a program may give them anyway.
uint32_t IgnoredAttributes(uint32_t type);

// Whether the mask has every attribute that the transition needs, and none that it cannot take.
// States may be any number.
bool IsLegalModify(uint32_t type, bool management, uint32_t from, uint32_t to, uint32_t mask);

// `current` with the attributes in the mask replaced, all but the states. Throws Refusal for a
// value that is out of range.
ibv_qp_attr MergeAttributes(ibv_qp_attr current, const ibv_qp_attr& given, uint32_t mask,
                            uint32_t max_reads);

// A client may have put any number in an enum, and reading it as the enum would be undefined.
template <typename Enum>
uint32_t RawValue(const Enum& field) {
  static_assert(sizeof field == sizeof(uint32_t));
  uint32_t value = 0;
  __builtin_memcpy(&value, &field, sizeof value);
  return value;
}

}  // namespace belfry::driver
