#include "sw/server/own_memory.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/syscall.h>

#include "sw/driver/memory_files.h"

namespace belfry::client {

bool OpenOwnMemory(std::span<Descriptor> into) {
  if (!uapi::OpenProcFiles(into)) return false;
  // This form needs no privilege. The caller closes its copy once sent: threads that the
  // userfaultfd holds are then let go if the simulator dies.
  into[uapi::kUserfault] =
      Descriptor(static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY)));
  return true;
}

}  // namespace belfry::client
