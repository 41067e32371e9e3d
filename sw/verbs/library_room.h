// libibverbs keeps private words beside the public structs, and its newer releases have longer
// structs than our headers. The provider's objects begin with these, to leave room for both.
#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace belfry::verbs {

struct ContextRoom {
  std::array<std::byte, 1024> newer_operations;
};

// verbs_context grows at its start.
struct ContextHeader : ContextRoom, verbs_context {};

struct QpHeader : ibv_qp_ex {
  std::array<std::byte, 256> library_words;
};

struct RegionHeader : ibv_mr {
  uint32_t library_type = 0;  // an ordinary region
  uint32_t access = 0;
};

}  // namespace belfry::verbs
