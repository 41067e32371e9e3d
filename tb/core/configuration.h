// Which sizes this program's RTL was built with: `make CONFIG=`. The driver reads the NIC's own.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace belfry::tb {

// A record holds an index into this, so add to its end.
inline constexpr std::array<std::string_view, 3> kConfigurations = {"default", "small", "large"};

uint16_t ConfigurationIndex();
inline std::string_view Configuration() { return kConfigurations.at(ConfigurationIndex()); }
// Such as ", configuration small". The default has none.
std::string ConfigurationSuffix();
unsigned SwitchPorts();
// Throws InputError unless the switch has that many ports.
void CheckHosts(unsigned hosts);

}  // namespace belfry::tb
