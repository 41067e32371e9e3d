#pragma once

#include <stdexcept>

namespace belfry::tb {

// A guest, or its QEMU, has done what cannot be served. That ends the guest, but not the simulator.
class GuestFault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace belfry::tb
