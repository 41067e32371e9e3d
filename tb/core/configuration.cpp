#include "tb/core/configuration.h"

#include <fmt/core.h>

#include <algorithm>

#include "Vbelfry_switch.h"
#include "sw/base/failure.h"

namespace belfry::tb {

uint16_t ConfigurationIndex() {
  constexpr auto kIndex =
      std::ranges::find(kConfigurations, BELFRY_CONFIG) - kConfigurations.begin();
  static_assert(kIndex < std::ssize(kConfigurations));
  return kIndex;
}

std::string ConfigurationSuffix() {
  return Configuration() == "default" ? "" : fmt::format(", configuration {}", Configuration());
}

unsigned SwitchPorts() { return sizeof(Vbelfry_switch::host_in_kind_i) / sizeof(CData); }

void CheckHosts(unsigned hosts) {
  if (hosts >= 1 && hosts <= SwitchPorts()) return;
  throw InputError(fmt::format("the switch has {} ports, not {}, in the configuration {}",
                               SwitchPorts(), hosts, Configuration()));
}

}  // namespace belfry::tb
