#include "sw/server/own_memory.h"

#include <fcntl.h>
#include <sys/syscall.h>

namespace belfry::client {
namespace {

Descriptor Open(int folder, const char* path, int flags) {
  return Descriptor(static_cast<int>(syscall(SYS_openat, folder, path, flags | O_CLOEXEC)));
}

}  // namespace

bool OpenOwnMemory(std::span<Descriptor> into) {
  into[0] = Open(AT_FDCWD, "/proc/self", O_PATH | O_DIRECTORY);
  if (into[0].valid()) into[1] = Open(into[0].get(), "mem", O_RDWR);
  return into[1].valid();
}

}  // namespace belfry::client
