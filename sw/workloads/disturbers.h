// What other users of a NIC do, to see whether a victim's traffic suffers.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "sw/workloads/kit.h"

namespace belfry::workloads {

// It disturbs until it is destroyed.
class Disturber {
 public:
  virtual ~Disturber() = default;

  // Goes on a little; call it between steps. Throws Failure if its own work goes wrong.
  virtual void Pump() = 0;
  // How much it has done, in its kind's unit.
  [[nodiscard]] virtual uint64_t rounds() const = 0;
};

struct DisturberKind {
  std::string_view name;
  std::string_view unit;
  std::unique_ptr<Disturber> (*start)(Node& requester, Node& responder, uint64_t seed);
};

std::span<const DisturberKind> DisturberKinds();

}  // namespace belfry::workloads
