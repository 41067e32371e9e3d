// The restrictions under which the tests of registered memory run. Each is put on the test's own
// process before it opens a device. The variable MEMORY_SETTING names one:
//
//   plain                  none
//   lock-limit             8 MiB of locked memory, for root too, and buffers larger than that
//   no-io-uring            a seccomp filter refuses io_uring
//   proc-only              it refuses userfaultfd too, as a container's does
//   not-dumpable           PR_SET_DUMPABLE 0
//   libfabric-userfaultfd  lock-limit, and libfabric's cache has each buffer first
//   libfabric-memhooks     the same, with the monitor that patches munmap
#pragma once

#include <cstddef>

namespace belfry::preload::test {

struct Setting {
  static const Setting& Get();

  // Shows the buffer to whatever else in the process watches memory.
  void Share(void* buffer, size_t bytes) const;

  size_t buffer_bytes = 0;
  // What the system allows, by the test's own trial. If neither holds, either may be the case.
  bool pins = false;
  bool cannot_pin = false;
  bool has_userfault = false;
  bool traceable = false;  // by a simulator without privilege
};

}  // namespace belfry::preload::test
