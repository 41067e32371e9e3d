// The options --link-down and --silence.
#pragma once

#include <optional>
#include <string_view>

#include "sw/hal/hal.h"

namespace belfry::cli {

struct LinkFault {
  enum class Kind { kLinkDown, kSilence };

  Kind kind = Kind::kLinkDown;
  unsigned host = 0;
  hal::Duration start{};                  // after the workload or command begins
  std::optional<hal::Duration> duration;  // none: for good

  bool operator==(const LinkFault&) const = default;
  [[nodiscard]] std::string_view option() const {
    return kind == Kind::kLinkDown ? "--link-down" : "--silence";
  }
};

// Reads HOST@START[+DURATION], such as 1@20us+1.5s. Throws InputError.
LinkFault ParseLinkFault(LinkFault::Kind kind, std::string_view text);

}  // namespace belfry::cli
