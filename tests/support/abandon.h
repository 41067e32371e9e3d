#pragma once

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/lsan_interface.h>
#endif

namespace belfry {

// For an object that a test leaves for the simulator to reclaim at exit, which is no leak.
template <typename T>
T* Abandon(T* object) {
#if defined(__SANITIZE_ADDRESS__)
  __lsan_ignore_object(object);
#endif
  return object;
}

}  // namespace belfry
