// A file of its own, because every edit of the RTL compiles it again.
#include <string_view>

#include "Vbelfry_nic_fingerprint.h"
#include "Vbelfry_switch_fingerprint.h"
#include "tb/core/hardware.h"

namespace belfry::tb {

std::string_view Hardware::Fingerprint() {
  return FINGERPRINT_Vbelfry_nic FINGERPRINT_Vbelfry_switch;
}

}  // namespace belfry::tb
