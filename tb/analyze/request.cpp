#include "tb/analyze/request.h"

#include <fmt/core.h>

#include <array>

namespace belfry::analyze {

std::string_view Name(Block block) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"software", "doorbell", "requester", "transmitter", "wire", "receiver", "MMU", "CQE writer",
       "EQ generator", "MSI-X", "switch", "harness"});
  return kNames.at(static_cast<size_t>(block));
}

std::string Request::Label() const {
  return fmt::format("host {}, QP {}, {} {}", host, qpn, receive ? "receive" : "request", number);
}

}  // namespace belfry::analyze
